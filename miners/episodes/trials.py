"""Trials and hits, in their real place and shifted.

A *trial* is an occurrence of some events that does not closely follow another, so a burst counts
once. It is a *hit* if the other events are there too. Each trial is also moved to six other
times in its own sequence, which is closed to a circle for that. If the real time is nothing
special, it is any one of the seven: that holds for busy and quiet devices or months alike.
"""

from typing import NamedTuple

from fourfold.miners.statistics.exact import log_binomial
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.jit import inner, kernel

MARGIN = 1.25
"""The odds of a hit must be more than this many times those of the copies."""


class Shifts(NamedTuple):
    """One test's window, and by sequence its length as a circle and the shifts along that."""

    window: int
    ordered: bool
    """Whether a hit comes after the trial. If not, it fits into the window with it."""
    circles: Counts
    shifts: Counts


class TimedOccurrences(NamedTuple):
    """The occurrences of some episodes, in ticks. Those of the i-th start at ``first[i]``."""

    first: Counts
    begins: Counts
    ends: Counts
    sequence: Counts


class EventArrays(NamedTuple):
    """A log, with its ticks counted from the start of each sequence."""

    starts: Counts
    ticks: Counts
    codes: Counts


@inner
def _gallop(values: Counts, start: int, stop: int, value: int) -> int:
    """The first place in a sorted range with at least a value, by galloping from the start."""
    stride = 1
    while start + stride <= stop and values[start + stride - 1] < value:
        start, stride = start + stride, 2 * stride
    while stride > 1:
        stride //= 2
        if start + stride <= stop and values[start + stride - 1] < value:
            start += stride
    return start


@inner
def _trial_window(anchors: TimedOccurrences, x: int, i: int, test: Shifts) -> tuple[bool, int, int]:
    """Whether an occurrence is a trial, and from when to when a hit would be."""
    begin, end, window = anchors.begins[i], anchors.ends[i], test.window
    trial = i == anchors.first[x] or anchors.sequence[i] != anchors.sequence[i - 1]
    if test.ordered:
        return trial or begin - anchors.ends[i - 1] > window, end + 1, end + window
    return trial or begin - anchors.ends[i - 1] > 2 * window, end - window, begin + window


@kernel
def count_hits_by_class(
    test: Shifts, anchors: TimedOccurrences, x: int, events: EventArrays, seen: Counts, out: Counts
) -> int:
    """Count trials, and for all classes at once their hits and those of the first two copies."""
    trials = 0
    for i in range(anchors.first[x], anchors.first[x + 1]):
        trial, low, high = _trial_window(anchors, x, i, test)
        trials, sequence = trials + trial, anchors.sequence[i]
        start, stop = events.starts[sequence], events.starts[sequence + 1]
        for copy in range(3 if trial else 0):
            circle, mark = test.circles[sequence], 3 * i + copy + 1
            moved = (low + test.shifts[sequence, copy - 1]) % circle if copy else low
            j, last = _gallop(events.ticks, start, stop, moved), moved + high - low
            for _ in range(2 if copy else 1):  # A copy may go round the circle.
                while j < stop and events.ticks[j] <= last:
                    out[min(copy, 1), events.codes[j]] += seen[events.codes[j]] != mark
                    seen[events.codes[j]] = mark
                    j += 1
                j, last = start, last - circle
    return trials


@kernel
def compare_with_shifts(
    test: Shifts,
    anchors: TimedOccurrences,
    xs: Counts,
    targets: TimedOccurrences,
    ys: Counts,
    cursors: Counts,
    out: Floats,
) -> None:
    """Write each pair's trials, hits, mean hits of a copy, log p-value and mean delay."""
    times, copies = targets.begins, test.shifts.shape[1]
    for row in range(len(xs)):
        trials = hits = shifted = telling = told = after = before = 0
        odds, delays, sequence = 0.0, 0.0, -1
        start = stop = int(targets.first[ys[row]])
        for i in range(anchors.first[xs[row]], anchors.first[xs[row] + 1]):
            trial, low, high = _trial_window(anchors, xs[row], i, test)
            if anchors.sequence[i] != sequence:
                sequence, last = anchors.sequence[i], targets.first[ys[row] + 1]
                start = _gallop(targets.sequence, stop, last, sequence)
                stop = _gallop(targets.sequence, start, last, sequence + 1)
                for copy in range(copies + 1):
                    cursors[copy] = start
            trials += trial
            if not trial or start == stop:
                continue
            j = _gallop(times, int(cursors[copies]), stop, low)
            hit, others, cursors[copies] = j < stop and times[j] <= high, 0, j
            for copy in range(copies):
                circle = test.circles[sequence]
                moved, k = (low + test.shifts[sequence, copy]) % circle, cursors[copy]
                k = _gallop(times, start if k > start and times[k - 1] >= moved else k, stop, moved)
                others += (times[k] if k < stop else times[start] + circle) - moved <= high - low
                cursors[copy] = k
            hits, shifted = hits + hit, shifted + others
            delays += times[j] - anchors.ends[i] if hit else 0
            if 0 < hit + others <= copies:
                telling, told, weight = telling + 1, told + hit, MARGIN * (hit + others)
                odds += weight / (weight + copies + 1 - hit - others)
            if test.ordered:
                own, begin = times[start:stop], anchors.begins[i]
                later = _burst_begins(own, j - start, low, test.window)
                earlier = _burst_begins(own, j - start, begin - test.window, test.window)
                after, before = after + (later > earlier), before + (earlier > later)
        # With unequal chances the tail is no heavier than with their mean (Hoeffding 1956).
        log_p = log_binomial(told, telling, odds / telling) if told >= odds + 1 else 0.0
        if test.ordered:
            log_p = max(log_p, log_binomial(after, after + before, 0.5))
        out[row, 0], out[row, 1], out[row, 2] = trials, hits, shifted / copies
        out[row, 3], out[row, 4] = log_p, delays / max(hits, 1)


@inner
def _burst_begins(times: Counts, j: int, low: int, window: int) -> bool:
    """Whether a burst begins in a window, looking back from a place at or after its start.

    A trial is the first of its burst, so the later events of a burst would mostly seem to follow.
    """
    while j and times[j - 1] >= low:
        j -= 1
    inside = j < len(times) and times[j] < low + window
    return bool(inside and (j == 0 or times[j] - times[j - 1] > window))
