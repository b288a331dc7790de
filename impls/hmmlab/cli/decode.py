"""`hmmlab decode`."""

import argparse
import sys

import hmmlab as hl
from hmmlab.cli.data import DATA_HELP, MODEL_HELP, add_data_options, load_model, read_data, report_reading
from hmmlab.cli.output import add_json_option, add_plot_option, check_outputs, output, print_json, suffix
from hmmlab.errors import HMMError
from hmmlab.formats.data import Data
from hmmlab.formats.decoded import Decoded

EXAMPLES = """examples:
  hmmlab decode model.json earthquakes.csv --out decoded.csv --plot states.png
  hmmlab decode model.json nile.csv --segments
  hmmlab decode model.json genome.fa.gz --out segments.bed"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("data", metavar="DATA", help=DATA_HELP)
    add("--out", metavar="FILE", help="write here instead of standard output; .csv, .tsv, .bed and .gz are obeyed")
    layouts = parser.add_mutually_exclusive_group()
    for layout, meaning in (
        ("rows", "the input's rows with the state and its posterior added (the default, but for FASTA)"),
        ("segments", "a row for each run of one state (BED for FASTA)"),
        ("bed", "segments as BED: sequence, start from 0, end, state (the default for FASTA)"),
    ):
        layouts.add_argument(f"--{layout}", dest="layout", action="store_const", const=layout, help=meaning)
    add("--all-posteriors", action="store_true", help="add to each row the posterior of every state")
    add(
        "--method",
        choices=("viterbi", "posterior"),
        default="viterbi",
        help="the most probable path (default), or the most probable state at each step on its own",
    )
    add_json_option(parser)
    add_plot_option(parser, "the data coloured by state")
    add_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.out, arguments.plot], [arguments.model, arguments.data])
    model, source = load_model(arguments.model)
    data = read_data(arguments.data, arguments, model, source)
    layout = _layout(arguments, data)
    with data.located():
        steps = data.checked(model)
        path = (hl.viterbi if arguments.method == "viterbi" else hl.posterior_decode)(model, steps)
        posteriors = hl.posteriors(model, steps) if layout == "rows" else None
    if arguments.plot:
        from hmmlab.cli.pictures import draw

        draw(arguments.plot, model, data, path)

    decoded = Decoded(data, model.state_names, path.states, posteriors, arguments.all_posteriors)
    if arguments.out not in (None, "-") or not arguments.json:
        sheet = {"rows": decoded.rows, "segments": decoded.segments, "bed": decoded.bed}[layout]()
        with output(arguments.out) as file:
            sheet.write(file, suffix(arguments.out))
    if arguments.json:
        print_json({"method": arguments.method, "log_prob": path.log_prob, **data.summary(), **decoded.record()})
    if not path.possible:
        print("These states hold a move of probability 0; --method viterbi gives a possible path", file=sys.stderr)
    report_reading(data)
    return 0


def _layout(arguments: argparse.Namespace, data: Data) -> str:
    ending, layout = suffix(arguments.out), arguments.layout
    if arguments.all_posteriors:
        if layout not in (None, "rows"):
            raise HMMError(f"--all-posteriors adds to rows, so it cannot go with --{layout}")
        layout = "rows"
    if layout in (None, "segments") and (ending == "bed" or (data.format == "fasta" and ending not in ("csv", "tsv"))):
        return "bed"
    return str(layout or ("segments" if data.format == "fasta" else "rows"))
