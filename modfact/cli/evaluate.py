"""`modfact evaluate`: play a saved policy."""

import argparse
import json
from pathlib import Path

from modfact.cli.options import add_env_arguments, env_request
from modfact.errors import ModfactError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", type=Path, help="a policy file, or the folder that `train` wrote")
    add_env_arguments(parser, optional=True)
    parser.add_argument("--episodes", type=int, metavar="N", help="default: 1000; 100 if outside")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.epilog = "Without ENV, a policy plays the built-in environment that it was trained on."


def run(args: argparse.Namespace) -> None:
    # These load torch, which `--help` should not have to wait for.
    from modfact.envs import ENVIRONMENTS, as_environment
    from modfact.training import load_policy

    policy = load_policy(args.policy)
    source, options = env_request(args)
    name = policy.trained_on["name"]
    if args.env is None:
        # A name in a file must never choose code to run.
        if name not in ENVIRONMENTS:
            raise ModfactError(
                f"This policy was trained on {name!r}, which is not built in. "
                "Name the environment: modfact evaluate POLICY ENV."
            )
        source = policy.trained_on | source | {"name": name}
    environment = as_environment(source, **policy.rules | options)
    episodes = args.episodes
    if episodes is None:
        episodes = 1000 if environment.vectorized else 100
    returns = policy.returns(environment, episodes, args.seed)
    mean = float(returns.mean())
    error = float(returns.std()) / episodes**0.5 if episodes > 1 else None
    if args.json:
        print(json.dumps({"return": mean, "standard_error": error, "episodes": episodes}))
    else:
        spread = "" if error is None else f" (standard error {error:.2g})"
        print(f"Mean return {mean:.6g}{spread} over {episodes:,} episodes.")
