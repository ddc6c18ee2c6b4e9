"""Custom judge providers: any service that can rate a text against an expected one."""

from langchain_customeval.providers.base import BaseEvaluator
from langchain_customeval.providers.builtin import (
    ChatModelEvaluator,
    IonosEvaluator,
    OpenAIEvaluator,
)
from langchain_customeval.providers.schemas import EvaluationConfig, EvaluationResult
from langchain_customeval.providers.service import EvaluationService

__all__ = [
    "BaseEvaluator",
    "ChatModelEvaluator",
    "EvaluationConfig",
    "EvaluationResult",
    "EvaluationService",
    "IonosEvaluator",
    "OpenAIEvaluator",
]
