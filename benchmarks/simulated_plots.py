"""Labelled plots for measuring the judges that learn: free axes, arbitrary units, and several labs' styles.

The judge was developed on DEVELOPMENT alone. UNSEEN has other experiments, styles and seeds.
"""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import curve_fit


@dataclass(frozen=True)
class Style:
    sheet: str  # of matplotlib
    size: tuple[float, float]
    points: str
    fit: str | None


@dataclass(frozen=True)
class SimulatedTask:
    name: str
    faults: tuple[str, ...]
    trace: Callable  # from a status, a sweep from 0 to 1 and a generator: the signal, of height about 1
    curve: Callable
    guess: Callable
    x_label: str
    styles: tuple[Style, ...]

    def plot(self, status: str, seed: int) -> bytes:
        return plot(self, status, seed)


def decay(status, x, rng):
    lifetime = rng.uniform(*{"TOO_FAST": (0.012, 0.04), "WINDOW_TOO_SHORT": (0.9, 3)}.get(status, (0.12, 0.3)))
    y = np.exp(-x / lifetime)
    if status == "OSCILLATING":
        y *= 1 + rng.uniform(0.3, 0.6) * np.cos(2 * np.pi * rng.uniform(5, 10) * x)
    return y


def rabi(status, x, rng):
    periods = rng.uniform(0.2, 0.6) if status == "TOO_SLOW" else rng.uniform(2, 5)
    lifetime = rng.uniform(0.1, 0.25) if status == "DAMPED" else rng.uniform(2, 10)
    chirp = rng.uniform(0.6, 1) if status == "CHIRPED" else 0
    return 0.5 - 0.5 * np.exp(-x / lifetime) * np.cos(2 * np.pi * periods * x * (1 + chirp * x))


def peak(status, x, rng):
    centre = rng.choice([0, 1]) + rng.uniform(-0.02, 0.02) if status == "AT_EDGE" else rng.uniform(0.3, 0.7)
    width = rng.uniform(0.15, 0.3) if status == "BROAD" else rng.uniform(0.02, 0.05)
    y = lorentzian(x, 1, centre, width, 0)
    if status == "TWO_PEAKS":
        y += lorentzian(x, rng.uniform(0.5, 1), centre + rng.choice([-1, 1]) * rng.uniform(0.15, 0.25), width, 0)
    return y


def ramsey(status, x, rng):
    fringes = rng.uniform(0.4, 1.1) if status == "TOO_FEW_FRINGES" else rng.uniform(5, 9)
    lifetime = rng.uniform(0.04, 0.1) if status == "FAST_DEPHASING" else rng.uniform(0.5, 1.2)
    beat = np.cos(2 * np.pi * rng.uniform(0.7, 1.3) * x) if status == "BEATING" else 1
    return 0.5 + 0.5 * np.exp(-x / lifetime) * beat * np.cos(2 * np.pi * fringes * x)


def dip(status, x, rng):
    centre = rng.choice([0, 1]) + rng.uniform(-0.02, 0.02) if status == "AT_EDGE" else rng.uniform(0.3, 0.7)
    width = rng.uniform(0.025, 0.06)
    y = 1 - lorentzian(x, 1, centre, width, 0) + rng.uniform(-0.1, 0.1) * x
    if status == "BIFURCATED":
        y = np.where(x < centre, 1, 1 - lorentzian(x, 1, centre, 3 * width, 0))
    if status == "RIPPLE":
        y += rng.uniform(0.2, 0.4) * np.sin(2 * np.pi * rng.uniform(3, 6) * x + rng.uniform(0, 6))
    return y


def echo(status, x, rng):
    y = np.exp(-x / rng.uniform(*((1, 3) if status == "WINDOW_TOO_SHORT" else (0.15, 0.3))))
    if status == "JUMP":
        y += rng.choice([-1, 1]) * rng.uniform(0.3, 0.6) * (x > rng.uniform(0.35, 0.8))
    if status == "NOISY":
        y += rng.normal(0, rng.uniform(0.15, 0.25), len(x))
    return y


def exponential(x, height, lifetime, floor):
    return height * np.exp(-x / abs(lifetime)) + floor


def lorentzian(x, height, centre, width, floor):
    return height / (1 + ((x - centre) / width) ** 2) + floor


def cosine(x, height, periods, lifetime, floor):
    return height * np.exp(-x / abs(lifetime)) * np.cos(2 * np.pi * periods * x) + floor


def guess_exponential(x, y):
    return [y[0] - y[-1], 0.25, y[-1]]


def guess_lorentzian(x, y):
    furthest = np.abs(y - np.median(y)).argmax()
    return [y[furthest] - np.median(y), x[furthest], 0.04, np.median(y)]


def guess_cosine(x, y):
    spectrum = np.abs(np.fft.rfft(y - y.mean(), 8 * len(y)))
    return [y[0] - y.mean(), spectrum.argmax() / 8, 1, y.mean()]


DECAY, LINE, WAVE = (exponential, guess_exponential), (lorentzian, guess_lorentzian), (cosine, guess_cosine)
# Of each three tasks, one is drawn in a single style, one in a mix of two and one in a mix of three.
FIRST = (Style("default", (6, 4), "o", "-"), Style("ggplot", (7, 3.5), ".-", None), Style("bmh", (5, 4), "x", "--"))
OTHERS = (
    Style("seaborn-v0_8-darkgrid", (6.4, 4.8), "s", "-"),
    Style("dark_background", (8, 4), ".", "-"),
    Style("classic", (5.5, 4.5), "o-", None),
)
DEVELOPMENT = (
    SimulatedTask("T1", ("TOO_FAST", "WINDOW_TOO_SHORT", "OSCILLATING"), decay, *DECAY, "Delay (μs)", FIRST[:2]),
    SimulatedTask("Rabi", ("TOO_SLOW", "DAMPED", "CHIRPED"), rabi, *WAVE, "Amplitude", FIRST[2:]),
    SimulatedTask("Qubit", ("AT_EDGE", "BROAD", "TWO_PEAKS"), peak, *LINE, "Detuning (MHz)", FIRST),
)
UNSEEN = (
    SimulatedTask("Ramsey", ("TOO_FEW_FRINGES", "FAST_DEPHASING", "BEATING"), ramsey, *WAVE, "Delay (μs)", OTHERS[:1]),
    SimulatedTask("Resonator", ("AT_EDGE", "BIFURCATED", "RIPPLE"), dip, *LINE, "Detuning (MHz)", OTHERS[1:]),
    SimulatedTask("Echo", ("WINDOW_TOO_SHORT", "JUMP", "NOISY"), echo, *DECAY, "Delay (μs)", OTHERS),
)


def statuses_of(task: SimulatedTask) -> list[str]:
    return ["SUCCESS", *task.faults, "NO_SIGNAL"]


def plot(task: SimulatedTask, status: str, seed: int) -> bytes:
    rng = np.random.default_rng([seed, *f"{task.name} {status}".encode()])
    x = np.linspace(0, 1, rng.choice([61, 81, 101]))
    y = (status != "NO_SIGNAL") * task.trace(status, x, rng) + rng.normal(0, rng.uniform(0.01, 0.05), len(x))
    span, gain, offset = rng.choice([2, 20, 50, 100, 300]), 10 ** rng.uniform(-2, 2), rng.uniform(-2, 2)
    style, saved = task.styles[rng.integers(len(task.styles))], io.BytesIO()
    with matplotlib.style.context(style.sheet), warnings.catch_warnings(action="ignore"):
        figure = Figure(style.size)
        axes = figure.add_subplot(xlabel=task.x_label, ylabel="Signal (a.u.)", title=f"{task.name} Q{rng.integers(64)}")
        axes.plot(span * x, gain * (y + offset), style.points, markersize=4)
        if style.fit:
            best = curve_fit(task.curve, x, y, task.guess(x, y), ftol=1e-3, xtol=1e-3, maxfev=100_000)[0]
            dense = np.linspace(0, 1, 400)
            axes.plot(span * dense, gain * (task.curve(dense, *best) + offset), style.fit)
        figure.savefig(saved, format="png", dpi=90)
    return saved.getvalue()
