"""The figures of a calibration, from a list of scores and a list of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from langchain_customeval.core.label import LabelScale
from langchain_customeval.core.metric import Metric
from langchain_customeval.failures import InputError
from langchain_customeval.labels.gathering import GatheredLabels
from langchain_customeval.labels.strays import refuse_stray_labels
from langchain_customeval.reports import judge_tables, pages
from langchain_customeval.results.label_samples import is_nearly_whole
from langchain_customeval.results.label_values import read_label
from langchain_customeval.stats.agreement import kappa, spearman
from langchain_customeval.stats.columns import Column, Mask
from langchain_customeval.stats.intervals import Floats, Integers
from langchain_customeval.stats.ppi import ppi_interval
from langchain_customeval.stats.sampling import could_be_random


@dataclass(frozen=True)
class Calibration:
    """A judge against people's labels. A figure that does not suit the labels is None.

    Attributes:
        rows: How many rows could be labelled.
        labelled: How many labels there are. One that holds for several repeats counts once.
        unscored: How many rows the judge gave no score.
        mean: The corrected mean: an estimate of what people would give all rows.
        low: The lower end of its 95% interval.
        high: The upper end.
        measure: What `mean` is. Pass/fail labels on a graded metric give a "pass rate", or a
            "fail rate" where lower is better. Otherwise it is a "mean", on the labels' scale.
        judge_mean: The judge's own mean, uncorrected.
        judge_rate: Where `measure` is a rate, the judge's own.
        agreement: The share of the labelled rows on which the judge matches the label.
        kappa: Cohen's kappa.
        sensitivity: The share of the labels of 1 that the judge matched.
        specificity: The share of the labels of 0 that it matched.
        correlation: Spearman's rank correlation of the scores and the labels.
        intervals: The 95% interval of `agreement`, `sensitivity`, `specificity`, `judge_mean`,
            `judge_rate` and `people_agreement`.
        disagreements: The ten largest, each with its `row`, `score` and `label`.
        notes: Warnings, such as why there is no corrected mean.
        cost: The judge's US dollars for a row, of an experiment. None without a price, or where
            every reply was cached.
        people_agreement: How often two people gave the same label, where several labelled an
            output. The label that most gave counts, and on a tie the latest.

    Example:
        >>> from langchain_customeval import calibrate
        >>> calibrate([1, 1, 0, 0], [1, 0, 0, 0]).disagreements
        [{'row': 1, 'score': 1.0, 'label': 0.0}]
    """

    rows: int
    labelled: int
    unscored: int
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    measure: str = "mean"
    judge_mean: float | None = None
    judge_rate: float | None = None
    agreement: float | None = None
    kappa: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    correlation: float | None = None
    intervals: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    disagreements: list[dict[str, Any]] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list)
    cost: float | None = None
    people_agreement: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON."""
        return dict(vars(self))

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in judge_tables.calibration(self.to_dict()))

    def _repr_html_(self) -> str:
        return pages.fragment(judge_tables.calibration(self.to_dict()))


class Calibrations(dict[str, Calibration]):
    """Several judges' calibrations by name. It prints as one table.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> from langchain_customeval import calibrate
        >>> calibrate({"exact": experiment}, ["pass", "pass"])["exact"].agreement
        0.5
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the calibrations as JSON, under "judges"."""
        return {"judges": {name: calibration.to_dict() for name, calibration in self.items()}}

    def __str__(self) -> str:
        return judge_tables.side_by_side(self.to_dict()).text()

    def _repr_html_(self) -> str:
        return pages.fragment([judge_tables.side_by_side(self.to_dict())])


FEWEST_LABELS = 20
_MOST_CATEGORIES = 11  # as on a scale from 0 to 10
_DISAGREEMENTS_KEPT = 10
_NOT_DRAWN = (
    "The labelled rows were not drawn at random, or too few were, so there is no corrected mean. "
    "Label those that experiment.sample(), --sample or the viewer give."
)
_GAPS = (
    "More than a fifth of the sample was skipped or has another output now, so there is no "
    "corrected mean. Label those rows: the viewer starts with them."
)


def measure_judge(
    given_scores: Sequence[float | str | None],
    given: GatheredLabels,
    metric: Metric,
    threshold: float | None,
    *,
    groups: Integers | None = None,
    numbers: Sequence[int] | None = None,
    labelled: int | None = None,
) -> Calibration:
    """Compare scores with labels. Each disagreement's `row` is its position in the lists.

    Args:
        groups: Rows with the same number may depend on each other.
        numbers: What a message calls each row. By default its position.
        labelled: How many labels there are, where one may hold for several rows.
    """
    if len(given_scores) != len(given.values):
        raise InputError(
            f"There are {len(given_scores)} scores and {len(given.values)} labels. Use None for "
            f"no label."
        )
    scores = [read_label(score) for score in given_scores]
    labels = [read_label(value, metric.higher_is_better) for value in given.values]
    numbers = numbers or range(len(labels))
    if given.scale is None or any(isinstance(score, str) for score in scores):
        refuse_stray_labels(scores, labels, metric, numbers)
    if labelled is None:
        labelled = len(labels) - labels.count(None)
    result = Calibration(len(scores), labelled, scores.count(None), notes=list(given.notes))
    if given.stored and (people := given.stored.agreement()):
        intervals = {"people_agreement": (people.low, people.high)}
        result = replace(result, people_agreement=people.mean, intervals=intervals)
    if labelled < FEWEST_LABELS:
        result.notes.append(
            f"There are too few labels: {labelled}. A corrected mean needs {FEWEST_LABELS} or "
            f"more, and 100 is better."
        )

    paired = [row for row, pair in enumerate(zip(scores, labels, strict=True)) if None not in pair]
    if not paired:
        return result
    judge = np.array([scores[row] for row in paired], dtype=object)
    human = np.array([labels[row] for row in paired], dtype=object)
    paired_groups = None if groups is None else groups[paired]
    if any(isinstance(score, str) for score in scores):
        result = _with_agreement(result, judge.tolist(), human.tolist(), paired_groups)
        distances = (judge != human).astype(float)
    else:
        column = Column.of("judge", scores, groups=groups, declared_bounds=metric.bounds)
        result, distances = _of_numbers(
            result,
            column,
            judge.astype(float),
            human.astype(float),
            paired_groups,
            threshold,
            given.scale,
        )
        if result.measure == "pass rate" and metric.higher_is_better is False:
            # A label of 1 says that the score is high.
            result = replace(result, measure="fail rate")
        if labelled >= FEWEST_LABELS:
            result = _corrected(result, column, np.array(labels, dtype=float), given, metric)

    farthest = np.argsort(-distances, kind="stable")[:_DISAGREEMENTS_KEPT]
    disagreements = [
        {"row": paired[pair], "score": judge[pair], "label": human[pair]}
        for pair in farthest
        if distances[pair] > 0
    ]
    return replace(result, disagreements=disagreements)


def _of_numbers(
    result: Calibration,
    column: Column,
    judge: Floats,
    human: Floats,
    groups: Integers | None,
    threshold: float | None,
    scale: LabelScale | None,
) -> tuple[Calibration, Floats]:
    """The figures of a judge that gives numbers, and how far off it is on each labelled row."""
    summary = column.summary()
    result = replace(
        result,
        correlation=spearman(judge, human),
        judge_mean=summary.mean,
        intervals=result.intervals | {"judge_mean": (summary.low, summary.high)},
    )
    is_yes_or_no = scale is not None and scale.is_yes_or_no
    if threshold is None:
        threshold = _middle_of_scale(column)
    if is_yes_or_no and threshold is not None:
        verdicts = (judge >= threshold).astype(float)
        result = _with_agreement(result, verdicts.tolist(), human.tolist(), groups, by_label=True)
        # The surer a wrong verdict, the farther off it is.
        distances = np.where(verdicts == human, 0, 1 + np.abs(judge - threshold))
        return _with_judge_rate(result, column, threshold), distances
    if not is_yes_or_no and _have_same_grades(judge, human, column, scale):
        result = _with_agreement(result, judge.tolist(), human.tolist(), groups)
        return result, np.abs(judge - human)
    result = replace(result, measure="pass rate" if is_yes_or_no else "mean")
    return result, np.abs(_rescaled(judge) - _rescaled(human))


def _middle_of_scale(column: Column) -> float | None:
    if column.bounded:
        return sum(column.bounds) / 2
    scores = column.values[column.scored]
    return 0.5 if np.all((scores >= 0) & (scores <= 1)) else None


def _have_same_grades(
    judge: Floats, human: Floats, column: Column, scale: LabelScale | None
) -> bool:
    """Whether both use one scale of a few steps, on which exact agreement means something."""
    if len({*judge, *human}) > _MOST_CATEGORIES:
        return False
    if scale and column.declared_bounds:
        steps = np.unique(column.values[column.scored])
        return scale.bounds == column.declared_bounds and len(steps) <= _MOST_CATEGORIES
    return not set(judge).isdisjoint(human) and bool((judge.max() > 1) == (human.max() > 1))


def _rescaled(values: Floats) -> Floats:
    """From 0 to 1, as people may label on another scale than the judge's."""
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def _with_agreement(
    result: Calibration,
    verdicts: list[Any],
    labels: list[Any],
    groups: Integers | None,
    *,
    by_label: bool = False,
) -> Calibration:
    """`by_label` adds the sensitivity and the specificity, for labels of 1 and 0."""
    matches = [verdict == label for verdict, label in zip(verdicts, labels, strict=True)]
    column = Column.of("matches", matches, groups=groups)
    summaries = {"agreement": column.summary()}
    if by_label:
        for name, label in (("sensitivity", 1), ("specificity", 0)):
            summaries[name] = column.where(np.flatnonzero(np.array(labels) == label)).summary()
    means: dict[str, Any] = {name: summary.mean for name, summary in summaries.items()}
    intervals = {name: (summary.low, summary.high) for name, summary in summaries.items()}
    return replace(
        result, kappa=kappa(verdicts, labels), intervals=intervals | result.intervals, **means
    )


def _with_judge_rate(result: Calibration, column: Column, threshold: float) -> Calibration:
    """A graded metric's mean is not a rate, so it cannot be set beside people's."""
    if np.isin(column.values[column.scored], (0, 1)).all():
        return result
    verdicts = np.where(column.scored, column.values >= threshold, np.nan)
    rate = Column.of("judge", verdicts, groups=column.groups).summary()
    intervals = result.intervals | {"judge_rate": (rate.low, rate.high)}
    return replace(result, measure="pass rate", judge_rate=rate.mean, intervals=intervals)


def _corrected(
    result: Calibration, column: Column, labels: Floats, given: GatheredLabels, metric: Metric
) -> Calibration:
    """Add the mean that people would give all rows or, where none can be trusted, the reason."""
    if metric.higher_is_better is None:
        note = "The metric's direction is unknown, so a label may mean the opposite of its score."
        return replace(result, notes=[*result.notes, f"{note} There is no corrected mean."])
    labelled = ~np.isnan(labels)
    drawn = _random_rows(labelled, column, given)
    if drawn is None:
        has_gaps = given.drawn is not None and given.drawn.has_gaps
        return replace(result, notes=[*result.notes, _GAPS if has_gaps else _NOT_DRAWN])
    # Dropping unscored rows would bias the mean. Any fixed guess for them leaves it unbiased.
    scores = np.where(column.scored, column.values, np.nanmean(column.values))
    bounds = given.scale.bounds if given.scale else metric.bounds
    interval = ppi_interval(scores, np.where(drawn, labels, np.nan), column.groups, bounds)
    result = replace(result, mean=interval.mean, low=interval.low, high=interval.high)
    missing = int(np.sum(drawn & ~labelled))
    if not missing or interval.low is None or interval.high is None:
        return result
    # People skip the rows that are hard to call, which are not like the rest.
    share = missing / int(drawn.sum())
    ends = [*labels[labelled], *(given.scale.bounds if given.scale else ())]
    ends = [float(end) for end in ends if np.isfinite(end)]
    note = (
        f"The interval is wider for the {missing:,} of the sample's {drawn.sum():,} rows without "
        "a label, which could be any."
    )
    return replace(
        result,
        low=min(interval.low, interval.low + share * (min(ends) - interval.low)),
        high=max(interval.high, interval.high + share * (max(ends) - interval.high)),
        notes=[*result.notes, note],
    )


def _random_rows(labelled: Mask, column: Column, given: GatheredLabels) -> Mask | None:
    """The rows, labelled or not, that stand for all. None where too few do."""
    drawn = given.drawn.rows if given.drawn else labelled
    sample = drawn & labelled
    is_credible = not given.is_vouched_for or could_be_random(sample, column.values)
    if is_credible and sample.sum() >= FEWEST_LABELS and not labelled.all():
        return drawn
    return np.ones_like(labelled) if is_nearly_whole(labelled) else None
