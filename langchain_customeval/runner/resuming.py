"""Whether an experiment can be resumed, and what is left to do for each of its rows."""

from dataclasses import replace
from typing import Any

from langchain_customeval.core.row import Row
from langchain_customeval.core.spec_changes import changes
from langchain_customeval.core.wording import argument
from langchain_customeval.evaluators.combine import Combined
from langchain_customeval.failures import APPLICATION_KINDS, InputError
from langchain_customeval.runner.runner import Job
from langchain_customeval.runner.work_tree import edited_since
from langchain_customeval.store.projects import RunPlan


def check_resumable(name: str, before: RunPlan | None, now: RunPlan, *, force: bool) -> None:
    """Refuse a plan that is seen to differ.

    Args:
        force: Whether to accept another application or other evaluators.
    """
    if before is None:
        raise InputError(f"{name!r} was not made by evaluate, so it cannot be resumed.")
    for part in ("repeats", "application", "data"):
        if getattr(before, part) != getattr(now, part):
            raise InputError(
                f"Cannot resume {name!r}: its {part} changed. Give the run a new name."
            )
    changed = changed_evaluators(before, now)
    if before.app is not None:
        changed += changes(before.app, now.app, "the application")
    if before.work_tree and not force:
        changed += [f"{name} changed" for name in edited_since(before.work_tree)]
    if changed and not force:
        raise InputError(
            f"Cannot resume {name!r}, as its evaluators or its application changed: "
            f"{'; '.join(changed)}. Give the run a new name or, to keep the outputs that it "
            f"has, pass {argument('resume', 'force')}."
        )


def changed_evaluators(before: RunPlan, now: RunPlan) -> list[str]:
    """Each difference between the evaluators of two plans, in words."""
    old = _specs_by_key(before)
    new = _specs_by_key(now)
    found = [f"{key} is gone" for key in old if key not in new]
    found += [f"{key} is new" for key in new if key not in old]
    for key in old:
        if old[key] and new.get(key):
            found += [f"{key}: {change}" for change in changes(old[key], new[key])]
    return found


def _specs_by_key(plan: RunPlan) -> dict[str, Any]:
    # A function that has run shows its own keys, each of which replaces the one that was guessed.
    return {metric.get("replaces") or metric["key"]: metric.get("spec") for metric in plan.metrics}


def remaining_job(row: Row, evaluators: Combined, *, has_app: bool, has_setup: bool) -> Job | None:
    """What is missing or failed in a stored row. None where it is done."""
    errors = {key: score.error for key, score in row.scores.items() if score.error}
    failed = set(errors)
    has_crashed = row.error or any(error.kind in APPLICATION_KINDS for error in errors.values())
    if has_app:
        # The resources that the application worked on are gone, and only judges do without them.
        needs_resources = has_setup and (not row.scores or not failed <= _judge_keys(evaluators))
        if has_crashed or needs_resources or row.case()._interruption:
            return Job(replace(row, scores={}), call_app=True)
    if not row.scores:
        return Job(replace(row, scores={}), call_app=False)
    if has_crashed or not failed:
        return None
    kept = {key: score for key, score in row.scores.items() if key not in failed}
    return Job(replace(row, scores=kept), call_app=False, members=_givers_of(failed, evaluators))


def _judge_keys(evaluators: Combined) -> set[str]:
    judges = [member for member in evaluators.members if member.calls_judge]
    return {key for judge in judges for key in judge.feedback_keys}


def _givers_of(keys: set[str], evaluators: Combined) -> tuple[int, ...]:
    """The positions of the evaluators that give these keys."""
    keys_by_member = [set(member.feedback_keys) for member in evaluators.members]
    if not keys <= set().union(*keys_by_member):
        # A function that names its keys as it runs may not have shown the failed one yet.
        return tuple(range(len(keys_by_member)))
    return tuple(index for index, own_keys in enumerate(keys_by_member) if own_keys & keys)
