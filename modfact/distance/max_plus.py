"""Good joint actions where elimination would not fit: max-plus, then local search."""

from collections.abc import Sequence

import numpy as np

from modfact.distance.component import met
from modfact.distance.cut import Teams
from modfact.distance.elimination import Factor, Ints, Scope
from modfact.distance.relaxation import FEWEST_ROUNDS, MOST_ROUNDS, Relaxation
from modfact.distance.waves import Landscape, Noise

DAMPING = 0.5
MOST_MESSAGE_ROUNDS = 60
HEATS = (0.25, 0.12, 0.5, 0.06, 0.25, 0.12, 0.03)
"""Where the annealed chains start, as shares of a typical table's range."""
COLD = 0.1
"""Where they end, as a share of a typical table's step from its best entry to its second."""
MOST_CLIMBS = 100


def approximate(
    components: Sequence[Sequence[Factor]], teams: Teams, work: float
) -> tuple[dict[int, int], float]:
    """A good action for each agent, and how far the sum of the terms could rise above it.

    Each term has a maximum of zero, and each agent is a subteam by itself.
    """
    terms = [term for terms in components for term in terms]
    landscape = Landscape(components, teams)
    agents = tuple(agent for members in landscape.members for agent in members)
    relaxation = Relaxation(terms, teams, signs=[1])
    rounds = max(FEWEST_ROUNDS, int(work / 4 / relaxation.work))
    upper = float(relaxation.tune(min(rounds, MOST_ROUNDS))[0].sum())
    start = max_plus(terms, agents, teams, min(rounds // 2, MOST_MESSAGE_ROUNDS))
    # Beside large penalties, the search must cool until it tells good entries apart.
    steps = [np.median([-table[table < 0].max() for _, table in own]) for own in components]
    cold = COLD * float(np.min(steps / landscape.units))
    actions = _local_search(landscape, start, max(cold, 1e-20), work / 2)
    values = landscape.values(actions)
    best = [rows[:, i] for rows, i in zip(landscape.split(actions), values.argmax(1), strict=True)]
    lower = float(values.max(axis=1).sum())
    gap = 0.0 if met(lower, upper, 0) else upper - lower
    return dict(zip(agents, np.concatenate(best).tolist(), strict=True)), gap


def max_plus(terms: Sequence[Factor], agents: Scope, teams: Teams, rounds: int) -> Ints:
    """The action that each of `agents` believes best after some rounds of messages."""
    starts = np.cumsum([0, *teams.shape(agents)])
    first = dict(zip(agents, starts.tolist(), strict=False))
    alike: dict[Scope, list[Factor]] = {}
    for term in terms:
        alike.setdefault(term[1].shape, []).append(term)
    batches = []
    for shape, batch in alike.items():
        # A message is shaped to broadcast over the tables [*actions, terms]; so is its address.
        firsts = np.array([[first[agent] for agent in scope] for scope, _ in batch]).T
        grids = np.indices(shape, sparse=True)
        addresses = [grid[..., None] + at for grid, at in zip(grids, firsts, strict=True)]
        tables = np.stack([table for _, table in batch], axis=-1)
        batches.append((tables, addresses, [np.zeros(at.shape) for at in addresses]))
    everywhere = np.concatenate([at for _, addresses, _ in batches for at in addresses], None)
    beliefs: np.ndarray = np.zeros(starts[-1])
    for _ in range(rounds):
        for tables, addresses, messages in batches:
            heard = [beliefs[at] - sent for at, sent in zip(addresses, messages, strict=True)]
            total = sum(heard, tables)
            for axis, sent in enumerate(messages):
                others = tuple(other for other in range(len(messages)) if other != axis)
                new = total.max(others, keepdims=True) - heard[axis]
                sent += (1 - DAMPING) * (new - new.max(axis, keepdims=True) - sent)
        outgoing = np.concatenate([sent for _, _, messages in batches for sent in messages], None)
        beliefs = np.bincount(everywhere, outgoing)
    owner = np.repeat(np.arange(len(agents)), np.diff(starts))
    return np.lexsort((-beliefs, owner))[starts[:-1]] - starts[:-1]


def _local_search(landscape: Landscape, start: Ints, cold: float, work: float) -> Ints:
    """Joint actions [agents, chains] annealed from `start`, then climbed one agent at a time.

    One chain only ever climbs, so the result is no worse than `start`.
    """
    hot = HEATS if work > 100 * landscape.work(len(HEATS) + 1) else HEATS[:1]
    chains = len(hot) + 1
    sweeps = int(work / landscape.work(chains))
    noise = Noise(np.random.default_rng(0), landscape.widest * chains)
    actions = np.tile(start[:, None], chains)
    schedule = np.pad(np.geomspace(hot, cold, sweeps), [(0, MOST_CLIMBS), (0, 1)])
    for heats in schedule.astype(np.float32):
        before = actions.copy()
        for wave in landscape.waves:
            gains = landscape.gains(wave, actions)
            actions[wave.agents] = wave.best(gains + heats * noise.like(gains))
        if not heats.any() and np.array_equal(before, actions):
            break
    return actions
