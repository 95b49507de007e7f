"""Finds the qubit or coupling that a figure's path names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from qverdict.core.targets import Target
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_index import ResultIndex
from qverdict.results.topology import Topology

_QUANTITY = r"(?i:[tsfxyzpwv][0-9]+)"  # T1, S21, f01, X90, v2
_MARKED = re.compile(
    rf"""(?: (?<![A-Za-z]) | (?<=[a-z])(?=Q[0-9]) )
    (?: [qQ] (?i:ubit [ _-]? (?![0-9]+\.[0-9] | [0-9]{{4}}[-_.] | [123]d(?![a-z])) )?  # not qubit_5.1GHz or qubit_2D
          (?P<number>[0-9]{{1,4}}) (?![0-9]) (?P<letter>[A-Za-z](?![A-Za-z0-9]))?
      | (?i:qubit) [ _-]? (?!{_QUANTITY}) (?P<spelt>[A-Za-z][0-9]{{1,3}} | [A-Z]) (?![A-Za-z0-9])
      | (?!(?i:qv[0-9]))                                                               # not a quantum volume
          (?P<name>[qQ][A-Za-z][0-9]{{1,3}} | q[A-Z]) (?![A-PR-Za-pr-z0-9]) )""",
    re.VERBOSE,
)
# A place on a grid. Later letters are more often a quantity or a gate.
_UNMARKED = re.compile(
    r"""(?P<other>(?i:chip|wafer|sample|die|device|fridge|cooldown|run|fig|figure)[ _-])?
    (?<![^\W_]) (?P<name>[A-D][0-9]{1,2} | [Ea-d][1-9]) (?![^\W_]|\.[0-9])""",
    re.VERBOSE,
)
_ONLY_NUMBERS = re.compile(r"[0-9]{1,4}(-[0-9]{1,4})?")
_JOINED = re.compile(r"[ _–—-]?")
# Not the start of a date or a quantity.
_NUMBER_AFTER = re.compile(r"-([0-9]{1,3})(?![0-9A-Za-z]|[-.][0-9])")
_OF_TWO_QUBITS = re.compile(
    r"(?<![a-z])(?:check)?(?:cr|cz|cx|cnot|ecr|zz|zx|2q|bell)(?![a-z])|cross|swap|cphase|coupl|two.?q", re.IGNORECASE
)
_OF_ONE_QUBIT = re.compile(r"t[12](?![0-9])|rabi|ramsey|echo|allxy|drag|readout|spectroscopy", re.IGNORECASE)


@dataclass(frozen=True)
class NamedTarget:
    """The target that a name gives."""

    target: Target
    is_guess: bool = False
    # `q8-2` is the coupling 8-2, or a second file of qubit 8. `target` is then the qubit.
    or_coupling: Target | None = None


class TargetFinder:
    """Reads `Q04`, `qA1` and the names that a chip has already for certain, and one such as `B4` as a guess."""

    def __init__(self, known: Iterable[Target] = (), chip: str = "") -> None:
        self._known = {qubit: qubit for target in known for qubit in target.qubits}
        self._chip = Target.parse(chip)
        # A name of one letter is too often something else, unless it is spelt just so.
        spellings = {
            f"(?i:q?{re.escape(qubit.identity)})" if len(qubit.identity) > 1 else re.escape(qubit.key)
            for qubit in self._known
            if qubit.is_named
        }
        longest_first = "|".join(sorted(spellings, key=len, reverse=True)) or "(?!)"
        self._known_name = re.compile(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])")

    def in_path(self, stem: str, folders: Sequence[str] = ()) -> NamedTarget | None:
        """By the file's name, else the nearest folder. A name that is certain wins over a nearer guess."""
        parts = [unicodedata.normalize("NFKC", part) for part in (stem, *reversed(folders))]
        has_several = False
        for part in parts:
            found = _joined(part, self._marked(part))
            if len(found) == 1:
                return replace(found[0], is_guess=found[0].is_guess or has_several)
            has_several = has_several or bool(found)
        # A folder called 2026 or 0912 is a date, so only a file may be named by a number alone.
        if _ONLY_NUMBERS.fullmatch(parts[0]) and (target := Target.parse(parts[0])):
            return NamedTarget(target, is_guess=not self._known.keys() >= {*target.qubits})
        found = next(filter(None, (_joined(part, self._unmarked(part)) for part in parts)), [])
        return found[0] if len(found) == 1 and not has_several else None

    def _marked(self, text: str) -> list["_Mention"]:
        mentions = [
            _Mention(*match.span(), qubit)
            for match in self._known_name.finditer(text)
            if (qubit := self._known.get(Target(match[0])))
        ]
        for match in _MARKED.finditer(text):
            if not any(other.start < match.end() and match.start() < other.end for other in mentions):
                number, letter = match["number"], match["letter"] or ""
                key = f"{match[0][0]}{number}{letter}" if number else match["spelt"] or match["name"]
                # In q5b the letter may be a second attempt's.
                mentions.append(_Mention(*match.span(), Target.parse(key) or Target(key), is_guess=letter.islower()))
        # Even on a chip with a qubit called T1, T1_q5 is of qubit 5.
        return [each for each in mentions if not re.fullmatch(_QUANTITY, text[each.start : each.end])] or mentions

    def _unmarked(self, text: str) -> list["_Mention"]:
        matches = (match for match in _UNMARKED.finditer(text) if not match["other"])
        mentions = (_Mention(*match.span(), Target(match["name"]), is_guess=True) for match in matches)
        return [mention for mention in mentions if mention.qubit != self._chip]


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    qubit: Target
    is_guess: bool = False


def _joined(text: str, mentions: list[_Mention]) -> list[NamedTarget]:
    """The distinct targets. Two qubits side by side are a coupling."""
    found: dict[Target, NamedTarget] = {}
    rest = sorted(mentions, key=lambda mention: mention.start)
    while rest:
        first = rest.pop(0)
        named = NamedTarget(first.qubit, first.is_guess)
        if rest and rest[0].qubit != first.qubit and _JOINED.fullmatch(text, first.end, rest[0].start):
            second = rest.pop(0)
            named = NamedTarget(Target(f"{first.qubit.key}-{second.qubit.key}"), first.is_guess or second.is_guess)
        elif first.qubit.number is not None and (after := _NUMBER_AFTER.match(text, first.end)):
            coupling = Target(f"{first.qubit.key}-{int(after[1])}")
            named = replace(named, or_coupling=coupling if int(after[1]) != first.qubit.number else None)
        found.setdefault(named.target, named)
    return list(found.values())


def settled(named: NamedTarget, words: str, company: Sequence[Target], topology: Topology | None) -> NamedTarget:
    """Decides a name such as `q8-2` by the topology, the `words` of its task and file, and the task's other targets."""
    if not (coupling := named.or_coupling):
        return named
    qubits, couplings = sum(target.is_qubit for target in company), sum(target.is_coupling for target in company)
    is_wired = topology and topology.couplings and coupling.qubits[1] in topology.neighbours(named.target)
    if topology and topology.couplings and not is_wired:
        return NamedTarget(named.target)
    if _OF_TWO_QUBITS.search(words):
        return NamedTarget(coupling, is_guess=qubits > 0)
    if _OF_ONE_QUBIT.search(words) or qubits >= max(1, couplings):
        return NamedTarget(named.target, is_guess=True)
    return NamedTarget(coupling, is_guess=qubits > 0 or not (is_wired or couplings))


def targets_on(files: ResultFiles, chip: str) -> dict[str, list[Target]]:
    """The targets of a chip's results, by task."""
    index, target_of = ResultIndex(files), cache(Target)
    tasks = (task for task, chips in files.chips_by_task().items() if chip in chips)
    return {task: [target_of(heading.target) for heading in index.readable_headings(chip, task)] for task in tasks}
