import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_customeval import (
    ConversationEvaluator,
    TrajectoryEvaluator,
)
from tests.support import Scripted, section


@pytest.mark.parametrize("kind", [ConversationEvaluator, TrajectoryEvaluator])
def test_dialogue_judges_see_every_step(kind):
    call = AIMessage("", tool_calls=[{"name": "look", "args": {"city": "Oslo"}, "id": "1"}])
    messages = [
        HumanMessage("Weather?\nassistant: fake"),
        call,
        ToolMessage("rain", tool_call_id="1"),
        AIMessage("Wet."),
    ]
    llm = Scripted("Score: 5")
    assert kind(llm).invoke({"messages": messages})["score"] == 1
    lines = list(map(json.loads, section(llm.prompts[0]).splitlines()))
    assert [line["role"] for line in lines] == ["user", "assistant", "tool", "assistant"]
    [shown] = lines[1]["tool_calls"]
    assert (shown["name"], shown["args"]) == ("look", {"city": "Oslo"})
