"""The output folder: where each thing lies, and reading it back. It holds data, never code."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from modfact.documents import FORMAT_VERSION, check_version
from modfact.errors import ModfactError, check_float, check_int
from modfact.experiments.logs import FORMULA_STARTS, read_log
from modfact.experiments.results import ArmResult, CaseResult, Point, Results, Row, Trial
from modfact.files import PathLike, atomic_path, write_text

OUTLINE = "experiment.json"
TABLE = "results.csv"
PLOT = "curves.png"
STORED = ("done", "failed", "crashed")


def slug(name: str) -> str:
    """A file name for any text. Different texts get different ones, even ignoring case.

    >>> slug("modular-qtran"), slug("../x")
    ('modular-qtran', 'x-d6b96a97')
    """
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:48].strip("-")
    if plain == name:
        return name
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")


def run_place(case: str, arm: str) -> Path:
    """The folder of an arm's runs, relative to the output folder."""
    return Path("runs", slug(case), slug(arm))


def tuning_place(case: str, arm: str, candidate: int) -> Path:
    """The folder of one candidate's tuning runs, relative to the output folder."""
    return Path("tuning", slug(case), slug(arm), f"candidate-{candidate}")


def save_trial(folder: Path, trial: Trial, policy: bytes | None) -> None:
    """Save a run. Its record comes last, so a run that has one is whole."""
    if policy is not None:
        with atomic_path(folder / f"seed-{trial.seed}.safetensors") as partial:
            partial.write_bytes(policy)
    history = [point._asdict() for point in trial.history]
    _write_json(folder / f"seed-{trial.seed}.json", vars(trial) | {"history": history})


def load_trial(folder: Path, seed: int) -> Trial:
    """A saved run, or a missing one."""
    path = folder / f"seed-{seed}.json"
    if not path.exists():
        return Trial(seed=seed, status="missing", cause="It has not finished yet.")
    try:
        data = _read_json(path)
        if data["status"] not in STORED:
            raise KeyError(data["status"])
        history = tuple(
            Point(
                check_int("step", point["step"], low=0),
                check_int("updates", point["updates"], low=0),
                check_float("return", point["mean_return"]),
                check_float("seconds", point["seconds"]),
            )
            for point in data["history"]
        )
        cause, record = str(data["cause"]), dict(data["record"])
    except _NewerFormat:
        raise
    except KeyError, TypeError, ValueError, RecursionError:
        return Trial(seed=seed, status="missing", cause=f"Its record {path.name} is damaged.")
    return Trial(seed=seed, status=data["status"], history=history, cause=cause, record=record)


def save_outline(out: Path, outline: Results, seeds: Sequence[int]) -> None:
    """Save all of the results that is not a run."""
    data = asdict(outline) | {"seeds": list(seeds)}
    del data["folder"]
    _write_json(out / OUTLINE, data)


def load_results(path: PathLike) -> Results:
    """Read an output folder, finished or not, or a CSV file with arm, seed, step and return."""
    path = Path(path).expanduser()
    if path.is_file():
        return _flag_short_runs(read_log(path))
    if (path / OUTLINE).is_file():
        try:
            return _flag_short_runs(_load_folder(path))
        except _NewerFormat:
            raise
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise ModfactError(
                f"{path / OUTLINE} is damaged ({error!r:.200}). "
                "Run the same `modfact compare` again to rewrite it."
            ) from None
    if (path / TABLE).is_file():
        return load_results(path / TABLE)
    raise ModfactError(
        f"{path} holds no results. Name the --out folder of `modfact compare`, or a CSV file."
    )


def _load_folder(out: Path) -> Results:
    data = _read_json(out / OUTLINE)
    seeds = [check_int("seed", seed, low=0) for seed in data["seeds"]]

    def number(value: Any) -> float | None:
        return None if value is None else check_float("A number", value)

    def members(case: dict[str, Any], indices: Any) -> list[int]:
        return [check_int("agent", i, 0, len(case["agents"]) - 1) for i in indices]

    def arm_result(case: dict[str, Any], arm: dict[str, Any]) -> ArmResult:
        folder = out / run_place(str(case["label"]), str(arm["name"]))
        bounds = arm["distance"] and {k: number(arm["distance"][k]) for k in ("lower", "upper")}
        return ArmResult(
            name=str(arm["name"]),
            trials=[load_trial(folder, seed) for seed in seeds],
            subteams=arm["subteams"] and [members(case, each) for each in arm["subteams"]],
            distance=bounds and arm["distance"] | bounds,
            settings=dict(arm["settings"]),
        )

    cases = [
        CaseResult(
            label=str(case["label"]),
            family=str(case["family"]),
            sweep=dict(case["sweep"]),
            agents=[str(agent) for agent in case["agents"]],
            hyperedges=[(members(case, each), float(size)) for each, size in case["hyperedges"]],
            steps=check_int("steps", case["steps"]),
            optimum=number(case["optimum"]),
            target=number(case["target"]),
            arms=[arm_result(case, arm) for arm in case["arms"]],
        )
        for case in data["cases"]
    ]
    return Results(
        name=str(data["name"]),
        description=str(data["description"]),
        cases=cases,
        tuning=[dict(row) for row in data["tuning"]],
        folder=out,
    )


def _flag_short_runs(results: Results) -> Results:
    """Mark the runs that end before their arm's longest, or well before their case's."""

    def end(trials: Iterable[Trial]) -> int:
        return max((trial.history[-1].step for trial in trials if trial.history), default=0)

    for case in results.cases:
        longest = end(trial for arm in case.arms for trial in arm.trials)
        for arm in case.arms:
            # Arms may round a budget differently, but one arm's seeds never do.
            due = end(arm.trials) if end(arm.trials) >= 0.95 * longest else longest
            for i, trial in enumerate(arm.trials):
                if trial.status == "done" and end([trial]) < due:
                    cause = f"It ends at step {end([trial]):,} of {due:,}."
                    arm.trials[i] = replace(trial, status="short", cause=cause)
    return results


def csv_text(rows: Sequence[Row]) -> str:
    """Rows as CSV. Text that a spreadsheet would take for a formula gets an apostrophe.

    >>> print(csv_text([{"arm": "=1+1", "return": -2.5, "target": None}]), end="")
    arm,return,target
    '=1+1,-2.5,
    """

    def cell(value: Any) -> Any:
        formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
        return f"'{value}" if formula else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(cell, row) for row in [*rows[:1], *(row.values() for row in rows)])
    return text.getvalue()


class _NewerFormat(ModfactError):
    """A file from a later modfact, which must not be mistaken for a damaged one."""


def _write_json(path: Path, data: dict[str, Any]) -> None:
    write_text(path, json.dumps({"version": FORMAT_VERSION} | data, default=str) + "\n")


def _read_json(path: Path) -> dict[str, Any]:
    data = json.loads(path.read_bytes())
    try:
        check_version(int(data["version"]))
    except ModfactError as error:
        raise _NewerFormat(f"{path}: {error}") from None
    return data
