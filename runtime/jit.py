"""Kernels compiled by numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

from fourfold.runtime.source_hash import source_hash

Function = TypeVar("Function", bound=Callable[..., Any])

KERNEL_FOLDERS = ("grammar", "runtime", "inputs", "miners")
"""The folders that hold kernels, and all that those may import."""

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inner(function: Function) -> Function:
    """A part of a kernel, which Python never calls. It needs no wrapper, so it compiles faster."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A part of an innermost loop, where a call would cost more than the work."""
    return cast(Function, register_jitable(**_OPTIONS, forceinline=True)(function))


def kernel(function: Function) -> Function:
    """The function compiled on first use and cached on disk. It releases the interpreter's lock.

    Kernels allocate nothing: callers hand them their buffers. That lets them go without
    reference counting, which would otherwise cost more than the counting of rows.
    """
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's can be written.
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache of one function, changed in ways for which it has no public means.

    ``pyproject.toml`` therefore admits only the versions of numba that this was tested with.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        """numba looks only for changes in a kernel's own file, yet compiles in what it calls.

        Its index's version is the one stamp that it checks before it unpickles types that may be
        gone, so the hash of the source goes there.
        """
        super().__init__(function)
        self._cache_file._version += f"+{source_hash(*KERNEL_FOLDERS)}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all of its compiler and SciPy, which no kernel needs to run."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # On a full disk, the next run compiles it again.
            super().save_overload(signature, compiled)


@inner
def total(array: Any) -> int:
    """The sum of some counts. A kernel that used numba's own would import SciPy when it loads."""
    found = 0
    for count in array.flat:
        found += count
    return found


def _popcount(context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


popcount = cast(Callable[[Any], int], intrinsic(_popcount))
