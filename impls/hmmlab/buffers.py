"""Working arrays: aligned, and reused from block to block.

An allocator may hand each freed array back to the system, as glibc does on Dask's workers. The page faults of the next
block then cost several times its arithmetic. The allocator's settings belong to the host, so we keep a few buffers.
"""

import math
import weakref
from collections import deque

import numpy as np

from hmmlab.arrays import Floats

FEWEST_VALUES = 2**12
_spares = {power: deque[memoryview](maxlen=min(2**22 >> power, 32)) for power in range(12, 20)}
"""Unused buffers of 2^power doubles: about as many as a long sequence has in use at once."""


def aligned(*shape: int) -> Floats:
    """An empty array; if large, on a cache-line boundary, since loads that straddle lines cost double."""
    size = math.prod(shape)
    if size < FEWEST_VALUES:
        return np.empty(shape)
    power = (size - 1).bit_length()
    if (spares := _spares.get(power)) is None:
        return _allocated(size).reshape(shape)
    try:
        buffer = spares.pop()
    except IndexError:
        buffer = _allocated(2**power).data
    array = np.frombuffer(buffer, count=size)  # Every view of it keeps it alive.
    weakref.finalize(array, spares.append, buffer).atexit = False
    return array.reshape(shape)


def aligned_copy(array: Floats) -> Floats:
    copy = aligned(*array.shape)
    copy[...] = array
    return copy


def _allocated(size: int) -> Floats:
    spare = np.empty(size + 8)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + size]
