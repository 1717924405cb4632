"""A split of the agents into disjoint subteams."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modfact.graphs.hypergraph import Agent


@dataclass(frozen=True, init=False)
class Partition:
    """Disjoint, non-empty subteams."""

    subteams: tuple[tuple[Agent, ...], ...]

    def __init__(self, subteams: Iterable[Iterable[Agent]]) -> None:
        object.__setattr__(self, "subteams", tuple(tuple(subteam) for subteam in subteams))

    def labels(self, agents: Sequence[Agent]) -> NDArray[np.int64]:
        """Each agent's subteam, as [agents]. The partition must hold exactly these agents."""
        owner = {agent: i for i, subteam in enumerate(self.subteams) for agent in subteam}
        return np.array([owner[agent] for agent in agents], dtype=np.int64)


def as_partition(
    subteams: Partition | Iterable[Iterable[Agent]], agents: Sequence[Agent]
) -> Partition:
    """`subteams` as a Partition, checked to hold each of `agents` exactly once."""
    partition = subteams if isinstance(subteams, Partition) else Partition(subteams)
    partition.labels(agents)
    return partition
