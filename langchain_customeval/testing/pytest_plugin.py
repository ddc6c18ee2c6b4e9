"""The pytest plugin. Nothing heavy is imported until a test asks for its fixture."""

import sys
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from langchain_customeval.results.experiment import Experiment

_PROPERTY = "customeval"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--customeval-store",
        default=".customeval",
        metavar="FOLDER",
        help="where the customeval fixture keeps experiments and cached judge replies",
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """LangSmith starts a test's trace before it calls anything that a client could override."""
    has_local_client = "langchain_customeval.local_client" in sys.modules
    if not (has_local_client and isinstance(item, pytest.Function)):
        return (yield)
    from langchain_customeval.testing.local_tests import tracing_locally

    mark = item.get_closest_marker("langsmith")
    with tracing_locally(item.obj, mark.kwargs if mark else {}):
        return (yield)


@pytest.fixture
def customeval(request: pytest.FixtureRequest) -> "Callable[..., Experiment]":
    """`evaluate` and assertions: customeval(app, data, evaluators, thresholds=, baseline=).

    It asserts the experiment's `verdict`, and that a metric which nothing gates has every row
    scored. The summary of each experiment is printed at the end of the test run.
    """
    from langchain_customeval.analysis.compare import compare
    from langchain_customeval.results.load import as_experiment
    from langchain_customeval.results.thresholds import metric_key
    from langchain_customeval.runner.evaluate import evaluate

    def run(app: Any, data: Any, evaluators: Iterable[Any], **options: Any) -> "Experiment":
        __tracebackhide__ = True
        store = request.config.rootpath / request.config.getoption("--customeval-store")
        options.setdefault("store", store)
        gated = set(map(metric_key, options.get("thresholds") or ()))
        baseline = options.get("baseline")
        if baseline is not None:
            baseline = options["baseline"] = as_experiment(baseline, options["store"])
            metrics = baseline._grid.metrics.values()
            gated |= {metric.key for metric in metrics if metric.higher_is_better is not None}
        experiment: Experiment = evaluate(app, data, evaluators, **options)
        summary = experiment.summary()
        # A property of the report, as that is what comes back from xdist's workers.
        request.node.user_properties.append((_PROPERTY, f"{experiment.name}\n{summary}"))
        ungated = [metric for key, metric in summary.items() if key not in gated]
        # Crashes count in the gated metrics, so they do not fail the others too.
        if experiment.verdict != "pass" or any(one.unscored > one.crashed for one in ungated):
            shown = [*experiment.reasons, str(experiment)]
            if baseline is not None:
                margin = options.get("margin")
                shown.append(str(compare(baseline, experiment, margin, by=options.get("by"))))
            raise AssertionError("\n".join(shown))
        return experiment

    return run


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    summaries = []
    for outcome in ("passed", "failed"):
        for report in terminalreporter.stats.get(outcome, ()):
            for name, text in getattr(report, "user_properties", ()):
                if name == _PROPERTY:
                    summaries.append((report.nodeid, text))
    if summaries:
        terminalreporter.section("customeval")
    for test, text in sorted(summaries):
        terminalreporter.write_line(f"{test}: {text}\n")
