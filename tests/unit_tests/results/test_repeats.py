from math import comb

import numpy as np
import pytest

from langchain_customeval import InputError, as_evaluator, evaluate
from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.reliability import PassRate, Trials

PASSES = {"a": "1111", "b": "1100", "c": "1000", "d": "0000"}


def repeated(passes=PASSES):
    """Four trials of each task. "x" is a crash, and "?" a row that the evaluator fails on."""
    trials = {task: iter(results) for task, results in passes.items()}

    def app(inputs):
        if (result := next(trials[inputs["input"]])) == "x":
            raise RuntimeError("down")
        return result

    def right(prediction):
        return int(prediction)

    data = [{"id": task, "input": task} for task in passes]
    return evaluate(app, data, [right], repeats=4, concurrency=1)


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_the_unbiased_estimators(k):
    experiment = repeated()
    counts = [4, 2, 1, 0]
    all_pass = np.mean([comb(c, k) / comb(4, k) for c in counts])
    any_passes = np.mean([1 - comb(4 - c, k) / comb(4, k) for c in counts])
    assert experiment.pass_all(k, "right").mean == pytest.approx(all_pass)
    assert experiment.pass_at(k, "right").mean == pytest.approx(any_passes)


def test_a_crash_is_a_failed_trial_and_an_unscored_one_is_none():
    experiment = repeated({"a": "111x", "b": "111?", "c": "1111"})
    found = experiment.pass_all(4, "right")
    assert (found.mean, found.scored, found.unscored) == (0.5, 2, 1)
    assert experiment.pass_all(3, "right").mean == pytest.approx(2.25 / 3)
    verdicts = [experiment.check({"right.pass^3": bar}).verdict for bar in (0.5, 0.7, 0.8)]
    assert verdicts == ["pass", "inconclusive", "fail"]


def test_the_summary_shows_both_rates_and_the_flaky_examples():
    experiment = repeated()
    assert [(one.task, one.passed, one.rows[0]) for one in experiment.flaky("right")] == [
        ("c", 1, 8),
        ("b", 2, 4),
    ]
    for text in (str(experiment), str(experiment.summary())):
        assert all(part in text for part in ("pass@4", "0.750", "pass^4", "0.250", "1 of 4"))


def test_recorded_trials_are_grouped_by_a_column_and_a_score_needs_a_threshold():
    rows = [
        {"prediction": str(s), "task": t} for t, s in zip("aabb", (1, 0.9, 1, 0.2), strict=True)
    ]
    quality = as_evaluator(lambda prediction: float(prediction), key="quality")
    experiment = evaluate(None, rows, [quality])
    assert experiment.pass_all(2, "quality", by="task", threshold=0.8).mean == 0.5
    with pytest.raises(InputError, match="threshold="):
        experiment.pass_all(2, "quality", by="task")
    with pytest.raises(InputError, match="by="):
        experiment.pass_all(2, "quality", threshold=0.8)


@pytest.mark.parametrize("tasks", [10, 50, 300])
@pytest.mark.parametrize(("a", "b"), [(0.4, 0.5), (8, 1), (3, 3)])
@pytest.mark.parametrize(("k", "is_all"), [(1, True), (2, False), (2, True), (4, True)])
def test_the_intervals_hold(tasks, a, b, k, is_all):
    """Each task has its own chance of passing, from a beta distribution."""
    random = np.random.default_rng(0)
    first = a if is_all else b
    moment = np.prod([(first + i) / (a + b + i) for i in range(k)])
    truth = moment if is_all else 1 - moment
    task_of_row = np.repeat(np.arange(tasks), 4)
    held = []
    for _ in range(400):
        passes = random.random(4 * tasks) < random.beta(a, b, tasks)[task_of_row]
        trials = Trials.of(Column.of("right", passes), task_of_row, None, None)
        found = trials.column(PassRate("right", k, is_all)).summary()
        held.append(found.low <= truth <= found.high)
    assert np.mean(held) >= 0.93
