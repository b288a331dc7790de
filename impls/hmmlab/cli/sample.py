"""`hmmlab sample`."""

import argparse

import numpy as np

import hmmlab as hl
from hmmlab.cli.data import MODEL_HELP, load_model
from hmmlab.cli.options import at_least
from hmmlab.cli.output import add_json_option, add_plot_option, check_outputs, output, print_json, suffix
from hmmlab.errors import HMMError
from hmmlab.formats.data import Data
from hmmlab.formats.reading import FORMATS
from hmmlab.formats.sampled import write_sample
from hmmlab.inference.sampling import walk

MAX_STEPS = 10**8
EXAMPLES = """examples:
  hmmlab sample model.json --length 1000 --seed 1 --out simulated.csv
  hmmlab sample dna.json --length 150 --sequences 1000 --out reads.fa"""

_BY_SUFFIX = {"npy": "npy", "fa": "fasta", "fasta": "fasta", "fna": "fasta", "faa": "fasta"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("--length", type=at_least(1), required=True, metavar="N", help="steps in a sequence; a cap if it can end")
    add("--sequences", type=at_least(1), default=1, metavar="N", help="how many sequences (default: 1)")
    add("--seed", type=at_least(0), metavar="N", help="the same seed gives the same sample (default: a fresh one)")
    add("--out", metavar="FILE", help="write here instead of standard output")
    add("--format", choices=FORMATS, help="default: from the name of --out, else a table; only it holds the states")
    add_json_option(parser)
    add_plot_option(parser, "the sample coloured by its true states")


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.out, arguments.plot], [arguments.model])
    model, source = load_model(arguments.model)
    if arguments.sequences * (arguments.length if model.end is None else 1) > MAX_STEPS:
        raise HMMError(f"--length times --sequences is above {MAX_STEPS:,} steps, the limit for one run")
    rng = np.random.default_rng(arguments.seed)
    cap = min(arguments.length, MAX_STEPS)
    paths = [walk(model, cap, rng) for _ in range(arguments.sequences)]
    states = np.concatenate(paths)
    data = Data(
        name="the sample",
        format=arguments.format or _BY_SUFFIX.get(suffix(arguments.out), "table"),
        values=model.emissions.sample(states, rng),
        lengths=np.array([len(path) for path in paths]),
        place=lambda step: f"step {step}",
        columns=list(model.columns or _column_names(source.get("columns", []), model.emissions.n_features)),
        sequence_column=source.get("sequence_column"),
    )
    if arguments.out not in (None, "-") or not arguments.json:
        with output(arguments.out) as file:
            write_sample(file, data, model, states, suffix(arguments.out))
    if arguments.plot:
        from hmmlab.cli.pictures import draw

        draw(arguments.plot, model, data, hl.Path(states, np.nan, model), posteriors=False)
    if arguments.json:
        names = np.array(model.state_names, dtype=object)[states]
        print_json({"observations": data.values, "states": names, "lengths": data.lengths, **data.summary()})
    return 0


def _column_names(names: list[str], count: int) -> list[str]:
    if len(names) == count and not all(map(str.isdecimal, names)):
        return names
    return ["x"] if count == 1 else [f"x{n + 1}" for n in range(count)]
