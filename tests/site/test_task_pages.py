"""A task's page: its formulas, its other files, its links and its zip."""

import random
import re
import zipfile

import pytest

from qverdict.site.prose import render_prose
from support.lab import TASK, TASK_FILE
from support.pages import check_links


def rendered(markdown):
    return str(render_prose(markdown, "file", lambda _: None, lambda _: None))


@pytest.mark.parametrize(
    ("markdown", "formulas"),
    [
        (r"Wait $\tau$ and read.", 1),
        (r"It takes 5$\mu$s, $\sim$3 times, or $ x $, or $2\times$10.", 4),
        ("It costs $5 to $10.", 0),
        ("From $5-$10, in $HOME and $PATH.", 0),
        ("From 5$ to 10$.", 0),
        (r"It costs $5 for each $\tau$.", 1),
    ],
)
def test_dollars_make_a_formula_only_where_one_is_meant(markdown, formulas):
    page = rendered(markdown)
    assert (page.count("<math"), page.count("$")) == (formulas, markdown.count("$") - 2 * formulas)
    # Material floats whatever has this class.
    assert not re.search(r'class="[^"]*inline', page)


@pytest.mark.parametrize(
    "markdown",
    [
        "$$\n\\begin{aligned}\na &= b \\\\[2pt]\nc &= d \\\\\n\\end{aligned}\n$$",
        "```math\n\\begin{gathered} a \\\\ c \\end{gathered}\n```",
        "\\begin{align}\na &= b \\label{first} \\\\\nc &= d \\nonumber\n\\end{align}",
        "$$\\left\\{\\begin{alignedat}{2} a &= b \\\\ c &= d \\end{alignedat}\\right.$$",
        "So $$a &= b \\\\ c &= d$$ holds.",
        "$$a \\\\ c$$",
    ],
)
def test_a_formula_of_two_lines_has_two_rows(markdown):
    rows = re.findall("<mtr>(.*?)</mtr>", rendered(markdown))
    assert [re.sub("<[^>]+>", "", row) for row in rows] in (["a=b", "c=d"], ["a", "c"])


def test_what_cannot_be_converted_is_shown_as_its_source():
    assert rendered(r"$\SI{3}{\micro s}$") == "<p><code>\\SI{3}{\\micro s}</code></p>\n"


def test_no_text_breaks_the_page_or_becomes_markup():
    pieces = ["$", "$$", "5", " ", "\n", "\\\\", "&", "{", "}", r"\begin{aligned}", r"\end{aligned}", r"\text", "^"]
    pieces += ["<script>", "[a](", ")", "#", "javascript:x", "![", "]"]
    chance = random.Random(1)
    for _ in range(300):
        page = rendered("".join(chance.choices(pieces, k=14)))
        assert not re.search(r'<script|href="(?!#file-)', page)


def test_every_file_of_a_task_is_on_its_page_and_links_lead_there(lab):
    links = {
        "sibling": "../CheckRabi/task.md#recovery",
        "folder": "../../cw/CheckRabi/",
        "guide": "Review.md",
        "case": "cases/short%20t1.md",
        "section": "#common-failures",
        "gone": "../CheckGone/task.md",
    }
    lab.edit(TASK_FILE, "Ask a colleague.", " ".join(f"[{name}]({link})" for name, link in links.items()))
    lab.write(f"{TASK}/review.md", "#\u00a0How to review\n\nLook at the tail. [Back](task.md)\n")
    lab.write(f"{TASK}/cases/short t1.md", "---\nqid: Q12\n---\n# A defect\n\n## Resolution\n\nMoved by 50 MHz.\n")
    lab.write(f"{TASK}/notes.md", "---\nnever closed\n")
    lab.run("site", "build")
    lab.write("knowledge/cw/CheckRabi/task.md", "# CheckRabi\n")
    lab.run("site", "build")

    check_links(lab.root / "_site")
    (page,), (rabi,) = (list(lab.root.glob(f"_site/knowledge/{task}-*.html")) for task in ("CheckT1", "CheckRabi"))
    text = page.read_text("utf-8")
    assert all(
        words in text
        for words in ("How to review</h3>", "Look at the tail.", "Moved by 50 MHz.", "Q12", "front matter never ends")
    )
    assert {name: address for address, name in re.findall(r'<a href="([^"]*)">(\w+)</a>', text) if name in links} == {
        "sibling": f"../knowledge/{rabi.name}",
        "folder": f"../knowledge/{rabi.name}",
        "guide": "#file-review-md",
        "case": "#file-cases-short-t1-md",
        "section": "#file-task-md-common-failures",
    }
    assert "</a> gone</p>" in text


@pytest.mark.parametrize("title", ["# T1 (energy relaxation)", "# Lifetime", ""])
def test_the_sites_zip_is_a_draft_of_its_task_whatever_the_title(lab, title):
    lab.edit(TASK_FILE, "# CheckT1", title)
    lab.commit()
    lab.run("site", "build")
    (download,) = lab.root.glob("_site/downloads/*/*.zip")
    with zipfile.ZipFile(download) as archive:
        archive.extractall(lab.root.parent)
        files = {name: archive.read(name).replace(b"ends early", b"ends soon") for name in archive.namelist()}
    lab.write("../CheckT1/task.md", files["CheckT1/task.md"])
    drafts = [download, "../CheckT1"]
    for number, folder in enumerate(("CheckT1/", "CheckT1 2/", "")):
        drafts.append(lab.root.parent / f"{number}.zip")
        with zipfile.ZipFile(drafts[-1], "w") as archive:
            for name, data in files.items():
                archive.writestr(name.replace("CheckT1/", folder), data)
    for draft in drafts:
        assert [task["task"] for task in lab.json("knowledge", "check", "--draft", draft)] == ["CheckT1"]
    assert lab.json("draft", "new", "soon", "--from", drafts[-1])["tasks"] == ["CheckT1"]
    assert lab.git("diff", "--name-only", "main", "soon") == TASK_FILE
