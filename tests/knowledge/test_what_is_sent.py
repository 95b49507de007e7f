"""All that a task file says of its plot and its failures reaches the model, and the rest is named."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.knowledge.conversion import as_task_file
from qverdict.knowledge.documents import parse_document
from support.lab import TASK, TASK_FILE, TASK_TEXT, plot
from support.readers import reference

STATUS = "calibration_diagnosis"
NO_SIGNAL = "- No signal — the trace is flat; check the drive."
OLDER = """\
# CheckT1

Measures the lifetime.

## What it measures

How long energy stays.

## Physical principle

Theory for people.

## Expected result

One decay.

A second paragraph.

- x_axis: Delay (μs)
- good_visual: smooth; low residuals

| Chip | Least T1 |
|---|---|
| A | 45 μs |

## Output parameters

- t1: lifetime (μs)

## Common failure patterns

Judge the fit before the value.

### Decay faults

- [critical] Short T1 (<20 μs)
  - cause: a defect
  - visual: fast; it flattens early
    - by 3 μs at worst
  - next: wait an hour

  Seen after a warm-up.
- [info] Drift: slow
"""


def failures(bullets):
    return reference(f"# T\n## Common failures\n{bullets}\n").statuses[1:-1]


def codes(bullets):
    return [status.code for status in failures(bullets)]


@pytest.mark.parametrize("older", [False, True])
def test_a_moved_threshold_is_tested_by_the_status_question_alone(lab, server, older):
    path = f"{TASK}/index.md" if older else TASK_FILE
    if older:
        (lab.root / TASK_FILE).unlink()
        lab.write(path, OLDER)
    lab.configure(revision="1")
    lab.commit()
    lab.evaluate()
    assert {call.question for call in server.take() if "<20 μs" in call.text} == {"status"}
    with lab.branch():
        lab.edit(path, "<20 μs", "<35 μs")
    assert "Not tested" not in lab.run("try", "draft", "--yes").output
    assert [(call.question, "Short T1 (<35 μs)" in call.text) for call in server.calls] == [("status", True)] * 3


def test_every_part_of_an_older_task_is_sent_and_survives_conversion():
    found = reference(OLDER)
    assert found.background == (
        "This is a CheckT1 experiment: Measures the lifetime.\nWhat it measures:\n"
        "How long energy stays. One decay. A good result: smooth; low residuals. A second paragraph.\n"
        "- x_axis: Delay (μs)\n| Chip | Least T1 |\n| A | 45 μs |"
    )
    assert found.guidance == "Judge the fit before the value."
    assert [(status.code, status.criterion) for status in found.statuses[:-1]] == [
        ("SUCCESS", "smooth; low residuals"),
        (
            "SHORT_T1",
            "Short T1 (<20 μs) — fast; it flattens early; severity: critical; cause: a defect; by 3 μs at worst; "
            "next: wait an hour Seen after a warm-up.; listed under: Decay faults",
        ),
        ("DRIFT_SLOW", "Drift: slow — severity: info; listed under: Decay faults"),
    ]
    assert reference(as_task_file(OLDER, parse_document(OLDER, "index.md"), "CheckT1", "td")) == found


@pytest.mark.parametrize("place", ["Measures the lifetime.", "A good result: one slow decay."])
@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("\n\nThe floor is near 0.05.", " The floor is near 0.05."),
        ("\n\n1. High at first\n   - above 0.9", "\n- High at first\n  - above 0.9"),
        ("\n\n| State | Level |\n|:--|--:|\n| |1⟩ | **0.9** |", "\n| State | Level |\n| |1⟩ | 0.9 |"),
        ("\n\n### On chip B\n\nTwice as long.", "\nOn chip B:\nTwice as long."),
        ("\n\n**Tips**\n\nLook at the tail.", " Tips Look at the tail."),
        ("\n\n$$\nP = e^{-t/T_1}\n$$", " $$P = e^{-t/T_1}$$"),
        ("\n\n```\nP = exp(-t/T1)\n```", "\nP = exp(-t/T1)"),
        ("\n\n> Mind the axis.", " Mind the axis."),
        (" It is\n> 20 μs.", " It is > 20 μs."),
    ],
)
def test_all_text_of_the_introduction_and_expected_plot_is_sent(place, written, sent):
    found, plain = reference(TASK_TEXT.replace(place, place + written)), reference(TASK_TEXT)
    assert place + sent in found.background
    assert found.statuses == plain.statuses


@pytest.mark.parametrize(
    "written", ["\n\nA good result:\n\n- one decay.\n- a floor", "\n\n### A good result\n\none decay\n\na floor"]
)
def test_a_good_result_can_be_a_list_or_a_sub_heading(written):
    found = reference(TASK_TEXT.replace(" A good result: one slow decay.", written))
    assert found.statuses[0].criterion == "one decay; a floor"


@pytest.mark.parametrize(
    ("written", "criterion"),
    [
        (
            "- Short — the sweep is short; it looks straight; widen it",
            "the sweep is short; it looks straight; widen it",
        ),
        ("- Short — fast\n  - Threshold: 20 μs\n  - even on chip B", "fast; Threshold: 20 μs; even on chip B"),
        ("- Short\n  - 原因：欠陥\n  - visual: fast", "fast; 原因：欠陥"),
        ("- Short — fast.\n\n  Worse when warm.", "fast. Worse when warm"),
        ("- Short — under:\n\n  | Chip | T1 |\n  |--|--|\n  | A | 9 |", "under:; | Chip | T1 |; | A | 9 |"),
        ("- Short — fast\n  ```\n  t1 < 20\n  ```", "fast; t1 < 20"),
        ("### Short\n\nIt is fast.", "It is fast"),
        ("### Short\n- visual: fast\n- cause: a defect", "fast; cause: a defect"),
    ],
)
def test_every_clause_of_a_failure_is_in_its_criterion(written, criterion):
    assert [(status.code, status.criterion) for status in failures(written)] == [("SHORT", f"Short — {criterion}")]


def test_a_sub_heading_may_repeat_its_sections_name():
    found = reference("# T\n## Expected plot\n### Expected plot (chip B)\nSlow.\n### Chip C\nFast.")
    assert found.background.endswith("Expected plot (chip B):\nSlow.\nChip C:\nFast.")


def test_text_about_all_the_failures_reaches_only_the_status_question(lab):
    before = lab.json("preview", "CheckT1")["prompts"]
    lab.edit(TASK_FILE, "- Short T1", "Chip B may be as low as 12 μs.\n\n- Short T1")
    after = lab.json("preview", "CheckT1")["prompts"]
    assert [question for question in before if before[question] != after[question]] == [STATUS]
    assert "Chip B may be as low as 12 μs." in after[STATUS]
    assert "Chip B may be" in lab.run("knowledge", "show", "CheckT1").stdout


@pytest.mark.parametrize(
    "bullet",
    [
        "Short T1 (<20 μs) — fast; next: wait",
        "Short T1 (limit: 10 - 20 μs) — fast",
        "Short T1 — 20 μs or less",
        "Non-exponential decay — the fit A - B is poor in the tail: look there",
        "短い寿命 — 速い",
    ],
)
@pytest.mark.parametrize("hyphen", [" - ", " − ", "－"])
def test_a_hyphen_parts_a_title_as_a_dash_does(bullet, hyphen):
    assert failures(f"- {bullet.replace(' — ', hyphen)}") == failures(f"- {bullet}")


@pytest.mark.parametrize("bold", [r"**\1**", r"__\1:__", r"**\1**:", r"<b>\1</b>"])
@pytest.mark.parametrize("text", [TASK_TEXT, re.sub(r"\n\n(?=#)|(?<=plot)\n(?=\n)", "\n", TASK_TEXT), OLDER])
def test_bold_lines_are_headings(bold, text):
    assert reference(re.sub("(?m)^## (.*)", bold, text)) == reference(text)


def test_a_file_in_a_word_processors_style_has_no_warning(lab):
    before = lab.json("preview", "CheckT1")
    lab.write(TASK_FILE, re.sub("(?m)^##? (.*)", r"**\1**", TASK_TEXT).replace(" — ", " - ").replace("t1: ", "t1 - "))
    after = lab.json("preview", "CheckT1")
    assert (after["prompts"], after["warnings"]) == (before["prompts"], [])


def test_a_bold_word_inside_a_section_does_not_end_it():
    assert reference(TASK_TEXT.replace(NO_SIGNAL, f"\n**Recovery**\n\n{NO_SIGNAL}")).codes == reference(TASK_TEXT).codes


@pytest.mark.parametrize(
    ("bullets", "expected"),
    [
        ("- T1 - T2 mismatch: far apart", ["T1_T2_MISMATCH"]),
        ("- T1 - T2 mismatch — far apart", ["T1_T2_MISMATCH"]),
        ("- Short T1 (limit: 20 μs): A - B is small", ["SHORT_T1_LIMIT"]),
        ("- Decay — any\n  - Short T1 — fast\n  - Beating: two tones", ["DECAY", "SHORT_T1", "BEATING"]),
        ("- Drift — slow\n- >5% leakage — high", ["DRIFT", "5_LEAKAGE"]),
        ("- Threshold: set too low", ["THRESHOLD"]),
        ("- 信号なし — 平坦\n- Drift — slow", ["FAILURE", "DRIFT"]),
    ],
)
def test_codes_that_labels_may_rest_on_stay(bullets, expected):
    assert codes(bullets) == expected


def test_japanese_titles_each_get_a_status_that_neither_order_nor_a_threshold_moves(lab, server):
    flat, noisy = "- 信号なし — 平坦", "- 雑音が大きい（>5%）— ばらつく"
    first, second = codes(f"{flat}\n{noisy}")
    assert codes(f"- うなり — 節がある\n{noisy.replace('5', '9')}\n{flat}")[1:] == [second, first]
    assert codes(f"- 信号なし (FAILURE) — 平坦\n{noisy}\n- うなり — 節")[:2] == ["FAILURE", second]
    lab.edit(TASK_FILE, NO_SIGNAL, f"{NO_SIGNAL}\n{flat}\n{noisy}")
    server.script = lambda asked: f"Status: {second}" if f"- {second}: 雑音が大きい（>5%）" in asked.text else None
    assert {evaluation["status"] for evaluation in lab.evaluate()["evaluations"]} == {second}
    lab.run("knowledge", "check", "--strict")


def test_a_repeated_code_loses_no_text():
    first, second = failures("- T2 << T1 — low\n- T2 > T1 — high\n- T2 << T1 (again) — lower")
    assert (first.code, first.criterion) == ("T2_T1", "T2 << T1 — low; or: T2 << T1 (again) — lower")
    assert re.fullmatch("T2_T1_[0-9A-F]{4}", second.code)
    assert "false" not in reference("# T\n## Common failures\n- Success (false) — a bad fit").statuses[0].criterion


def test_every_task_ends_with_other_once(lab, server):
    lab.add_result(0, plot(9), id="new", task="CheckNew")
    assert lab.json("preview", "CheckNew")["statuses"][-2:] == ["ANOMALOUS", "OTHER"]
    lab.edit(TASK_FILE, "- Short T1", "- Other — call the lab\n- Short T1")
    lab.edit(TASK_FILE, "  SUCCESS:", "  OTHER: {action: retry}\n  SUCCESS:")
    previewed = lab.json("preview", "CheckT1")
    assert (previewed["statuses"], previewed["warnings"]) == (["SUCCESS", "SHORT_T1", "NO_SIGNAL", "OTHER"], [])
    assert "- OTHER: Other — call the lab; or: the result is not good" in previewed["prompts"][STATUS]


def test_other_is_an_answer_a_label_and_an_example(lab, server):
    server.script = lambda asked: "Status: OTHER\nNotes: Two steps." if asked.about(0, "status") else None
    assert lab.evaluate()["evaluations"][0]["status"] == "OTHER"
    lab.run("disagree", "latest", "Q01", "--category", "other", "--status", "other")
    branch = lab.json("knowledge", "promote", "latest", "Q01")["branch"]
    shown = lab.json("knowledge", "show", "CheckT1", "--draft", branch)
    assert ("OTHER" in [example["status"] for example in shown["examples"]], shown["warnings"]) == (True, [])


def test_what_is_not_sent_is_named_and_is_no_warning(lab):
    lab.edit(TASK_FILE, "# CheckT1\n", "Draft of May\n\n# CheckT1\n\n![](a.png)\n\n```mermaid\ngantt\n```\n")
    lab.edit(TASK_FILE, "- t1:", "Read with care.\n\n- t1:")
    lab.write(f"{TASK}/notes.md", "Mine.")
    lab.edit(f"{TASK}/examples/1-good.md", "About 1-good.", "Aside.\n\n## Diagnosis\n\nClean.")
    expected = [
        f"{TASK_FILE}: `next_actions` (line 6), the text above the title (line 11), an image (line 15), "
        "a diagram (line 17), the text above the parameters (line 34), Recovery (line 38)",
        f"{TASK}/notes.md: the whole file",
        f"{TASK}/examples/1-good.md: the text outside Diagnosis (line 10)",
    ]
    assert lab.json("preview", "CheckT1")["not_sent"] == lab.json("knowledge", "check")[0]["not_sent"] == expected
    for command in (("preview", "CheckT1"), ("knowledge", "check", "--strict")):
        assert f"Not sent: {expected[0]}\n" in lab.run(*command).stdout


def test_what_a_template_leaves_out_is_named(lab):
    lab.edit(TASK_FILE, "- Short T1", "Look twice.\n\n- Short T1")
    lab.write(f"prompts/{STATUS}.j2", "{{ background }}{% for s in statuses %}{{ s.criterion }}{% endfor %}")
    assert "leaves out the guidance above the failures of CheckT1" in lab.run("knowledge", "check").stdout
    lab.edit(f"prompts/{STATUS}.j2", "{{ background }}", "{{ background }}{{ guidance }}")
    assert "leaves out" not in lab.run("knowledge", "check").stdout


SHAPES = [
    "\n- {} — {}; {}",
    "\n- {} - {}: {}",
    "\n- {} (<{}): {}",
    "\n  - {} {} {}",
    "\n  - visual: {}; {} {}",
    "\n  - visual: {}\n    - cause: {} {}",
    "\n- [info] {} {} {}",
    "\n- Same — {} {} {}",
    "\n- Other — {} {} {}",
    "\n- 信号 — {} {} {}",
    "\n\n{} {}\n{}\n",
    "\n\n### {} {} {}\n",
    "\n\n**{} {} {}**\n",
    "\n\n| {} | {} |\n|---|---|\n| {} | |\n",
]


@given(
    st.lists(st.sampled_from(SHAPES), max_size=8),
    st.sampled_from(["Expected plot", "Common failures", "Expected result", "Common failure patterns"]),
)
def test_no_word_under_the_plot_or_the_failures_is_lost(shapes, heading):
    words = [f"w{number}x" for number in range(3 * len(shapes))]
    found = reference(f"# T\n\n## {heading}\n" + "".join(shapes).format(*words))
    sent = " ".join([found.background, found.guidance, *(status.criterion for status in found.statuses)])
    assert [word for word in words if word not in sent] == []
    assert found.codes.index("OTHER") == len(found.codes) - 1
