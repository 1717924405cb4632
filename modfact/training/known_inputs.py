"""What the agents' network makes of each input that an actor has met, kept between updates."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from modfact.envs.protocol import Spec
from modfact.kernels.distinct import KnownRows, Numbers, flat_index
from modfact.kernels.floats import Floats, as_floats
from modfact.kernels.gru import remember_one
from modfact.kernels.sparse import Layer
from modfact.mixers.base import weights_of
from modfact.training.agents import Agents

# So few rows take about as long to evaluate as one.
_FEW_ROWS = 256


class KnownInputs:
    """Turns acting into a lookup while there are no more different inputs than one step has."""

    def __init__(self, agents: Agents, spec: Spec, seeds: int, envs: int) -> None:
        self.agents, self.seeds, self.recurrent = agents, seeds, agents.architecture.recurrent
        # A row's group is its role and last action, of which there is one more: none.
        self.stride = agents.actions + 1
        self.groups = agents.roles.repeat(seeds * envs, 1).numpy() * self.stride + 1
        limit = max(envs * len(agents.roles), _FEW_ROWS)
        size, dtype = spec.observation_size, spec.observation_dtype
        self.rows = KnownRows(limit, self.groups.size, size, dtype)
        self.results: NDArray[Any] | None = None
        """[seeds, known rows] greedy actions, or a GRU's input gates for each of them.

        Set it to None when the weights change.
        """
        self.parameters: list[Floats] = []
        """Those of a GRU and of the layer after it, as of `results`."""

    @staticmethod
    def suits(agents: Agents, spec: Spec) -> bool:
        discrete = not spec.observation_dtype.is_floating_point
        single = agents.utilities.weight.dtype == torch.float32
        return discrete and single and agents.roles.is_cpu and not (spec.masked or agents.padded)

    def greedy(self, observations: Tensor, last_actions: Tensor, memory: Tensor) -> Numbers | None:
        """Each agent's action, and a GRU's `memory` moved on; None once too many inputs differ."""
        groups = self.groups + last_actions.numpy() if self.recurrent else self.groups
        numbers = self.rows.number(groups, observations.numpy())
        if numbers is None:
            return None
        count = len(self.rows)
        if self.results is None or self.results.shape[1] != count:
            self.results = self._evaluate(count).numpy()
        if self.seeds > 1:
            numbers = (
                flat_index(torch.from_numpy(numbers).view(self.seeds, -1), count).numpy().ravel()
            )
        if not self.recurrent:
            return self.results.take(numbers)
        state, (own_weight, own_bias, weight, bias) = memory.numpy(), self.parameters
        remember_one(self.results, numbers, state, own_weight, own_bias)
        return Layer(state, weight, bias, rectify=False).out.argmax(-1)

    @torch.inference_mode()
    def _evaluate(self, count: int) -> Tensor:
        agents, groups = self.agents, self.rows.groups[:, :count].expand(self.seeds, -1)
        observations = agents.standardise(self.rows.table[:, :count])
        last_actions = groups % self.stride if self.recurrent else None
        encoded = agents.encode(observations, groups // self.stride, last_actions)
        if not self.recurrent:
            return agents.outputs(encoded, None).greedy
        self.parameters = list(map(as_floats, weights_of([agents.memory, agents.utilities])))
        return encoded
