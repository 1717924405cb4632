"""Environments: the batched protocol, the built-in problems, and adapters for anyone else's."""

from modfact.envs.checker import check_env
from modfact.envs.protocol import Batch, Environment, Frame, Spec, Step
from modfact.envs.registry import ENVIRONMENTS, bundled_scenarios, make_env
from modfact.envs.resolve import ADAPTER_OPTIONS, as_environment
from modfact.envs.view import parallel_env

__all__ = [
    "ADAPTER_OPTIONS",
    "ENVIRONMENTS",
    "Batch",
    "Environment",
    "Frame",
    "Spec",
    "Step",
    "as_environment",
    "bundled_scenarios",
    "check_env",
    "make_env",
    "parallel_env",
]
