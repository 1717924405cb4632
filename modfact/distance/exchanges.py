"""Lower bounds at any size, by annealing exchanges among joint actions.

Take k joint actions, the plus side. Let each subteam deal its k parts out again in an order of its
own, which makes k others, the minus side. Any sum over subteams has the same total on both sides,
so half the difference between Q's two means is a lower bound. With k = 2 this is the plain
exchange of parts between two joint actions; larger k comes much closer to the distance.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from modfact.distance.component import Component, Witness
from modfact.distance.cut import Teams
from modfact.distance.elimination import Ints
from modfact.distance.waves import Landscape, Noise, Wave

HOT, COLD = 0.8, 0.05
DEAL_EVERY = 2
SIDES = (256, 192, 128, 96, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3)
"""The values of k to choose from, beyond 2."""
LARGEST_ARRAY = 2**24


def exchange(components: Sequence[Component], teams: Teams, work: float) -> None:
    """Raise the components' lower bounds. A short search is made however little `work` is."""
    landscape = Landscape([component.terms for component in components], teams)
    k, sweeps = _effort(landscape, work)
    actions = _anneal(landscape, k, sweeps)
    weights = np.repeat([1 / k, -1 / k], k)
    lowers = (landscape.values(actions) @ weights / 2).tolist()
    for component, lower, rows in zip(components, lowers, landscape.split(actions), strict=True):
        component.offer_witness(lower, Witness(component.agents, rows.T, weights))


def _effort(landscape: Landscape, work: float) -> tuple[int, int]:
    """The largest k that leaves enough sweeps to settle, and that number of sweeps."""
    subteams = sum(len(wave.members) for wave in landscape.waves)
    choices = [wave.entries.shape[1] * np.bincount(wave.subteam) for wave in landscape.waves]
    total, most = sum(int(c.sum()) for c in choices), max(int(c.max()) for c in choices)

    def sweeps(k: int) -> int:
        dealing = subteams * (1e-5 + 2.5e-8 * k * k) + total * (1e-9 * k * k + 2e-8 * k)
        return int(work / (landscape.work(2 * k) + dealing / DEAL_EVERY))

    fitting = (k for k in SIDES if max(most * k * k, landscape.widest * 2 * k) <= LARGEST_ARRAY)
    k = next((k for k in fitting if sweeps(k) >= 4 * k), 2)
    return k, max(sweeps(k), 4)


def _anneal(landscape: Landscape, k: int, sweeps: int) -> Ints:
    """Joint actions as [agents, 2 k], plus side first."""
    rng = np.random.default_rng(0)
    noise = Noise(rng, landscape.widest * k)
    actions = np.tile(rng.integers(landscape.counts[:, None], size=(len(landscape.counts), k)), 2)
    deals = [np.tile(np.arange(k), (len(wave.members), 1)) for wave in landscape.waves]
    for sweep, heat in enumerate([*np.linspace(HOT, COLD, sweeps).tolist(), 0, 0, 0]):
        for wave, deal in zip(landscape.waves, deals, strict=True):
            gains = landscape.gains(wave, actions)
            plus, minus = gains[..., :k], gains[..., k:]
            plus = plus + heat * noise.like(plus)
            moving = (wave.turn == sweep % wave.turns)[:, None]
            if heat and sweep % DEAL_EVERY == 0:
                dealt = _deal(wave, plus, minus)
                moving = moving | (dealt != deal)[wave.subteam]
                deal[...] = dealt
            places = deal[wave.subteam]
            best = wave.best(plus - np.take_along_axis(minus, places[:, None], axis=2))
            chosen = np.where(moving, best, actions[wave.agents, :k])
            actions[wave.agents, :k] = chosen
            actions[wave.agents[:, None], k + places] = chosen
    return actions


def _deal(wave: Wave, plus: NDArray, minus: NDArray) -> Ints:
    """For each subteam, the best minus row for each plus row, as [subteams, k].

    A pairing's worth allows for the members choosing afresh. Without that, large subteams would
    hardly ever gain by a new deal.
    """
    from scipy.optimize import linear_sum_assignment

    plus, minus = plus[..., None], minus[:, :, None]
    worths = ((plus[members] - minus[members]).max(axis=1).sum(axis=0) for members in wave.members)
    return np.array([linear_sum_assignment(worth, maximize=True)[1] for worth in worths])
