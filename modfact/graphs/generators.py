"""Seeded hypergraphs with random payoffs. Agents are the integers from 0."""

import math
from collections.abc import Sequence

import numpy as np

from modfact.errors import ModfactError, check_float, check_int, unknown
from modfact.graphs.hypergraph import MAX_ACTIONS, MAX_AGENTS, Hypergraph
from modfact.graphs.tables import check_size

FAMILIES = ("grid", "scale_free", "random", "local")
MAX_EDGES = 10_000_000
type Scopes = list[list[int]]


def line(agents: int, *, actions: int = 2, seed: int = 0) -> Hypergraph:
    """Each agent is paired with the next.

    >>> [edge.agents for edge in line(3).edges]
    [(0, 1), (1, 2)]
    """
    return grid(1, _count(agents), actions=actions, seed=seed)


def ring(agents: int, *, actions: int = 2, seed: int = 0) -> Hypergraph:
    """A line whose ends are paired too."""
    agents = _count(agents, low=3)
    scopes = [[i, (i + 1) % agents] for i in range(agents)]
    return _normal(agents, actions, scopes, _generator(seed))


def grid(rows: int, columns: int, *, actions: int = 2, seed: int = 0) -> Hypergraph:
    """Agents numbered row by row, each paired with its neighbours to the right and below."""
    columns = check_int("columns", columns)
    agents = _count(check_int("rows", rows) * columns)
    return _normal(agents, actions, _grid_scopes(agents, columns), _generator(seed))


def random(
    agents: int,
    edges: int | None = None,
    *,
    sizes: Sequence[int] = (2, 3),
    window: int | None = None,
    actions: int = 2,
    seed: int = 0,
) -> Hypergraph:
    """`edges` hyperedges (default: two per agent), each of a size drawn from `sizes`.

    With a `window`, a hyperedge's members come from that many consecutive agents on a ring.
    """
    agents, rng = _count(agents), _generator(seed)
    edges = 2 * agents if edges is None else check_int("edges", edges, 0, MAX_EDGES)
    return _normal(agents, actions, _random_scopes(agents, edges, sizes, window, rng), rng)


def planted_teams(
    teams: int,
    size: int,
    *,
    links: int | None = None,
    coupling: float = 0.1,
    actions: int = 2,
    seed: int = 0,
) -> Hypergraph:
    """Teams of shuffled agents, each one hyperedge, and weak pairs between different teams.

    There are `links` pairs (default: one per team), whose payoffs are scaled by `coupling`.
    `metadata["teams"]` lists the teams.
    """
    teams, size, rng = check_int("teams", teams), check_int("size", size), _generator(seed)
    links = teams * (teams > 1) if links is None else check_int("links", links, 0, MAX_EDGES)
    coupling = check_float("coupling", coupling, low=0)
    if links and teams == 1:
        raise ModfactError("links join different teams, so they need at least 2 teams.")
    members = np.sort(rng.permutation(_count(teams * size)).reshape(teams, size))
    graph = _normal(teams * size, actions, members.tolist(), rng)
    for _ in range(links):
        pair = members[rng.choice(teams, 2, replace=False), rng.integers(size, size=2)]
        graph.add_edge(pair.tolist(), coupling * rng.normal(size=(graph.action_counts[0],) * 2))
    graph.metadata["teams"] = members.tolist()
    return graph


def benchmark_family(name: str, agents: int = 1024, seed: int = 0) -> Hypergraph:
    """One of FAMILIES, with 3 actions per agent.

    A table is normal noise times a log-normal scale, plus a normal term for each member times
    twice another log-normal scale. So a table's size says little about its interaction.
    """
    agents, rng = _count(agents, low=3), _generator(seed)
    if name == "grid":
        scopes = _grid_scopes(agents, math.isqrt(agents))
    elif name == "scale_free":
        import networkx as nx

        scopes = [list(pair) for pair in nx.barabasi_albert_graph(agents, 2, seed=int(seed)).edges]
    elif name in ("random", "local"):
        window = min(12, agents) if name == "local" else None
        scopes = _random_scopes(agents, 2 * agents, (2, 3), window, rng)
    else:
        raise unknown("family", name, FAMILIES)
    tables = {}
    for size in (2, 3):
        count = sum(len(scope) == size for scope in scopes)
        noise, additive = rng.lognormal(size=(2, count, *[1] * size))
        block = noise * rng.normal(size=(count, *[3] * size))
        for member in range(size):
            shape = [3 if axis == member else 1 for axis in range(size)]
            block += 2 * additive * rng.normal(size=(count, *shape))
        tables[size] = iter(block)
    graph = Hypergraph(dict.fromkeys(range(agents), 3))
    for scope in scopes:
        graph.add_edge(scope, next(tables[len(scope)]))
    return graph


def _count(agents: int, low: int = 1) -> int:
    return check_int("agents", agents, low, MAX_AGENTS)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(check_int("seed", seed, low=0))


def _normal(agents: int, actions: int, scopes: Scopes, rng: np.random.Generator) -> Hypergraph:
    actions = check_int("actions", actions, high=MAX_ACTIONS)
    check_size([actions] * max(map(len, scopes), default=0))
    graph = Hypergraph(dict.fromkeys(range(agents), actions))
    for scope in scopes:
        graph.add_edge(scope, rng.normal(size=(actions,) * len(scope)))
    return graph


def _grid_scopes(agents: int, columns: int) -> Scopes:
    across = [[i, i + 1] for i in range(agents - 1) if (i + 1) % columns]
    return across + [[i, i + columns] for i in range(agents - columns)]


def _random_scopes(
    agents: int, edges: int, sizes: Sequence[int], window: int | None, rng: np.random.Generator
) -> Scopes:
    span = agents if window is None else check_int("window", window, 1, agents)
    sizes = [check_int("A hyperedge's size", size, 1, span) for size in sizes]
    check_int("The number of sizes", len(sizes))
    # Draw without replacement in every row at once: step over the members drawn so far.
    members = np.zeros((edges, max(sizes)), dtype=np.int64)
    for column in range(max(sizes)):
        draw = rng.integers(span - column, size=edges)
        for taken in np.sort(members[:, :column]).T:
            draw += draw >= taken
        members[:, column] = draw
    rows = ((members + rng.integers(agents, size=(edges, 1))) % agents).tolist()
    return [sorted(row[:size]) for row, size in zip(rows, rng.choice(sizes, edges), strict=True)]
