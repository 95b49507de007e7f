"""A task file as a page, with its formulas and pulse sequences. Whatever markup it holds stays text."""

import html
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin

_MATH_ATTRIBUTES = ("display", "mathvariant", "stretchy", "fence", "accent", "linethickness", "width", "columnalign")

_PULSE = re.compile(
    r"(?P<name>.+?)\s*:(?P<tags>(?:\s*(?:done|active|crit)\s*,)*)\s*(?P<id>\w+)\s*,"
    r"\s*(?:after\s+(?P<after>\w+)|(?P<start>[0-9]{1,9})(?:ms)?)\s*,\s*(?P<length>[1-9][0-9]{0,8})ms"
)


def render_prose(markdown: str, picture_url: Callable[[str], str | None]) -> Markup:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.use(dollarmath_plugin, renderer=_formula, allow_labels=False, double_inline=True)

    def image(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
        # Only the task's own images: one from the network would tell its host who reads the site.
        url, alt = picture_url(posixpath.normpath(unquote(str(tokens[at].attrs["src"])))), tokens[at].content
        return (
            Markup('<a class="qv-figure" href="{0}"><img src="{0}" alt="{1}" loading="lazy"></a>').format(
                url, alt or "Figure"
            )
            if url
            else escape(alt)
        )

    def fence(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
        language, code = tokens[at].info.strip(), tokens[at].content
        if language == "math":
            return _formula(code, {"display_mode": True})
        diagram = pulse_sequence(code) if language == "mermaid" else None
        return str(diagram or Markup('<pre class="qv-text">{}</pre>').format(code))

    parser.add_render_rule("image", lambda *arguments: str(image(*arguments)))
    parser.add_render_rule("fence", fence)
    tokens = parser.parse(markdown)
    for token in (token for block in tokens for token in (block, *(block.children or ()))):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
        # A link to another file of the repository leads nowhere on the site.
        if token.type == "link_open" and not str(token.attrs["href"]).startswith(("https://", "http://")):
            del token.attrs["href"]
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def _formula(latex: str, options: dict[str, Any]) -> str:
    from latex2mathml.converter import convert_to_element

    try:
        return _math_markup(convert_to_element(latex, display="block" if options["display_mode"] else "inline"))
    # The converter has no common base for its errors, and the source is legible as it is.
    except Exception:
        return f"<code>{escape(latex)}</code>"


def _math_markup(element: Element) -> str:
    """The converter's own serialiser lets markup and links through."""
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in element.attrib.items() if name in _MATH_ATTRIBUTES
    )
    inside = str(escape(html.unescape(element.text or ""))) + "".join(map(_math_markup, element))
    return f"<{element.tag}{attributes}>{inside}</{element.tag}>"


def pulse_sequence(source: str) -> Markup | None:
    """Draws a Mermaid Gantt chart, as QDash's knowledge shows pulses, without Mermaid. None for any other diagram."""
    kind, *lines = [line.strip() for line in source.splitlines() if line.strip()] or [""]
    title, channel = "", ""
    ends: dict[str, int] = {}
    pulses = []
    for line in lines:
        word, _, rest = line.partition(" ")
        pulse = _PULSE.fullmatch(line) if len(line) < 300 else None
        if word == "title":
            title = rest
        elif word == "section":
            channel = rest
        elif pulse and (pulse["after"] is None or pulse["after"] in ends):
            start = ends[pulse["after"]] if pulse["after"] else int(pulse["start"])
            ends[pulse["id"]] = start + int(pulse["length"])
            pulses.append((channel, pulse["name"], start, int(pulse["length"]), "done" in pulse["tags"]))
        elif word not in ("dateFormat", "axisFormat"):
            return None
    if kind != "gantt" or not pulses:
        return None
    total = max(start + length for _, _, start, length, _ in pulses)
    row = Markup(
        '<tr><th scope="row">{}</th><td>{}</td><td><span class="{}" '
        'style="margin-left:{:.1f}%;width:{:.1f}%"></span></td></tr>'
    )
    rows = Markup().join(
        row.format(channel, name, "qv-wait" if is_wait else "qv-pulse", 100 * start / total, 100 * length / total)
        for channel, name, start, length, is_wait in pulses
    )
    return Markup('<table class="qv-table qv-sequence"><caption>{}</caption>{}</table>').format(title, rows)
