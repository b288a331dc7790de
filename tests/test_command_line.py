"""fit, score, decode and sample, run in this process. Expected values are published, counted or enumerated."""

import csv
import gzip
import io
import json
import math
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.cli import main
from hmmlab.formats.sheets import Sheet

MOVES = [[0.8, 0.2], [0.3, 0.7]]
LEVELS = hl.HMM([0.6, 0.4], MOVES, hl.Gaussian([1.0, 9.0], [4.0, 9.0]), states=["low", "high"])
BASES = hl.HMM(
    [0.5, 0.5], MOVES, hl.Categorical([[0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0]], list("ACGT")), states=["AT", "GC"]
)
X = np.array([0.5, 1.5, np.nan, 10.25, 8.0, 4.5])
TABLE = "year,level\n2001,0.5\n2002,1.5\n2003,\n2004,10.25\n2005,8\n2006,4.5\n"
TOSSES = "coin,face\n" + "".join(f"{coin},{face}\n" for coin, face in zip("HHTTHTTHTHHH", "111233212331"))
PNG = b"\x89PNG"


def exact(function, x=X, **options):
    return function(LEVELS, x, backend="exhaustive", **options)


def rows(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


@pytest.fixture
def hmmlab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    hl.save(LEVELS, "levels.json")
    hl.save(BASES, "bases.json")
    Path("x.csv").write_text(TABLE)
    Path("tosses.csv").write_text(TOSSES)

    def run(line, *more, stdin=None, status=0):
        with open(stdin or "x.csv") as file, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", file)
            try:
                returned = main([*line.split(), *map(str, more)])
            except SystemExit as stop:
                returned = stop.code
        out, err = capsys.readouterr()
        assert returned == status, err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in line and not status else None)

    return run


@pytest.mark.parametrize("command", ["fit", "score", "decode", "sample"])
def test_help_has_examples(hmmlab, command):
    assert f"examples:\n  hmmlab {command}" in hmmlab(f"{command} --help").out


def test_score_from_a_file_standard_input_and_npy(hmmlab):
    np.save("x.npy", X)
    Path("packed").write_bytes(gzip.compress(TABLE.encode()))
    expected = pytest.approx(exact(hl.log_likelihood), rel=1e-12)
    assert float(hmmlab("score levels.json x.csv").out) == expected
    for source in ("x.csv", "x.npy", "packed"):
        assert hmmlab("score levels.json - --json", stdin=source).json["log_likelihood"] == expected


def test_the_model_may_come_through_a_pipe(hmmlab):
    source, sink = os.pipe()
    with open(sink, "wb") as file:
        file.write(Path("levels.json").read_bytes())
    with open(source):
        assert float(hmmlab(f"score /dev/fd/{source} x.csv").out) == pytest.approx(exact(hl.log_likelihood))


def test_impossible_data_score_minus_infinity_in_strict_json(hmmlab):
    hl.save(hl.HMM([1], [[1]], hl.Categorical([[1, 0]], ["a", "b"])), "a.json")
    Path("x.txt").write_text("aa\naab\n")
    done = hmmlab("score a.json x.txt --per-sequence --json")
    assert done.json["log_likelihoods"] == [0, -math.inf]
    assert "Infinity" not in done.out
    assert "x.txt, line 2, character 3: " in hmmlab("decode a.json x.txt", status=2).err


def test_decode_adds_state_and_posterior_to_the_rows(hmmlab):
    out = hmmlab("decode levels.json x.csv --all-posteriors").out
    path, posteriors = exact(hl.viterbi), exact(hl.posteriors)
    assert [line.rsplit(",", 4)[0] for line in out.splitlines()] == TABLE.splitlines()
    assert [row["state"] for row in rows(out)] == list(path.names)
    np.testing.assert_allclose([float(row["posterior"]) for row in rows(out)], posteriors[range(6), path.states])
    np.testing.assert_allclose([float(row["posterior_high"]) for row in rows(out)], posteriors[:, 1])
    record = hmmlab("decode levels.json x.csv --json").json
    assert (record["states"], record["log_prob"]) == (list(path.names), pytest.approx(path.log_prob))


def test_decode_keeps_the_dialect_and_the_order_of_interleaved_rows(hmmlab):
    Path("x.csv").write_text('who;state;x\na;"N;Y";0,5\nb;TX;10,5\na;CA;1,5\nb;WA;12\n')
    found = rows(hmmlab("decode levels.json x.csv --column x --sequence-column who").out, ";")
    assert [row["state"] for row in found] == ["N;Y", "TX", "CA", "WA"]
    assert [row["decoded_state"] for row in found] == ["low", "high", "low", "high"]
    assert float(found[2]["posterior"].replace(",", ".")) == pytest.approx(exact(hl.posteriors, [0.5, 1.5])[1, 0])
    assert "." not in found[2]["posterior"]


def test_segments_and_bed(hmmlab):
    Path("x.csv").write_text("year,level\n2001,0\n2002,1\n2003,12\n")
    assert hmmlab("decode levels.json x.csv --segments").out.splitlines() == [
        "sequence,first,last,state,first_year,last_year",
        "1,1,2,low,2001,2002",
        "1,3,3,high,2003,2003",
    ]
    Path("x.fa").write_text(">one x\nATnA\ngcG\n>two\nCCA\n")
    hmmlab("decode bases.json x.fa --out x.bed.gz")
    bed = gzip.decompress(Path("x.bed.gz").read_bytes())
    assert bed == b"one\t0\t4\tAT\none\t4\t7\tGC\ntwo\t0\t2\tGC\ntwo\t2\t3\tAT\n"


def test_names_stay_text(hmmlab):
    hl.save(hl.HMM(LEVELS.start, MOVES, LEVELS.emissions, states=["=1+1", r"$\bad$"]), "odd.json")
    found = rows(hmmlab("decode odd.json x.csv --plot x.svg").out)
    assert {row["state"] for row in found} == {"'=1+1", r"$\bad$"}
    assert r"$\bad$" in Path("x.svg").read_text()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("levels", "--out s.csv"),
        ("levels", "--out s.npy.gz"),
        ("bases", "--out s.tsv"),
        ("bases", "--out s.fa"),
        ("bases", "--format characters --out s.txt"),
        ("bases", "--format words --out s.txt"),
    ],
)
def test_a_sample_reads_back_as_it_was_drawn(hmmlab, name, options):
    drawn = hmmlab(f"sample {name}.json --length 7 --sequences 2 --seed 3 --json {options}").json
    assert hmmlab(f"sample {name}.json --length 7 --sequences 2 --seed 3 --json").json == drawn
    expected = hl.log_likelihood(hl.load(f"{name}.json"), drawn["observations"], lengths=[7, 7], backend="exhaustive")
    assert float(hmmlab(f"score {name}.json -", stdin=options.split()[-1]).out) == pytest.approx(expected, rel=1e-12)


def test_a_seed_means_the_same_as_in_python(hmmlab):
    drawn = hmmlab("sample levels.json --length 9 --seed 4 --json --plot s.png").json
    assert drawn["observations"] == hl.sample(LEVELS, 9, seed=4).observations.tolist()
    assert Path("s.png").read_bytes().startswith(PNG)


def test_fit_reaches_the_published_optimum_and_remembers_its_column(hmmlab, data_file):
    quakes = data_file("earthquakes.csv")
    record = hmmlab("fit --states 3 --family poisson --out m.json --json --plot fit.png", quakes).json
    assert record["log_likelihood"] == pytest.approx(-328.52748, abs=1e-3)
    np.testing.assert_allclose(sorted(hl.load("m.json").emissions.rates.ravel()), [13.134, 19.713, 29.710], atol=0.01)
    assert Path("fit.png").read_bytes().startswith(PNG)
    Path("wider.csv").write_text("".join(f"{line},7\n" for line in quakes.read_text().split()).replace("t,7", "t,z"))
    assert float(hmmlab("score m.json wider.csv").out) == pytest.approx(record["log_likelihood"], rel=1e-12)


def test_fit_counts_known_states(hmmlab):
    hmmlab("fit tosses.csv --family categorical --state-column coin --smoothing 1 --out m.json")
    model = hl.load("m.json")
    assert (list(model.states), list(model.emissions.symbols)) == (["H", "T"], [1, 2, 3])
    np.testing.assert_allclose(model.transitions, [[4 / 8, 4 / 8], [4 / 7, 3 / 7]])
    np.testing.assert_allclose(model.emissions.probs, [[5 / 10, 1 / 10, 4 / 10], [2 / 8, 4 / 8, 2 / 8]])


def test_fit_holds_the_states_that_are_known(hmmlab):
    Path("x.csv").write_text("x,s\n1,dry\n2,\n3,\n101,\n102,wet\n103,\n")
    hmmlab("fit x.csv --state-column s --out m.json")
    model = hl.load("m.json")
    assert dict(zip(model.states, model.emissions.means.ravel())) == pytest.approx({"dry": 2, "wet": 102})


def test_fit_chooses_families_by_column_and_the_number_of_states(hmmlab):
    rng = np.random.default_rng(0)
    x = rng.normal(np.repeat([0, 50], 40))
    Path("x.csv").write_text("x,answer\n" + "".join(f"{value},{rng.choice(['yes', 'no'])}\n" for value in x))
    record = hmmlab("fit x.csv --column x --column answer --states 1-3 --json").json
    assert record["n_states"] == 2
    assert [row["n_states"] for row in record["selection"]] == [1, 2, 3]
    assert [part["family"] for part in record["model"]["emissions"]["parts"]] == ["gaussian", "categorical"]


def test_fit_from_a_model_resumes_from_a_checkpoint(hmmlab):
    line = "fit x.csv --start levels.json --freeze variances --checkpoint run.json --json --max-iter"
    hmmlab(line, 1)
    assert "checkpoint" in hmmlab(line.replace("variances", "means"), 3, status=2).err
    expected = exact(hl.baum_welch, max_iter=3, freeze={"variances"})
    np.testing.assert_allclose(hmmlab(line, 3).json["history"], expected.history, rtol=1e-10)


def test_scheduler(hmmlab):
    distributed = pytest.importorskip("distributed")
    local = {"n_workers": 1, "processes": False, "dashboard_address": None, "protocol": "tcp", "host": "127.0.0.1"}
    with distributed.LocalCluster(**local) as cluster:
        done = hmmlab("fit x.csv --start levels.json --max-iter 2 --json --scheduler", cluster.scheduler_address)
        score = hmmlab("score levels.json x.csv --scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_allclose(done.json["history"], exact(hl.baum_welch, max_iter=2).history, rtol=1e-10)
    assert float(score.out) == pytest.approx(exact(hl.log_likelihood), rel=1e-12)


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("score levels.json absent.csv", "", "absent.csv: No such file"),
        ("score x.csv levels.json", "", "x.csv is not an hmmlab-model file"),
        ("decode levels.json bad --out kept", "t,x\n1,2\n2,two\n3,4\n", "bad, line 3: 'two' in column 'x'"),
        ("decode levels.json bad --out kept", "x\n2\ninf\n", "bad, line 3: "),
        ("decode bases.json bad --out kept", ">a\nACGT\nAEGT\nAAAAAAAAAAAAAAAAAAAA\n", "bad, line 3 (position 6"),
        ("decode bases.json bad", "ACGT\nAC\x1bT\n", r"bad, line 2, character 3: '\x1b'"),
        ("fit bad --states 2 --family poisson --out kept", "n\n3\n1\n-2\n", "bad, line 4: "),
        ("fit bad --states 2 --family poisson --sequence-column g", "g,n\na,3\nb,1.5\na,2\n", "bad, line 3: "),
        ("fit bad --start levels.json --state-column s", "x,s\n1,low\n2,mid\n", "bad, line 3: 'mid'"),
        ("fit bad --states 2 --out kept", "x\nNA\nNA\n", "bad"),
        ("fit bad --states 2 --column c", "n,c\n1,a\n2,b\nn,c\n1,a\n", "bad, line 4: the header comes again"),
        ("decode levels.json x.csv --out x.xlsx", "", "cannot be written as .xlsx"),
        ("fit x.csv", "", "--states is needed"),
        ("fit x.csv --states 0", "", "'0' is not a number from 1"),
        ("fit x.csv --states 2 --family normal", "", "'normal' is not one of"),
        ("fit x.csv --states 2 --freeze means", "", "--freeze does not go with a fit from scratch"),
        ("fit x.csv --states 2 --out x.csv", "", "x.csv is an input"),
        ("fit x.csv --states 2 --out kept --checkpoint kept", "", "named for two outputs"),
        ("fit x.csv --states 2 --checkpoint kept", "", "kept is not an hmmlab-checkpoint"),
        ("decode levels.json - --out x.csv", "", "x.csv is an input"),
        ("decode levels.json x.csv --out kept --plot nowhere/x.png", "", "there is no folder nowhere"),
        ("sample levels.json --length 5 --format fasta --out kept", "", "needs a categorical model"),
        ("sample levels.json --length 1e12", "", "the limit for one run"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(hmmlab, line, content, message):
    Path("bad").write_text(content)
    Path("kept").write_text("earlier work")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = hmmlab(line, status=2)
    assert (done.out, done.err.count("\n")) == ("", 1)
    assert message in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interrupted_write_leaves_the_old_file(hmmlab, monkeypatch):
    def interrupted(self, file, suffix):
        file.write(b"year,")
        raise KeyboardInterrupt

    monkeypatch.setattr(Sheet, "write", interrupted)
    before = set(Path().iterdir())
    hmmlab("decode levels.json x.csv --out tosses.csv", status=130)
    assert (set(Path().iterdir()), Path("tosses.csv").read_text()) == (before, TOSSES)


def test_copied_cells_stay_text(hmmlab):
    Path("notes.csv").write_text("level,=note\n-0.5,=1+1\n--,@x\n-1e1,-\n")
    hmmlab("decode levels.json notes.csv --column level --out decoded.csv")
    found = rows(Path("decoded.csv").read_text())
    assert [(row["level"], row["'=note"]) for row in found] == [("-0.5", "'=1+1"), ("--", "'@x"), ("-1e1", "-")]
