"""Each alarm's raises and clears, and what a delay timer or a suppression would leave of them."""

from typing import NamedTuple, Self

import numpy as np

from fourfold.grammar.moments import MICROSECONDS
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.streams import INFINITE, EventStream
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import kernel


def micro(seconds: float) -> int:
    return round(seconds * MICROSECONDS)


class Raises(NamedTuple):
    """Raises in order of sequence and time, in microseconds. No clear is an INFINITE stop."""

    sequence: Counts
    starts: Counts
    stops: Counts
    console: Counts

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def stream(self) -> EventStream:
        return EventStream(self.sequence, self.starts)

    def take(self, kept: Flags | Counts) -> Self:
        rows = np.flatnonzero(kept) if kept.dtype == np.bool_ else kept
        return type(self)(*(x[rows] for x in self))

    def with_on_delay(self, delay: int) -> Self:
        """A raise that clears within the delay is never heard, and the others are heard later."""
        kept = self.take(self.stops - self.starts > delay)
        return kept._replace(starts=kept.starts + delay)

    def with_off_delay(self, delay: int) -> Self:
        """An alarm stands for the delay after it clears, so a raise in that time is no new one."""
        latest = self._latest_stops()
        fresh = self.stream.gaps()[:-1] == INFINITE
        fresh[1:] |= self.starts[1:] - latest[:-1] > delay
        return self.take(fresh)._replace(
            stops=(latest[np.roll(fresh, -1)] + delay).clip(max=INFINITE)
        )

    def suppressed_by(self, cause: Self, linger: int) -> Self:
        """A raise is not heard while the cause stands, nor within ``linger`` of its raise."""
        stops = np.maximum(cause._latest_stops(), cause.starts + linger)
        ended = EventStream(cause.sequence, stops).until(self.stream, -1)
        return self.take(cause.stream.until(self.stream) == ended)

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
        length = int(np.rint(seconds[i] * MICROSECONDS)) if np.isfinite(seconds[i]) else 0
        out[i] = INFINITE if np.isinf(seconds[i]) else starts[i] + length


def raises_of(log: Log) -> tuple[Raises, list[str]]:
    """All raises of a log in its own order, and the names of its consoles.

    A raise whose clear is unknown is taken to clear at once.
    """
    details, scale = log.details, MICROSECONDS // log.per_unit
    starts = stops = log.ticks * scale if scale else log.ticks // (log.per_unit // MICROSECONDS)
    if details.durations is not None:
        _add_durations(starts, details.durations, stops := np.empty_like(starts))
    if not details.console:
        return Raises(log.sequence, starts, stops, np.zeros(len(log), np.int64)), [""]
    column = details.columns[details.console]
    used = np.flatnonzero(np.bincount(column.codes + 1, minlength=1)) - 1
    names = [column.labels[x] if x >= 0 else "(none)" for x in used.tolist()]
    return Raises(log.sequence, starts, stops, np.searchsorted(used, column.codes)), names
