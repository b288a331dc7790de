"""Choosing the number of states."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmlab.backend import get_backend
from hmmlab.display import Table, Tabular, counted
from hmmlab.errors import HMMError
from hmmlab.inference.asking import checked
from hmmlab.inference.evaluation import log_likelihood
from hmmlab.learning.blank import checked_count, emissions_for, labels_in
from hmmlab.learning.data import sequence_weights
from hmmlab.learning.fit import fit
from hmmlab.learning.result import Fit
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences, as_sequences, columns_in
from hmmlab.sharding.parts import Batch
from hmmlab.sharding.shards import is_sharded
from hmmlab.sharding.stores import open_store, side_by_side

_COLUMNS = {
    "n_states": "states",
    "log_likelihood": "log-likelihood",
    "n_parameters": "parameters",
    "aic": "AIC",
    "bic": "BIC",
    "held_out": "held-out log-likelihood",
}


@dataclass(slots=True, eq=False, repr=False)
class Selection(Tabular):
    best: Fit
    """With the chosen number of states, on all of `x`."""
    fits: list[Fit]
    """From the fewest states to the most, on the data that were not held out."""
    rows: list[dict[str, Any]]
    """For each fit: n_states, log_likelihood, n_parameters, aic, bic and held_out."""
    criterion: str
    """Either "bic" or "held_out"."""
    warnings: list[str]
    """What to know before trusting the choice, as sentences."""

    @property
    def n_states(self) -> int:
        return self.best.model.n_states

    def plot(self, ax: Any = None) -> Any:
        """The criterion against the number of states. Takes and returns matplotlib axes."""
        from hmmlab import plot

        return plot.selection(self, ax=ax)

    def tables(self) -> list[Table]:
        keys = [key for key in _COLUMNS if self.rows[0][key] is not None]
        rows = [[*(_shown(row[key]) for key in keys), self._note(fit)] for row, fit in zip(self.rows, self.fits)]
        title = f"{counted(self.n_states, 'state')}, chosen by {_COLUMNS[self.criterion]}"
        return [
            Table(title, [*map(_COLUMNS.get, keys), ""], rows),
            *(Table(f"warning: {note}") for note in self.warnings),
        ]

    def _note(self, fit: Fit) -> str:
        notes = {
            "chosen": fit.model.n_states == self.n_states,
            "constant state": fit.floored_states,
            "unused state": fit.unused_states,
            "not converged": not fit.converged,
        }
        return ", ".join(note for note, holds in notes.items() if holds)


class _Fixed(float):
    """Keeps its two decimals in a table, however large it is."""

    def __format__(self, _: str) -> str:
        return f"{float(self):.2f}"


def _shown(cell: Any) -> Any:
    return _Fixed(cell) if isinstance(cell, float) else cell


def select_states(
    x: Any, n_states: int | Iterable[int], family: Any = "gaussian", *, held_out: Any = None, **options: Any
) -> Selection:
    """Fit each of the numbers `n_states`, or 1 up to that number, and choose by BIC or by held-out likelihood.

    `held_out` is other data, or the share of `x` to hold out from its end. Either criterion scores the values as they
    were recorded, so a variance at its floor does not decide. `options` are those of `fit`; each number of states has
    its own `checkpoint` file.
    """
    given = n_states if isinstance(n_states, Iterable) else range(1, checked_count(n_states) + 1)
    if not (counts := sorted(set(map(checked_count, given)))):
        raise HMMError("n_states is empty; give numbers of states such as range(1, 6)")
    checkpoint = options.pop("checkpoint", None)
    if isinstance(seed := options.get("seed"), np.random.Generator):  # Workers could not share it.
        options["seed"] = int(seed.integers(2**63))

    def fitted(data: Any, counts: list[int], family: Any, options: dict[str, Any], tag: str = "") -> list[Fit]:
        """The largest goes first, since it is the one that may be refused."""
        if checkpoint is None:
            return side_by_side(fit, data, counts[::-1], family=family, **options)[::-1]
        path = os.fspath(checkpoint)
        return [fit(data, n, family, checkpoint=f"{path}.{n}{tag}", **options) for n in counts[::-1]][::-1]

    scores: list[float | None]
    if by_share := isinstance(held_out, int | float | np.floating):
        form, whole, first = _parted(x, family, float(held_out), options)
        rest = {name: value for name, value in options.items() if name in _PASSED_ON}
        fits = fitted(first, counts, form, rest, ".part")
        engine = get_backend("native")
        scores = [whole.total(engine.log_likelihoods(fit.model, whole)) - fit.log_likelihood for fit in fits]
        excess = [_excess(fit, fit.model, score, Batch(whole)) - fit._excess for fit, score in zip(fits, scores)]
    else:
        fits = fitted(x, counts, family, options)
        client = {"client": options["client"]} if options.get("client") else {}
        scores = [None if held_out is None else log_likelihood(_for_new_data(fit), held_out, **client) for fit in fits]
        excess = [
            fit._excess if score is None else _excess(fit, _for_new_data(fit), score, Batch(held_out), **client)
            for fit, score in zip(fits, scores)
        ]
    if set(scores) == {-np.inf}:
        raise HMMError("the held-out data have probability 0 under every fit; give pseudocounts, such as 0.1")
    rows = [
        {"n_states": count} | {key: getattr(fit, key) for key in list(_COLUMNS)[1:-1]} | {"held_out": score}
        for count, fit, score in zip(counts, fits, scores)
    ]
    losses = np.array([fit.bic / 2 if score is None else -score for fit, score in zip(fits, scores)])
    chosen = int((losses + excess).argmin())
    notes = _warnings(counts, counts[chosen], counts[losses.argmin()])
    (best,) = fitted(x, [counts[chosen]], family, options) if by_share else [fits[chosen]]
    return Selection(best, fits, rows, "bic" if held_out is None else "held_out", notes)


def _excess(fit: Fit, model: HMM, score: float | None, data: Batch, client: Any = None) -> float:
    """The part of the `score` of other data that lies above the resolution of those of the fit."""
    if not (fit._resolution and fit._excess) or score == -np.inf:
        return 0.0
    store = open_store(data, lambda batch: checked(model, batch.x, batch.lengths), client)
    return float(fit._resolution.excess(model, fit._expected.occupancy, store).sum())


def _warnings(counts: list[int], chosen: int, by_table: int) -> list[str]:
    notes = []
    if chosen == counts[-1]:
        notes.append(f"{chosen} is the largest number of states that was tried, so more may fit better")
    if chosen == counts[0] > 1:
        notes.append(f"{chosen} is the smallest number of states that was tried, so fewer may fit better")
    if by_table != chosen:
        notes.append(
            f"the score of {counted(by_table, 'state')} looks better, but only by a state that is narrower than the "
            "data were recorded"
        )
    return notes


_KEYWORDS = set(fit.__kwdefaults__ or ())
_PASSED_ON = _KEYWORDS - {"lengths", "weights", "states"}


def _parted(x: Any, family: Any, share: float, options: dict[str, Any]) -> tuple[Any, Sequences, Sequences]:
    """The form of all the data, those data, and what is left of them without their last `share`."""
    if not 0 < share < 1:
        raise HMMError(f"held_out must be data, or a share between 0 and 1, not {share!r}")
    if is_sharded(x) or labels_in(options.get("states")):
        raise HMMError("with shards or known states, held_out must be data, not a share")
    lengths, own = options.get("lengths"), {name: options[name] for name in options.keys() - _KEYWORDS}
    columns = columns_in(x)
    form = emissions_for(x, lengths, 1, family, own, columns)
    data = as_sequences(form.encode, x, lengths, columns=columns)
    whole = Sequences(data.values, data.offsets, weights=sequence_weights(options.get("weights"), len(data)))
    kept = int((1 - share) * len(whole.values))
    if len(whole) * share >= 1 or options.get("end"):  # Enough sequences to hold out whole ones.
        kept = whole.offsets[np.clip(whole.offsets.searchsorted(kept), 1, len(whole) - 1)]
    if not 0 < kept < len(whole.values):
        raise HMMError(f"x is too short to hold out a share of {share}")
    first = whole.part(0, int(whole.offsets.searchsorted(kept)))
    offsets = np.minimum(first.offsets, kept)
    return form, whole, Sequences(first.values[:kept], offsets, weights=first.weights, columns=columns)


def _for_new_data(fit: Fit) -> HMM:
    """One sequence shows only where that one began, so a new one may begin wherever the chain spent its time."""
    counts = fit._expected
    if not fit._first.start.all() or fit.model.start.max() < 1 - 1e-3 or counts.start.sum() > 1.5:
        return fit.model
    return fit.model.unchecked(start=counts.occupancy / counts.occupancy.sum())
