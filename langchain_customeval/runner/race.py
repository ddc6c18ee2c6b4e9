"""Running several variants on the same rows, and dropping those that are settled to be behind."""

from collections.abc import Mapping
from contextlib import AsyncExitStack

from langchain_customeval._support.threads import in_thread
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.grid import numbered
from langchain_customeval.runner.options import RunOptions
from langchain_customeval.runner.progress import progress_display
from langchain_customeval.runner.run import OpenRun, Run, budget_of
from langchain_customeval.runner.runner import Runner
from langchain_customeval.runner.waves import PendingRows, Waves
from langchain_customeval.stats.ranking import Standings


async def race(runs: Mapping[str, Run], key: str, options: RunOptions) -> dict[str, Experiment]:
    """The variants take turns, so that `concurrency` and `max_cost` hold for them together."""
    budget = budget_of(options)
    experiments: dict[str, Experiment] = {}
    active: dict[str, OpenRun] = {}
    settled = await in_thread(still_settled, runs, key, options)
    with progress_display(options["progress"]) as progress:
        async with AsyncExitStack() as stack:
            for name, run in runs.items():
                if name in settled:
                    experiments[name] = settled[name]
                    continue
                opened = await stack.enter_async_context(run.opened(budget, progress, len(runs)))
                active[name] = opened
                experiments[name] = opened.experiment
            if options["stop_early"]:
                await _in_waves(active, key, options["seed"])
            else:
                await _in_full(active)
            _share_stop([opened.runner for opened in active.values()])
    return experiments


def _share_stop(runners: list[Runner]) -> None:
    """What stops one variant, such as the budget or a bad key, leaves the others unfinished."""
    causes = [runner.stopped for runner in runners if runner.stopped]
    if causes:
        for runner in runners:
            runner.stop(causes[0])


def still_settled(runs: Mapping[str, Run], key: str, options: RunOptions) -> dict[str, Experiment]:
    """The variants of a resumed sweep that need no more rows."""
    stored: dict[str, Experiment] = {}
    for name, run in runs.items():
        experiment = run.stored()  # which also refuses a variant that has changed
        if experiment is not None:
            stored[name] = experiment
    if not options["stop_early"] or options["resume"] == "force":
        return {}
    rival_ids = [experiment.id for experiment in stored.values()]
    behind: dict[str, Experiment] = {}
    winners: dict[str, Experiment] = {}
    for name, experiment in stored.items():
        sampling = experiment._project.sampling
        if sampling is None:
            continue
        if sampling.is_behind(key, rival_ids):
            behind[name] = experiment
        elif sampling.key == key and not sampling.behind:
            winners[name] = experiment
    # An earlier winner must run on if any other variant is still in the race.
    return behind | winners if len(behind) == len(runs) - 1 else behind


async def _in_full(active: dict[str, OpenRun]) -> None:
    """Each variant that gets to its end leaves `active`."""
    for name, opened in list(active.items()):
        await opened.run_rows(opened.plan.rows())
        if opened.runner.stopped:
            return
        del active[name]


async def _in_waves(active: dict[str, OpenRun], key: str, seed: int) -> None:
    """Each variant that is settled leaves `active`."""
    if not active:
        return
    pending = {name: await in_thread(PendingRows, opened.plan) for name, opened in active.items()}
    first_name, first = next(iter(active.items()))
    waves = await in_thread(Waves, first.plan, pending[first_name], seed)
    while active:
        numbers = waves.next(first.in_flight)
        for name, opened in active.items():
            await opened.run_rows(pending[name].take(numbers))
            if opened.runner.stopped:
                return
        if waves.are_over:
            return
        await in_thread(_drop_settled, active, key, waves)


def _drop_settled(active: dict[str, OpenRun], key: str, waves: Waves) -> None:
    names = list(active)
    grids = [opened.as_if_settled(waves.sampling) for opened in active.values()]
    # A resumed run may hold rows from further on, which not all variants have.
    if any(len(grid.numbers) != waves.done or key not in grid.metrics for grid in grids):
        return
    example_numbers: dict[str, int] = {}
    examples = [numbered(grid.examples, example_numbers) for grid in grids]
    standings = Standings([grid.column(key) for grid in grids], examples, len(example_numbers))
    assert grids[0].draws is not None
    draws = grids[0].draws.of_examples(examples[0], len(example_numbers))
    for index, name in enumerate(names):
        rival = standings.beaten_by(index, draws)
        if rival is not None:
            reason = f"It was settled to be behind {names[rival]} on {key}."
            dropped = {"reason": reason, "key": key, "behind": grids[rival].project.id}
            active.pop(name).settle(waves.sampling.model_copy(update=dropped))
    # A rule is kept only if every row keeps it, so the winner then runs to the end.
    has_rule = any(metric.has_rule for metric in grids[0].metrics.values())
    if len(active) == 1 and not has_rule:
        _, winner = active.popitem()
        reason = f"It was settled to be the best on {key}."
        winner.settle(waves.sampling.model_copy(update={"reason": reason, "key": key}))
