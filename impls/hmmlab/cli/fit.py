"""`hmmlab fit`."""

import argparse
import re
import sys
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.cli.data import (
    DATA_HELP,
    add_data_options,
    add_scheduler_option,
    at_least,
    cluster,
    described,
    model_record,
    read_data,
    report_guess,
)
from hmmlab.cli.output import add_json_option, add_plot_option, check_outputs, print_json
from hmmlab.errors import HMMError
from hmmlab.formats.data import Data
from hmmlab.formats.model_file import write_json
from hmmlab.model.emissions.base import FAMILIES


def add_model_options(parser: argparse._ActionsContainer, states: int | None = None) -> None:
    parser.add_argument("--states", type=at_least(1), default=states, metavar="K")
    parser.add_argument("--family", action="extend", type=lambda text: text.split(","))
    parser.add_argument("--seed", type=at_least(0), default=0)


def fitted(data: Data, arguments: argparse.Namespace, **options: Any) -> Any:
    family = (arguments.family or ["gaussian" if data.values.dtype.kind in "fiu" else "categorical"])[0]
    with data.located():
        return hl.fit(data.values, arguments.states, family, lengths=data.lengths, seed=arguments.seed, **options)
