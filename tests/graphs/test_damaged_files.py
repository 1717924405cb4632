"""Whatever a file holds, the result is a graph or a ModfactError."""

import json
import random
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from modfact import ModfactError
from modfact.graphs import generators, load_graph, load_partition, save_graph

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WORDS = (
    b'-1 0 1.5 1e999 nan .nan null true [] {} [[]] {a:1} "" " \' , ; : - # % &a *a << !!set ? '
    b"1000000000000 \xff \x00 \xef\xbb\xbf \xc2\xb2 a z agents weight \\ud800"
).split()
WORDS += [b"\n", b"\t", b"9" * 5000]
VALUES = [None, True, -1, 0, 1.5, 10**400, "", "z", [], [[]], [{}], {}, {"z": []}, ["z", "z"]]


def damage_bytes(data, rng):
    tokens = re.findall(rb"[\w.]+|.", data, re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens) + 1)
        end = rng.choice([at, at + 1, at + 1, at + 1, at + 5, len(tokens)])
        tokens[at:end] = rng.choice([[], [rng.choice(WORDS)], [rng.choice(tokens or WORDS)]])
    return b"".join(tokens)


def damage_value(data, rng):
    document = json.loads(data)
    slots, parents = [], [document]
    for parent in parents:
        for key in parent if isinstance(parent, dict) else range(len(parent)):
            slots.append((parent, key))
            if isinstance(parent[key], list | dict):
                parents.append(parent[key])
    parent, key = rng.choice(slots)
    parent[key] = rng.choice(VALUES)
    if rng.random() < 0.2:
        del parent[key]
    return json.dumps(document).encode()


def refusals(path, read, damage, trials=400):
    original, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(trials):
        path.write_bytes(damage(original, rng))
        try:
            read(path)
        except ModfactError:
            refused += 1
    return refused / trials


@pytest.mark.parametrize(
    ("extension", "damage"),
    [(each, damage_bytes) for each in ["yaml", "json", "hif", "npz", "hgr", "uai", "csv"]]
    + [("json", damage_value), ("hif", damage_value)],
)
def test_mutated_graphs(tmp_path, awkward, extension, damage):
    awkward.add_edge(["idle", "a", "z", 7, "7", "null"], lambda *u: not any(u), states=3)
    graph = generators.random(4, 3) if extension in ("uai", "csv") else awkward
    save_graph(graph, path := tmp_path / f"g.{extension}")
    assert 0.2 < refusals(path, load_graph, damage) < 1


@pytest.mark.parametrize(("name", "text"), [("p.yaml", "subteams: [[a], [z]]"), ("p.part", "0\n1")])
def test_mutated_partitions(write, name, text):
    assert 0.2 < refusals(write(name, text), lambda p: load_partition(p, "az"), damage_bytes) < 1


UNDER_A_CAP = """
import resource, sys, time
from modfact import ModfactError, load_graph
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for path in sys.argv[1:]:
    start = time.process_time()
    try:
        load_graph(path)
    except ModfactError as error:
        print(time.process_time() - start, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_huge_declarations_are_refused_in_a_second_and_a_gigabyte(write, tmp_path, monkeypatch):
    aliases = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(40))
    table = "{agents: [a, b], payoff: {default: 0}}"
    paths = [
        write("table.yaml", f"agents: {{a: 1000000, b: 1000000}}\nedges: [{table}]"),
        write("tables.yaml", f"agents: {{a: 5000, b: 5000}}\nedges: [{f'{table}, ' * 100}]"),
        write("aliases.yaml", f"a0: &a0 [1]\n{aliases}"),
        write("cycle.yaml", "agents: &a [*a]"),
        write("deep.yaml", "[" * 10**6),
        write("deep.json", "[" * 10**6),
        write("table.uai", "MARKOV 2 1000000 1000000 1 2 0 1 1000000000000 1"),
        write("factors.uai", "MARKOV 1 2 1000000000000"),
        write("vertices.hgr", "1 1000000000000\n1 2"),
        write("edges.hgr", "1000000000000 2\n1 2"),
        tmp_path / "table.npz",
    ]
    with zipfile.ZipFile(paths[-1], "w") as archive, archive.open("payoffs.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Each thread reserves address space.
    output = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP, *paths], text=True)
    seconds = [float(line.split()[0]) for line in output.splitlines()]
    assert len(seconds) == len(paths)
    assert max(seconds) < 1
