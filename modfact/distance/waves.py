"""Terms packed for local search, which moves many agents in many joint actions at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.distance.cut import Teams
from modfact.distance.elimination import Factor, Floats, Ints, Scope

_SPARE_NOISE = 2**16


@dataclass(frozen=True)
class Wave:
    """Subteams that share no term, and so can all move at once. A link is an agent in a term."""

    agents: Ints
    last_actions: Ints
    """[agents, 1]"""
    members: list[slice]
    """Where each subteam lies in `agents`."""
    subteam: Ints
    """[agents] each one's subteam, within this wave."""
    turn: Ints
    """[agents] different for any two that share a term."""
    turns: Ints
    """[agents] the number of turns among those that each one shares terms with, itself included."""
    others: Ints
    """[slots, links] the other agents of each link's term."""
    strides: Ints
    """[slots, links, 1] their strides in the term's table; zero in unused slots."""
    entries: Ints
    """[links, actions, 1] the table's entry for each own action, when the others choose 0."""
    owners: Any
    """[agents, links] a sparse matrix that adds up each agent's links."""

    def best(self, values: NDArray) -> Ints:
        """The best actions as [agents, rows], from values of [agents, actions, rows]."""
        # An agent with fewer actions than the wave's most has its last one repeated.
        return np.minimum(values.argmax(axis=1), self.last_actions)


class Noise:
    """Gumbel noise. Fresh draws would cost more than the search, so it is cut from one pool."""

    def __init__(self, rng: np.random.Generator, most: int) -> None:
        self.rng = rng
        self.pool = rng.gumbel(size=most + _SPARE_NOISE).astype(np.float32)

    def like(self, values: NDArray) -> NDArray:
        start = self.rng.integers(_SPARE_NOISE)
        return self.pool[start : start + values.size].reshape(values.shape)


class Landscape:
    """Whole components, each a list of terms with no offset. Agents are numbered afresh.

    Attributes:
        members: each component's agents, in their new order.
        counts: [agents] the number of actions.
        units: [components] a typical term's largest absolute entry.
        widest: the most entries that one wave reads for one joint action.
    """

    def __init__(self, components: Sequence[Sequence[Factor]], teams: Teams) -> None:
        # Components move by themselves, so a subteam counts once in each that it touches.
        self.members = [teams.members(terms) for terms in components]
        pieces = [piece for members in self.members for piece in teams.pieces(members)]
        place = {agent: i for i, agent in enumerate(a for piece in pieces for a in piece)}
        self.counts = np.array([teams.counts[agent] for agent in place])
        self._subteam = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
        terms = [term for terms in components for term in terms]
        scopes = [tuple([place[agent] for agent in scope]) for scope, _ in terms]
        self._component = np.repeat(np.arange(len(components)), list(map(len, components)))

        # Terms as padded rows: slot j of term t is agent scopes[t, j], with strides[t, j].
        arities = np.array(list(map(len, scopes)))
        used = np.arange(arities.max()) < arities[:, None]
        self._scopes = np.zeros(used.shape, np.int64)
        self._scopes[used] = [agent for scope in scopes for agent in scope]
        shapes = np.where(used, self.counts[self._scopes], 1)
        sizes = shapes.prod(axis=1)
        self._strides = used * sizes[:, None] // shapes.cumprod(axis=1)
        self._offsets = sizes.cumsum() - sizes
        self._tables = np.concatenate([table.ravel() for _, table in terms])

        peaks = np.maximum.reduceat(np.abs(self._tables), self._offsets)
        self.units = _typical(peaks, self._component)
        units = np.repeat(self.units[self._component], sizes)
        self._scaled = (self._tables / units).astype(np.float32)
        self.waves = self._waves(scopes, pieces, teams)
        self.widest = max(wave.entries.size for wave in self.waves)

    def _waves(self, scopes: list[Scope], pieces: list[Scope], teams: Teams) -> list[Wave]:
        subteam = self._subteam.tolist()
        # A wave is padded to its largest action count, so very different counts go apart.
        kinds = [(max(teams.shape(piece)) - 1).bit_length() // 3 for piece in pieces]
        colours = _colour([[subteam[agent] for agent in scope] for scope in scopes], kinds)
        wave = (np.array(kinds) * len(pieces) + colours)[self._subteam]
        turn = np.array(_colour(scopes, subteam))
        terms, slots = np.nonzero(self._strides)
        linked = self._scopes[terms, slots]
        turns = turn + 1
        for mates, strides in zip(self._scopes[terms].T, self._strides[terms].T, strict=True):
            near = (self._subteam[mates] == self._subteam[linked]) & (strides > 0)
            np.maximum.at(turns, linked[near], turn[mates[near]] + 1)
        order = np.lexsort((linked, wave[linked]))
        return [
            self._wave(terms[links], slots[links], turn, turns)
            for links in np.split(order, np.flatnonzero(np.diff(wave[linked[order]])) + 1)
        ]

    def _wave(self, term: Ints, slot: Ints, turn: Ints, turns: Ints) -> Wave:
        from scipy.sparse import csr_array

        linked, links = self._scopes[term, slot], len(term)
        agents, first_links = np.unique(linked, return_index=True)
        _, firsts, local = np.unique(self._subteam[agents], return_index=True, return_inverse=True)
        rest = np.arange(np.count_nonzero(self._strides[term], axis=1).max() - 1)[:, None]
        rest = rest + (rest >= slot)
        counts = self.counts[linked, None]
        actions = np.minimum(np.arange(counts.max()), counts - 1)
        entries = self._offsets[term, None] + actions * self._strides[term, slot, None]
        return Wave(
            agents,
            self.counts[agents, None] - 1,
            list(map(slice, firsts.tolist(), [*firsts[1:].tolist(), None], strict=True)),
            local,
            turn[agents],
            turns[agents],
            self._scopes[term, rest],
            self._strides[term, rest, None],
            entries[..., None],
            csr_array((np.ones(links, np.float32), np.arange(links), [*first_links, links])),
        )

    def work(self, rows: int) -> float:
        """The work of moving every agent once in each of `rows` joint actions."""
        return sum(
            6e-5 + (5e-9 * rows + 2e-8) * (wave.entries.size + wave.others.size / 2)
            for wave in self.waves
        )

    def gains(self, wave: Wave, actions: Ints) -> NDArray:
        """What each action would earn, as [wave's agents, actions, rows], in `units`.

        Args:
            actions: [agents, rows] joint actions.
        """
        rest = (actions.take(wave.others, axis=0) * wave.strides).sum(axis=0)
        earned = self._scaled.take(wave.entries + rest[:, None]).reshape(len(rest), -1)
        return (wave.owners @ earned).reshape(len(wave.agents), -1, actions.shape[1])

    def values(self, actions: Ints) -> Floats:
        """The payoff of joint actions [agents, rows], as [components, rows]."""
        entries = (self._offsets + (u[self._scopes] * self._strides).sum(1) for u in actions.T)
        return np.array([np.bincount(self._component, self._tables[i]) for i in entries], float).T

    def split(self, actions: Ints) -> list[Ints]:
        """Joint actions [agents, rows], as [members, rows] for each component."""
        return np.split(actions, np.cumsum(list(map(len, self.members)))[:-1])


def _colour(scopes: Sequence[Sequence[int]], kinds: Sequence[int]) -> list[int]:
    """A colour for each item of `kinds`, such that no scope holds one kind and colour twice."""
    touching: list[list[int]] = [[] for _ in kinds]
    for i, scope in enumerate(scopes):
        for item in scope:
            touching[item].append(i)
    colours = [-1] * len(kinds)
    for item in sorted(range(len(kinds)), key=lambda item: -len(touching[item])):
        kind = kinds[item]
        taken = {colours[x] for i in touching[item] for x in scopes[i] if kinds[x] == kind}
        colours[item] = min(set(range(len(taken) + 1)) - taken)
    return colours


def _typical(peaks: Floats, component: Ints) -> Floats:
    """For each component, the peak above which half of its total lies."""
    typical = []
    for part in np.split(peaks, np.flatnonzero(np.diff(component)) + 1):
        ordered = np.sort(part)
        totals = ordered.cumsum()
        typical.append(ordered[totals.searchsorted(totals[-1] / 2)])
    return np.array(typical)
