"""Exact distances of small components, many to one linear programme.

The unknowns are the witness itself: the probability of each joint action on each side. The rows
make the sides agree on every subteam, and their duals are the fit.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modfact.distance.component import Component, Witness
from modfact.distance.cut import Teams
from modfact.distance.elimination import Floats, add_up
from modfact.distance.highs import NEGLIGIBLE, SCALE, new_solver, solved

MOST_ENTRIES = 1024
"""A component with more joint actions than this is not small."""
_BATCH_ENTRIES = 1024


def solve_small(components: Sequence[Component], teams: Teams, work: float) -> float:
    """Settle the small ones among `components`, in order, while `work` lasts. Returns the rest."""
    alike: dict[tuple[int, ...], list[Component]] = {}
    for component in components:
        if work <= 0:
            break
        if teams.fits(component.agents, MOST_ENTRIES):
            shape = tuple(map(teams.size, teams.pieces(component.agents)))
            work -= 1e-4 + math.prod(shape) * (5e-6 + 1e-7 * sum(shape))
            work -= 5e-4 * (shape not in alike)
            alike.setdefault(shape, []).append(component)
    for shape, members in alike.items():
        step = max(1, _BATCH_ENTRIES // math.prod(shape))
        for start in range(0, len(members), step):
            _settle(members[start : start + step], shape, teams)
    return work


def _settle(components: list[Component], shape: tuple[int, ...], teams: Teams) -> None:
    """Solve components whose pieces have these numbers of joint actions."""
    tables = np.array(
        [add_up(c.terms, c.agents, teams.shape(c.agents)).ravel() for c in components]
    )
    starts = np.cumsum([0, *shape])
    # [entries, pieces] where each entry's part of the fit lies.
    places = np.indices(shape).reshape(len(shape), -1).T + starts[:-1]
    centred = tables - tables.mean(axis=1, keepdims=True)
    units = np.abs(centred).max(axis=1, keepdims=True) / SCALE
    units[units == 0] = 1
    if (found := _programme(centred / units, places, starts[-1])) is None:
        return
    weights, fits = found[0], found[1] * units
    # The upper bound is measured on the fit, so that it owes nothing to the solver's tolerances.
    errors = tables - fits[:, places].sum(axis=2)
    highs, lows = errors.max(axis=1).tolist(), (-errors.min(axis=1)).tolist()
    lowers = ((weights * centred).sum(axis=1) / 2).tolist()
    spans = list(pairwise(starts.tolist()))
    for i, component in enumerate(components):
        pieces = zip(teams.pieces(component.agents), spans, strict=True)
        fit = [(piece, fits[i, a:z].reshape(teams.shape(piece))) for piece, (a, z) in pieces]
        component.offer_fit(highs[i], lows[i], fit)
        entries = np.flatnonzero(np.abs(weights[i]) > NEGLIGIBLE)
        actions = np.transpose(np.unravel_index(entries, teams.shape(component.agents)))
        component.offer_witness(lowers[i], Witness(component.agents, actions, weights[i, entries]))


def _programme(tables: Floats, places: np.ndarray, width: int) -> tuple[Floats, Floats] | None:
    """For tables [problems, entries]: signed weights of that shape, and fits [problems, width]."""
    (problems, entries), pieces = tables.shape, places.shape[1]
    # Each problem has a row for each entry of its fit, then one that sums its probabilities.
    totals = np.tile(np.r_[np.zeros(width), 2.0], problems)
    own = np.tile(np.column_stack([places, np.full(entries, width)]), (2, 1))
    rows = (own + (width + 1) * np.arange(problems)[:, None, None]).astype(np.int32).ravel()
    signs = np.ones((problems, 2, entries, pieces + 1))
    signs[:, 1, :, :-1] = -1
    costs = np.hstack([-tables, tables]).ravel()
    starts = np.arange(0, len(rows), pieces + 1, dtype=np.int32)
    none, count = np.zeros(0, np.int32), len(costs)

    solver = new_solver()
    solver.addRows(len(totals), totals, totals, 0, none, none, np.zeros(0))
    bounds = np.zeros(count), np.full(count, math.inf)
    solver.addCols(count, costs, *bounds, len(rows), starts, rows, signs.ravel())
    if not solved(solver):
        return None
    solution = solver.getSolution()
    sides = np.reshape(solution.col_value, (problems, 2, entries))
    return sides[:, 0] - sides[:, 1], -np.reshape(solution.row_dual, (problems, -1))[:, :-1]
