"""The inputs behind tests/released/, whose files are in format version 1.

To add a file, run `python tests/released_examples.py FOLDER` with commit 6295010 on the import path, and copy the new
file and its entry of expected.json. The files that are there must never be written again.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import hmmlab as hl
from hmmlab.cli import main

# Made by formula, since NumPy does not promise that a seed's random numbers stay the same.
STEPS = np.arange(120)
HIGH = STEPS // 15 % 2
LEVEL = (1.5 * HIGH + np.sin(STEPS**2)).round(3)
COUNT = STEPS**2 % 7 // 2 + 2 * HIGH
WORD = np.array(["dry", "damp", "wet"])[STEPS**2 % 5 % 2 + HIGH]
PAIRS = np.column_stack([LEVEL, (np.cos(STEPS**2 / 3) - HIGH).round(3)])
MIXED = {"level": LEVEL, "count": COUNT, "word": WORD}
SENTENCES = [
    [("the", "DET"), ("dog", "NOUN"), ("walks", "VERB")],
    [("a", "DET"), ("cat", "NOUN"), ("sleeps", "VERB")],
    [("the", "DET"), ("walks", "NOUN"), ("end", "VERB")],
]
WORDS = ["the", "bird", "walks"]

CHAIN = [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]]
GAUSSIAN = hl.Gaussian([0.1, 1.4], [0.5, 0.7])
POISSON = hl.Poisson([1.1, 3.2])
CATEGORICAL = hl.Categorical([[0.6, 0.3, 0.1], [0.1, 0.5, 0.4]], ["dry", "damp", "wet"])
MEANS, COVARIANCE = [[0, 0], [1.5, -1]], [[0.5, 0.1], [0.1, 0.6]]

MODELS = {
    "categorical": (hl.HMM([1, 0], [[0.8, 0.1], [0.2, 0.7]], CATEGORICAL, ["晴", "rain"], [0.1, 0.1]), WORD),
    "gaussian": (hl.HMM(*CHAIN, hl.Gaussian(MEANS, [0.5, 0.7], spherical=True)), PAIRS),
    "multivariate": (hl.HMM(*CHAIN, hl.MultivariateGaussian(MEANS, COVARIANCE, tied=True)), PAIRS),
    "mixture": (hl.HMM(*CHAIN, hl.GaussianMixture([[0.3, 0.7]] * 2, [[-1, 1], [0, 2]], [[1, 2]] * 2)), LEVEL),
    "multinomial": (hl.HMM(*CHAIN, hl.Multinomial([[0.2, 0.8], [0.6, 0.4]], 5)), np.c_[COUNT, 5 - COUNT]),
    "bernoulli": (hl.HMM(*CHAIN, hl.Bernoulli([0.1, 0.8])), HIGH),
    "precomputed": (hl.HMM(*CHAIN, hl.Precomputed(2)), PAIRS),
    "product": (hl.HMM(*CHAIN, hl.Product([GAUSSIAN, POISSON, CATEGORICAL])), pd.DataFrame(MIXED)),
}
"""A model and data for it."""

FITS = {
    "baum-welch": lambda **options: hl.baum_welch(
        hl.HMM(*CHAIN, GAUSSIAN), LEVEL, lengths=[50, 70], freeze={"start"}, pseudocounts=0.5, **options
    ),
    "baum-welch-frame": lambda **options: hl.baum_welch(*MODELS["product"], **options),
    "viterbi-training": lambda **options: hl.viterbi_training(hl.HMM(*CHAIN, POISSON), COUNT, **options),
    "fit": lambda **options: hl.fit(LEVEL, 2, **options),
    "fit-pandas": lambda **options: hl.fit(
        pd.DataFrame(PAIRS, columns=["a", "b"]), 2, "multivariate-gaussian", **options
    ),
    "fit-polars": lambda **options: hl.fit(pl.DataFrame(MIXED), 2, ["gaussian", "poisson", "categorical"], **options),
}
"""Calls that take `max_iter` and `checkpoint`. Each stored checkpoint was stopped after one update."""


def write_table(path):
    pl.DataFrame({"subject": np.where(STEPS < 50, "p", "q"), "a": PAIRS[:, 0], "b": PAIRS[:, 1]}).write_csv(path)


def write_files():
    expected = {}
    for name, (model, x) in MODELS.items():
        hl.save(model, f"model-{name}.json")
        expected[f"model-{name}"] = hl.log_likelihood(model, x)
    for name, fit in FITS.items():
        fit(max_iter=1, checkpoint=f"checkpoint-{name}.json")
        Path("resumed.json").write_bytes(Path(f"checkpoint-{name}.json").read_bytes())
        expected[f"checkpoint-{name}"] = fit(checkpoint="resumed.json").log_likelihood
    tagger = hl.Tagger.train(SENTENCES)
    tagger.save("tagger.json")
    expected["tagger"] = np.asarray(tagger.posteriors(WORDS)).tolist()
    write_table("table.csv")
    main(["fit", "table.csv", "--states", "2", "--sequence-column", "subject", "--out", "model-command.json"])
    expected["model-command"] = hl.log_likelihood(hl.load("model-command.json"), PAIRS, lengths=[50, 70])
    main(
        [
            "compare",
            "model-command.json",
            "table.csv",
            "--backends",
            "native,textbook",
            "--updates",
            "2",
            "--out",
            "report",
        ]
    )
    Path("report/rows.jsonl").rename("rows.jsonl")
    Path("expected.json").write_text(json.dumps(expected, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    write_files()
