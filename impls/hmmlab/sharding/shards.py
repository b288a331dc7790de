"""Data that are loaded piece by piece, by whoever works on them."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from typing import Any, NoReturn

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.errors import HMMError, ObservationError
from hmmlab.model.frames import Columns, collected, common_columns
from hmmlab.model.sequences import Sequences, is_list_of_sequences, unencoded
from hmmlab.sharding.parts import Batch, Part, added


class Shards:
    """Stands in for `x`. Each source holds whole sequences, and no process loads more than its own.

    `sources` is a list of files, a folder or a pattern such as "parts/*.npz"; with `load`, also a list of anything
    that `load` takes. `load` returns what `x` would be, or a dict with "x" and any of "lengths", "states" and
    "weights". Without it, a .npz file is such a dict and a .npy file is one sequence, or (sequences, steps, features).
    """

    def __init__(self, sources: Iterable[Any] | str | os.PathLike[str], load: Callable[[Any], Any] | None = None):
        if load is not None and not callable(load):
            raise HMMError(f"load must be a function that returns a shard's data, not {load!r}")
        is_pattern = isinstance(sources, str | os.PathLike)
        items: list[Any] = _matches(sources) if isinstance(sources, str | os.PathLike) else list(sources)
        if not items:
            raise HMMError(f"no file matches {sources}" if is_pattern else "there are no shards")
        self.names = [os.fspath(item) if _is_path(item) else f"shard {n}" for n, item in enumerate(items)]
        if load is None and not all(map(_is_path, items)):
            raise HMMError("shards that are not files need load=, a function that returns a shard's data")
        # A worker has a folder of its own. A string for a user's `load` may be a URL or a query.
        files = is_pattern or load is None
        self.sources = list(map(os.path.abspath, items)) if files else list(map(_anchored, items))
        self.load = load or _read_numpy

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise HMMError("shards can be scored and fitted; for a result at each step, pass one shard's data at a time")

    def __len__(self) -> int:
        return len(self.sources)

    def __repr__(self) -> str:
        return f"<{len(self)} shards: {self.names[0]}{', ...' * (len(self) > 1)}>"

    @staticmethod
    def of(batch: Batch) -> "Shards | None":
        """The shards that `batch.x` stands for, or None if it is in memory."""
        x = batch.x
        if not is_sharded(x):
            return None
        cut_by_lengths = hasattr(type(x), "ndim")  # A delayed object, unlike its type, has every attribute.
        for name in ("states", "weights") if cut_by_lengths else ("lengths", "states", "weights"):
            if getattr(batch, name) is not None:
                raise HMMError(f"with shards, {name} belongs in each shard: have hl.Shards load a dict that holds it")
        if isinstance(x, Shards):
            return x
        if cut_by_lengths:
            return Shards(_cut(x, batch.lengths), _unchanged)
        if hasattr(type(x), "to_delayed"):
            return Shards(x.to_delayed(), _bagged)
        items = x if isinstance(x, list | tuple) else [x]
        return Shards(items, _unchanged) if is_lazy(items[0]) else Shards(x)

    def located(self, number: int, error: HMMError, *, store: Callable[..., Any]) -> HMMError:
        """The error of one shard, with its sequence numbered among all. `store` is the kind that loads them."""
        if not isinstance(error, ObservationError):
            return type(error)(f"{self.names[number]}: {error}")
        before = added(store(Shards(self.sources[:number], self.load), _count).map(int)) if number else 0
        cause = f"{error.cause} (sequence {error.sequence} of {self.names[number]})"
        return type(error)(cause, error.step, (before or 0) + error.sequence)


def shared_columns(x: Any, found: Iterable[Columns | None], *, any_order: bool) -> Columns | None:
    """The names that the shards of `x` share, from those `found` in each."""
    places = x.names if isinstance(x, Shards) else map("shard {}".format, itertools.count())
    return common_columns(zip(places, found), any_order=any_order)


def is_sharded(x: Any) -> bool:
    first = x[0] if isinstance(x, list | tuple) and x else x
    return isinstance(x, Shards) or isinstance(first, PurePath) or is_lazy(first)


def is_lazy(item: Any) -> bool:
    """Whether it is a Dask collection or future; asking Dask would import it."""
    return type(item).__module__.startswith(("dask", "distributed."))


def computed(source: Any) -> Any:
    if not is_lazy(source):
        return source
    return source.compute() if hasattr(source, "compute") else source.result()


def load_shard(load: Callable[[Any], Any], prepare: Callable[[Batch], Any], source: Any) -> Any:
    """What `prepare` makes of a source, or None if it holds no sequence, as a filtered partition may."""
    loaded = load(source)
    fields = loaded if isinstance(loaded, dict) else {"x": loaded}
    if "x" not in fields or not fields.keys() <= set(Batch._fields):
        raise HMMError(f'a shard holds "x" and any of "lengths", "states" and "weights", not {list(fields)}')
    if fields["x"] is None:
        raise HMMError("load returned None in place of the shard's data")
    fields = fields | {"x": collected(fields["x"])}
    if getattr(fields["x"], "ndim", 1) and hasattr(fields["x"], "__len__") and not len(fields["x"]):
        return None
    shard = prepare(Batch(**fields))
    return Part.of(shard, slice(None)) if isinstance(shard, Sequences) else shard


def _count(batch: Batch) -> int:
    """The sequences of a shard that has passed its checks."""
    return len(batch.lengths) if batch.lengths is not None else len(batch.x) if is_list_of_sequences(batch.x) else 1


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _anchored(item: Any) -> Any:
    return item.absolute() if isinstance(item, Path) else item


def _matches(pattern: str | os.PathLike[str]) -> list[str]:
    """The files that a pattern, a folder or a file's own name stands for, with part2 before part10."""
    path = os.path.expanduser(pattern)
    if os.path.exists(path):
        path = os.path.join(glob.escape(path), "*") if os.path.isdir(path) else glob.escape(path)
    files = sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    return sorted(files, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def _unchanged(loaded: Any) -> Any:
    return loaded


def _bagged(partition: Iterable[Any]) -> list[Any]:
    sequences = [list(item) if isinstance(item, str) else item for item in partition]
    if not all(hasattr(item, "__len__") for item in sequences):
        raise HMMError("each item of a Dask bag must be a whole sequence, not a single step")
    return sequences


def _read_numpy(path: str) -> Any:
    with open(path, "rb") as file:
        try:
            content = np.load(file, allow_pickle=False)
            if not isinstance(content, np.ndarray):
                return dict(content)
            return list(content) if content.ndim == 3 else content
        except Exception as error:  # A damaged file fails in zipfile, zlib or NumPy's parser, each in its own way.
            cause = f"{type(error).__name__}: {str(error).partition('. ')[0]}"
            raise HMMError(f"not a .npy or .npz file of plain arrays ({cause}); other formats need load=") from None


def _cut(x: Any, lengths: Any) -> list[Any]:
    """A Dask array or frame as delayed batches, each chunk's end moved on to the end of its sequence."""
    from dask.delayed import delayed

    if is_frame := hasattr(x, "to_dask_array"):
        partitions = x.to_delayed()
        sizes = delayed(list)(list(map(delayed(len), partitions))).compute()
    else:
        x = x.copy().compute_chunk_sizes() if np.isnan(x.shape).any() else x
        sizes = x.chunks[0]
    offsets = unencoded(np.broadcast_to(0, sum(sizes)), lengths).offsets
    cuts = np.unique([0, *np.searchsorted(offsets, np.cumsum(sizes))])
    if is_frame:
        chunks = _repartitioned(partitions, np.cumsum([0, *sizes]), offsets[cuts])
    else:
        chunks = x.rechunk((tuple(np.diff(offsets[cuts]).tolist()), *x.shape[1:])).to_delayed().ravel()
    return [delayed(dict)(x=chunk, lengths=own) for chunk, own in zip(chunks, np.split(np.diff(offsets), cuts[1:-1]))]


def _repartitioned(partitions: list[Any], old: Ints, new: Ints) -> list[Any]:
    """Delayed frames that begin at the rows `new` in place of `old`. Unlike arrays, they keep names and types."""
    from dask.delayed import delayed
    from pandas import concat  # type: ignore[import-untyped]

    chunks = []
    for begin, stop in itertools.pairwise(new.tolist()):
        overlapping = range(old.searchsorted(begin, "right") - 1, old.searchsorted(stop))
        pieces = [partitions[n].iloc[max(begin - old[n], 0) : stop - old[n]] for n in overlapping]
        chunks.append(delayed(concat)(pieces))
    return chunks
