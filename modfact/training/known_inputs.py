"""What the agents' network makes of each input that an actor has met, kept between updates."""

from torch import Tensor

from modfact.envs.protocol import Spec
from modfact.training.agents import Agents
from modfact.training.distinct import KnownRows, flat_index

# So few rows take about as long to evaluate as one.
_FEW_ROWS = 256


class KnownInputs:
    """Turns acting into a lookup while there are no more different inputs than one step has."""

    def __init__(self, agents: Agents, spec: Spec, seeds: int, envs: int) -> None:
        self.agents, self.seeds, self.recurrent = agents, seeds, agents.architecture.recurrent
        # A row's group is its role and last action, of which there is one more: none.
        self.stride = agents.actions + 1
        self.groups = agents.roles.repeat(seeds * envs, 1) * self.stride + 1
        limit = max(envs * len(agents.roles), _FEW_ROWS)
        size, dtype = spec.observation_size, spec.observation_dtype
        self.rows = KnownRows(limit, self.groups.numel(), size, dtype)
        self.results: Tensor | None = None
        """[seeds, known rows, ...]. Set it to None when the weights change."""

    @staticmethod
    def suits(agents: Agents, spec: Spec) -> bool:
        discrete = not spec.observation_dtype.is_floating_point
        return discrete and agents.roles.is_cpu and not (spec.masked or agents.padded)

    def find(self, observations: Tensor, last_actions: Tensor) -> tuple[Tensor, Tensor] | None:
        """A table, and the place [batch * agents] of each input among all seeds' entries of it.

        The table is [seeds, entries] greedy actions, or a GRU's [seeds, entries, input gates].
        """
        groups = self.groups + last_actions if self.recurrent else self.groups
        numbers = self.rows.number(groups, observations)
        if numbers is None:
            return None
        count = int(self.rows.count)
        if self.results is None or self.results.shape[1] != count:
            self.results = self._evaluate(count)
        if self.seeds > 1:
            numbers = flat_index(numbers.view(self.seeds, -1), count).flatten()
        return self.results, numbers

    def _evaluate(self, count: int) -> Tensor:
        agents, groups = self.agents, self.rows.groups[:, :count].expand(self.seeds, -1)
        observations = agents.standardise(self.rows.table[:, :count])
        last_actions = groups % self.stride if self.recurrent else None
        encoded = agents.encode(observations, groups // self.stride, last_actions)
        return encoded if self.recurrent else agents.outputs(encoded, None).greedy
