"""Several people's labels, their corrections, and the same as LangSmith's feedback."""

import pytest
from langsmith import evaluate

import langchain_customeval as ce
from tests.support import experiment_of


def given(experiment, number=0):
    [row] = experiment.rows([number])
    return {label.author: label.value for label in row.all_labels}


def test_each_persons_label_is_kept_and_saved():
    experiment = experiment_of([1])
    experiment.label(0, "quality", 1, author="first")
    experiment.label(0, "quality", 0, author="second")
    experiment.save("saved.jsonl")
    assert given(ce.load_experiment("saved.jsonl")) == {"first": 1, "second": 0}


def test_the_label_that_most_gave_counts_and_on_a_tie_the_latest():
    experiment = experiment_of([1, 1])
    for author, value in (("first", 1), ("second", 1), ("third", 0)):
        experiment.label(0, "quality", value, author=author)
    for author, value in (("first", 1), ("second", 0)):
        experiment.label(1, "quality", value, author=author)
    assert [row.labels["quality"] for row in experiment.rows()] == [1, 0]
    result = ce.calibrate(experiment)
    assert (result.labelled, result.agreement) == (2, 0.5)
    assert result.people_agreement == pytest.approx((1 / 3 + 0) / 2)
    assert "differ on 2. The label that most gave counts" in result.notes[0]
    assert "people's agreement" in str(result)


def test_a_correction_reaches_other_experiments_and_repeats():
    first = experiment_of([1], options={"repeats": 2})
    second = experiment_of([1])
    first.label(0, "quality", 1, author="first")
    first.label(1, "quality", 1, author="second")
    second.label(0, "quality", 0, author="first")
    assert given(first, 0) == given(first, 1) == given(second) == {"first": 0, "second": 1}


def test_one_persons_label_can_be_removed_or_everyones():
    experiment = experiment_of([1])
    for author in ("first", "second", None):
        experiment.label(0, "quality", 1, author=author)
    experiment.remove_label(0, "quality", author="first")
    assert list(given(experiment)) == ["second", None]
    experiment.remove_label(0, "quality")
    assert given(experiment) == {}


@pytest.fixture
def traced(client):
    """Makes experiments of LangSmith's runner, in which two rows score 1."""
    examples = [{"inputs": {"input": n}, "outputs": {"output": "a"}} for n in range(2)]
    client.create_examples(dataset_id=client.create_dataset("data").id, examples=examples)

    def run():
        results = evaluate(
            lambda _: {"output": "a"}, "data", [ce.ExactMatchEvaluator()], client=client
        )
        client.flush()
        return ce.load_experiment(results.experiment_name)

    return run


def test_labels_do_not_change_the_judges_mean(client, traced):
    experiment = traced()
    first, second = experiment.rows()
    experiment.label(first.number, "exact_match", 0)
    client.create_feedback(second.run_id, "exact_match", score=0)
    client.create_feedback(second.run_id, "tone", score=1)
    stats = client.read_project(project_name=experiment.name, include_stats=True).feedback_stats
    assert {key: (one["n"], one["avg"]) for key, one in stats.items()} == {
        "exact_match": (2, 1),
        "exact_match.label": (2, 0),
        "tone": (1, 1),
    }


def test_feedback_keeps_its_author_and_scale(client, traced):
    experiment = traced()
    run_id = next(experiment.rows()).run_id
    config = {"type": "continuous", "min": 1, "max": 5}
    entries = [
        client.create_feedback(
            run_id, "tone", score=score, source_info={"author": author}, feedback_config=config
        )
        for author, score in (("first", 1), ("second", 4))
    ]
    assert experiment.labels("tone")[0].scale == "1 to 5"
    client.update_feedback(entries[0].id, score=2)
    assert given(experiment) == {"first": 2, "second": 4}
    client.delete_feedback(entries[1].id)
    assert given(experiment) == {"first": 2}


def test_a_stray_value_is_kept_named_and_left_out(client, traced):
    experiment = traced()
    first, second = experiment.rows()
    client.create_feedback(first.run_id, "exact_match", score=1)
    client.create_feedback(second.run_id, "exact_match", score=7)
    result = ce.calibrate(experiment)
    assert (result.labelled, given(experiment, 1)) == (1, {None: 7})
    assert "such as the 7 of row 1" in result.notes[0]


def test_a_removed_label_does_not_come_back_from_another_runs_feedback(client, traced):
    first = traced()
    second = traced()
    row = next(first.rows())
    first.label(row.number, "exact_match", 0, author="first")
    [number] = second.labels("exact_match")
    second.remove_label(number, "exact_match")
    [score] = client.list_feedback(run_ids=[row.run_id])
    client.update_feedback(score.id, comment="Read again.")
    assert not first.labels("exact_match")
