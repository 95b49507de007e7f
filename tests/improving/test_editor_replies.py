"""Reading the editor's reply."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Unreadable
from qverdict.improving.editor_replies import read_editor_reply

PIECES = ["```", "````", "~~~", "\n", "\r\n", "Why:", "Doubtful:", "Figure 2", "**", "# T", " ", "\0", "é", "- "]


@pytest.mark.parametrize(
    "prose",
    [
        "Why: The limit\nis lower.\nDoubtful: Figure 2: it is flat",
        "I looked.\n\n**Why:** The limit is lower.\n\n**Doubtful:**\n- **Figure 2** — it is flat",
        "The limit is lower.\n\n```\nWhy: a draft\nDoubtful: Figure 9: no\n```\nDoubtful: figure 2, it is flat",
    ],
)
def test_the_last_block_is_the_file_and_the_rest_is_the_reason(prose):
    reply = read_editor_reply(f"{prose}\n\n````markdown\n# T\n```\nDoubtful: Figure 5: code\n```\n````\n")
    assert reply == ("# T\n```\nDoubtful: Figure 5: code\n```\n", "The limit is lower.", {2: "it is flat"})


def test_a_figure_that_is_only_discussed_is_not_doubted():
    assert read_editor_reply("Figure 1: too fast.\n\nWhy: That.\nDoubtful: none\n\n```\n# T\n```").doubts == {}


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_reply_is_read_or_unreadable(text):
    with suppress(Unreadable):
        reply = read_editor_reply(text)
        assert reply.text.strip()
        assert reply.why.isprintable()
