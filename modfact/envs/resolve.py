"""From any way of naming an environment to the Environment itself."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from modfact.documents import brief
from modfact.envs.episodes import Rules, close
from modfact.envs.outside import Outside
from modfact.envs.protocol import Environment
from modfact.envs.registry import ENVIRONMENTS, SCENARIO_SUFFIXES, bundled_scenarios, make_env
from modfact.envs.sources import Source, registered
from modfact.errors import ModfactError, unknown

ADAPTER_OPTIONS = tuple(each.name for each in dataclasses.fields(Rules))


def as_environment(env: Any, **options: Any) -> Environment:
    """The Environment that `env` stands for.

    Args:
        env: a built-in environment, its name or a scenario file; a PettingZoo parallel environment
            or a Gymnasium one with tuple spaces, or a function that makes one; `module:function`,
            `file.py:function`, a registered id or `module:id`; or a mapping with one of these
            under `name`, beside its parameters.
        **options: for an outside environment, the fields of `Rules`.
    """
    options = given_options(options)
    rules = Rules(**options)
    found = find_environment(env)
    if isinstance(found, Source):
        sample, another = found(), found()
        if not isinstance(sample, Environment):
            if sample is another:
                # The function hands out one instance, which the copies must not share.
                found = Source(sample)
                sample = found()
            else:
                close(another)
            return Outside(found, sample, rules)
        found = sample
    if isinstance(found, Outside) and options:
        return Outside(found.source, found.source(), dataclasses.replace(found.rules, **options))
    if rules != Rules():
        raise ModfactError(
            f"{', '.join(options)} can be set only for PettingZoo and Gymnasium environments. A "
            "built-in one has its own team reward and horizon; see also finite_horizon."
        )
    return found


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The adapter's options that are not None. Any other is refused."""
    for name in options:
        if name not in ADAPTER_OPTIONS:
            raise unknown("environment option", name, ADAPTER_OPTIONS)
    return {name: value for name, value in options.items() if value is not None}


def find_environment(env: Any) -> Environment | Source:
    """An environment of our own, or else the way to make an outside one."""
    params: dict[str, Any] = {}
    if isinstance(env, Mapping):
        params = {str(key): value for key, value in env.items()}
        if "name" not in params:
            raise ModfactError(f"The environment {brief(env)} needs a `name`.")
        env = params.pop("name")
    if isinstance(env, Environment | Source) and not params:
        return env
    if isinstance(env, str | os.PathLike):
        name = os.fspath(env)
        suffix = Path(name).suffix.lower()
        if suffix == ".py":
            raise ModfactError(f"Name the function that makes the environment: {name}:make_env.")
        ours = name in ENVIRONMENTS or suffix in SCENARIO_SUFFIXES or name in bundled_scenarios()
        if not ours and (":" in name or registered(name)):
            return Source.of(name, params)
        if not ours and ("-v" in name or "/" in name):
            raise ModfactError(
                f"No environment is registered as {name!r}. Put the package that registers it "
                "first, as in lbforaging:Foraging-8x8-2p-2f-v3 or mpe2:mpe/simple_spread-v4."
            )
        return make_env(name, **params)
    if callable(env) or isinstance(env, ModuleType) or hasattr(env, "reset"):
        return Source.of(env, params)
    raise ModfactError(
        "An environment is a built-in's name, a scenario file, or a function that returns a "
        f"PettingZoo or Gymnasium environment; got {brief(env)}."
    )
