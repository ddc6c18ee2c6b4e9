import pytest

from langchain_customeval.evaluators.local.index import SentenceIndex
from langchain_customeval.evaluators.local.records import statements


def test_evidence_is_found_by_any_form_of_a_word_and_never_by_function_words():
    index = SentenceIndex(
        statements("It is also there for you. Take out is sold. Make a reservation.")
    )
    assert sorted(index.covering("It is also there for takeout and reservations.")) == [1, 2]


@pytest.mark.parametrize(
    "context",
    [
        '[{"order_id": "A1", "status": "shipped"}, {"order_id": "A2", "status": "cancelled"}]',
        '{"orders": [{"id": "A1", "status": "shipped"}, {"id": "A2", "status": "cancelled"}]}',
        "| Order | Status |\n|-|-|\n| A1 | shipped |\n| A2 | cancelled |",
    ],
)
def test_another_record_is_no_evidence_for_the_one_that_a_claim_names(context):
    index = SentenceIndex(statements(context))
    assert index.covering("Order A1 was cancelled.") == [0]
    assert SentenceIndex(statements(context), "Where is A1?").covering("It was cancelled.") == []
    assert index.covering("Order A2 has shipped.") + index.opening("Order A2 has shipped.") == [1]
