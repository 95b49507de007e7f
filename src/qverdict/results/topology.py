"""topology.yaml: where a chip's qubits are, and which are coupled."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import read_text
from qverdict.core.layout import TASK_RESULTS, TOPOLOGY_FILE
from qverdict.core.targets import Target
from qverdict.core.typed_yaml import parse_table
from qverdict.core.validation import build, expects
from qverdict.workspace.checkout import Workspace

_Coordinate = Annotated[float, expects("a number from -10000 to 10000, such as 2", ge=-10_000, le=10_000)]


class _Position(msgspec.Struct):
    row: _Coordinate
    col: _Coordinate


class _TopologyFile(msgspec.Struct):
    qubits: Annotated[dict[str, Any], expects("one line for each qubit, such as `0: {row: 0, col: 0}`", min_length=1)]
    couplings: Annotated[list[tuple[str, str]], expects("a list of pairs of qubits, such as [[0, 1], [4, 1]]")] = []


@dataclass(frozen=True)
class Topology:
    """Where a chip's qubits are, and which are coupled."""

    positions: dict[Target, tuple[float, float]]  # row, column
    couplings: list[tuple[Target, Target]]

    def neighbours(self, qubit: Target) -> list[Target]:
        return sorted({other for pair in self.couplings if qubit in pair for other in pair} - {qubit})


def load_topology(workspace: Workspace, chip: str) -> Topology | None:
    path = f"{TASK_RESULTS}/{chip}/{TOPOLOGY_FILE}"
    file = workspace.root / path
    return parse_topology(read_text(file, path), path) if file.exists() else None


def parse_topology(text: str, path: str) -> Topology:
    table = parse_table(text, path)
    file = build(_TopologyFile, table.values, path, allow_extra_keys=True)
    positions: dict[Target, tuple[float, float]] = {}
    occupants: dict[tuple[float, float], Target] = {}
    problems = []
    for name, entry in file.qubits.items():
        where = f"{path}:{table.line_of('qubits', name)}: qubit {name}"
        try:
            position = build(_Position, entry, where, allow_extra_keys=True)
        except Refusal as refusal:
            problems.append(str(refusal))
            continue
        qubit, place = _qubit(name), (position.row, position.col)
        if qubit is None:
            problems.append(f"{where}: is no qubit. Write a whole number such as 4, or a name such as qA1.")
        elif qubit in positions:
            problems.append(f"{where}: is given twice. Keep one.")
        elif occupants.setdefault(place, qubit) != qubit:
            problems.append(
                f"{where}: has the same `row` and `col` as qubit {occupants[place].name}. Move one of them."
            )
        else:
            positions[qubit] = place
    refuse_if_any(problems)

    couplings = []
    for pair in file.couplings:
        first, second = map(_qubit, pair)
        if first and second and first in positions and second in positions and first != second:
            couplings.append((first, second))
        else:
            problems.append(
                f"{path}:{table.line_of('couplings')}: the coupling [{', '.join(pair)}] does not join two of the "
                "`qubits`. Mend it, or add the qubit."
            )
    refuse_if_any(problems)
    return Topology(positions, list(dict.fromkeys(couplings)))


def _qubit(text: str) -> Target | None:
    target = Target.parse(text)
    return target if target and target.is_qubit else None
