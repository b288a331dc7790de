"""`hmmlab score`."""

import argparse

import hmmlab as hl
from hmmlab.cli.data import DATA_HELP, MODEL_HELP, add_data_options, load_model, read_data, report_reading
from hmmlab.cli.options import add_scheduler_option, cluster
from hmmlab.cli.output import add_json_option, add_plot_option, check_outputs, output, print_json

EXAMPLES = """examples:
  hmmlab score model.json earthquakes.csv
  hmmlab score model.json reads.fa.gz --per-sequence
  hmmlab sample model.json --length 100 | hmmlab score model.json -"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--per-sequence", action="store_true", help="a CSV row for each sequence instead of the sum")
    add_json_option(parser)
    add_plot_option(parser, "the data coloured by state")
    add_scheduler_option(parser)
    add_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.plot], [arguments.model, arguments.data])
    model, source = load_model(arguments.model)
    data = read_data(arguments.data, arguments, model, source)
    with cluster(arguments.scheduler) as remote, data.located():
        scores = hl.log_likelihood(model, data.values, lengths=data.lengths, per_sequence=True, **remote)
    if arguments.plot:
        from hmmlab.cli.pictures import draw

        draw(arguments.plot, model, data)
    total = float(scores.sum())
    if arguments.json:
        record = {"log_likelihood": total, **data.summary()}
        if arguments.per_sequence:
            record |= {"sequences": data.names(), "lengths": data.lengths, "log_likelihoods": scores}
        print_json(record)
    elif arguments.per_sequence:
        from hmmlab.formats.sheets import score_sheet

        with output(None) as file:
            score_sheet(data, scores).write(file)
    else:
        print(total)
    report_reading(data)
    return 0
