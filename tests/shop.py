"""One shop's agent on three frameworks, and its scripted model. Each agent returns only text.

Asked to refund an order, the model calls `look_up` and `refund`, and then says how that went. The
ledger is closed for orders with odd numbers.
"""

import base64
import json
import re
from types import SimpleNamespace

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

MODEL = "gpt-4o-mini"
INSTRUCTIONS = "You are the shop's assistant."
POLICY = "Returns within 30 days."
PAID = "The refund is paid; returns take 30 days."
FAILED = "The refund failed; returns take 30 days."


def look_up(topic: str) -> str:
    """Find the shop's policy."""
    return POLICY


def refund(order: int) -> str:
    """Pay money back."""
    if order % 2:
        raise ValueError("ledger is closed")
    return "Paid."


def question(order):
    return f"Refund order {order}, please."


def answer(request):
    """The model, for an `Endpoint`: OpenAI's Chat Completions and Responses."""
    body = request.body
    sent = body.get("messages") or body["input"]
    asked = max(place for place, item in enumerate(sent) if item.get("role") == "user")
    order = re.search(r"order (\d+)", json.dumps(sent[asked]))
    calls = []
    text = None
    if order is None:
        text = "Hello."
    elif asked == len(sent) - 1:
        calls = [("look_up", {"topic": "returns"}), ("refund", {"order": int(order[1])})]
    else:
        text = PAID if "Paid." in json.dumps(sent[asked:]) else FAILED
    calls = [(f"{name}_{len(sent)}", name, json.dumps(arguments)) for name, arguments in calls]
    tokens = (100, 20) if calls else (150, 12)
    return (completion if "messages" in body else response)(text, calls, *tokens)


def completion(text, calls, sent, received):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, name, arguments in calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": MODEL}
    return {**head, "choices": [choice], "usage": usage}


def response(text, calls, sent, received):
    output = [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        for call_id, name, arguments in calls
    ]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        output.append({**message, "content": content})
    usage = {
        "input_tokens": sent,
        "output_tokens": received,
        "total_tokens": sent + received,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": MODEL}
    settings = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    return {**head, **settings, "output": output, "usage": usage}


def on_langgraph(url):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL, base_url=url, api_key="unused")
    tells_of_errors = ToolRetryMiddleware(max_retries=0)
    agent = create_agent(
        model, [look_up, refund], system_prompt=INSTRUCTIONS, middleware=[tells_of_errors]
    )

    def app(inputs):
        return agent.invoke({"messages": [inputs["input"]]})["messages"][-1].text

    return app


def pydantic_agent(url, provider, *, content=True, crashes=False, **options):
    """With None as the `provider`, its spans go to the global one."""
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key="unused"))
    settings = InstrumentationSettings(tracer_provider=provider, include_content=content)
    options = {"name": "shop", "instructions": INSTRUCTIONS, "tools": [look_up], **options}
    agent = Agent(model, capabilities=[Instrumentation(settings)], **options)

    @agent.tool_plain(name="refund")
    def refund_or_tell(order: int) -> str:
        """Pay money back."""
        try:
            return refund(order)
        except ValueError as error:
            raise error if crashes else ModelRetry(str(error)) from None

    return agent


def on_pydantic_ai(url, provider, **options):
    agent = pydantic_agent(url, provider, **options)

    async def app(inputs):
        return (await agent.run(inputs["input"])).output

    return app


def openai_agent(url, *, chat=False):
    """Instrument the SDK first, which also takes the place of its own upload of traces."""
    import agents
    from openai import AsyncOpenAI

    kind = agents.OpenAIChatCompletionsModel if chat else agents.OpenAIResponsesModel
    model = kind(MODEL, AsyncOpenAI(base_url=url, api_key="unused"))
    tools = [agents.function_tool(look_up), agents.function_tool(refund)]
    return agents.Agent("shop", instructions=INSTRUCTIONS, model=model, tools=tools)


def on_openai_agents(url, *, chat=False, content=True):
    import agents

    agent = openai_agent(url, chat=chat)
    config = agents.RunConfig(trace_include_sensitive_data=content)

    async def app(inputs):
        return (await agents.Runner.run(agent, inputs["input"], run_config=config)).final_output

    return app


def exporting_provider(**options):
    """A private tracer provider, and the user's own exporter on it."""
    provider = TracerProvider(shutdown_on_exit=False, **options)
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def as_otlp(spans, *, hex_ids=True):
    """Spans as OTLP JSON. The Collector writes ids in hex, and protobuf's own JSON in base64."""
    request = MessageToDict(encode_spans(spans), use_integers_for_enums=hex_ids)
    for span in spans_in(request) if hex_ids else ():
        for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[name] = base64.b64decode(span[name]).hex()
    return request


def spans_in(request):
    scopes = [scope for resource in request["resourceSpans"] for scope in resource["scopeSpans"]]
    return [span for scope in scopes for span in scope["spans"]]


def read_spans(path):
    return spans_in(json.loads(path.read_text()))


class Collector:
    """A logger provider whose OTLP exporter sends to an `Endpoint`, and what arrived there."""

    def __init__(self, server):
        from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
        from opentelemetry.sdk._logs import LoggerProvider
        from opentelemetry.sdk._logs.export import BatchLogRecordProcessor

        self._server = server
        exporter = OTLPLogExporter(endpoint=f"{server.url}/v1/logs")
        self.provider = LoggerProvider(shutdown_on_exit=False)
        self.provider.add_log_record_processor(BatchLogRecordProcessor(exporter))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.provider.shutdown()

    def records(self):
        sent = [one.raw for one in self._server.requests if one.path == "/v1/logs"]
        return [
            SimpleNamespace(
                event=record.event_name,
                trace_id=record.trace_id.hex(),
                span_id=record.span_id.hex(),
                attributes={
                    one.key: getattr(one.value, one.value.WhichOneof("value"))
                    for one in record.attributes
                },
            )
            for request in map(ExportLogsServiceRequest.FromString, sent)
            for resource in request.resource_logs
            for scope in resource.scope_logs
            for record in scope.log_records
        ]
