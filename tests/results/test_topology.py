from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.results.topology import load_topology, parse_topology
from qverdict.workspace.checkout import Workspace

PATH = "task_results/chip/topology.yaml"
LINE = """\
name: Line
qubits:
  0: {row: 0, col: 0}
  1: {row: 0, col: 1.5}
  2: {row: 1, col: 0}
couplings:
- [1, 0]
"""


def by_number(topology):
    positions = {qubit.number: place for qubit, place in topology.positions.items()}
    return positions, [(one.number, other.number) for one, other in topology.couplings]


def test_a_chip_needs_no_topology_and_one_saved_on_windows_is_read(lab):
    assert load_topology(Workspace(lab.root), "chip") is None
    lab.write(PATH, "\ufeff" + LINE.replace("qubits", "Qubits").replace("  1:", "  Q01:").replace("\n", "\r\n"))
    topology = load_topology(Workspace(lab.root), "chip")
    assert by_number(topology) == ({0: (0, 0), 1: (0, 1.5), 2: (1, 0)}, [(1, 0)])
    assert [[other.number for other in topology.neighbours(qubit)] for qubit in topology.positions] == [[1], [0], []]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("qubits", "qbits", "Did you mean qubits?"),
        ("col: 1.5", "col: NaN", ":4: qubit 1: `col` must be a number"),
        (", col: 1.5", "", ":4: qubit 1: `col` is missing"),
        ("col: 1.5", "col: 0", "same `row` and `col` as qubit 0"),
        ("  1:", "  00:", "given twice"),
        ("  1:", "  o.n.e:", "is no qubit"),
        ("[1, 0]", "[1, 7]", ":6: the coupling [1, 7] does not join"),
        ("[1, 0]", "[1, 1]", "does not join"),
        ("[1, 0]", "[1, 0, 2]", "`couplings` must be a list of pairs"),
        ("[1, 0]", "[1, 0", "not valid YAML"),
    ],
)
def test_a_bad_topology_is_refused_with_its_cause(old, new, message):
    with pytest.raises(Refusal) as refusal:
        parse_topology(LINE.replace(old, new), PATH)
    assert str(refusal.value).startswith(PATH)
    assert message in str(refusal.value)


@given(st.integers(0, len(LINE)), st.integers(0, 6), st.text("012 -:,[]{}\nQ.e", max_size=6))
def test_a_damaged_topology_is_refused_or_consistent(at, removed, inserted):
    with suppress(Refusal):
        topology = parse_topology(LINE[:at] + inserted + LINE[at + removed :], PATH)
        assert {qubit for pair in topology.couplings for qubit in pair} <= topology.positions.keys()
        assert len(set(topology.positions.values())) == len(topology.positions)


def test_every_real_topology_reads_as_a_plain_yaml_loader_reads_it(data):
    files = list((data / "qdash/topologies").glob("*.yaml"))
    assert files
    for file in files:
        text = file.read_text("utf-8")
        topology, plain = parse_topology(text, file.name), yaml.safe_load(text)
        positions = {qubit: (at["row"], at["col"]) for qubit, at in plain["qubits"].items()}
        assert by_number(topology) == (positions, list(map(tuple, plain["couplings"])))
