"""The tables about people's labels."""

from collections.abc import Sequence

from langchain_customeval.reports.formats import interval, number
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import Json

UNNAMED = "unnamed"


def labels(keys: Sequence[Json]) -> list[Table]:
    """Each key's labels and, where people labelled the same outputs, their agreement."""
    rows = [
        [key["key"], f"{key['outputs']:,}", *_figure(key["mean"]), key["scale"], _names(key)]
        for key in keys
    ]
    notes = [note for key in keys for note in key["notes"]]
    notes.append("A mean is of the labelled outputs only. A judge's verdicts count from 0 to 1.")
    shown = [
        Table("Labels", ["key", "outputs", "mean", "95% interval", "scale", "by"], rows, notes, 3)
    ]
    return shown + agreement(keys)


def agreement(keys: Sequence[Json]) -> list[Table]:
    rows = [
        [
            f"{_names(pair)} on {key['key']}",
            f"{pair['outputs']:,}",
            *_figure(pair["agreement"]),
            number(pair["kappa"]),
        ]
        for key in keys
        for pair in key["pairs"]
    ]
    headers = ["between", "outputs", "agreement", "95% interval", "kappa"]
    return [Table("People's agreement", headers, rows, figures=4)] if rows else []


def _figure(figure: Json) -> list[str]:
    return [number(figure["mean"]), interval(figure["low"], figure["high"])]


def _names(part: Json) -> str:
    return ", ".join(author or UNNAMED for author in part["authors"])
