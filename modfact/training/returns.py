"""TD(lambda) targets."""

import torch
from torch import Tensor


def lambda_returns(
    reward: Tensor, next_value: Tensor, ended: Tensor, valid: Tensor, gamma: float, lam: float
) -> Tensor:
    """The target of each step. Time is axis 1, and all four tensors broadcast together.

    Args:
        reward: [seeds, time, ...].
        next_value: the value of the frame that each step led to.
        ended: bool; the step terminated its episode, so nothing follows.
        valid: bool; False on padding. The last valid step bootstraps unless it `ended`.

    >>> row = lambda *values: torch.tensor([values])
    >>> lambda_returns(row(1.0, 2), row(10.0, 99), row(False, True), row(True, True), 0.5, 0.5)
    tensor([[4., 2.]])
    """
    one_step = reward.add(torch.where(ended, 0.0, next_value), alpha=gamma)
    if lam == 0:
        return one_step
    targets = [one_step[:, -1]]
    for time in reversed(range(reward.shape[1] - 1)):
        goes_on = valid[:, time + 1] & ~ended[:, time]
        surprise = torch.where(goes_on, targets[-1] - next_value[:, time], 0.0)
        targets.append(one_step[:, time].add(surprise, alpha=gamma * lam))
    return torch.stack(targets[::-1], 1)
