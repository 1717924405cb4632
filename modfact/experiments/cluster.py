"""Running jobs on dask.distributed. Jobs and outcomes travel as messages: no shared disk."""

import os
import pickle
import sys
import tempfile
import threading
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from modfact import __version__
from modfact.envs.outside import Outside
from modfact.errors import ModfactError
from modfact.experiments.jobs import (
    Finished,
    Job,
    OnProgress,
    Outcome,
    checkpoint_name,
    crashed,
    pack,
    run_job,
)
from modfact.experiments.worker import throttled
from modfact.files import atomic_path

try:
    import distributed
except ImportError:
    raise ModfactError(
        "A scheduler needs dask. Install modfact's `cluster` extra: pip install '.[cluster]'."
    ) from None

CONNECT_SECONDS = 10
PROGRESS_SECONDS = 1.0
# Threads of one dask worker would share torch's thread count and global random generators.
_ONE_AT_A_TIME = threading.Lock()


class ClusterPool:
    """The workers of a dask scheduler, which is given as an address or as a cluster."""

    def __init__(self, out: Path, scheduler: Any) -> None:
        self.out, self.scheduler = out, scheduler
        try:
            self.client = distributed.Client(
                scheduler, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise ModfactError(
                f"No dask scheduler answers at {scheduler} ({error}). "
                "Start one with `dask scheduler`, and pass the address that it prints."
            ) from None

    def run(self, jobs: Sequence[Job], on_progress: OnProgress) -> Finished:
        """Yield each job with its outcomes as it ends."""
        client, topic = self.client, f"modfact-{uuid.uuid4().hex}"
        if not client.nthreads():
            print(f"Waiting for workers to join {client.scheduler.address}.", file=sys.stderr)
        client.subscribe_topic(topic, lambda event: on_progress(jobs[event[1][0]], event[1][1]))
        futures = {
            client.submit(
                _run_remotely,
                pack(job, importable=lambda module: False),
                _env_code(job),
                __version__,
                topic,
                index,
                key=f"{topic}-{index}",
                priority=-index,
            ): job
            for index, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            if future.cancelled():
                raise ModfactError(
                    f"The scheduler at {self.scheduler} is gone or cancelled the work. "
                    "Finished runs are saved; run the same command again to finish the rest."
                )
            try:
                outcomes, checkpoints = future.result()
            except Exception as error:
                outcomes, checkpoints = crashed(job, f"{type(error).__name__}: {error}"), {}
            for seed, content in checkpoints.items():
                with atomic_path(self.out / job.place / checkpoint_name([seed])) as partial:
                    partial.write_bytes(content)
            yield job, outcomes

    def close(self) -> None:
        """Leave the scheduler, which drops the jobs that have not started."""
        self.client.close()


def _env_file(job: Job) -> tuple[Path, str] | None:
    """The file and function of an environment that is given as `file.py:function`."""
    environment = job.plan.environment
    given = environment.source.given if isinstance(environment, Outside) else None
    file, _, function = given.rpartition(":") if isinstance(given, str) else ("", "", "")
    return (Path(file), function) if file.lower().endswith(".py") else None


def _env_code(job: Job) -> bytes:
    found = _env_file(job)
    return found[0].read_bytes() if found else b""


def _unpack(packed: bytes, code: bytes, scratch: Path) -> Job:
    """A job, with a copy of its environment's file unless this machine has the same one."""
    job = pickle.loads(packed)
    if found := _env_file(job):
        file, function = found
        if not (os.path.isfile(file) and file.read_bytes() == code):
            (scratch / file.name).write_bytes(code)
            environment = job.plan.environment
            given = f"{scratch / file.name}:{function}"
            environment.source = replace(environment.source, given=given)
    return job


def _run_remotely(
    packed: bytes, code: bytes, version: str, topic: str, index: int
) -> tuple[list[Outcome], dict[int, bytes]]:
    """A job's outcomes, and the last good checkpoint of each seed that failed."""
    if version != __version__:
        raise ModfactError(f"A worker has modfact {__version__}. Install {version} on all of them.")
    worker = distributed.get_worker()
    on_progress = throttled(lambda steps: worker.log_event(topic, [index, steps]), PROGRESS_SECONDS)
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory("", "job-", worker.local_directory) as scratch:
        outcomes = run_job(_unpack(packed, code, Path(scratch)), Path(scratch), on_progress)
        failed = [trial.seed for trial, _ in outcomes if trial.status == "failed"]
        paths = {seed: Path(scratch, checkpoint_name([seed])) for seed in failed}
        return outcomes, {seed: path.read_bytes() for seed, path in paths.items() if path.exists()}
