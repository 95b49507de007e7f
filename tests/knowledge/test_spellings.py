"""Markdown, YAML and JSON as people and their tools write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.targets import Target
from qverdict.core.typed_yaml import parse_table
from qverdict.results.result_folders import parse_result
from support.lab import TASK, TASK_FILE, TASK_TEXT, plot, target_in
from support.readers import MINIMAL, reference

SPELLINGS = {
    "## Common failures": [
        "## **Common failures**",
        "## 2. Common failures",
        "## ⚠️ Common failures {#failures}",
        "## Common failures（よくある失敗）",
        "## Ｃｏｍｍｏｎ failures\u200b",
        '## <a name="failures"></a>Common failures',
        "<h2>Common failures</h2>\n",
        "## Common failures\n<details>\n<summary>More</summary>",
    ],
    "- No": ["-No", "• No", "・No", "– No", "\\- No", "- [x] No", "1) No", "- ### No", "- <!-- new -->No", "> - No"],
    "signal — ": ["signal—", "signal -- ", "signal ― ", "signal &mdash; ", "<b>signal</b>: ", "[signal](a.md) — "],
    "is flat": ["is ~~steep~~ flat", "is<br>flat", "is\\\nflat", "is <em>flat</em>", "is ***flat***"],
    "Measures the lifetime.": ['<p align="center"><img src="a.png"></p>\n\n<p>Measures the lifetime.</p>'],
    "- t1:": ["- **t1:**", "- ｔ１：", "-t1:"],
}


@pytest.mark.parametrize(("plain", "spelled"), [(plain, one) for plain in SPELLINGS for one in SPELLINGS[plain]])
def test_a_spelling_gives_the_plain_files_reference(plain, spelled):
    assert plain in TASK_TEXT
    assert reference((TASK_TEXT + "\n</details>").replace(plain, spelled)) == reference(TASK_TEXT)


@pytest.mark.parametrize("physics", ["that <p> and <a> stay at <I>", "x**2 + y**2", "about ~5 to ~9", "-X gates"])
def test_physics_is_not_markup(physics):
    assert reference(f"# T\n\nIt shows\n{physics}").background.endswith(f"It shows {physics}")


JAPANESE = """\
# CheckT1

励起状態の寿命を
測定する。

## Expected plot

遅延に対する占有率。A good result：**「単一」**の指数減衰。

## Common failures

・短い寿命（Short T1）――減衰が**速い**；再測定する。
・No signal（信号なし）：平坦である。

## Parameters to extract

- t1：寿命（単位：μs）
- f：周波数【GHz】
- peaks：ピークの個数
- flat：真偽値
"""


def test_japanese_knowledge_reaches_the_model_as_written(lab, server):
    lab.write(TASK_FILE, JAPANESE)
    found = reference(JAPANESE)
    assert [(status.code, status.criterion) for status in found.statuses] == [
        ("SUCCESS", "「単一」の指数減衰"),
        ("SHORT_T1", "短い寿命（Short T1） — 減衰が速い；再測定する"),
        ("NO_SIGNAL", "No signal（信号なし） — 平坦である"),
        ("OTHER", "the result is not good, but none of the failures above describes its fault"),
    ]
    assert [(parameter.type, parameter.unit) for parameter in found.parameters] == [
        ("float", "μs"),
        ("float", "GHz"),
        ("int", None),
        ("true | false", None),
    ]
    assert lab.json("preview", "CheckT1")["warnings"] == []
    assert "励起状態の寿命を測定する。" in lab.json("preview", "CheckT1")["prompts"]["fit_reliability"]


@pytest.mark.parametrize(
    "link", ["![](De\u0301cay 図.PNG)", "![](Décay%20図.png)", '<img width="300" src="Décay 図.PNG">']
)
def test_an_example_finds_its_figure_however_it_is_linked(lab, link):
    lab.write(f"{TASK}/examples/Décay 図.PNG", plot(2))
    lab.write(f"{TASK}/examples/3 平坦.MD", f"---\nstatus: NO_SIGNAL\noutcome: apparatus\n---\n{link}\n\n平坦。")
    shown = lab.json("knowledge", "show", "CheckT1")
    assert (shown["examples"][2]["id"], shown["examples"][2]["diagnosis"], shown["warnings"]) == (
        "3 平坦",
        "平坦。",
        [],
    )


def test_a_failed_fit_is_undetermined_in_every_spelling(lab):
    lab.add_example("3", "NO_SIGNAL", plot(1), parameters="{a: .nan, b: NaN, c: -.inf, d: .5}")
    shown = lab.json("knowledge", "show", "CheckT1")
    assert shown["examples"][2]["parameters"] == {"a": None, "b": None, "c": None, "d": 0.5}
    fitted = {"a": float("nan"), "b": {"value": "NaN"}, "c": "-inf", "d": {"value": float("inf")}}
    result = parse_result(json.dumps({**MINIMAL, "output_parameters": fitted}), "result.json")
    assert {str(quantity) for quantity in result.fitted.values()} == {"undetermined"}


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("{action: retry, overrides: {shots: nan}}", "`overrides` must be `name: number` pairs"),
        ("{<<: {action: retry}}", "task.md:7: `<<` merges are not read"),
        ('{action: retry, note: "\\ud800"}', "escape in the YAML is no character"),
        ('{action: retry, note: "\\U99999999"}', "escape in the YAML is no character"),
    ],
)
def test_yaml_that_would_be_misread_is_refused(lab, action, expected):
    lab.edit(TASK_FILE, "{action: continue}", action)
    assert expected in lab.refused("evaluate", "CheckT1", "--yes")


def test_an_emoji_escaped_as_json_does_it_is_one_character():
    assert parse_table(f"note: {json.dumps('冷 🧊')}", "a.yaml").values == {"note": "冷 🧊"}


@given(st.lists(st.sampled_from(["q", "Ｑ", "0", "4", "-", " ", "_", "plot:"]) | st.text(max_size=2), min_size=1))
def test_a_stored_target_and_its_label_read_back_as_that_target(pieces):
    typed = "".join(pieces) or "0"
    for target in filter(None, (Target.parse(typed) or Target.of_plot(typed), target_in(typed))):
        assert Target.parse(target.key) == Target.parse(target.label) == target
