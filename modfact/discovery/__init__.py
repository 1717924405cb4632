"""Estimating a hypergraph from the team reward alone."""

from modfact.discovery.api import discover
from modfact.discovery.report import summary

__all__ = ["discover", "summary"]
