import pytest

import modfact as mf
from modfact.training import make_plan

CREWS = [[f"boat{boat}_crew{place}" for place in range(3)] for boat in range(4)]


@pytest.mark.parametrize(
    ("settings", "culprit"),
    [
        ({"mixer": "qmx"}, "Did you mean 'qmix'"),
        ({"mixer": dict}, "subclass"),
        ({"learning_rte": 1}, "Did you mean 'learning_rate'"),
        ({"steps": 0}, "steps"),
        ({"steps": 1.5}, "steps"),
        ({"gamma": float("nan")}, "gamma"),
        ({"recurrent": "yes"}, "recurrent"),
        ({"device": "tpu"}, "tpu"),
        ({"transform": "cube"}, "cube"),
        ({"two_headed": True}, "needs a transform"),
        ({"mixer_options": {"depth": 3}}, "depth"),
        ({"mixer_options": {"hidden": 0}}, "hidden"),
        ({"max_size": 0}, "max_size"),
        ({"warmup": 10**6}, "warmup"),
        ({"subteams": CREWS[:3]}, "boat3_crew0"),
        ({"subteams": [*CREWS, ["boat0_crew1"]]}, "boat0_crew1"),
        ({"subteams": [*CREWS, ["cook"]]}, "cook"),
        ({"subteams": "global", "mixer": "table"}, "Lower max_size"),
        ({"graph": mf.Hypergraph({"cook": 3})}, r"environment: 'boat0_crew0'.*graph: 'cook'"),
    ],
    ids=str,
)
def test_bad_settings_name_the_culprit(settings, culprit):
    with pytest.raises(mf.ModfactError, match=culprit):
        mf.train("deadliest_catch", **settings)


@pytest.mark.parametrize("subteams", ["auto", "global"])
def test_the_default_mixer_follows_the_environment_and_not_the_partition(subteams):
    envs = "deadliest_catch", {"name": "deadliest_catch", "fog": 0.2}, "sysadmin", "city_40"
    found = [make_plan(env, subteams=subteams).config.mixer for env in envs]
    assert found == ["qtran", "qfix", "qfix", "qfix"]


def test_a_missing_gpu_is_named():
    with pytest.raises(mf.ModfactError, match="cuda:63"):
        mf.train("two_step", device="cuda:63")


def test_auto_cuts_a_tangled_fleet_into_its_boats():
    plan = make_plan(mf.make_env("deadliest_catch", tangle=2), max_size=3)
    assert [list(subteam) for subteam in plan.partition.subteams] == CREWS
    assert plan.distance["upper"] == pytest.approx(3 * 2 / 4)


def test_without_a_graph_training_is_global_and_says_so(scripted):
    with pytest.warns(UserWarning, match="one global mixer"):
        run = mf.train(scripted(lambda actions, time: (0, False), 2), steps=50)
    assert run.partition.subteams == (("a", "b"),)


def test_a_run_records_how_it_was_made():
    record = mf.train("deadliest_catch", steps=1e2, mixer="QMIX", subteam_rewards=True).record()
    assert record["partition"] == CREWS
    assert record["distance"] == {"lower": 0, "upper": 0, "exact": True, "estimated": False}
    assert record["settings"].items() >= {"mixer": "qmix", "subteam_rewards": True}.items()
    assert record["versions"]["modfact"] == mf.__version__
