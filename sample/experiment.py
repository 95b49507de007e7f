"""What one simulated experiment is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

SHOTS = 1024

# A target's true parameters. A measurement uses those that are given, and draws and fills in the others.
Physics = dict[str, float]
# In μs, MHz for rates and GHz for lines.
HEALTHY = {
    "t1": (32, 80),
    "t2_echo": (40, 85),
    "t2_star": (15, 32),
    "error_per_clifford": (0.0008, 0.0018),
    "rabi_frequency": (11, 14),
    "ramsey_frequency": (0.28, 0.34),
    "ix_rate": (2.0, 2.4),
    "zx_rate": (0.75, 0.95),
    "resonator_width": (0.0011, 0.0017),
    "resonator_coupling": (0.7, 0.9),
}


@dataclass(frozen=True)
class Mode:
    """One way in which an experiment can turn out. It is also the label."""

    outcome: str
    fit: str
    title: str
    diagnosis: str
    suggested_range: str = "N/A"


@dataclass(frozen=True)
class Measurement:
    x: np.ndarray
    traces: dict[str, np.ndarray]
    truth: dict[str, float | None]  # None where the figure does not determine it
    spread: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    task: str
    category: str
    modes: dict[str, Mode]  # by status, SUCCESS first
    measure: Callable[[str, Physics, np.random.Generator], Measurement]
    curve: Callable[..., np.ndarray]
    guess: Callable[[np.ndarray, np.ndarray], list[float]]
    fitted: Callable[..., dict[str, float]]  # from each trace's best curve parameters
    units: dict[str, str]
    sweep: str
    sweep_unit: str
    x_label: str
    y_label: str
    y_limits: tuple[float, float] = (-0.05, 1.05)
    is_coupling: bool = False
    colours: int = 48  # in its figures
    settings: dict[str, int] = field(default_factory=lambda: {"shots": SHOTS})


def read_out(population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Assignment errors, a slow drift of the readout, and shot noise."""
    false_one, false_zero = rng.uniform(0.01, 0.04), rng.uniform(0.03, 0.08)
    drift = np.cumsum(rng.normal(0, 0.0015, population.shape))
    seen = false_one + (1 - false_one - false_zero) * population + drift
    return rng.binomial(SHOTS, np.clip(seen, 0, 1)) / SHOTS


def dominant_frequency(x: np.ndarray, y: np.ndarray) -> float:
    spectrum = np.abs(np.fft.rfft(y - y.mean(), 8 * len(y)))
    return float(np.fft.rfftfreq(8 * len(y), x[1] - x[0])[spectrum.argmax()])
