"""`knowledge check`: everything that would be dropped, merged or refused, in one pass."""

from collections.abc import Sequence

import msgspec

from qverdict.errors import Refusal
from qverdict.evaluation.preview import preview
from qverdict.knowledge.drafts import Draft, open_draft
from qverdict.knowledge.records import Knowledge
from qverdict.knowledge.sources import Source, working_tree
from qverdict.workspace import Workspace


class Checked(msgspec.Struct, frozen=True, kw_only=True):
    task: str
    category: str | None
    statuses: list[str] = []
    parameters: list[str] = []
    example_count: int = 0
    warnings: list[str] = []
    error: str | None = None

    @classmethod
    def of(cls, knowledge: Knowledge) -> "Checked":
        return cls(
            task=knowledge.task,
            category=knowledge.category,
            statuses=knowledge.reference.codes,
            parameters=[parameter.name for parameter in knowledge.reference.parameters],
            example_count=len(knowledge.examples),
            warnings=knowledge.warnings,
        )


def check_knowledge(workspace: Workspace, tasks: Sequence[str], draft: str | None) -> list[Checked]:
    """The named tasks; else those that the draft reaches; else all."""
    if not draft:
        source = working_tree(workspace)
        return check_tasks(source, tasks or list(source.folders))
    return check_draft(open_draft(workspace, draft), tasks)


def check_draft(opened: Draft, tasks: Sequence[str]) -> list[Checked]:
    for task in tasks:
        opened.check_holds(task)
    reached = opened.source.folders if opened.changes_templates else opened.only_tasks or opened.changed_tasks
    return check_tasks(opened.source, tasks or [task for task in reached if task in opened.source.folders])


def check_tasks(source: Source, tasks: Sequence[str]) -> list[Checked]:
    checked = []
    for folder in [source.folder(task) for task in tasks]:
        try:
            edition = source.load(folder.name)
            # A template can fail on one task's knowledge and not on another's.
            if edition.templates:
                preview(edition, "zero-shot", None)
                preview(edition, "in-context", None)
            checked.append(Checked.of(edition.knowledge))
        except Refusal as refusal:
            checked.append(Checked(task=folder.name, category=folder.category, error=str(refusal)))
    return checked
