"""Open drafts, on the front page, in `draft list` and on their own pages."""

import html
import os
import re
import shutil
import sys
from importlib.resources import files

import pytest

from support.lab import TASK, TASK_FILE, TASK_TEXT, plot
from support.pages import check_links

TEMPLATE = "prompts/calibration_diagnosis.j2"
DEFAULTS = files("qverdict.questions") / "default_prompts"


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


def cards(lab, page="index.html"):
    """Builds the site, and gives each draft's card by its name, in the page's order."""
    lab.run("site", "build")
    found = re.findall(
        r"<article class=\"qv-card qv-draft.*?<a [^>]+>(.*?)</a>(.*?)</article>", lab.read(f"_site/{page}"), re.S
    )
    return {name: text_of(card) for name, card in found}


def page_of(lab, name):
    (page,) = lab.root.glob(f"_site/knowledge/draft-{name}-*.html")
    return page.read_text("utf-8")


def listed(lab):
    return [draft["name"] for draft in lab.json("draft", "list")]


def test_every_open_draft_is_shown_the_worst_first_and_no_other(lab, server):
    for task in ("Alpha", "Zeta"):
        lab.add_result(0, plot(3), task=task, label={"status": "NO_SIGNAL"})
    lab.commit()
    server.script = lambda asked: "SUCCESS" if "kind to Zeta" in asked.text else "NO_SIGNAL"
    with lab.branch("wording"):
        lab.write(TEMPLATE, "{{ figure }} Be kind to {{ task }}. Status:")
    lab.run("try", "wording", "--yes", exit=1)
    for name in ("harmless", "deleted", "merged", "untried"):
        with lab.branch(name):
            lab.edit(TASK_FILE, "ends early", f"ends {name}")
        if name != "untried":
            lab.run("try", lab.git("rev-parse", name), "--yes")
    lab.git("branch", "-D", "deleted")
    lab.git("merge", "--no-edit", "merged")

    shown = cards(lab)
    assert list(shown) == ["wording", "untried", "harmless"]
    assert cards(lab, "knowledge/index.html") == shown
    assert "1 bad, and now called good Worse. It is worse on Zeta." in shown["wording"]
    assert re.search(r"Tried \d{4}-\d\d-\d\d \d\d:\d\d UTC on chip, with lab \(m\)", shown["wording"])
    assert "Not tried yet" in shown["untried"]

    assert "Q00 ✕ now called good" in text_of(page_of(lab, "wording"))

    # A later, narrower trial must not hide the harm.
    lab.run("try", "wording", "--yes", "--task", "Alpha")
    name, card = next(iter(cards(lab).items()))
    assert (name, "The same edit failed on Zeta" in card) == ("wording", True)
    check_links(lab.root / "_site")


def test_a_score_is_marked_once_the_draft_is_edited_again(lab):
    lab.write("knowledge/cw/Other/task.md", "# Other\n\nMeasures more.\n")
    lab.commit()

    def is_marked_after(path, text):
        with lab.branch():
            lab.write(path, text)
        card = cards(lab)["draft"]
        assert ("Edited since its trial" in card) == ("Edited since its trial" in page_of(lab, "draft"))
        assert ("Edited since its trial" in card) != ("The gate passes" in card)
        return "Edited since its trial" in card

    tried = TASK_TEXT.replace("ends early", "ends very early")
    with lab.branch():
        lab.write(TASK_FILE, tried)
    lab.run("try", "draft", "--yes")
    assert not is_marked_after("notes.txt", "No model reads this.")
    assert is_marked_after(TASK_FILE, tried.replace("very", "far too"))
    assert not is_marked_after(TASK_FILE, tried)
    assert is_marked_after("knowledge/cw/Other/task.md", "# Other\n\nMeasures less.\n")


def test_a_new_draft_does_not_inherit_the_trials_of_its_name(lab, monkeypatch):
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    lab.run("try", "draft", "--yes")
    lab.git("branch", "-D", "draft")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2099-01-01T00:00:00Z")
    with lab.branch():
        lab.edit(TASK_FILE, "is flat", "is level")
    assert "Not tried yet" in cards(lab)["draft"]


@pytest.mark.parametrize("has_main_moved", [False, True])
def test_a_squashed_draft_stays_closed_until_it_gains_a_commit(lab, has_main_moved):
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
        lab.add_example("3-flat", "NO_SIGNAL", plot(1))
        (lab.root / TASK / "examples/2-short.md").unlink()
    if has_main_moved:
        lab.edit(TASK_FILE, "a colleague", "a friend")
        lab.commit()
    assert listed(lab) == ["draft"]
    lab.git("merge", "--squash", "draft")
    lab.commit()
    lab.edit(TASK_FILE, "very early", "at once")
    (lab.root / TASK / "examples/3-flat.png").unlink()
    lab.commit()
    assert listed(lab) == []
    with lab.branch():
        lab.edit(TASK_FILE, "is flat", "is level")
    assert listed(lab) == ["draft"]


def test_a_page_shows_what_the_draft_itself_changes(lab):
    lab.write("knowledge/cw/Other/task.md", "# Other\n\nMeasures another thing.\n")
    lab.commit()
    with lab.branch("removal"):
        shutil.rmtree(lab.root / TASK)
    with lab.branch("override"):
        lab.write(TEMPLATE, f"Be brief.\n{(DEFAULTS / 'calibration_diagnosis.j2').read_text('utf-8')}")
    with lab.branch("example"):
        lab.add_example("3-flat", "NO_SIGNAL", plot(1))
    with lab.branch("move"):
        lab.git("mv", "knowledge/cw", "knowledge/pulsed")
        lab.edit("knowledge/pulsed/Other/task.md", "another", "one more")
    lab.run("site", "build")

    def edits(name):
        return [text_of(edit) for edit in re.findall(r"<(?:ins|del)>.*?</(?:ins|del)>", page_of(lab, name), re.S)]

    assert "The whole task goes" in page_of(lab, "removal")
    assert "another thing" not in page_of(lab, "removal")
    assert edits("override") == ["Be brief."]
    assert 'alt="After: examples/3-flat.png"' in page_of(lab, "example")
    assert edits("move") == ["another", "one more"]
    check_links(lab.root / "_site")


def test_an_added_example_that_is_in_no_prompt_is_not_called_the_same(lab):
    with lab.branch():
        lab.add_example("3-flat", "NO_SIGNAL", plot(1))
    (tried,) = lab.json("try", "draft", "--model", "baseline", "--yes")
    lab.run("site", "build")
    assert "Only B has: 3-flat." in lab.read(f"_site/compare/{tried['a']}-{tried['b']}.html")


def test_a_branch_that_cannot_be_read_spoils_only_its_own_page(lab):
    japanese = "# CheckT1\n\n緩和時間を測る。\n".encode("shift_jis")
    faults = {
        "sjis": (TASK_FILE, japanese, "task.md:3: is not UTF-8"),
        "twice": ("knowledge/cw/CheckT1/task.md", TASK_TEXT, "The task CheckT1 is in both"),
        "template": (TEMPLATE, japanese, "calibration_diagnosis.j2:3: is not UTF-8"),
        "conflict": (TASK_FILE, "<<<<<<< ours\n", "has a conflict marker"),
    }
    if sys.platform == "linux":
        faults["name"] = (f"knowledge/cw/{os.fsdecode('緩和'.encode('shift_jis'))}/task.md", "# A\n", "knowledge/cw/?")
    other = lab.clone("other")
    for name, (path, content, _) in {**faults, "sound": (TASK_FILE, f"{TASK_TEXT}\nMore.\n", "")}.items():
        with other.branch(name):
            other.write(path, content)
    with other.branch("syntax"):
        other.write(TEMPLATE, "{% if %}")
    if sys.platform == "linux":
        other.git("branch", os.fsdecode(b"x\x8a"), "sound")
    lab.git("fetch", "--quiet", other.root, "refs/heads/*:refs/remotes/origin/*")

    warnings, shown = lab.run("draft", "list").stderr, cards(lab)
    for name, (*_, cause) in faults.items():
        assert re.search(f"the branch {name} cannot be read: .*{re.escape(cause)}", warnings)
        assert all(cause in text for text in (shown[name], text_of(page_of(lab, name))))
    assert "<ins>" in page_of(lab, "sound")
    assert "the template fails" in shown["syntax"]
    assert set(listed(lab)) == set(shown) >= {*faults, "sound"}
    check_links(lab.root / "_site")
