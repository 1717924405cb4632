"""Kill a comparison at a random moment, run it again, and compare its rows with an unbroken one's.

    python experiments/benchmarks/kill_and_resume.py [--kills 20] [--seed 0]

Each comparison is a fork of this process, so that no kill is wasted on Python's start-up.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from modfact.experiments import compare
from modfact.training import run as training_run

EXPERIMENT = {
    "env": {"name": "deadliest_catch", "boats": 2, "fog": 0.1, "horizon": 8},
    "steps": 1600,
    "seeds": 2,
    "evaluations": 4,
    "eval_episodes": 8,
    "tune": {"learning_rate": [1e-3, 3e-3], "seeds": 1, "steps": 300},
    "arms": {
        "batched": {"mixer": "qtran", "recurrent": False},
        "recurrent": {"mixer": "qmix", "recurrent": True, "share_weights": False},
    },
}
# How the process is stopped, and its workers. Only a lone process checkpoints this often.
KINDS = [(signal.SIGKILL, 1), (signal.SIGINT, 1), (signal.SIGKILL, 1), (signal.SIGKILL, 2)]
training_run.CHECKPOINT_SECONDS = 0.02


def comparison(out: Path, workers: int) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        compare(EXPERIMENT, out, workers=workers, progress=False)


def run_for(seconds: float | None, out: Path, workers: int, how: int = signal.SIGKILL) -> float:
    """Run the comparison until it ends or `seconds` have passed; return how long it ran."""
    process = multiprocessing.get_context("fork").Process(target=comparison, args=(out, workers))
    started = time.monotonic()
    process.start()
    process.join(seconds)
    if process.is_alive() and process.pid:
        os.kill(process.pid, how)
        process.join()
    return time.monotonic() - started


def outcome(out: Path) -> list[bytes]:
    """The rows, and every policy: weights show a difference that greedy play may hide."""
    paths = [*out.glob("results.csv"), *sorted(out.rglob("*.safetensors"))]
    return [path.read_bytes() for path in paths]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="chooses the moments")
    args = parser.parse_args()
    rng, same = random.Random(args.seed), 0
    kinds = [KINDS[i % len(KINDS)] for i in range(args.kills)]
    print("| Signal | Workers | At share of the time | Runs saved | Checkpoints | Same |")
    print("|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        comparison(Path(scratch, "unbroken"), 1)
        expected = outcome(Path(scratch, "unbroken"))
        counts = {workers for _, workers in kinds}
        whole = {n: run_for(None, Path(scratch, f"timed-{n}"), n) for n in counts}
        if any(outcome(Path(scratch, f"timed-{n}")) != expected for n in counts):
            sys.exit("Two unbroken comparisons differ.")
        for how, workers in kinds:
            out = None
            # A comparison that ended before its moment came was not killed, and does not count.
            while out is None or (out / "curves.png").exists():
                out, share = Path(tempfile.mkdtemp(dir=scratch)), rng.random()
                run_for(share * whole[workers], out, workers, how)
            saved = [len(list(out.rglob(kind))) for kind in ("seed-*.json", "[!.]*.checkpoint")]
            run_for(None, out, 1)
            equal = outcome(out) == expected
            same += equal
            cells = [how.name, workers, f"{share:.2f}", *saved, "yes" if equal else "NO"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(f"\nThe same rows and policies {same} times of {args.kills}.")
    return int(same < args.kills)


if __name__ == "__main__":
    sys.exit(main())
