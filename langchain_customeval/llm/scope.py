"""What a run lends to the judges inside it: a cache, a budget, batches and a share of the rate."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from langchain_customeval.llm.budget import Budget
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.messages.usage import Usage

if TYPE_CHECKING:  # which would import the providers' SDKs
    from langchain_customeval.llm.batch import Batches


@dataclass(frozen=True)
class Scope:
    """The settings of the run that a judge is called in.

    Attributes:
        cache: Used by judges that were not given a `cache=` of their own.
        estimate: Set in a dry run. A judge with no cached reply adds the request that it would
            make, and leaves its row unscored.
        rate_share: This process's share of a judge's `requests_per_second`.
        batches: Set where requests go through the providers' batch APIs.
    """

    cache: ReplyCache | None = None
    budget: Budget | None = None
    estimate: Usage | None = None
    rate_share: float = 1.0
    batches: "Batches | None" = None


NO_SCOPE = Scope()
scope_variable: ContextVar[Scope] = ContextVar("customeval_scope", default=NO_SCOPE)
current_scope = scope_variable.get


@contextmanager
def use_scope(scope: Scope) -> Iterator[None]:
    token = scope_variable.set(scope)
    try:
        yield
    finally:
        scope_variable.reset(token)
