"""Fills the frame from the Jinja templates. A workspace's site_templates/ overrides them one at a time."""

from pathlib import Path
from typing import Any

import jinja2

from qverdict.analysis import tables
from qverdict.analysis.report import CAVEAT
from qverdict.errors import Refusal
from qverdict.figures import Figure
from qverdict.files import bundled
from qverdict.protocol.questions import TITLES
from qverdict.site.folder import SiteFolder
from qverdict.site.frame import Frames
from qverdict.store.runs import Store
from qverdict.targets import target_label
from qverdict.wording import counted
from qverdict.workspace import SITE_TEMPLATES


class Renderer:
    def __init__(self, root: Path, store: Store, site: SiteFolder, frames: Frames) -> None:
        self._store, self._site, self._frames = store, site, frames
        self.damaged: dict[str, str] = {}  # by figure
        folders = [root / SITE_TEMPLATES, bundled(SITE_TEMPLATES)]
        self._environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.globals |= {
            "caveat": CAVEAT,
            "counted": counted,
            "figure_url": self._figure_url,
            "question_titles": TITLES,
            "tables": tables,
        }
        self._environment.filters["target"] = target_label
        for folder in reversed(folders):
            for asset in sorted((folder / "assets").rglob("*")):
                if asset.is_file():
                    site.write(asset.relative_to(folder).as_posix(), asset.read_bytes())

    def page(self, path: str, title: str, template: str, **variables: Any) -> None:
        try:
            body = self._environment.get_template(template).render(variables)
        except (jinja2.TemplateError, UnicodeDecodeError) as error:
            where = f"{error.name}:{error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else template
            raise Refusal(f"{SITE_TEMPLATES}/{where}: {error}. Mend it, or remove it to get the default.") from error
        self._site.write(path, self._frames.fill(path, title, body).encode())

    def _figure_url(self, figure: Figure) -> str | None:
        """From a page one folder below the top. A figure is copied when a page first shows it."""
        name = f"figures/{Path(figure.sent).name[:2]}/{Path(figure.sent).name}"
        if not self._site.has(name) and name not in self.damaged:
            try:
                self._site.write(name, self._store.sent_image(figure))
            except Refusal as refusal:
                if figure.is_stored:
                    self.damaged[name] = str(refusal)
                else:
                    return self._changed_source_url(figure)
        return f"../{name}" if self._site.has(name) else None

    def _changed_source_url(self, figure: Figure) -> str | None:
        """The evaluation's warning says that this is no longer what was judged."""
        if not (picture := self._store.source_as_it_is_now(figure)):
            return None
        name = f"figures/changed/{picture.figure.sent}"
        self._site.write(name, picture.sent_bytes)
        return f"../{name}"
