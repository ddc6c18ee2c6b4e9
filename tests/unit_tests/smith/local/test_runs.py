from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import langsmith
import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.tracers.langchain import LangChainTracer
from langsmith.schemas import Attachment
from langsmith.utils import LangSmithError, LangSmithNotFoundError

import langchain_customeval as ce
from tests.unit_tests.smith.local.support import browse, fetch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
BINARY = b"\x89PNG\r\n\r\n--\x00\xff\r\n"


def test_each_argument_of_list_runs_narrows_the_list(client, shop):
    def names(**query):
        return " ".join(run.name for run in client.list_runs(project_id=shop.id, **query))

    later = shop.start + timedelta(seconds=90)
    assert names(is_root=True) == names(execution_order=1) == "greet refund ask"
    assert names(limit=1) == "third"
    assert names(run_type="tool") == "pay"
    assert names(error=True) == "greet pay"
    assert names(error=False, is_root=True) == "refund ask"
    assert names(trace_id=shop.ids["refund"]) == "pay refund"
    assert names(parent_run_id=shop.ids["ask"]) == "second first"
    assert names(run_ids=[shop.ids["pay"]]) == "pay"
    assert names(start_time=later) == "third greet"
    assert names(end_time=later, is_root=True) == "refund ask"
    assert names(reference_example_id=uuid4()) == ""
    [ask] = client.list_runs(run_ids=[shop.ids["ask"]], select=["outputs"])
    assert (ask.outputs, ask.inputs, ask.tags) == ({"answer": "Soon"}, {}, None)


def test_runs_that_arrive_meanwhile_shift_no_page(client):
    start = datetime.now(UTC)
    for n in range(260):
        client.create_run(str(n), {}, "chain", start_time=start)
    runs = client.list_runs()
    first = next(runs)
    client.create_run("late", {}, "chain")
    assert [int(run.name) for run in (first, *runs)] == list(range(259, -1, -1))


def test_a_root_has_the_tokens_cost_and_feedback_of_its_trace(client, shop):
    ask = client.read_run(shop.ids["ask"])
    assert (ask.prompt_tokens, ask.completion_tokens, ask.total_tokens) == (300, 30, 330)
    # gpt-4o-mini costs $0.15 and $0.60 a million.
    costs = [float(cost) for cost in (ask.prompt_cost, ask.completion_cost, ask.total_cost)]
    assert costs == pytest.approx([45e-6, 18e-6, 63e-6])
    assert ask.feedback_stats["correct"]["avg"] == 1
    assert ask.feedback_stats["tone"]["values"] == {"kind": 1}


def test_a_langchain_models_tokens_count_once_and_an_unknown_price_is_not_zero(client):
    usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
    model = GenericFakeChatModel(messages=iter([AIMessage("Hi", usage_metadata=usage)]))
    tracer = LangChainTracer(client=client, project_name="p")
    (model | (lambda reply: reply) | StrOutputParser()).invoke("Hello", {"callbacks": [tracer]})
    [root] = client.list_runs(is_root=True)
    assert (root.total_tokens, root.total_cost) == (9, None)
    loaded = client.read_run(root.id, load_child_runs=True)
    assert [child.total_tokens for child in loaded.child_runs] == [9, 0, 0]


def test_a_reported_cost_and_the_first_token_are_taken_as_given(client):
    start = datetime.now(UTC)
    usage = {"input_tokens": 1, "output_tokens": 1, "input_cost": 0.25, "output_cost": 0.5}
    client.create_run(
        "model",
        {},
        "llm",
        project_name="p",
        start_time=start,
        end_time=start + timedelta(seconds=5),
        extra={"metadata": {"usage_metadata": usage}},
        events=[{"name": "new_token", "time": start + timedelta(seconds=n)} for n in (2, 3)],
    )
    project = client.read_project(project_name="p", include_stats=True)
    assert project.total_cost == 0.75
    assert project.first_token_p50.total_seconds() == pytest.approx(2, abs=1e-3)


def test_a_tools_charge_adds_to_its_models_and_a_silent_model_makes_the_cost_unknown(client):
    def add(run_type, parent=None, **usage):
        run_id = uuid4()
        about = {"extra": {"metadata": {"usage_metadata": usage}}, "end_time": datetime.now(UTC)}
        client.create_run("n", {}, run_type, id=run_id, parent_run_id=parent, **about)
        return run_id

    tool = add("tool", total_cost=1)
    add("llm", tool, input_tokens=4, output_tokens=1, total_cost=0.5)
    assert (client.read_run(tool).total_cost, client.read_run(tool).total_tokens) == (1.5, 5)
    add("llm", tool)
    assert client.read_run(tool).total_cost is None


def test_a_wrapped_clients_tokens_are_not_added_to_those_of_the_model_that_called_it(client):
    outer = uuid4()
    about = {"extra": {"metadata": {"usage_metadata": {"input_tokens": 4, "output_tokens": 1}}}}
    client.create_run("ChatOpenAI", {}, "llm", id=outer, **about)
    client.create_run("wrapped", {}, "llm", parent_run_id=outer, **about)
    assert client.read_run(outer).total_tokens == 5


def test_a_projects_statistics_are_about_its_traces(client, shop):
    client.create_feedback(None, "f1", score=0.7, project_id=shop.id)
    assert client.read_project(project_id=shop.id).run_count is None
    for project in (
        client.read_project(project_id=shop.id, include_stats=True),
        *client.list_projects(name="shop", include_stats=True),
    ):
        assert (project.run_count, project.total_tokens) == (3, 1430)
        assert project.error_rate == pytest.approx(1 / 3)
        assert project.latency_p50 == timedelta(seconds=3)
        assert project.latency_p99 == timedelta(seconds=7.9)  # numpy.percentile([1, 3, 8], 99)
        assert project.last_run_start_time == shop.start + timedelta(minutes=2)
        correct = project.feedback_stats["correct"]
        assert (correct["n"], correct["avg"], correct["errors"]) == (2, 0.5, 1)
        assert correct["stdev"] == pytest.approx(0.5**0.5)
        assert project.session_feedback_stats["f1"]["avg"] == 0.7
        assert "f1" not in project.feedback_stats


def test_run_statistics_heed_filters_and_count_a_call_once(client, shop):
    def stats(**query):
        found = client.get_run_stats(project_names=["shop"], **query)
        return found["run_count"], found["total_tokens"]

    assert stats() == (7, 1430)
    assert stats(run_type="llm", trace_filter='eq(name, "ask")') == (2, 330)
    assert stats(is_root=True, error=True) == (1, 1100)
    assert stats(filter='eq(name, "nobody")') == (0, 0)
    with pytest.raises(LangSmithError, match="data_source_type="):
        stats(data_source_type="historical")


def test_runs_query_selects_pages_and_keeps_to_the_last_day(client, shop):
    def query(**fields):
        return fetch(client.runs.query(project_ids=[shop.id], is_root=True, **fields))

    week_ago = datetime.now(UTC) - timedelta(days=7)
    client.create_run("old", {}, "chain", project_name="shop", start_time=week_ago)
    bare = query(page_size=2)
    assert [run.id for run in bare] == [shop.ids[name] for name in ("greet", "refund", "ask")]
    assert {run.name for run in bare} == {None}
    window = {"min_start_time": week_ago, "max_start_time": shop.start + timedelta(minutes=1)}
    selects = ["NAME", "STATUS", "RUN_TYPE", "LATENCY_SECONDS", "THREAD_ID"]
    assert [
        (run.name, run.status, run.run_type, run.latency_seconds, run.thread_id)
        for run in query(selects=selects, **window)
    ] == [("ask", "SUCCESS", "CHAIN", 1, "t1"), ("old", "PENDING", "CHAIN", None, None)]
    assert [run.id for run in query(has_error=True)] == [shop.ids["greet"]]
    assert [run.id for run in query(tree_filter='eq(name, "pay")')] == [shop.ids["refund"]]


def test_runs_query_adds_up_a_subtree_only_when_asked(client, shop):
    def tokens(**fields):
        found = client.runs.query(project_ids=[shop.id], selects=["TOTAL_TOKENS"], **fields)
        return [run.total_tokens for run in fetch(found)]

    assert tokens(trace_id=shop.ids["ask"]) == [220, 110, 0]
    assert tokens(trace_id=shop.ids["ask"], include_subtree_usage=True) == [220, 110, 330]


def test_a_run_is_retrieved_only_from_its_own_project(client, shop):
    selects = ["PARENT_RUN_IDS", "ERROR"]
    pay = fetch(client.runs.retrieve(shop.ids["pay"], project_id=shop.id, selects=selects))
    assert (pay.parent_run_ids, pay.error) == ([shop.ids["refund"]], "ValueError: no card")
    with pytest.raises(Exception, match="has no run"):
        fetch(client.runs.retrieve(shop.ids["pay"], project_id=str(uuid4())))
    runs = client.traces.list_runs(
        shop.ids["ask"], project_id=shop.id, selects=["NAME"], page_size=2
    )
    assert [run.name for run in fetch(runs)] == ["ask", "first", "second"]


def test_every_link_to_a_run_opens_its_page(client, shop):
    pay = client.read_run(shop.ids["pay"])
    newer = client.runs.get_url(shop.ids["pay"], project_id=shop.id, trace_id=shop.ids["refund"])
    for url in (client.get_run_url(run=pay), pay.url, fetch(newer).url):
        page = browse(url)
        assert page.status_code == 200
        assert "refund" in page.text
        assert "ValueError: no card" in page.text
    assert "Right." in browse(client.read_run(shop.ids["ask"]).url).text
    assert browse(pay.url.replace(shop.ids["pay"], str(uuid4()))).status_code == 404


def test_a_runs_page_shows_markup_as_text(client):
    client.create_run("<b>name</b>", {"q": "<i>text</i>"}, "chain")
    page = browse(next(client.list_runs()).url).text
    assert "&lt;i&gt;text" in page
    assert "<b>" not in page


def test_threads_through_the_older_calls(client, shop):
    threads = client.list_threads(project_name="shop")
    assert [(one["thread_id"], one["count"]) for one in threads] == [("t2", 1), ("t1", 2)]
    turns = client.read_thread(thread_id="t1", project_name="shop")
    assert [run.name for run in turns] == ["ask", "refund"]
    every = client.read_thread(thread_id="t1", project_name="shop", is_root=None, order="desc")
    assert [run.name for run in every] == ["pay", "refund", "second", "first", "ask"]


def test_threads_through_the_newer_calls(client, shop):
    second, first = fetch(client.threads.query(project_id=shop.id, page_size=1))
    assert (first.thread_id, first.count, first.total_tokens) == ("t1", 2, 330)
    assert (first.latency_p50, first.feedback_stats["correct"].avg) == (2, 0.5)
    assert (second.num_errored_turns, second.last_error) == (1, "TimeoutError: slow")
    paying = fetch(client.threads.query(project_id=shop.id, tree_filter='eq(name, "pay")'))
    assert [(thread.thread_id, thread.count) for thread in paying] == [("t1", 2)]
    selects = ["NAME", "TURN_NUMBER", "LATENCY"]
    slow = client.threads.list_traces(
        "t1", project_id=shop.id, selects=selects, filter="gt(latency, 2)"
    )
    assert [(t.name, t.turn_number, t.latency) for t in fetch(slow)] == [("refund", 2, 3)]
    stats = fetch(client.threads.stats("t1", session_id=shop.id, selects=["TURNS", "LATENCY_P50"]))
    assert (stats.turns, stats.latency_p50_seconds, stats.total_tokens) == (2, 2, None)


def attached(run):
    return {
        name: (file["mime_type"], file["reader"].read()) for name, file in run.attachments.items()
    }


def test_a_traced_functions_attachments_read_back(client):
    @langsmith.traceable(client=client, project_name="p", dangerously_allow_filesystem=True)
    def look(photo: Attachment, note: Attachment):
        langsmith.get_current_run_tree().attachments["later"] = ("text/csv", b"a,b")

    Path("note.txt").write_text("hello")
    with langsmith.tracing_context(enabled=True):
        look(Attachment("image/png", BINARY), Attachment("text/plain", Path("note.txt")))
    [run] = client.list_runs(project_name="p")
    assert attached(run) == {
        "photo": ("image/png", BINARY),
        "note": ("text/plain", b"hello"),
        "later": ("text/csv", b"a,b"),
    }
    newer = client.runs.retrieve(
        str(run.id), project_id=str(run.session_id), selects=["ATTACHMENTS"]
    )
    url = fetch(newer).attachments["photo"]
    assert browse(url).content == BINARY
    assert browse(url[:-4] + "zzzz").status_code == 404
    client.delete_project(project_name="p")
    assert browse(url).status_code == 404


def test_multipart_ingest_keeps_runs_and_large_attachments(client):
    run_id = uuid4()
    start = datetime.now(UTC)
    large = BINARY * 2_000_000  # which the SDK streams
    run = {"id": run_id, "trace_id": run_id, "dotted_order": f"{start:%Y%m%dT%H%M%S%fZ}{run_id}"}
    about = {"name": "n", "run_type": "chain", "inputs": {"q": 1}, "session_name": "p"}
    client.multipart_ingest([run | about | {"attachments": {"scan": ("image/png", large)}}])
    client.multipart_ingest(update=[run | {"outputs": {"a": 2}}])
    stored = client.read_run(run_id)
    assert (stored.inputs, stored.outputs) == ({"q": 1}, {"a": 2})
    assert attached(stored) == {"scan": ("image/png", large)}


def test_attachments_are_not_asked_of_a_proxy(client, endpoint, monkeypatch):
    proxy = endpoint()
    client.create_run("n", {}, "chain", attachments={"note": ("text/plain", b"private")})
    for name, value in {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(LangSmithError, match="NO_PROXY"):
        list(client.list_runs())
    assert proxy.requests == []


def test_each_filter_of_list_feedback_narrows_the_list(client, shop):
    def keys(**query):
        return " ".join(entry.key for entry in client.list_feedback(**query))

    middle = datetime.now(UTC).isoformat()
    client.create_feedback(None, "f1", score=0.7, project_id=shop.id)
    assert keys(run_ids=[shop.ids["ask"]]) == "correct tone"
    assert keys(feedback_key=["tone", "speed"]) == "tone speed"
    assert (
        keys(feedback_source_type=[langsmith.schemas.FeedbackSourceType.MODEL])
        == "correct correct correct"
    )
    assert keys(has_score=False) == "tone correct"
    assert keys(has_comment=True) == "correct"
    assert keys(level="session") == keys(min_created_at=middle) == "f1"
    assert keys(max_created_at=middle, offset=3) == "speed correct"
    assert keys(sessions=[uuid4()]) == keys(comparative_experiment_id=uuid4()) == ""


def test_an_unknown_project_or_an_experiment_of_rows_does_not_look_empty(client):
    with pytest.raises(LangSmithNotFoundError):
        list(client.list_runs(project_id=uuid4()))
    ce.evaluate(lambda _: "a", [{"input": "q"}], [ce.is_empty], name="rows")
    with pytest.raises(LangSmithError, match="load_experiment"):
        list(client.list_runs(project_name="rows"))
    with pytest.raises(LangSmithError, match="load_experiment"):
        client.read_project(project_name="rows", include_stats=True)
    assert [project.run_count for project in client.list_projects(include_stats=True)] == [None]
