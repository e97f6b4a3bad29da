"""The kernels of the circular time-shift test, a permutation test that keeps autocorrelation.

A *trial* is an occurrence of some events that does not closely follow another, so a burst counts
once. It is a *hit* if the other events are there too. Each trial has six *surrogates*, shifted to
other times in its own sequence, which wraps around. Under the null hypothesis the real time is
exchangeable with the six. That holds for busy and quiet devices or months alike.
"""

from typing import NamedTuple

from fourfold.miners.chance.streams import first_above, run_of
from fourfold.miners.statistics.exact import log_binomial
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.jit import inner, kernel

MARGIN = 1.25
"""The odds of a hit must exceed this many times those of the surrogates. No surrogates are
perfect, and without a margin a long log would make their least error significant."""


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
    """Count trials, and for all classes at once their hits and those of two surrogates."""
    trials = 0
    for i in range(anchors.first[x], anchors.first[x + 1]):
        trial, low, high = _trial_window(anchors, x, i, test)
        trials, sequence = trials + trial, anchors.sequence[i]
        start, stop = events.starts[sequence], events.starts[sequence + 1]
        for shift in range(3 if trial else 0):
            circle, mark = test.circles[sequence], 3 * i + shift + 1
            moved = (low + test.shifts[sequence, shift - 1]) % circle if shift else low
            j, last = first_above(events.ticks, start, stop, moved - 1), moved + high - low
            for _ in range(2 if shift else 1):  # A shifted window may wrap around.
                while j < stop and events.ticks[j] <= last:
                    out[min(shift, 1), events.codes[j]] += seen[events.codes[j]] != mark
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
    """Write each pair's trials, hits, expected hits, log p-value and mean delay.

    The test is conditional on each trial's number of hits among the seven times, so only the
    discordant trials count. An ordered pair must also pass a sign test of after against before.
    """
    times, shifts = targets.begins, test.shifts.shape[1]
    for row in range(len(xs)):
        trials = hits = shifted = discordant = won = after = before = 0
        mean, delays, sequence, cases, latest = 0.0, 0.0, -1, 0, -1
        start = stop = int(targets.first[ys[row]])
        for i in range(anchors.first[xs[row]], anchors.first[xs[row] + 1]):
            trial, low, high = _trial_window(anchors, xs[row], i, test)
            if anchors.sequence[i] != sequence:
                sequence, last = anchors.sequence[i], targets.first[ys[row] + 1]
                start, stop = run_of(targets.sequence, stop, last, sequence)
                for shift in range(shifts + 1):
                    cursors[shift] = start
            trials += trial
            if not trial or start == stop:
                continue
            j = first_above(times, int(cursors[shifts]), stop, low - 1)
            hit, others, cursors[shifts] = j < stop and times[j] <= high, 0, j
            for shift in range(shifts):
                circle = test.circles[sequence]
                moved, k = (low + test.shifts[sequence, shift]) % circle, cursors[shift]
                wrapped = k > start and times[k - 1] >= moved
                k = first_above(times, start if wrapped else k, stop, moved - 1)
                others += (times[k] if k < stop else times[start] + circle) - moved <= high - low
                cursors[shift] = k
            hits, shifted = hits + hit, shifted + others
            if hit and sequence != latest:
                cases, latest = cases + 1, sequence
            delays += times[j] - anchors.ends[i] if hit else 0
            if 0 < hit + others <= shifts:
                discordant, won, weight = discordant + 1, won + hit, MARGIN * (hit + others)
                mean += weight / (weight + shifts + 1 - hit - others)
            if test.ordered:
                own, begin = times[start:stop], anchors.begins[i]
                later = _burst_begins(own, j - start, low, test.window)
                earlier = _burst_begins(own, j - start, begin - test.window, test.window)
                after, before = after + (later > earlier), before + (earlier > later)
        # With unequal chances the tail is no heavier than with their mean (Hoeffding 1956).
        log_p = log_binomial(won, discordant, mean / discordant) if won >= mean + 1 else 0.0
        if test.ordered:
            log_p = max(log_p, log_binomial(after, after + before, 0.5))
        out[row, 0], out[row, 1], out[row, 2] = trials, hits, shifted / shifts
        out[row, 3], out[row, 4], out[row, 5] = log_p, delays / max(hits, 1), cases


@inner
def _burst_begins(times: Counts, j: int, low: int, window: int) -> bool:
    """Whether a burst begins in a window, looking back from a place at or after its start.

    A trial is the first of its burst, so the later events of a burst would mostly seem to follow.
    """
    while j and times[j - 1] >= low:
        j -= 1
    inside = j < len(times) and times[j] < low + window
    return bool(inside and (j == 0 or times[j] - times[j - 1] > window))
