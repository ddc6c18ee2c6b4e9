"""`evaluate` and `aevaluate`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack, overload

from langsmith import Client

from langchain_customeval._support.loops import run_sync
from langchain_customeval._support.signatures import inherit_arguments, with_defaults
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.evaluator import DEFAULT_CONCURRENCY
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.results.changes import check_margin
from langchain_customeval.results.decision import Demands
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.results.slices import By, column_names
from langchain_customeval.runner.early_gate import EarlyGate
from langchain_customeval.runner.estimate import Estimate, estimate_run
from langchain_customeval.runner.options import (
    DEFAULT_EVALUATOR_TIMEOUT,
    ApplicationLike,
    DataLike,
    GateOptions,
    read_options,
)
from langchain_customeval.runner.progress import progress_display
from langchain_customeval.runner.reviewer import OnInterrupt
from langchain_customeval.runner.run import Run, budget_of
from langchain_customeval.runner.stubs.stub import Stub
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder
from langchain_customeval.traces.spans.providers import TracerProviderLike
from langchain_customeval.traces.storing import DEFAULT_TRACE_BYTES


@overload
def evaluate(
    app: ApplicationLike | None,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[GateOptions],
) -> Experiment: ...


@overload
def evaluate(
    app: ApplicationLike | None,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    dry_run: Literal[True],
    **options: Unpack[GateOptions],
) -> Estimate: ...


def evaluate(
    app: ApplicationLike | None,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    dry_run: bool = False,
    name: str | None = None,
    store: Folder = DEFAULT_FOLDER,
    concurrency: int = DEFAULT_CONCURRENCY,
    repeats: int = 1,
    resume: bool | Literal["force"] = False,
    cache: bool | ReplyCache = True,
    batch: bool | None = None,
    setup: Callable[..., Any] | None = None,
    on_interrupt: OnInterrupt | None = None,
    replay: Source | bool = False,
    stubs: Sequence[Stub] = (),
    max_cost: float | None = None,
    timeout: float | None = None,
    evaluator_timeout: float | None = DEFAULT_EVALUATOR_TIMEOUT,
    metadata: Mapping[str, Any] | None = None,
    max_trace_bytes: int = DEFAULT_TRACE_BYTES,
    cluster: str | None = None,
    progress: bool | None = None,
    trace: Client | bool = False,
    tracer_provider: TracerProviderLike | None = None,
    client: Client | None = None,
    executor: Literal["local", "ray"] = "local",
    workers: int | None = None,
    stop_early: bool = False,
    seed: int = 0,
    baseline: Source | None = None,
    margin: float = DEFAULT_MARGIN,
    thresholds: Mapping[str, float] | None = None,
    by: By | None = None,
) -> Experiment | Estimate:
    """Run an application over data, grade its outputs, and save the results as they arrive.

    A bad key, an unknown model, a spent quota or `max_cost` stops the run early. The experiment
    then has the rows so far, and the cause in `stopped`. With `stop_early=True` the run also ends
    once the verdict against `baseline` and `thresholds` is settled, as `early_stop` then says.

    Args:
        app: A function (sync or async) or a Runnable that takes the inputs dict, or None to grade
            the predictions in the data.
        data: Anything that `load_dataset` accepts, or a stored `Experiment` to grade again.
        evaluators: Evaluators, or anything else that `as_evaluator` accepts.
        dry_run: Whether to return an estimate of the cost, and call neither the application nor a
            judge.
        name: The experiment's name. By default one is made up. A name that is taken is an error,
            unless `resume` is set.
        store: The folder for results and cached replies.
        concurrency: How many rows are in flight, in each process.
        repeats: How often each example is run and graded.
        resume: Whether to do only what is missing or failed in the experiment of this name. "force"
            goes on although the application or an evaluator has changed.
        cache: False asks the judges again, where by default their replies are cached in the store.
            A cache object, such as `SQLiteCache(folder)`, replaces the store's.
        batch: Whether to send the judges' requests through their providers' batch APIs, at half the
            price. By default only a resumed experiment that has batches to collect does so.
        setup: A function that gives each row a context manager, sync or async, or a generator that
            yields once. What it yields is the row's `resources`, for the application and the
            evaluators.
        on_interrupt: What resumes a graph that pauses: the column with the reviewer's decision, or
            a function of the interrupt's question. Without it, a paused row is unscored.
        replay: An experiment, its name or its saved file, or True for the `baseline`. A model
            request that is exactly that one's, for the same example and repeat, gets its reply.
        stubs: Each `Stub` stands in for a tool until the run ends.
        max_cost: Stop before evaluators and a simulated user would cost more US dollars than this.
        timeout: Seconds after which a call of the application counts as a crash. By default no
            limit.
        evaluator_timeout: Seconds after which an evaluator leaves a row unscored, unless it has its
            own `timeout`. Judges, local models, SQLite files and the default sandbox are exempt, as
            they wait in a queue.
        metadata: A dict to keep with the experiment, such as a prompt's version.
        max_trace_bytes: The most to store of a row's trace. 0 stores no steps.
        cluster: A metadata column that groups rows which depend on each other, for clustered
            confidence intervals.
        progress: Whether to show a progress bar. By default, where standard error is a terminal.
        trace: A LangSmith client to trace to, or True for the default one. Without it the steps are
            only recorded in the store, whatever the environment says.
        tracer_provider: An OpenTelemetry `TracerProvider` whose spans are the application's steps.
            The global one, if there is one, is heard without it.
        client: The LangSmith client that has the data set, where `data` is its name.
        executor: "local", or "ray" to spread the rows over Ray nodes.
        workers: How many Ray workers. By default, one for each CPU of the Ray nodes.
        stop_early: Whether to take the rows in a random order, and stop once the verdict is
            settled. It needs `baseline` or `thresholds`.
        seed: The seed of that order.
        baseline: For the `verdict`: the experiment to compare with, its name or its saved file.
        margin: The drop that is tolerated, as in `compare`.
        thresholds: For the `verdict`: the worst mean that passes, as in `Experiment.check`.
        by: The metadata columns whose slices are held to the baseline and to the thresholds. By
            default, every column with few values is held to the baseline alone.

    Returns:
        The `Experiment`. With `dry_run=True`, an `Estimate` of the requests, tokens and cost.

    Raises:
        InputError: If the data cannot be read, the name is taken, an option is out of range, or two
            options do not go together. A failure of the application or of an evaluator is recorded
            in its row, and is not raised.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator
        >>> def shout(inputs):
        ...     return inputs["input"].upper()
        >>> data = [{"input": "hi", "reference": "HI"}, {"input": "bye", "reference": "Goodbye"}]
        >>> experiment = evaluate(shout, data, [ExactMatchEvaluator()])
        >>> experiment.summary()["exact_match"].mean
        0.5
    """
    options = read_options(locals())
    run, demands, gate = _prepare(app, data, evaluators, options, on_callers_loop=False)
    if dry_run:
        return run_sync(estimate_run(run))
    return run_sync(_execute(run, demands, gate))


@overload
async def aevaluate(
    app: ApplicationLike | None,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[GateOptions],
) -> Experiment: ...


@overload
async def aevaluate(
    app: ApplicationLike | None,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    dry_run: Literal[True],
    **options: Unpack[GateOptions],
) -> Estimate: ...


async def aevaluate(
    app: ApplicationLike | None,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    dry_run: bool = False,
    **options: Unpack[GateOptions],
) -> Experiment | Estimate:
    """The async form of `evaluate`, with the same arguments.

    Args:
        app: As in `evaluate`. An async application runs on the caller's event loop.

    Returns:
        The `Experiment`. With `dry_run=True`, an `Estimate` of the requests, tokens and cost.

    Raises:
        InputError: As `evaluate` does.

    Example:
        >>> import asyncio
        >>> from langchain_customeval import ExactMatchEvaluator
        >>> async def shout(inputs):
        ...     return inputs["input"].upper()
        >>> data = [{"input": "hi", "reference": "HI"}]
        >>> experiment = asyncio.run(aevaluate(shout, data, [ExactMatchEvaluator()]))
        >>> experiment.summary()["exact_match"].mean
        1.0
    """
    options = read_options(with_defaults(aevaluate, options))
    run, demands, gate = await in_thread(
        _prepare, app, data, evaluators, options, on_callers_loop=True
    )
    if dry_run:
        return await estimate_run(run)
    return await _execute(run, demands, gate)


inherit_arguments(aevaluate, evaluate)


def _prepare(
    app: ApplicationLike | None,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    options: GateOptions,
    *,
    on_callers_loop: bool,
) -> tuple[Run, Demands, EarlyGate | None]:
    """The run, what it is held to and, if it may stop early, what decides that."""
    check_margin(options["margin"])
    source = options["baseline"]
    baseline = None if source is None else as_experiment(source, options["store"])
    demands = Demands(baseline, options["thresholds"] or {}, options["margin"], options["by"])
    if options["stop_early"] and baseline is not None and not options["cluster"]:
        options["cluster"] = baseline._project.cluster  # as `compare` will take it
    run = Run(app, data, evaluators, options, on_callers_loop=on_callers_loop, baseline=baseline)
    run.plan.check_thresholds(demands.thresholds)
    run.plan.check_columns("by", column_names(demands.by or []))
    if not options["stop_early"]:
        return run, demands, None
    gate = EarlyGate(run.plan, demands, options["seed"])
    stored = run.stored()
    has_stopped_early = stored is not None and stored._project.sampling is not None
    return run, demands, None if has_stopped_early else gate  # That is resumed to its end.


async def _execute(run: Run, demands: Demands, gate: EarlyGate | None) -> Experiment:
    with progress_display(run.options["progress"]) as progress:
        async with run.opened(budget_of(run.options), progress) as opened:
            if gate is None:
                await opened.run_rows(run.plan.rows())
            else:
                await gate.run(opened)
    if demands.baseline is not None or demands.thresholds:
        await in_thread(opened.experiment._keep_verdict, demands)
    return opened.experiment
