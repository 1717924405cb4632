import enum
import json

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

import modfact as mf
from modfact.envs import as_environment
from modfact.envs.spaces import Codec, describe_spaces


def saved_codec(environment):
    return Codec(json.loads(json.dumps(describe_spaces(environment))))


@pytest.mark.parametrize(
    ("space", "value", "row", "dtype"),
    [
        (Box(-1, 1, (2, 2)), [[0.5, -1], [0, 1]], [0.5, -1, 0, 1], torch.float32),
        (Box(0, 1, ()), np.float64(0.25), [0.25], torch.float32),
        (Box(0, 255, (2,), np.uint8), [255, 3], [255, 3], torch.uint8),
        (Box(-128, 127, (2,), np.int8), np.int8([-128, 127]), [0, 255], torch.uint8),
        (Box(10**9, 10**9 + 5, (1,), np.int64), [10**9 + 1], [1], torch.uint8),
        (Box(0, 256, (1,), np.int64), [256], [256], torch.float32),
        (Box(0, 1, (2,), bool), np.array([True, False]), [1, 0], torch.uint8),
        (Box(0, 3, (1,), np.int64), np.array([2.0]), [2], torch.uint8),
        (Discrete(3, start=-1), 1, [0, 0, 1], torch.uint8),
        (Discrete(3), np.array([1.0]), [0, 1, 0], torch.uint8),
        (MultiDiscrete([2, 3], start=[0, 5]), [1, 5], [0, 1, 1, 0, 0], torch.uint8),
        (MultiBinary([1, 2]), np.int8([[0, 1]]), [0, 1], torch.uint8),
        (
            Dict({"x": Tuple([Discrete(2), Box(0, 1, (1,))]), "y": Dict({(0, 1): Discrete(2)})}),
            {"y": {(0, 1): 0}, "x": (1, [0.5])},
            [0, 1, 0.5, 1, 0],
            torch.float32,
        ),
        (Discrete(2), {"observation": 1, "action_mask": [1, 1]}, [0, 1], torch.uint8),
    ],
)
def test_training_and_a_saved_policy_read_the_same_row(scripted, space, value, row, dtype):
    env = as_environment(scripted(space=lambda _: space, see=lambda *_: value))
    played = env.start([0], 1).reset().observations
    read = saved_codec(env).encode_observations({"b": value, "a": value}).observations
    assert played.tolist() == read.tolist() == [[row, row]]
    assert played.dtype == read.dtype == env.spec.observation_dtype == dtype


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (Box(0, 1, (2,)), [0.5], "has 1 numbers, but its space declares 2"),
        (Box(0, 1, (2,)), 0.5, "has 1 numbers"),
        (Box(0, 1, (2,)), ["1", "2"], "not an array of numbers"),
        (Box(0, 1, (2,)), [[1], [1, 2]], "not an array of numbers"),
        (Box(0, 1, (1,)), None, "is None"),
        (Box(0, 1, (2,)), [0, np.inf], "not finite: column 1 is inf"),
        (Box(0, 9, (1,), int), [0.5], "outside the whole numbers"),
        (Box(0, 9, (1,), int), [256], "outside the whole numbers"),
        (Box(0, 9, (1,), int), [-1], "outside the whole numbers"),
        (Box(0, 1, (1,), int), [2], "outside the whole numbers"),
        (Discrete(2), 2, "outside its space"),
        (Discrete(2), -1, "outside its space"),
        (Discrete(2), np.nan, "outside its space"),
        (Dict(x=Discrete(2)), {"y": 0}, r"no entry \['x'\]"),
        (Text(4), "fire", "not supported"),
        (Discrete(10**12), 0, "must be at most 1,048,576"),
    ],
)
def test_a_value_is_never_misread(scripted, space, value, message):
    with pytest.raises(mf.ModfactError, match=f"'a'.*{message}"):
        as_environment(scripted(space=lambda _: space, see=lambda *_: value)).start([0], 1).reset()


@pytest.mark.parametrize(
    ("space", "count", "fifth"),
    [
        (Discrete(7, start=-2), 7, 3),
        (MultiDiscrete([2, 3], start=[1, 0]), 6, [2, 2]),
        (MultiBinary(3), 8, [1, 0, 1]),
        (Tuple([Discrete(4), Discrete(2)]), 8, [2, 1]),
    ],
)
def test_every_index_is_another_action_of_the_space(scripted, space, count, fifth):
    env = as_environment(scripted(actions=lambda _: space))
    codec = saved_codec(env)
    actions = [codec.decode_actions([0, index], {"b": None})["b"] for index in range(count)]
    assert env.spec.action_counts == (count, count)
    assert all(map(space.contains, actions))
    assert len(set(map(str, actions))) == count
    assert np.array(actions[5]).tolist() == fifth


def test_a_mask_for_each_part_allows_the_combinations(scripted):
    codec = saved_codec(as_environment(scripted(actions=lambda _: MultiDiscrete([2, 3]))))
    frame = codec.encode_observations({"a": [0, 0]}, {"a": {"action_mask": ([0, 1], [1, 0, 1])}})
    assert frame.available.int().tolist() == [[[0, 0, 0, 1, 0, 1], [1] * 6]]
    assert codec.encode_observations({"a": [0, 0]}).available.all()


Colour = enum.Enum("Colour", "RED BLUE")


@pytest.mark.parametrize(
    "agents",
    [(3, "3"), ((0, 1), (1, 0)), tuple(Colour), (frozenset({1}), 1.5), tuple(np.arange(2))],
    ids=str,
)
def test_any_hashable_names_an_agent(scripted, agents, tmp_path):
    make = scripted(agents)
    run = mf.train(make, subteams=[[a] for a in agents], steps=40, evaluations=0, out=tmp_path)
    observations, infos = make().reset(seed=0)
    actions = mf.load_policy(tmp_path / "policy.safetensors").act(observations, infos)
    assert actions == run.policy.act(observations)
    assert tuple(actions) == agents


def test_a_stranger_is_refused_unless_everybody_else_is_there(scripted):
    codec = saved_codec(as_environment(scripted()))
    assert codec.decode_actions([1, 0], {"a": 0, "b": 0, "common": 0}) == {"a": 1, "b": 0}
    with pytest.raises(mf.ModfactError, match="Unknown agent 'B'"):
        codec.encode_observations({"a": [0, 0], "B": [0, 0]})


def test_a_damaged_description_is_refused():
    description = describe_spaces(mf.make_env("two_step"))
    description["kinds"][0]["observation"]["fields"][0]["size"] = 10**12
    for damaged in (description, {}, description | {"kind_of": [5]}):
        with pytest.raises(mf.ModfactError, match="damaged"):
            Codec(damaged)
