"""The command line. A command parses, calls the library and prints; it imports what it needs only when it runs."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from qverdict import __version__
from qverdict.cli import (
    ai_review_commands,
    archive_commands,
    batch_commands,
    chip_commands,
    completion,
    github_commands,
    import_commands,
    improve_commands,
    knowledge_commands,
    options,
    program_commands,
    report_commands,
    run_commands,
    score_commands,
    verdict_commands,
    workspace_commands,
)
from qverdict.cli.output import logged_as_notes, to_stderr
from qverdict.core.errors import NotFetched, Refusal, Unfinished

_SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Start": (
        workspace_commands.demo,
        workspace_commands.init,
        workspace_commands.doctor,
        workspace_commands.weights,
        workspace_commands.add,
        import_commands.import_data,
    ),
    "Evaluate": (
        knowledge_commands.preview,
        run_commands.evaluate,
        run_commands.retry,
        run_commands.cancel,
        batch_commands.batch,
    ),
    "Improve": (
        knowledge_commands.knowledge,
        knowledge_commands.draft,
        run_commands.try_source,
        improve_commands.improve,
        report_commands.compare,
        score_commands.scores,
    ),
    "Read and review": (
        chip_commands.chip,
        score_commands.results,
        report_commands.runs,
        report_commands.show_one,
        report_commands.site,
        verdict_commands.agree,
        verdict_commands.disagree,
        verdict_commands.label,
    ),
    "Share": (
        workspace_commands.sync,
        workspace_commands.share,
        workspace_commands.verify,
        archive_commands.archive,
        github_commands.github,
        report_commands.export,
    ),
    "More": (ai_review_commands.ai_review, program_commands.programs, completion.print_script),
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Lists the commands in the order of use, with no summary cut short."""
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:10}", c.get_short_help_str(200)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        # On Windows a redirected stream has a code page with no μ in it.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        try:
            with logged_as_notes(), _then_catching_up(ctx):
                return super().invoke(ctx)
        except Unfinished as error:
            to_stderr(f"Error: {error}")
            ctx.exit(1)
        except (Refusal, NotFetched) as error:
            to_stderr(f"Error: {error}")
            ctx.exit(2)
        except BrokenPipeError:
            raise
        except OSError as error:
            to_stderr(
                f"Error: {error.filename or 'A file'}: {error.strerror or error}. "
                "Check the path, its permissions and the disk."
            )
            ctx.exit(2)


@contextmanager
def _then_catching_up(ctx: click.Context) -> Iterator[None]:
    """Ends a command that ran by committing the records that were made on other branches."""
    try:
        yield
    except SystemExit:
        _catch_up(ctx)
        raise
    _catch_up(ctx)


def _catch_up(ctx: click.Context) -> None:
    try:
        if store := ctx.meta.get(options.STORE_TO_CATCH_UP):
            store.catch_up()
    except (Refusal, NotFetched, OSError) as error:
        to_stderr(f"Warning: some records are kept, but not committed: {error}")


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

completion.complete_names(main)
