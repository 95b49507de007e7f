"""What a model or a page gets of a figure: its pixels, where they can be seen, and nothing else."""

import io
import json
import math
import threading
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, PngImagePlugin

from qverdict import figures
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import content_name, sha256
from qverdict.core.image_metadata import without_metadata
from qverdict.figures import fit_to_send, prepare
from qverdict.records.task_result import Figure
from qverdict.results import checked_figures
from support.lab import TASK, encoded, plot
from support.review_lab import block

SECRET = b"fridge-B-room-214"


def opened(data):
    with Image.open(io.BytesIO(data)) as image:
        return image.convert("RGB")


def tagged(format, lifetime=20, mode="RGB", orientation=1, **options):
    """A plot with the secret in every place that its format has for one."""
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010F], exif[0x0112] = SECRET.decode(), orientation
    text.add_text("Author", SECRET.decode())
    text.add_itxt("XML:com.adobe.xmp", SECRET.decode())
    text.add(b"prVt", SECRET, after_idat=True)
    options |= {"exif": exif, "icc_profile": SECRET, "xmp": SECRET, "comment": SECRET, "pnginfo": text, "dpi": (90, 90)}
    return encoded(opened(plot(lifetime)).convert(mode), format, **options) + SECRET


KINDS = [
    ("PNG", {}),
    ("PNG", {"mode": "RGBA"}),
    ("PNG", {"mode": "P"}),
    ("PNG", {"save_all": True, "append_images": [Image.new("RGB", (120, 80))]}),
    ("JPEG", {}),
    ("JPEG", {"progressive": True, "restart_marker_blocks": 2}),
    ("JPEG", {"keep_rgb": True}),
    ("JPEG", {"mode": "CMYK"}),
    ("MPO", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
    ("WEBP", {"lossless": True}),
    ("WEBP", {"mode": "RGBA"}),
]


@pytest.mark.parametrize(("format", "options"), KINDS)
def test_metadata_goes_and_the_pixels_and_their_hash_stay(format, options):
    data = tagged(format, **options)
    picture, stripped = prepare(data, "plot"), without_metadata(data)
    assert SECRET not in stripped + picture.sent_bytes
    assert opened(stripped).tobytes() == opened(data).tobytes()
    assert {
        key for key in opened(picture.sent_bytes).info if not key.startswith(("jfif", "adobe", "progress", "dpi"))
    } == set()
    assert picture.figure.pixels == sha256(opened(data).tobytes())[:16]
    assert (picture.figure.source[:64], picture.figure.sent[:64]) == (sha256(data), sha256(picture.sent_bytes))
    if format != "WEBP" and options.get("mode") in (None, "RGBA"):
        assert picture.sent_bytes == stripped


def test_a_jpeg_loses_its_thumbnail_and_a_comment_between_its_scans():
    data = plot(9, format="JPEG", progressive=True)
    jfif = data[6:18] + b"\x06\x01" + SECRET + b"!"
    last_scan = data.rindex(b"\xff\xda")
    comment = b"\xff\xfe" + (len(SECRET) + 2).to_bytes(2) + SECRET
    marked = data[:4] + (len(jfif) + 2).to_bytes(2) + jfif + data[20:last_scan] + comment + data[last_scan:]
    assert prepare(marked, "plot").sent_bytes == data


@given(
    st.sampled_from([tagged(format) for format in ("PNG", "JPEG", "WEBP")]), st.integers(0, 900), st.binary(max_size=9)
)
def test_a_damaged_file_is_stripped_or_refused_and_never_crashes(data, at, noise):
    damaged = data[:at] + noise + data[at + 4 :]
    assert len(without_metadata(damaged)) <= len(damaged) + 12
    try:
        picture = prepare(damaged, "plot")
    except (Refusal, UserWarning):
        return
    assert opened(picture.sent_bytes).size == (picture.figure.width, picture.figure.height)


def site_bytes(lab):
    files = [path for path in (lab.root / "_site").rglob("*") if path.suffix in (".png", ".jpg", ".zip")]
    return b"".join(path.read_bytes() for path in files)


def test_no_model_and_no_page_gets_metadata(lab, server):
    lab.add_result(3, tagged("JPEG"), name="photo.jpg")
    lab.add_result(4, tagged("PNG", 30))
    lab.add_example("3-flat", "NO_SIGNAL", tagged("PNG", 900, orientation=6))
    lab.commit()
    # The second run takes the figures as the first checked them.
    for _ in range(2):
        lab.evaluate("--examples", "in-context")
    server.script = lambda _: block()
    lab.run("ai-review", "note", "r3", "r4")
    images = {image for call in server.calls for image in call.images}
    assert {without_metadata(tagged("JPEG")), plot(30)} <= images
    assert SECRET not in b"".join(images)
    lab.run("verify")
    lab.run("site", "build")
    assert plot(30) in site_bytes(lab)
    assert SECRET not in site_bytes(lab)
    with zipfile.ZipFile(next(lab.root.glob("_site/downloads/*/*.zip"))) as archive:
        assert opened(archive.read("CheckT1/examples/3-flat.png")).size == (80, 120)
        assert archive.read("CheckT1/task.md").decode() == lab.read(f"{TASK}/task.md")


def as_early_runs_did(image, data, path):
    name = content_name(data, ".png")
    return figures.Picture(Figure(path, len(data), name, name, *image.size, figures.pixel_hash(image)), data)


def test_a_run_that_stored_metadata_neither_shows_it_nor_passes_it_on(lab, server, monkeypatch):
    lab.add_result(4, tagged("PNG", 30))
    with monkeypatch.context() as early:
        early.setattr(figures, "_picture", as_early_runs_did)
        lab.evaluate()
    assert any(SECRET in call.images[0] for call in server.take())
    lab.run("site", "build")
    assert plot(30) in site_bytes(lab)
    assert SECRET not in site_bytes(lab)
    lab.evaluate()
    assert not any(SECRET in call.images[0] for call in server.take())


def test_an_early_runs_image_is_cleaned_or_refused_before_it_is_sent_again():
    early = Figure("plot.png", 0, "", "", 120, 80, "")
    assert fit_to_send(early, tagged("PNG", 30)) == plot(30)
    with pytest.raises(Refusal, match=r"blank image of plot\.png"):
        fit_to_send(early, encoded(Image.new("RGB", (120, 80), "white")))


def transparent(axes, curve, lifetime=40, face=None, format="PNG"):
    image = Image.new("RGBA", (320, 240))
    draw = ImageDraw.Draw(image)
    draw.rectangle((40, 20, 300, 200), face, axes)
    draw.text((120, 215), "Delay (us) 0 50 100", axes)
    draw.line([(40 + x, 190 - 160 * math.exp(-x / lifetime)) for x in range(260)], curve, 3)
    return encoded(image, format, lossless=True)


def hash_on_white(data):
    with Image.open(io.BytesIO(data)) as image:
        flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return sha256(flat.convert("RGB").tobytes())[:16]


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
@pytest.mark.parametrize(
    ("axes", "curve", "face"),
    [
        ("white", "white", None),
        ("#f2f5fa", "#636efa", None),
        ("white", "red", "black"),
        ("black", "white", None),
        ("black", "blue", "white"),
        ("black", "blue", None),
    ],
)
def test_axes_and_curve_can_be_seen_on_a_transparent_figure(axes, curve, face, format):
    data = transparent(axes, curve, face=face, format=format)
    picture = prepare(data, "plot")
    level = opened(picture.sent_bytes).convert("L").getpixel
    assert abs(level((200, 20)) - level((200, 5))) > 50
    assert abs(level((280, 189)) - level((280, 100))) > 50
    assert (level((0, 0)) == 255) == (curve == "blue")
    if (axes, curve) != ("white", "white"):
        assert picture.figure.pixels == hash_on_white(data)


def test_white_plots_are_told_apart_and_a_promoted_one_is_not_scored(lab):
    for qubit, curve in ((3, "white"), (4, "white"), (5, "red")):
        lab.add_result(qubit, transparent("white", curve, 10 * qubit))
    lab.commit()
    assert len({e["figure"]["pixels"] for e in lab.evaluate()["evaluations"]}) == 6
    lab.run("agree", "latest", "5")
    run = lab.json("show", "latest")["id"]
    lab.run("knowledge", "promote", run, "5", "--branch", "more")
    assert [e["target"] for e in lab.evaluate("--draft", "more")["evaluations"] if e["is_example"]] == ["5"]
    assert "already the example" in lab.refused("knowledge", "promote", run, "5", "--branch", "more")


@pytest.mark.parametrize(
    "blank",
    [
        encoded(Image.new("RGB", (90, 70), "white")),
        encoded(Image.new("RGB", (90, 70), "#123456"), "JPEG"),
        encoded(Image.new("RGBA", (90, 70))),
        encoded(Image.linear_gradient("L").point(lambda level: 253 + level % 3)),
    ],
    ids=["white", "one colour", "clear", "faint noise"],
)
def test_a_blank_figure_is_named_and_never_sent(lab, blank):
    lab.add_result(3, blank)
    assert "r3/plot.png: is blank" in (message := lab.refused("evaluate", "CheckT1", "--yes"))
    assert "is blank" in lab.refused("ai-review", "note", "r3")
    assert "is blank" in lab.refused("add", "task_results/chip/CheckT1/r3/plot.png", "--task", "CheckT1")
    assert lab.evaluate("--exclude", message.split()[-1].rstrip("."))["totals"]["targets"] == 3


def test_a_blank_figure_that_an_early_run_took_is_checked_again(lab, monkeypatch):
    lab.add_result(3, encoded(Image.new("RGB", (90, 70), "white")))
    with monkeypatch.context() as early:
        early.setattr(figures, "_picture", as_early_runs_did)
        early.setattr(checked_figures, "_CACHE_FOLDER", "figures-0")
        lab.evaluate()
    assert "is blank" in lab.refused("evaluate", "CheckT1", "--yes")


def test_large_figures_are_sent_one_at_a_time(lab, server, monkeypatch):
    monkeypatch.setattr(limits, "FIGURE_BYTES_AT_ONCE", len(plot(50)))
    server.script = lambda _: threading.Event().wait(0.01) or None
    run = lab.evaluate()
    assert (server.most_at_once, run["totals"]["complete"]) == (1, 3)
    assert (
        json.loads(next(lab.root.glob("runs/**/run.json")).read_text("utf-8"))["settings"]["model"]["concurrency"] == 8
    )


@pytest.mark.parametrize("axes", ["#dddddd", "black"])
@pytest.mark.parametrize("curve", ["#dddddd", "#c0c0c0", "#d0d8e0"])
def test_light_grey_ink_gets_a_paper_that_shows_it_and_keeps_its_hash(axes, curve):
    data = transparent(axes, curve)
    picture = prepare(data, "plot")
    level = opened(picture.sent_bytes).convert("L").getpixel
    assert abs(level((200, 20)) - level((200, 5))) > 50
    assert abs(level((280, 189)) - level((280, 100))) > 50
    assert picture.figure.pixels == hash_on_white(data)
