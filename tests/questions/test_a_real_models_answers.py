"""The sample's runs hold a capable model's own replies, and the figures that the manual gives for `improve`."""

import re
import shutil
from pathlib import Path

import pytest

from qverdict.history import History
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.table import DIAGNOSIS
from qverdict.workspace.checkout import Workspace
from support.lab import Lab

PROJECT = Path(__file__).parents[2]


@pytest.fixture
def sample(tmp_path):
    lab = Lab(tmp_path / "sample")
    for name in ("knowledge", "runs", "task_results/simulated-16Q/CheckT1EF"):
        shutil.copytree(PROJECT / name, lab.root / name)
    shutil.copy(PROJECT / "qverdict.toml", lab.root)
    lab.git("init")
    lab.commit()
    return lab


def test_every_reply_is_read_as_it_was(sample):
    read = 0
    for run in History(Workspace(sample.root)).runs():
        reader, reference = questionnaire_of(run.plan.task), run.plan.knowledge.reference
        for answer in (answer for attempt in run.attempts for answer in attempt.answers):
            value = reader.read(answer.question, answer.reply.text, reference)
            assert value == answer.value, answer.reply.text
            if answer.question == DIAGNOSIS:
                assert value["status"] == re.match(r"Status: (\w+)", answer.reply.text)[1]
            read += 1
    assert read > 1000


@pytest.mark.parametrize("pair", [("bf870ee933b6", "be97924c5b9a"), ("aefd4c2e94f6", "d4f38567db41")])
def test_the_manuals_gain_is_what_compare_gives(sample, pair):
    compared = sample.json("compare", *pair)
    assert [compared["scores"][side]["status"]["right"] for side in "ab"] == [65, 78]
    assert compared["false_accepts"] == {"a": 10, "b": 0}
    assert "+17 points (95% CI +8 to +25)" in sample.run("compare", *pair).stdout
