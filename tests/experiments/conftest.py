import pytest


@pytest.fixture
def tiny():
    """An experiment that trains in a moment, and whose returns depend on every random draw."""
    return {
        "env": {"name": "deadliest_catch", "boats": 2, "horizon": 5},
        "steps": 400,
        "seeds": 2,
        "evaluations": 2,
        "eval_episodes": 16,
        "hidden": 8,
        "arms": {"modular": {"mixer": "qtran"}, "global": {"mixer": "qmix", "subteams": "global"}},
    }
