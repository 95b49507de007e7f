"""A unit counts wherever an answer puts it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.questions.parameter_values import read_parameters
from qverdict.questions.table import PARAMETERS
from qverdict.records.knowledge import Parameter, Reference
from support.readers import read


@pytest.mark.parametrize(
    ("text", "t1"),
    [
        ('{"t1":61.5,"time_unit":"ms"}', 61500),
        ('{"t1":61.5,"t1Unit":"ns"}', 0.0615),
        ('{"t1": 61.5 // ns\n}', 0.0615),
        ('{"t1": 61.5, # in seconds\n"flat": null}', 61500000),
        ('{"t1": [61.5,"ms"]}', 61500),
        ('T1 is 61500 ns.\n{"t1": 61500}', 61.5),
        ('{"t1": 61.5, "note": "the legend says 61.5 ms"}', 61500),
        ('{"t1": 61.5 // μs, converted from ns\n}', 61.5),
        ('The axis is in ns, and T1 is 61500 ns.\n{"t1": 61.5}', 61.5),
        ('The axis is in ns. Here it is in μs:\n{"t1": 61.5}', 61.5),
        ('It gives us one decay, sampled every 40 ns. That\'s all.\n{"t1": 61.5, "frequency_unit": "GHz"}', 61.5),
    ],
)
def test_a_unit_that_is_said_of_the_value_converts_it(text, t1):
    assert read(PARAMETERS, text) == {"t1": t1, "flat": None}


@pytest.mark.parametrize(
    "text",
    [
        '{"t1": 61.5} (in ns)',
        '{"t1": 61.5} ns',
        '```json\n{"t1": 61.5}\n```\nAll times are in milliseconds.',
        '{"t1": 61.5, "note": "in ms"}',
        '{"t1": 61.5, "x_unit": "ns"}',
        '{"t1": 61.5, "time_unit": "ms", "unit_of_t1": "ns"}',
        '{"t1": "60 to 70 ms"}',
        '{"t1": {"ms": 61.5}}',
    ],
)
def test_a_value_whose_unit_is_in_doubt_is_missing(text):
    assert read(PARAMETERS, text) is None


def test_one_parameters_unit_is_not_anothers():
    asked = Reference("", [], [Parameter("t1", "float", "lifetime (μs)"), Parameter("pulse", "float", "length (ns)")])
    for text in ('{"t1": 61.5,\n"pulse": 0.04 // us\n}', '{"t1": 61.5, "pulse": 40}\nThe pulse is in ns.'):
        assert read_parameters(text, asked) == {"t1": 61.5, "pulse": 40}


@given(st.lists(st.sampled_from(["in ", "ns", " μs", "61.5", "(", ")", "//", "\n", '"a":', "not ", "1e9"]), max_size=9))
def test_no_remark_gives_a_value_that_no_unit_explains(words):
    found = read(PARAMETERS, '{"t1": 61.5} ' + "".join(words))
    assert found is None or found["t1"] in (61.5, 0.0615)
