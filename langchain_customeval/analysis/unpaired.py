"""Comparing two sets of different rows, such as two periods or versions of live traffic."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from langchain_customeval.failures import InputError
from langchain_customeval.reports import pages, traffic_tables
from langchain_customeval.results.changes import check_margin
from langchain_customeval.results.comparability import evaluator_changes
from langchain_customeval.results.experiment import Experiment, Selection
from langchain_customeval.stats.gates import Change
from langchain_customeval.stats.unpaired import compare_unpaired_columns
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN, Verdict, overall


@dataclass(frozen=True)
class UnpairedComparison:
    """Whether one set of rows scores worse than another. It prints as a table.

    Attributes:
        verdict: "pass", "fail" or "inconclusive": the worst of the metrics' verdicts.
        metrics: Each metric's `Change`, by feedback key.
        baseline_rows: How many rows the baseline has.
        candidate_rows: How many the candidate has.
        notes: What keeps it from passing, whatever the scores.

    Example:
        >>> from langchain_customeval import compare_unpaired, evaluate, is_empty
        >>> data = [{"prediction": "Hi." if n < 30 else "", "week": n // 30} for n in range(60)]
        >>> calls = evaluate(None, data, [is_empty])
        >>> first, second = (calls.where(metadata={"week": week}) for week in (0, 1))
        >>> compare_unpaired(first, second).metrics["is_empty"].change
        1.0
    """

    verdict: Verdict
    metrics: dict[str, Change]
    baseline_rows: int
    candidate_rows: int
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON."""
        return vars(self) | {"metrics": [vars(change) for change in self.metrics.values()]}

    def __str__(self) -> str:
        return traffic_tables.unpaired(self.to_dict()).text()

    def _repr_html_(self) -> str:
        return pages.fragment([traffic_tables.unpaired(self.to_dict())])


def compare_unpaired(
    baseline: Experiment | Selection,
    candidate: Experiment | Selection,
    margin: float = DEFAULT_MARGIN,
    *,
    keys: Iterable[str] | None = None,
    cluster: str | None = None,
) -> UnpairedComparison:
    """Say whether the candidate's rows score worse than the baseline's, which are other rows.

    The interval of a change combines those of the two means (the MOVER method), and gives the
    p-value. A rule has no margin. Each metric gets the verdict of the first line that applies:

    1. Inconclusive if its evaluator changed.
    2. Fail if it dropped by more than the margin, with a two-sided p < 0.05, corrected for the
       number of metrics.
    3. Inconclusive if either side has fewer than 20 scored rows or clusters.
    4. Inconclusive if unscored rows could hide a drop beyond the margin or, for a rule, breaches
       on more than 0.1% of rows.
    5. Inconclusive if it applies to a significantly smaller share of the rows than before, or is a
       rule that is breached for the first time.
    6. Pass if the drop is within the margin.
    7. Pass if the drop is under 0.1 (10% for an unbounded metric) with a one-sided p >= 0.2.
    8. Otherwise inconclusive.

    Args:
        baseline: An experiment, or what `where` selected of one.
        candidate: The same, with no row of the baseline's.
        margin: The drop to tolerate, as in `compare`.
        keys: The metrics to compare. By default, all of the baseline's.
        cluster: A metadata column whose rows depend on each other, such as a conversation's.

    Returns:
        An `UnpairedComparison`.

    Raises:
        InputError: If the two sides share rows, or the baseline lacks one of `keys`.

    Example:
        >>> from langchain_customeval import compare_unpaired, evaluate, is_empty
        >>> data = [{"prediction": "Hi." if n < 30 else "", "week": n // 30} for n in range(60)]
        >>> calls = evaluate(None, data, [is_empty])
        >>> first, second = (calls.where(metadata={"week": week}) for week in (0, 1))
        >>> compare_unpaired(first, second).verdict
        'fail'
    """
    check_margin(margin)
    old = baseline if isinstance(baseline, Selection) else Selection(baseline)
    new = candidate if isinstance(candidate, Selection) else Selection(candidate)
    if old.experiment.id == new.experiment.id and np.isin(old.numbers, new.numbers).any():
        raise InputError("The two sides share rows. Select each so that no row is in both.")
    if isinstance(keys, str):
        keys = [keys]
    wanted = list(old.grid.metrics if keys is None else keys)
    changes = {}
    pairs = []
    for key in wanted:
        metric = old.grid.metric(key)
        verdict: Verdict | None = None if metric.higher_is_better is None else "inconclusive"
        if key not in new.grid.metrics:
            changes[key] = Change(key, verdict, "The candidate was not graded on it.")
        elif changed := evaluator_changes(metric, new.grid.metrics[key]):
            reason = f"Its evaluator changed: {'; '.join(changed)}. Regrade one side."
            changes[key] = Change(key, verdict, reason)
        else:
            pairs.append((old.column(key, cluster), new.column(key, cluster)))
    changes |= {change.key: change for change in compare_unpaired_columns(pairs, margin)}
    notes = []
    for name, side in (("baseline", old), ("candidate", new)):
        if side.grid.not_run:
            notes.append(f"The {name} is unfinished.")
        if not len(side):
            notes.append(f"The {name} has no rows.")
    verdicts = [change.verdict for change in changes.values()]
    if notes:
        verdicts.append("inconclusive")
    in_order = {key: changes[key] for key in wanted}
    return UnpairedComparison(overall(verdicts), in_order, len(old), len(new), notes)
