"""Names and line ends as Windows and macOS write them, and names that they could not check out."""

import io
import sys
import zipfile

import pytest

from support.lab import TASK, TASK_FILE, TASK_TEXT, plot

EXAMPLE = "---\nstatus: NO_SIGNAL\noutcome: apparatus\n---\n"


def zipped(files, code_page="ascii"):
    """A zip whose names are in a code page, with no flag that says so."""
    buffer, stand_ins = io.BytesIO(), {}
    with zipfile.ZipFile(buffer, "w") as archive:
        for letter, (name, data) in zip("QWXZ", files.items(), strict=False):
            raw = name.encode(code_page)
            stand_ins[letter.encode() * len(raw)] = raw
            archive.writestr(letter * len(raw), data)
    data = buffer.getvalue()
    for stand_in, raw in stand_ins.items():
        data = data.replace(stand_in, raw)
    return data


@pytest.mark.parametrize(
    ("code_page", "name", "link"),
    [
        ("cp932", "平坦な表ソ①", "![](平坦な表ソ①.png)"),
        ("cp932", "Rabi図", ""),
        ("cp437", "Décay Größe", "![](D%C3%A9cay%20Gr%C3%B6%C3%9Fe.png)"),
        ("cp437", "café", ""),
    ],
)
def test_names_in_explorers_code_page_are_committed_as_they_were_typed(lab, code_page, name, link):
    files = {"task.md": TASK_TEXT, f"examples/{name}.md": EXAMPLE + link, f"examples/{name}.png": plot(1)}
    lab.write("../up.zip", zipped(files, code_page))
    lab.run("draft", "new", "flat", "--from", "../up.zip")
    lab.git("merge", "flat")
    assert (lab.root / TASK / f"examples/{name}.png").read_bytes() == plot(1)
    shown = lab.json("knowledge", "show", "CheckT1")
    assert ([example["id"] for example in shown["examples"]], shown["warnings"]) == ([name], [])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["examples/why?.md"], "Windows allows no '?'"),
        (["examples/12:30.png"], "Windows allows no ':'"),
        (["examples/aux.png"], "Windows reserves the name aux"),
        (["old./a.md"], "ends in a dot or a space"),
        (["Figures/a.png", "figures/b.png"], "cannot tell its path from"),
        ([f"examples/figures/{'a' * 88}.png"], "at most 100 characters"),
    ],
)
def test_a_draft_cannot_add_a_name_that_would_break_a_clone(lab, names, expected):
    lab.write("../up.zip", zipped({"task.md": TASK_TEXT} | dict.fromkeys(names, "x")))
    assert expected in lab.refused("draft", "new", "bad", "--from", "../up.zip")
    if sys.platform != "linux":
        return
    with lab.branch():
        for name in names:
            lab.write(f"{TASK}/{name}", "x")
    assert expected in lab.refused("try", "draft", "--yes")
    lab.git("merge", "draft")
    with lab.branch("later"):
        lab.edit(TASK_FILE, "slow", "long")
    lab.run("preview", "CheckT1", "--draft", "later")


def test_a_new_task_takes_no_name_that_differs_only_in_capitals(lab):
    lab.write("../up.zip", zipped({"task.md": "# checkt1"}))
    assert "cannot tell its path from CheckT1/" in lab.refused("draft", "new", "twin", "--from", "../up.zip")
    lab.write("../up.zip", zipped({"task.md": "---\ncategory: One_Qubit_Coarse\n---\n# CheckT2"}))
    lab.run("draft", "new", "echo", "--from", "../up.zip")
    assert lab.git("diff", "--name-only", "main", "echo") == "knowledge/one_qubit_coarse/CheckT2/task.md"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \t\n"),
        lambda text: text.rstrip(),
        lambda text: text + "\n\n",
    ],
)
def test_line_ends_and_trailing_spaces_are_no_edit(lab, resave):
    lab.write("prompts/fit_reliability.j2", "Assessment:\n")
    lab.commit()
    before = lab.json("preview", "CheckT1", "--examples", "in-context")
    with lab.branch():
        for path in (TASK_FILE, f"{TASK}/examples/1-good.md"):
            lab.write(path, resave(lab.read(path)))
        lab.write("prompts/fit_reliability.j2", "Assessment:\r\n")
        assert lab.json("preview", "CheckT1", "--examples", "in-context") == before
        assert lab.evaluate("--plan-only")["settings"]["knowledge"] == "shared"
        lab.run("knowledge", "zip", "CheckT1", "--out", "../up.zip")
    assert lab.json("draft", "list") == []
    assert "is the same as the shared" in lab.refused("draft", "new", "same", "--from", "../up.zip")
