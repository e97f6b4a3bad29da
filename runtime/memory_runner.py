"""A runner for a process that asks nearly the same again and again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from fourfold.runtime.result_cache import fingerprint
from fourfold.runtime.runner import Runner

Result = TypeVar("Result")

_KEPT = 96
"""The results in memory, of the stages and of each miner. Too few would redo a study's stages after
each decision."""


class MemoryRunner(Runner):
    """Keeps the latest results as they are, with all that has been derived from them since."""

    def __init__(self, threads: int | None = None, cache: bool = False) -> None:
        super().__init__(threads, cache=cache)
        self._kept = defaultdict[object, dict[bytes, Any]](dict)

    def search(
        self, miner: Callable[..., Result], *arguments: object, sliced: bool = False
    ) -> Result:
        search = partial(super().search, miner, *arguments, sliced=sliced)
        return _latest(self._kept[miner.__module__, miner.__qualname__], arguments, search)

    def run_cached(self, reads: Sequence[object], stage: Callable[[], Result]) -> Result:
        return _latest(self._kept[None], reads, stage)


def _latest(kept: dict[bytes, Any], reads: Sequence[object], work: Callable[[], Result]) -> Result:
    key = fingerprint(reads)
    kept[key] = result = kept.pop(key) if key in kept else work()
    if len(kept) > _KEPT:
        del kept[next(iter(kept))]
    return cast(Result, result)
