"""Queries and programs, right and wrong, in every runner, on Ray and in suites."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import ray
from langchain_core.runnables import RunnableLambda

import langchain_customeval as ce
from tests.integration_tests.runners import RUNNERS, found
from tests.support import people_database

COLUMNS = {"database": "people", "tests": "assert double(3) == 6"}
REFERENCE = "SELECT name FROM people ORDER BY age LIMIT 1"
ANSWERS = [
    {"sql": "SELECT 'Cy'", "code": "double = lambda n: 2 * n"},
    {"sql": "DROP TABLE people", "code": "double = (2).__mul__"},
    {"sql": "SELECT 'Di'", "code": "import sys; sys.exit(0)"},
    {"sql": "SELEC", "code": "from operator import add; double = lambda n: add(n, n)"},
]
ROWS = [{"input": str(n), "reference": REFERENCE, **COLUMNS} for n in range(4)]
MEANS = {"sql_match": 0.25, "tests_pass": 0.75}


def checks():
    people_database("files/people.sqlite")
    return [
        ce.SqlEvaluator("files/{database}.sqlite", prediction_key="sql"),
        ce.CodeEvaluator(prediction_key="code"),
    ]


@pytest.mark.parametrize("runner", RUNNERS)
def test_every_runner_gives_the_same_means(client, runner):
    count = 1 if runner == "handler" else 4
    examples = [
        {"inputs": {"number": n}, "outputs": {"query": REFERENCE}, "metadata": COLUMNS}
        for n in range(count)
    ]
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=examples)
    RUNNERS[runner](client, RunnableLambda(lambda inputs: ANSWERS[inputs["number"]]), checks())
    assert found() == (MEANS if count == 4 else dict.fromkeys(MEANS, 1))


def test_ray_gives_the_same_results_with_one_core_for_each_worker():
    def cores(prediction):
        from langchain_customeval.sandbox.cores import count_cores

        return count_cores()

    def run(**options):
        experiment = ce.evaluate(
            lambda row: answers[int(row["input"])], ROWS, evaluators, **options
        )
        return [row.scores for row in experiment.rows()]

    answers = ANSWERS
    evaluators = [*checks(), ce.as_evaluator(cores, prediction_key="sql")]
    try:
        spread = run(executor="ray", workers=2, concurrency=2)
    finally:
        ray.shutdown()
    assert {scores.pop("cores").score for scores in spread} == {1}
    assert spread == [{key: scores[key] for key in MEANS} for scores in run()]
    assert [scores["tests_pass"].score for scores in spread] == [1, 1, 0, 1]


SUITE = """
data: rows.jsonl
app: shop:answer
evaluators:
  - sql: {database: "files/{database}.sqlite", prediction_key: sql}
  - sql: {database: [shop:connect, files/people.sqlite], prediction_key: sql, key: both}
  - code: {tests_key: tests, prediction_key: code}
  - code: {sandbox: shop:silent, prediction_key: code, key: elsewhere}
"""
SHOP = f"""
import pathlib, sqlite3
from langchain_customeval import SandboxResult
def answer(inputs): return {ANSWERS}[int(inputs["input"])]
def connect(): return sqlite3.connect(pathlib.Path(__file__).parent / "files/people.sqlite")
def silent(program, limits): return SandboxResult("", stopped_by="time")
"""


def test_a_suite_finds_its_databases_and_functions_from_any_directory():
    people_database("evals/files/people.sqlite")
    Path("evals/suite.yaml").write_text(SUITE)
    Path("evals/shop.py").write_text(SHOP)
    Path("evals/rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    command = [Path(sys.executable).with_name("customeval"), "run", "--store", Path.cwd() / "store"]
    subprocess.run([*command, "evals/suite.yaml", "--name", "outside"], check=True)
    subprocess.run([*command, "suite.yaml", "--name", "inside"], check=True, cwd="evals")
    runs = [ce.load_experiment(name, store="store") for name in ("outside", "inside")]
    means = {key: summary.mean for key, summary in runs[0].summary().items()}
    assert means == MEANS | {"both": 0.25, "elsewhere": 0}
    assert ce.compare(*runs).verdict == "pass"
