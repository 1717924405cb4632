"""Steps of play as checked arrays, and the returns that discovery explains."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.documents import brief
from modfact.errors import ModfactError, check_int
from modfact.graphs import Agent

MAX_ACTIONS = 256
MAX_ALL_ACTIONS = 10_000
MAX_CELLS = 2**29
"""Steps times the actions of all agents."""


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Steps in the order in which they were played."""

    agents: dict[Agent, int | Sequence[str]]
    """Each agent's number of actions, or their names."""
    actions: NDArray[np.uint8]
    """[agents, steps]"""
    rewards: NDArray[np.float64]
    states: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Named columns [steps] of what was known before each step: numbers or labels."""
    ends: NDArray[np.bool_]
    """[steps] whether an episode ended with the step."""
    streams: int = 1
    """The steps are this many recordings of equal length, one after another."""
    randomised: bool = False
    """Whether the actions are known to be independent draws."""

    @property
    def counts(self) -> list[int]:
        return [n if isinstance(n, int) else len(n) for n in self.agents.values()]

    def returns(self, horizon: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The steps whose next `horizon` rewards are known, and their sum within the episode."""
        steps = np.arange(len(self.rewards))
        if horizon == 1:
            return steps, self.rewards
        length = len(steps) // self.streams
        # A recording that stops mid-episode hides what its last steps led to.
        whole = self.ends[length - 1 :: length][steps // length]
        steps = steps[whole | (steps % length + horizon <= length)]
        stops = np.append(np.flatnonzero(self.ends) + 1, len(self.ends))
        stops = np.minimum(steps + horizon, stops[np.searchsorted(stops, steps, side="right")])
        mean = self.rewards.mean()
        totals = np.append(0, np.cumsum(self.rewards - mean))
        return steps, totals[stops] - totals[steps] + mean * (stops - steps)

    def clock(self) -> NDArray[np.intp]:
        """[steps] how many steps of its episode came before each."""
        steps = np.arange(len(self.ends))
        first = np.roll(self.ends, 1) | (steps % (len(steps) // self.streams) == 0)
        return steps - np.maximum.accumulate(np.where(first, steps, 0))


def check_room(counts: Sequence[int], steps: int) -> None:
    """Refuse a problem that is too large, before anything is played or allocated."""
    check_int("For discovery, an agent's number of actions", max(counts), high=MAX_ACTIONS)
    check_int("For discovery, the actions of all agents together", sum(counts), 1, MAX_ALL_ACTIONS)
    check_int("With these agents, samples", steps, high=MAX_CELLS // sum(counts))


def from_arrays(
    actions: Any, rewards: Any, states: Any = None, episodes: Any = None, agents: Any = None
) -> Samples:
    """Checked samples from a user's arrays. `discover` describes them."""
    if actions is None or rewards is None:
        raise ModfactError("Logs need both actions [steps, agents] and rewards [steps].")
    if hasattr(actions, "keys"):
        shape, columns = _named_columns("actions", actions)
    else:
        table = _array("actions", actions)
        if table.ndim not in (2, 3):
            raise ModfactError(
                f"actions has shape {table.shape}, but must be [steps, agents] or "
                "[episodes, steps, agents]."
            )
        shape, columns = table.shape[:-1], dict(enumerate(np.moveaxis(table, -1, 0)))
    if not (columns and math.prod(shape)):
        raise ModfactError("The logs hold no actions.")
    if agents is not None:
        columns = _renamed(columns, agents)
    coded = {agent: _code_actions(agent, column.ravel()) for agent, column in columns.items()}
    team = _per_step("rewards", rewards, shape)
    if team.dtype.kind not in "fiub" or team.shape[1] not in (1, len(columns)):
        raise ModfactError("rewards must hold a number for each step, or for each step and agent.")
    ends = np.zeros(shape, dtype=bool)
    ends[..., -1] = len(shape) > 1 or episodes is not None
    ends = ends.ravel()
    if episodes is not None:
        labels = _per_step("episodes", episodes, shape)
        ends[:-1] |= (labels[1:] != labels[:-1]).any(axis=1)
    samples = Samples(
        agents={agent: choices for agent, (choices, _) in coded.items()},
        actions=np.array([codes for _, codes in coded.values()]),
        rewards=team.sum(axis=1, dtype=np.float64),
        states=_state_columns(states, shape),
        ends=ends,
    )
    check_room(samples.counts, len(ends))
    return samples


def _renamed(columns: dict[Any, NDArray[Any]], agents: Any) -> dict[Any, NDArray[Any]]:
    with suppress(TypeError, ValueError):
        if isinstance(agents, np.ndarray):
            agents = (agents.astype(str) if agents.dtype.kind == "S" else agents).tolist()
        if len(renamed := dict(zip(agents, columns.values(), strict=True))) == len(columns):
            return renamed
    raise ModfactError(f"agents must be {len(columns)} different names, got {brief(agents)}.")


def _array(name: str, given: Any) -> NDArray[Any]:
    try:
        array = np.asarray(given)
        array = np.array(array.tolist()) if array.dtype == object else array
    except ValueError, TypeError, RuntimeError:
        raise ModfactError(f"{name} must be an array with rows of equal length.") from None
    if array.dtype.kind not in "fiubUS":
        raise ModfactError(f"{name} must hold numbers or text, with none missing.")
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        place = np.argwhere(~finite)[0].tolist()
        raise ModfactError(f"{name}{place} is {array[tuple(place)]}, not a finite number.")
    return array


def _per_step(name: str, given: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """[steps, anything]"""
    array = _array(name, given)
    if array.shape[: len(shape)] != shape:
        raise ModfactError(f"{name} has shape {array.shape}, but the actions cover {shape} steps.")
    return array.reshape(math.prod(shape), -1)


def _named_columns(
    name: str, given: Mapping[Any, Any]
) -> tuple[tuple[int, ...], dict[Any, NDArray[Any]]]:
    columns = {key: _array(f"{name}[{key!r}]", column) for key, column in given.items()}
    shapes = {column.shape for column in columns.values()} or {(0,)}
    if len(shapes) > 1 or len(min(shapes)) not in (1, 2):
        raise ModfactError(f"The columns of {name} need one shape, [steps]: {brief(shapes)}.")
    return shapes.pop(), columns


def _state_columns(states: Any, shape: tuple[int, ...]) -> dict[str, NDArray[Any]]:
    if states is None:
        return {}
    columns: dict[str, NDArray[Any]] = {}
    for key, given in (states if hasattr(states, "keys") else {"state": states}).items():
        table = _per_step(str(key), given, shape).T
        columns |= {f"{key}[{i}]" if len(table) > 1 else str(key): c for i, c in enumerate(table)}
    return columns


def _code_actions(agent: Agent, column: NDArray[Any]) -> tuple[int | list[str], NDArray[np.uint8]]:
    """Indices stay as they are. Anything else names the actions, in sorted order."""
    if column.dtype.kind == "f" and (fractions := np.flatnonzero(column % 1)).size:
        raise ModfactError(
            f"Agent {brief(agent)} has the action {column[fractions[0]]}, but actions must be "
            "whole numbers or names. In a file, begin a state column's heading with 'state'."
        )
    if column.dtype.kind in "fiub" and column.min() >= 0 and column.max() < MAX_ACTIONS:
        return int(column.max()) + 1, column.astype(np.uint8)
    names, codes = np.unique(column, return_inverse=True)
    check_int(f"The number of actions of agent {brief(agent)}", len(names), high=MAX_ACTIONS)
    names = names.astype(np.int64) if column.dtype.kind == "f" else names
    return names.astype(str).tolist(), codes.astype(np.uint8)
