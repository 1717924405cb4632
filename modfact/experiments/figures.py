"""Which plots an experiment's results call for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from modfact.errors import ModfactError
from modfact.experiments.results import ArmResult, CaseResult
from modfact.experiments.statistics import Estimate, estimate_mean, share_of
from modfact.graphs import Hypergraph
from modfact.plots.curves import Panel, Series, plot_panels

MAX_PANELS = 36
MAX_POINTS = 200


def _series(name: str, x: Sequence[float], estimates: Sequence[Estimate], **more: Any) -> Series:
    y, low, high = np.reshape(estimates, (-1, 3)).T.tolist()
    return Series(name=name, x=x, y=y, low=low, high=high, **more)


def curves_figure(cases: Sequence[CaseResult]) -> Figure:
    """Learning curves, one panel for each of the first `MAX_PANELS` cases."""
    return plot_panels([_curves_panel(case) for case in cases[:MAX_PANELS]])


def _curves_panel(case: CaseResult) -> Panel:
    series = []
    for arm in case.arms:
        steps, returns = case.curves(arm)
        shown = np.linspace(0, len(steps) - 1, min(len(steps), MAX_POINTS)).round().astype(int)
        ends = [t.history[-1] for t in arm.trials if t.status != "done" and t.history]
        series.append(
            _series(
                arm.name,
                [steps[i] for i in shown],
                [estimate_mean(returns[:, i]) for i in shown],
                stops=[(end.step, end.mean_return) for end in ends],
            )
        )
    levels = {"optimum": case.optimum, "target": case.target}
    return Panel(
        title=case.label + (f" ({len(case.agents):,} agents)" if case.agents else ""),
        x_label="environment steps",
        y_label="return",
        series=series,
        levels={name: level for name, level in levels.items() if level is not None},
    )


def sweep_figure(cases: Sequence[CaseResult]) -> Figure | None:
    """Final return against team size, or against another swept number; None without a sweep."""
    groups: dict[tuple[str, str], list[CaseResult]] = {}
    for case in cases:
        family = [each for each in cases if each.family == case.family]
        if (key := _swept_number(family)) is not None:
            others = [f"{name}={value}" for name, value in case.sweep.items() if name != key]
            groups.setdefault((" ".join([case.family, *others]), key), []).append(case)
    panels = [_sweep_panel(title, key, group) for (title, key), group in groups.items()]
    return plot_panels(panels[:MAX_PANELS]) if panels else None


def _swept_number(family: Sequence[CaseResult]) -> str | None:
    """The numeric parameter that varies, preferring one that the team's size follows."""
    values = {key: [case.sweep.get(key) for case in family] for key in family[0].sweep}
    numeric = [
        key
        for key, each in values.items()
        if all(isinstance(value, int | float) for value in each) and len(set(each)) > 1
    ]

    def sizes_per_value(key: str) -> float:
        pairs = {(case.sweep[key], len(case.agents)) for case in family}
        return len(pairs) / len(set(values[key]))

    return min(numeric, key=sizes_per_value, default=None)


def _sweep_panel(title: str, key: str, cases: list[CaseResult]) -> Panel:
    cases = sorted(cases, key=lambda case: case.sweep[key])
    by_size = len({len(case.agents) for case in cases}) == len(cases)
    relative = all(case.optimum for case in cases)
    points: dict[str, dict[float, Estimate]] = {arm.name: {} for c in cases for arm in c.arms}
    for case in cases:
        for arm in case.arms:
            if final := case.final(arm):
                if relative and case.optimum:
                    final = Estimate(*(share_of(value, case.optimum) for value in final))
                points[arm.name][len(case.agents) if by_size else case.sweep[key]] = final
    return Panel(
        title=title,
        x_label="agents" if by_size else key,
        y_label="final return, as a share of the optimum" if relative else "final return",
        series=[_series(name, list(each), list(each.values())) for name, each in points.items()],
        levels={"optimum": 1.0} if relative else {},
        kind="sizes",
    )


def distance_figure(cases: Sequence[CaseResult]) -> Figure | None:
    """Lost return against distance, for the cases whose arms hold several modular partitions."""
    panels = []
    for case in cases:
        known = [(arm, final) for arm in case.arms if arm.distance and (final := case.final(arm))]
        if len({repr(arm.subteams) for arm, _ in known if len(arm.subteams or ()) > 1}) < 2:
            continue
        best = max(final.value for _, final in known) if case.optimum is None else case.optimum
        series = []
        for arm, final in known:
            assert arm.distance is not None
            lower, upper = arm.distance["lower"], arm.distance["upper"]
            lost = Estimate(best - final.value, best - final.high, best - final.low)
            series.append(_series(arm.name, [(lower + upper) / 2], [lost], x_range=(lower, upper)))
        reference = "best arm" if case.optimum is None else "optimum"
        panels.append(
            Panel(
                title=case.label,
                x_label="distance of the partition",
                y_label=f"return lost against the {reference}",
                series=series,
                kind="points",
            )
        )
    return plot_panels(panels[:MAX_PANELS]) if panels else None


def partition_figure(case: CaseResult, arm: ArmResult) -> Figure | None:
    """An arm's subteams on the case's hypergraph; None if they are global, unknown or too many."""
    from modfact.plots.graph import plot_graph

    if not arm.subteams or len(arm.subteams) == 1:
        return None
    # Agents such as 1 and "1" read the same as text.
    agents = case.agents if len(set(case.agents)) == len(case.agents) else range(len(case.agents))
    graph = Hypergraph(dict.fromkeys(agents, 2))
    for members, strength in case.hyperedges:
        graph.add_edge([agents[i] for i in members], weight=strength)
    try:
        return plot_graph(graph, [[agents[i] for i in subteam] for subteam in arm.subteams])
    except ModfactError:
        return None
