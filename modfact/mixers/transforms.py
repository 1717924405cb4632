"""Payoff transformations: increasing maps under which a sum of utilities fits better."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from modfact.errors import check_float, unknown

_DEFAULT_SHAPES = {"none": 1.0, "log": 50.0, "asinh": 25.0, "exp": 10.0, "power": 1 / 3}


@dataclass(frozen=True)
class Transform:
    """An increasing map of [0, 1] onto itself, from normalised payoffs z (1 is the best) to y.

    Before rescaling, y is `z`, `log(1 + shape z)`, `asinh(shape (z - centre))`, `exp(shape z)`
    or `z ** shape`. Outside [0, 1] it continues as a straight line, so both directions stay
    finite, and `inverse` never magnifies an overshoot. Pass `xp=torch` for tensors.

    >>> Transform("power", 0.5).forward(np.array([0.0, 0.25, 1.0, 1.5]))
    array([0. , 0.5, 1. , 1.5])
    """

    name: str
    shape: float
    centre: float = 0.0
    """Where `asinh` is steepest. The others ignore it."""

    def __post_init__(self) -> None:
        if self.name not in _DEFAULT_SHAPES:
            raise unknown("transform", self.name, _DEFAULT_SHAPES)
        check_float(f"The shape of transform {self.name!r}", self.shape, 1e-3, 1e9)
        check_float(f"The centre of transform {self.name!r}", self.centre, 0, 1)

    def forward(self, z: Any, xp: Any = np) -> Any:
        """Transform normalised payoffs, elementwise."""
        inside, shape = xp.clip(z, 0.0, 1.0), self.shape
        if self.name == "log":
            y = xp.log1p(shape * inside) / math.log1p(shape)
        elif self.name == "asinh":
            low, span = self._asinh_range()
            y = (xp.asinh(shape * (inside - self.centre)) - low) / span
        elif self.name == "exp":
            # Measured from the best payoff down, so that no sharpness overflows.
            y = xp.exp(shape * (inside - 1)) * xp.expm1(-shape * inside) / math.expm1(-shape)
        else:
            y = inside**shape if self.name == "power" else inside
        return y + xp.clip(z, None, 0.0) + (xp.clip(z, 1.0, None) - 1) * self._top_slope()

    def inverse(self, y: Any, xp: Any = np, reach: float = 1.0) -> Any:
        """Read transformed values back as normalised payoffs, elementwise.

        The curve is followed for y in [1 - reach, reach], so a larger `reach` extrapolates.
        """
        # Below zero, a convex map's inverse is undefined or plunges.
        floor = 0.0 if self._top_slope() > 1 else 1 - reach
        inside, shape = xp.clip(y, floor, reach), self.shape
        if self.name == "log":
            z = xp.expm1(inside * math.log1p(shape)) / shape
        elif self.name == "asinh":
            low, span = self._asinh_range()
            z = xp.sinh(low + inside * span) / shape + self.centre
        elif self.name == "exp":
            growth = math.exp(-shape) - inside * math.expm1(-shape)
            growth = xp.clip(growth, xp.finfo(growth.dtype).tiny, None)
            z = (1 + xp.log(growth) / shape) * (inside > 0)
        else:
            z = xp.sign(inside) * abs(inside) ** (1 / shape) if self.name == "power" else inside
        below, above = xp.clip(y, None, floor) - floor, xp.clip(y, reach, None) - reach
        return z + below + above / self._top_slope()

    def _asinh_range(self) -> tuple[float, float]:
        low = math.asinh(-self.shape * self.centre)
        return low, math.asinh(self.shape * (1 - self.centre)) - low

    def _top_slope(self) -> float:
        """The slope above z = 1: the tangent of a convex map, and 1 for the others."""
        if self.name == "exp":
            return self.shape / -math.expm1(-self.shape)
        return max(self.shape, 1.0) if self.name == "power" else 1.0


TRANSFORMS = {name: Transform(name, shape) for name, shape in _DEFAULT_SHAPES.items()}
"""Each transformation with its default shape."""
