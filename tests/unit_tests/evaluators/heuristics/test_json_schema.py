import json
import pickle

import pytest
from pydantic import BaseModel

import langchain_customeval as ce
from langchain_customeval.evaluators.heuristics import schema_validator
from tests.support import make_run
from tests.unit_tests.evaluators.heuristics.scoring import score

SLOW = r"^(a|aa)+$"
TEXT = "a" * 200 + "b"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def check(schema, value, **options):
    return score(ce.JsonSchemaEvaluator(schema, **options), json.dumps(value))


@pytest.mark.parametrize("dialect", [{}, {"$schema": DRAFT_7}])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2024-02-29", "2023-02-29"),
        ("date-time", "2024-02-29T10:00:00Z", "tomorrow"),
        ("email", "ann@example.com", "ask @ann"),
        ("uri", "https://example.com/a", "no link"),
        ("iri", "https://example.com/é", "no link"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123"),
        ("duration", "P3D", "3 days"),
    ],
)
def test_formats_are_checked(dialect, name, good, bad):
    schema = {**dialect, "format": name}
    assert [check(schema, good), check(schema, bad), check(schema, 5)] == [True, False, True]
    assert check(schema, bad, check_formats=False) is True


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, TEXT),
        ({"not": {"pattern": SLOW}}, TEXT),
        ({"propertyNames": {"pattern": SLOW}}, {TEXT: 1}),
        ({"patternProperties": {SLOW: {}}}, {TEXT: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {TEXT: 1}),
        ({"unevaluatedProperties": False, "allOf": [{"patternProperties": {SLOW: {}}}]}, {TEXT: 1}),
        ({"$schema": DRAFT_7, "pattern": SLOW, "items": {"$ref": "#"}}, [TEXT]),
    ],
    ids=range(7),
)
def test_a_slow_pattern_is_unscored_wherever_it_stands(schema, value, monkeypatch):
    monkeypatch.setattr(schema_validator, "PATTERN_SECONDS", 0.02)
    assert check(schema, value) == "timeout"


@pytest.mark.parametrize("others", ["additionalProperties", "unevaluatedProperties"])
def test_patterns_for_names_still_apply(others):
    schema = {"patternProperties": {r"^\p{Lu}": {"type": "integer"}}, others: False}
    values = [{"Éa": 1}, {"Éa": "1"}, {"a": 1}, {}]
    assert [check(schema, value) for value in values] == [True, False, False, True]


def test_unique_items_tell_true_from_one():
    values = [[1, True], [1, 1.0], [{"a": 1, "b": 2}, {"b": 2, "a": 1}]]
    assert [check({"uniqueItems": True}, value) for value in values] == [True, False, False]


@pytest.mark.parametrize("schema", [{"pattern": "("}, {"items": {"$schema": DRAFT_7}}])
def test_a_bad_pattern_or_mixed_drafts_are_refused(schema):
    with pytest.raises(ce.InputError):
        ce.JsonSchemaEvaluator(schema)


def test_it_can_be_sent_to_a_worker():
    evaluator = pickle.loads(pickle.dumps(ce.JsonSchemaEvaluator({"format": "date"})))
    assert evaluator.invoke('"soon"')["score"] is False


class Order(BaseModel):
    count: int


@pytest.mark.parametrize("schema", [Order, Order.model_json_schema()])
def test_schema_names_the_field(schema):
    evaluator = ce.JsonSchemaEvaluator(schema)
    assert evaluator.evaluate_run(make_run({"count": 1, "note": "n"})).score is True
    result = evaluator.invoke('{"count": "many"}')
    assert (result["score"], result["reasoning"][:8]) == (False, "$.count:")


def test_a_remote_ref_is_not_fetched(endpoint):
    server = endpoint()
    assert (
        ce.JsonSchemaEvaluator({"$ref": server.url}).invoke("1")["error"]["kind"] == "invalid_input"
    )
    assert not server.requests
