"""What the baseline recorded for each example and repeat."""

from typing import Any, NamedTuple

from langchain_customeval._support.codec import dumps
from langchain_customeval._support.secrets import MASK
from langchain_customeval._support.values import first_opaque
from langchain_customeval.core.row import Row
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.traces.trace import Step, Trace


class Earlier(NamedTuple):
    """One row of the baseline.

    Attributes:
        replies: Those of its judges and its simulated user, by cache key.
    """

    trace: Trace
    replies: dict[str, dict[str, Any]]

    def is_intact(self, step: Step) -> bool:
        """Whether the step ended well, and was stored as it was."""
        parts = [step.inputs, step.outputs, step.exchange]
        if step.status != "done" or step.hidden or first_opaque(parts[1:]):
            return False
        return not (self.trace.masked and has_mask(parts))


def has_mask(value: Any) -> bool:
    return MASK.encode() in dumps(value)


class Baseline:
    """Reads one row at a time, as all the traces together may not fit in memory."""

    def __init__(self, experiment: Experiment) -> None:
        self._results = experiment.store.results
        self._project = experiment._project
        self._numbers = self._results.numbers_by_repeat(self._project)

    def of(self, row: Row) -> Earlier:
        """An empty one for a row that the baseline lacks."""
        number = self._numbers.get((row.example, row.repeat))
        if number is None:
            return Earlier(Trace(), {})
        [found] = self._results.rows(self._project, [number])
        return Earlier(found.recording or Trace(), found.replies or {})
