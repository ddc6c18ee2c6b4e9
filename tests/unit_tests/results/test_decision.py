"""One verdict, with the rules in it."""

import subprocess
from pathlib import Path

import pytest
from langchain_core.caches import InMemoryCache
from typer.testing import CliRunner

import langchain_customeval as ce
from langchain_customeval.cli.main import app as command
from tests.integration_tests.runners import catalogue
from tests.support import Scripted, experiment_of, outcomes, python

DATA = [{"input": str(n), "reference": "a", "Critical": "Yes" if n < 3 else ""} for n in range(200)]


def wrong_on(*numbers):
    return lambda inputs: "b" if int(inputs["input"]) in numbers else "a"


def run(*words):
    return CliRunner().invoke(command, list(words))


def test_a_baseline_and_thresholds_give_a_verdict_that_is_stored():
    old = experiment_of([1] * 20)
    new = experiment_of([0] * 6 + [1] * 14, "new", options={"baseline": old})
    assert (new.verdict, ce.load_experiment("new").verdict) == ("fail", "fail")
    assert "Verdict: fail" in str(new)
    low = experiment_of([1, 0], options={"thresholds": {"quality": 0.9}})
    assert (low.verdict, low.reasons) == (
        "fail",
        ["quality: The mean is 0.5 and must be at least 0.9."],
    )
    assert experiment_of([1], options={"thresholds": {"qualty": 0.9}}).verdict == "inconclusive"
    assert (old.verdict, experiment_of([1, "crash"]).verdict) == ("pass", "fail")


@pytest.mark.parametrize(
    "gate", [{"baseline": "none"}, {"thresholds": {"exact": 1}}, {"by": "topic"}]
)
def test_a_gate_that_cannot_be_checked_is_refused_before_any_call(gate):
    with pytest.raises(ce.InputError):
        ce.evaluate(pytest.fail, DATA, [ce.ExactMatchEvaluator()], **gate)
    assert ce.list_experiments() == []


def test_any_breach_fails_unless_a_baseline_or_a_threshold_allows_it():
    rule = [ce.ExactMatchEvaluator(is_rule=True)]
    old = ce.evaluate(wrong_on(7), DATA, rule)
    without_the_rule = ce.evaluate(wrong_on(7), DATA, [ce.is_empty])
    assert old.verdict == "fail"
    assert ce.evaluate(wrong_on(7), DATA, rule, baseline=old).verdict == "pass"
    assert ce.evaluate(wrong_on(7), DATA, rule, thresholds={"exact_match": 0.9}).verdict == "pass"
    assert (
        ce.evaluate(wrong_on(7), DATA, [*rule, ce.is_empty], baseline=without_the_rule).verdict
        == "fail"
    )
    assert experiment_of([1, 1, None], is_rule=True).verdict == "inconclusive"


@pytest.mark.parametrize(("wrong", "verdict"), [(1, "fail"), (7, "pass")])
def test_a_rule_for_some_examples(wrong, verdict):
    checks = [ce.ExactMatchEvaluator(is_rule={"critical": True})]
    old = ce.evaluate(wrong_on(), DATA, checks)
    for gate in ({}, {"baseline": old}, {"thresholds": {"exact_match": 0.9}}):
        assert ce.evaluate(wrong_on(wrong), DATA, checks, **gate).verdict == verdict
    with pytest.raises(ce.InputError, match="no example"):
        ce.evaluate(wrong_on(), DATA, [ce.ExactMatchEvaluator(is_rule={"critcal": True})])


def test_a_suite_makes_a_rule_for_some_examples():
    Path("suite.yaml").write_text(
        "data: d.csv\nevaluators:\n- exact_match: {is_rule: {critical: true}}"
    )
    for mark, status in (("TRUE", 1), ("no", 0)):
        Path("d.csv").write_text(f"prediction,reference,critical\na,a,yes\na,b,{mark}\n")
        assert run("run", "suite.yaml").exit_code == status


def test_every_evaluator_can_be_told_how_to_read_its_scores(judge_server):
    for evaluator in catalogue():
        told = evaluator.with_options(is_rule=True, higher_is_better=False, bounds=[-1, 9])
        assert {(m.is_rule, m.higher_is_better, m.bounds) for m in told.metrics} == {
            (True, False, (-1, 9))
        }
        assert told.spec == evaluator.spec
    assert not ce.PiiEvaluator(is_rule=False).metrics[0].is_rule
    assert ce.RelevanceEvaluator(is_rule=True).metrics[0].is_rule
    with pytest.raises(ce.InputError, match="bounds"):
        ce.ContainsEvaluator(bounds=(1, 0))


@pytest.mark.parametrize(("status", "code"), [(401, "invalid_api_key"), (400, "bad_request")])
def test_save_keeps_a_file_where_the_run_is_not_whole(endpoint, monkeypatch, status, code):
    Path("d.csv").write_text("input,prediction\nq,a\n")
    assert run("score", "d.csv", "-e", "is_empty", "--save", "b.jsonl").exit_code == 0
    before = Path("b.jsonl").read_text()
    monkeypatch.setenv(
        "OPENAI_BASE_URL", endpoint(lambda _: (status, {"error": {"code": code}})).url
    )
    assert "is kept" in run("score", "d.csv", "-e", "relevance", "--save", "b.jsonl").output
    assert Path("b.jsonl").read_text() == before


@pytest.mark.parametrize("name", ["timeout", "cache", "key", "stop_token", "secret", "bounds"])
def test_a_changed_setting_is_seen_whatever_it_is_called(name):
    scope = {"Evaluator": ce.Evaluator, "__name__": __name__}
    exec(
        f"class Mine(Evaluator):\n def __init__(self, {name}): pass\n"
        " def _evaluate_strings(self, *, prediction): return True",
        scope,
    )
    old, new = (ce.evaluate(wrong_on(), DATA[:5], [scope["Mine"](value)]) for value in "xy")
    assert ce.compare(old, new).verdict == "inconclusive"


@pytest.mark.parametrize("evaluator", ["shop.correct", "shop.Correct()", "own"])
def test_a_change_in_installed_code_is_seen(evaluator):
    Path("site-packages").mkdir()
    package = """
import langchain_customeval as ce
def same(a, b): return {}
def correct(prediction, reference): return same(prediction, reference)
class Correct(ce.Evaluator):
    def _evaluate_strings(self, *, prediction, reference): return same(prediction, reference)
"""
    Path("main.py").write_text(f"""
import sys
sys.path.insert(0, "site-packages")
sys.dont_write_bytecode = True
import shop, langchain_customeval as ce
from shop import same
def own(prediction, reference): return same(prediction, reference)
new = ce.evaluate(None, [dict(prediction="a", reference="a")], [{evaluator}])
print(ce.compare(ce.list_experiments()[-1], new).verdict)
""")
    verdicts = []
    for body in ("a == b", "b in a"):
        Path("site-packages/shop.py").write_text(package.format(body))
        verdicts.append(python("import main").strip())
    assert verdicts == ["pass", "inconclusive"]


@pytest.mark.parametrize(
    ("prompt", "in_git"), [("prompts/system.txt", False), ("prompts/all.yaml", True)]
)
def test_a_resume_after_a_prompt_was_edited_is_refused(prompt, in_git):
    Path("prompts").mkdir()
    Path(prompt).write_text("a")
    if in_git:
        subprocess.run("git init -q && git add .", shell=True, check=True)

    def start(resume):
        return ce.evaluate(
            lambda _: Path(prompt).read_text(), DATA[:2], [ce.is_empty], name="v1", resume=resume
        )

    start(False)
    Path("report.md").write_text("New, and so no prompt.")
    start(True)
    Path(prompt).write_text("b")
    with pytest.raises(ce.InputError, match=r"(system\.txt|git tracks) changed"):
        start(True)
    assert len(start("force")) == 2


def test_setup_runs_on_a_regrade_unless_the_application_had_its_resources():
    def ledger():
        yield []

    def is_untouched(resources):
        return resources == []

    def regraded(app, **options):
        first = ce.evaluate(app, DATA[:1], [ce.is_empty], **options)
        return outcomes(next(ce.evaluate(None, first, [is_untouched], setup=ledger).rows()))[
            "is_untouched"
        ]

    assert regraded(wrong_on()) == regraded(wrong_on(), setup=ledger) == 1
    assert (
        regraded(lambda _: ce.current_resources().append(1) or "a", setup=ledger) == "no_evidence"
    )


def test_copies_from_langchains_cache_are_not_repeats():
    model = Scripted(["a", "b"], cache=InMemoryCache())
    gate = {"thresholds": {"exact_match.pass^4": 0.9}}
    experiment = ce.evaluate(
        model, DATA[:1], [ce.ExactMatchEvaluator()], repeats=4, concurrency=1, **gate
    )
    assert (experiment.verdict, experiment.summary()["exact_match"].scored) == ("inconclusive", 1)
    assert "cache=False" in list(experiment.rows())[1].failure.message
