"""Collecting PettingZoo's dictionaries into frames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.actions import MASK, Actions, find_mask
from modfact.envs.features import Features
from modfact.envs.protocol import Frame
from modfact.errors import ModfactError
from modfact.graphs import Agent

_CPU = torch.device("cpu")


class Team:
    """Each agent's id, and how to read its observations and write its actions."""

    def __init__(
        self, agents: Sequence[Agent], features: Sequence[Features], actions: Sequence[Actions]
    ) -> None:
        self.agents, self.features, self.actions = tuple(agents), features, actions
        kinds = set(features)
        self.width = max(1, *(kind.width for kind in kinds))
        small = all(kind.dtype == torch.uint8 for kind in kinds)
        self.dtype = torch.uint8 if small else torch.float32
        self.counts = tuple(each.count for each in actions)
        self.exists = np.arange(max(self.counts)) < np.array(self.counts)[:, None]
        self.alike = len(kinds) == 1 and features[0].is_array
        """Whether all agents' observations stack into rows as they are."""
        self.takes_indices = all(each.is_index for each in actions)

    def decode(self, indices: Sequence[int], present: Mapping[Agent, int]) -> dict[Agent, Any]:
        """The actions of the `present` agents, who are given with their positions."""
        if self.takes_indices:
            return {agent: indices[i] for agent, i in present.items()}
        return {agent: self.actions[i].decode(indices[i]) for agent, i in present.items()}


class Frames:
    """What each of `rows` environments last showed."""

    def __init__(self, team: Team, rows: int, state: Features | None = None) -> None:
        self.team, self.state_features = team, state
        # Everything arrives as floats, so that a value that uint8 cannot hold is noticed.
        self.observations = np.zeros((rows, len(team.agents), team.width), np.float32)
        self.state = np.zeros((rows, state.width if state else 0), np.float32)
        self.available = np.repeat(team.exists[None], rows, 0)
        self.alive = np.ones((rows, len(team.agents)), bool)
        self._rows, self._was_masked = list(self.observations), [False] * rows

    def keep(self, row: int, present: Mapping[Agent, int]) -> None:
        """Say who is in the episode. The others' observations become zeros."""
        self.alive[row] = False
        self.alive[row, list(present.values())] = True
        if len(present) < len(self.team.agents):
            self.observations[row, ~self.alive[row]] = 0

    def write(
        self, row: int, present: Mapping[Agent, int], observations: Any, infos: Any
    ) -> list[Agent]:
        """Store what the `present` agents see. Returns those whose masks allow no action.

        Those get every action, so that no maximum is ever taken over nothing.
        """
        team, stuck = self.team, []
        if self._was_masked[row]:
            self.available[row], self._was_masked[row] = team.exists, False
        stacked = team.alike and self._stack(row, present, observations)
        if stacked and not (infos and any(map(_has_mask, infos.values()))):
            return []
        for agent, i in present.items():
            try:
                if agent not in observations:
                    raise ModfactError("is in the episode, but has no observation")
                if not stacked:
                    self._write_one(row, i, observations[agent])
                mask = find_mask(observations[agent], infos.get(agent))
                legal = None if mask is None else team.actions[i].legal(mask)
            except ModfactError as error:
                raise ModfactError(f"Agent {agent!r} {error}") from None
            if legal is not None and legal.any():
                self.available[row, i, : len(legal)], self._was_masked[row] = legal, True
            elif legal is not None:
                stuck.append(agent)
        return stuck

    def write_state(self, row: int, state: Any) -> None:
        assert self.state_features is not None
        try:
            self.state_features.write(state, self.state[row])
        except ModfactError as error:
            raise ModfactError(f"The state {error}") from None

    def frame(self, device: torch.device = _CPU) -> Frame:
        """A copy of everything. Raises `BadValue` if its types cannot hold some number."""
        observations, state = self._stored(self.observations, self.team.dtype), None
        if self.state_features:
            state = self._stored(self.state, self.state_features.dtype)
        parts = (observations, state, self.available.copy(), self.alive.copy())
        return Frame(*as_tensors(parts, device))

    def _stack(self, row: int, present: Mapping[Agent, int], observations: Any) -> bool:
        """Write all agents in one call, where nothing is missing or out of shape."""
        out = self._rows[row]
        try:
            stacked = np.array([observations[agent] for agent in present])
        except (KeyError, TypeError, ValueError, RuntimeError):
            return False
        if len(stacked) != len(out) or stacked.size != out.size:
            return False
        if stacked.dtype.kind not in "fiub":
            return False
        out[...] = stacked if stacked.ndim == 2 else stacked.reshape(out.shape)
        return True

    def _write_one(self, row: int, index: int, observation: Any) -> None:
        try:
            self.team.features[index].write(observation, self.observations[row, index])
        except ModfactError as error:
            raise ModfactError(f"got an observation that {error}") from None

    def _stored(self, values: NDArray[np.float32], dtype: torch.dtype) -> NDArray[Any]:
        stored: NDArray[Any]
        if dtype == torch.uint8:
            with np.errstate(invalid="ignore"):
                stored = values.astype(np.uint8)
            good = stored == values
        else:
            stored, good = values.copy(), np.isfinite(values)
        if np.count_nonzero(good) == good.size:
            return stored
        place = tuple(np.argwhere(~good)[0].tolist())
        name = "The state"
        if values is self.observations:
            name = f"The observation of agent {self.team.agents[place[1]]!r}"
        if not np.isfinite(values[place]):
            raise BadValue(f"{name} is not finite: column {place[-1]} is {values[place]}", place[0])
        raise BadValue(
            f"{name} is outside the whole numbers that its space declares, in column {place[-1]}",
            place[0],
        )


class BadValue(ModfactError):
    """A number that cannot be stored, in the environment of this `row`."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def as_tensors(arrays: Iterable[NDArray[Any] | None], device: torch.device) -> list[Any]:
    tensors = [each if each is None else torch.from_numpy(each) for each in arrays]
    return tensors if device == _CPU else [t if t is None else t.to(device) for t in tensors]


def _has_mask(info: Any) -> bool:
    return isinstance(info, dict) and MASK in info
