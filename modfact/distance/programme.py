"""The exact distance of one component: a linear programme whose rows are made on demand.

The distance is half of min over f of max(Q - f) + max(f - Q). Variable elimination turns each
maximum into inequalities, one for each entry of each clique, with the tables that cliques pass
to their parents as further unknowns. Few rows bind, so only violated ones are added.
"""

import math
from collections.abc import Sequence

import numpy as np

from modfact.distance.component import Component, Witness
from modfact.distance.cut import Teams
from modfact.distance.elimination import Clique, Factor, Floats, Ints, Scope, Tree, add_up, plan
from modfact.distance.highs import NEGLIGIBLE, SCALE, new_solver, solved

LARGEST_CLIQUE = 2**21
MOST_COLUMNS = 50_000
SIGNS = (1.0, -1.0)


def solve_large(components: Sequence[Component], teams: Teams, work: float) -> float:
    """Settle the components that look affordable, cheapest first. Returns the work left."""
    layouts = []
    for component in components:
        if work <= 0:
            break
        if sum(map(teams.size, teams.pieces(component.agents[:MOST_COLUMNS]))) <= MOST_COLUMNS:
            work -= 5e-5 * len(component.agents) + 2e-6 * len(component.terms)
            if layout := _lay_out(component, teams):
                layouts.append((layout, component))
    for layout, component in sorted(layouts, key=lambda pair: pair[0].work):
        if layout.work < work:
            work -= _solve(layout, component, work)
    return work


class Layout:
    """The unknowns of a component's programme."""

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
        self._largest_quota = max(self.quotas)

    @property
    def work(self) -> float:
        """A forecast of the work of one solve."""
        steps = self.columns * (2 + math.sqrt(self._largest_quota) / 3)
        simplex = steps * self.step_work(13 * self.columns)
        if len(self.quotas) == 1:  # A lopsided table has many unknowns, but most settle at once.
            simplex = min(simplex, 1e-5 * self.tree.sizes[0])
        return simplex + 8 * self.scan_work

    @property
    def scan_work(self) -> float:
        """The work of looking for violated rows once."""
        return 2e-4 * len(self.tree.cliques) + 4e-8 * sum(self.tree.sizes)

    def step_work(self, nonzeros: int) -> float:
        """The work of one simplex step, which in a long thin tree touches few of the rows."""
        return 2e-5 + 5e-9 * min(nonzeros, 600 * self._largest_quota)

    def table(self, values: Floats, scope: Scope, start: int) -> Floats:
        """The unknowns that begin at `start`, as a table over `scope`."""
        return values[start : start + self.teams.size(scope)].reshape(self.teams.shape(scope))


def _lay_out(component: Component, teams: Teams) -> Layout | None:
    """The programme for one component, unless it is beyond any budget."""
    pieces = teams.pieces(component.agents)
    scopes = [*(scope for scope, _ in component.terms), *pieces]
    cliques = plan(scopes, teams.counts, LARGEST_CLIQUE, 16 * LARGEST_CLIQUE)
    if cliques is None:
        return None
    return Layout(Tree(_merge(cliques, teams), teams.counts), pieces, teams)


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


def _solve(layout: Layout, component: Component, work: float) -> float:
    """Offer bounds, which meet unless `work` runs out first. Returns the work done."""
    tree = layout.tree
    homes: list[list[Factor]] = [[] for _ in tree.cliques]
    for term in component.terms:
        homes[tree.home(term[0])].append(term)
    payoffs = [
        add_up(factors, clique.scope, shape)
        for factors, clique, shape in zip(homes, tree.cliques, tree.shapes, strict=True)
    ]
    unit = max(float(np.ptp(payoff)) for payoff in payoffs) / SCALE or 1.0
    programme = _Programme(layout, [(payoff - payoff.mean()) / unit for payoff in payoffs])
    while programme.extend() and programme.run(work):
        pass
    if len(programme.duals):
        fit = [
            (piece, unit * layout.table(programme.values, piece, start))
            for piece, start in zip(layout.pieces, layout.fit_starts, strict=True)
        ]
        # The upper bound is measured on the fit, so it owes nothing to the solver's tolerances.
        error = [(clique.scope, table) for clique, table in zip(tree.cliques, payoffs, strict=True)]
        error += [(piece, -table) for piece, table in fit]
        high, low = (tree.maximise((s, sign * t) for s, t in error)[0] for sign in SIGNS)
        component.offer_fit(high, low, fit)
        (plus, more), (minus, less) = (
            tree.glue(programme.marginals(side), component.agents) for side in (0, 1)
        )
        witness = Witness(component.agents, np.vstack([plus, minus]), np.r_[more, -less])
        component.offer_witness(math.fsum(witness.shares(component.terms)), witness)
    return programme.work


class _Programme:
    """A HiGHS model, and which entry of which clique each of its rows stands for."""

    def __init__(self, layout: Layout, payoffs: list[Floats]) -> None:
        self.layout, self.payoffs = layout, payoffs
        self.values, self.duals = np.zeros(layout.columns), np.zeros(0)
        self.blocks: list[tuple[int, int, Ints]] = []
        self.present = [[np.zeros(size, bool) for size in layout.tree.sizes] for _ in SIGNS]
        self.work = 5e-4
        self.highs = new_solver()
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
        self.work += self.layout.scan_work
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
        floor, column, length = np.hstack(floors), np.hstack(columns), np.hstack(lengths)
        starts = (length.cumsum() - length).astype(np.int32)
        ceiling = np.full(len(floor), math.inf)
        self.highs.addRows(
            len(floor), floor, ceiling, len(column), starts, column, np.concatenate(coefficients)
        )
        self.blocks += blocks

    def run(self, work: float) -> bool:
        """Solve with the rows so far, and say whether that finished within `work`."""
        step = self.layout.step_work(self.highs.getNumNz())
        steps = int(min((work - self.work) / step, 2e9))
        if steps <= 0:
            return False
        self.highs.setOptionValue("simplex_iteration_limit", steps)
        optimal = solved(self.highs)
        self.work += step * (20 + self.highs.getInfo().simplex_iteration_count)
        if optimal:
            solution = self.highs.getSolution()
            self.values, self.duals = np.array(solution.col_value), np.array(solution.row_dual)
        return optimal

    def marginals(self, side: int) -> list[tuple[Ints, Floats]]:
        """The duals under one sign: each clique's likely entries, and their probabilities."""
        found = [(np.zeros(0, np.int64), np.zeros(0)) for _ in self.payoffs]
        start = 0
        for sign, i, entries in self.blocks:
            weights = self.duals[start : start + len(entries)]
            start += len(entries)
            if sign == side:
                likely = np.flatnonzero(weights > NEGLIGIBLE)
                found[i] = np.r_[found[i][0], entries[likely]], np.r_[found[i][1], weights[likely]]
        return found
