"""The two statistics that a comparison quotes."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
# With fewer changed judgments, even a clean sweep cannot reach p < 0.05.
FEWEST_DISCORDANT = 6


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z / (total + _Z**2) * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return 0.0 if right == 0 else centre - half, 1.0 if right == total else centre + half


def mcnemar_p(fixed: int, broke: int) -> float:
    """The exact two-sided p value."""
    changed = fixed + broke
    tail, ways = 0, 1
    for taken in range(min(fixed, broke) + 1):
        tail += ways
        ways = ways * (changed - taken) // (taken + 1)
    return min(1.0, 2 * tail / (1 << changed))
