"""Hypergraphs, partitions, generators and file formats."""

from modfact.graphs.hypergraph import Agent, Edge, Hypergraph
from modfact.graphs.partition import Partition, as_partition

__all__ = ["Agent", "Edge", "Hypergraph", "Partition", "as_partition"]
