"""The model that learning from scratch begins with: of the right form, with all states alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats, Mask
from hmmlab.display import counted
from hmmlab.errors import HMMError, ObservationError
from hmmlab.inference.paths import Path
from hmmlab.model import checks
from hmmlab.model.checks import Label
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.named import neutral
from hmmlab.model.frames import Columns
from hmmlab.model.labels import is_missing
from hmmlab.model.sequences import Sequences, as_sequences, columns_in, unencoded
from hmmlab.sharding.parts import Batch
from hmmlab.sharding.shards import is_sharded, shared_columns
from hmmlab.sharding.stores import open_store

STRUCTURES: dict[str, Callable[[Array, int], Array]] = {
    "ergodic": lambda ahead, count: np.ones(ahead.shape, bool),
    "left-to-right": lambda ahead, count: ahead >= 0,
    "linear": lambda ahead, count: (ahead == 0) | (ahead == 1),
    "cyclic": lambda ahead, count: ahead % count <= 1,
}
"""Which moves are allowed, by how many states ahead they lead."""
MOST_STATES = 10_000
ALWAYS_FITTED = 10
"""So many states are fitted to any data, and those that the data cannot fill are named in the warnings."""
GLIMPSE = 256


class Form(NamedTuple):
    emissions: Emissions
    labels: list[Label]
    """The known states that occur, sorted."""
    columns: Columns | None
    n_steps: int


class _Glimpse(NamedTuple):
    """What a shard shows of the form."""

    rows: Array
    """A few raw steps, among them each value that could be a symbol."""
    labels: list[Label]
    columns: Columns | None
    n_steps: int


def form_of(batch: Batch, n_states: int, family: Any, options: dict[str, Any], client: Any = None) -> Form:
    if not is_sharded(batch.x):
        columns = columns_in(batch.x)
        emissions, n_steps = _read_form(batch.x, batch.lengths, n_states, family, options, columns)
        return Form(emissions, labels_in(batch.states), columns, n_steps)
    by_shard = open_store(batch, _glimpse, client).map(_Glimpse._make)
    if not (glimpses := [glimpse for glimpse in by_shard if glimpse]):
        raise HMMError("x holds no sequence")
    columns = shared_columns(batch.x, [glimpse.columns if glimpse else None for glimpse in by_shard], any_order=True)
    found: list[Label | None] = [label for glimpse in glimpses for label in glimpse.labels]
    labels = labels_in(np.array(found or [None], object))
    steps = [_reordered(glimpse.rows, glimpse.columns, columns) for glimpse in glimpses]
    n_steps = sum(glimpse.n_steps for glimpse in glimpses)
    try:
        return Form(emissions_for(steps, None, n_states, family, options), labels, columns, n_steps)
    except ObservationError:  # Its place is one among the glimpses: find it again in the shards themselves.
        open_store(batch, lambda own: emissions_for(own.x, own.lengths, 1, family, options, columns), client).map(type)
        raise


def _reordered(rows: Array, own: Columns | None, columns: Columns | None) -> Array:
    return rows[:, list(map(own.index, columns))] if own and columns and own != columns else rows


def emissions_for(
    x: Any, lengths: Any, n_states: int, family: Any, options: dict[str, Any], columns: Columns | None = None
) -> Emissions:
    return _read_form(x, lengths, n_states, family, options, columns)[0]


def _read_form(
    x: Any, lengths: Any, n_states: int, family: Any, options: dict[str, Any], columns: Columns | None
) -> tuple[Emissions, int]:
    """The emissions, and the number of steps."""
    if isinstance(x, Sequences):
        return neutral(family, x.values, n_states, **options), len(x.values)
    found = []

    def look(values: Array) -> Array:
        found.append(neutral(family, values, n_states, **options))
        return values

    data = as_sequences(look, x, lengths, columns=columns)  # Which names the sequence and step of a bad value.
    return found[0], len(data.values)


def checked_count(n_states: Any) -> int:
    if (count := checks.whole_number("n_states", n_states, 1)) > MOST_STATES:
        raise HMMError(f"n_states is {count}, but a fit takes at most {MOST_STATES} states")
    return count


def require_steps(form: Form) -> None:
    """Refuse more states, or components of mixtures, than there are steps to estimate them from."""
    parts, count = getattr(form.emissions, "parts", [form.emissions]), form.emissions.n_states
    size = max(part.weights.shape[1] if isinstance(part, GaussianMixture) else 1 for part in parts)
    if count * size > max(form.n_steps, ALWAYS_FITTED):
        asked = f"n_states is {count}" + f" and n_components is {size}" * (size > 1)
        raise HMMError(f"{asked}, but x has only {counted(form.n_steps, 'step')} to learn them from; ask for fewer")


def labels_in(states: Any) -> list[Label]:
    """Integers in order, then strings in order."""
    if isinstance(states, list | tuple):
        states = [path for path in states if path is not None] or None
    if isinstance(states, Path):
        states = states.states
    if states is None:
        return []
    values = unencoded(states, name="states").values
    if values.size != len(values):
        raise HMMError(f"states has shape {values.shape}, but must hold one state a step")
    if all(map(is_missing, values.flat)):
        return []
    try:
        found = Categorical.from_data(values, 1)
    except ObservationError as error:
        raise HMMError(f"states: position {error.step}: {error.cause.replace('symbol', 'state')}") from None
    return list(found.symbols or range(found.alphabet.size))


def names_for(labels: list[Label], n_states: int) -> list[Label] | None:
    """None if the labels are indices. States that no label names are called "state 2" and so on."""
    if all(isinstance(label, int) and 0 <= label < n_states for label in labels):
        return None
    if len(labels) > n_states:
        raise HMMError(f"states holds {len(labels)} different states, but n_states is {n_states}")
    spare = [name for n in range(len(labels), 2 * n_states) if (name := f"state {n}") not in labels]
    return [*labels, *spare][:n_states]


def even_chain(n_states: int, structure: Any = None, end: bool = False) -> dict[str, Any]:
    """The keywords of a chain in which all that `structure` allows is equally likely."""
    if not isinstance(end, bool | np.bool_):
        raise HMMError(f"end must be True or False, not {end!r}")
    allowed = _allowed(checked_count(n_states), structure)
    rows: Floats = np.column_stack([allowed, np.full(n_states, end)]).astype(float)
    if not rows.any(axis=1).all():
        raise HMMError(f"structure allows no move from state {rows.any(axis=1).argmin()}")
    rows /= rows.sum(axis=1, keepdims=True)
    from_first = isinstance(structure, str) and structure in ("left-to-right", "linear")
    start = np.eye(1, n_states)[0] if from_first else np.full(n_states, 1 / n_states)
    return {"start": start, "transitions": rows[:, :-1], "end": rows[:, -1] if end else None}


def _allowed(n_states: int, structure: Any) -> Mask:
    if structure is None or isinstance(structure, str):
        if (name := structure or "ergodic") not in STRUCTURES:
            raise HMMError(f"structure {name!r} is unknown; choose from {', '.join(STRUCTURES)}, or give a mask")
        return np.asarray(STRUCTURES[name](np.arange(n_states) - np.arange(n_states)[:, None], n_states))
    mask = checks.non_negative("structure", structure, 2)
    checks.require_shape("structure", mask, (n_states, n_states), "n_states")
    return mask > 0


def _glimpse(batch: Batch) -> _Glimpse:
    columns = columns_in(batch.x)
    values = unencoded(batch.x, batch.lengths, columns=columns).values
    steps = set(range(0, len(values), len(values) // GLIMPSE + 1))
    for column in values.reshape(len(values), -1).T:
        if column.dtype == object:
            named = {item: t for t, item in enumerate(column.tolist()) if not isinstance(item, float) or item % 1 == 0}
            steps |= set(named.values())
        elif column.dtype.kind == "f" and (np.floor(column) < column).any():
            steps.add(int(np.argmax(np.floor(column) < column)))
        else:
            steps |= set(np.unique(column, return_index=True)[1].tolist())
    if values.ndim == 2 and values.dtype.kind in "iuf":  # Whether all rows have one total is part of the form too.
        for totals in (values.sum(axis=1), np.nansum(values, axis=1)):
            steps |= {int(np.nan_to_num(sign * totals, nan=-np.inf).argmax()) for sign in (1.0, -1.0)}
    return _Glimpse(values[sorted(steps)], labels_in(batch.states), columns, len(values))
