"""Running only until the verdict of the full run is settled."""

from langchain_customeval._support.threads import in_thread
from langchain_customeval.failures import InputError
from langchain_customeval.results.changes import check_margin, find_changes
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.load import as_experiment
from langchain_customeval.results.thresholds import check_thresholds, metric_key
from langchain_customeval.runner.options import GateOptions
from langchain_customeval.runner.plan import Plan
from langchain_customeval.runner.run import OpenRun
from langchain_customeval.runner.waves import PendingRows, Waves, check_whole
from langchain_customeval.stats.verdicts import Verdict, overall

_REASONS = {
    "fail": "It was settled as a fail.",
    # A sample bounds a mean, but cannot rule out one bad row.
    "pass": "It was settled as a pass on its scores. A skipped row may still crash or go unscored.",
}


class EarlyGate:
    """After each wave it asks what `compare` and `check` would say, were the run to stop there."""

    def __init__(self, options: GateOptions) -> None:
        baseline = options["baseline"]
        self.baseline = None if baseline is None else as_experiment(baseline, options["store"])
        self._thresholds = options["thresholds"] or {}
        self._margin = options["margin"]
        self._seed = options["seed"]
        if self.baseline is None and not self._thresholds:
            raise InputError("To stop early, a run needs a baseline or thresholds to settle.")
        check_margin(self._margin)

    def check(self, plan: Plan) -> None:
        """Refuse what is wrong before any call is made."""
        check_whole(plan)
        plan.check_thresholds(self._thresholds)

    async def run(self, opened: OpenRun) -> None:
        pending = await in_thread(PendingRows, opened.plan)
        waves = await in_thread(Waves, opened.plan, pending, self._seed)
        while True:
            await opened.run_rows(pending.take(waves.next(opened.in_flight)))
            if opened.runner.stopped or waves.are_over:
                return
            if await in_thread(self._settle, opened, waves):
                return

    def _settle(self, opened: OpenRun, waves: Waves) -> bool:
        """Returns whether the verdict is settled, and if so stores that."""
        sampling = waves.sampling.model_copy(update={"margin": self._margin})
        grid = opened.as_if_settled(sampling)
        # A resumed run may hold rows from further on, which were not drawn at random.
        if len(grid.numbers) != waves.done:
            return False
        verdict = self._verdict(grid)
        if verdict == "inconclusive":
            return False
        opened.settle(sampling.model_copy(update={"reason": _REASONS[verdict]}))
        return True

    def _verdict(self, grid: Grid) -> Verdict:
        verdicts: list[Verdict] = []
        if any(metric_key(name) not in grid.metrics for name in self._thresholds):
            verdicts.append("inconclusive")  # A function may not have shown that key yet.
        elif self._thresholds:
            verdicts.append(check_thresholds(grid, self._thresholds).verdict)
        if self.baseline is not None:
            verdicts.append(find_changes(self.baseline, grid, self._margin, None).verdict)
        return overall(verdicts)
