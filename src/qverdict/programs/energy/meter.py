"""Adds up a server's energy over the time that it spends answering."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
import psutil

from qverdict.errors import Refusal
from qverdict.programs.energy.counters import Counter, Unreadable
from qverdict.programs.energy.nvml import Nvml
from qverdict.programs.energy.rapl import Rapl

_SAMPLE_SECONDS = 1.0


class Energy(msgspec.Struct, frozen=True):
    joules: float | None
    method: str | None
    reason: str | None  # why a figure is null, or what it leaves out


@dataclass
class _Tally:
    name: str
    counter: Counter
    all_joules: float = 0
    joules: float = 0


class Meter:
    def __init__(self, pid: int | None) -> None:
        self._tallies: list[_Tally] = []
        self._reasons = [] if pid else ["no --energy-pid was given"]
        if not pid:
            return
        try:
            self._process = psutil.Process(pid)
            self._process.cpu_times()
        except (psutil.Error, OverflowError) as error:
            raise Refusal(
                f"--energy-pid: this machine shows no process {pid}. Give the id of the model server's process."
            ) from error
        for name, kind in (("RAPL", Rapl), ("NVML", Nvml)):
            try:
                self._tallies.append(_Tally(name, kind(self._process)))
            except (Unreadable, psutil.Error) as error:
                self._reasons.append(str(error))

    @contextmanager
    def measuring(self) -> Iterator[None]:
        finished = threading.Event()

        def keep_sampling() -> None:
            while not finished.wait(_SAMPLE_SECONDS):
                self._sample()

        self._sample(counts=False)
        sampler = threading.Thread(target=keep_sampling, daemon=True)
        sampler.start()
        try:
            yield
        finally:
            finished.set()
            sampler.join()
            self._sample()

    def result(self) -> Energy:
        used = [tally for tally in self._tallies if tally.joules > 0]
        unused = [
            f"{tally.name} saw no work by the process" if tally.all_joules else f"the {tally.name} counter did not move"
            for tally in self._tallies
            if tally not in used
        ]
        return Energy(
            round(sum(tally.joules for tally in used), 6) if used else None,
            "; ".join(tally.counter.method for tally in used) or None,
            "; ".join([*self._reasons, *unused]) or None,
        )

    def close(self) -> None:
        for tally in self._tallies:
            tally.counter.close()

    def _sample(self, *, counts: bool = True) -> None:
        for tally in list(self._tallies):
            try:
                if not self._process.is_running():
                    raise psutil.NoSuchProcess(self._process.pid)
                all_joules, joules = tally.counter.take()
            except (Unreadable, psutil.Error) as error:
                # What it counted so far is dropped too: a part would pass for the whole.
                self._tallies.remove(tally)
                self._reasons.append(f"{tally.name} failed during the run: {error}")
                tally.counter.close()
            else:
                tally.all_joules += all_joules * counts
                tally.joules += joules * counts
