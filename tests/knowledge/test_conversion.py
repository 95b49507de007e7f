import re
import shutil
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from qverdict.knowledge.conversion import as_task_file
from qverdict.knowledge.documents import parse_document
from qverdict.knowledge.reference import derive_reference
from support.lab import TASK, TASK_FILE, TASK_TEXT, plot

OLD = "knowledge/td/CheckEcho"
OLD_TEXT = """\
# CheckEcho

Refocuses slow
noise with one **π** pulse.

## What it measures

The echo time.

## Physical principle

```text
## a comment, not a heading
```

## Expected result

A decay towards one half

- x_axis: Delay
- good_visual: a smooth fall, as A \\* exp(-t/T)

![A good echo](./good.png)

## Output parameters

- `t2`: echo time (μs)

## Common failure patterns

Seen most often after a warm-up.

- [critical] Short echo (<5 μs)
  - cause: flux noise
  - visual: it is over at once; nothing follows
  - next: move the bias
- Ringing

## Tips for improvement

1. Average longer.
"""
# The old headings and keys, whose place is taken by those of task.md.
STRUCTURE = {"expected", "result", "common", "failure", "patterns", "output", "parameters", "good_visual", "visual"}


def lost_words(old, new):
    before, after = (Counter(re.findall(r"\w+", text.lower())) for text in (old, new))
    return (before - after).keys() - STRUCTURE


def prompts(lab, task, *draft):
    previewed = lab.json("preview", task, "--examples", "in-context", *draft)
    return previewed["prompts"], previewed["version"]


def test_both_older_generations_become_task_md_on_a_branch(lab):
    lab.write(f"{OLD}/index.md", "\ufeff" + OLD_TEXT.replace("\n", "\r\n"))
    lab.write(f"{OLD}/good.png", plot(30))
    (lab.root / TASK_FILE).unlink()
    lab.write(f"{TASK}/index.md", TASK_TEXT[TASK_TEXT.index("# CheckT1") :])
    assert "Commit them on main first" in lab.refused("knowledge", "convert")
    lab.commit()
    lab.publish()
    lab.write("staged.txt", "mine"), lab.git("add", "staged.txt")

    conversion = lab.json("knowledge", "convert", "--push")

    assert sorted(conversion["tasks"]) == ["CheckEcho", "CheckT1"]
    assert lab.git("rev-parse", "origin/convert-knowledge") == conversion["commit"]
    assert (lab.git("status", "--porcelain"), lab.git("branch", "--show-current")) == ("A  staged.txt", "main")
    for task in conversion["tasks"]:
        assert prompts(lab, task) == prompts(lab, task, "--draft", "convert-knowledge")
    assert "already exists" in lab.refused("knowledge", "convert")
    lab.git("merge", "convert-knowledge")
    text = lab.read(f"{OLD}/task.md")
    assert text.startswith("---\ntype: qdash.calibration-task\nprofile: qdash-calibration/v1\nname: CheckEcho\n")
    assert "- Short echo (<5 μs) — it is over at once; nothing follows; severity: critical; cause: flux noise" in text
    assert "### Physical principle\n\n```text\n## a comment, not a heading\n```" in text
    assert not lost_words(OLD_TEXT, text)
    assert not list(lab.root.rglob("index.md"))
    lab.run("knowledge", "check", "--strict")
    assert "no index.md task" in lab.run("knowledge", "convert").stdout


def test_a_task_whose_prompts_would_change_is_named_and_left(lab):
    lab.write(f"{OLD}/index.md", OLD_TEXT)
    lab.write("knowledge/td/CheckOdd/index.md", OLD_TEXT.replace("flux noise", "*flux").replace("bias", "bias*"))
    lab.edit("knowledge/td/CheckOdd/index.md", "Refocuses slow\nnoise", "> Refocuses slow\n> noise")
    lab.commit()
    assert "Did you mean CheckEcho" in lab.refused("knowledge", "convert", "CheckEco")
    conversion = lab.json("knowledge", "convert", "--branch", "new-format", exit=1)
    assert conversion["tasks"] == ["CheckEcho"]
    assert "CheckOdd/index.md: converting it would change its statuses" in conversion["problems"][0]
    assert "CheckOdd" not in lab.git("diff", "--name-only", "main", "new-format")


@given(st.permutations(re.split(r"\n(?=## [A-Z])", OLD_TEXT)[1:]), st.integers(3, 6), st.sampled_from("-*"))
def test_any_choice_and_order_of_sections_keeps_the_reference_and_the_words(sections, count, bullet):
    old = "\n".join(["---\nowner: Kim\n---\n# CheckEcho\n", *sections[:count]]).replace("- ", f"{bullet} ")
    document = parse_document(old, "index.md")
    new = as_task_file(old, document, "CheckEcho", "td")
    assert derive_reference("CheckEcho", parse_document(new, "task.md")) == derive_reference("CheckEcho", document)
    assert not lost_words(old, new)


def test_all_real_tasks_keep_their_prompts_and_their_prose(lab, data):
    shutil.rmtree(lab.root / "knowledge")
    shutil.copytree(data / "qdash/task-knowledge", lab.root / "knowledge", copy_function=shutil.copyfile)
    for folder in (lab.root / "knowledge", *(lab.root / "knowledge").rglob("*/")):
        folder.chmod(0o755)
    lab.commit()
    old = {path.parent: path.read_text("utf-8") for path in lab.root.glob("knowledge/*/*/index.md")}
    before = {folder.name: prompts(lab, folder.name) for folder in old}
    warnings = sum(len(task["warnings"]) for task in lab.json("knowledge", "check"))

    assert len(lab.json("knowledge", "convert")["tasks"]) == len(old) == 41

    lab.git("merge", "convert-knowledge")
    assert {folder.name: prompts(lab, folder.name) for folder in old} == before
    assert sum(len(task["warnings"]) for task in lab.json("knowledge", "check")) == warnings
    for folder, text in old.items():
        new = (folder / "task.md").read_text("utf-8")
        lines = (re.sub(r"^\s*- (\[\w+\] |(good_)?visual: )?", "", line).rstrip(".") for line in text.splitlines())
        assert [line for line in lines if not line.startswith("## ") and line not in new] == []
        assert not lost_words(text, new)
