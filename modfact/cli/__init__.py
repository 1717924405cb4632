"""The `modfact` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from modfact import __version__
from modfact.errors import ModfactError

COMMANDS = {
    "partition": "split a graph's agents into the closest subteams",
    "distance": "certify how much value a partition can lose",
    "tradeoff": "show distance against subteam size",
    "solve": "find a graph's best joint action",
    "convert": "write a graph in another format",
    "discover": "estimate a graph from play or from logs",
    "check-env": "explain what is wrong with an environment",
    "train": "train one team",
    "evaluate": "play a saved policy",
    "compare": "run an experiment's arms and compare them",
    "report": "turn results into a page, figures and tables",
    "list": "list environments, mixers and bundled files",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    # Not `list(argv)`: once that subcommand has loaded, its module has the name here.
    argv = sys.argv[1:] if argv is None else [*argv]
    parser = argparse.ArgumentParser(prog="modfact", description="Modular value factorization.")
    parser.add_argument("--version", action="version", version=f"modfact {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen subcommand loads, so graph commands start without torch.
        if argv[:1] == [name]:
            module = import_module(f"modfact.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_note
            return args.run(args) or 0
    except (ModfactError, OSError) as error:
        print(f"modfact: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("modfact: interrupted.", file=sys.stderr)
        return 130


def _show_note(message: Warning | str, *_: object, **__: object) -> None:
    print(f"modfact: note: {message}", file=sys.stderr)
