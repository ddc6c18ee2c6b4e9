from langchain_core.messages import AIMessage

import langchain_customeval as ce
from tests.support import Scripted, make_run, scores

USED = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}


REPLY = AIMessage("hi", usage_metadata=USED, response_metadata={"model_name": "gpt-4o"})


def test_limits_are_read_from_the_run():
    models = [make_run({"generations": [[{"message": REPLY}]]}, run_type="llm") for _ in range(2)]
    run = make_run({"output": "hi"}, seconds=2, child_runs=models)
    limits = ce.combine(
        [ce.LatencyEvaluator(1), ce.TokenLimitEvaluator(2200), ce.CostLimitEvaluator(0.005)]
    )
    assert [(r.score, r.comment) for r in limits.evaluate_run(run)["results"]] == [
        (False, "2 of 1 seconds"),
        (True, "2200 of 2200 tokens"),
        (False, "0.007 of 0.005 dollars"),
    ]
    assert set(scores(limits.invoke("no run")).values()) == {None}


def test_evaluate_counts_tokens_behind_a_plain_function():
    llm = Scripted(REPLY)
    experiment = ce.evaluate(
        lambda _: llm.invoke("q").text + llm.invoke("q").text,
        [{"input": "q"}],
        [ce.TokenLimitEvaluator(2000)],
    )
    assert next(experiment.rows()).scores["tokens_ok"].reasoning == "2200 of 2000 tokens"
