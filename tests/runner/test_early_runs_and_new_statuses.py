import pytest
from PIL import Image, PngImagePlugin

from qverdict import figures
from qverdict.core.hashing import content_name
from qverdict.records.task_result import Figure
from support.lab import TASK_FILE, encoded, plot


@pytest.fixture
def planned_early(lab, monkeypatch):
    """Plans a run as the first release did: each file is sent as it is."""

    def unchecked(image, data, path):
        name = content_name(data, ".png")
        return figures.Picture(Figure(path, len(data), name, name, *image.size, figures.pixel_hash(image)), data)

    def plan(figure):
        lab.add_result(3, figure)
        with monkeypatch.context() as early:
            early.setattr(figures, "_picture", unchecked)
            lab.run("evaluate", "CheckT1", "--yes", "--plan-only", "--target", "3")

    return plan


def test_retry_sends_no_metadata_that_an_early_run_stored(lab, server, planned_early):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "someone")
    planned_early(plot(30, pnginfo=text))
    lab.run("retry", "latest", "--yes")
    assert {call.images[0] for call in server.calls} == {plot(30)}


def test_retry_sends_no_blank_image_that_an_early_run_stored(lab, server, planned_early):
    planned_early(encoded(Image.new("RGB", (90, 70), "white")))
    assert "holds a blank image" in lab.run("retry", "latest", "--yes", exit=1).output
    assert server.calls == []


def test_a_label_counts_in_a_trial_of_the_draft_that_adds_its_status(lab, server):
    lab.add_result(0, plot(50), label={"status": "BEATING"})
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "- No signal", "- Beating — two frequencies mix; wait.\n- No signal")
    server.script = lambda asked: "BEATING" if asked.about(0, "status") and "BEATING" in asked.text else None
    lab.run("try", "draft", "--yes")
    draft, shared = lab.json("runs")
    compared = lab.json("compare", shared["id"], draft["id"])
    assert (compared["fixed"], compared["false_accepts"]) == (1, {"a": 2, "b": 1})


def test_a_fitted_value_with_an_error_is_withheld_from_the_model(lab, server):
    lab.add_result(0, plot(50), message="T1 is 61.4", output_parameters={"t1": [61.4, 0.9]})
    lab.evaluate()
    assert not any("61.4" in call.text for call in server.calls)
