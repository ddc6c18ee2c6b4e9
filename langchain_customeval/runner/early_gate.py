"""Running only until the verdict of the full run is settled."""

from langchain_customeval._support.threads import in_thread
from langchain_customeval.failures import InputError
from langchain_customeval.results.decision import Demands
from langchain_customeval.runner.plan import Plan
from langchain_customeval.runner.run import OpenRun
from langchain_customeval.runner.waves import PendingRows, Waves, check_whole
from langchain_customeval.stats.verdicts import overall

_REASONS = {
    "fail": "It was settled as a fail.",
    # A sample bounds a mean, but cannot rule out one bad row.
    "pass": "It was settled as a pass on its scores. A skipped row may still crash or go unscored.",
}


class EarlyGate:
    """After each wave it asks what the verdict would be, were the run to stop there."""

    def __init__(self, plan: Plan, demands: Demands, seed: int) -> None:
        if demands.baseline is None and not demands.thresholds:
            raise InputError("To stop early, a run needs a baseline or thresholds to settle.")
        check_whole(plan)
        self._demands = demands
        self._seed = seed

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
        demands = self._demands
        sampling = waves.sampling.model_copy(update={"margin": demands.margin})
        grid = opened.as_if_settled(sampling)
        # A resumed run may hold rows from further on, which were not drawn at random.
        if len(grid.numbers) != waves.done:
            return False
        verdict = overall(
            part.verdict for part in (demands.gate(grid), demands.changes(grid)) if part
        )
        if verdict == "inconclusive":
            return False
        opened.settle(sampling.model_copy(update={"reason": _REASONS[verdict]}))
        return True
