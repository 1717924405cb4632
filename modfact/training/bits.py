"""Storing arrays of zeros and ones, eight to a byte."""

import math

import torch
from torch import Tensor

# A product with this moves the lowest bit of each of a word's bytes into its top byte.
_GATHER = 0x0102040810204080


class Bits:
    """Packs and unpacks uint8 arrays of one `shape`, without waiting for their device.

    >>> bits = Bits((2, 5))
    >>> packed = bits.pack(torch.tensor([[[1, 0, 1, 0, 0], [0, 0, 1, 0, 1]]], dtype=torch.uint8))
    >>> packed.tolist(), bits.unpack(packed).tolist()
    ([[133, 2]], [[[1, 0, 1, 0, 0], [0, 0, 1, 0, 1]]])
    """

    def __init__(self, shape: tuple[int, ...], device: torch.device | str = "cpu") -> None:
        self.shape, self.size = shape, math.prod(shape)
        spread = (torch.arange(256)[:, None] >> torch.arange(8)) & 1
        self.words = spread.to(torch.uint8).view(torch.int64).flatten().to(device)

    def pack(self, values: Tensor) -> Tensor:
        """[rows, bytes] from [rows, *shape]."""
        padded = torch.constant_pad_nd(values.flatten(1), (0, -self.size % 8)).contiguous()
        return (padded.view(torch.int64) * _GATHER >> 56).to(torch.uint8)

    def unpack(self, packed: Tensor) -> Tensor:
        """[rows, *shape] from [rows, bytes]."""
        words = self.words.index_select(0, packed.flatten().int()).view(packed.shape)
        return words.view(torch.uint8)[:, : self.size].contiguous().view(-1, *self.shape)
