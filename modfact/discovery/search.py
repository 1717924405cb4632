"""Stepwise selection: take the terms that the residuals support, and drop those explained away."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from modfact.discovery import scans
from modfact.discovery.design import Design, Floats, Term
from modfact.discovery.levels import Levels, critical
from modfact.discovery.model import Model, explained

_MOST_COLUMNS = 12_000
_HELD_OUT = 0.15
_WIDEST_TERM = 2500
_MOST_ROUNDS, _MOST_SWEEPS = 30, 4
_CLOSE = 0.7
"""A term with this share of the evidence that it needs goes on to the next, dearer test."""
_LONG_SHOTS = 30
"""Correlated actions make a term look weaker than it is, so this many more go on as well."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a search looks for, and what it may assume."""

    false_rate: float
    max_order: int
    effort: float
    correlated: bool = False
    """Whether some agents' actions depend on each other."""
    persistent: bool = False
    """Whether actions depend on the step before."""


class Search:
    """The terms that explain `targets`, whose mean is 0 and variance 1."""

    def __init__(self, design: Design, targets: Floats, settings: Settings) -> None:
        self.design, self.settings = design, settings
        self.model = Model(design, targets, design.rows - int(_HELD_OUT * design.rows))
        causes = range(design.recorded.stop, len(design.widths))
        singles = [(v,) for v in (*range(design.agents), *causes) if design.widths[v]]
        self.fixed = dict.fromkeys([(), *singles], 0.0)
        self.inflation: dict[Term, float] = {}
        """How much noisier each term's estimate is than evenly spread noise would make it."""
        self.full = False
        """Whether a hyperedge was turned away for want of room."""
        self.swept: dict[tuple[int, bool], int] = {}
        """The rows that each sweep used."""

        self.model.add(self.fixed)
        # A reward with no structure would otherwise take in every term, at cubic cost.
        usual = max(3000, 40 * len(self.model.factors))
        self.most_columns = min(int(usual * max(settings.effort, 1)), _MOST_COLUMNS)
        self.first_losses = {
            t: self.model.loss_without(t) / self.model.rows for t in self.model.terms
        }
        """What each fixed term explained for each row, before any other came in."""
        self.levels = self._levels()
        held_out = slice(self.model.rows, None)
        self.held_out = {"targets": targets[held_out]}
        self.held_out["additive"] = self.model.residuals[held_out].copy()
        for _ in range(_MOST_SWEEPS):
            self._grow(hurried=True)
            if not self._consider(self._sweep()):
                break
        self.held_out["model"] = self.model.residuals[held_out].copy()
        self.model.use_all_rows()
        self._prune()
        self._grow(hurried=False)

    def statistic(self, term: Term) -> float:
        """What only this term explains, in units of its noise."""
        return self.model.loss_without(term) / self.model.noise / self.inflation.get(term, 1)

    def p_value(self, term: Term) -> float:
        width = len(self.model.terms[term])
        return float(fdtrc(width, self.model.freedom, self.statistic(term) / width))

    def margin(self, term: Term, level: float) -> float:
        """The term's evidence as a multiple of what `level` asks for."""
        return self.statistic(term) / self.critical(len(self.model.terms[term]), level)

    def critical(self, width: int, level: float) -> float:
        return critical(width, self.model.freedom, level)

    def _grow(self, hurried: bool) -> None:
        for _ in range(_MOST_ROUNDS):
            room = self._room_for_state() > 0
            level = 0.05 if self.settings.correlated else 0.01
            ratios = {
                term: score / self._need(term)
                for term, score in scans.grow(self.model, room, level, hurried)
                if self._is_open(term) and (room or not self._is_state_detail(term))
            }
            if not self._consider(self._shortlist(ratios)):
                break

    def _sweep(self) -> list[Term]:
        nominees = []
        for order, with_state in scans.SWEEPS:
            rows = scans.sweep_rows(self.model, order, with_state, self.settings.effort)
            if rows is not None and order <= self.settings.max_order:
                self.swept[order, with_state] = rows
                nominees += scans.sweep(self.model, order, with_state, rows) if rows else []
        return [t for t in nominees if self._is_open(t) and not self.levels.is_detail(t)]

    def _is_open(self, term: Term) -> bool:
        return (
            term not in self.model.terms
            and len(self.design.scope(term)) <= self.settings.max_order
            # A cause is inferred from the actions, so it is no evidence about several of them.
            and (self.design.is_recorded(term) or len(term) <= 2)
            and self.design.width(term) <= min(_WIDEST_TERM, self.model.rows // 4)
        )

    def _is_state_detail(self, term: Term) -> bool:
        return term != self.design.scope(term) and self.levels.is_detail(term)

    def _room_for_state(self) -> float:
        """Columns left for how known hyperedges vary with the state, which slow the fit."""
        terms, rows = self.model.terms, self.model.rows
        used = sum(len(own) for term, own in terms.items() if term != self.design.scope(term))
        return min(rows / 8, max(500, self.settings.effort * 5e7 / rows)) - used

    def _need(self, term: Term) -> float:
        return self.critical(self.design.width(term), self.levels(term))

    def _shortlist(self, ratios: dict[Term, float]) -> list[Term]:
        """The terms worth a closer look that there is room for, best first."""
        ranked = sorted(ratios, key=ratios.__getitem__, reverse=True)
        close = _CLOSE * self.model.freedom / self.model.rows
        count = sum(ratio > close for ratio in ratios.values())
        room = min(self.most_columns, self.model.rows // 2) - len(self.model.factors)
        state_room, batch = self._room_for_state(), max(1000, len(self.model.factors) * 2)
        chosen: list[Term] = []
        for term in ranked[: count + _LONG_SHOTS * self.settings.correlated]:
            width, detail = self.design.width(term), self._is_state_detail(term)
            if width > room:
                self.full |= not chosen and ratios[term] > 1 and not self.levels.is_detail(term)
            elif batch > 0 and (state_room > 0 or not detail):
                chosen.append(term)
                room, batch, state_room = room - width, batch - width, state_room - width * detail
        return chosen

    def _consider(self, terms: Iterable[Term]) -> bool:
        """Test the terms, and say whether that led anywhere new."""
        ratios, before, noise = {}, set(self.model.terms), self.model.noise
        covered = self.levels.covered
        for term in terms:
            score, self.inflation[term] = self._score(term)
            ratios[term] = score / self.inflation[term] / self._need(term)
        needs = {t: self._need(t) * self.inflation[t] * noise for t in self._shortlist(ratios)}
        if not (needs and self.model.add(needs)):
            return False
        self._prune()
        if self.settings.correlated:
            return set(self.model.terms) != before
        return self.levels.covered != covered or self.model.noise < 0.98 * noise

    def _score(self, term: Term) -> tuple[float, float]:
        """What a term alone explains of the residuals, and how far to discount that.

        Rare large rewards fool the usual test, and their absence from a cell fools the sandwich
        test, so the more cautious of the two counts.
        """
        model, block = self.model, self.design.block
        columns = self.design.columns(self.design.factors([term]), slice(model.rows))
        residuals = model.residuals[: model.rows].astype(np.float32)
        gram = columns @ columns.T
        columns *= residuals
        scores, spread = columns.sum(axis=1), columns @ columns.T
        usual = explained(gram, scores, 1e-4 * gram.diagonal().mean())
        sandwich = explained(spread, scores, 1e-5 * spread.diagonal().mean())
        if not sandwich > 0:
            return 0.0, 1.0
        inflation = max(1, usual / float(np.mean(residuals**2)) / sandwich)
        if self.settings.persistent:
            runs = columns[:, : model.rows - model.rows % block].reshape(len(columns), -1, block)
            totals = runs.sum(axis=2)
            # Few runs measure their own spread poorly, so a standard error is added.
            together = totals.var(axis=1).sum() * totals.shape[1] * (1 + (2 / totals.size) ** 0.5)
            inflation *= max(1, together / spread.trace())
        return usual / model.noise, float(inflation)

    def _levels(self) -> Levels:
        levels = Levels(self.design, self.model.terms, self.settings.false_rate)
        for term in sorted(self.model.terms, key=len, reverse=True):
            if not levels.is_detail(term) and self.margin(term, levels.strict(term)) >= 1:
                levels.cover(term)
        return levels

    def _prune(self) -> None:
        while True:
            levels = self.levels = self._levels()
            margins = {
                t: self.margin(t, levels(t)) for t in self.model.terms if t not in self.fixed
            }
            weak = sorted((t for t in margins if margins[t] < 1), key=margins.__getitem__)
            if not weak:
                return
            # Two stand-ins for each other both look weak until the weaker has gone.
            for term in weak:
                if self.margin(term, levels(term)) < 1:
                    self.model.drop(term)
            self.model.settle()
