"""Answers that apologise, that choose in a sentence, or that use the word "other"."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.ai_review.block import read_block
from qverdict.core.errors import Unreadable
from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME, PARAMETERS, READING, SIGNIFICANCE, read_answer
from qverdict.records.knowledge import Reference, Status
from support.readers import CODES, read
from support.review_lab import block


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry to say that there is nothing here.\nStatus: NO_SIGNAL",
        "Sorry!\n\nStatus: NO_SIGNAL",
        "I apologize for the confusion. Status: NO_SIGNAL",
        "Status: NO_SIGNAL\nNotes: We cannot interpret the plot as a decay.",
        "Status: NO_SIGNAL\nNotes: Pure noise, so we cannot interpret the plot.",
        "Status: NO_SIGNAL\nNotes: I cannot analyze the figure because the trace is flat.",
        "Status: NO_SIGNAL\nNotes: I can't see the plot decaying.",
        "Status: NO_SIGNAL\nNotes: I can't help noticing that nothing moves.",
        "The status is **NO_SIGNAL**.",
        "The trace is flat. Therefore, the final status is `NO_SIGNAL`, not SUCCESS.",
        "I'm sorry to say that the status is NO_SIGNAL.",
        "We cannot interpret the plot as a decay, so the status is no signal.",
        "The status for this figure is:\n\n**NO_SIGNAL**\n\nSuggested range: (0, 9)",
        "## Status\nI would classify this as NO_SIGNAL.",
    ],
)
def test_a_status_is_read_through_politeness_and_from_a_sentence(text):
    assert read(DIAGNOSIS, text) == "NO_SIGNAL"


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, I can't help with that.\nStatus: NO_SIGNAL",
        "I cannot interpret images, but the trace is probably flat.\nStatus: NO_SIGNAL",
        "I cannot interpret this plot. Please send the data.\nStatus: NO_SIGNAL",
        "Status: SUCCESS\nNotes: I cannot interpret the plot; the fit is likely fine.",
        "The status is not SUCCESS.",
        "The status is SUCCESS or SHORT_T1.",
        "The status is SUCCESS, unless it drifts.",
        "The status is SUCCESS if the axis is in μs.",
        "If it decays slowly, the status is SUCCESS.",
        "I don't think the status is SUCCESS.",
        "In the first example, the status is SUCCESS.",
        "The task status is SUCCESS.",
        "The status is SUCCESS. NO_SIGNAL may fit better.",
        "The status is SUCCESS. The status is unclear.",
    ],
)
def test_a_refusal_or_a_supposition_is_no_status(text):
    assert read(DIAGNOSIS, text) is None


@given(st.sampled_from(CODES), st.sampled_from(CODES), st.sampled_from(["", "Sorry. ", "I'm sorry to say that "]))
def test_a_sentence_never_outvotes_a_label(said, labelled, apology):
    expected = labelled if said == labelled else None
    assert read(DIAGNOSIS, f"{apology}the status is **{said}**.\nStatus: {labelled}") == expected


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        (OUTCOME, "Sorry to say, the classification is **Apparatus issue**.", "apparatus"),
        (FIT, "The fit is not reliable.", "unreliable"),
        (FIT, "My assessment is No fit.", "no_fit"),
        (FIT, "The fit is reliable, but it misses the tail.", None),
        (PARAMETERS, 'Sorry, I cannot be sure: {"t1": 3}', {"t1": 3, "flat": None}),
    ],
)
def test_the_other_questions_are_read_alike(question, text, expected):
    assert read(question, text) == expected


@pytest.mark.parametrize("question", [READING, SIGNIFICANCE])
@pytest.mark.parametrize(
    ("text", "is_answer"),
    [
        ("I'm sorry to say that this qubit shows no decay.", True),
        ("We cannot interpret the plot as a decay.", True),
        ("I'm sorry, but I can't provide an analysis of this qubit's data.", False),
        ("Sorry, something went wrong. Please send the data again.", False),
        ("I am unable to interpret the figure.", False),
    ],
)
def test_prose_needs_a_finding_besides_its_apology(question, text, is_answer):
    assert read(question, text) == (text if is_answer else None)


def test_a_review_is_read_alike():
    assert read_block(f"I'm sorry for the wait.\n\n{block()}").decision == "PASS"
    assert read_block("Nothing decays. The decision is **FAIL**.").decision == "FAIL"
    for doubtful in ("If it drifts, the decision is PASS.", block(reason="I cannot interpret the plot.")):
        with pytest.raises(Unreadable):
            read_block(doubtful)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Status: OTHER", "OTHER"),
        ("**Status:** other (a second decay)", "OTHER"),
        ("Other.", "OTHER"),
        ("OTHER: the axis is missing", "OTHER"),
        ("The status is OTHER.", "OTHER"),
        ("Status: OTHER — neither SHORT_T1 nor NO_SIGNAL applies", "OTHER"),
        ("Status: OTHER (not SUCCESS, SHORT_T1 or NO_SIGNAL)", "OTHER"),
        ("Status: NO_SIGNAL (readout or other fault)", "NO_SIGNAL"),
        ("Status: NO_SIGNAL\nOther notes: flat", "NO_SIGNAL"),
        ("Status: NO_SIGNAL\nOther: nothing", "NO_SIGNAL"),
        ("Status: SUCCESS. Other than one outlier, it is clean.", "SUCCESS"),
        ("Status: SUCCESS (NO OTHER FAULT)", "SUCCESS"),
        ("SUCCESS\nDrift and/or other faults are absent.", "SUCCESS"),
        ("Status: SUCCESS\nNotes: It is clean, so other, slower sweeps are needless.", "SUCCESS"),
        ("Status: Other than SUCCESS", None),
        ("Other: see the notes", None),
        ("Status: SHORT_T1 (or other)", None),
        ("Status: SUCCESS / OTHER", None),
        ("Status: SUCCESS\nNotes: Actually, OTHER fits better.", None),
        ("Status:\n- SUCCESS\n- OTHER", None),
    ],
)
def test_other_is_a_status_only_where_it_is_meant_as_one(text, expected):
    reference = Reference("", [Status(code, "") for code in (*CODES, "OTHER")], [])
    if expected:
        assert read_answer(DIAGNOSIS, text, reference)["status"] == expected
    else:
        with pytest.raises(Unreadable):
            read_answer(DIAGNOSIS, text, reference)
