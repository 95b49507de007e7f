"""What is held, or ignored by Git, reaches others by no other way: an example, a zip, a site or a note's context."""

import re
import zipfile

import httpx
import pytest

from support.lab import TASK, TASK_FILE, plot, shared_runs, unpacked
from support.review_lab import block, system_of

SECRET = "unpublished-idea"


def ignore(lab, pattern):
    lab.write(".git/info/exclude", f"{pattern}\n")


def everything_in(folder):
    """The bytes of every file, and of every file in a zip."""
    found = b"".join(unpacked(path) for path in folder.rglob("*") if path.is_file())
    for path in folder.rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            found += b"".join(map(archive.read, archive.namelist()))
    return found


def stash(lab):
    lab.git("stash")
    return "stash"


def undone_commit(lab):
    lab.commit()
    lab.git("reset", "--hard", "HEAD~1")
    return "HEAD@{1}"


def detached_commit(lab):
    lab.git("switch", "--detach")
    lab.commit()
    return "HEAD"


@pytest.mark.parametrize("set_aside", [stash, undone_commit, detached_commit])
@pytest.mark.parametrize("keep", ["branch", "tag"])
def test_a_draft_that_no_branch_or_tag_holds_is_not_committed(lab, set_aside, keep):
    remote = lab.publish()
    lab.edit(TASK_FILE, "ends early", SECRET)
    draft = lab.git("rev-parse", typed := set_aside(lab))
    run = lab.evaluate("--draft", typed, "--target", "0")["id"]
    assert (lab.json("sync")["held"], shared_runs(remote)) == ([run], set())
    lab.git(keep, "kept", draft)
    assert (lab.json("sync")["held"], shared_runs(remote)) == ([], {run})


def test_a_held_run_gives_no_example_until_it_is_shared(lab):
    lab.publish()
    ignore(lab, "r7/")
    lab.add_result(7, plot(77))
    run = lab.evaluate()["id"]
    lab.run("agree", run, "Q7")
    assert f"qverdict share {run}" in lab.refused("knowledge", "promote", run, "Q7", "--push")
    lab.run("share", run, "--push")
    lab.run("knowledge", "promote", run, "Q7", "--push")


def test_no_zip_or_knowledge_page_has_an_ignored_file(lab, tmp_path):
    ignore(lab, "*private*")
    lab.write(f"{TASK}/private.md", SECRET)
    lab.add_example(f"0-private-{SECRET}", "SUCCESS", plot(77))
    lab.evaluate()
    out = tmp_path / "out"
    assert f"{TASK}/private.md" in lab.run("knowledge", "zip", "CheckT1", "--out", out / "task.zip").stderr
    lab.run("draft", "zip", "latest", "--out", out / "run.zip")
    lab.run("site", "build", "--out", out / "site")
    found = everything_in(out)
    assert (b"ends early" in found, SECRET.encode() in found, plot(77) in found) == (True, False, False)

    lab.git("add", "--force", f"{TASK}/private.md")
    lab.run("knowledge", "zip", "CheckT1", "--out", out / "again.zip")
    assert SECRET.encode() in everything_in(out)


def test_a_task_that_is_all_ignored_gives_no_zip(lab):
    ignore(lab, "Mine/")
    lab.run("knowledge", "new", "Mine")
    assert "Git ignores knowledge/uncategorized/Mine/task.md" in lab.refused("knowledge", "zip", "Mine")


def test_a_zip_commits_no_file_that_git_ignores(lab, tmp_path):
    lab.run("knowledge", "zip", "CheckT1", "--out", tmp_path / "task.zip")
    with zipfile.ZipFile(tmp_path / "task.zip", "a") as archive:
        archive.writestr("CheckT1/private.md", SECRET)
    ignore(lab, "private.md")
    assert f"{TASK}/private.md, which Git ignores" in lab.refused("draft", "new", "t1", "--from", tmp_path / "task.zip")
    ignore(lab, "")
    lab.run("draft", "new", "t1", "--from", tmp_path / "task.zip")


def test_a_built_site_has_nothing_that_is_held_and_a_served_one_has_it_all(lab, server):
    shared = lab.evaluate()["id"]
    ignore(lab, "r7/")
    lab.add_result(7, plot(77))
    run = lab.evaluate()["id"]
    lab.run("disagree", run, "Q0", "--category", "other", "--note", SECRET)
    server.script = lambda asked: block(reason=SECRET)
    note = lab.json("ai-review", "note", "r7")["notes"][0]["id"]

    def is_anything_held_in(name):
        found = everything_in(lab.root / name)
        assert shared.encode() in found
        return [secret in found for secret in (run.encode(), SECRET.encode(), plot(77))]

    said = lab.run("site", "build").stderr
    assert all(f"qverdict share {name}" in said for name in (run, note))
    with lab.start("site", "serve", "--port", "0", "--out", "../public") as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            assert SECRET in httpx.get(f"{address}runs/{run}.html").text
        finally:
            process.kill()
    assert is_anything_held_in("_site") == is_anything_held_in("../public") == [False] * 3
    lab.run("share", run, note)
    assert lab.json("site", "build")["held"] == {}
    assert is_anything_held_in("_site") == [True] * 3


@pytest.mark.parametrize(
    ("related", "target", "task", "is_read"),
    [
        ("history(last_n=5)", "0", "CheckT1", True),
        ("neighbor_qubits(t1)", "1", "CheckT1", True),
        ("coupling(t1)", "0-1", "CheckZX", True),
        ("history(last_n=5)", "0", "CheckRabi", True),
        ("neighbor_qubits(frequency)", "1", "CheckT1", False),
    ],
)
def test_a_note_is_held_where_an_ignored_result_gave_its_context_a_value(lab, server, related, target, task, is_read):
    lab.write(f"{TASK}/review.md", f"## Related context\n\n- {related}\n")
    lab.write(
        "task_results/chip/topology.yaml", "qubits: {0: {row: 0, col: 0}, 1: {row: 0, col: 1}}\ncouplings: [[0, 1]]"
    )
    lab.add_result(0, plot(50), finished_at="2026-09-12T00:00:00Z")
    lab.commit()
    lab.publish()
    ignore(lab, "old/")
    facts = {"finished_at": "2026-09-01T00:00:00Z", "output_parameters": {"t1": 73.219}}
    folder = lab.add_result(target, plot(77), id="old", task=task, **facts)
    server.script = lambda asked: block()
    noted = lab.json("ai-review", "note", "r0", "--push")
    assert ("73.219" in system_of(server.calls[0])) == is_read
    assert any(f"{folder}/result.json (ignored by Git)" in warning for warning in noted["warnings"]) == is_read
    assert bool(lab.git("ls-tree", "origin/main", "runs/notes")) != is_read
