"""SVG, PDF and Plotly figures, through `add`."""

import io
import json
import os
import shlex
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from qverdict.core import limits
from qverdict.drawing import extra
from qverdict.drawing.plotly_files import plotly_calls
from support.lab import plot
from support.model_server import LoopbackServer, Raw

ADD = ("--task", "CheckT1", "--chip", "new")
RED, BLUE = (255, 0, 0), (0, 0, 255)
needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def svg(inside="", head=""):
    line = '<path d="M0 0L200 100" stroke="#00f" stroke-width="8"/>'
    return f'{head}<svg xmlns="http://www.w3.org/2000/svg" width="200" height="100">{line}{inside}</svg>'


def pdf(*colours):
    pages, buffer = [Image.new("RGB", (90, 60), "white") for _ in colours], io.BytesIO()
    for page, colour in zip(pages, colours, strict=True):
        page.paste(colour, (10, 10, 50, 50))
    pages[0].save(buffer, "PDF", save_all=True, append_images=pages[1:])
    return buffer.getvalue()


def plotly(y=(1, 3, 2), **layout):
    return {"data": [{"type": "scatter", "y": y, "line": {"color": "#00f", "width": 8}}], "layout": layout}


def colours_of(lab, result):
    (figure,) = (lab.root / result["folder"]).glob("*.png")
    with Image.open(figure) as image:
        return {colour for _, colour in image.convert("RGB").getcolors(2**24)}


class _Witness(LoopbackServer):
    def __init__(self, image):
        self.image, self.paths = image, []

    def respond(self, method, path, headers, body):
        self.paths.append(path)
        return Raw(self.image)


@pytest.fixture
def outside(tmp_path):
    """A red image, as a file and on a server that notes each request."""
    file = tmp_path / "red.png"
    Image.new("RGB", (50, 50), RED).save(file)
    with _Witness(file.read_bytes()) as witness:
        yield file, f"{witness.address}/red.png", witness


def test_svg_and_each_page_of_a_pdf_are_drawn_once_and_judged(lab, monkeypatch):
    lab.write("../plots/T1_q1.svg", svg())
    lab.write("../plots/T1_q2.pdf", pdf("black"))
    lab.write("../plots/report.pdf", pdf("black", "white", "green"))
    lab.write("../plots/settings.json", '{"shots": 1024}')
    printed = lab.json("add", "../plots", *ADD)
    by_target = {result["target"]: result for result in printed["results"]}
    assert sorted(by_target) == ["1", "2", "plot:report-1", "plot:report-2"]
    assert BLUE in colours_of(lab, by_target["1"])
    assert all(text in " ".join(printed["warnings"]) for text in ("settings.json", "blank pages were left out (2)"))
    assert lab.evaluate("--chip", "new")["totals"]["complete"] == 4

    monkeypatch.setattr(extra, "find_spec", lambda module: None)
    again = lab.json("add", "../plots", *ADD)["results"]
    assert sorted((r["id"], r["is_new"]) for r in again) == sorted((r["id"], False) for r in by_target.values())


def test_one_plot_in_two_formats_is_one_result(lab):
    lab.write("../plots/T1_q1.svg", svg())
    lab.write("../plots/T1_q1.png", plot(33))
    (result,) = lab.json("add", "../plots", *ADD)["results"]
    assert (result["figure"], result["also_saved_as"]) == ("../plots/T1_q1.png", ["../plots/T1_q1.svg"])


def test_text_is_drawn(lab):
    lab.write("../q1.svg", svg('<text x="90" y="40" font-size="40" font-family="Unheard Of" fill="#f00">μs</text>'))
    assert RED in colours_of(lab, lab.json("add", "../q1.svg", *ADD)["results"][0])


def test_an_svg_loads_no_other_file_and_nothing_from_a_server(lab, outside, tmp_path):
    file, url, witness = outside
    for link in (str(file), file.as_uri(), os.path.relpath(file, lab.root), url):
        for element in ('<image href="{}" width="99" height="99"/>', '<filter id="f"><feImage href="{}"/></filter>'):
            lab.write("../q1.svg", svg(element.format(link)))
            assert "no other file is loaded" in lab.refused("add", "../q1.svg", *ADD)

    (tmp_path / "part.xml").write_text('<rect width="99" height="99" fill="#f00"/>')
    lab.write("../q1.svg", svg("&part;", f'<!DOCTYPE svg [<!ENTITY part SYSTEM "{tmp_path / "part.xml"}">]>'))
    assert "needs another file" in lab.refused("add", "../q1.svg", *ADD)

    (tmp_path / "red.css").write_text("path { stroke: #f00 !important }")
    imports = f"<style>@import url({url}); @import url({tmp_path / 'red.css'});</style>"
    lab.write("../q1.svg", svg(imports, f'<!DOCTYPE svg SYSTEM "{url}">'))
    colours = colours_of(lab, lab.json("add", "../q1.svg", *ADD)["results"][0])
    assert (BLUE in colours, RED in colours, witness.paths) == (True, False, [])


def pdf_with_picture(entries, jpeg=b"", action=""):
    """A blue square beside a JPEG picture. PDFium finds the objects with no table of them."""
    content = "0 0 1 rg 0 0 40 40 re f 50 0 0 50 50 0 cm /P Do"
    picture = "/Subtype/Image/Width 50/Height 50/ColorSpace/DeviceRGB/BitsPerComponent 8"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{action}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 100 50]/Contents 4 0 R/Resources<</XObject<</P 5 0 R>>>>>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
        f"<<{picture}{entries}/Length {len(jpeg)}>>stream\n{jpeg.decode('latin-1')}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("latin-1")


def test_a_pdf_loads_no_other_file_and_nothing_from_a_server(lab, outside, tmp_path):
    png, url, witness = outside
    with Image.open(png) as red:
        red.save(file := tmp_path / "red.jpg")
    witness.image = file.read_bytes()
    on_opening = f"/OpenAction<</S/URI/URI({url})>>"
    lab.write("../plots/q1.pdf", pdf_with_picture("/Filter/DCTDecode", file.read_bytes()))
    lab.write("../plots/q2.pdf", pdf_with_picture(f"/FFilter/DCTDecode/F({file.as_posix()})"))
    lab.write("../plots/q3.pdf", pdf_with_picture(f"/FFilter/DCTDecode/F<</FS/URL/F({url})>>", action=on_opening))

    drawn = [colours_of(lab, result) for result in lab.json("add", "../plots", *ADD)["results"]]

    assert [any(red > 200 and green < 50 for red, green, _ in colours) for colours in drawn] == [True, False, False]
    assert ([BLUE in colours for colours in drawn], witness.paths) == ([True] * 3, [])


@needs_browser
def test_plotly_is_drawn_from_its_data_alone(lab, outside):
    file, url, witness = outside
    images = [{"source": link, "x": 0, "y": 1, "sizex": 1, "sizey": 1} for link in (url, file.as_uri())]
    lab.write("../plots/q1.json", json.dumps(plotly(images=images)))
    figure = plotly((3, 1, 2))
    call = f'fetch("{url}"); Plotly.newPlot("a", {json.dumps(figure["data"])}, {{}})'
    lab.write("../plots/q2.html", f'<script src="{url}"></script><img src="{url}"><script>{call}</script>')
    drawn = [colours_of(lab, result) for result in lab.json("add", "../plots", *ADD)["results"]]
    assert [(BLUE in colours, RED in colours) for colours in drawn] == [(True, False)] * 2

    for trace, cause in (({"type": "image", "source": url}, "another file"), ({"type": "scattergeo"}, "is a map")):
        lab.write("../q3.json", json.dumps({"data": [trace], "layout": {}}))
        assert cause in lab.refused("add", "../q3.json", *ADD)
    assert witness.paths == []


def test_what_plotly_itself_writes_is_read():
    from plotly import graph_objects

    figure = graph_objects.Figure(graph_objects.Scatter(y=[1, 3, 2]), {"title": "</script> T1"})
    (call,) = plotly_calls(figure.to_html(include_plotlyjs=True))
    assert call.figure == json.loads(figure.to_json())


@given(st.lists(st.text(max_size=8) | st.sampled_from(["Plotly.newPlot('b', [", "</script>", "]", '"']), max_size=4))
def test_a_page_gives_back_its_figures_whatever_their_titles(titles):
    figures = [json.loads(json.dumps(plotly(title=title))) for title in titles]
    calls = (f"Plotly.newPlot('a', {json.dumps(f['data'])}, {json.dumps(f['layout'])})" for f in figures)
    page = "".join(f"<script>{call}</script>" for call in (call.replace("<", "\\u003c") for call in calls))
    assert [call.figure for call in plotly_calls(page)] == figures


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q1.svg", svg()[:-9], "is damaged"),
        ("q1.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', "is blank"),
        ("q1.pdf", b"%PDF-1.4 cut short", "is damaged"),
        ("q1.json", json.dumps(plotly())[:-9], "is cut short"),
        ("q1.html", "<p>Results</p>", "no Plotly figure"),
    ],
    ids=["cut svg", "blank svg", "pdf", "json", "html"],
)
def test_a_file_that_cannot_be_drawn_is_named(lab, name, content, cause):
    lab.write(f"../{name}", content)
    message = lab.refused("add", f"../{name}", *ADD)
    assert (name in message, cause in message) == (True, True)


def test_too_many_pages_are_refused(lab, monkeypatch):
    monkeypatch.setattr(limits, "FIGURES_PER_FILE", 1)
    lab.write("../q1.pdf", pdf("black", "green"))
    assert "has 2 pages, over the limit of 1" in lab.refused("add", "../q1.pdf", *ADD)


def test_a_missing_extra_prints_its_install_command(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    lab.write("../plots/q1.svg", svg())
    command = lab.refused("add", "../plots", *ADD).partition("Install it with: ")[2]
    assert shlex.split(command)[-2:] in (["install", "resvg-py>=0.5"], [sys.executable, "resvg-py>=0.5"])
    lab.write("../plots/q2.png", plot(33))
    printed = lab.json("add", "../plots", *ADD)
    assert (len(printed["results"]), "qverdict[figures]" in printed["warnings"][0]) == (1, True)
