import asyncio
import random

import pytest

from langchain_customeval import (
    BlocklistEvaluator,
    ExactMatchEvaluator,
    aevaluate,
    as_evaluator,
    compare,
    evaluate,
    load_experiment,
)
from langchain_customeval.failures import InputError

DATA = [{"input": str(n), "reference": "yes", "topic": n // 4} for n in range(1000)]
CHECKS = [ExactMatchEvaluator()]


def wrong_on(is_wrong, answer="no"):
    return lambda inputs: answer if is_wrong(int(inputs["input"])) else "yes"


GOOD, BAD = wrong_on(lambda n: n % 10 == 0), wrong_on(lambda n: n % 10 < 4)


def early(app, baseline, checks=CHECKS, data=DATA, **options):
    return evaluate(app, data, checks, baseline=baseline, stop_early=True, **options)


@pytest.mark.parametrize(
    ("before", "after", "verdict"), [(GOOD, BAD, "fail"), (BAD, GOOD, "pass"), (GOOD, GOOD, "pass")]
)
def test_a_clear_verdict_needs_few_rows_and_resuming_completes_it(before, after, verdict):
    old = evaluate(before, DATA, CHECKS)
    new = early(after, old, name="new")
    assert compare(old, new).verdict == verdict
    assert (new.state, new.stopped, new.summary()["exact_match"].unscored) == ("finished", None, 0)
    assert new.early_stop.rows_used == len(new) == 1000 - new.early_stop.rows_saved < 350
    assert f"{len(new)} of 1,000 rows" in str(new)
    whole = early(after, old, name="new", resume=True)
    assert (len(whole), whole.early_stop, compare(old, whole).verdict) == (1000, None, verdict)


def test_the_rows_depend_on_the_seed_and_not_on_the_files_order_or_their_speed():
    async def slow_when_wrong(inputs):
        await asyncio.sleep(0.02 * (BAD(inputs) == "no"))
        return BAD(inputs)

    def examples(experiment):
        return {row.example for row in experiment.rows()}

    old = evaluate(GOOD, DATA, CHECKS)
    usual = examples(early(BAD, old))
    assert examples(early(BAD, old, data=DATA[::-1])) == usual
    slow = aevaluate(slow_when_wrong, DATA, CHECKS, baseline=old, stop_early=True)
    assert examples(asyncio.run(slow)) == usual
    assert examples(early(BAD, old, seed=1)) != usual


def test_it_passes_early_only_on_the_baselines_examples():
    old = evaluate(BAD, DATA, CHECKS)
    assert early(GOOD, old, data=random.Random(0).sample(DATA, 1000)).early_stop
    fewer = early(GOOD, old, data=DATA[:800])
    assert (fewer.early_stop, compare(old, fewer).verdict) == (None, "inconclusive")
    larger = evaluate(BAD, [*DATA, {"input": "5000", "reference": "yes"}], CHECKS)
    assert compare(larger, early(GOOD, old)).verdict == "inconclusive"


def test_repeats_and_the_baselines_clusters_are_drawn_whole():
    old = evaluate(GOOD, DATA, CHECKS, cluster="topic")
    new = early(wrong_on(bool), old, repeats=2)
    topics = [row.metadata["topic"] for row in new.rows()]
    assert new.early_stop
    assert {topics.count(topic) for topic in topics} == {8}
    assert compare(old, new).verdict == "fail"


def test_a_rule_fails_early_and_passes_only_on_all_rows():
    checks = [*CHECKS, BlocklistEvaluator(["damn"])]
    old = evaluate(BAD, DATA, checks)
    assert early(GOOD, old, checks).early_stop is None
    rude = early(wrong_on(lambda n: n % 50 == 0, "damn"), old, checks)
    assert rude.early_stop
    assert compare(old, rude).metrics["blocklist"].verdict == "fail"
    clean = evaluate(GOOD, DATA, checks, thresholds={"blocklist": 0.5}, stop_early=True)
    assert clean.early_stop is None


def test_crashes_fail_and_unscored_rows_never_pass():
    @as_evaluator(bounds=(0, 1))
    def fragile(prediction: str):
        if prediction == "odd":
            raise ValueError("unreadable")
        return prediction == "yes"

    old = evaluate(BAD, DATA, [fragile])
    crashing = early(lambda inputs: 1 / 0, old, [fragile])
    assert (bool(crashing.early_stop), compare(old, crashing).verdict) == (True, "fail")
    hidden = early(wrong_on(lambda n: n % 10 == 9, "odd"), old, [fragile])
    assert (hidden.early_stop, compare(old, hidden).verdict) == (None, "inconclusive")


def test_an_early_pass_claims_nothing_about_crashes_in_skipped_rows():
    reason = early(GOOD, evaluate(BAD, DATA, CHECKS)).early_stop.reason
    assert "A skipped row may still crash" in reason


def test_a_score_without_bounds_runs_every_row():
    def length(prediction: str):
        return float(len(prediction))

    old = evaluate(GOOD, DATA, [length])
    assert early(wrong_on(bool, "n"), old, [length]).early_stop is None
    bounded = [as_evaluator(length, bounds=(0, 3))]
    assert early(wrong_on(bool, "n"), evaluate(GOOD, DATA, bounded), bounded).early_stop


def test_a_count_that_has_been_0_or_1_so_far_does_not_pass_early():
    def typos(prediction: str, input: str):
        return 300 if prediction == "no" else int(input) % 2

    checks = [as_evaluator(typos, higher_is_better=False)]
    rare = wrong_on(lambda n: n == 3)
    run = evaluate(rare, DATA, checks, thresholds={"typos": 0.7}, stop_early=True)
    assert run.check({"typos": 0.7}).verdict == "fail"
    assert early(rare, evaluate(GOOD, DATA[1:3], checks), checks, margin=0.2).early_stop is None


@pytest.mark.parametrize("key", ["exact_match", "exact_match.pass^2"])
@pytest.mark.parametrize(("bar", "verdict"), [(0.4, "pass"), (0.8, "fail")])
def test_thresholds_are_settled_and_no_others(key, bar, verdict):
    run = evaluate(BAD, DATA, CHECKS, repeats=2, thresholds={key: bar}, stop_early=True)
    assert len(run) < 600
    assert run.check({key: bar}).verdict == verdict
    assert {run.check({key: near}).verdict for near in (0.59, 0.61)} == {"inconclusive"}


def test_a_settled_run_is_not_taken_for_a_whole_one(tmp_path):
    old = evaluate(BAD, DATA, CHECKS)
    new = early(GOOD, old)
    new.save(tmp_path / "new.jsonl")
    assert compare(old, load_experiment(tmp_path / "new.jsonl")).verdict == "pass"
    whole = evaluate(GOOD, DATA, CHECKS)
    assert compare(new, whole).verdict == "inconclusive"
    assert compare(whole, new, margin=0).verdict == "inconclusive"
    new.to_jsonl(tmp_path / "rows.jsonl")
    for source in (new, tmp_path / "rows.jsonl"):
        assert evaluate(None, source, CHECKS).check({"exact_match": 0.1}).verdict == "inconclusive"
        with pytest.raises(InputError, match="lacks"):
            early(None, old, data=source)
    with pytest.raises(InputError, match="did not draw its rows by"):
        compare(old, new, cluster="topic")


def test_compare_uses_the_margin_that_it_stopped_with():
    old = evaluate(GOOD, DATA, CHECKS)
    assert compare(old, early(BAD, old, margin=0.6)).verdict == "pass"


def test_rows_from_an_interrupted_run_in_file_order_are_no_random_sample():
    old = evaluate(BAD, DATA, CHECKS)
    first = evaluate(GOOD, DATA, CHECKS, name="new")
    first.store.database.query("DELETE FROM rows WHERE pk >= ?", [first._project.first_row + 300])
    assert len(early(GOOD, old, name="new", resume=True)) > 950


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "baseline or thresholds"),
        ({"thresholds": {"exact": 0.5}}, "No evaluator gives"),
        ({"thresholds": {"exact_match.pass^3": 0.5}}, "needs 3 repeats"),
        ({"thresholds": {"exact_match": 0.5}, "batch": True}, "batches"),
    ],
)
def test_mistakes_are_refused_before_any_call(options, message):
    calls = []
    with pytest.raises(InputError, match=message):
        evaluate(calls.append, DATA, CHECKS, stop_early=True, **options)
    assert calls == []


@pytest.mark.parametrize(("kind", "stops"), [(bool, True), (int, False)])
def test_only_booleans_stop_early_without_bounds(kind, stops):
    checks = [lambda prediction: kind(prediction == "yes")]
    assert bool(early(BAD, evaluate(GOOD, DATA, checks), checks).early_stop) == stops


@pytest.mark.parametrize("seed", range(3))
def test_a_gain_elsewhere_does_not_pass_early_over_a_slice_that_collapsed(seed):
    data = [row | {"language": "ja" if n < 30 else "en"} for n, row in enumerate(DATA)]
    old = evaluate(wrong_on(lambda n: n > 600), data, CHECKS)
    assert early(wrong_on(lambda n: n < 30), old, data=data, seed=seed).verdict == "fail"
    better = early(wrong_on(lambda n: False), old, data=data, seed=seed, by=[])
    assert (better.verdict, len(better) < 350) == ("pass", True)


def test_repeats_settle_a_drop_early():
    old = evaluate(GOOD, DATA, CHECKS, repeats=3)
    new = early(BAD, old, repeats=3)
    assert (new.verdict, len(new) < 750) == ("fail", True)
