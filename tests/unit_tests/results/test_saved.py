import shutil
import subprocess
from pathlib import Path

import pytest
from langchain_core.tools import tool

import langchain_customeval as ce
from tests.support import Scripted

ROWS = [{"id": n, "input": str(n), "reference": str(n), "topic": "ab"[n % 2]} for n in range(6)]
CHECKS = [ce.ContainsEvaluator(), ce.ToolCallEvaluator(["look_up"])]


@tool
def look_up(number: int) -> str:
    """Finds an order."""
    return f"Order {number}\u2028is ready" if number != 3 else 1 / 0


def app(inputs):
    return look_up.invoke({"number": inputs["input"]})


@pytest.fixture
def saved():
    experiment = ce.evaluate(app, ROWS, CHECKS, repeats=2, metadata={"prompt": 3})
    experiment.label(0, "contains", 1, author="support", comment="Fine.")
    experiment.save("evals/base.jsonl")
    return experiment


def test_a_saved_experiment_reads_back_whole(saved):
    loaded = ce.load_experiment("evals/base.jsonl")
    assert list(loaded.rows()) == list(saved.rows())
    assert loaded._overview() == saved._overview()
    assert loaded.labels("contains") == saved.labels("contains")
    loaded.save("again.jsonl")
    assert Path("again.jsonl").read_bytes() == Path("evals/base.jsonl").read_bytes()


def test_its_path_stands_for_its_name_without_a_store(saved):
    summary = saved.summary()
    shutil.rmtree(".customeval")
    assert ce.compare("evals/base.jsonl", Path("evals/base.jsonl")).verdict == "pass"
    assert ce.evaluate(None, "evals/base.jsonl", CHECKS, store="other").summary() == summary


def test_two_baselines_differ_in_the_rows_that_changed():
    for name, changed in (("a", None), ("b", "4")):
        answer = lambda i, changed=changed: "other" if i["input"] == changed else i["input"]  # noqa: E731
        ce.evaluate(answer, ROWS, CHECKS[:1]).save(name)
    old, new = (Path(name).read_text().splitlines()[1:-1] for name in "ab")
    [line] = set(new) - set(old)
    assert '"example":"4"' in line


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: lines[:-1],
        lambda lines: lines[:4] + lines[5:],
        lambda lines: [*lines[:4], b"<<<<<<< HEAD", *lines[4:]],
    ],
)
def test_a_damaged_file_is_refused(saved, damage):
    path = Path("evals/base.jsonl")
    path.write_bytes(b"\n".join(damage(path.read_bytes().splitlines())))
    with pytest.raises(ce.InputError, match=r"base\.jsonl, line \d+"):
        ce.load_experiment(path)


def test_the_commit_is_recorded():
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    assert "git" not in ce.evaluate(app, ROWS, CHECKS).metadata
    git("init", "--initial-branch", "main")
    git("commit", "--allow-empty", "--message", "First")
    found = ce.evaluate(app, ROWS, CHECKS).metadata["git"]
    assert found == {"commit": git("rev-parse", "HEAD"), "branch": "main", "dirty": False}


def test_message_ids_and_judge_calls_stay_out_of_the_rows_lines():
    for name in "ab":
        judge = ce.RelevanceEvaluator(Scripted("80"))
        experiment = ce.evaluate(lambda _: Scripted("Hello.").invoke("q"), ROWS, [judge])
        experiment.save(name)
        assert list(ce.load_experiment(name).rows()) == list(experiment.rows())
    old, new = (Path(name).read_text().splitlines()[1:8] for name in "ab")
    assert old == new
    assert "Hello." in new[-1]


def test_only_a_saved_experiment_is_overwritten_even_one_in_conflict(saved):
    Path("data.csv").write_text("input\nq\n")
    with pytest.raises(ce.InputError, match="not a saved experiment"):
        saved.save("data.csv")
    path = Path("evals/base.jsonl")
    path.write_bytes(b"<<<<<<< HEAD\n" + path.read_bytes())
    with pytest.raises(ce.InputError, match="merge conflict"):
        ce.load_experiment(path)
    saved.save(path)
    assert len(ce.load_experiment(path)) == 12
