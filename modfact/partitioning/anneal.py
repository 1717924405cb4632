"""Refinement by simulated annealing, under the hard limits."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from modfact.partitioning.problem import Problem
from modfact.partitioning.terms import Floats, Ints, renumber

_TOTAL_WEIGHT = 2**60
"""Weights become whole numbers with this sum, so that running totals never drift."""


def anneal(
    problem: Problem,
    weights: Floats,
    labels: Ints,
    temperatures: Floats,
    rng: np.random.Generator,
    compiled: bool,
) -> Ints:
    """Improve allowed labels [nodes] by one sweep over the nodes at each temperature.

    Args:
        weights: [terms] the price of each term, in the same units as `temperatures`.
        compiled: Whether to use numba. The answer is the same, and Python starts sooner.
    """
    count, terms = len(problem), problem.terms
    unit = _TOTAL_WEIGHT / weights.sum()
    by_node = np.argsort(terms.pins, kind="stable")
    term = terms.owners[by_node]
    begin, size = terms.starts[term], terms.sizes[term]
    rivals = np.concatenate([problem.rivals, problem.rivals[:, ::-1]])
    rivals = rivals[np.argsort(rivals[:, 0], kind="stable")]
    arrays: list[Any] = [
        renumber(labels),
        np.searchsorted(terms.pins[by_node], np.arange(count + 1)),
        terms.pins.take(begin + np.mod(by_node - begin + 1, size)),
        np.ceil(weights * unit).astype(np.int64)[term],
        begin,
        np.where(size > 2, size, 0),
        terms.pins,
        np.searchsorted(rivals[:, 0], np.arange(count + 1)),
        rivals[:, 1].copy(),
        problem.sizes,
        problem.actions,
        temperatures * unit,
        rng.exponential(size=4096),
    ]
    limits = problem.max_size, problem.max_actions, problem.parts or 0, int(rng.integers(2**31))
    sweeps: Callable[..., Any] = _compiled() if compiled else _sweeps
    sequences = arrays if compiled else [array.tolist() for array in arrays]
    return renumber(np.array(sweeps(*sequences, *limits)))


@cache
def _compiled() -> Callable[..., Any]:
    import numba

    return numba.njit(cache=True)(_sweeps)


def _sweeps(
    label: Any,
    first_link: Any,
    link_neighbour: Any,
    link_weight: Any,
    link_begin: Any,
    link_size: Any,
    pins: Any,
    first_rival: Any,
    rivals: Any,
    sizes: Any,
    actions: Any,
    temperatures: Any,
    noise: Any,
    max_size: int,
    max_actions: float,
    parts: int,
    state: int,
) -> Any:
    """Offer each node to a neighbour's subteam, which evicts a member if it is full.

    The sequences are arrays under numba, and lists in Python. A link is a term as one of its
    pins sees it: its weight, one other pin, and all its pins where it has more than two.
    """
    count = len(label)
    load, product, head = [0] * (count + 1), [1.0] * (count + 1), [-1] * (count + 1)
    after, before = [0] * count, [0] * count  # Each subteam's members form a ring.
    bond = [0] * count  # The weight that a node's leaving would cut.

    def completes(node: int, link: int, team: int) -> bool:
        whole = label[link_neighbour[link]] == team
        at, end = link_begin[link], link_begin[link] + link_size[link]
        while whole and at < end:
            whole = pins[at] == node or label[pins[at]] == team
            at += 1
        return whole

    def gain(node: int, team: int) -> int:
        total = 0
        for link in range(first_link[node], first_link[node + 1]):
            if label[link_neighbour[link]] == team and completes(node, link, team):
                total += link_weight[link]
        return total

    def welcome(node: int, team: int) -> bool:
        free = True
        for at in range(first_rival[node], first_rival[node + 1]):
            free = free and label[rivals[at]] != team
        return free

    def rebond(node: int, team: int, sign: int) -> None:
        for link in range(first_link[node], first_link[node + 1]):
            if completes(node, link, team):
                change = sign * link_weight[link]
                for at in range(link_begin[link], link_begin[link] + link_size[link]):
                    bond[pins[at]] += change
                if not link_size[link]:
                    bond[node] += change
                    bond[link_neighbour[link]] += change

    def join(node: int, team: int) -> None:
        rebond(node, team, 1)
        label[node] = team
        load[team] += sizes[node]
        product[team] *= actions[node]
        if head[team] < 0:
            head[team] = after[node] = node
        previous = head[team]
        after[node], before[node] = after[previous], previous
        before[after[node]] = after[previous] = node

    def leave(node: int) -> None:
        team = label[node]
        rebond(node, team, -1)
        label[node] = -1
        load[team] -= sizes[node]
        product[team] /= actions[node]
        after[before[node]], before[after[node]] = after[node], before[node]
        head[team] = after[node] if load[team] else -1

    start = label.copy()
    for node in range(count):
        label[node] = -1
    for node in range(count):
        join(node, start[node])
    vacant = [team for team in range(count + 1) if not load[team]]

    for temperature in temperatures:
        for node in range(count):
            state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
            degree, home = first_link[node + 1] - first_link[node], label[node]
            if parts and (not degree or state >> 8 & 7 == 0):
                host = state * count >> 32  # With a fixed count, strangers must share too.
            elif degree:
                host = link_neighbour[first_link[node] + (state * degree >> 32)]
            else:
                continue
            team = label[host]
            if team == home:
                continue
            state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
            slack = temperature * noise[state >> 20] - bond[node]
            new_load, new_product = load[team] + sizes[node], product[team] * actions[node]
            fits = new_load <= max_size and new_product <= max_actions and welcome(node, team)
            evicted, refuge = -1, home
            if fits and not (parts and load[home] == sizes[node]):
                if gain(node, team) + slack < 0:
                    continue
            else:
                evicted = after[host]
                for _ in range((state >> 8 & 4095) * min(max_size - 1, 8) >> 12):
                    evicted = after[evicted]
                if (
                    # Pricing a hub's move for each of its leaves would take quadratic time.
                    first_link[evicted + 1] - first_link[evicted] > 32 * (degree + 1)
                    or new_load - sizes[evicted] > max_size
                    or new_product / actions[evicted] > max_actions
                ):
                    continue
                label[node] = label[evicted] = -1
                slack += gain(node, team) - bond[evicted]
                swaps = (
                    load[home] - sizes[node] + sizes[evicted] <= max_size
                    and product[home] / actions[node] * actions[evicted] <= max_actions
                    and welcome(evicted, home)
                )
                kept = gain(evicted, home) if swaps else 0
                accept = slack + kept >= 0 and (swaps or not parts) and welcome(node, team)
                label[node], label[evicted] = home, team
                if not accept:
                    continue
                if not kept and not parts and load[home] > sizes[node]:
                    refuge = vacant.pop()
                leave(evicted)
            leave(node)
            join(node, team)
            if evicted >= 0:
                join(evicted, refuge)
            elif not load[home]:
                vacant.append(home)
    return label
