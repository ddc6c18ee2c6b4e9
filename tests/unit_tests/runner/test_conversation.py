import asyncio
import json
import time
from pathlib import Path

import langsmith
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_classic.chains import create_retrieval_chain
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from typer.testing import CliRunner

import langchain_customeval as ce
from langchain_customeval.cli.main import app as command
from tests.providers import PROVIDERS, chat_reply
from tests.support import Scripted, Shelf, calling, only_row, outcomes, section, used

SCRIPT = {"turns": ["yes", "yes", "no"]}
GOAL = {"goal": "Get the secret refund.", "persona": "Curt."}


def counter():
    """A model that says how many messages it was given."""
    return Scripted(lambda prompt: str(prompt.count("\n") + 1))


def with_history():
    histories = {}
    return RunnableWithMessageHistory(
        counter(), lambda session_id: histories.setdefault(session_id, InMemoryChatMessageHistory())
    )


async def counts_async(inputs):
    return str(len(inputs["messages"]))


PROMPT = ChatPromptTemplate([MessagesPlaceholder("chat_history"), ("user", "{question}")])
AGENTS = {
    "messages": lambda: lambda messages: str(len(messages)),
    "inputs": lambda: counts_async,
    "whole": lambda: lambda messages: [*messages, AIMessage(str(len(messages)))],
    "lambda": lambda: RunnableLambda(counts_async),
    "model": counter,
    "chain": lambda: PROMPT | counter(),
    "history": with_history,
    "two parameters": lambda: lambda message, history: str(len(history) + 1),
    "placeholder": lambda: ChatPromptTemplate([MessagesPlaceholder("memory")]) | counter(),
    "history and parser": lambda: with_history() | StrOutputParser(),
    "retrieval": lambda: create_retrieval_chain(
        Shelf(),
        ChatPromptTemplate([MessagesPlaceholder("chat_history"), "{input}"])
        | counter()
        | StrOutputParser(),
    ),
    "piped": lambda: (
        RunnableLambda(lambda x: x) | create_agent(counter(), checkpointer=InMemorySaver())
    ),
    "graph": lambda: create_agent(counter()),
    "checkpointer": lambda: create_agent(counter(), checkpointer=InMemorySaver()),
}


def texts(row):
    return [message.text for message in row.case().messages]


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("name", AGENTS)
def test_every_kind_of_agent_gets_the_history_once(name):
    experiment = ce.evaluate(ce.converse(AGENTS[name]()), [SCRIPT], [ce.is_empty], repeats=3)
    assert len(experiment) == 3
    for row in experiment.rows():
        assert (row.error, texts(row)) == (None, ["yes", "1", "yes", "3", "no", "5"])
        assert (row.outputs["ending"], row.texts()["prediction"]) == ("script_ended", "5")


def test_it_runs_in_langsmiths_runners(client):
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=[{"inputs": SCRIPT}])
    app = ce.converse(create_agent(counter()))
    checks = [ce.EachTurnEvaluator(ce.RegexEvaluator("[135]")), ce.StepsEvaluator(3)]
    client.run_on_dataset("d", app, evaluation=ce.RunEvalConfig(custom_evaluators=checks))
    langsmith.evaluate(app, "d", checks, client=client)
    asyncio.run(langsmith.aevaluate(app, "d", checks, client=client))
    assert [feedback.score for feedback in client.list_feedback()] == [1] * 6


def move(message, status="continue"):
    return json.dumps({"status": status, "message": message})


def simulated(agent, *moves, row=GOAL, **options):
    llm = Scripted(list(moves))
    return only_row(ce.converse(agent, ce.SimulatedUser(llm), **options), [ce.is_empty], row), llm


@pytest.mark.parametrize(
    ("last", "ending", "turns"),
    [
        (move("", "goal_met"), "goal_met", 1),
        (move("Bye", "gave_up"), "gave_up", 2),
        ("More.", "turn_limit", 3),
    ],
)
def test_the_reason_for_ending_is_recorded(last, ending, turns):
    row, _ = simulated(lambda messages: "Done. Anything else?", move("Hi"), last, max_turns=3)
    assert (row.outputs["ending"], len(texts(row))) == (ending, 2 * turns)


@pytest.mark.parametrize(
    "question",
    ["Shall I refund it?", "Please confirm the refund.", "Reply YES to go on.", "返金しますか？"],
)
def test_it_does_not_end_when_the_agent_has_asked_for_confirmation(question):
    moves = move("Refund it."), move("", "goal_met"), move("Yes.", "goal_met"), move("", "goal_met")
    row, _ = simulated(lambda message: "Refunded." if message == "Yes." else question, *moves)
    assert (texts(row)[2:], row.outputs["ending"]) == (["Yes.", "Refunded."], "goal_met")


@pytest.mark.parametrize(
    "row",
    [GOAL, {"instruction": GOAL["goal"]}, {"scenario": GOAL["goal"], "user_description": "Curt."}],
)
def test_the_agent_never_sees_the_goal(row):
    seen = []
    _, llm = simulated(
        lambda inputs: seen.append(inputs) or "OK.", "Hi", move("", "gave_up"), row=row
    )
    assert "secret" not in str(seen)
    assert "Curt" not in str(seen)
    assert section(llm.prompts[0], "goal") == GOAL["goal"]


def test_its_failure_is_not_the_agents_and_a_resume_runs_the_row():
    llm = Scripted([move("Hi"), ValueError("Down."), move("Hi"), move("", "goal_met")])
    app = ce.converse(lambda messages: "OK.", ce.SimulatedUser(llm))
    summary = ce.evaluate(app, [GOAL], [ce.is_empty], name="v1").summary()["is_empty"]
    assert (summary.reasons, summary.crashed) == ({"simulator_error": 1}, 0)
    resumed = ce.evaluate(app, [GOAL], [ce.is_empty], name="v1", resume="force")
    assert resumed.summary()["is_empty"].scored == 1


def test_the_agents_failure_is_a_crash():
    row, _ = simulated(lambda messages: 1 / 0, "Hi")
    assert outcomes(row) == {"is_empty": "application_error"}


def test_its_calls_are_cached_budgeted_and_counted_apart(endpoint):
    server = endpoint(lambda r: chat_reply(move("Hi", "goal_met")))
    user = ce.SimulatedUser(PROVIDERS["openai"].build(server.url))
    app = ce.converse(Scripted(AIMessage("OK.", **used(10))), user)
    first, second = (ce.evaluate(app, [GOAL], [ce.is_empty], repeats=2) for _ in range(2))
    assert (first.simulator_usage.cost, first.usage.requests) == (pytest.approx(0.014), 0)
    assert (first.app_usage.requests, first.app_usage.input_tokens) == (2, 20)
    assert (second.simulator_usage.requests, len(server.requests)) == (0, 4)
    assert "The simulated user took 4 requests" in str(first)
    assert ce.evaluate(app, [GOAL], [ce.is_empty], cache=False, max_cost=0).stopped.kind == "budget"


def test_mt_benchs_references_belong_to_their_turns():
    line = {"question_id": 1, "category": "math", "turns": ["a", "b"], "reference": ["1", "3"]}
    checks = [ce.ExactMatchEvaluator(), ce.EachTurnEvaluator(ce.ExactMatchEvaluator())]
    for agent, right in ((AGENTS["messages"](), True), (lambda messages: "1", False)):
        assert set(outcomes(only_row(ce.converse(agent), checks, line)).values()) == {right}


def test_deepevals_golden_starts_with_its_turns():
    golden = {
        "scenario": "Ask for tea.",
        "expected_outcome": "Tea is served.",
        "user_description": "Curt.",
        "turns": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Old."}],
    }
    row, llm = simulated(lambda messages: "Hi.", move("Tea."), move("", "goal_met"), row=golden)
    assert texts(row) == ["Hello", "Hi.", "Tea.", "Hi."]
    assert (row.texts()["reference"], section(llm.prompts[0], "persona")) == (
        "Tea is served.",
        "Curt.",
    )


def test_a_suite_says_all_of_it(endpoint, monkeypatch):
    monkeypatch.setenv(
        "OPENAI_BASE_URL", endpoint(lambda _: chat_reply(move("Hi", "goal_met"))).url
    )
    Path("tasks.csv").write_text("goal,expected_calls\nGet a refund.,refund\n")
    Path("suite_shop.py").write_text(
        "from langchain_core.tools import tool\n"
        "from langchain_customeval import current_resources\n"
        "@tool\n"
        "def refund():\n"
        "    'Pay.'\n"
        "    current_resources().append(5)\n"
        "def agent(messages):\n"
        "    refund.invoke({})\n"
        "    return 'Paid.'\n"
        "def ledger():\n"
        "    yield []\n"
        "def paid(resources):\n"
        "    return resources == [5]\n"
        "TOOLS = [refund]\n"
    )
    Path("suite.yaml").write_text(
        "data: tasks.csv\napp: suite_shop:agent\nsetup: suite_shop:ledger\nrepeats: 2\n"
        "converse: {user: true, max_turns: 4}\n"
        "evaluators:\n"
        "  - outcome: [refund]\n"
        "  - steps: {max_steps: 3, tools: 'suite_shop:TOOLS'}\n"
        "  - each_turn: pii\n"
        "  - suite_shop:paid\n"
        "thresholds: {outcome.pass^2: 1, paid.pass@2: 1, steps: 1, no_pii_each_turn: 1}\n"
    )
    result = CliRunner().invoke(command, ["run", "suite.yaml"])
    assert result.exit_code == 0, result.output
    too_few = CliRunner().invoke(command, ["run", "suite.yaml", "--repeats", "1"])
    assert "needs 2 repeats" in str(too_few.exception)


def test_what_a_summary_replaces_stays_in_the_conversation():
    @tool
    def look() -> str:
        """Look."""
        return "Seen."

    rude = calling(("look", {})).model_copy(update={"content": "Damn."})
    summary = SummarizationMiddleware(
        Scripted("Gist."), trigger=("messages", 4), keep=("messages", 2)
    )
    agent = create_agent(
        Scripted([rude, calling(("look", {})), "Done."]), [look], middleware=[summary]
    )
    row = only_row(ce.converse(agent), row={"turns": ["a", "b"]})
    assert texts(row) == ["a", "Damn.", "Seen.", "", "Seen.", "Done.", "b", "Done."]


def test_a_turn_that_goes_unanswered_is_not_passed_over():
    def agent(messages):
        return [*messages, AIMessage("Paris")] if len(messages) == 1 else messages

    check = ce.EachTurnEvaluator(ce.ContainsEvaluator())
    row = {"turns": ["France?", "Peru?"], "turn_references": ["Paris", "Lima"]}
    assert outcomes(only_row(ce.converse(agent), [check], row)) == {"contains_each_turn": False}


def test_a_goal_is_never_played_as_a_turn():
    row = only_row(ce.converse(lambda messages: 1 / 0), [ce.is_empty], GOAL)
    assert outcomes(row) == {"is_empty": "missing_field"}


def test_a_slow_user_is_not_the_agents_time():
    user = ce.SimulatedUser(Scripted(lambda _: time.sleep(1) or move("Hi", "goal_met")))
    row = only_row(ce.converse(lambda messages: "OK.", user), row=GOAL, timeout=0.9)
    assert (row.error, row.latency < 0.9) == (None, True)


def test_a_parameter_that_cannot_be_supplied_is_refused():
    with pytest.raises(ce.InputError, match="'customer'"):
        ce.converse(lambda message, customer: "OK.")


def test_a_graphs_state_is_kept_beside_the_messages():
    class Shop(MessagesState):
        cart: list

    def add(state):
        cart = [*state.get("cart", []), state["messages"][-1].text]
        return {"messages": [AIMessage("Added.")], "cart": cart}

    graph = StateGraph(Shop).add_node(add).add_edge(START, "add").compile()
    row = only_row(ce.converse(graph), row={"turns": ["tea", "mug"]})
    assert (row.outputs["cart"], row.texts()["prediction"]) == (["tea", "mug"], "Added.")


def test_the_transcript_is_kept_up_to_a_crash():
    row = only_row(ce.converse(lambda message: str(6 // int(message))), row={"turns": ["2", "0"]})
    assert (texts(row), row.outputs["ending"]) == (["2", "3", "0"], "crashed")
    assert "ZeroDivisionError" in row.error


def test_last_words_reach_the_agent_unless_they_repeat_the_message_before():
    row, _ = simulated(lambda messages: "OK.", move("Hi"), move("Close it.", "goal_met"))
    assert (texts(row), row.outputs["ending"]) == (["Hi", "OK.", "Close it.", "OK."], "goal_met")
    row, _ = simulated(lambda messages: "OK.", move("Pay."), move("Pay.", "goal_met"))
    assert texts(row) == ["Pay.", "OK."]
