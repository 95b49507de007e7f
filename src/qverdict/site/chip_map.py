"""Lays a run's targets out as they lie on the chip, or on a plain grid where that is not known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from qverdict.core.targets import Target
from qverdict.records.subject_names import target_of
from qverdict.results.topology import Topology

_PITCH, _PITCH_WITH_COUPLINGS, _MARGIN = 46, 96, 26


@dataclass(frozen=True)
class MapNode:
    """One mark on a chip's map."""

    target: str | None  # its subject's key; None for a qubit that the run did not judge
    caption: str
    x: float
    y: float
    is_coupling: bool = False


@dataclass(frozen=True)
class ChipMap:
    """The marks and wires of a chip's map."""

    width: float
    height: float
    wires: str  # an SVG path
    nodes: list[MapNode]
    has_repeats: bool  # some target has several marks


def lay_out(keys: Sequence[str], topology: Topology | None) -> ChipMap:
    """Lays out a run's subjects by their keys. If any target has several, all go on a plain grid."""
    has_repeats = any(target_of(key).key != key for key in keys)
    known = topology.positions if topology and not has_repeats else {}
    placed = {
        target for target in map(Target, keys) if target.qubits and all(qubit in known for qubit in target.qubits)
    }
    nodes: list[MapNode] = []
    wires, top = "", 0.0
    if topology and placed:
        nodes, wires = _on_the_chip(placed, topology)
        top = max(node.y for node in nodes) + _PITCH * 1.5 - _MARGIN
    nodes += _on_a_grid([key for key in keys if Target(key) not in placed], top)
    width = max((node.x for node in nodes), default=0) + _MARGIN
    height = max((node.y for node in nodes), default=0) + _MARGIN
    return ChipMap(width, height, wires, nodes, has_repeats)


def _on_the_chip(targets: set[Target], topology: Topology) -> tuple[list[MapNode], str]:
    # A topology may spell a name otherwise than the run does.
    keys = {target.qubits: target.key for target in targets}
    couplings = {qubits for qubits in keys if len(qubits) == 2}
    pitch = _PITCH_WITH_COUPLINGS if couplings else _PITCH
    first_row, first_column = (min(axis) for axis in zip(*topology.positions.values(), strict=True))
    at = {
        qubit: (_MARGIN + (column - first_column) * pitch, _MARGIN + (row - first_row) * pitch)
        for qubit, (row, column) in topology.positions.items()
    }
    edges = sorted({tuple(sorted(pair)) for pair in (*topology.couplings, *couplings) if set(pair) <= at.keys()})
    wires = "".join(f"M{at[a][0]:g} {at[a][1]:g}L{at[b][0]:g} {at[b][1]:g}" for a, b in edges)
    nodes = [MapNode(keys.get((qubit,)), _caption(qubit), *at[qubit]) for qubit in sorted(at)]
    for control, other in sorted(couplings):
        # Where both directions were judged, each sits nearer its control.
        share = 0.37 if (other, control) in couplings else 0.5
        x, y = (start + (end - start) * share for start, end in zip(at[control], at[other], strict=True))
        nodes.append(MapNode(keys[control, other], "", round(x, 1), round(y, 1), is_coupling=True))
    return nodes, wires


def _on_a_grid(keys: Sequence[str], top: float) -> list[MapNode]:
    columns, nodes = math.ceil(math.sqrt(len(keys))), []
    for index, key in enumerate(keys):
        (row, column), caption = divmod(index, columns), _caption(target_of(key))
        nodes.append(MapNode(key, caption, _MARGIN + column * _PITCH, top + _MARGIN + row * _PITCH))
    return nodes


def _caption(target: Target) -> str:
    return target.name if len(target.name) <= 7 else f"{target.name[:5]}…"
