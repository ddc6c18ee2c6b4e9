"""A model that plays the user of a conversation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_customeval.core.spec import Spec
from langchain_customeval.evaluators.judges.base import object_schema
from langchain_customeval.evaluators.judges.judge import Answer, Judge, Question
from langchain_customeval.evaluators.judges.parsing.reply_text import json_objects, visible_text
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, load
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.finish import advice_on
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.request import Reply
from langchain_customeval.messages.prices import Price
from langchain_customeval.messages.reader import role_of
from langchain_customeval.messages.text import to_json

_STATUSES = ("continue", "goal_met", "gave_up")
_SCHEMA = object_schema(
    status={"type": "string", "enum": list(_STATUSES)}, message={"type": "string"}
)
_MUST_ANSWER = "The assistant is waiting for you. Write your message, with the status 'continue'."
_END_CHARS = 400
"""Only a question this near the end of a reply is taken to want an answer."""
_QUESTION = re.compile(r"[^.!?？\n]*[?？؟]")
_CLOSING = re.compile(r"(?:any|some)thing else|any (?:other|more|further)|what else|further", re.I)
_ASKS_TO_CONFIRM = re.compile(
    r"\b(?:please|kindly|you) (?:\w+ )?(?:confirm|approve)\b|(?:^|[.!] )confirm\b|\(y(?:es)?/no?\)"
    r"|\b(?:reply|type|say|respond|answer)(?: with)? \W{0,3}(?:yes|confirm)"
    r"|\byour (?:confirmation|approval|go-ahead)\b(?! (?:number|code|e-?mail))"
    r"|\blet me know (?:if|whether|when) .{0,60}\b(?:proceed|go ahead|continue|confirm)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Move:
    """The user's next message, if any, and why the conversation ends after it, if it does."""

    message: str
    ending: str | None = None


class SimulatedUser:
    """A model that plays the user in `converse`, with a goal and a persona from each row.

    It sees the conversation as a person would, without the agent's tool calls. It is called as a
    judge is, so it is rate-limited, cached, and counted in `max_cost`.

    Args:
        llm: A LangChain model, a model's name, or None for the default judge's model.
        goal_key: The column with the goal. By default `goal` or `scenario`, or else the input.
        persona_key: The column that says who the user is. By default `persona` or
            `user_description`, if there is one.
        timeout: Seconds for one attempt, not counting time spent waiting for a turn.
        cache: Where replies are kept, such as `SQLiteCache()`. False turns off `evaluate`'s.
        price: Dollars per million input and output tokens, for a model that is not listed.
        requests_per_second: A known limit. Without it the pace adapts to 429 replies.
        structured: Whether to ask for structured output. By default, where the model suits it.
        max_chars: Shorten each text to this many characters, keeping both ends.

    Raises:
        InputError: If `timeout`, `requests_per_second` or `max_chars` is not above 0.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import converse
        >>> llm = FakeListChatModel(responses=["Refund order 7.", '{"status": "goal_met"}'])
        >>> talk = converse(lambda messages: "It is refunded.", SimulatedUser(llm))
        >>> talk.invoke({"goal": "Get a refund for order 7."})["ending"]
        'goal_met'
    """

    def __init__(
        self,
        llm: LLM = None,
        *,
        goal_key: str | None = None,
        persona_key: str | None = None,
        timeout: float = Judge.timeout,
        cache: ReplyCache | bool | None = None,
        price: Price | None = None,
        requests_per_second: float | None = None,
        structured: bool | None = None,
        max_chars: int | None = None,
    ) -> None:
        self.goal_key = goal_key
        self.persona_key = persona_key
        self._judge = Judge(
            llm,
            timeout=timeout,
            cache=cache,
            price=price,
            requests_per_second=requests_per_second,
            structured=structured,
            max_chars=max_chars,
            sampled=True,
        )
        prompt = JudgePrompt(instructions=load("simulated_user"))
        self._question = Question(prompt, _SCHEMA)

    @cached_property
    def spec(self) -> Spec:
        """What decides its messages, as JSON."""
        keys = {"goal_key": self.goal_key, "persona_key": self.persona_key}
        return {"llm": self._judge.model.settings, "prompt": self._question.version, **keys}

    async def next_move(
        self, goal: str, persona: str | None, messages: Sequence[BaseMessage], repeat: int
    ) -> Answer[Move]:
        """Ask the model what the user does next. `converse` calls this for each turn.

        Args:
            goal: What the user wants.
            persona: Who the user is.
            messages: The conversation so far.
            repeat: Which repeat of the example this is, so that repeats are cached apart.

        Returns:
            An answer whose `value` has the next `message` or the `ending`, or else whose `failure`
            says why there is none.
        """
        visible = [
            message
            for message in messages
            if message.type in ("human", "ai") and message.text.strip()
        ]
        lines = [to_json({"role": role_of(turn), "text": str(turn.text)}) for turn in visible]
        must_answer = True  # where the user speaks first
        if visible:
            last = visible[-1]
            must_answer = last.type == "ai" and is_waiting(str(last.text))
        texts = {
            "goal": goal,
            "persona": persona,
            "conversation": "\n".join(lines) or "(You speak first.)",
            "note": _MUST_ANSWER if must_answer else None,
        }
        read = partial(_read_move, must_answer=must_answer)
        return await self._judge.ask(self._question, texts, read, draw=(repeat, 0))


def is_waiting(reply: str) -> bool:
    """Whether the agent has just asked for an answer or a confirmation.

    >>> is_waiting("Shall I refund 5 euros?"), is_waiting("Done. Is there anything else?")
    (True, False)
    """
    questions = _QUESTION.findall(reply[-_END_CHARS:])
    asks = any(not _CLOSING.search(question) for question in questions)
    return asks or bool(_ASKS_TO_CONFIRM.search(reply))


def _read_move(reply: Reply, *, must_answer: bool) -> Move:
    if reply.cut_off:
        raise EvaluationError(
            ErrorKind.CUT_OFF, f"Its reply was cut off. {advice_on(reply.cut_off)}"
        )
    text = visible_text(reply.text).strip()
    found: list[dict[str, Any]] = [match.value for match in json_objects(text)]
    fields = found[-1] if found else {"status": "continue", "message": text}
    status = re.sub(r"[ -]", "_", str(fields.get("status", "continue")).strip().lower())
    message = fields.get("message") or ""
    if status not in _STATUSES or not isinstance(message, str):
        raise EvaluationError(ErrorKind.UNREADABLE_REPLY, "Its reply is not the JSON asked for.")
    # Simulators often say "Yes, go ahead" and stop, before the agent can act on it.
    if status != "continue" and not must_answer:
        return Move(message.strip(), status)
    if not message.strip():
        raise EvaluationError(ErrorKind.EMPTY_REPLY, "It gave no answer to the agent's question.")
    return Move(message.strip())
