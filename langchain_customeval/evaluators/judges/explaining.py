"""Asking for the verdict alone, and then for a reason only where a row has failed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.judges.base import object_schema
from langchain_customeval.evaluators.judges.judge import Judge, Question
from langchain_customeval.evaluators.judges.parsing.reply_text import visible_text
from langchain_customeval.evaluators.judges.parsing.scale import Labels, Scale
from langchain_customeval.evaluators.judges.parsing.weighting import verdict_position
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, fill, instructions, load
from langchain_customeval.failures import ErrorKind
from langchain_customeval.llm.request import Reply
from langchain_customeval.llm.scope import current_scope
from langchain_customeval.messages.blocks import Block
from langchain_customeval.messages.text import to_json

_TOKENS_PER_VERDICT = 8


def verdict_question(
    prompt_file: str,
    scale: Scale,
    names: Sequence[str] = (),
    template: str | None = None,
    **values: str,
) -> Question:
    """The question of a prompt file, for a bare verdict or for one under each of `names`."""
    schema = _choices(scale)
    reply = f"your verdict, which is {scale.wording}."
    if names:
        schema = object_schema(**dict.fromkeys(names, schema))
        shape = ", ".join(f"{to_json(name)}: <verdict>" for name in names)
        reply = f"this JSON, in which each verdict is {scale.wording}:\n{{{shape}}}"
    prompt = JudgePrompt(
        instructions=instructions(prompt_file, reply=reply, **values), template=template
    )
    tokens = _TOKENS_PER_VERDICT * max(1, len(names))
    return Question(prompt, schema, tokens, is_verdict_alone=True)


def _choices(scale: Scale) -> dict[str, Any]:
    """A closed list, as a small model that may write any number can write digits without end."""
    if isinstance(scale, Labels):
        return scale.schema
    return {"type": "number", "enum": [scale.read(verdict) for verdict in scale.verdicts]}


def probability_of(verdict: Any, reply: Reply, name: str | None = None) -> dict[str, float]:
    """The detail that says how likely the model found the tokens of its verdict, if it tells."""
    tokens = reply.logprobs or []
    written = verdict if isinstance(verdict, str) else f"{verdict:g}"
    start = verdict_position("".join(token["token"] for token in tokens), name, written)
    if start is None:
        return {}
    logprobs = []
    end = 0
    for token in tokens:
        if end < start + len(written) and end + len(token["token"]) > start:
            logprobs.append(token.get("logprob"))
        end += len(token["token"])
    if not logprobs or None in logprobs:
        return {}
    return {"probability": math.exp(sum(filter(None, logprobs)))}


async def with_reason(
    score: Score,
    judge: Judge,
    question: Question,
    texts: Mapping[str, str | None],
    images: Sequence[Block],
    *,
    higher_is_better: bool = True,
) -> Score:
    """The score of a verdict alone, with a reason if it fails and `explain` asks for one.

    The verdict stands whatever the judge then says. A dry run counts a reason for every row.
    """
    if score.score is None:
        is_due = current_scope().estimate is not None
    else:
        score = replace(score, reasoning="")
        is_due = (score.score or 0) < 0.5 if higher_is_better else (score.score or 0) >= 0.5
    if judge.explain != "failures" or not is_due:
        return score
    verdict = to_json(score.details.get("raw_score", score.label))
    follow_up = fill(load("reason"), {"name": score.key, "verdict": verdict})
    answer = await judge.ask(question, texts, _text_of, images=images, follow_up=follow_up)
    calls = (*score.calls, *answer.calls)
    if answer.failure is None:
        return replace(score, reasoning=answer.value, calls=calls)
    if answer.failure.kind is ErrorKind.PENDING:  # The row must wait, to collect its batch.
        return Score.unscored(score.key, answer.failure, calls)
    reasoning = score.reasoning or f"No reason came. {answer.failure.message}"
    return replace(score, reasoning=reasoning, calls=calls)


def _text_of(reply: Reply) -> str:
    return visible_text(reply.text).strip()
