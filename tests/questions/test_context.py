import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.questions.context import describe_measurement
from qverdict.records.knowledge import NextAction
from qverdict.results.result_folders import parse_result
from support.lab import plot
from support.readers import MINIMAL


def context(**entry):
    return describe_measurement(parse_result(json.dumps({**MINIMAL, "run_parameters": {"f": entry}}), "result.json"))


def test_a_narrow_sweep_reaches_the_model_with_its_digits_and_unit(lab, server):
    sweep = {"value": [10.3521, 10.3531, 101], "value_type": "np.linspace", "unit": "GHz"}
    lab.add_result(0, plot(50), run_parameters={"f": sweep, "drive": {"value": 0.123456, "unit": "a.u."}})
    lab.evaluate()
    (text,) = (call.text for call in server.calls if call.about(0, "status"))
    assert "Sweep: f 10.3521 to 10.3531 GHz in steps of 1e-05 GHz (101 points).\nSettings: drive 0.123456 a.u.." in text
    assert "Suggested range: (<min f>, <max f>) [GHz]" in text


@pytest.mark.parametrize(
    ("value", "value_type", "expected"),
    [
        ([10.3521, 10.3531], "list", "10.3521 to 10.3531 GHz, 2 points"),
        ([5.12345, 5.12375, 0.000125], "np.arange", "5.12345 to 5.1237 GHz in steps of 0.000125 GHz (3 points)"),
        ([1.01502, 1.01506, 11], "np.logspace", "10.3518984 to 10.3528519 GHz, 11 points log-spaced"),
        ([5, 5, 3], "np.linspace", "5 to 5 GHz in steps of 0 GHz (3 points)"),
        (5123456789.5, "float", "f 5123456789.5 GHz"),
        (0.1 + 0.2, "float", "f 0.3 GHz"),
    ],
)
def test_no_digit_is_rounded_away(value, value_type, expected):
    assert expected in context(value=value, value_type=value_type, unit="GHz").text


@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2, unique=True), st.sampled_from(["list", "np.linspace"]))
def test_ends_that_differ_are_printed_so(ends, value_type):
    text = context(value=ends + [7] * (value_type != "list"), value_type=value_type, unit="V").text
    start, stop = re.search(r"f (\S+) to (\S+) V", text).groups()
    assert float(start) != float(stop)


def test_a_next_action_keeps_its_digits():
    assert str(NextAction("retry", overrides={"f": 10.352134})) == "Measure again with f = 10.352134."
