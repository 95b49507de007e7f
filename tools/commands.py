"""Writes docs/commands.md from the command line's own definitions."""

import inspect
from pathlib import Path

import click

from qverdict.cli import main

_OPENING = """\
# Commands

`make docs` writes this page from the code. `--help` after any command prints the same.

For completion, put `eval "$(qverdict completion bash)"` in `~/.bashrc`, or the same with `zsh` in `~/.zshrc`. For fish,
save the output of `qverdict completion fish` as `~/.config/fish/completions/qverdict.fish`. Only bash has been tried.
"""


def contexts(context=None):
    """Of the top command and each one under it."""
    context = context or click.Context(main, info_name="qverdict")
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from contexts(click.Context(command, context, name))


def section(context):
    command = context.command
    lines = [f"{'##' if context.parent.parent is None else '###'} {context.command_path.removeprefix('qverdict ')}", ""]
    if not isinstance(command, click.Group):
        lines += [f"`{context.command_path} {' '.join(command.collect_usage_pieces(context))}`", ""]
    lines += [inspect.cleandoc(command.help), ""]
    if options := [option.get_help_record(context) for option in command.params if isinstance(option, click.Option)]:
        # GitHub and MkDocs disagree on how to write a bar inside a table's code.
        rows = [f"| `{flags.replace('|', ' / ')}` | {' '.join(does.split())} |" for flags, does in options]
        lines += ["| Option | Does |", "|---|---|", *rows, ""]
    if not isinstance(command, click.Group):
        lines += [f"Example: `{command.epilog.removeprefix('Example: ')}`", ""]
    return "\n".join(lines)


def files():
    return {"docs/commands.md": "\n".join([_OPENING, *(section(context) for context in contexts() if context.parent)])}


if __name__ == "__main__":
    for name, text in files().items():
        (Path(__file__).parents[1] / name).write_bytes(text.encode())
