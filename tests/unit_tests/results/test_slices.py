import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import langchain_customeval as ce
from langchain_customeval.cli.main import app as command
from tests.support import experiment_of


def about(n):
    return {
        "language": "ja" if n < 20 else "en",
        "tier": n % 2,
        "tags": ["a", f"t{n % 3}"],
        "url": str(n),
    }


@pytest.fixture
def runs():
    """Japanese falls from 100% to 0%, while English gains more."""
    old = experiment_of([1] * 80 + [0] * 25 + [1] * 195, "old", metadata=about)
    return old, experiment_of([0] * 20 + [1] * 280, "new", metadata=about)


def test_a_slice_that_collapses_fails_and_is_named_everywhere(runs):
    comparison = ce.compare(*runs)
    change = comparison.metrics["quality"]
    assert [(one.column, one.value, one.verdict) for one in change.slices] == [
        ("language", "ja", "fail")
    ]
    assert (comparison.verdict, change.improved) == ("fail", False)
    assert "language is ja, from 1 to 0 on 20 examples" in change.reason
    for shown in (str(comparison), comparison.to_markdown(), comparison.to_html()):
        assert "Slices that got worse" in shown


@pytest.mark.parametrize(
    ("by", "verdict"), [([], "pass"), ("tier", "pass"), (["Tier", "LANGUAGE"], "fail")]
)
def test_by_chooses_the_columns(runs, by, verdict):
    assert ce.compare(*runs, by=by).verdict == verdict
    flags = [word for name in ([by] if by == "tier" else by or [""]) for word in ("--by", name)]
    assert CliRunner().invoke(command, ["compare", "old", "new", *flags]).exit_code == (
        verdict == "fail"
    )


def test_a_column_that_is_missing_is_an_error(runs):
    with pytest.raises(ce.InputError, match="langauge"):
        ce.compare(*runs, by="langauge")


def test_a_column_that_tells_of_the_output_picks_out_no_slice():
    old, new = (
        experiment_of(values, metadata=lambda n, values=values: {"human": values[n]})
        for values in ([0, 1] * 50, [1, 0] * 50)
    )
    assert ce.compare(old, new).verdict == "pass"


def test_a_column_that_only_the_candidate_has_is_used(runs):
    assert ce.compare(experiment_of([1] * 80 + [0] * 25 + [1] * 195), runs[1]).verdict == "fail"


@pytest.mark.parametrize(("language", "verdict"), [("ja", "fail"), ("en", "pass")])
def test_selections_are_compared(runs, language, verdict):
    comparison = ce.compare(*(run.where(metadata={"language": language}) for run in runs))
    assert comparison.verdict == verdict
    assert len(comparison.regressions("quality")) == (20 if verdict == "fail" else 0)


def test_each_slice_must_meet_a_threshold(runs):
    new = runs[1]
    assert new.check({"quality": 0.9}).verdict == "pass"
    gate = new.check({"quality": 0.9}, by="language")
    assert [one.slice for one in gate.thresholds if one.verdict == "fail"] == ["language is ja"]
    assert "quality where language is ja" in str(gate)


def test_summaries_by_one_or_two_columns_print_as_a_table(runs):
    new = runs[1]
    assert new.summary("tags")["a"]["quality"].scored == 300
    both = new.summary(["language", "tier"])
    assert both["ja", "1"]["quality"].mean == 0
    assert "ja / 1 10 0.000 (0.000 to 0.308)" in " ".join(str(both).split())
    page = new.to_html()
    assert ("By language" in page, "By url" in page) == (True, False)


def test_a_suite_names_the_columns():
    Path("d.csv").write_text("prediction,reference,topic\n" + "a,a,x\n" * 19 + "a,b,y\n")
    Path("suite.yaml").write_text(
        "data: d.csv\nevaluators: [exact_match]\nthresholds: {exact_match: 0.9}\nby: topic\n"
    )
    result = CliRunner().invoke(command, ["run", "suite.yaml", "--json", "--junit", "j.xml"])
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (1, "fail")
    assert "exact_match where topic is y" in Path("j.xml").read_text()
    assert CliRunner().invoke(command, ["run", "suite.yaml", "--by", ""]).exit_code == 0


def test_a_collapse_in_a_slice_too_small_to_fail_is_no_pass():
    def language(n):
        return {"language": "ja" if n < 6 else "en"}

    old = experiment_of([1] * 400, "old", metadata=language)
    new = experiment_of([0] * 6 + [1] * 394, "new", metadata=language)
    change = ce.compare(old, new).metrics["quality"]
    assert change.verdict == "inconclusive"
    assert "language is ja, from 1 to 0 on 6 examples" in change.reason
