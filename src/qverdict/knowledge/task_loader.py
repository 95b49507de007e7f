"""Turns one task folder into knowledge."""

from dataclasses import dataclass, field

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import content_name
from qverdict.core.validation import build
from qverdict.core.vocabulary import SUCCESS, as_code
from qverdict.core.wording import closest, suggestion
from qverdict.knowledge.documents import Document, parse_document
from qverdict.knowledge.examples import check_pixels, is_example_file, read_example
from qverdict.knowledge.reference import derive_reference, generic_reference
from qverdict.knowledge.task_folders import TaskFolder, task_file_in
from qverdict.records.knowledge import OTHER, Knowledge, NextAction, Reference, StatusNames

_KEYS = ("next_actions", "renamed_statuses")


@dataclass(frozen=True)
class LoadedTask:
    """A task's knowledge, with the bytes that a run stores of it."""

    knowledge: Knowledge
    contents: dict[str, bytes]  # by content name: every file, and every example image as it is sent
    not_sent: list[str] = field(default_factory=list)  # one line for each file with parts that no question gets


def task_identity(name: str, category: str | None) -> dict[str, str | None]:
    """The front matter by which QDash knows a task."""
    return {"type": "qdash.calibration-task", "profile": "qdash-calibration/v1", "name": name, "category": category}


def task_without_knowledge(task: str) -> LoadedTask:
    return LoadedTask(Knowledge(task=task, reference=generic_reference(task)), {})


def read_document(folder: TaskFolder, path: str) -> Document:
    return parse_document(folder.files[path].decode(), f"{folder.path}/{path}")


def read_task_file(folder: TaskFolder) -> Document:
    path = task_file_in(folder.listing)
    if path not in folder.files:
        raise Refusal(f"{folder.path}/{path}: is a link, which is not followed. Put the file itself there.")
    return read_document(folder, path)


def load_task(folder: TaskFolder) -> LoadedTask:
    _check_length(folder)
    document = read_task_file(folder)
    _check_names(folder, document)
    reference = derive_reference(folder.name, document)
    renamed = _renamed_statuses(document, reference)
    statuses = StatusNames(reference.codes, renamed)
    next_actions = _next_actions(document, reference, statuses)

    names = {path: content_name(data, path[path.rindex(".") :]) for path, data in folder.files.items()}
    contents = {names[path]: data for path, data in folder.files.items()}
    warnings = [*folder.warnings, *document.warnings(by_line=True)]
    warnings += [
        f"{folder.path}/{path}:1: is a link, which is not followed. Put the file itself there."
        for path, file in sorted(folder.listing.items())
        if file.is_link
    ]
    for key in document.front_matter.values.keys() - task_identity(folder.name, folder.category):
        document.leave_out(document.front_matter.line_of(key), f"`{key}`")
    not_sent = document.not_sent() + [
        f"{folder.path}/{path}: the whole file"
        for path in folder.files
        if path.lower().endswith(".md") and path != task_file_in(folder.listing) and not is_example_file(path)
    ]
    examples = []
    for path in filter(is_example_file, folder.files):
        example_document = read_document(folder, path)
        if found := read_example(example_document, path, folder.files, reference, statuses):
            example, pictures = found
            examples.append(example)
            check_pixels([figure for known in examples for figure in known.figures], folder.path)
            # An image is named by its real format, which its file's suffix may belie.
            contents |= {picture.figure.source: folder.files[picture.figure.path] for picture in pictures}
            contents |= {picture.figure.sent: picture.sent_bytes for picture in pictures}
        warnings += example_document.warnings()
        not_sent += example_document.not_sent()

    knowledge = Knowledge(
        task=folder.name,
        folder=folder.path,
        category=folder.category,
        reference=reference,
        examples=examples,
        next_actions=next_actions,
        renamed=renamed,
        warnings=warnings,
        files=names,
    )
    return LoadedTask(knowledge, contents, not_sent)


def _check_length(folder: TaskFolder) -> None:
    if sum(len(data) for path, data in folder.files.items() if is_example_file(path)) > limits.TASK_MARKDOWN_BYTES:
        raise Refusal(
            f"{folder.path}: the text of its examples is over the limit of "
            f"{limits.megabytes(limits.TASK_MARKDOWN_BYTES)}. Shorten them, or keep fewer."
        )


def _check_names(folder: TaskFolder, document: Document) -> None:
    title, front_matter = document.title, document.front_matter
    if not title:
        document.warn(1, f"there is no title. Add `# {folder.name}` above the introduction.")
    elif title.text != folder.name:
        document.warn(title.line, f"the title `{title.text}` differs from the folder's name. Write `# {folder.name}`.")
    for key, expected in (("name", folder.name), ("category", folder.category)):
        if expected and front_matter.values.get(key, expected) != expected:
            document.warn(front_matter.line_of(key), f"`{key}` differs from the folder's. Write `{key}: {expected}`.")
    for key in front_matter.values:
        if key not in _KEYS and (meant := closest(key, _KEYS)):
            document.warn(front_matter.line_of(key), f"the key `{key}` is not read. Did you mean {meant}?")


def _next_actions(document: Document, reference: Reference, statuses: StatusNames) -> dict[str, NextAction]:
    front_matter = document.front_matter
    table = front_matter.values.get("next_actions") or {}
    if not isinstance(table, dict):
        line = front_matter.line_of("next_actions")
        raise Refusal(
            f"{document.path}:{line}: `next_actions` must map statuses to actions: `SUCCESS: {{action: continue}}`."
        )
    actions = {}
    for key, entry in table.items():
        line, code = front_matter.line_of("next_actions", key), statuses.offered_as(as_code(key))
        action = build(NextAction, entry, f"{document.path}:{line}: next_actions.{key}")
        if action.action == "run_task" and not action.task:
            raise Refusal(f"{document.path}:{line}: next_actions.{key}: `run_task` needs a `task`. Add its name.")
        if code not in reference.codes:
            cure = suggestion(code, reference.codes)
            document.warn(line, f"{key} is not a status of this task, so its next action is dropped. {cure}")
        elif code in actions:
            document.warn(line, f"{code} has two next actions, and this one is dropped. Keep one.")
        else:
            actions[code] = action
    return actions


def _renamed_statuses(document: Document, reference: Reference) -> dict[str, str]:
    front_matter = document.front_matter
    table = front_matter.values.get("renamed_statuses") or {}
    where = f"{document.path}:{front_matter.line_of('renamed_statuses')}: `renamed_statuses`"
    if not (isinstance(table, dict) and all(isinstance(new, str) for new in table.values())):
        raise Refusal(f"{where} must map each old code to its new one: `{{SHORT_T1: FAST_DECAY}}`.")
    renamed = {as_code(str(old)): as_code(new) for old, new in table.items()}
    names = StatusNames(reference.codes, renamed)
    for old, new in renamed.items():
        if fixed := {old, new} & {SUCCESS, OTHER}:
            raise Refusal(f"{where} names {min(fixed)}, whose meaning is fixed. Relabel figures with `qverdict label`.")
        if old in reference.codes:
            raise Refusal(f"{where} renames {old}, which is still a status. Write `OLD: NEW`, or remove the entry.")
        if names.offered_as(old) not in reference.codes:
            raise Refusal(f"{where} names {new}, which is no status of this task. {suggestion(new, reference.codes)}")
    return renamed
