"""Rabi, Ramsey and cross-resonance."""

import numpy as np

from sample.decays import NO_SIGNAL
from sample.experiment import HEALTHY, Experiment, Measurement, Mode, dominant_frequency, read_out


def _damped_cosine(x, height, frequency, lifetime, middle):
    return height * np.cos(2 * np.pi * frequency * x) * np.exp(-x / np.abs(lifetime)) + middle


def _guess_cosine(x, y):
    return [y[0] - y.mean(), dominant_frequency(x, y), x[-1], y.mean()]


def _driven(duration, frequency, lifetime, detuning=0.0):
    """The excited population under a drive. Times are in ns and frequencies in MHz."""
    effective = np.hypot(frequency, detuning)
    swing = np.cos(2 * np.pi * effective * duration / 1000) * np.exp(-duration / lifetime)
    return (frequency / effective) ** 2 * (1 - swing) / 2


def _rabi(status, physics, rng):
    duration = np.linspace(0, 400, 81)
    span = (0.6, 1.1) if status == "DRIVE_TOO_WEAK" else HEALTHY["rabi_frequency"]
    frequency = physics.setdefault("rabi_frequency", rng.uniform(*span))
    detuning = frequency * rng.uniform(1.1, 1.6) if status == "LOW_CONTRAST" else 0.0
    lifetime = rng.uniform(50, 90) if status == "RAPID_DAMPING" else 20_000
    population = _driven(duration, frequency, lifetime, detuning) * (status != "NO_SIGNAL")
    seen = None if status in ("NO_SIGNAL", "DRIVE_TOO_WEAK") else float(np.hypot(frequency, detuning))
    return Measurement(duration, {"data": read_out(population, rng)}, {"rabi_frequency": seen})


def _ramsey(status, physics, rng):
    delay = np.linspace(0, 30, 121)
    span = (0.012, 0.022) if status == "TOO_FEW_FRINGES" else HEALTHY["ramsey_frequency"]
    detuning = physics.setdefault("ramsey_frequency", rng.uniform(*span))
    t2 = physics.setdefault("t2_star", rng.uniform(*((1.8, 3.5) if status == "FAST_DEPHASING" else HEALTHY["t2_star"])))
    # Charge parity switches the qubit between two frequencies.
    splitting = rng.uniform(0.06, 0.09) if status == "BEATING" else 0.0
    fringes = np.cos(2 * np.pi * detuning * delay) * np.cos(np.pi * splitting * delay) * np.exp(-delay / t2)
    population = (1 + fringes) / 2 * (status != "NO_SIGNAL")
    truth = {"ramsey_frequency": detuning, "t2_star": t2}
    is_determined = status in ("SUCCESS", "FAST_DEPHASING")
    return Measurement(delay, {"data": read_out(population, rng)}, truth if is_determined else dict.fromkeys(truth))


def _cross_resonance(status, physics, rng):
    duration = np.linspace(0, 1200, 61)
    # The target turns at IX + ZX with the control in |0>, and at IX - ZX with it in |1>.
    ix = physics.setdefault("ix_rate", rng.uniform(*HEALTHY["ix_rate"]))
    zx = physics.setdefault("zx_rate", rng.uniform(*((0.01, 0.06) if status == "WEAK_ZX" else HEALTHY["zx_rate"])))
    lifetime = rng.uniform(180, 300) if status == "RAPID_DAMPING" else 15_000
    traces = {
        f"control in |{state}⟩": read_out(_driven(duration, rate, lifetime) * (status != "NO_SIGNAL"), rng)
        for state, rate in enumerate((ix + zx, ix - zx))
    }
    return Measurement(duration, traces, {"zx_rate": zx if status == "SUCCESS" else None})


RABI = Experiment(
    task="CheckRabi",
    category="one_qubit_coarse",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "Full oscillation",
            "Several periods swing over nearly the whole axis with no visible damping. "
            "The π pulse can be set from this.",
        ),
        "LOW_CONTRAST": Mode(
            "anomalous",
            "reliable",
            "Fast, shallow oscillation",
            "The oscillation is regular but reaches under half of the axis, as it does when the drive is off "
            "resonance.",
            "(0, 400) [ns]",
        ),
        "DRIVE_TOO_WEAK": Mode(
            "suboptimal",
            "unreliable",
            "Under half a period",
            "The population is still rising at the longest pulse. Without a turning point, rate and contrast cannot "
            "be told apart.",
            "(0, 4000) [ns]",
        ),
        "RAPID_DAMPING": Mode(
            "anomalous",
            "reliable",
            "The oscillation dies",
            "The swing fades to one half within two periods, far sooner than relaxation would explain.",
            "(0, 200) [ns]",
        ),
        "NO_SIGNAL": NO_SIGNAL,
    },
    measure=_rabi,
    curve=_damped_cosine,
    guess=_guess_cosine,
    fitted=lambda best: {"rabi_frequency": abs(best[1]) * 1000},
    units={"rabi_frequency": "MHz"},
    sweep="time_range",
    sweep_unit="ns",
    x_label="Pulse length (ns)",
    y_label="Excited population",
)

RAMSEY = Experiment(
    task="CheckRamsey",
    category="one_qubit_coarse",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "One frequency",
            "Evenly spaced fringes shrink under one smooth envelope, so both the detuning and T2* are well determined.",
        ),
        "BEATING": Mode(
            "anomalous",
            "unreliable",
            "Fringes fade and return",
            "The envelope passes through a node and grows again, which one damped cosine cannot follow. The qubit "
            "switches between two frequencies.",
            "(0, 60) [μs]",
        ),
        "TOO_FEW_FRINGES": Mode(
            "suboptimal",
            "unreliable",
            "No full fringe",
            "The trace bends once and never completes a period, so the fit cannot separate detuning from decay.",
            "(0, 30) [μs]",
        ),
        "FAST_DEPHASING": Mode(
            "anomalous",
            "reliable",
            "Fringes vanish early",
            "Two or three fringes are visible before the trace settles at one half. The frequency is noisy.",
            "(0, 10) [μs]",
        ),
        "NO_SIGNAL": NO_SIGNAL,
    },
    measure=_ramsey,
    curve=_damped_cosine,
    guess=_guess_cosine,
    fitted=lambda best: {"ramsey_frequency": abs(best[1]), "t2_star": abs(best[2])},
    units={"ramsey_frequency": "MHz", "t2_star": "μs"},
    sweep="time_range",
    sweep_unit="μs",
    x_label="Delay (μs)",
    y_label="Excited population",
)

CROSS_RESONANCE = Experiment(
    task="CheckCrossResonance",
    category="two_qubit",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "Two clear rates",
            "The target oscillates at plainly different rates for the two control states, and both keep their "
            "contrast.",
        ),
        "WEAK_ZX": Mode(
            "suboptimal",
            "reliable",
            "The traces coincide",
            "The target is driven, but alike for both control states. Nearly all of that is crosstalk, and a gate "
            "would be too slow.",
            "(0, 5000) [ns]",
        ),
        "RAPID_DAMPING": Mode(
            "anomalous",
            "unreliable",
            "Both traces die",
            "Both oscillations fade to one half within a period or so. "
            "The drive is exciting the control, or a spectator.",
            "(0, 600) [ns]",
        ),
        "NO_SIGNAL": NO_SIGNAL,
    },
    measure=_cross_resonance,
    curve=_damped_cosine,
    guess=_guess_cosine,
    fitted=lambda zero, one: {"zx_rate": abs(abs(zero[1]) - abs(one[1])) * 1000 / 2},
    units={"zx_rate": "MHz"},
    sweep="time_range",
    sweep_unit="ns",
    x_label="Pulse length (ns)",
    y_label="Target's excited population",
    is_coupling=True,
)
