"""Holds the editor's task.md to what a physicist would sign: a short edit of what the judge reads, and nothing else."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace

from qverdict.core.errors import Refusal
from qverdict.core.wording import listed
from qverdict.knowledge.documents import parse_document
from qverdict.knowledge.reference import derive_reference
from qverdict.knowledge.sources import KnowledgeInputs, KnowledgeSource
from qverdict.knowledge.task_folders import ListedFile, task_file_in
from qverdict.records.task_result import TaskResult
from qverdict.runner.previews import CheckedTask

_MOST_NEW_CHARACTERS = 1500
_QUBIT = re.compile(r"(?<![A-Za-z0-9])(?:[Qq][A-Z]?|[Qq]ubits? )[0-9]++(?![.,][0-9])")
# Latin and Greek letters come before it, and physics in any language uses those.
_FIRST_OF_OTHER_SCRIPTS = "\u0400"


class TaskFile:
    """The shared task.md, and the edits that may be made of it."""

    def __init__(self, source: KnowledgeSource, task: str, results: Iterable[TaskResult]) -> None:
        """No edit may name one of these results, or its target."""
        self._source, self._folder = source, source.folder(task)
        self.shared = source.load(task)
        self._name = str(task_file_in(self._folder.listing))
        self.path = f"{self._folder.path}/{self._name}"
        self.text = self._folder.files[self._name].decode()
        names = {name for r in results for name in (r.id, *(qubit.label for qubit in r.target.qubits))}
        # A short number or a plain word is more likely prose than a name.
        self._names = {name for name in names if re.search("[0-9]", name) and (len(name) > 5 or not name.isdigit())}

    def load(self, text: str) -> KnowledgeInputs:
        folder = replace(self._folder, listing=self._folder.listing | {self._name: ListedFile.of(text.encode())})
        return replace(self._source, folders={folder.name: folder}).load(folder.name)

    def changed_lines(self, text: str) -> tuple[str, str]:
        """Those that an edit removes, and those that it adds."""
        removed, added = _changes(self.text.splitlines(), text.splitlines())
        return "\n".join(removed), "\n".join(added)

    def as_committed(self, text: str) -> bytes:
        """With the line ends that the file has."""
        is_from_windows = b"\r\n" in self._folder.listing[self._name].read()
        return (text.replace("\n", "\r\n") if is_from_windows else text).encode()

    def vetted(self, proposed: str) -> str:
        """The proposal without its needless changes. Raises Refusal, in words for the editor, if it will not do."""
        self._check_loads(proposed)
        text = self._only_what_the_judge_reads(proposed)
        if text == self.text:
            raise Refusal("It changes nothing that the judge reads.")
        self._check_loads(text)
        self._check_wording(text)
        return text

    def _check_loads(self, text: str) -> None:
        inputs, before = self.load(text), self.shared.knowledge
        after = inputs.knowledge
        if dropped := [code for code in before.reference.codes if code not in after.reference.codes]:
            raise Refusal(f"It drops or renames {listed(dropped)}. Keep the words of each failure's title.")
        if self._front_matter(text) != self._front_matter(self.text):
            raise Refusal("It changes the front matter. Leave that as it is.")
        if after.reference.parameters != before.reference.parameters:
            raise Refusal("It changes the parameters. Leave those as they are.")
        if len(warnings := CheckedTask.of(inputs).warnings) > len(before.warnings):
            raise Refusal(f"It fails `knowledge check`: {' '.join(w for w in warnings if w not in before.warnings)}")

    def _front_matter(self, text: str) -> dict[str, object]:
        """Less the next actions of statuses that the shared file does not have."""
        values, codes = dict(parse_document(text, self.path).front_matter.values), self.shared.knowledge.next_actions
        actions = values.pop("next_actions", None) or {}
        return values | {"next_actions": {code: action for code, action in actions.items() if code in codes}}

    def _only_what_the_judge_reads(self, proposed: str) -> str:
        """Takes back each change that reaches no prompt, since no score can vouch for it."""
        ending = self.text[len(self.text.rstrip("\n")) :]
        old, new = self.text.rstrip("\n").split("\n"), proposed.rstrip("\n").split("\n")
        pieces: list[tuple[list[str], list[str]]] = []
        for _, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            line_for_line = [([one], [other]) for one, other in zip(old[a:b], new[c:d], strict=False)]
            pieces += line_for_line if b - a == d - c else [(old[a:b], new[c:d])]
        kept = [after for _, after in pieces]

        def joined(parts: list[list[str]]) -> str:
            return "\n".join(line for part in parts for line in part) + ending

        wanted = self._as_read(joined(kept))
        for at, (before, after) in enumerate(pieces):
            if before != after and self._as_read(joined([*kept[:at], before, *kept[at + 1 :]])) == wanted:
                kept[at] = before
        return joined(kept)

    def _as_read(self, text: str) -> object:
        try:
            return derive_reference(self._folder.name, parse_document(text, self.path))
        except Refusal:
            return None

    def _check_wording(self, text: str) -> None:
        removed, added = map(" ".join, _changes(self.text.split(), text.split()))
        if max(len(added), len(removed)) > _MOST_NEW_CHARACTERS:
            raise Refusal(f"It is too long. Add or reword at most {_MOST_NEW_CHARACTERS:,} characters in all.")
        named = {name for name in self._names if name in added and _has_word(added, name)} | {*_QUBIT.findall(added)}
        if named := {name for name in named if not _has_word(self.text, name)}:
            raise Refusal(f"It names {listed(sorted(named))}. State a rule for any figure, with no qubit or result.")
        share_before, share_added = _share_of_other_scripts(self.text), _share_of_other_scripts(added)
        is_a_sentence = sum(map(str.isalpha, added)) > 30
        if (share_added > 0.3 and not share_before) or (share_before > 0.2 and not share_added and is_a_sentence):
            raise Refusal("It is not in the file's own language. Write as the rest of the file does.")


def _changes(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    spans = [
        span for span in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if span[0] != "equal"
    ]
    return [item for _, a, b, _, _ in spans for item in old[a:b]], [item for *_, c, d in spans for item in new[c:d]]


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])", text))


def _share_of_other_scripts(text: str) -> float:
    letters = [character for character in text if character.isalpha()]
    return sum(letter >= _FIRST_OF_OTHER_SCRIPTS for letter in letters) / max(1, len(letters))
