"""A span, and the names under which each convention reports a step.

The names are strings, as the conventions are still in development and their packages' constants
come and go.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

from langchain_customeval.traces.trace import Kind

Attributes = Mapping[str, Any]
Names = tuple[str, ...]


@dataclass(slots=True)
class Span:
    """One span, from the SDK or from a file.

    Attributes:
        trace_id: In hex, as are `id` and `parent_id`.
        scope: The name of the instrumentation that made it.
        start: Seconds since the epoch, as is `end`.
        events: The name and the attributes of each.
        error: The message of a failed status, which may be empty. None for any other status.
        dropped: How many attributes and events the SDK did not keep.
    """

    trace_id: str
    id: str
    parent_id: str | None
    name: str
    scope: str
    start: float
    end: float | None
    attributes: Attributes
    events: Sequence[tuple[str, Attributes]] = ()
    error: str | None = None
    dropped: int = 0

    def first(self, names: Names) -> Any:
        """The value of the first of these attributes that it has, or None."""
        for name in names:
            if name in self.attributes:
                return self.attributes[name]
        return None


class Convention(NamedTuple):
    """For each part of a step, the attributes that may hold it. The first is preferred."""

    kind: Names
    agent: Names
    conversation: Names
    input: Names
    output: Names
    model: Names
    input_tokens: Names
    output_tokens: Names
    cache_read: Names
    cache_creation: Names
    finish_reason: Names
    tool: Names
    arguments: Names
    result: Names
    query: Names
    call_id: Names = ()
    instructions: Names = ()
    offered: Names = ()
    documents: Names = ()


GEN_AI = Convention(
    kind=("gen_ai.operation.name",),
    agent=("gen_ai.agent.name",),
    conversation=("gen_ai.conversation.id",),
    input=("gen_ai.input.messages",),
    output=("gen_ai.output.messages", "final_result"),
    model=("gen_ai.response.model", "gen_ai.request.model"),
    input_tokens=("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    output_tokens=("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    cache_read=("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    cache_creation=(
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
    ),
    finish_reason=("gen_ai.response.finish_reasons",),
    tool=("gen_ai.tool.name",),
    arguments=("gen_ai.tool.call.arguments", "tool_arguments"),
    result=("gen_ai.tool.call.result", "tool_response"),
    query=("gen_ai.retrieval.query.text",),
    call_id=("gen_ai.tool.call.id",),
    instructions=("gen_ai.system_instructions",),
    offered=("gen_ai.tool.definitions", "gen_ai.agent.tools"),
    documents=("gen_ai.retrieval.documents",),
)
OPENINFERENCE = Convention(
    kind=("openinference.span.kind",),
    agent=("agent.name",),
    conversation=("session.id",),
    input=("input.value",),
    output=("output.value",),
    model=("llm.model_name",),
    input_tokens=("llm.token_count.prompt",),
    output_tokens=("llm.token_count.completion",),
    cache_read=("llm.token_count.prompt_details.cache_read",),
    cache_creation=("llm.token_count.prompt_details.cache_write",),
    finish_reason=("llm.finish_reason",),
    tool=("tool.name",),
    arguments=("input.value",),
    result=("output.value",),
    query=("input.value",),
    call_id=("tool.id",),
)
NAMES = Convention(*map(add, GEN_AI, OPENINFERENCE))
"""Both at once, as a span may have some attributes of each."""

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL"), "tool"),
    **dict.fromkeys(("retrieval", "RETRIEVER"), "retriever"),
    **dict.fromkeys(("invoke_agent", "AGENT"), "agent"),
}
"""By the value of `kind`. Any other is a chain."""
ASIDES = ("GUARDRAIL", "EVALUATOR")
"""The kinds of span whose models do not answer the user."""
CALLING = frozenset({"tool_call", "tool_calls", "tool_use", "function_call"})
"""The values of `finish_reason` with which a reply asks for a call."""
HIDDEN = ("__REDACTED__", "[REDACTED]", "<not specified>")
"""What stands in place of a value that was not recorded."""

# OpenInference writes a list as one attribute for each field of each item.
INPUT_MESSAGES = "llm.input_messages."
OUTPUT_MESSAGES = "llm.output_messages."
OFFERED_TOOLS = "llm.tools."
DOCUMENTS = "retrieval.documents."
METADATA = "metadata"
"""The user's own attributes, as one JSON object."""

# GenAI's content may be in events.
DETAILS_EVENT = "gen_ai.client.inference.operation.details"
REPLY_EVENT = "gen_ai.choice"
MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}

# Where a framework departs from its convention.
NO_CALLS = (
    "execute_tool (merged)",  # ADK: one more span for calls that were made together
    "._prepare_chat_with_tools",  # LlamaIndex: a helper that is marked as a model
)
"""The ends of the names of spans that only look like calls."""
HANDOFF = "handoff"
"""OpenAI Agents: starts the name of a call's span that lacks the name of the tool."""
DEFERRED = "pydantic_ai.tool.deferral.name"
"""On the span of a tool that did not run, as it waits for approval or runs elsewhere."""
WAITS_UNMARKED = ("openinference.instrumentation.openai_agents",)
"""The scopes in which the span of such a tool only lacks a result, as if it had returned None."""
AWAITS_APPROVAL = "run_item=ToolApprovalItem("
"""Older OpenAI Agents: in the result of such a tool."""
OUTPUT_TOOLS = "model_request_parameters"
"""pydantic-ai: JSON whose `output_tools` only carry structured output."""
NO_ANSWER = "StopEvent("
"""LlamaIndex: starts a workflow's output, which is the `repr` of an object, cut short."""

OWN_PREFIXES = (
    *("gen_ai.", "llm.", "input.", "output.", "openinference.", "tool.", "retrieval."),
    *("embedding.", "reranker.", "graph.node.", "event_loop.", "gcp.vertex.agent.", "logfire."),
    *("pydantic_ai.", "final_result", OUTPUT_TOOLS, "operation.cost", "system_prompt"),
    *("agent_name", "model_name", "error.", "server.", "telemetry.", "process."),
    "service.instance.id",
)
"""Attributes that a step holds already, or that are about the SDK. Any other is a row's column."""
COLUMNS = (*NAMES.agent, *NAMES.conversation, *NAMES.model, "gen_ai.provider.name")
"""Those of them that are columns all the same."""
