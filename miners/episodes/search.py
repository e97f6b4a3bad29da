"""The most disjoint occurrences of an episode or a rule in a stretch of time points, exactly.

This is dynamic programming over the points, with dominance pruning. A *state* is a number of
finished occurrences and a list of unfinished ones, its *threads*. A state is dominated if another
is ahead by at least as many occurrences as it has threads that the other cannot match. Few states
are left at any time, so a long stretch is no harder than a short one unless it is also dense.

A thread is one integer: above bit 32 the last point that it can take next, and below it a mask of
what it has. In a rule X ⇒ Y that is X's events, then a bit for "X has ended", then Y's events.
"""

from typing import NamedTuple, Self

import numpy as np

from fourfold.runtime.arrays import Counts
from fourfold.runtime.jit import inner

_MAX_STATES, _MAX_THREADS = 4096, 30
"""They bound the buffers to 2 MB. A search that needs more gives up."""
_HAS = (1 << 32) - 1
"""The bits of a thread that are its mask."""
_HEAD_START = 30
"""A search may spend the effort of so many points in advance, lest a hard start end it."""


class Stretch(NamedTuple):
    """The points from ``start`` to before ``stop``, for X of ``k`` events and Y of ``m``."""

    masks: Counts
    span_end: Counts
    gap_end: Counts
    start: int
    stop: int
    k: int
    m: int


class States(NamedTuple):
    """The buffers of the search."""

    rows: Counts
    """Two generations. A row is the finished occurrences, the number of threads, the threads."""
    trial: Counts
    following: Counts
    """By bit of a mask, the next point that has it."""
    remaining: Counts
    """By bit, how many points to come have it."""

    @classmethod
    def allocate(cls) -> Self:
        shapes = ((2, _MAX_STATES, _MAX_THREADS + 3), _MAX_THREADS + 3, 32, 32)
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))


@inner
def most_occurrences(s: Stretch, states: States, least: int, most: int, effort: int) -> int:
    """The most disjoint occurrences, known to lie between two bounds, or -1 if too much effort."""
    bits = s.k + 1 + s.m
    for bit in range(bits):
        states.following[bit], states.remaining[bit] = s.start, 0
        for i in range(s.start, s.stop):
            states.remaining[bit] += s.masks[i] >> bit & 1
    rows, trial, now, count, spent = states.rows, states.trial, 0, 1, 0
    rows[0, 0, 0] = rows[0, 0, 1] = 0
    for i in range(s.start, s.stop):
        # Y goes first, so that an X which ends at this point is not followed at the same point.
        for turn in range(0 if s.m else 1, 2):
            low, high = (0, s.k) if turn else (s.k + 1, bits)
            if not s.masks[i] & (1 << high) - (1 << low):
                continue
            for bit in range(low, high):
                states.remaining[bit] -= s.masks[i] >> bit & 1
                j = max(states.following[bit], i + 1)
                while j < s.stop and not s.masks[j] >> bit & 1:
                    j += 1
                states.following[bit] = j
            kept = 0
            for row in range(count):
                state = rows[now, row]
                for move in range(2 * state[1] + 2):
                    if not _assign_point(s, i, turn, state, move, trial):
                        continue
                    least = max(least, trial[0])
                    if least == most:
                        return most
                    if _prune_threads(s, i + turn, states) > least:
                        spent += kept + 1
                        if kept == _MAX_STATES or trial[1] > _MAX_THREADS:
                            return -1
                        kept = _add_if_undominated(rows[1 - now], kept, trial, s)
                if spent > effort * (i - s.start + _HEAD_START):
                    return -1
            if not kept:
                return least
            now, count = 1 - now, kept
    return least


@inner
def _assign_point(s: Stretch, i: int, turn: int, state: Counts, move: int, trial: Counts) -> bool:
    """Give point ``i`` to a thread, or with the last two moves to a new one, if that is of use.

    An odd move leaves X open although it is whole, as a later end may bring Y within the gap.
    """
    whole, ended, last = (1 << s.k) - 1, 1 << s.k, s.stop - 1
    which, stays, threads = 2 + move // 2, move & 1, state[1]
    fresh = which == 2 + threads
    thread = min(s.span_end[i], last) << 32 if fresh else state[which]
    has, deadline = thread & _HAS, thread >> 32
    if deadline < i or (not fresh and which > 2 and thread == state[which - 1]):
        return False
    if turn:
        grown = has | s.masks[i] & whole
        if has & ended or (grown == has and (stays or has != whole)):
            return False
        if stays and (grown != whole or not s.m or s.gap_end[i] >= last):
            return False
        finished = grown == whole and not s.m
        if grown == whole and not stays:
            grown, deadline = grown | ended, min(s.gap_end[i], last)
    else:
        everything = (1 << s.k + 1 + s.m) - 1
        grown = has | s.masks[i] & everything - whole - ended
        if stays or not (fresh or has & ended) or grown == has:
            return False
        finished = grown == everything
        if fresh:  # Y cannot begin without an X: this is the move that lets the point pass.
            deadline = -1
        elif has == whole | ended:
            deadline = min(s.span_end[i], last)
    for j in range(2 + threads):
        trial[j] = state[j]
    trial[0] += finished
    trial[1] += fresh
    trial[which] = (-1 if finished else deadline) << 32 | grown
    return True


@inner
def _prune_threads(s: Stretch, earliest: int, states: States) -> int:
    """Sort the trial's threads and drop the hopeless. Return the most that it can still reach."""
    trial, kept, bits = states.trial, 0, s.k + 1 + s.m
    for j in range(2, 2 + trial[1]):
        thread = trial[j]
        has, deadline = thread & _HAS, thread >> 32
        alive = deadline >= earliest
        for bit in range(s.k + 1, bits) if has >> s.k + 1 else range(s.k):
            if not has >> bit & 1 and states.following[bit] > deadline:
                alive = False
        if alive:
            place = 2 + kept
            while place > 2 and trial[place - 1] < thread:
                trial[place] = trial[place - 1]
                place -= 1
            trial[place] = thread
            kept += 1
    trial[1], hope = kept, 1 << 62
    for bit in range(bits):
        if bit != s.k:
            supply = states.remaining[bit]
            for j in range(2, 2 + kept):
                supply += trial[j] >> bit & 1
            hope = min(hope, supply)
    return int(trial[0] + hope)


@inner
def _add_if_undominated(rows: Counts, count: int, trial: Counts, s: Stretch) -> int:
    """Add the trial unless it is dominated, drop the states it dominates, and count the rest."""
    row = 0
    while row < count:
        if _dominates(rows[row], trial, s):
            return count
        if _dominates(trial, rows[row], s):
            count -= 1
            for j in range(2 + rows[count, 1]):
                rows[row, j] = rows[count, j]
        else:
            row += 1
    for j in range(2 + trial[1]):
        rows[count, j] = trial[j]
    return count + 1


@inner
def _dominates(one: Counts, other: Counts, s: Stretch) -> bool:
    lead, matched = one[0] - other[0], 0
    if lead < 0 or lead < other[1] - one[1]:
        return False
    for theirs in other[2 : 2 + other[1]]:
        lead -= 1
        for j in range(1 + one[1], 1, -1):
            ours = one[j]
            if ours >= theirs and not matched >> j & 1 and not theirs & ~ours & _HAS:
                stages = ours >> s.k & _HAS >> s.k, theirs >> s.k & _HAS >> s.k
                # Deadlines of different stages do not compare, unless ours is never reached.
                if min(stages[0], 2) == min(stages[1], 2) or ours >> 32 == s.stop - 1:
                    lead, matched = lead + 1, matched | 1 << j
                    break
        if lead < 0:
            return False
    return True
