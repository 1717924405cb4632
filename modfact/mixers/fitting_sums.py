"""Least-squares sums over subteams, for many targets at once.

A cell is one joint action of the whole team. A column is one joint action of one subteam.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]

_MOST_ITERATIONS = 500
_PRECISION = 1e-12


class Complete:
    """Every cell, laid out as a table with one axis for each subteam."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = tuple(sizes)
        self.cells = math.prod(sizes)

    def solve(self, targets: Floats) -> Floats:
        """Utilities [fits, columns] for targets [fits, cells]."""
        shared = targets.mean(axis=1, keepdims=True) * (1 - 1 / len(self.sizes))
        means, before = [], 1
        for size in self.sizes:
            means.append(targets.reshape(len(targets), before, size, -1).mean(axis=(1, 3)))
            before *= size
        return np.concatenate(means, axis=1) - shared

    def add_up(self, utilities: Floats) -> Floats:
        """Sums [fits, cells] of utilities [fits, columns]."""
        sums, start = np.zeros((len(utilities), 1)), 0
        for size in self.sizes:
            sums = (sums[..., None] + utilities[:, None, start : start + size]).reshape(
                len(utilities), -1
            )
            start += size
        return sums

    def choices(self, cells: Ints) -> Ints:
        """[subteams, cells] each subteam's joint action in some cells."""
        return np.array(np.unravel_index(cells, self.sizes))


class Sampled:
    """Some cells, given as each subteam's joint action in them: [subteams, cells]."""

    def __init__(self, sizes: Sequence[int], played: Ints) -> None:
        self.sizes, self.played = tuple(sizes), played
        self.cells = played.shape[1]
        self.columns = played + (np.cumsum(sizes) - sizes)[:, None]
        self.visits = np.bincount(self.columns.ravel(), minlength=sum(sizes))

    def solve(self, targets: Floats) -> Floats:
        """Utilities [fits, columns] for targets [fits, cells]. Unvisited columns are average."""
        return np.array([self._solve(target) for target in targets])

    def _solve(self, target: Floats) -> Floats:
        """Conjugate gradients on the normal equations, which are never formed."""
        mean = target.mean()
        slope = self._spread(target - mean)
        inverse = 1 / np.maximum(self.visits, 1)
        utilities, direction = np.zeros(len(slope)), slope * inverse
        first = left = float(slope @ direction)
        for _ in range(_MOST_ITERATIONS):
            if left <= _PRECISION**2 * max(first, 1.0):
                break
            change = direction[self.columns].sum(axis=0)
            step = left / (change @ change)
            utilities += step * direction
            slope -= step * self._spread(change)
            previous, left = left, float(slope @ (slope * inverse))
            direction = slope * inverse + left / previous * direction
        return utilities + mean / len(self.sizes)

    def _spread(self, values: Floats) -> Floats:
        """[columns] the total of values [cells] over the cells that use each column."""
        repeated = np.tile(values, len(self.sizes))
        return np.bincount(self.columns.ravel(), repeated, len(self.visits)).astype(np.float64)

    def add_up(self, utilities: Floats) -> Floats:
        """Sums [fits, cells] of utilities [fits, columns]."""
        return np.array([row[self.columns].sum(axis=0) for row in utilities])

    def choices(self, cells: Ints) -> Ints:
        """[subteams, cells] each subteam's joint action in some cells."""
        return self.played[:, cells]


type Design = Complete | Sampled
