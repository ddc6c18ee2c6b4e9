"""The tables of an experiment, from the same dicts that `--json` prints."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_customeval.reports.class_tables import classification
from langchain_customeval.reports.formats import (
    NOTHING,
    counted,
    interval,
    moment,
    money,
    number,
    one_line,
    said_once,
    seconds,
    usage,
)
from langchain_customeval.reports.table import Table
from langchain_customeval.stats.verdicts import crash_note

Json = Mapping[str, Any]
_DIRECTIONS = {True: "higher", False: "lower", None: "unknown"}
_METRICS_ACROSS = 3
TEXT_CHARS = 60
REASON_CHARS = 160


def metrics(summaries: Sequence[Json], title: str = "", notes: Sequence[str] = ()) -> Table:
    has_not_applicable = any(map(not_applicable, summaries))
    headers = ["metric", "mean", "95% interval", "scored", "unscored"]
    if has_not_applicable:
        headers.append("n/a")
    rows = []
    for summary in summaries:
        cells = [summary["key"], *mean_cells(summary)]
        cells += [f"{summary['scored']:,}", f"{summary['unscored']:,}"]
        if has_not_applicable:
            cells.append(f"{not_applicable(summary):,}")
        rows.append([*cells, _DIRECTIONS[summary["higher_is_better"]]])
    remarks = said_once(
        (summary["key"], note)
        for summary in summaries
        for note in _notes_on_rows_without_a_number(summary)
    )
    all_notes = [*remarks, *notes]
    return Table(title, [*headers, "better"], rows, all_notes, figures=len(headers) - 1)


def mean_cells(summary: Json) -> list[str]:
    return [number(summary["mean"]), interval(summary["low"], summary["high"])]


def _notes_on_rows_without_a_number(summary: Json) -> Iterator[str]:
    if summary["reasons"]:
        counts = (f"{count:,} ({kind})" for kind, count in summary["reasons"].items())
        yield f"unscored on {', '.join(counts)}."
    if summary["label_only"]:
        yield f"gave the labels {label_counts(summary)}."
    if summary["crashed"]:
        yield crash_note(summary["crashed"], summary["crashes_count"])


def not_applicable(summary: Json) -> int:
    """The rows with neither a number nor a label."""
    return int(summary["not_applicable"] - summary["label_only"])


def other_labels(summary: Json) -> int:
    """The rows whose labels are too rare to have been counted apart."""
    return int(summary["label_only"] - sum(summary["labels"].values()))


def label_counts(summary: Json) -> str:
    counts = [f"{one_line(label, TEXT_CHARS)} ({n:,})" for label, n in summary["labels"].items()]
    if others := other_labels(summary):
        counts.append(f"others ({others:,})")
    return ", ".join(counts)


def summary_scores(overview: Json) -> list[Table]:
    """What LangSmith's summary evaluators said of the whole experiment."""
    rows = [
        [
            feedback["key"],
            _summary_score(feedback),
            one_line(feedback["comment"]),
        ]
        for feedback in overview["summary_scores"]
    ]
    return [Table("Summary scores", ["key", "score", "comment"], rows, figures=1)] if rows else []


def _summary_score(feedback: Json) -> str:
    if feedback["score"] is not None:
        return number(feedback["score"])
    return one_line(feedback["value"]) or "unscored"


def _count_examples(rate: Json) -> int:
    return int(rate["scored"] + rate["unscored"])


def reliability(metrics: Sequence[Json]) -> list[Table]:
    """The chances that any and that all of an example's repeats pass, and the flaky examples."""
    if not metrics:
        return []
    k = max(metric["k"] for metric in metrics)
    rows = [
        [
            metric["key"],
            *mean_cells(metric["pass_at"]),
            *mean_cells(metric["pass_all"]),
            f"{metric['flaky']:,} of {_count_examples(metric['pass_all']):,}",
        ]
        for metric in metrics
    ]
    notes = said_once(
        (metric["key"], f"examples with a repeat unscored ({left_out:,}) are left out of both.")
        for metric in metrics
        if (left_out := metric["pass_all"]["unscored"])
    )
    notes += [
        f"{metric['key']} is over {metric['k']} repeats." for metric in metrics if metric["k"] != k
    ]
    headers = ["metric", f"pass@{k}", "95% interval", f"pass^{k}", "95% interval", "flaky"]
    flaky = [
        [
            metric["key"],
            f"{example['passed']} of {example['trials']}",
            str(example["rows"][0]),
            one_line(example["input"], TEXT_CHARS),
        ]
        for metric in metrics
        for example in metric["first_flaky"]
    ]
    shown = [Table(f"Over {k} repeats", headers, rows, notes, 5)]
    if flaky:
        more = sum(metric["flaky"] for metric in metrics) - len(flaky)
        notes = [f"Another {more:,} are not shown."] if more else []
        shown.append(
            Table("Flaky examples", ["metric", "passed", "first row", "input"], flaky, notes)
        )
    return shown


def headline(overview: Json) -> list[str]:
    """What to say about a run, beside its metrics."""
    total = overview["rows"] + overview["not_run"]
    said = []
    if crashed := overview["crashed"]:
        said.append(f"The application answered {overview['ended'] - crashed:,} of {total:,} rows.")
    if overview["state"] == "running":
        said.append(f"Running: {overview['ended']:,} of {total:,} rows so far.")
    elif early := overview["early_stop"]:
        said.append(early_stop(early))
    elif overview["stopped"]:
        said.append(
            f"Stopped early, with {overview['not_run']:,} rows not run. "
            f"{overview['stopped']['message']}"
        )
    elif overview["not_run"]:
        said.append(f"Unfinished: {overview['not_run']:,} of {total:,} rows have not been run.")
    if overview["state"] == "died":
        said.append("Its process ended before the run did.")
    return said


def early_stop(early: Json) -> str:
    used = early["rows_used"]
    saved = early["rows_saved"]
    dollars = f" and about {money(early['cost_saved'])}" if early["cost_saved"] else ""
    return (
        f"{early['reason']} It took {used:,} of {used + saved:,} rows, in a random order, which "
        f"saved {saved / (used + saved):.0%} of the calls{dollars}."
    )


def application(overview: Json) -> list[str]:
    """A line on the application's own time and cost, if one ran."""
    if (latency := overview["latency"]) is None:
        return []
    line = (
        f"The application took {seconds(latency['median'])} a row (median; 95th percentile "
        f"{seconds(latency['p95'])})"
    )
    used = overview["app_usage"]
    if used["requests"]:
        line += f", with {usage(used, 'model call')}"
    return [f"{line}.", *_replay(overview.get("replay"))]


def _replay(replay: Json | None) -> Iterator[str]:
    if replay is None:
        return
    total = counted(replay["replayed"] + replay["sent"], "model request")
    line = f"Replayed {replay['replayed']:,} of {total}"
    if replay["replayed"]:
        saved = [f"{replay['tokens_saved']:,} tokens"] if replay["tokens_saved"] else []
        saved += [money(replay["cost_saved"])] if replay["cost_saved"] else []
        saved.append(f"{seconds(replay['seconds_saved'])} of waiting")
        line += f", which saved {', '.join(saved)}. The figures above include them"
    yield f"{line}."
    if replay["unreplayable"]:
        yield (
            f"{replay['unreplayable']:,} of those sent could not be replayed: a stream, another "
            "framework, a model's own cache=, or a step that the baseline did not keep whole."
        )


def _rows(title: str, shown: Sequence[Json]) -> Table:
    """A row of which several metrics say the same stands once."""
    keys_by_cells: dict[tuple[str, ...], list[str]] = {}
    for row in shown:
        cells = (
            str(row["row"]),
            row["error"]["kind"] if row["error"] else number(row["score"]),
            one_line(row["input"], TEXT_CHARS),
            one_line(row["prediction"], TEXT_CHARS),
            one_line(row["reasoning"], 2 * REASON_CHARS if row["error"] else REASON_CHARS),
        )
        keys_by_cells.setdefault(cells, []).append(row["key"])
    rows = [[", ".join(keys), *cells] for cells, keys in keys_by_cells.items()]
    return Table(title, ["metric", "row", "score", "input", "prediction", "why"], rows, figures=1)


def owed(overview: Json) -> int:
    """The rows that the experiment was meant to have."""
    saved = (overview["early_stop"] or {}).get("rows_saved", 0)
    return int(overview["rows"] + overview["not_run"] + saved)


def experiment(result: Json) -> list[Table]:
    notes = headline(result) + application(result)
    if result["usage"]["requests"]:
        notes.append(usage(result["usage"]) + ".")
    if (simulated := result["simulator_usage"])["requests"]:
        notes.append(f"The simulated user took {usage(simulated, 'request')}.")
    share = f"{result['rows']:,} of " if owed(result) > result["rows"] else ""
    title = f"{result['name']}: {share}{counted(owed(result), 'row')}"
    tables = [metrics(result["metrics"], title, notes)]
    tables += summary_scores(result)
    tables += reliability(result["reliability"])
    tables += classes(result)
    if "slices" in result:
        tables += slices(result["slices"])
    if result["worst"]:
        tables.append(_rows("Worst rows", result["worst"]))
    return tables + verdict(result)


def classes(overview: Json) -> list[Table]:
    reports = overview.get("classes", {})  # A summary that format 3 kept has none.
    return [table for key in reports for table in classification(reports[key], key)]


def verdict(overview: Json) -> list[Table]:
    if not overview["verdict"]:
        return []
    return [Table(f"Verdict: {overview['verdict']}", notes=overview["reasons"])]


def slices(summaries: Json) -> list[Table]:
    """A row for each slice and a column for each metric, in tables of a width that can be read."""
    parts = summaries["slices"]
    by = summaries["by"]
    keys = [metric["key"] for metric in parts[0]["metrics"]] if parts else []
    shown = []
    for first in range(0, len(keys), _METRICS_ACROSS):
        across = slice(first, first + _METRICS_ACROSS)
        rows = [
            [
                " / ".join(one_line(value, TEXT_CHARS) or "(blank)" for value in part["values"]),
                f"{part['rows']:,}",
                *map(mean_with_interval, part["metrics"][across]),
            ]
            for part in parts
        ]
        headers = [" / ".join(by), "rows", *keys[across]]
        shown.append(Table(f"By {' and '.join(by)}", headers, rows, figures=len(headers) - 1))
    return shown


def experiments(overviews: Sequence[Json]) -> Table:
    rows = []
    for overview in overviews:
        count = f"{overview['rows']:,}"
        if owed(overview) > overview["rows"]:
            count += f" of {owed(overview):,}"
        means = "; ".join(f"{one['key']} {mean_with_interval(one)}" for one in overview["metrics"])
        rows.append([overview["name"], count, moment(overview["created"]), means])
    headers = ["experiment", "rows", "started (UTC)", "means (95% interval)"]
    return Table("", headers, rows, figures=2)


def mean_with_interval(summary: Json) -> str:
    mean, about = mean_cells(summary)
    if summary["unscored"]:
        about += f", {summary['unscored']:,} unscored"
    return f"{mean} ({about})"


def threshold_name(threshold: Json) -> str:
    where = f" where {threshold['slice']}" if threshold["slice"] else ""
    return f"{threshold['key']}{where}"


def gate(result: Json) -> Table:
    rows = [
        [threshold_name(threshold), threshold["verdict"] or NOTHING, threshold["reason"]]
        for threshold in result["thresholds"]
    ]
    return Table(f"Thresholds: {result['verdict']}", ["metric", "verdict", "why"], rows)
