"""The network that all agents share."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from modfact.envs.protocol import Frame, Spec
from modfact.kernels.distinct import flat_index, merge_rows, pick
from modfact.kernels.gru import gru
from modfact.kernels.layers import network
from modfact.mixers.base import weights_of
from modfact.mixers.rows import AgentOutputs
from modfact.training.scaling import Standardiser

# Fewer rows than this cost less to evaluate than to merge.
_WORTH_MERGING = 400


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """Everything but the weights that a saved policy needs."""

    observation_size: int
    action_counts: tuple[int, ...]
    roles: tuple[int, ...]
    hidden: int
    recurrent: bool

    @classmethod
    def of(cls, spec: Spec, hidden: int, recurrent: bool, ids: bool) -> Architecture:
        given = range(len(spec.agents)) if ids or spec.roles is None else spec.roles
        # A role also fixes which actions exist.
        seen: dict[tuple[int, int], int] = {}
        roles = [
            seen.setdefault(key, len(seen)) for key in zip(given, spec.action_counts, strict=True)
        ]
        return cls(
            observation_size=spec.observation_size,
            action_counts=spec.action_counts,
            roles=tuple(roles),
            hidden=hidden,
            recurrent=recurrent,
        )


class Agents(nn.Module):
    """Observation and role to utilities, through two hidden layers of which one may be a GRU.

    Build one for each of `seeds` and `stack` them, which gives every weight a leading axis.
    """

    roles: Tensor
    exists: Tensor

    def __init__(self, architecture: Architecture, seeds: int = 1) -> None:
        super().__init__()
        self.architecture = architecture
        hidden, counts = architecture.hidden, torch.tensor(architecture.action_counts)
        self.actions = max(architecture.action_counts)
        self.padded = min(architecture.action_counts) < self.actions
        roles = torch.tensor(architecture.roles)
        exists = torch.arange(self.actions) < counts[:, None]
        self.register_buffer("roles", roles, persistent=False)
        self.register_buffer("exists", exists, persistent=False)

        self.standardise = Standardiser(architecture.observation_size, seeds)
        self.observed = nn.Linear(architecture.observation_size, hidden)
        self.role = _lookup(int(roles.max()) + 1, hidden, architecture.observation_size)
        if architecture.recurrent:
            self.last_action = _lookup(self.actions + 1, hidden, architecture.observation_size)
            self.memory = nn.Linear(hidden, 3 * hidden)
        self.middle = nn.Linear(hidden, 3 * hidden if architecture.recurrent else hidden)
        self.utilities = nn.Linear(hidden, self.actions)

    def read(self, frame: Frame, last_actions: Tensor | None, merge: bool) -> Inputs:
        """Prepare frames [seeds, time, batch, agents, ...] for this network and its target copy.

        `last_actions` [seeds, time, batch, agents], for a GRU, is -1 at an episode's start.
        """
        shape = frame.observations.shape[:-1]
        observations = frame.observations.flatten(1, 3)
        available = None if frame.available is None else frame.available.flatten(1, 3)
        if available is None and self.padded:
            available = self.exists.expand(*shape, -1).flatten(1, 3)
        last = None if last_actions is None else (last_actions + 1).flatten(1)
        rows, merged = observations.shape[1], None
        if merge and rows >= _WORTH_MERGING and not observations.is_floating_point():
            roles = self.roles.expand(shape).flatten(1)
            if last is None:
                merged = merge_rows(roles, [observations, available], rows)
            else:
                merged = merge_rows(last.add(roles, alpha=self.actions + 1), [observations], rows)
        if merged is None:
            return Inputs(shape, self.standardise(observations), last, available)
        first, numbers = merged
        if last is not None:
            last = last.gather(1, first)
        elif available is not None:
            available = pick(available, first)
        observations = self.standardise(pick(observations, first))
        index = flat_index(numbers, first.shape[1]).view(shape)
        return Inputs(shape, observations, last, available, roles.gather(1, first), index)

    def forward(self, inputs: Inputs, memory: Tensor | None = None) -> AgentOutputs:
        """One entry for each of `inputs.outputs_index`. `memory` is the GRU's state so far."""
        features = self.encode(inputs.observations, inputs.roles, inputs.last_actions)
        if inputs.last_actions is not None:
            index = inputs.every_row if inputs.index is None else inputs.index
            features = self.remember(features, index.transpose(0, 1).flatten(1), memory)
        return self.outputs(features, inputs.available)

    def encode(
        self, observations: Tensor, roles: Tensor | None, last_actions: Tensor | None
    ) -> Tensor:
        """[seeds, entries, width] all that needs no memory: features, or a GRU's input gates."""
        # A role's lookup is a bias: for each entry, or for each agent of the teams in turn.
        bias = self.role.weight.index_select(1, self.roles) if roles is None else self.role(roles)
        bias = bias + self.observed.bias
        if last_actions is not None:
            last = self.last_action(last_actions).unflatten(1, (-1, bias.shape[1]))
            bias = last.add_(bias[:, None]).flatten(1, 2)
        parameters = [self.observed.weight, bias, *weights_of([self.middle])]
        return network(observations, parameters, rectify=last_actions is None)

    def remember(self, gates: Tensor, index: Tensor, memory: Tensor | None) -> Tensor:
        """[seeds, time * rows, hidden] features, for `index` [time, seeds * rows] into `gates`."""
        own = self.memory.weight, self.memory.bias
        return gru(gates.flatten(0, 1), index, memory, *own).flatten(1, 2)

    def outputs(self, features: Tensor, available: Tensor | None) -> AgentOutputs:
        return AgentOutputs(self.utilities(features), features, available)


@dataclass(frozen=True)
class Inputs:
    """The rows of some frames, or only the different ones. Tensors are [seeds, entries, ...]."""

    shape: torch.Size
    """[seeds, time, batch, agents]"""
    observations: Tensor
    last_actions: Tensor | None
    available: Tensor | None
    """One row for each output."""
    roles: Tensor | None = None
    index: Tensor | None = None
    """`shape`: each agent's place among all seeds' entries. None, like `roles`, if not merged."""

    @property
    def shares_outputs(self) -> bool:
        """Equal inputs give equal outputs only where there is no memory."""
        return self.index is not None and self.last_actions is None

    @property
    def every_row(self) -> Tensor:
        return torch.arange(self.shape.numel(), device=self.observations.device).view(self.shape)

    @property
    def outputs_index(self) -> Tensor:
        """`shape`: each agent's place among all seeds' outputs."""
        return self.every_row if self.index is None or not self.shares_outputs else self.index


def _lookup(entries: int, width: int, inputs: int) -> nn.Embedding:
    """A lookup that starts like the columns of a linear layer on one-hot inputs."""
    table = nn.Embedding(entries, width)
    bound = 1 / math.sqrt(inputs + entries)
    nn.init.uniform_(table.weight, -bound, bound)
    return table
