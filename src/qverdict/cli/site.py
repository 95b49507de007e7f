"""Commands for the static site."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from qverdict.cli import options
from qverdict.cli.output import say, show, show_json
from qverdict.wording import counted

if TYPE_CHECKING:
    from qverdict.site.build import Built

_out = click.option(
    "--out", metavar="DIR", type=click.Path(path_type=Path), help="The folder. [default: _site in the workspace]"
)


@click.group(epilog="Example: qverdict site build")
def site() -> None:
    """Build and serve the static site."""


@site.command(epilog="Example: qverdict site build")
@_out
@options.as_json
def build(out: Path | None, as_json: bool) -> None:
    """Build the site. It opens from disk. Exits 1 if a record is damaged."""
    built = _build(out)
    show_json(built) if as_json else show(f"Built {counted(built.runs, 'run')}. Open {Path(built.index).as_uri()}")
    raise SystemExit(1 if built.damaged else 0)


@site.command(epilog="Example: qverdict site serve --port 8123")
@_out
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free one.")
def serve(out: Path | None, port: int) -> None:
    """Serve the site to this machine and rebuild it on every change, until Ctrl-C."""
    from qverdict.site.serving import serve_site

    folder = Path(_build(out).index).parent
    serve_site(options.workspace_here().root, folder, port, lambda address: show(f"Serving {address}"), say)


def _build(out: Path | None) -> "Built":
    from qverdict.site.build import build_site

    built = build_site(options.history_here(), out)
    for damage in built.damaged:
        say(f"Error: {damage}")
    if built.left_out:
        say(f"Left out {counted(built.left_out, 'older run')}, to stay under `site_megabytes`.")
    return built
