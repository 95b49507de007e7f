import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.models.chat_templates import split_reasoning
from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME, PARAMETERS, QUESTIONS, READING, SIGNIFICANCE, read_answer
from support.readers import CODES, KEYS, REFERENCE, read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**Status:** **SUCCESS**\n" + "The decay is clean, with no signal of trouble.\n" * 10, "SUCCESS"),
        ("Status: `short-t1` (the decay is fast)", "SHORT_T1"),
        ("1. **Status**: No signal - flat", "NO_SIGNAL"),
        ("## Status\n\nNO\\_SIGNAL\n\n## Notes\nFlat.", "NO_SIGNAL"),
        ("Status: NO_SIGNAL_AT_ALL", "NO_SIGNAL_AT_ALL"),
        ("Status：SHORT_T1。", "SHORT_T1"),
        ("The trace is flat.\r\n\r\nFinal status: NO_SIGNAL\r\nNotes: so not SUCCESS", "NO_SIGNAL"),
        ("Status: SHORT_T1 Suggested range: (0, 9) Notes: fast", "SHORT_T1"),
        ("Status: SHORT_T1\nNotes: the task status: completed is no guide", "SHORT_T1"),
        ("Status: SHORT_T1, not SUCCESS", "SHORT_T1"),
        ('```json\n{"Status": "SHORT_T1", "notes": "fast"}\n```', "SHORT_T1"),
        ("Status: <one code from the criteria>\nStatus: SUCCESS", "SUCCESS"),
        (" No_SIGNAL.", "NO_SIGNAL"),
        ("Status: SUCCESS ... no, Status: NO_SIGNAL", None),
        ("Status: SUCCESS\nStatus: NO_SIGNAL", None),
        ("Status: SUCCESS\nStatus: WEIRD", None),
        ("Status: SUCCESS\nWait, it is NO_SIGNAL.", None),
        ("Status: SUCCESS or SHORT_T1", None),
        ("Status: SUCCESS, SHORT_T1", None),
        ("Status: SUCCESS (or short T1)", None),
        ("Status: SUCCESS | SHORT_T1 | NO_SIGNAL", None),
        ("Status: SUCCESS?", None),
        ("Status: not SUCCESS", None),
        ("Status: SUCCESS is ruled out", None),
        ("Status: SUCCESS_PARTIAL", None),
        ("Status: SUCCESS-like", None),
        ("Status: UNSUCCESSFUL", None),
        ("I would not say Status: SUCCESS", None),
        ("SUCCESS: false", None),
        ("- SUCCESS: one decay\n- SHORT_T1: fast\n- NO_SIGNAL: flat", None),
        ("Status: NO_SIGNAL\nNotes: I cannot see the image.", None),
        ("Suggested range: (0.0, 0.99) or N/A.", None),
    ],
)
def test_status(text, expected):
    assert read(DIAGNOSIS, text) == expected


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        (OUTCOME, "Classification: Anomalous behaviour\nReason: not the expected behavior", "anomalous"),
        (OUTCOME, "Classification: Apparatus issue: No signal where one is expected", "apparatus"),
        (OUTCOME, "Reason: it is flat. Classification: apparatus", "apparatus"),
        (OUTCOME, "Classification: Unexpected behavior", None),
        (OUTCOME, "Classification: Not expected", None),
        (OUTCOME, "Classification: Expected behavior / Anomalous behavior", None),
        (OUTCOME, "Expected a decay, but the trace is flat.", None),
        (OUTCOME, "Expected: a decay.\nObserved: noise, so an apparatus issue.", None),
        (FIT, "Unreliable", "unreliable"),
        (FIT, "not reliable", "unreliable"),
        (FIT, "Assessment: Unreliable - it gives no reliable value", "unreliable"),
        (FIT, "Assessment: No fit\nReason: nothing is drawn, so nothing is reliable", "no_fit"),
        (FIT, "### Assessment\nLet me look.\n\nAssessment: **Reliable**", "reliable"),
        (FIT, "Assessment: Reliable, except that the tail is missed", None),
        (FIT, "Reliable? No.", None),
        (FIT, "Reliable: no", None),
        (FIT, "Reliable.\n\nOn a closer look it is unreliable.", None),
        (FIT, "Assessment: Partly reliable", None),
    ],
)
def test_outcome_and_fit(question, text, expected):
    assert read(question, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Here:\n```json\n{"t1": 105.3, "flat": false}\n```', {"t1": 105.3, "flat": False}),
        ("{'T1': 1.0, 'flat': True,}", {"t1": 1.0, "flat": True}),
        ('{"t1": "Unreliable", "flat": "no"}', {"t1": None, "flat": False}),
        ('{"t1": NaN}', {"t1": None, "flat": None}),
        ('{"t1": {"value": 52000, "unit": "ns"}}', {"t1": 52.0, "flat": None}),
        ('{"t1": "0.05 ms"}', {"t1": 50.0, "flat": None}),
        ('{"parameters": {"t1": 50, "t1_unit": "\\mu s"}}', None),
        ('With $T_{1}$ fitted: {"t1": 7, "note": "\\pm {1"}', {"t1": 7, "flat": None}),
        ('{"t1": float}\n{"t1": 3}', {"t1": 3, "flat": None}),
        ("null", {"t1": None, "flat": None}),
        ('{"t1": "5 GHz"}', None),
        ('{"t1": 3} or {"t1": 4}', None),
        ('{"t1": "float"}', None),
        ('{"t2": 3}', None),
        ('{"fit": {"t1": 3}, "t1": ', None),
        ("T1 is about 50 μs.", None),
        ("{'t1': __import__('os').getpid()}", None),
    ],
)
def test_parameters(text, expected):
    assert read(PARAMETERS, text) == expected


def test_range_and_notes_are_kept():
    text = "**Status:** SHORT_T1\n**Suggested range:** (0, 80) [μs]\n**Notes:** Fast.\nVery."
    assert read_answer(DIAGNOSIS, text, REFERENCE) == {
        "status": "SHORT_T1",
        "suggested_range": "(0, 80) [μs]",
        "notes": "Fast.\nVery.",
    }
    assert read_answer(DIAGNOSIS, "Status: SUCCESS\nSuggested range: n/a.", REFERENCE)["suggested_range"] is None


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    "text",
    [
        "Sorry, I cannot see the image.",
        "I'm unable to view images.",
        "No image was provided.",
        " <1-3 sentences>",
        " ",
        "...",
    ],
)
def test_a_reply_that_judges_nothing_earns_nothing(question, text):
    assert read(question, text) is None


@pytest.mark.parametrize("question", [READING, SIGNIFICANCE])
def test_prose_about_what_is_not_in_the_plot_is_an_answer(question):
    assert read(question, "I cannot see any decay in the plot.") == "I cannot see any decay in the plot."


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<think>Status: SUCCESS?</think>Status: NO_SIGNAL", ("Status: NO_SIGNAL", "Status: SUCCESS?")),
        ("Status: SUCCESS?</think>B", ("B", "Status: SUCCESS?")),
        ("<think>Status: SUCCESS", ("", "Status: SUCCESS")),
        ("A<think>x</think>B<THINKING>y</THINKING>C", ("ABC", "x\ny")),
    ],
)
def test_reasoning_is_kept_apart(content, expected):
    assert split_reasoning(content) == expected


def test_recorded_answers_of_a_real_model(data):
    rows = [json.loads(line) for line in (data / "llama-server/answers.jsonl").read_text("utf-8").splitlines()]
    found = {
        n: [read(list(QUESTIONS)[n - 1], row["answer"]) for row in rows if row["question"] == n] for n in (2, 4, 5, 6)
    }
    assert found[2] == [
        *("apparatus", "suboptimal", "suboptimal", "suboptimal", "apparatus", "suboptimal"),
        *("apparatus", "expected", "expected", "anomalous", "apparatus", "expected"),
    ]
    assert found[4] == ["reliable", "no_fit", None, "reliable", "reliable", "reliable"]
    assert found[5] == [None, None]
    assert found[6] == [None, None, None, None, None, "NO_SIGNAL"]


WRAPPERS = st.sampled_from(["{}", "**{}**", "`{}`", "<{}>", '"{}"', "{}.", "_{}_", "[{}]"])


@given(
    st.sampled_from(CODES), WRAPPERS, st.sampled_from(["Status: ", "**status:** ", "- **STATUS**: ", ""]), st.booleans()
)
def test_decoration_never_changes_a_status(code, wrapper, label, lower):
    assert read(DIAGNOSIS, label + wrapper.format(code.lower() if lower else code)) == code


PIECES = [
    "Status:",
    "Assessment:",
    "Classification:",
    "\n",
    " ",
    "{",
    "}",
    '"t1"',
    ":",
    "\\",
    "*",
    "1e999",
    "SHORT_T1",
    "ſ",
    "İ",
]


@given(st.sampled_from(list(QUESTIONS)), st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14))
def test_no_text_crashes_the_reader_or_passes_for_good_news(question, pieces):
    value = read(question, "".join(pieces))
    json.dumps(value, allow_nan=False)
    assert question not in KEYS or value in (None, "SHORT_T1")
