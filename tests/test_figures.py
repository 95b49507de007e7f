"""Figures as plotting tools and phones save and name them."""

import io
import json
import os
import sys

import pytest
from PIL import Image

from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.figures import prepare
from support.lab import TASK, encoded, plot

Turn = Image.Transpose
# What a camera stores under each EXIF orientation.
STORED_AS = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def marked(mode="L", paper=255, ink=0):
    """Dark in its top left quarter only."""
    image = Image.new(mode, (32, 16), paper)
    image.paste(Image.new(mode, (16, 8), ink))
    return image


def assert_is_upright_and_black_on_white(data):
    with Image.open(io.BytesIO(prepare(data, "plot").sent_bytes)) as sent:
        assert (sent.mode[:3], sent.size, dict(sent.getexif())) == ("RGB", (32, 16), {})
        quarters = [sent.convert("L").getpixel((x, y)) for y in (4, 12) for x in (8, 24)]
    assert quarters == pytest.approx([0, 255, 255, 255], abs=12)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        *((marked().convert(mode), {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        *((marked().convert(mode), {"format": "JPEG", "progressive": True}) for mode in ("L", "RGB", "CMYK")),
        (marked("I;16", 65535, 1000), {}),
        (marked("LA", (0, 0), (0, 255)), {}),
        (marked("RGBA", (0, 0, 0, 0), "black"), {}),
        (marked("RGBA", (0, 0, 0, 0), "black"), {"format": "WEBP"}),
        (marked(paper=9).convert("P"), {"transparency": 9}),
        (marked(paper=9).convert("RGB"), {"transparency": (9, 9, 9)}),
        (marked().convert("RGB"), {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
    ],
)
def test_every_mode_is_sent_black_on_white(image, options):
    assert_is_upright_and_black_on_white(encoded(image, **options))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation_is_sent_upright(format, orientation):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = orientation, "Phone"
    # Cameras write tags of the wrong type: here, text as the resolution.
    tags = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")
    assert tags != exif.tobytes()
    stored = marked().convert("RGB").transpose(STORED_AS[orientation])
    assert_is_upright_and_black_on_white(encoded(stored, format, exif=tags))


def test_a_tall_figure_keeps_every_row():
    tall = Image.linear_gradient("L").resize((3, 1300))
    assert prepare(encoded(tall), "plot").figure.pixels == sha256(tall.convert("RGB").tobytes())[:16]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\0\0\0\x18ftypheic", "is HEIC"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "is PostScript"),
        *((encoded(marked(), format), "is TIFF, GIF or BMP") for format in ("TIFF", "GIF", "BMP")),
    ],
    ids=range(5),
)
def test_another_format_is_named(data, expected):
    with pytest.raises(Refusal, match=f"plot.png: {expected}"):
        prepare(data, "plot.png")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_a_figure_of_any_name_is_added_under_one_that_every_system_can_check_out(lab, tmp_path):
    names = {
        "Q1 de\u0301cay (2).PNG": "Q1 décay (2).PNG",
        "Q2 12:30 a\\b?.png": "Q2 12_30 a_b_.png",
        "Ｑ３ 測定.Jpeg": "Ｑ３ 測定.Jpeg",
        f"Q4 {'x' * 240}.png": "figure.png",
    }
    for lifetime, name in enumerate(names, 1):
        lab.write(tmp_path / "plots" / name, plot(lifetime))
    lab.run("add", tmp_path / "plots", "--task", "CheckT1", "--chip", "new")
    records = sorted(lab.root.glob("task_results/new/*/*/result.json"))
    assert [json.loads(lab.read(record))["figures"][0] for record in records] == list(names.values())
    assert [e["target"] for e in lab.evaluate("--chip", "new")["evaluations"]] == ["1", "2", "3", "4"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_a_name_in_another_encoding_is_refused(lab):
    lab.write(f"{TASK}/examples/{os.fsdecode('図.png'.encode('shift_jis'))}", plot(1))
    assert ".png: its name is not UTF-8" in lab.refused("add", f"{TASK}/examples", "--task", "CheckT1")
    assert ".png: its name is not UTF-8" in lab.refused("evaluate", "CheckT1", "--yes")
