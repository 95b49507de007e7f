"""Checks on a built site."""

import html
import re
from urllib.parse import unquote


def check_links(site):
    """Every link and every resource is a file of the site, or an anchor in one."""
    pages = {page: page.read_text("utf-8") for page in site.resolve().rglob("*.html")}
    for page, text in pages.items():
        for tag, link in re.findall(r'<(\w+)[^>]*? (?:href|src|action)="([^"]*)"', text):
            if tag == "a" and link.startswith("http"):
                continue
            path, _, anchor = unquote(html.unescape(link)).partition("#")
            target = (page.parent / path.partition("?")[0]).resolve() if path else page
            assert target.is_file(), f"{page.name} links to {link}"
            assert not anchor or f'id="{html.escape(anchor)}"' in pages[target], f"{page.name} links to {link}"
