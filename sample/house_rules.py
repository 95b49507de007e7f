"""A task whose labels follow limits that its task.md does not state, with many figures near those limits.

`house_rules.md` beside this file is the same task.md with the limits written out.
"""

import numpy as np

from sample.decays import NO_SIGNAL, exponential, guess_exponential
from sample.experiment import SHOTS, Experiment, Measurement, Mode, Physics

# For each quantity that has a limit: the status beyond it, and its range when it is plainly good, just good, just bad
# and plainly bad. The limit lies in the gap between the middle two.
_RULES = {
    "lifetime": ("SHORT_LIFETIME", (36, 60), (26, 31), (17, 24), (5, 13)),  # 25 μs
    "lifetimes_swept": ("WINDOW_TOO_SHORT", (5, 7), (4.2, 4.8), (2.8, 3.7), (0.8, 1.6)),  # 4
    "start": ("LOW_START", (0.88, 0.95), (0.83, 0.86), (0.68, 0.77), (0.35, 0.55)),  # 0.80
    "floor": ("HIGH_FLOOR", (0.01, 0.04), (0.06, 0.085), (0.12, 0.17), (0.24, 0.35)),  # 0.10
    "stray_points": ("STRAY_POINTS", (0, 0), (1, 2), (3, 4), (7, 10)),  # more than two
}
_SHARE_NEAR_A_LIMIT = 0.65
_POINTS = 41


def _draw(name: str, grade: int, rng: np.random.Generator) -> float:
    low, high = _RULES[name][1 + grade]
    return rng.integers(low, high + 1) if name == "stray_points" else rng.uniform(low, high)


def _measure(status: str, physics: Physics, rng: np.random.Generator) -> Measurement:
    """A bad figure breaks one rule alone, so that its status is never a matter of choice."""
    drawn = {name: _draw(name, 0, rng) for name in _RULES}
    is_near = rng.random() < _SHARE_NEAR_A_LIMIT
    if status == "SUCCESS" and is_near:
        name = rng.choice(list(_RULES))
        drawn[name] = _draw(name, 1, rng)
    for name, (failure, *_) in _RULES.items():
        if failure == status:
            drawn[name] = _draw(name, 2 if is_near else 3, rng)
    lifetime = drawn["lifetime"]
    delay = np.linspace(0, round(drawn["lifetimes_swept"] * lifetime), _POINTS)
    population = exponential(delay, drawn["start"] - drawn["floor"], lifetime, drawn["floor"])
    if status == "NO_SIGNAL":
        population = np.full_like(delay, drawn["floor"])
    seen = rng.binomial(2 * SHOTS, population) / (2 * SHOTS)
    # A readout that loses its phase for a moment reports the other state.
    strays = rng.choice(np.arange(3, _POINTS), int(drawn["stray_points"]), replace=False)
    seen[strays] += rng.uniform(0.1, 0.2, len(strays)) * np.where(seen[strays] > 0.3, -1, 1)
    is_determined = status not in ("NO_SIGNAL", "WINDOW_TOO_SHORT")
    return Measurement(delay, {"data": seen}, {"t1_f": lifetime if is_determined else None})


SECOND_LEVEL = Experiment(
    task="CheckT1EF",
    category="one_qubit_coarse",
    modes={
        "SUCCESS": Mode(
            "expected", "reliable", "Clean decay", "One exponential runs from a high start to a low floor."
        ),
        "SHORT_LIFETIME": Mode("anomalous", "reliable", "Lossy level", "The decay is clean, and too fast."),
        "WINDOW_TOO_SHORT": Mode("suboptimal", "unreliable", "The sweep ends early", "The floor is not in view."),
        "LOW_START": Mode("suboptimal", "reliable", "Poor preparation", "The trace starts far below one."),
        "HIGH_FLOOR": Mode("anomalous", "reliable", "Population is left", "The trace levels off far above zero."),
        "STRAY_POINTS": Mode("anomalous", "unreliable", "Jumps", "Single points lie far from the curve."),
        "NO_SIGNAL": NO_SIGNAL,
    },
    measure=_measure,
    curve=exponential,
    guess=guess_exponential,
    fitted=lambda best: {"t1_f": abs(best[1])},
    units={"t1_f": "μs"},
    sweep="time_range",
    sweep_unit="μs",
    x_label="Delay (μs)",
    y_label="Population of the second level",
    settings={"shots": 2 * SHOTS},
    colours=16,
)


def status_in_tuning(rng: np.random.Generator) -> str:
    """While the chip is being tuned, half of the figures are bad."""
    return str(rng.choice(list(SECOND_LEVEL.modes), p=[0.48, 0.1, 0.1, 0.1, 0.1, 0.1, 0.02]))
