"""A model server's energy while it answers, from the counters of the processor and the GPUs. Nothing is estimated."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec
import psutil
import pynvml

from qverdict.core.errors import Refusal

_SAMPLE_SECONDS = 1.0
POWERCAP = Path("/sys/class/powercap")


class CounterUnreadable(Exception):
    """The reason why an energy counter gives no figure."""


class EnergyCounter(Protocol):
    """What every energy counter gives."""

    method: str

    def take(self) -> tuple[float, float]:
        """The joules since the last call: all of them, and the process's share."""

    def close(self) -> None: ...


class Energy(msgspec.Struct, frozen=True):
    """The joules that a server spent on answering, and how they were measured."""

    joules: float | None
    method: str | None
    reason: str | None  # why a figure is null, or what it leaves out


@dataclass
class _Tally:
    name: str
    counter: EnergyCounter
    all_joules: float = 0
    joules: float = 0


class EnergyMeter:
    """Adds up a server process's energy over the time that it spends answering."""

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
            except (CounterUnreadable, psutil.Error) as error:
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
            except (CounterUnreadable, psutil.Error) as error:
                # What it counted so far is dropped too: a part would pass for the whole.
                self._tallies.remove(tally)
                self._reasons.append(f"{tally.name} failed during the run: {error}")
                tally.counter.close()
            else:
                if counts:
                    tally.all_joules += all_joules
                    tally.joules += joules


class RaplPackages:
    """The counter of each processor package. Its cores and the platform zone overlap it, and are left out."""

    def __init__(self, tree: Path) -> None:
        zones = [zone for zone in sorted(tree.glob("*")) if re.fullmatch(r"intel-rapl:[0-9]+", zone.name)]
        self._zones = [zone for zone in zones if _read(zone / "name").startswith("package")]
        if not self._zones:
            raise CounterUnreadable(f"{tree} holds no RAPL counter, as on most virtual machines and outside Linux")
        self._ranges = [_microjoules(zone / "max_energy_range_uj") for zone in self._zones]
        self._last = self._now()

    def take_joules(self) -> float:
        """The joules since the last call. Must be called more often than a counter wraps round, which takes minutes."""
        before, self._last = self._last, self._now()
        steps = zip(before, self._last, self._ranges, strict=True)
        return sum(new - old + (span if new < old else 0) for old, new, span in steps) / 1e6

    def _now(self) -> list[int]:
        return [_microjoules(zone / "energy_uj") for zone in self._zones]


class Rapl:
    """The processor's energy counter, shared out to one process."""

    method = "RAPL: the processor packages' energy, shared out by the process's part of all busy processor time"

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._packages = RaplPackages(POWERCAP)
        self._seconds: dict[psutil.Process, float] = {}
        self._busy = 0.0
        self.take()

    def take(self) -> tuple[float, float]:
        joules = self._packages.take_joules()
        before, self._seconds = self._seconds, self._family_seconds()
        used = sum(seconds - before.get(member, 0) for member, seconds in self._seconds.items())
        busy_before, self._busy = self._busy, _busy_seconds()
        # The two clocks tick apart, so over a short time the part can seem larger than the whole.
        return joules, joules * used / max(self._busy - busy_before, used) if used > 0 else 0

    def close(self) -> None:
        """No file stays open."""

    def _family_seconds(self) -> dict[psutil.Process, float]:
        """The processor time of the process and its children.

        Servers such as vLLM and Ollama work in child processes.
        """
        seconds = {}
        for member in (self._process, *self._process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                seconds[member] = sum(member.cpu_times()[:2])
        return seconds


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return sum(float(getattr(times, state, 0)) for state in ("user", "nice", "system", "irq", "softirq"))


def _read(path: Path) -> str:
    try:
        return path.read_text("ascii", "replace")
    except OSError as error:
        raise CounterUnreadable(f"{path} cannot be read ({error.strerror})") from error


def _microjoules(path: Path) -> int:
    try:
        return int(_read(path))
    except ValueError as error:
        raise CounterUnreadable(f"{path} holds no number") from error


class Nvml:
    """The energy counters of NVIDIA GPUs, shared out to one process."""

    method = "NVML: the energy of each GPU that the process is on, shared out by its part of the GPU's utilisation"

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        try:
            pynvml.nvmlInit()
            self._devices = [pynvml.nvmlDeviceGetHandleByIndex(at) for at in range(pynvml.nvmlDeviceGetCount())]
            self._last, self._since = self._millijoules(), _microseconds()
        except pynvml.NVMLError as error:
            raise CounterUnreadable(f"NVML cannot be read ({error})") from error

    def take(self) -> tuple[float, float]:
        family = {self._process.pid, *(child.pid for child in self._process.children(recursive=True))}
        since, self._since = self._since, _microseconds()
        try:
            before, self._last = self._last, self._millijoules()
            shares = [_share(device, family, since) for device in self._devices]
        except pynvml.NVMLError as error:
            raise CounterUnreadable(f"NVML cannot be read ({error})") from error
        # The counter has 64 bits and never wraps. It goes back only when the driver is loaded again.
        joules = [(new - old) / 1000 for old, new in zip(before, self._last, strict=True)]
        if any(amount < 0 for amount in joules):
            raise CounterUnreadable("an NVML counter was reset during the run")
        return sum(joules), sum(amount * share for amount, share in zip(joules, shares, strict=True))

    def close(self) -> None:
        pynvml.nvmlShutdown()

    def _millijoules(self) -> list[int]:
        return [pynvml.nvmlDeviceGetTotalEnergyConsumption(device) for device in self._devices]


def _share(device: Any, family: set[int], since: int) -> float:
    present = {process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses(device)}
    if not present & family:
        return 0
    if present <= family:
        return 1
    try:
        samples = pynvml.nvmlDeviceGetProcessUtilization(device, since)
    except pynvml.NVMLError as error:
        # No process has used the GPU since then.
        if error.value == pynvml.NVML_ERROR_NOT_FOUND:
            return 0
        raise
    total = sum(sample.smUtil for sample in samples)
    return float(sum(sample.smUtil for sample in samples if sample.pid in family) / total) if total else 0


def _microseconds() -> int:
    return time.time_ns() // 1000
