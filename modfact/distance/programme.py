"""The exact distance of one component: a linear programme whose rows are made on demand.

The distance is half of min over f of max(Q - f) + max(f - Q). Variable elimination turns each
maximum into inequalities, one for each entry of each clique, with the tables that cliques pass
to their parents as further unknowns. Few rows bind, so only violated ones are added.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modfact.distance.cut import Teams
from modfact.distance.elimination import Clique, Factor, Floats, Ints, Scope, Tree, add_up, plan

TOLERANCE = 1e-9
"""Bounds that differ by less than this share of their size have met."""
SCALE = 1e3
"""HiGHS's tolerances are absolute, so it always gets payoffs of this size."""
LARGEST_CLIQUE = 2**21
SIGNS = (1.0, -1.0)


@dataclass(frozen=True)
class Solution:
    """Bounds on one component in one state, with the evidence for each."""

    lower: float
    upper: float
    fit: list[Floats]
    """One table for each piece of the layout."""
    marginals: list[list[tuple[Ints, Floats]]]
    """For each sign and clique, its likely entries and their probabilities."""
    work: float


class Layout:
    """The unknowns of a component's programme, which all states share."""

    def __init__(self, tree: Tree, pieces: list[Scope], teams: Teams) -> None:
        self.tree, self.pieces, self.teams = tree, pieces, teams
        sizes = [teams.size(piece) for piece in pieces]
        starts = np.cumsum([0, *sizes, *tree.widths, *tree.widths]).tolist()
        self.columns: int = starts[-1]
        self.fit_starts = starts[: len(pieces)]
        self.message_starts = np.reshape(starts[len(pieces) : -1], (2, -1)).tolist()
        # For each sign and clique: the scope, first column and coefficient of its unknowns.
        self.unknowns: list[list[list[tuple[Scope, int, float]]]] = []
        for sign, messages in zip(SIGNS, self.message_starts, strict=True):
            own = [[(c.shared, at, 1.0)] for c, at in zip(tree.cliques, messages, strict=True)]
            for piece, start in zip(pieces, self.fit_starts, strict=True):
                own[tree.home(piece)].append((piece, start, sign))
            for clique, start in zip(tree.cliques[:-1], messages, strict=False):
                own[tree.home(clique.shared)].append((clique.shared, start, -1.0))
            self.unknowns.append(own)
        # About how many rows each clique needs: its share of a basis.
        self.quotas = [
            sum(teams.size(scope) for scope, _, _ in unknowns) for unknowns in self.unknowns[0]
        ]

    @property
    def work(self) -> float:
        """A forecast of the work of one solve."""
        return (
            2e-3
            + 1e-8 * sum(q**3 for q in self.quotas)
            + 2e-7 * sum(self.tree.sizes)
            + (1e-7 * self.columns**2)
        )

    def table(self, values: Floats, scope: Scope, start: int) -> Floats:
        """The unknowns that begin at `start`, as a table over `scope`."""
        return values[start : start + self.teams.size(scope)].reshape(self.teams.shape(scope))


def lay_out(scopes: Sequence[Scope], teams: Teams, columns: float) -> Layout | None:
    """The programme for one component, unless it needs more than about `columns` unknowns."""
    agents = teams.arrange({agent for scope in scopes for agent in scope})
    pieces = teams.pieces(agents)
    if sum(map(teams.size, pieces)) > columns:
        return None
    if len(agents) <= 10 and teams.size(agents) <= 1024:
        return Layout(Tree([Clique((), agents)], teams.counts), pieces, teams)
    cliques = plan([*scopes, *pieces], teams.counts, LARGEST_CLIQUE)
    if cliques is None:
        return None
    tree = Tree(_merge(cliques, teams), teams.counts)
    if 2 * sum(tree.widths) > columns or sum(tree.sizes) > 4 * LARGEST_CLIQUE:
        return None
    return Layout(tree, pieces, teams)


def _merge(cliques: list[Clique], teams: Teams) -> list[Clique]:
    """Merge cliques into their parents where more entries cost less than the unknowns saved."""
    tree = Tree(cliques, teams.counts)
    own = [clique.own for clique in cliques]
    home = list(range(len(cliques)))

    def find(i: int) -> int:
        while home[i] != i:
            i = home[i]
        return i

    for i in sorted(range(len(cliques) - 1), key=lambda i: -tree.widths[i]):
        parent = find(tree.home(cliques[i].shared))
        child_size = tree.widths[i] * teams.size(own[i])
        parent_size = tree.widths[parent] * teams.size(own[parent])
        merged = parent_size * teams.size(own[i])
        added = merged - child_size - parent_size
        if merged <= LARGEST_CLIQUE and added <= tree.widths[i] ** 2:
            own[parent] += own[i]
            home[i] = parent
    return [Clique(c.shared, own[i]) for i, c in enumerate(cliques) if home[i] == i]


def solve(layout: Layout, terms: Sequence[Factor], work: float) -> Solution | None:
    """Bounds that meet unless `work` runs out first; None if it does before there are any."""
    tree = layout.tree
    unit = max(float(table.max()) for _, table in terms) / SCALE
    homes: list[list[Factor]] = [[] for _ in tree.cliques]
    for scope, table in terms:
        homes[tree.home(scope)].append((scope, table / unit))
    payoffs = [
        add_up(factors, clique.scope, shape)
        for factors, clique, shape in zip(homes, tree.cliques, tree.shapes, strict=True)
    ]
    programme = _Programme(layout, payoffs)
    found = None
    while programme.extend() and programme.run(work):
        found = programme.values, programme.duals
    if found is None:
        return None
    values, duals = found
    fit = [layout.table(values, *at) for at in zip(layout.pieces, layout.fit_starts, strict=True)]
    # The upper bound is measured on the fit, so that it owes nothing to the solver's tolerances.
    error = [(clique.scope, table) for clique, table in zip(tree.cliques, payoffs, strict=True)]
    error += [(piece, -table) for piece, table in zip(layout.pieces, fit, strict=True)]
    high, low = (tree.maximise((s, sign * t) for s, t in error)[0] for sign in SIGNS)
    fit[0] = fit[0] + (high - low) / 2
    marginals = programme.marginals(duals)
    lower = sum(
        sign * float(payoff.ravel()[entries] @ weights)
        for sign, side in zip(SIGNS, marginals, strict=True)
        for payoff, (entries, weights) in zip(payoffs, side, strict=True)
    )
    fit = [unit * table for table in fit]
    return Solution(unit * lower / 2, unit * (high + low) / 2, fit, marginals, programme.work)


class _Programme:
    """A HiGHS model, and which entry of which clique each of its rows stands for."""

    def __init__(self, layout: Layout, payoffs: list[Floats]) -> None:
        import highspy

        self.layout, self.payoffs = layout, payoffs
        self.values, self.duals = np.zeros(layout.columns), np.zeros(0)
        self.blocks: list[tuple[int, int, Ints]] = []
        self.present = [[np.zeros(size, bool) for size in layout.tree.sizes] for _ in SIGNS]
        self.work = 5e-4
        self.optimal = highspy.HighsModelStatus.kOptimal
        self.highs = highspy.Highs()
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("presolve", "off")
        self.highs.setOptionValue("solver", "simplex")
        self.highs.setOptionValue("dual_feasibility_tolerance", 1e-10)
        free = np.full(layout.columns, math.inf)
        self.highs.addVars(layout.columns, -free, free)
        for starts in layout.message_starts:
            self.highs.changeColCost(starts[-1], 1.0)

    def extend(self) -> bool:
        """Add the most violated rows, and say whether there were any."""
        tree = self.layout.tree
        blocks = []
        for i in range(len(tree.cliques)):
            chosen = [self._violated(side, i) for side in (0, 1)]
            if not self.blocks:
                # With the same entries under both signs, the two maxima cannot both sink for ever.
                chosen = [np.array(sorted({*chosen[0], *chosen[1]}))] * 2
            blocks += [(side, i, entries) for side, entries in enumerate(chosen) if len(entries)]
        self.work += 2e-4 * len(tree.cliques) + 3e-8 * sum(tree.sizes)
        if blocks:
            self._add(blocks)
        return bool(blocks)

    def _violated(self, side: int, i: int) -> Ints:
        layout, tree = self.layout, self.layout.tree
        if not self.blocks and tree.sizes[i] <= 4 * layout.quotas[i]:
            return np.arange(tree.sizes[i])
        bounds = [
            (scope, -coefficient * layout.table(self.values, scope, start))
            for scope, start, coefficient in layout.unknowns[side][i]
        ]
        excess = add_up(bounds, tree.cliques[i].scope, tree.shapes[i])
        excess += SIGNS[side] * self.payoffs[i]
        excess = excess.ravel()
        excess[self.present[side][i]] = -math.inf
        # The worst entry for each unknown: these pin down far more than the worst few overall.
        scope = tree.cliques[i].scope
        chosen = np.zeros(len(excess), bool)
        positions = np.arange(len(excess)).reshape(tree.shapes[i])
        for part, table in bounds:
            axes = [scope.index(agent) for agent in part]
            rows = np.moveaxis(positions, axes, range(len(axes))).reshape(table.size, -1)
            chosen[rows[np.arange(len(rows)), excess[rows].argmax(axis=1)]] = True
        return np.flatnonzero(chosen & (excess > (1e-8 if self.blocks else -math.inf)))

    def _add(self, blocks: list[tuple[int, int, Ints]]) -> None:
        layout, tree = self.layout, self.layout.tree
        floors, columns, coefficients, lengths = [], [], [], []
        for side, i, entries in blocks:
            self.present[side][i][entries] = True
            digits = np.unravel_index(entries, tree.shapes[i])
            action = dict(zip(tree.cliques[i].scope, digits, strict=True))
            unknowns = layout.unknowns[side][i]
            block = np.empty((len(entries), len(unknowns)), np.int32)
            for k, (scope, start, _) in enumerate(unknowns):
                at = [action[agent] for agent in scope]
                block[:, k] = start + np.ravel_multi_index(at, layout.teams.shape(scope))
            floors.append(SIGNS[side] * self.payoffs[i].ravel()[entries])
            columns.append(block.ravel())
            coefficients.append(np.tile([c for _, _, c in unknowns], len(entries)))
            lengths.append(np.full(len(entries), len(unknowns)))
        floor, column, length = map(np.concatenate, (floors, columns, lengths))
        starts = (length.cumsum() - length).astype(np.int32)
        ceiling = np.full(len(floor), math.inf)
        self.highs.addRows(
            len(floor), floor, ceiling, len(column), starts, column, np.concatenate(coefficients)
        )
        self.blocks += blocks

    def run(self, work: float) -> bool:
        """Solve with the rows so far, and say whether that finished within `work`."""
        step = 1e-5 + 2.5e-8 * self.highs.getNumRow() + 2e-9 * max(self.layout.quotas) ** 2
        steps = int(min((work - self.work) / step, 2e9))
        if steps <= 0:
            return False
        self.highs.setOptionValue("simplex_iteration_limit", steps)
        self.highs.run()
        self.work += step * (20 + self.highs.getInfo().simplex_iteration_count)
        if self.highs.getModelStatus() != self.optimal:
            return False
        solution = self.highs.getSolution()
        self.values, self.duals = np.array(solution.col_value), np.array(solution.row_dual)
        return True

    def marginals(self, duals: Floats) -> list[list[tuple[Ints, Floats]]]:
        """The duals, which are probabilities of entries, for each sign and clique."""
        cliques = range(len(self.payoffs))
        found = [[(np.zeros(0, np.int64), np.zeros(0)) for _ in cliques] for _ in SIGNS]
        start = 0
        for side, i, entries in self.blocks:
            weights = duals[start : start + len(entries)]
            start += len(entries)
            likely = np.flatnonzero(weights > 1e-13)
            old = found[side][i]
            found[side][i] = np.append(old[0], entries[likely]), np.append(old[1], weights[likely])
        return found
