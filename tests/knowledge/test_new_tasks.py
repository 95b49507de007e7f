import re

import pytest

from support.lab import TASK_FILE, plot
from support.review_lab import capture


def review_text(lab):
    (lab.root / "../review.json").unlink(missing_ok=True)
    return capture(lab, "../review.json", 9, "CheckEcho")["context"]["task_knowledge_prompt"]


def test_a_new_task_passes_the_check_and_its_explanations_reach_no_model(lab, server):
    lab.add_result(9, plot(9), task="CheckEcho", id="r9")
    generic = lab.json("preview", "CheckEcho")["statuses"]
    made = lab.json("knowledge", "new", "CheckEcho", "--category", "ONE_QUBIT_COARSE")
    path = "knowledge/one_qubit_coarse/CheckEcho/task.md"
    assert made == {"task": "CheckEcho", "category": "one_qubit_coarse", "path": path}
    lab.run("knowledge", "check", "--strict")
    previewed = lab.json("preview", "CheckEcho")
    assert (previewed["statuses"], previewed["parameters"]) == (generic, [])

    text, comments = re.subn(r"(?s)<!--.*?-->", "", lab.read(path))
    explained = review_text(lab)
    lab.write(path, text)
    assert (comments, lab.json("preview", "CheckEcho")["prompts"]) == (5, previewed["prompts"])
    assert review_text(lab) == explained


def test_the_examples_in_the_explanations_work(lab):
    path = lab.json("knowledge", "new", "007")["path"]
    assert path == "knowledge/uncategorized/007/task.md"
    text = lab.read(path)
    actions = re.search(r"next_actions:\n(  .*\n)+", text)[0]
    text = re.sub(r"(?s)<!--.*?-->", lambda comment: "".join(re.findall(r"(?m)^    (- .*\n)", comment[0])), text)
    lab.write(path, text.replace("---\n", f"---\n{actions}", 1))
    shown = lab.json("knowledge", "show", "007")
    assert (shown["statuses"][1]["code"], shown["warnings"]) == ("WINDOW_TOO_SHORT", [])
    assert [parameter["type"] for parameter in shown["parameters"]] == ["float", "true | false"]
    assert list(shown["next_actions"]) == ["SUCCESS", "NO_SIGNAL"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["CheckT1"], f"{TASK_FILE} already exists"),
        (["checkt1", "--category", "cw"], f"{TASK_FILE} already exists"),
        (["CheckOld"], "CheckOld/index.md already exists"),
        (["../CheckX"], "only letters, digits"),
        (["CheckX", "--category", "a/b"], "only letters, digits"),
        (["nul"], "Windows reserves"),
        (["examples"], "a folder inside a task"),
        (["CheckX", "--category", "taken"], "cannot be written"),
    ],
)
def test_nothing_is_overwritten_and_no_bad_name_is_made(lab, arguments, expected):
    lab.write("knowledge/td/CheckOld/index.md", "# CheckOld")
    lab.write("knowledge/taken", "A file.")
    assert expected in lab.refused("knowledge", "new", *arguments)
