"""Compile annotated functions with Numba: on first use, to one signature, cached on disk."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.extending import register_jitable

from hmmlab.errors import HMMError
from hmmlab.kernel_cache import KernelCache
from hmmlab.threads import interruptibly

F = TypeVar("F", bound=Callable[..., Any])

CHECK_TRUSTED = False
"""The tests set this, to prove that trusted kernels get the types that they ask for."""
_PLAIN, _SUMMING = {"contract"}, {"contract", "reassoc", "nsz"}
_SCALARS = {int: types.intp, float: types.float64, bool: types.boolean}


def kernel(function: F) -> F:
    """Compile `function`, whose arguments are annotated with scalars or the kernel types of `arrays`."""
    return _on_first_use(function, _PLAIN)


def summing_kernel(function: F) -> F:
    """Like `kernel`, and sums may be reordered so that they vectorise. Infinities and NaN still work."""
    return _on_first_use(function, _SUMMING)


def trusted_kernel(function: F, summing: bool = False) -> F:
    """Compile now. Calls skip Numba's check of their arguments, which must have just the annotated types."""
    dispatcher = _compile(function, _SUMMING if summing else _PLAIN)
    return cast(F, dispatcher if CHECK_TRUSTED else dispatcher.get_overload(dispatcher.signatures[0]))


@functools.cache
def trusted(checked: F) -> F:
    """A `kernel` as a `trusted_kernel`."""
    return cast(F, trusted_kernel(inspect.unwrap(checked)))


def helper(function: F) -> F:
    """Let kernels call `function`. It is inlined and must not allocate."""
    return cast(F, register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function))


def intrinsic(typer: Callable[..., Any]) -> Any:
    """Let kernels call code that `typer` writes in LLVM's language, for the types and constants that it is given."""
    return numba.extending.intrinsic(prefer_literal=True)(typer)


def _on_first_use(function: F, fastmath: set[str]) -> F:
    compiled = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(function, fastmath)
        return compiled(*arguments)

    return cast(F, call)


def _compile(function: Callable[..., Any], fastmath: set[str]) -> Any:
    if numba.config.DISABLE_JIT:
        raise HMMError("NUMBA_DISABLE_JIT is set, but hmmlab's kernels run only when compiled; unset it")
    # Cache files and symbols are named after the function, so closures over other constants need names of their own.
    constants = "".join(f"_{cell.cell_contents}" for cell in function.__closure__ or ())
    function.__qualname__ = f"{function.__name__}{constants}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True, _nrt=False)(
        function
    )
    with contextlib.suppress(RuntimeError, OSError):  # No writable cache folder: compile in every process.
        dispatcher._cache = KernelCache(function)
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    # In this thread, LLVM's calls back into Python would swallow Ctrl-C. Exiting in the middle of them would crash.
    interruptibly(dispatcher.compile, signature, daemon=False)
    dispatcher.disable_compile()
    return dispatcher


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    element, dimensions, layout, readonly = annotation.__metadata__[0]
    return types.Array(getattr(types, element), dimensions, layout, readonly=readonly)
