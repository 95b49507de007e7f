"""A zip or a folder that was made before a colleague's edit gives both edits, or a conflict."""

import io
import random
import re
import shlex
import shutil
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.knowledge.drafts import draft_in_zip
from qverdict.knowledge.start_marks import MARK_FILE, mark_of, read_mark
from qverdict.workspace.checkout import Workspace
from support.lab import TASK, TASK_FILE, TASK_TEXT, plot

FILE = "CheckT1/task.md"
THEIRS = ("drive.\n", "drive.\n- Ripple — it wobbles\n")
MINE = ("Measures the lifetime.", "Measures how long it lives.")


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def exported(lab, *command):
    (lab.root / "../out.zip").unlink(missing_ok=True)
    lab.run(*(command or ("knowledge", "zip", "CheckT1")), "--out", "../out.zip")
    return unzipped(lab.root / "../out.zip")


def from_a_run(lab):
    lab.evaluate("--model", "baseline")
    return exported(lab, "draft", "zip", "latest")


def from_the_site(lab):
    lab.run("site", "build", "--out", "../site")
    (path,) = (lab.root.parent / "site").rglob("*.zip")
    return unzipped(path)


def unmarked(lab):
    return {name: data for name, data in exported(lab).items() if not name.endswith(MARK_FILE)}


def edited(files, old, new):
    assert old.encode() in files[FILE]
    return files | {FILE: files[FILE].replace(old.encode(), new.encode())}


def upload(lab, files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    lab.write("../up.zip", buffer.getvalue())
    return "../up.zip"


def unpacked(lab, files):
    for name, data in files.items():
        lab.write(f"../copy/{name}", data)
    return "../copy/CheckT1"


def by_finder(lab, files):
    renamed = {name.replace("CheckT1", "CheckT1 2"): data for name, data in files.items()}
    return upload(lab, renamed | {f"__MACOSX/CheckT1 2/._{MARK_FILE}": b"x", "CheckT1 2/.DS_Store": b"x"})


def by_explorer(lab, files):
    files = files | {FILE: b"\xef\xbb\xbf" + files[FILE].replace(b"\n", b" \r\n")}
    return upload(lab, {f"Download/{name}": data for name, data in files.items()})


def colleague(lab, old, new):
    lab.edit(TASK_FILE, old, new)
    lab.commit()


def shown(lab, source):
    return lab.json("knowledge", "show", "CheckT1", "--draft", source)


def has_both(lab, source):
    known = shown(lab, source)
    return MINE[1] in known["background"] and "RIPPLE" in [status["code"] for status in known["statuses"]]


@pytest.mark.parametrize("export", [exported, from_a_run, from_the_site, unmarked])
def test_a_stale_zip_keeps_both_edits(lab, export):
    files = edited(export(lab), *MINE)
    assert (f"CheckT1/{MARK_FILE}" in files) == (export is not unmarked)
    del files["CheckT1/examples/1-good.md"], files["CheckT1/examples/1-good.png"]
    lab.add_example("3-ripple", "RIPPLE", plot(3))
    lab.write(f"{TASK}/examples/2-short.png", plot(7))
    colleague(lab, *THEIRS)
    for hand_back in (upload, by_finder, unpacked, by_explorer):
        assert has_both(lab, hand_back(lab, files))

    assert "keeps what main has changed since" in lab.run("draft", "new", "mine", "--from", "../up.zip").stderr
    lab.git("merge", "mine")
    assert lab.read(TASK_FILE) == TASK_TEXT.replace(*MINE).replace(*THEIRS)
    assert sorted(path.name for path in (lab.root / TASK).rglob("*.png")) == ["2-short.png", "3-ripple.png"]
    assert (lab.root / TASK / "examples/2-short.png").read_bytes() == plot(7)
    assert not list(lab.root.rglob(MARK_FILE))


def test_a_trial_of_a_stale_zip_tests_only_its_own_edit(lab, server):
    source = upload(lab, edited(exported(lab), *MINE))
    colleague(lab, *THEIRS)
    lab.run("try", source, "--yes")
    asked = [call.text for call in server.calls if call.question == "status"]
    assert all("RIPPLE" in text for text in asked)
    assert sum(MINE[1] in text for text in asked) == len(asked) / 2 == 3


def test_an_unedited_stale_zip_changes_nothing_and_says_why(lab):
    source = upload(lab, exported(lab))
    colleague(lab, *THEIRS)
    assert "keeps what main has changed since" in lab.refused("draft", "new", "mine", "--from", source)
    assert "keeps what main has changed since" in lab.run("try", source, "--yes").stdout


@pytest.mark.parametrize("export", [exported, unmarked])
@pytest.mark.parametrize(
    ("theirs", "mine"),
    [
        (("<20", "<35"), ("<20", "<30")),
        (("the decay ends early", "fast"), ("the decay ends early", "too quick")),
        (THEIRS, ("drive.\n", "drive.\n- Drift — it wobbles\n")),
        (("- No signal — the trace is flat; check the drive.\n", ""), ("is flat", "is level")),
    ],
)
def test_edits_of_one_line_conflict_and_the_cure_works(lab, export, theirs, mine):
    source = upload(lab, edited(export(lab), *mine))
    colleague(lab, *theirs)
    for command in (("try", source, "--yes"), ("evaluate", "CheckT1", "--yes", "--draft", source)):
        assert "its edit of task.md conflicts" in lab.refused(*command)
    diff, fresh = (shlex.split(c) for c in re.findall("`(.*?)`", lab.refused("draft", "new", "mine", "--from", source)))
    assert "task.md" in lab.git(*diff[1:])
    lab.run(*fresh[1:])
    lab.run("draft", "new", "mine", "--from", upload(lab, edited(unzipped(lab.root / fresh[-1]), *MINE)))
    assert lab.git("show", f"mine:{TASK_FILE}") == TASK_TEXT.replace(*theirs).replace(*MINE).strip()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda lab: lab.write(f"{TASK}/examples/2-short.png", plot(8)), "examples/2-short.png conflicts"),
        (lambda lab: lab.git("mv", TASK_FILE, f"{TASK}/index.md"), "task.md conflicts"),
        (lambda lab: lab.git("mv", TASK, f"{TASK}Decay"), "CheckT1 was removed or renamed"),
    ],
)
def test_a_file_that_both_changed_or_one_removed_conflicts(lab, change, expected):
    source = upload(lab, edited(exported(lab), *MINE) | {"CheckT1/examples/2-short.png": plot(9)})
    change(lab)
    lab.commit()
    assert expected in lab.refused("draft", "new", "mine", "--from", source)


def test_a_task_is_followed_to_another_category(lab):
    source = upload(lab, edited(exported(lab), *MINE))
    lab.edit(TASK_FILE, "category: one_qubit_coarse", "category: td")
    lab.git("mv", "knowledge/one_qubit_coarse", "knowledge/td")
    lab.commit()
    lab.run("draft", "new", "mine", "--from", source)
    assert lab.git("diff", "--numstat", "main", "mine") == "1\t1\tknowledge/td/CheckT1/task.md"


def test_a_fresh_zip_can_undo_an_edit_on_purpose(lab):
    colleague(lab, *THEIRS)
    known = shown(lab, upload(lab, edited(exported(lab), *reversed(THEIRS))))
    assert ("RIPPLE" in str(known["statuses"]), known["warnings"]) == (False, [])


def test_a_zip_of_a_draft_keeps_that_drafts_edit_too(lab):
    colleague(lab, "slow", "long")
    lab.edit(TASK_FILE, "long", "slow")
    files = edited(exported(lab), *MINE)
    lab.git("restore", ".")
    colleague(lab, *THEIRS)
    assert has_both(lab, upload(lab, files))
    assert "one slow decay" in shown(lab, "../up.zip")["background"]


def test_a_zip_of_a_draft_that_was_merged_and_then_reverted_does_not_bring_it_back(lab):
    with lab.branch():
        lab.edit(TASK_FILE, *THEIRS)
        files = edited(exported(lab), *MINE)
    lab.git("merge", "--squash", "draft")
    lab.commit()
    lab.git("revert", "--no-edit", "HEAD")
    lab.run("draft", "new", "mine", "--from", upload(lab, files))
    assert lab.git("show", f"mine:{TASK_FILE}") == TASK_TEXT.replace(*MINE).strip()


def test_a_shallow_clone_asks_for_the_history_that_it_needs(lab):
    source = upload(lab, edited(exported(lab), *MINE))
    colleague(lab, *THEIRS)
    clone = lab.clone("shallow", None, "--depth=1")
    assert "git fetch --unshallow" in clone.refused("preview", "CheckT1", "--draft", source)
    assert has_both(clone, unpacked(clone, edited(exported(clone), *MINE)))
    clone.git("fetch", "--unshallow")
    assert has_both(clone, source)


def test_a_stale_checkout_or_a_copy_of_one_is_tried_on_its_own_edit(lab):
    other = lab.clone("other")
    colleague(other, *MINE)
    shutil.copytree(other.root / "knowledge", lab.root / "../download/knowledge")
    lab.write("knowledge/cw/CheckNew/task.md", "# CheckNew")
    colleague(lab, *THEIRS)
    assert has_both(lab, f"../other/{TASK}")
    assert has_both(lab, "../download/knowledge")
    for source in ("../other", "../download"):
        (comparison,) = lab.json("try", source, "--yes")
        texts = [exported(lab, "draft", "zip", comparison[side])[FILE].decode() for side in "ab"]
        assert texts == [TASK_TEXT, TASK_TEXT.replace(*MINE)]


def test_an_unmarked_copy_of_any_version_never_undoes_a_later_edit(lab):
    rng, words = random.Random(5), (f"w{number}" for number in range(999))

    def changed(lines):
        lines, at, word = list(lines), rng.randrange(len(lines)), next(words)
        reworded = f"{lines[at].rpartition(' ')[0]} {word}"
        lines[at : at + 1] = rng.choice([[lines[at], f"- F{word} — it is {word}"], [reworded], [reworded], []])
        return lines

    def text(lines):
        return TASK_TEXT.replace("drive.\n", "\n".join(["drive.", *lines, ""]))

    versions = [[f"- G{number} — it is plain" for number in range(30)]]
    for _ in range(8):
        lab.write(TASK_FILE, text(versions[-1]))
        lab.commit()
        versions.append(changed(versions[-1]))
    versions.pop()
    files, conflicts = unmarked(lab), []
    for start in versions * 3:
        mine = changed(start)
        source = upload(lab, files | {FILE: text(mine).encode()})
        try:
            statuses = draft_in_zip(Workspace(lab.root), lab.root / source).load("CheckT1").knowledge.reference.statuses
        except Refusal as refusal:
            conflicts.append(str(refusal))
            continue
        found = {status.criterion for status in statuses[3:-1]}
        base, ours, theirs = ({line[2:] for line in lines} for lines in (start, versions[-1], mine))
        assert found == (ours & theirs) | (ours - base) | (theirs - base)
    assert all("conflicts" in message for message in conflicts)
    assert len(conflicts) < 12


@given(st.integers(0, 200), st.binary(max_size=3))
def test_a_damaged_mark_is_read_or_passed_over(position, noise):
    data = mark_of("CheckT1", {"task.md": b"# CheckT1"}, "a" * 40)
    at = position % len(data)
    mark = read_mark(data[:at] + noise + data[at + 1 :], "CheckT1")
    assert mark is None or (mark.task == "CheckT1" and re.fullmatch("[0-9a-f]*", mark.commit or ""))
