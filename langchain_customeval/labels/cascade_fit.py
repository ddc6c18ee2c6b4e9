"""Finding a cascade's thresholds from labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.metric import UNIT
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.cascade import CascadeEvaluator, pass_probability
from langchain_customeval.failures import InputError
from langchain_customeval.labels.agreement import FEWEST_LABELS
from langchain_customeval.labels.gathering import (
    LabelSource,
    as_label_list,
    labelled_key,
    labels_of,
)
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.label_values import read_label
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.stats.bands import fit_band
from langchain_customeval.store.database import DEFAULT_FOLDER


@dataclass(frozen=True)
class CascadeFit:
    """Thresholds for a `CascadeEvaluator`.

    Attributes:
        low: Below this score, the cheap evaluator decides for 0.
        high: From this score up, it decides for 1.
        share: The share of the labelled rows between the two, which go to the costly evaluator.

    Example:
        >>> from langchain_customeval import fit_cascade
        >>> scores = [n / 100 for n in range(100)]
        >>> fit = fit_cascade(scores, [score >= 0.5 for score in scores], max_share=0.2)
        >>> fit.low < 0.5 < fit.high, fit.share <= 0.2
        (True, True)
    """

    low: float
    high: float
    share: float

    def evaluator(
        self, cheap: EvaluatorLike, costly: EvaluatorLike, **options: Unpack[Options]
    ) -> CascadeEvaluator:
        """Make the cascade with these thresholds.

        Args:
            cheap: The evaluator whose scores they were fitted to.
            costly: The evaluator for the rows between them.
            **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.
        """
        return CascadeEvaluator(cheap, costly, self.low, self.high, **options)


def fit_cascade(
    cheap: Sequence[float | None] | Source,
    labels: LabelSource = None,
    *,
    key: str | None = None,
    costly: Sequence[float | None] | None = None,
    max_share: float = 0.3,
) -> CascadeFit:
    """Find where a cheap judge is too unsure, from pass/fail labels.

    Args:
        cheap: Its scores or probabilities of a pass, or an experiment that it graded.
        labels: As for `calibrate`. Where lower is better for the experiment's metric, "pass" is
            0 and "fail" is 1.
        key: The cheap judge's metric, where the experiment has several.
        costly: The costly judge's scores on the same rows. Where they do not help, no rows go.
        max_share: The largest share of rows to send to the costly judge.

    Returns:
        The thresholds, from which `evaluator` makes the cascade.

    Raises:
        InputError: If there are fewer than 20 labels, they are not passes and fails, the scores
            do not rise with them, or `key` is needed and missing.

    Example:
        >>> scores = [n / 100 for n in range(100)]
        >>> fit = fit_cascade(scores, ["fail"] * 50 + ["pass"] * 50)
        >>> 0.3 < fit.low < 0.5 < fit.high < 0.7
        True
    """
    higher_is_better: bool | None = True
    if isinstance(cheap, Experiment | str | os.PathLike):
        experiment = as_experiment(cheap, DEFAULT_FOLDER)
        key = labelled_key(experiment, key)
        higher_is_better = experiment._grid.metric(key).higher_is_better
        gathered = labels_of(experiment, key, labels, label_scale=UNIT)
        if gathered.scale and not gathered.scale.is_yes_or_no:
            raise InputError(
                f"A cascade needs passes and fails, not labels of {gathered.scale.wording}."
            )
        given = gathered.values
        cheap = [pass_probability(row.score(key)) for row in experiment.rows()]
    else:
        given = as_label_list(labels)
    lists = [
        [read_label(score) for score in cheap],
        [read_label(label, higher_is_better) for label in given],
    ]
    if costly is not None:
        lists.append([read_label(score) for score in costly])
    if any(len(values) != len(cheap) for values in lists) or not 0 <= max_share <= 1:
        raise InputError("Give one label for each score, and a max_share from 0 to 1.")

    complete_rows = [row for row in zip(*lists, strict=True) if None not in row]
    if len(complete_rows) < FEWEST_LABELS or {row[1] for row in complete_rows} != {0, 1}:
        raise InputError(f"A cascade needs {FEWEST_LABELS} or more labels, both passes and fails.")
    try:
        table = np.array(complete_rows, dtype=float)
        scores = table[:, 0]
        costly_verdicts = None if costly is None else (table[:, 2] >= 0.5).astype(float)
        low, high = fit_band(scores, table[:, 1], max_share, costly_verdicts)
    except ValueError as error:
        raise InputError(str(error)) from None
    return CascadeFit(low, high, float(np.mean((scores >= low) & (scores < high))))
