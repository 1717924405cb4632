"""What the compiled loops share: their arrays, and an exponential that vectorises."""

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

type Floats = NDArray[np.float32]
"""Contiguous."""

# No flag here lets the compiler assume that values are finite, so a NaN still shows in the loss.
compiled = njit(cache=True, fastmath={"contract", "arcp", "reassoc"}, error_model="numpy")


def as_floats(values: Tensor) -> Floats:
    return np.ascontiguousarray(values.numpy(force=True))


def loops_suit(values: Tensor) -> bool:
    """The loops run on one thread, where torch's products would use all that it has."""
    return values.is_cpu and values.dtype == torch.float32 and torch.get_num_threads() == 1


@njit(cache=True, fastmath={"contract"}, error_model="numpy")
def exp(x: np.float32) -> np.float32:
    """Within float32's rounding, between 2 ** -60 and 2 ** 60, where it stops."""
    real = np.float32
    power = x * real(1 / np.log(2))
    power = real(-60) if power < real(-60) else power
    power = real(60) if power > real(60) else power
    whole = np.rint(power)
    rest = (power - whole) * real(np.log(2))
    # Pairs of terms, which the processor works out side by side.
    square, high = rest * rest, real(1 / 24) + rest * real(1 / 120)
    middle = real(1 / 2) + rest * real(1 / 6)
    series = real(1) + rest + square * middle + square * square * (high + square * real(1 / 720))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled
def room(copies: int, rows: int, width: int) -> Floats:
    """An empty array that starts a cache line.

    Loads across lines are slow, and MKL's rounding depends on where an array starts.
    """
    size = copies * rows * width
    block = np.empty(size + 16, np.float32)
    start = -np.int64(block.ctypes.data) % 64 // 4
    return block[start : start + size].reshape(copies, rows, width)
