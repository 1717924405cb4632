"""Rough scores for very many terms at once, by matrix products.

A score is the squared error that a term would explain, in units of the noise, if the actions
were independent. It only nominates; `search` tests.
"""

import math
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from modfact.discovery.design import Features, Ints, Term, chunks
from modfact.discovery.model import Model

SWEEPS = {(3, False): 5e10, (2, True): 2e10, (4, False): 2e10, (3, True): 5e9}
"""Multiplications allowed for trying every set of so many agents, with a state column or not."""
_HURRIED = 10**10
_FEWEST_ROWS = 2000
_MOST_CELLS = 2**26
_NOMINEES = 50
"""How many terms a sweep nominates, beyond one for each agent."""


def grow(
    model: Model, with_state: bool, level: float, hurried: bool
) -> Iterator[tuple[Term, float]]:
    """The terms that add one variable to a term of the model, and pass `level`, with scores.

    A hurried scan of a large problem reads only some rows, and so finds the strong terms alone.
    """
    design = model.design
    variables = np.flatnonzero(design.widths[: None if with_state else design.agents])
    if not len(variables):
        return
    features = design.features[1 : design.starts[variables[-1] + 1]]
    sums = np.zeros((len(model.factors), len(features)), dtype=np.float32)
    read = min(model.rows, max(_HURRIED // sums.size, model.rows // 4)) if hurried else model.rows
    residuals = _unit_residuals(model, read)
    for rows in chunks(0, read):
        sums += design.columns(model.factors, rows) @ (features[:, rows] * residuals[rows]).T
    terms, widths = list(model.terms), np.array([len(own) for own in model.terms.values()])
    scores = _block_sums(sums**2, widths, design.widths[variables])
    sizes = np.outer(widths, design.widths[variables])
    for row, column in np.argwhere(scores > _chance(sizes, level)).tolist():
        term, variable = terms[row], int(variables[column])
        if variable not in term and (variable < design.agents or term == design.scope(term)):
            yield tuple(sorted((*term, variable))), float(scores[row, column])


def sweep_rows(model: Model, order: int, with_state: bool, effort: float) -> int | None:
    """How many rows a sweep can afford: 0 if too few to be of use, None if it has no terms."""
    design = model.design
    actions = int(design.widths[: design.agents].sum())
    states = int(design.widths[design.recorded].sum()) if with_state else 1
    if not states or np.count_nonzero(design.widths[: design.agents]) < order:
        return None
    rows = min(
        effort * SWEEPS[order, with_state] / (math.comb(actions, order) * states),
        max(effort, 1) * _MOST_CELLS / (math.comb(actions, order - 2) * states),
    )
    return min(int(rows), model.rows) if rows >= _FEWEST_ROWS else 0


def sweep(model: Model, order: int, with_state: bool, rows: int) -> list[Term]:
    """The most promising of all terms with `order` agents, judged on the first `rows` rows.

    A term is split into its first two agents and the rest, so that one product scores every
    term that has a given second agent.
    """
    design, residuals = model.design, _unit_residuals(model, rows)
    agents = np.flatnonzero(design.widths[: design.agents]).tolist()
    states = [(v,) for v in design.recorded] if with_state else [()]
    rests = [(*some, *state) for some, state in product(combinations(agents, order - 2), states)]
    rest_columns = design.columns(design.factors(rests), slice(rows))
    rest_widths = np.array(list(map(design.width, rests)))
    rest_firsts, most = np.array([rest[0] for rest in rests]), _NOMINEES + len(agents)
    found: list[tuple[float, Term]] = []
    for place, second in enumerate(agents[1:], 1):
        later = int(np.searchsorted(rest_firsts, second, side="right"))
        if later == len(rests):
            break
        firsts, own = design.features[1 : design.starts[second]], design.of(second)
        columns = rest_columns[rest_widths[:later].sum() :]
        sums = np.zeros((len(own) * len(firsts), len(columns)), dtype=np.float32)
        for part in chunks(0, rows):
            pairs = (own[:, None, part] * residuals[part]) * firsts[:, part]
            sums += pairs.reshape(len(sums), -1) @ columns[:, part].T
        squares = np.square(sums).reshape(len(own), len(firsts), -1).sum(axis=0)
        widths = design.widths[agents[:place]]
        sizes = np.outer(widths * len(own), rest_widths[later:]).astype(np.float32)
        # The cube root of a chi-square is nearly normal, which lets sizes be compared.
        ratios = np.cbrt(_block_sums(squares, widths, rest_widths[later:]) / sizes)
        normal = ((ratios - 1 + 2 / (9 * sizes)) * np.sqrt(4.5 * sizes)).ravel()
        high = np.flatnonzero(normal > 3)
        for best in high[np.argsort(-normal[high])[:most]].tolist():
            first, rest = divmod(best, sizes.shape[1])
            found.append((normal[best], (agents[first], second, *rests[later + rest])))
    return [term for _, term in sorted(found, reverse=True)[:most]]


def _unit_residuals(model: Model, rows: int) -> Features:
    return (model.residuals[:rows] / math.sqrt(model.noise * rows)).astype(np.float32)


def _block_sums(table: Features, heights: Ints, widths: Ints) -> Features:
    table = np.add.reduceat(table, np.cumsum(heights) - heights, axis=0)
    return np.add.reduceat(table, np.cumsum(widths) - widths, axis=1)


def _chance(sizes: Ints, level: float) -> NDArray[np.float64]:
    distinct, places = np.unique(sizes, return_inverse=True)
    return chdtri(distinct, level)[places]
