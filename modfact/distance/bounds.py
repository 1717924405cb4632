"""Spending a work budget on the bounds that matter.

Work is counted, never timed, so that results repeat. One unit is about a second.
"""

import copy
import heapq
import math
from collections.abc import Callable, Iterable
from functools import partial

from modfact.distance.component import Component, met
from modfact.distance.cut import Cut, Teams
from modfact.distance.dense import solve_small
from modfact.distance.elimination import components
from modfact.distance.exchanges import exchange
from modfact.distance.programme import solve_large
from modfact.distance.relaxation import relax
from modfact.documents import brief
from modfact.errors import ModfactError, check_float
from modfact.graphs import Agent, Hypergraph, Partition

GROUP_SIZES = (2**8, 2**12, 2**16)
"""The most entries in a group, for ever tighter and dearer upper bounds."""
LARGE_CUT = 100_000
"""Beyond this many terms, the budget grows in proportion."""
MOST_BUDGET = 10_000


def check_graph(graph: Hypergraph) -> None:
    if not isinstance(graph, Hypergraph):
        raise ModfactError(
            f"graph must be a Hypergraph, got {brief(graph)}. Use load_graph for a file, or "
            "from_networkx."
        )


def check_budget(budget: float) -> float:
    return check_float("budget", budget, 0, MOST_BUDGET)


class Bounds:
    """Upper bounds for every state, tightened until the largest can fall no further.

    Attributes:
        upper: the largest of them.
        scale: the size of the numbers that it was computed from.
    """

    def __init__(
        self, graph: Hypergraph, partition: Partition | Iterable[Iterable[Agent]], budget: float
    ) -> None:
        check_graph(graph)
        self.budget = check_budget(budget)
        self.partition = partition if isinstance(partition, Partition) else Partition(partition)
        # Explanations come later, and must not see hyperedges that were added in the meantime.
        self.graph = copy.copy(graph)
        self.graph.edges = list(graph.edges)
        teams = Teams(graph.action_counts, self.partition.labels(graph.agents).tolist())
        self.cut = Cut(graph.edges, teams, graph.states)
        self._budget = self.budget * max(1, len(self.cut.terms) / LARGE_CUT)
        # The fixed amounts keep small problems exact, and others sensible, at any budget.
        self._exact_work = 0.25 + 4 * self._budget
        self._single_work = 0.05 + 2 * self._budget
        self._group_work = 1.5 * self._budget
        self._groups_help = True
        self._allowed = self._exact_work + self._group_work
        self._states: dict[int, list[Component]] = {}
        self._top, upper = self._tighten()
        self._reported = {self._top}
        self.scale = float(self.cut.peaks[self._top].sum())
        self.upper = 0.0 if met(0.0, upper, self.scale) else upper

    def _tighten(self) -> tuple[int, float]:
        steps: list[Callable[[list[Component]], None]] = [self._solve_large, self._relax_singly]
        if len(self.cut.peaks) > 1:
            steps.reverse()  # A quick bound shows which states deserve a large programme.
        steps = [self._solve_small, *steps, *(partial(self._relax, size=s) for s in GROUP_SIZES)]
        queue = [(-peak, state, 0) for state, peak in enumerate(self.cut.peaks.sum(1).tolist())]
        heapq.heapify(queue)
        while True:
            upper, state, done = queue[0]
            if done == len(steps) or not (unsettled := self._unsettled(state)):
                return state, -upper
            steps[done](unsettled)
            upper = math.fsum(component.upper for component in self._states[state])
            heapq.heapreplace(queue, (-upper, state, done + 1))

    def _solve_small(self, unsettled: list[Component]) -> None:
        self._exact_work = solve_small(unsettled, self.cut.teams, self._exact_work)

    def _solve_large(self, unsettled: list[Component]) -> None:
        self._exact_work = solve_large(unsettled, self.cut.teams, self._exact_work)
        # Long programmes leave less for groups, which keeps the worst case near the usual one.
        spare = max(self._exact_work - self._budget, self._budget / 2)
        self._group_work = min(self._group_work, spare)

    def _relax_singly(self, unsettled: list[Component]) -> None:
        self._single_work = relax(unsettled, self.cut.teams, self._single_work)

    def _relax(self, unsettled: list[Component], size: int) -> None:
        if self._groups_help:
            before = math.fsum(component.upper for component in unsettled)
            self._group_work = relax(unsettled, self.cut.teams, self._group_work, size)
            gain = 1 - math.fsum(component.upper for component in unsettled) / before
            # Groups that gain this little meet few short cycles, and larger ones fare no better.
            self._groups_help = not 0 < gain * self.budget < 0.005

    def components(self, state: int) -> list[Component]:
        """The components in one state, largest payoffs first."""
        if state not in self._states:
            terms, peaks = self.cut.at(state)
            found = []
            for positions in components([scope for scope, _ in terms]):
                own, peak = [terms[i] for i in positions], math.fsum(peaks[i] for i in positions)
                found.append(Component(own, self.cut.teams.members(own), peak, upper=peak))
            self._states[state] = sorted(found, key=lambda component: -component.peak)
            self._exact_work -= 5e-5 + 5e-6 * len(terms)
        return self._states[state]

    def _unsettled(self, state: int) -> list[Component]:
        return [component for component in self.components(state) if not component.settled]

    def raise_lower(self) -> tuple[int, float]:
        """Search the top state for a witness. Returns the best lower bound's state, and itself."""
        if unsettled := self._unsettled(self._top):
            tables = [table for component in unsettled for _, table in component.terms]
            wanted = 0.25 + len(tables) / 300 + sum(table.size for table in tables) / 1e6
            spent = self._allowed - self._exact_work - self._group_work
            most = max(4 * self._budget - spent, self._budget)
            exchange(unsettled, self.cut.teams, min(most, self._budget * wanted))
        lowers = {s: math.fsum(c.lower for c in found) for s, found in self._states.items()}
        state = max(lowers, key=lowers.__getitem__)
        self._reported.add(state)
        return state, min(lowers[state], self.upper)

    def all_fits(self) -> dict[int, list[Component]]:
        """Components by state, once the work left has gone on states that `upper` did not need."""
        for step in (self._solve_small, self._solve_large):
            for state in range(len(self.cut.peaks)):
                if self._exact_work > 0 and state not in self._reported:
                    step(self._unsettled(state))
        return self._states
