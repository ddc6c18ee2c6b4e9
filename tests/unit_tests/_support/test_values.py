import dataclasses
import enum
import sys
import threading
from datetime import date

from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, ToolMessage
from pydantic import BaseModel, SecretStr

from langchain_customeval._support.values import TAG, Opaque, from_bytes, to_bytes
from tests.support import calling, used

LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(),
    st.just(TAG),
    st.binary(),
    st.dates(),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),
    st.decimals(allow_nan=False),
    st.uuids(),
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(LEAVES, inner),
    max_leaves=10,
)


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass(frozen=True)
class Line:
    colour: Colour
    sizes: frozenset


class Order(BaseModel):
    due: date
    lines: list[Line]


@given(VALUES)
def test_data_reads_back_with_its_types(value):
    assert repr(from_bytes(to_bytes(value))) == repr(value)


def test_messages_documents_and_a_users_classes_read_back():
    value = [
        calling(("f", {"a": 1}), **used(3)),
        ToolMessage("No", tool_call_id="1", status="error"),
        AIMessage(""),
        Document("t", metadata={"source": "a.md"}, id="7"),
        Order(due=date(2027, 1, 2), lines=[Line(Colour.RED, frozenset({1, 2}))]),
    ]
    assert from_bytes(to_bytes(value)) == value


def test_an_object_whose_class_is_not_loaded_keeps_its_fields_and_imports_nothing(
    tmp_path, monkeypatch
):
    (tmp_path / "not_loaded.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    stored = to_bytes(Order(due=date(2027, 1, 2), lines=[]))
    found = from_bytes(stored.replace(__name__.encode(), b"not_loaded"))
    assert (found.due, found["lines"]) == (date(2027, 1, 2), [])
    assert "not_loaded" not in sys.modules


def test_what_cannot_be_stored_is_marked_and_a_secret_is_masked():
    loop = []
    loop.append(loop)
    lock, secret, [inner] = from_bytes(to_bytes([threading.Lock(), SecretStr("hush"), loop]))
    assert (type(lock), secret, type(inner)) == (Opaque, "[redacted]", Opaque)
