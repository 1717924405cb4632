"""The built-in environments by name, and scenario files that set their parameters."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modfact.documents import check_version, located, read_document
from modfact.envs.deadliest_catch import DeadliestCatch
from modfact.envs.firefighting_graph import FirefightingGraph
from modfact.envs.generalized_firefighting import GeneralizedFirefighting
from modfact.envs.hallway import Hallway
from modfact.envs.matrix_game import MatrixGame
from modfact.envs.simulator import Simulator
from modfact.envs.sysadmin import SysAdmin
from modfact.envs.two_step import TwoStep
from modfact.errors import ModfactError, unknown
from modfact.files import PathLike, bundled

ENVIRONMENTS: dict[str, type[Simulator]] = {
    each.name: each
    for each in (
        DeadliestCatch,
        GeneralizedFirefighting,
        FirefightingGraph,
        SysAdmin,
        Hallway,
        MatrixGame,
        TwoStep,
    )
}
SCENARIO_SUFFIXES = (".yaml", ".yml", ".json")


def bundled_scenarios() -> dict[str, Path]:
    """The scenario files that ship with modfact, by name."""
    return {path.stem: path for path in sorted(bundled("envs").glob("*.yaml"))}


def make_env(source: PathLike | None = None, /, **params: Any) -> Simulator:
    """A built-in environment, from its name, a bundled scenario's name, or a scenario file.

    `params` override a scenario's own. `make_env(**env.describe())` makes `env` again.

    >>> make_env("deadliest_catch", boats=2, crew=2).spec.agents
    ('boat0_crew0', 'boat0_crew1', 'boat1_crew0', 'boat1_crew1')
    """
    name = params.pop("name", None) if source is None else source
    if not isinstance(name, str | os.PathLike):
        raise ModfactError(f"An environment needs a name or a scenario file, got {name!r}.")
    if name in ENVIRONMENTS:
        return _build(str(name), params)
    scenarios = bundled_scenarios()
    path = scenarios.get(str(name), Path(name))
    if path.suffix.lower() not in SCENARIO_SUFFIXES:
        raise unknown("environment", str(name), [*ENVIRONMENTS, *scenarios])
    return _load_scenario(path, params)


def _build(name: Any, params: Mapping[str, Any]) -> Simulator:
    # A scenario names built-ins only, so that reading one never runs other code.
    if not isinstance(name, str) or name not in ENVIRONMENTS:
        raise unknown("built-in environment", name, ENVIRONMENTS)
    known = inspect.signature(ENVIRONMENTS[name]).parameters
    for key in params:
        if key not in known:
            raise unknown(f"{name} parameter", key, known)
    return ENVIRONMENTS[name](**params)


def _load_scenario(path: Path, overrides: Mapping[str, Any]) -> Simulator:
    if not path.is_file():
        raise ModfactError(f"There is no scenario file {path}.")
    document = read_document(path)
    entries = document.items() if isinstance(document, Mapping) else ()
    params = {str(key).strip().lower(): value for key, value in entries}
    if len(params) < len(entries):
        raise ModfactError(f"{path} has a key twice, in different letter case. Remove one.")
    if "name" not in params:
        raise ModfactError(
            f"{path} is not a scenario. It needs a line such as `name: deadliest_catch`, "
            "followed by that environment's parameters."
        )
    with located(path):
        check_version(params.pop("version", None))
        return _build(params.pop("name"), {**params, **overrides})
