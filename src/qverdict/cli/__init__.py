"""The command line. A command parses, calls the library and prints; it imports what it needs only when it runs."""

import io
import sys
from typing import Any

import click

from qverdict import __version__
from qverdict.cli import (
    ai_review,
    completion,
    converting,
    drafts,
    evaluating,
    exporting,
    github,
    importing,
    knowledge,
    programs,
    reading,
    reviewing,
    site,
    store,
    workspace,
)
from qverdict.cli.output import say
from qverdict.errors import Refusal, Unfinished

_SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Start": (workspace.demo, workspace.init, workspace.doctor, workspace.add, importing.import_data),
    "Evaluate": (knowledge.preview, evaluating.evaluate, evaluating.retry, evaluating.cancel),
    "Improve": (knowledge.knowledge, drafts.draft, evaluating.try_draft, reading.compare),
    "Read and review": (reading.runs, reading.show_one, site.site, reviewing.agree, reviewing.disagree),
    "Share": (store.sync, store.verify, github.github, exporting.export),
    "More": (ai_review.ai_review, programs.programs, completion.completion),
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """In the order of use, and with no summary cut short."""
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:10}", c.get_short_help_str(200)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        # On Windows a redirected stream has a code page with no μ in it.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        try:
            return super().invoke(ctx)
        except Unfinished as error:
            say(f"Error: {error}")
            ctx.exit(1)
        except Refusal as error:
            say(f"Error: {error}")
            ctx.exit(2)
        except BrokenPipeError:
            raise
        except OSError as error:
            say(
                f"Error: {error.filename or 'A file'}: {error.strerror or error}. "
                "Check the path, its permissions and the disk."
            )
            ctx.exit(2)


@click.group(
    cls=_Commands,
    epilog="Example: qverdict demo",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="qverdict")
def main() -> None:
    """Shows whether an edit to task knowledge, a prompt or a model made calibration judgments better.

    Exit 0: done. 1: done, but something is unfinished or a gate failed. 2: refused, and nothing changed.
    """


for _commands in _SECTIONS.values():
    for _command in _commands:
        main.add_command(_command)
knowledge.knowledge.add_command(converting.convert)
completion.complete_names(main)
