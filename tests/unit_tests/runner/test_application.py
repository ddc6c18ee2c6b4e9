"""An application that raises, hangs or is interrupted."""

import asyncio
import contextlib
import threading
import time

import pytest

import langchain_customeval as ce
from tests.support import Scripted
from tests.unit_tests.runner.support import DATA, MATCH, echo


def test_an_application_that_raises_crashes_only_its_row():
    llm = Scripted("80")
    evaluators = [ce.RelevanceEvaluator(llm), ce.BlocklistEvaluator(["x"])]
    experiment = ce.evaluate(lambda inputs: 1 / (int(inputs["input"]) > 2), DATA, evaluators)
    for summary in experiment.summary().values():
        assert (summary.scored, summary.reasons) == (7, {"application_error": 3})
    assert len(llm.prompts) == 7
    assert "7 of 10" in str(experiment)


def test_an_interrupt_raised_in_the_application_is_not_a_row_error():
    def app(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ce.evaluate(app, DATA, MATCH, name="v1")
    assert len(ce.load_experiment("v1")) == 0
    assert len(ce.evaluate(echo, DATA, MATCH)) == 10


def test_a_hung_application_times_out():
    [row] = ce.evaluate(lambda _: time.sleep(5), DATA[:1], MATCH, timeout=0.05).rows()
    assert "No output after 0.05 s" in row.error


def test_calls_that_timed_out_still_count_as_in_flight():
    running = set()
    peaks = []

    def app(_):
        running.add(threading.get_ident())
        peaks.append(len(running))
        time.sleep(0.1)
        running.discard(threading.get_ident())

    rows = [{"input": str(n)} for n in range(12)]
    ce.evaluate(app, rows, [ce.is_empty], concurrency=2, timeout=0.01)
    assert max(peaks) <= 4  # twice the concurrency


def test_an_application_cannot_catch_its_timeout():
    async def app(_):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(5)
        return "late"

    experiment = ce.evaluate(app, DATA[:2], [ce.is_empty], timeout=0.01)
    assert experiment.summary()["is_empty"].crashed == 2
