import io
import shutil
import stat
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.knowledge.archive import read_zip
from support.lab import TASK, TASK_FILE, TASK_TEXT, plot

EDITED = TASK_TEXT.replace("- No signal", "- Ripple — it wobbles\n- No signal")


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def test_a_ref_a_folder_and_a_zip_give_the_same_prompts_and_only_their_own_run_reads_them(lab, server):
    with lab.branch():
        lab.write(TASK_FILE, EDITED)
        shutil.copytree(lab.root / TASK, lab.root / "../CheckT1 copy")
        lab.run("knowledge", "zip", "CheckT1", "--out", "../draft.zip")
    sources = ("draft", "../CheckT1 copy", "../draft.zip")
    previews = [lab.json("preview", "CheckT1", "--examples", "in-context", "--draft", source) for source in sources]
    assert all((p["prompts"], p["version"]) == (previews[0]["prompts"], previews[0]["version"]) for p in previews)
    for source in sources:
        assert lab.json("knowledge", "check", "--draft", source)[0]["statuses"][2] == "RIPPLE"

    summary = lab.run("evaluate", "CheckT1", "--draft", "draft", "--yes").stderr
    assert all(text in summary for text in ("SHORT_T1, RIPPLE, NO_SIGNAL", "Parameters t1", "Examples   2"))
    assert lab.json("show", "latest")["settings"]["knowledge"] == "draft"
    assert (lab.git("branch", "--show-current"), lab.git("status", "--porcelain")) == ("main", "")
    assert any("RIPPLE" in call.text for call in server.take())
    assert lab.evaluate()["settings"]["knowledge"] == "shared"
    assert not any("RIPPLE" in call.text for call in server.calls)


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        (lambda lab: lab.write(TASK_FILE, EDITED), "draft"),
        (lambda lab: lab.add_example("3", "NO_SIGNAL", plot(1)), "draft"),
        (lambda lab: shutil.rmtree(lab.root / TASK), "draft"),
        (lambda lab: lab.write("prompts/fit_reliability.j2", "Assessment:"), "draft"),
        (lambda lab: (lab.git("switch", "-c", "b"), lab.write(TASK_FILE, EDITED), lab.commit()), "draft"),
        (lambda lab: (lab.git("switch", "-c", "b"), lab.write("notes.md", "x"), lab.commit()), "shared"),
        (lambda lab: (lab.write(TASK_FILE, EDITED), lab.commit()), "shared"),
        (lambda lab: lab.write("knowledge/cw/Other/task.md", "# Other"), "shared"),
        (lambda lab: lab.write(f"{TASK}/.DS_Store", "x"), "shared"),
    ],
)
def test_only_the_default_branchs_knowledge_is_recorded_as_shared(lab, edit, kind):
    edit(lab)
    assert lab.evaluate("--plan-only")["settings"]["knowledge"] == kind


def test_zips_from_finder_and_explorer_work_and_come_back_byte_for_byte(lab):
    example = "---\nstatus: ripple\noutcome: anomalous\n---\n![](é.png)"
    finder = {"CheckT1/": "", "CheckT1/task.md": EDITED, "__MACOSX/CheckT1/._task.md": "x", "CheckT1/.DS_Store": "x"}
    finder |= {"CheckT1/examples/a.md": example, "CheckT1/examples/eXX.png": plot(2)}
    explorer = {"task.md": "\ufeff" + EDITED.replace("\n", "\r\n"), "Thumbs.db": "x", "examples\\a.md": example}
    explorer |= {"examples\\é.PNG": plot(2)}
    # Finder writes decomposed UTF-8 without the flag that says so.
    for upload in (zipped(finder).replace(b"eXX", "e\u0301".encode()), zipped(explorer)):
        lab.write("../up.zip", upload)
        run = lab.evaluate("--draft", "../up.zip", "--examples", "in-context")
        assert run["evaluations"][0]["examples_used"] == 1
        lab.run("share", run["id"])
        back = lab.clone(run["id"])
        assert (back.root / back.json("draft", "zip", "latest")["path"]).read_bytes() == upload


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"task.md": TASK_TEXT.replace("CheckT1", "CheckT2")}, "is a draft of CheckT2"),
        ({"Other/task.md": TASK_TEXT}, "its folder is Other"),
        ({"CheckT1/task.md": TASK_TEXT, "CheckT2/task.md": "# CheckT2"}, "CheckT1, CheckT2, not one task"),
        ({"task.md": TASK_TEXT, "CheckT2/task.md": "# CheckT2"}, "CheckT2/task.md: is another task"),
        ({"task.md": TASK_TEXT.replace("one_qubit_coarse", "cw")}, "changes `category`"),
        ({"task.md": TASK_TEXT.replace("/v1", "/v2")}, "changes `profile`"),
        ({"task.md": "no title"}, "has no title"),
        ({"notes.md": "x"}, "not one task"),
        ({"task.md": TASK_TEXT, "../x.md": "x"}, "../x.md is a path outside"),
        ({"task.md": TASK_TEXT, "a\\..\\..\\x.md": "x"}, "is a path outside"),
        ({"task.md": TASK_TEXT, "/x.md": "x"}, "/x.md is a path outside"),
        ({"task.md": TASK_TEXT, link("x.md"): "/etc/passwd"}, "x.md: is a link"),
        ({"task.md": TASK_TEXT, "run.py": "x"}, "run.py: a draft may hold only"),
        ({"task.md": TASK_TEXT, "TASK.md": "x"}, "twice"),
        ({"task.md": TASK_TEXT, **{f"{n}.md": "" for n in range(200)}}, "200 files"),
        (lambda: zipped({"task.md": TASK_TEXT, "big.png": bytes(51 * 2**20)}), "50 MB"),
        (lambda: bytes(21 * 2**20), "20 MB"),
        (lambda: zipped({"task.md": TASK_TEXT})[:-30], "cannot be read as a zip"),
    ],
)
def test_a_bad_zip_is_refused_by_name_with_nothing_written(lab, files, expected):
    lab.write("../up.zip", files() if callable(files) else zipped(files))
    assert expected in lab.refused("evaluate", "CheckT1", "--yes", "--draft", "../up.zip")


@given(st.integers(0, 10**6), st.binary(min_size=1, max_size=3))
def test_a_corrupted_zip_is_read_or_refused(position, noise):
    data = zipped({zipfile.ZipInfo("task.md"): "# CheckT1\n"})
    at = position % len(data)
    try:
        outcome = read_zip(data[:at] + noise + data[at + len(noise) :], "up.zip").path
    except Refusal as refusal:
        outcome = str(refusal)
    assert outcome.startswith("up.zip")


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda folder: (folder / "x.md").symlink_to("/etc/passwd"), "x.md: is a link"),
        (lambda folder: (folder / "run.py").write_text(""), "run.py: a draft may hold only"),
        (lambda folder: [(folder / f"{n}.md").write_text("") for n in range(200)], "200 files"),
    ],
)
def test_the_limits_hold_for_a_ref_and_a_folder(lab, spoil, expected):
    with lab.branch():
        spoil(lab.root / TASK)
        shutil.copytree(lab.root / TASK, lab.root / "../CheckT1", symlinks=True)
    assert expected in lab.refused("preview", "CheckT1", "--draft", "draft")
    assert expected in lab.refused("preview", "CheckT1", "--draft", "../CheckT1")


def test_unknown_drafts_and_copilot_are_refused(lab):
    lab.git("branch", "draft")
    assert "Did you mean draft?" in lab.refused("try", "draf", "--yes")
    assert "no Git ref" in lab.refused("preview", "CheckT1", "--draft=--output=x")
    assert "planner writes its own prompt" in lab.refused(
        "evaluate", "CheckT1", "--draft", "draft", "--prompt", "copilot"
    )


def test_a_zip_becomes_a_branch_without_a_checkout(lab):
    lab.write("../up.zip", zipped({"task.md": EDITED}))
    lab.write("staged.txt", "x")
    lab.git("add", "staged.txt")
    lab.run("draft", "new", "ripple", "--from", "../up.zip")
    lab.run("draft", "new", "empty")
    assert lab.git("ls-tree", "-r", "--name-only", "ripple", "knowledge", "staged.txt") == TASK_FILE
    assert (lab.read(TASK_FILE), lab.git("status", "--porcelain")) == (TASK_TEXT, "A  staged.txt")
    assert "already exists" in lab.refused("draft", "new", "ripple")
    assert "cannot be a branch" in lab.refused("draft", "new", "a b")

    run = lab.evaluate("--draft", "ripple")["id"]
    assert [(d["name"], d["tasks"], d["latest_runs"]) for d in lab.json("draft", "list")] == [
        ("ripple", ["CheckT1"], {"CheckT1": run})
    ]
    assert run in lab.clone("colleague").run("draft", "list").stdout
    lab.commit()
    lab.git("merge", "--squash", "ripple")
    lab.commit()
    assert lab.json("draft", "list") == []


def test_a_run_keeps_its_draft_after_the_branch_is_gone(lab):
    with lab.branch():
        lab.write(TASK_FILE, EDITED)
    lab.evaluate("--draft", "draft")
    lab.git("branch", "-D", "draft")
    clone = lab.clone("later")
    clone.run("draft", "zip", "latest", "--out", "back.zip")
    with zipfile.ZipFile(clone.root / "back.zip") as archive:
        assert archive.read("CheckT1/task.md").decode() == EDITED
        assert archive.read("CheckT1/examples/2-short.png") == plot(6)
    assert "already exists" in clone.refused("knowledge", "zip", "CheckT1", "--out", "back.zip")
