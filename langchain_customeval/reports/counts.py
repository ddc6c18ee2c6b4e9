"""A metric's rows as a page counts them: one that has not had its turn is no failure."""

from dataclasses import dataclass

from langchain_customeval.failures import ErrorKind
from langchain_customeval.reports.tables import Json, not_applicable

WAITING_KINDS = (ErrorKind.NOT_EVALUATED.value, ErrorKind.PENDING.value)
"""While an experiment runs, a row with one of these has yet to be graded."""


@dataclass(frozen=True)
class Counts:
    """`failures` has the unscored rows by their reason, and `text` every count in words."""

    failures: dict[str, int]
    text: str

    @property
    def unscored(self) -> int:
        return sum(self.failures.values())


def counts_of(summary: Json, overview: Json) -> Counts:
    reasons = dict(summary["reasons"])
    waiting = 0
    not_run = 0
    if overview["state"] == "running":
        waiting = sum(reasons.pop(kind, 0) for kind in WAITING_KINDS)
    elif not_run := overview["not_run"]:
        reasons[ErrorKind.NOT_EVALUATED.value] -= not_run
    failures = {kind: count for kind, count in reasons.items() if count}
    counts = {
        "scored": summary["scored"],
        "with a label": summary["label_only"],
        "unscored": sum(failures.values()),
        "not applicable": not_applicable(summary),
        "waiting": waiting,
        "not run": not_run,
    }
    always = ("unscored",) if summary["label_only"] else ("scored", "unscored")
    parts = [f"{count:,} {name}" for name, count in counts.items() if count or name in always]
    return Counts(failures, ", ".join(parts))
