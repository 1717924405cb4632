"""Partitions to compare against. Each keeps the cap, and takes (graph, max_size, seed)."""

import math

import numpy as np

from modfact.errors import check_int
from modfact.graphs import Hypergraph, Partition
from modfact.partitioning.problem import make_problem
from modfact.partitioning.starts import metis
from modfact.partitioning.terms import Ints, Terms, groups_of


def unweighted_metis(graph: Hypergraph, max_size: int, seed: int = 0) -> Partition:
    """METIS on the structure alone, with as few subteams as the cap allows.

    METIS overshoots the cap, so each surplus agent moves to where it has the most neighbours.
    """
    count, parts = _counts(graph, max_size, seed)
    scopes = [edge.indices for edge in graph.edges if len(edge.indices) > 1]
    terms = Terms.of(scopes, np.ones((len(scopes), 1)))
    labels = metis(terms, terms.weights[:, 0], np.ones(count, dtype=np.int64), parts, seed)
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for scope in scopes:
        for agent in scope:
            neighbours[agent] += [other for other in scope if other != agent]
    loads = np.bincount(labels, minlength=parts)
    for group in groups_of(labels):
        home = labels[group[0]]
        group.sort(key=lambda agent: np.count_nonzero(labels[neighbours[agent]] == home))
        for agent in group[: max(0, loads[home] - max_size)]:
            pull = np.bincount(labels[neighbours[agent]], minlength=parts)
            labels[agent] = np.argmax(np.where(loads < max_size, pull, -1))
            loads[labels[agent]] += 1
    return _named(graph, labels)


def random_partition(graph: Hypergraph, max_size: int, seed: int = 0) -> Partition:
    """Agents dealt at random into as few subteams as the cap allows."""
    count, parts = _counts(graph, max_size, seed)
    return _named(graph, np.random.default_rng(seed).permutation(count) % parts)


def worst_partition(graph: Hypergraph, max_size: int, seed: int = 0) -> Partition:
    """Subteams as large as `random_partition`'s, chosen greedily to cut as much as they can."""
    count, parts = _counts(graph, max_size, seed)
    terms = make_problem(graph).terms
    weights = terms.weights.mean(axis=1)
    touching: list[list[tuple[Ints, float]]] = [[] for _ in range(count)]
    for start, size, weight in zip(terms.starts, terms.sizes, weights, strict=True):
        for agent in (pins := terms.pins[start : start + size]):
            touching[agent].append((pins, weight / (size - 1)))
    rng = np.random.default_rng(seed)
    labels, loads = np.full(count, parts), np.zeros(parts)
    # Each round gives every subteam one member, so that their sizes stay level.
    for turn, agent in enumerate(rng.permutation(count)):
        pull = np.zeros(parts + 1)
        for pins, weight in touching[agent]:
            np.add.at(pull, labels[pins], weight)
        labels[agent] = np.argmin(np.where(loads <= turn // parts, pull[:parts], np.inf))
        loads[labels[agent]] += 1
    return _named(graph, labels)


def _counts(graph: Hypergraph, max_size: int, seed: int) -> tuple[int, int]:
    """The number of agents, and the fewest subteams that hold them."""
    check_int("seed", seed, low=0)
    count = check_int("The number of agents", len(graph.agents))
    return count, math.ceil(count / check_int("max_size", max_size))


def _named(graph: Hypergraph, labels: Ints) -> Partition:
    return Partition([graph.agents[i] for i in group] for group in groups_of(labels))
