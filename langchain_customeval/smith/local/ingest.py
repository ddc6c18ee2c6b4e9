"""Receiving runs: one at a time, in a JSON batch, or as multipart."""

import base64
import binascii
import json
from typing import Any
from uuid import uuid4

from langsmith import RunTree
from langsmith.schemas import Run

from langchain_customeval.smith.importer import Importer
from langchain_customeval.smith.local.feedback import FEEDBACK_FIELDS
from langchain_customeval.smith.local.multipart import Part
from langchain_customeval.smith.local.routing import (
    Json,
    Site,
    UnsupportedError,
    refuse_unknown,
    route,
)

# An address names an agent of a hosted workspace, in place of a project.
_RUN_FIELDS = {*Run.model_fields, *RunTree.model_fields} - {"address"}


def _put(site: Site, fields: Json, uploads: dict[str, Part] | None = None) -> None:
    refuse_unknown(fields, _RUN_FIELDS, "a run")
    run: Json = fields | {"id": fields.get("id") or str(uuid4())}
    if run.get("child_runs"):
        raise UnsupportedError("child_runs= in a run; send each run by itself")
    inline = [_decoded(name, sent) for name, sent in (run.pop("attachments", None) or {}).items()]
    files = {part.name: part for part in inline} | (uploads or {})
    with site.store.database.transaction():
        for name, part in files.items():
            file = site.store.attachments.add(run["id"], part.content_type, part.data)
            run.setdefault("files", {})[name] = file
        Importer(site.store).put_run(run)


def _decoded(name: str, sent: Any) -> Part:
    """In JSON, the SDK writes an attachment's bytes as base64."""
    mime_type, data = (sent["mime_type"], sent["data"]) if isinstance(sent, dict) else sent
    try:
        return Part(name, None, mime_type, base64.b64decode(data, validate=True))
    except binascii.Error:
        raise ValueError(f"Give the attachment {name!r} as bytes.") from None


@route("POST", "/runs", keeps=_RUN_FIELDS)
def _create(site: Site, **fields: Any) -> Json:
    _put(site, fields)
    return {}


@route("PATCH", "/runs/{id}", keeps=_RUN_FIELDS)
def _update(site: Site, run_id: str, **fields: Any) -> Json:
    _put(site, fields | {"id": run_id})
    return {}


@route("POST", "/runs/batch")
def _put_batch(
    site: Site, *, post: list[Json] | None = None, patch: list[Json] | None = None
) -> Json:
    with site.store.database.transaction():
        for run in (*(post or ()), *(patch or ())):
            _put(site, run)
    return {}


@route("POST", "/runs/multipart")
def _put_multipart(site: Site, *, parts: list[Part]) -> Json:
    """Parts are named `post.id`, `patch.id.outputs`, `attachment.id.photo` or `feedback.id`."""
    bodies: dict[str, dict[str, Json]] = {"post": {}, "patch": {}, "feedback": {}}
    uploads: dict[str, dict[str, Part]] = {}
    for part in parts:
        kind, _, rest = part.name.partition(".")
        owner, _, field = rest.partition(".")
        if kind == "attachment":
            uploads.setdefault(owner, {})[field] = part
        elif kind in bodies:
            value = json.loads(part.data)
            bodies[kind].setdefault(owner, {}).update({field: value} if field else value)
        else:
            raise UnsupportedError(f"the part {part.name!r} of a multipart body")
    with site.store.database.transaction():
        for run_id, run in (*bodies["post"].items(), *bodies["patch"].items()):
            _put(site, run | {"id": run_id}, uploads.pop(run_id, None))
        if uploads:
            raise UnsupportedError("an attachment that comes without its run")
        for entry in bodies["feedback"].values():
            refuse_unknown(entry, FEEDBACK_FIELDS, "feedback")
            Importer(site.store).add_feedback(entry)
    return {}
