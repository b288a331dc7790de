"""Data that are loaded piece by piece, by whoever works on them."""

import glob
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hmmlab.errors import HMMError, ObservationError
from hmmlab.model.sequences import Sequences, join
from hmmlab.sharding.parts import Batch, Part, added


class Shards:
    """Stands in for `x`. Each source holds whole sequences, and no process loads more than its own.

    `sources` is a list of files or a pattern such as "parts/*.npz"; with `load`, a list of anything that `load` takes.
    `load` returns what `x` would be, or a dict with "x" and any of "lengths", "states" and "weights". Without it,
    a .npy file is one sequence and a .npz file is such a dict.
    """

    def __init__(self, sources: Iterable[Any] | str | os.PathLike[str], load: Callable[[Any], Any] | None = None):
        is_pattern = isinstance(sources, str | os.PathLike)
        self.sources: list[Any] = sorted(glob.glob(os.fspath(sources))) if is_pattern else list(sources)  # type: ignore[arg-type]
        if not self.sources:
            raise HMMError(f"no file matches {sources}" if is_pattern else "there are no shards")
        self.names = [os.fspath(item) if _is_path(item) else f"shard {n}" for n, item in enumerate(self.sources)]
        if load is None:
            if not all(map(_is_path, self.sources)):
                raise HMMError("shards that are not files need load=, a function that returns a shard's data")
            self.sources = list(map(os.path.abspath, self.sources))  # A worker has a folder of its own.
        self.load = load or _read_numpy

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
        cut_by_lengths = hasattr(x, "ndim") and is_lazy(x)
        for name in ("states", "weights") if cut_by_lengths else ("lengths", "states", "weights"):
            if getattr(batch, name) is not None:
                raise HMMError(f"with shards, {name} belongs in each shard: have hl.Shards load a dict that holds it")
        if isinstance(x, Shards):
            return x
        if cut_by_lengths:
            return Shards(_cut(x, batch.lengths), _unchanged)
        if isinstance(x, list | tuple):
            return Shards(x, _unchanged)
        return Shards(x.to_delayed(), _bagged) if hasattr(x, "to_delayed") else Shards([x], _unchanged)

    def located(self, number: int, error: HMMError, store: Callable[..., Any]) -> HMMError:
        """The error of one shard, with its sequence numbered among all. `store` is the kind that loads them."""
        if not isinstance(error, ObservationError):
            return type(error)(f"{self.names[number]}: {error}")
        before = added(store(Shards(self.sources[:number], self.load), _count).map(int)) if number else 0
        cause = f"{error.cause} (sequence {error.sequence} of {self.names[number]})"
        return type(error)(cause, error.step, (before or 0) + error.sequence)


def is_sharded(x: Any) -> bool:
    return isinstance(x, Shards) or is_lazy(x[0] if isinstance(x, list | tuple) and x else x)


def is_lazy(item: Any) -> bool:
    """Whether it is a Dask collection; asking Dask would import it."""
    return type(item).__module__.startswith("dask")


def load_shard(load: Callable[[Any], Any], prepare: Callable[[Batch], Any], source: Any) -> Any:
    """What `prepare` makes of a source, or None if it holds no sequence, as a filtered partition may."""
    loaded = load(source)
    fields = loaded if isinstance(loaded, dict) else {"x": loaded}
    if "x" not in fields or not fields.keys() <= set(Batch._fields):
        raise HMMError(f'a shard holds "x" and any of "lengths", "states" and "weights", not {list(fields)}')
    if hasattr(fields["x"], "__len__") and not len(fields["x"]):
        return None
    shard = prepare(Batch(**fields))
    return Part.of(shard, slice(None)) if isinstance(shard, Sequences) else shard


def _count(batch: Batch) -> int:
    return len(join(batch.x, batch.lengths)[1]) - 1


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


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
            return content if isinstance(content, np.ndarray) else dict(content)
        except Exception as error:  # A damaged file fails in zipfile, zlib or NumPy's parser, each in its own way.
            cause = f"{type(error).__name__}: {str(error).partition('. ')[0]}"
            raise HMMError(f"not a .npy or .npz file of plain arrays ({cause}); other formats need load=") from None


def _cut(x: Any, lengths: Any) -> list[Any]:
    """A Dask array or frame as delayed batches, each chunk's end moved on to the end of its sequence."""
    from dask.delayed import delayed

    array = x.to_dask_array(lengths=True) if hasattr(x, "to_dask_array") else x
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    offsets = join(np.broadcast_to(0, len(array)), lengths)[1]
    cuts = np.unique([0, *np.searchsorted(offsets, np.cumsum(array.chunks[0]))])
    chunks = array.rechunk((tuple(np.diff(offsets[cuts]).tolist()), *array.shape[1:])).to_delayed().ravel()
    sizes = np.split(np.diff(offsets), cuts[1:-1])
    return [delayed(dict)(x=chunk, lengths=size) for chunk, size in zip(chunks, sizes)]
