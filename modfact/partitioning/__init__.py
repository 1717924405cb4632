"""Choosing subteams: the closest partition of a hypergraph's agents."""

from modfact.partitioning.search import partition

__all__ = ["partition"]
