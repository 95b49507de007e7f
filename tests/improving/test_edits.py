"""Which of the editor's files are taken, and what is left of them."""

import re
import shutil

import pytest

from qverdict.core.errors import Refusal
from qverdict.history import History
from qverdict.improving.editor_replies import read_editor_reply
from qverdict.improving.edits import TaskFile
from qverdict.knowledge.sources import shared_knowledge
from qverdict.labelled_set import TaskResults
from qverdict.workspace.checkout import Workspace
from support.lab import TASK_FILE, TASK_TEXT, plot

OLD, RULE = "the decay ends early", "the decay ends before the middle of the sweep"
GOOD = TASK_TEXT.replace(OLD, RULE)
JAPANESE = """\
# CheckT1

励起状態の減衰から寿命を測定する。

## Expected plot

横軸は遅延時間。A good result: 単一の指数関数で減衰する。

## Common failures

- 短い寿命（Short T1） — 減衰が速い。再測定する。
"""


def task_file(lab, text=TASK_TEXT):
    lab.write(TASK_FILE, text)
    lab.add_result(5, plot(9))
    lab.commit()
    workspace = Workspace.around(lab.root)
    return TaskFile(shared_knowledge(workspace), "CheckT1", TaskResults.as_shared(History(workspace), "CheckT1").every)


def test_an_edit_that_nobody_would_sign_is_rejected(lab):
    file = task_file(lab)
    for text, complaint in [
        (GOOD.replace("name: CheckT1", "name: Other"), "front matter"),
        (GOOD.replace("Short T1", "Fast decay"), "renames SHORT_T1"),
        (GOOD.replace(RULE, f"{RULE}, as on Q07 and in r5"), "names Q07, r5"),
        (GOOD.replace(RULE, f"{RULE}, as in Figure 3"), "names Figure 3"),
        (GOOD.replace(RULE, RULE + " and so on" * 200), "too long"),
        (GOOD.replace("- No signal", "- No signal — flat.\n- No signal"), "knowledge check"),
        (GOOD.replace("lifetime (μs)", "lifetime (ms)"), "parameters"),
        (TASK_TEXT.replace(OLD, "減衰が掃引の途中で終わる"), "own language"),
        (GOOD.replace("Measures the lifetime.", "(unchanged)"), "in place of some text"),
        (GOOD.replace("Measures the lifetime.", "<!-- same as before -->"), "in place of some text"),
        (TASK_TEXT.replace(" — ", " - ").replace("a colleague", "two"), "changes nothing"),
    ]:
        with pytest.raises(Refusal, match=complaint):
            file.vetted(text)


def test_a_reply_that_skips_the_end_of_the_file_deletes_nothing(lab):
    text = TASK_TEXT.replace("## Parameters to extract\n\n- t1: lifetime (μs)\n\n", "")
    start = text.replace(OLD, RULE).partition("\n## Recovery")[0]
    with pytest.raises(Refusal, match="leaves out the heading `Recovery`"):
        task_file(lab, text).vetted(f"{start}The rest is as it was.\n")


def test_what_a_model_changes_in_copying_is_taken_back(lab):
    file = task_file(lab)
    for text in (
        GOOD[GOOD.index("# CheckT1") :],
        GOOD.replace("\u03bc", "\u00b5"),
        GOOD.replace(" — ", " - ").replace("\n- ", "\n* "),
        GOOD.replace("measure again.", "measure again. <!-- changed -->"),
        GOOD.replace("Ask a colleague.", "... (unchanged)"),
    ):
        assert file.vetted(text) == GOOD


def test_a_japanese_file_takes_japanese_and_no_english(lab):
    file = task_file(lab, JAPANESE)
    assert file.vetted(good := JAPANESE.replace("減衰が速い", "T1 が 30 μs より短い")) == good
    for words, complaint in (
        ("The decay is over before the sweep's middle", "language"),
        ("図3の形", "names 図3"),
    ):
        with pytest.raises(Refusal, match=complaint):
            file.vetted(JAPANESE.replace("減衰が速い", words))


@pytest.mark.parametrize(
    "saved", ["\ufeff" + TASK_TEXT.replace("\n", "\r\n"), TASK_TEXT.replace("\n", "\r\n", 3).strip()]
)
def test_every_other_byte_of_the_file_stays(lab, saved):
    file = task_file(lab, saved)
    assert file.as_committed(file.vetted(GOOD)) == saved.replace(OLD, RULE).encode()


def test_qdashs_own_tasks_are_edited_through_a_plain_fence(lab, data):
    shutil.rmtree(lab.root / "knowledge")
    shutil.copytree(data / "qdash/task-knowledge", lab.root / "knowledge")
    lab.commit()
    source = shared_knowledge(Workspace.around(lab.root))
    files = [file for task in source.folders if "  - visual: " in (file := TaskFile(source, task, [])).text]
    assert sum("```" in file.text for file in files) > 10
    for file in files:
        edited = re.sub("  - visual: .*", r"\g<0>, by over 20%", file.text, count=1)
        assert file.vetted(read_editor_reply(f"```markdown\n{edited}```", file.text).text) == edited
