"""Clipping and Adam's step, in two passes over the weights."""

import numpy as np

from modfact.kernels.floats import Floats, compiled


@compiled
def adam_step(
    weights: Floats,
    mean: Floats,
    square: Floats,
    gradient: Floats,
    numbers: tuple[float, float, float, float, float],
) -> None:
    """All are [seeds, weights]. `numbers` is as `Adam.step` makes it."""
    real = np.float32
    max_norm, to_mean, to_square = real(numbers[0]), real(numbers[1]), real(numbers[2])
    floor, rate = real(numbers[3]), real(numbers[4])
    for seed in range(len(weights)):
        total = real(0)
        for i in range(weights.shape[1]):
            total += gradient[seed, i] * gradient[seed, i]
        clip = min(max_norm / (np.sqrt(total) + real(1e-6)), real(1))
        for i in range(weights.shape[1]):
            slope = gradient[seed, i] * clip
            first = mean[seed, i] + to_mean * (slope - mean[seed, i])
            second = square[seed, i] + to_square * (slope * slope - square[seed, i])
            mean[seed, i], square[seed, i] = first, second
            weights[seed, i] -= rate * first / (np.sqrt(second) + floor)
