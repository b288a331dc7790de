"""A sample in each format that the readers take."""

import io
from typing import IO

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.errors import HMMError
from hmmlab.formats.data import Data, shown
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM


def write_sample(file: IO[bytes], data: Data, model: HMM, states: Ints, suffix: str) -> None:
    if data.format == "table":
        _write_table(file, data, model, states, suffix)
    elif data.format == "npy":
        _write_npy(file, data)
    else:
        _write_symbols(file, data, model)


def _write_table(file: IO[bytes], data: Data, model: HMM, states: Ints, suffix: str) -> None:
    from hmmlab.formats.sheets import Sheet
    from hmmlab.formats.spelling import inert

    sheet = Sheet()
    if len(data.lengths) > 1 or data.sequence_column:
        sheet.add("sequence", np.repeat(np.arange(1, len(data.lengths) + 1), data.lengths))
    sheet.add_labels("hidden_state" if "state" in map(str.lower, data.columns) else "state", model.state_names, states)
    for name, values in zip(data.columns, data.values.reshape(len(states), -1).T):
        sheet.add_values(inert(name), np.array(values.tolist()) if isinstance(values[0], float) else values)
    sheet.write(file, suffix)


def _write_npy(file: IO[bytes], data: Data) -> None:
    if data.values.dtype == object or data.lengths.min() < data.lengths.max():
        raise HMMError(".npy holds neither mixed types nor sequences of different lengths; write a table")
    several = data.values.reshape(len(data.lengths), data.lengths[0], -1)
    content = io.BytesIO()  # NumPy would write past a compressor, to the file beneath.
    np.save(content, several if len(several) > 1 else data.values, allow_pickle=False)
    file.write(content.getbuffer())


def _write_symbols(file: IO[bytes], data: Data, model: HMM) -> None:
    emissions = model.emissions
    if not isinstance(emissions, Categorical):
        raise HMMError(f"--format {data.format} needs a categorical model; write a table")
    bases = data.format == "fasta" and emissions.symbols is None and emissions.alphabet.size == 4
    symbols = [str(symbol) for symbol in emissions.symbols or ("ACGT" if bases else range(emissions.alphabet.size))]
    for symbol in symbols:
        fits = {
            "words": symbol.split() == [symbol],
            "characters": len(symbol) == 1 and symbol not in "\r\n",
            "fasta": len(symbol) == 1 and symbol.isascii() and symbol.isalpha(),
        }
        if not fits[data.format]:
            raise HMMError(f"the symbol {shown(symbol)} cannot be written as {data.format}; write a table")
    steps = np.array(symbols, dtype=object)[emissions.encode(data.values)]
    for number, sequence in enumerate(np.split(steps, data.starts[1:]), 1):
        text = (" " if data.format == "words" else "").join(sequence)
        if data.format == "fasta":
            text = "\n".join([f">sample{number}", *(text[n : n + 60] for n in range(0, len(text), 60))])
        file.write(f"{text}\n".encode())
