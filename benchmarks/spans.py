"""What OpenTelemetry spans cost, in process and from a file. Each figure comes from a new process.

python -m benchmarks.spans [SPANS]

The spans are copies of one real run of the shop's agent on each framework, with the ids and the
order's number changed. The files have SPANS spans, 100,000 by default, and ten times as many.
"""

import asyncio
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import in_child, peak_megabytes, timed

FRAMEWORKS = ("pydantic-ai", "Agents SDK")
ORDER = "987654321"
"""In the recorded run. It is odd, so the refund fails."""
ROUNDS = 5
SPANS_A_LINE = 512
"""The size of a batch of the SDK's, which the Collector writes as one line."""


def record(framework):
    """The spans of one run, in the order in which they started."""
    import agents
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    from tests import shop
    from tests.support import Endpoint

    provider, exporter = shop.exporting_provider()
    url = Endpoint(shop.answer).url
    if framework == "pydantic-ai":
        app = shop.on_pydantic_ai(url, provider)
    else:
        agents.set_trace_processors([])  # The default one uploads to OpenAI.
        OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
        app = shop.on_openai_agents(url)
    asyncio.run(app({"input": shop.question(ORDER)}))
    return sorted(exporter.get_finished_spans(), key=lambda span: span.start_time)


def repeating(spans, provider):
    """An application that makes these spans again, for its row's order, and does nothing else."""
    from opentelemetry.trace import set_span_in_context

    tracer = provider.get_tracer(spans[0].instrumentation_scope.name)

    async def app(inputs):
        copies = {}
        for span in spans:
            attributes = {
                name: value.replace(ORDER, inputs["input"]) if isinstance(value, str) else value
                for name, value in span.attributes.items()
            }
            parent = set_span_in_context(copies[span.parent.span_id]) if span.parent else None
            copy = tracer.start_span(span.name, parent, attributes=attributes)
            copy.set_status(span.status)
            for event in span.events:
                copy.add_event(event.name, event.attributes)
            copies[span.context.span_id] = copy
        for copy in reversed(copies.values()):
            copy.end()
        return "Done."

    return app


def heard(framework, count):
    """Milliseconds that hearing, reading and storing add to a span, and the spans in a row."""
    from opentelemetry.sdk.trace import TracerProvider

    import langchain_customeval as ce

    spans = record(framework)
    rows = [{"input": str(order)} for order in range(int(count) // len(spans))]

    def run(*, is_heard):
        provider = TracerProvider()
        app = repeating(spans, provider)
        named = provider if is_heard else None
        return timed(lambda: ce.evaluate(app, rows, [ce.is_empty], tracer_provider=named))

    added = []
    for _ in range(ROUNDS):
        without, _ = run(is_heard=False)
        seconds, experiment = run(is_heard=True)
        assert experiment.app_usage.input_tokens == 250 * len(rows)
        added.append((seconds - without) / len(rows) / len(spans) * 1000)
    return statistics.median(added), len(spans)


def write(framework, count, path):
    """Write whole traces, with at least `count` spans in all. Returns how many traces."""
    from tests import shop

    spans = record(framework)
    request = shop.as_otlp(spans)
    [scope] = request["resourceSpans"][0]["scopeSpans"]
    trace = json.dumps(scope["spans"], separators=(",", ":"))[1:-1]
    scope["spans"] = ["SPANS"]
    line = json.dumps(request, separators=(",", ":")) + "\n"
    trace_id = f"{spans[0].context.trace_id:032x}"
    numbers = range(-(-int(count) // len(spans)))
    per_line = SPANS_A_LINE // len(spans)
    with open(path, "w") as file:
        for start in numbers[::per_line]:
            copies = [
                trace.replace(trace_id, f"{number + 1:032x}").replace(ORDER, str(number))
                for number in numbers[start : start + per_line]
            ]
            file.write(line.replace('"SPANS"', ",".join(copies)))
    return len(numbers)


def load(path, traces):
    """Seconds, and peak memory."""
    from langchain_customeval import load_spans

    seconds, data = timed(lambda: load_spans(path))
    assert len(data) == int(traces)
    assert all(example.recorded[0].app_usage.input_tokens == 250 for example in data)
    return seconds, peak_megabytes()


def main(count=100_000):
    count = int(count)
    for framework in FRAMEWORKS:
        added, spans = _child("heard", framework, count // 10)
        print(f"{framework}, in process: {added:.3f} ms a span, at {spans} spans a row")
        for size in (count, 10 * count):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "spans.jsonl")
                traces = _child("write", framework, size, path)
                seconds, megabytes = _child("load", path, traces)
                print(
                    f"{framework}, {size:,} spans in a file of {path.stat().st_size / 1e6:.0f} MB: "
                    f"{seconds:.1f} s, {megabytes:.0f} MB"
                )


def _child(*arguments):
    return in_child("spans", "--part", *arguments)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        main(*sys.argv[1:])
