"""The model is told the true sweep, and no fitted value."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.questions.context import describe_measurement
from qverdict.results.result_folders import parse_result
from support.readers import MINIMAL


def last_line(**fields):
    return describe_measurement(parse_result(json.dumps({**MINIMAL, **fields}), "result.json")).text.split("\n")[-1]


def typed(kind, value=(100, 500000, 51), **more):
    return {"value": value, "value_type": kind, "unit": "ns", **more}


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        (typed("np.geomspace"), "Sweep: x 100 to 500000 ns, 51 points log-spaced."),
        (typed("linspace"), "Sweep: x 100 to 500000 ns in steps of 9998 ns (51 points)."),
        (typed("numpy.arange", [0, 9, 4]), "Sweep: x 0 to 8 ns in steps of 4 ns (3 points)."),
        (typed("chebyshev"), "Sweep: x chebyshev(100, 500000, 51) ns."),
        (typed(None), "Sweep: x [100, 500000, 51] ns."),
        (typed("np.linspace", [0, 5]), "Sweep: x np.linspace(0, 5) ns."),
        (typed("np.logspace", [1, 3, 3], base=2), "Sweep: x np.logspace(1, 3, 3, base=2) ns."),
        (typed("np.linspace", [0, 1, 2, 3, 4, 5]), "Sweep: x 0 to 5 ns, 6 points."),
        ({"start": 0, "stop": 5, "unit": "us"}, "Sweep: x 0 to 5 us."),
        ({"value": {"min": "1", "max": 5, "num": 9, "log": True}}, 'Sweep: x 1 to 5, 9 points {"log":true}.'),
        ({"center": 5.1, "span": 0.2, "unit": "GHz"}, 'Settings: x {"center":5.1,"span":0.2} GHz.'),
        ("np.linspace(100, 500000, 51, endpoint=False)", "Sweep: x np.linspace(100, 500000, 51, endpoint=False)."),
        ([[0, 1], [2, 3]], "Settings: x [[0,1],[2,3]]."),
        ({"value": None, "unit": "ns", "description": "Unset"}, "Task CheckT1 on qubit 4 (chip c), status completed."),
    ],
)
def test_a_sweep_is_told_truly_or_as_written(entry, told):
    assert last_line(run_parameters={"x": entry}) == told


@pytest.mark.parametrize(
    ("value", "unit", "quoted"),
    [
        *((61400, "ns", text) for text in ("61.4| us", "61|μs", "0.0614| ms", "61,400| ns", "61,4| µs", "61.4|")),
        *((61400, "ns", text) for text in ("6.14e-05| s", "6.14×10⁴| ns", "61.4| ± 0.9 us", "61.4|(9) us")),
        (61490, "ns", "61.4| us"),
        (8020, "ns", "8| us"),
        (6.14e-5, "", "61.4| us"),
        (0.99853, "", "99.85|%"),
        (1.5708, "rad", "90| deg"),
    ],
)
def test_a_fitted_value_is_withheld_in_any_unit(value, unit, quoted):
    number, rest = quoted.split("|")
    heat = "61 mK" if unit else "20 mK"
    fitted = {"t1": {"value": value, "unit": unit}}
    said = last_line(message=f"T1 = {number}{rest} on qubit 8, 1024 shots, {heat}", output_parameters=fitted)
    assert said == f"Task message: T1 = [withheld]{rest} on qubit 8, 1024 shots, {heat}"


@given(st.text("0123456789.,eE-×^⁴ ±()usm%", min_size=1, max_size=30), st.floats(-1e30, 1e30))
def test_any_message_can_be_masked(message, value):
    assert last_line(message=f"a{message}", output_parameters={"t1": {"value": value, "unit": "ns"}})
