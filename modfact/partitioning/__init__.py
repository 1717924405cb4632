"""Choosing subteams: the closest partition of a hypergraph's agents."""

from modfact.partitioning.api import Step, partition, tradeoff
from modfact.partitioning.measure import Cost, cost_name, cut_edges, measure
from modfact.partitioning.search import FoundPartition

__all__ = [
    "Cost",
    "FoundPartition",
    "Step",
    "cost_name",
    "cut_edges",
    "measure",
    "partition",
    "tradeoff",
]
