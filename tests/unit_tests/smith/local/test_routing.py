from uuid import uuid4

import pytest
from langsmith import Client

from tests.unit_tests.smith.local.support import fetch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ID = str(uuid4())


@pytest.fixture(params=["in process", "over the socket"])
def either(request, client):
    if request.param == "in process":
        yield client
        return
    plain = Client(client.api_url, api_key=client.api_key, auto_batch_tracing=False)
    plain.session.trust_env = False
    yield plain
    plain.close()


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda c: list(c.list_runs(query="slow ones")), "query= in POST /runs/query"),
        (lambda c: list(c.list_runs(colour="red")), "colour="),
        (lambda c: list(c.list_runs(select=["colour"])), "selecting .*colour"),
        (lambda c: list(c.list_examples(random_seed=1)), "random_seed="),
        (lambda c: list(c.list_examples(select=["colour"])), "selecting .*colour"),
        (lambda c: list(c.list_feedback(user=[ID])), "user="),
        (lambda c: c.create_project("p", tag_value_ids=[ID]), "tag_value_ids="),
        (lambda c: c.create_dataset("d", transformations=[{"path": []}]), "transformations="),
        (lambda c: c.create_run("n", {}, "chain", colour="red"), "colour="),
        (lambda c: fetch(c.runs.query(project_ids=[ID], ai_search="rude")), "ai_search="),
        (lambda c: fetch(c.threads.query(project_id=ID, thread_filter="x")), "thread_filter="),
        (
            lambda c: fetch(
                c.datasets.experiment_runs.query(ID, experiment_ids=[ID], sort={"by": "k", "n": 1})
            ),
            "sort.n=",
        ),
        (lambda c: c.share_run(ID), "PUT /runs/.*/share"),
    ],
)
def test_what_a_route_does_not_handle_is_refused_by_name(either, call, named):
    with pytest.raises(Exception, match=f"LocalClient does not support {named}"):
        call(either)


def test_names_with_awkward_characters_arrive_whole(either):
    name = "a+b & c=d/é 100%25?"
    either.create_dataset(name)
    either.create_project(name)
    either.create_run("n", {}, "chain", project_name=name, extra={"metadata": {"thread_id": name}})
    assert either.read_dataset(dataset_name=name).name == name
    project_id = str(either.read_project(project_name=name).id)
    assert len(fetch(either.threads.list_traces(name, project_id=project_id))) == 1


def test_examples_are_added_and_changed_by_either_client(either):
    either.create_dataset("d")
    example = either.create_example({"q": "0"}, dataset_name="d", split="train")
    either.update_example(example.id, outputs={"a": "1"})
    either.update_examples(dataset_name="d", updates=[{"id": example.id, "metadata": {"n": 2}}])
    changed = either.read_example(example.id)
    assert (changed.inputs, changed.outputs) == ({"q": "0"}, {"a": "1"})
    assert changed.metadata == {"n": 2, "dataset_split": ["train"]}


def test_the_clients_own_calls_need_no_socket(client):
    client.server.close()
    assert client.create_dataset("d").name == "d"
