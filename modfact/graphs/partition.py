"""A split of the agents into disjoint subteams."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.documents import brief
from modfact.errors import ModfactError, unknown
from modfact.graphs.hypergraph import Agent


@dataclass(frozen=True, init=False)
class Partition:
    """Disjoint, non-empty subteams.

    >>> Partition([["a", "c"], ["b"]]).labels(["a", "b", "c"]).tolist()
    [0, 1, 0]
    """

    subteams: tuple[tuple[Agent, ...], ...]

    def __init__(self, subteams: Iterable[Iterable[Agent]]) -> None:
        groups = tuple(_listed(subteam, "A subteam") for subteam in _listed(subteams, "Subteams"))
        owner: dict[Agent, int] = {}
        for number, subteam in enumerate(groups):
            if not subteam:
                raise ModfactError(f"Subteam {number} is empty. Remove it, or give it an agent.")
            for agent in subteam:
                try:
                    repeated = agent in owner
                except TypeError:
                    raise ModfactError(
                        f"Subteam {number} holds {brief(agent)}, which cannot name an agent."
                    ) from None
                if repeated:
                    first = owner[agent]
                    where = f"subteams {first} and" if first < number else "twice in subteam"
                    raise ModfactError(
                        f"Agent {brief(agent)} appears {'in ' * (first < number)}{where} {number}, "
                        "but each agent belongs to exactly one subteam. Remove one of the two."
                    )
                owner[agent] = number
        object.__setattr__(self, "subteams", groups)

    def __iter__(self) -> Iterator[tuple[Agent, ...]]:
        return iter(self.subteams)

    def __len__(self) -> int:
        return len(self.subteams)

    def labels(self, agents: Sequence[Agent]) -> NDArray[np.int64]:
        """Each agent's subteam, as [agents]. The partition must hold exactly these agents."""
        owner = {agent: i for i, subteam in enumerate(self.subteams) for agent in subteam}
        labels = [owner.pop(agent, -1) for agent in agents]
        if owner:
            raise unknown("agent", next(iter(owner)), agents)
        if missing := [agent for agent, label in zip(agents, labels, strict=True) if label < 0]:
            raise ModfactError(
                f"The subteams leave out {len(missing)} of the agents: {brief(missing)}. "
                "Put each in a subteam, even if alone."
            )
        return np.array(labels, dtype=np.int64)


def _listed(items: Any, what: str) -> tuple[Any, ...]:
    if type(items) in (list, tuple):
        return tuple(items)
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise ModfactError(f"{what} must be a list, as in [['a', 'b'], ['c']]; got {brief(items)}.")
    # A set's own order changes from one process to the next.
    return tuple(sorted(items, key=repr) if isinstance(items, set | frozenset) else items)


def as_partition(
    subteams: Partition | Iterable[Iterable[Agent]], agents: Sequence[Agent]
) -> Partition:
    """`subteams` as a Partition, checked to hold each of `agents` exactly once."""
    partition = subteams if isinstance(subteams, Partition) else Partition(subteams)
    partition.labels(agents)
    return partition
