"""The pytest plugin. Nothing heavy is imported until a test asks for its fixture."""

import sys
from collections.abc import Callable, Generator, Iterable, Mapping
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
    has_local_client = "langchain_customeval.server.client" in sys.modules
    if not (has_local_client and isinstance(item, pytest.Function)):
        return (yield)
    from langchain_customeval.server.local_tests import tracing_locally

    mark = item.get_closest_marker("langsmith")
    with tracing_locally(item.obj, mark.kwargs if mark else {}):
        return (yield)


@pytest.fixture
def customeval(request: pytest.FixtureRequest) -> "Callable[..., Experiment]":
    """`evaluate` and assertions: customeval(app, data, evaluators, thresholds=, baseline=).

    A metric that neither a threshold nor the baseline gates must have every row scored. The
    summary of each experiment is printed at the end of the test run.
    """
    from langchain_customeval.runner.evaluate import evaluate
    from langchain_customeval.stats.verdicts import DEFAULT_MARGIN
    from langchain_customeval.testing.assertions import assert_no_regression, assert_thresholds

    def run(
        app: Any,
        data: Any,
        evaluators: Iterable[Any],
        *,
        thresholds: Mapping[str, float] | None = None,
        baseline: "Experiment | str | None" = None,
        margin: float = DEFAULT_MARGIN,
        **options: Any,
    ) -> "Experiment":
        __tracebackhide__ = True
        store = request.config.rootpath / request.config.getoption("--customeval-store")
        options.setdefault("store", store)
        experiment: Experiment = evaluate(
            app,
            data,
            evaluators,
            thresholds=thresholds,
            baseline=baseline,
            margin=margin,
            **options,
        )
        # A property of the report, as that is what comes back from xdist's workers.
        summary = f"{experiment.name}\n{experiment.summary()}"
        request.node.user_properties.append((_PROPERTY, summary))
        if thresholds:
            assert_thresholds(experiment, thresholds)
        gated = set(thresholds or ())
        if baseline is not None:
            changes = assert_no_regression(baseline, experiment, margin).metrics
            gated |= {key for key, change in changes.items() if change.verdict}
        _assert_complete(experiment, gated, has_thresholds=bool(thresholds))
        return experiment

    return run


def _assert_complete(experiment: "Experiment", gated: set[str], *, has_thresholds: bool) -> None:
    """Assert that the run ended well, and that each metric without a gate has every row scored."""
    __tracebackhide__ = True
    run_check = experiment.check_run(has_thresholds=has_thresholds)
    ungated = [metric for key, metric in experiment.summary().items() if key not in gated]
    # Crashes count in the gated metrics, so they do not fail the others too.
    has_gaps = any(metric.unscored > metric.crashed for metric in ungated)
    if run_check.verdict != "pass" or has_gaps:
        raise AssertionError("\n".join([*run_check.reasons, str(experiment)]))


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
