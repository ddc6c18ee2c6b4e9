from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import langsmith
import pandas as pd
import pytest
from langsmith.schemas import AttachmentsOperations, DataType
from langsmith.utils import LangSmithConflictError, LangSmithError, LangSmithNotFoundError

import langchain_customeval as ce
from tests.unit_tests.smith.local.support import browse, fetch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*in beta")


@pytest.fixture
def ids(client):
    """The data set "d", whose three examples ask "0", "1" and "2"."""
    metadata = [{"topic": "tax", "hard": True}, {"topic": "law", "hard": 1}, {}]
    examples = [
        {"inputs": {"q": str(n)}, "reference_outputs": {"a": f"Answer {n}"}, "metadata": about}
        for n, about in enumerate(metadata)
    ]
    dataset = client.create_dataset("d", metadata={"team": "a"})
    return client.create_examples(dataset_id=dataset.id, examples=examples)["example_ids"]


def asked(client, **query):
    return "".join(one.inputs["q"] for one in client.list_examples(dataset_name="d", **query))


def test_each_filter_of_list_examples_narrows_the_list(client, ids):
    assert asked(client, example_ids=ids[1:]) == asked(client, offset=1) == "12"
    assert asked(client, metadata={"hard": True}) == "0"
    assert asked(client, full_text_contains=["answer", "2"]) == "2"
    text = """and(not(has(metadata, '{"topic": "tax"}')), exists(metadata, "topic"))"""
    assert asked(client, filter=text) == "1"
    assert asked(client, filter='exists(metadata, "topic")', offset=1) == "1"
    one = next(client.list_examples(dataset_name="d", select=["outputs"]))
    assert (one.inputs, one.outputs, one.metadata) == ({"q": "0"}, {"a": "Answer 0"}, None)
    only = client.list_examples(dataset_name="d", select=["outputs"], exclude_default_fields=True)
    assert next(only).inputs is None


def test_splits_are_listed_added_to_and_left(client, ids):
    before = datetime.now(UTC)
    client.update_dataset_splits(dataset_name="d", split_name="test", example_ids=ids[:2])
    client.update_dataset_splits(
        dataset_name="d", split_name="base", example_ids=ids[:1], remove=True
    )
    client.update_example(ids[0], metadata={"topic": "new"})
    assert (asked(client, splits=["test"]), asked(client, splits=["base"])) == ("01", "12")
    assert client.list_dataset_splits(dataset_name="d") == ["base", "test"]
    assert client.list_dataset_splits(dataset_name="d", as_of=before) == ["base"]
    client.update_example(ids[0], metadata={"dataset_split": ["train"]})
    assert asked(client, splits=["train"]) == "0"


def test_a_tag_names_a_version_and_versions_can_be_compared(client, ids):
    client.update_dataset_tag(dataset_name="d", as_of=datetime.now(UTC), tag="prod")
    changes = [{"id": one, "inputs": {"q": "x"}} for one in ids[:2]]
    client.update_examples(dataset_name="d", updates=changes)
    client.delete_example(ids[1])
    added = client.create_example({"q": "3"}, dataset_name="d")
    versions = list(client.list_dataset_versions(dataset_name="d"))
    assert [version.tags for version in versions] == [["latest"], [], [], ["prod"]]
    assert list(client.list_dataset_versions(dataset_name="d", search="pro")) == versions[-1:]
    assert client.read_dataset_version(dataset_name="d", tag="prod") == versions[-1]
    assert client.read_dataset_version(dataset_name="d", as_of=datetime.now(UTC)) == versions[0]
    assert client.read_dataset(dataset_name="d").modified_at == versions[0].as_of
    assert (asked(client, as_of="prod"), asked(client, as_of="latest")) == ("012", "x23")
    assert asked(client, as_of=versions[2].as_of) == "xx2"
    assert client.read_example(ids[1], as_of=versions[-1].as_of).inputs == {"q": "1"}
    diff = client.diff_dataset_versions(dataset_name="d", from_version="prod", to_version="latest")
    assert diff.examples_added == [added.id]
    assert [str(one) for one in diff.examples_modified + diff.examples_removed] == ids[:2]
    with pytest.raises(LangSmithNotFoundError, match="staging"):
        asked(client, as_of="staging")


def test_a_hard_delete_leaves_no_version_with_the_example(client, ids):
    before = datetime.now(UTC)
    client.delete_examples(ids[:1], hard_delete=True)
    client.delete_examples(ids[1:2])
    assert (asked(client), asked(client, as_of=before)) == ("2", "12")


def test_an_examples_attachments_are_kept_renamed_and_given_to_the_target(client):
    files = {"photo": ("image/png", b"\x00\r\n\xff"), "note": ("text/plain; charset=utf-8", b"hi")}
    dataset = client.create_dataset("d")
    example = client.create_example({"q": "0"}, dataset_id=dataset.id, attachments=files)

    def attached(**query):
        [one] = client.list_examples(dataset.id, include_attachments=True, **query)
        return {
            n: (file["mime_type"], file["reader"].read()) for n, file in one.attachments.items()
        }

    client.update_example(example.id, outputs={"a": "1"})
    assert attached() == files
    before = datetime.now(UTC)
    renaming = AttachmentsOperations(rename={"photo": "scan"})
    client.update_example(
        example.id, attachments_operations=renaming, attachments={"new": ("text/csv", b"a")}
    )
    assert attached() == {"scan": files["photo"], "new": ("text/csv", b"a")}
    assert attached(as_of=before) == files

    def target(inputs, attachments):
        return {"size": len(attachments["scan"]["reader"].read())}

    [row] = langsmith.evaluate(target, "d", client=client)
    assert row["run"].outputs == {"size": 4}
    url = client.read_example(example.id).attachments["scan"]["presigned_url"]
    client.delete_dataset(dataset_id=dataset.id)
    assert browse(url).status_code == 404


def test_an_example_is_made_from_a_run(client):
    run_id = uuid4()
    files = {"note": ("text/plain", b"hi")}
    client.create_run("n", {"q": "0"}, "chain", id=run_id, outputs={"a": "1"}, attachments=files)
    example = client.create_example(
        dataset_id=client.create_dataset("d").id,
        source_run_id=run_id,
        use_source_run_io=True,
        use_source_run_attachments=["note"],
    )
    assert (example.inputs, example.outputs) == ({"q": "0"}, {"a": "1"})
    assert (example.source_run_id, example.attachments["note"]["reader"].read()) == (run_id, b"hi")


def test_an_example_must_fit_its_data_sets_schema(client):
    client.create_dataset("d", inputs_schema={"type": "object", "required": ["q"]})
    with pytest.raises(LangSmithError, match="is a required property"):
        client.create_examples(dataset_name="d", inputs=[{"q": "0"}, {"question": "1"}])
    assert asked(client) == ""


def test_a_csv_file_or_a_dataframe_becomes_a_data_set(client):
    Path("faq.csv").write_text('\ufeffq,a,note\r\n"Two\nlines, é",007,x\r\n', "utf-8", newline="")
    dataset = client.upload_csv("faq.csv", ["q"], ["a"], description="Questions")
    assert (dataset.name, dataset.description, dataset.example_count) == ("faq.csv", "Questions", 1)
    [example] = client.list_examples(dataset.id)
    assert (example.inputs, example.outputs) == ({"q": "Two\nlines, é"}, {"a": "007"})
    client.upload_dataframe(pd.DataFrame({"q": ["0", "1"], "a": ["x", "y"]}), "d", ["q"], ["a"])
    assert asked(client) == "01"
    with pytest.raises(LangSmithConflictError):
        client.upload_csv("faq.csv", ["q"], ["a"])


@pytest.mark.parametrize(
    ("text", "problem"),
    [("q,b\n1,2", "one column named"), ("q,a\n1,2,3", "3 cells"), ('q,a\n"1,2', "cannot be read")],
)
def test_a_bad_csv_file_leaves_no_data_set(client, text, problem):
    Path("d").write_text(text)
    with pytest.raises(LangSmithError, match=problem):
        client.upload_csv("d", ["q"], ["a"])
    assert not client.has_dataset(dataset_name="d")


def test_each_filter_of_list_datasets_narrows_the_list(client, ids):
    def names(**query):
        return [dataset.name for dataset in client.list_datasets(**query)]

    chat = client.create_dataset("Chats", data_type=DataType.chat)
    assert names(dataset_name_contains="HAT") == names(dataset_ids=[chat.id]) == ["Chats"]
    assert names(data_type="chat") == names(data_type=DataType.chat) == ["Chats"]
    assert names(metadata={"team": "a"}) == names(limit=1) == ["d"]
    assert client.read_dataset(dataset_name="d").metadata["team"] == "a"


def answer(inputs):
    return {"a": "Answer 1"}


@pytest.fixture
def experiment(client, ids):
    """Only the example "1" is answered rightly."""
    checks = [ce.ExactMatchEvaluator()]
    results = langsmith.evaluate(answer, "d", checks, client=client, metadata={"prompt": "v1"})
    return client.read_project(project_name=results.experiment_name)


def test_each_filter_of_list_projects_narrows_the_list(client, ids, experiment):
    def names(**query):
        return [project.name for project in client.list_projects(**query)]

    client.update_dataset_tag(dataset_name="d", as_of=datetime.now(UTC), tag="prod")
    client.update_example(ids[0], inputs={"q": "x"})
    client.create_project("Live traffic")
    only = [experiment.name]
    assert names(reference_dataset_name="d") == names(reference_free=False) == only
    assert names(metadata={"prompt": "v1"}) == names(project_ids=[experiment.id]) == only
    assert (names(dataset_version="prod"), names(dataset_version="latest")) == (only, [])
    assert names(name_contains="live", reference_free=True) == ["Live traffic"]
    assert client.read_dataset(dataset_name="d").session_count == 1


def test_results_read_back_with_their_feedback(client, experiment):
    table = client.get_test_results(project_id=experiment.id)
    scores = dict(zip(table["reference.a"], table["feedback.exact_match"], strict=True))
    assert scores == {"Answer 0": 0, "Answer 1": 1, "Answer 2": 0}
    wrong = {experiment.id: ['and(eq(feedback_key, "exact_match"), eq(feedback_score, 0))']}
    results = client.get_experiment_results(project_id=experiment.id, filters=wrong)
    assert results["feedback_stats"]["exact_match"]["avg"] == pytest.approx(1 / 3)
    assert sorted(one.inputs["q"] for one in results["examples_with_runs"]) == ["0", "2"]
    page = browse(next(client.list_runs(project_id=experiment.id)).url)
    assert (page.status_code, "/rows/" in page.url) == (200, True)


def test_experiment_runs_are_paged_sorted_and_filtered(client, ids, experiment):
    project_id = str(experiment.id)
    dataset_id = str(experiment.reference_dataset_id)

    def query(**fields):
        calls = client.datasets.experiment_runs
        return fetch(calls.query(dataset_id, experiment_ids=[project_id], **fields))

    client.update_example(ids[1], inputs={"q": "changed since"})
    best, *rest = query(
        page_size=2, sort={"by": "feedback.exact_match"}, selects=["FEEDBACK_STATS"]
    )
    assert (best.inputs, len(rest)) == ({"q": "1"}, 2)
    assert [run.feedback_stats["exact_match"].avg for run in best.runs] == [1]
    assert query(sort={"by": "exact_match", "order": "ASC"})[-1].id == ids[1]
    assert [one.id for one in query(example_ids=ids[2:])] == ids[2:]
    assert [one.id for one in query(filters={project_id: ["eq(feedback_score, 1)"]})] == ids[1:2]
    assert len(fetch(client.runs.query(reference_dataset_id=dataset_id, is_root=True))) == 3
