"""The tables about a judge: its calibration, its audit and its alignment."""

from langchain_customeval.reports.formats import (
    NOTHING,
    counted,
    interval,
    money,
    number,
    one_line,
    p_value,
    usage,
)
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import REASON_CHARS, TEXT_CHARS, Json, metrics

_DISAGREEMENTS_SHOWN = 5


def calibration(result: Json) -> list[Table]:
    shown = [_calibration_figures(result)]
    rows = [
        [
            str(row["row"]),
            _grade(row["score"]),
            _grade(row["label"]),
            one_line(row.get("prediction"), TEXT_CHARS),
            one_line(row.get("reasoning"), REASON_CHARS),
        ]
        for row in result["disagreements"][:_DISAGREEMENTS_SHOWN]
    ]
    if rows:
        headers = ["row", "judge", "label", "prediction", "why"]
        shown.append(Table("Worst disagreements", headers, rows, figures=2))
    return shown


def _grade(value: str | float | None) -> str:
    return value if isinstance(value, str) else number(value)


def _calibration_figures(result: Json) -> Table:
    ends = {**result["intervals"], "mean": (result["low"], result["high"])}
    names = {
        "agreement": "agreement",
        "kappa": "Cohen's kappa",
        "sensitivity": "sensitivity",
        "specificity": "specificity",
        "correlation": "rank correlation",
        "judge_mean": "the judge's mean",
        "judge_rate": f"the judge's {result['measure']}",
        "mean": f"corrected {result['measure']}",
        "people_agreement": "people's agreement with each other",
    }
    rows = [
        [name, number(result[key]), interval(*ends.get(key, (None, None)))]
        for key, name in names.items()
        if result[key] is not None
    ]
    notes = list(result["notes"])
    if result["mean"] is not None and result["labelled"] < result["rows"]:
        notes.append("The correction holds only if the labelled rows were chosen at random.")
    if result["unscored"]:
        notes.append(f"The judge left {counted(result['unscored'], 'row')} unscored.")
    labels = counted(result["labelled"], "label")
    title = f"The judge against {labels} on {counted(result['rows'], 'row')}"
    return Table(title, ["figure", "value", "95% interval"], rows, notes, figures=2)


def audit(result: Json) -> Table:
    return metrics(result["findings"], "Audit of the judge", [usage(result["usage"]) + "."])


def alignment(result: Json) -> Table:
    rows = [
        [name, number(result[name]), interval(*result["intervals"][name])]
        for name in ("before", "after", "gain")
    ]
    guidance = result["guidance"]
    outcome = "improved" if result["improved"] else "no gain is shown, so the judge stays as it was"
    notes = [
        f"Agreement is on {counted(result['held_out'], 'held-out row')}, and p is "
        f"{p_value(result['p_value'])}.",
        f"It was given {counted(len(guidance['examples']), 'example')} and "
        f"{counted(len(guidance['guidelines']), 'guideline')}, from "
        f"{result['built_from']:,} other rows.",
        *guidance["guidelines"],
        *result["notes"],
        f"{usage(result['usage'])}.",
    ]
    return Table(
        f"{result['key']}: {outcome}", ["agreement", "value", "95% interval"], rows, notes, 2
    )


def side_by_side(result: Json) -> Table:
    judges = result["judges"]
    rows = [
        [
            name,
            number(judge["agreement"]),
            interval(*judge["intervals"].get("agreement", (None, None))),
            number(judge["kappa"]),
            number(judge["correlation"]),
            f"{judge['labelled']:,}",
            f"{judge['unscored']:,}",
            NOTHING if judge["cost"] is None else money(1000 * judge["cost"]),
        ]
        for name, judge in judges.items()
    ]
    headers = ["judge", "agreement", "95% interval", "kappa", "correlation", "labels", "unscored"]
    notes = list(dict.fromkeys(note for judge in judges.values() for note in judge["notes"]))
    if any(judge["cost"] is None for judge in judges.values()):
        notes.append("A cost is not known where the model has no price, or every reply was cached.")
    return Table("Judges against the labels", [*headers, "per 1,000 rows"], rows, notes, 7)
