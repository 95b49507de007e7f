"""Turns a reviewed evaluation into a labelled example on a draft branch, so that a mistake becomes a proposal."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS, as_code
from qverdict.figures import fit_to_send
from qverdict.history import History
from qverdict.knowledge.documents import with_front_matter
from qverdict.knowledge.draft_branches import commit_on_branch
from qverdict.knowledge.sources import at_commit
from qverdict.records.knowledge import Knowledge, Origin
from qverdict.records.run import Plan
from qverdict.records.subject_names import SubjectNames
from qverdict.reports.evaluation import Evaluation

# A plot's name can be too long for a path on Windows.
_LONGEST_SLUG = 30


@dataclass(frozen=True)
class PromotedExample:
    """The example that `knowledge promote` added, and its branch."""

    branch: str
    example: str
    status: str


def promote(history: History, run_name: str, target: str, branch: str | None, *, push: bool) -> PromotedExample:
    workspace, run = history.workspace, history.load(run_name)
    plan = run.plan
    evaluation = history.report(run).evaluation_of(SubjectNames(plan.id, plan.subjects).find(target))
    label, status = Target(evaluation.target).label, evaluation.reviewed_status
    history.store.holds.check_is_shared(plan.id)
    if evaluation.panel:
        raise Refusal(f"{label} is one panel of a figure, and an example is a whole figure. Promote another result.")
    if evaluation.disputed:
        raise Refusal(f"The reviewers of {label} are in conflict. Settle it with `agree` or `disagree` first.")
    if not status:
        raise Refusal(
            f"No review gives {label} a status. Run `qverdict agree`, or `qverdict disagree --status`, first."
        )

    slug = as_code(label).lower().replace("_", "-")[:_LONGEST_SLUG].strip("-") or "plot"
    branch = branch or f"example-{plan.task}-{slug}-{evaluation.figure.pixels[:6]}"
    start = workspace.git.branches().get(branch) or workspace.default_branch.commit
    source = at_commit(workspace, Origin(kind="draft", source="ref", name=branch, commit=start))
    folder, knowledge = source.folder(plan.task), source.load(plan.task).knowledge
    if status not in knowledge.reference.codes:
        raise Refusal(
            f"{folder.path} has no status {status}. Add the failure, or name a draft that has it with --branch."
        )
    if twin := next((e for e in knowledge.examples if e.figures[-1].shows_the_same_as(evaluation.figure)), None):
        raise Refusal(f"This figure is already the example {twin.id} of {plan.task}. Edit that one.")

    rivals = [example.id for example in knowledge.examples if example.status == status]
    name = _sorting_first(f"{slug}-{evaluation.figure.pixels[:6]}", rivals)
    stored = history.store.objects.sent_image(evaluation.figure)
    image = f"figures/{name}{PurePosixPath(evaluation.figure.sent).suffix}"
    files = {
        f"{folder.path}/examples/{name}.md": _example_text(plan, evaluation, status, knowledge, image).encode(),
        f"{folder.path}/examples/{image}": fit_to_send(evaluation.figure, stored),
    }
    commit_on_branch(workspace, branch, files, f"Add a reviewed {status} example to {plan.task}\n", push=push)
    return PromotedExample(branch, next(iter(files)), status)


def _sorting_first(name: str, rivals: list[str]) -> str:
    """The name, with as many `0-` before it as put it first. In-context prompts show the first of each status."""
    candidates = ["0-" * count + name for count in range(20)]
    return next((found for found in candidates if all(found < rival for rival in rivals)), candidates[-1])


def _example_text(plan: Plan, evaluation: Evaluation, status: str, knowledge: Knowledge, image: str) -> str:
    """The Markdown of a promoted example. The model's other answers are kept only if a reviewer agreed with them."""
    current = [verdict for verdict in evaluation.verdicts if verdict.standing == "current"]
    is_agreed = bool(current) and all(verdict.agree for verdict in current)
    alike = next((example.outcome for example in knowledge.examples if example.status == status), None)
    labels = {
        "type": "qdash.calibration-example",
        "profile": "qdash-calibration/v1",
        "source": f"reviews of run {plan.id}" + (f"; answers by {plan.settings.model.title}" if is_agreed else ""),
        "chip": evaluation.chip,
        "qid": evaluation.target,
        "status": status,
        "outcome": (is_agreed and evaluation.outcome) or alike or ("expected" if status == SUCCESS else "anomalous"),
    }
    agreed = {
        "fit": evaluation.fit,
        "suggested_range": evaluation.suggested_range,
        "parameters": {name: value for name, value in (evaluation.parameters or {}).items() if value is not None},
    }
    front_matter = labels | {key: value for key, value in agreed.items() if value and is_agreed}
    notes = [verdict.note for verdict in reversed(current) if verdict.note]
    diagnosis = " ".join(notes or ([evaluation.notes or ""] if is_agreed else []))
    # As entities, since the loader forgives some spellings before it reads backslashes.
    markup = r"[\\`*\[\]<>#$&~]|\b_|_\b|^\W|(?<=^\d)[.)]|(?<=^\d\d)[.)]"
    plain = re.sub(markup, lambda mark: f"&#{ord(mark[0])};", " ".join(diagnosis.split()))
    title = status.replace("_", " ").capitalize()
    return with_front_matter(front_matter, f"# {title}\n\n![The figure]({image})\n\n{plain}")
