"""A help desk's agent with a noisy scripted model, for replay's tests and benchmark."""

import random
import time
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from tests.support import calling, used


class Model(BaseChatModel):
    """Answers with `script(messages)`, takes tools as a real one does, and lists its requests."""

    script: Any
    temperature: float = 1.0
    seconds: float = 0.0
    sent: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def _identifying_params(self):
        return {"temperature": self.temperature}

    def bind_tools(self, tools, **_):
        return self.bind(tools=[convert_to_openai_tool(one) for one in tools])

    def _generate(self, messages, stop=None, run_manager=None, **_):
        self.sent.append(list(messages))
        time.sleep(self.seconds)
        reply = self.script(messages)
        reply = AIMessage(reply) if isinstance(reply, str) else reply
        reply = reply.model_copy(update=used(1000, 100))
        return ChatResult(generations=[ChatGeneration(message=reply)])


class StreamingModel(Model):
    def _stream(self, messages, stop=None, run_manager=None, **_):
        text = self._generate(messages).generations[0].text
        for letter in text:
            yield ChatGenerationChunk(message=AIMessageChunk(letter))


def clerk(seed, **fields):
    """Finds the order, checks the stock of even ones, and is right four times in five."""
    noise = random.Random(seed)

    def script(messages):
        order = int(next(one for one in messages if one.type == "human").text.split()[-1])
        results = [one for one in messages if one.type == "tool"]
        if not results:
            return calling(("find_order", {"order": order}))
        if len(results) == 1 and order % 2 == 0:
            return calling(("check_stock", {"order": order}))
        status = "shipped" if noise.random() < 0.8 else "lost"
        return f"It was {status}. Your ticket is {noise.randrange(10**6)}."

    return Model(script=script, **fields)


def desk(model, *, prompt="Help.", stock="In stock.", description="Check the stock.", **options):
    @tool
    def find_order(order: int) -> str:
        """Find an order."""
        return f"Order {order} has left."

    @tool(description=description)
    def check_stock(order: int) -> str:
        return stock

    return create_agent(model, [find_order, check_stock], system_prompt=prompt, **options)


def tasks(count):
    return [{"input": f"Where is order {order}", "reference": "shipped"} for order in range(count)]


def requests_for(count, repeats=1):
    """Two for each task, and one more for an even one."""
    return repeats * (2 * count + (count + 1) // 2)
