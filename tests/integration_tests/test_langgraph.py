import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import langchain_customeval as ce
from tests.integration_tests.runners import RUNNERS, found
from tests.support import Scripted


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Rain in {city}."


def script(prompt):
    if "Rain in" in prompt:
        return "Take an umbrella."
    return AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "1"}])


@pytest.mark.parametrize("runner", ["run_on_dataset", "langsmith.evaluate", "evaluate"])
def test_tool_calls_of_a_real_agent(client, runner):
    graph = StateGraph(MessagesState)
    graph.add_node(
        "model", lambda state: {"messages": [Scripted(script).invoke(state["messages"])]}
    )
    graph.add_node("tools", ToolNode([weather]))
    graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges(
        "model", tools_condition
    )
    row = {
        "inputs": {"messages": [{"role": "user", "content": "Oslo?"}]},
        "outputs": {"calls": [{"name": "weather", "args": {"city": "Oslo"}}]},
    }
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=[row])
    evaluators = [
        ce.ToolCallEvaluator(),
        ce.ToolCallEvaluator([{"name": "weather", "args": {"city": "Rome"}}], key="rome"),
        ce.ToolCallEvaluator(["weather", "search"], mode="subset", key="allowed"),
        ce.TrajectoryEvaluator(Scripted(lambda prompt: "5" if "Rain in Oslo." in prompt else "1")),
        ce.ContainsEvaluator("umbrella"),
    ]
    RUNNERS[runner](client, graph.compile(), evaluators)
    assert found() == {"tool_calls": 1, "rome": 0, "allowed": 1, "trajectory": 1, "contains": 1}
