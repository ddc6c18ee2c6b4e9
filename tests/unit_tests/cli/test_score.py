import json
from pathlib import Path

import pytest

import langchain_customeval as ce
from tests.support import ROOT


def test_score_names_its_columns_and_shows_the_means_and_the_worst_rows(cli, judge_server):
    status, out, err = cli(
        "score", "a.csv", "-e", "exact_match", "-e", "relevance", "--by", "human"
    )
    assert status == 0
    assert "prediction='answer', reference='truth'" in err
    assert "exact_match 0.967 0.828 to 0.999 30 0 higher" in " ".join(out.split())
    assert "Expected '0'." in out.split("Worst rows")[1]


def test_a_file_of_spans_is_scored_as_traffic(cli):
    spans = str(ROOT / "examples/spans.jsonl")
    checks = ["-e", "steps(max_errors=0)", "-t", "steps=1"]
    status, out, _ = cli("score", spans, *checks, "--name", "prod", "--json")
    [metric] = json.loads(out)["metrics"]
    assert (status, metric["mean"], metric["scored"]) == (1, 0.5, 2)  # One refund of two fails.
    assert ce.load_experiment("prod").metadata == {"traffic_project": "spans"}


def test_two_criteria_share_a_request_beside_a_cached_judge(cli, judge_server):
    cli("score", "a.csv", "-e", "relevance")
    judges = ["-e", "relevance", "-e", "coherence", "-e", "conciseness"]
    _, out, _ = cli("score", "a.csv", *judges, "--json")
    result = json.loads(out)
    assert len(result["metrics"]) == 3
    assert result["usage"]["requests"] == 30


def test_a_dry_run_counts_requests_and_sends_none(cli, judge_server):
    _, out, _ = cli("score", "a.csv", "-e", "rag", "--dry-run", "--json")
    assert json.loads(out)["requests"] == 30
    assert judge_server.stats()["requests"] == 0


def test_exit_status_follows_the_gates(cli):
    def status_of_score(*arguments):
        return cli("score", *arguments)[0]

    passing = ["-e", "exact_match", "-t", "exact_match=0.9"]
    assert status_of_score("a.csv", *passing, "--name", "old") == 0
    assert status_of_score("worse.csv", "-e", "exact_match", "--baseline", "old") == 1
    assert status_of_score("old", "-e", "length(min=2)", "-t", "length=0.5") == 1
    assert status_of_score("a.csv", "-e", "relevance") == 3  # The judge has no key.


def test_scored_files_are_listed_and_compared(cli):
    cli("score", "a.csv", "-e", "exact_match", "--name", "old")
    cli("score", "worse.csv", "-e", "exact_match", "--name", "new")
    assert [one["name"] for one in json.loads(cli("list", "--json")[1])] == ["new", "old"]
    status, out, _ = cli("compare", "old", "new", "--markdown")
    assert (status, out.splitlines()[0]) == (1, "**new against old: fail**")
    assert json.loads(cli("compare", "new", "old", "--json")[1])["verdict"] == "pass"


@pytest.mark.parametrize("name", ["r.html", "r.csv", "r.jsonl"])
def test_a_report_holds_the_last_row_in_each_format(cli, name):
    cli("score", "a.csv", "-e", "exact_match", "--name", "old")
    assert cli("report", "old", "-o", name)[0] == 0
    assert "q29" in Path(name).read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["score", "a.csv", "-e", "exact_mach"], "Did you mean 'exact_match'"),
        (["score", "a.csv", "-e", "blocklist"], "blocklist: missing a required argument"),
        (["score", "a.csv", "-e", "length(max=__import__('os'))"], "Cannot read"),
        (["score", "a.csv"], "No evaluators"),
        (["score", "none.csv", "-e", "is_empty"], "No such file"),
        (["score", "a.csv", "-e", "is_empty", "--prediction", ""], "with --prediction"),
        (["score", "a.csv", "-e", "is_empty", "-t", "empty=0"], "only 'is_empty'"),
        (["score", "a.csv", "-e", "is_empty", "--by", "topic"], "'human'"),
        (["compare", "a", "b"], "no store"),
    ],
)
def test_wrong_use_exits_2_with_the_cause(cli, arguments, cause):
    status, _, err = cli(*arguments)
    assert (status, ce.list_experiments()) == (2, [])
    assert cause in err


def test_a_terminal_gets_no_control_codes_from_the_data(cli):
    Path("b.jsonl").write_text(json.dumps({"output": "\x1b[2J [bold]x"}))
    out = cli("score", "b.jsonl", "-e", "length(9)")[1]
    assert "\x1b" not in out
    assert "[bold]x" in out


def test_choices_are_named_like_the_other_columns(cli):
    Path("two.csv").write_text("question,left,right,truth,output\nWhich?,Lead,Cork,1,B\n")
    status, out, _ = cli(
        *("score", "two.csv", "-e", "multiple_choice", "--json"),
        *("--choices", "left", "--choices", "right"),
    )
    assert status == 0
    assert '"mean": 1' in out

    Path("lettered.csv").write_text("question,A,B,C,truth,output\nWhich?,Lead,Cork,Iron,B,B\n")
    assert "choices=" in cli("score", "lettered.csv", "-e", "exact_match")[2]
    status, _, err = cli("score", "lettered.csv", "-e", "exact_match", "--choices", "")
    assert status == 0
    assert "choices=" not in err


def test_column_options_are_refused_for_an_experiment(cli):
    cli("score", "a.csv", "-e", "exact_match", "--name", "old")
    status, _, err = cli("score", "old", "-e", "exact_match", "--reference", "human")
    assert (status, "Leave out --reference." in err) == (2, True)


def test_a_report_makes_its_folder(cli):
    cli("score", "a.csv", "-e", "exact_match", "--name", "old")
    assert cli("report", "old", "-o", "out/page.html")[0] == 0
    assert "q29" in Path("out/page.html").read_text("utf-8")
