"""Files in format version 1 open whole, and give the numbers that they gave to the version that wrote them."""

import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import hmmlab as hl
from hmmlab.cli import main
from hmmlab.formats.model_file import load_with_source, to_record
from hmmlab.formats.rows import read_rows
from released_examples import FITS, MODELS, PAIRS, WORDS, write_table

FOLDER = Path(__file__).parent / "released"


def stored(name):
    return json.loads((FOLDER / f"{name}.json").read_bytes())


EXPECTED = stored("expected")


@pytest.mark.parametrize("name", [*MODELS, "command"])
def test_a_model_opens_with_every_field(name):
    fields = stored(f"model-{name}")
    model, source = load_with_source(FOLDER / f"model-{name}.json")
    assert (fields.pop("format"), fields.pop("version"), fields.pop("source", {})) == ("hmmlab-model", 1, source)
    assert to_record(model) == fields | {"columns": None}
    x = MODELS[name][1] if name in MODELS else [PAIRS[:50], PAIRS[50:]]
    assert hl.log_likelihood(model, x) == pytest.approx(EXPECTED[f"model-{name}"], rel=1e-12)


def test_the_command_line_reads_data_as_the_stored_fit_did(tmp_path, capsys):
    assert stored("model-command")["source"].items() >= {"columns": ["a", "b"], "sequence_column": "subject"}.items()
    write_table(tmp_path / "table.csv")
    assert main(["score", str(FOLDER / "model-command.json"), str(tmp_path / "table.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["log_likelihood"] == pytest.approx(EXPECTED["model-command"], rel=1e-12)


@pytest.mark.parametrize("name", FITS)
def test_a_checkpoint_resumes(name, tmp_path):
    history = stored(f"checkpoint-{name}")["history"]
    fit = FITS[name](checkpoint=shutil.copy(FOLDER / f"checkpoint-{name}.json", tmp_path))
    assert fit.history[: len(history)].tolist() == history
    assert fit.converged and fit.n_updates >= len(history)
    # A fit stops within about tol, 1e-8, of the optimum for each of the 120 steps.
    assert fit.log_likelihood == pytest.approx(EXPECTED[f"checkpoint-{name}"], abs=1e-5)
    columns = {"baum-welch-frame": ("level", "count", "word"), "fit-pandas": ("a", "b")}
    assert fit.model.columns == (columns | {"fit-polars": columns["baum-welch-frame"]}).get(name)


def test_a_tagger_opens():
    tagger = hl.Tagger.load(FOLDER / "tagger.json")
    assert tagger.tag(WORDS) == ["DET", "NOUN", "VERB"]
    assert_allclose(tagger.posteriors(WORDS), EXPECTED["tagger"], rtol=1e-12)


def test_result_rows_open_and_are_drawn_again(tmp_path):
    _, *lines = (FOLDER / "rows.jsonl").read_bytes().splitlines()
    assert read_rows(shutil.copy(FOLDER / "rows.jsonl", tmp_path)) == list(map(json.loads, lines))
    assert main(["compare", "--redraw", "--out", str(tmp_path)]) == 0
    assert f"{EXPECTED['model-command']:.6f}" in (tmp_path / "report.html").read_text(encoding="utf-8")
