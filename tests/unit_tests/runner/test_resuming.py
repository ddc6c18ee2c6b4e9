import signal
import subprocess
import sys

import pytest

import langchain_customeval as ce
from tests.unit_tests.runner.support import DATA, MATCH, echo


def test_a_taken_name_is_refused_and_outputs_are_never_reused():
    calls = []
    first = ce.evaluate(calls.append, DATA, MATCH, name="v1")
    with pytest.raises(ce.InputError, match="resume=True"):
        ce.evaluate(echo, DATA, MATCH, name="v1")
    ce.evaluate(calls.append, first, MATCH)
    assert len(calls) == 20


def test_a_resume_is_refused_once_a_prompt_that_was_read_beforehand_is_edited():
    def app_with(prompt):
        return lambda inputs: prompt + inputs["input"]

    ce.evaluate(app_with("Be brief. "), DATA, MATCH, name="run")
    with pytest.raises(ce.InputError, match="prompt changed"):
        ce.evaluate(app_with("Be kind. "), DATA, MATCH, name="run", resume=True)


def test_resume_redoes_only_what_failed():
    broken = {"app": "1", "check": "2"}
    calls = []
    graded = []

    def app(inputs):
        calls.append(inputs["input"])
        return inputs["input"] if inputs["input"] != broken["app"] else 1 / 0

    def check(prediction):
        return 1 / (prediction != broken["check"])

    def other(prediction):
        graded.append(prediction)
        return 1

    ce.evaluate(app, DATA, [check, other], name="v1")
    broken.update(app=None, check=None)
    experiment = ce.evaluate(app, DATA, [other, check], name="v1", resume=True)
    assert (calls[10:], graded[9:]) == (["1"], ["1"])
    assert [(s.scored, s.unscored) for s in experiment.summary().values()] == [(10, 0), (10, 0)]
    for data, evaluators, cause in (
        (DATA[1:], [check, other], "its data changed"),
        (DATA, [check], "other is gone"),
    ):
        with pytest.raises(ce.InputError, match=cause):
            ce.evaluate(app, data, evaluators, name="v1", resume=True)


RUN = """
import os, sys, time
import langchain_customeval as ce
def app(inputs):
    os.write(1, b"go\\n")
    if inputs["input"] >= int(sys.argv[1]):
        time.sleep(1000)
    return "x" * 100_000
ce.evaluate(app, [{"input": n} for n in range(100)], [ce.is_empty], name="v1", concurrency=4)
"""


def stop_after_44_calls(how, hang_from):
    """Run RUN in a process and signal it. Returns how many calls it had started by its end."""
    command = [sys.executable, "-c", RUN, str(hang_from)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            for _ in range(44):
                child.stdout.readline()
            child.send_signal(how)
            later_calls = child.communicate(timeout=60)[0].split()
        finally:
            child.kill()
    assert child.returncode != 0
    return 44 + len(later_calls)


def assert_resuming_runs_only_the_rest(experiment):
    missing = 100 - len(experiment)
    assert experiment.summary()["is_empty"].reasons == {"not_evaluated": missing}
    calls = []

    def app(inputs):
        calls.append(inputs)
        return "x"

    ce.evaluate(app, [{"input": n} for n in range(100)], [ce.is_empty], name="v1", resume="force")
    assert len(calls) == missing
    assert len(experiment) == experiment.summary()["is_empty"].scored == 100


def test_an_interrupted_run_keeps_every_finished_row_and_resumes():
    started = stop_after_44_calls(signal.SIGINT, hang_from=40)
    experiment = ce.load_experiment("v1")
    assert (started, len(experiment)) == (44, 40)
    assert_resuming_runs_only_the_rest(experiment)


def test_a_killed_run_loses_only_the_rows_in_flight_and_resumes():
    started = stop_after_44_calls(signal.SIGKILL, hang_from=99)
    experiment = ce.load_experiment("v1")
    assert started - 4 <= len(experiment) < 100
    assert_resuming_runs_only_the_rest(experiment)


def test_resume_refuses_a_changed_application_unless_forced():
    ce.evaluate(lambda i: 1 / int(i["input"]), DATA[:3], [ce.is_empty], name="v")
    with pytest.raises(ce.InputError, match=r"application changed.*resume='force'"):
        ce.evaluate(echo, DATA[:3], [ce.is_empty], name="v", resume=True)
    forced = ce.evaluate(echo, DATA[:3], [ce.ContainsEvaluator()], name="v", resume="force")
    assert [row.texts()["prediction"] for row in forced.rows()] == ["0", "1.0", "0.5"]
    assert [(key, one.scored) for key, one in forced.summary().items()] == [("contains", 3)]
