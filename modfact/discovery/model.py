"""Least squares on a changing set of terms."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, solve_triangular

from modfact.discovery.design import Design, Floats, Ints, Term, chunks

_COLLINEAR = 1e-3
"""A column with less than this share of its variance left by the others adds nothing."""
_ROUNDING = 1e-11
"""Features are single precision, so a share of the variance this small is not evidence."""


class Model:
    """A fit of `targets`, whose variance is 1, on the design's first `rows` rows."""

    def __init__(self, design: Design, targets: Floats, rows: int) -> None:
        self.design, self.rows = design, rows
        self.residuals = targets.copy()
        """For all rows, the held-out ones too."""
        self.terms: dict[Term, Ints] = {}
        """Each term's columns."""
        self.factors = design.factors([])
        self.coefficients = np.zeros(0)
        self.gram: Floats = np.zeros((0, 0))
        self.inverse: NDArray[np.floating] = self.gram.copy()
        self._applied = np.zeros(0)

    @property
    def freedom(self) -> int:
        return self.rows - len(self.factors)

    @property
    def noise(self) -> float:
        """The variance that the fit leaves."""
        left = self.residuals[: self.rows]
        return max(float(left @ left) / self.freedom, _ROUNDING * self.rows)

    def loss_without(self, term: Term) -> float:
        """How much the sum of squared errors would grow if the term were dropped."""
        own = self.terms[term]
        values = self.coefficients[own]
        return float(values @ np.linalg.solve(self.inverse[own[:, None], own], values))

    def add(self, needs: Mapping[Term, float]) -> list[Term]:
        """Take in turn each term that lowers the squared error by its need, and return those."""
        factors = self.design.factors(list(needs))
        cross, gram, old_scores, scores = self._products(factors)
        through = self.inverse @ cross
        edges = np.cumsum([0, *map(self.design.width, needs)])
        taken, lower = _choose(
            gram - cross.T @ through,
            np.diag(gram),
            scores - through.T @ old_scores,
            edges,
            list(needs.values()),
        )
        owners = np.searchsorted(edges, taken, side="right") - 1
        added = {
            term: len(self.factors) + np.flatnonzero(owners == number)
            for number, term in enumerate(needs)
            if number in owners
        }
        if not added:
            return []
        self.terms |= added
        root = solve_triangular(lower, np.eye(len(taken)), lower=True)
        shared = np.concatenate([-through[:, taken] @ root.T, root.T])
        self.inverse = np.pad(self.inverse, (0, len(taken))) + shared @ shared.T
        cross = cross[:, taken]
        self.gram = np.block([[self.gram, cross], [cross.T, gram[np.ix_(taken, taken)]]])
        depth = max(factors.shape[1], self.factors.shape[1])
        parts = [self.factors, factors[taken]]
        self.factors = np.concatenate([np.pad(p, ((0, 0), (0, depth - p.shape[1]))) for p in parts])
        self._applied = np.pad(self.coefficients, (0, len(taken)))
        self.coefficients = self._applied + self.inverse @ np.append(old_scores, scores[taken])
        before = self.noise
        self.settle()
        if self.noise < 1e-3 * before:  # The step's own rounding now stands out.
            self._refit()
        return list(added)

    def drop(self, term: Term) -> None:
        """Refit without a term. Call `settle` after the last one."""
        own = self.terms.pop(term)
        shift = np.linalg.solve(self.inverse[own[:, None], own], self.inverse[own])
        self.coefficients = self.coefficients - self.coefficients[own] @ shift
        self.inverse -= self.inverse[own].T @ shift

    def settle(self) -> None:
        """Bring the residuals up to date, and free the columns of dropped terms."""
        change = (self.coefficients - self._applied).astype(np.float32)
        for rows in chunks(0, self.design.rows):
            self.residuals[rows] -= change @ self.design.columns(self.factors, rows)
        kept = np.concatenate(list(self.terms.values()))
        if len(kept) < len(self.factors):
            self.terms = {term: np.searchsorted(kept, own) for term, own in self.terms.items()}
            self.factors, self.coefficients = self.factors[kept], self.coefficients[kept]
            square = np.ix_(kept, kept)
            self.gram, self.inverse = self.gram[square], self.inverse[square]
        self._applied = self.coefficients

    def use_all_rows(self) -> None:
        """Fit the held-out rows too."""
        for rows in chunks(self.rows, self.design.rows):
            columns = self.design.columns(self.factors, rows)
            self.gram += columns @ columns.T
        self.rows, self.inverse = self.design.rows, np.linalg.inv(self.gram)
        self._refit()

    def lead_over(self, term: Term, rival: Term) -> float:
        """What `term` would still explain if `rival` were in the model too."""
        cross, gram, _, scores = self._products(self.design.factors([rival]))
        through, own = self.inverse @ cross, self.terms[term]
        beside = gram - cross.T @ through
        freed = np.linalg.solve(self.inverse[own[:, None], own], through[own]).T
        least = _COLLINEAR * gram.diagonal().mean()
        instead = explained(
            beside + freed @ through[own], scores + freed @ self.coefficients[own], least
        )
        lead = self.loss_without(term) + explained(beside, scores, least) - instead
        return lead - _COLLINEAR * instead

    def _refit(self) -> None:
        _, _, scores, _ = self._products(self.design.factors([]))
        self.coefficients = self.coefficients + self.inverse @ scores
        self.settle()

    def _products(self, factors: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """For the model's columns X, new columns Z and residuals r: X'Z, Z'Z, X'r and Z'r."""
        old, new = len(self.factors), len(factors)
        cross, gram = np.zeros((old, new)), np.zeros((new, new))
        old_scores, scores = np.zeros(old), np.zeros(new)
        for rows in chunks(0, self.rows):
            ours, theirs = (self.design.columns(each, rows) for each in (self.factors, factors))
            left = self.residuals[rows].astype(np.float32)
            cross += ours @ theirs.T
            gram += theirs @ theirs.T
            old_scores += ours @ left
            scores += theirs @ left
        return cross, gram, old_scores, scores


def explained(gram: NDArray[np.floating], scores: NDArray[np.floating], least: float) -> float:
    """scores' gram^-1 scores, over the directions whose eigenvalue is above `least`."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > least
    return float(np.sum((scores @ vectors[:, kept]) ** 2 / values[kept]))


def _choose(
    gram: Floats, norms: Floats, scores: Floats, edges: Ints, needs: Sequence[float]
) -> tuple[Ints, Floats]:
    """A Cholesky factorisation that skips collinear columns, and blocks that explain too little.

    Returns:
        The columns taken, and the lower factor of their part of `gram`.
    """
    lower, whitened = np.zeros_like(gram), np.zeros(len(gram))
    taken: list[int] = []
    for start, stop, need in zip(edges[:-1], edges[1:], needs, strict=True):
        done, least = len(taken), _COLLINEAR * norms[start:stop].mean()
        known = lower[start:stop, :done]
        block = gram[start:stop, start:stop] - known @ known.T
        if block.diagonal().max() <= least:
            continue
        factor, pivots, rank, _ = lapack.dpstrf(block, tol=least, lower=True)
        own = start + pivots[:rank] - 1
        root = np.linalg.inv(np.tril(factor[:rank, :rank]))
        gains = root @ (scores[own] - lower[own, :done] @ whitened[:done])
        if gains @ gains >= need:
            left = gram[start:, own] - lower[start:, :done] @ lower[own, :done].T
            lower[start:, done : done + rank] = left @ root.T
            whitened[done : done + rank] = gains
            taken += own.tolist()
    return np.array(taken, dtype=np.intp), np.tril(lower[taken, : len(taken)])
