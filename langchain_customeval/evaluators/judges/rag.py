"""Correctness, faithfulness and relevance of a retrieval-augmented answer, in one request."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from langchain_customeval.core.metric import Metric
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.judges.base import JudgeOptions, object_schema
from langchain_customeval.evaluators.judges.criteria import Criterion, Parts
from langchain_customeval.evaluators.judges.material import Material
from langchain_customeval.evaluators.judges.parsing.scale import YES_OR_NO, unreadable
from langchain_customeval.evaluators.judges.parsing.verdicts import no_verdict
from langchain_customeval.evaluators.judges.prompt import load
from langchain_customeval.evaluators.judges.rubric import RubricEvaluator, passages
from langchain_customeval.failures import InputError
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.request import Reply

_FAITHFULNESS = Criterion("faithfulness", load("faithfulness"), needs=("context",))
_SUPPORT = replace(_FAITHFULNESS, description=load("support"))
_CLAIM = object_schema(
    claim={"type": "string"},
    passages={"type": "array", "items": {"type": "integer"}},
    supported={"type": "boolean"},
)


class RagEvaluator(RubricEvaluator):
    """Asks a judge for the correctness, faithfulness and relevance of a RAG answer, in one request.

    The feedback keys are `correctness`, `faithfulness` and `relevance`, each from 0 to 1.
    Correctness is left out where there is no reference. Faithfulness is the share of the answer's
    claims that a cited passage of the context supports. It does not apply to an answer that makes
    no claims. Unless `explain` is "always", no claims are listed, and the judge rates that share.

    Args:
        llm: The judge: a LangChain model, a model's name, or a function that makes a model. None
            uses the default model. See `RubricEvaluator`.
        samples: How often to ask. The score is the mean, and the result has its `spread`.
        **options: `explain`, `timeout`, `cache`, `price`, `requests_per_second`, `structured` and
            `max_chars`, as in `RubricEvaluator`; and those that every `Evaluator` takes.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> reply = '''{
        ...     "claims": [{"claim": "It opens at 9.", "passages": [1], "supported": true}],
        ...     "relevance": {"reasoning": "It gives the time.", "score": 5}
        ... }'''
        >>> row = {"input": "When does it open?", "prediction": "At 9.", "context": ["Open 9-5."]}
        >>> results = RagEvaluator(FakeListChatModel(responses=[reply])).invoke(row)["results"]
        >>> {result["key"]: result["score"] for result in results}
        {'faithfulness': 1.0, 'relevance': 1.0}
    """

    evaluation_name = "rag"
    _prompt_file = "rag"

    def __init__(
        self, llm: LLM = None, *, samples: int = 1, **options: Unpack[JudgeOptions]
    ) -> None:
        relevance = Criterion("relevance", load("answer_relevance"), needs=("input",))
        lists_claims = options.get("explain", "always") == "always"
        criteria = ["correctness", _FAITHFULNESS if lists_claims else _SUPPORT, relevance]
        super().__init__(criteria, llm, samples=samples, **options)  # type: ignore[arg-type]

    def criterion_of(self, key: str) -> Criterion:
        """Return the criterion behind a feedback key. Faithfulness has none for `align`."""
        if (criterion := super().criterion_of(key)) == _FAITHFULNESS:
            raise InputError("Faithfulness is counted from claims, so it cannot be aligned.")
        return criterion

    def _verdicts(self, criterion: Criterion) -> Mapping[str, float] | None:
        return None if criterion == _FAITHFULNESS else super()._verdicts(criterion)

    def _metrics(self) -> list[Metric]:
        # The judge's own text is about listing claims, which is not what a person is asked for.
        share = "The share of the answer's claims that the context supports."
        return [
            replace(metric, criterion=share) if metric.key == _FAITHFULNESS.name else metric
            for metric in super()._metrics()
        ]

    def _answer_format(self, criterion: Criterion) -> tuple[str, str, dict[str, Any]]:
        if criterion != _FAITHFULNESS:
            name, shape, schema = super()._answer_format(criterion)
            return name, shape.replace("<score>", "<1 to 5>"), schema
        shape = '[{"claim": "<text>", "passages": [<numbers>], "supported": <true or false>}]'
        return "claims", shape, {"type": "array", "items": _CLAIM}

    def _if_blank(self, criterion: Criterion, texts: Mapping[str, Any]) -> Score | None:
        score = super()._if_blank(criterion, texts)
        return _no_claims() if score and criterion == _FAITHFULNESS else score

    def _read_part(
        self, criterion: Criterion, parts: Parts, reply: Reply, material: Material
    ) -> Score:
        if criterion != _FAITHFULNESS:
            return super()._read_part(criterion, parts, reply, material)
        listed = parts.part("claims")
        if not parts.complete:  # the claims that are missing might be the false ones
            raise no_verdict(reply.text, reply.cut_off)
        if not isinstance(listed, list) or not all(isinstance(claim, dict) for claim in listed):
            raise unreadable("has no list of claims")
        if not listed:
            return _no_claims()
        known = {str(number) for number in range(1, len(passages(material.context or [])) + 1)}
        claims = [_read_claim(claim, known) for claim in listed]
        unsupported = [claim["claim"] for claim in claims if not claim["supported"]]
        supported = len(claims) - len(unsupported)
        reasoning = f"{supported} of {len(claims)} claims are supported."
        reasoning += "".join(f"\nUnsupported: {claim}" for claim in unsupported)
        details = {"claims": claims, "unsupported": unsupported}
        return Score(criterion.name, supported / len(claims), reasoning, details=details)


def _no_claims() -> Score:
    score = Score.not_applicable(_FAITHFULNESS.name, "The response makes no factual claim.")
    return replace(score, label="no claims")


def _read_claim(claim: dict[str, Any], known: set[str]) -> dict[str, Any]:
    """A claim counts as supported only with a passage that exists."""
    says_supported = YES_OR_NO.to_unit(YES_OR_NO.read(claim.get("supported")))
    if says_supported and "passages" not in claim:
        raise unreadable("calls a claim supported without citing passages")
    citations = claim.get("passages")
    if not isinstance(citations, list):
        citations = [citations]
    names = (str(citation).strip("[] ") for citation in citations)
    cited = sorted(int(name) for name in known.intersection(names))
    return {
        "claim": str(claim.get("claim", "")),
        "passages": cited,
        "supported": bool(says_supported and cited),
    }
