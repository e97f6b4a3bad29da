"""A runner for a process that asks nearly the same again and again."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from fourfold.runtime.result_cache import fingerprint
from fourfold.runtime.runner import Runner

Result = TypeVar("Result")

_KEPT = 96
"""The results in memory. Too few would redo a study's stages after each decision."""


class MemoryRunner(Runner):
    """Keeps the latest results as they are, with all that has been derived from them since."""

    def __init__(self, threads: int | None = None, cache: bool = False) -> None:
        super().__init__(threads, cache=cache)
        self._kept: dict[bytes, Any] = {}

    def search(
        self, miner: Callable[..., Result], *arguments: object, sliced: bool = False
    ) -> Result:
        search = super().search
        reads = miner.__module__, miner.__qualname__, arguments
        return self.run_cached(reads, lambda: search(miner, *arguments, sliced=sliced))

    def run_cached(self, reads: Sequence[object], stage: Callable[[], Result]) -> Result:
        key = fingerprint(reads)
        self._kept[key] = result = self._kept.pop(key) if key in self._kept else stage()
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return cast(Result, result)
