"""Where to draw agents: each subteam on a ring, and linked subteams near each other."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import shortest_path

from modfact.partitioning.terms import Floats, Ints, groups_of, renumber

type Points = NDArray[np.complex128]
MARGIN = 0.55
"""The room around a subteam's ring. Neighbours on a ring are at least 1 apart."""
_GAP = 0.6


def place(labels: Ints, links: Ints) -> tuple[Points, Points, Floats]:
    """Positions [agents], and the centres and radii [subteams] of discs that never overlap.

    Args:
        labels: [agents] each agent's subteam. Discs follow the order of their first members.
        links: [pairs, 2] agents that should be near each other.
    """
    labels = renumber(labels)
    sizes = np.bincount(labels)
    rings = np.where(sizes > 1, 0.55 / np.sin(np.pi / np.maximum(sizes, 2)), 0.0)
    radii = rings + MARGIN
    centres = _spread(radii, labels[links])
    points = centres[labels]
    for _ in range(3):
        # Members turn to face the outsiders that they are linked with.
        pull = np.zeros(len(labels), complex)
        for near, far in (links.T, links.T[::-1]):
            towards = (points[far] - centres[labels[near]]) * (labels[near] != labels[far])
            np.add.at(pull, near, towards / np.maximum(np.abs(towards), 1))
        for team, members in enumerate(groups_of(labels)):
            points[members] = centres[team] + rings[team] * _seats(pull[members])
    return points, centres, radii


def _seats(pull: Points) -> Points:
    """Evenly spaced points on the unit circle, each as near as may be to its member's pull."""
    count = len(pull)
    seats = np.exp(2j * np.pi * (0.25 - np.arange(count) / count))
    if not pull.any():
        return seats
    wishes = np.where(pull == 0, -pull.sum(), pull)
    seats = seats[np.argsort(np.argsort(-np.angle(wishes), kind="stable"))]
    return seats * np.exp(1j * np.angle((pull * seats.conj()).sum()))


def _spread(radii: Floats, links: Ints) -> Points:
    """Centres [discs] whose distances follow the paths between them, by stress majorisation."""
    count = len(radii)
    if count == 1:
        return np.zeros(1, complex)
    touching = radii[:, None] + radii + _GAP
    left, right = np.unique(links[links[:, 0] != links[:, 1]], axis=0).T
    if not len(left):
        across = int(np.ceil(np.sqrt(1.5 * count)))
        row, column = np.divmod(np.arange(count), across)
        return (column - 1j * row) * touching.max()
    lengths = csr_matrix((touching[left, right], (left, right)), (count, count))
    wanted = shortest_path(lengths, directed=False)
    apart = np.isinf(wanted)
    wanted[apart] = np.maximum(touching[apart], 0.6 * np.sqrt(count) * touching.mean())
    weights = (1 - np.eye(count)) / np.maximum(wanted, 1) ** 2
    centres = _principal_axes(wanted)
    for _ in range(int(np.clip(2e7 / count**2, 15, 200))):
        offsets = centres[:, None] - centres
        goals = centres + wanted * offsets / np.maximum(np.abs(offsets), 1e-9)
        centres = (centres + 3 * (weights * goals).sum(axis=1) / weights.sum(axis=1)) / 4
    centres = _separate(centres - centres.mean(), touching)
    return centres * np.exp(-0.5j * np.angle((centres**2).sum()))  # The long way runs across.


def _principal_axes(distances: Floats) -> Points:
    """A first layout from the distances to a few pivots, jittered so that no two coincide."""
    rng = np.random.default_rng(0)
    squares = distances[:, rng.permutation(len(distances))[:50]] ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    axes, lengths, _ = np.linalg.svd(squares, full_matrices=False)
    plane = axes[:, :2] * lengths[:2]
    plane *= distances.mean() / np.abs(plane).max()
    return (plane + rng.normal(scale=0.3, size=plane.shape)) @ np.array([1, 1j])


def _separate(centres: Points, touching: Floats) -> Points:
    """Push overlapping discs apart, swelling the whole picture until none is left."""
    while True:
        offsets = centres[:, None] - centres
        gaps = np.abs(offsets)
        np.fill_diagonal(gaps, np.inf)
        near, far = np.nonzero(gaps < touching - _GAP / 2)
        if not len(near):
            return centres
        away = np.exp(1j * np.angle(offsets[near, far] + 1e-9 * (near - far)))
        np.add.at(centres, near, away * (touching - gaps)[near, far] / 3)
        centres = centres * 1.015
