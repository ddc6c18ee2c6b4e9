"""A dry run: what the judges would be asked, and what that would cost."""

import asyncio
from dataclasses import dataclass, field, replace

from langchain_core.messages import AIMessage

from langchain_customeval._support.records import listed
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.combine import Combined
from langchain_customeval.llm.scope import Scope, use_scope
from langchain_customeval.llm.sender import BATCH_PRICE
from langchain_customeval.messages.usage import Usage
from langchain_customeval.reports import formats
from langchain_customeval.runner.run import Run
from langchain_customeval.runner.runner import Job, Runner


@dataclass
class Estimate(Usage):
    """What a run would ask of its judges, cached replies aside. `dry_run=True` returns one.

    It assumes four characters a token and a short reply. Where the application has not run, the
    reference stands in for the output.

    Attributes:
        requests: How many requests the judges would send.
        input_tokens: A rough guess at the tokens of their prompts.
        output_tokens: A rough guess at the tokens of their replies.
        cost: What those would cost in US dollars. None if a model's price is not known.
        unreported: Always 0, as nothing is sent.
        rows: How many rows the run has.
        at_most: Whether the run may stop early, and so need less.
        unpriced: The keys of evaluators that run your own code. Any model that it calls is left
            out here, and is counted in the run.

    Example:
        >>> from langchain_customeval import evaluate, is_empty
        >>> estimate = evaluate(None, [{"prediction": "Hello"}], [is_empty], dry_run=True)
        >>> estimate.rows, estimate.requests
        (1, 0)
    """

    rows: int = 0
    at_most: bool = False
    unpriced: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        text = f"{formats.counted(self.rows, 'row')} would need {formats.usage(vars(self))}."
        if self.at_most:
            text += " Stopping early can only lower that."
        if self.unpriced:
            text += f" Not priced: any model that {listed(self.unpriced)} may call."
        return text


async def estimate_run(run: Run) -> Estimate:
    """Run the judges in a scope that counts their requests, and sends none."""
    plan = run.plan
    estimate = Estimate(rows=plan.total, at_most=run.options["stop_early"])
    own = (one for one in plan.evaluators.members if one.runs_own_code and one.blocking)
    estimate.unpriced = [member.feedback_keys[0] for member in own]
    judges = [member for member in plan.evaluators.members if member.calls_judge]
    resumed = run.stored()
    if judges:
        jobs = map(_with_stand_in, plan.jobs(plan.rows(), resumed))
        with use_scope(Scope(run.cache, estimate=estimate)):
            await Runner(None, Combined(judges)).run(jobs, run.options["concurrency"], _discard)
    if run.options["batch"] and estimate.cost:
        estimate.cost *= BATCH_PRICE
    return estimate


async def _discard(row: Row, scores: list[Score]) -> None:
    await asyncio.sleep(0)  # so that a long dry run does not hold up the loop


def _with_stand_in(job: Job) -> Job:
    """In place of the application's output, one that is about as long, and in no cache."""
    row = job.row
    if job.call_app:
        texts = row.texts()
        reply = AIMessage(f"{texts['reference'] or texts['input']}.")
        # The application may retrieve its own context, which a judge would then be asked about.
        context = texts["context"] or [reply.content]
        row = replace(row, outputs={"output": reply, "context": context}, error=None)
    return Job(row, call_app=False)
