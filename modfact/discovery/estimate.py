"""From samples to a graph with its report."""

import dataclasses
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from modfact.discovery import causes, report, tables
from modfact.discovery.design import (
    MOST_STATE_COLUMNS,
    Floats,
    Ints,
    Term,
    make_design,
    most_telling,
    shuffled_blocks,
    varying_columns,
)
from modfact.discovery.samples import Samples
from modfact.discovery.search import Search, Settings
from modfact.documents import brief
from modfact.graphs import Hypergraph

_ROWS_PER_COLUMN = 3
_SINGLE_LEVEL = 0.01
_LEAK = 0.15
"""A hidden cause is only guessed at, so this share of its effect may pass for an interaction."""
_COMMON_CAUSE = "a common cause of the actions would explain it as well"


class Estimate:
    """`graph` is what the samples show; its metadata holds the report."""

    def __init__(
        self,
        samples: Samples,
        settings: Settings,
        horizon: int,
        hidden_causes: bool,
        rng: np.random.Generator,
    ) -> None:
        self.samples, self.graph = samples, Hypergraph(samples.agents)
        self.graph.estimated = True
        self.report: dict[str, Any] = {"samples": len(samples.rewards), "horizon": horizon}
        self.report |= {"false_rate": settings.false_rate, "enough_samples": False}
        self.report |= {"withheld": [], "notes": []}
        self.graph.metadata["discovery"] = self.report

        steps, returns = samples.returns(horizon)
        least = _ROWS_PER_COLUMN * (sum(samples.counts) - len(samples.counts) + 3)
        if len(steps) < least:
            self._note(f"Too few samples to tell: single agents' effects alone need {least:,}.")
            return
        # Dividing first keeps the squares of huge and tiny rewards in range.
        largest = np.abs(returns).max() or 1.0
        self.mean, self.scale = (largest * f(returns / largest) for f in (np.mean, np.std))
        if self.scale <= 1e-13 * largest:
            self._note("Too few samples to tell: the reward never changed.")
            return
        order = shuffled_blocks(len(steps), rng)
        targets = (returns[order] - self.mean) / self.scale
        self.steps: Ints = steps[order]
        self.states = self._state_columns(horizon)
        search = self._search(targets, settings, hidden_causes, rng)
        evidence = self._evidence(search)
        self._add_edges(search, evidence, hidden_causes)
        self._assess(search, evidence)

    def _note(self, text: str) -> None:
        self.report["notes"].append(text)

    def _names(self, scope: Term | list[int]) -> list[str]:
        return [str(self.graph.agents[agent]) for agent in scope]

    def _withhold(self, scope: Term, reason: str) -> None:
        self.report["withheld"].append({"agents": self._names(scope), "reason": reason})

    def _state_columns(self, horizon: int) -> dict[str, Any]:
        samples = self.samples
        # A return shrinks towards the end of an episode, which the clock accounts for.
        clock = {"episode step": samples.clock()} if horizon > 1 and samples.ends.any() else {}
        states = varying_columns({**samples.states, **clock})
        if len(states) <= MOST_STATE_COLUMNS:
            return states
        self._note(f"Only {MOST_STATE_COLUMNS} of the state's {len(states):,} columns were used.")
        return most_telling(states, samples.rewards / self.scale)

    def _search(
        self, targets: Floats, settings: Settings, hidden_causes: bool, rng: np.random.Generator
    ) -> Search:
        samples = self.samples
        design = make_design(samples.actions, samples.counts, self.states, self.steps)
        self.shares, self.leaks = np.zeros((design.agents,) * 2), np.zeros(design.agents)
        if idle := [a for a, n in enumerate(samples.counts) if design.widths[a] < max(n - 1, 1)]:
            self._note(
                f"Agents {brief(self._names(idle))} kept to one action or left some untried, "
                "so their payoffs are partly unknown."
            )
        if samples.randomised:
            return Search(design, targets, settings)
        self.shares = causes.dependence(design)
        groups = causes.correlated_groups(self.shares)
        settings = dataclasses.replace(
            settings, correlated=bool(groups), persistent=causes.persistent(design)
        )
        if groups:
            self._note(
                f"The actions of agents {brief(list(map(self._names, groups)))} are correlated, "
                "which can hide hyperedges or mimic them. Independent exploration settles it."
            )
        if not (groups and hidden_causes):
            return Search(design, targets, settings)
        blocks = [causes.hidden_cause(samples.actions[g][:, self.steps], rng) for g in groups]
        most = max(design.rows // 10 // len(blocks), 1)
        search = Search(design.extended([block[-most:] for block in blocks]), targets, settings)
        for cause, group in enumerate(groups, len(design.widths)):
            self.leaks[group] = _LEAK * search.first_losses.get((cause,), 0) * design.rows
        # Say which pairs only the guess at a cause has kept out.
        trusting = Search(design, targets, dataclasses.replace(settings, max_order=2, effort=0))
        for pair in sorted(trusting.levels.scopes - search.levels.covered):
            self._withhold(pair, _COMMON_CAUSE)
        return search

    def _evidence(self, search: Search) -> dict[Term, Term]:
        """Each hyperedge's agents, and the term that shows best that they interact."""
        by_scope = defaultdict(list)
        for term in search.model.terms:
            by_scope[search.design.scope(term)].append(term)
        best = {
            scope: max(terms, key=lambda term: search.margin(term, search.levels.strict(term)))
            for scope, terms in by_scope.items()
            if len(scope) > 1
        }
        sure: dict[Term, Term] = {}
        for scope in sorted(best, key=len, reverse=True):
            term = best[scope]
            if search.margin(term, search.levels.strict(term)) < 1:
                continue
            if any(set(scope) < set(other) for other in sure if scope[0] in other):
                continue
            if search.model.loss_without(term) < self.leaks[list(scope)].min():
                self._withhold(scope, _COMMON_CAUSE)
            elif swap := causes.stand_in(search, term, self.shares):
                self._withhold(scope, "{} cannot be told apart from {}".format(*self._names(swap)))
            else:
                sure[scope] = term
        for whole in tables.hollow([s for s in sure if len(s) < search.settings.max_order]):
            faces = map(sure.pop, combinations(whole, len(whole) - 1))
            sure[whole] = max(faces, key=search.p_value)
        return dict(sorted(sure.items()))

    def _add_edges(self, search: Search, evidence: dict[Term, Term], hidden_causes: bool) -> None:
        design, model = search.design, search.model
        # An agent in no hyperedge keeps a table of its own, if its action matters.
        linked, evidence = {agent for scope in evidence for agent in scope}, dict(evidence)
        for term in filter(design.is_recorded, model.terms):
            scope = design.scope(term)
            alone = len(scope) == 1 and scope[0] not in linked
            if alone and search.p_value(term) < _SINGLE_LEVEL / design.agents:
                evidence.setdefault(scope, term)
        parts = tables.gather(model, list(evidence))
        common = [t for t in model.terms if not design.scope(t) and design.is_recorded(t)]
        rows = self._example_rows(search, [*common, *(t for ts in parts.values() for t in ts)])
        base = self.mean + self.scale * tables.table(model, (), common, rows)
        for scope, terms in parts.items():
            payoff = self.scale * tables.table(model, scope, terms, rows)
            payoff = payoff + base.reshape(-1, *[1] * len(scope)) / len(parts)
            joint = [term for term in terms if len(design.scope(term)) >= min(len(scope), 2)]
            strength, error = tables.strength(model, joint or [evidence[scope]])
            varying = sorted({term[-1] for term in joint if term != design.scope(term)})
            attrs = {
                "strength": float(self.scale * strength),
                "error": float(
                    self.scale * error * search.inflation.get(evidence[scope], 1) ** 0.5
                ),
                "p_value": search.p_value(evidence[scope]),
                "state": [design.states[variable - design.agents] for variable in varying],
                "confident": not (hidden_causes and self.shares[np.ix_(scope, scope)].any()),
            }
            members = [self.graph.agents[agent] for agent in scope]
            self.graph.add_edge(members, payoff if len(payoff) > 1 else payoff[0], attrs=attrs)

    def _example_rows(self, search: Search, terms: list[Term]) -> Ints:
        design = search.design
        variables = sorted({term[-1] for term in terms if term != design.scope(term)})
        names = [design.states[variable - design.agents] for variable in variables]
        rows = tables.example_rows(design, variables, [self.states[n][self.steps] for n in names])
        if names:
            columns = {name: self.states[name][self.steps[rows]] for name in names}
            self.graph.metadata["states"] = {
                name: (column.astype(str) if column.dtype.kind == "S" else column).tolist()
                for name, column in columns.items()
            }
        return rows

    def _assess(self, search: Search, evidence: dict[Term, Term]) -> None:
        self.report |= report.explained_shares(search)
        self.report["detectable"] = float(self.scale * report.detectable(search))
        self.report["sweeps"] = [
            {"agents": order, "with_state": with_state, "samples": rows}
            for (order, with_state), rows in search.swept.items()
        ]
        reason = report.shortage(search, list(evidence.values()))
        self.report["enough_samples"] = reason is None
        if reason:
            self._note(f"Too few samples to tell the whole graph: {reason}.")
        if search.full and search.model.rows // 2 >= search.most_columns:
            self._note(
                f"Hyperedges are missing: the fit reached its limit of {search.most_columns:,} "
                "numbers. The reward may not split into small tables; see also `effort`."
            )
