"""A replay that packs zeros and ones into bits changes nothing but its size."""

import numpy as np
import pytest
import torch
from pettingzoo.utils import BaseParallelWrapper

import modfact as mf
from modfact.training import make_plan
from modfact.training.bits import Bits

FIRE = {"name": "firefighting_graph", "agents": 99, "horizon": 10, "observe": "levels"}


def wrapped_fire():
    return BaseParallelWrapper(mf.parallel_env(**FIRE))


@pytest.mark.parametrize("shape", [(1,), (8,), (9,), (7, 3), (64, 6)])
def test_bits_equal_numpys(shape):
    values = np.random.default_rng(0).integers(2, size=(300, *shape), dtype=np.uint8)
    bits = Bits(shape)
    packed = bits.pack(torch.from_numpy(values))
    assert np.array_equal(packed, np.packbits(values.reshape(300, -1), 1, bitorder="little"))
    assert np.array_equal(bits.unpack(packed), values)


@pytest.mark.parametrize("outside", [False, True])
def test_a_resumed_packed_run_equals_a_plain_one(monkeypatch, tmp_path, outside):
    env = wrapped_fire if outside else FIRE
    settings = {"steps": 600, "batch_size": 16, "evaluations": 0, "subteams": "global"}
    small = make_plan(env, **settings).replay_bytes
    mf.train(env, out=tmp_path, stop_after=300, **settings)
    packed = mf.train(env, out=tmp_path, **settings).policy.agents.state_dict()

    monkeypatch.setattr("modfact.training.replay._WORTH_PACKING", 10**9)
    plain = mf.train(env, **settings).policy.agents.state_dict()
    torch.testing.assert_close(packed, plain, rtol=0, atol=0)
    assert make_plan(env, **settings).replay_bytes > 2 * small
