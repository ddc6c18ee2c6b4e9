"""LangSmith's HTTP API over a store: one module for each resource, and `answer` for them all."""

from langchain_customeval.smith.local import (  # noqa: F401  (importing one adds its routes)
    attachments,
    datasets,
    examples,
    experiments,
    feedback,
    ingest,
    projects,
    runs,
    threads,
)
from langchain_customeval.smith.local.info import INFO
from langchain_customeval.smith.local.routing import (
    LARGEST_BODY,
    TOO_LARGE,
    Request,
    Site,
    answer,
)

__all__ = ["INFO", "LARGEST_BODY", "TOO_LARGE", "Request", "Site", "answer"]
