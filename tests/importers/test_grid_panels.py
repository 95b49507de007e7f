"""A figure of many qubits is cut up only where each panel is known for certain."""

import io

import pytest
from PIL import Image

from qverdict.importers.labs import grid_panels
from support.lab_folders import imported, node

Figure = pytest.importorskip("matplotlib.figure").Figure

COLOURS = {"qA1": "#ff0000", "qA3": "#00ff00", "qA8": "#0000ff", "qB1": "#ff00ff"}
PLACES = {"qA1": (1, 0), "qA3": (2, 0), "qA8": (1, 1), "qB1": (2, 1)}


def grid(rows, title="{}", failed=None, **options):
    figure = Figure(figsize=(7, 5), layout="tight")
    figure.suptitle("T1 against the idle time")
    for names, row in zip(rows, figure.subplots(len(rows), len(rows[0]), squeeze=False, **options), strict=True):
        for name, axes in zip(names, row, strict=True):
            if name:
                axes.plot([0, 1, 2], [3, 1, 0], color=COLOURS[name], linewidth=4)
                axes.set(xlabel="Idle time [ns]", ylabel="I [mV]")
                axes.set_title(f"{name}  (FAILED)" if name == failed else title.format(name))
            else:
                axes.axis("off")
    figure.savefig(saved := io.BytesIO(), bbox_inches="tight")
    return saved.getvalue()


def qubits_in(image):
    colours = {"#{:02x}{:02x}{:02x}".format(*rgb[:3]) for _, rgb in Image.open(io.BytesIO(image)).getcolors(2**20)}
    return [name for name, colour in COLOURS.items() if colour in colours]


def test_each_qubit_gets_its_own_panel(lab, tmp_path):
    names = ["qA1", "qA3", "qA8"]
    state = {"qubits": {name: {"grid_location": "{},{}".format(*place)} for name, place in PLACES.items()}}
    figure = grid([["qA8", None], ["qA1", "qA3"]])
    node(tmp_path / "data", fits={name: {} for name in names}, figures={"fit": figure}, state=state)

    results = imported(lab, "qualibrate", tmp_path / "data")

    assert [(r["target"], qubits_in(r["images"][0]), r.get("panel")) for r in results] == [
        (n, [n], None) for n in names
    ]


@pytest.mark.parametrize(
    ("rows", "failed"),
    [
        ([[None, "qA3", None, None], ["qA1", None, None, "qA8"]], None),
        ([["qA8", None], [None, None], [None, "qA1"]], None),
        ([["qA8", "qB1"], ["qA1", "qA3"]], "qA8"),
    ],
    ids=["an empty column", "an empty row", "a failed fit"],
)
def test_some_of_a_chip_or_a_failed_fit_is_still_cut(rows, failed):
    places = {name: (x, y) for y, row in enumerate(reversed(rows)) for x, name in enumerate(row) if name}

    panels = grid_panels.panels_of(grid(rows, failed=failed), places)

    assert {name: qubits_in(panel) for name, panel in panels.items()} == {name: [name] for name in places}
    for panel in panels.values():
        # No label is cut through.
        grey = Image.open(io.BytesIO(panel)).convert("L")
        sides = (0, 0, 1, grey.height), (0, grey.height - 1, grey.width, grey.height)
        assert [grey.crop(side).getextrema() for side in sides] == [(255, 255)] * 2


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([["qA3", "qB1"], ["qA1", "qA8"]], {"failed": "qA3"}),
        ([["qA3", "qB1"], ["qA1", "qA8"]], {}),
        ([["qA8", "qB1"], ["qA1", "qA3"]], {"title": ""}),
        ([["qA8", "qB1"], ["qA1", "qA3"]], {"sharey": True}),
        ([["qA8", "qB1"], ["qA1", "qA3"]], {"sharex": True}),
        ([["qA8", "qB1", "qA1", "qA3"]], {}),
    ],
    ids=[
        "swapped and failed",
        "two swapped",
        "no titles",
        "a shared y axis",
        "a shared x axis",
        "another shape",
    ],
)
def test_a_doubtful_layout_is_not_cut(rows, options):
    assert grid_panels.panels_of(grid(rows, **options), PLACES) is None
