"""Lays a run's targets out as they lie on the chip, or on a plain grid where that is not known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from qverdict.targets import PLOT
from qverdict.task_results.topology import Topology

_PITCH, _PITCH_WITH_COUPLINGS, _MARGIN = 46, 96, 26


@dataclass(frozen=True)
class Node:
    target: str | None  # None for a qubit that the run did not judge
    caption: str
    x: float
    y: float
    is_coupling: bool = False


@dataclass(frozen=True)
class ChipMap:
    width: float
    height: float
    wires: str  # an SVG path
    nodes: list[Node]


def lay_out(targets: Sequence[str], topology: Topology | None) -> ChipMap:
    qubits_of = {target: tuple(map(int, target.split("-"))) for target in targets if not target.startswith(PLOT)}
    known = topology.positions if topology else {}
    placed = {target: qubits for target, qubits in qubits_of.items() if all(qubit in known for qubit in qubits)}
    nodes, wires, top = [], "", 0.0
    if topology and placed:
        couplings = {qubits for qubits in placed.values() if len(qubits) == 2}
        pitch = _PITCH_WITH_COUPLINGS if couplings else _PITCH
        first_row, first_column = (min(axis) for axis in zip(*known.values(), strict=True))
        at = {
            q: (_MARGIN + (col - first_column) * pitch, _MARGIN + (row - first_row) * pitch)
            for q, (row, col) in known.items()
        }
        edges = sorted({tuple(sorted(pair)) for pair in (*topology.couplings, *couplings) if set(pair) <= at.keys()})
        wires = "".join(f"M{at[a][0]:g} {at[a][1]:g}L{at[b][0]:g} {at[b][1]:g}" for a, b in edges)
        nodes += [Node(str(qubit) if str(qubit) in placed else None, str(qubit), *at[qubit]) for qubit in sorted(at)]
        for control, other in sorted(couplings):
            # Where both directions were judged, each sits nearer its control.
            share = 0.37 if (other, control) in couplings else 0.5
            x, y = (start + (end - start) * share for start, end in zip(at[control], at[other], strict=True))
            nodes.append(Node(f"{control}-{other}", "", round(x, 1), round(y, 1), is_coupling=True))
        top = max(node.y for node in nodes) + _PITCH * 1.5 - _MARGIN

    rest = [target for target in targets if target not in placed]
    columns = math.ceil(math.sqrt(len(rest)))
    for index, target in enumerate(rest):
        row, column = divmod(index, columns)
        caption = target.removeprefix(PLOT)
        caption = caption if len(caption) <= 7 else f"{caption[:5]}…"
        nodes.append(Node(target, caption, _MARGIN + column * _PITCH, top + _MARGIN + row * _PITCH))
    width, height = (max((getattr(node, axis) for node in nodes), default=0) + _MARGIN for axis in "xy")
    return ChipMap(width, height, wires, nodes)
