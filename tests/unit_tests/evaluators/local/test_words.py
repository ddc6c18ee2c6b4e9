from langchain_customeval.evaluators.local.index import SentenceIndex
from langchain_customeval.evaluators.local.records import statements
from langchain_customeval.evaluators.local.words import new_words


def test_another_spelling_is_no_new_word():
    known = SentenceIndex(statements("WiFi from 11 AM on May 4, at 59.9.")).stems
    assert new_words(
        "Wi-Fi from 11am on May 4th, at 59.90, as in passage 2, for 8 euros.", known
    ) == [
        "8",
        "euro",
    ]
