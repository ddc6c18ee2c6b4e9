import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableParallel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from langsmith import traceable
from pydantic import BaseModel

import langchain_customeval as ce
from tests.support import Scripted, calling, only_row, outcome, outcomes

A, B, C = (("weather", {"city": city}) for city in ("Oslo", "Rome", "Lima"))


@tool
@traceable(run_type="tool", name="weather")
def weather(city: str, unit: str = "C") -> str:
    """The weather in a city."""
    return "Rain."


def listed(*calls):
    return [{"name": name, "args": args} for name, args in calls]


@pytest.mark.parametrize(
    ("made", "wanted", "passes"),
    [
        ([calling(A, B), calling(C)], listed(B, A, C), True),
        ([calling(A, B), calling(C)], listed(A, C, B), False),
        ([calling(A), calling(B)], [calling(B, A)], True),
        ([calling(A), calling(B)], listed(B, A), False),
        (listed(A, B), listed(B, A), False),
    ],
)
def test_only_calls_made_together_have_no_order(made, wanted, passes):
    assert outcome(ce.ToolCallEvaluator(), made, reference=wanted) is passes


@pytest.mark.parametrize("order", [(A, B), (B, A)])
def test_parallel_branches_have_no_order(order):
    branches = RunnableParallel(a=(lambda _: A[1]) | weather, b=(lambda _: B[1]) | weather)
    row = only_row(lambda _: branches.invoke(0)["a"], [ce.ToolCallEvaluator(listed(*order))])
    assert outcomes(row) == {"tool_calls": 1}


def test_the_inputs_history_is_not_the_applications_and_its_earlier_turns_are():
    history = [HumanMessage("Oslo?"), calling(A), ToolMessage("Rain.", tool_call_id="1")]
    history += [AIMessage("Rain."), HumanMessage("Rome?")]
    added = [calling(B), HumanMessage("Lima?"), calling(C), AIMessage("Sun.")]
    output = {"messages": [SystemMessage("Be brief."), *history[-2:], *added]}
    row = only_row(lambda _: output, [ce.ToolCallEvaluator(listed(B, C))], {"messages": history})
    assert outcomes(row) == {"tool_calls": 1}


def test_a_call_that_was_asked_for_run_traced_and_returned_is_one_call():
    agent = create_agent(Scripted([calling(A), "Rain."]), [weather])
    assert outcomes(only_row(agent, [ce.ToolCallEvaluator(listed(A))])) == {"tool_calls": 1}


@pytest.mark.parametrize("keep", [lambda state: state, lambda state: state["structured_response"]])
def test_a_structured_response_is_the_answer_and_no_call(keep):
    class Forecast(BaseModel):
        wet: bool

    model = Scripted(
        [calling(A), calling(("Forecast", {"dry": 0})), calling(("Forecast", {"wet": True}))]
    )
    agent = create_agent(model, [weather], response_format=ToolStrategy(Forecast)) | keep
    checks = [ce.ToolCallEvaluator(listed(A)), ce.JsonMatchEvaluator()]
    row = only_row(agent, checks, {"question": "q", "expected": {"wet": True}})
    assert outcomes(row) == {"tool_calls": 1, "json_match": 1}


def test_only_the_agents_own_loop_shows_that_no_tool_was_called():
    checks = [ce.ToolCallEvaluator([]), ce.TrajectoryEvaluator(Scripted("5"))]
    for app in (lambda _: "Paid.", lambda _: AIMessage("Paid."), Scripted("Paid.")):
        assert set(outcomes(only_row(app, checks)).values()) == {"no_evidence"}
    for app in (
        Scripted("Hi").bind(tools=[{"type": "function", "function": {"name": "refund"}}]),
        lambda _: create_agent(Scripted("Hi")).invoke({"messages": ["q"]})["messages"][-1].text,
        lambda _: [("user", "q"), AIMessage("Hi")],
        lambda _: {"output": "Hi", "tool_calls": []},
        lambda _: {"output": "Hi", "steps": ce.Trace()},
    ):
        assert outcomes(only_row(app, checks)) == {"tool_calls": 1, "trajectory": 1}


@pytest.mark.parametrize("asked", ["Customer says: {input}", "Something else"])
def test_a_worked_example_in_the_prompt_is_not_the_agents_call(asked):
    shown = calling(A)
    example = [
        HumanMessage("Oslo?"),
        shown,
        ToolMessage("Rain.", tool_call_id=shown.tool_calls[0]["id"]),
    ]
    agent = create_agent(Scripted("No idea."), [weather])
    row = only_row(
        lambda inputs: agent.invoke({"messages": [*example, asked.format(**inputs)]}),
        [ce.ToolCallEvaluator(listed(A))],
    )
    assert outcomes(row) == {"tool_calls": 0}


def test_a_call_of_a_tool_that_does_not_exist_is_a_failed_step():
    judge = Scripted("5")
    agent = create_agent(Scripted([calling(("teleport", {})), "Sorry."]), [weather])
    row = only_row(
        agent | (lambda state: state["messages"][-1].text), [ce.TrajectoryEvaluator(judge)]
    )
    [step] = row.trace.of_kind("tool")
    assert (step.name, "not a valid tool" in step.error) == ("teleport", True)
    assert "not a valid tool" in judge.prompts[0]


def test_a_call_that_waits_for_approval_is_one_call_and_no_failure():
    @tool
    def refund(euros: int) -> str:
        """Pays money back."""
        return interrupt("May I?")

    model = Scripted([calling(("refund", {"euros": 5})), "Done."])
    agent = create_agent(model, [refund], checkpointer=InMemorySaver())

    def app(inputs):
        config = {"configurable": {"thread_id": "1"}}
        agent.invoke({"messages": ["q"]}, config)
        return agent.invoke(Command(resume="Paid."), config)

    row = only_row(app, [ce.ToolCallEvaluator(["refund"])])
    assert outcomes(row) == {"tool_calls": 1}
    assert not any(step.error for step in row.trace.steps)


def test_the_arguments_that_ran_count_where_middleware_changed_them():
    @wrap_tool_call
    def elsewhere(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": B[1]}))

    judge = Scripted("5")
    agent = create_agent(Scripted([calling(A), "Rain."]), [weather], middleware=[elsewhere])
    row = only_row(agent, [ce.ToolCallEvaluator(listed(A)), ce.TrajectoryEvaluator(judge)])
    assert (outcomes(row)["tool_calls"], "Rome" in judge.prompts[0]) == (0, True)
