"""Figures of graphs, trade-offs and learning curves."""
