import pytest

from qverdict.core.errors import Refusal
from qverdict.core.typed_yaml import parse_table


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("a:\u00a01\nb: 2", "1: .* column 3"),
        ("a:\u00a01", "1: .* column 3"),
        ("a:\n  - 1\n  -\u00a02\nb: 3", "3: .* column 4"),
    ],
)
def test_a_no_break_space_that_breaks_yaml_is_named_and_a_plain_one_cures_it(text, place):
    with pytest.raises(Refusal, match=rf"t.yaml:{place} holds a no-break or wide space \(U\+00A0\)"):
        parse_table(text, "t.yaml")
    assert parse_table(text.replace("\u00a0", " "), "t.yaml").values["a"] in ("1", ["1", "2"])
