"""200 runs under seeded faults. It stops at the first that loses an answer, asks one twice or fails `verify`."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

from support.faults import survive
from support.lab import Lab
from support.model_server import ModelServer

_RUNS, _RUNS_PER_WORKSPACE = 200, 10


def _in_one_workspace(scratch, first):
    with ModelServer() as server:
        lab = Lab.create(scratch / f"lab{first}", server)
        lab.commit("Start")
        return [survive(lab, seed) for seed in range(first, first + _RUNS_PER_WORKSPACE)]


def run(scratch):
    with ProcessPoolExecutor() as pool:
        groups = pool.map(partial(_in_one_workspace, scratch), range(0, _RUNS, _RUNS_PER_WORKSPACE))
        kept = [stored for group in groups for stored in group if stored is not None]
    print(f"{len(kept)} runs were completed by `retry`, and {_RUNS - len(kept)} were refused before any call.")
    print(
        f"{sum(stored < 18 for stored in kept)} had been left unfinished. "
        f"None of their {sum(kept):,} stored answers was asked again."
    )
