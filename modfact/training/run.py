"""`train`, and what it returns."""

import json
import platform
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

import modfact
from modfact.documents import FORMAT_VERSION
from modfact.envs.streams import derive_seed
from modfact.errors import check_int
from modfact.files import PathLike, write_text
from modfact.graphs import Partition
from modfact.training.checkpoint import load_checkpoint, save_checkpoint
from modfact.training.folder import claim_folder
from modfact.training.learner import Learner
from modfact.training.plan import Plan, make_plan
from modfact.training.policy import MAX_SEED, POLICY, Policy
from modfact.training.trainer import Evaluation, Trainer

CHECKPOINT_SECONDS = 30.0
# Training goes on for at least this many times as long as the last checkpoint took to write.
_SAVING_GAP = 50


@dataclass(frozen=True)
class Run:
    """One seed's result."""

    plan: Plan
    seed: int
    history: list[Evaluation]
    steps: int
    updates: int
    _learner: Learner
    _index: int

    def __repr__(self) -> str:
        return f"Run(seed={self.seed}, steps={self.steps}, subteams={len(self.partition)})"

    @property
    def partition(self) -> Partition:
        assert self.plan.partition is not None
        return self.plan.partition

    @cached_property
    def policy(self) -> Policy:
        return Policy.of(self._learner.model.agents, self._index, self.plan.environment)

    def evaluate(self, episodes: int = 1000, seed: int | None = None) -> float:
        """The mean undiscounted return of the greedy policy, on episodes that it has not met."""
        seed = derive_seed(self.seed, "final evaluation") if seed is None else seed
        return self.policy.evaluate(self.plan.environment, episodes, seed)

    def estimate(self, episodes: int = 100) -> float:
        """The discounted return that the learner itself expects from an episode's start."""
        seeds = [derive_seed(self.seed, "estimate")] * self._learner.model.seeds
        started = self.plan.environment.start(seeds, episodes, self.plan.config.device)
        with closing(started) as batch:
            return float(self._learner.start_values(batch.reset())[self._index].mean())

    def record(self) -> dict[str, Any]:
        """How the run was made, as JSON data."""
        settings = self.plan.describe()
        versions = {"modfact": modfact.__version__, "python": platform.python_version()}
        return {
            "version": FORMAT_VERSION,
            "seed": self.seed,
            "steps": self.steps,
            "updates": self.updates,
            "partition": settings.pop("subteams"),
            "distance": self.plan.distance,
            "settings": settings,
            "versions": versions | {"torch": str(torch.__version__), "numpy": np.__version__},
        }


def train(
    env: Any,
    *,
    seed: int = 0,
    out: PathLike | None = None,
    stop_after: int | None = None,
    on_progress: Callable[[int], None] | None = None,
    **settings: Any,
) -> Run:
    """Train one team, with a mixer for each subteam.

    Args:
        env: a built-in environment, its name, a scenario file, or a function that returns a
            PettingZoo parallel environment or a Gymnasium one with tuple spaces.
        seed: decides every random choice.
        out: a folder for the policy, learning curve and checkpoint. Training with the same
            settings and folder again finishes what is missing.
        stop_after: pause once this many of the steps are taken.
        on_progress: is told the number of steps taken, often.
        **settings: `subteams` ("auto", "global", "discover", a Partition or a list of lists),
            `graph`, `max_size`, and any field of `TrainConfig`, such as `mixer` and `steps`.
    """
    if stop_after is not None:
        stop_after = check_int("stop_after", stop_after)
    plan = make_plan(env, **settings)
    if plan.note:
        warnings.warn(plan.note, stacklevel=2)
    return train_plan(plan, seed, out, stop_after=stop_after, on_progress=on_progress)


def train_plan(plan: Plan, seed: int, out: PathLike | None, **options: Any) -> Run:
    """`train` for a plan that is already made."""
    if out is None:
        return train_seeds(plan, [seed], **options)[0]
    seed = check_int("seed", seed, 0, MAX_SEED)
    plan.require_room(1)
    with claim_folder(out, plan.describe() | {"seed": seed}) as folder:
        (run,) = train_seeds(plan, [seed], checkpoint=folder / "checkpoint.safetensors", **options)
        rows = [f"{seed},{at.step},{at.mean_return!r},{at.updates}\n" for at in run.history]
        write_text(folder / "results.csv", "".join(["seed,step,return,updates\n", *rows]))
        write_text(folder / "run.json", json.dumps(run.record(), indent=2) + "\n")
        run.policy.save(folder / POLICY)
    return run


def train_seeds(
    plan: Plan,
    seeds: Sequence[int],
    *,
    checkpoint: Path | None = None,
    stop_after: int | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> list[Run]:
    """Train up to `plan.seeds_per_batch` seeds as one batch; they stay independent of each other.

    The run is saved to `checkpoint` from time to time, and continues from it if it exists.
    """
    seeds = [check_int("seed", seed, 0, MAX_SEED) for seed in seeds]
    check_int("The number of seeds in one batch", len(seeds), 1, plan.seeds_per_batch)
    plan.require_room(len(seeds))
    with _torch_settings(plan.config.threads):
        plan = plan if plan.partition else plan.discovered(seeds[0])
        settings = plan.describe() | {"seeds": seeds}
        trainer = Trainer(
            plan.environment, plan.subteam_indices, plan.config, seeds, plan.discovery_steps
        )
        with closing(trainer.batch):
            if checkpoint and checkpoint.exists():
                load_checkpoint(checkpoint, trainer, settings)
            stop = min(stop_after or plan.config.steps, plan.config.steps)
            saved_at, saving = time.monotonic(), 0.0
            while trainer.step < stop:
                trainer.advance()
                now = time.monotonic()
                wanted = trainer.just_evaluated or now - saved_at >= CHECKPOINT_SECONDS
                due = wanted and now - saved_at >= _SAVING_GAP * saving
                if checkpoint and (due or trainer.step >= stop):
                    save_checkpoint(checkpoint, trainer, settings)
                    saved_at = time.monotonic()
                    saving = saved_at - now
                if on_progress:
                    on_progress(trainer.step)
            trainer.check()
    return [
        Run(plan, seed, trainer.history[i], trainer.step, trainer.updates, trainer.learner, i)
        for i, seed in enumerate(seeds)
    ]


@contextmanager
def _torch_settings(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    # The averages of a unit that never fires decay into denormal numbers, which are slow.
    torch.set_flush_denormal(True)
    # glibc hands freed memory back to the system, to be faulted in again at the next update,
    # unless it has once seen a larger block freed.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)
