"""Who must coordinate with whom, and for what payoff."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modfact.errors import ModfactError, check_float, check_int, unknown

Agent = Hashable


@dataclass(frozen=True, slots=True, eq=False)
class Edge:
    """A hyperedge: agents whose actions earn something together."""

    agents: tuple[Agent, ...]
    indices: tuple[int, ...]
    """Where each of `agents` stands in the graph's `agents`."""
    payoff: NDArray[np.float64] | None
    """Read-only; one axis per agent, after an optional leading axis of states."""
    weight: float | None
    """The cost of cutting this hyperedge, where stated; 1 if there is no payoff either."""
    name: str | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    """Plain data that travels with the hyperedge, such as an estimate's uncertainty."""

    @property
    def tables(self) -> NDArray[np.float64]:
        """The payoff as [states or 1, *actions]."""
        if self.payoff is None:
            raise ModfactError(f"Hyperedge {list(self.agents)} has no payoff.")
        return self.payoff if self.payoff.ndim > len(self.agents) else self.payoff[None]


class Hypergraph:
    """Agents with discrete actions, and the hyperedges whose payoffs add up to the team's."""

    def __init__(self, agents: Mapping[Any, int | Sequence[str]]) -> None:
        self.agents: tuple[Agent, ...] = tuple(agents)
        self.index: dict[Agent, int] = {agent: i for i, agent in enumerate(self.agents)}
        self.action_names: dict[Agent, tuple[str, ...]] = {
            agent: tuple(names) for agent, names in agents.items() if isinstance(names, Sequence)
        }
        self.action_counts: tuple[int, ...] = tuple(
            len(n) if isinstance(n, Sequence) else check_int(f"Actions of agent {agent!r}", n)
            for agent, n in agents.items()
        )
        self.edges: list[Edge] = []
        self.states = 1
        """The length of the state axis, in the payoffs that have one."""
        self.estimated = False
        """Whether the payoffs are estimates, so that a distance is no certificate."""
        self.metadata: dict[str, Any] = {}

    def add_edge(
        self,
        agents: Iterable[Agent],
        payoff: ArrayLike | None = None,
        weight: float | None = None,
        *,
        name: str | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Edge:
        """Add a hyperedge. The payoff's axes follow `agents`, after an optional state axis."""
        members = tuple(agents)
        for agent in members:
            if agent not in self.index:
                raise unknown("agent", agent, self.agents)
        indices = tuple(self.index[agent] for agent in members)
        table = None
        if payoff is not None:
            table = np.array(payoff, dtype=np.float64)
            table.flags.writeable = False
            if table.ndim > len(members):
                self.states = max(self.states, len(table))
        if weight is not None:
            weight = check_float("weight", weight, low=0)
        elif table is None:
            weight = 1.0
        edge = Edge(members, indices, table, weight, name, dict(attrs or {}))
        self.edges.append(edge)
        return edge
