"""Print a script that shows a peer's failure on a case of the catalogue, through the peer's public calls alone.

The script holds the case and the reference's answer as numbers. It is in Python or, for a peer in R, in R.
"""

import argparse
import json
import re
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Floats
from hmmlab.referee import protocol
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.declaration import SINGLE
from hmmlab.referee.rounding import FLOAT64, Precision, allowances, precision_named
from hmmlab.referee.truth import QUANTITIES, Truth
from hmmlab_adapters import to_hmmlearn, to_pomegranate
from hmmlab_adapters.base import by_state, columns, missing
from hmmlab_adapters.dynamax_models import described
from scoreboard import r_packages

# Each peer's part defines these functions. An update is shown by the log-likelihoods before and after it, and by
# `learned`: a row for each state, of its transitions and such parameters as the log-likelihood may hardly depend on.
CALLS = {
    "log-likelihood": "[score(x) for x in sequences]",
    "posteriors": "np.concatenate([posteriors(x) for x in sequences])",
    "viterbi": "np.concatenate([viterbi(x) for x in sequences])",
    "em": """[sum(map(score, sequences))]
    update(sequences)
    got += [sum(map(score, sequences)), *np.ravel(learned())]""",
}
SCRIPT = """\
# {heading}
import numpy as np

sequences = [np.array(x) for x in {sequences}]

{peer}

expected, tolerance = np.array({expected}), np.array({tolerance})
print("expected:", expected)
try:
    got = {call}
except Exception as error:
    print("got:", repr(error))
    raise
print("got:", np.array(got))
raise SystemExit(0 if ((got == expected) | (abs(got - expected) <= tolerance)).all() else 1)
"""
HMMLEARN = """\
from hmmlearn.hmm import {kind}

model = {model}
{attributes}
score, posteriors, viterbi = model.score, model.predict_proba, model.predict
learned = lambda: model.transmat_


def update(sequences):
    model.fit(np.concatenate(sequences), [len(x) for x in sequences])
"""
POMEGRANATE = """\
import torch
from pomegranate.distributions import *
from pomegranate.gmm import GeneralMixtureModel
from pomegranate.hmm import DenseHMM

torch.set_default_dtype(torch.{precision})
model = DenseHMM({states}, {chain}, check_data=False)


def batch(x):
    values = torch.tensor(np.nan_to_num(x)[None], dtype=torch.{dtype})
    return torch.masked.MaskedTensor(values, torch.tensor(~np.isnan(x)[None])) if np.isnan(x).any() else values


score = lambda x: model.log_probability(batch(x)).item()
posteriors = lambda x: model.predict_proba(batch(x))[0]
viterbi = lambda x: model.viterbi(batch(x))[0]
moments = lambda state: [p.ravel() for name, p in state.named_parameters() if name.endswith(("means", "covs"))]
learned = lambda: [np.hstack([row.exp(), *moments(state)]) for row, state in zip(model.edges, model.distributions)]


def update(sequences):
    for x in sequences:
        model.summarize(batch(x))
    model.from_summaries()
"""
WITHOUT_ENDS = """\
    model.edges -= model.edges.logsumexp(dim=1, keepdim=True).clamp(min=-1e30)  # This model has no end probabilities.
    model.ends.zero_()
"""
DYNAMAX = """\
import jax
from dynamax.hidden_markov_model import {kind}

jax.config.update("jax_enable_x64", {x64})
hmm = {kind}({n_states}, **{sizes})
params, props = jax.eval_shape(hmm.initialize, jax.random.key(0))  # Only their structure is needed.
params = jax.tree.unflatten(jax.tree.structure(params), [jax.numpy.array(values) for values in {leaves}])

score = lambda x: float(hmm.marginal_log_prob(params, x))
posteriors = lambda x: hmm.smoother(params, x).smoothed_probs
viterbi = lambda x: hmm.most_likely_states(params, x)
learned = lambda: np.hstack([p.reshape(len(p), -1) for p in jax.tree.leaves(params)[1:] if len(p) == hmm.num_states])


def update(sequences):
    global params
    statistics = [hmm.e_step(params, x)[0] for x in sequences]
    # As if the data came 2^{bits} times over, so that the priors do not show.
    statistics = jax.tree.map(lambda *each: 2.0**{bits} * jax.numpy.array(each), *statistics)
    params, _ = hmm.m_step(params, props, statistics, hmm.initialize_m_step_state(params, props))
"""


R_SCRIPT = """\
# {heading}
{functions}
model <- {model}
sequences <- {sequences}

by_row <- function(values) if (is.list(values)) unlist(lapply(unname(values), by_row)) else c(t(values))
expected <- {expected} # NA stands for any number.
got <- tryCatch(by_row(FUNCTIONS${function}(model, sequences)), error = identity)
cat("expected:", head(expected, 100), "\\n")
cat("got:", if (is.numeric(got)) head(got, 100) else format(got), "\\n")
right <- is.numeric(got) && !anyNA(got) && all(got == expected | abs(got - expected) < {tolerance}, na.rm = TRUE)
quit(status = if (right) 0 else 1)
"""


def literal(values: Any) -> str:
    """Nested lists that give the same numbers bit for bit."""
    return re.sub("nan|inf", r"np.\g<0>", repr(np.asarray(values).tolist()))


def hmmlearn(backend: Any, model: hl.HMM) -> str:
    peer = to_hmmlearn(model, implementation=backend.implementation, n_iter=1)
    fitted = {name.lstrip("_"): value for name, value in vars(peer).items() if isinstance(value, np.ndarray)}
    lines = [f"model.{name} = np.array({literal(value)})" for name, value in fitted.items()]
    lines.append(f"model.n_features = {peer.n_features}")
    return HMMLEARN.format(kind=type(peer).__name__, model=repr(peer), attributes="\n".join(lines))


def pomegranate(backend: Any, model: hl.HMM) -> str:
    def source(part: Any) -> str:
        arguments = [f"[{', '.join(map(source, part.distributions))}]"] if hasattr(part, "distributions") else []
        names = ("means", "covs", "probs", "lambdas", "priors")
        arguments += [f"{name}={literal(getattr(part, name))}" for name in names if hasattr(part, name)]
        arguments += [f"covariance_type={part.covariance_type!r}"] if part.name == "Normal" else []
        return f"{part.name}({', '.join(arguments)}, check_data=False)"

    chain = model.transitions, model.start, np.ones(model.n_states) if model.end is None else model.end
    return POMEGRANATE.format(
        precision=backend.precision,
        dtype="int64" if isinstance(model.emissions, hl.Categorical) else backend.precision,
        states=f"[{', '.join(map(source, to_pomegranate(model).distributions))}]",
        chain=", ".join(literal(np.minimum(values, 1)) for values in chain),
    ) + WITHOUT_ENDS * (model.end is None)


def dynamax(backend: Any, model: hl.HMM) -> str:
    design, params = described(model, getattr(model.emissions, "n_trials", None), backend.precision)
    leaves, x64 = ", ".join(literal(leaf) for part in params for leaf in part), backend.precision == "float64"
    settings = {"kind": design.kind, "n_states": design.n_states, "sizes": dict(design.sizes), "x64": x64}
    return DYNAMAX.format(leaves=f"[{leaves}]", bits=400 if x64 else 80, **settings)


PEERS = {"hmmlearn": hmmlearn, "pomegranate": pomegranate, "dynamax": dynamax}


def reference(truth: Truth, quantity: str, precision: Precision) -> tuple[Any, float]:
    """The right answer to a question of inference, and its tolerance."""
    logs, probabilities = allowances(truth, precision)
    if quantity == "viterbi":
        return truth.path, 0.5
    return (truth.posteriors, probabilities.max()) if quantity == "posteriors" else (truth.scores, logs.max())


def learned(backend: Any, model: hl.HMM) -> Floats:
    """What the script's function of this name gives for `model`."""
    arrays = [model.transitions]
    if backend.library == "dynamax":
        params = described(model, 1, backend.precision)[1]  # The number of trials is not among them.
        arrays += [by_state(values) for values in params.emissions if len(values) == model.n_states]
    elif backend.library == "pomegranate" and "means" in model.emissions.parameters():
        states = [state.named_parameters() for state in to_pomegranate(model).distributions]
        arrays.append(
            [np.hstack([p.ravel() for name, p in state if name.endswith(("means", "covs"))]) for state in states]
        )
    return np.hstack(arrays)


def update(backend: Any, truth: Truth, precision: Precision) -> tuple[Floats, Floats]:
    """As `reference`. A state is held to its parameters as closely as its count determines them."""
    (logs, probabilities), after, values = (
        allowances(truth, precision),
        truth.after_update,
        learned(backend, truth.updated),
    )
    counts = np.clip(truth.statistics.transitions.sum(axis=1, keepdims=True), 1e-100, 1)
    scores = [logs.sum(), logs.sum() + allowances(after, precision)[0].sum()]
    expected = np.append([truth.scores.sum(), after.scores.sum()], values)
    allowed = 2 * probabilities.max() * (1 + abs(values)) / counts
    # A transition that is learned as 0 never recovers, so that is wrong however small it should be.
    transitions = (np.arange(values.shape[1]) < len(values)) & (values > precision.not_zero) & (allowed < 1)
    return expected, np.append(scores, np.where(transitions, np.minimum(allowed, values / 2), allowed))


def in_python(backend: Any, truth: Truth, quantity: str, heading: str) -> str:
    model, x = truth.model, columns(truth.data)
    if (absent := missing(model, truth.data)).any():
        x = np.where(absent, np.nan, x)
    if isinstance(model.emissions, hl.Multinomial):
        x = x[:, None] if backend.library == "dynamax" else x.astype(int)
    precision = precision_named(backend.precision)
    expected, tolerance = (
        update(backend, truth, precision) if quantity == "em" else reference(truth, quantity, precision)
    )
    return SCRIPT.format(
        heading=heading,
        sequences=f"[{', '.join(map(literal, truth.data.split(x)))}]",
        peer=PEERS[backend.library](backend, model),
        expected=literal(expected),
        tolerance=literal(tolerance),
        call=CALLS[quantity],
    )


def r_literal(value: Any) -> str:
    """A value of the protocol, as jsonlite would read it."""
    if isinstance(value, dict):
        return f"list({', '.join(f'{name} = {r_literal(item)}' for name, item in value.items())})"
    if isinstance(value, str | bool):
        return json.dumps(value) if isinstance(value, str) else str(value).upper()
    array = np.array(value, float)
    numbers = f"c({', '.join(map(repr, array.ravel('F').tolist()))})".replace("nan", "NA").replace("inf", "Inf")
    return f"array({numbers}, {r_literal(array.shape)})" if array.ndim > 1 else numbers


def in_r(package: str, truth: Truth, quantity: str, heading: str) -> str:
    """The calls are those of the program that answers for the package."""
    question = protocol.question(SINGLE[quantity], truth.model, truth.data, tables=False)
    if quantity == "em":
        unused, expected = truth.posteriors.sum(axis=0) == 0, []
        for values in truth.updated.parameters().values():
            expected += np.where(unused[:, None], np.nan, by_state(values)).ravel().tolist()
        tolerance = "1e-6 * abs(expected)"
    else:
        expected, allowed = reference(truth, quantity, FLOAT64)
        expected, tolerance = np.ravel(expected) + (quantity == "viterbi"), f"{allowed:.2g}"
    program = (r_packages.FOLDER / f"{package}.R").read_text(encoding="utf-8")
    return R_SCRIPT.format(
        heading=heading,
        functions=program[program.index("\n") + 1 : program.index("\n# serve.R")],
        model=r_literal(question["model"]),
        sequences=f"list({', '.join(r_literal(sequence['x']) for sequence in question['sequences'])})",
        function=SINGLE[quantity],
        expected=r_literal(expected),
        tolerance=tolerance,
    )


def script(name: str, truth: Truth, quantity: str, heading: str) -> str:
    """It exits with status 1 while the peer's answer is not the reference's."""
    if name in r_packages.PACKAGES:
        return in_r(name, truth, quantity, heading)
    return in_python(hl.get_backend(name), truth, quantity, heading)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [name for name in hl.backend_names() if name.partition("-")[0] in PEERS]
    parser.add_argument("backend", choices=[*names, *r_packages.PACKAGES])
    parser.add_argument("case", help="such as gaussian/fading")
    parser.add_argument("quantity", choices=QUANTITIES)
    options = parser.parse_args()
    case = next((case for case in catalogue() if case.name == options.case), None)
    if case is None:
        parser.error(f"there is no case {options.case!r}; rows.jsonl gives the families and, as `task`, the kinds")
    truth = Truth(case.model, case.data)
    if doubt := truth.doubt(options.quantity):
        parser.error(f"there is no one right answer: {doubt}")
    try:
        backend = r_packages.command(options.backend) if options.backend in r_packages.PACKAGES else options.backend
    except hl.MissingBackendError as error:
        parser.error(str(error))
    verdict = Contestant(backend).trial(options.quantity, truth)[0]
    heading = f"{options.backend}, {options.quantity} on {case.name}: {verdict.verdict}. {verdict.note}".strip()
    if not verdict.failed:
        parser.error(f"there is no failure to reproduce. {heading}")
    print(script(options.backend, truth, options.quantity, heading), end="")


if __name__ == "__main__":
    main()
