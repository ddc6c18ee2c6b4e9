"""How each metric changed from one experiment to another, and the verdict on that."""

import math
from dataclasses import dataclass, replace

import numpy as np

from langchain_customeval.datasets.dataset import Identities
from langchain_customeval.failures import InputError
from langchain_customeval.reports.formats import counted, one_line
from langchain_customeval.results.classification import figure_columns
from langchain_customeval.results.comparability import (
    evaluator_changes,
    flaws,
    how_to_regrade,
    planned_the_same,
    rewritten_examples,
    unknown_evaluator_note,
)
from langchain_customeval.results.grid import Grid, numbered
from langchain_customeval.results.slices import By, paired_slices
from langchain_customeval.results.stored import StoredExperiment
from langchain_customeval.stats.columns import Mask
from langchain_customeval.stats.gates import Change, compare_columns
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.stats.pairing import Pairing
from langchain_customeval.stats.verdicts import Verdict, overall

EXAMPLES_NAMED = 5


@dataclass(frozen=True)
class Changes:
    """`flaws` keep the candidate from passing, whatever the scores. `notes` do not."""

    verdict: Verdict
    metrics: dict[str, Change]
    notes: list[str]
    flaws: list[str]
    pairing: Pairing
    grids: tuple[Grid, Grid]


def check_margin(margin: float) -> None:
    if not 0 <= margin < math.inf:
        raise InputError(f"The margin must be 0 or more, not {margin}.")


def find_changes(
    baseline: StoredExperiment,
    old: Grid,
    new: Grid,
    margin: float,
    cluster: str | None,
    by: By | None,
) -> Changes:
    """`old` has the baseline's rows, or some of them."""
    found_flaws = flaws(old, new)
    if rewritten := rewritten_examples(old, new):
        found_flaws.append(
            f"{counted(len(rewritten), 'example')} changed in input, reference or context under "
            f"the same id, such as {min(rewritten)!r}. Make a new baseline on the new data."
        )
    cluster = cluster or new.project.cluster or old.project.cluster
    if new.not_needed and cluster != new.project.cluster:
        raise InputError(
            f"{new.project.name} stopped early, and did not draw its rows by {cluster!r}. Resume "
            "it to compare by that column."
        )
    pairing, notes = _pair(old, new, cluster, rewritten)
    slices = paired_slices(old, new, pairing.baseline, pairing.candidate, by)
    pairing = replace(pairing, slices=slices, twins=new.twins_in(old))
    changes = _changes(baseline, old, new, pairing, margin, notes)
    if not any(change.verdict for change in changes.values()):
        notes.append("No metric could be gated: none has scores and a known direction.")
    verdicts = [change.verdict for change in changes.values()]
    if found_flaws:
        verdicts.append("inconclusive")
    return Changes(overall(verdicts), changes, notes, found_flaws, pairing, (old, new))


def _changes(
    baseline: StoredExperiment,
    old: Grid,
    new: Grid,
    pairing: Pairing,
    margin: float,
    notes: list[str],
) -> dict[str, Change]:
    """Each of the baseline's metrics. Remarks on their evaluators are added to `notes`."""
    changes: dict[str, Change] = {}
    comparable = []
    for key, metric in old.metrics.items():
        is_gated = metric.higher_is_better is not None
        unsettled = Change(key, "inconclusive" if is_gated else None, "", metric.higher_is_better)
        if key not in new.metrics:
            notes.append(f"The candidate has no metric {key}.")
            changes[key] = replace(unsettled, reason="The candidate was not graded on it.")
        elif changed := evaluator_changes(metric, new.metrics[key]):
            notes.append(f"The evaluators of {key} differ: {'; '.join(changed)}.")
            reason = f"Its evaluator changed. {how_to_regrade(baseline)}"
            changes[key] = replace(unsettled, reason=reason)
        else:
            if note := unknown_evaluator_note(metric, new.metrics[key]):
                notes.append(note)
            comparable.append((old.column(key), new.column(key)))
            if metric.has_classes:
                comparable += figure_columns(old, new, key, _in_both(old, new, key, pairing))
    for change in compare_columns(comparable, pairing, margin):
        changes[change.key] = _naming_examples(change, new, pairing)
    for key in new.metrics:
        if key in old.metrics:
            continue
        notes.append(f"The baseline has no metric {key}, so it is not compared.")
        if new.metrics[key].has_rule and (new.not_needed or not new.column(key).is_clean):
            reason = "It is a new rule, and not every row is seen to keep it. "
            reason += how_to_regrade(baseline)
            changes[key] = Change(key, "inconclusive", reason, new.metrics[key].higher_is_better)
    order = dict.fromkeys([*old.metrics, *new.metrics, *changes])
    return {key: changes[key] for key in order if key in changes}


def _in_both(old: Grid, new: Grid, key: str, pairing: Pairing) -> tuple[Mask, Mask]:
    """For each side, the rows that take part in the comparison of a metric."""
    is_scored = old.column(key).scored
    is_counted = new.column(key).counted
    shared = np.intersect1d(pairing.baseline[is_scored], pairing.candidate[is_counted])
    return np.isin(pairing.baseline, shared) & is_scored, np.isin(pairing.candidate, shared)


def _naming_examples(change: Change, new: Grid, pairing: Pairing) -> Change:
    reason = change.reason
    lists = {
        "Newly breached on": change.newly_breached,
        "It broke in every repeat of": change.broke,
    }
    for words, examples in lists.items():
        if examples and change.key in new.metrics:
            rows = np.flatnonzero(np.isin(pairing.candidate, examples[:EXAMPLES_NAMED]))
            names = example_names(new, {new.examples[row] for row in rows})
            return replace(
                change,
                reason=f"{reason} {words} {counted(len(examples), 'example')}, such as {names}.",
            )
    return change


def example_names(grid: Grid, examples: set[str]) -> str:
    """An example's own id, or else the start of its input."""
    names = []
    for row in grid.first_rows(examples):
        text = row.texts()["input"] if Identities.is_hashed(row.example) else None
        names.append(repr(one_line(text, 40) if text else row.example))
    return ", ".join(names)


def _data_sets_differ(old: Grid, new: Grid, *, lost: int, added: int) -> bool:
    """The examples that a run has not reached are in its data set all the same."""
    if planned_the_same(old, new):
        return False
    old_plan, new_plan = old.project.plan, new.project.plan
    if old_plan and new_plan and old_plan.examples and new_plan.examples and not old.not_needed:
        return bool(lost or added)
    return lost > new.missing or added > old.missing


def _pair(
    old: Grid, new: Grid, cluster: str | None, rewritten: set[str]
) -> tuple[Pairing, list[str]]:
    old_examples, new_examples = _example_numbers(old, new)
    in_old = int(old_examples.max(initial=-1)) + 1
    in_either = max(in_old, int(new_examples.max(initial=-1)) + 1)
    # Rows that neither run reached could hide a drop too.
    repeats = old.project.plan.repeats if old.project.plan else 1
    count = in_either + min(old.missing, new.not_run) // repeats
    is_in_new = np.bincount(new_examples, minlength=count) > 0

    expected = np.ones(count, dtype=bool)
    if not old.missing:  # then these examples are new, and the baseline never lacked them
        expected[in_old:] = False
    if new.not_needed:
        expected &= is_in_new
    clusters = None
    if cluster:
        clusters = np.zeros(count, dtype=np.int64)
        clusters[new_examples] = new.cluster_numbers(cluster)
    is_rewritten = np.zeros(count, dtype=bool)
    if rewritten:
        is_rewritten[new_examples] = [example in rewritten for example in new.examples]

    lost = in_old - int(is_in_new[:in_old].sum())
    notes = _notes_on_rows(old, new, lost=lost, added=in_either - in_old)
    return Pairing(old_examples, new_examples, expected, clusters, is_rewritten), notes


def _example_numbers(old: Grid, new: Grid) -> tuple[Integers, Integers]:
    """The example of each row on both sides, numbered from 0 with the baseline's first."""
    if old.examples == new.examples and old.repeats is None:  # the usual case needs no look-ups
        numbers = np.arange(len(old.examples))
        return numbers, numbers
    known: dict[str, int] = {}
    return numbered(old.examples, known), numbered(new.examples, known)


def _notes_on_rows(old: Grid, new: Grid, *, lost: int, added: int) -> list[str]:
    if new.not_needed:
        return [
            f"The candidate stopped early, after {len(new.numbers):,} of "
            f"{len(new.numbers) + new.not_needed:,} rows in a random order. The figures are about "
            "those rows."
        ]
    if not _data_sets_differ(old, new, lost=lost, added=added):
        return []
    note = (
        f"The data sets differ: {lost:,} examples are only in the baseline, and {added:,} only in "
        "the candidate."
    )
    if lost:
        note += " If you removed or edited them on purpose, make a new baseline."
    return [note]
