"""Running what is missing of an experiment, and saving each run as it ends."""

import importlib.util
import json
import math
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from modfact import training
from modfact.documents import located
from modfact.errors import ModfactError, check_int
from modfact.experiments import store
from modfact.experiments.config import load_experiment
from modfact.experiments.design import Cell, Design, make_design
from modfact.experiments.display import Meter
from modfact.experiments.figures import curves_figure
from modfact.experiments.jobs import DISK_FULL, Job, Pool, checkpoint_name
from modfact.experiments.local import LocalPool, default_workers
from modfact.experiments.results import Results, Row, Trial
from modfact.files import PathLike, write_text
from modfact.plots.saving import save_figure

SETTLED = ("done", "failed")


def compare(
    experiment: PathLike | Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    tensorboard: bool = False,
    progress: bool = True,
    **changes: Any,
) -> Results:
    """Train every arm of an experiment on every environment and seed, and compare them.

    Args:
        experiment: a file, a bundled name or a mapping; or give its keys as keywords.
        out: the output folder. Calling again finishes what is missing there. With None,
            the results are returned and no file is kept.
        workers: local processes; all cores by default. 1 trains in this process.
        scheduler: a dask scheduler's address, or a dask cluster, to run on instead.
        tensorboard: also log the curves under `out/tensorboard`.
        progress: show progress on standard error.
        changes: top-level keys of the experiment to replace, such as `steps` or `seeds`.
    """
    design = make_design(load_experiment(experiment, **changes))
    options = {"workers": workers, "scheduler": scheduler, "tensorboard": tensorboard}
    if out is not None:
        return run_design(design, out, progress=progress, **options)
    with tempfile.TemporaryDirectory(prefix="modfact-") as scratch:
        return replace(run_design(design, scratch, progress=progress, **options), folder=None)


def run_design(
    design: Design,
    out: PathLike,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    tensorboard: bool = False,
    progress: bool = True,
) -> Results:
    """Finish `design` in the folder `out`. The arguments are those of `compare`."""
    out = Path(out).expanduser()
    if tensorboard and importlib.util.find_spec("tensorboard") is None:
        raise ModfactError(
            "TensorBoard is not installed. Install the extra: pip install '.[tensorboard]'."
        )
    experiment = design.experiment
    outline = Results(name=experiment.name, description=experiment.description, cases=design.cases)
    identity = json.loads(json.dumps(design.identity(), default=str))
    pool = _pool(design, out, workers, scheduler)
    with closing(pool), training.claim_folder(out, identity):
        try:
            store.save_outline(out, outline, experiment.seeds)
            finish = partial(_finish, out=out, pool=pool, progress=progress, log=tensorboard)
            chosen = dict.fromkeys(design.cells, 0)
            if experiment.tuning:
                finish(_tuning_jobs(design), "Tuning")
                outline, chosen = _tuned(design, outline, out)
                store.save_outline(out, outline, experiment.seeds)
            jobs = [
                job
                for cell, i in chosen.items()
                for job in _jobs(cell, cell.plans[i], experiment.seeds, None)
            ]
            try:
                finish(jobs, "Training")
            except BaseException:
                with suppress(OSError):
                    _publish(out)
                raise
            results = _publish(out)
            save_figure(curves_figure(results.cases), out / store.PLOT)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            raise OSError(
                error.errno,
                f"No room is left for {out}. Finished runs are saved: free some space, "
                "then run the same command again",
            ) from error
    return results


def _pool(design: Design, out: Path, workers: int | None, scheduler: Any) -> Pool:
    seeds = design.experiment.seeds
    if scheduler is None:
        jobs = [j for c in design.cells for plan in c.plans for j in _jobs(c, plan, seeds, None)]
        for job in jobs:
            with located(job.title):
                job.plan.require_room(len(job.seeds))
        count = default_workers(jobs) if workers is None else check_int("workers", workers)
        return LocalPool(out, count)
    if workers is not None:
        raise ModfactError("Give either workers or a scheduler: a cluster brings its own workers.")
    from modfact.experiments.cluster import ClusterPool

    return ClusterPool(out, scheduler)


def _jobs(
    cell: Cell, plan: training.Plan, seeds: tuple[int, ...], candidate: int | None
) -> list[Job]:
    place, title = store.run_place(cell.case, cell.arm), f"{cell.arm} on {cell.case}"
    if candidate is not None:
        place = store.tuning_place(cell.case, cell.arm, candidate)
        title += f", candidate {candidate}"
    count = math.ceil(len(seeds) / plan.seeds_per_batch)
    bounds = [len(seeds) * i // count for i in range(count + 1)]
    light, distance = replace(plan, graph=None), cell.plans[0].distance
    return [Job(light, seeds[i:j], place, title, distance) for i, j in pairwise(bounds)]


def _tuning_jobs(design: Design) -> list[Job]:
    assert design.experiment.tuning is not None
    return [
        job
        for cell in design.cells
        for i, plan in enumerate(cell.tuning_plans)
        for job in _jobs(cell, plan, design.experiment.tuning.seeds, i)
    ]


def _tuned(design: Design, outline: Results, out: Path) -> tuple[Results, dict[Cell, int]]:
    """Each cell's candidate with the best mean final return, and the outline that records it."""
    tuning = design.experiment.tuning
    assert tuning is not None
    rows: list[Row] = []
    chosen = {}
    for cell in design.cells:
        scores = []
        for i in range(len(tuning.candidates)):
            folder = out / store.tuning_place(cell.tuned_on, cell.arm, i)
            trials = [store.load_trial(folder, seed) for seed in tuning.seeds]
            # A crash may pass, so a choice made without that run might not be made again.
            if crash := next((trial for trial in trials if trial.status == "crashed"), None):
                raise ModfactError(
                    f"Tuning {cell.arm!r} on {cell.case} crashed: {crash.cause} "
                    "Finished runs are saved; run the same command again once that is fixed."
                )
            finals = [
                t.history[-1].mean_return if t.status == "done" else -math.inf for t in trials
            ]
            scores.append(fmean(finals))
        chosen[cell] = scores.index(max(scores))
        for i, plan in enumerate(cell.tuning_plans):
            candidate, score = tuning.candidates[i], scores[i]
            budget = {"seeds": len(tuning.seeds), "steps": plan.config.steps}
            verdict = {"return": score if score > -math.inf else None, "chosen": i == chosen[cell]}
            rows.append({"env": cell.case, "arm": cell.arm} | candidate | budget | verdict)
    settings = {(c.case, c.arm): c.plans[i].describe() for c, i in chosen.items()}
    cases = [
        replace(case, arms=[replace(a, settings=settings[case.label, a.name]) for a in case.arms])
        for case in outline.cases
    ]
    return replace(outline, cases=cases, tuning=rows), chosen


def _finish(
    jobs: list[Job], title: str, *, out: Path, pool: Pool, progress: bool, log: bool
) -> None:
    """Run the jobs that lack a settled run. A crash is tried again; a non-finite value is not."""
    todo = []
    for job in jobs:
        trials = [store.load_trial(out / job.place, seed) for seed in job.seeds]
        if all(trial.status in SETTLED for trial in trials):
            _wrap_up(job, trials, out, log)
        else:
            todo.append(job)
    # The longest jobs start first, so that no core waits for one at the end.
    todo.sort(key=lambda job: -job.steps * len(job.plan.environment.spec.agents))
    if not todo:
        return
    with Meter(title, jobs, todo, shown=progress) as meter:
        for job, outcomes in pool.run(todo, meter.update):
            for trial, policy in outcomes:
                if store.load_trial(out / job.place, trial.seed).status not in SETTLED:
                    store.save_trial(out / job.place, trial, policy)
            trials = [trial for trial, _ in outcomes]
            if all(trial.status in SETTLED for trial in trials):
                _wrap_up(job, trials, out, log)
            meter.finish(job, trials)


def _wrap_up(job: Job, trials: list[Trial], out: Path, log: bool) -> None:
    """Drop a settled job's checkpoints, which hold its replay; a failed run keeps its own."""
    batches = {job.seeds, *((seed,) for seed in job.seeds)}
    for seeds in batches - {(trial.seed,) for trial in trials if trial.status == "failed"}:
        (out / job.place / checkpoint_name(seeds)).unlink(missing_ok=True)
    if log:
        from modfact.experiments.events import write_events

        for trial in trials:
            write_events(out / "tensorboard" / job.place / f"seed-{trial.seed}", trial)


def _publish(out: Path) -> Results:
    results = store.load_results(out)
    write_text(out / store.TABLE, store.csv_text(results.rows()))
    return results
