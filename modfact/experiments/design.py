"""Turning an experiment into checked plans, before anything is trained or written."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any

from modfact import training
from modfact.documents import located
from modfact.envs import ADAPTER_OPTIONS, as_environment
from modfact.errors import ModfactError, check_int
from modfact.experiments.config import Case, Experiment
from modfact.experiments.results import ArmResult, CaseResult
from modfact.experiments.statistics import return_at
from modfact.graphs import Partition
from modfact.graphs.interaction import strength
from modfact.partitioning.baselines import random_partition, unweighted_metis, worst_partition

SHARED_KEYS = (*ADAPTER_OPTIONS, "env", "sweep", "seeds", "target", "optimum", "tune")
BASELINES = {"metis": unweighted_metis, "random": random_partition, "worst": worst_partition}


@dataclass(frozen=True, eq=False)
class Cell:
    """One arm on one case."""

    case: str
    arm: str
    plans: list[training.Plan]
    """One for each tuning candidate; a single one if nothing is tuned."""
    tuning_plans: list[training.Plan]
    """The same candidates with the tuning budget; none if it is tuned on another case."""
    tuned_on: str
    """The case whose tuning runs choose among the plans."""


@dataclass(frozen=True)
class Design:
    """An experiment that is known to be valid and fair."""

    experiment: Experiment
    cells: list[Cell]
    cases: list[CaseResult]
    """The results' outline: partitions, distances and targets, but no runs yet."""

    def identity(self) -> dict[str, Any]:
        """All that decides the runs' numbers. Targets and titles may change between calls."""
        tuning = self.experiment.tuning
        arms = {f"{c.arm} on {c.case}": c.plans[0].describe() for c in self.cells}
        return {"seeds": self.experiment.seeds, "arms": arms, "tune": tuning and asdict(tuning)}


def make_design(experiment: Experiment) -> Design:
    """Build and check the plan of every arm on every case."""
    tuning = experiment.tuning
    for key in tuning.candidates[0] if tuning else ():
        if key in (*training.BUDGET_SETTINGS, *SHARED_KEYS, "subteams", "graph", "max_size"):
            raise ModfactError(
                f"`tune` cannot choose {key}, since the arms would then differ in their budget, "
                "rewards or partition. Set it once instead."
            )
    cells: list[Cell] = []
    outlines = []
    for case in experiment.cases:
        environment = _environment(case)
        row = []
        for arm in experiment.arms:
            with located(f"Arm {arm!r} on {case.label}"):
                row.append(_cell(experiment, case, environment, arm))
        _check_equal_budgets(row)
        cells += row
        outlines.append(_outline(case, row))
    return Design(experiment, cells, outlines)


def _environment(case: Case) -> Any:
    options = {key: case.settings[key] for key in ADAPTER_OPTIONS if key in case.settings}
    try:
        return as_environment(case.env, **options)
    except ModfactError as error:
        params = case.env.items() if isinstance(case.env, dict) else ()
        lists = [(key, value) for key, value in params if isinstance(value, list)]
        hints = [
            f" To try each value in turn, write `sweep: {{{key}: {value}}}`."
            for key, value in lists
            if str(value) in str(error)
        ]
        raise ModfactError(f"Environment {case.label}: {error}{''.join(hints[:1])}") from None


def _cell(experiment: Experiment, case: Case, environment: Any, arm: str) -> Cell:
    own = experiment.arms[arm]
    for key in SHARED_KEYS:
        if key in own:
            raise ModfactError(f"`{key}` must be the same for every arm. Set it at the top.")
    settings = {k: v for k, v in (case.settings | own).items() if k not in ADAPTER_OPTIONS}
    if "seed" in settings:
        raise ModfactError("An experiment takes `seeds`: a count, or a list such as [0].")
    seed = check_int("partition_seed", settings.pop("partition_seed", 0), low=0)
    subteams = settings.get("subteams")
    if isinstance(subteams, str) and subteams.lower() in BASELINES:
        settings["subteams"] = _baseline(subteams.lower(), environment, settings, seed)
    tuning = experiment.tuning
    choices = [settings | each for each in tuning.candidates] if tuning else [settings]
    plans = [training.make_plan(environment, **choices[0])]
    if plans[0].note:
        warnings.warn(f"Arm {arm!r} on {case.label}: {plans[0].note}", stacklevel=2)
    if plans[0].partition is not None:
        choices = [each | {"subteams": plans[0].partition} for each in choices]
    plans += [training.make_plan(environment, **each) for each in choices[1:]]
    if not plans[0].config.evaluations:
        raise ModfactError("A comparison needs `evaluations` of at least 1.")
    tuned_on = case
    if tuning and tuning.on == "first":
        tuned_on = next(each for each in experiment.cases if each.family == case.family)
    tuning_plans = plans if tuning and tuned_on is case else []
    if tuning and tuning_plans and tuning.steps:
        shorter = [each | {"steps": tuning.steps} for each in choices]
        tuning_plans = [training.make_plan(environment, **each) for each in shorter]
    return Cell(case.label, arm, plans, tuning_plans, tuned_on.label)


def _baseline(name: str, environment: Any, settings: dict[str, Any], seed: int) -> Partition:
    given = {key: settings[key] for key in ("graph", "max_size") if key in settings}
    whole = training.make_plan(environment, subteams="global", mixer="vdn", **given)
    if whole.graph is None:
        raise ModfactError(f"subteams: {name} needs a graph, and this environment has none.")
    return BASELINES[name](whole.graph, whole.max_size, seed)


def _check_equal_budgets(cells: list[Cell]) -> None:
    first = cells[0]
    for cell in cells:
        for plan in cell.plans:
            for key in training.BUDGET_SETTINGS:
                wanted, found = getattr(first.plans[0].config, key), getattr(plan.config, key)
                if found != wanted:
                    raise ModfactError(
                        f"On {cell.case}, arm {first.arm!r} has {key} = {wanted} but arm "
                        f"{cell.arm!r} has {found}. Every arm gets equal steps, updates and "
                        f"rewards, so set {key} once, at the top or beside the environment."
                    )


def _outline(case: Case, cells: list[Cell]) -> CaseResult:
    plans = [cell.plans[0] for cell in cells]
    environment = plans[0].environment
    optimum = environment.optimum if case.optimum is None else case.optimum
    target = case.target_return
    if case.target_share is not None:
        if not optimum:
            raise ModfactError(
                f"The target is a share of the optimum, but {case.label} has no known optimum "
                "other than zero. State `optimum`, or give the target as a return."
            )
        target = return_at(case.target_share, optimum)
    index = {agent: i for i, agent in enumerate(environment.spec.agents)}
    edges = next((plan.graph.edges for plan in plans if plan.graph is not None), ())
    return CaseResult(
        label=case.label,
        family=case.family,
        sweep={k: v if type(v) in (int, float) else str(v) for k, v in case.sweep.items()},
        agents=[str(agent) for agent in index],
        hyperedges=[([index[agent] for agent in edge.agents], strength(edge)) for edge in edges],
        steps=plans[0].config.steps,
        optimum=optimum,
        target=target,
        arms=[
            ArmResult(
                name=cell.arm,
                trials=[],
                subteams=None
                if plan.partition is None
                else [[index[agent] for agent in subteam] for subteam in plan.partition.subteams],
                distance=plan.distance,
                settings=plan.describe(),
            )
            for cell, plan in zip(cells, plans, strict=True)
        ],
    )
