"""Modular value factorization for cooperative multi-agent reinforcement learning."""

from typing import TYPE_CHECKING

# Loading the subpackage later would replace the function of the same name.
from modfact.distance import distance
from modfact.errors import ModfactError
from modfact.lazy import lazy_exports

if TYPE_CHECKING:
    from modfact.discovery import discover as discover
    from modfact.distance import best_action as best_action
    from modfact.envs import check_env as check_env
    from modfact.envs import make_env as make_env
    from modfact.envs import parallel_env as parallel_env
    from modfact.experiments import compare as compare
    from modfact.graphs import Hypergraph as Hypergraph
    from modfact.graphs import Partition as Partition
    from modfact.graphs import from_networkx as from_networkx
    from modfact.graphs import load_graph as load_graph
    from modfact.graphs import load_partition as load_partition
    from modfact.graphs import save_graph as save_graph
    from modfact.graphs import save_partition as save_partition
    from modfact.graphs import to_networkx as to_networkx
    from modfact.mixers.fitting import fit_payoff as fit_payoff
    from modfact.partitioning import partition as partition
    from modfact.partitioning import tradeoff as tradeoff
    from modfact.training import load_policy as load_policy
    from modfact.training import train as train

__version__ = "0.1.0"

_HOMES = {
    "Hypergraph": "graphs",
    "Partition": "graphs",
    "load_graph": "graphs",
    "save_graph": "graphs",
    "load_partition": "graphs",
    "save_partition": "graphs",
    "from_networkx": "graphs",
    "to_networkx": "graphs",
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

__all__ = ["ModfactError", "distance", *_HOMES]
__getattr__ = lazy_exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
