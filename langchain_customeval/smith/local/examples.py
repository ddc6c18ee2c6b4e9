"""Examples, their splits and their attachments."""

import json
from collections.abc import Sequence
from typing import Any, Literal
from uuid import uuid4

import pydantic

from langchain_customeval.smith.local.attachments import described_links
from langchain_customeval.smith.local.filters import Vocabulary, compile_filter, holds, mentions
from langchain_customeval.smith.local.multipart import Part
from langchain_customeval.smith.local.routing import (
    Count,
    Fields,
    Json,
    Site,
    Time,
    UnsupportedError,
    page_of,
    route,
)
from langchain_customeval.store.database import NotFoundError, timestamp

_SPLITS = "dataset_split"
_BASE_SPLIT = "base"
_DEFAULT_FIELDS = ("created_at", "modified_at", "inputs", "name", "dataset_id")
_OTHER_FIELDS = ("outputs", "metadata", "source_run_id")
_VOCABULARY = Vocabulary(
    fields={
        "id": ("text", lambda example: example["id"]),
        "created_at": ("time", lambda example: example["created_at"]),
        "modified_at": ("time", lambda example: example["modified_at"]),
        "metadata": ("object", lambda example: example["metadata"]),
    }
)


class _Content(Fields):
    dataset_id: str | None = None
    inputs: Json | None = None
    outputs: Json | None = None
    metadata: Json | None = None
    split: str | list[str] | None = None
    uploads: dict[str, pydantic.InstanceOf[Part]] = pydantic.Field(default_factory=dict)


class NewExample(_Content):
    id: str = pydantic.Field(default_factory=lambda: str(uuid4()))
    created_at: Time | None = None
    source_run_id: str | None = None
    use_source_run_io: bool = False
    use_source_run_attachments: list[str] | None = None


class _AttachmentOperations(Fields):
    retain: list[str] = pydantic.Field(default_factory=list)
    rename: dict[str, str] = pydantic.Field(default_factory=dict)


class _Change(_Content):
    id: str
    attachments_operations: _AttachmentOperations | None = None


class _MetadataOperation(Fields):
    key: str
    operation: Literal["SET", "ARRAY_ADD", "ARRAY_REMOVE", "set", "array_add", "array_remove"]
    value: Any = None
    values: list[str] = pydantic.Field(default_factory=list)


def shown_example(site: Site, example: Json, fields: Sequence[str] | None = None) -> Json:
    if fields is None:
        fields = (*_DEFAULT_FIELDS, *_OTHER_FIELDS, "attachment_urls")
    shown = {name: example[name] for name in ("id", *fields) if name in example}
    if "attachment_urls" in fields:
        shown["attachment_urls"] = described_links(site, example)
    return shown


# Reading


@route("GET", "/examples/{id}")
def _read(site: Site, example_id: str, *, as_of: str | None = None) -> Json:
    return shown_example(site, site.store.examples.get(example_id, as_of))


@route("GET", "/examples")
def _list(
    site: Site,
    *,
    dataset: str | None = None,
    id: list[str] | None = None,
    as_of: str | None = None,
    splits: list[str] | None = None,
    metadata: pydantic.Json[Json] | None = None,
    filter: str | None = None,
    full_text_contains: list[str] | None = None,
    select: list[str] | None = None,
    exclude_default_fields: bool = False,
    inline_s3_urls: bool = True,  # values are always inline, which answers either setting
    offset: Count = 0,
    limit: Count = 100,
) -> list[Json]:
    fields = _selected(select, exclude_default_fields)
    if dataset:
        site.store.datasets.get(dataset)
    matches = compile_filter(filter, _VOCABULARY)
    # Without a test of our own, SQLite can skip the earlier pages unread.
    skipped = 0 if metadata or filter or full_text_contains else offset
    found = site.store.examples.find(
        dataset=dataset, ids=id, as_of=as_of, splits=splits, offset=skipped
    )
    kept = (
        example
        for example in found
        if holds(example["metadata"], metadata or {})
        and matches(example)
        and all(_mentions(example, text) for text in full_text_contains or ())
    )
    page = page_of(kept, offset - skipped, limit)
    return [shown_example(site, example, fields) for example in page]


def _mentions(example: Json, text: str) -> bool:
    return mentions([example.get("inputs"), example.get("outputs")], text)


def _selected(select: list[str] | None, exclude_default_fields: bool) -> list[str]:
    for name in select or ():
        if name not in ("id", "attachment_urls", *_DEFAULT_FIELDS, *_OTHER_FIELDS):
            raise UnsupportedError(f"selecting {name!r} of an example")
    if exclude_default_fields:
        return select or []
    return [*_DEFAULT_FIELDS, *(select or _OTHER_FIELDS)]


@route("GET", "/datasets/{id}/splits")
def _list_splits(site: Site, dataset_id: str, *, as_of: str | None = None) -> list[str]:
    site.store.datasets.get(dataset_id)
    examples = site.store.examples.find(dataset=dataset_id, as_of=as_of)
    return sorted({split for example in examples for split in example["metadata"][_SPLITS]})


# Adding


def add_examples(site: Site, examples: list[NewExample], dataset_id: str | None) -> list[Json]:
    """Add all or none, as one version. Without `dataset_id`, each example names its own."""
    added = []
    with site.store.database.transaction():
        now = timestamp()
        for new in examples:
            body: Json = {
                "id": new.id,
                "dataset_id": dataset_id or new.dataset_id,
                "created_at": new.created_at or now,
                "source_run_id": new.source_run_id,
                "inputs": {},
                "outputs": None,
                "metadata": {},
            }
            body |= _from_source_run(site, new)
            added.append(site.store.examples.add(_changed(site, body, new), now))
    return added


def _from_source_run(site: Site, new: NewExample) -> Json:
    if not (new.use_source_run_io or new.use_source_run_attachments):
        return {}
    run = site.store.inbox.run(new.source_run_id or "")
    if run is None:
        raise NotFoundError(f"There is no run with the id {new.source_run_id}.")
    taken: Json = {"files": {}}
    if new.use_source_run_io:
        taken |= {"inputs": run.get("inputs") or {}, "outputs": run.get("outputs")}
    for name in new.use_source_run_attachments or ():
        file = _file_named(run, name)
        data = site.store.attachments.read(run["id"], file["digest"])
        taken["files"][name] = site.store.attachments.add(new.id, file["mime_type"], data)
    return taken


def _file_named(owner: Json, name: str) -> Json:
    files: dict[str, Json] = owner.get("files") or {}
    if name not in files:
        raise ValueError(f"{owner['id']} has no attachment named {name!r}.")
    return files[name]


def _changed(site: Site, example: Json, content: _Content) -> Json:
    """The example with what `content` gives. New metadata keeps the splits unless it names any."""
    changed = dict(example)
    if content.inputs is not None:
        changed["inputs"] = content.inputs
    if content.outputs is not None:
        changed["outputs"] = content.outputs
    metadata = example["metadata"] if content.metadata is None else content.metadata
    splits = content.split or metadata.get(_SPLITS) or example["metadata"].get(_SPLITS)
    changed["metadata"] = _with_splits(metadata, splits)
    for name, part in content.uploads.items():
        file = site.store.attachments.add(example["id"], part.content_type, part.data)
        changed["files"] = changed.get("files", {}) | {name: file}
    _check_schemas(site.store.datasets.get(example["dataset_id"]), changed)
    return changed


def _with_splits(metadata: Json, splits: str | list[str] | None) -> Json:
    if isinstance(splits, str):
        splits = [splits]
    return metadata | {_SPLITS: splits or [_BASE_SPLIT]}


def _check_schemas(dataset: Json, example: Json) -> None:
    for side in ("inputs", "outputs"):
        schema = dataset.get(f"{side}_schema_definition")
        if not schema or example.get(side) is None:
            continue
        import jsonschema  # slow to import, and few data sets have a schema
        import referencing
        import referencing.exceptions

        try:
            # With an empty registry, a `$ref` to another site is not fetched.
            jsonschema.validate(example[side], schema, registry=referencing.Registry())
        except (jsonschema.ValidationError, jsonschema.SchemaError) as error:
            raise ValueError(f"The {side} do not fit their schema: {error.message}") from None
        except referencing.exceptions.Unresolvable as error:
            raise UnsupportedError(f"a schema that refers to {error.ref}") from None


def _read_multipart(parts: list[Part]) -> list[Json]:
    """Parts are named `id`, `id.inputs`, `id.attachment.photo` and so on."""
    examples: dict[str, Json] = {}
    for part in parts:
        example_id, _, field = part.name.partition(".")
        if not field and example_id in examples:
            raise ValueError(f"The example {example_id} is given twice.")
        example = examples.setdefault(example_id, {"id": example_id, "uploads": {}})
        if field.startswith("attachment."):
            example["uploads"][field.removeprefix("attachment.")] = part
        elif field:
            example[field] = json.loads(part.data)
        else:
            example |= json.loads(part.data)
    return list(examples.values())


def _receipt(examples: list[Json]) -> Json:
    return {
        "count": len(examples),
        "example_ids": [example["id"] for example in examples],
        "as_of": examples[0]["modified_at"] if examples else None,
    }


@route("POST", "/v1/platform/datasets/{id}/examples")
def _add_multipart(site: Site, dataset_id: str, *, parts: list[Part]) -> Json:
    examples = [NewExample(**fields) for fields in _read_multipart(parts)]
    return _receipt(add_examples(site, examples, dataset_id))


@route("POST", "/examples/bulk")
def _add_many(site: Site, *, items: list[NewExample]) -> list[Json]:
    return [shown_example(site, example) for example in add_examples(site, items, None)]


@route("POST", "/examples", keeps=NewExample.model_fields)
def _add_one(site: Site, **fields: Any) -> Json:
    return _add_many(site, items=[NewExample(**fields)])[0]


# Changing and deleting


def _change_examples(site: Site, changes: list[_Change], dataset_id: str | None) -> Json:
    changed = []
    with site.store.database.transaction():
        now = timestamp()
        for change in changes:
            example = site.store.examples.get(change.id)
            if (dataset_id or change.dataset_id) not in (None, example["dataset_id"]):
                raise UnsupportedError("moving an example to another data set")
            if operations := change.attachments_operations:
                names = {name: name for name in operations.retain} | operations.rename
                example["files"] = {new: _file_named(example, old) for old, new in names.items()}
            changed.append(site.store.examples.replace(_changed(site, example, change), now))
    return _receipt(changed)


@route("PATCH", "/v1/platform/datasets/{id}/examples")
def _change_multipart(site: Site, dataset_id: str, *, parts: list[Part]) -> Json:
    changes = [_Change(**fields) for fields in _read_multipart(parts)]
    return _change_examples(site, changes, dataset_id)


@route("PATCH", "/examples/bulk")
def _change_many(site: Site, *, items: list[_Change]) -> Json:
    return _change_examples(site, items, None)


@route("PATCH", "/examples/{id}", keeps=_Change.model_fields)
def _change_one(site: Site, example_id: str, **fields: Any) -> Json:
    return _change_examples(site, [_Change.model_validate(fields | {"id": example_id})], None)


@route("PATCH", "/v1/platform/datasets/{id}/examples/metadata")
@route("PATCH", "/api/v1/platform/datasets/{id}/examples/metadata")
def _change_metadata(
    site: Site, dataset_id: str, *, example_ids: list[str], operations: list[_MetadataOperation]
) -> Json:
    examples = site.store.examples
    with site.store.database.transaction():
        site.store.datasets.get(dataset_id)
        now = timestamp()
        found = list(examples.find(dataset=dataset_id, ids=example_ids))
        for example in found:
            metadata = example["metadata"]
            for operation in operations:
                metadata = metadata | {operation.key: _applied(operation, metadata)}
            examples.replace(example | {"metadata": _with_splits(metadata, metadata[_SPLITS])}, now)
    updated = {example["id"] for example in found}
    statuses = [
        {"id": example_id, "status": "UPDATED" if example_id in updated else "NOT_FOUND"}
        for example_id in example_ids
    ]
    return {"statuses": statuses}


def _applied(operation: _MetadataOperation, metadata: Json) -> Any:
    kind = operation.operation.upper()
    if kind == "SET":
        return operation.value
    before = metadata.get(operation.key)
    values = before if isinstance(before, list) else []
    if kind == "ARRAY_ADD":
        return values + [value for value in dict.fromkeys(operation.values) if value not in values]
    return [value for value in values if value not in operation.values]


@route("DELETE", "/examples")
def _delete_many(site: Site, *, example_ids: list[str] | None = None) -> None:
    with site.store.database.transaction():
        now = timestamp()
        for example_id in dict.fromkeys(example_ids or ()):
            site.store.examples.delete(example_id, now)


@route("DELETE", "/examples/{id}")
def _delete_one(site: Site, example_id: str) -> None:
    _delete_many(site, example_ids=[example_id])


@route("POST", "/v1/platform/datasets/examples/delete")
def _erase(site: Site, *, example_ids: list[str], hard_delete: Literal[True]) -> None:
    with site.store.database.transaction():
        for example_id in dict.fromkeys(example_ids):
            site.store.examples.erase(example_id)
