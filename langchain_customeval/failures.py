"""Why a result has no score."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from langchain_customeval._support.secrets import redact


class ErrorKind(StrEnum):
    """The reason why a result is unscored.

    Each member equals its value as a string. The values are stored, so they never change.

    Attributes:
        APPLICATION_ERROR: The application raised or timed out. A comparison counts this as worse.
        NO_OUTPUT: The application returned nothing to grade. This also counts as worse.
        SETUP_ERROR: The row's `setup` failed.
        SIMULATOR_ERROR: The simulated user failed.
        PAUSED: A graph is waiting at an interrupt, and so has not answered.
        MISSING_FIELD: The row lacks a field that the evaluator needs.
        AMBIGUOUS_FIELD: Several fields could be meant. An option such as `prediction_key` settles
            it.
        INVALID_INPUT: A field holds something that the evaluator cannot use.
        TOO_LONG: A text is past the evaluator's or the model's limit.
        NO_EVIDENCE: The trace does not show what the evaluator needs to know.
        UNKNOWN_SHAPE: A value is in a format that could be misread.
        UNSUPPORTED_CONTENT: The evaluator cannot grade this kind of content.
        EVALUATOR_ERROR: The evaluator raised.
        INVALID_SCORE: The evaluator returned None, NaN, an infinity or a score out of bounds.
        NOT_EVALUATED: There is no result for this key.
        TIMEOUT: Grading took too long.
        MODEL_UNAVAILABLE: A model could not be loaded or used. This stops a run.
        SANDBOX_UNAVAILABLE: There is no sandbox in which to run code. This stops a run.
        EMPTY_REPLY: The judge's reply was empty.
        REFUSAL: The judge declined.
        CUT_OFF: The judge's reply reached its token limit before the verdict.
        UNREADABLE_REPLY: The judge's reply has no single verdict.
        OUT_OF_RANGE: The judge's verdict is not on the scale.
        RATE_LIMIT: The provider's rate limit outlasted the retries.
        PROVIDER_ERROR: The provider failed in another way.
        AUTHENTICATION: The provider refused the key. This stops a run.
        UNKNOWN_MODEL: The provider does not have the model. This stops a run.
        QUOTA: The account's quota is spent. This stops a run.
        BUDGET: `max_cost` was reached. This stops a run.
        STORE: The results could not be saved. This stops a run.
        DRY_RUN: The judge was not asked, as this is a dry run.
        PENDING: The judge's request is waiting in a batch.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator
        >>> ExactMatchEvaluator().invoke("Lima")["error"]["kind"] == ErrorKind.MISSING_FIELD
        True
    """

    # The application
    APPLICATION_ERROR = "application_error"
    NO_OUTPUT = "no_output"
    # What runs it
    SETUP_ERROR = "setup_error"
    SIMULATOR_ERROR = "simulator_error"
    PAUSED = "paused"
    # The data
    MISSING_FIELD = "missing_field"
    AMBIGUOUS_FIELD = "ambiguous_field"
    INVALID_INPUT = "invalid_input"
    TOO_LONG = "too_long"
    NO_EVIDENCE = "no_evidence"
    UNKNOWN_SHAPE = "unknown_shape"
    UNSUPPORTED_CONTENT = "unsupported_content"
    # The evaluator
    EVALUATOR_ERROR = "evaluator_error"
    INVALID_SCORE = "invalid_score"
    NOT_EVALUATED = "not_evaluated"
    TIMEOUT = "timeout"
    MODEL_UNAVAILABLE = "model_unavailable"
    SANDBOX_UNAVAILABLE = "sandbox_unavailable"
    # The judge's reply
    EMPTY_REPLY = "empty_reply"
    REFUSAL = "refusal"
    CUT_OFF = "cut_off"
    UNREADABLE_REPLY = "unreadable_reply"
    OUT_OF_RANGE = "out_of_range"
    # The judge's provider
    RATE_LIMIT = "rate_limit"
    PROVIDER_ERROR = "provider_error"
    AUTHENTICATION = "authentication"
    UNKNOWN_MODEL = "unknown_model"
    QUOTA = "quota"
    # The run
    BUDGET = "budget"
    STORE = "store"
    DRY_RUN = "dry_run"
    PENDING = "pending"


APPLICATION_KINDS = frozenset({ErrorKind.APPLICATION_ERROR, ErrorKind.NO_OUTPUT})
"""Failures of the thing being graded. A comparison counts such a row as worse."""

FATAL_KINDS = frozenset(
    {
        ErrorKind.AUTHENTICATION,
        ErrorKind.UNKNOWN_MODEL,
        ErrorKind.QUOTA,
        ErrorKind.MODEL_UNAVAILABLE,
        ErrorKind.SANDBOX_UNAVAILABLE,
        ErrorKind.BUDGET,
    }
)
"""Failures that every later row would meet too, so a run stops at the first."""


class EvaluationError(Exception):
    """Raise this in an evaluator to leave the row unscored, with a reason of your choice.

    Args:
        kind: The type of the failure: an `ErrorKind`, or its value.
        message: What happened and what to do. API keys in it are masked.
        **details: Extras to keep in the result, such as a judge's raw `reply`.

    Example:
        >>> from langchain_customeval import ErrorKind, as_evaluator
        >>> @as_evaluator
        ... def is_valid_sql(prediction):
        ...     raise EvaluationError(ErrorKind.TOO_LONG, "The query is too long to check.")
        >>> is_valid_sql.invoke("SELECT 1")["error"]
        {'kind': 'too_long', 'message': 'The query is too long to check.'}
    """

    def __init__(self, kind: ErrorKind | str, message: str, **details: object) -> None:
        self.kind = ErrorKind(kind)
        self.message = redact(message)
        self.details: dict[str, Any] = details
        super().__init__(self.kind, self.message)

    def __str__(self) -> str:
        return self.message


def unknown_shape(what: str) -> EvaluationError:
    """The error for a value that might be misread, and so is not read."""
    return EvaluationError(
        ErrorKind.UNKNOWN_SHAPE,
        f"Cannot read {what}. Give text, JSON data, or a provider's or LangChain's messages.",
    )


def no_output() -> EvaluationError:
    return EvaluationError(ErrorKind.NO_OUTPUT, "The application returned nothing to grade.")


def error_line(error: str) -> str:
    """A traced run's error without the traceback that tracers add, and without keys."""
    return redact(error.partition("Traceback (most recent call last)")[0].strip() or error)


class InputError(ValueError):
    """Raised for a wrong argument or unreadable data, with a message that says what to do.

    It is a `ValueError`.

    Example:
        >>> from langchain_customeval import RougeEvaluator
        >>> try:
        ...     RougeEvaluator("3")
        ... except InputError as error:
        ...     print(error)
        kind must be '1', '2' or 'L', not '3'.
    """


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a result is unscored, or why a run stopped.

    Attributes:
        kind: The type of the failure.
        message: What happened and what to do, with API keys masked.

    Example:
        >>> Failure.of(KeyError("total")).to_dict()
        {'kind': 'evaluator_error', 'message': "KeyError: 'total'"}
    """

    kind: ErrorKind
    message: str

    @classmethod
    def of(cls, error: BaseException, kind: ErrorKind = ErrorKind.EVALUATOR_ERROR) -> "Failure":
        """Describe an exception.

        Args:
            error: What was raised.
            kind: The type of the failure, unless `error` is an `EvaluationError` with its own.
        """
        if isinstance(error, EvaluationError):
            return cls(error.kind, error.message)
        return cls(kind, redact(f"{type(error).__name__}: {error}"))

    @classmethod
    def from_dict(cls, data: Mapping[str, str]) -> "Failure":
        """Read what `to_dict` returned."""
        return cls(ErrorKind(data["kind"]), data["message"])

    def to_dict(self) -> dict[str, str]:
        """Return the `kind` and the `message` as strings."""
        return {"kind": self.kind.value, "message": self.message}


def first_fatal(failures: Iterable[Failure | None]) -> Failure | None:
    """The first that every further row would meet too, so that grading must stop."""
    return next((failure for failure in failures if failure and failure.kind in FATAL_KINDS), None)


def raise_if_fatal(failures: Iterable[Failure | None]) -> None:
    if fatal := first_fatal(failures):
        raise EvaluationError(fatal.kind, fatal.message)
