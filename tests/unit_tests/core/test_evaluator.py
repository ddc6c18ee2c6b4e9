import asyncio
import json
import math
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import uvloop
from langchain_classic.evaluation.schema import StringEvaluator
from langchain_core.messages import AIMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import Runnable, RunnableLambda
from langsmith import RunEvaluator

from langchain_customeval import (
    Evaluator,
    RelevanceEvaluator,
    as_evaluator,
    evaluate,
)
from tests.support import Scripted, make_run, section


class Sync(Evaluator):
    evaluation_name = "chars"

    def __init__(self, extra=0):
        self.extra = extra

    def _evaluate_strings(self, *, prediction, **_):
        return {"score": len(prediction) + self.extra, "reasoning": prediction}


class Async(Evaluator):
    evaluation_name = "chars"

    async def _aevaluate_strings(self, prediction, input=None, reference=None, **kwargs):
        await asyncio.sleep(0)
        return {"score": len(prediction), "reasoning": prediction}


class Batch(Evaluator):
    evaluation_name = "chars"

    def __init__(self):
        self.sizes = []

    def _evaluate_batch(self, cases):
        self.sizes.append(len(cases))
        if any(case.prediction == "bad" for case in cases):
            raise RuntimeError("bad row")
        return [{"score": len(c.prediction), "reasoning": c.prediction} for c in cases]


@pytest.mark.parametrize("kind", [Sync, Async, Batch])
def test_one_authored_method_gives_every_interface(kind):
    evaluator = kind()
    expected = {"key": "chars", "score": 3, "reasoning": "abc", "error": None}
    assert all(isinstance(evaluator, base) for base in (StringEvaluator, RunEvaluator, Runnable))
    assert evaluator.evaluate_strings(prediction="abc") == expected
    assert asyncio.run(evaluator.aevaluate_strings(prediction="abc")) == expected
    assert evaluator.batch(["abc", AIMessage("abc"), {"prediction": "abc"}]) == [expected] * 3
    assert (RunnableLambda(str.lower) | evaluator).invoke("ABC") == expected
    assert evaluator.evaluate_run(make_run({"text": "abc"})).score == 3
    assert asyncio.run(evaluator.aevaluate_run(make_run({"text": "abc"}))).score == 3
    assert pickle.loads(pickle.dumps(evaluator)).invoke("abc") == expected
    assert evaluator.with_options(key="size").invoke("abc")["key"] == "size"


def test_a_subclass_without_a_method_is_refused():
    with pytest.raises(TypeError, match="_evaluate_strings"):
        type("Nothing", (Evaluator,), {})()


def test_a_subclass_may_keep_its_own_chain():
    class Tutorial(Evaluator):
        requires_input = True

        def __init__(self):
            self.eval_chain = PromptTemplate.from_template("{input} {prediction}") | Scripted("40")

        def _evaluate_strings(self, prediction, input=None, reference=None, **kwargs):
            reply = self.eval_chain.invoke({"input": input, "prediction": prediction}, kwargs)
            return {"score": int(reply.content) / 100}

    assert Tutorial().evaluate_run(make_run({"output": "a"})).score == 0.4


def test_overriding_the_sync_method_of_an_async_parent_holds_in_async_too():
    class Doubled(Async):
        def _evaluate_strings(self, **given):
            return 2 * super()._evaluate_strings(**given)["score"]

    assert Doubled().invoke("ab")["score"] == asyncio.run(Doubled().ainvoke("ab"))["score"] == 4


def test_calls_are_batched_and_one_bad_row_fails_alone():
    evaluator = Batch()
    results = evaluator.batch(["a", "bad", "ccc"] + ["dd"] * 50)
    assert [r["score"] for r in results[:3]] == [1, None, 3]
    assert max(evaluator.sizes) > 1


def graded_with_odd_numbers():
    values = [math.nan, math.inf, np.float32(0.5), np.True_, 0, None]
    evaluator = as_evaluator(lambda text: {"score": values[int(text)], "raw": math.nan}, key="x")
    return evaluate(None, [{"prediction": str(i)} for i in range(6)], [evaluator])


def test_nan_infinity_and_none_are_unscored_and_numpys_numbers_are_scores():
    summary = graded_with_odd_numbers().summary()["x"]
    assert (summary.mean, summary.scored, summary.reasons) == (0.5, 3, {"invalid_score": 3})


def test_numpys_true_becomes_pythons():
    assert as_evaluator(lambda text: {"score": np.True_}).invoke("a")["score"] is True


def test_nan_and_infinity_are_exported_as_strict_json(tmp_path):
    graded_with_odd_numbers().to_jsonl(tmp_path / "rows.jsonl")
    lines = (tmp_path / "rows.jsonl").read_text().splitlines()
    assert len(lines) == 6
    for line in lines:
        json.loads(line, parse_constant=pytest.fail)


def test_a_run_with_only_nan_has_no_mean_and_does_not_pass():
    evaluator = as_evaluator(lambda text: {"score": math.nan}, key="x")
    experiment = evaluate(None, [{"prediction": "a"}], [evaluator])
    assert experiment.summary()["x"].mean is None
    assert experiment.check({"x": 0}).verdict == "inconclusive"


def test_sync_calls_work_inside_any_loop():
    judge = RelevanceEvaluator(Scripted("80"))
    row = {"input": "q", "prediction": "a"}

    async def call():
        return (
            judge.invoke(row)["score"],
            judge.batch([row])[0]["score"],
            evaluate(None, [row], [judge]).summary()["scored_relevance"].mean,
        )

    assert asyncio.run(call()) == uvloop.run(call()) == (0.8, 0.8, 0.8)
    assert ThreadPoolExecutor().submit(asyncio.run, call()).result() == (0.8, 0.8, 0.8)
    assert not hasattr(asyncio, "_nest_patched")


def test_a_blocking_judge_leaves_the_loop_running():
    async def main():
        loop = asyncio.get_running_loop()

        def answer_once_the_loop_has_run(_):
            has_run = threading.Event()
            loop.call_soon_threadsafe(has_run.set)
            return "80" if has_run.wait(20) else "no"

        judge = RelevanceEvaluator(Scripted(answer_once_the_loop_has_run))
        return await judge.ainvoke({"input": "q", "prediction": "a"})

    assert asyncio.run(main())["score"] == 0.8


def test_a_sync_call_from_an_async_evaluator_does_not_deadlock(judge_server):
    inner = RelevanceEvaluator()

    @as_evaluator
    async def outer(prediction):
        return inner.evaluate_strings(input="q", prediction=prediction)["score"]

    assert outer.invoke("a")["score"] == 1


def test_one_instance_serves_many_loops_and_threads_and_leaks_nothing(judge_server):
    def later_rows_answer_sooner(prompt):
        number = int(section(prompt))
        time.sleep((20 - number) / 1000)
        return f"Row {number} it is.\n{number}"

    scripted = RelevanceEvaluator(Scripted(later_rows_answer_sooner))
    served = RelevanceEvaluator()
    rows = [{"input": "q", "prediction": str(n)} for n in range(20)]
    expected = [n / 100 for n in range(20)]

    def use_on_a_new_loop():
        results = asyncio.run(scripted.abatch(rows, {"max_concurrency": 4}))
        assert [r["score"] for r in results] == expected
        assert [r["reasoning"].split()[1] for r in results] == [str(n) for n in range(20)]
        results = asyncio.run(served.abatch(rows, {"max_concurrency": 4}))
        assert {r["score"] for r in results} == {1}

    def use_on_new_threads():
        with ThreadPoolExecutor(8) as pool:
            assert [r["score"] for r in pool.map(scripted.invoke, rows)] == expected
            assert {r["score"] for r in pool.map(served.invoke, rows)} == {1}

    threads = []
    open_files = []
    for _ in range(4):
        use_on_a_new_loop()
        use_on_a_new_loop()
        use_on_new_threads()
        threads.append(threading.active_count())
        open_files.append(psutil.Process().num_fds())
    assert threads[-1] <= threads[0] + 8
    assert open_files[-1] <= open_files[0] + 8
