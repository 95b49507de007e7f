"""The chip's qubits and couplings."""

SIDE = 4

Qubits = tuple[int, ...]  # one qubit, or a coupling's control and target

QUBITS: list[Qubits] = [(qubit,) for qubit in range(SIDE**2)]
_EDGES = [(q, q + 1) for q in range(SIDE**2) if (q + 1) % SIDE] + [(q, q + SIDE) for q in range(SIDE * (SIDE - 1))]
# The controls lie on a checkerboard.
COUPLINGS: list[Qubits] = sorted((a, b) if sum(divmod(a, SIDE)) % 2 == 0 else (b, a) for a, b in _EDGES)

TOPOLOGY = {
    "id": "simulated-square-16",
    "name": "Simulated square lattice",
    "grid_size": SIDE,
    "num_qubits": SIDE**2,
    "direction_convention": "checkerboard_cr",
    "qubits": {qubit: {"row": qubit // SIDE, "col": qubit % SIDE} for qubit in range(SIDE**2)},
    "couplings": [list(coupling) for coupling in COUPLINGS],
}
