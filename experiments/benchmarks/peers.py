"""Time modfact beside BenchMARL and XuanCe: global QMIX on sequential firefighting, one core.

    python experiments/benchmarks/peers.py --agents 8 64 256 --observations discrete real

Each peer is installed from PyPI into its own virtualenv under .peers/. Each cell runs in a
fresh process, and is timed in processor seconds once the trainer has warmed up.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

TRAINERS = Path(__file__).resolve().parent / "trainers"
TORCH = "torch==2.13.0"
PEERS = {
    "benchmarl": ["benchmarl==1.5.2", "torchrl==0.11.1", "tensordict==0.11.0"],
    "xuance": ["xuance==1.4.4", "numpy==1.26.4", "gymnasium==1.2.3"],
}
NETWORKS = ("feed-forward", "gru")
CELL_KEYS = ("network", "observations", "agents", "episodes_per_update")
QUIET = {"WANDB_MODE": "disabled", "TQDM_DISABLE": "1", "CUDA_VISIBLE_DEVICES": ""}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, nargs="+", default=[8])
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument(
        "--observations", nargs="+", choices=("discrete", "real"), default=["discrete"]
    )
    parser.add_argument(
        "--episodes-per-update", type=int, nargs="+", choices=(1, 32), default=[1, 32]
    )
    names = ["modfact", *PEERS]
    parser.add_argument("--trainers", nargs="*", choices=names, default=names)
    parser.add_argument(
        "--extra",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "PYTHON", "SCRIPT"),
        help="another trainer, timed by a script like those in trainers/",
    )
    parser.add_argument(
        "--peer-python", default="python3.11", help="for the peers, which do not install on 3.14"
    )
    parser.add_argument("--seconds", type=float, default=2, help="steady state to time per cell")
    parser.add_argument("--core", type=int, help="the core to run on (default: the last)")
    parser.add_argument(
        "--results", type=Path, help="a file that keeps timed cells, which are not timed again"
    )
    parser.add_argument(
        "--rounds",
        type=int,
        default=1,
        help="times to go over the cells; each trainer's best counts",
    )
    return parser.parse_args()


def interpreter(name: str, base: str) -> str:
    """The Python that runs a trainer, installing a peer the first time."""
    if name == "modfact":
        return sys.executable
    folder = TRAINERS.parents[2] / ".peers" / name
    python, stamp, pins = folder / "bin/python", folder / "installed.txt", [TORCH, *PEERS[name]]
    if not stamp.exists() or stamp.read_text().split() != pins:
        if shutil.which(base) is None:
            raise SystemExit(
                f"{name} needs {base}. Install it, or name another with --peer-python."
            )
        print(f"Installing {name} into {folder}", file=sys.stderr)
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        # torch goes first, so that no peer pulls in a later release.
        for packages in ([TORCH], pins):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        stamp.write_text("\n".join(pins))
    return str(python)


def measure(command: list[str], cell: dict) -> dict:
    """One cell's figures from a fresh process, or the error that stopped it."""
    env = os.environ | QUIET | ONE_THREAD | {"PYTHONPATH": str(TRAINERS)}
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [*command, json.dumps(cell)], cwd=scratch, env=env, capture_output=True, text=True
        )
    if done.returncode:
        print(done.stderr[-3000:], file=sys.stderr)
        return {"error": f"exit status {done.returncode}"}
    return json.loads(done.stdout.splitlines()[-1])


def speed(row: dict) -> float:
    return row.get("steps_per_second", 0)


def table(cells: list[tuple], names: list[str], found: dict[tuple, list[dict]]) -> str:
    """Steps per second (peak MB) of each trainer, and modfact's ratio to the fastest other."""
    header = [
        "Network",
        "Observations",
        "Agents",
        "Episodes per update",
        *names,
        "modfact / fastest peer",
    ]
    lines = [header, ["---"] * len(header)]
    for cell in cells:
        results = {name: max(found[name, *cell], key=speed, default={}) for name in names}
        rates = {name: r["steps_per_second"] for name, r in results.items() if r.get("peak_mb")}
        shown = [
            f"{rates[name]:,.0f} ({r['peak_mb']:,.0f})" if name in rates else r.get("error", "-")
            for name, r in results.items()
        ]
        ours = rates.pop("modfact", None)
        ratio = f"{ours / max(rates.values()):.1f}" if ours and rates else "-"
        lines.append([*map(str, cell), *shown, ratio])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    args = arguments()
    commands = {
        name: [interpreter(name, args.peer_python), str(TRAINERS / f"time_{name}.py")]
        for name in args.trainers
    }
    commands |= {name: list(map(os.path.abspath, command)) for name, *command in args.extra}
    # Children inherit this, so a peer's helper threads and processes share the one core.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0)) if args.core is None else args.core})
    log = args.results or Path(os.devnull)
    found = defaultdict(list)
    for row in map(json.loads, log.read_text().splitlines() if log.exists() else []):
        if speed(row):
            found[row["trainer"], *(row[key] for key in CELL_KEYS)].append(row)
    axes = args.networks, args.observations, args.agents, args.episodes_per_update
    cells = list(itertools.product(*axes))
    for done, cell, name in itertools.product(range(args.rounds), cells, commands):
        if len(found[name, *cell]) <= done:
            settings = dict(zip(CELL_KEYS, cell, strict=True)) | {"seconds": args.seconds}
            row = {"trainer": name} | settings | measure(commands[name], settings)
            found[name, *cell].append(row)
            with log.open("a") as file:
                print(json.dumps(row), file=file)
            print(json.dumps(row), file=sys.stderr)
    print("Environment steps per processor second (peak MB), after start-up.\n")
    print(table(cells, list(dict.fromkeys([*commands, *(key[0] for key in found)])), found))


if __name__ == "__main__":
    main()
