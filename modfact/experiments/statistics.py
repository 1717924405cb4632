"""Statistics for a handful of seeds, after Agarwal et al. (2021)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000
CONFIDENCE = 0.95
type Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """A statistic and its bootstrap interval."""

    value: float
    low: float
    high: float


def interquartile_mean(values: ArrayLike) -> Floats:
    """The mean of [..., seeds] without its lowest and highest quarters (rounded down).

    >>> float(interquartile_mean([-100, 1, 3, 100]))
    2.0
    """
    ordered = np.sort(np.asarray(values, dtype=np.float64), axis=-1)
    seeds = ordered.shape[-1]
    return ordered[..., seeds // 4 : seeds - seeds // 4].mean(axis=-1)


def _percentiles(resampled: Floats) -> list[float]:
    return np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()


def estimate_mean(values: ArrayLike) -> Estimate:
    """The interquartile mean of [seeds] and its interval. Equal values give equal intervals."""
    ordered = np.sort(np.asarray(values, dtype=np.float64))
    draws = np.random.default_rng(0).choice(ordered, (RESAMPLES, len(ordered)))
    return Estimate(float(interquartile_mean(ordered)), *_percentiles(interquartile_mean(draws)))


def probability_of_beating(ours: ArrayLike, theirs: ArrayLike) -> Estimate:
    """The chance that one of our runs beats one of theirs; a tie counts as half.

    >>> probability_of_beating([2, 3], [1, 2]).value
    0.875
    """
    wins = (np.sign(np.subtract.outer(np.sort(ours), np.sort(theirs))) + 1) / 2
    rng = np.random.default_rng(0)
    # A resample is a weight for each run, so each costs a product and not a new table of wins.
    left, right = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) / n for n in wins.shape)
    return Estimate(float(wins.mean()), *_percentiles(((left @ wins) * right).sum(axis=1)))


def first_reaching(returns: Sequence[float], costs: Sequence[float], target: float) -> float:
    """The cost at the first evaluation that meets `target`; infinite if none does.

    >>> first_reaching([1, 5, 4, 6], [10, 20, 30, 40], target=5)
    20
    """
    met = (cost for value, cost in zip(returns, costs, strict=True) if value >= target)
    return next(met, math.inf)


def share_of(value: float, optimum: float) -> float:
    """One minus the relative shortfall, which is `value / optimum` for a positive optimum.

    >>> share_of(30, 40), share_of(-11, -10)
    (0.75, 0.9)
    """
    return 1 - (optimum - value) / abs(optimum)


def return_at(share: float, optimum: float) -> float:
    """The inverse of `share_of`."""
    return optimum - (1 - share) * abs(optimum)
