"""How far a graph's payoff is from any sum over subteams, and its best joint action."""

from typing import TYPE_CHECKING

from modfact.distance.api import distance, upper_bound
from modfact.lazy import lazy_exports

if TYPE_CHECKING:
    from modfact.distance.best import BestAction as BestAction
    from modfact.distance.best import best_action as best_action
    from modfact.distance.explain import Certificate as Certificate
    from modfact.distance.result import Distance as Distance
    from modfact.distance.result import Regret as Regret

_HOMES = {
    "BestAction": "best",
    "best_action": "best",
    "Certificate": "explain",
    "Distance": "result",
    "Regret": "result",
}

__all__ = ["distance", "upper_bound", *_HOMES]
__getattr__ = lazy_exports(__name__, _HOMES)
