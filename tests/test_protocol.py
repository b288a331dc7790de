"""Programs in any language: `hmmlab check --command`, `--export` and `--answers`."""

import gzip
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import hmmlab as hl
from family_examples import EXAMPLES, example
from hmmlab.cli import main
from hmmlab.formats.model_file import to_record
from hmmlab.inference.asking import checked
from hmmlab.referee import protocol
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.command import Command
from hmmlab.referee.judging import Malformed

ROOT = Path(__file__).parents[1]
PROGRAM = [sys.executable, str(ROOT / "tests" / "submissions" / "program.py")]
KINDS = "ordinary", "ragged", "one-state", "one-step", "fading", "impossible", "missing-steps"


@pytest.fixture(autouse=True)
def few_cases(monkeypatch, tmp_path):
    """The docs run the whole catalogue."""

    def some(*families, **scope):
        return [case for case in catalogue(*families, **scope) if case.kind.name in KINDS]

    for module in "declaration", "answers":
        monkeypatch.setattr(f"hmmlab.referee.{module}.catalogue", some)
    monkeypatch.setattr("hmmlab.referee.checking.SHRINK_SECONDS", 0.3)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def check(capsys):
    def run(*options):
        status = main(["check", "--json", "--out", "out", *options])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else err

    return run


def command(habit):
    return "--command", shlex.join([*PROGRAM, habit]), "--family", "categorical"


def not_right(result):
    return [(row["function"], row["case"], row["verdict"]) for row in result["rows"] if row["verdict"] != "agrees"]


def test_a_right_program_passes_whatever_else_it_prints(check):
    status, result = check("--command", shlex.join([*PROGRAM, "chatters"]))
    assert (status, not_right(result), result["functions"]) == (0, [], ["log_likelihood", "posteriors", "em_step"])
    assert {"categorical/impossible", "gaussian/missing-steps"} <= {row["case"] for row in result["rows"]}


def test_a_fault_gets_a_cause_and_a_script(check):
    status, result = check(*command("transposed"))
    assert status == 1 and "transposed" in result["findings"][0]["cause"]
    script = Path(result["findings"][0]["script"]).resolve()
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd="out")
    assert (done.returncode, "wrong" in done.stdout) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("habit", "verdict", "detail"),
    [
        ("hangs", "timed out", "no answer within 2 s"),
        ("exits", "raised", "out of memory"),
        ("error", "raised", "not with one state"),
        ("unsupported", "unsupported", "not with one state"),
    ],
)
def test_trouble_costs_one_case_and_leaves_no_process(check, habit, verdict, detail):
    status, result = check(*command(habit), "--timeout", "2")
    assert not_right(result) == [("posteriors", "categorical/one-state", verdict)]
    assert status == (verdict != "unsupported") and any(detail in row["detail"] for row in result["rows"])
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == [*PROGRAM, habit]]


def test_too_few_digits_are_named(check):
    status, result = check(*command("rounds"))
    assert status == 1 and "too few digits" in result["findings"][0]["cause"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["no-such-program"], "No such file"),
        ([sys.executable, "-c", "import absent"], "No module named 'absent'"),
        ([*PROGRAM, "buffers"], "must be flushed"),
    ],
)
def test_a_program_that_cannot_be_checked_says_why(words, message):
    with pytest.raises(hl.HMMError, match=message):
        Command(words, start_seconds=1.5).declaration()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"protocol": 2}, '"protocol": 1'),
        ({"functions": ["forward"]}, "must be some of"),
        ({"Precision": "float32"}, "meant to be precision"),
        ({"precision": "half"}, "float32"),
        ({"missing_values": "no"}, "true or false"),
    ],
)
def test_a_bad_declaration_is_refused(fields, message):
    with pytest.raises(hl.HMMError, match=message):
        protocol.Speaker({"protocol": 1, "functions": "viterbi"} | fields)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_model_of_every_family_goes_there_and_back_bit_for_bit(name):
    model, x = example(name, 0, gaps=0.1)
    data, speaker = checked(model, x), protocol.Speaker({"protocol": 1, "functions": ["em_step"]})
    request = json.loads(protocol.line(protocol.question("em_step", model, data, tables=True)))
    back = speaker.answer({"result": request["model"]}, "em_step", model, data)[1]
    assert to_record(back)["emissions"] == to_record(model)["emissions"]
    assert np.array_equal(back.transitions, model.transitions)


def test_replies_as_r_writes_them():
    model = hl.HMM([0.5, 0.5], np.eye(2), hl.Poisson([1, 2]))
    data = checked(model, [[1], [2, 3]])
    speaker = protocol.Speaker({"protocol": [1], "functions": ["viterbi"], "first_state": [1]})

    def answer(function, result):
        return speaker.answer({"result": result, "error": {}}, function, model, data)

    assert answer("viterbi", [2, [1, 2]])[0].tolist() == [1, 0, 1]
    assert answer("posteriors", [[1, 0], [[0, 1], [1, 0]]]).tolist() == [[1, 0], [0, 1], [1, 0]]
    assert np.array_equal(answer("log_likelihood", [["-Inf"], "NA"]), [-np.inf, np.nan], equal_nan=True)
    for function, result in ("log_likelihood", [1.5]), ("log_likelihood", [1, "much"]), ("em_step", {"start": [1, 0]}):
        with pytest.raises(Malformed):
            answer(function, result)


@pytest.fixture
def answers():
    assert main(["check", "--export", "requests.jsonl.gz", "--family", "categorical,gaussian", "--missing"]) == 0

    def written(habit):
        requests = gzip.decompress(Path("requests.jsonl.gz").read_bytes()).decode()
        return subprocess.run([*PROGRAM, habit], input=requests, capture_output=True, text=True).stdout.splitlines()

    return written


def saved(lines, **options):
    Path("answers.jsonl").write_text("\n".join(lines), **options)
    return "--answers", "answers.jsonl"


def test_a_file_of_answers_is_judged_in_any_order_and_as_windows_saves_it(check, answers):
    _, declaration, *replies = answers("right")
    status, result = check(*saved([declaration, "", *replies[::-1]], encoding="utf-8-sig", newline="\r\n"))
    assert (status, not_right(result)) == (0, []) and len(result["rows"]) > 30
    status, result = check(*saved(answers("transposed")))
    assert status == 1 and "transposed" in result["findings"][0]["cause"]


def test_answers_that_are_incomplete_or_to_other_cases_never_pass(check, answers):
    _, declaration, first, *rest = answers("right")
    status, result = check(*saved([declaration, *rest]))
    assert (status, not_right(result)) == (1, [("log_likelihood", "categorical/ordinary", "missing")])
    for lines, options, message in [
        ([declaration, first], ["--seed", "1"], "belongs to no case of seed 1"),
        ([declaration, first, first], [], "line 3: it repeats the id of line 2"),
        ([declaration, first[:-3]], [], "line 2: the program wrote a line that is not JSON"),
        ([first], [], '{"protocol": 1'),
    ]:
        status, error = check(*saved(lines), *options)
        assert status == 2 and message in error


def test_the_r_example_passes(check):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(jsonlite)"]).returncode:
        pytest.skip("R with jsonlite is not installed")
    status, result = check("--command", shlex.join(["Rscript", str(ROOT / "examples" / "hmm.R")]))
    assert (status, not_right(result)) == (0, [])
