"""Fits a simulated measurement and draws it, as a lab's software would."""

import warnings

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from scipy.optimize import curve_fit

from sample.experiment import Experiment, Measurement

_COLOURS = (("#1f6fb2", "#d9480f"), ("#2b8a3e", "#862e9c"))


def fit(experiment: Experiment, measured: Measurement) -> list[np.ndarray] | None:
    try:
        # A fit to noise overflows and has no covariance. That is a part of what is simulated.
        with warnings.catch_warnings(action="ignore"):
            return [
                curve_fit(experiment.curve, measured.x, y, experiment.guess(measured.x, y), maxfev=5000)[0]
                for y in measured.traces.values()
            ]
    except RuntimeError:
        return None


def draw(experiment: Experiment, measured: Measurement, best: list[np.ndarray] | None, subject: str) -> Image.Image:
    """The figure, with a palette."""
    figure = Figure(figsize=(6, 3.6), dpi=100)
    figure.subplots_adjust(left=0.11, right=0.97, top=0.9, bottom=0.14)
    axes = figure.add_subplot(xlabel=experiment.x_label, ylabel=experiment.y_label, ylim=experiment.y_limits)
    dense = np.linspace(measured.x[0], measured.x[-1], 600)
    for index, (name, y) in enumerate(measured.traces.items()):
        points, line = _COLOURS[index]
        axes.errorbar(measured.x, y, measured.spread, fmt="o", markersize=3, color=points, label=name)
        if best:
            axes.plot(dense, experiment.curve(dense, *best[index]), color=line, linewidth=1.2)
    if len(measured.traces) > 1:
        axes.legend(loc="upper right", fontsize=8, framealpha=0.9)
    values = experiment.fitted(*best) if best else {}
    caption = ", ".join(
        f"{name} = {v:.5g} {experiment.units[name]}".removesuffix(" a.u.") for name, v in values.items()
    )
    axes.set_title(f"{subject} (simulated)", loc="left", fontsize=9)
    axes.set_title(caption or "fit failed", loc="right", fontsize=8)
    axes.ticklabel_format(useOffset=False)
    axes.tick_params(labelsize=8)
    axes.grid(color="#e9ecef")

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    return image.quantize(experiment.colours, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
