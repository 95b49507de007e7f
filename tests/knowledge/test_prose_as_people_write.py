"""Abbreviations, failures under headings, closing remarks, counts and unfinished merges."""

import pytest

from support.lab import TASK, TASK_FILE, TASK_TEXT
from support.readers import reference

LAST = "- No signal — the trace is flat; check the drive."


def failures(text):
    found = reference(f"# T\n## Common failures\n{text}\n")
    return {status.code: status.criterion for status in found.statuses[1:-1]}, found.guidance


@pytest.mark.parametrize(
    "criterion",
    [
        "T2 is 20 μs or more, e.g. 25 μs, cf. Fig. 2",
        "a slow decay, i.e. T1 is long vs. Q0, as in Ref. [3] and Eq. (4)",
        "one decay (no beats. They mean two tones) that ends at 0.1 a.u. (normalised)",
        "a drift of under 5 min",
    ],
)
def test_a_criterion_ends_with_its_sentence(criterion):
    text = TASK_TEXT.replace("one slow decay.", f"{criterion}. The rest is background.")
    assert reference(text).statuses[0].criterion == criterion


@pytest.mark.parametrize(
    ("written", "code", "criterion"),
    [
        ("### Short T1 (<20 μs)\n- Fast decay: over by 9 μs\n- Try later", "SHORT_T1", "over by 9 μs; Try later"),
        ("### Short T1\n- the decay is fast — clean, though\n- Flat tail", "SHORT_T1", "clean, though; Flat tail"),
        ("### Short T1\n- Looks like: fast\n- What to do: wait", "SHORT_T1", "Looks like: fast; What to do: wait"),
        ("### No signal\n\nThe trace is flat.", "NO_SIGNAL", "No signal — The trace is flat"),
        ("### 2. No signal\n\nIt is flat.\n\n- check the drive", "NO_SIGNAL", "It is flat.; check the drive"),
        ("### No signal\n#### Symptom\nFlat.\n#### Fix\nRetune.", "NO_SIGNAL", "Symptom: Flat.; Fix: Retune"),
        ("### Readout\n#### No signal\nFlat.", "NO_SIGNAL", "Flat.; listed under: Readout"),
        ("### Readout\n- No signal — flat", "NO_SIGNAL", "flat; listed under: Readout"),
        ("### Readout faults\n- No signal\n  - flat", "NO_SIGNAL", "flat; listed under: Readout faults"),
        ("### IF leakage\n\nA spike.", "IF_LEAKAGE", "A spike"),
        ("### Fit problems\n- the line misses most of the points", "FIT_PROBLEMS", "most of the points"),
        ("### No signal", "NO_SIGNAL", "No signal"),
    ],
)
@pytest.mark.parametrize("above", ["", "- Drift — slow\n\n"])
def test_a_sub_heading_is_a_failure_unless_it_groups_them(above, written, code, criterion):
    found, _ = failures(above + written)
    assert list(found) == ["DRIFT"] * bool(above) + [code]
    assert found[code].endswith(criterion)


@pytest.mark.parametrize(
    ("listed", "closing"),
    [
        (LAST, "Judge the fit before the value."),
        (LAST, "### Notes\n\nJudge the fit before the value."),
        (LAST, "### General advice\n\n- Judge the fit before the value."),
        ("### Drift\n\nSlow.\n\n### No signal\n\nFlat.", "If several of these apply, judge the fit before the value."),
    ],
)
def test_closing_text_is_about_all_the_failures(listed, closing):
    found, guidance = failures(f"{listed}\n\n{closing}")
    assert found == failures(listed)[0]
    assert guidance.endswith("the fit before the value.")


def test_where_each_failure_has_a_paragraph_the_last_keeps_its_own():
    found, guidance = failures("- Drift — slow.\n\nWait.\n\n- No signal — flat.\n\nRetune.")
    assert (found["NO_SIGNAL"], guidance) == ("No signal — flat. Retune", "")


def test_a_failure_that_is_only_a_paragraph_is_named(lab):
    lab.edit(TASK_FILE, LAST, f"{LAST}\n\n**Beating** — two tones.")
    assert "`Beating` gives no status" in lab.run("knowledge", "check").stdout
    lab.edit(TASK_FILE, "**Beating**", "- **Beating**")
    assert "BEATING" in lab.json("preview", "CheckT1")["statuses"]


@pytest.mark.parametrize(
    ("description", "kind"),
    [
        *((text, "float") for text in ("count rate (Hz)", "mean number of photons", "dark count (1/s)", "平均の個数")),
        *((text, "float") for text in ("number of flips per second", "a non-integer order", "number of periods shown")),
        *((text, "int") for text in ("number of peaks", "peak count (a.u.)", "number of periods (integer)")),
    ],
)
def test_only_a_plain_count_is_a_whole_number(description, kind):
    assert reference(TASK_TEXT.replace("lifetime (μs)", description)).parameters[0].type == kind


@pytest.mark.parametrize("path", [TASK_FILE, f"{TASK}/examples/1-good.md", "prompts/fit_reliability.j2"])
def test_a_file_with_conflict_markers_is_refused_before_any_call(lab, path):
    before = lab.read(path) if path.endswith(".md") else "Assessment: <one>\n"
    lab.write(path, f"{before}<<<<<<< HEAD\nOurs.\n=======\nTheirs.\n>>>>>>> draft\n")
    line = before.count("\n") + 1
    assert f"{path}:{line}: has a conflict marker" in lab.refused("evaluate", "CheckT1", "--yes")
    lab.write(path, f"{before}Ours.\n")
    lab.run("preview", "CheckT1")
