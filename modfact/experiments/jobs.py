"""The unit of work: a fixed batch of seeds of one arm, and how it travels to a worker."""

import errno
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import cloudpickle

from modfact import training
from modfact.errors import ModfactError
from modfact.experiments.results import Point, Trial

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
ATTEMPTS = 3
"""How often a job may lose its worker before it counts as crashed."""


@dataclass(frozen=True, eq=False)
class Job:
    """Seeds that train together. The batch never depends on the machine or on what is done."""

    plan: training.Plan
    seeds: tuple[int, ...]
    place: Path
    """The folder of its runs, relative to the output folder."""
    title: str
    distance: dict[str, Any] | None = None
    """Worked out once for the arm, so that the plan can travel without its graph."""

    @property
    def steps(self) -> int:
        """The environment steps of all its seeds."""
        return self.plan.config.steps * len(self.seeds)


class Outcome(NamedTuple):
    """A finished run, and its policy file's bytes if it has one."""

    trial: Trial
    policy: bytes | None = None


type Finished = Iterator[tuple[Job, list[Outcome]]]
type OnProgress = Callable[[Job, int], None]


class Pool(Protocol):
    """Somewhere to run jobs."""

    def run(self, jobs: Sequence[Job], on_progress: OnProgress) -> Finished: ...

    def close(self) -> None: ...


def checkpoint_name(seeds: Sequence[int]) -> str:
    """The checkpoint file of a batch of seeds."""
    return f"{'seed' if len(seeds) == 1 else 'batch'}-{seeds[0]}.checkpoint"


def run_job(job: Job, folder: Path, on_progress: Callable[[int], None]) -> list[Outcome]:
    """Train a job's seeds, keeping checkpoints in `folder`.

    An error becomes the runs' outcome, so that other jobs go on; a full disk stops them all.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return _train(job, job.seeds, folder, on_progress, done=0)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise
        if isinstance(error, ModfactError):
            return crashed(job, str(error))
        return crashed(job, f"{type(error).__name__}: {error}", traceback.format_exc())


def crashed(job: Job, cause: str, trace: str = "") -> list[Outcome]:
    """The outcomes of a job that an error or a dead worker stopped."""
    record = {"traceback": trace} if trace else {}
    return [Outcome(Trial(seed=s, status="crashed", cause=cause, record=record)) for s in job.seeds]


def _train(
    job: Job, seeds: tuple[int, ...], folder: Path, on_progress: Callable[[int], None], done: int
) -> list[Outcome]:
    try:
        runs = training.train_seeds(
            job.plan,
            list(seeds),
            checkpoint=folder / checkpoint_name(seeds),
            on_progress=lambda steps: on_progress(done + steps * len(seeds)),
        )
        return [_outcome(job, run) for run in runs]
    except training.TrainingFailed as failure:
        if len(seeds) == 1:
            history, cause = _points(failure.history), str(failure)
            return [Outcome(Trial(seed=seeds[0], status="failed", history=history, cause=cause))]
    # One seed spoiled the batch. Alone, only that one fails.
    return [
        outcome
        for i, seed in enumerate(seeds)
        for outcome in _train(job, (seed,), folder, on_progress, i * job.plan.config.steps)
    ]


def _outcome(job: Job, run: training.Run) -> Outcome:
    record = run.record()
    record["distance"] = record["distance"] or job.distance
    trial = Trial(seed=run.seed, status="done", history=_points(run.history), record=record)
    return Outcome(trial, run.policy.to_bytes())


def _points(history: Sequence[training.Evaluation]) -> tuple[Point, ...]:
    return tuple(Point(*evaluation) for evaluation in history)


def pack(job: Job, importable: Callable[[ModuleType], bool]) -> bytes:
    """A job as bytes, with the code of those single-file modules that a worker cannot import."""
    with _by_value([module for module in _single_files() if not importable(module)]):
        try:
            return cloudpickle.dumps(job)
        except Exception as error:
            raise ModfactError(
                f"{job.title} cannot be sent to a worker ({error}). Pass a function that builds "
                "the environment afresh, or run in this process with workers=1."
            ) from error


def _single_files() -> list[ModuleType]:
    """The loaded top-level modules that are one Python file outside the installation."""
    return [
        module
        for name, module in list(sys.modules.items())
        if "." not in name
        and isinstance(module, ModuleType)
        and vars(module).get("__name__") == name
        and "__path__" not in vars(module)
        and (file := str(vars(module).get("__file__"))).endswith(".py")
        and "site-packages" not in file
        and name not in sys.stdlib_module_names
    ]


@contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in already]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
