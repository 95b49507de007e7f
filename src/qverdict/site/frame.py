"""The only tie to MkDocs and Material. They render the prose pages, and an empty frame that Jinja's pages then fill."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import yaml
from markupsafe import escape

from qverdict.core.errors import Refusal
from qverdict.core.files import read_text, stamps_under
from qverdict.core.typed_yaml import parse_table
from qverdict.site.site_folder import SiteFolder

_CONFIG_FILE = "mkdocs.yml"
_PROSE_FOLDER = "docs"
_TITLE, _BODY = "QVERDICTTITLE", "<p>QVERDICTBODY</p>"
_EMPTY_PAGE = f"---\nhide: [navigation, toc]\n---\n# {_TITLE} {{#top}}\n\n{_BODY}\n"
_OTHER_PAGES = "frame/page"
# Others, such as plugins, repo_url and fonts, could run code or load from the network.
_KEYS_TAKEN = ("site_name", "site_description", "copyright")
# Those of every page. A template links any that only it needs.
_STYLE_SHEETS = ("look", "chip-map", "evaluations", "qverdict", "as-of")
_PALETTE = [
    {
        "media": f"(prefers-color-scheme: {mode})",
        "scheme": scheme,
        "primary": "custom",
        "accent": "custom",
        "toggle": {"icon": f"material/{icon}", "name": name},
    }
    for mode, scheme, icon, name in (
        ("light", "default", "weather-night", "Switch to dark"),
        ("dark", "slate", "weather-sunny", "Switch to light"),
    )
]


@dataclass(frozen=True)
class Frames:
    """The empty pages that Material rendered, ready to be filled."""

    by_page: dict[str, str]

    def fill(self, path: str, title: str, body: str) -> str:
        """A whole page. `path` is a tab's page, or lies one folder below the top."""
        folder = path.rpartition("/")[0]
        frame = (
            self.by_page.get(path) or self.by_page.get(f"{folder}/index.html") or self.by_page[f"{_OTHER_PAGES}.html"]
        )
        before, _, after = frame.partition(_BODY)
        return before.replace(_TITLE, escape(title)) + body + after


def build_frames(root: Path, tabs: dict[str, str], site: SiteFolder) -> Frames:
    """Has Material render a frame for each tab, and writes the theme's files and the prose pages."""
    own = _workspace_settings(root)
    taken = yaml.safe_dump({key: own[key] for key in _KEYS_TAKEN if key in own})
    if _prose_tab(own):
        frames, files = _rendered(tabs, taken, partial(_prose_pages, root, own))
    else:
        frames, files = _rendered_without_prose(tuple(tabs.items()), taken)
    for name, data in files.items():
        site.write(name, data)
    return frames


@lru_cache(1)
def _rendered_without_prose(tabs: tuple[tuple[str, str], ...], taken: str) -> tuple[Frames, dict[str, bytes]]:
    """Kept, since `site serve` starts afresh whenever a template or a setting changes, and MkDocs is slow."""
    return _rendered(dict(tabs), taken, lambda _: [])


def _rendered(
    tabs: dict[str, str], taken: str, add_prose: Callable[[Path], list[Any]]
) -> tuple[Frames, dict[str, bytes]]:
    """The frames, and the other files by name. `taken` is the YAML of the workspace's own settings."""
    os.environ.setdefault("NO_MKDOCS_2_WARNING", "1")
    from mkdocs.commands.build import build
    from mkdocs.config import load_config
    from mkdocs.exceptions import MkDocsException

    pages = [*tabs.values(), f"{_OTHER_PAGES}.html"]
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "built")
        for page in pages:
            (source / page).parent.mkdir(parents=True, exist_ok=True)
            (source / page).with_suffix(".md").write_text(_EMPTY_PAGE, "utf-8")
        nav: list[Any] = [{title: page.removesuffix(".html") + ".md"} for title, page in tabs.items()]
        config = {
            "site_name": "qverdict",
            **yaml.safe_load(taken),
            "docs_dir": str(source),
            "site_dir": str(built),
            "use_directory_urls": False,
            "nav": nav + add_prose(source),
            "plugins": [],
            "extra_css": [f"assets/{name}.css" for name in _STYLE_SHEETS],
            "markdown_extensions": ["attr_list", "admonition", "tables", "pymdownx.superfences"],
            "theme": {
                "name": "material",
                "font": False,
                "palette": _PALETTE,
                "features": ["navigation.tabs"],
                "icon": {"logo": "material/scale-balance"},
            },
        }
        Path(scratch, _CONFIG_FILE).write_text(yaml.safe_dump(config), "utf-8")
        logging.getLogger("mkdocs").setLevel(logging.CRITICAL)
        try:
            build(load_config(str(Path(scratch, _CONFIG_FILE))))
        except MkDocsException as error:
            raise Refusal(
                f"{_CONFIG_FILE}: MkDocs refuses it ({error}). Check `site_name`, `docs_dir` and `nav`."
            ) from error
        names = sorted(path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file())
        files = {name: (built / name).read_bytes() for name in names if name not in pages and _is_needed(name)}
        return Frames({page: _with_our_parts((built / page).read_text("utf-8"), page) for page in pages}), files


def frame_inputs(root: Path) -> object:
    own = _workspace_settings(root)
    return own, stamps_under(root / str(own.get("docs_dir", _PROSE_FOLDER))) if _prose_tab(own) else None


def _with_our_parts(frame: str, page: str) -> str:
    top = "../" * page.count("/")
    search = (
        f'<form class="qv-search" role="search" action="{top}search/index.html">'
        '<input type="search" name="q" placeholder="Search" aria-label="Search tasks, runs and statuses"></form>'
    )
    frame = frame.replace("</nav>", f"{search}</nav>", 1)
    frame = frame.replace("</head>", f'<script src="{top}assets/common.js"></script></head>', 1)
    frame = frame.replace(_BODY, f'{_BODY}<p class="qv-small qv-as-of">This is a static page, as of </p>')
    # Material indents its frame deeply, and every page would carry that.
    return re.sub(r"\n\s+", "\n", frame)


def _prose_tab(own: dict[str, Any]) -> Any:
    """The title of the workspace's own tab.

    Only when asked for: a repository's docs/ may be about something else, and not meant to be published.
    """
    return own["extra"].get("qverdict_tab") if isinstance(own.get("extra"), dict) else None


def _workspace_settings(root: Path) -> dict[str, Any]:
    path = root / _CONFIG_FILE
    values = parse_table(read_text(path, _CONFIG_FILE), _CONFIG_FILE).values if path.is_file() else {}
    return {key: value for key, value in values.items() if value is not None}


def _prose_pages(root: Path, own: dict[str, Any], source: Path) -> list[Any]:
    folder = root / str(own.get("docs_dir", _PROSE_FOLDER))
    if not folder.is_dir() or root.is_relative_to(folder.resolve()):
        raise Refusal(f"{_CONFIG_FILE}: `docs_dir` must be a folder of Markdown pages inside the workspace.")
    shutil.copytree(folder, source / _PROSE_FOLDER)

    def moved(entry: Any) -> Any:
        if isinstance(entry, dict):
            return {title: moved(target) for title, target in entry.items()}
        if isinstance(entry, list):
            return [moved(item) for item in entry]
        return entry if "://" in str(entry) else f"{_PROSE_FOLDER}/{entry}"

    every_page = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.md"))
    return [{str(_prose_tab(own)): moved(own.get("nav", every_page))}]


def _is_needed(name: str) -> bool:
    """Material's search cannot run from disk, and its 404 page and sitemap need a fixed address."""
    unused = ("404.html", "sitemap.xml", "assets/javascripts/lunr/", "assets/javascripts/workers/")
    return not name.startswith(unused) and not name.endswith(".map")
