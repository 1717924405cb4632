"""Sets of agents with a price for separating them: what the searches work on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Terms:
    """A weighted hypergraph in flat arrays. A term is paid unless one subteam holds it whole."""

    sizes: Ints
    """[terms] how many pins each term has."""
    pins: Ints
    """[sum of sizes] the terms' members, one term after another."""
    weights: Floats
    """[terms, states or 1] the price of cutting each term."""

    @classmethod
    def of(cls, scopes: Sequence[Sequence[int]], weights: Floats) -> Terms:
        """Terms from the members of each."""
        pins = np.array([pin for scope in scopes for pin in scope], dtype=np.int64)
        return cls(np.array([len(scope) for scope in scopes], dtype=np.int64), pins, weights)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def starts(self) -> Ints:
        """[terms] where each term begins in `pins`."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def owners(self) -> Ints:
        """[pins] the term that each pin belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def cut(self, labels: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which terms are cut: [..., terms] for labels [..., nodes]."""
        held, starts = labels[..., self.pins], self.starts
        return np.minimum.reduceat(held, starts, -1) != np.maximum.reduceat(held, starts, -1)

    def cost(self, labels: Ints) -> float:
        """The weight of the cut terms, in the state where it is largest."""
        return float(self.weights[self.cut(labels)].sum(axis=0).max())

    def select(self, keep: NDArray[np.bool_]) -> Terms:
        """Only the terms marked in `keep`."""
        return Terms(self.sizes[keep], self.pins[np.repeat(keep, self.sizes)], self.weights[keep])

    def contract(self, node_of: Ints) -> Terms:
        """Rename the pins, drop the terms that can no longer be cut, and add up equal ones."""
        count = len(node_of)
        owners, pins = np.divmod(np.unique(self.owners * count + node_of[self.pins]), count)
        terms = Terms(np.bincount(owners, minlength=len(self)), pins, self.weights)
        terms = terms.select(terms.sizes > 1)
        # Sums of random 64-bit keys tell sets apart without a Python loop over them.
        keys = np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)
        sums = np.add.reduceat(keys[terms.pins], terms.starts)
        _, first, same = np.unique(sums, return_index=True, return_inverse=True)
        weights = np.zeros_like(terms.weights)
        np.add.at(weights, first[same], terms.weights)
        return Terms(terms.sizes, terms.pins, weights).select(weights.sum(axis=1) > 0)

    def components(self, count: int) -> Ints:
        """[count] labels of the connected components."""
        return connect(count, self.pins, np.repeat(self.pins[self.starts], self.sizes))


def concatenate(parts: Sequence[Terms]) -> Terms:
    """All the terms of `parts`. Those without a state axis cost the same in every state."""
    states = max((part.weights.shape[1] for part in parts), default=1)
    nothing = np.zeros(0, dtype=np.int64)
    weights = [np.broadcast_to(part.weights, (len(part), states)) for part in parts]
    return Terms(
        np.concatenate([nothing, *(part.sizes for part in parts)]),
        np.concatenate([nothing, *(part.pins for part in parts)]),
        np.concatenate([np.zeros((0, states)), *weights]),
    )


def connect(count: int, left: Ints, right: Ints) -> Ints:
    """[count] component labels of the links left[i] - right[i], in order of first member.

    >>> connect(5, np.array([4, 1]), np.array([1, 3]))
    array([0, 1, 2, 1, 1])
    """
    root = np.arange(count)
    while not np.array_equal(a := root[left], b := root[right]):
        np.minimum.at(root, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(above := root[root], root):
            root = above
    return renumber(root)


def renumber(labels: NDArray[np.integer]) -> Ints:
    """The same groups, numbered from 0 in order of their first member."""
    _, first, group = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[group]


def groups_of(labels: NDArray[np.integer]) -> list[list[int]]:
    """The members of each group, in order of their first member."""
    groups: dict[int, list[int]] = {}
    for member, label in enumerate(labels.tolist()):
        groups.setdefault(label, []).append(member)
    return list(groups.values())
