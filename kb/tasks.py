"""The one way from a question to a miner: from the cache, on the cluster, or here and now."""

import logging
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar, cast

from fourfold.runtime import cache, cluster, source_hash
from fourfold.runtime.progress import log

Result = TypeVar("Result")

_SHELF = "mined"

_reused: ContextVar[list[bool] | None] = ContextVar("reused", default=None)
"""While results are remembered: for each call so far, whether the cache had it."""
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    """Inside, no miner does again what it did in an earlier run."""
    reused: list[bool] = []
    token = _reused.set(reused)
    try:
        yield
    finally:
        _reused.reset(token)
    if any(reused):
        log.info("Reused %d of %d searches from earlier runs.", sum(reused), len(reused))


def perform(
    miner: Callable[..., Result], *arguments: object, sliced: bool = False, **options: int | None
) -> Result:
    """``miner(*arguments, **options)``, whose result must depend on the arguments alone.

    The only option is ``threads``. A ``sliced`` miner sends its own slices to a cluster.
    """
    reused, workers = _reused.get(), None if sliced else cluster.current.get()
    if reused is not None and (source_hash.is_edited() or not cache.is_usable(_SHELF)):
        reused = None
    if reused is None and not workers:
        return miner(*arguments, **options)
    from fourfold.kb import parcels

    threads, key = options.get("threads"), b""
    if reused is not None:
        name = f"{miner.__module__}.{miner.__qualname__}"
        key = parcels.fingerprint([source_hash.versions(), platform.machine(), name, arguments])
        if (parcel := cache.recall(_SHELF, key)) is not None:
            with suppress(Exception):  # Whatever is wrong with an entry, it is only a miss.
                result = _opened(parcel, arguments, threads)
                reused.append(True)
                return cast(Result, result)
        reused.append(False)
    if workers:
        own = {name: count or 1 for name, count in options.items()}
        parcel = workers.call(partial(_on_worker, miner, own), *arguments)
        result = _opened(parcel, arguments, threads)
    else:
        result, parcel = _mined(miner, arguments, options)
    # A logger that is silenced drops warnings before they can be noted for the next run.
    if reused is not None and log.isEnabledFor(logging.WARNING) and not source_hash.is_edited():
        cache.keep(_SHELF, key, parcel)
    return cast(Result, result)


def _on_worker(miner: Callable[..., Any], options: dict[str, int], *arguments: object) -> bytes:
    return _mined(miner, arguments, options)[1]


def _mined(
    miner: Callable[..., Any], arguments: Sequence[object], options: Any
) -> tuple[Any, bytes]:
    """A result, and a parcel of it with the warnings that were given on the way."""
    from fourfold.kb.parcels import pack

    warnings: list[str] = []
    token = _warnings.set(warnings)
    log.addFilter(_note)
    try:
        result = miner(*arguments, **options)
        return result, pack((result, warnings), arguments)
    finally:
        _warnings.reset(token)


def _opened(parcel: bytes, arguments: Sequence[object], threads: int | None) -> Any:
    from fourfold.kb.parcels import unpack

    result, warnings = unpack(parcel, arguments, threads)
    for warning in warnings:
        log.warning("%s", warning)
    return result


def _note(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.WARNING and (warnings := _warnings.get()) is not None:
        warnings.append(record.getMessage())
    return True
