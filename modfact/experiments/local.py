"""Running jobs on this machine's cores.

The workers are fresh interpreters, not `multiprocessing` children. They never import the
user's script, so it needs no main guard, and they inherit no lock on the output folder.
"""

import os
import queue
import subprocess
import sys
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil
import torch

from modfact.experiments.jobs import ATTEMPTS, Finished, Job, OnProgress, crashed, pack, run_job
from modfact.experiments.worker import relay, send

type Inbox = queue.SimpleQueue[tuple[_Worker, str, Any]]
WORKER_BYTES = 500_000_000
"""Roughly what a worker needs apart from its replay."""
GPU_WORKER_BYTES = 5_000_000_000
"""The same for a worker that trains on a GPU, which needs about half as much on the host."""
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# Ctrl-C reaches the whole process group, but it is the parent's to handle.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]\n"
    "from modfact.experiments.worker import main; main()"
)


def default_workers(jobs: Sequence[Job]) -> int:
    """One worker for each core that this process may use, as far as memory allows."""
    largest = max(job.plan.replay_bytes * len(job.seeds) for job in jobs)
    fitting = psutil.virtual_memory().available // (WORKER_BYTES + largest)
    for device in {job.plan.config.device for job in jobs} - {"cpu"}:
        on_gpu = torch.cuda.mem_get_info(device)[0] // (GPU_WORKER_BYTES + largest)
        fitting = min(fitting, on_gpu, 2 * psutil.virtual_memory().available // GPU_WORKER_BYTES)
    return max(1, min(os.process_cpu_count() or 1, fitting, len(jobs)))


class _Worker:
    """A process that runs one job at a time, and posts (worker, kind, value) to `inbox`."""

    def __init__(self, inbox: Inbox) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
        )
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.requests = self.process.stdin
        relay(
            self.process.stdout,
            lambda message: inbox.put((self, message[0], message[1])),
            at_end=lambda: inbox.put((self, "died", None)),
        )

    def give(self, job: Job, out: Path) -> None:
        packed = pack(job, _importable)
        with suppress(BrokenPipeError):  # Its death is already on the way to the inbox.
            send(self.requests, (packed, (out / job.place).resolve()))

    def stop(self) -> int:
        self.process.kill()
        with suppress(BrokenPipeError):
            self.requests.close()
        return self.process.wait()


def _importable(module: ModuleType) -> bool:
    found = PathFinder.find_spec(module.__name__)
    return found is not None and found.origin == module.__file__


class LocalPool:
    """Up to `size` workers, which stay for later calls of `run`. A size of 1 is this process."""

    def __init__(self, out: Path, size: int) -> None:
        self.out, self.size = out, size
        self.inbox: Inbox = queue.SimpleQueue()
        self.idle: list[_Worker] = []
        self.busy: dict[_Worker, Job] = {}

    def run(self, jobs: Sequence[Job], on_progress: OnProgress) -> Finished:
        """Yield each job with its outcomes as it ends."""
        if self.size == 1:
            for job in jobs:
                yield job, run_job(job, self.out / job.place, partial(on_progress, job))
            return
        waiting = deque(jobs)
        deaths: Counter[Job] = Counter()
        while waiting or self.busy:
            while waiting and len(self.busy) < self.size:
                worker = self.idle.pop() if self.idle else _Worker(self.inbox)
                self.busy[worker] = waiting.popleft()
                worker.give(self.busy[worker], self.out)
            worker, kind, value = self.inbox.get()
            if kind == "progress":
                on_progress(self.busy[worker], value)
            elif kind == "stop":
                raise value
            elif kind == "done":
                self.idle.append(worker)
                yield self.busy.pop(worker), value
            elif worker in self.idle:
                self.idle.remove(worker)
                worker.stop()
            else:
                status, job = worker.stop(), self.busy.pop(worker)
                deaths[job] += 1
                if deaths[job] < ATTEMPTS:
                    waiting.appendleft(job)
                    continue
                cause = (
                    f"Its worker process died {ATTEMPTS} times (exit status {status}). "
                    "If memory ran out, use fewer workers."
                )
                yield job, crashed(job, cause)

    def close(self) -> None:
        """End every worker, whatever it is doing."""
        for worker in [*self.idle, *self.busy]:
            worker.stop()
