"""Turning any allowed groups into exactly `parts` subteams."""

import heapq
from collections.abc import Iterator

import numpy as np

from modfact.errors import ModfactError
from modfact.partitioning.problem import Problem
from modfact.partitioning.terms import Floats, Ints, groups_of, renumber

_MOST_TRIES = 1_000_000


class Unpackable(ModfactError):
    """No way was found to put the nodes into `parts` subteams."""

    def __init__(self, nodes: list[int], proven: bool) -> None:
        super().__init__("The limits leave no room for some agents.")
        self.nodes, self.proven = nodes, proven


class _Bins:
    """Subteams being filled."""

    def __init__(self, problem: Problem, parts: int) -> None:
        self.problem, self.rivals = problem, problem.rivals_of()
        self.sizes, self.actions = problem.sizes.tolist(), problem.actions.tolist()
        self.label = [-1] * len(problem)
        self.loads, self.products = [0] * parts, [1.0] * parts

    def accepts(self, team: int, nodes: list[int]) -> bool:
        load, product = self.loads[team], self.products[team]
        for node in nodes:
            load, product = load + self.sizes[node], product * self.actions[node]
        return (
            load <= self.problem.max_size
            and product <= self.problem.max_actions
            and all(self.label[rival] != team for node in nodes for rival in self.rivals[node])
        )

    def add(self, team: int, node: int) -> None:
        self.label[node] = team
        self.loads[team] += self.sizes[node]
        self.products[team] *= self.actions[node]

    def remove(self, node: int) -> None:
        team, self.label[node] = self.label[node], -1
        self.loads[team] -= self.sizes[node]
        self.products[team] /= self.actions[node]

    def awkwardness(self, node: int) -> tuple[int, float, int]:
        return self.sizes[node], self.actions[node], len(self.rivals[node])


def pack(problem: Problem, weights: Floats, labels: Ints) -> Ints | None:
    """Labels [nodes] with exactly `parts` groups, keeping allowed groups whole where it can.

    The largest groups go first, each into the emptiest subteam. None if that jams.
    """
    parts = problem.parts or 1
    groups = groups_of(labels)
    if len(groups) <= parts:
        return _peel(problem, weights, labels)
    bins = _Bins(problem, parts)
    emptiest = [(1.0, 0, team) for team in range(parts)]

    def place(nodes: list[int], tries: int) -> bool:
        seen: list[int] = []
        placed = False
        while emptiest and len(seen) < tries and not placed:
            seen.append(team := heapq.heappop(emptiest)[-1])
            if placed := bins.accepts(team, nodes):
                for node in nodes:
                    bins.add(team, node)
        for team in seen:
            if bins.loads[team] < problem.max_size:
                heapq.heappush(emptiest, (bins.products[team], bins.loads[team], team))
        return placed

    groups.sort(key=lambda group: -sum(bins.sizes[node] for node in group))
    loose = [node for group in groups if not place(group, 4) for node in group]
    loose.sort(key=bins.awkwardness, reverse=True)
    if not all(place([node], parts) for node in loose):
        return None
    return _peel(problem, weights, np.array(bins.label))


def pack_whole(problem: Problem, weights: Floats, labels: Ints) -> Ints | None:
    """As `pack`, but by a short backtracking search that splits no group. None if it fails."""
    groups = problem.merge(labels)
    try:
        return _peel(problem, weights, _backtrack(groups, _MOST_TRIES // 10)[labels])
    except Unpackable:
        return None


def pack_somehow(problem: Problem, weights: Floats) -> Ints:
    """Any allowed labels [nodes] with exactly `parts` groups. Raises Unpackable."""
    return _peel(problem, weights, _backtrack(problem, _MOST_TRIES))


def _backtrack(problem: Problem, most_tries: int) -> Ints:
    """Allowed labels [nodes] with at most `parts` groups."""
    parts = problem.parts or 1
    bins = _Bins(problem, parts)
    order, tries = _hardest_first(bins), 0

    def options(node: int) -> Iterator[int]:
        nonlocal tries
        tried = set()
        for team in range(parts):
            tries += 1
            # Subteams that look alike to every node still to come are worth one try.
            look = team if bins.loads[team] and len(problem.rivals) else None
            key = bins.loads[team], bins.products[team], look
            if key not in tried and bins.accepts(team, [node]):
                tried.add(key)
                yield team

    deepest, stack = 0, [options(order[0])]
    while stack and tries < most_tries:
        node = order[len(stack) - 1]
        if bins.label[node] >= 0:
            bins.remove(node)
        team = next(stack[-1], None)
        if team is None:
            stack.pop()
            continue
        bins.add(team, node)
        if len(stack) == len(order):
            return np.array(bins.label)
        deepest = max(deepest, len(stack))
        stack.append(options(order[len(stack)]))
    stuck = order[deepest]
    raise Unpackable([stuck, *dict.fromkeys(bins.rivals[stuck])], proven=not stack)


def _hardest_first(bins: _Bins) -> list[int]:
    """The nodes, each followed by its rivals, so that a conflict shows as early as it can."""
    order: list[int] = []
    seen = set()
    for root in sorted(range(len(bins.label)), key=bins.awkwardness, reverse=True):
        queue = [root]
        for node in queue:
            if node not in seen:
                seen.add(node)
                order.append(node)
                queue += bins.rivals[node]
    return order


def _peel(problem: Problem, weights: Floats, labels: Ints) -> Ints:
    """Set the most loosely held nodes on their own until there are `parts` groups."""
    labels, terms = renumber(labels), problem.terms
    members = np.bincount(labels)
    count = len(members)
    bonds = np.bincount(terms.pins, (weights * ~terms.cut(labels))[terms.owners], len(labels))
    for node in np.argsort(bonds, kind="stable"):
        if count == problem.parts:
            break
        if members[labels[node]] > 1:
            members[labels[node]] -= 1
            labels[node], count = count, count + 1
    return renumber(labels)
