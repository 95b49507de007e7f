"""Checks on a built site."""

import html
import re
from functools import cache
from urllib.parse import unquote


def check_links(site):
    """Every link and every resource is a file of the site, or an anchor in one."""
    pages = {page: page.read_text("utf-8") for page in site.resolve().rglob("*.html")}

    @cache
    def file_at(folder, path):
        target = (folder / path).resolve()
        return target if target.is_file() else None

    for page, text in pages.items():
        folder = page.parent
        for tag, link in set(re.findall(r'<(\w++)[^>]*? (?:href|src|action)="([^"]*)"', text)):
            if tag == "a" and link.startswith("http"):
                continue
            path, _, anchor = unquote(html.unescape(link)).partition("#")
            target = file_at(folder, path.partition("?")[0]) if path else page
            assert target, f"{page.name} links to {link}"
            assert not anchor or f'id="{html.escape(anchor)}"' in pages[target], f"{page.name} links to {link}"
