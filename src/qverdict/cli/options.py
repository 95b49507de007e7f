"""Options and look-ups that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qverdict.core import limits

if TYPE_CHECKING:
    from qverdict.history import History
    from qverdict.runner.plan_builder import RunOptions
    from qverdict.workspace.checkout import Workspace

CommandFunction = Callable[..., Any]
Decorator = Callable[[CommandFunction], CommandFunction]
STORE_TO_CATCH_UP = "qverdict.store"

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
push = click.option("--push", is_flag=True, help="Push what is committed.")
allow_remote = click.option("--allow-remote", is_flag=True, help="Allow a model server outside the private network.")
draft = click.option("--draft", metavar="SRC", help="Read the knowledge from a Git ref, a folder or a zip.")
chip = click.option("--chip", metavar="C", help="The chip; needed where there are several.")
out_file = click.option("--out", "-o", type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
examples = click.option(
    "--examples",
    type=click.Choice(["zero-shot", "in-context"], case_sensitive=False),
    default="zero-shot",
    show_default=True,
    help="Whether the prompts show the task's examples.",
)
prompt = click.option(
    "--prompt",
    type=click.Choice(["fixed", "copilot"]),
    default="fixed",
    show_default=True,
    help="copilot lets the planner model write each context.",
)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order in which help lists them."""

    def decorate(command: CommandFunction) -> CommandFunction:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def once(flag: str, *names: str, **settings: Any) -> Decorator:
    """An option that is refused if it is given twice, where Click would silently take the last."""

    def only_value(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
        if len(set(values)) > 1:
            raise click.BadParameter("this command takes one. Run it once for each.")
        return values[0] if values else None

    return click.option(flag, *names, multiple=True, callback=only_value, **settings)


what_and_who = together(
    chip,
    click.option("--target", "targets", metavar="Q", multiple=True, help="Only this target, such as Q04, or result."),
    click.option("--exclude", metavar="Q", multiple=True, help="Leave this target or result out."),
    click.option("--result", "results", metavar="ID", multiple=True, help="This result, rather than the latest."),
    click.option(
        "--model",
        "models",
        metavar="NAME",
        multiple=True,
        help="A model of qverdict.toml, learned or baseline. [default: the first]",
    ),
)
how_to_ask = together(
    examples,
    click.option("--questions", metavar="all|ID,ID", multiple=True, help="The questions to ask, such as status,fit."),
    click.option("--fresh", is_flag=True, help="Reuse no answer."),
    click.option(
        "--repeats", metavar="N", type=click.IntRange(1, limits.REPEATS), default=1, help="Ask N times, to see noise."
    ),
    allow_remote,
)


def split_at_commas(arguments: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part for argument in arguments for part in argument.split(",") if part)


def options_from(settings: dict[str, Any]) -> "RunOptions":
    from qverdict.questions.table import questions_named
    from qverdict.results.selection import Selection
    from qverdict.runner.plan_builder import RunOptions

    targets, exclude, questions = (split_at_commas(settings.pop(name)) for name in ("targets", "exclude", "questions"))
    selection = Selection(
        settings.pop("chip"), targets, exclude, settings.pop("results"), settings.pop("labelled", False)
    )
    return RunOptions(selection, questions=tuple(questions_named(questions)), **settings)


def workspace_here() -> "Workspace":
    from qverdict.workspace.checkout import Workspace

    return Workspace.around(Path.cwd())


def history_here(*, catches_up: bool = True) -> "History":
    """The workspace's history. Unless the command is refused, it ends by committing what was recorded elsewhere."""
    from qverdict.history import History

    history = History(workspace_here())
    if catches_up:
        click.get_current_context().meta[STORE_TO_CATCH_UP] = history.store
    return history
