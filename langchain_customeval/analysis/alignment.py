"""What `align` returns."""

import os
from dataclasses import dataclass, field
from typing import Any

from langchain_customeval.evaluators.judges.base import JudgeEvaluator
from langchain_customeval.evaluators.judges.guidance import Guidance
from langchain_customeval.evaluators.judges.saved import save_judge
from langchain_customeval.messages.usage import Usage
from langchain_customeval.reports import judge_tables, pages


@dataclass(frozen=True)
class Alignment:
    """A judge's agreement with the held-out labels, before and after it learnt from the others.

    Attributes:
        key: The metric that was aligned.
        judge: The aligned judge if it `improved`, and otherwise the original.
        improved: Whether the gain is significant, and the scores still rise with the labels.
        before: The original judge's agreement. With pass/fail labels, the share of rows on which
            it agrees. With grades, 1 minus its mean distance from them, on a scale from 0 to 1.
        after: The aligned judge's agreement.
        gain: `after` minus `before`.
        intervals: The 95% interval of `before`, `after` and `gain`.
        p_value: Of the gain, by a one-sided paired test.
        built_from: How many rows it learnt from.
        held_out: How many rows it was tested on.
        guidance: The guidelines and examples that were tried.
        usage: The requests, tokens and cost.
        notes: What was left out or not tried, and why.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import RubricEvaluator, align
        >>> judge = RubricEvaluator({"tone": "Is it polite?"}, FakeListChatModel(responses=["5"]))
        >>> rows = [{"input": f"q{n}", "output": "Gladly.", "label": "pass"} for n in range(20)]
        >>> result = align(judge, rows)
        >>> result.built_from, result.held_out
        (10, 10)
    """

    key: str
    judge: JudgeEvaluator
    improved: bool
    before: float
    after: float
    gain: float
    intervals: dict[str, tuple[float | None, float | None]]
    p_value: float
    built_from: int
    held_out: int
    guidance: Guidance = field(repr=False)
    usage: Usage
    notes: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `judge` as JSON, for `load_judge` or a suite. It holds the examples' texts."""
        save_judge(self.judge, path)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON, without the judge."""
        as_json = {"guidance": self.guidance.model_dump(), "usage": vars(self.usage)}
        return {name: value for name, value in vars(self).items() if name != "judge"} | as_json

    def __str__(self) -> str:
        return judge_tables.alignment(self.to_dict()).text()

    def _repr_html_(self) -> str:
        return pages.fragment([judge_tables.alignment(self.to_dict())])
