"""Does a class come after another more often than before it? All windows in one pass.

Window l is 2**l ticks. A burst is a run of one class with gaps within the window. It is *followed*
if the target comes within the window after its first event, and *preceded* if the target comes
within the window before its last. Running the log backwards swaps the two. So chatter, floods and
cycles, which look the same backwards, favour neither.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fourfold.miners.chance.tracks import NEVER, Track, Tracks
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel

_LEVELS = 64
_WIDER = 3
"""A window is held against the one that is 2**3 times as wide."""
_SPELLS = 1000
"""Into how many spells a log is cut. Each has one vote, however many events it holds."""


def _ctlz(context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), emit


_leading_zeros = cast(Callable[[int], int], intrinsic(_ctlz))


@inner
def _level(delay: int) -> int:
    """The first window that holds a delay."""
    return 64 - _leading_zeros(delay - 1)


@kernel
def _levels(delays: Counts, out: NDArray[np.int8]) -> None:
    for i in range(len(out)):
        out[i] = _level(delays[i])


@kernel
def _sweep(
    starts: Counts,
    ticks: Counts,
    codes: Counts,
    apart: NDArray[np.int8],
    own: Counts,
    moments: Counts,
    changes: NDArray[np.int32],
) -> None:
    start = 0
    while start < len(own):
        stop = start
        while stop < len(own) and own[stop] == own[start]:
            stop += 1
        ahead = start
        for e in range(starts[own[start]], starts[own[start] + 1]):
            now, code = ticks[e], codes[e]
            while ahead < stop and moments[ahead] <= now:
                ahead += 1
            behind = ahead - 1 - (ahead > start and moments[ahead - 1] == now)
            after = _level(moments[ahead] - now if ahead < stop else NEVER)
            before = _level(now - moments[behind] if behind >= start else NEVER)
            # The event is the first of a burst below one level, and the last below another.
            first, last = int(apart[e, 0]), int(apart[e, 1])
            changes[code, after, 5] += 1
            changes[code, before, 6] += 1
            changes[code, first, 3] += 1
            changes[code, last, 4] += 1
            changes[code, min(after, first), 0] += 1
            changes[code, min(before, last), 1] += 1
            changes[code, min(max(after - _WIDER, 0), first), 2] += 1
            changes[code, min(max(before - _WIDER, 0), last), 2] += 1
        start = stop


def _levels_of(delays: Counts) -> NDArray[np.int8]:
    out = np.empty(len(delays), np.int8)
    _levels(delays, out)
    return out


class ScreenResult(NamedTuple):
    """What screening finds for one target, by source class and window."""

    near: Flags
    """Whether the target is on either side of bursts more often than the wider window suggests.
    This is blind to order, so choosing by it does not bias a test of order."""
    lead: Floats
    """By how many standard errors more bursts are followed than preceded."""
    late_lead: Floats
    """The same for single events, and the nearest target in the later half of the window."""


class Screen:
    """Screens all classes as sources of a target, in all windows at once."""

    def __init__(self, tracks: Tracks) -> None:
        self._tracks, log = tracks, tracks.log
        self._apart = np.empty((len(log), 2), np.int8)
        for code, events in enumerate(np.split(tracks.order, np.cumsum(log.counts))[:-1]):
            levels = _levels_of(tracks[code].gaps())
            self._apart[events, 0], self._apart[events, 1] = levels[:-1], levels[1:]
        gaps = Track(log.sequence, log.ticks).gaps()
        gaps = gaps[(gaps > 0) & (gaps < NEVER)]
        self.levels = range(0)
        """From a window that nearly every gap exceeds, to the length of the longest sequence."""
        if len(gaps):
            longest = int((log.ticks[log.starts[1:] - 1] - log.ticks[log.starts[:-1]]).max())
            shortest = int(np.partition(gaps, k := min(10, len(gaps) - 1))[k])
            self.levels = range((shortest - 1).bit_length(), (longest - 1).bit_length() + 1)

    def sweep(self, target: Track) -> ScreenResult:
        """The figures of every class and window as a source of this target."""
        log = self._tracks.log
        changes = np.zeros((len(log.classes), _LEVELS, 7), np.int32)
        _sweep(
            log.starts, log.ticks, log.codes, self._apart, target.sequence, target.ticks, changes
        )
        sums = np.cumsum(changes[..., :5], axis=1, dtype=np.int64)
        after, before, wide, no_firsts, no_lasts = np.moveaxis(sums[:, self.levels], 2, 0)
        after, before, wide = after - no_firsts, before - no_lasts, wide - no_firsts - no_lasts
        sides = 2 * sums[:, -1:, 3] - no_firsts - no_lasts
        share = (wide + 0.5) / (sides + 1)
        even = (1 - (1 - share) ** (1 / 2**_WIDER)) / share
        near = after + before > wide * even + 2 * np.sqrt(wide * even * (1 - even))
        late = _sign_test_z(changes[:, self.levels, 5], changes[:, self.levels, 6])
        return ScreenResult(near & (after + before >= 5), _sign_test_z(after, before), late)

    def votes(self, source: Track, target: Track) -> tuple[Counts, Counts]:
        """The counts of a sign test over spells, by window: those for the order, and against.

        A spell is for it if bursts are more often followed than preceded, in this and all narrower
        windows, and against if less often. Without spells, two alarms that once chatter in step
        would be many coincidences.
        """
        apart, cells = _levels_of(source.gaps()), self._spells(source) * _LEVELS
        changes = np.zeros(cells[-1] + _LEVELS, np.int32)
        for sign, delays, ends in (
            (1, target.delay_after(source), apart[:-1]),
            (-1, target.delay_before(source), apart[1:]),
        ):
            np.add.at(changes, cells + np.minimum(_levels_of(delays), ends), np.int32(sign))
            np.add.at(changes, cells + ends, np.int32(-sign))
        balance = changes.reshape(-1, _LEVELS)[:, : self.levels.stop].cumsum(axis=1).cumsum(axis=1)
        return (balance > 0).sum(axis=0)[self.levels], (balance < 0).sum(axis=0)[self.levels]

    def late_votes(self, source: Track, target: Track, low: int, high: int) -> tuple[int, int]:
        """How many spells have more targets so long after the source than before, and fewer."""
        surplus = target.within(source, low, high) - target.within(source, -high, -low)
        balance = np.bincount(self._spells(source), surplus)
        return int(np.count_nonzero(balance > 0)), int(np.count_nonzero(balance < 0))

    def _spells(self, source: Track) -> Counts:
        first, last = self._tracks.first, self._tracks.last
        spell = (source.ticks - first) // max(1, (last - first) // _SPELLS)
        return np.cumsum(Track(source.sequence, spell).gaps()[:-1] > 0) - 1


def _sign_test_z(after: Codes, before: Codes) -> Floats:
    lead: Floats = (after - before) / np.sqrt(after + before + 1)
    return lead
