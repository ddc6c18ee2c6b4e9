"""An experiment's means against their thresholds."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from langchain_customeval.core.metric import check_numbers
from langchain_customeval.results.classification import FIGURE_NAME, Classes
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.repeats import Repeats
from langchain_customeval.results.slices import By, column_names, rows_by_value
from langchain_customeval.results.summary import Gate
from langchain_customeval.stats.columns import NOT_APPLICABLE
from langchain_customeval.stats.reliability import PassRate
from langchain_customeval.stats.thresholds import ThresholdResult, check_threshold
from langchain_customeval.stats.verdicts import overall


def check_thresholds(grid: Grid, thresholds: Mapping[str, float], by: By | None = None) -> Gate:
    """On all rows, and on each slice of the columns in `by` that the metric applies to."""
    check_numbers(thresholds)
    results = [_check(grid, name, bar, len(thresholds)) for name, bar in thresholds.items()]
    for column in column_names(by or []) if thresholds else ():
        for value, positions in rows_by_value(grid, column).items():
            part = grid.only(positions)
            for name, bar in thresholds.items():
                if _applies(part, name):
                    result = _check(part, name, bar, len(thresholds))
                    results.append(replace(result, slice=f"{column} is {value or 'blank'}"))
    return Gate(overall(result.verdict for result in results), results)


def metric_key(name: str, keys: Collection[str] = ()) -> str:
    """The "outcome" of "outcome.pass^4", and the "intent" of "intent.recall.billing".

    Args:
        keys: The metrics that are known, one of which may have just that name.
    """
    if name in keys:
        return name
    if rate := PassRate.named(name):
        return rate.key
    figure = FIGURE_NAME.fullmatch(name)
    return figure["key"] if figure else name


def _applies(grid: Grid, name: str) -> bool:
    key = metric_key(name, grid.metrics)
    if key != name and FIGURE_NAME.fullmatch(name):
        return Classes(grid, key).has(name)
    column = grid.column(key)
    return bool(((column.status != NOT_APPLICABLE) | column.label_only).any())


def _check(grid: Grid, name: str, threshold: float, among: int) -> ThresholdResult:
    key = metric_key(name, grid.metrics)
    if key == name:
        result = check_threshold(grid.column(name), threshold, among)
    elif rate := PassRate.named(name):
        repeats = Repeats(grid, key)
        result = repeats.trials.check(repeats.rate(rate.k, is_all=rate.is_all), threshold, among)
    else:
        result = Classes(grid, key).check(name, threshold)
    if grid.not_needed and grid.draws is None:  # a part of a run that stopped early
        reason = "The run stopped early, and a slice is settled only on all of its rows."
        return replace(result, verdict="inconclusive", reason=reason)
    return result
