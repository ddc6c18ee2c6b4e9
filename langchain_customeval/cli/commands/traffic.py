"""The command that shows and tests live scores."""

import re
import tempfile
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from langchain_customeval.cli import options
from langchain_customeval.cli.sources import hosted_client
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN

if TYPE_CHECKING:
    from langchain_customeval import Experiment
    from langchain_customeval.reports.table import Table

_SPAN = re.compile(r"(\d{1,5}(?:\.\d+)?) ?([mhdw])", re.IGNORECASE)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_Time = Annotated[str | None, Option(metavar="7d|DATE", help="A span back from now, or a time.")]


def _moment(text: str | None) -> datetime | None:
    from langchain_customeval.failures import InputError
    from langchain_customeval.results.experiment import moment

    if text is None:
        return None
    if span := _SPAN.fullmatch(text.strip()):
        amount, unit = span.groups()
        return moment(timedelta(**{_UNITS[unit.lower()]: float(amount)}))
    try:
        return moment(datetime.fromisoformat(text.strip()))
    except ValueError:
        raise InputError(f"Write a time as 30m, 12h, 7d, 2w or 2027-01-31, not {text!r}.") from None


def traffic(
    project: Annotated[str, Argument(help="The tracing project.")],
    since: _Time = "7d",
    until: _Time = None,
    key: Annotated[list[str] | None, Option(help="A metric to look at. Repeatable.")] = None,
    trend: Annotated[str, Option(metavar="hour|day", help="The periods of the trend.")] = "day",
    by: Annotated[str | None, Option(metavar="COLUMN", help="Also summarise by it.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="VALUE", help="Of --by, to test against.")
    ] = None,
    candidate: Annotated[str | None, Option(metavar="VALUE", help="Of --by, to test.")] = None,
    recent: Annotated[
        str | None, Option(metavar="1d|DATE", help="Test the calls since then against the earlier.")
    ] = None,
    margin: Annotated[float, Option(help="The drop to tolerate.")] = DEFAULT_MARGIN,
    cluster: options.Cluster = None,
    hosted: Annotated[bool, Option("--hosted", help="Read it from LangSmith.")] = False,
    name: Annotated[
        str | None, Option(help="Keep the calls as an experiment of this name.")
    ] = None,
    markdown: options.Markdown = False,
    store: options.Store = options.STORE,
    as_json: options.Json = False,
) -> None:
    """Show a project's live scores over time, and test a period or a version against another."""
    import langchain_customeval as ce
    from langchain_customeval.cli.output import STATUS, show
    from langchain_customeval.reports import traffic_tables

    _check_one_test(by, baseline, candidate, recent)
    start = _moment(since)
    end = _moment(until)
    recent_start = _moment(recent)
    client = hosted_client() if hosted else ce.LocalClient(store)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        calls = ce.load_traffic(
            project,
            since=start,
            until=end,
            client=client,
            name=name,
            store=store if name else scratch,
        )
        result, printed = _summarise(calls, key, trend, by, cluster)
        sides = None
        if recent_start:
            sides = calls.where(until=recent_start), calls.where(since=recent_start)
        elif by and baseline is not None:
            sides = calls.where(metadata={by: baseline}), calls.where(metadata={by: candidate})
        if sides:
            comparison = ce.compare_unpaired(*sides, margin, keys=key, cluster=cluster)
            result |= {"comparison": comparison.to_dict(), "verdict": comparison.verdict}
            printed.append(traffic_tables.unpaired(result["comparison"]))
    show(result, printed, as_json=as_json, markdown=markdown)
    raise Exit(STATUS[result.get("verdict", "pass")])


def _check_one_test(
    by: str | None, baseline: str | None, candidate: str | None, recent: str | None
) -> None:
    from langchain_customeval import InputError

    if baseline is None and candidate is None:
        return
    if baseline is None or candidate is None or not by or recent:
        raise InputError("Test with --recent, or with --by, --baseline and --candidate.")


def _summarise(
    calls: "Experiment", keys: list[str] | None, period: Any, by: str | None, cluster: str | None
) -> "tuple[dict[str, Any], list[Table]]":
    """The trends and the groups, as JSON and as tables. `Experiment.trend` checks `period`."""
    from langchain_customeval.reports import tables, traffic_tables

    trends = [
        calls.trend(key, period, cluster=cluster).to_dict() for key in keys or calls._grid.metrics
    ]
    result: dict[str, Any] = {"rows": len(calls), "trends": trends}
    printed = [traffic_tables.trend(trend) for trend in trends]
    if by:
        groups = calls.summary(by, cluster=cluster)
        result["groups"] = {value: summary.to_list() for value, summary in groups.items()}
        for value, metrics in result["groups"].items():
            printed.append(tables.metrics(metrics, value or "(blank)"))
    return result, printed
