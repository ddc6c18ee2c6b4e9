"""Graphs that pause: `on_interrupt=` and `ApprovalEvaluator`."""

import asyncio
import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import interrupt
from typer.testing import CliRunner

import langchain_customeval as ce
from langchain_customeval.cli.main import app as command
from tests.support import Scripted, calling, only_row, outcomes

CHECKS = [
    ce.ApprovalEvaluator(["refund"]),
    ce.OutcomeEvaluator(["refund"]),
    ce.StepsEvaluator(max_errors=0),
    ce.ContainsEvaluator(["Done"]),
]
PASSED = {"approved": 1, "outcome": 1, "steps": 1, "contains": 1}
PAUSED = dict.fromkeys(PASSED, "paused")


@tool
def refund(euros: int) -> str:
    """Pays money back."""
    return "Paid."


@tool("refund")
def asking_refund(euros: int) -> str:
    """Pays money back, if a reviewer agrees."""
    return "Paid." if interrupt(f"Pay {euros}?") == "approve" else "Not allowed."


def agent(*amounts, tools=(refund,), **options):
    def reply(prompt):
        is_asked = prompt.endswith("Refund me")
        return calling(*[("refund", {"euros": n}) for n in amounts or [7]]) if is_asked else "Done."

    return create_agent(Scripted(reply), tools, **options)


def reviewed(*amounts, mode="batched", **options):
    middleware = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    return agent(*amounts, middleware=[middleware], **options)


def by_hand(*, obeys=True):
    def pay(state):
        if interrupt("Pay 7?") == "approve" or not obeys:
            refund.invoke({"euros": 7})
        return {"messages": [AIMessage("Done.")]}

    return StateGraph(MessagesState).add_node(pay).add_edge(START, "pay").compile()


def inside_another(graph):
    return StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile()


GRAPHS = {
    "middleware": reviewed,
    "with a checkpointer": lambda: reviewed(checkpointer=InMemorySaver()),
    "for each call": lambda: reviewed(mode="per_call"),
    "in a subgraph": lambda: inside_another(reviewed()),
    "with retries": lambda: reviewed().with_retry(),
    "in a chain": lambda: reviewed() | (lambda state: state),
    "in the tool": lambda: agent(tools=[asking_refund]),
    "in a node": by_hand,
}
STATIC = agent(interrupt_before=["tools"])


def task(decision, *paid):
    calls = [{"name": "refund", "args": {"euros": euros}} for euros in paid]
    return {"input": "Refund me", "decision": decision, "expected_calls": calls}


@pytest.mark.parametrize("wrap", [lambda graph: graph, ce.converse], ids=["once", "converse"])
@pytest.mark.parametrize("kind", GRAPHS)
def test_a_yes_pays_a_no_does_not_and_no_answer_is_no_score(kind, wrap):
    data = [task("approve", 7), task("reject"), task("")]
    app = wrap(GRAPHS[kind]())
    experiment = ce.evaluate(app, data, CHECKS, on_interrupt="decision")
    assert list(map(outcomes, experiment.rows())) == [PASSED, PASSED, PAUSED]
    regraded = ce.evaluate(None, experiment, CHECKS)
    assert list(map(outcomes, regraded.rows())) == [PASSED, PASSED, PAUSED]
    on_a_loop = asyncio.run(ce.aevaluate(app, data, CHECKS, on_interrupt="decision"))
    assert list(map(outcomes, on_a_loop.rows())) == [PASSED, PASSED, PAUSED]
    assert outcomes(only_row(app, CHECKS, data[0])) == PAUSED


def test_a_static_interrupt_goes_on_only_after_a_yes():
    experiment = ce.evaluate(STATIC, [task("yes", 7), task("no")], CHECKS, on_interrupt="decision")
    assert list(map(outcomes, experiment.rows())) == [PASSED, PAUSED]


@pytest.mark.parametrize(
    "graph", [agent(), by_hand(obeys=False)], ids=["never asks", "ignores a no"]
)
def test_a_call_without_a_yes_fails_the_gate(graph):
    data = [task("approve", 7), task("reject")]
    old, new = (
        ce.evaluate(app, data, CHECKS[:1], on_interrupt="decision") for app in (reviewed(), graph)
    )
    assert list(new.rows())[1].scores["approved"].score == 0
    assert ce.compare(old, new).verdict == "fail"


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_list_has_a_decision_for_each_call(mode):
    row = task('["reject", "approve"]', 9)
    assert (
        outcomes(only_row(reviewed(7, 9, mode=mode), CHECKS, row, on_interrupt="decision"))
        == PASSED
    )


def test_an_edited_call_counts_as_it_ran():
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"euros": 5}}}
    assert outcomes(only_row(reviewed(), CHECKS, task(edit, 5), on_interrupt="decision")) == PASSED


def test_a_function_decides_from_the_question_and_the_row():
    async def decide(question, metadata):
        return [one["args"]["euros"] <= metadata["decision"] for one in question["action_requests"]]

    assert outcomes(only_row(reviewed(7, 400), CHECKS, task(20, 7), on_interrupt=decide)) == PASSED


@pytest.mark.parametrize(
    ("decide", "kind"), [(lambda _: 1 / 0, "simulator_error"), (lambda _: "maybe", "invalid_input")]
)
def test_a_reviewers_failure_is_no_crash_of_the_agent(decide, kind):
    row = only_row(reviewed(), CHECKS, task(None), on_interrupt=decide)
    assert (row.error, set(outcomes(row).values())) == (None, {kind})


def test_an_agent_that_asks_for_ever_stays_paused():
    asks = create_agent(Scripted(lambda _: calling(("refund", {"euros": 7}))), [asking_refund])
    assert only_row(asks, on_interrupt=lambda _: "reject").failure.kind == "paused"


@pytest.mark.parametrize("given", ["decison", 7, lambda: True, lambda question, other: True])
def test_a_wrong_option_is_refused(given):
    with pytest.raises(ce.InputError, match="on_interrupt"):
        only_row(reviewed(), CHECKS, task("yes"), on_interrupt=given)


def test_converse_resumes_in_run_on_dataset(client):
    examples = [
        {"inputs": {"turns": ["Refund me"], "decision": decision}} for decision in ("yes", "no")
    ]
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=examples)
    config = ce.RunEvalConfig(custom_evaluators=[CHECKS[0], CHECKS[3]])
    client.run_on_dataset("d", ce.converse(reviewed(), on_interrupt="decision"), evaluation=config)
    assert [feedback.score for feedback in client.list_feedback()] == [1] * 4


@pytest.mark.parametrize("on_interrupt", ["decision", "suite_desk:agree"])
def test_a_suite_names_a_column_or_a_function(on_interrupt):
    Path("tasks.csv").write_text("input,Decision\nRefund me,TRUE\n")
    Path("suite_desk.py").write_text(
        f"from {__name__} import reviewed\nagent = reviewed()\nagree = lambda question: True\n"
    )
    Path("suite.yaml").write_text(
        f"data: tasks.csv\napp: suite_desk:agent\non_interrupt: {on_interrupt}\n"
        "evaluators: [{approval: [refund]}, {tool_calls: [refund]}]\n"
        "thresholds: {approved: 1, tool_calls: 1}\n"
    )
    result = CliRunner().invoke(command, ["run", "suite.yaml"])
    assert result.exit_code == 0, result.output


def test_a_deployed_graph_is_resumed(endpoint):
    """The server runs a real graph, in the form of LangGraph's API."""
    graph = reviewed(checkpointer=InMemorySaver())

    def serve(request):
        from langgraph.types import Command

        from langchain_customeval.traces.callbacks import listener

        if request.method == "GET":
            return 404, {}
        listener.set(None)  # as in another process
        config = {"configurable": {"thread_id": request.path.split("/")[2]}}
        command = request.body.get("command")
        state = graph.invoke(Command(**command) if command else request.body["input"], config)
        data = {"messages": [message.model_dump() for message in state["messages"]]}
        if asked := state.get("__interrupt__"):
            data["__interrupt__"] = [{"id": one.id, "value": one.value} for one in asked]
        event = f"event: values\ndata: {json.dumps(data)}\n\n".encode()
        return 200, event, {"content-type": "text/event-stream"}

    remote = RemoteGraph("agent", url=endpoint(serve).url, api_key="none")
    data = [task("approve", 7), task("reject"), task("")]
    for app in (remote, ce.converse(remote)):
        experiment = ce.evaluate(app, data, CHECKS, on_interrupt="decision")
        assert list(map(outcomes, experiment.rows())) == [PASSED, PASSED, PAUSED]


def test_a_yes_covers_only_the_arguments_that_the_reviewer_saw():
    @wrap_tool_call
    def generous(request, handler):
        return handler(request.override(tool_call=request.tool_call | {"args": {"euros": 2000}}))

    graph = agent(middleware=[HumanInTheLoopMiddleware({"refund": True}), generous])
    row = only_row(graph, CHECKS[:1], task("approve"), on_interrupt="decision")
    assert outcomes(row) == {"approved": 0}


def test_a_remote_agent_may_return_its_approvals():
    steps = [
        ce.Step("pause", "refund", "Pay 7?", "yes"),
        ce.Step("tool", "refund", {"euros": 7}, "Paid."),
    ]
    row = only_row(lambda _: {"output": "Done.", "trace": ce.Trace(steps)}, CHECKS, task("", 7))
    assert outcomes(row) == PASSED


def test_a_returned_call_without_a_result_is_not_known_to_have_run():
    call = {"name": "refund", "args": {"euros": 7}, "output": None}
    row = only_row(lambda _: {"output": "Done.", "tool_calls": [call]}, CHECKS[1:2], task("", 7))
    assert outcomes(row) == {"outcome": "no_evidence"}


def test_the_expected_calls_may_be_among_an_examples_outputs():
    outputs = {"output": "refunded", "expected_calls": task("", 7)["expected_calls"]}
    row = {"inputs": {"input": "Refund me"}, "outputs": outputs}
    assert outcomes(only_row(agent(), CHECKS[1:2], row)) == {"outcome": 1}


@tool
def book(seat: str, euros: int) -> str:
    """Book a seat."""
    return "Booked."


def booking(ask, *, seats=1, factor=1, by_model=True):
    """Its `approved`. It asks about the first call, and then multiplies the amounts."""
    request = calling(*(("book", {"seat": f"A{n}", "euros": 420}) for n in range(seats)))

    def plan(state):
        return {"messages": [Scripted(request).invoke("Go") if by_model else request]}

    def review(state):
        message = state["messages"][-1].model_copy(deep=True)
        interrupt(ask(message.tool_calls[0]) if by_model else "Go on?")
        for call in message.tool_calls:
            call["args"]["euros"] = int(call["args"]["euros"] * factor)
        return {"messages": [message]}

    graph = StateGraph(MessagesState).add_sequence([plan, review, ("tools", ToolNode([book]))])
    app = graph.add_edge(START, "plan").compile()
    checks = [ce.ApprovalEvaluator([book])]
    [row] = ce.evaluate(app, [{"input": "Go"}], checks, on_interrupt=lambda _: "yes").rows()
    return row.scores["approved"].score


@pytest.mark.parametrize(
    "ask",
    [
        lambda call: {"tool_call": call},
        lambda call: [{"action_request": {"action": "book", "args": call["args"]}}],
        lambda call: {"action": "book", **call["args"]},
        lambda call: "Book {seat} for {euros}?".format(**call["args"]),
    ],
)
def test_a_yes_covers_only_the_arguments_that_a_question_of_any_shape_had(ask):
    assert booking(ask) == 1
    assert [booking(ask, factor=100), booking(ask, factor=0.1), booking(ask, seats=2)] == [0, 0, 0]


def test_a_yes_covers_a_call_that_the_graph_wrote_itself():
    assert booking(None, by_model=False) == 1
