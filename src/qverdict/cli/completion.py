"""Shell completion. Click completes commands, options and files; this adds the names in a workspace."""

from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem, get_completion_class

from qverdict.cli import options
from qverdict.core.errors import Refusal


@click.command("completion", epilog='Example: eval "$(qverdict completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def print_script(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands, tasks, chips, models, runs and drafts.

    Put the example in ~/.bashrc, or the same with zsh in ~/.zshrc. For fish, save the script as
    ~/.config/fish/completions/qverdict.fish.
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "qverdict", "_QVERDICT_COMPLETE").source())


class _Name(click.types.StringParamType):
    def __init__(self, known: Callable[[], Iterable[str]]) -> None:
        self._known = known

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        try:
            names = [name for name in dict.fromkeys(self._known()) if name.startswith(incomplete)]
        # An error in the middle of the typed line helps no one, and the command itself will report it.
        except (Refusal, OSError):
            names = []
        if not names and self._known is _drafts:
            return [CompletionItem(incomplete, type="file")]
        return [CompletionItem(name) for name in names]


def _tasks() -> list[str]:
    from qverdict.runner.task_names import known_tasks

    return known_tasks(options.workspace_here())


def _chips() -> list[str]:
    from qverdict.results.result_files import ResultFiles

    return ResultFiles(options.workspace_here()).chips()


def _models() -> list[str]:
    from qverdict.records.model_config import BASELINE, LEARNED

    return [model.name for model in (*options.workspace_here().config.models, BASELINE, LEARNED)]


def _runs() -> list[str]:
    return ["latest", *(folder.id for folder in options.history_here(catches_up=False).store.folders())]


def _drafts() -> list[str]:
    return list(options.workspace_here().git.branch_tips().local)


# By an option's flag, or an argument's name.
_KNOWN = {
    **dict.fromkeys(("task", "tasks", "--task", "--task-name"), _tasks),
    **dict.fromkeys(("--chip", "--chip-id"), _chips),
    **dict.fromkeys(("run", "a", "b"), _runs),
    **dict.fromkeys(("source", "--draft"), _drafts),
    "--model": _models,
}


def complete_names(command: click.Command) -> None:
    """Gives every command's names their completion, so that a new command completes as the others do."""
    for parameter in command.params:
        if parameter.type is click.STRING and (known := _KNOWN.get(parameter.opts[0])):
            parameter.type = _Name(known)
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        complete_names(inner)
