"""Print a script that shows a peer's failure on a case of the catalogue, through the peer's public calls alone.

The script holds the case and the reference's answer as numbers. An update is shown by the log-likelihoods before and
after it.
"""

import argparse
import re
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.rounding import allowances, precision_named
from hmmlab.referee.truth import QUANTITIES, Truth
from hmmlab_adapters import to_hmmlearn, to_pomegranate
from hmmlab_adapters.base import columns, missing
from hmmlab_adapters.dynamax_models import described

# Each peer's part defines these four functions, which take one sequence or, for the update, all of them.
CALLS = {
    "log-likelihood": "[score(x) for x in sequences]",
    "posteriors": "np.concatenate([posteriors(x) for x in sequences])",
    "viterbi": "np.concatenate([viterbi(x) for x in sequences])",
    "em": "[sum(map(score, sequences))]\nupdate(sequences)\ngot += [sum(map(score, sequences))]",
}
SCRIPT = """\
# {heading}
import numpy as np

sequences = [np.array(x) for x in {sequences}]

{peer}

expected, tolerance = np.array({expected}), {tolerance:.2g}
got = {call}
print("expected:", expected)
print("got:", np.array(got))
raise SystemExit(0 if np.allclose(got, expected, rtol=0, atol=tolerance) else 1)
"""
HMMLEARN = """\
from hmmlearn.hmm import {kind}

model = {model}
{attributes}
score, posteriors, viterbi = model.score, model.predict_proba, model.predict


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
params, props = hmm.initialize(jax.random.key(0))
params = jax.tree.unflatten(jax.tree.structure(params), [jax.numpy.array(values) for values in {leaves}])

score = lambda x: float(hmm.marginal_log_prob(params, x))
posteriors = lambda x: hmm.smoother(params, x).smoothed_probs
viterbi = lambda x: hmm.most_likely_states(params, x)


def update(sequences):
    global params
    statistics = [hmm.e_step(params, x)[0] for x in sequences]
    # As if the data came 2^{bits} times over, so that the priors do not show.
    statistics = jax.tree.map(lambda *each: 2.0**{bits} * jax.numpy.array(each), *statistics)
    params, _ = hmm.m_step(params, props, statistics, hmm.initialize_m_step_state(params, props))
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


def script(backend: Any, truth: Truth, quantity: str, heading: str) -> str:
    """It exits with status 1 while the peer's answer is not the reference's."""
    model, x, precision = truth.model, columns(truth.data), precision_named(backend.precision)
    if (absent := missing(model, truth.data)).any():
        x = np.where(absent, np.nan, x)
    if isinstance(model.emissions, hl.Multinomial):
        x = x[:, None] if backend.library == "dynamax" else x.astype(int)
    logs, probabilities = allowances(truth, precision)
    match quantity:
        case "log-likelihood":
            expected, tolerance = truth.scores, logs.max()
        case "posteriors":
            expected, tolerance = truth.posteriors, probabilities.max()
        case "viterbi":
            expected, tolerance = truth.path, 0
        case _:
            expected = [truth.scores.sum(), truth.after_update.scores.sum()]
            tolerance = logs.sum() + allowances(truth.after_update, precision)[0].sum()
    return SCRIPT.format(
        heading=heading,
        sequences=f"[{', '.join(map(literal, truth.data.split(x)))}]",
        peer=PEERS[backend.library](backend, model),
        expected=literal(expected),
        tolerance=tolerance,
        call=CALLS[quantity],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=[name for name in hl.backend_names() if name.partition("-")[0] in PEERS])
    parser.add_argument("case", help="such as gaussian/fading")
    parser.add_argument("quantity", choices=QUANTITIES)
    options = parser.parse_args()
    case = next((case for case in catalogue() if case.name == options.case), None)
    if case is None:
        parser.error(f"there is no case {options.case!r}; rows.jsonl gives the families and, as `task`, the kinds")
    truth = Truth(case.model, case.data)
    if doubt := truth.doubt(options.quantity):
        parser.error(f"there is no one right answer: {doubt}")
    verdict = Contestant(options.backend).trial(options.quantity, truth)[0]
    heading = f"{options.backend}, {options.quantity} on {case.name}: {verdict.verdict}. {verdict.note}".strip()
    if not verdict.failed:
        parser.error(f"there is no failure to reproduce. {heading}")
    print(script(hl.get_backend(options.backend), truth, options.quantity, heading), end="")


if __name__ == "__main__":
    main()
