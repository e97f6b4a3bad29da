"""What a log's sequences are: cases that each run their course, or devices with neighbours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourfold.inputs.logs.details import Details
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.meetings import meetings
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.chance.surrogates import FEWEST_SEQUENCES
from fourfold.miners.statistics.family import Family

_WINDOWS = (1 / 16, 1 / 4, 1, 4, 16)
"""Devices are compared within so many mean gaps of the whole log. In more, any two meet."""
_MOST_COPIES = 10**6
"""Likely neighbours are taken, the surest first, while their events add up to no more. A larger
log has enough evidence within its devices."""

Neighbours = Sequence[tuple[str, str]]


def is_log_of_cases(log: Log) -> bool:
    """Whether most sequences open with a class that seldom comes later, such as an admission.

    A log with consoles, or with both priorities and clears, is one of alarms in any case.
    """
    if (
        len(log.sequences) < FEWEST_SEQUENCES
        or log.details.console
        or (log.details.priority and log.details.durations is not None)
    ):
        return False
    opens = log.derived(ClassStreams).begins[log.sequence] == log.ticks
    is_opening = 2 * np.bincount(log.codes[opens], minlength=len(log.classes)) > log.counts
    opened = np.unique(log.sequence[opens & is_opening[log.codes]])
    return 2 * len(opened) > len(log.sequences) and len(log) > 2 * len(log.sequences)


def likely_neighbours(log: Log) -> Neighbours:
    """The pairs of devices whose events meet more often than those of other pairs do."""
    size = len(log.sequences)
    if size < FEWEST_SEQUENCES or 2 * len(log) > _MOST_COPIES or size**2 > 4 * _MOST_COPIES:
        return []
    if is_log_of_cases(log):
        return []
    order = np.argsort(log.ticks, kind="stable")
    starts = np.array([0, len(log)])
    pooled = Log(log.ticks[order], log.sequence[order], starts, log.sequences, sequences=("",))
    streams, found = ClassStreams(pooled), dict[tuple[int, int], float]()
    for window in {int(x * streams.mean_gap(streams.events)) for x in _WINDOWS}:
        for x, met in meetings(streams, -window, window, Family(size**2).log_level).items():
            for y, meeting in met.items():
                pair = min(x, y), max(x, y)
                found[pair] = min(found.get(pair, 0), meeting.log_p)
    pairs = sorted(found, key=lambda x: (found[x], x))
    copies = np.cumsum([pooled.counts[list(x)].sum() for x in pairs])
    kept = pairs[: np.count_nonzero(copies <= _MOST_COPIES)]
    return [(log.sequences[x], log.sequences[y]) for x, y in kept]


def with_neighbours(log: Log, pairs: Neighbours) -> Log:
    """The log in which each event also stands on the neighbours of its device, while they run."""
    streams, places = log.derived(ClassStreams), {x: i for i, x in enumerate(log.sequences)}
    known = {(places[x], places[y]) for x, y in pairs if x in places and y in places}
    both = sorted({*known, *(x[::-1] for x in known), *((i, i) for i in places.values())})
    rows = np.concatenate([np.arange(*log.starts[k : k + 2]) for _, k in both])
    sequence = np.repeat([x for x, _ in both], [log.starts[k + 1] - log.starts[k] for _, k in both])
    keys = np.array([log.codes[rows], log.ticks[rows], sequence])
    keys = keys[:, (streams.begins[sequence] <= keys[1]) & (keys[1] <= streams.ends[sequence])]
    keys = keys[:, np.lexsort(keys)]
    codes, ticks, sequence = map(np.array, keys[:, np.diff(keys, prepend=-1).any(axis=0)])
    starts = np.searchsorted(sequence, np.arange(len(log.starts)))
    return replace(log, ticks=ticks, codes=codes, starts=starts, details=Details())
