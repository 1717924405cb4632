"""The fit of Fraxanet (2021, section 3.2): stochastic gradient descent on utilities and a shift.

It works in the payoffs' own units and can diverge, so it is here to be compared with.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modfact.mixers.fitting_sums import Design, Floats, Sampled

STEPS, RATE = 5000, 0.01
_CHUNK = 1000


class Link(NamedTuple):
    """A transformation of x = payoff - shift."""

    forward: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    start: Callable[[Floats], Floats]
    """The first shift for payoffs [fits, cells], which the thesis leaves open."""


LINKS = {
    "none": Link(np.positive, np.zeros_like, np.positive, lambda r: np.zeros(len(r))),
    "log": Link(np.log, np.reciprocal, np.exp, lambda r: r.min(axis=1) - 1),
    "asinh": Link(np.arcsinh, lambda x: 1 / np.hypot(1, x), np.sinh, lambda r: np.zeros(len(r))),
    "exp": Link(np.exp, np.exp, np.log, lambda r: r.max(axis=1)),
}


def descend(
    design: Design,
    payoffs: Floats,
    link: Link,
    rng: np.random.Generator,
    steps: int = STEPS,
    rate: float = RATE,
) -> tuple[Floats, Floats]:
    """Utilities [fits, columns] and shifts [fits] for payoffs [fits, cells]; NaN if it diverged."""
    utilities = np.zeros((sum(design.sizes), len(payoffs)))
    with np.errstate(all="ignore"):
        shifts = link.start(payoffs)
        for done in range(0, steps, _CHUNK):
            cells = rng.integers(design.cells, size=min(_CHUNK, steps - done))
            drawn = Sampled(design.sizes, design.choices(cells))
            for columns, payoff in zip(drawn.columns.T, payoffs.T[cells], strict=True):
                shifted = payoff - shifts
                step = rate * (utilities[columns].sum(axis=0) - link.forward(shifted))
                utilities[columns] -= step
                shifts = shifts - step * link.slope(shifted)
    return utilities.T, shifts


def read_back(link: Link, shifts: Floats | float, sums: Floats) -> Floats:
    """Payoffs from sums of utilities; NaN or infinite where the inverse is not defined."""
    with np.errstate(all="ignore"):
        return link.inverse(sums) + shifts
