"""Whether two experiments were measured in the same way."""

import shlex

from langchain_customeval.core.metric import Metric
from langchain_customeval.core.spec_changes import changes, unknown_parts
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.sampling import question
from langchain_customeval.results.stored import StoredExperiment


def evaluator_changes(old: Metric, new: Metric) -> list[str]:
    """What is seen to differ between the evaluators of one key, in words."""
    if old.spec is None or new.spec is None:
        return []
    found = changes(old.spec, new.spec)
    for name in ("higher_is_better", "bounds"):
        if (before := getattr(old, name)) != (now := getattr(new, name)):
            found.append(f"{name} was {before} and is {now}")
    return found


def unknown_evaluator_note(old: Metric, new: Metric) -> str | None:
    """What to say where it cannot be told whether the evaluators are the same."""
    note = f"It is not known whether the same evaluator gave both {old.key} scores"
    if old.spec is None or new.spec is None:
        return f"{note}."
    parts = dict.fromkeys([*unknown_parts(old.spec), *unknown_parts(new.spec)])
    return f"{note}: {', '.join(parts)} cannot be described." if parts else None


def how_to_regrade(baseline: StoredExperiment) -> str:
    source = shlex.quote(baseline.source)
    save = f" --save {source}" if baseline.path else ""
    return (
        f"Regrade the baseline with `customeval run SUITE --regrade {source}{save}`, "
        f"`customeval score {source} -e EVALUATOR` or "
        f"`evaluate(None, load_experiment({baseline.source!r}), evaluators)`; compare with that."
    )


def planned_the_same(old: Grid, new: Grid) -> bool:
    """Whether both runs set out on the same examples, however many of them they reached."""
    old_plan, new_plan = old.project.plan, new.project.plan
    if old_plan is None or new_plan is None:
        return False
    return bool(old_plan.examples) and old_plan.examples == new_plan.examples


def _lacks_other_examples(baseline: Grid, candidate: Grid) -> bool:
    """Whether the rows that an early stop left out may not be the baseline's."""
    sampling = candidate.project.sampling
    if sampling is None or planned_the_same(baseline, candidate):
        return False
    return baseline.questions != sampling.questions


def rewritten_examples(old: Grid, new: Grid) -> set[str]:
    """The examples that have another input, reference or context under the same id."""
    if planned_the_same(old, new):
        return set()
    shared = set(old.examples) & set(new.examples)
    before = {row.example: question(row, app_ran=row.app_ran) for row in old.first_rows(shared)}
    rewritten = set()
    for row in new.first_rows(shared):
        asked, context = question(row, app_ran=row.app_ran)
        was_asked, had_context = before[row.example]
        if asked != was_asked or (None not in (context, had_context) and context != had_context):
            rewritten.add(row.example)
    return rewritten


def flaws(baseline: Grid, candidate: Grid) -> list[str]:
    """Why these two cannot earn a pass, whatever their scores."""
    found = [
        f"The {side} is unfinished: {grid.not_run:,} of its rows have not been run."
        for side, grid in (("baseline", baseline), ("candidate", candidate))
        if grid.not_run
    ]
    if candidate.not_needed and candidate.draws is None:
        found.append("The candidate stopped early. A part of it can pass only once it is resumed.")
    if baseline.not_needed:
        found.append(
            f"The baseline stopped early, without {baseline.not_needed:,} of its rows. Resume it "
            "to make it a baseline."
        )
    elif _lacks_other_examples(baseline, candidate):
        found.append(
            "The candidate stopped early, and its data set is not the baseline's. It can pass "
            "only on all rows: resume it."
        )
    crashed = baseline.crash_count
    if crashed > len(baseline.numbers) / 2:
        found.append(
            f"The baseline crashed on {crashed:,} of its {len(baseline.numbers):,} rows, so it "
            "cannot show a drop. Make a new one."
        )
    return found
