"""Fills the frame from the Jinja templates. A workspace's site_templates/ overrides them one at a time."""

import re
import shlex
import zlib
from base64 import b64encode
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup, escape

from qverdict.core.errors import Refusal
from qverdict.core.files import bundled
from qverdict.core.hashing import content_name
from qverdict.core.image_metadata import without_metadata
from qverdict.core.layout import SITE_TEMPLATES
from qverdict.core.numerals import percent
from qverdict.core.vocabulary import CATEGORIES
from qverdict.core.wording import counted, listed, time_text
from qverdict.questions.table import QUESTIONS
from qverdict.records.subject_names import target_of
from qverdict.records.task_result import Figure
from qverdict.reports.difference import DIFFERENCE_TITLES
from qverdict.reports.run_report import CAVEAT
from qverdict.results.checked_figures import CheckedFigures
from qverdict.site import addresses
from qverdict.site.appearance import appearance_of
from qverdict.site.downloads import zip_without_metadata
from qverdict.site.frame import Frames
from qverdict.site.prose import with_formulas
from qverdict.site.review_facts import review_facts
from qverdict.site.site_folder import SiteFolder
from qverdict.store.run_files import Store
from qverdict.views import tables
from qverdict.views.reasons import one_line, reason_line


def _parted(name: str) -> Markup:
    """A name such as CheckQubitSpectroscopy or NO_SIGNAL, which a narrow screen may break between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=[a-z])(?=[A-Z])|(?<=_)", name))


def template_folders(root: Path) -> list[Path]:
    return [root / SITE_TEMPLATES, bundled(SITE_TEMPLATES)]


class Renderer:
    """Renders templates into the site's folder, and copies the figures that they show."""

    def __init__(self, root: Path, store: Store, site: SiteFolder, frames: Frames) -> None:
        self._folders, self._store, self.site, self._frames = template_folders(root), store, site, frames
        self._figure_name = lru_cache(4096)(partial(addresses.by_content, "figures"))
        self._written: set[str] = set()
        self.damaged: dict[str, None] = {}

    def copy_assets(self) -> None:
        for folder in reversed(self._folders):
            for asset in sorted((folder / "assets").rglob("*")):
                if asset.is_file():
                    self.site.write(asset.relative_to(folder).as_posix(), asset.read_bytes())

    def page(self, path: str, title: str, template: str, **variables: Any) -> None:
        body = self._guarded(template, lambda: self._environment.get_template(template).render(variables))
        self.site.write(path, self._frames.fill(path, title, body).encode())

    def part(self, macro: str, *arguments: Any, of: str = "parts.html") -> Markup:
        """A macro of a template, for a fragment that is shown on several pages."""
        module = self._guarded(of, lambda: self._environment.get_template(of).module)
        return Markup(self._guarded(of, lambda: getattr(module, macro)(*arguments)))

    def data(self, path: str, name: str, value: object) -> None:
        """Writes a value as packed JSON in a script, since a page that is opened from disk may not fetch a file."""
        packed = b64encode(zlib.compress(msgspec.json.encode(value), 4))
        self.site.write(path, b'qverdict.receive("%s", "%s");\n' % (name.encode(), packed))

    def file_url(self, folder: str, data: bytes, suffix: str) -> str:
        """Adds a file to the site, and gives its address from a page one folder below the top."""
        name = addresses.by_content(folder, content_name(data, suffix))
        if not self.site.keep(name):
            self.site.write(name, zip_without_metadata(data) if suffix == ".zip" else data)
        return f"../{name}"

    def figure_url(self, figure: Figure) -> str | None:
        """A figure's address. The figure is copied when a page first shows it."""
        name = self._figure_name(figure.sent)
        try:
            # One that was too large to store is checked against its source once in each build.
            if not ((figure.is_stored or name in self._written) and self.site.keep(name)):
                self.site.write(name, without_metadata(self._store.objects.sent_image(figure)))
                self._written.add(name)
        except Refusal as refusal:
            if figure.is_stored:
                self.note_damage(str(refusal))
                return None
            # The evaluation's warning says that this is no longer what was judged.
            picture = self._store.objects.source_as_it_is_now(figure)
            return self.file_url("figures", picture.sent_bytes, Path(picture.figure.sent).suffix) if picture else None
        return f"../{name}"

    def result_figure_url(self, figures: CheckedFigures, figure: Figure) -> str:
        """The address of a figure that is read from its result's folder, since no run need hold it."""
        name = self._figure_name(figure.sent)
        if not self.site.keep(name):
            self.site.write(name, figures.content_of(figure.sent))
            self.site.keep(name)
        return f"../{name}"

    def note_damage(self, message: str) -> None:
        self.damaged[message] = None
        self.site.redo_next_time()

    def _guarded(self, template: str, render: Callable[[], Any]) -> Any:
        try:
            return render()
        except (jinja2.TemplateError, UnicodeDecodeError, TypeError, AttributeError) as error:
            if not self._folders[0].is_dir():
                raise
            where = f"{error.name}:{error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else template
            raise Refusal(f"{SITE_TEMPLATES}/{where}: {error}. Mend it, or remove it to get the default.") from error

    @cached_property
    def _environment(self) -> jinja2.Environment:
        self.site.cache.mkdir(parents=True, exist_ok=True)
        environment = jinja2.Environment(
            bytecode_cache=jinja2.FileSystemBytecodeCache(str(self.site.cache)),
            loader=jinja2.FileSystemLoader(self._folders, encoding="utf-8-sig"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.globals |= {
            "addresses": addresses,
            "categories": CATEGORIES,
            "caveat": CAVEAT,
            "counted": counted,
            "difference_titles": DIFFERENCE_TITLES,
            "figure_url": self.figure_url,
            "listed": listed,
            "question_titles": {question_id: question.title for question_id, question in QUESTIONS.items()},
            "reason_line": reason_line,
            "review_facts": review_facts,
            "tables": tables,
        }
        environment.filters |= {
            "appearance": appearance_of,
            "formulas": with_formulas,
            "from_top": lambda address: address and address.removeprefix("../"),
            "one_line": one_line,
            "parted": _parted,
            "percent": percent,
            "prose": with_code,
            "quoted": shlex.quote,
            "target": lambda key: target_of(key).label,
            "time": time_text,
        }
        return environment


def with_code(text: str) -> Markup:
    """One of our messages, with what it puts in backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
