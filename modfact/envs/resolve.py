"""From any way of naming an environment to the Environment itself."""

from collections.abc import Mapping
from typing import Any

from modfact.envs.protocol import Environment
from modfact.envs.registry import make_env

ADAPTER_OPTIONS = ("reward", "max_episode_steps", "time_limit")


def as_environment(env: Any, **options: Any) -> Environment:
    if isinstance(env, Environment):
        return env
    return make_env(**env) if isinstance(env, Mapping) else make_env(env)
