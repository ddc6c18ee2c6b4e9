"""However a graph is called, its answer is the one that `invoke` gives."""

import itertools

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Overwrite, interrupt
from typing_extensions import TypedDict

import langchain_customeval as ce
from tests.support import Scripted, outcomes

LIMA = [{"input": "q", "reference": "Lima"}]
CONFIG = {"configurable": {"thread_id": "1"}}
MODES = ["values", "updates", "messages", "debug", ["updates", "messages"], ["values", "custom"]]
STREAMS = [
    {"stream_mode": mode, "subgraphs": subgraphs, "version": version}
    for mode, subgraphs, version in itertools.product(MODES, [False, True], ["v1", "v2"])
]


def graph_of(*nodes, state=MessagesState, **options):
    graph = StateGraph(state).add_sequence([(f"n{i}", node) for i, node in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile(**options)


def saying(text):
    return lambda state: {"messages": [Scripted(text).invoke("q")]}


class Plain(TypedDict):
    messages_read: int
    output: str


GRAPHS = {
    "a later model": lambda: graph_of(
        saying("Lima"), lambda _: Scripted("Safe").invoke("q") and {}
    ),
    "a removed draft": lambda: graph_of(
        saying("Lima"),
        saying("Cusco"),
        lambda state: {"messages": [RemoveMessage(id=state["messages"][-1].id)]},
    ),
    "an overwrite": lambda: graph_of(
        saying("Cusco"), lambda _: {"messages": Overwrite([AIMessage("Lima")])}
    ),
    "a subgraph": lambda: graph_of(graph_of(saying("Cusco")), saying("Lima")),
    "no messages": lambda: graph_of(
        lambda _: {"output": Scripted("Lima").invoke("q").text},
        lambda _: {"messages_read": 1},
        state=Plain,
    ),
}


def every_way(make):
    """What a row gets for each way to call a new graph."""
    given = {"messages": [("user", "q")]}
    calls = [
        lambda: make().invoke(given, CONFIG),
        lambda: make().invoke(given, CONFIG, version="v2"),
    ]
    for options in STREAMS:
        calls.append(lambda options=options: make().stream(given, CONFIG, **options))
        calls.append(lambda options=options: list(make().stream(given, CONFIG, **options)))
        calls.append(lambda options=options: make().astream(given, CONFIG, **options))
    data = [{"input": number, "reference": "Lima"} for number in range(len(calls))]
    experiment = ce.evaluate(lambda row: calls[row["input"]](), data, [ce.ExactMatchEvaluator()])
    return [outcomes(row)["exact_match"] for row in experiment.rows()]


@pytest.mark.parametrize("name", GRAPHS)
def test_the_answer_is_that_of_invoke(name):
    assert every_way(GRAPHS[name]) == [1] * 74


@pytest.mark.parametrize(
    ("last", "options"),
    [
        (lambda _: interrupt("Go on?"), {}),
        (lambda _: {}, {"interrupt_before": ["n1"]}),
        (lambda _: {}, {"interrupt_after": ["n0"]}),
    ],
)
def test_a_pause_is_no_answer(last, options):
    found = every_way(
        lambda: graph_of(saying("Lima"), last, checkpointer=InMemorySaver(), **options)
    )
    assert found == ["paused"] * 74


def test_what_an_application_makes_of_a_stream_is_its_answer():
    def app(_):
        for chunk, _ in graph_of(saying("Cusco")).stream(
            {"messages": ["q"]}, stream_mode="messages"
        ):
            yield chunk.text.replace("Cusco", "Lima")

    assert ce.evaluate(app, LIMA, [ce.ExactMatchEvaluator()]).summary()["exact_match"].mean == 1
