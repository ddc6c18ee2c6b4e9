"""Scores as log records, through the SDK's OTLP exporter to a server on loopback."""

import pytest
from langchain_core.runnables import RunnableLambda
from langsmith import Client
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk.trace import TracerProvider

import langchain_customeval as ce
from tests import shop
from tests.support import ROOT, python

STRANDS = ROOT / "tests/fixtures/spans/strands.json"
NAME = "gen_ai.evaluation.name"
VALUE = "gen_ai.evaluation.score.value"
WHY = "gen_ai.evaluation.explanation"


@pytest.fixture
def collector(endpoint):
    with shop.Collector(endpoint(lambda _: b"")) as collecting:
        yield collecting


def test_each_result_is_a_record_in_the_context_of_the_agents_span(endpoint, collector):
    def tone(prediction):
        return {"score": 0.5, "value": "neutral", "reasoning": "Dry."}

    def other_language(prediction):
        return ce.Score.not_applicable("other_language")

    provider, exporter = shop.exporting_provider()
    app = shop.on_pydantic_ai(endpoint(shop.answer).url, provider)
    checks = [tone, other_language, ce.StepsEvaluator(max_errors=0), ce.ExactMatchEvaluator()]
    data = [{"id": "a", "input": shop.question(17)}]
    ce.evaluate(app, data, checks, tracer_provider=provider, name="v2")
    assert ce.send_scores("v2", collector.provider) == 3

    [agent] = [span.context for span in exporter.get_finished_spans() if span.parent is None]
    records = collector.records()
    assert {(one.event, one.trace_id, one.span_id) for one in records} == {
        ("gen_ai.evaluation.result", f"{agent.trace_id:032x}", f"{agent.span_id:016x}")
    }
    tone, steps, exact = (one.attributes for one in records)
    assert tone == {
        NAME: "tone",
        VALUE: 0.5,
        "gen_ai.evaluation.score.label": "neutral",
        WHY: "Dry.",
        "customeval.experiment": "v2",
        "customeval.example": "a",
        "customeval.repeat": 0,
    }
    assert (steps[NAME], steps[VALUE]) == ("steps", 0.0)
    assert (exact["error.type"], VALUE in exact) == ("missing_field", False)


def test_the_tie_to_a_files_span_outlasts_a_regrade_a_saved_file_and_unstored_steps(collector):
    first = ce.evaluate(None, ce.load_spans(STRANDS), [ce.is_empty], max_trace_bytes=0)
    ce.evaluate(None, first, [ce.PiiEvaluator()]).save("saved.jsonl")
    ce.send_scores("saved.jsonl", collector.provider)
    [root] = [span for span in shop.read_spans(STRANDS) if "parentSpanId" not in span]
    [record] = collector.records()
    assert (record.trace_id, record.span_id) == (root["traceId"], root["spanId"])


def test_a_row_without_steps_is_tied_to_its_own_span_and_never_to_the_senders(collector):
    provider, exporter = shop.exporting_provider()
    tracer = provider.get_tracer("shop")

    def app(inputs):
        if inputs["input"] == "traced":
            tracer.start_span("POST /chat").end()
        return "Hi."

    data = [{"input": "traced"}, {"input": "not traced"}]
    experiment = ce.evaluate(app, data, [ce.is_empty], tracer_provider=provider)
    [request] = exporter.get_finished_spans()
    with tracer.start_as_current_span("nightly job"):
        ce.send_scores(experiment, collector.provider)
    assert [one.span_id for one in collector.records()] == [f"{request.context.span_id:016x}", ""]


def test_more_scores_than_the_sdks_queue_holds_all_arrive(collector):
    checks = [ce.is_empty, ce.ExactMatchEvaluator()]
    data = [{"prediction": str(n), "reference": "1"} for n in range(3000)]
    assert ce.send_scores(ce.evaluate(None, data, checks), collector.provider) == 6000
    assert len(collector.records()) == 6000


def test_live_scores_are_tied_to_the_span_that_the_call_was_made_in(collector):
    scorer = ce.LiveScorer([ce.PiiEvaluator()], logger_provider=collector.provider)
    app = scorer.attach(RunnableLambda(lambda text: text))
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("shop")
    wanted = {}
    for text, score in (("Hello.", 1), ("Mail jo@example.com.", 0)):
        with tracer.start_as_current_span("POST /chat") as span:
            app.invoke(text)
        wanted[f"{span.context.span_id:016x}"] = score
    assert scorer.flush()
    assert {one.span_id: one.attributes[VALUE] for one in collector.records()} == wanted
    assert scorer.counts == ce.LiveCounts(scored=2)


def test_a_client_that_hides_outputs_hides_the_reasoning_here_too(collector, client):
    hiding = Client(client.api_url, api_key=client.api_key, hide_outputs=True)
    checks = [lambda prediction: {"key": "said", "score": 1, "reasoning": prediction}]
    scorer = ce.LiveScorer(checks, client=hiding, logger_provider=collector.provider)
    scorer.attach(RunnableLambda(lambda _: "Quilliam")).invoke("Who?")
    scorer.flush()
    assert [one.attributes for one in collector.records()] == [{NAME: "said", VALUE: 1}]


def test_without_a_logger_provider_nothing_is_dropped_in_silence():
    experiment = ce.evaluate(None, [{"prediction": "Hi"}], [ce.is_empty])
    with pytest.raises(ce.InputError, match="no LoggerProvider"):
        ce.send_scores(experiment)
    with pytest.raises(ce.InputError, match="no LoggerProvider"):
        ce.LiveScorer([ce.is_empty], logger_provider=True)


def test_the_global_provider_gets_scores_only_when_asked():
    code = """
from opentelemetry._logs import set_logger_provider
from opentelemetry.sdk._logs import LoggerProvider, export
import langchain_customeval as ce
exporter = export.InMemoryLogRecordExporter()
provider = LoggerProvider()
provider.add_log_record_processor(export.SimpleLogRecordProcessor(exporter))
set_logger_provider(provider)
experiment = ce.evaluate(None, [{"prediction": "Hi"}], [ce.is_empty])
print(len(exporter.get_finished_logs()))
ce.send_scores(experiment)
print(len(exporter.get_finished_logs()))
"""
    assert python(code).split() == ["0", "1"]


def test_a_selection_sends_only_its_rows():
    experiment = ce.evaluate(None, [{"prediction": "Hi"}, {"prediction": " "}], [ce.is_empty])
    assert ce.send_scores(experiment.where("is_empty", below=1), LoggerProvider()) == 1
