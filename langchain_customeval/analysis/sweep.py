"""Which of several variants is the best?"""

from collections.abc import Iterable, Mapping
from typing import Literal, Unpack, overload

from langchain_customeval._support.loops import run_sync
from langchain_customeval._support.signatures import inherit_arguments, with_defaults
from langchain_customeval.analysis.rank import Board, key_to_rank_by, rank
from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.wording import argument
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.failures import InputError
from langchain_customeval.results.load import as_experiment
from langchain_customeval.runner.digests import DataDigests
from langchain_customeval.runner.estimate import Estimate, estimate_run
from langchain_customeval.runner.evaluate import evaluate
from langchain_customeval.runner.options import (
    DataLike,
    RunOptions,
    SharedOptions,
    read_options,
)
from langchain_customeval.runner.plan import default_name
from langchain_customeval.runner.race import race, still_settled
from langchain_customeval.runner.run import Run, check_name_is_free, load_data
from langchain_customeval.runner.variants import SettingsGrid, Variant, Variants, read_variants
from langchain_customeval.runner.waves import check_whole


@overload
def sweep(
    variants: Variants,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    key: str | None = None,
    grid: SettingsGrid | None = None,
    dry_run: Literal[False] = False,
    stop_early: bool = True,
    **shared: Unpack[SharedOptions],
) -> Board: ...


@overload
def sweep(
    variants: Variants,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    key: str | None = None,
    grid: SettingsGrid | None = None,
    dry_run: Literal[True],
    stop_early: bool = True,
    **shared: Unpack[SharedOptions],
) -> Estimate: ...


def sweep(
    variants: Variants,
    data: DataLike,
    evaluators: Iterable[EvaluatorLike],
    *,
    key: str | None = None,
    grid: SettingsGrid | None = None,
    dry_run: bool = False,
    stop_early: bool = True,
    **shared: Unpack[SharedOptions],
) -> Board | Estimate:
    """Run several applications on the same rows, and drop those that are settled to be behind.

    Only `key` decides which are dropped. With a rule metric, the last one left runs all rows, so
    that no breach goes unseen. Each experiment's metadata has `sweep`, `variant` and its settings.
    To complete the dropped variants, resume with `stop_early=False`.

    The arguments that it shares with `evaluate` mean the same, unless described otherwise here.

    Args:
        variants: Applications by name, or a function that makes one from the settings in `grid`.
        key: The metric to rank by. It can be left out where there is only one.
        grid: Each setting's values: a list, or a dict that names them. Every combination is run.
        dry_run: Whether to call nothing, and return an `Estimate` for every variant on every row.
        name: The sweep's name. Each experiment is called "<name>-<variant>".
        concurrency: How many rows are in flight in each process, over all variants.
        resume: Whether to go on with the sweep of this name. "force" goes on although a variant or
            an evaluator has changed.
        max_cost: The most US dollars to spend on judges and a simulated user, over all variants.
        stop_early: Whether to drop a variant once it is settled to be behind. False runs every row.

    Returns:
        The leaderboard. With `dry_run=True`, an `Estimate` of the requests, tokens and cost.

    Raises:
        InputError: If there are fewer than 2 or more than 100 variants, `key` is needed or unknown,
            or for any reason for which `evaluate` raises it.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator
        >>> data = [{"input": "hi", "reference": "HI"}, {"input": "bye", "reference": "BYE"}]
        >>> apps = {"as is": lambda row: row["input"], "upper": lambda row: row["input"].upper()}
        >>> sweep(apps, data, [ExactMatchEvaluator()]).best
        'upper'
    """
    options: RunOptions = read_options(with_defaults(sweep, shared) | {"stop_early": stop_early})
    name = options["name"]
    resume = options["resume"]
    if resume and not name:
        raise InputError(
            f"{argument('resume', True)} needs the {argument('name')} of the sweep to resume."
        )
    evaluators = list(evaluators)
    combined = combine(evaluators)
    if key is not None:
        combined.check_keys([key])
    key = key_to_rank_by(combined.metrics, key)
    loaded = load_data(data, options.get("client"))
    name = name or default_name(loaded.name)
    if options["replay"] is True:
        raise InputError("A sweep has no baseline. Name the experiment to replay.")
    if options["replay"]:  # once, for all variants
        options["replay"] = as_experiment(options["replay"], options["store"])
    digests = DataDigests(loaded, with_predictions=False)
    runs = {}
    for variant in read_variants(variants, grid):
        own_options = _options_of(variant, name, options)
        run = Run(
            variant.app, loaded, evaluators, own_options, on_callers_loop=False, digests=digests
        )
        if stop_early:
            check_whole(run.plan)
        if not dry_run and not resume:
            check_name_is_free(own_options["name"], run.folder)
        runs[variant.name] = run
    if dry_run:
        return _estimate(runs, key, options)
    return rank(run_sync(race(runs, key, options)), key=key)


inherit_arguments(sweep, evaluate)


def _options_of(variant: Variant, sweep_name: str, options: RunOptions) -> RunOptions:
    metadata = {
        **(options["metadata"] or {}),
        **variant.settings,
        "sweep": sweep_name,
        "variant": variant.name,
    }
    return {**options, "name": f"{sweep_name}-{variant.name}", "metadata": metadata}


def _estimate(runs: Mapping[str, Run], key: str, options: RunOptions) -> Estimate:
    settled = still_settled(runs, key, options)
    total = Estimate(at_most=options["stop_early"])
    for name, run in runs.items():
        if name not in settled:
            estimate = run_sync(estimate_run(run))
            total.add(estimate)
            total.rows += estimate.rows
            total.unpriced = estimate.unpriced
    return total
