"""Mixers, and payoff transformations."""

from typing import TYPE_CHECKING

from modfact.lazy import lazy_exports

if TYPE_CHECKING:
    from modfact.mixers.base import Mixer, Shape, mlp
    from modfact.mixers.registry import MIXERS
    from modfact.mixers.rows import Rows

__all__ = ["MIXERS", "Mixer", "Rows", "Shape", "mlp"]

__getattr__ = lazy_exports(
    __name__,
    {"MIXERS": "registry", "Mixer": "base", "Rows": "rows", "Shape": "base", "mlp": "base"},
)
