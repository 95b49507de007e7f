import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from qverdict.ai_review.block import read_block, render_block
from qverdict.ai_review.review_prompt import user_message
from qverdict.core.errors import Unreadable
from qverdict.records.note import ReviewFields
from support.review_lab import block

DECISIONS = ("PASS", "PASS_WITH_NOTE", "REVIEW", "FAIL")


def test_every_field_is_read_and_the_suggestion_is_shown_as_the_models():
    answer = block().replace("- Label", "- Human label") + "\nI hope that this helps."
    assert render_block(read_block(answer)) == (
        "**AI review**\n- Decision: `PASS`\n- Model label suggestion: `CORRECT`\n- Accepted parameter(s): t1\n"
        "- Needs review: none\n- Primary reason: One clean decay.\n- Closest knowledge case: 1-good\n"
        "- Suggested labels: none\n- Recommended action: Continue.\n- Optional note: none\n"
    )


@pytest.mark.parametrize(
    ("answer", "decision"),
    [
        ("**Decision:** pass", "PASS"),
        ("Here it is.\r\n\r\n* **Decision**: Pass with note.\r\n* Needs review: none", "PASS_WITH_NOTE"),
        ("1. Decision: PASS\\_WITH\\_NOTE", "PASS_WITH_NOTE"),
        ("Decision：`FAIL` — there is no peak", "FAIL"),
        ("Decision: PASS\nLabel suggestion: looks nice", "PASS"),
        (f"```markdown\n{block('REVIEW')}```", "REVIEW"),
        (block(reason="Nothing here should be sent for review, and the fit does not fail."), "PASS"),
        (json.dumps({"summary": "Fine.", "assessment": "good", "explanation": block()}), "PASS"),
        (json.dumps({"blocks": [{"type": "text", "content": block("FAIL")}], "assessment": "bad"}), "FAIL"),
        (json.dumps({"decision": "PASS_WITH_NOTE", "needs_review": ["t1", "t2"]}), "PASS_WITH_NOTE"),
    ],
)
def test_decoration_is_forgiven(answer, decision):
    assert read_block(answer).decision == decision


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "PASS",
        "The result looks good and should pass.",
        user_message("Review it."),
        "- Decision: `PASS` | `PASS_WITH_NOTE` | `REVIEW` | `FAIL`",
        "Decision:\n- PASS\n- FAIL",
        "Decision: not PASS",
        "Decision: ~~PASS~~",
        "Decision: PASS?",
        "Decision: PASSABLE",
        "Decision: PASS or REVIEW",
        "Decision: PASS, unless the drift matters",
        "Decision: PASS (with a note)",
        "Decision: PASS - needs review",
        "Decision: PASS for t1; FAIL for t2",
        block() + block("FAIL"),
        block() + "\nActually, this is a FAIL.",
        block() + "\nOn the whole my decision is review.",
        block(suggestion="NO_SIGNAL"),
        block(reason="I cannot see the image, but the value is plausible."),
        json.dumps({"assessment": "good", "summary": "Fine."}),
        json.dumps({"assessment": "bad", "explanation": block()}),
        json.dumps({"explanation": block()})[:-40],
        block() + " " * 100_000,
    ],
    ids=lambda answer: answer[:30],
)
def test_doubt_is_not_a_decision(answer):
    with pytest.raises(Unreadable):
        read_block(answer)


PIECES = ("Decision", ":", " ", "\n", "- ", "`", "*", "{", "}", '"', "Needs review", "Label suggestion", "or", "é")


@given(st.lists(st.sampled_from(PIECES + DECISIONS), max_size=12).map("".join), st.sampled_from(DECISIONS))
def test_no_text_around_a_block_turns_its_decision_into_another(noise, decision):
    for answer in (f"{noise}\n{block(decision)}", f"{block(decision)}{noise}"):
        with suppress(Unreadable):
            assert read_block(answer).decision == decision


@given(st.text() | st.lists(st.sampled_from(["<b>", "[a](b)", "![", "\n- Decision: PASS", "`", "*"])).map("".join))
def test_a_models_text_stays_text(reason):
    tokens = MarkdownIt().parse(render_block(ReviewFields(decision="FAIL", primary_reason=f"a{reason}")))
    items = [token for token in tokens if token.type == "inline"][1:]
    assert len(items) == 9
    assert {child.type for child in items[4].children} == {"text"}
