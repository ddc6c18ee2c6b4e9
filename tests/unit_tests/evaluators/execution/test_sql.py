import asyncio
import json
import sqlite3
import time
from functools import partial
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

import langchain_customeval as ce
from langchain_customeval.sandbox.cores import count_cores
from tests.support import PEOPLE, Scripted, calling, people_database

NAMES = "SELECT name FROM people"
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT {step} FROM r) SELECT {shown} FROM r"


@pytest.fixture(autouse=True)
def path(_clean_environment):
    return people_database()


def grade(prediction, reference=NAMES, database="people.sqlite", columns=None, **options):
    row = {"prediction": prediction, "reference": reference, **(columns or {})}
    return ce.SqlEvaluator(database, **options).invoke(row)


def test_invalid_queries_stay_in_the_mean():
    queries = [NAMES, f"{NAMES} ORDER BY age;", "SELECT age FROM people", "SELEC", "SELECT x"]
    rows = [{"prediction": query, "reference": NAMES} for query in queries]
    summary = ce.evaluate(None, rows, [ce.SqlEvaluator("people.sqlite")]).summary()["sql_match"]
    assert (summary.mean, summary.scored) == (0.4, 5)


@pytest.mark.parametrize(
    ("prediction", "reference", "reasoning"),
    [
        ("SELECT nam FROM people", NAMES, "The query failed: no such column: nam"),
        ("-- I do not know", NAMES, "The query failed: There is no query that gives a result."),
        (
            "SELECT name, age FROM people",
            NAMES,
            "The query gives the columns 'name' and 'age', and the reference 'name'.",
        ),
        (
            "SELECT DISTINCT age FROM people",
            "SELECT age FROM people",
            "The number of rows is 3, and should be 4. Missing: (30).",
        ),
        (
            "SELECT city, name FROM people WHERE age > 25",
            "SELECT name, city FROM people WHERE age < 40",
            "Missing: ('Cy', 'Oslo'). Not expected: ('Di', NULL).",
        ),
        (
            f"{NAMES} ORDER BY name = 'Cy'",
            f"{NAMES} ORDER BY name",
            "The rows are right, and their order is not. They differ from row 3. "
            "Missing: ('Cy'). Not expected: ('Di').",
        ),
        ("SELECT '1'", "SELECT 1", "Missing: (1). Not expected: ('1')."),
    ],
)
def test_a_failure_shows_the_error_or_the_rows_that_differ(prediction, reference, reasoning):
    result = grade(prediction, reference)
    assert (result["score"], result["reasoning"]) == (False, reasoning)


@pytest.mark.parametrize(
    ("reference", "is_ordered"),
    [
        (f"{NAMES} ORDER BY name", True),
        (f"{NAMES} order\n/* then */ by 1; -- done", True),
        (f"{NAMES} WHERE age < 30 UNION {NAMES} ORDER BY name", True),
        (f"WITH n AS ({NAMES}) SELECT * FROM n ORDER BY name", True),
        (f"SELECT * FROM ({NAMES} ORDER BY name)", False),
        (f"WITH n AS ({NAMES} ORDER BY name) SELECT * FROM n", False),
        (f"{NAMES} WHERE name != 'order by' -- ORDER BY name", False),
        ("SELECT max(name) OVER (ORDER BY name) FROM people", False),
    ],
)
def test_only_the_outer_query_orders_the_rows(reference, is_ordered):
    assert grade(f"{NAMES} ORDER BY name", reference)["score"] is True
    assert grade(f"{NAMES} ORDER BY name DESC", reference)["score"] is not is_ordered


@pytest.mark.parametrize(
    ("prediction", "reference", "tolerance", "matches"),
    [
        ("0.1 + 0.2", "0.3", 1e-9, True),
        ("0.1 + 0.2", "0.3", 0, False),
        ("0.1 + 0.2 - 0.3", "0", 1e-9, True),
        ("1234567.89", "1234567.88", 1e-9, False),
        ("33.33", "100.0 / 3", 0.001, True),
        ("1000000000001, 0.5", "1000000000002, 0.5", 0.001, False),
        ("9e999", "9e999", 1e-9, True),
        ("NULL", "0.0", 0.5, False),
    ],
)
def test_floats_have_a_tolerance_and_integers_none(prediction, reference, tolerance, matches):
    result = grade(f"SELECT {prediction}", f"SELECT {reference}", tolerance=tolerance)
    assert result["score"] is matches
    json.dumps(result, allow_nan=False)


@pytest.mark.parametrize(
    ("reference", "weakness"),
    [
        (f"{NAMES} WHERE age > 99", "empty"),
        (f"{NAMES} ORDER BY age", "ties"),
        (f"{NAMES} ORDER BY age LIMIT 2", "ties"),
        (f"{NAMES} LIMIT 2", "ties"),
        (f"{NAMES} WHERE name = ({NAMES} WHERE age = 30 ORDER BY age LIMIT 1)", "ties"),
        (f"{NAMES} WHERE name = ({NAMES} ORDER BY age LIMIT 1)", None),
        (f"{NAMES} ORDER BY age LIMIT 1", None),
        (f"{NAMES} LIMIT 9", None),
        ("SELECT age FROM people ORDER BY age LIMIT 2", None),
    ],
)
def test_a_match_says_when_it_is_weak_evidence(reference, weakness):
    result = grade(reference, reference)
    assert (result["score"], result.get("weak_evidence")) == (True, weakness)
    assert ("weak evidence" in result["reasoning"]) == bool(weakness)


def test_a_tie_that_goes_past_max_rows_takes_no_wrong_row():
    people_database("many.sqlite", [(n, n // 50, None) for n in range(100)])
    reference = f"{NAMES} ORDER BY age LIMIT 1"
    found = [grade(f"SELECT {n}", reference, "many.sqlite", max_rows=5) for n in (0, 49, 50)]
    assert [result["score"] for result in found] == [True, True, False]


def test_all_of_several_databases_must_match_and_one_may_prove_it():
    people_database("older.sqlite", [*PEOPLE, ("Ed", 70, "Rome")])
    both = ["people.sqlite", Path("older.sqlite")]
    reference = f"{NAMES} WHERE age > 60"
    assert grade(f"{NAMES} WHERE age > 99", reference)["score"] is True
    wrong = grade(f"{NAMES} WHERE age > 99", reference, both)
    assert (wrong["score"], wrong["reasoning"][:16]) == (False, "On older.sqlite:")
    assert grade(reference, reference, both)["reasoning"] == "The results match."


def test_any_of_several_references_may_match():
    assert grade("SELECT 2", ["SELECT 1", "SELECT 2"])["score"] is True
    assert grade("SELECT 3", ["SELECT 1", "SELECT 2"])["score"] is False


@pytest.mark.parametrize("database", ["people.sqlite", partial(sqlite3.connect, "people.sqlite")])
@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE people",
        "DELETE FROM people RETURNING name",
        "WITH n AS (SELECT 1) UPDATE people SET age = 0 RETURNING name",
        f"{NAMES}; DROP TABLE people",
        "ATTACH 'other.sqlite' AS other",
        "VACUUM INTO 'other.sqlite'",
        "CREATE TEMP TABLE people (name)",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = WAL",
        "SELECT load_extension('other')",
    ],
)
def test_a_query_that_would_write_changes_nothing_and_scores_0(path, database, query):
    before = path.read_bytes()
    result = grade(query, database=database)
    assert (result["score"], result["reasoning"][:17]) == (False, "The query failed:")
    assert (path.read_bytes(), list(Path().iterdir())) == (before, [path])


@pytest.mark.parametrize(
    ("step", "shown", "seconds", "limit"),
    [
        ("n + 1", "count(*)", 0.5, "0.5 s (max_seconds=)"),
        ("length(randomblob(9e6))", "count(*)", 0.5, "0.5 s (max_seconds=)"),
        ("n + 1", "n", 60, "1,000 rows (max_rows=)"),
        ("n + 1", "zeroblob(9e6)", 60, "256 MiB"),
        ("n || n", "count(*)", 60, "too big"),
    ],
)
def test_an_endless_query_is_really_stopped(step, shown, seconds, limit):
    result = grade(ENDLESS.format(step=step, shown=shown), max_seconds=seconds, max_rows=1000)
    assert result["score"] is False
    assert limit in result["reasoning"]
    before = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - before < 0.1


def test_the_wait_for_a_core_is_no_timeout():
    rows = [{"prediction": ENDLESS.format(step=1, shown="count(*)"), "reference": "SELECT 1"}] * 4
    check = ce.SqlEvaluator("people.sqlite", max_seconds=0.5)
    summary = ce.evaluate(None, rows, [check], evaluator_timeout=0.1).summary()["sql_match"]
    assert (summary.mean, summary.scored) == (0, 4)


@pytest.mark.skipif(count_cores() < 2, reason="The slow query holds the only core.")
def test_a_slow_query_does_not_hold_up_the_others():
    queries = [NAMES, ENDLESS.format(step=1, shown="count(*)"), *[NAMES] * 20]
    check = ce.SqlEvaluator("people.sqlite", max_seconds=5)

    async def scores_as_they_come():
        rows = [{"prediction": query, "reference": NAMES} for query in queries]
        tasks = [asyncio.create_task(check.ainvoke(row)) for row in rows]
        return [(await result)["score"] for result in asyncio.as_completed(tasks)]

    assert asyncio.run(scores_as_they_come()) == [True] * 21 + [False]


def test_virtual_tables_and_text_that_is_not_utf8_can_be_read(path):
    with sqlite3.connect(path) as connection:
        connection.execute("CREATE VIRTUAL TABLE notes USING fts5(text)")
        connection.execute("INSERT INTO notes VALUES ('green tea')")
    assert grade("SELECT 'green tea'", "SELECT * FROM notes('tea')")["score"] is True
    assert grade("VALUES (1), (2)", "SELECT value FROM json_each('[2, 1]')")["score"] is True
    assert grade("SELECT 4 - 1", "SELECT count(*) FROM pragma_table_info('people')")["score"]
    assert grade("SELECT CAST(x'ff' AS TEXT)", "SELECT CAST(x'fe' AS TEXT)")["score"] is False


def refuse():
    raise ConnectionError("refused")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "SELECT nam FROM people"}, "The reference failed: no such column: nam"),
        ({"reference": "DROP TABLE people"}, "The reference failed: not authorized"),
        ({"max_rows": 3}, "The reference failed: It was stopped after 3 rows"),
        ({"reference": None}, "needs the reference"),
        ({"database": "absent.sqlite"}, "There is no database at"),
        ({"database": __file__}, "file is not a database"),
        ({"database": refuse}, "ConnectionError: refused"),
        ({"database": str}, "must give a DB-API connection"),
        ({"database": "{db}.sqlite"}, "This row has no column 'db'"),
        ({"database": "a/{db}.sqlite", "columns": {"db": "../people"}}, "must not lead out"),
    ],
)
def test_a_broken_reference_or_database_leaves_the_row_unscored(path, options, message):
    result = grade("SELEC", **options)
    assert result["score"] is None
    assert message in result["error"]["message"]
    assert list(Path().iterdir()) == [path]


def test_a_column_names_the_file_whatever_its_characters_and_the_later_directory(monkeypatch):
    name = "a b?mode=rwc#%41{x}"
    people_database(f"files/{name}.sqlite", [("Ed", 1, None)])
    check = ce.SqlEvaluator("files/{database}.sqlite")
    monkeypatch.chdir("files")
    assert check.invoke({"prediction": "SELECT 'Ed'", "reference": NAMES, "database": name})[
        "score"
    ]
    assert check.spec == ce.SqlEvaluator("files/{database}.sqlite", folder="/elsewhere").spec


@pytest.mark.parametrize(
    "options",
    [
        {"database": []},
        {"database": "{}.sqlite"},
        {"database": "{db.sqlite"},
        {"database": "postgresql://me:secret@127.0.0.1/shop"},
        {"database": sqlite3.connect(":memory:")},
        {"dialect": "nonsense"},
        {"tolerance": -1},
        {"max_seconds": float("inf")},
        {"max_rows": 0},
        {"argument": "query"},
    ],
)
def test_an_option_that_cannot_be_used_is_refused(options):
    with pytest.raises(ce.InputError, match=f"^{next(iter(options))} ") as refused:
        grade(NAMES, **options)
    assert "secret" not in str(refused.value)


def test_passwords_of_a_connection_or_in_a_result_are_not_stored():
    def connect(settings):
        return sqlite3.connect("people.sqlite")

    check = ce.SqlEvaluator(partial(connect, "user=me pw=opensesame"))
    row = {"prediction": "SELECT 'hun' || 'ter2' AS password", "reference": "SELECT 1"}
    experiment = ce.evaluate(None, [row], [check])
    stored = b"".join(file.read_bytes() for file in Path(".customeval").glob("store.*"))
    assert experiment.summary()["sql_match"].mean == 0
    assert [text for text in (b"opensesame", b"hunter2") if text in stored] == []


# Other drivers


class Driver:
    """A DB-API connection that may write, and that logs how it is used."""

    def __init__(self, log):
        self._inner = sqlite3.connect("people.sqlite", check_same_thread=False)
        self._inner.row_factory = lambda cursor, row: dict(enumerate(row))
        self._inner.create_function("hang_up", 0, self._hang_up)
        self._is_up = True
        self.cancel = self._inner.interrupt
        self.log = log

    def _hang_up(self):
        self._is_up = False
        raise ConnectionError

    def cursor(self):
        if not self._is_up:
            raise ConnectionError("The server has gone.")
        self.log.append("cursor")
        return self._inner.cursor()

    def rollback(self):
        self.log.append("rollback")

    def close(self):
        self.log.append("close")
        self._inner.close()


def test_another_drivers_connection_is_rolled_back_and_closed():
    log = []
    assert grade(f"{NAMES} ORDER BY age;", database=lambda: Driver(log))["score"] is True
    assert log == ["cursor", "rollback", "cursor", "rollback", "close"]


@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE people",
        "SELECT 1; COMMIT; DROP TABLE people",
        "WITH gone AS (DELETE FROM people RETURNING name) SELECT * FROM gone",
        "SELECT * INTO copy FROM people",
        "WITH ?? AS (SELECT 1) DELETE FROM people",
    ],
)
def test_another_driver_is_sent_nothing_but_one_query(query):
    log = []
    result = grade(query, database=lambda: Driver(log))
    assert result["reasoning"] == "The query failed: Only one query that reads is allowed."
    assert log.count("cursor") == 2  # the reference, before and after


def test_another_drivers_query_is_cancelled_and_a_lost_server_is_no_score():
    connect = partial(Driver, [])
    endless = grade(ENDLESS.format(step=1, shown="count(*)"), database=connect, max_seconds=0.5)
    assert "stopped after 0.5 s" in endless["reasoning"]
    assert grade("SELECT hang_up()", database=connect)["error"]["kind"] == "evaluator_error"


# Where the query is


@pytest.mark.parametrize(
    "reply",
    [
        f"Here's the query:\n```sql\n{NAMES};\n```\nIt gives:\n```\nAnn\n```",
        f"```sql\nSELECT 1\n```\nNo, rather:\n```SQL\n{NAMES}\n```",
        f"1. Run this:\n   ```\n   {NAMES}\n   ```",
        f"Use ```sql {NAMES}``` for that.",
        f"Select the names with ```sql\n{NAMES}\n```",
        f"```sql\n{NAMES}",
        f"~~~sql\n{NAMES}\n~~~",
        f"<think>```sql\nSELECT 1\n```</think>{NAMES}",
        f"{NAMES} WHERE name != '```'",
        AIMessage(f"```sql\n{NAMES}\n```"),
    ],
)
def test_the_query_is_taken_from_the_last_fence(reply):
    assert grade(reply)["score"] is True


@tool
def run_sql(query: str, purpose: str = "") -> str:
    """Runs a query."""
    return "Done."


def agents_score(*calls, **options):
    def app(inputs):
        replies = [*(calling(("run_sql", arguments)) for arguments in calls), "Four people."]
        graph = create_agent(Scripted(replies), [run_sql])
        return graph.invoke({"messages": [inputs["input"]]})["messages"][-1].text

    check = ce.SqlEvaluator("people.sqlite", **{"tool": run_sql, **options})
    [row] = ce.evaluate(app, [{"input": "Who?", "reference": NAMES}], [check]).rows()
    return row.scores["sql_match"]


def test_the_query_is_taken_from_the_last_call_of_the_tool():
    assert agents_score({"query": "SELECT 1"}, {"query": NAMES}).score == 1
    assert agents_score({"query": NAMES}, {"query": "SELECT 1"}).score == 0
    assert (agents_score().score, agents_score().reasoning) == (0, "run_sql was never called.")


def test_a_call_that_cannot_be_told_leaves_the_row_unscored():
    call = {"purpose": "names", "query": NAMES}
    assert "Pass argument=" in agents_score(call).error.message
    assert agents_score(call, argument="query").score == 1
    assert "Nothing is named 'sql'" in agents_score(call, tool="sql").error.message
    assert grade("Four people.", tool="run_sql")["error"]["kind"] == "no_evidence"
    assert grade(["run_sql"], tool="run_sql")["error"]["kind"] == "no_evidence"
    assert "tool=" in grade(calling(("run_sql", call)))["error"]["message"]


@pytest.mark.parametrize(
    "form", ["`{}`", "SQLQuery: {}", "```sql\n{}\n```\nTip:\n```sql\nCREATE INDEX i ON t (a)\n```"]
)
def test_what_stands_around_a_query_is_not_run(form):
    assert grade(form.format(NAMES))["score"] is True


def test_an_aggregate_of_no_rows_is_weak_evidence():
    assert grade("SELECT 0", "SELECT count(*) WHERE 0")["weak_evidence"] == "empty"
