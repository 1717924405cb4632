import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from modfact import load_graph, save_partition
from modfact.cli import main

APART = ["three_agents", "--subteams", "a;b,c"]
CREWS = "north_1,north_2,north_cart;south_1,south_2,south_cart"


def record(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_distance_from_text_or_a_partition_file(capsys, tmp_path):
    found = record(capsys, "distance", *APART)
    assert [found[key] for key in ("lower", "upper", "exact", "marginal_bound")] == [1.5, 1.5, 1, 7]
    assert found["costliest"] == [{"agents": ["a", "b"], "cost": 1.5}]
    save_partition([["a"], ["b", "c"]], path := tmp_path / "teams.yaml")
    assert record(capsys, "distance", "three_agents", "--subteams", str(path)) == found


def test_the_written_certificate_and_fit_prove_the_bounds(capsys, tmp_path, brute, certified):
    proof, fit = tmp_path / "proof.json", tmp_path / "fit.yaml"
    files = ["--certificate", str(proof), "--fit", str(fit)]
    assert record(capsys, "distance", "warehouse", "--subteams", CREWS, *files)["upper"] == 0.75
    graph, written = load_graph("warehouse"), json.loads(proof.read_text())
    parts = [SimpleNamespace(**{k: np.array(v) for k, v in p.items()}) for p in written["parts"]]
    certificate = SimpleNamespace(state=written["state"], parts=parts)
    subteams = [crew.split(",") for crew in CREWS.split(";")]
    assert certified(graph, subteams, certificate) == pytest.approx(0.75)
    assert np.abs(brute.values(graph) - brute.values(load_graph(fit))).max() == pytest.approx(0.75)


@pytest.mark.parametrize("option", ["--fit", "--certificate"])
def test_files_are_overwritten_only_on_request(capsys, tmp_path, option):
    (path := tmp_path / "mine.json").write_text("mine")
    assert main(["distance", *APART, option, str(path)]) == 2
    assert "--force" in capsys.readouterr().err
    assert path.read_text() == "mine"
    assert main(["distance", *APART, option, str(path), "--force"]) == 0
    assert json.loads(path.read_text())["version"] == 1


def test_solve_reports_the_best_action_and_the_regret(capsys):
    found = record(capsys, "solve", "three_agents")
    assert (found["value"], found["exact"], found["regret"]) == (9, True, None)
    assert found["action"] == {"a": 1, "b": 1, "c": 1}
    found = record(capsys, "solve", "warehouse", "--state", "1", "--subteams", CREWS)
    assert (found["value"], found["regret"]["value"], found["regret"]["upper"]) == (17, 17, 0)


def test_solve_names_actions_and_says_which_state_it_took(capsys):
    assert main(["solve", "warehouse"]) == 0
    out, err = capsys.readouterr()
    assert "7 (exact; by variable elimination)" in out
    assert "north_cart  drive" in out
    assert "this is state 0" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["distance", "three_agents", "--subteams", "a;b"], "'c'"),
        (["distance", "three_agents", "--subteams", "missing.json"], "no partition file"),
        (["distance", *APART, "--budget", "-1"], "budget"),
        (["distance", *APART, "--top", "-1"], "--top"),
        (["distance", *APART, "--fit", "x.json", "--certificate", "x.json"], "the same file"),
        (["solve", "warehouse", "--state", "2"], "--state must be at most 1"),
    ],
)
def test_bad_input_gets_one_message(capsys, arguments, message):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_small_file_loads_no_heavy_library():
    script = (
        "import sys, modfact.cli; assert 'numpy' not in sys.modules;"
        f"assert modfact.cli.main({['distance', *APART]}) == 0;"
        "assert not {'torch', 'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
