"""Qubit and resonator spectroscopy."""

import numpy as np

from sample.experiment import HEALTHY, Experiment, Measurement, Mode, read_out


def _lorentzian(x, height, centre, width, level):
    return height / (1 + (2 * (x - centre) / width) ** 2) + level


def _guess_line(x, y):
    extreme = np.abs(y - np.median(y)).argmax()
    return [y[extreme] - np.median(y), x[extreme], np.ptp(x) / 15, np.median(y)]


def _offset(status, rng):
    """Of the line from the middle of the sweep, in half spans."""
    return rng.uniform(0.97, 1.03) if status.endswith("AT_EDGE") else rng.uniform(-0.08, 0.08)


def _qubit_line(status, physics, rng):
    middle = round(physics.get("qubit_frequency", rng.uniform(4.6, 5.4)), 2)
    frequency = np.linspace(middle - 0.05, middle + 0.05, 121)
    centre = physics.setdefault("qubit_frequency", middle + 0.05 * _offset(status, rng))
    width = rng.uniform(0.04, 0.06) if status == "POWER_BROADENED" else rng.uniform(0.004, 0.007)
    population = _lorentzian(frequency, rng.uniform(0.38, 0.48), centre, width, 0) * (status != "NO_PEAK")
    if status == "EXTRA_PEAK":
        # A two-level defect, hybridised with the qubit.
        population += _lorentzian(frequency, rng.uniform(0.28, 0.4), centre - rng.uniform(0.02, 0.026), width, 0)
    truth = {"qubit_frequency": centre if status in ("SUCCESS", "POWER_BROADENED") else None}
    return Measurement(frequency, {"data": read_out(population, rng)}, truth)


def _resonator_line(status, physics, rng):
    middle = round(physics.get("resonator_frequency", rng.uniform(6.8, 7.4)), 3)
    frequency = np.linspace(middle - 0.01, middle + 0.01, 121)
    centre = physics.setdefault("resonator_frequency", middle + 0.01 * _offset(status, rng))
    width = physics.setdefault("resonator_width", rng.uniform(*HEALTHY["resonator_width"]))
    detuning = (frequency - centre) / width
    if status == "NONLINEAR_RESPONSE":
        # Kerr shift: y = detuning + strength / (1 + 4y²), on the branch that an upward sweep follows.
        strength = rng.uniform(2.5, 3.5)
        roots = [np.roots([4, -4 * bare, 1, -bare - strength]) for bare in detuning]
        detuning = np.array([root[np.abs(root.imag) < 1e-9].real.max() for root in roots])
    coupling = physics.setdefault("resonator_coupling", rng.uniform(*HEALTHY["resonator_coupling"]))
    coupling *= status != "NO_DIP"
    ripple = 1 + 0.015 * np.sin(2 * np.pi * frequency / 0.023 + rng.uniform(0, 6))
    noise = rng.normal(0, 0.012, (2, len(frequency)))
    transmission = np.abs((1 - coupling / (1 + 2j * detuning)) * ripple + noise[0] + 1j * noise[1]) ** 2
    return Measurement(
        frequency, {"data": transmission}, {"resonator_frequency": centre if status == "SUCCESS" else None}
    )


QUBIT = Experiment(
    task="CheckQubitSpectroscopy",
    category="cw",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "One narrow peak",
            "A single peak a few MHz wide stands well clear of the noise, with flat background on both sides.",
        ),
        "NO_PEAK": Mode(
            "apparatus",
            "unreliable",
            "Background only",
            "Nothing rises above the noise. The fitted line has settled on a chance fluctuation.",
        ),
        "EXTRA_PEAK": Mode(
            "anomalous",
            "unreliable",
            "Two peaks",
            "A second peak of similar height lies some 20 MHz away. The plot alone cannot say which is the qubit.",
        ),
        "POWER_BROADENED": Mode(
            "suboptimal",
            "reliable",
            "A peak that fills the sweep",
            "The peak is tens of MHz wide, so its centre is only roughly known. The drive is too strong.",
        ),
        "PEAK_AT_EDGE": Mode(
            "suboptimal",
            "unreliable",
            "Half a peak",
            "The signal rises at the very end of the sweep and never comes down, so the centre may lie outside it.",
        ),
    },
    measure=_qubit_line,
    curve=_lorentzian,
    guess=_guess_line,
    fitted=lambda best: {"qubit_frequency": best[1]},
    units={"qubit_frequency": "GHz"},
    sweep="frequency_range",
    sweep_unit="GHz",
    x_label="Drive frequency (GHz)",
    y_label="Excited population",
    y_limits=(-0.03, 0.65),
)

RESONATOR = Experiment(
    task="CheckResonatorSpectroscopy",
    category="cw",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "One symmetric dip",
            "A deep, symmetric dip sits inside the sweep, and the fit follows both of its sides.",
        ),
        "NO_DIP": Mode(
            "apparatus",
            "unreliable",
            "Ripple only",
            "The transmission shows the line's slow ripple and noise, and no resonance. "
            "The fit has latched on to those.",
        ),
        "DIP_AT_EDGE": Mode(
            "suboptimal",
            "unreliable",
            "Half a dip",
            "The transmission falls at the very end of the sweep and never recovers, so the centre is a guess.",
        ),
        "NONLINEAR_RESPONSE": Mode(
            "suboptimal",
            "unreliable",
            "A dip with a cliff",
            "One side of the dip is a sudden jump and the other a long slope. The probe is strong enough to pull "
            "the resonance.",
        ),
    },
    measure=_resonator_line,
    curve=_lorentzian,
    guess=_guess_line,
    fitted=lambda best: {"resonator_frequency": best[1]},
    units={"resonator_frequency": "GHz"},
    sweep="frequency_range",
    sweep_unit="GHz",
    x_label="Probe frequency (GHz)",
    y_label="Transmitted power |S21|²",
    y_limits=(-0.05, 1.2),
)
