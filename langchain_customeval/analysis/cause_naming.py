"""Having a judge name the causes of low scores."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

from langchain_customeval.analysis.asking import Asking
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.evaluators.judges.base import object_schema
from langchain_customeval.evaluators.judges.judge import Judge, Question
from langchain_customeval.evaluators.judges.parsing.scale import unreadable
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, instructions
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.text import display_text, to_json
from langchain_customeval.reports.formats import counted, one_line
from langchain_customeval.text.normalize import fold

OTHER = "other"
NOT_ASSIGNED = "not assigned"
_SAMPLE = 30
_SAMPLE_CHARS = 400
_ROW_CHARS = 2000
_STRING = {"type": "string"}
_PROPOSAL = object_schema(
    causes={"type": "array", "items": object_schema(name=_STRING, description=_STRING)}
)


class CauseNamer:
    """Proposes causes from a sample of rows, and then assigns each row to one."""

    def __init__(self, judge: Judge, metric: Metric, asking: Asking) -> None:
        self._judge = judge
        self._key = metric.key
        self._keys = metric.field_keys
        self._asking = asking
        self.descriptions: dict[str, str] = {}
        self._problems = Counter[str]()

    def _shown(self, row: Row, most_chars: int) -> str:
        texts = {
            name: one_line(display_text(text), most_chars)
            for name, text in row.texts(self._keys).items()
            if text
        }
        steps = row.trace.steps if row.trace else []
        if tools := [step for step in steps if step.kind == "tool"]:
            calls = (f"{step.name}: {step.error or display_text(step.outputs)}" for step in tools)
            texts["tools"] = one_line(
                "; ".join(one_line(call, most_chars // 4) for call in calls), most_chars
            )
        score = row.score(self._key)
        graded = {self._key: score.score, "why": one_line(score.reasoning, most_chars)}
        return to_json({**texts, "grade": graded})

    def propose(self, sides: Sequence[list[Row]], most: int) -> None:
        """From a sample of each side, so that a cause which only one of them has is named too."""
        sides = [rows for rows in sides if rows]
        sample = []
        for rows in sides:
            sample += random.Random(0).sample(rows, min(_SAMPLE // len(sides), len(rows)))
        texts = {"rows": "\n".join(self._shown(row, _SAMPLE_CHARS) for row in sample)}
        prompt = JudgePrompt(instructions=instructions("propose_causes", most=str(most)))
        question = Question(prompt, _PROPOSAL, 60 * most)
        answer = self._asking.ask_once(self._judge, question, texts, _read_causes)
        if answer.failure:
            message = f"The judge proposed no causes. {answer.failure.message}"
            raise EvaluationError(answer.failure.kind, message)
        self.descriptions = dict(list((answer.value or {}).items())[:most])

    def assign(self, rows: list[Row]) -> dict[int, str]:
        """The name of each row's cause, by the row's number."""
        names = {_normalized(name): name for name in (*self.descriptions, OTHER)}
        schema = object_schema(cause={"type": "string", "enum": list(names.values())})
        question = Question(JudgePrompt(instructions=instructions("assign_cause")), schema, 20)
        listing = to_json(self.descriptions)

        def read(fields: dict[str, Any]) -> str:
            given = one_line(fields.get("cause"))
            name = _normalized(given if _normalized(given) in names else given.partition(":")[0])
            if name not in names:
                raise unreadable("names a cause that is not in the list")
            return names[name]

        async def assign_one(row: Row) -> str:
            texts = {"causes": listing, "row": self._shown(row, _ROW_CHARS)}
            answer = await self._asking.ask(self._judge, question, texts, read)
            if answer.failure:
                self._problems[answer.failure.kind.value] += 1
            return answer.value or NOT_ASSIGNED

        numbers = [row.number for row in rows]
        return dict(zip(numbers, self._asking.each(assign_one, rows), strict=True))

    def notes(self) -> list[str]:
        return [
            f"The judge did not assign {counted(count, 'row')} ({kind}), counting any baseline's."
            for kind, count in self._problems.items()
        ]


def _normalized(name: str) -> str:
    return fold(name).strip(" *_.\"'`")


def _read_causes(fields: dict[str, Any]) -> dict[str, str]:
    """Each description by its name, without repeats."""
    given = fields.get("causes")
    found: dict[str, tuple[str, str]] = {}
    for cause in given if isinstance(given, list) else ():
        about = cause if isinstance(cause, dict) else {"name": cause}
        name = one_line(about.get("name"), 60)
        if _normalized(name) not in ("", OTHER, NOT_ASSIGNED):
            found.setdefault(_normalized(name), (name, one_line(about.get("description"), 300)))
    if not found:
        raise unreadable("has no list of named causes")
    return dict(found.values())
