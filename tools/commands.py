"""Writes docs/commands.md from the command line's own definitions. Each option is described once."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import click

from qverdict.cli import main

_OPENING = """\
# Commands

`make docs` writes this page from the code. `--help` after any command says more.

RUN is a run's id, the start of one, or `latest`. SRC is a Git ref, a folder or a zip.
With `--json`, every command but {without_json} prints one JSON document.

## Common options

{common}
"""
# An option of this many commands is described at the top, and a rarer one under the first command that has it.
_COMMON_FROM = 5


class Described(NamedTuple):
    """An option, as help shows it."""

    flag: str
    usage: str
    does: str

    def bullet(self):
        return f"- `{self.usage}`: {as_markdown(self.does)}"


def as_markdown(help_text):
    """Flags and path patterns become code, so that Markdown takes no `_` or `*` in them for emphasis."""
    return re.sub(r"(?<!\S)(--[a-z-]+|\{\S*[}*])", r"`\1`", " ".join(help_text.split()))


def contexts(context=None):
    """Of the top command and each one under it."""
    context = context or click.Context(main, info_name="qverdict")
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from contexts(click.Context(command, context, name))


def name_of(context):
    return context.command_path.removeprefix("qverdict ")


def options_of(context):
    for option in context.command.params:
        if isinstance(option, click.Option):
            usage, does = option.get_help_record(context)
            # Click's way to write a number's range reads badly, and the command says it when a number is outside.
            does = re.sub(r"(; )?[\d.]*(<=)?x[<>]=[\d.]+(; )?", "", " ".join(does.split())).removesuffix(" []")
            yield Described(max(option.opts, key=len), re.sub(r"(INTEGER|FLOAT)( RANGE)?", "N", usage), does)


def flags_of(options):
    return ", ".join(f"`{option.flag}`" for option in options)


def section(context, common, described_under):
    """`described_under` gains the options that this section describes."""
    command, name = context.command, name_of(context)
    level = "##" if context.parent.parent is None else "###"
    if isinstance(command, click.Group):
        return f"{level} {name}\n"
    shared = [option for option in options_of(context) if option in common and option.flag != "--json"]
    others = [option for option in options_of(context) if option not in common]
    by_place = defaultdict(list)
    for option in others:
        by_place[described_under.setdefault(option, name)].append(option)
    # Sending the reader elsewhere for one option saves nothing.
    elsewhere = {place: options for place, options in by_place.items() if place != name and len(options) > 1}
    bullets = [option.bullet() for option in others if described_under[option] not in elsewhere]
    bullets += [f"- As in `{place}`: {flags_of(options)}" for place, options in elsewhere.items()]
    bullets += [f"- Common: {flags_of(shared)}"] if shared else []
    heading = " ".join([level, name, *command.collect_usage_pieces(context)[1:]])
    summary = as_markdown(command.help.partition("\n\n")[0])
    example = command.epilog.removeprefix("Example: ")
    shown = f"Example: `{example}`" if example.removesuffix(" --json") != context.command_path else ""
    return "\n\n".join(filter(None, [heading, summary, "\n".join(bullets), shown])) + "\n"


def files():
    every = [context for context in contexts() if context.parent]
    commands = [context for context in every if not isinstance(context.command, click.Group)]
    uses = Counter(option for context in commands for option in options_of(context))
    common = [option for option, count in uses.most_common() if count >= _COMMON_FROM]
    without_json = [context for context in commands if "--json" not in {option.flag for option in options_of(context)}]
    opening = _OPENING.format(
        without_json=" and ".join(f"`{name_of(context)}`" for context in without_json),
        common="\n".join(option.bullet() for option in common if option.flag != "--json"),
    )
    described_under = {}
    return {"docs/commands.md": "\n".join([opening, *(section(context, common, described_under) for context in every)])}


if __name__ == "__main__":
    for name, text in files().items():
        (Path(__file__).parents[1] / name).write_bytes(text.encode())
