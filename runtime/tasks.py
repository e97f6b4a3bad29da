"""Work as it is sent to another process: a function with its arguments, as bytes."""

import copyreg
import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache, partial
from math import inf
from typing import Any

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import Schema
from fourfold.runtime import source_hash
from fourfold.runtime.threads import limited_to

NOT_SENT = {"is_sent": False}
"""The metadata of a dataclass's field that is not sent to workers. There it has its default."""


class TooLargeError(Exception):
    """A task has more bytes than were allowed."""


def task(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function as a worker runs it, which it does only if it has this same code."""
    return partial(_guarded, source_hash.versions(), function)


def to_bytes(value: object, most: float = inf) -> bytes:
    _Pickler(file := _BoundedBuffer(most), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def require_same(ours: Mapping[str, str], theirs: Mapping[str, str], worker: str) -> None:
    """Refuse a worker whose versions could give other results."""
    for name, own in ours.items():
        if theirs.get(name) != own:
            raise FourfoldError(
                f"{worker} has {name} {theirs.get(name)}, and this machine has {own}. "
                "Install the same on both, and restart the worker."
            )


def _guarded(versions: Mapping[str, str], function: Callable[..., Any], *data: object) -> Any:
    """A refusal is a result, so that Dask neither logs nor rewords it."""
    try:
        require_same(versions, source_hash.versions(), "a worker")
        if source_hash.may_have_run_edits():
            raise FourfoldError("fourfold has changed since a worker started. Restart the worker.")
        with limited_to(None):
            return function(*data)
    except FourfoldError as error:
        return error.with_traceback(None)


@lru_cache(4)
def _pickled_once(schema: Schema) -> bytes:
    return pickle.dumps(schema)


@lru_cache(4)
def _loaded_once(schema: bytes) -> object:
    """A study's sites share a schema, and so must a worker's tasks, for what is cached by it."""
    return pickle.loads(schema)


class _BoundedBuffer(io.BytesIO):
    def __init__(self, most: float) -> None:
        self._most = most

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self._most:
            raise TooLargeError
        return super().write(data)


class _Pickler(pickle.Pickler):
    """Leaves out cached properties, which may be large, and which other threads may be adding."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Schema):
            return _loaded_once, (_pickled_once(value),)
        if is_dataclass(value) and not isinstance(value, type) and hasattr(value, "__dict__"):
            sent = (x.name for x in fields(value) if x.metadata != NOT_SENT)
            state = {name: getattr(value, name) for name in sent}
            return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]
        return NotImplemented
