"""A stored row as LangSmith run trees, under new ids and times."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID, uuid5

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.records import as_record
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.core.tracing import EVALUATORS_PROJECT
from langchain_customeval.store.inbox import seconds
from langchain_customeval.store.store import Store
from langchain_customeval.traces.as_runs import child_runs
from langchain_customeval.traces.runs import runs_in
from langchain_customeval.traces.trace import Trace

Json = dict[str, Any]
_ROOT = UUID(int=0)
_COPIED = ("name", "run_type", "inputs", "outputs", "error", "extra", "tags")


def dotted_order(run_id: UUID, start_time: datetime, parent: Json | None) -> str:
    """LangSmith's sort key for a run: the time and the id of each run from the root down to it."""
    own = f"{start_time:%Y%m%dT%H%M%S%fZ}{run_id}"
    return f"{parent['dotted_order']}.{own}" if parent else own


@dataclass
class RunTrees:
    """Each tree is a list of runs, its root first."""

    store: Store
    project_id: UUID
    time: datetime

    def root_id(self, row: Row) -> UUID:
        return uuid5(self.project_id, str(row.number))

    def start_time(self, row: Row) -> datetime:
        return self.time + timedelta(microseconds=row.number)

    def of_application(self, row: Row, context: Any) -> list[Json]:
        """The row's own runs, or else one that stands for it with the row's steps below."""
        outputs = as_record(row.outputs, "output")
        if context is not None:
            outputs = {"context": context, **outputs}
        stand_in = {
            "name": "application",
            "inputs": as_record(row.inputs, "input"),
            "outputs": outputs,
            "error": row.error,
        }
        project = {"session_id": self.project_id}
        runs = self._stored(row.run_id) or self._stand_ins(stand_in, row.recording)
        tree = _moved(runs, self.root_id(row), self.start_time(row), project)
        tree[0]["end_time"] = self.start_time(row) + timedelta(seconds=row.latency or 0)
        return tree

    def of_judges(self, row: Row, scores: list[Score]) -> dict[str, list[Json]]:
        """By key: the evaluator's trace, or else one run made of a judge's prompt and reply."""
        # Scores that come from one reply keep its prompt only once.
        calls = (score.calls[0] for score in row.scores.values() if score.calls)
        prompts = {call.reply: call.prompt for call in calls if call.prompt is not None}
        trees = {}
        for score in scores:
            reply = score.calls[0].reply if score.calls else None
            has_prompt = bool(score.calls) and reply in prompts
            if not (score.trace_id or has_prompt):
                continue
            stand_in = {
                "name": score.key,
                "inputs": {"prompt": prompts.get(reply)},
                "outputs": {"reply": reply},
            }
            runs = self._stored(score.trace_id) or self._stand_ins(stand_in, None)
            root_id = uuid5(self.root_id(row), ascii(score.trace_id or (prompts[reply], reply)))
            project = {"session_name": EVALUATORS_PROJECT}
            trees[score.key] = _moved(runs, root_id, self.start_time(row), project)
        return trees

    def _stored(self, run_id: str | None) -> list[Json]:
        return self.store.inbox.tree(run_id) if run_id else []

    def _stand_ins(self, root: Json, trace: Trace | None) -> list[Json]:
        """A tree for a row that has no stored runs: `root`, with the steps of `trace` below it."""
        starts = [step.start for step in trace.steps if step.start] if trace else []
        started = datetime.fromtimestamp(min(starts), UTC) if starts else self.time
        root = {**root, "id": str(_ROOT), "run_type": "chain", "start_time": started.isoformat()}
        runs = [root]
        for child in child_runs(trace or Trace(), _ROOT, started):
            runs += [loads(dumps({**run, "child_runs": None})) for run in runs_in(child)]
        return runs


def _moved(runs: list[Json], root_id: UUID, start_time: datetime, project: Json) -> list[Json]:
    """A copy of a tree that starts at `start_time`, with ids that are derived from `root_id`."""
    shift = start_time - datetime.fromisoformat(runs[0]["start_time"])
    moved: dict[str, Json] = {}
    for run in runs:
        parent = moved.get(str(run.get("parent_run_id")))
        new_id = uuid5(root_id, run["id"]) if parent else root_id
        start = datetime.fromisoformat(run["start_time"]) + shift
        moved[run["id"]] = {
            **{name: run[name] for name in _COPIED if run.get(name) is not None},
            **project,
            "id": new_id,
            "trace_id": root_id,
            "parent_run_id": parent["id"] if parent else None,
            "dotted_order": dotted_order(new_id, start, parent),
            "start_time": start,
            "end_time": start + timedelta(seconds=seconds(run) or 0),
        }
    return list(moved.values())
