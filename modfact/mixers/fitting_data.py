"""A table or samples, checked and arranged by subteam."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modfact.documents import brief
from modfact.errors import ModfactError, check_int
from modfact.graphs import Agent, as_partition
from modfact.mixers.fitting_sums import Complete, Design, Floats, Ints, Sampled

MOST_ENTRIES = 2**24


class Layout:
    """Where each agent's action stands within its subteam's joint action."""

    def __init__(self, counts: Sequence[int], teams: Sequence[Sequence[int]]) -> None:
        self.counts, self.teams = tuple(counts), teams
        self.order = [agent for team in teams for agent in team]
        self.shapes = [tuple(counts[agent] for agent in team) for team in teams]
        self.sizes = [math.prod(shape) for shape in self.shapes]
        if sum(self.sizes) > MOST_ENTRIES:
            raise ModfactError(
                f"The subteams have over {MOST_ENTRIES:,} joint actions between them. "
                "Use smaller subteams."
            )

    def check_table(self, advice: str) -> None:
        if math.prod(self.counts) > MOST_ENTRIES:
            raise ModfactError(f"The table would have over {MOST_ENTRIES:,} entries. {advice}")

    def as_table(self, cells: Floats) -> Floats:
        """Values [cells], ordered by subteam, with one axis for each agent."""
        return cells.reshape([self.counts[i] for i in self.order]).transpose(np.argsort(self.order))

    def choices(self, actions: ArrayLike) -> Ints:
        """[subteams, samples] each subteam's joint action in actions [samples, agents]."""
        played = _indices(actions)
        if played.shape[1] != len(self.counts):
            raise ModfactError(
                f"actions has {played.shape[1]} columns, but there are {len(self.counts)} agents."
            )
        for sample, agent in np.argwhere(played >= self.counts)[:1]:
            raise ModfactError(
                f"actions[{sample}, {agent}] is {played[sample, agent]}, but that agent's "
                f"actions run from 0 to {self.counts[agent] - 1}."
            )
        teams = zip(self.teams, self.shapes, strict=True)
        return np.array([np.ravel_multi_index(tuple(played.T[team]), s) for team, s in teams])

    def action(self, choices: Sequence[int]) -> tuple[int, ...]:
        """Each agent's action, from each subteam's joint action."""
        pairs = zip(choices, self.shapes, strict=True)
        actions = np.concatenate([np.unravel_index(choice, shape) for choice, shape in pairs])
        return tuple(actions[np.argsort(self.order)].tolist())


@dataclass(frozen=True)
class Observed:
    """The mean payoff [cells] of each joint action that is known."""

    layout: Layout
    design: Design
    payoffs: Floats


def observe(
    payoffs: ArrayLike,
    actions: ArrayLike | None,
    action_counts: Sequence[int] | None,
    subteams: Iterable[Iterable[Agent]] | None,
    agents: Sequence[Agent] | None,
) -> Observed:
    """Check the arguments of `fit_payoff` that hold its data."""
    values = _numbers("payoffs", payoffs)
    if actions is None:
        if action_counts is not None:
            raise ModfactError("action_counts is for samples, so it needs actions too.")
        layout = Layout(values.shape, _teams(values.ndim, subteams, agents))
        layout.check_table("Fit a sample of its entries.")
        return Observed(layout, Complete(layout.sizes), values.transpose(layout.order).ravel())
    played = _indices(actions)
    if values.shape != played.shape[:1]:
        raise ModfactError(
            f"actions has {len(played):,} rows, so payoffs must be {len(played):,} rewards; "
            f"its shape is {values.shape}."
        )
    given = played.max(axis=0) + 1 if action_counts is None else np.ravel(action_counts)
    counts = [check_int("Each of action_counts", count) for count in given.tolist()]
    layout = Layout(counts, _teams(len(counts), subteams, agents))
    choices = layout.choices(played)
    order = np.lexsort(choices[::-1])
    choices = choices[:, order]
    new = np.r_[True, (choices[:, 1:] != choices[:, :-1]).any(axis=0)]
    cell = np.cumsum(new) - 1
    totals = np.bincount(cell, values[order] / np.bincount(cell)[cell])
    means: Floats = np.clip(totals, values.min(), values.max())  # Rounding must not overflow.
    complete = len(means) == math.prod(counts)
    design = Complete(layout.sizes) if complete else Sampled(layout.sizes, choices[:, new])
    return Observed(layout, design, means)


def _teams(
    count: int, subteams: Iterable[Iterable[Agent]] | None, agents: Sequence[Agent] | None
) -> list[list[int]]:
    position = {agent: i for i, agent in enumerate(range(count) if agents is None else agents)}
    if list(position.values()) != list(range(count)):
        raise ModfactError(f"agents must be {count} different names; got {brief(agents)}.")
    if subteams is None:
        return [[i] for i in range(count)]
    return [[position[agent] for agent in team] for team in as_partition(subteams, list(position))]


def _numbers(name: str, data: Any) -> Floats:
    try:
        array = np.asarray(data)
        array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind")
    except TypeError, ValueError, OverflowError:
        raise ModfactError(
            f"{name} must be real numbers, in rows of equal length; got {brief(data)}."
        ) from None
    if not array.ndim or not array.size:
        raise ModfactError(f"{name} must be an array with some entries; got {brief(data)}.")
    for where in np.argwhere(~np.isfinite(array))[:1].tolist():
        raise ModfactError(f"{name}{where} is {array[tuple(where)]}, but must be finite.")
    return array


def _indices(actions: Any) -> Ints:
    array = _numbers("actions", actions)
    if array.ndim != 2:
        raise ModfactError(f"actions must be [samples, agents]; its shape is {array.shape}.")
    for where in np.argwhere((array < 0) | (array > MOST_ENTRIES) | (array % 1 > 0))[:1].tolist():
        raise ModfactError(f"actions{where} is {array[tuple(where)]:g}, which is no action index.")
    return array.astype(np.int64)
