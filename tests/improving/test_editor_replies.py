"""Reading the editor's reply."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Unreadable
from qverdict.improving.editor_replies import read_editor_reply

PIECES = ["```", "````", "~~~", "\n", "\r\n", "Why:", "Doubtful:", "Figure 2", "**", "# T", " ", "\0", "é", "- "]
FILE = "# T\n\n```mermaid\ngantt\n```\n\n```\nraw\n```\n\nThe end.\n"


@pytest.mark.parametrize(
    "prose",
    [
        "Why: The limit\nis lower.\nDoubtful: Figure 2: it is flat",
        "I looked.\n\n**Why:** The limit is lower.\n\n**Doubtful:**\n- **Figure 2** — it is flat",
        "## Analysis\n\nHm.\n\n## Why\n\nThe limit is lower.\n\n## Doubtful labels\n\n1. Figure 2: it is flat",
        "**Why:**\n\nThe limit is lower.\n\nDoubtful: Figure 2: it is flat\n\nFigure 3 shows the limit best.",
        "The limit is lower.\n\n```\nWhy: a draft\nDoubtful: Figure 9: no\n```\nDoubtful: figure 2, it is flat",
    ],
)
def test_the_last_block_is_the_file_and_the_rest_is_the_reason(prose):
    reply = read_editor_reply(f"{prose}\n\n````markdown\n# T\n```\nDoubtful: Figure 5: code\n```\n````\n", "# T")
    assert reply == ("# T\n```\nDoubtful: Figure 5: code\n```\n", "The limit is lower.", {2: "it is flat"})


@pytest.mark.parametrize(
    "form",
    [
        "Why: That.\n\n```markdown\n{}```\n",
        "Why: That.\n\n```\n{}```\n\nThe change:\n\n```diff\n- a\n+ b\n```",
        "```\nWhy: That.\n\n```markdown\n{}```\n```",
        "Why: That.\n\n```markdown\n{}",
        "```md\n{}```\nWhy: That.",
    ],
)
def test_a_file_with_fences_of_its_own_is_read_however_it_is_fenced(form):
    assert read_editor_reply(form.format(FILE), FILE) == (FILE, "That.", {})


@pytest.mark.parametrize(
    ("prose", "doubted"),
    [
        ("Figure 1: too fast.\n\nWhy: That.\nDoubtful: none", []),
        ("Why: That.\nDoubtful: None.\nFigure 3 shows the limit best.", []),
        ("Why: That.\nDoubtful: Figures 4 and 7: flat", [4, 7]),
        ("Why: That.\nDoubtful: Figure 4, 20 μs is enough\nDoubtful: Figure 5: flat", [4, 5]),
    ],
)
def test_only_the_figures_that_are_named_as_doubtful_are_doubted(prose, doubted):
    assert list(read_editor_reply(f"{prose}\n\n```\n# T\n```", "# T").doubts) == doubted


def test_a_reason_closes_no_issue_and_calls_nobody():
    assert read_editor_reply("Why: Fixes #3, as @ann noted.\n```\n# T\n```", "# T").why == "Fixes 3, as ann noted."


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_reply_is_read_or_unreadable(text):
    with suppress(Unreadable):
        reply = read_editor_reply(text, FILE)
        assert reply.text.strip()
        assert reply.why.isprintable()
