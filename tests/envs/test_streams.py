import numpy as np
import torch

from modfact.envs.streams import Streams


def test_drawing_ahead_changes_neither_the_numbers_nor_the_saved_state():
    streams, plain = Streams([7], 3, "cpu"), torch.Generator().manual_seed(7)
    for turn, width in enumerate([1, 5, 2000, 700, 9000, 0, 40, 40, 2650, 1]):
        assert np.array_equal(streams.uniform(width), torch.rand(3, width, generator=plain))
        if turn % 3 == 1:
            assert torch.equal(streams.get_state()[0], plain.get_state())
        if turn == 6:
            streams.set_state(plain.manual_seed(8).get_state()[None])
