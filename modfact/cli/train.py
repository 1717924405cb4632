"""`modfact train`: train one team."""

import argparse
import json
import shlex
import sys
import warnings
from pathlib import Path

from modfact.cli.options import add_env_arguments, env_from_args, key_values
from modfact.errors import ModfactError

_SHORTCUTS = ("mixer", "subteams", "graph", "max_size", "transform", "steps", "gamma", "device")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the output folder; run again to finish what is missing there",
    )
    parser.add_argument("--mixer", help="one of the names in `modfact list`")
    parser.add_argument(
        "--subteams", help='auto (default), global, discover, "a,b;c" or a partition file'
    )
    parser.add_argument("--graph", metavar="FILE", help="a graph, in place of the environment's")
    parser.add_argument("--max-size", type=int, metavar="N", help="most agents in a subteam")
    parser.add_argument("--transform", help="a payoff transformation, such as exp")
    parser.add_argument("--steps", type=float, metavar="N", help="steps of the whole team")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gamma", type=float, help="the discount")
    parser.add_argument("--recurrent", action=argparse.BooleanOptionalAction, help="GRU agents")
    parser.add_argument("--device", help="cpu (default) or cuda")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any other training setting, such as learning_rate=3e-4; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_env_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = key_values("--set", args.set)
    for name in (*_SHORTCUTS, "recurrent"):
        if getattr(args, name) is not None:
            if name in settings:
                raise ModfactError(f"{name} is given twice: as an option and with --set.")
            settings[name] = getattr(args, name)

    # These load torch, which `--help` should not have to wait for.
    from rich.console import Console
    from rich.progress import Progress

    from modfact.training import make_plan, train_plan
    from modfact.training.policy import POLICY

    plan = make_plan(env_from_args(args), **settings)
    if plan.note:
        warnings.warn(plan.note, stacklevel=1)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task("training", total=plan.config.steps)
        try:
            done = train_plan(
                plan, args.seed, args.out, on_progress=lambda at: bars.update(task, completed=at)
            )
        except KeyboardInterrupt:
            print("Run the same command again to go on from the checkpoint.", file=sys.stderr)
            raise

    last = done.history[-1].mean_return if done.history else None
    policy = args.out / POLICY
    if args.json:
        print(json.dumps(done.record() | {"return": last, "policy": str(policy)}))
        return
    sizes = sorted({len(subteam) for subteam in done.partition.subteams})
    size = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else f"{sizes[0]}"
    print(
        f"Subteams: {len(done.partition):,} of size {size}, with {plan.config.describe()['mixer']}"
    )
    print(f"Trained:  {done.steps:,} steps, {done.updates:,} updates")
    if last is not None:
        optimum = plan.environment.optimum
        known = "" if optimum is None else f" (the optimum is {optimum:.5g})"
        print(f"Return:   {last:.5g} at the last evaluation{known}")
    print(f"Curve:    {args.out / 'results.csv'}\nPolicy:   {policy}")
    print(f"To play it, run: modfact evaluate {shlex.quote(str(args.out))}", end="")
    print("" if plan.environment.vectorized else " ENV")
