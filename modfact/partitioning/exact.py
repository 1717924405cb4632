"""Choosing among a few candidate partitions by their true distance."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modfact.distance import distance
from modfact.distance.bounds import MOST_BUDGET
from modfact.graphs import Edge, Hypergraph
from modfact.partitioning.exchange import ExchangeBounds
from modfact.partitioning.problem import Problem
from modfact.partitioning.terms import Ints, groups_of, renumber

TIE = 1e-9
"""Costs that differ by less than this share are equal."""
_BOUNDED_STATES = 3
_MOST_BOUNDED_AGENTS = 14


@dataclass
class Budget:
    """Work still allowed. It is counted, never timed, so that results repeat; 1 is about 1 s."""

    left: float

    def spend(self, work: float) -> bool:
        """Take `work` if it is there."""
        affordable = work <= self.left
        self.left -= work * affordable
        return affordable


def _lightest_first(problem: Problem, candidates: np.ndarray) -> np.ndarray:
    """Labels [candidates, nodes], in order of their cut weight."""
    terms = problem.terms
    batches = math.ceil(len(candidates) * (len(terms.pins) + terms.weights.shape[1]) / 4e6)
    costs = [
        (terms.cut(part) @ terms.weights).max(1) for part in np.array_split(candidates, batches)
    ]
    return candidates[np.argsort(np.concatenate(costs), kind="stable")]


def closest(judge: Judge, candidates: np.ndarray) -> tuple[Ints, bool]:
    """The closest of labels [candidates, nodes], and whether all the others were ruled out.

    The lightest are tried first, since they are the likeliest.
    """
    problem = judge.problem
    candidates = _lightest_first(problem, candidates)
    best = renumber(candidates[0])
    tidy = best if problem.parts else problem.untangle(best)
    if problem.only_weights or not problem.terms.cost(best):
        return tidy, True
    if len(candidates) == 1 and np.array_equal(tidy, best):
        return best, True
    if (cost := judge.cost(best, math.inf)) is None:
        return tidy, False
    floor, complete = math.inf, True
    for candidate in candidates[1:]:
        other = judge.cost(labels := renumber(candidate), cost[1] * (1 - TIE))
        if other is None:
            complete = False
            break
        if other[1] < cost[1] * (1 - TIE):
            best, cost, other = labels, other, cost
        floor = min(floor, other[0])
    if not problem.parts:
        best = _loosen(problem, judge, best, cost[1])
    return best, complete and floor >= cost[1] * (1 - 10 * TIE)


def _loosen(problem: Problem, judge: Judge, labels: Ints, cost: float) -> Ints:
    """Part members who do not interact, unless sharing a subteam brings the distance down."""
    pieces = problem.untangle(labels)
    # These few checks must not fail for want of the work that the search used up.
    judge.budget = Budget(max(judge.budget.left, judge.dearest * len(labels)))
    for group in groups_of(labels):
        if len(set(pieces[group])) > 1:
            split = renumber(np.where(labels == labels[group[0]], len(labels) + pieces, labels))
            other = judge.cost(split, cost * (1 + TIE))
            if other is not None and other[1] <= cost * (1 + TIE):
                labels = split
    return labels


class Judge:
    """Prices partitions of one problem: the distance, plus the flat prices of what is cut."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem, self.budget = problem, budget
        self.dearest = 0.0
        """The most work that pricing one partition has needed."""
        agents = sorted(agent for node in problem.agents for agent in node)
        self.actions = {agent: problem.action_counts[agent] for agent in agents}
        self.known: dict[bytes, tuple[float, float]] = {}
        self.graphs: dict[int, Hypergraph] = {}
        self.bounds: dict[int, ExchangeBounds] = {}

    @cached_property
    def edges(self) -> list[Edge]:
        self.budget.left -= 2e-3 + 1e-6 * len(self.problem.tabled)
        return [e for e in self.problem.tabled if any(i in self.actions for i in e.indices)]

    def cost(self, labels: Ints, cutoff: float) -> tuple[float, float] | None:
        """An interval for the cost, abandoned once it reaches `cutoff`. None if work runs out."""
        terms, flat = self.problem.terms, self.problem.flat.cost(labels)
        if (key := labels.tobytes()) in self.known:
            return self.known[key]
        if not self.budget.spend(1.5e-4):
            return None
        states = np.argsort(-terms.weights[terms.cut(labels)].sum(axis=0), kind="stable").tolist()
        labels = renumber(self.problem.agent_labels(labels))
        if flat >= cutoff or self._ruled_out(labels, states, cutoff - flat):
            return cutoff, math.inf
        agents, counts = list(self.actions), list(self.actions.values())
        groups = groups_of(labels)
        subteams = [[agents[i] for i in group] for group in groups]
        cut = {i for e in self.edges if _splits(e.indices, subteams) for i in e.indices}
        columns = sum(math.prod(counts[i] for i in g if agents[i] in cut) for g in groups)
        work = 2e-3 + 1e-4 * len(self.edges) + 1e-6 * min(columns, 2000) ** 2
        self.dearest = max(self.dearest, work * len(states))
        lower = upper = 0.0
        for state in states:
            if not self.budget.spend(work):
                return None
            allowance = min(max(work, self.budget.left / 8), MOST_BUDGET)
            found = distance(self._graph(state), subteams, budget=allowance)
            if not found.exact:
                self.budget.left -= 0.25 + 4 * allowance  # It used all that it was allowed.
            lower, upper = max(lower, found.lower), max(upper, found.upper)
            if flat + lower >= cutoff:
                return flat + lower, math.inf
        self.known[key] = flat + lower, flat + upper
        return self.known[key]

    def _ruled_out(self, labels: Ints, states: list[int], floor: float) -> bool:
        if floor == math.inf or len(labels) > _MOST_BOUNDED_AGENTS:
            return False
        for state in states[:_BOUNDED_STATES]:
            if state not in self.bounds:
                self.bounds[state] = ExchangeBounds(self._graph(state))
            bounds = self.bounds[state]
            ruled_out = bounds.exceeds(labels, floor, self.budget.left)
            self.budget.left, bounds.work = self.budget.left - bounds.work, 0.0
            if ruled_out:
                return True
        return False

    def _graph(self, state: int) -> Hypergraph:
        """The payoffs in one state. Outsiders, who interact with nobody here, play action 0."""
        if state not in self.graphs:
            graph = self.graphs[state] = Hypergraph(self.actions)
            for edge in self.edges:
                kept = tuple(slice(None) if i in self.actions else 0 for i in edge.indices)
                table = edge.tables[state % len(edge.tables)][kept]
                graph.add_edge([i for i in edge.indices if i in self.actions], table)
        return self.graphs[state]


def _splits(scope: tuple[int, ...], subteams: list[list[int]]) -> bool:
    return not any(set(scope).issubset(subteam) for subteam in subteams)
