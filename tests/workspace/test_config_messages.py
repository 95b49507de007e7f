"""A mistake in a typed file is named with its cause and a cure that works."""

from typing import get_args

import msgspec
import pytest

from qverdict.core.errors import Refusal
from qverdict.core.validation import build
from qverdict.records.model_config import ModelConfig
from qverdict.workspace.config import Config, GitHubConfig


def test_a_model_with_no_name_is_told_what_to_add(lab):
    lab.configure(name=None)
    assert '`name` is missing. Add it: a name in quotes, such as "lab".' in lab.refused("runs")


@pytest.mark.parametrize("kind", [ModelConfig, Config, GitHubConfig])
def test_every_setting_says_what_it_must_be(kind):
    for field in msgspec.structs.fields(kind):
        with pytest.raises(Refusal) as refusal:
            build(kind, {field.name: object()}, "here")
        assert f"`{field.name}` must be {get_args(field.type)[-1].description}." in str(refusal.value)


@pytest.mark.parametrize(
    ("plain", "typed", "cause"),
    [
        ("name =", "name\u00a0=", "toml:3: is not valid TOML: column 5 holds the no-break space (U+00A0)"),
        ("name = ", "name =\u3000", "column 7 holds the ideographic space"),
        ("name =", "\u200bname =", "column 1 holds the zero width space"),
        ("name =", "name ＝", "fullwidth equals sign"),
        ('"lab"', "“lab”", "straight double quotes"),
        ('"m"', '"m\u00a0"', "the value of `model` holds the no-break space"),
        ('"m"', '"m"\ntokenizer = "C:\\Users\\t.json"', "Windows path with `/`"),
    ],
)
def test_a_character_that_cannot_be_seen_is_named(lab, plain, typed, cause):
    lab.configure("# Free\u00a0text “here”")
    lab.run("runs")
    lab.edit("qverdict.toml", plain, typed)
    assert cause in lab.refused("runs")


def test_it_is_named_in_json_too(lab):
    lab.edit("task_results/chip/CheckT1/r0/result.json", '"id": ', '"id":\u00a0')
    assert "column 7 holds the no-break space" in lab.refused("evaluate", "CheckT1", "--yes")
