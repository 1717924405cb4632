"""How far to trust a discovered graph, as data and as text."""

import math
from typing import Any

import numpy as np

from modfact.discovery.design import Term
from modfact.discovery.search import Search
from modfact.errors import ModfactError
from modfact.graphs import Hypergraph

_FEWEST_HELD_OUT = 15
_BORDERLINE = 1.3
_POWER = 1.28
"""Standard errors beyond the threshold at which an effect is found nine times in ten."""


def explained_shares(search: Search) -> dict[str, float]:
    """The shares of the held-out rewards' variance that the fit explains, with an error."""
    targets, left = search.held_out["targets"], search.held_out["model"]
    spread = (targets - targets.mean()) ** 2
    if not spread.mean() > 1e-20:
        return {}
    ratio = np.mean(left**2) / spread.mean()
    return {
        "explained": float(1 - ratio),
        "explained_error": float(
            np.std(left**2 - ratio * spread) / spread.mean() / len(left) ** 0.5
        ),
        "explained_alone": float(1 - np.mean(search.held_out["additive"] ** 2) / spread.mean()),
    }


def detectable(search: Search) -> float:
    """The strength, in the targets' units, of the weakest pair that would usually be found."""
    design, model = search.design, search.model
    pair = tuple(sorted(np.argsort(design.widths[: design.agents])[-2:].tolist()))
    width = max(design.width(pair), 1)
    need = search.critical(width, search.levels.strict(pair)) - width + 1
    return (math.sqrt(need) + _POWER) * math.sqrt(model.noise / model.freedom)


def shortage(search: Search, evidence: list[Term]) -> str | None:
    """Why there are too few samples to tell, if there are. `evidence` has a term per hyperedge."""
    noise, shares = search.model.noise, explained_shares(search)
    margins = [search.margin(term, search.levels.strict(term)) for term in evidence]
    if len(search.held_out["targets"]) < _FEWEST_HELD_OUT or not shares:
        return "too little of the reward was held out to check the fit"
    if search.full and search.model.rows // 2 < search.most_columns:
        return "the tables have more entries than the samples can fill"
    if noise > 0.05 and detectable(search) ** 2 * search.design.agents > noise:
        return "every agent could have a partner whose effect is lost in the noise"
    if shares["explained"] < 2 * shares["explained_error"]:
        return "the fit predicts held-out rewards no better than their mean"
    if 4 * sum(margin < _BORDERLINE for margin in margins) > len(margins):
        return "many hyperedges were only just found, so others were probably missed"
    return None


def summary(graph: Hypergraph, most: int = 40) -> str:
    """A discovered graph's report and its `most` strongest hyperedges, as text."""
    report = graph.metadata.get("discovery")
    if not isinstance(report, dict):
        raise ModfactError("This graph was not made by discover, so it has no report.")
    edges = [edge for edge in graph.edges if len(edge.agents) > 1 and "strength" in edge.attrs]
    edges.sort(key=lambda edge: -edge.attrs["strength"])
    lines = [
        f"Hyperedges: {len(edges):,} among {len(graph.agents):,} agents, from "
        f"{report['samples']:,} steps. Chance of any false one: at most {report['false_rate']:g}."
    ]
    if "explained" in report:
        lines.append(
            f"Explained: {report['explained']:.1%} ± {report['explained_error']:.1%} of the "
            f"held-out variance; {report['explained_alone']:.1%} by single agents' actions."
        )
    if "detectable" in report:
        lines.append(f"A pair weaker than {report['detectable']:.2g} may have been missed.")
    if skipped := [sweep for sweep in report.get("sweeps", ()) if not sweep["samples"]]:
        kinds = (f"{s['agents']} agents" + " and a state column" * s["with_state"] for s in skipped)
        lines.append(f"Tried only where a subset pointed to them: sets of {'; '.join(kinds)}.")
    if edges:
        lines += ["", f"{'strength':>10} {'error':>9} {'p-value':>9}  agents"]
        lines += [_row(edge.agents, edge.attrs) for edge in edges[:most]]
    if len(edges) > most:
        lines.append(f"and {len(edges) - most:,} weaker ones")
    if report["withheld"]:
        lines += ["", "Withheld:"]
        lines += [f"  {', '.join(w['agents'])}: {w['reason']}" for w in report["withheld"][:most]]
    return "\n".join(lines)


def _row(agents: tuple[Any, ...], attrs: dict[str, Any]) -> str:
    remarks = ["varies with the state"] * bool(attrs["state"])
    remarks += ["unsure: their actions are correlated"] * (not attrs["confident"])
    names = ", ".join(map(str, agents)) + (f"  ({'; '.join(remarks)})" if remarks else "")
    return f"{attrs['strength']:10.3g} {attrs['error']:9.2g} {attrs['p_value']:9.1e}  {names}"
