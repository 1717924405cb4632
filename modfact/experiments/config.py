"""Reading an experiment: which environments, arms and seeds, and with what settings."""

import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modfact.documents import brief, check_version, located, read_document
from modfact.errors import ModfactError, check_float, check_int, unknown
from modfact.files import PathLike, bundled

MAX_RUNS = 100_000
MAX_NAME = 200
SUFFIXES = (".yaml", ".yml", ".json")
FIRST_TUNING_SEED = 1_000_000
_ALIASES = {"environment": "env", "environments": "env", "title": "name"}


@dataclass(frozen=True, kw_only=True)
class Case:
    """One environment at one size. Every arm is trained on it."""

    label: str
    family: str
    """The label without the swept values, shared by the sizes of one environment."""
    sweep: dict[str, Any]
    env: Any
    """Anything that `as_environment` takes."""
    settings: dict[str, Any]
    optimum: float | None = None
    target_return: float | None = None
    target_share: float | None = None


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The settings that every arm tries before its real seeds."""

    candidates: tuple[dict[str, Any], ...]
    seeds: tuple[int, ...]
    steps: int | None
    on: str
    """`each` case, or only the `first` of each sweep, whose choice the others then take."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Every arm, on every case, with every seed."""

    name: str
    description: str
    cases: tuple[Case, ...]
    arms: dict[str, dict[str, Any]]
    seeds: tuple[int, ...]
    tuning: Tuning | None


def bundled_experiments() -> dict[str, Path]:
    """The experiments that ship with modfact, by name (`demo`, `study/scaling`)."""
    folder = bundled("experiments")
    paths = sorted(folder.rglob("*.yaml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def load_experiment(
    source: PathLike | Mapping[str, Any] | None = None, /, **changes: Any
) -> Experiment:
    """Read a file, a bundled name or a mapping. `changes` replace its top-level keys."""
    if source is None:
        return _parse(changes, {}, Path(), "experiment")
    if isinstance(source, Mapping):
        return _parse(source, changes, Path(), "experiment")
    path = _find(source)
    document = read_document(path)
    with located(path):
        return _parse(document, changes, path.parent, path.stem)


def _find(source: Any) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise ModfactError(f"An experiment is a file, a bundled name or a mapping, not {source!r}.")
    path = Path(source).expanduser()
    if path.is_file():
        return path
    known = bundled_experiments()
    name = path.as_posix().removesuffix(".yaml")
    if name not in known:
        raise ModfactError(f"{path} is not a file. {unknown('bundled experiment', name, known)}")
    return known[name]


def _parse(document: Any, changes: Mapping[str, Any], folder: Path, stem: str) -> Experiment:
    changes = _settings(changes, "The changes")
    top = _settings(document, "An experiment") | changes
    check_version(top.pop("version", None))
    for key, example in (("env", "deadliest_catch"), ("arms", "{mine: {mixer: qmix}}")):
        if not top.get(key):
            raise ModfactError(f"An experiment needs `{key}`, as in `{key}: {example}`.")
    name = _name(top.pop("name", None) or stem, "The experiment")
    description = str(top.pop("description", None) or "").strip()
    arms = _arms(top.pop("arms"), folder)
    seeds = _seeds(top.pop("seeds", 5))
    tuning = _tuning(top.pop("tune", None), seeds, arms)
    entries = _listed(top.pop("env"))
    forced = {key: value for key, value in changes.items() if key in top}
    runs = len(arms) * (len(seeds) + (len(tuning.candidates) * len(tuning.seeds) if tuning else 0))
    cases: list[Case] = []
    for entry in entries:
        cases += _cases(entry, top, forced, folder)
        if len(cases) * runs > MAX_RUNS:
            raise ModfactError(f"An experiment may hold {MAX_RUNS:,} runs at most. Split it.")
    _check_distinct("environments", (case.label for case in cases), "Give each its own `label`.")
    return Experiment(
        name=name,
        description=description,
        cases=tuple(cases),
        arms=arms,
        seeds=seeds,
        tuning=tuning,
    )


def _key(key: object) -> str:
    word = str(key).strip().lower().replace("-", "_").replace(" ", "_")
    return _ALIASES.get(word, word)


def _settings(mapping: Any, what: str) -> dict[str, Any]:
    """A mapping with its keys in one spelling: `Max-Size` is `max_size`."""
    if not isinstance(mapping, Mapping):
        raise ModfactError(f"{what} must be a mapping of `key: value`, got {brief(mapping)}.")
    _check_distinct("keys", map(_key, mapping), "Keep one.")
    return {_key(key): value for key, value in mapping.items()}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _check_distinct(what: str, names: Iterable[object], fix: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ModfactError(f"Two {what} are both {name!r}. {fix}")
        seen.add(name)


def _name(value: Any, what: str) -> str:
    name = str(value).strip() if isinstance(value, str | int | float) else ""
    if not 0 < len(name) <= MAX_NAME or {"Cc", "Cs"} & set(map(unicodedata.category, name)):
        raise ModfactError(
            f"{what} needs a name of 1 to {MAX_NAME} printable characters, got {brief(value)}."
        )
    return name


def _beside(value: Any, folder: Path) -> Any:
    """`value`, with a file that it names (also as `file.py:name`) looked up in `folder`."""
    if not isinstance(value, str):
        return value
    file, function, name = value.rpartition(".py:")
    path = folder / os.path.expanduser(f"{file}.py" if function else value)
    # Names such as `global` have no suffix, so a stray file of that name cannot capture them.
    if not (path.suffix and os.path.isfile(path)):
        return value
    return f"{path}:{name}" if function else str(path)


def _with_paths(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    files = settings.keys() & {"graph", "subteams"}
    return settings | {key: _beside(settings[key], folder) for key in files}


def _arms(value: Any, folder: Path) -> dict[str, dict[str, Any]]:
    pairs: list[tuple[Any, Any]] = []
    for entry in value.items() if isinstance(value, Mapping) else _listed(value):
        if isinstance(value, Mapping):
            pairs.append(entry)
        elif not isinstance(entry, Mapping):
            pairs.append((entry, entry))
        elif len(entry) == 1 and isinstance(next(iter(entry.values())), Mapping):
            pairs += entry.items()
        else:
            settings = _settings(entry, "An arm")
            pairs.append((settings.pop("name", settings.get("mixer")), settings))
    names = [_name(name, "An arm") for name, _ in pairs]
    _check_distinct("arms", names, "Give each its own name.")
    arms = {}
    for name, (_, given) in zip(names, pairs, strict=True):
        given = {"mixer": given} if isinstance(given, str | type) else given
        arms[name] = _with_paths(_settings({} if given is None else given, f"Arm {name!r}"), folder)
    return arms


def _seeds(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list | tuple | range):
        return tuple(range(check_int("seeds (a count, or a list)", value, high=MAX_RUNS)))
    check_int("The number of seeds", len(value), high=MAX_RUNS)
    seeds = tuple(check_int("A seed", seed, low=0, high=2**63 - 1) for seed in value)
    _check_distinct("seeds", seeds, "Each run needs its own.")
    return seeds


def _grid(axes: Mapping[str, Any], what: str) -> list[dict[str, Any]]:
    """Every combination of the axes' values.

    >>> _grid({"a": [1, 2], "b": 3}, "sweep")
    [{'a': 1, 'b': 3}, {'a': 2, 'b': 3}]
    """
    values = [_listed(each) for each in axes.values()]
    check_int(f"The number of combinations in `{what}`", math.prod(map(len, values)), high=MAX_RUNS)
    return [dict(zip(axes, chosen, strict=True)) for chosen in itertools.product(*values)]


def _tuning(value: Any, seeds: tuple[int, ...], arms: dict[str, dict[str, Any]]) -> Tuning | None:
    if value is None:
        return None
    axes = _settings(value, "`tune`")
    count = check_int("tune's seeds", axes.pop("seeds", 2), high=MAX_RUNS)
    steps = check_int("tune's steps", axes.pop("steps")) if "steps" in axes else None
    on = _key(axes.pop("on", "each"))
    if on not in ("each", "first"):
        raise unknown("value for tune's `on`:", on, ["each", "first"])
    if not axes:
        raise ModfactError("`tune` needs a setting to try, as in `learning_rate: [1e-3, 3e-3]`.")
    for name, settings in arms.items():
        if fixed := sorted(axes.keys() & settings.keys()):
            raise ModfactError(
                f"Arm {name!r} sets {fixed[0]}, which `tune` chooses for every arm. "
                "Remove it from one of them."
            )
    taken = set(seeds)
    free = (seed for seed in itertools.count(FIRST_TUNING_SEED) if seed not in taken)
    return Tuning(
        candidates=tuple(_grid(axes, "tune")),
        seeds=tuple(itertools.islice(free, count)),
        steps=steps,
        on=on,
    )


def _target(value: Any) -> dict[str, float]:
    """A target as the fields of a Case.

    >>> _target(-9.5), _target("95 %"), _target({"share": 0.9})
    ({'target_return': -9.5}, {'target_share': 0.95}, {'target_share': 0.9})
    """
    if value is None:
        return {}
    if isinstance(value, Mapping) and list(map(_key, value)) == ["share"]:
        (share,) = value.values()
        return {"target_share": check_float("The target's share", share, 0, 1)}
    if isinstance(value, Mapping) and list(map(_key, value)) == ["return"]:
        (value,) = value.values()
    if isinstance(value, str) and (percent := re.fullmatch(r"(\d+(\.\d+)?) ?%", value)):
        return {"target_share": check_float("The target in %", float(percent[1]), 0, 100) / 100}
    return {"target_return": check_float("target (a return, or a share such as 95%)", value)}


def _cases(entry: Any, shared: dict[str, Any], forced: dict[str, Any], folder: Path) -> list[Case]:
    """The cases of one entry under `env`, one for each point of its sweep."""
    env, own = entry, {}
    if isinstance(entry, Mapping) and "env" in map(_key, entry):
        own = _settings(entry, "An environment")
        env = own.pop("env")
    elif isinstance(entry, Mapping):
        ours = ("label", "sweep", "steps", "target", "optimum")
        own = {_key(key): value for key, value in entry.items() if _key(key) in ours}
        env = {key: value for key, value in entry.items() if _key(key) not in ours}
    params: dict[str, Any] = {}
    if isinstance(env, Mapping):
        # The parameters keep their letter case: they may belong to a user's function.
        params = {"name" if _key(key) == "name" else key: value for key, value in env.items()}
        if "name" not in params:
            raise ModfactError(f"The environment {brief(env)} needs a `name`.")
        env = params.pop("name")
    settings = _with_paths(shared | own | forced, folder)
    family = _name(settings.pop("label", None) or _default_label(env), "An environment")
    optimum = settings.pop("optimum", None)
    goals = _target(settings.pop("target", None))
    if optimum is not None:
        goals["optimum"] = check_float("optimum", optimum)
    axes = settings.pop("sweep", None) or {}
    if not isinstance(axes, Mapping):
        raise ModfactError(
            f"`sweep` must look like `sweep: {{boats: [4, 16]}}`, got {brief(axes)}."
        )
    env = _beside(env, folder)
    return [
        Case(
            label=" ".join([family, *(f"{key}={value}" for key, value in point.items())]),
            family=family,
            sweep=point,
            env={"name": env} | params | point if params or point else env,
            settings=settings,
            **goals,
        )
        for point in _grid(axes, "sweep")
    ]


def _default_label(env: Any) -> str:
    if isinstance(env, str | os.PathLike):
        path = Path(env)
        return path.stem if path.suffix.lower() in SUFFIXES else path.name
    if hasattr(env, "describe"):
        return str(env.describe().get("name", type(env).__name__))
    return str(getattr(env, "__name__", "environment")).strip("<>")
