"""Mixers, and payoff transformations."""
