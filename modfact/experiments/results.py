"""What an experiment found, as plain data, and the figures that follow from it."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modfact.experiments.statistics import (
    Estimate,
    Floats,
    estimate_mean,
    first_reaching,
    probability_of_beating,
    share_of,
)

type Row = dict[str, Any]
RESULT_COLUMNS = ("arm", "seed", "step", "return", "env", "agents", "updates", "status")


class Point(NamedTuple):
    """One evaluation."""

    step: int
    updates: int | None
    mean_return: float
    seconds: float | None


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One seed of one arm on one case."""

    seed: int
    status: str
    """done; short (it ends early); failed (a non-finite value); crashed; or missing."""
    history: tuple[Point, ...] = ()
    cause: str = ""
    record: dict[str, Any] = field(default_factory=dict)
    """The resolved settings, versions, partition and distance."""


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    """An arm's runs on one case."""

    name: str
    trials: list[Trial]
    subteams: list[list[int]] | None = None
    """Indices into the case's agents. None where each run discovers its own."""
    distance: dict[str, Any] | None = None
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """Every arm on one environment at one size."""

    label: str
    family: str
    arms: list[ArmResult]
    sweep: dict[str, Any] = field(default_factory=dict)
    agents: list[str] = field(default_factory=list)
    hyperedges: list[tuple[list[int], float]] = field(default_factory=list)
    """Each one's agents, as indices, and the strength of its interaction."""
    steps: int | None = None
    optimum: float | None = None
    target: float | None = None

    @cached_property
    def worst(self) -> float:
        """The lowest return of any evaluation."""
        trials = (trial for arm in self.arms for trial in arm.trials)
        return min((point.mean_return for t in trials for point in t.history), default=math.nan)

    def curves(self, arm: ArmResult) -> tuple[list[int], Floats]:
        """The steps at which `arm` was evaluated, and its returns there as [runs, steps].

        No run that started is dropped. One that stopped early keeps its last return, and
        one that was never evaluated gets the case's worst.
        """
        trials = [trial for trial in arm.trials if trial.status != "missing"]
        steps = sorted({point.step for trial in trials for point in trial.history})
        returns = np.full((len(trials), len(steps)), self.worst)
        for row, trial in zip(returns, trials, strict=True):
            if trial.history:
                latest = np.searchsorted([p.step for p in trial.history], steps, side="right") - 1
                row[:] = np.array([p.mean_return for p in trial.history])[latest.clip(0)]
        return steps, returns

    def finals(self, arm: ArmResult) -> Floats:
        """Each started run's last return, as [runs]; empty if none was evaluated."""
        return self.curves(arm)[1][:, -1:].ravel()

    def final(self, arm: ArmResult) -> Estimate | None:
        """The interquartile mean of `finals`, with its interval."""
        finals = self.finals(arm)
        return estimate_mean(finals) if finals.size else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Results:
    """An experiment's outcome. Its tables are lists of rows, ready for `pandas.DataFrame`."""

    name: str
    cases: list[CaseResult]
    description: str = ""
    tuning: list[Row] = field(default_factory=list)
    """Each candidate that an arm tried, its score, and whether it was chosen."""
    folder: Path | None = None

    def rows(self, *, seconds: bool = False) -> list[Row]:
        """One row per evaluation, as in results.csv; a run without any gets one without a step."""
        rows = []
        for case, arm, trial in self.trials():
            for step, updates, value, elapsed in trial.history or [(None,) * 4]:
                agents = len(case.agents) or None
                cells = arm.name, trial.seed, step, value, case.label, agents, updates, trial.status
                row = dict(zip(RESULT_COLUMNS, cells, strict=True))
                rows.append(row | {"seconds": elapsed} if seconds else row)
        return rows

    def trials(self) -> list[tuple[CaseResult, ArmResult, Trial]]:
        """Every run, in the experiment's order."""
        return [(c, arm, trial) for c in self.cases for arm in c.arms for trial in arm.trials]

    def summary(self) -> list[Row]:
        """One row per case and arm."""
        return [summarize(case, arm) for case in self.cases for arm in case.arms]

    def comparisons(self) -> list[Row]:
        """One row per case and ordered pair of arms: the chance that `arm` beats `other`."""
        rows = []
        for case in self.cases:
            finals = {arm.name: case.finals(arm) for arm in case.arms}
            for arm, other in itertools.permutations([n for n in finals if finals[n].size], 2):
                value, low, high = probability_of_beating(finals[arm], finals[other])
                pair = {"env": case.label, "arm": arm, "other": other}
                rows.append(pair | {"probability": value, "low": low, "high": high})
        return rows

    def problems(self) -> list[Row]:
        """One row per run that did not finish."""
        return [
            {
                "env": case.label,
                "arm": arm.name,
                "seed": trial.seed,
                "status": trial.status,
                "last_step": trial.history[-1].step if trial.history else None,
                "cause": trial.cause,
            }
            for case, arm, trial in self.trials()
            if trial.status != "done"
        ]

    def __repr__(self) -> str:
        from modfact.experiments.display import results_text

        return results_text(self)


def summarize(case: CaseResult, arm: ArmResult) -> Row:
    """An arm's final return, and its median cost of reaching the target (None: not reached)."""
    final = case.final(arm)
    started = [trial for trial in arm.trials if trial.status != "missing"]
    last = max((t.history[-1] for t in started if t.history), key=lambda p: p.step, default=None)
    reached = None
    costs: Row = {"steps_to_target": None, "seconds_to_target": None}
    if case.target is not None and started:
        for column, unit in zip(costs, ("step", "seconds"), strict=True):
            each = [
                first_reaching(
                    [point.mean_return for point in trial.history],
                    [getattr(point, unit) or 0 for point in trial.history],
                    case.target,
                )
                for trial in started
            ]
            reached = int(np.isfinite(each).sum())
            median = float(np.median(each))
            known = last is not None and getattr(last, unit) is not None
            costs[column] = median if known and math.isfinite(median) else None
    return {
        "env": case.label,
        "arm": arm.name,
        "agents": len(case.agents) or None,
        "subteams": arm.subteams and len(arm.subteams),
        "distance_lower": arm.distance and arm.distance["lower"],
        "distance_upper": arm.distance and arm.distance["upper"],
        "runs": len(arm.trials),
        "finished": sum(trial.status == "done" for trial in arm.trials),
        "steps": last and last.step,
        "updates": last and last.updates,
        "return": final and final.value,
        "return_low": final and final.low,
        "return_high": final and final.high,
        "share_of_optimum": share_of(final.value, case.optimum) if final and case.optimum else None,
        "target": case.target,
        "reached_target": reached,
        **costs,
    }
