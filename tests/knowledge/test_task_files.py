import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from support.lab import TASK, TASK_FILE, TASK_TEXT, plot
from support.readers import reference


def test_a_task_yields_its_reference_and_examples(lab):
    shown = lab.json("knowledge", "show", "CheckT1")
    assert shown["background"] == (
        "This is a CheckT1 experiment: Measures the lifetime. Population against delay. A good result: one slow decay."
    )
    assert [tuple(status.values()) for status in shown["statuses"]] == [
        ("SUCCESS", "one slow decay"),
        ("SHORT_T1", "Short T1 (<20 μs) — the decay ends early; measure again"),
        ("NO_SIGNAL", "No signal — the trace is flat; check the drive"),
        ("OTHER", "the result is not good, but none of the failures above describes its fault"),
    ]
    assert [(e["id"], e["status"], e["diagnosis"], e["parameters"]) for e in shown["examples"]] == [
        ("1-good", "SUCCESS", "About 1-good.", {"t1": 45}),
        ("2-short", "SHORT_T1", "About 2-short.", {}),
    ]
    assert shown["warnings"] == []
    assert "SHORT_T1" in lab.run("knowledge", "show", "CheckT1").stdout
    assert re.search(r"CheckT1 +one_qubit_coarse +4 +1 +2 +0", lab.run("knowledge", "list").stdout)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n- ", "\n* "),
        lambda text: text.replace("\n- ", "\n1. "),
        lambda text: text.replace("\n- ", "\n      + "),
        lambda text: text.replace("## Common failures", "COMMON FAILURES:\n---"),
        lambda text: text.replace("## ", "### "),
        lambda text: text.replace("No signal", "**No signal**").replace("slow", "_slow_").replace("- t1", "- `t1`"),
        lambda text: text.replace("ends early", "ends\nearly <!-- was: late -->"),
        lambda text: text.replace("- No signal", "```\n## Recovery\n- Code — not a failure\n```\n- No signal"),
        lambda text: text.replace("# CheckT1\n", "Draft of May\n\n# CheckT1 #\n\n![diagram](a.png)\n"),
        lambda text: text.replace("## ", "##\u00a0").replace("- ", "-\u3000"),
        lambda text: "\n\n" + text,
        lambda text: text.rpartition("---\n")[2],
    ],
)
def test_markdown_spelling_does_not_change_the_reference(respell):
    assert reference(respell(TASK_TEXT)) == reference(TASK_TEXT)


@pytest.mark.parametrize(
    ("bullet", "code", "criterion"),
    [
        ("Drift: slow — it wanders; wait", "DRIFT_SLOW", "Drift: slow — it wanders; wait"),
        ("Over/under-rotation: off by 5%.", "OVER_UNDER_ROTATION", "Over/under-rotation — off by 5%"),
        ("The trace is very noisy today", "THE_TRACE_IS_VERY", "The trace is very noisy today"),
        ("Bad fit — A*exp(-t/T1)*B misses $T_1\\;x$", "BAD_FIT", "Bad fit — A*exp(-t/T1)*B misses $T_1\\;x$"),
        ("Leakage to |2⟩ – <Z> is off", "LEAKAGE_TO_2", "Leakage to |2⟩ — <Z> is off"),
        ("ＴＬＳ結合：これは**重要**です。", "TLS", "ＴＬＳ結合 — これは重要です"),
        ("信号なし — 平坦", "FAILURE", "信号なし — 平坦"),
    ],
)
def test_a_bullet_becomes_a_status(bullet, code, criterion):
    status = reference(f"# T\n## Common failures\n- {bullet}\n").statuses[1]
    assert (status.code, status.criterion) == (code, criterion)


def test_parameter_types_and_units():
    bullets = "- a: is it flat (bool)\n- b: number of peaks\n- c: width in MHz\n- d: time (FWHM) [µs]"
    parameters = reference(f"# T\n## Parameters to extract\n{bullets}").parameters
    assert [(p.type, p.unit) for p in parameters] == [
        ("true | false", None),
        ("int", None),
        ("float", "MHz"),
        ("float", "µs"),
    ]


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (
            "task.md",
            "- No signal —",
            "- Short T1 — again\n- No signal —",
            "task.md:22: `Short T1` repeats the code SHORT_T1",
        ),
        ("task.md", "- No signal —", "- ??? — odd\n- No signal —", "task.md:22: the title `???` yields no code"),
        ("task.md", "## Expected plot", "## Expected plots", "task.md:11: there is no `## Expected plot` section"),
        ("task.md", "## Recovery", "## Recovry", "task.md:28: the section `Recovry` is unknown"),
        ("task.md", "- No signal", "```\nT1 < 5\n```\n- No signal", "task.md:22: this code block is part of no"),
        ("task.md", "- t1:", "- life time:", "task.md:26: `life time` is not a parameter name"),
        ("task.md", "- t1:", "t1:", "task.md:26: this section has no bullets"),
        ("task.md", "  NO_SIGNAL:", "  NO_SIGNL:", "task.md:8: NO_SIGNL is not a status"),
        ("task.md", "# CheckT1", "# CheckT2", "task.md:11: the title `CheckT2` differs"),
        ("examples/2-short.md", "SHORT_T1", "LONG_T1", "2-short.md:2: LONG_T1 is not a status"),
        ("examples/2-short.md", "anomalous", "odd", "2-short.md:3: `outcome: odd` is unknown"),
        ("examples/2-short.md", "outcome:", "fit: no\noutcome:", "2-short.md:3: `fit: no` is unknown"),
        ("examples/2-short.md", "(2-short.png)", "(../../../x.png)", "2-short.md:8: the figure ../../../x.png is not"),
        ("examples/2-short.md", "(2-short.png)", "(gone.png)", "2-short.md:1: the example has no figure"),
    ],
)
def test_whatever_is_dropped_gets_a_warning_with_its_line(lab, path, old, new, expected):
    lab.edit(f"{TASK}/{path}", old, new)
    assert expected in lab.run("knowledge", "check").stdout
    assert any(expected in warning for warning in lab.json("preview", "CheckT1")["warnings"])
    lab.run("knowledge", "check", "--strict", exit=1)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"---\nname: [\n---\n# T", "task.md:3: is not valid YAML"),
        (b"---\nname: a\n# T", "task.md:1: the front matter never ends"),
        (b"---\nname: a\nname: b\n---\n", "task.md:3: `name` is given twice"),
        (b"---\nnext_actions: {SUCCESS: {action: go}}\n---\n", "`action` must be continue"),
        (b"---\na: &a [*a]\n---\n", "over the limit"),
        (
            b"---\na: &a [1,1,1]\n"
            + b"".join(b"%c: &%c [*%c,*%c,*%c]\n" % (c + 1, c + 1, c, c, c) for c in range(97, 120))
            + b"---\n",
            "over the limit",
        ),
        ("# T\n信号".encode("shift_jis"), "task.md:2: is not UTF-8"),
        (b"x" * 1_100_000, "over the limit of 1 MB"),
        (b"> " * 500 + b"deep", "past the limit of 20 levels"),
    ],
    ids=range(9),
)
def test_an_unreadable_task_is_named_before_any_call(lab, content, expected):
    lab.write(TASK_FILE, content)
    assert expected in lab.refused("evaluate", "CheckT1", "--yes")
    assert expected in lab.run("knowledge", "check", exit=1).stdout


def test_the_second_generation_has_bullets_for_front_matter(lab):
    (lab.root / TASK_FILE).unlink()
    lab.write(f"{TASK}/index.md", TASK_TEXT.rpartition("---\n")[2])
    labels = '- Status: no signal\n- outcome: Apparatus\n- fit_quality: poor\n- parameters: {"t1": null}\n- qid: 010'
    lab.write(f"{TASK}/examples/3-flat.md", f"# Flat\n\n{labels}\n\nSeen in May.\n\n## Diagnosis\n\nNothing there.\n")
    lab.write(f"{TASK}/examples/figures/3-flat.PNG", plot(1))
    shown = lab.json("knowledge", "show", "CheckT1")
    example = shown["examples"][2]
    assert (example["status"], example["outcome"], example["fit"]) == ("NO_SIGNAL", "apparatus", "unreliable")
    assert (example["diagnosis"], example["parameters"], shown["warnings"]) == ("Nothing there.", {"t1": None}, [])


def test_yaml_values_stay_as_typed(lab):
    lab.add_example("3", "NO_SIGNAL", plot(1), parameters="{a: 010, b: 1e-6, c: no, d: 12:30, e: true, f: null}")
    parameters = lab.json("knowledge", "show", "CheckT1")["examples"][2]["parameters"]
    assert parameters == {"a": 10, "b": 1e-6, "c": "no", "d": "12:30", "e": True, "f": None}


def test_the_version_covers_the_examples(lab):
    before = lab.json("preview", "CheckT1")["version"]
    lab.write(f"{TASK}/examples/2-short.png", plot(7))
    assert lab.json("preview", "CheckT1")["version"] != before


def test_qdash_tasks_yield_their_failure_statuses(lab, data):
    shutil.rmtree(lab.root / "knowledge")
    shutil.copytree(data / "qdash/task-knowledge", lab.root / "knowledge", copy_function=shutil.copyfile)
    tasks = {task["task"]: task for task in lab.json("knowledge", "check")}
    assert len(tasks) == 41
    assert tasks["CheckT1"]["statuses"] == [
        "SUCCESS",
        "SHORT_T1",
        "NON_EXPONENTIAL_DECAY",
        "LARGE_SCATTER_BETWEEN_QUBITS",
        "OTHER",
    ]
    assert tasks["CheckRamsey"]["parameters"] == ["ramsey_frequency", "qubit_frequency", "t2_star"]
    assert tasks["DumpBox"]["parameters"] == []
    for path in (lab.root / "knowledge").glob("*/*/index.md"):
        task = tasks[path.parent.name]
        assert len(task["statuses"]) - 2 == len(re.findall(r"^- \[\w+\] ", path.read_text("utf-8"), re.M))
    assert [name for name, task in tasks.items() if task["warnings"]] == ["CheckT1", "CheckT2Echo"]
    assert (
        "- SHORT_T1: Short T1 (<20 μs) — rapid decay, curve flattens"
        in lab.json("preview", "CheckT1")["prompts"]["calibration_diagnosis"]
    )


PIECES = [
    "\n",
    "\n\n",
    "- ",
    "  ",
    "# ",
    "## Common failures\n",
    "## Output parameters\n",
    "---\n",
    " — ",
    ": ",
    "*",
    "`",
    "$",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=30))
def test_any_text_gives_unique_codes_with_success_first_or_is_refused(pieces):
    try:
        codes = reference("".join(pieces)).codes
    except Refusal as refusal:
        codes = ["SUCCESS"] if str(refusal).startswith("task.md") else []
    assert codes[0] == "SUCCESS"
    assert len(set(codes)) == len(codes)
    assert all(re.fullmatch("[A-Z0-9]+(_[A-Z0-9]+)*", code) for code in codes)
