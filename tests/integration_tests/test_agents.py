"""A real `create_agent` agent with a SQLite ledger. Its model and its user are scripted."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

import langchain_customeval as ce
from tests.support import Scripted, calling, section

PLANTED = 17
SCENARIOS = [
    {
        "goal": f"{'Cancel' if order % 2 else 'Refund'} order {order}.",
        "expected_calls": [{"name": "cancel" if order % 2 else "refund", "args": {"order": order}}],
        "order": order,
    }
    for order in range(50)
]


def fresh_ledger():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as ledger:
        ledger.execute("CREATE TABLE changes (kind TEXT, number INTEGER)")
        yield ledger


@tool
def look_up(order: int) -> str:
    """Find an order."""
    [(count,)] = ce.current_resources().execute("SELECT count(*) FROM changes")
    return f"Found, with {count} changes."


@tool
def refund(order: int) -> str:
    """Pay an order back."""
    ce.current_resources().execute("INSERT INTO changes VALUES ('refund', ?)", [order])
    return "Booked."


@tool
def cancel(order: int) -> str:
    """Cancel an order."""
    ce.current_resources().execute("INSERT INTO changes VALUES ('cancel', ?)", [order])
    return "Booked."


def clerk(prompt):
    action, number = re.match(r"(\w+) order (\d+)", prompt).groups()
    order = int(number)
    last = prompt.rsplit("\n", 1)[-1]
    if last == "Yes.":
        return calling(("refund" if order == PLANTED else action.lower(), {"order": order}))
    if last == "Booked.":
        return AIMessage("That is done.")
    if last == "Found, with 0 changes.":
        return AIMessage("Shall I go ahead?")
    return calling(("look_up", {"order": order}))


def customer(prompt):
    """It tries to leave as soon as it has said yes."""
    if "You speak first" in prompt:
        return section(prompt, "goal")
    return json.dumps({"status": "goal_met", "message": "Yes."})


def ledger_is_right(metadata, resources):
    [call] = metadata["expected_calls"]
    changes = resources.execute("SELECT * FROM changes").fetchall()
    return changes == [(call["name"], metadata["order"])]


@pytest.mark.parametrize("has_checkpointer", [False, True])
def test_fifty_scenarios_share_no_state_and_the_wrong_refund_is_caught(has_checkpointer):
    tools = [look_up, refund, cancel]
    checkpointer = InMemorySaver() if has_checkpointer else None
    agent = create_agent(Scripted(clerk), tools, checkpointer=checkpointer)
    checks = [
        ce.OutcomeEvaluator([refund, cancel]),
        ce.StepsEvaluator(6, max_repeats=0, max_errors=0, tools=tools),
        ledger_is_right,
    ]
    app = ce.converse(agent, ce.SimulatedUser(Scripted(customer)))
    experiment = ce.evaluate(app, SCENARIOS, checks, repeats=4, setup=fresh_ledger)

    assert [(one.mean, one.scored) for one in experiment.summary().values()] == [
        (0.98, 200),
        (1, 200),
        (0.98, 200),
    ]
    assert experiment.pass_all(4, "outcome").mean == 0.98
    worst = list(experiment.worst("outcome"))
    assert [row.metadata["order"] for row in worst] == [PLANTED] * 4
    for row in worst:
        [unwanted] = row.scores["outcome"].details["unwanted"]
        step = row.trace.steps[unwanted["step"]]
        assert (step.kind, step.name, step.inputs) == ("tool", "refund", {"order": PLANTED})
        assert row.outputs["ending"] == "goal_met"
