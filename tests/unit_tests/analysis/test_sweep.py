import json
from unittest.mock import Mock

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from langchain_customeval import (
    BlocklistEvaluator,
    ContainsEvaluator,
    ExactMatchEvaluator,
    RelevanceEvaluator,
    as_evaluator,
    evaluate,
    list_experiments,
    rank,
    sweep,
)
from langchain_customeval.failures import InputError
from langchain_customeval.runner import digests, waves

DATA = [{"input": str(n), "reference": "yes"} for n in range(600)]
CHECKS = [ExactMatchEvaluator()]


def right_on(percent, shift=0, otherwise="no"):
    return lambda inputs: "yes" if (int(inputs["input"]) + shift) % 100 < percent else otherwise


def costing(tokens, app):
    def answer(inputs):
        usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
        about = {"model_name": "gpt-4o-mini"}
        reply = AIMessage(app(inputs), usage_metadata=usage, response_metadata=about)
        return GenericFakeChatModel(messages=iter([reply])).invoke("q")

    return answer


THREE = {"poor": right_on(30), "good": right_on(90), "fair": right_on(75)}


def test_those_behind_are_dropped_and_rank_gives_the_same_board():
    board = sweep(THREE, iter(DATA), iter(CHECKS), name="s")
    assert (board.best, board.tied, list(board.variants)) == ("good", [], ["good", "fair", "poor"])
    rows = [variant.rows for variant in board.variants.values()]
    assert 300 > rows[0] == rows[1] > rows[2]
    assert str(board).count("*") == 4
    assert rank(["s-poor", "s-good", "s-fair"]).to_dict() == board.to_dict()
    assert json.loads(board.to_json())["variants"][2]["early_stop"]["rows_used"] == rows[2]


def test_the_examples_are_hashed_once_however_many_variants_there_are(monkeypatch):
    digest = Mock(wraps=digests._digest)
    questions = Mock(wraps=waves.questions_digest)
    monkeypatch.setattr(digests, "_digest", digest)
    monkeypatch.setattr(waves, "questions_digest", questions)
    data = [{"input": "a", "reference": "a"}]
    sweep({"one": str, "two": str, "three": str}, data, [ExactMatchEvaluator()])
    assert (digest.call_count, questions.call_count) == (2, 1)  # one for each kind of hash


def test_resuming_calls_nothing_unless_it_is_to_run_all_rows():
    calls = []

    def counted(app):
        def answer(inputs):
            calls.append(inputs)
            return app(inputs)

        return answer

    variants = {name: counted(app) for name, app in THREE.items()}
    before = sweep(variants, DATA, CHECKS, name="s").to_dict()
    first_calls = len(calls)
    assert sweep(variants, DATA, CHECKS, name="s", resume=True).to_dict() == before
    assert len(calls) == first_calls
    whole = sweep(variants, DATA, CHECKS, name="s", resume=True, stop_early=False)
    assert [(v.rows, v.is_partial) for v in whole.variants.values()] == [(600, False)] * 3
    assert len(calls) == 3 * 600


def test_a_dropped_variant_competes_again_where_its_rival_is_absent():
    board = sweep(THREE, DATA, CHECKS, name="s")
    worse = evaluate(right_on(10), DATA, CHECKS)
    assert rank([worse, board.experiments["fair"]]).best == "fair"
    others = {"fair": THREE["fair"], "new": right_on(50)}
    assert sweep(others, DATA, CHECKS, name="s", resume=True).best == "fair"


def test_a_partial_experiment_does_not_shrink_the_rows_that_whole_ones_are_ranked_on():
    partial = sweep(THREE, DATA, CHECKS).experiments["poor"]
    seen = [row.inputs["input"] for row in partial.rows()]
    good = evaluate(lambda row: "no" if row["input"] == seen[0] else "yes", DATA, CHECKS)
    lucky = evaluate(lambda row: "yes" if row["input"] in seen else "no", DATA, CHECKS)
    assert rank({"good": good, "lucky": lucky, "partial": partial}).best == "good"


def test_a_variant_that_mostly_crashes_is_behind_where_no_score_is_the_worst():
    def length(prediction: str):
        return len(prediction) + 0.5

    variants = {"crashy": lambda row: ["a"][int(row["input"])], "steady": right_on(100)}
    board = sweep(variants, DATA[:60], [as_evaluator(length, higher_is_better=False)])
    assert (board.best, board.tied) == ("steady", [])


def test_a_grid_names_its_variants_and_keeps_their_settings():
    def make(percent, model):
        return right_on(percent + model["bonus"])

    grid = {"percent": [20, 60], "model": {"small": {"bonus": 0}, "large": {"bonus": 30}}}
    board = sweep(make, DATA, CHECKS, grid=grid, metadata={"team": "a"})
    assert board.best == "percent=60,model=large"
    metadata = board.experiments[board.best].metadata
    assert (metadata["percent"], metadata["model"], metadata["team"]) == (60, "large", "a")


def test_the_cheapest_is_tied_with_the_best_and_keeps_the_rules():
    variants = {
        "large": costing(9000, right_on(81)),
        "small": costing(900, right_on(80, shift=10)),
        "rude": costing(90, right_on(80, shift=10, otherwise="damn")),
        "<b>tiny": costing(9, right_on(50)),
    }
    checks = [*CHECKS, BlocklistEvaluator(["damn"])]
    board = sweep(variants, DATA[:200], checks, key="exact_match", stop_early=False)
    assert (board.best, board.tied, board.cheapest) == ("large", ["small", "rude"], "small")
    assert board.variants["large"].cost == pytest.approx(10 * board.variants["small"].cost)
    for page in (board.to_html(), board._repr_html_()):
        assert (page.count("<circle"), "<b>" in page) == (4, False)
    assert "The cheapest that is not worse is small." in board.to_markdown()


@pytest.mark.parametrize("dodge", ["unreadable", "skip"])
def test_no_variant_wins_by_going_ungraded(dodge):
    def fragile(prediction: str):
        return {"yes": True, "no": False, "skip": None}[prediction]

    variants = {"dodger": right_on(60, otherwise=dodge), "honest": right_on(80)}
    board = sweep(variants, DATA, [fragile])
    assert board.best == "honest"
    assert "dodger lacks a score" in str(board)


def test_lower_can_be_better_and_an_unbounded_score_runs_all_rows():
    def length(prediction: str):
        return len(prediction)

    board = sweep(THREE, DATA, [as_evaluator(length, higher_is_better=False)])
    assert (board.best, board.variants["good"].rows) == ("poor", 600)


def test_max_cost_is_for_the_whole_sweep_and_leaves_no_best(judge_server):
    judge_server.configure(latency=0)
    arguments = THREE, DATA[:40], [RelevanceEvaluator()]
    estimate = sweep(*arguments, dry_run=True)
    assert (estimate.rows, estimate.requests, list_experiments()) == (120, 120, [])
    options = {"name": "s", "cache": False}
    board = sweep(*arguments, max_cost=estimate.cost / 10, **options)
    spent = sum(one.usage.cost for one in board.experiments.values())
    assert 0 < spent <= estimate.cost / 10 * 1.2
    assert (board.best, {one.state for one in board.experiments.values()}) == (None, {"stopped"})
    assert "max_cost" in str(board)
    assert sweep(*arguments, resume=True, **options).best is not None


def test_rank_refuses_other_evaluators_and_other_data():
    usual = evaluate(right_on(50), DATA[:50], CHECKS)
    lenient = evaluate(right_on(50), DATA[:50], [ExactMatchEvaluator(normalize=True)])
    with pytest.raises(InputError, match="different evaluators"):
        rank([usual, lenient])
    with pytest.raises(InputError, match="no example in common"):
        rank([usual, evaluate(right_on(50), DATA[50:99], CHECKS)])


@pytest.mark.parametrize(
    ("variants", "options", "message"),
    [
        ({"a": pytest.fail}, {}, "2 to 100"),
        ({"a": pytest.fail, "b": None}, {}, "'b' is None"),
        (THREE, {"key": "exact"}, "No evaluator gives"),
        (right_on, {}, "grid="),
        (right_on, {"grid": {"percent": [5, 5]}}, "twice"),
        (right_on, {"grid": {"percent": "56"}}, "list of values"),
    ],
)
def test_mistakes_are_refused_before_any_call(variants, options, message):
    with pytest.raises(InputError, match=message):
        sweep(variants, DATA, CHECKS, **options)
    assert list_experiments() == []


def test_with_a_rule_the_winner_runs_every_row_and_its_breaches_show():
    data = [{"input": str(number), "reference": "yes"} for number in range(300)]
    variants = {
        "rude": lambda inputs: "yes, damn" if inputs["input"] in ("7", "250") else "yes",
        "wrong": lambda inputs: "no",
    }
    checks = [ContainsEvaluator(), BlocklistEvaluator(["damn"])]
    board = sweep(variants, data, checks, key="contains")
    assert (board.variants["rude"].rows, board.variants["rude"].breaches) == (300, {"blocklist": 2})
    assert board.variants["wrong"].is_partial
    assert any("blocklist" in note for note in board.notes)
