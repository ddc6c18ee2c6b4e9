"""The random samples in which rows are labelled.

A sample is an order of the examples, which follows from its name. So a label need only store that
name for any experiment, in any store, to tell which other rows were drawn with it.
"""

import hashlib
import random
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from langchain_customeval.failures import InputError
from langchain_customeval.results.grid import Grid
from langchain_customeval.stats.columns import Mask
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.store.label_migration import EARLIER_SAMPLE

SHARED = "shared"
"""The name of the sample that is drawn unless another is named."""
MOST_MISSING = 0.2
"""The share of a sample's rows that may lack a label."""
_orders: WeakKeyDictionary[Grid, dict[str, Integers]] = WeakKeyDictionary()


def labellable(grid: Grid, key: str | None) -> Mask:
    """The rows that a person could give a verdict on, for a metric or any other criterion."""
    return grid.column(key).labellable if key in grid.metrics and key else ~grid.crashed


def in_order(grid: Grid, sample: str, key: str | None = None) -> Integers:
    """The numbers of the rows that can be labelled, in the order in which a sample draws them."""
    if not sample.strip():
        raise InputError("A sample's name cannot be blank.")
    orders = _orders.setdefault(grid, {})
    if sample not in orders:
        orders[sample] = np.argsort(_lots(grid, sample), kind="stable")
    order = orders[sample]
    return grid.numbers[order[labellable(grid, key)[order]]]


def _lots(grid: Grid, sample: str) -> np.ndarray:
    """A random number for each row, which stays as other rows arrive, move or crash."""
    if sample.startswith(EARLIER_SAMPLE):
        seed = random.Random(sample.removeprefix(EARLIER_SAMPLE)).getrandbits(64)
        count = int(grid.numbers.max(initial=0)) + 1
        return np.random.default_rng(seed).random(count)[grid.numbers]
    repeats: Counter[str] = Counter()
    lots = bytearray()
    for example in grid.examples:
        repeats[example] += 1
        name = f"{sample}\n{example}\n{repeats[example]}".encode(errors="replace")
        lots += hashlib.blake2b(name, digest_size=8).digest()
    return np.frombuffer(lots, "<u8")


def is_nearly_whole(labelled: Mask) -> bool:
    """Whether few enough of these rows lack a label."""
    return bool(np.sum(~labelled) <= MOST_MISSING * len(labelled))


@dataclass(frozen=True)
class Drawn:
    """The rows that are in a random sample.

    Attributes:
        rows: For each row, whether it is in one, with or without a label.
        has_gaps: Whether some labels are left out, as too many rows drawn before them have none.
    """

    rows: Mask
    has_gaps: bool = False


def drawn(
    grid: Grid, key: str, labelled: Mask, samples: Mapping[str, Collection[Collection[int]]]
) -> Drawn:
    """The rows of each sample, up to its last label that leaves no more than a fifth missing.

    Args:
        labelled: For each row, whether it has a label, drawn in a sample or not.
        samples: By a sample's name, the numbers of the rows that each of its labels holds for.
    """
    rows = np.zeros(len(labelled), dtype=bool)
    has_gaps = False
    for sample, labels in samples.items():
        numbers = in_order(grid, sample, key)
        order = np.searchsorted(grid.numbers, numbers)
        places = np.full(int(grid.numbers.max()) + 1, len(order))
        places[numbers] = np.arange(len(order))
        missing = np.cumsum(~labelled[order])
        # A label was drawn with the first of the repeats that it holds for.
        firsts = {int(places[list(holders)].min()) for holders in labels} - {len(order)}
        last = max((at for at in firsts if missing[at] <= MOST_MISSING * (at + 1)), default=-1)
        rows[order[: last + 1]] = True
        has_gaps |= last < max(firsts, default=-1) and not sample.startswith(EARLIER_SAMPLE)
    return Drawn(rows, has_gaps)
