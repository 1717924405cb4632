"""`fit_payoff`: a sum of utilities, fitted to a payoff through a transformation."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modfact.errors import check_float, check_int, unknown
from modfact.graphs import Agent, Partition
from modfact.mixers.fitting_data import Layout, Observed, observe
from modfact.mixers.fitting_gradient import LINKS, RATE, STEPS, Link, descend, read_back
from modfact.mixers.fitting_shapes import REACH, choose
from modfact.mixers.fitting_sums import Complete, Floats, Sampled
from modfact.mixers.transforms import TRANSFORMS, Transform

_LARGEST = float(np.finfo(float).max)
type Restore = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Fit:
    """A payoff as an increasing function of a sum over subteams."""

    action: tuple[int, ...]
    """Each agent's action index when every subteam picks its own best utility."""
    max_value: float
    """The fitted payoff of `action`, which is the largest of `values`."""
    transform: str
    parameters: dict[str, float]
    """The transformation's `shape` (and `centre`), or the gradient method's `shift`."""
    utilities: tuple[Floats, ...] = field(repr=False)
    """One table for each subteam, in transformed units, with an axis for each member."""
    _layout: Layout = field(repr=False)
    _restore: Restore = field(repr=False)

    @cached_property
    def values(self) -> Floats:
        """The fitted payoff of every joint action, in the table's shape and units."""
        self._layout.check_table("Use predict(actions) for the joint actions that you need.")
        sums = Complete(self._layout.sizes).add_up(self._flat())
        return self._layout.as_table(self._restore(sums[0]))

    def predict(self, actions: ArrayLike) -> Floats:
        """The fitted payoffs [samples] of joint actions [samples, agents]."""
        design = Sampled(self._layout.sizes, self._layout.choices(actions))
        return self._restore(design.add_up(self._flat())[0])

    def _flat(self) -> Floats:
        return np.concatenate([table.ravel() for table in self.utilities])[None]


def fit_payoff(
    payoffs: ArrayLike,
    transform: str | Transform = "auto",
    *,
    actions: ArrayLike | None = None,
    action_counts: Sequence[int] | None = None,
    subteams: Partition | Iterable[Iterable[Agent]] | None = None,
    agents: Sequence[Agent] | None = None,
    method: str = "stable",
    steps: int = STEPS,
    rate: float = RATE,
    seed: int = 0,
) -> Fit:
    """Fit a sum of utilities to transformed payoffs, and read values back through the inverse.

    Args:
        payoffs: A table with one axis for each agent; or, with `actions`, rewards [samples].
            Rewards for the same joint action are averaged first, so that noise earns no bonus.
        transform: `none`, `log`, `asinh`, `exp` or `power`, whose shape is then chosen from the
            data; `auto`, which chooses among them too; or a `Transform`, whose shape is kept.
        actions: [samples, agents] the action indices that earned each reward.
        action_counts: Each agent's number of actions, if the samples may not show them all.
        subteams: Agents that share one table of utilities. By default each is alone.
        agents: The agents' names in `subteams`, in order. By default 0, 1, ...
        method: `stable`, or `gradient` for the descent of Fraxanet (2021).
        steps: How many samples the gradient method draws.
        rate: Its learning rate.
        seed: Draws those samples, and the ones that the stable method holds out.

    >>> fit = fit_payoff([[0, 1], [1, 8]], "log")
    >>> fit.action, round(fit.max_value, 9)
    ((1, 1), 8.0)
    >>> fit_payoff([[0, 1], [1, 8]], "none").values.tolist()
    [[-1.5, 2.5], [2.5, 6.5]]
    """
    if method not in ("stable", "gradient"):
        raise unknown("method", method, ("stable", "gradient"))
    rng = np.random.default_rng(check_int("seed", seed, low=0))
    steps, rate = check_int("steps", steps, high=10**7), check_float("rate", rate, 0, 1)
    data = observe(payoffs, actions, action_counts, subteams, agents)
    if method == "stable":
        return _stable(data, transform, rng)
    if not isinstance(transform, str) or transform not in LINKS:
        raise unknown("transform for method='gradient':", transform, LINKS)
    return _by_gradient(data, transform, rng, steps, rate)


def _stable(data: Observed, transform: Any, rng: np.random.Generator) -> Fit:
    # Dividing first keeps the range finite, and a power of two divides without rounding.
    scale = math.ldexp(0.5, math.frexp(np.abs(data.payoffs).max())[1])
    scaled = data.payoffs / scale
    low, span = float(scaled.min()), float(np.ptp(scaled))
    normalised = (scaled - low) / (span or 1.0)
    if not isinstance(transform, Transform):
        if not isinstance(transform, str) or transform not in (*TRANSFORMS, "auto"):
            raise unknown("transform", transform, (*TRANSFORMS, "auto"))
        names = list(TRANSFORMS) if transform == "auto" else [transform]
        transform = choose(data.design, normalised, names, rng)
    utilities = data.design.solve(transform.forward(normalised)[None])[0]
    parameters = {} if transform.name == "none" else {"shape": transform.shape}
    parameters |= {"centre": transform.centre} if transform.name == "asinh" else {}
    restore = partial(_restore_stable, transform, low, span, scale)
    return _finish(data, transform.name, parameters, utilities, restore)


def _restore_stable(
    transform: Transform, low: float, span: float, scale: float, sums: Floats
) -> Floats:
    with np.errstate(over="ignore"):
        values = (low + span * transform.inverse(sums, reach=REACH)) * scale
    return np.clip(values, -_LARGEST, _LARGEST)


def _by_gradient(
    data: Observed, name: str, rng: np.random.Generator, steps: int, rate: float
) -> Fit:
    (utilities,), (shift,) = descend(data.design, data.payoffs[None], LINKS[name], rng, steps, rate)
    if not (np.abs(utilities).max() < 1e300 and np.isfinite(shift)):
        warnings.warn(
            f"Gradient descent with {name!r} diverged, so this is the stable fit.", stacklevel=3
        )
        return _stable(data, name, rng)
    restore = partial(_restore_gradient, LINKS[name], shift, float(data.payoffs.min()))
    return _finish(data, name, {"shift": float(shift)}, utilities, restore)


def _restore_gradient(link: Link, shift: float, lowest: float, sums: Floats) -> Floats:
    values = read_back(link, shift, sums)
    if link is LINKS["exp"]:
        values = np.fmax(values, lowest)  # A sum at or below zero has no logarithm.
    return np.clip(values, -_LARGEST, _LARGEST)


def _finish(
    data: Observed, name: str, parameters: dict[str, float], utilities: Floats, restore: Restore
) -> Fit:
    layout, design = data.layout, data.design
    ranked = utilities
    if isinstance(design, Sampled):
        ranked = np.where(design.visits > 0, utilities, -np.inf)  # Recommend only what was tried.
    ends = np.cumsum(layout.sizes)[:-1]
    best = [int(row.argmax()) for row in np.split(ranked, ends)]
    # What was never tried must not outrank that recommendation either.
    rows = [np.minimum(row, row[i]) for row, i in zip(np.split(utilities, ends), best, strict=True)]
    top = restore(np.array([sum(row[i] for row, i in zip(rows, best, strict=True))]))
    tables = tuple(row.reshape(shape) for row, shape in zip(rows, layout.shapes, strict=True))
    return Fit(layout.action(best), float(top[0]), name, parameters, tables, layout, restore)
