"""`modfact list`: the environments, mixers and bundled files."""

import argparse
import inspect
import json
from typing import Any

from modfact.files import bundled

KINDS = ("environments", "scenarios", "mixers", "transforms", "experiments", "graphs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=KINDS, help="list only these")
    parser.add_argument("--json", action="store_true", help="print the lists as JSON")


def run(args: argparse.Namespace) -> None:
    lists = {kind: _entries(kind) for kind in KINDS if args.kind in (None, kind)}
    if args.json:
        print(json.dumps(lists, indent=2))
        return
    for kind, entries in lists.items():
        print(f"{kind.capitalize()}:")
        width = max(map(len, entries), default=0)
        for name, about in entries.items():
            print(f"  {name:{width}}  {about}".rstrip())


def _entries(kind: str) -> dict[str, str]:
    """Each name of this kind, with a line about it. Only what is asked for is imported."""
    if kind == "environments":
        from modfact.envs import ENVIRONMENTS

        return {
            name: f"{_summary(each)} ({', '.join(inspect.signature(each).parameters)})"
            for name, each in ENVIRONMENTS.items()
        }
    if kind == "mixers":
        from modfact.mixers import MIXERS

        return {name: _summary(each) for name, each in MIXERS.items()}
    if kind == "transforms":
        from modfact.mixers.transforms import TRANSFORMS

        return dict.fromkeys([*TRANSFORMS, "auto"], "")
    if kind == "scenarios":
        from modfact.envs import bundled_scenarios

        paths = bundled_scenarios()
    elif kind == "experiments":
        from modfact.experiments import bundled_experiments

        paths = bundled_experiments()
    else:
        paths = {path.name: path for path in sorted(bundled("graphs").iterdir())}
    return {name: str(path) for name, path in paths.items()}


def _summary(kind: Any) -> str:
    return (kind.__doc__ or "").partition("\n")[0]
