from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.web import retry_after


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "0.5"}, 0.5),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_a_requested_pause_is_read_in_each_form(headers, seconds):
    assert retry_after(headers) == seconds


def test_a_date_gives_the_time_until_then():
    assert 80 < retry_after({"retry-after": format_datetime(datetime.now(UTC) + timedelta(seconds=90))}) <= 90


@given(st.text(max_size=40))
def test_no_header_gives_a_negative_pause_or_a_crash(text):
    assert (retry_after({"retry-after": text}) or 0) >= 0
