import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.numerals import percent, read_measured
from qverdict.core.units import convert
from qverdict.records.knowledge import Parameter
from qverdict.records.task_result import Quantity


@pytest.mark.parametrize(
    ("value", "unit", "into", "expected"),
    [
        (180, "°", "rad", math.pi),
        (0.5, "π", "degrees", 90),
        (-30, "dBm", "μW", 1),
        (10, "mW", "dBm", 10),
        (0, "mW", "dBm", None),
        (-30, "dB", "dBm", None),
        (61400, "NS", "US", 61.4),
        (2, "MS", "microseconds", 2000),
        (5, "mhz", "kHz", 5000),
        (5, "mHz", "Hz", 0.005),
        (20, "mK", "K", 0.02),
        (250, "mΦ₀", "Phi0", 0.25),
        (3, "GHz/V", "MHz/mV", 3),
        (2, "μs⁻¹", "1/ms", 2000),
        (2, "1/μs", "MHz", None),
        (1, "rad/ns", "GHz", None),
        (99.5, "%", "arb. units", 0.995),
        (3, "photons", "photons", 3),
        (3, "photons", "counts", None),
    ],
)
def test_conversion(value, unit, into, expected):
    assert convert(value, unit, into) == pytest.approx(expected)


def test_conversion_drops_no_digit():
    assert convert(10.3521000001234, "GHz", "Hz") == 10352100000.1234


@pytest.mark.parametrize(
    ("description", "unit"),
    [
        ("drive power (dBm)", "dBm"),
        ("angle in degrees", "degrees"),
        ("amplitude in a sweep", None),
        ("amplitude (a.u.) in π pulses", "a.u."),
        ("gate fidelity (F)", None),
    ],
)
def test_a_word_in_a_description_is_no_unit(description, unit):
    assert Parameter("p", "float", description).unit == unit


@pytest.mark.parametrize(
    "text", ["1,050", "40 to 60 μs", "40-60", "about 5", "5 or 6", "6.1 ± 0.2 × 10⁴", "1e999", "2^3", "1½"]
)
def test_text_that_is_not_one_number_is_not_read(text):
    assert read_measured(text) is None


@given(
    st.decimals(-(10**6), 10**6, places=3),
    st.sampled_from(
        ["{} {}", "{} ± 0.9 {}", "({}+/-0.9){}", "{}(9) {}", "{} +0.9/-0.8 {}", r"${} \pm 0.9$ {}", "{} {} ± 2%"]
    ),
    st.sampled_from(["μs", "dBm", "°", "MHz/V", "photons"]),
)
def test_an_error_changes_neither_the_value_nor_the_unit(value, form, unit):
    assert read_measured(form.format(value, unit)) == (float(value), unit)


@given(st.text("0123456789.e+-±()^×⁵ /μs%", max_size=14))
def test_any_text_is_a_finite_number_or_none(text):
    measured = read_measured(text)
    assert measured is None or math.isfinite(convert(measured[0], measured[1], "μs") or 0)


@given(st.integers(1, 10**14))
def test_values_that_differ_are_shown_to_differ(digits):
    assert str(Quantity(digits / 10**4, "GHz")) != str(Quantity((digits + 1) / 10**4, "GHz"))


def test_a_share_is_never_rounded_to_all_or_none():
    assert [percent(share) for share in (0, 0.0004, 0.625, 0.996, 1)] == ["0%", "0.04%", "62%", "99.6%", "100%"]
