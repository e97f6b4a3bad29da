"""All that needs numba, which takes a fifth of a second to import. ``jit`` is its interface."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, overload, register_jitable

from fourfold.runtime.arrays import popcount
from fourfold.runtime.interpreting import Interpreter
from fourfold.runtime.source_hash import source_hash

KERNEL_FOLDERS = ("grammar", "runtime", "inputs", "miners")
"""The folders that hold kernels, and all that those may import."""

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def register(parts: dict[Callable[..., Any], bool]) -> None:
    """Make parts of kernels known to numba, each with whether it is inlined, and forget them."""
    with global_compiler_lock:
        while parts:
            function, is_inlined = parts.popitem()
            register_jitable(**_OPTIONS, forceinline=is_inlined)(function)


def dispatcher(function: Callable[..., Any], is_tiered: bool) -> Any:
    """numba's stand-in for a kernel, which loads, compiles or interprets it when it is called."""
    compiled, cache = njit(**_OPTIONS)(function), None
    with suppress(RuntimeError):  # Neither the package's folder nor the user's can be written.
        compiled._cache = cache = _KernelCache(function)
    compile_for, interpreter = (
        compiled._compile_for_args,
        Interpreter(function, cache and cache.time_file),
    )

    def interpret(*arguments: Any) -> Any:
        try:
            return interpreter(*arguments)
        except (ArithmeticError, ValueError):  # Compiled code goes on, with an infinity or NaN.
            return compile_for(*arguments)(*arguments)

    def implementation(*arguments: Any) -> Any:
        """numba asks for this when it has no machine code for the arguments' types."""
        if is_tiered and interpreter.suits(arguments) and not (cache and cache.has_entries):
            return interpret
        return compile_for(*arguments)

    compiled._compile_for_args = implementation
    return compiled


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

    @property
    def has_entries(self) -> bool:
        with self._guard_against_spurious_io_errors():
            return bool(self._cache_file._load_index())
        return False

    @property
    def time_file(self) -> Path:
        """Where the seconds are kept for which the function was interpreted."""
        return Path(self._cache_file._index_path).with_suffix(".nbt")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all of its compiler and SciPy, which no kernel needs to run."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # On a full disk, the next run compiles it again.
            super().save_overload(signature, compiled)


def _ctpop(context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


_instruction = intrinsic(_ctpop)
overload(popcount, jit_options=_OPTIONS | {"forceinline": True})(
    lambda word: lambda word: _instruction(word)
)
