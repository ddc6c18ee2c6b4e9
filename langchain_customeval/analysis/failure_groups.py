"""Grouping the rows that failed by their cause."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from langchain_customeval.analysis.asking import Asking
from langchain_customeval.analysis.cause_naming import NOT_ASSIGNED, CauseNamer
from langchain_customeval.core.evaluator import DEFAULT_CONCURRENCY
from langchain_customeval.evaluators.judges.judge import Judge
from langchain_customeval.failures import InputError
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.model import LLM
from langchain_customeval.messages.usage import Usage
from langchain_customeval.reports import pages, traffic_tables
from langchain_customeval.reports.formats import one_line
from langchain_customeval.results.comparability import evaluator_changes
from langchain_customeval.results.experiment import TRAFFIC, Experiment, Selection
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.stats.columns import CRASHED, UNSCORED, Mask
from langchain_customeval.stats.gates import SIGNIFICANT
from langchain_customeval.stats.intervals import mean_interval
from langchain_customeval.stats.paired import holm
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.stats.unpaired import Difference
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder
from langchain_customeval.store.failure_causes import NamedCauses

Kind = Literal["crash", "unscored", "cause"]
Cause = tuple[Kind, str]
NOT_NAMED = "low score, cause not named"
_MAX_GROUPS = 6
# What differs between errors of one cause: quoted values, URLs, and words with a digit in them.
# Three digits alone are more often a status code.
_DETAIL = re.compile(r"'[^']{20,}'|\"[^\"]{20,}\"|\w+://\S+|(?<!\w)(?![45]\d\d\b)[\w.-]*\d[\w.-]*")


@dataclass(frozen=True)
class FailureGroup:
    """Rows that failed for one cause.

    Attributes:
        name: The cause's name, or the error's first line without its details.
        kind: "crash", "unscored", or "cause" for a low score.
        description: The judge's description of a cause.
        rows: The rows.
        count: How many there are.
        share: Their share of the failed rows.
        rate: Their share of all rows.
        baseline_rate: The same in the baseline. None without one, as are the next two.
        p_value: Of a rise from the baseline, two-sided and corrected over the groups.
        grew: Whether that rise is significant.

    Example:
        >>> from langchain_customeval import evaluate, failure_groups, is_empty
        >>> run = evaluate(lambda row: 1 / row["input"], [{"input": 0}, {"input": 1}], [is_empty])
        >>> group = failure_groups(run, "is_empty")[0]
        >>> group.kind, group.rows.numbers, group.rate
        ('crash', [0], 0.5)
    """

    name: str
    kind: Kind
    description: str
    rows: Selection = field(repr=False)
    count: int
    share: float
    rate: float
    baseline_rate: float | None = None
    p_value: float | None = None
    grew: bool | None = None


@dataclass(frozen=True)
class FailureGroups:
    """The failed rows of a metric, by cause. It can be indexed, and prints as a table.

    Attributes:
        key: The metric.
        groups: The groups, the largest first. Each failed row is in one.
        rows: How many rows there are in all.
        failed: How many of them failed.
        baseline_rows: How many rows the baseline has, if there is one.
        usage: The judge's requests, tokens and cost.
        notes: Such as how many rows the judge did not assign.

    Example:
        >>> from langchain_customeval import evaluate, failure_groups, is_empty
        >>> run = evaluate(lambda row: 1 / row["input"], [{"input": 0}, {"input": 1}], [is_empty])
        >>> groups = failure_groups(run, "is_empty")
        >>> len(groups), groups.failed, groups.rows
        (1, 1, 2)
    """

    key: str
    groups: list[FailureGroup]
    rows: int
    failed: int
    baseline_rows: int | None
    usage: Usage
    notes: list[str]

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> FailureGroup:
        return self.groups[index]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON, with each group's row numbers."""
        groups = [vars(group) | {"rows": group.rows.numbers} for group in self.groups]
        return vars(self) | {"groups": groups, "usage": vars(self.usage)}

    def __str__(self) -> str:
        return traffic_tables.failure_groups(self.to_dict()).text()

    def _repr_html_(self) -> str:
        return pages.fragment([traffic_tables.failure_groups(self.to_dict())])


def failure_groups(
    experiment: Source | Selection,
    key: str,
    *,
    llm: LLM = None,
    baseline: Source | Selection | None = None,
    threshold: float | None = None,
    max_groups: int = _MAX_GROUPS,
    store: Folder = DEFAULT_FOLDER,
    cache: bool | ReplyCache = True,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_cost: float | None = None,
) -> FailureGroups:
    """Sort the rows that failed on a metric into a few named causes.

    Crashes and unscored rows are grouped by their error. For the others a judge proposes causes
    from up to 30 rows, and then assigns each row to one or to "other", at one request a row. Any
    other answer puts the row in "not assigned". A breach of a rule is a failure too. The causes are
    stored with the experiment, and the viewer shows them.

    Args:
        experiment: An experiment, its name or its path, or what `where` selected of one.
        key: The metric.
        llm: The judge's model, or its name. By default, the default judge.
        baseline: Other rows in the same forms, to see which causes grew.
        threshold: A row fails with a worse score. By default the middle of the metric's range.
        max_groups: The most causes that the judge may name, and the most kinds of crash.
        store: The folder that names are looked up in, and that replies are cached in.
        cache: False asks the model again. A cache object replaces the store's.
        concurrency: How many requests are in flight.
        max_cost: Stop before the requests would cost more US dollars than this.

    Returns:
        The `FailureGroups`.

    Raises:
        InputError: If there are no rows, the baseline's evaluator differs, or it cannot be told
            which scores fail.
        EvaluationError: If the judge proposes no causes, or its requests are stopped.

    Example:
        >>> from langchain_customeval import evaluate, failure_groups, is_empty
        >>> run = evaluate(lambda row: 1 / row["input"], [{"input": 0}, {"input": 1}], [is_empty])
        >>> [(group.kind, group.count) for group in failure_groups(run, "is_empty").groups]
        [('crash', 1)]
    """
    if max_groups < 1:
        raise InputError(f"max_groups must be 1 or more, not {max_groups}.")
    rows = _as_selection(experiment, store)
    sides = [rows] if baseline is None else [rows, _as_selection(baseline, store)]
    metric = rows.grid.metric(key)
    if changed := evaluator_changes(sides[-1].grid.metric(key), metric):
        raise InputError(f"The baseline's evaluator differs: {'; '.join(changed)}. Regrade it.")
    if any(len(side) == 0 for side in sides):
        raise InputError("There are no rows to group, or none in the baseline.")

    causes = _by_error(sides, key, max_groups)
    asking = Asking(store=store, cache=cache, concurrency=concurrency, max_cost=max_cost)
    namer = CauseNamer(Judge(llm), metric, asking)
    low_rows = [list(_scored_low(side, key, threshold).rows()) for side in sides]
    if any(low_rows):
        namer.propose(low_rows, max_groups)
        assigned = [namer.assign(side_rows) for side_rows in low_rows]
        for side_causes, names in zip(causes, assigned, strict=True):
            side_causes.update({number: ("cause", name) for number, name in names.items()})
        named = NamedCauses(
            threshold=threshold, descriptions=namer.descriptions, by_row=assigned[0]
        )
        rows.experiment.store.failure_causes.put(rows.grid.project, key, named)
    return FailureGroups(
        key=key,
        groups=_groups(sides, causes, key, namer.descriptions),
        rows=len(rows),
        failed=len(causes[0]),
        baseline_rows=None if baseline is None else len(sides[1]),
        usage=asking.usage,
        notes=namer.notes(),
    )


def _as_selection(given: Source | Selection, store: Folder) -> Selection:
    return given if isinstance(given, Selection) else Selection(as_experiment(given, store))


def known_failure_groups(rows: Selection, key: str) -> FailureGroups:
    """The groups that need no request: by error, and by what `failure_groups` last named."""
    named = _named_causes(rows, key)
    [causes] = _by_error([rows], key, _MAX_GROUPS)
    notes = []
    try:
        low = _scored_low(rows, key, named.threshold).numbers
    except InputError as error:  # nothing says which scores fail
        low = []
        notes.append(f"Low scores are not counted. {error}")
    causes |= {number: ("cause", named.by_row.get(number, NOT_NAMED)) for number in low}
    groups = _groups([rows], [causes], key, named.descriptions)
    return FailureGroups(key, groups, len(rows), len(causes), None, Usage(), notes)


def _named_causes(rows: Selection, key: str) -> NamedCauses:
    """Its own or, for live traffic, those of the same calls in the latest copy that has some."""
    store = rows.experiment.store
    grid = rows.grid
    own = store.failure_causes.get(grid.project, key)
    if own.by_row or TRAFFIC not in grid.project.metadata:
        return own
    for project in store.projects.experiments():
        if project.metadata.get(TRAFFIC) != grid.project.metadata[TRAFFIC]:
            continue
        if not (named := store.failure_causes.get(project, key)).by_row:
            continue
        other = Experiment(store, project.id)._grid
        if not evaluator_changes(other.metric(key), grid.metric(key)):
            calls = dict(zip(other.numbers.tolist(), other.examples, strict=True))
            by_call = {calls[number]: cause for number, cause in named.by_row.items()}
            here = zip(grid.numbers.tolist(), grid.examples, strict=True)
            by_row = {number: by_call[call] for number, call in here if call in by_call}
            return named.model_copy(update={"by_row": by_row})
    return own


def _scored_low(side: Selection, key: str, threshold: float | None) -> Selection:
    column = side.column(key)
    scale = column.scale
    if column.higher_is_better is None:
        raise InputError(f"The direction of {key} is unknown. Give it higher_is_better=.")
    if threshold is not None:
        if scale.bounded and not column.bounds[0] <= threshold <= column.bounds[1]:
            low, high = column.bounds
            raise InputError(
                f"The threshold {threshold} is off {key}'s scale of {low:g} to {high:g}."
            )
        needed = float(scale.oriented(np.array([threshold]))[0])
    elif column.is_rule:
        needed = scale.clean
    elif scale.bounded:
        needed = (scale.worst + scale.best) / 2
    else:
        raise InputError(f"{key} has no bounds. Pass threshold= to say which scores fail.")
    return side.only(column.scored & (scale.oriented(column.values) < needed - SLACK))


def _by_error(sides: Sequence[Selection], key: str, most: int) -> list[dict[int, Cause]]:
    """For each side, the causes of its crashed and unscored rows, by their numbers."""
    causes: list[dict[int, Cause]] = []
    for side in sides:
        column = side.column(key)
        found: dict[int, Cause] = {}
        for row in side.only(column.status == CRASHED).rows(traces=False):
            error = row.score(key).error
            message = (row.error or (error.message if error else "")).strip()
            found[row.number] = "crash", _signature(message)
        assert column.kinds is not None
        unscored = column.status == UNSCORED
        for number, kind in zip(side.only(unscored).numbers, column.kinds[unscored], strict=True):
            found[number] = "unscored", f"unscored: {kind}"
        causes.append(found)
    counts = Counter(cause for found in causes for cause in found.values() if cause[0] == "crash")
    rare = {cause for cause, _ in counts.most_common()[most:]}
    for found in causes:
        for number, cause in found.items():
            if cause in rare:
                found[number] = "crash", "other crashes"
    return causes


def _signature(error: str) -> str:
    """A tracer's error starts with its repr, and a traceback follows without a line break."""
    first_line = error.partition("Traceback (most recent")[0].partition("\n")[0]
    return one_line(_DETAIL.sub("…", first_line[:500] or error[-500:]), 120)


def _groups(
    sides: Sequence[Selection],
    causes: Sequence[dict[int, Cause]],
    key: str,
    descriptions: dict[str, str],
) -> list[FailureGroup]:
    """`sides` and `causes` have the experiment's, and then the baseline's if there is one."""
    rows = sides[0]
    counts = Counter(causes[0].values())
    counts.update(dict.fromkeys(causes[-1].values(), 0))  # those that only the baseline has
    groups = [
        FailureGroup(
            name=name,
            kind=kind,
            description=descriptions.get(name, "") if kind == "cause" else "",
            rows=rows.only(_has_cause(rows, causes[0], (kind, name))),
            count=count,
            share=count / max(len(causes[0]), 1),
            rate=count / len(rows),
        )
        for (kind, name), count in counts.items()
    ]
    if len(sides) > 1:
        groups = _with_growth(groups, key, rows, sides[1], causes[1])
    return sorted(groups, key=lambda group: -group.count)


def _has_cause(rows: Selection, causes: dict[int, Cause], wanted: Cause) -> Mask:
    return np.isin(rows.numbers, [number for number, cause in causes.items() if cause == wanted])


def _with_growth(
    groups: list[FailureGroup],
    key: str,
    rows: Selection,
    baseline: Selection,
    baseline_causes: dict[int, Cause],
) -> list[FailureGroup]:
    clusters = rows.column(key).groups
    baseline_clusters = baseline.column(key).groups
    is_unassigned = _has_cause(baseline, baseline_causes, ("cause", NOT_ASSIGNED))
    baseline_rates = []
    p_values = []
    for group in groups:
        had = _has_cause(baseline, baseline_causes, (group.kind, group.name))
        baseline_rates.append(float(had.mean()))
        # A baseline's row that the judge did not assign may have had any of the causes.
        may_have_had = had | is_unassigned if group.kind == "cause" else had
        has = np.isin(rows.numbers, group.rows.numbers)
        before = mean_interval(may_have_had.astype(float), (0, 1), baseline_clusters)
        after = mean_interval(has.astype(float), (0, 1), clusters)
        p_values.append(2 * Difference.between(before, after).gain_p())
    return [
        replace(group, baseline_rate=rate, p_value=p_value, grew=p_value < SIGNIFICANT)
        for group, rate, p_value in zip(groups, baseline_rates, holm(p_values), strict=True)
    ]
