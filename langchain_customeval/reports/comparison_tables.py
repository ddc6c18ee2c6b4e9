"""The tables of a comparison of two experiments."""

from langchain_customeval.reports.formats import (
    NOTHING,
    change,
    counted,
    number,
    one_line,
    p_value,
    said_once,
)
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import REASON_CHARS, TEXT_CHARS, Json, metrics

_SLICES_SHOWN = 5
_REGRESSIONS = {
    "worse": "Rows that got worse",
    "broke": "Examples that broke in every repeat",
    "flaky": "Flaky examples that got worse",
}


def change_cells(metric: Json) -> list[str]:
    low, high = (change(metric[end], metric["relative"]) for end in ("low", "high"))
    return [
        metric["key"],
        number(metric["baseline"]),
        number(metric["candidate"]),
        change(metric["change"], metric["relative"]),
        NOTHING if metric["low"] is None else f"{low} to {high}",
        p_value(metric["p_value"]),
    ]


def verdict_cell(metric: Json) -> str:
    if metric["improved"]:
        return "better"
    return metric["verdict"] or NOTHING


def reasons(result: Json) -> list[str]:
    """Why each metric has its verdict, and then the notes on the whole comparison."""
    by_metric = said_once((metric["key"], metric["reason"]) for metric in result["metrics"])
    return [*by_metric, *result["notes"]]


def crashes(result: Json) -> list[str]:
    """A sentence for each side that has crashed rows."""
    return [
        f"The {side} crashed on {count:,} of {counted(result['rows'][side], 'row')}."
        for side, count in result["crashed"].items()
        if count
    ]


def changes(result: Json, *, in_full: bool = True) -> Table:
    """Unless in full, it leaves out the crashes, flaws and reasons, which a page shows apart."""
    if in_full:
        notes = crashes(result) + reasons(result)
    else:
        notes = [note for note in result["notes"] if note not in result["flaws"]]
    rows = [
        [*change_cells(metric), f"{metric['worse']:,}/{metric['better']:,}", verdict_cell(metric)]
        for metric in result["metrics"]
    ]
    return Table(
        f"{result['candidate']} against {result['baseline']}: {result['verdict']}",
        ["metric", "before", "after", "change", "95% interval", "p", "worse/better", "verdict"],
        rows,
        notes,
        figures=6,
        tones=change_tones(result),
    )


def tone(change: float | None, higher_is_better: bool | None) -> str:
    """The colour of a change on a page: "better", "worse" or none."""
    if not change or higher_is_better is None:
        return ""
    return "better" if (change > 0) == higher_is_better else "worse"


def change_tones(result: Json) -> dict[tuple[int, int], str]:
    """For a table whose rows start with `change_cells`."""
    return {
        (row, 3): tone(metric["change"], metric["higher_is_better"])
        for row, metric in enumerate(result["metrics"])
    }


def in_plain_words(result: Json) -> str:
    """The verdict, for a reader who knows no statistics."""
    metrics = result["metrics"]
    failed, undecided = (
        ", ".join(metric["key"] for metric in metrics if metric["verdict"] == verdict)
        for verdict in ("fail", "inconclusive")
    )
    old, new = result["baseline"], result["candidate"]
    if result["verdict"] == "fail":
        said = f"{new} is worse than {old} on {failed}."
    elif result["verdict"] == "pass":
        said = f"{new} is no worse than {old}, beyond the margin and chance."
    else:
        said = f"These results cannot tell whether {new} is as good as {old}"
        said += f" on {undecided}." if undecided else "."
    improved = ", ".join(metric["key"] for metric in metrics if metric["improved"])
    return f"{said} It is better on {improved}." if improved else said


def score_change(regression: Json) -> str:
    """An example's score before and after. Of repeats, that is their mean."""
    return f"{_score(regression['baseline'])} to {_score(regression)}"


def _score(side: Json) -> str:
    if side["repeats"] > 1 and side["mean"] is not None:
        return f"{number(side['mean'])} (mean of {side['repeats']})"
    return str(side["error"]["kind"]) if side["error"] else number(side["score"])


def slices(result: Json) -> list[Table]:
    """The slices that dropped by more than the margin: all that fail, and the surest others."""
    dropped = [(metric["key"], part) for metric in result["metrics"] for part in metric["slices"]]
    dropped = [(key, part) for key, part in dropped if part["verdict"] or part["p_value"] < 1]
    dropped.sort(key=lambda pair: (not pair[1]["verdict"], pair[1]["p_value"]))
    count = max(sum(bool(part["verdict"]) for _, part in dropped), _SLICES_SHOWN)
    rows = [
        [
            one_line(f"{key} where {part['column']} is {part['value'] or 'blank'}", 2 * TEXT_CHARS),
            f"{part['examples']:,}",
            number(part["baseline"]),
            number(part["candidate"]),
            p_value(part["p_value"]),
            part["verdict"] or "may be chance",
        ]
        for key, part in dropped[:count]
    ]
    headers = ["slice", "examples", "before", "after", "p", "verdict"]
    notes = [f"Another {len(dropped) - count:,} may be chance."] if len(dropped) > count else []
    tones = {(row, 3): "worse" for row in range(len(rows))}
    return [Table("Slices that got worse", headers, rows, notes, 4, tones)] if rows else []


def comparison(result: Json) -> list[Table]:
    shown = [changes(result), *slices(result)]
    for kind, title in _REGRESSIONS.items():
        rows = [
            [
                regression["key"],
                str(regression["row"]),
                score_change(regression),
                one_line(regression["input"], TEXT_CHARS),
                one_line(regression["prediction"], TEXT_CHARS),
                one_line(regression["reasoning"], REASON_CHARS),
            ]
            for regression in result["regressions"]
            if regression["kind"] == kind
        ]
        if rows:
            headers = ["metric", "row", "score", "input", "prediction", "why"]
            shown.append(Table(title, headers, rows, figures=1))
    return shown


def preference(result: Json) -> Table:
    note = "The candidate won {wins:,}, tied {ties:,} and lost {losses:,}.".format_map(result)
    return metrics(result["metrics"], "The judge's preference", [note])
