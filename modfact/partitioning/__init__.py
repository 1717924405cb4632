"""Choosing subteams: the closest partition of a hypergraph's agents."""

from modfact.partitioning.api import Step, partition, tradeoff
from modfact.partitioning.measure import Cost, measure
from modfact.partitioning.search import FoundPartition

__all__ = ["Cost", "FoundPartition", "Step", "measure", "partition", "tradeoff"]
