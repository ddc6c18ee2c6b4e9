"""Sending a data set to LangSmith, whose examples' ids must be UUIDs of their own."""

from functools import partial
from typing import Any
from uuid import UUID, uuid5

from langsmith import Client
from langsmith.schemas import Example as RemoteExample

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.secrets import Redactor
from langchain_customeval.core.case import Case
from langchain_customeval.core.masking import Masking, example_as_run, hides_texts
from langchain_customeval.core.row_secrets import own_text
from langchain_customeval.datasets.dataset import OWN_CONTEXT, OWN_ID, Dataset, Example
from langchain_customeval.failures import InputError
from langchain_customeval.smith.queries import IDS_IN_A_URL
from langchain_customeval.smith.retrying import with_retries

Json = dict[str, Any]


def push_dataset(dataset: Dataset, client: Client, name: str) -> tuple[str | None, int]:
    """Returns the data set's URL, and how many examples were added or changed."""
    if hides_texts(client):
        raise InputError(
            "The client hides or masks texts, and a masked example cannot be run. Send the data "
            "set with a client that does not."
        )
    if with_retries(client.has_dataset, dataset_name=name):
        remote = with_retries(client.read_dataset, dataset_name=name)
    else:
        remote = client.create_dataset(name)
    examples = dataset.as_records()
    count = 0
    for first in range(0, len(examples), IDS_IN_A_URL):
        count += with_retries(_send, client, remote.id, examples[first : first + IDS_IN_A_URL])
    return remote.url, count


def _find(client: Client, dataset_id: UUID, ids: list[UUID]) -> dict[UUID, RemoteExample]:
    if not ids:  # which would list every example
        return {}
    found = client.list_examples(dataset_id=dataset_id, example_ids=ids)
    return {example.id: example for example in found}


def _send(client: Client, dataset_id: UUID, examples: list[Example]) -> int:
    # An example that was loaded from this data set has its id there already.
    own_ids = [_as_uuid(example.id) for example in examples]
    present = _find(client, dataset_id, [own_id for own_id in own_ids if own_id])
    ids = []
    for example, own_id in zip(examples, own_ids, strict=True):
        if own_id is not None and own_id in present:
            ids.append(own_id)
        else:
            ids.append(uuid5(dataset_id, ascii(example.id)))
    present |= _find(client, dataset_id, [derived for derived in ids if derived not in present])
    new = []
    changed = []
    for remote_id, example in zip(ids, examples, strict=True):
        fields = _fields(example, client, has_own_id=str(remote_id) != example.id)
        if remote_id not in present:
            new.append({"id": remote_id, **fields})
        elif _differs(present[remote_id], fields):
            outputs = fields.pop("reference_outputs")  # An update has another name for them.
            changed.append({"id": remote_id, "outputs": outputs, **fields})
    if new:
        client.create_examples(dataset_id=dataset_id, examples=new)
    if changed:
        client.update_examples(dataset_id=dataset_id, updates=changed)
    return len(new) + len(changed)


def _as_uuid(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None


def _fields(example: Example, client: Client, *, has_own_id: bool) -> Json:
    run = example_as_run(example.input or {}, example.reference, dict(example.metadata))
    masked = Masking(client, [run]).run(run)
    metadata = dict(masked["extra"].get("metadata") or {})
    if has_own_id:
        metadata[OWN_ID] = example.id
    if example.context is not None:
        metadata[OWN_CONTEXT] = example.context
    fields = {
        "inputs": masked["inputs"],
        "reference_outputs": masked["outputs"],
        "metadata": metadata,
    }
    plain: Json = loads(dumps(fields))
    redactor = Redactor().keeping(partial(own_text, Case(example.input)))
    for name in ("reference_outputs", "metadata"):
        plain[name] = redactor.json(plain[name])
    return plain


def _differs(remote: RemoteExample, fields: Json) -> bool:
    metadata = remote.metadata or {}
    return bool(
        remote.inputs != fields["inputs"]
        or (fields["reference_outputs"] and remote.outputs != fields["reference_outputs"])
        or any(metadata.get(name) != value for name, value in fields["metadata"].items())
    )
