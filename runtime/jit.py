"""Kernels compiled by numba. A run that calls none does not import it."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_new_parts: dict[Callable[..., Any], bool] = {}
"""Those that numba has yet to be told of, and whether each is inlined."""


def inner(function: Function) -> Function:
    """A part of a kernel, which Python never calls. It needs no wrapper, so it compiles faster."""
    _new_parts[function] = False
    return function


def inlined(function: Function) -> Function:
    """A part of an innermost loop, where a call would cost more than the work."""
    _new_parts[function] = True
    return function


def kernel(function: Function) -> Function:
    """The function compiled on first use and cached on disk. It releases the interpreter's lock.

    Kernels allocate nothing: callers hand them their buffers. That lets them go without
    reference counting, which would otherwise cost more than the counting of rows.
    """
    return cast(Function, _Kernel(function, is_tiered=False))


def tiered_kernel(function: Function) -> Function:
    """A kernel that small jobs run in Python, until it is compiled. It must give the same bits.

    Its time must follow from the size of its arguments, none of which may overlap.
    """
    return cast(Function, _Kernel(function, is_tiered=True))


class _Kernel:
    def __init__(self, function: Callable[..., Any], is_tiered: bool) -> None:
        update_wrapper(self, function)
        self.py_func, self._is_tiered = function, is_tiered

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """numba reads this when it compiles another kernel that calls this one."""
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        from fourfold.runtime import compiling

        compiling.register(_new_parts)
        return compiling.dispatcher(self.py_func, self._is_tiered)


@inner
def total(array: Any) -> int:
    """The sum of some counts. A kernel that used numba's own would import SciPy when it loads."""
    found = 0
    for count in array.flat:
        found += count
    return found
