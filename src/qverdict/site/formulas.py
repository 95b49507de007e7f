"""LaTeX as MathML, which a browser shows with no script and no font from the network."""

import html
import re
from xml.etree.ElementTree import Element

from markupsafe import escape

_ATTRIBUTES = (
    *("display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent"),
    *("linethickness", "width", "minsize", "maxsize", "columnalign"),
)
# The converter knows one environment of each kind, and prints whatever else it does not know.
_RESPELLINGS = [
    (re.compile(pattern), known)
    for pattern, known in (
        (r"\\(begin|end)\{(?:aligned|align|flalign|eqnarray)\*?\}", r"\\\1{align*}"),
        (r"\\(begin|end)\{align(?:ed)?at\*?\}(?:\{[0-9]\})?", r"\\\1{align*}"),
        (r"\\(begin|end)\{(?:gathered|gather|multline)\*?\}", r"\\\1{matrix}"),
        (r"\\label\{[^{}]*\}|\\no(?:number|tag)\b", ""),
        (r"\\\\\[[0-9.-]+ ?[a-z]{2}\]", r"\\\\"),
        (r"\\\\\s*+(?=\\end\b|\Z)", ""),
    )
]


def formula(latex: str, *, is_display: bool) -> str:
    """The MathML, or else the source: that is legible, and half a formula would mislead."""
    from latex2mathml.converter import convert_to_element

    known = latex.strip().strip("`")
    for pattern, replacement in _RESPELLINGS:
        known = pattern.sub(replacement, known)
    in_rows = "align*" if "&" in known else "matrix"
    for spelling in (known, rf"\begin{{{in_rows}}}{known}\end{{{in_rows}}}"):
        try:
            converted = convert_to_element(spelling, display="block" if is_display else "inline")
        # The converter has no common base for its errors.
        except Exception:
            break
        if not any(map(_is_misread, converted.iter())):
            return _markup(converted)
    return f"<code>{escape(latex.strip())}</code>"


def _is_misread(element: Element) -> bool:
    """An unknown command, or a column's or a row's end outside a table."""
    is_leftover = element.tag == "mi" and re.fullmatch(r"&|\\[A-Za-z]+", element.text or "")
    return bool(is_leftover) or "linebreak" in element.attrib


def _markup(element: Element) -> str:
    """The converter's own serialiser lets markup and links through."""
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in element.attrib.items() if name in _ATTRIBUTES)
    inside = str(escape(html.unescape(element.text or ""))) + "".join(map(_markup, element))
    return f"<{element.tag}{attributes}>{inside}</{element.tag}>"
