"""Every limit on an answer or a task set. docs/limits.md states them for users."""

from qverdict.limits import MB

ANSWER_CHARACTERS = 100_000
PROGRAM_CHARACTERS = 20_000
NESTING = 20
QUBITS = 16
BITS = 256
OPERATIONS = 2_000
STEPS = 10_000

# A matrix over n qubits holds 4**n numbers. This bounds one gate, a noisy run and a proof of equality.
MATRIX_QUBITS = 8
HISTORIES = 256
SHOTS = 100_000
INTENTS = 8

ENGINE_SECONDS = 1.5
ENGINE_BYTES = 512 * MB

REPAIR_ROUNDS = 10
FILE_BYTES = 50 * MB
