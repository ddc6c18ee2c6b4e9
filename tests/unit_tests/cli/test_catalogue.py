import json

import pytest

from langchain_customeval import InputError
from langchain_customeval.cli.catalogue import EXPORTS, build_from_texts

NAMES = """
answer_match approval
bleu blocklist chrf classification code
contains conversation cost each_step each_turn edit_similarity
exact_match groundedness is_empty json_match json_schema latency length multiple_choice numeric
outcome pairwise perplexity pii rag refusal regex relevance retrieval rouge rubric similarity sql
steps token_f1 tokens tool_calls toxicity trajectory valid_json
"""


def test_the_names_that_suites_use_stay_the_same(cli):
    assert list(EXPORTS) == NAMES.split()
    assert json.loads(cli("list", "--evaluators", "--json")[1]).keys() > EXPORTS.keys()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("length(most=3)", "length: There is no option 'most'. Use min, max, unit, key"),
        ("exact_match(True)", "exact_match: too many positional arguments"),
        ("regex", "regex: missing a required argument: 'pattern'"),
    ],
)
def test_wrong_arguments_are_named_without_pythons_internals(text, message):
    with pytest.raises(InputError, match=message):
        build_from_texts([text])


def test_a_pydantic_model_and_a_fields_evaluator_can_be_named(tmp_path):
    model = "import pydantic\nclass Bill(pydantic.BaseModel):\n    total: float\n"
    (tmp_path / "bills.py").write_text(model)
    texts = ["json_schema('bills:Bill')", "json_match(evaluators={'total': 'numeric(0.05)'})"]
    schema, match = build_from_texts(texts, folder=tmp_path)
    assert [schema.invoke(text)["score"] for text in ('{"total": 1}', "{}")] == [True, False]
    assert match.invoke({"prediction": '{"total": 9.99}', "reference": '{"total": 10}'})["score"]
