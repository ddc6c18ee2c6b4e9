"""Data sets, their versions and tags, and uploads of CSV files."""

import csv
import io
from pathlib import PurePath

import pydantic

from langchain_customeval.smith.local.examples import NewExample, add_examples
from langchain_customeval.smith.local.filters import holds
from langchain_customeval.smith.local.multipart import Part
from langchain_customeval.smith.local.routing import (
    TENANT,
    Count,
    Fields,
    Json,
    Site,
    page_of,
    route,
)
from langchain_customeval.store.inbox import metadata_of

_DATASET_FIELDS = ("id", "description", "data_type", "extra")
_SCHEMAS = ("inputs_schema_definition", "outputs_schema_definition")
_COMPARISON_FIELDS = (
    *("id", "name", "description", "experiment_ids", "reference_dataset_id"),
    *("created_at", "extra"),
)


def _shown(site: Site, dataset: Json) -> Json:
    experiments = site.store.projects.find(dataset=dataset["id"])
    starts = [experiment.body["start_time"] for experiment in experiments]
    return dataset | {
        "metadata": (dataset.get("extra") or {}).get("metadata"),
        "session_count": len(starts),
        "last_session_start_time": max(starts, default=None),
    }


@route("POST", "/datasets", keeps=(*_DATASET_FIELDS, *_SCHEMAS))
def _create(site: Site, *, name: str, **fields: object) -> Json:
    return _read(site, site.store.datasets.create({"name": name, **fields})["id"])


@route("GET", "/datasets/{id}")
def _read(
    site: Site,
    dataset_id: str,
    *,
    limit: Count = 1,  # the SDK sends it, as it shares code with the search by name
) -> Json:
    site.store.datasets.get(dataset_id)  # raises if there is none
    return _shown(site, site.store.datasets.find(ids=[dataset_id])[0])


@route("GET", "/datasets")
def _list(
    site: Site,
    *,
    id: list[str] | None = None,
    name: str | None = None,
    name_contains: str = "",
    data_type: str | None = None,
    metadata: pydantic.Json[Json] | None = None,
    offset: Count = 0,
    limit: Count = 100,
) -> list[Json]:
    kept = (
        dataset
        for dataset in site.store.datasets.find(ids=id, name=name)
        if name_contains.lower() in dataset["name"].lower()
        and data_type in (None, dataset.get("data_type"))
        and holds(metadata_of(dataset), metadata or {})
    )
    return [_shown(site, dataset) for dataset in page_of(kept, offset, limit)]


@route("DELETE", "/datasets/{id}")
def _delete(site: Site, dataset_id: str) -> None:
    site.store.datasets.delete(dataset_id)


@route("POST", "/datasets/comparative", keeps=_COMPARISON_FIELDS)
def _create_comparison(site: Site, **fields: object) -> Json:
    site.store.datasets.add_comparison(fields)
    return fields | {"tenant_id": TENANT, "modified_at": fields["created_at"]}


@route("GET", "/datasets/{id}/versions")
def _list_versions(
    site: Site, dataset_id: str, *, search: str = "", offset: Count = 0, limit: Count = 100
) -> list[Json]:
    found = (
        {"as_of": time, "tags": tags}
        for time, tags in site.store.datasets.versions(dataset_id).items()
        if not search or any(search.lower() in tag.lower() for tag in tags)
    )
    return page_of(found, offset, limit)


@route("GET", "/datasets/{id}/version")
def _read_version(
    site: Site, dataset_id: str, *, as_of: str | None = None, tag: str | None = None
) -> Json:
    if (as_of is None) == (tag is None):
        raise ValueError("Give either as_of or tag.")
    time = site.store.datasets.version(dataset_id, as_of or tag)
    return {"as_of": time, "tags": site.store.datasets.versions(dataset_id)[time]}


@route("PUT", "/datasets/{id}/tags")
def _tag_version(site: Site, dataset_id: str, *, as_of: str, tag: str) -> Json:
    site.store.datasets.tag(dataset_id, tag, as_of)
    return _read_version(site, dataset_id, tag=tag)


@route("GET", "/datasets/{id}/versions/diff")
def _diff_versions(site: Site, dataset_id: str, *, from_version: str, to_version: str) -> Json:
    site.store.datasets.get(dataset_id)
    before = site.store.examples.last_changes(dataset_id, from_version)
    after = site.store.examples.last_changes(dataset_id, to_version)
    kept = [example for example in after if example in before]
    return {
        "examples_added": [example for example in after if example not in before],
        "examples_removed": [example for example in before if example not in after],
        "examples_modified": [example for example in kept if before[example] != after[example]],
    }


class _Upload(Fields):
    id: str | None = None
    name: str | None = None
    description: str | None = None
    data_type: str = "kv"
    input_keys: list[str]
    output_keys: list[str]


@route("POST", "/datasets/upload")
def _upload_csv(site: Site, *, parts: list[Part]) -> Json:
    files = [part for part in parts if part.name == "file"]
    if len(files) != 1:
        raise ValueError("Upload one CSV file.")
    form: Json = {"input_keys": [], "output_keys": []}
    for part in parts:
        if part.name in ("input_keys", "output_keys"):
            form[part.name].append(part.data.decode())
        elif part.name != "file":
            form[part.name] = part.data.decode()
    upload = _Upload(**form)
    examples = _csv_examples(files[0].data, upload)
    body = upload.model_dump(exclude={"input_keys", "output_keys"})
    body["name"] = upload.name or PurePath(files[0].file_name or "data.csv").name
    with site.store.database.transaction():
        dataset_id = site.store.datasets.create(body)["id"]
        add_examples(site, examples, dataset_id)
    return _read(site, dataset_id)


def _csv_examples(data: bytes, upload: _Upload) -> list[NewExample]:
    """Cells stay text, as guessing types would turn the answer 007 into 7."""
    text = data.decode("utf-8-sig")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    try:
        reader = csv.reader(io.StringIO(text, newline=""), strict=True)
        header = next(reader, [])
        rows = list(reader)
    except csv.Error as error:
        raise ValueError(f"The CSV file cannot be read: {error}.") from None
    for key in (*upload.input_keys, *upload.output_keys):
        if header.count(key) != 1:
            raise ValueError(f"The CSV file needs one column named {key!r}, and has {header}.")
    examples = []
    for number, row in enumerate(filter(None, rows), 1):
        if len(row) != len(header):
            raise ValueError(f"Row {number} has {len(row)} cells, and the header {len(header)}.")
        cells = dict(zip(header, row, strict=True))
        inputs = {key: cells[key] for key in upload.input_keys}
        outputs = {key: cells[key] for key in upload.output_keys}
        examples.append(NewExample(inputs=inputs, outputs=outputs or None))
    return examples
