import asyncio

import pytest
from langchain_core.runnables import RunnableLambda

from langchain_customeval import (
    BlocklistEvaluator,
    GuardError,
    InputError,
    RelevanceEvaluator,
    guard,
)
from tests.support import Scripted


def test_guard_works_with_retry_and_fallbacks():
    chain = Scripted(["a bad start", "a good one"]) | guard([BlocklistEvaluator(["bad"])])
    assert chain.with_retry(wait_exponential_jitter=False).invoke("q").content == "a good one"
    unsure = guard([RelevanceEvaluator(Scripted("no idea"))], app=RunnableLambda(str.upper))
    with pytest.raises(GuardError, match="unscored"):
        asyncio.run(unsure.ainvoke("q"))
    assert unsure.with_fallbacks([RunnableLambda(lambda _: "safe")]).invoke("q") == "safe"
    with pytest.raises(InputError, match="threshold"):
        guard([lambda text: len(text)]).invoke("abc")
