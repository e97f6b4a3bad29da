"""Each alarm's raises, with when they cleared, and what a filter would leave of them."""

from typing import NamedTuple, Self

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.tracks import NEVER, Track
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import kernel

MICRO = 10**6


def micro(seconds: float) -> int:
    return round(seconds * MICRO)


class Raises(NamedTuple):
    """Those of one class, by sequence and time, in microseconds. A stop may be NEVER."""

    sequence: Counts
    starts: Counts
    stops: Counts
    console: Counts

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def track(self) -> Track:
        return Track(self.sequence, self.starts)

    def take(self, kept: Flags | Counts) -> Self:
        rows = np.flatnonzero(kept) if kept.dtype == np.bool_ else kept
        return type(self)(*(x[rows] for x in self))

    def with_on_delay(self, delay: int) -> Self:
        """A raise that clears within the delay is never heard, and the others are heard later."""
        kept = self.take(self.stops - self.starts > delay)
        return kept._replace(starts=kept.starts + delay)

    def with_off_delay(self, delay: int) -> Self:
        """An alarm stands for the delay after it clears, so a raise in that time is no new one."""
        if not self.size:
            return self
        latest = self._latest_stops()
        fresh = self.track.gaps()[:-1] == NEVER
        fresh[1:] |= self.starts[1:] - latest[:-1] > delay
        return self.take(fresh)._replace(stops=(latest[np.roll(fresh, -1)] + delay).clip(max=NEVER))

    def suppressed_by(self, cause: Self, linger: int) -> Self:
        """A raise is not heard while the cause stands, nor within a while of the cause's raise."""
        return self.take(~cause.stands_at(self.track, linger))

    def stands_at(self, moments: Track, linger: int = 0) -> Flags:
        if not self.size:
            return np.zeros(len(moments), np.bool_)
        last = self.track.until(moments) - 1
        stops = np.maximum(self._latest_stops(), self.starts + linger)
        found: Flags = (self.sequence[last] == moments.sequence) & (moments.ticks <= stops[last])
        return found & (last >= 0)

    def _latest_stops(self) -> Counts:
        """By raise, the latest clear of it and the earlier ones of its sequence."""
        latest = self.stops.copy()
        _carry_forward(self.sequence, latest)
        return latest


@kernel
def _carry_forward(sequence: Counts, stops: Counts) -> None:
    for i in range(1, len(stops)):
        if sequence[i] == sequence[i - 1]:
            stops[i] = max(stops[i], stops[i - 1])


@kernel
def _add_durations(starts: Counts, seconds: Floats, out: Counts) -> None:
    for i in range(len(out)):
        length = int(np.rint(seconds[i] * MICRO)) if np.isfinite(seconds[i]) else 0
        out[i] = NEVER if np.isinf(seconds[i]) else starts[i] + length


def raises_of(log: Log) -> tuple[Raises, list[str]]:
    """All raises of a log in its own order, and the names of its consoles.

    A raise whose clear is unknown is taken to clear at once.
    """
    details, scale = log.details, MICRO // log.per_unit
    starts = stops = log.ticks * scale if scale else log.ticks // (log.per_unit // MICRO)
    if details.durations is not None:
        _add_durations(starts, details.durations, stops := np.empty_like(starts))
    if not details.console:
        return Raises(log.sequence, starts, stops, np.zeros(len(log), np.int64)), [""]
    column = details.columns[details.console]
    used = np.flatnonzero(np.bincount(column.codes + 1, minlength=1)) - 1
    names = [column.labels[x] if x >= 0 else "(none)" for x in used.tolist()]
    return Raises(log.sequence, starts, stops, np.searchsorted(used, column.codes)), names
