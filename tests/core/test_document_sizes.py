import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.core.json_size import check_value_count
from qverdict.core.typed_yaml import parse_table

TEXTS = st.text('a1,:[{"\\\n😀', max_size=6)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


def values_in(document):
    if isinstance(document, dict):
        return 1 + len(document) + sum(map(values_in, document.values()))
    return 1 + sum(map(values_in, document)) if isinstance(document, list) else 1


@given(DOCUMENTS, st.booleans())
def test_values_are_counted_exactly_whatever_their_text_holds(document, as_ascii):
    data, count = json.dumps(document, ensure_ascii=as_ascii).encode(), values_in(document)
    check_value_count(data, count, "a.json", "")
    with pytest.raises(Refusal, match=f"a.json: holds more than the limit of {count - 1} JSON values. Split it."):
        check_value_count(data, count - 1, "a.json", "Split it.")


def test_an_overlong_yaml_key_is_refused_and_not_repeated():
    assert parse_table(f"? {'k' * 1024}\n: 1", "t.yaml").values == {"k" * 1024: "1"}
    with pytest.raises(Refusal, match=r"^t.yaml:1: a key is over the limit of 1,024 characters. Shorten it.$"):
        parse_table(f"? {'k' * 1025}\n: 1", "t.yaml")
