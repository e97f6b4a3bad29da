"""The kernels of the screen. A level is that of the first window that holds a delay."""

from collections.abc import Callable
from math import sqrt
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fourfold.miners.chance.tracks import NEVER, first_above, run_of
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel

WIDER = 3
"""A window is held against the one that is 2**3 times as wide."""
_LEVELS = 64
_GAP_LONGER, _TARGET_LATER, KINDS = WIDER + 1, WIDER + 2, WIDER + 3
"""On either side, an event has two levels: of the target, and of the gap that ends its burst.

It is tallied at the lesser, as the kind that says by how much the target's exceeds that, up to
``WIDER``. It is tallied again at the greater, as one of these two kinds.
"""

Levels: TypeAlias = NDArray[np.int8]
Tallies: TypeAlias = NDArray[np.int32]
"""By side, kind, level and class. The last level stands for all that are higher."""


class Sources(NamedTuple):
    """The events of all classes, one class after another, and the spells that they fall into."""

    starts: Counts
    sequence: Counts
    ticks: Counts
    apart: Levels
    """The level of the gap before each event, and after the last."""
    first: int
    spell: int


def _ctlz(context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), emit


_leading_zeros = cast(Callable[[int], int], intrinsic(_ctlz))


@inner
def _level(delay: int, top: int) -> int:
    return min(top, 64 - _leading_zeros(delay - 1))


@kernel
def levels_apart(
    starts: Counts,
    sequence: Counts,
    ticks: Counts,
    order: Counts,
    top: int,
    own: Levels,
    in_log: Levels,
) -> None:
    """The gaps within each class: in the order of the classes, and around each event of the log."""
    own[len(ticks)] = top
    for code in range(len(starts) - 1):
        for i in range(starts[code], starts[code + 1]):
            follows = i > starts[code] and sequence[i] == sequence[i - 1]
            own[i] = _level(ticks[i] - ticks[i - 1], top) if follows else top
    for i in range(len(ticks)):
        in_log[2 * order[i]], in_log[2 * order[i] + 1] = own[i], own[i + 1]


def tally_places(shape: tuple[int, ...]) -> NDArray[np.uint32]:
    """By the levels of the target and of the gap, where the first class's four tallies lie."""
    target, gap = np.indices((_LEVELS, _LEVELS)).clip(max=shape[2] - 1)
    lesser = (target - gap).clip(0, WIDER), np.minimum(target, gap)
    greater = _GAP_LONGER + (target > gap), np.maximum(target, gap)
    cells = [(side, *x, 0) for side in range(2) for x in (lesser, greater)]
    return np.dstack([np.ravel_multi_index(x, shape) for x in cells]).astype(np.uint32).ravel()


@kernel
def tally(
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
            later = moments[k] if k < stop else NEVER
            earlier = moments[k - 1] if k > start else -NEVER
            tied = moments[k - 2] if k > start + 1 else -NEVER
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
def summarize(tallies: Tallies, lowest: int, near: Flags, lead: Floats, late: Floats) -> None:
    """The screen's figures by window and class. It sums the tallies up over the levels."""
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
            lead[k, code] = _sign_test_z(after, before)
            near[k, code] = _is_near(after + before, wide_after + wide_before, firsts + lasts)


@inner
def _bursts(sums: Tallies, level: int, code: int) -> tuple[int, int, int]:
    """How many bursts have the target within a window, within the wider one, and are there."""
    met, wide = sums[0, level, code], sums[0, level + WIDER, code]
    inner_events, events = sums[_GAP_LONGER, level, code], sums[_GAP_LONGER, -1, code]
    met, wide = met - inner_events, wide - inner_events
    for beyond in range(1, WIDER + 1):
        wide += sums[beyond, level + WIDER - beyond, code] - sums[beyond, level, code]
        events += sums[beyond, -1, code] - sums[beyond, level, code]
    return met, wide, events - inner_events


@inner
def _is_near(met: int, wide: int, sides: int) -> bool:
    if met < 5:
        return False
    share = (wide + 0.5) / (sides + 1)
    even = (1 - sqrt(sqrt(sqrt(1 - share)))) / share
    return met > wide * even + 2 * sqrt(wide * even * (1 - even))


@inner
def _sign_test_z(after: int, before: int) -> float:
    return (after - before) / sqrt(after + before + 1)


@inner
def _spell_end(sources: Sources, start: int, stop: int) -> int:
    """Where the spell of an event ends. None reaches into another sequence."""
    now = sources.ticks[start]
    last = now - (now - sources.first) % sources.spell + sources.spell - 1
    if sources.sequence[stop - 1] != sources.sequence[start]:
        stop = first_above(sources.sequence, start, stop, sources.sequence[start])
    return first_above(sources.ticks, start, stop, last)


@kernel
def vote(
    sources: Sources, codes: Counts, own: Counts, moments: Counts, changes: Counts, out: Counts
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
            end = _spell_end(sources, e, last)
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
def vote_late(
    sources: Sources, codes: Counts, windows: Counts, own: Counts, moments: Counts, out: Counts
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
            end, balance = _spell_end(sources, e, last), 0
            for now in sources.ticks[e:end]:
                a = first_above(moments, a, stop, now - window - 1)
                b = first_above(moments, b, stop, now - half - 1)
                c = first_above(moments, c, stop, now + half)
                d = first_above(moments, d, stop, now + window)
                balance += (d - c) - (b - a)
            out[0, row] += balance > 0
            out[1, row] += balance < 0
            e = end
