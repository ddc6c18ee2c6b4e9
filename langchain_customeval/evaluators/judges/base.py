"""What the evaluators on the judge share."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, Unpack

from langchain_core.runnables import Runnable

from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.metric import UNIT
from langchain_customeval.core.options import Options
from langchain_customeval.core.signature import named_arguments
from langchain_customeval.core.spec import Spec
from langchain_customeval.evaluators.judges.criteria import Criterion
from langchain_customeval.evaluators.judges.guidance import BUILT_FROM, Guidance
from langchain_customeval.evaluators.judges.judge import Judge, JudgeSettings, Question
from langchain_customeval.evaluators.judges.material import Material
from langchain_customeval.evaluators.judges.parsing.scale import Scale
from langchain_customeval.llm.model import LLM

BLANK = "The response is blank."
"""A judge may make up a score for nothing at all, so it is not asked."""
OPERATIONAL = Evaluator._operational | {"price", "requests_per_second"}


class JudgeOptions(Options, JudgeSettings, total=False):
    """The keyword arguments that every judge takes: those of `Options` and `JudgeSettings`.

    Example:
        >>> from langchain_customeval import RelevanceEvaluator
        >>> RelevanceEvaluator(**JudgeOptions(key="on_topic", timeout=30)).feedback_keys
        ['on_topic']
    """


def split_options(options: JudgeOptions) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of the evaluator, and those of its judge."""
    common = dict(options)
    settings = {name: common.pop(name) for name in JudgeSettings.__annotations__ if name in common}
    return common, settings


class JudgeEvaluator(Evaluator):
    """The base of the evaluators that ask an LLM judge. `load_judge` and `align` return one.

    Args:
        llm: The judge's model, its name, or None for the default.
        **options: Those of `JudgeOptions`.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import RelevanceEvaluator
        >>> judge = RelevanceEvaluator(FakeListChatModel(responses=["85"]))
        >>> isinstance(judge, JudgeEvaluator), judge.calls_judge
        (True, True)
    """

    calls_judge = True
    bounds = UNIT
    requires_prediction = False  # `Material` reads it, with its images
    question: Question
    scale: Scale | None = None
    """What it is asked to answer. Only a judge that has one can be aligned."""
    guidance = Guidance()
    given_arguments: dict[str, Any]
    """Those of the constructor that decide its scores, apart from the model."""
    _operational = OPERATIONAL

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls, *args, **kwargs)
        arguments = named_arguments(cls, args, kwargs)
        self.given_arguments = {
            name: value for name, value in arguments.items() if name not in (*OPERATIONAL, "llm")
        }
        return self

    def __init__(self, llm: LLM = None, **options: Unpack[JudgeOptions]) -> None:
        common, settings = split_options(options)
        super().__init__(**common)
        self.judge = Judge(llm, **settings)

    @property
    def eval_chain(self) -> Runnable[Any, Any]:
        """The LCEL `prompt | llm`, whose two steps the judge runs with its cache between them."""
        return self.judge.guided(self.question).prompt | self.judge.model.runnable

    def _settings(self) -> Mapping[str, Any]:
        return {
            # All that `explain` does to the scores shows in the prompt.
            **{name: value for name, value in self._constructor_args.items() if name != "explain"},
            "llm": self.judge.model.settings,
            "prompt": self.judge.guided(self.question).version,
        }

    @cached_property
    def spec(self) -> Spec:
        """The evaluator's spec, which for an aligned judge also names the rows that taught it."""
        spec = dict(super().spec)
        if self.guidance.built_from:
            spec[BUILT_FROM] = " ".join(self.guidance.built_from)
        return spec

    def with_guidance(self, guidance: Guidance) -> Self:
        """A copy that follows this guidance, in place of any that it had."""
        guided = copy.copy(self)
        guided.guidance = guidance
        guided.judge = replace(self.judge, guidance=guidance.text())
        return guided

    def sections(self, case: Case) -> dict[str, str | None]:
        """The texts that the judge is shown for a case."""
        return self._texts(Material(case.with_keys(self._field_keys)))

    def _texts(self, material: Material) -> dict[str, str | None]:
        return {"input": material.input, "prediction": material.prediction}

    def criterion_of(self, key: str) -> Criterion:
        """What it is asked, for one of its feedback keys."""
        return Criterion(key, self.question.prompt.instructions.partition("\n")[0])


def object_schema(**properties: Any) -> dict[str, Any]:
    """A JSON Schema in the strict form that providers accept."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def verdict_schema(verdict: dict[str, Any], name: str = "score") -> dict[str, Any]:
    """The reasoning comes first, so that the verdict follows from it."""
    return object_schema(reasoning={"type": "string"}, **{name: verdict})
