import csv
import json
import re
from html.parser import HTMLParser

import pytest
from matplotlib.text import Text

import modfact as mf
from modfact.cli import main
from modfact.experiments import figures, load_results, write_report

NAMES = ["<script>", "=1+1", "$x^$", "../x", "_[/bold]"]
LOG = """\
arm,seed,step,return
a,0,0,0.5
a,0,100,4.5
a,1,0,0.5
a,1,100,5.5
a,2,0,2
b,0,0,0
b,0,100,1
b,1,0,0
b,1,100,2
b,2,0,0
b,2,100,3
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_names_stay_text_and_nothing_is_written_outside_the_folder(tiny, tmp_path, capsys):
    arms = {name: {"mixer": "vdn"} for name in NAMES} | {"../x": {"subteams": "worst"}}
    tiny |= {"arms": arms, "seeds": 1, "name": "</title><script>", "label": "../../$<b>$"}
    (tmp_path / "names.json").write_text(json.dumps(tiny))
    out = tmp_path / "deep/er/out"
    assert main(["compare", str(tmp_path / "names.json"), "--out", str(out), "--workers", "1"]) == 0
    assert main(["report", str(out)]) == 0
    outside = [p for p in tmp_path.rglob("*") if out not in p.parents and not p.is_dir()]
    assert outside == [tmp_path / "names.json"]
    printed, page = capsys.readouterr().out, Page(out / "report/index.html")
    assert "script" not in page.tags
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert all(name in page.texts and f"\n{name} " in printed for name in NAMES)

    quoted = [f"'{name}" if name == "=1+1" else name for name in NAMES]
    for table in ("results.csv", "report/curves.csv", "report/summary.csv"):
        assert list(dict.fromkeys(row["arm"] for row in read_csv(out / table))) == quoted
    assert [arm.name for arm in load_results(out / "results.csv").cases[0].arms] == NAMES

    cases = load_results(out).cases
    for figure in (figures.curves_figure(cases), figures.distance_figure(cases)):
        labels = [text for text in figure.findobj(Text) if text.get_text() in NAMES]
        assert [text.get_text() for text in labels] == NAMES
        assert not any(text.get_parse_math() for text in labels)
    pdfs = sorted((out / "report/figures").iterdir())
    kinds = [re.match(r"[a-z]+", path.name)[0] for path in pdfs]
    assert kinds == ["curves", "distance", "partition", "partition"]
    assert all(path.read_bytes().startswith(b"%PDF") for path in pdfs)


def test_one_command_takes_a_log_to_a_report_and_flags_the_short_run(tmp_path, capsys):
    (tmp_path / "log.csv").write_text(LOG)
    assert main(["report", str(tmp_path / "log.csv")]) == 0
    assert "short: a on log, seed 2. It ends at step 0 of 100." in capsys.readouterr().out
    assert "1 of 6 runs did not finish" in Page(tmp_path / "report/index.html").texts
    summary = read_csv(tmp_path / "report/summary.csv")
    assert [(row["finished"], float(row["return"])) for row in summary] == [("2", 4), ("3", 2)]
    chance = read_csv(tmp_path / "report/comparisons.csv")[0]
    assert float(chance["probability"]) == pytest.approx(7.5 / 9)
    assert len(read_csv(tmp_path / "report/curves.csv")) == 11


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LOG.replace("\n", "\r\n"),
        LOG.replace(",", ";").replace(".", ","),
        "My runs\n\n" + LOG.replace("arm,seed", "Arm, SEED").replace("b,0,0", ",,,\nb,0,0"),
        LOG.replace("100", "1e2"),
    ],
)
def test_a_log_as_people_save_it_means_the_same(tmp_path, text):
    path = tmp_path / "log.CSV"
    path.write_text(LOG)
    clean = load_results(path).rows()
    path.write_bytes(text.encode())
    assert load_results(path).rows() == clean


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        (LOG + "b,2,100,4\n", "line 13: arm 'b', seed 2 has step 100 twice"),
        (LOG + "b,3,100,nan\n", "line 13, column 'return'"),
        (LOG + ",3,100,1\n", "line 13: a row needs an arm"),
        (LOG + "Total,10,500,19\n", "line 13: 'Total' sums up the rows"),
        (LOG.replace("return", "score"), "arm, seed, step, return"),
    ],
)
def test_a_faulty_log_is_refused_by_line(tmp_path, text, culprit):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(mf.ModfactError, match=culprit):
        load_results(tmp_path / "log.csv")


def test_a_report_replaces_only_a_report(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(mf.ModfactError, match=r"summary\.csv already exists"):
        write_report(tmp_path / "log.csv", tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"
    write_report(tmp_path / "log.csv", tmp_path, overwrite=True)
    assert (tmp_path / "unfinished.csv").exists()
    (tmp_path / "log.csv").write_text(LOG.replace("b,", "c,") + "a,2,100,5\n")
    write_report(tmp_path / "log.csv", tmp_path)
    assert [row["arm"] for row in read_csv(tmp_path / "summary.csv")] == ["a", "c"]
    assert not (tmp_path / "unfinished.csv").exists()


def test_a_sweep_is_drawn_against_the_teams_size(tiny):
    tiny |= {"arms": ["vdn"], "seeds": 1, "sweep": {"boats": [2, 1]}}
    results = mf.compare(tiny, workers=1, progress=False)
    (axes,) = figures.sweep_figure(results.cases).axes
    shares = [row["share_of_optimum"] for row in results.summary()]
    assert axes.lines[0].get_xydata().tolist() == [[3, shares[1]], [6, shares[0]]]
