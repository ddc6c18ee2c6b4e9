"""Verdicts as JUnit XML, which CI systems show as tests."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from langchain_customeval.reports.comparison_tables import score_change
from langchain_customeval.reports.formats import interval, number, one_line
from langchain_customeval.reports.tables import Json, threshold_name


class _TestCase(NamedTuple):
    """A verdict of None is skipped, and anything but "pass" is a failure."""

    group: str
    name: str
    verdict: str | None
    message: str


def junit(result: Json) -> bytes:
    """From what `run --json` prints, or from `{"comparison": ...}` alone."""
    cases = [*_run_cases(result), *_comparison_cases(result.get("comparison"))]
    failures = sum(case.verdict not in ("pass", None) for case in cases)
    skipped = sum(case.verdict is None for case in cases)
    counts = {"tests": len(cases), "failures": failures, "errors": 0, "skipped": skipped}
    about = {"name": "customeval", **{name: str(count) for name, count in counts.items()}}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", about)
    for case in cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname=_text(case.group), name=_text(case.name)
        )
        message = _text(case.message)
        if case.verdict is None:
            ElementTree.SubElement(element, "skipped", message=message)
        elif case.verdict == "pass":
            ElementTree.SubElement(element, "system-out").text = message
        else:
            failure = ElementTree.SubElement(element, "failure", type=case.verdict, message=message)
            failure.text = message
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return written


def _text(text: str) -> str:
    """XML cannot hold control characters, or the two that are not characters at all."""
    return one_line(text).translate({0xFFFE: "�", 0xFFFF: "�"})


def _run_cases(result: Json) -> Iterator[_TestCase]:
    if "run" not in result:
        return
    run = result["run"]
    yield _TestCase("run", "the application ran", run["verdict"], " ".join(run["reasons"]))
    thresholds = result.get("gate", {}).get("thresholds", ())
    for checked in thresholds:
        yield _TestCase("metrics", threshold_name(checked), checked["verdict"], checked["reason"])
    for metric in result["metrics"]:
        if all(checked["key"] != metric["key"] for checked in thresholds):
            mean = f"{number(metric['mean'])} ({interval(metric['low'], metric['high'])})"
            yield _TestCase(
                "metrics", metric["key"], None, f"It has no threshold. Its mean is {mean}."
            )


def _comparison_cases(comparison: Json | None) -> Iterator[_TestCase]:
    if comparison is None:
        return
    verdicts = {metric["key"]: metric["verdict"] for metric in comparison["metrics"]}
    for metric in comparison["metrics"]:
        yield _TestCase("comparison", metric["key"], metric["verdict"], metric["reason"])
    if comparison["flaws"]:
        yield _TestCase(
            "comparison", "the two can be compared", "inconclusive", " ".join(comparison["flaws"])
        )
    for row in comparison["regressions"]:
        # A row that got worse does not fail a build that its metric passes.
        verdict = None if verdicts[row["key"]] == "pass" else verdicts[row["key"]]
        message = (
            f"From {score_change(row)}. Input: {one_line(row['input'], 300)} "
            f"Output: {one_line(row['prediction'], 300)} {one_line(row['reasoning'], 300)}"
        )
        yield _TestCase(f"regressions.{row['key']}", f"example {row['example']}", verdict, message)
