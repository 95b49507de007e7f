import json
import sys

import pytest
from PIL import Image

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.typed_yaml import parse_table
from qverdict.history import History
from qverdict.questions.prompts import Templates
from qverdict.questions.table import FIT
from qverdict.records.verdict import CommentSource
from qverdict.verdicts.comment_syntax import commands_in
from qverdict.verdicts.reconciliation import Comment, reconcile
from qverdict.workspace.checkout import Workspace
from support.lab import TASK_FILE, TASK_TEXT, encoded, plot
from support.qcaleval_copy import row, write_parquet


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "runs past the limit"),
        ("{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(60) }}", "runs past the limit"),
        ("{{ [1] | slice(9999999999) | max }}", "runs past the limit"),
        (
            "{% set s = namespace(a=task) %}{% for _ in range(25) %}{% set s.a = s.a ~ s.a %}{% endfor %}",
            "a value over",
        ),
        ("{% set a = [task] %}" + "{% set a = a + a %}" * 22, "a value over"),
    ],
)
def test_a_template_that_prints_nothing_is_still_stopped(monkeypatch, template, expected):
    if "runs past" in expected:
        monkeypatch.setattr(limits, "TEMPLATE_SECONDS", 0.1)
    tracer = sys.gettrace()
    with pytest.raises(Refusal, match=f"prompts/{FIT}.j2: .*{expected}"):
        Templates({f"{FIT}.j2": template}).render(FIT, {"task": "CheckT1"})
    assert sys.gettrace() is tracer


def test_too_many_targets_are_refused_with_a_way_to_split_them(lab, monkeypatch):
    monkeypatch.setattr(limits, "TARGETS_PER_RUN", 2)
    assert "over the limit of 2 for a run. Split them" in lab.refused("evaluate", "CheckT1", "--yes")
    assert lab.evaluate("--exclude", "Q0")["totals"]["targets"] == 2


def test_overlong_markdown_is_refused(lab):
    lab.write(TASK_FILE, TASK_TEXT + "[" * limits.MARKDOWN_CHARACTERS)
    assert "task.md: is over the limit of 100,000 characters" in lab.refused("evaluate", "CheckT1", "--yes")


def test_yaml_is_not_read_past_its_limit(monkeypatch):
    monkeypatch.setattr(limits, "YAML_NODES", 100)
    with pytest.raises(Refusal, match="over the limit"):
        parse_table("a:\n" + "- 1\n" * 200 + "never: [reached", "topology.yaml")


def test_a_long_text_counts_at_each_use_of_its_alias():
    with pytest.raises(Refusal, match="1 MB, aliases counted"):
        parse_table(f"a: &a {'x' * 20_000}\nb: [{'*a,' * 60}]", "task.md")


def test_an_overlong_comment_is_pointed_out_and_not_read(lab):
    longest = "/agree Q1\n".ljust(limits.COMMENT_CHARACTERS, "x")
    assert (len(commands_in(longest)), commands_in(longest + "x")) == (1, [])
    comment = Comment(CommentSource(pull=1, kind="comment", id=1), "someone", longest + "x", None, None)
    (mistake,) = reconcile(History(Workspace(lab.root)), 1, [], [comment], lambda author: True).mistakes
    assert (mistake.line, mistake.reason) == (
        "/agree Q1",
        "The comment is over the limit of 65,536 characters. Split it.",
    )


def test_a_transparent_few_shot_image_too_large_to_store_is_still_sent(lab, server, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "STORED_FIGURE_BYTES", 10)
    transparent, on_white = Image.new("RGBA", (60, 40)), Image.new("RGB", (60, 40), "white")
    for image in (transparent, on_white):
        image.paste("black", (0, 20, 60, 22))
    clear = {"bytes": encoded(transparent), "path": None}
    write_parquet(
        tmp_path / "copy/test-00000-of-00001.parquet",
        [row("fringes"), row("jumps") | {"images": [clear], "image_ids": ["clear"]}],
    )
    fewshot = {"source_id": "fringes", "image_ids": ["clear", "fringes0", "fringes0", "fringes0"]}
    prompts = {"q3_prompt": "Like <image> is <image>", "q5_prompt": "<image>5", "q6_prompt": "<image>6"}
    write_parquet(tmp_path / "copy/fewshot-00000-of-00001.parquet", [fewshot | prompts])
    lab.run("import", "qcaleval", tmp_path / "copy")
    server.script = lambda asked: json.dumps({"f": 2})
    run = lab.json("evaluate", "QCalEval", "--yes", "--examples", "in-context")
    assert run["totals"]["complete"] == 1
    white = encoded(on_white, compress_level=3)
    assert [call.images[0] for call in server.calls if "Like" in call.text] == [white]


def test_too_many_answers_are_refused(lab, monkeypatch):
    monkeypatch.setattr(limits, "ANSWERS_PER_RUN", 35)
    assert "36 answers about CheckT1 are over" in lab.refused("evaluate", "CheckT1", "--yes", "--repeats", "2")


def test_a_result_with_too_many_keys_is_refused(lab):
    lab.add_result(0, plot(5), **{f"key{number}": 0 for number in range(limits.TABLE_KEYS)})
    assert "result.json: has more than the limit of 1,000 keys" in lab.refused("evaluate", "CheckT1", "--yes")


def test_an_endless_number_in_the_settings_is_refused(lab):
    lab.write("qverdict.toml", f"default_model = {'9' * 19_000}")
    assert "qverdict.toml: is not valid TOML" in lab.refused("runs")


@pytest.mark.parametrize(("limit", "expected"), [("TASK_PIXELS", "pixels in all"), ("TASK_MARKDOWN_BYTES", "the text")])
def test_a_tasks_examples_have_limits_in_all(lab, monkeypatch, limit, expected):
    folder = TASK_FILE.removesuffix("task.md")
    lab.write(f"{folder}examples/a.md", "---\nstatus: SUCCESS\noutcome: expected\n---\n![](a.png)")
    lab.write(f"{folder}examples/a.png", plot(9))
    monkeypatch.setattr(limits, limit, 10)
    assert expected in lab.refused("evaluate", "CheckT1", "--yes")


def test_a_flood_of_warnings_is_counted(lab):
    lab.write(TASK_FILE, TASK_TEXT + "".join(f"\n## Unknown {number}\nText.\n" for number in range(500)))
    output = lab.run("knowledge", "check").output
    assert (output.count("Unknown"), "450 more warnings" in output) == (50, True)
