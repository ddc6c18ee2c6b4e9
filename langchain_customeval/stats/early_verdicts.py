"""Whether the verdict on a random sample is also the one that the whole data set would give."""

import math

import numpy as np

from langchain_customeval.stats.columns import NOT_APPLICABLE, Column
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.stats.pairing import PairedMetric, Part
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.stats.sequential import LEVEL, Draws, shows_negative
from langchain_customeval.stats.special import NORMAL

# A guess at the mean square of the differences, as a share of the range's square. A wrong guess
# costs rows, and never gives a wrong verdict.
_USUAL_SQUARE = 0.2


def why_unsettled(column: Column) -> str:
    if column.has_rule:
        return "It is a rule, which passes only on all rows."
    reason = "The rows that were run do not settle it."
    if column.scale.bounded and column.is_declared:
        return reason
    return f"{reason} Without bounds=, any other row could outweigh them."


def _can_settle(metric: PairedMetric) -> bool:
    return metric.scale.bounded and metric.new.column.is_declared


def how_settled(draws: Draws) -> str:
    share = draws.count / draws.population.units
    return f"The run stopped early: a random {share:.0%} of the data settles it."


def will_pass(metric: PairedMetric, draws: Draws, margin: float) -> bool:
    """Whether the drop is within the margin, also with each row that lacks a score at its worst."""
    if metric.has_rule or not _can_settle(metric):
        return False
    span = metric.scale.best - metric.scale.worst
    # What the rows without a score could hide, with no gain elsewhere to make up for it.
    hidden = np.where(metric.is_hidden, np.minimum(metric.lowest, 0), 0.0)
    hidden[np.isnan(metric.lowest)] = np.nan
    hidden[metric.is_failed_new] = -span
    # Both must hold, so neither test needs a stricter level.
    return all(
        draws.show_negative(-(differences + margin), span, LEVEL)
        for differences in (metric.lowest, hidden)
    )


def will_hold(metric: PairedMetric, examples: Integers, margin: float) -> bool:
    """Whether the drop on these examples, drawn or not, is within the margin."""
    draws = metric.draws
    assert draws is not None
    span = metric.scale.best - metric.scale.worst
    room = np.full(len(draws.units), np.nan)
    room[examples] = metric.lowest[examples] + margin
    return draws.show_negative(-room, span, LEVEL)


def will_drop(
    metric: PairedMetric, part: Part, margin: float, significant: float, tests: int
) -> bool:
    """Whether the drop on a part's kind of example is past the margin, with p < `significant`.

    Args:
        tests: How many drops there are that could fail the gate in this way.
    """
    draws = metric.draws
    if draws is None or not _can_settle(metric):
        return False
    span = metric.scale.best - metric.scale.worst
    examples = metric.examples[part.places]
    differences = np.full(len(draws.units), np.nan)
    differences[examples] = part.differences
    if not draws.show_negative(differences + margin + SLACK, span + margin, LEVEL / tests):
        return False
    totals = draws.totals(differences)
    variances = totals**2
    if metric.repeat_test is not None:
        by_example = np.full(len(draws.units), np.nan)
        by_example[examples] = metric.repeat_test.variances[part.places]
        variances = draws.totals(by_example)
    # The full run's test asks that sum(d) + z * sqrt(sum(v)) < 0, less one step for continuity.
    # For any c > 0, sqrt(q) is at most (q / c + c) / 2, which makes that a sum over the units.
    population = draws.population
    z = NORMAL.inv_cdf(1 - significant / tests)
    share = len(part) / len(metric.examples)
    c = span * math.sqrt(_USUAL_SQUARE * population.squares * share)
    largest = span * draws.most
    constant = (z * c / 2 + largest) / population.units
    terms = totals + z * variances / (2 * c) + constant
    highest = largest + z * largest**2 / (2 * c) + constant
    return shows_negative(terms, highest, population.units, LEVEL / tests)


def will_reach(column: Column, draws: Draws, needed: float) -> bool:
    """Whether the oriented mean is at least `needed`, with rows that lack a score at the worst."""
    if column.has_rule or not column.is_declared:
        return False
    scale = column.scale
    values = np.where(column.counted, scale.oriented(column.counted_values), scale.worst)
    values[(column.status == NOT_APPLICABLE) & ~column.label_only] = np.nan
    return draws.show_negative(needed - values, needed - scale.worst, LEVEL)


def will_miss(column: Column, draws: Draws, needed: float, thresholds: int) -> bool:
    """Whether the oriented mean is under `needed`. `thresholds` is how many could be missed."""
    scale = column.scale
    if not column.is_declared:
        return False
    values = np.where(column.counted, scale.oriented(column.counted_values), np.nan)
    return draws.show_negative(values - needed, scale.best - needed, LEVEL / thresholds)
