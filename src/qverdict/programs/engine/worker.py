"""The engine's process: a line of JSON in for each answer, and a line out for its score."""

import os
import sys
from contextlib import suppress

import msgspec
import psutil

from qverdict.programs import limits
from qverdict.programs.diagnostics import Code, Fault
from qverdict.programs.engine.scoring import run_job, score_answer
from qverdict.programs.jobs import Intent, Job, Noise, Sampling
from qverdict.programs.sandbox import OUT_OF_MEMORY, Order
from qverdict.programs.scores import Score, refused

_WARM_UP = 'OPENQASM 3.0; include "stdgates.inc"; qubit[2] q; bit[2] c; pow(0.5) @ rx(pi / 2) q[0]; c = measure q;'


def serve() -> None:
    # Qiskit imports much on first use, which must count against no answer's time or memory.
    run_job(Job(qasm=_WARM_UP, noise=Noise(dephasing=0.1), sample=Sampling(), intents=(Intent(equals=_WARM_UP),)))
    _cap_memory()
    _send(os.getpid())
    for line in sys.stdin.buffer:
        _send(_score(msgspec.json.decode(line, type=Order)))


def _score(order: Order) -> Score:
    try:
        return score_answer(order.answer, order.form, order.task)
    except MemoryError:
        return refused(OUT_OF_MEMORY)
    except Exception as error:  # whatever one answer does to a library, the next is still scored
        return refused(Fault(Code.ENGINE_STOPPED, f"The engine failed on this answer: {error!r}").diagnostic())


def _cap_memory() -> None:
    """Only Linux enforces this. Everywhere, the sandbox also watches from outside."""
    if sys.platform == "linux":
        import resource

        cap = psutil.Process().memory_info().vms + limits.ENGINE_BYTES
        with suppress(ValueError):  # a lower cap is already in force
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def _send(message: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
