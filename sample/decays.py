"""T1, T2 echo and randomized benchmarking."""

import numpy as np

from sample.experiment import HEALTHY, Experiment, Measurement, Mode, read_out

NO_SIGNAL = Mode(
    "apparatus",
    "unreliable",
    "Flat trace",
    "The points stay at the ground-state level throughout, so the pulses never reached the qubit. "
    "Whatever the fit reports is a fit to noise.",
)


def exponential(x, height, lifetime, floor):
    return height * np.exp(-x / np.abs(lifetime)) + floor


def guess_exponential(x, y):
    return [y[0] - y[-1], x[-1] / 4, y[-1]]


def _t1(status, physics, rng):
    delay = np.linspace(0, 40 if status == "WINDOW_TOO_SHORT" else 300, 51)
    span = {"SHORT_T1": (7, 17), "WINDOW_TOO_SHORT": (70, 130)}.get(status, HEALTHY["t1"])
    t1 = physics.setdefault("t1", rng.uniform(*span))
    population = np.exp(-delay / t1)
    if status == "NON_EXPONENTIAL_DECAY":
        # A fluctuating number of quasiparticles, each of which adds its own decay channel.
        population = np.exp(rng.uniform(0.8, 1.1) * (np.exp(-delay / rng.uniform(4, 7)) - 1) - delay / (2 * t1))
    if status == "NO_SIGNAL":
        population = np.zeros_like(delay)
    is_determined = status in ("SUCCESS", "SHORT_T1")
    return Measurement(delay, {"data": read_out(population, rng)}, {"t1": t1 if is_determined else None})


def _echo(status, physics, rng):
    delay = np.linspace(0, 300, 51)
    t2 = physics.setdefault("t2_echo", rng.uniform(*((6, 16) if status == "SHORT_T2" else HEALTHY["t2_echo"])))
    coherence = np.exp(-delay / t2)
    if status == "OSCILLATING_ECHO":
        # An imperfect π pulse leaves a part that precesses as in a Ramsey experiment.
        share = rng.uniform(0.3, 0.45)
        coherence *= 1 - share + share * np.cos(2 * np.pi * delay / rng.uniform(35, 55))
    population = np.zeros_like(delay) if status == "NO_SIGNAL" else (1 + coherence) / 2
    is_determined = status in ("SUCCESS", "SHORT_T2")
    return Measurement(delay, {"data": read_out(population, rng)}, {"t2_echo": t2 if is_determined else None})


def _benchmark(status, physics, rng):
    lengths = np.linspace(0, 60 if status == "SEQUENCES_TOO_SHORT" else 1500, 26)
    span = (0.007, 0.015) if status == "LOW_FIDELITY" else HEALTHY["error_per_clifford"]
    error = physics.setdefault("error_per_clifford", rng.uniform(*span))
    # An over-rotation adds up as a random walk, so sequences of one length scatter widely.
    coherent = 0.9 if status == "COHERENT_ERRORS" else 0.03
    walk = rng.normal(0, 1, (20, len(lengths))) * np.sqrt(4 * coherent * error * lengths)
    survival = 0.5 + 0.5 * (1 - 2 * (1 - coherent) * error) ** lengths * np.cos(walk)
    sequences = np.array([read_out(sequence, rng) for sequence in survival])
    truth = {"error_per_clifford": error if status in ("SUCCESS", "LOW_FIDELITY") else None}
    return Measurement(lengths, {"mean of 20 sequences": sequences.mean(axis=0)}, truth, sequences.std(axis=0))


T1 = Experiment(
    task="CheckT1",
    category="one_qubit_coarse",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "Clean decay",
            "One exponential describes every point, and the trace lies on its floor well before the last delay. "
            "The lifetime can be stored.",
        ),
        "SHORT_T1": Mode(
            "anomalous",
            "reliable",
            "Lossy qubit",
            "The fit follows the points, but the decay is over within the first few of them. The measurement is "
            "sound and the qubit is lossy.",
            "(0, 80) [μs]",
        ),
        "NO_SIGNAL": NO_SIGNAL,
        "WINDOW_TOO_SHORT": Mode(
            "suboptimal",
            "unreliable",
            "The sweep ends early",
            "More than half of the population is left at the last delay. With no floor in view, the fit can trade "
            "lifetime against offset.",
            "(0, 500) [μs]",
        ),
        "NON_EXPONENTIAL_DECAY": Mode(
            "anomalous",
            "unreliable",
            "Fast drop, slow tail",
            "The population drops steeply and then decays slowly, and the fit misses both parts. No single "
            "lifetime describes this qubit today.",
            "(0, 300) [μs]",
        ),
    },
    measure=_t1,
    curve=exponential,
    guess=guess_exponential,
    fitted=lambda best: {"t1": abs(best[1])},
    units={"t1": "μs"},
    sweep="time_range",
    sweep_unit="μs",
    x_label="Delay (μs)",
    y_label="Excited population",
)

T2_ECHO = Experiment(
    task="CheckT2Echo",
    category="one_qubit_coarse",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "Clean echo",
            "The signal falls smoothly to one half, with no ripple, and the fit follows it. "
            "The echo time can be stored.",
        ),
        "SHORT_T2": Mode(
            "anomalous",
            "reliable",
            "Coherence lost early",
            "The signal reaches one half within the first few points. "
            "The echo does not refocus this noise, so it is fast.",
            "(0, 70) [μs]",
        ),
        "OSCILLATING_ECHO": Mode(
            "anomalous",
            "unreliable",
            "Ripple on the decay",
            "The points swing above and below the fitted curve with a steady period. The refocusing pulse is not a "
            "true π rotation.",
            "(0, 300) [μs]",
        ),
        "NO_SIGNAL": NO_SIGNAL,
    },
    measure=_echo,
    curve=exponential,
    guess=guess_exponential,
    fitted=lambda best: {"t2_echo": abs(best[1])},
    units={"t2_echo": "μs"},
    sweep="time_range",
    sweep_unit="μs",
    x_label="Total delay (μs)",
    y_label="Excited population",
)

BENCHMARKING = Experiment(
    task="RandomizedBenchmarking",
    category="benchmark",
    modes={
        "SUCCESS": Mode(
            "expected",
            "reliable",
            "Slow, even decay",
            "Survival falls to one half over hundreds of Cliffords, and sequences of one length agree with each other.",
        ),
        "LOW_FIDELITY": Mode(
            "anomalous",
            "reliable",
            "Early decay",
            "Survival is at one half after some two hundred Cliffords. The gates need tuning before this is repeated.",
            "(0, 300)",
        ),
        "SEQUENCES_TOO_SHORT": Mode(
            "suboptimal",
            "unreliable",
            "Barely any decay",
            "Survival is still near its start at the longest sequence, so the data cannot pin down the decay rate.",
            "(0, 1500)",
        ),
        "COHERENT_ERRORS": Mode(
            "anomalous",
            "unreliable",
            "Wide scatter",
            "The error bars span much of the axis and the means jump about. A rotation error is adding up "
            "differently in each sequence.",
            "(0, 1500)",
        ),
    },
    measure=_benchmark,
    curve=exponential,
    guess=guess_exponential,
    fitted=lambda best: {"error_per_clifford": (1 - np.exp(-1 / abs(best[1]))) / 2},
    units={"error_per_clifford": "a.u."},
    sweep="sequence_lengths",
    sweep_unit="a.u.",
    x_label="Number of Cliffords",
    y_label="Survival probability",
)
