"""Every evaluator in the package, and every runner, for the data set "d"."""

import asyncio
import sqlite3
from functools import partial

import langsmith
from langchain_classic.evaluation import ExactMatchStringEvaluator
from langchain_classic.smith import RunEvalConfig, arun_on_dataset, run_on_dataset
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.evaluation import EvaluatorCallbackHandler
from langsmith.evaluation import EvaluationResult

import langchain_customeval as ce
from langchain_customeval.providers import OpenAIEvaluator

COLUMNS = {"prediction_b": "Six.", "expected_calls": [], "sql": "SELECT 8", "tests": "assert 8"}
"""The metadata that the catalogue's evaluators read."""


class TwoArguments(langsmith.RunEvaluator):
    def evaluate_run(self, run, example=None):
        return EvaluationResult(key="foreign_run", score=len(example.outputs))


def catalogue():
    needs = {
        "BlocklistEvaluator": [["8"]],
        "RegexEvaluator": [r"\d"],
        "LengthEvaluator": [1],
        "MultipleChoiceEvaluator": ["0123456789"],
        "JsonSchemaEvaluator": [{"type": "integer"}],
        "LatencyEvaluator": [600],
        "TokenLimitEvaluator": [15],
        "CostLimitEvaluator": [1],
        "RubricEvaluator": [["coherence", "helpfulness"]],
        "ToolCallEvaluator": [[]],
        "OutcomeEvaluator": [["refund"]],
        "ApprovalEvaluator": [["refund"]],
        "StepsEvaluator": [3],
        "EachStepEvaluator": [ce.PiiEvaluator(), "model"],
        "EachTurnEvaluator": [ce.PiiEvaluator()],
        "CascadeEvaluator": [ce.TokenF1Evaluator(), ce.ExactMatchEvaluator()],
        "SqlEvaluator": [partial(sqlite3.connect, ":memory:")],
    }
    options = {"SqlEvaluator": {"reference_key": "sql"}}
    bases = ("Evaluator", "JudgeEvaluator")
    names = [name for name in ce.__all__ if name.endswith("Evaluator") and name not in bases]
    ours = [getattr(ce, name)(*needs.get(name, ()), **options.get(name, {})) for name in names]
    foreign = [
        ce.as_evaluator(ExactMatchStringEvaluator(), key="foreign_string"),
        ce.as_evaluator(TwoArguments()),
    ]
    return [*ours, ce.is_empty, OpenAIEvaluator(), *foreign]


def through_handler(client, app, evaluators):
    [example] = client.list_examples(dataset_name="d")
    handler = EvaluatorCallbackHandler(evaluators, client, example.id, max_concurrency=0)
    client.create_project("p", reference_dataset_id=example.dataset_id)
    tracer = LangChainTracer(example.id, "p", client)
    app.invoke(example.inputs, {"callbacks": [tracer, handler]})


RUNNERS = {
    "run_on_dataset": lambda c, app, e: run_on_dataset(
        c, "d", app, evaluation=RunEvalConfig(custom_evaluators=e)
    ),
    "arun_on_dataset": lambda c, app, e: asyncio.run(
        arun_on_dataset(c, "d", app, evaluation=RunEvalConfig(custom_evaluators=e))
    ),
    "langsmith.evaluate": lambda c, app, e: langsmith.evaluate(app, "d", e, client=c),
    "langsmith.aevaluate": lambda c, app, e: asyncio.run(
        langsmith.aevaluate(app, "d", e, client=c)
    ),
    "handler": through_handler,
    "combined": lambda c, app, e: c.run_on_dataset(
        "d", app, evaluation=RunEvalConfig(custom_evaluators=[ce.combine(e)])
    ),
    "evaluate": lambda c, app, e: ce.evaluate(app, "d", e, client=c),
    "aevaluate": lambda c, app, e: asyncio.run(ce.aevaluate(app, "d", e, client=c)),
}


def found():
    """By key, the means of the only experiment."""
    [experiment] = ce.list_experiments()
    return {key: summary.mean for key, summary in experiment.summary().items()}
