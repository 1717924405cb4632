"""modfact check-env"""

import argparse

from modfact.cli.options import add_env_arguments, env_request
from modfact.errors import ModfactError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_env_arguments(parser)
    parser.add_argument("--steps", type=int, default=500, help="random steps to play (default 500)")
    parser.add_argument("--seed", type=int, default=0)


def run(args: argparse.Namespace) -> None:
    from modfact.envs import check_env

    source, options = env_request(args)
    report = check_env(source, steps=args.steps, seed=args.seed, **options)
    if not report.ok:
        raise ModfactError(str(report))
    print(report)
