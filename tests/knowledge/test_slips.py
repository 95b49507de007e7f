"""Slips that would leave a task without its knowledge, or its labels without their status, are named."""

import pytest

from support.lab import TASK, TASK_FILE


@pytest.mark.parametrize("name", ["task.md.txt", "Task.txt", "task.md.md", "task.rtf"])
def test_a_task_file_with_an_editors_own_ending_is_not_passed_over(lab, name):
    lab.git("mv", TASK_FILE, f"{TASK}/{name}")
    assert f"{TASK}/{name}: is not read" in lab.refused("evaluate", "CheckT1", "--yes")
    assert name in lab.json("knowledge", "check", exit=1)[0]["error"]
    lab.commit()
    lab.run("site", "build")
    assert name in lab.read("_site/index.html")

    lab.write(TASK_FILE, lab.read(f"{TASK}/{name}"))
    assert lab.json("knowledge", "check")[0]["error"] is None


def test_labels_of_a_status_that_is_gone_are_named_with_the_cure(lab):
    lab.run("label", "r1", "--status", "NO_SIGNAL")
    lab.edit(TASK_FILE, "- No signal", "- Flat trace")
    lab.edit(TASK_FILE, "  NO_SIGNAL: {", "  FLAT_TRACE: {")
    cure = "renamed_statuses: {NO_SIGNAL: NEW_CODE}"
    (warning,) = lab.json("knowledge", "check")[0]["warnings"]
    assert ("the label of 1 figure" in warning, cure in warning) == (True, True)
    assert cure in "".join(lab.evaluate("--target", "1")["evaluations"][0]["warnings"])

    lab.edit(TASK_FILE, "next_actions:", f"{cure.replace('NEW_CODE', 'FLAT_TRACE')}\nnext_actions:")
    assert lab.json("knowledge", "check")[0]["warnings"] == []
    assert lab.evaluate("--target", "1")["evaluations"][0]["label"]["status"] == "FLAT_TRACE"
