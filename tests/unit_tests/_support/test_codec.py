from hypothesis import given
from hypothesis import strategies as st

from langchain_customeval._support.codec import dumps, loads

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(exclude_categories=["Cs"]) | st.just("\ud800")),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_stored_values_read_back_the_same(value):
    assert loads(dumps(value)) == value


def test_a_value_that_holds_itself_is_still_stored():
    loop = {"a": 1}
    loop["self"] = loop
    assert loads(dumps(loop)) == {"a": 1, "self": "…"}
