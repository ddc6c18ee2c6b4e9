"""A label stores the sample that it was drawn in."""

import pytest

import langchain_customeval as ce
from tests.support import experiment_of

SCORES = [n % 2 for n in range(200)]


def label(experiment, rows, author=None):
    for row in rows:
        experiment.label(row.number, "quality", row.score("quality").score, author=author)


def test_a_label_names_its_sample_and_a_chosen_row_has_none():
    experiment = experiment_of(SCORES)
    [drawn] = experiment.sample(1, name="mine")
    chosen = next(row for row in experiment.rows() if row.number != drawn.number)
    label(experiment, [drawn, chosen])
    samples = {number: one.sample for number, one in experiment.labels("quality").items()}
    assert samples == {drawn.number: "mine", chosen.number: None}


def test_rows_that_were_not_drawn_are_no_sample_whatever_their_places():
    rows = experiment_of(SCORES).sample(30)
    experiment = experiment_of(SCORES)
    label(experiment, rows)
    assert ce.calibrate(experiment).mean is None


def test_skipped_rows_widen_the_interval():
    skipping = experiment_of(SCORES)
    rows = skipping.sample(28)
    label(skipping, [row for place, row in enumerate(rows) if place not in (0, 1, 2)])
    result = ce.calibrate(skipping)
    assert result.notes == [
        "The interval is wider for the 3 of the sample's 28 rows without a label, which could "
        "be any."
    ]
    labels = [row.labels.get("quality") for row in skipping.rows()]
    unaware = ce.calibrate(SCORES, labels)
    assert result.mean == pytest.approx(unaware.mean)
    assert result.low == pytest.approx(unaware.low * 25 / 28)
    assert result.high == pytest.approx((unaware.high * 25 + 3) / 28)


def test_labelling_only_the_failures_of_a_sample_gives_no_corrected_mean():
    experiment = experiment_of(SCORES)
    label(experiment, [row for row in experiment.sample(100) if not row.score("quality").score])
    result = ce.calibrate(experiment)
    assert result.mean is None
    assert "More than a fifth of the sample was skipped" in result.notes[0]


def test_a_sample_that_is_begun_counts_as_far_as_it_got():
    experiment = experiment_of(SCORES)
    rows = experiment.sample(100)
    label(experiment, rows[:25])
    begun = ce.calibrate(experiment)
    label(experiment, rows[-1:])
    assert (begun.notes, ce.calibrate(experiment).mean) == ([], begun.mean)
    assert begun.low < 0.5 < begun.high


def test_a_sample_holds_where_the_rows_have_moved():
    first = experiment_of(SCORES)
    label(first, first.sample(30))
    moved = experiment_of(SCORES[::-1], ids=range(199, -1, -1))
    assert ce.calibrate(moved).mean == pytest.approx(ce.calibrate(first).mean)


def test_a_sample_does_not_speak_for_other_outputs_or_examples():
    first = experiment_of(SCORES)
    label(first, first.sample(100))
    changed = ce.calibrate(experiment_of([1] * 200))
    grown = ce.calibrate(experiment_of(SCORES * 3))
    assert changed.labelled >= 20
    assert (changed.mean, grown.labelled, grown.mean) == (None, 100, None)


def test_people_who_divide_the_work_have_one_sample_together():
    experiment = experiment_of(SCORES)
    label(experiment, experiment.sample(15, name="one"), "first")
    assert ce.calibrate(experiment).mean is None
    label(experiment, experiment.sample(15, name="other"), "second")
    result = ce.calibrate(experiment)
    assert result.labelled > 20
    assert result.low < 0.5 < result.high


def test_identical_repeats_are_not_taken_for_skipped_rows():
    experiment = experiment_of(SCORES[:60], options={"repeats": 5})
    label(experiment, experiment.sample(40))
    assert ce.calibrate(experiment).notes == []


def test_a_column_may_label_the_first_rows_but_not_the_worst():
    assert ce.calibrate(SCORES, SCORES[:40] + [None] * 160).mean == pytest.approx(0.5)
    assert ce.calibrate(SCORES, [None if score else 0 for score in SCORES]).mean is None
