"""How far a graph's payoff is from any sum over subteams, and its best joint action."""

from modfact.distance.bounds import Distance, distance

__all__ = ["Distance", "distance"]
