"""Hypergraphs, partitions, generators and file formats."""

from modfact.graphs.graph_files import load_graph, save_graph
from modfact.graphs.hypergraph import Agent, Edge, Hypergraph
from modfact.graphs.networks import from_networkx, to_networkx
from modfact.graphs.partition import Partition, as_partition
from modfact.graphs.partition_files import load_partition, parse_subteams, save_partition

__all__ = [
    "Agent",
    "Edge",
    "Hypergraph",
    "Partition",
    "as_partition",
    "from_networkx",
    "load_graph",
    "load_partition",
    "parse_subteams",
    "save_graph",
    "save_partition",
    "to_networkx",
]
