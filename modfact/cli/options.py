"""The arguments that name an environment, for every subcommand that takes one."""

import argparse
from typing import TYPE_CHECKING, Any

from modfact.documents import located, parse_yaml
from modfact.errors import ModfactError

if TYPE_CHECKING:
    from modfact.envs import Environment


def add_env_arguments(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "env",
        metavar="ENV",
        nargs="?" if optional else None,
        help="a built-in environment, a scenario file, module:function, file.py:function, or "
        "module:id for an environment registered with PettingZoo or Gymnasium",
    )
    group = parser.add_argument_group("environment")
    group.add_argument(
        "-p",
        "--param",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a parameter of the environment, such as boats=16; may be repeated",
    )
    group.add_argument(
        "--reward",
        metavar="RULE",
        help="how an outside environment's rewards make the team's: sum (default), mean or shared",
    )
    group.add_argument(
        "--max-episode-steps",
        type=int,
        metavar="N",
        help="cut an outside environment's episodes after N steps",
    )
    group.add_argument(
        "--time-limit",
        metavar="RULE",
        help="what its time limit means: reported (default), truncation or termination",
    )


def key_values(option: str, texts: list[str], **given: Any) -> dict[str, Any]:
    """`given`, and what a repeated KEY=VALUE option adds to it."""
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise ModfactError(f"{option} takes KEY=VALUE, got {text!r}.")
        if key in given:
            raise ModfactError(f"{option} cannot set {key!r}, which is already given.")
        with located(f"{option} {key}"):
            given[key] = parse_yaml(value)
    return given


def env_request(args: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The environment's name with its parameters, and the adapter's options."""
    from modfact.envs import ADAPTER_OPTIONS

    source = key_values("--param", args.param, name=args.env)
    options = {name: getattr(args, name) for name in ADAPTER_OPTIONS}
    return source, {name: value for name, value in options.items() if value is not None}


def env_from_args(args: argparse.Namespace) -> Environment:
    """The environment that the arguments of `add_env_arguments` name."""
    from modfact.envs import as_environment

    source, options = env_request(args)
    return as_environment(source, **options)
