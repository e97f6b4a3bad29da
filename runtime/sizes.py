"""The sizes that bound the memory of a computation. No result depends on them."""

from collections.abc import Iterator

BLOCK = 2**20
"""How many numbers are worked on at once: enough to hide Python's overhead, in about 8 MB."""

KEPT_BYTES = 2**27
"""How much memory one cache of intermediate results may hold."""

MANY_ROWS = 20_000
"""From about so many rows, a kernel, a thread or an extra pass repays its fixed cost."""

STEPS_PER_CALL = 2**25
"""How many rows or words a kernel reads before it returns: a few hundredths of a second's worth.
Python hears Ctrl-C only between calls."""


def blocks(count: int, width: int = 1) -> Iterator[slice]:
    """Consecutive slices of so many items of ``width`` numbers each, of about a block."""
    step = max(1, BLOCK // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
