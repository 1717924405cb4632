"""Modular value factorization for cooperative multi-agent reinforcement learning."""

from importlib import import_module
from typing import Any

from modfact.errors import ModfactError

__version__ = "0.1.0"

# Each name loads on first use, so that work on graphs never pays for torch.
_HOMES = {
    "Hypergraph": "graphs",
    "Partition": "graphs",
    "load_graph": "graphs",
    "save_graph": "graphs",
    "load_partition": "graphs",
    "save_partition": "graphs",
    "from_networkx": "graphs",
    "to_networkx": "graphs",
    "distance": "distance",
    "best_action": "distance",
    "partition": "partitioning",
    "tradeoff": "partitioning",
    "discover": "discovery",
    "make_env": "envs",
    "parallel_env": "envs",
    "check_env": "envs",
    "fit_payoff": "mixers.fitting",
    "train": "training",
    "load_policy": "training",
    "compare": "experiments",
}

__all__ = ["ModfactError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'modfact' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"modfact.{_HOMES[name]}"), name)
    return value
