"""What a provider's error means, and whether waiting can help."""

import re
from dataclasses import dataclass

from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.llm.error_facts import Facts, facts_of

LONGEST_WAIT = 120.0
EMPTY_STREAM = "No generations found in stream"
"""All that LangChain says of a body that is not a stream, such as an error in JSON."""
ADVICE = {
    ErrorKind.AUTHENTICATION: "The judge's provider refused the API key",
    ErrorKind.UNKNOWN_MODEL: "The judge's provider does not know this model or URL",
    ErrorKind.QUOTA: "The quota at the judge's provider is used up",
    ErrorKind.RATE_LIMIT: "The judge's provider kept limiting the rate",
    ErrorKind.TOO_LONG: "The text does not fit the judge's context; max_chars= shortens it",
    ErrorKind.REFUSAL: "The judge's provider declined the text",
    ErrorKind.CUT_OFF: "The judge's reply was cut off. Raise the model's token limit",
    ErrorKind.TIMEOUT: "The judge did not answer in time; timeout= sets the limit",
    ErrorKind.PROVIDER_ERROR: "The request to the judge failed",
}


class RequestError(EvaluationError):
    """A failed request.

    Attributes:
        rejected: Whether the request itself was refused, as for a setting that the model lacks.
        may_be_billed: Whether the server may have worked on it, as for a stream that broke.
    """

    retryable = False
    retry_after: float | None = None
    rejected = False
    may_be_billed = False


@dataclass(frozen=True)
class _Rule:
    """Applies where all that it gives is true of the error.

    Attributes:
        codes: A pattern for one whole code or class name.
        wording: For a provider that gives two causes the same status and code.
        answered: Whether the server sent a reply that could not be read, which it may bill.
        advice: In place of that of the `kind`.
    """

    kind: ErrorKind
    statuses: tuple[int | None, ...] | range = ()
    codes: str = ""
    wording: str = ""
    needs_retry_after: bool = False
    needs_answer: bool = False
    retryable: bool = False
    rejected: bool = False
    answered: bool = False
    advice: str = ""

    def applies(self, facts: Facts) -> bool:
        if self.statuses and facts.status not in self.statuses:
            return False
        if self.codes and not any(re.fullmatch(self.codes, code) for code in facts.codes):
            return False
        if self.needs_retry_after and facts.retry_after is None:
            return False
        if self.needs_answer and not facts.was_answered:
            return False
        return not self.wording or bool(re.search(self.wording, facts.text, re.IGNORECASE))


_NEVER_BILLED = (
    ErrorKind.AUTHENTICATION,
    ErrorKind.UNKNOWN_MODEL,
    ErrorKind.QUOTA,
    ErrorKind.RATE_LIMIT,
    ErrorKind.TOO_LONG,
)
_BAD_REQUEST = (None, 400, 422)
_UNREADABLE = "The judge's server answered in a form that cannot be read. Check the model's URL"
# The first rule that applies decides: codes, then statuses, with wording only inside a status.
_RULES = (
    # It quotes the body, whose words are no error's.
    _Rule(ErrorKind.PROVIDER_ERROR, codes="NotACompletionError", answered=True, advice=_UNREADABLE),
    # An exhausted quota also arrives as 429, and waiting does not help.
    _Rule(
        ErrorKind.QUOTA,
        codes=r"insufficient_quota|credit_balance_exhausted|\w*spend_limit_\w+|billing_\w+"
        r"|.*PerDay.*",
    ),
    # A 403 about one conversation, and not about the key.
    _Rule(ErrorKind.REFUSAL, codes="misalignment_policy_violation"),
    _Rule(
        ErrorKind.AUTHENTICATION,
        codes=r"invalid_api_key|API_KEY_\w+|PERMISSION_DENIED|UNAUTHENTICATED"
        r"|(authentication|permission)_error|(No|Partial)CredentialsError"
        r"|(UnrecognizedClient|AccessDenied|ExpiredToken|InvalidSignature)Exception",
    ),
    _Rule(
        ErrorKind.UNKNOWN_MODEL,
        codes=r"model_not_found|not_found_error|DeploymentNotFound|ModelNotFoundError",
    ),
    _Rule(
        ErrorKind.TOO_LONG,
        codes=r"context_length_exceeded|request_too_large|ContextOverflowError",
    ),
    _Rule(
        ErrorKind.REFUSAL,
        codes=r"content_filter|content_policy_violation|invalid_prompt|\w*RefusalError"
        r"|ContentFilter\w+",
    ),
    _Rule(ErrorKind.CUT_OFF, codes="LengthFinishReasonError"),
    _Rule(ErrorKind.PROVIDER_ERROR, codes=r"unsupported_(value|parameter)", rejected=True),
    # OpenRouter's, while too much is in flight.
    _Rule(ErrorKind.RATE_LIMIT, (402,), needs_retry_after=True, retryable=True),
    _Rule(ErrorKind.QUOTA, (402,)),
    # One request that is larger than a minute's tokens.
    _Rule(ErrorKind.TOO_LONG, (429,), wording="request too large"),
    _Rule(ErrorKind.TOO_LONG, (413,)),
    _Rule(ErrorKind.RATE_LIMIT, (429,), retryable=True),
    _Rule(ErrorKind.TIMEOUT, (408,), retryable=True),
    _Rule(
        ErrorKind.QUOTA,
        (*_BAD_REQUEST, 403),
        wording=r"insufficient_quota|credit balance|API usage limits|key limit exceeded",
    ),
    _Rule(
        ErrorKind.REFUSAL,
        (*_BAD_REQUEST, 403),
        wording=r"content[ _](filter|policy|management)|moderation|flagged|request blocked",
    ),
    _Rule(ErrorKind.REFUSAL, (403,), wording="guardrail"),
    _Rule(ErrorKind.AUTHENTICATION, (401, 403)),
    _Rule(ErrorKind.UNKNOWN_MODEL, (404,)),
    _Rule(
        ErrorKind.UNKNOWN_MODEL,
        (400,),
        wording=r"model identifier is invalid|on-demand throughput|not a valid model",
    ),
    # A limit on the reply that the model does not allow says nothing of the text.
    _Rule(ErrorKind.PROVIDER_ERROR, (400,), wording=r"tokens\W* is too large", rejected=True),
    _Rule(
        ErrorKind.TOO_LONG,
        _BAD_REQUEST,
        wording=r"context[ _](length|window|size)|too (long|large)|maximum.{0,20}tokens",
    ),
    _Rule(ErrorKind.PROVIDER_ERROR, (400, 422, 501), rejected=True),
    _Rule(
        ErrorKind.PROVIDER_ERROR, wording="response_format|json_schema|tool_choice", rejected=True
    ),
    _Rule(ErrorKind.PROVIDER_ERROR, range(500, 600), retryable=True),
    _Rule(ErrorKind.PROVIDER_ERROR, (409, 424), retryable=True),
    # What is left has no status: a lost connection, or an error inside a stream or a batch.
    _Rule(ErrorKind.PROVIDER_ERROR, wording=EMPTY_STREAM, rejected=True, answered=True),
    _Rule(ErrorKind.PROVIDER_ERROR, codes="IncompleteStreamError", retryable=True, answered=True),
    _Rule(ErrorKind.RATE_LIMIT, codes=r"\w*RateLimit\w*|rate_limit_\w+", retryable=True),
    _Rule(ErrorKind.TIMEOUT, codes=r"\w*Timeout\w*|timeout_error|request_timeout", retryable=True),
    _Rule(ErrorKind.AUTHENTICATION, codes=r"\w*(Authentication|PermissionDenied)\w*"),
    _Rule(
        ErrorKind.PROVIDER_ERROR,
        codes=r"ModelInvalidRequestError|invalid_request(_error)?",
        rejected=True,
    ),
    _Rule(
        ErrorKind.PROVIDER_ERROR,
        codes=r"\w*(Connection|Transport)Error|ModelAPIError"
        r"|(server|api|overloaded)_error|batch_expired|expired",
        retryable=True,
    ),
    _Rule(ErrorKind.PROVIDER_ERROR, needs_answer=True, answered=True, advice=_UNREADABLE),
    _Rule(ErrorKind.PROVIDER_ERROR),
)


def classify(error: Exception) -> RequestError:
    """Describe any provider's exception."""
    facts = facts_of(error)
    rule = next(rule for rule in _RULES if rule.applies(facts))
    cause = f"{type(facts.error).__name__}: {facts.text.strip()[:1000]}".rstrip(": ")
    result = RequestError(rule.kind, f"{rule.advice or ADVICE[rule.kind]}. {cause}")
    result.retry_after = facts.retry_after
    result.rejected = rule.rejected
    is_turned_away = rule.rejected or rule.kind in _NEVER_BILLED
    result.may_be_billed = rule.answered or (facts.may_be_billed and not is_turned_away)
    is_worth_waiting = (facts.retry_after or 0) <= LONGEST_WAIT
    result.retryable = rule.retryable and is_worth_waiting and not facts.was_retried
    return result
