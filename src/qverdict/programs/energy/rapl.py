"""The processor's energy, from the RAPL counters that Linux publishes."""

import re
from contextlib import suppress
from pathlib import Path

import psutil

from qverdict.programs.energy.counters import Unreadable

POWERCAP = Path("/sys/class/powercap")


class Packages:
    """The counter of each processor package. Its cores and the platform zone overlap it, and are left out."""

    def __init__(self, tree: Path) -> None:
        zones = [zone for zone in sorted(tree.glob("*")) if re.fullmatch(r"intel-rapl:[0-9]+", zone.name)]
        self._zones = [zone for zone in zones if _read(zone / "name").startswith("package")]
        if not self._zones:
            raise Unreadable(f"{tree} holds no RAPL counter, as on most virtual machines and outside Linux")
        self._ranges = [_microjoules(zone / "max_energy_range_uj") for zone in self._zones]
        self._last = self._now()

    def take_joules(self) -> float:
        """Must be called more often than a counter wraps round, which takes minutes."""
        before, self._last = self._last, self._now()
        steps = zip(before, self._last, self._ranges, strict=True)
        return sum(new - old + (span if new < old else 0) for old, new, span in steps) / 1e6

    def _now(self) -> list[int]:
        return [_microjoules(zone / "energy_uj") for zone in self._zones]


class Rapl:
    method = "RAPL: the processor packages' energy, shared out by the process's part of all busy processor time"

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._packages = Packages(POWERCAP)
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
        """Servers such as vLLM and Ollama work in child processes."""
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
        raise Unreadable(f"{path} cannot be read ({error.strerror})") from error


def _microjoules(path: Path) -> int:
    try:
        return int(_read(path))
    except ValueError as error:
        raise Unreadable(f"{path} holds no number") from error
