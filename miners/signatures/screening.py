"""The test of order: does a target come after a class more often than before it?

The window of *level* l is 2**l ticks, and one pass covers all levels. A burst is a run of one class
with gaps within the window. It is *followed* if the target comes within the window after its first
event, and *preceded* if it comes within the window before its last. Reversing time swaps the two,
so chatter, floods and cycles, which are time-reversible, favour neither.
"""

from math import sqrt
from typing import NamedTuple, TypeAlias

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from fourfold.grammar.conventions import FEWEST
from fourfold.miners.chance.streams import INFINITE, ClassStreams, EventStream, first_above, run_of
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel

_TIME_BLOCKS = 1000
"""The blocks of time that each have one vote in the sign test. Fewer would merge separate
occurrences, and more would count one long upset many times."""
_WIDER = 3
"""The local rate of the target is taken from the window that is so many levels wider. A nearer
level would be filled by the link itself, and a farther one would not be local."""
_LEVELS = 64
"""A level is the bit length of a delay, so there are no more."""
_GAP_LONGER, _TARGET_LATER, _KINDS = _WIDER + 1, _WIDER + 2, _WIDER + 3
"""On either side, an event has two levels: of the target, and of the gap that ends its burst.

It is tallied at the lesser, as the kind that says by how much the target's exceeds that, up to
``_WIDER``. It is tallied again at the greater, as one of these two kinds.
"""

Levels: TypeAlias = NDArray[np.int8]
Tallies: TypeAlias = NDArray[np.int32]
"""By side, kind, level and class. The last level stands for all that are higher."""


class _Sources(NamedTuple):
    """The events of all classes, one class after another, and the blocks that they fall into."""

    starts: Counts
    sequence: Counts
    ticks: Counts
    apart: Levels
    """The level of the gap before each event, and after the last."""
    first: int
    block: int


class ScreenResult(NamedTuple):
    """What screening finds for one target, by source class and window."""

    near: Flags
    """Whether the target is on either side of bursts more often than the wider window suggests.
    This is blind to order, so choosing by it does not bias a test of order."""
    z_score: Floats
    """The z-score of the bursts that are followed against those that are preceded."""
    late_z_score: Floats
    """The same for single events, and the nearest target in the later half of the window."""


class SourceScreen:
    """Screens all classes as sources of a target, in all windows at once."""

    def __init__(self, streams: ClassStreams) -> None:
        self._streams, log = streams, streams.log
        gaps = streams.events.gaps()
        gaps = gaps[(gaps > 0) & (gaps < INFINITE)]
        self.levels = range(0)
        """From a window that nearly every gap exceeds, to the length of the longest sequence."""
        if len(gaps):
            longest = int((streams.ends - streams.begins).max())
            shortest = int(np.partition(gaps, k := min(10, len(gaps) - 1))[k])
            self.levels = range((shortest - 1).bit_length(), (longest - 1).bit_length() + 1)
        top, events = self.levels.stop + _WIDER, streams.by_class
        own = np.frexp(events.gaps() - 1)[1].clip(max=top).astype(np.int8)  # Their bit lengths.
        own[streams.starts] = top
        self._apart = np.empty(2 * len(log), np.int8)
        """The levels of the gaps in its own class, before and after each event of the log."""
        self._apart[::2][streams.order], self._apart[1::2][streams.order] = own[:-1], own[1:]
        self._shape = 2, _KINDS, top + 1, max(1, len(log.classes))
        self._places = _tally_places(self._shape)
        block = max(1, (streams.last - streams.first) // _TIME_BLOCKS)
        self._sources = _Sources(
            streams.starts, events.sequence, events.ticks, own, streams.first, block
        )

    def sweep(self, target: EventStream) -> ScreenResult:
        """The statistics of every class and window as a source of this target."""
        log, levels = self._streams.log, self.levels
        shape = len(levels), len(log.classes)
        tallies, events = np.zeros(self._shape, np.int32), (log.starts, log.ticks, log.codes)
        _tally(*events, self._apart, target.sequence, target.ticks, self._places, tallies.ravel())
        found = ScreenResult(np.empty(shape, np.bool_), np.empty(shape), np.empty(shape))
        _summarize(tallies, levels.start, *found)
        return ScreenResult(found.near.T, found.z_score.T, found.late_z_score.T)

    def votes(self, sources: Counts, target: EventStream) -> tuple[Counts, Counts]:
        """By source and window, the blocks of time that speak for the order, and those against.

        A block is for it if bursts are more often followed than preceded, in this and all narrower
        windows. Without blocks, two alarms that once chatter together would count many times.
        """
        found = np.zeros((2, len(sources), self.levels.stop), np.int64)
        changes = np.zeros(self.levels.stop + _WIDER + 1, np.int64)
        _vote(self._sources, sources, target.sequence, target.ticks, changes, found)
        return found[0, :, self.levels.start :], found[1, :, self.levels.start :]

    def late_votes(
        self, sources: Counts, windows: Counts, target: EventStream
    ) -> tuple[Counts, Counts]:
        """By source, how many blocks have more targets in the later half of its window, and fewer.

        That is, than in the same half of the window before it.
        """
        found = np.zeros((2, len(sources)), np.int64)
        _vote_late(self._sources, sources, windows, target.sequence, target.ticks, found)
        return found[0], found[1]


@inner
def _level(delay: int, top: int) -> int:
    return min(top, 64 - int(leading_zeros(delay - 1)))


def _tally_places(shape: tuple[int, ...]) -> NDArray[np.uint32]:
    """By the levels of the target and of the gap, where the first class's four tallies lie."""
    target, gap = np.indices((_LEVELS, _LEVELS)).clip(max=shape[2] - 1)
    lesser = (target - gap).clip(0, _WIDER), np.minimum(target, gap)
    greater = _GAP_LONGER + (target > gap), np.maximum(target, gap)
    cells = [(side, *x, 0) for side in range(2) for x in (lesser, greater)]
    return np.dstack([np.ravel_multi_index(x, shape) for x in cells]).astype(np.uint32).ravel()


@kernel
def _tally(
    starts: Counts,
    ticks: Counts,
    codes: Counts,
    apart: Levels,
    own: Counts,
    moments: Counts,
    places: NDArray[np.uint32],
    out: Tallies,
) -> None:
    """Tally all events of the sequences that have a target. The last two arrays are flat."""
    at, stop = np.uint64, 0  # A signed index would be checked for counting from the end.
    while stop < len(own):
        start, stop = run_of(own, stop, len(own), own[stop])
        e, end = starts[own[start]], starts[own[start] + 1]
        for k in range(start, stop + 1):
            later = moments[k] if k < stop else INFINITE
            earlier = moments[k - 1] if k > start else -INFINITE
            tied = moments[k - 2] if k > start + 1 else -INFINITE
            while e < end and ticks[at(e)] < later:
                now, code = ticks[at(e)], codes[at(e)]
                after = _level(later - now, _LEVELS)
                before = _level(now - (earlier if earlier < now else tied), _LEVELS)
                x = 4 * (_LEVELS * after + apart[at(2 * e)])
                y = 4 * (_LEVELS * before + apart[at(2 * e + 1)])
                out[at(places[at(x)] + code)] += 1
                out[at(places[at(x + 1)] + code)] += 1
                out[at(places[at(y + 2)] + code)] += 1
                out[at(places[at(y + 3)] + code)] += 1
                e += 1


@kernel
def _summarize(tallies: Tallies, lowest: int, near: Flags, z_score: Floats, late: Floats) -> None:
    """The screen's statistics by window and class. It makes the tallies cumulative in place."""
    for k in range(len(late)):
        for code in range(late.shape[1]):
            after = tallies[0, 0, lowest + k, code] + tallies[0, _TARGET_LATER, lowest + k, code]
            before = tallies[1, 0, lowest + k, code] + tallies[1, _TARGET_LATER, lowest + k, code]
            late[k, code] = _sign_test_z(after, before)
    for side in range(2):
        for kind in range(_TARGET_LATER):
            for level in range(1, tallies.shape[2]):
                below, own = tallies[side, kind, level - 1], tallies[side, kind, level]
                for code in range(len(own)):
                    own[code] += below[code]
    for k in range(len(late)):
        for code in range(late.shape[1]):
            after, wide_after, firsts = _bursts(tallies[0], lowest + k, code)
            before, wide_before, lasts = _bursts(tallies[1], lowest + k, code)
            z_score[k, code] = _sign_test_z(after, before)
            near[k, code] = _is_near(after + before, wide_after + wide_before, firsts + lasts)


@inner
def _bursts(sums: Tallies, level: int, code: int) -> tuple[int, int, int]:
    """The bursts with the target within a window, those with it in the wider one, and all."""
    met, wide = sums[0, level, code], sums[0, level + _WIDER, code]
    inner_events, events = sums[_GAP_LONGER, level, code], sums[_GAP_LONGER, -1, code]
    met, wide = met - inner_events, wide - inner_events
    for beyond in range(1, _WIDER + 1):
        wide += sums[beyond, level + _WIDER - beyond, code] - sums[beyond, level, code]
        events += sums[beyond, -1, code] - sums[beyond, level, code]
    return met, wide, events - inner_events


@inner
def _is_near(met: int, wide: int, sides: int) -> bool:
    """Whether the window has more hits, by two standard errors, than a constant hazard gives."""
    if met < FEWEST:
        return False
    share = (wide + 0.5) / (sides + 1)
    even = (1 - sqrt(sqrt(sqrt(1 - share)))) / share  # The window is an eighth of the wider one.
    return met > wide * even + 2 * sqrt(wide * even * (1 - even))


@inner
def _sign_test_z(after: int, before: int) -> float:
    return (after - before) / sqrt(after + before + 1)


@inner
def _block_end(sources: _Sources, start: int, stop: int) -> int:
    """Where the block of an event ends. None reaches into another sequence."""
    now = sources.ticks[start]
    last = now - (now - sources.first) % sources.block + sources.block - 1
    if sources.sequence[stop - 1] != sources.sequence[start]:
        stop = first_above(sources.sequence, start, stop, sources.sequence[start])
    return first_above(sources.ticks, start, stop, last)


@kernel
def _vote(
    sources: _Sources, codes: Counts, own: Counts, moments: Counts, changes: Counts, out: Counts
) -> None:
    top, ticks, apart = len(changes) - 1, sources.ticks, sources.apart
    for row in range(len(codes)):
        e, last = sources.starts[codes[row]], sources.starts[codes[row] + 1]
        sequence, start, stop, ahead = -1, 0, 0, 0
        while e < last:
            if sources.sequence[e] != sequence:
                sequence = sources.sequence[e]
                start, stop = run_of(own, stop, len(own), sequence)
                ahead = start
            end = _block_end(sources, e, last)
            if start < stop:
                for i in range(e, end):
                    ahead = first_above(moments, ahead, stop, ticks[i])
                    behind = ahead - 1 - (ahead > start and moments[ahead - 1] == ticks[i])
                    after = _level(moments[ahead] - ticks[i], top) if ahead < stop else top
                    before = _level(ticks[i] - moments[behind], top) if behind >= start else top
                    changes[np.uint64(min(after, apart[i]))] += 1
                    changes[np.uint64(apart[i])] -= 1
                    changes[np.uint64(min(before, apart[i + 1]))] -= 1
                    changes[np.uint64(apart[i + 1])] += 1
                _count_votes(changes, out[0, row], out[1, row])
            e = end


@inner
def _count_votes(changes: Counts, ayes: Counts, noes: Counts) -> None:
    surplus = balance = 0
    for level in range(len(ayes)):
        surplus += changes[level]
        balance += surplus
        ayes[level] += balance > 0
        noes[level] += balance < 0
        changes[level] = 0


@kernel
def _vote_late(
    sources: _Sources, codes: Counts, windows: Counts, own: Counts, moments: Counts, out: Counts
) -> None:
    for row in range(len(codes)):
        e, last = sources.starts[codes[row]], sources.starts[codes[row] + 1]
        window, half = windows[row], windows[row] // 2
        sequence, stop, a, b, c, d = -1, 0, 0, 0, 0, 0
        while e < last:
            if sources.sequence[e] != sequence:
                sequence = sources.sequence[e]
                a, stop = run_of(own, stop, len(own), sequence)
                b = c = d = a
            end, balance = _block_end(sources, e, last), 0
            for now in sources.ticks[e:end]:
                a = first_above(moments, a, stop, now - window - 1)
                b = first_above(moments, b, stop, now - half - 1)
                c = first_above(moments, c, stop, now + half)
                d = first_above(moments, d, stop, now + window)
                balance += (d - c) - (b - a)
            out[0, row] += balance > 0
            out[1, row] += balance < 0
            e = end
