"""More labelled plots, of kinds that simulated_plots.py lacks: shot noise and error bars, maps, clouds and two panels.

They were written after the learned judge, and nothing in it was chosen on them.
"""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import curve_fit

from benchmarks.simulated_plots import exponential


@dataclass(frozen=True)
class DrawnTask:
    name: str
    faults: tuple[str, ...]
    draw: Callable  # on a figure, from a status and a generator
    styles: tuple[tuple[str, tuple[float, float]], ...]  # matplotlib's sheet, and a size

    def plot(self, status: str, seed: int) -> bytes:
        rng, saved = np.random.default_rng([77, seed, *f"{self.name}{status}".encode()]), io.BytesIO()
        sheet, size = self.styles[rng.integers(len(self.styles))]
        with matplotlib.style.context(sheet), warnings.catch_warnings(action="ignore"):
            self.draw(figure := Figure(size), status, rng)
            figure.savefig(saved, format="png", dpi=80)
        return saved.getvalue()


def relaxation(figure, status, rng):
    lifetime = np.exp(rng.uniform(np.log(22), np.log(120)))
    windows = {"WINDOW_TOO_SHORT": rng.uniform(0.3, 0.8), "WINDOW_TOO_LONG": rng.uniform(25, 60)}
    span = lifetime * windows.get(status, rng.uniform(3.5, 7))
    t, top, floor = np.linspace(0, span, rng.choice([31, 41, 51])), rng.uniform(0.8, 0.97), rng.uniform(0.02, 0.12)
    excited = exponential(t, top - floor, lifetime, floor)
    if status == "NO_SIGNAL":
        excited[:] = rng.uniform(0.1, 0.6)
    if status == "OUTLIERS":
        stray = rng.choice(len(t), rng.integers(3, 7), replace=False)
        excited[stray] += np.where(excited[stray] < 0.5, 1, -1) * rng.uniform(0.25, 0.5, len(stray))
    shots = rng.choice([256, 512, 1024])
    y = rng.binomial(shots, excited.clip(0.01, 0.99)) / shots
    try:
        best = curve_fit(exponential, t, y, [y[0] - y[-1], span / 4, y[-1]], maxfev=600)[0]
    except RuntimeError:
        best = [0, span, y.mean()]
    axes = figure.add_subplot(xlabel="Wait (µs)", ylabel="P(1)", title=f"Energy relaxation, qubit {rng.integers(64)}")
    axes.errorbar(t, y, np.sqrt(y * (1 - y) / shots), fmt="o", ms=4, capsize=2, label="data")
    axes.plot(t, exponential(t, *best), lw=2, label=f"T1 = {abs(best[1]):.3g} µs")
    axes.legend()


def chevron(figure, status, rng):
    detuning, t = np.linspace(-1, 1, 41), np.linspace(0, 1, rng.choice([41, 61]))[:, None]
    centre = rng.choice([-1, 1]) * rng.uniform(0.8, 1.15) if status == "OFF_CENTRE" else rng.uniform(-0.25, 0.25)
    drive = rng.uniform(0.3, 0.7) if status == "TOO_SLOW" else rng.uniform(2.5, 4.5)
    rate = np.hypot(drive, rng.uniform(5, 9) * (detuning - centre))
    lifetime = rng.uniform(0.1, 0.2) if status == "DAMPED" else rng.uniform(1.5, 5)
    z = (drive / rate) ** 2 * 0.5 * (1 - np.cos(2 * np.pi * rate * t) * np.exp(-t / lifetime))
    z = z * (status != "NO_SIGNAL") + rng.normal(0, rng.uniform(0.02, 0.07), z.shape)
    axes = figure.add_subplot(xlabel="Detuning (MHz)", ylabel="Duration (ns)", title=f"Chevron q{rng.integers(64)}")
    x, y = detuning * rng.choice([5, 10, 25]), t[:, 0] * rng.choice([100, 400, 800])
    figure.colorbar(axes.pcolormesh(x, y, z * 10 ** rng.uniform(-3, 1), cmap=rng.choice(["viridis", "magma"])))


def readout(figure, status, rng):
    def cloud():
        return rng.normal(size=shots) + 1j * rng.normal(size=shots)

    shots = rng.choice([500, 1000])
    apart = 0 if status == "NO_SIGNAL" else rng.uniform(*((1.2, 2.4) if status == "OVERLAP" else (4.5, 8)))
    one = apart * np.exp(1j * rng.uniform(0, 6.28))
    ground = cloud()
    excited = cloud() + one * (rng.random(shots) > rng.uniform(*((0.3, 0.45) if status == "RELAXATION" else (0, 0.04))))
    if status == "LEAKAGE":
        leaked = rng.random(shots) < rng.uniform(0.2, 0.35)
        excited = np.where(leaked, cloud() + one * np.exp(rng.choice([-1, 1]) * 1j * rng.uniform(0.8, 1.2)), excited)
    gain, offset = 10 ** rng.uniform(-4, 0), rng.uniform(-9, 9)
    axes = figure.add_subplot(xlabel="I (V)", ylabel="Q (V)", title=f"Single shots Q{rng.integers(64)}")
    for points, name in ((ground, "|0>"), (excited, "|1>")):
        axes.plot(gain * (points.real + offset), gain * (points.imag - offset), ".", ms=3, alpha=0.5, label=name)
    axes.legend(loc="upper right")


def drag(figure, status, rng):
    beta = np.linspace(-1, 1, rng.choice([21, 31, 41]))
    crossing = rng.choice([-1, 1]) * rng.uniform(1.15, 2) if status == "NO_CROSSING" else rng.uniform(-0.4, 0.4)
    slope = rng.uniform(3, 6) if status == "RANGE_TOO_WIDE" else rng.uniform(0.3, 0.6)
    noise = rng.uniform(0.09, 0.16) if status == "NOISY" else rng.uniform(0.005, 0.025)
    (axes, below), x = figure.subplots(2, sharex=True, height_ratios=[3, 1]), beta * rng.choice([0.2, 1, 2])
    for sign, name, marker in ((1, "Xp-Y9", "^"), (-1, "Yp-X9", "v")):
        y = 0.5 + (status != "NO_SIGNAL") * sign * 0.5 * np.sin(slope * (beta - crossing))
        y += rng.normal(0, noise, len(beta))
        line = np.polyval(np.polyfit(beta, y, 1), beta)
        colour = axes.plot(x, y, marker, label=name)[0].get_color()
        axes.plot(x, line, color=colour, lw=1.5)
        below.plot(x, y - line, ".", color=colour)
    axes.legend()
    axes.set(title=f"DRAG Q{rng.integers(64)}", ylabel="P(1)")
    below.set(xlabel="beta", ylabel="res.")


TWO_STYLES = (("fivethirtyeight", (8, 6)), ("grayscale", (6, 4.5)))
OTHER_KINDS = (
    DrawnTask("T1", ("WINDOW_TOO_SHORT", "WINDOW_TOO_LONG", "OUTLIERS"), relaxation, (("Solarize_Light2", (7, 4.5)),)),
    DrawnTask("Chevron", ("OFF_CENTRE", "TOO_SLOW", "DAMPED"), chevron, (("seaborn-v0_8-paper", (6, 5)),)),
    DrawnTask("Readout", ("OVERLAP", "RELAXATION", "LEAKAGE"), readout, (("tableau-colorblind10", (5, 5)),)),
    DrawnTask("Drag", ("NO_CROSSING", "RANGE_TOO_WIDE", "NOISY"), drag, TWO_STYLES),
)
