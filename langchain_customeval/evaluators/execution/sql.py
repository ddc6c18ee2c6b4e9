"""Grading SQL by its result."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import Formatter
from typing import Any, Unpack

from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.options import Options, without_none
from langchain_customeval.core.score import QUERY_RESULTS, Score
from langchain_customeval.evaluators.agents.tools import Tool, tool_names
from langchain_customeval.evaluators.execution.connections import (
    Connect,
    Database,
    QueryError,
    QueryLimits,
    opened,
)
from langchain_customeval.evaluators.execution.differences import difference, preview
from langchain_customeval.evaluators.execution.queries import query_in_calls, query_in_text
from langchain_customeval.evaluators.execution.quick_calls import in_batch_or_thread
from langchain_customeval.evaluators.execution.reading import (
    check_limits,
    column,
    start_of,
    with_hash_of,
    written_text,
)
from langchain_customeval.evaluators.execution.statements import check_dialect
from langchain_customeval.evaluators.execution.tables import Table
from langchain_customeval.evaluators.execution.ties import Expected, run_reference
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.sandbox.cores import a_core

Source = str | os.PathLike[str] | Connect
_LONGEST_ERROR = 500
_WEAK_EVIDENCE = {
    "empty": "This is weak evidence, as both results are empty, 0 or NULL.",
    "ties": "This is weak evidence, as the reference's result depends on ties.",
}


@dataclass(frozen=True)
class _Trial:
    """The query and one reference on one database. `fault` is None for a match."""

    database: str
    expected: Expected
    predicted: Table | None
    fault: str | None

    @property
    def weakness(self) -> str | None:
        rows = self.expected.table.rows
        # An aggregate of no rows is one row of zeros and nulls.
        is_empty = len(rows) <= 1 and all(cell in (0, None) for row in rows for cell in row)
        if self.fault is None and is_empty:
            return "empty"
        return "ties" if self.fault is None and self.expected.depends_on_ties else None


class SqlEvaluator(Evaluator):
    """Passes when a query gives the same result as the reference's.

    Columns may be in any order. Rows are a bag, and are ordered only if the reference's outer query
    orders them; tied rows may swap. A query that fails, writes or reaches a limit scores 0. A
    broken reference or database leaves the row unscored. A match of two empty results, or of a
    reference that depends on ties, has the detail `weak_evidence`.

    Two integers must be equal, and `1` is `1.0` but not `'1'`. To find ties, a reference with
    `ORDER BY` or `LIMIT` is run a few more times. A bare column under SQLite's `GROUP BY` is
    arbitrary too, and is not marked. An agent that never called `tool` scores 0, where the trace
    proves that.

    A query is also stopped at 256 MiB of rows. Stopping takes a driver with `interrupt()` or
    `cancel()`, as sqlite3, psycopg and DuckDB have. With any other, set the server's time limit.
    Some drivers fetch all rows before they give the first.

    Args:
        database: A SQLite file; such a path with a column in braces, as in "{database}.sqlite"; or
            a function that gives a new DB-API connection, of an account that can only read. With a
            list, the results must match on each.
        tool: A tool, or its name. The query is then that of its last call, and not the reply's last
            Markdown fence.
        argument: The tool's argument that holds the query, where it has several texts.
        dialect: sqlglot's name for the SQL of a connection that is not SQLite's, such as "mysql".
        tolerance: How far a float may be off: as a share of its size, or absolutely below 1.
        max_seconds: How long a query may run.
        max_rows: How many rows it may give.
        folder: Where relative paths start. By default, the working directory as it is now.
        **options: Those that every `Evaluator` takes, such as `key` and `reference_key`.

    Raises:
        InputError: If `database`, `dialect`, `tolerance` or a limit cannot be used.

    Example:
        >>> import sqlite3
        >>> check = SqlEvaluator(lambda: sqlite3.connect(":memory:"))
        >>> check.invoke({"prediction": "SELECT 'a', 2", "reference": "SELECT 2.0, 'a'"})["score"]
        True
        >>> check.invoke({"prediction": "SELECT price", "reference": "SELECT 2"})["reasoning"]
        'The query failed: no such column: price'
    """

    evaluation_name = "sql_match"
    bounds = (0, 1)
    requires_reference = True
    _operational = Evaluator._operational | {"folder"}

    def __init__(
        self,
        database: Source | Sequence[Source],
        *,
        tool: Tool | None = None,
        argument: str | None = None,
        dialect: str | None = None,
        tolerance: float = 1e-9,
        max_seconds: float = 10,
        max_rows: int = 100_000,
        folder: str | os.PathLike[str] = ".",
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        check_limits(max_seconds, max_rows=max_rows)
        check_dialect(dialect)
        if not (isinstance(tolerance, int | float) and 0 <= tolerance < 1):
            raise InputError(f"tolerance must be from 0 to below 1, not {tolerance!r}.")
        if argument is not None and tool is None:
            raise InputError("argument names a part of a call, so it needs tool=.")
        given = database if isinstance(database, list | tuple) and database else [database]
        self.databases = list(map(_checked_source, given))
        self.tool = None if tool is None else tool_names([tool])[0]
        self.argument = argument
        self.dialect = dialect
        self.tolerance = tolerance
        self.limits = QueryLimits(max_seconds, max_rows)
        self.folder = Path(folder).absolute()
        self.reads_trace = tool is not None
        self.requires_prediction = tool is None
        self._has_only_files = not any(map(callable, self.databases))
        self._keeps_time = self._has_only_files

    def _settings(self) -> Mapping[str, object]:
        settings = self._constructor_args | without_none(tool=self.tool)
        return settings if self._has_only_files else with_hash_of("database", settings)

    async def _aevaluate_strings(self, *, case: Case) -> Score:
        grade = partial(self._evaluate_strings, case=case)
        return await (in_batch_or_thread(grade) if self._has_only_files else in_thread(grade))

    def _evaluate_strings(self, *, case: Case) -> Score:
        query: str | None
        if self.tool is None:
            query = query_in_text(written_text(case))
        else:
            query = query_in_calls(case, self.tool, self.argument)
        references = list(map(query_in_text, case.references))
        by_database = []
        for number, source in enumerate(self.databases, 1):
            found = self._path(source, case) if isinstance(source, str) else source
            name = found.name if isinstance(found, Path) else f"database {number}"
            with a_core(), opened(found, self.dialect, self.limits) as database:
                by_database.append(self._trials(query, references, database, name))
        by_reference = list(zip(*by_database, strict=True))
        best = min(by_reference, key=lambda trials: sum(one.fault is not None for one in trials))
        return self._score(query, best)

    def _path(self, template: str, case: Case) -> Path:
        path = ""
        for text, name, _, _ in Formatter().parse(template):
            value = str(column(case, name, "The path in database= needs it.")) if name else ""
            if ".." in Path(value).parts:
                message = f"The column {name!r} must not lead out of the folder, as {value!r} does."
                raise EvaluationError(ErrorKind.INVALID_INPUT, message)
            path += text + value
        return self.folder / os.path.expanduser(path)

    def _trials(
        self, query: str | None, references: list[str], database: Database, name: str
    ) -> list[_Trial]:
        expected = [self._expected(reference, database) for reference in references]
        if query is None:
            return [_Trial(name, one, None, f"{self.tool} was never called.") for one in expected]
        try:
            predicted = database.run(query)
        except QueryError as error:
            self._expected(references[0], database)  # The database may be what has failed.
            fault = f"The query failed: {start_of(str(error), _LONGEST_ERROR)}"
            return [_Trial(name, one, None, fault) for one in expected]
        return [
            _Trial(name, one, predicted, difference(predicted, one, self.tolerance))
            for one in expected
        ]

    def _expected(self, reference: str, database: Database) -> Expected:
        try:
            return run_reference(reference, database, self.tolerance)
        except QueryError as error:
            message = f"The reference failed: {start_of(str(error), _LONGEST_ERROR)}"
            raise EvaluationError(ErrorKind.INVALID_INPUT, message) from None

    def _score(self, query: str | None, trials: Sequence[_Trial]) -> Score:
        """By the first database on which they differ, or else by the one that proves most."""
        trial = min(trials, key=lambda one: (one.fault is None, one.weakness is not None))
        results = [preview("The reference's result", trial.expected.table)]
        if trial.predicted is not None:
            results.insert(0, preview("The query's result", trial.predicted))
        details = without_none(query=query, weak_evidence=trial.weakness)
        reasoning = _reasoning(trial)
        if trial.fault and len(trials) > 1:
            reasoning = f"On {trial.database}: {reasoning}"
        details[QUERY_RESULTS] = results
        return Score(self.evaluation_name, trial.fault is None, reasoning, details=details)


def _checked_source(source: Any) -> str | Connect:
    if callable(source) and not hasattr(source, "cursor"):
        return source  # type: ignore[no-any-return]
    if isinstance(source, str | os.PathLike) and "://" not in (path := os.fspath(source)):
        with suppress(ValueError):  # A brace has no partner.
            if all(name != "" for _, name, _, _ in Formatter().parse(path)):
                return path
    raise InputError(
        'database must be the path of a SQLite file, as in "shop.sqlite" or "{column}.sqlite", or '
        "a function that gives a new connection."
    )


def _reasoning(trial: _Trial) -> str:
    if trial.fault is None:
        return f"The results match. {_WEAK_EVIDENCE.get(trial.weakness or '', '')}".strip()
    if trial.predicted is not None and trial.expected.depends_on_ties:
        return f"{trial.fault} The reference's result depends on ties."
    if trial.predicted is not None and not trial.expected.ties_are_known:
        return f"{trial.fault} The reference's ties could not be found, so no rows may swap."
    return trial.fault
