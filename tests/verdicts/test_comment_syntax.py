import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.verdicts.comment_syntax import Judgment, commands_in
from support.lab import judgments_in, targets_of


@pytest.mark.parametrize(
    ("body", "run", "judgment"),
    [
        ("/agree c41f Q4 Q5 Q0-Q1", "c41f", Judgment(True, targets_of("4", "5", "0-1"))),
        ("Thanks!\r\n/AGREE: q04,Q5, and 6.\r\n", None, Judgment(True, targets_of("4", "5", "6"))),
        ("- /agree `C41F` Ｑ４ - `t1` looks right", "c41f", Judgment(True, targets_of("4"), note="`t1` looks right")),
        ("/agree Q4\n--\nSent from my phone", None, Judgment(True, targets_of("4"))),
        ("> /agree Q1\n\n/agree plot:allxy", None, Judgment(True, targets_of("plot:allxy"))),
        (
            "/disagree c41f Q7 diagnosis status=SHORT_T1 the decay is over by 10 µs",
            "c41f",
            Judgment(False, targets_of("7"), "diagnosis", "SHORT_T1", "the decay is over by 10 µs"),
        ),
        (
            "/disagree Q7, Q8, Parameter extraction: 2 is off",
            None,
            Judgment(False, targets_of("7", "8"), "parameter-extraction", note="2 is off"),
        ),
        (
            "/disagree Q7 other flat status=NO_SIGNAL",
            None,
            Judgment(False, targets_of("7"), "other", "NO_SIGNAL", "flat"),
        ),
        (
            "/disagree Q7 other no status=X fits",
            None,
            Judgment(False, targets_of("7"), "other", note="no status=X fits"),
        ),
        ("/disagree Q7 status = no_signal other", None, Judgment(False, targets_of("7"), "other", "NO_SIGNAL")),
    ],
)
def test_commands_as_people_type_them(body, run, judgment):
    assert judgments_in(body) == [(run, judgment)]


def test_several_lines_leave_no_carriage_return():
    found = judgments_in("/agree Q1\r\n/disagree Q2 other wrong fit\r\n")
    assert [(judgment.names, judgment.note) for _, judgment in found] == [
        (targets_of("1"), None),
        (targets_of("2"), "wrong fit"),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "> /agree Q1",
        "> They said\n/agree Q1",
        "```\n/agree Q1\n```",
        "~~~text\n/agree Q1",
        "    /agree Q1",
        "`/agree Q1`",
        "`one\n/agree Q1\n`",
        "<!--\n/agree Q1\n-->",
        "Text <!--\n/agree Q1\n-->",
        "<blockquote>\n\n/agree Q1\n\n</blockquote>",
        "# /agree Q1",
        "You can write /agree Q1",
        "/agreement Q1",
        "Fine.\n\nOn Sat, 2 Jan 2027, A Name <a@example.invalid>\nwrote:\n\n/agree Q1",
        "Fine.\n-----Original Message-----\n/agree Q1",
        "了解です。\n\n⚖️ qverdict: commit 1a2b3c4d\n\n/agree Q1",
    ],
)
def test_quoted_commands_are_not_commands(body):
    assert commands_in(body) == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/agree", "names no target"),
        ("/agree RUN Q4", "RUN is neither"),
        ("/agree Q4 Q5x", "Q5x is not a target"),
        ("/agree Q4 20 us is right", "could be a target or"),
        ("/agree Q4 status=SUCCESS", "goes with `/disagree`"),
        ("/disagree Q4 diagnossis", "Did you mean diagnosis?"),
        ("/disagree Q4", "A category must follow"),
        ("/disagree Q4 other status=A status=B", "several statuses"),
    ],
)
def test_a_doubtful_command_is_explained_and_not_guessed(body, expected):
    with pytest.raises(Refusal) as refusal:
        judgments_in(body)
    assert expected in str(refusal.value)


PIECES = st.lists(
    st.sampled_from(
        ["/agree ", "/disagree ", "Q4 ", "c41f ", "other ", "status=", "\n", "\r\n", "`", "> ", ",", "<pre>"]
    )
    | st.text(max_size=3),
    max_size=12,
).map("".join)


@given(PIECES)
def test_any_comment_is_read_or_refused(body):
    try:
        found = judgments_in(body)
    except Refusal:
        found = []
    assert all(j.names and j.agree == (j.category is None) and "\r" not in (j.note or "") for _, j in found)


@given(PIECES)
def test_a_quote_reply_never_repeats_a_command(body):
    assert commands_in("\n".join(f"> {line}" for line in body.splitlines())) == []
