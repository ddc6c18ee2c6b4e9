import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph

import langchain_customeval as ce
from tests.support import only_row, outcomes


class CallsRefundOnce(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls = [{"name": "refund", "args": {}, "id": "1"}] if messages[-1].type == "human" else []
        reply = AIMessage("Done.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


async def answer(_):
    return "The answer."


def test_the_steps_before_an_async_one_run_once():
    ran = []
    row = only_row(RunnableLambda(lambda value: ran.append(value)) | RunnableLambda(answer))
    assert row.outputs == {"output": "The answer."}
    assert len(ran) == 1


def test_an_async_step_does_not_give_way_to_its_fallback():
    chain = RunnableLambda(answer).with_fallbacks([RunnableLambda(lambda _: "Sorry.")])
    assert only_row(chain).outputs == {"output": "The answer."}


def test_an_agents_async_tool_runs_although_its_errors_are_handled():
    paid = []

    @tool
    async def refund() -> str:
        """Pays money back."""
        paid.append(1)
        return "Paid."

    agent = create_agent(
        CallsRefundOnce(), [refund], middleware=[ToolRetryMiddleware(max_retries=0)]
    )
    [step] = only_row(agent).trace.of_kind("tool")
    assert step.error is None
    assert paid == [1]


def test_a_graph_with_an_async_router_runs_its_nodes_once():
    ran = []

    def node(state):
        ran.append(1)
        return {"messages": [AIMessage("Done.")]}

    async def route(state):
        return END

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node")
    assert only_row(graph.add_conditional_edges("node", route).compile()).error is None
    assert ran == [1]


def test_async_middleware_leaves_no_failed_step():
    @wrap_model_call
    async def pass_on(request, handler):
        return await handler(request)

    refund = tool("refund", description="Pays money back.")(lambda: "Paid.")
    agent = create_agent(CallsRefundOnce(), [refund], middleware=[pass_on])
    row = only_row(agent, [ce.ToolCallEvaluator(["refund"])])
    assert outcomes(row) == {"tool_calls": 1}
    assert [step.name for step in row.trace.steps if step.error] == []


@pytest.mark.parametrize("has_fallback", [False, True])
def test_an_async_step_that_is_chosen_late_is_a_crash_and_repeats_nothing(has_fallback):
    ran = []
    chooser = RunnableLambda(lambda _: RunnableLambda(answer))
    if has_fallback:
        chooser = chooser.with_fallbacks([RunnableLambda(lambda _: "Sorry.")])
    row = only_row(RunnableLambda(lambda value: ran.append(value)) | chooser)
    assert "Use aevaluate" in row.error
    assert len(ran) == 1


@pytest.mark.parametrize(
    ("retry", "hook"),
    [(ModelRetryMiddleware, wrap_model_call), (ToolRetryMiddleware, wrap_tool_call)],
)
def test_async_middleware_runs_although_the_one_before_it_swallows_errors(retry, hook):
    paid = []

    async def pass_on(request, handler):
        return await handler(request)

    refund = tool("refund", description="Pays money back.")(lambda: paid.append(1))
    agent = create_agent(
        CallsRefundOnce(), [refund], middleware=[retry(max_retries=0), hook(pass_on)]
    )
    row = only_row(agent, [ce.ToolCallEvaluator(forbidden=["refund"])])
    assert outcomes(row) == {"tool_calls": 0}
    assert paid == [1]


def test_an_agent_with_sync_middleware_is_called_on_a_thread():
    threads = []

    @wrap_model_call
    def pass_on(request, handler):
        threads.append(threading.current_thread())
        return handler(request)

    middleware = [ModelRetryMiddleware(), ToolRetryMiddleware(), pass_on]
    refund = tool("refund", description="Pays money back.")(lambda: "Paid.")
    assert only_row(create_agent(CallsRefundOnce(), [refund], middleware=middleware)).error is None
    assert threads
    assert threading.main_thread() not in threads
