"""What changed between two experiments: in how they were run, and on an example."""

from dataclasses import dataclass

from langchain_customeval.core.row import Row

LISTS = {
    "breach": "New breach",
    "worse": "Got worse",
    "unscored": "Unscored",
    "relabelled": "Label changed",
    "better": "Got better",
}
"""The lists of examples that a comparison has for each metric, in order, with their titles."""
UNDIRECTED_LISTS = LISTS | {"worse": "Went down", "better": "Went up"}


@dataclass(frozen=True)
class Difference:
    """One thing about how two experiments were run, such as the model. None is not known."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Setups:
    """`notes` are further differences, in sentences."""

    compared: list[Difference]
    notes: list[str]

    @property
    def changed(self) -> list[Difference]:
        return [one for one in self.compared if one.before != one.after]

    @property
    def same(self) -> list[str]:
        return [one.name for one in self.compared if one.before == one.after is not None]

    @property
    def unknown(self) -> list[str]:
        return [one.name for one in self.compared if one.before is None and one.after is None]


@dataclass(frozen=True)
class Repeats:
    """One experiment's rows of an example.

    Attributes:
        mean: As the comparison takes it, with a crash as the worst score. None without a score.
    """

    rows: list[Row]
    mean: float | None
    best: Row
    worst: Row


@dataclass(frozen=True)
class ChangedExample:
    """`before` is None where the baseline lacks the example, or the metric."""

    before: Repeats | None
    after: Repeats
    is_better: bool

    @property
    def old(self) -> Row | None:
        """With `new`, a row of each side, chosen to show the change in its true direction."""
        if self.before is None:
            return None
        return self.before.worst if self.is_better else self.before.best

    @property
    def new(self) -> Row:
        return self.after.best if self.is_better else self.after.worst
