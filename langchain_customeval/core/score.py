"""One measurement."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter, ValidationError

from langchain_customeval.failures import Failure
from langchain_customeval.messages.usage import Usage


class Status(StrEnum):
    """The state of a result.

    Attributes:
        SCORED: It has a number.
        UNSCORED: Something failed, and `Score.error` says what.
        NOT_APPLICABLE: It has no number and no error: the metric does not apply to the row, or gave
            only a label.

    Example:
        >>> from langchain_customeval import Score
        >>> Score.not_applicable("correctness").status is Status.NOT_APPLICABLE
        True
    """

    SCORED = "scored"
    UNSCORED = "unscored"
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True, slots=True)
class JudgeCall:
    """The record of one question to a judge, with any second attempt after an unreadable reply.

    Attributes:
        model: The name of the model that replied.
        prompt_version: A hash that changes with the prompt's instructions.
        prompt: The prompt that was sent. Where one call gives several scores, only the first has
            this and `usage`.
        reply: The judge's reply, as text.
        usage: The requests, tokens and cost.
        cached: Whether the reply came from the cache.
        shortened: Whether a text was cut to the judge's `max_chars`.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import Case, RelevanceEvaluator
        >>> judge = RelevanceEvaluator(FakeListChatModel(responses=["Score: 85"]))
        >>> [score] = judge.grade(Case("Capital of Peru?", "Lima"))
        >>> score.calls[0].reply, score.calls[0].cached
        ('Score: 85', False)
    """

    model: str | None = None
    prompt_version: str | None = None
    prompt: str | None = None
    reply: str | None = None
    usage: Usage | None = None
    cached: bool = False
    shortened: bool = False

    def again(self) -> "JudgeCall":
        """Return a copy without the prompt and the usage, for a further score of the same call."""
        return replace(self, prompt=None, usage=None)

    def to_dict(self) -> dict[str, Any]:
        """Return its fields as JSON."""
        fields = {name: getattr(self, name) for name in self.__slots__}
        return fields | {"usage": self.usage and self.usage.to_dict()}


FAILED_STEPS = "failed_steps"
"""The detail with the places in `Trace.steps` of the steps that went wrong. Pages mark them."""
FAILED_TURNS = "failed_turns"
"""The detail with the turns of a conversation that went wrong, from 1. Pages mark them."""
QUERY_RESULTS = "query_results"
"""The detail with the `title`, `columns`, first `rows` and `row_count` of each table to draw."""
LISTINGS = ("query", "failed_test", "printed")
"""The details that pages show as code."""
_TYPED_NAMES = frozenset({"value", "trace_id", "usage", "prompt_version"})
_CALLS = TypeAdapter(tuple[JudgeCall, ...])


@dataclass(slots=True)
class Score:
    """One result of an evaluator, for one feedback key.

    An evaluator may return it in place of a number or a dict.

    Attributes:
        key: The feedback key.
        score: The number. None where the result is unscored or does not apply.
        reasoning: Why it has this score.
        error: Why it is unscored, as a `kind` and a `message`.
        details: The evaluator's own extras.
        label: A verdict in words, with the number or in its place. `to_dict` calls it `value`.
        calls: The judge calls that it came from.
        trace_id: The evaluator's own run in LangSmith.

    Example:
        >>> Score("tone", 0.5, label="neutral").status.value
        'scored'
    """

    key: str
    score: float | bool | None = None
    reasoning: str | None = None
    error: Failure | None = None
    details: dict[str, Any] = field(default_factory=dict)
    label: Any = None
    calls: tuple[JudgeCall, ...] = ()
    trace_id: str | None = None

    @classmethod
    def unscored(cls, key: str, error: Failure, calls: tuple[JudgeCall, ...] = ()) -> "Score":
        """Make a result that has no number because something failed.

        Args:
            key: The feedback key.
            error: What failed.
            calls: The judge calls that were made all the same, so that their cost is counted.
        """
        return cls(key, None, error.message, error, calls=calls)

    @classmethod
    def not_applicable(cls, key: str, reasoning: str | None = None) -> "Score":
        """Make the result for a row that the metric does not apply to. A bare None is a failure.

        Args:
            key: The feedback key.
            reasoning: Why it does not apply.
        """
        return cls(key, None, reasoning, details={"applicable": False})

    @property
    def status(self) -> Status:
        """Whether it is scored, unscored or not applicable."""
        if self.error is not None:
            return Status.UNSCORED
        return Status.NOT_APPLICABLE if self.score is None else Status.SCORED

    @property
    def applicable(self) -> bool:
        """True if it has a number or an error."""
        return self.status is not Status.NOT_APPLICABLE

    @property
    def usage(self) -> Usage:
        """What the judge calls cost."""
        return Usage.total(call.usage for call in self.calls if call.usage)

    def to_dict(self) -> dict[str, Any]:
        """Return it as the dict that `evaluate_strings` and `invoke` give."""
        result = {
            "key": self.key,
            "score": self.score,
            "reasoning": self.reasoning,
            "error": self.error.to_dict() if self.error else None,
        }
        if self.details:
            result |= {name: value for name, value in self.details.items() if name not in result}
        if self.label is not None:
            result["value"] = self.label
        if self.trace_id:
            result["trace_id"] = self.trace_id
        if self.calls:
            result |= self._call_fields()
        return result

    def _call_fields(self) -> dict[str, Any]:
        """The calls as one: the first prompt, every reply, and the usage in all."""
        first = self.calls[0]
        replies = [call.reply for call in self.calls if call.reply is not None]
        fields = {
            "usage": self.usage.to_dict() if first.usage else None,
            "prompt_version": first.prompt_version,
            "prompt": first.prompt,
            "reply": "\n\n".join(replies) if replies else None,
            "cached": all(call.cached for call in self.calls) or None,
            "shortened": first.shortened or None,
        }
        known = {name: value for name, value in fields.items() if value is not None}
        return {"model": first.model, **known}

    def notes(self) -> dict[str, Any]:
        """Return all but the key and the number, for storage. Empty fields are left out."""
        notes: dict[str, Any] = {}
        if self.reasoning is not None:
            notes["reasoning"] = self.reasoning
        if self.error:
            notes["error"] = self.error.to_dict()
        if self.details:
            notes["details"] = self.details
        if self.label is not None:
            notes["label"] = self.label
        if self.calls:
            notes["calls"] = [call.to_dict() for call in self.calls]
        if self.trace_id:
            notes["trace_id"] = self.trace_id
        return notes

    @classmethod
    def from_notes(cls, key: str, number: float | None, notes: Mapping[str, Any]) -> "Score":
        """Rebuild a stored result.

        Args:
            key: The feedback key.
            number: The score, if it has one.
            notes: What `notes` returned.
        """
        score = cls(
            key,
            number,
            notes.get("reasoning"),
            Failure.from_dict(notes["error"]) if notes.get("error") else None,
            dict(notes.get("details") or {}),
            notes.get("label"),
            _CALLS.validate_python(notes["calls"]) if notes.get("calls") else (),
            notes.get("trace_id"),
        )
        return with_typed_fields(score)


def spent_on(scores: Iterable[Score]) -> Usage:
    """What the judges cost for these scores."""
    return Usage.total(score.usage for score in scores if score.calls)


def with_shared_calls(scores: Iterable[Score], calls: tuple[JudgeCall, ...]) -> list[Score]:
    """Scores that all came from these calls. Only the first has the usage, so it counts once."""
    repeated = tuple(call.again() for call in calls)
    return [
        replace(score, calls=calls if index == 0 else repeated)
        for index, score in enumerate(scores)
    ]


def with_typed_fields(score: Score) -> Score:
    """Move what `to_dict` writes beside the details back into its own fields."""
    details = score.details
    if _TYPED_NAMES.isdisjoint(details):
        return score
    if score.label is None:
        score.label = details.pop("value", None)
    if isinstance(details.get("trace_id"), str) and not score.trace_id:
        score.trace_id = details.pop("trace_id")
    usage = details.get("usage")
    has_usage = isinstance(usage, Mapping) and usage.keys() >= Usage().to_dict().keys()
    if not score.calls and (has_usage or details.keys() >= {"model", "prompt_version"}):
        named = {name: details[name] for name in JudgeCall.__slots__ if name in details}
        try:
            score.calls = _CALLS.validate_python([named])
        except ValidationError:  # the author's own extras, which only have these names
            return score
        score.details = {name: value for name, value in details.items() if name not in named}
    return score
