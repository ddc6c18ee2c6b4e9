"""One run, from its options to a stored experiment."""

import logging
import os
import sqlite3
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace

from langsmith import Client
from rich.progress import Progress

from langchain_customeval._support.loops import callers_loop, on_shared_loop
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.datasets.load import load_dataset
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.failures import InputError
from langchain_customeval.llm.batch_apis import batch_api, check_server
from langchain_customeval.llm.batch_tracker import BatchTracker
from langchain_customeval.llm.budget import Budget
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.scope import Scope, use_scope
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.load import as_experiment, load_experiment
from langchain_customeval.results.saved import is_saved
from langchain_customeval.runner.application import Application
from langchain_customeval.runner.batch_runner import BatchRunner, judge_models
from langchain_customeval.runner.blocked_loop import BlockedLoop
from langchain_customeval.runner.digests import DataDigests
from langchain_customeval.runner.late_steps import Amender
from langchain_customeval.runner.options import ApplicationLike, DataLike, RunOptions
from langchain_customeval.runner.plan import Plan
from langchain_customeval.runner.ray.scheduler import RayRunner
from langchain_customeval.runner.replay.baseline import Baseline
from langchain_customeval.runner.reviewer import Reviewer
from langchain_customeval.runner.runner import Runner
from langchain_customeval.runner.saver import Saver
from langchain_customeval.runner.setup import Setup
from langchain_customeval.store.batches import StoredBatches
from langchain_customeval.store.cache import SQLiteCache
from langchain_customeval.store.database import Folder, NotFoundError, TakenError
from langchain_customeval.store.projects import Project, RunPlan, Sampling, State
from langchain_customeval.store.store import Store
from langchain_customeval.traces.spans.providers import NamedProvider

_logger = logging.getLogger("langchain_customeval")


def load_data(data: DataLike, client: Client | None = None) -> Dataset | Experiment:
    """A data set, or the experiment that `data` is or names."""
    if isinstance(data, Experiment):
        return data
    if isinstance(data, str | os.PathLike) and is_saved(data):
        return load_experiment(data)
    return load_dataset(data, client=client)


def check_name_is_free(name: str | None, folder: Folder) -> None:
    """For several runs that belong together, so that a refusal leaves none of them behind."""
    try:
        store = Store(folder, create=False)
    except NotFoundError:
        return
    if store.projects.find(name=name):
        raise TakenError(
            f"An experiment named {name!r} already exists in the store. Choose another name, or "
            f"pass {argument('resume', True)} to finish it."
        )


def budget_of(options: RunOptions) -> Budget | None:
    limit = options["max_cost"]
    return None if limit is None else Budget(limit)


@dataclass
class OpenRun:
    """A run that has its experiment, and takes rows to do.

    Attributes:
        resumed: The experiment again if it is resumed, on a connection that never waits for a
            commit.
        in_flight: How many rows it works on at once, over all workers.
        recorded: What replay and the stubs take their answers from.
    """

    plan: Plan
    runner: Runner
    scheduler: Runner | RayRunner | BatchRunner
    saver: Saver
    scope: Scope
    experiment: Experiment
    resumed: Experiment | None
    concurrency: int
    in_flight: int
    recorded: Baseline | None

    async def run_rows(self, rows: Iterable[Row]) -> None:
        """Returns once all of them are stored, or `runner.stopped` is set."""
        jobs = self.plan.jobs(iter(rows), self.resumed, self.saver.skip)
        if recorded := self.recorded:
            jobs = (job._replace(earlier=recorded.of(job.row)) for job in jobs)
        with use_scope(self.scope):
            await self.scheduler.run(jobs, self.concurrency, self.saver.deliver)

    def as_if_settled(self, sampling: Sampling) -> Grid:
        """What the experiment would be, were it to stop now."""
        project = self.experiment._project
        return Grid(self.experiment.store, replace(project, plan=self._plan_with(sampling)))

    def settle(self, sampling: Sampling) -> None:
        """Store that no more rows are needed."""
        project = self.experiment._project
        self.experiment.store.projects.replan(project, self._plan_with(sampling))

    def _plan_with(self, sampling: Sampling) -> RunPlan:
        plan = self.experiment._project.plan
        assert plan is not None
        sampling = sampling.model_copy(update={"booleans": self.saver.booleans})
        return plan.model_copy(update={"sampling": sampling})


class Run:
    """Everything that can be refused is refused here, before any call is made.

    Args:
        on_callers_loop: Whether it runs on the user's event loop, where their async clients live.
        digests: The data's hashes, where several runs share them.
        baseline: What the run is compared with, which `replay=True` means.
    """

    def __init__(
        self,
        app: ApplicationLike | None,
        data: DataLike,
        evaluators: Iterable[EvaluatorLike],
        options: RunOptions,
        *,
        on_callers_loop: bool,
        digests: DataDigests | None = None,
        baseline: Experiment | None = None,
    ) -> None:
        self.options = options
        self.folder = options["store"]
        self.setup = None if options["setup"] is None else Setup(options["setup"])
        combined = combine(evaluators)
        self.plan = Plan(
            load_data(data, options.get("client")),
            combined,
            app,
            options["repeats"],
            options["cluster"],
            options["metadata"] or {},
            has_setup=self.setup is not None,
            digests=digests,
            stubs=options["stubs"],
        )
        self._recorded = self._read_recorded(baseline)
        self.app = None
        if app is not None:
            on_callers_loop = on_callers_loop and options["executor"] != "ray"
            self.app = Application(
                app,
                self.plan.alias,
                options["timeout"],
                self._reviewer(),
                on_callers_loop=on_callers_loop,
            )
        loop = callers_loop() if options["timeout"] is None else None
        self._blocked_loop = BlockedLoop(loop) if loop else None
        self._batch_models = list(judge_models(combined)) if options["batch"] else []
        for model in self._batch_models:
            batch_api(model)  # raises for a model that has none
        self.cache = self._reply_cache()

    def _read_recorded(self, baseline: Experiment | None) -> Baseline | None:
        replay = self.options["replay"]
        stubs = self.options["stubs"]
        if not (self._replays or stubs):
            return None
        option = argument("replay" if self._replays else "stubs")
        if not self.plan.has_app:
            raise InputError(f"{option} needs an application, and none is run.")
        if self._replays and not isinstance(replay, bool):
            return Baseline(as_experiment(replay, self.folder))
        if not (self._replays or any(stub.recorded for stub in stubs)):
            return None
        if baseline is None:
            raise InputError(f"{option} needs {argument('baseline')}, to take its answers from.")
        return Baseline(baseline)

    @property
    def _replays(self) -> bool:
        return self.options["replay"] not in (None, False)

    def _reviewer(self) -> Reviewer | None:
        on_interrupt = self.options["on_interrupt"]
        if isinstance(on_interrupt, str):
            self.plan.check_decisions(on_interrupt)
        return None if on_interrupt is None else Reviewer(on_interrupt)

    def _reply_cache(self) -> ReplyCache | None:
        cache = self.options["cache"]
        if cache is True:
            return SQLiteCache(self.folder)
        return None if cache is False else cache

    @asynccontextmanager
    async def opened(
        self, budget: Budget | None, progress: Progress, runs_open: int = 1
    ) -> AsyncIterator[OpenRun]:
        """The experiment is running inside this block, and gets its last state at the end.

        Args:
            runs_open: How many runs are open together, this one included.
        """
        options = self.options
        runner = Runner(
            self.app, self.plan.evaluators, options["evaluator_timeout"], setup=self.setup
        )
        if provider := options["tracer_provider"]:
            runner.tracer_provider = NamedProvider(provider)
        runner.replays = self._replays
        runner.stubs = options["stubs"]
        runner.has_repeats = self.plan.repeats > 1
        runner.has_used_resources = self.app is None and self.plan.outputs_rest_on_resources
        for model in self._batch_models:
            await in_thread(check_server, model)
        ray = None
        if options["executor"] == "ray":
            ray = await on_shared_loop(RayRunner.start(runner, options["workers"], runs_open))
        executor = ray or runner
        runner.blocked_loop = self._blocked_loop
        store, project, is_resumed = await in_thread(self._open)
        tracker = await in_thread(self._batch_tracker, store, project)
        if trace := options["trace"]:
            client = Client() if trace is True else trace
            runner.trace_to = (client, project.name)
        saver = Saver(
            store,
            project,
            executor.metric,
            runner.stop,
            max_trace_bytes=options["max_trace_bytes"],
            may_replace=is_resumed or tracker is not None,
            progress=progress,
        )
        experiment = Experiment(store, project.id)
        amender = Amender(experiment, runner.evaluators, executor.late_strays, saver.save_again)
        state: State = "stopped"  # unless it gets to the end
        with closing(ray) if ray else runner.watching():
            try:
                resumed = None
                if is_resumed:
                    resumed = Experiment(await in_thread(Store, store.folder), project.id)
                async with saver:
                    yield OpenRun(
                        plan=self.plan,
                        runner=runner,
                        scheduler=BatchRunner(runner, executor, tracker) if tracker else executor,
                        saver=saver,
                        scope=Scope(self.cache, budget),
                        experiment=experiment,
                        resumed=resumed,
                        concurrency=options["concurrency"],
                        in_flight=options["concurrency"] * (ray.workers if ray else 1),
                        recorded=self._recorded,
                    )
                if not saver.unsaved:
                    await amender.amend()
                if self.setup and self.app and not (ray or is_resumed or runner.has_used_resources):
                    await in_thread(store.projects.amend_plan, project.id, uses_resources=False)
                state = "stopped" if runner.stopped else "finished"
                if tracker and state == "finished":
                    await in_thread(tracker.forget_collected)
            finally:
                with suppress(sqlite3.Error):  # a failing disk has stopped the run already
                    await in_thread(store.projects.end, project, state, runner.stopped)
            if not runner.stopped:
                with suppress(sqlite3.Error):  # It is kept so that a list of runs opens at once.
                    await in_thread(experiment._overview)
                await amender.amend()  # for a step that came in the meantime
        if runner.stopped:
            experiment._keep_stop(runner.stopped, saver.unsaved)
            _logger.warning("%s stopped early. %s", project.name, runner.stopped.message)

    def stored(self) -> Experiment | None:
        """The experiment that it would resume, if there is one."""
        if not self.options["resume"]:
            return None
        try:
            store = Store(self.folder, create=False)
        except NotFoundError:
            return None
        project = self._resumed(store)
        return Experiment(store, project.id) if project else None

    def _open(self) -> tuple[Store, Project, bool]:
        """The store, the experiment marked as running, and whether it was there before."""
        store = Store(self.folder)
        if self.options["resume"] and (project := self._resumed(store)):
            return store, self.plan.reopen(store, project), True
        return store, self.plan.start(store, self.options["name"]), False

    def _batch_tracker(self, store: Store, project: Project) -> BatchTracker | None:
        is_batch = self.options["batch"]
        if is_batch is None:
            is_batch = StoredBatches.has_any(store.folder, project.id)
        return BatchTracker(StoredBatches(store.folder, project.id)) if is_batch else None

    def _resumed(self, store: Store) -> Project | None:
        force = self.options["resume"] == "force"
        return self.plan.resumed(store, self.options["name"], force=force)
