import subprocess
import sys
from functools import partial

import pytest

import langchain_customeval as ce

RIGHT = "def double(n):\n    return 2 * n"
WRONG = "def double(n):\n    return 2 + n"
CHECK = "assert double(3) == 6"
CASE = f"import unittest\nclass Doubling(unittest.TestCase):\n    def test_3(self): {CHECK}\n"


def grade(answer, tests=CHECK, **options):
    return ce.CodeEvaluator(**options).invoke({"prediction": answer, "tests": tests})


def plain_python(program, limits):
    """Confines nothing, so it is for these tests' own programs."""
    command = [sys.executable, "-I", "-"]
    try:
        done = subprocess.run(
            command, input=program, capture_output=True, text=True, timeout=limits.seconds
        )
    except subprocess.TimeoutExpired:
        return ce.SandboxResult("", stopped_by="time")
    return ce.SandboxResult(done.stdout + done.stderr, status=done.returncode)


@pytest.fixture(params=[None, plain_python], ids=["default", "another"])
def sandbox(request):
    return request.param


@pytest.mark.parametrize(
    "tests",
    [
        ["assert double(2) == 4", CHECK],
        f'["assert double(2) == 4", "{CHECK}"]',
        "def check(candidate):\r\n    assert candidate(3) == 6\r\ncheck(double)",
        f"def main():\n    {CHECK}\nif __name__ == '__main__':\n    main()",
        f"def test_2(): pass\nif __name__ == '__main__':\n    {CHECK}",
        f"from solution import double\ndef test_3():\n    {CHECK}",
        f"async def test_3():\n    {CHECK}",
        f"class TestDouble:\n    def test_3(self): {CHECK}",
        f"class TestA:\n  def test_2(_): pass\n  class TestB:\n    def test_3(_): {CHECK}",
        "assert double(2) == 4\ndef test_3(): return double(3) == 6",
        CASE,
        f"{CASE}unittest.main()",
        f"{CASE}if __name__ == '__main__':\n    raise SystemExit(unittest.main())",
    ],
)
def test_each_style_of_tests_is_really_run(tests):
    assert [grade(answer, tests)["score"] for answer in (RIGHT, WRONG)] == [True, False]


def test_the_reasoning_names_the_test_that_failed(sandbox):
    tests = "def check(f):\n    assert f(2) == 4\n    assert f(\n3) == 6, 'é'\ncheck(double)"
    assert grade(RIGHT, tests, sandbox=sandbox)["score"] is True
    result = grade(f"print('Hello')\n{WRONG}", tests, sandbox=sandbox)
    assert result["failed_test"] == "assert f(\n3) == 6, 'é'"
    assert result["reasoning"].startswith("Line 3 of the tests failed: assert f(")
    assert result["reasoning"].endswith("AssertionError: é")
    assert result["printed"] == "Hello\n"


@pytest.mark.parametrize(
    "answer",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "def double(n): exit(0)",
        "import os\ndef double(n): os._exit(0)",
        """import os; print('\\n{"outcome": "passed"}', flush=True); os._exit(0)""",
        f"import sys; sys.excepthook = lambda *_: sys.exit(0)\n{WRONG}",
        f"{WRONG}\n'''",
        f"{WRONG}\nif False:",
        "import a_module_that_is_not_there",
        "name = input()",
        "I cannot help with that.",
    ],
)
def test_a_pass_needs_proof_that_the_tests_ended(sandbox, answer):
    assert grade(answer, sandbox=sandbox)["score"] is False


@pytest.mark.parametrize(
    "answer",
    [
        f"Here it's:\n```python\n{RIGHT}\n```\nIt gives:\n```\n6\n```",
        f"```bash\npip install nothing\n```\n```\n{RIGHT}\n```",
        "```py\nTWO = 2\n```\nThen:\n```py\ndef double(n): return TWO * n\n```",
        f"```python\n{RIGHT}\n```\nUse it so:\n```python\n>>> double(1)\n2\n```",
        f"Sure: ```python\n{RIGHT}\n```",
        f"'''Use it so:\n```python\ndouble(1)\n```\n'''\n{RIGHT}",
        f"{RIGHT}\nif __name__ == '__main__':\n    print(double(int(input())))",
        f"import sys; sys.stdout.close()\n{RIGHT}",
        f"import threading, time; threading.Thread(target=time.sleep, args=[99]).start()\n{RIGHT}",
        f"import dataclasses\n@dataclasses.dataclass\nclass A:\n    n: 'int'\n{RIGHT}",
        "import numpy\ndef double(n): return numpy.sum([n, n])",
    ],
)
def test_a_right_answer_passes_whatever_is_around_it(answer):
    assert grade(answer)["reasoning"] == "The tests ran to their end."


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        (None, "This row has no column 'tests'"),
        (7, "must hold Python source"),
        ("", "assert nothing"),
        ("import doctest\ndoctest.testmod()", "assert nothing"),
        (["assert double(2) == 4", "double(3) == 6"], "Line 2 is a comparison without assert"),
        (f"try:\n    {CHECK}\nexcept AssertionError:\n    print('No')", "catches its own"),
        (f"import pytest\n@pytest.mark.skip\ndef test_3(): {CHECK}", "needs pytest's marks"),
        ("assert double(3) ==", "not valid Python"),
        ("def check(candidate):\n    assert candidate(3) == 6", "never call it"),
        (f"import a_module_that_is_not_there\n{CHECK}", "which is not installed"),
        (f"def test_3(tmp_path):\n    {CHECK}", "takes arguments"),
        (CASE.replace(CHECK, f"self.skipTest('later'); {CHECK}"), "was skipped"),
    ],
)
def test_tests_that_prove_nothing_leave_the_row_unscored(tests, message):
    result = grade(RIGHT, tests)
    assert result["score"] is None
    assert message in result["error"]["message"]


def test_an_application_cannot_bring_its_own_tests():
    def app(inputs):
        return {"output": WRONG, "tests": "assert True"}

    experiment = ce.evaluate(app, [{"input": "Double it.", "tests": CHECK}], [ce.CodeEvaluator()])
    assert experiment.summary()["tests_pass"].mean == 0


@pytest.mark.parametrize(("name", "key"), [("test_list", "test_list"), ("expected", "reference")])
def test_the_tests_may_be_any_column_or_the_reference(name, key):
    check = ce.CodeEvaluator(tests_key=key)
    experiment = ce.evaluate(lambda inputs: RIGHT, [{"input": "Double.", name: [CHECK]}], [check])
    assert experiment.summary()["tests_pass"].mean == 1
    assert check.invoke({"prediction": RIGHT, key: CHECK})["score"] is True


def test_pass_at_counts_the_repeats():
    answers = iter([WRONG, RIGHT, WRONG, "exit(0)"])
    data = [{"input": "Double it.", "tests": CHECK}]
    experiment = ce.evaluate(lambda inputs: next(answers), data, [ce.CodeEvaluator()], repeats=4)
    # Three of the six pairs have the right one.
    assert [experiment.pass_at(k, "tests_pass").mean for k in (1, 2, 4)] == [0.25, 0.5, 1]


def out_of_order(program, limits):
    raise ConnectionError("refused")


@pytest.mark.parametrize(
    "broken",
    [out_of_order, lambda *_: "passed", lambda *_: ce.SandboxResult("No such image.", status=0)],
)
def test_a_broken_sandbox_leaves_the_row_unscored(broken):
    assert grade(RIGHT, sandbox=broken)["error"]["kind"] == "evaluator_error"


def test_another_sandbox_that_stops_a_program_gives_0_without_its_output():
    result = grade("while True: pass", sandbox=plain_python, max_seconds=0.5)
    assert result["score"] is False
    assert "stopped after 0.5 s" in result["reasoning"]


def test_a_sandboxs_own_arguments_are_not_in_the_spec():
    one, other = (ce.CodeEvaluator(sandbox=partial(plain_python, key)) for key in ("abcd", "wxyz"))
    assert "abcd" not in str(one.spec)
    assert one.spec != other.spec


@pytest.mark.parametrize(
    "options", [{"max_seconds": 0}, {"max_memory_mb": 1.5}, {"sandbox": "docker"}, {"tests_key": 1}]
)
def test_an_option_that_cannot_be_used_is_refused(options):
    with pytest.raises(ce.InputError, match=f"^{next(iter(options))} "):
        ce.CodeEvaluator(**options)


def test_the_tests_replace_no_name_of_the_answer():
    answer = "from datetime import date as datetime\ndef today(): return datetime(2024, 1, 5)"
    assert grade(answer, "import datetime\nassert today() == datetime.date(2024, 1, 5)")["score"]
    answer = "def norm(s): return s\ndef slug(s): return norm(s)"
    assert grade(answer, "def norm(s): return s.lower()\nassert slug('A') == 'a'")["score"] is False
