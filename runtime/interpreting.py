"""Running a kernel in Python while that is cheaper than compiling it, as in tiered compilation."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from time import thread_time
from types import FunctionType
from typing import Any

import numpy as np

SECONDS_PER_LINE = 0.015
"""About what compiling takes. To interpret a kernel for as long at most doubles the cost."""
_MOST_BYTES = 2**18
"""With larger arguments, a single call could take longer than compiling."""


class Interpreter:
    """A kernel's function, and the seconds that this run and earlier ones have spent in it."""

    is_allowed = True
    """False while kernels are compiled ahead of time."""

    def __init__(self, function: Callable[..., Any], record: Path | None) -> None:
        self._function, self._record = function, record

    @cached_property
    def _spent(self) -> float:
        with suppress(OSError, ValueError):
            return float(self._record.read_bytes()) if self._record else 0.0
        return 0.0

    def suits(self, arguments: tuple[Any, ...]) -> bool:
        is_small = sum(x.nbytes for x in _arrays(arguments)) <= _MOST_BYTES
        return self.is_allowed and is_small and self._spent < self._seconds_to_compile

    @cached_property
    def _seconds_to_compile(self) -> float:
        return SECONDS_PER_LINE * len(_lines(self._function))

    def __call__(self, *arguments: Any) -> Any:
        """Call the function on copies, so that an error leaves the arguments as they were.

        Only what it has changed is written back, since other threads may fill the rest.
        """
        start = thread_time()
        before = _widened(arguments)
        after = _widened(before)
        try:
            with np.errstate(all="ignore"):
                result = _in_python(self._function)(*after)
        finally:
            self._spend(thread_time() - start)
        for own, old, new in zip(*map(_arrays, (arguments, before, after)), strict=True):
            if own.flags.writeable:
                np.copyto(own, new, "unsafe", where=old != new)
        return result

    def _spend(self, seconds: float) -> None:
        before, self._spent = f"{self._spent:.2f}", self._spent + seconds
        if self._record and before != (now := f"{self._spent:.2f}"):
            with suppress(OSError):
                self._record.write_text(now)


@cache
def _in_python(function: Any) -> Callable[..., Any]:
    """A copy of a function in which the kernels that it calls, at any depth, are Python too."""
    names = function.__globals__ | {x: _in_python(y) for x, y in _parts(function).items()}
    return FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


def _parts(function: Any) -> dict[str, FunctionType]:
    """By name, the kernels and parts of kernels that a function calls."""
    named = {x: function.__globals__.get(x) for x in function.__code__.co_names}
    called = ((name, getattr(x, "py_func", x)) for name, x in named.items())
    return {
        name: x
        for name, x in called
        if isinstance(x, FunctionType) and x.__module__.startswith("fourfold.")
    }


def _lines(function: Any) -> set[tuple[str, int | None]]:
    """Those of a function and of all that it calls."""
    own = {(function.__module__, line) for *_, line in function.__code__.co_lines()}
    return own.union(*map(_lines, _parts(function).values()))


def _arrays(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from _arrays(part)


def _widened(value: Any) -> Any:
    """A copy in which integers have 64 bits, as in all of numba's arithmetic, unlike NumPy's."""
    if isinstance(value, tuple):
        parts = map(_widened, value)
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if isinstance(value, np.ndarray | np.integer):
        is_narrow = value.dtype.kind in "iu" and value.itemsize < 8
        return value.astype(np.int64 if is_narrow else value.dtype)
    return value
