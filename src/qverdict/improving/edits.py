"""Holds the editor's task.md to what a physicist would sign: a short edit of what the judge reads, and nothing else."""

import codecs
import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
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
_QUBIT_OR_FIGURE = re.compile(
    r"(?:(?<![A-Za-z0-9])(?:[Qq][A-Z]?|(?:[Qq]ubits?|[Ff]igures?|[Ff]ig\.) #?)|量子ビット ?|図 ?)[0-9]++(?![.,][0-9])"
)
# A line that stands for text which the editor did not write out.
_ELISION = re.compile(
    r"[\s*_-]*+(?:(?:\.{3}|…).*|[(\[（<](?=.*(?:unchanged|omitted|\b(?:same|rest|remain)|as before|省略|同じ|変更なし))"
    r".*[)\]）>][\s*_.]*)",
    re.IGNORECASE,
)
_FRONT_MATTER = re.compile(r"\A\s*---\n.*?\n---\n+", re.DOTALL)
_PLAIN_MARKS = str.maketrans("–—−‘’“”", "---''\"\"")
# Japanese and Chinese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[^\W\u2e80-\U0010ffff]+ ?|\S ?|\s")
# Latin and Greek letters come before it, and physics in any language uses those.
_FIRST_OF_OTHER_SCRIPTS = "\u0400"

_Piece = tuple[str, str]  # of the shared file, and what an edit has in its place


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
        """With the file's byte-order mark, and the ending that each of its lines has."""
        stored = self._folder.listing[self._name].read()
        ends, lines = re.findall(rb"\r\n?|\n", stored) or [b"\n"], text.split("\n")
        data = codecs.BOM_UTF8 if stored.startswith(codecs.BOM_UTF8) else b""
        for _, a, _, c, d in _matcher(self.text.split("\n"), lines).get_opcodes():
            for at in range(c, d):
                data += lines[at].encode() + (ends[min(a + at - c, len(ends) - 1)] if at < len(lines) - 1 else b"")
        return data

    def vetted(self, proposed: str) -> str:
        """The proposal without its needless changes. Raises Refusal, in words for the editor, if it will not do."""
        proposed = self._as_meant(proposed)
        self._check_loads(proposed)
        pieces = self._taken_back(list(_by_line(self.text, proposed)))
        text = "".join(after for _, after in pieces)
        self._check_is_whole(text)
        self._check_wording(text)
        # Only now, since an edit that is short has few words to try.
        text = "".join(after for _, after in self._taken_back([word for piece in pieces for word in _by_word(*piece)]))
        if text == self.text:
            raise Refusal("It changes nothing that the judge reads.")
        self._check_loads(text)
        return text

    def _as_meant(self, proposed: str) -> str:
        """Mends what models do in copying a file: they leave out its front matter, and write one μ for the other."""
        if (front_matter := _FRONT_MATTER.match(self.text)) and not proposed.lstrip().startswith("---"):
            proposed = front_matter[0] + proposed.lstrip()
        own = {unicodedata.normalize("NFKC", letter): letter for letter in sorted({*self.text}) if letter.isalpha()}
        others = {letter for letter in {*proposed} - {*self.text} if letter.isalpha() and not letter.isascii()}
        twins = {ord(letter): own.get(unicodedata.normalize("NFKC", letter), letter) for letter in others}
        ending = self.text[len(self.text.rstrip("\n")) :]
        return proposed.translate({k: twin for k, twin in twins.items() if not twin.isascii()}).rstrip("\n") + ending

    def _check_is_whole(self, text: str) -> None:
        def headings(text: str) -> list[str]:
            blocks = parse_document(text, self.path).blocks
            return [block.text for block in blocks if block.kind == "heading" and block.level <= 2]

        kept, cure = headings(text), "Write out the whole file, with every section as it is."
        if lost := [heading for heading in headings(self.text) if heading not in kept]:
            raise Refusal(f"It leaves out the heading `{lost[0]}`. {cure}")
        for line in filter(_ELISION.fullmatch, self.changed_lines(text)[1].splitlines()):
            raise Refusal(f"It has `{line.strip()[:80]}` in place of some text. {cure}")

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

    def _taken_back(self, pieces: Sequence[_Piece]) -> list[_Piece]:
        """Takes back each change that reaches no prompt, since no score can vouch for it."""
        kept = [after for _, after in pieces]
        wanted = self._as_read("".join(kept))
        for at, (before, after) in enumerate(pieces):
            if before != after and self._as_read("".join([*kept[:at], before, *kept[at + 1 :]])) == wanted:
                kept[at] = before
        return [(before, after) for (before, _), after in zip(pieces, kept, strict=True)]

    def _as_read(self, text: str) -> object:
        try:
            return derive_reference(self._folder.name, parse_document(text, self.path))
        except Refusal:
            return None

    def _check_wording(self, text: str) -> None:
        old_lines, new_lines = (" ".join(lines.split()) for lines in self.changed_lines(text))
        removed, added = map("".join, _changes(_WORD.findall(old_lines), _WORD.findall(new_lines)))
        if max(len(added), len(removed)) > _MOST_NEW_CHARACTERS:
            raise Refusal(f"It is too long. Add or reword at most {_MOST_NEW_CHARACTERS:,} characters in all.")
        named = {name for name in self._names if name in new_lines and _has_word(new_lines, name)}
        named |= {*_QUBIT_OR_FIGURE.findall(new_lines)}
        if named := {name for name in named if not _has_word(self.text, name)}:
            raise Refusal(f"It names {listed(sorted(named))}. State a rule for any figure, and name none.")
        share_before, share_added = _share_of_other_scripts(self.text), _share_of_other_scripts(added)
        is_a_sentence = sum(map(str.isalpha, added)) > 30
        if (share_added > 0.3 and not share_before) or (share_before > 0.1 and not share_added and is_a_sentence):
            raise Refusal("It is not in the file's own language. Write as the rest of the file does.")


def _matcher(old: Sequence[str], new: Sequence[str]) -> difflib.SequenceMatcher[str]:
    return difflib.SequenceMatcher(None, old, new, autojunk=False)


def _by_line(before: str, after: str) -> Iterator[_Piece]:
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    for _, a, b, c, d in _matcher(old, new).get_opcodes():
        yield from zip(old[a:b], new[c:d], strict=True) if b - a == d - c else [("".join(old[a:b]), "".join(new[c:d]))]


def _by_word(before: str, after: str) -> Iterator[_Piece]:
    """A reworded passage keeps the line breaks that the editor gave it, but the file's dashes and quotes."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    for _, a, b, c, d in _matcher(old, new).get_opcodes():
        was, now = "".join(old[a:b]), "".join(new[c:d])
        if was.split() == now.split():
            yield now, now
        else:
            yield was, (was if was.translate(_PLAIN_MARKS) == now.translate(_PLAIN_MARKS) else now)


def _changes(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    spans = [span for span in _matcher(old, new).get_opcodes() if span[0] != "equal"]
    return [item for _, a, b, _, _ in spans for item in old[a:b]], [item for *_, c, d in spans for item in new[c:d]]


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])", text))


def _share_of_other_scripts(text: str) -> float:
    letters = [character for character in text if character.isalpha()]
    return sum(letter >= _FIRST_OF_OTHER_SCRIPTS for letter in letters) / max(1, len(letters))
