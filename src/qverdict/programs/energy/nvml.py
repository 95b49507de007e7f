"""The energy of NVIDIA GPUs, from the driver's own counter."""

import time
from typing import Any

import psutil
import pynvml

from qverdict.programs.energy.counters import Unreadable


class Nvml:
    method = "NVML: the energy of each GPU that the process is on, shared out by its part of the GPU's utilisation"

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        try:
            pynvml.nvmlInit()
            self._devices = [pynvml.nvmlDeviceGetHandleByIndex(at) for at in range(pynvml.nvmlDeviceGetCount())]
            self._last, self._since = self._millijoules(), _microseconds()
        except pynvml.NVMLError as error:
            raise Unreadable(f"NVML cannot be read ({error})") from error

    def take(self) -> tuple[float, float]:
        family = {self._process.pid, *(child.pid for child in self._process.children(recursive=True))}
        since, self._since = self._since, _microseconds()
        try:
            before, self._last = self._last, self._millijoules()
            shares = [_share(device, family, since) for device in self._devices]
        except pynvml.NVMLError as error:
            raise Unreadable(f"NVML cannot be read ({error})") from error
        # The counter has 64 bits and never wraps. It goes back only when the driver is loaded again.
        joules = [(new - old) / 1000 for old, new in zip(before, self._last, strict=True)]
        if any(amount < 0 for amount in joules):
            raise Unreadable("an NVML counter was reset during the run")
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
