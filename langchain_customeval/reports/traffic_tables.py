"""The tables of trends, unpaired comparisons and failure groups."""

from datetime import datetime

from langchain_customeval.reports.comparison_tables import (
    change_cells,
    change_tones,
    reasons,
    verdict_cell,
)
from langchain_customeval.reports.formats import (
    NOTHING,
    counted,
    one_line,
    p_value,
    usage,
)
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import Json, mean_cells


def trend(result: Json) -> Table:
    layout = "%Y-%m-%d" if result["by"] == "day" else "%Y-%m-%d %H:%M"
    starts = [datetime.fromisoformat(period["start"]) for period in result["periods"]]
    rows = [
        [
            start.strftime(layout),
            *mean_cells(period),
            f"{period['scored']:,}",
            f"{period['crashed']:,}",
            f"{period['unscored'] - period['crashed']:,}",
        ]
        for start, period in zip(starts, result["periods"], strict=True)
    ]
    zones = ", ".join(dict.fromkeys(str(start.tzname()) for start in starts))
    headers = [result["by"], "mean", "95% interval", "scored", "crashed", "unscored"]
    return Table(f"{result['key']} by {result['by']} ({zones})", headers, rows, figures=5)


def unpaired(result: Json) -> Table:
    metrics = result["metrics"]
    return Table(
        f"{counted(result['candidate_rows'], 'row')} against {result['baseline_rows']:,} others: "
        f"{result['verdict']}",
        ["metric", "before", "after", "change", "95% interval", "p", "verdict"],
        [[*change_cells(metric), verdict_cell(metric)] for metric in metrics],
        reasons(result),
        figures=5,
        tones=change_tones(result),
    )


def failure_groups(result: Json) -> Table:
    has_baseline = result["baseline_rows"] is not None
    rows = []
    for group in result["groups"]:
        cells = [one_line(group["name"], 100), f"{group['count']:,}", f"{group['share']:.0%}"]
        if has_baseline:
            rates = f"{group['baseline_rate']:.1%} to {group['rate']:.1%}"
            cells += [rates, p_value(group["p_value"]), "grew" if group["grew"] else NOTHING]
        rows.append([*cells, ", ".join(map(str, group["rows"][:3]))])
    compared = ["of all rows", "p", "change"] if has_baseline else []
    notes = [
        f"{group['name']}: {group['description']}"
        for group in result["groups"]
        if group["description"]
    ]
    notes += result["notes"]
    if result["usage"]["requests"]:
        notes.append(f"{usage(result['usage'])}.")
    title = f"{result['key']}: {result['failed']:,} of {counted(result['rows'], 'row')} failed"
    headers = ["cause", "rows", "share", *compared, "such as"]
    return Table(title, headers, rows, notes, 4 if has_baseline else 2)
