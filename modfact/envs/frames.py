"""Collecting PettingZoo's dictionaries into frames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.actions import MASK, Actions, find_mask
from modfact.envs.features import NUMERIC, Features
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
        self.binary = all(kind.binary for kind in kinds)
        self.counts = tuple(each.count for each in actions)
        self.exists = np.arange(max(self.counts)) < np.array(self.counts)[:, None]
        self.alike = len(kinds) == 1 and features[0].is_array
        """Whether all agents' observations stack into rows as they are."""
        self.takes_indices = all(each.is_index for each in actions)

    def decode(self, indices: Sequence[int], present: Mapping[Agent, int]) -> dict[Agent, Any]:
        """The actions of the `present` agents, who are given in order with their positions."""
        if self.takes_indices and len(present) == len(indices):
            return dict(zip(present, indices))  # noqa: B905 (strict= doubles the cost)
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
        self._was_masked = [False] * rows
        self._flags: list[Any] | None = None
        """`available` and `alive` as tensors, until either changes."""
        # Making a view costs as much as filling it, so they are made once.
        self._rows, self._state_rows = list(self.observations), list(self.state)
        self._agent_rows = [list(row) for row in self._rows]

    def keep(self, row: int, present: Mapping[Agent, int]) -> None:
        """Say who is in the episode. The others' observations become zeros."""
        self.alive[row], self._flags = False, None
        self.alive[row, list(present.values())] = True
        if len(present) < len(self.team.agents):
            self.observations[row, ~self.alive[row]] = 0

    def write(
        self, row: int, present: Mapping[Agent, int], observations: Any, infos: Any
    ) -> list[Agent]:
        """Store what the `present` agents see. Returns those whose masks allow no action.

        Those get every action, so that no maximum is ever taken over nothing.
        """
        team = self.team
        stuck: list[Agent] = []
        if self._was_masked[row]:
            self.available[row], self._was_masked[row] = team.exists, False
            self._flags = None
        if team.alike and self._stack(row, present, observations, infos):
            return stuck
        rows = self._agent_rows[row]
        for agent, i in present.items():
            if agent not in observations:
                raise ModfactError(f"Agent {agent!r} is in the episode, but has no observation")
            observation = observations[agent]
            try:
                team.features[i].write(observation, rows[i])
            except ModfactError as error:
                raise ModfactError(f"Agent {agent!r} got an observation that {error}") from None
            mask = find_mask(observation, infos.get(agent))
            if mask is not None and not self._write_mask(row, i, mask):
                stuck.append(agent)
        return stuck

    def write_state(self, row: int, state: Any) -> None:
        assert self.state_features is not None
        try:
            self.state_features.write(state, self._state_rows[row])
        except ModfactError as error:
            raise ModfactError(f"The state {error}") from None

    def frame(self, device: torch.device = _CPU) -> Frame:
        """A copy of everything. Raises `BadValue` if its types cannot hold some number."""
        observations, state = self._stored(self.observations, self.team), None
        if self.state_features:
            state = self._stored(self.state, self.state_features)
        if self._flags is None:
            self._flags = as_tensors((self.available.copy(), self.alive.copy()), device)
        return Frame(*as_tensors((observations, state), device), *self._flags)

    def _stack(self, row: int, present: Mapping[Agent, int], observations: Any, infos: Any) -> bool:
        try:
            if infos and any(map(_has_mask, filter(None, infos.values()))):
                return False
            return self.write_arrays(row, [*map(observations.__getitem__, present)])
        except KeyError, TypeError, ValueError:
            return False

    def write_arrays(self, row: int, values: Sequence[Any]) -> bool:
        """Write all agents of an `alike` team, unless any is masked, missing or out of shape."""
        out = self._rows[row]
        try:
            stacked = np.array(values)
            if len(stacked) != len(out) or stacked.size != out.size:
                return False
        except TypeError, ValueError, RuntimeError:
            return False
        if stacked.dtype.kind not in NUMERIC or self._was_masked[row]:
            return False
        out[...] = stacked if stacked.ndim == 2 else stacked.reshape(out.shape)
        return True

    def _write_mask(self, row: int, index: int, mask: Any) -> bool:
        """Store a mask, and say whether it allows anything."""
        try:
            legal = self.team.actions[index].legal(mask)
        except ModfactError as error:
            raise ModfactError(f"Agent {self.team.agents[index]!r} {error}") from None
        if any(legal):
            self.available[row, index, : len(legal)], self._was_masked[row] = legal, True
            self._flags = None
        return any(legal)

    def _stored(self, values: NDArray[np.float32], kind: Team | Features) -> NDArray[Any]:
        stored: NDArray[Any]
        if kind.binary:
            stored = (values == 1).view(np.uint8)
            good = stored == values
        elif kind.dtype == torch.uint8:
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
