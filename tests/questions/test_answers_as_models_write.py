"""Answers as capable models write them."""

import pytest

from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME, PARAMETERS, read_answer
from support.readers import REFERENCE, read


@pytest.mark.parametrize(
    "text",
    [
        "Status: SHORT_T1\nNotes: It is real, so NO_SIGNAL does not apply. T1 should be above 20 μs for SUCCESS.",
        "Status: SHORT_T1\nNotes: The qubit actually decays, which rules out NO_SIGNAL.",
        "Status: SHORT_T1\nNotes: Wait an hour and measure again; it may return to SUCCESS.",
        "Status: SHORT_T1\nNotes: After readout correction it still falls short of SUCCESS.",
        "Status: SHORT_T1\nNotes: I don't see any plot artifacts.",
        "Status: SHORT_T1 — T1 is 8 μs, well under the SUCCESS threshold",
        "Checking:\n- SUCCESS: no\n- NO_SIGNAL: no\n- SHORT_T1: yes\n\n**Status: SHORT_T1**",
        "The example had Status: SUCCESS, and this differs.\n\nStatus: SHORT_T1",
        "- Task: CheckT1\n- Status: completed\n\nStatus: SHORT_T1",
        "Fit status: success\n\nStatus: SHORT_T1",
        "📊 **Status:** ⚠️ SHORT_T1",
        "| Field | Value |\n|---|---|\n| **Status** | SHORT_T1 |\n| Suggested range | (0, 80) |",
        "| Status | Applies |\n|---|---|\n| SUCCESS | no |\n\nStatus: SHORT_T1",
        "Status:\n- [ ] SUCCESS\n- [x] SHORT_T1\n- [ ] NO_SIGNAL",
        "Status code:\u00a0SHORT_T1",
        "Status - SHORT_T1",
        "<answer><b>Status:</b> SHORT_T1<br>Suggested range: N/A</answer>",
        "Status: <|begin_of_box|>SHORT_T1<|end_of_box|>",
    ],
)
def test_a_plain_choice_is_read_whatever_surrounds_it(text):
    assert read(DIAGNOSIS, text) == "SHORT_T1"


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        (OUTCOME, "Classification: Anomalous\nReason: T1 should be 50 μs, far from expected behavior.", "anomalous"),
        (OUTCOME, "**Classification:** Expected behavior ✅\n\n**Reason:** No hint of an apparatus issue.", "expected"),
        (FIT, "Assessment: Unreliable\nReason: The window should be longer before the fit is reliable.", "unreliable"),
        (FIT, "Assessment: Reliable\nReason: It actually fits; only the last point is unreliable.", "reliable"),
        (FIT, "Assessment: No fit\nReason: No curve is actually drawn, so any T1 would be unreliable.", "no_fit"),
    ],
)
def test_an_explanation_may_name_other_options(question, text, expected):
    assert read(question, text) == expected


@pytest.mark.parametrize(
    ("question", "text"),
    [
        (DIAGNOSIS, "Status: SUCCESS\nNotes: Actually, this looks more like NO_SIGNAL."),
        (DIAGNOSIS, "Status: SUCCESS\nNotes: It is actually NO_SIGNAL."),
        (DIAGNOSIS, "Status: SUCCESS\nNotes: This should be classified as NO_SIGNAL."),
        (DIAGNOSIS, "Status: SUCCESS\nNotes: However, the correct status is NO_SIGNAL."),
        (DIAGNOSIS, "Status: SUCCESS\nwait that is NO_SIGNAL"),
        (DIAGNOSIS, "Status: SUCCESS\n\nHmm, the trace is flat and NO_SIGNAL is the right code."),
        (DIAGNOSIS, "Status: SUCCESS\n\nFinal answer: NO_SIGNAL"),
        (DIAGNOSIS, "Status: SUCCESS\n\n$\\boxed{NO\\_SIGNAL}$"),
        (DIAGNOSIS, "If it were slower:\nStatus: SUCCESS\nBut it is fast, so SHORT_T1."),
        (DIAGNOSIS, "Status: SUCCESS (unlikely)"),
        (DIAGNOSIS, "Status: ❌ SUCCESS"),
        (DIAGNOSIS, "Status: completed"),
        (DIAGNOSIS, "✅"),
        (DIAGNOSIS, "Fit status: success. But the trace is flat."),
        (DIAGNOSIS, '{"status": "NO_SIGNAL", "status": "SUCCESS"}'),
        (DIAGNOSIS, "Status: SUCCESS\n" + "It is fine. " * 9000),
        (FIT, "Assessment: Reliable\nReason: The fit is unreliable because it misses the data."),
        (FIT, "Assessment: Reliable — not entirely"),
        (FIT, "Assessment:\n- Reliable: the curve\n  follows the data\n- Unreliable: it misses"),
        (PARAMETERS, '{"t1": 3, "t1": 4}'),
        (PARAMETERS, "{'t1': 3, 't1': 4}"),
        (PARAMETERS, '{"t1": 1,050}'),
        (PARAMETERS, '{"t1": 52, "unit": "GHz"}'),
    ],
    ids=lambda text: text[:60],
)
def test_an_answer_at_odds_with_itself_is_missing(question, text):
    assert read(question, text) is None


@pytest.mark.parametrize(
    ("text", "t1"),
    [
        ('{"t1": 52000, "unit": "ns"}', 52),
        ('{"t1": 52000, "units": {"t1": "ns"}}', 52),
        ('{"t1": {"value": 52000, "units": "ns"}}', 52),
        ('{"t1": "~52 μs"}', 52),
        ('{"t1": "0.052 ± 0.002 ms"}', 52),
        ('{"t1": 52, // from the legend\n "note": "<a // b>"}', 52),
        ('It is $\\left\\{ x$.\n```json\n{"t1": 52}\n```', 52),
        ('{"t1": −52}', -52),
        ('{"t1": Unreliable}', None),
        ('{"t1": "Not determined"}', None),
        ('{"t1": "1,050"}', "1,050"),
    ],
)
def test_a_value_keeps_its_sign_and_its_unit(text, t1):
    assert read(PARAMETERS, text) == {"t1": t1, "flat": None}


def test_bold_lines_leave_no_stars():
    text = "**Status: SHORT_T1**\n**Suggested range: (0, 80)**\n**Notes: Fast.**"
    assert list(read_answer(DIAGNOSIS, text, REFERENCE).values()) == ["SHORT_T1", "(0, 80)", "Fast."]
