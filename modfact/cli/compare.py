"""`modfact compare`: run an experiment's arms and compare them."""

import argparse
import shlex
import sys
from pathlib import Path

from modfact.experiments import bundled_experiments, load_experiment
from modfact.experiments.store import PLOT, TABLE, slug


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(bundled_experiments())
    parser.add_argument("experiment", help=f"an experiment file, or a bundled name: {names}")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the output folder (default: runs/NAME); run again to finish what is missing there",
    )
    parser.add_argument("--steps", type=float, metavar="N", help="replace the step budgets")
    parser.add_argument("--seeds", type=int, metavar="N", help="replace the number of seeds")
    parser.add_argument("--device", help="replace the device: cpu or cuda")
    parser.add_argument("--workers", type=int, metavar="N", help="processes (default: all cores)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this dask scheduler instead")
    parser.add_argument("--tensorboard", action="store_true", help="log to DIR/tensorboard too")


def run(args: argparse.Namespace) -> int:
    given = {"steps": args.steps, "seeds": args.seeds, "device": args.device}
    changes = {key: value for key, value in given.items() if value is not None}
    experiment = load_experiment(args.experiment, **changes)
    out = args.out or Path("runs", slug(Path(args.experiment).stem.lower()))

    # These load torch, which a mistake in the file should not have to wait for.
    from modfact.experiments import display
    from modfact.experiments.design import make_design
    from modfact.experiments.runner import run_design

    design = make_design(experiment)
    print(display.partitions_text(design.cases), end="\n\n", flush=True)
    try:
        results = run_design(
            design,
            out,
            workers=args.workers,
            scheduler=args.scheduler,
            tensorboard=args.tensorboard,
        )
    except KeyboardInterrupt:
        print("Finished runs are saved. Run the same command again to go on.", file=sys.stderr)
        raise
    display.print_results(results, display.stdout_console())
    print(f"Rows:   {out / TABLE}\nCurves: {out / PLOT}")
    print(f"For a full report, run: modfact report {shlex.quote(str(out))}")
    # A non-finite value is a finding about an arm. A crash means that work is left to do.
    return int(any(row["status"] == "crashed" for row in results.problems()))
