from pathlib import Path

import pytest

from langchain_customeval.cli.spelling import CommandSpelling
from langchain_customeval.core.wording import argument

FLAGS = ["--reference", "--resume", "--encoding", "--label-scale", "--hosted", "--name", "--model"]


@pytest.mark.parametrize(
    ("name", "value", "written"),
    [
        ("reference", None, "--reference"),
        ("reference", False, "--reference ''"),
        ("reference", "gold answer", "--reference 'gold answer'"),
        ("resume", True, "--resume"),
        ("resume", "force", "--resume --force"),
        ("encoding", "cp1252", "--encoding cp1252"),
        ("label_scale", (1, 5), "--label-scale 1 5"),
        ("client", None, "--hosted"),
        ("llm", None, "--model"),
        ("id", False, "id: false"),
        ("sheet", "Data", "sheet='Data'"),
    ],
)
def test_an_argument_is_a_flag_a_suites_key_or_else_python(name, value, written):
    assert CommandSpelling(FLAGS, suite_keys=["id"])(name, value) == written


def test_one_mistake_names_the_flag_in_score_and_the_key_in_a_suite(cli):
    Path("b.csv").write_text("id,output\n1,a\n1,b\n")
    Path("s.yaml").write_text("data: b.csv\nevaluators: [is_empty]\n")
    assert "pass --id '' to" in cli("score", "b.csv", "-e", "is_empty")[2]
    assert "pass id: false to" in cli("run", "s.yaml")[2]
    assert argument("id", False) == "id=False"


def test_the_users_own_words_are_not_rewritten(cli):
    Path("b.csv").write_text("resume=True,x\n1,a\n")
    assert "'resume=True'" in cli("score", "b.csv", "-e", "is_empty")[2]


def test_a_taken_name_advises_the_resume_flag(cli):
    arguments = "score", "a.csv", "-e", "is_empty", "--name", "taken"
    cli(*arguments)
    assert "--resume" in cli(*arguments)[2]


def test_the_advice_on_where_the_rows_are_can_be_pasted(cli):
    Path("b.json").write_text('{"run": {"rows": [{"output": "a"}]}}')
    Path("s.yaml").write_text("data: {path: b.json, rows: run.rows}\nevaluators: [is_empty]\n")
    assert "Pass --rows-at run.rows." in cli("score", "b.json", "-e", "is_empty")[2]
    assert cli("score", "b.json", "-e", "is_empty", "--rows-at", "run.rows")[0] == 0
    assert cli("run", "s.yaml")[0] == 0
