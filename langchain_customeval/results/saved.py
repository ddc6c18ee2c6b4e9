"""A whole experiment as one JSON Lines file, made to be committed.

The first line describes it. Then come a line for each row, with what two runs of an unchanged
application have in common. Messages, judge calls and traces come after, and last their ids and
times. So a diff of two baselines starts with the changed rows, and ends in a few lines to skip.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.files import write_json_lines
from langchain_customeval._support.values import decode, encode
from langchain_customeval.core.label import Label
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.datasets.codec import SAVED_EXPERIMENT, decode_row, encode_row
from langchain_customeval.failures import Failure, InputError
from langchain_customeval.messages.usage import Usage
from langchain_customeval.results.run_marks import take_marks, with_marks
from langchain_customeval.store.label_migration import upgrade_labels
from langchain_customeval.store.migrations import renew_label_digests
from langchain_customeval.store.projects import Project, RunPlan, State
from langchain_customeval.store.store import Store
from langchain_customeval.traces.trace import Trace, trace_from_json, trace_to_json

Line = dict[str, Any]
FORMAT = 2
_PAGE = 500
_CONFLICT = "<<<<<<<"
_SAVE_AGAIN = "Restore one version of it, or save it again."
_LONGEST_HEAD = 10_000_000
_TIMES = ("time", "latency", "run_id")


def is_saved(path: str | os.PathLike[str]) -> bool:
    """Whether this is a file that `Experiment.save` wrote, even if git left a conflict in it."""
    try:
        with open(path, "rb") as file:
            first = file.readline(_LONGEST_HEAD)
            if first.startswith(_CONFLICT.encode()):
                first = file.readline(_LONGEST_HEAD)
    except (OSError, ValueError):
        return False
    return f'"{SAVED_EXPERIMENT}"'.encode() in first


def check_replaceable(path: str | os.PathLike[str]) -> None:
    target = Path(path).expanduser()
    if target.exists() and target.stat().st_size and not is_saved(target):
        raise InputError(f"{path} exists, and is not a saved experiment. Choose another file.")


def write(
    path: str | os.PathLike[str],
    store: Store,
    project: Project,
    state: State,
    labels: Iterable[Label],
) -> None:
    check_replaceable(path)
    write_json_lines(Path(path).expanduser(), _lines(store, project, state, labels))


def _lines(store: Store, project: Project, state: State, labels: Iterable[Label]) -> Iterator[Line]:
    numbers = store.results.heads(project)[0]
    yield {
        SAVED_EXPERIMENT: FORMAT,
        "project": project.body,
        "metadata": encode(project.metadata),
        "state": "died" if state == "running" else state,  # the copy will never go on
        "rows": len(numbers),
        "owed": project.owed,
        "stopped": project.stopped and project.stopped.to_dict(),
        "usage": vars(project.usage),
        "plan": project.plan and project.plan.model_dump(),
    }
    yield from ({"metric": metric.to_dict()} for metric in store.results.metrics(project))
    times: dict[str, list[Any]] = {name: [] for name in _TIMES}
    for row in store.results.rows(project, numbers, traces=False):
        yield _row_lines(row)[0]
        for name, values in times.items():
            values.append(getattr(row, name))
    yield from ({"label": asdict(label)} for label in labels)
    marks = []
    for line in _long_lines(store, project, numbers):
        plain, own_marks = take_marks(line)
        marks.append(dumps({"row": _row_of(line), **own_marks}))
        yield plain
    for start in range(0, len(marks), _PAGE):
        yield {"marks": list(map(loads, marks[start : start + _PAGE]))}
    yield {"times": times}


def _long_lines(store: Store, project: Project, numbers: Sequence[int]) -> Iterator[Line]:
    for row in store.results.rows(project, numbers, traces=False):
        if details := _row_lines(row)[1]:
            yield {"details_of": row.number, **details}
    for row in store.results.rows(project, numbers):
        if row.recording and not row.recording.says_nothing:
            yield {"trace_of": row.number, **trace_to_json(row.recording)}


def _row_of(line: Line) -> Any:
    return line.get("details_of", line.get("trace_of"))


def _row_lines(row: Row) -> tuple[Line, Line]:
    """What a run shares with the next, and the details that it does not."""
    scores = {
        key: {"score": score.score, **encode(score.notes())} for key, score in row.scores.items()
    }
    line = {"row": row.number, "example": row.example, "repeat": row.repeat, "scores": scores}
    line |= encode_row(row)
    line["recorded"] = row.recording is not None
    calls = {
        key: {name: notes.pop(name) for name in ("calls", "trace_id") if name in notes}
        for key, notes in scores.items()
    }
    details = {
        "calls": {key: made for key, made in calls.items() if made},
        **{name: line.pop(name, None) for name in ("usage", "app_usage", "replay", "replies")},
    }
    if not all(isinstance(value, str) for value in (row.outputs or {}).values()):
        details["outputs"] = line.pop("outputs")
        line["prediction"] = row.texts()["prediction"]  # to be read by people only
    details = {name: value for name, value in details.items() if value}
    line["has_details"] = bool(details) or None
    return {name: value for name, value in line.items() if value is not None}, details


def read(path: str | os.PathLike[str]) -> tuple[Store, Project]:
    """Load the file into a store of its own, which lasts as long as the returned object."""
    folder = tempfile.mkdtemp(prefix="customeval-")
    store = Store(folder)
    weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
    reader = _Reader(Path(path))
    try:
        return store, reader.fill(store)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else f"it is damaged ({error!r:.120})."
        raise InputError(f"{path}, line {reader.line}: {cause}") from None


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.line = 1
        self._marks: Iterator[Line] | None = None

    def _lines(self, kind: str) -> Iterator[Line]:
        """The lines that have the field `kind`. Each pass reads the file, which may be large."""
        with self._path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(file, 1):
                self.line = number
                if text.startswith(_CONFLICT):
                    raise InputError(f"it has a merge conflict. {_SAVE_AGAIN}")
                if text.strip() and kind in (line := loads(b" " + text.encode())):
                    yield line

    def _whole_lines(self, kind: str) -> Iterator[Line]:
        """With their marks, which are in the order of the lines: the details, then the traces."""
        for line in self._lines(kind):
            if self._marks is None:  # Format 1 has them in place.
                yield line
                continue
            marks = next(self._marks, {})
            if marks.get("row") != line[kind]:
                raise InputError(f"a line of row {line[kind]} is out of place. {_SAVE_AGAIN}")
            yield with_marks(line, marks)

    def _rows(self) -> Iterator[Line]:
        all_details = self._whole_lines("details_of")
        for line in self._lines("row"):
            details = next(all_details, {}) if line.get("has_details") else None
            if details is not None and details.get("details_of") != line["row"]:
                raise InputError(f"the details of row {line['row']} are missing. {_SAVE_AGAIN}")
            yield line | (details or {})

    def fill(self, store: Store) -> Project:
        head = next(self._lines(SAVED_EXPERIMENT))
        if head[SAVED_EXPERIMENT] > FORMAT:
            raise InputError("a later release wrote it. Upgrade langchain-customeval.")
        if head[SAVED_EXPERIMENT] > 1:
            self._marks = (marks for line in self._lines("marks") for marks in line["marks"])
        listed = [Metric.from_dict(line["metric"]) for line in self._lines("metric")]
        metrics = {metric.key: metric for metric in listed}
        times = [line["times"] for line in self._lines("times")]
        if len(times) != 1:
            problem = "it mixes two versions" if times else "its last line is missing"
            raise InputError(f"{problem}. {_SAVE_AGAIN}")
        project = store.projects.create(
            head["project"],
            plan=head["plan"] and RunPlan.model_validate(head["plan"]),
            metadata=decode(head["metadata"]),
            owed=head["owed"],
        )
        store.results.add_metrics(project, metrics)
        store.labels.add(Label(**line["label"]) for line in self._lines("label"))
        times_by_row = zip(*(times[0][name] for name in _TIMES), strict=True)
        rows = map(_read_row, self._rows(), times_by_row)
        while page := list(islice(rows, _PAGE)):
            store.results.save(project, page, metrics.__getitem__, Usage())
        if (count := len(store.results.heads(project)[0])) != head["rows"]:
            raise InputError(f"it is not whole: it has {count:,} of its {head['rows']:,} rows.")
        for line in self._whole_lines("trace_of"):
            store.results.put_trace(project, line["trace_of"], trace_from_json(line))
        if head[SAVED_EXPERIMENT] == 1:
            with store.database.transaction() as connection:
                renew_label_digests(connection)
                upgrade_labels(connection)
        store.results.save(project, [], metrics.__getitem__, Usage(**head["usage"]))
        stopped = head["stopped"] and Failure.from_dict(head["stopped"])
        store.projects.end(project, head["state"], stopped)
        return project


def _read_row(line: Line, times: tuple[Any, ...]) -> Row:
    row = decode_row(line["row"], line["example"], line["repeat"], line)
    row.time, row.latency, row.run_id = times
    row.recording = Trace() if line["recorded"] else None
    calls = line.get("calls", {})
    for key, notes in line["scores"].items():
        row.scores[key] = Score.from_notes(key, notes["score"], decode(notes | calls.get(key, {})))
    return row
