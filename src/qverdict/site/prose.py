"""A Markdown file as part of a page, with its formulas and pulse sequences. Whatever markup it holds stays text."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from qverdict.site.formulas import formula
from qverdict.site.pulse_sequences import pulse_sequence

# From a path that a file names, to its address on the site. None where it has none.
Resolver = Callable[[str], str | None]

# The plugin's own options would also refuse `5$\mu$s` and `$ \tau $`, which physicists write.
_MERE_DOLLAR = re.compile(
    r"""(?: \$ [^\s$\\^=] [^$\\^=]*+ (?<=\s) \$   # $5 and $x$
          | \$ [0-9] [^$\\^=]*+ \$ [0-9]          # $5-$10
          | (?<=[0-9]) \$ [\s.,;)] [^$\\^=]*+ \$  # 5$ or 10$
        )""",
    re.VERBOSE,
)
_FIGURE = Markup('<a class="qv-figure" href="{0}"><img src="{0}" alt="{1}" loading="lazy"></a>')
_FORMULA_TOKENS = ("math_inline", "math_inline_double", "math_block", "amsmath")


def render_prose(markdown: str, anchor: str, picture_url: Resolver, link_url: Resolver) -> Markup:
    """`anchor` starts the id of each heading, so that several files can share a page."""
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).use(_formulas_plugin)

    def image(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
        # Only the task's own images: one from the network would tell its host who reads the site.
        url, alt = picture_url(unquote(str(tokens[at].attrs["src"]))), tokens[at].content
        return str(_FIGURE.format(url, alt or "Figure") if url else escape(alt))

    parser.add_render_rule("image", image)
    parser.add_render_rule("fence", _fence)
    tokens = parser.parse(markdown)
    headings = _place_headings(tokens, anchor)
    for block in tokens:
        _aim_links(block.children or [], headings, link_url)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def with_formulas(text: str) -> Markup:
    """Plain text from a task's files, in which only the formulas are markup."""
    return Markup(MarkdownIt("zero").use(_formulas_plugin).renderInline(text)) if "$" in text else escape(text)


def _formulas_plugin(parser: MarkdownIt) -> None:
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True).use(amsmath_plugin)
    parser.inline.ruler.before("math_inline", "mere_dollar", _mere_dollar)
    for name in _FORMULA_TOKENS:
        parser.add_render_rule(name, _formula)


def _mere_dollar(state: StateInline, silent: bool) -> bool:
    if not _MERE_DOLLAR.match(state.src, state.pos):
        return False
    if not silent:
        state.pending += "$"
    state.pos += 1
    return True


def _formula(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    return formula(tokens[at].content, is_display=tokens[at].type != "math_inline")


def _fence(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    language, code = tokens[at].info.strip(), tokens[at].content
    if language == "math":
        return formula(code, is_display=True)
    diagram = pulse_sequence(code) if language == "mermaid" else None
    return str(diagram or Markup('<pre class="qv-text">{}</pre>').format(code))


def _place_headings(tokens: Sequence[Token], anchor: str) -> dict[str, str]:
    """Puts the headings below the page's own, and gives their ids by the names that GitHub gives them."""
    ids: dict[str, str] = {}
    for at, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
        if token.type == "heading_open":
            name = re.sub(r"[^\w-]", "", tokens[at + 1].content.lower().replace(" ", "-"))
            if name not in ids:
                ids[name] = token.attrs["id"] = f"{anchor}-{name}"
    return ids


def _aim_links(tokens: Sequence[Token], headings: dict[str, str], link_url: Resolver) -> None:
    """A link to what is not on the site becomes plain text."""
    is_dead = False
    for token in tokens:
        if token.type == "link_open":
            url = _address(str(token.attrs["href"]), headings, link_url)
            token.attrs["href"], is_dead = url or "", not url
        if token.type in ("link_open", "link_close"):
            token.hidden = is_dead


def _address(link: str, headings: dict[str, str], link_url: Resolver) -> str | None:
    if link.startswith(("https://", "http://")):
        return link
    path, _, heading = link.partition("#")
    if path:
        return link_url(unquote(path))
    anchor = headings.get(unquote(heading).lower())
    return anchor and f"#{anchor}"
