"""How often every class meets every other, counted in one pass over the log for each window.

This chooses the pairs that are worth a test against surrogates. It also gives the chance of a
meeting in an alarm flood, where all classes grow busy together and any two meet often.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.conventions import FEWEST, SMALL_EFFECT
from fourfold.grammar.moments import DAY
from fourfold.miners.chance.streams import ClassStreams, EventStream, first_above
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.jit import kernel

_FEWEST_CONTROLS, _MOST_CONTROLS = 6, 30
"""So many of the most frequent classes are the controls. With fewer, a flood of all cannot be told
from one episode. Rarer classes would add more noise than evidence."""

_PAIRS_AT_ONCE = 2**21
"""So many pairs of classes are counted together, in about 200 MB."""

Tallies = NDArray[np.int32]


class Meeting(NamedTuple):
    """How often one class is in the window of another's bursts, beside the rate of the controls."""

    trials: int
    hits: int
    rate: float
    log_p: float


def meetings(
    streams: ClassStreams, low: int, high: int, limit: float
) -> dict[int, dict[int, Meeting]]:
    """By class, those that are in its window beyond the controls, with a log p-value in a limit.

    In a flood, a pair's rate is the product of a factor for each class. The factors are the lower
    terciles among the controls, as in median polish, since up to two thirds may be true partners.
    A control that the others meet no more than they would a week later is in no flood, but at most
    on a timetable. Meeting it often does not raise a class's factor.
    """
    log, is_trial = streams.log, streams.pauses > high - min(low, 0)
    trials = np.bincount(log.codes[is_trial], minlength=len(log.classes))[:, None]
    classes = np.flatnonzero(trials >= FEWEST)
    controls = classes[np.argsort(-trials[classes, 0], kind="stable")][:_MOST_CONTROLS]

    def hits_of(codes: Counts, shift: int = 0) -> Tallies:
        labels = np.full(len(trials), -1)
        labels[codes] = np.arange(len(codes))
        rows = np.flatnonzero(is_trial & (labels >= 0)[log.codes])
        own = streams.events[rows], labels[log.codes[rows]]
        return count_meetings(streams, *own, low + shift, high + shift, 1)

    def tercile(values: Floats) -> Floats:
        lower: Floats = np.sort(values, axis=0)[len(values) // 3]
        return lower

    usual, found = None, defaultdict[int, Any](dict)
    if len(controls) >= _FEWEST_CONTROLS:
        among, week = hits_of(controls), 7 * DAY * log.per_unit
        usual = tercile((among + 0.5) / trials[controls])
        later = hits_of(controls, ((high - low) // week + 1) * week)
        in_floods = tercile((among - later)[:, controls] / trials[controls]) > 0
    for codes in in_parts(classes, len(trials)):
        hits, own = hits_of(codes), trials[codes]
        rates = np.zeros(hits.shape)
        if usual is not None:
            expected = usual[controls] * own
            met = np.minimum(hits[:, controls], np.where(in_floods, own, (expected - 0.5).clip(0)))
            factors = tercile(((met + 0.5) / expected).T)
            rates = np.minimum(1, np.outer(factors, usual))
        hits[np.arange(len(codes)), codes] = 0
        i, j = np.nonzero((hits >= FEWEST) & (hits > (1 + SMALL_EFFECT) * rates * own))
        seen, size = hits[i, j], own[i, 0]
        lucky = (_FEWEST_CONTROLS * rates[i, j] * size).round()
        log_p = log_fisher_greater(seen, size - seen, lucky, _FEWEST_CONTROLS * size - lucky)
        columns = codes[i], j, size, seen, rates[i, j], log_p
        for x, y, *rest in zip(*(z[log_p <= limit].tolist() for z in columns), strict=True):
            found[x][y] = Meeting(*rest)
    return found


def in_parts(codes: Counts, classes: int) -> list[Counts]:
    """Some classes in parts, each of whose pairs with so many others fit into memory."""
    size = max(1, _PAIRS_AT_ONCE // max(1, classes))
    return [codes[i : i + size] for i in range(0, len(codes), size)]


def count_meetings(
    streams: ClassStreams, trials: EventStream, labels: Counts, low: int, high: int, most: int
) -> Tallies:
    """By label and class, the events that come ``low`` to ``high`` ticks after some others.

    Those ``trials`` are in order, and each has a label. No class counts more than ``most`` times
    for one of them.
    """
    log = streams.log
    out = np.zeros((labels.max(initial=-1) + 2, len(log.classes)), np.int32)
    own = trials.sequence, trials.ticks, labels
    _count(log.starts, log.ticks, log.codes, own, low, high, np.int32(most), out[-1], out)
    return out[:-1]


@kernel
def _count(
    starts: Counts,
    ticks: Counts,
    codes: Counts,
    trials: tuple[Counts, Counts, Counts],
    low: int,
    high: int,
    most: np.int32,
    held: Tallies,
    out: Tallies,
) -> None:
    (sequence, moments, labels), behind, ahead = trials, low - low, low - low
    for i in range(len(labels)):
        start, stop = starts[sequence[i]], starts[sequence[i] + 1]
        first = first_above(ticks, max(behind, start), stop, moments[i] + low - 1)
        last = first_above(ticks, max(ahead, first), stop, moments[i] + high)
        for j in range(behind, min(first, ahead)):
            held[codes[j]] -= 1
        for j in range(max(ahead, first), last):
            held[codes[j]] += 1
        behind, ahead, row = first, last, out[labels[i]]
        for code in range(len(held) if last > first else 0):
            row[code] += min(held[code], most)
