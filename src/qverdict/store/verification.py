"""`verify`: every file that is missing from runs/, or is not as it was written."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from qverdict.errors import Refusal
from qverdict.hashing import sha256
from qverdict.store.notes import all_notes
from qverdict.store.records import request_keys
from qverdict.store.runs import RunFolder, Store

_NAMED_BY_HASH = re.compile(r"([0-9a-f]{32})\.json")
_RESTORE = "Restore it from Git's history."


@dataclass
class Verified:
    runs: int = 0
    files: int = 0
    problems: list[str] = field(default_factory=list)


def verify(store: Store) -> Verified:
    problems: dict[str, str] = {}  # by path, so that a file is named once

    def attempt(check: Callable[[], object]) -> None:
        try:
            check()
        except Refusal as refusal:
            problems.setdefault(re.split(r":| has ", str(refusal))[0], str(refusal))

    folders = list(store.folders())
    objects: set[str] = set()
    for folder in folders:
        attempt(partial(_check_run, store, folder, objects, attempt))
    attempt(lambda: objects.update(name for note in all_notes(store) for name in note.object_names()))
    files = [path for path in store.root.rglob("*.*") if path.is_file() and not path.name.startswith(".")]
    for path in files:
        if path.parent.parent == store.root / "objects":
            objects.add(path.name)
        elif (name := _NAMED_BY_HASH.fullmatch(path.name)) and not sha256(path.read_bytes()).startswith(name[1]):
            problems[store.shown(path)] = f"{store.shown(path)}: does not match its hash. {_RESTORE}"
    for stored in sorted(objects):
        attempt(partial(store.objects.read, stored))

    living = tuple(f"{folder.path}" for folder in folders)
    for path in store.branch.changed_since_added():
        # A whole run that was removed in a commit was removed on purpose.
        if path.exists() or str(path.parents[1]) in living or store.branch.is_in_head(path) or "verdicts" in path.parts:
            change = "was changed after it was committed" if path.exists() else "is missing"
            problems.setdefault(store.shown(path), f"{store.shown(path)}: {change}. {_RESTORE}")
    return Verified(len(folders), len(files), list(problems.values()))


def _check_run(
    store: Store, folder: RunFolder, objects: set[str], attempt: Callable[[Callable[[], object]], None]
) -> None:
    run = store.load(folder)
    plan = run.plan
    objects.update(plan.object_names())
    for figure in (figure for subject in plan.subjects for figure in subject.figures if not figure.is_stored):
        attempt(partial(store.objects.unstored_source, figure))
    answers = [answer for part in run.attempts for answer in part.answers]
    targets = {subject.target for subject in plan.subjects}
    slots = [answer.slot for answer in answers if answer.target in targets and answer.question in plan.prompt_sets[0]]
    if request_keys(plan, slots) != [answer.key for answer in answers]:
        raise Refusal(f"{store.shown(folder.path)}: its answers are not to the prompts in its run.json. {_RESTORE}")
