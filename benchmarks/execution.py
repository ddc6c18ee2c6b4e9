"""How fast and how rightly `SqlEvaluator` and `CodeEvaluator` grade Spider and HumanEval.

    python -m benchmarks.execution DATA_FOLDER [--rounds 3]

The folder has `spider/`, with the databases and `questions.jsonl` (database, question, reference,
prediction), and `code_humaneval.jsonl` (id, prediction, tests, passed). The peers are timed where
they are installed: `pip install --no-deps human-eval sandlock`.
"""

import argparse
import gc
import itertools
import json
import os
import sqlite3
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import psutil

from benchmarks.harness import in_child, read, timed

SECONDS = 3
"""human-eval's own limit, which every contender gets."""
SLOW_PROGRAMS = {"HumanEval/100/starcoder", "HumanEval/129/gpt-4-1106-preview"}
"""One never ends and one takes seconds, whatever runs them."""
READABLE = [path for path in ("/usr", "/lib", "/lib64", sys.base_prefix) if os.path.exists(path)]
PYTHON = [os.path.realpath(sys.executable), "-IS", "-c"]


# The contenders. Each gives a function from rows to verdicts, so that imports are not timed.
# They import only what they need, as a larger process would slow the forks of human-eval.


def evaluating(evaluator):
    import langchain_customeval as ce

    evaluate = ce.evaluate
    [key] = evaluator.feedback_keys
    return lambda rows: [row.scores[key].score for row in evaluate(None, rows, [evaluator]).rows()]


def sql(folder):
    from langchain_customeval import SqlEvaluator

    return evaluating(SqlEvaluator("{database}.sqlite", folder=folder / "spider"))


def code(folder, sandbox=None):
    from langchain_customeval import CodeEvaluator

    return evaluating(CodeEvaluator(max_seconds=SECONDS, sandbox=sandbox))


def human_eval(folder):
    """As its own `evaluate_functional_correctness` does, with a thread for each core."""
    from human_eval.execution import check_correctness

    def check(row):
        # It ends each program with check(entry_point), and these tests have made that call.
        test = f"{row['tests']}\ncheck = bool"
        problem = {"task_id": row["id"], "prompt": "", "test": test, "entry_point": ""}
        return check_correctness(problem, row["prediction"], SECONDS)["passed"]

    def check_all(rows):
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(check, rows))

    return check_all


def in_sandlock(program, limits):
    import sandlock

    from langchain_customeval import SandboxResult

    with tempfile.TemporaryDirectory() as home:
        sandbox = sandlock.Sandbox(
            fs_readable=READABLE,
            fs_writable=[home],
            cwd=home,
            clean_env=True,
            max_memory=f"{limits.memory_mb}M",
        )
        done = sandbox.run([*PYTHON, program], timeout=limits.seconds)
    stopped_by = "time" if done.reason == sandlock.ExitReason.TIMEOUT else None
    return SandboxResult(done.stdout.decode(errors="replace"), stopped_by)


CODE_CONTENDERS = {
    "CodeEvaluator": ("nono_py", code),
    "human-eval": ("human_eval", human_eval),
    "sandbox= sandlock": ("sandlock", partial(code, sandbox=in_sandlock)),
}


# Spider's rule


def result_of(query, path):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        connection.text_factory = lambda data: data.decode(errors="ignore")
        try:
            return connection.execute(query).fetchall()
        except sqlite3.Error:
            return None


def without_distinct(query):
    import sqlglot

    found = [token for token in sqlglot.tokenize(query) if token.text.lower() == "distinct"]
    for token in reversed(found):
        query = query[: token.start] + query[token.end + 1 :]
    return query


def spiders_rule(row, folder, prepare=without_distinct):
    """Any order of columns, exact values, and ordered rows if the text has "order by" anywhere."""
    path = folder / f"{row['database']}.sqlite"
    predicted = result_of(prepare(row["prediction"]), path)
    expected = result_of(prepare(row["reference"]), path)
    if not (predicted and expected):
        return predicted == expected
    gather = list if "order by" in row["reference"].lower() else Counter
    given = list(zip(*predicted, strict=True))
    choices = [
        [place for place, column in enumerate(given) if Counter(column) == Counter(wanted)]
        for wanted in zip(*expected, strict=True)
    ]
    return len(given) == len(choices) and any(
        gather(zip(*(given[place] for place in order), strict=True)) == gather(expected)
        for order in itertools.product(*choices)
        if len(set(order)) == len(order)
    )


def kind_of_difference(row, result, folder):
    if spiders_rule(row, folder, prepare=str) == result["score"]:
        return "DISTINCT is kept"
    if result.get("weak_evidence") == "ties":
        return "tied rows may swap"
    if not any(one["row_count"] for one in result["query_results"]):
        return "empty results must have as many columns"
    return "other"


def spider(folder):
    from langchain_customeval import SqlEvaluator

    evaluator = SqlEvaluator("{database}.sqlite", folder=folder)
    rows = read(folder, "questions")
    results = evaluator.batch(rows)
    theirs = [spiders_rule(row, folder) for row in rows]
    scores = [result["score"] for result in results]
    print(
        f"Spider: {scores.count(True)} of {len(rows)} pass ({scores.count(True) / len(rows):.1%})"
    )
    print(f"  unscored: {scores.count(None)}")
    print(f"  by Spider's rule: {sum(theirs)} ({statistics.mean(theirs):.1%})")
    kinds = defaultdict(Counter)
    for row, result, verdict in zip(rows, results, theirs, strict=True):
        if result["score"] is not None and result["score"] != verdict:
            kinds[kind_of_difference(row, result, folder)][result["score"]] += 1
    for kind, counts in kinds.items():
        print(f"  {kind}: {counts[True]} more pass, {counts[False]} more fail")
    weak = Counter(result["weak_evidence"] for result in results if "weak_evidence" in result)
    print(f"  weak passes: {dict(weak)}")
    own = evaluator.batch([row | {"prediction": row["reference"]} for row in rows])
    print(f"  references that match themselves: {sum(one['score'] is True for one in own)}")


# Timing


def cpu_seconds():
    """Of this process, and of its children whether they have ended or not."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def rows_of(data, folder):
    if data == "Spider":
        return read(folder / "spider", "questions")
    rows = read(folder, "code_humaneval")
    return rows if data == "HumanEval" else [row for row in rows if row["id"] not in SLOW_PROGRAMS]


def time_one(contender, data, folder):
    grade = sql(folder) if contender == "SqlEvaluator" else CODE_CONTENDERS[contender][1](folder)
    rows = rows_of(data, folder)
    gc.collect()
    before = cpu_seconds()
    seconds, verdicts = timed(partial(grade, rows))
    return {"seconds": seconds, "cpu": cpu_seconds() - before, "verdicts": verdicts}


def race(contenders, data, folder, rounds):
    print(data)
    runs = defaultdict(list)
    for _, contender in itertools.product(range(rounds), contenders):
        runs[contender].append(in_child("execution", folder, "--only", contender, data))
    for contender, results in runs.items():
        rows = rows_of(data, folder)
        seconds = statistics.median(result["seconds"] for result in results)
        cpu = statistics.median(result["cpu"] for result in results)
        line = f"{len(rows) / seconds:,.0f} rows/s, {1000 * cpu / len(rows):.1f} ms of CPU a row"
        if "passed" in rows[0]:
            pairs = zip(rows, results[0]["verdicts"], strict=True)
            differing = [row["id"] for row, verdict in pairs if verdict != row["passed"]]
            line += f"; {len(rows) - len(differing)} of {len(rows)} agree, not {differing[:4]}"
        print(f"  {contender}: {line}; {results[0]['verdicts'].count(None)} unscored")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if arguments.only:
        print(json.dumps(time_one(*arguments.only, folder)))
        return
    spider(folder / "spider")
    installed = [name for name, (module, _) in CODE_CONTENDERS.items() if find_spec(module)]
    for name in CODE_CONTENDERS.keys() - installed:
        print(f"{name}: not installed")
    race(["SqlEvaluator"], "Spider", folder, arguments.rounds)
    race(installed, "HumanEval", folder, arguments.rounds)
    race(installed, "HumanEval without its two slow programs", folder, arguments.rounds)


if __name__ == "__main__":
    main()
