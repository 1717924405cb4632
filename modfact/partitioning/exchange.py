"""Quick lower bounds on distance, which spare the exact search most of its programmes."""

import math
from functools import cache
from itertools import combinations, islice

import numpy as np

from modfact.graphs import Hypergraph
from modfact.partitioning.terms import Floats, Ints

_MOST_ENTRIES = 2**20
_STARTS, _ROUNDS = 24, 3
_MOST_SPLITS = 31


class ExchangeBounds:
    """Bounds for one small graph with a single state.

    Two joint actions that exchange the parts played by some subteams keep the same total under
    any sum over subteams. A quarter of the change in their true total is thus a lower bound.
    """

    def __init__(self, graph: Hypergraph) -> None:
        # Leaving actions out keeps a lower bound valid.
        self.counts = list(graph.action_counts)
        while math.prod(self.counts) > _MOST_ENTRIES:
            self.counts[int(np.argmax(self.counts))] -= 1
        actions = np.indices(self.counts, sparse=True)
        total = np.zeros(self.counts)
        self.rounding = 0.0
        for edge in graph.edges:
            table = edge.tables[0] - edge.tables[0].flat[0]
            total += table[tuple(actions[i] for i in edge.indices)]
            self.rounding += 4 * np.finfo(float).eps * np.abs(table).max()
        self.payoffs = total.ravel()
        self.strides = np.array(total.strides) // total.itemsize
        self.work = 1e-4 + 3e-9 * total.size * len(graph.edges)
        self._of_split = cache(self._search)

    def exceeds(self, labels: Ints, floor: float, allowance: float = math.inf) -> bool:
        """Whether the distance of labels [agents] is shown to be at least `floor`.

        It gives up once `work` passes `allowance`.
        """
        teams = np.bincount(labels, 2.0 ** np.arange(len(labels))).astype(int).tolist()
        sides = (sum(c) for n in range(1, len(teams)) for c in combinations(teams[1:], n))
        for side in islice(sides, _MOST_SPLITS):
            if self.work > allowance:
                break
            if self._of_split(side) - self.rounding >= floor:
                return True
        return False

    def _search(self, side: int) -> float:
        """The best exchange found between the agents in the bit mask `side` and the rest."""
        rows, columns = self._offsets(side), self._offsets(~side)
        first, second = rows[np.random.default_rng(0).integers(len(rows), size=(2, _STARTS, 1))]
        for _ in range(2 * _ROUNDS):
            # Given two rows the best two columns are plain to see, and then the other way round.
            gaps: Floats = self.payoffs[first + columns] - self.payoffs[second + columns]
            first, second = columns[gaps.argmax(1), None], columns[gaps.argmin(1), None]
            rows, columns = columns, rows
        self.work += 2e-4 + 5e-7 * (len(rows) + len(columns))
        return float(np.ptp(gaps, axis=1).max()) / 4

    def _offsets(self, side: int) -> Ints:
        """Where in `payoffs` each joint action of the agents in `side` leads."""
        offsets = np.zeros(1, dtype=np.int64)
        for agent, count in enumerate(self.counts):
            if side >> agent & 1:
                offsets = np.add.outer(offsets, self.strides[agent] * np.arange(count)).ravel()
        return offsets
