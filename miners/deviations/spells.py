"""The spells in which one series is high, low, erratic or stuck."""

from collections.abc import Iterator, Sequence
from enum import Enum
from math import log
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.miners.deviations.edges import (
    MARGIN,
    REPEATS,
    Edge,
    Scale,
    candidates,
    outliers,
    scales_of,
)
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Flags, Floats

_SURE = log(100)
"""A spell's start is the latest that is a hundredth as likely as the best. So it had surely begun
by then, and nothing that came before it is taken for its effect."""

_WILD = 3.0
"""In standard deviations. No row counts for more, so that a spell rests on many rows."""

_LONGEST = 2 / 3
"""Unrest in a greater share of the rows is what is usual, and the rest was a lull."""

_LONGEST_TRACE = 1000
"""In windows. Each of very many shifts is followed no further, which bounds the time."""

_MOST_SPELLS = 2 * (REPEATS + 1)


class Behaviour(Enum):
    """What an attribute does in a spell. Each value is its word in the language."""

    STUCK = "stuck"
    HIGH = "high"
    LOW = "low"
    ERRATIC = "erratic"


class Spell(NamedTuple):
    """Some rows of a series, from ``start`` up to ``stop``."""

    start: int
    stop: int
    behaviour: Behaviour
    width: int
    """The length of the window in which it showed."""

    def overlaps(self, other: "Spell") -> bool:
        return self.start < other.stop and other.start < self.stop


class Search(NamedTuple):
    """How to search a series for spells."""

    family: Family
    least: float
    """The least change of its level that matters."""
    peers: Sequence[Scale] = ()
    """Those of like series. What is usual for them is no deviation."""

    def spells(self, series: Floats, first: int | None = None) -> list[Spell]:
        """Those of a series with gaps. Each is taken out before the next is sought.

        With ``first``, the rows before that one are the reference. Otherwise all rows outside a
        spell are. A shift of the level is searched in turn, for what happens within it.
        """
        is_left, found = ~np.isnan(series), list[Spell]()
        for old in [] if first is None else self.spells(series[:first]):
            is_left[old.start : old.stop] = False
        while len(found) < _MOST_SPELLS:
            rows = np.flatnonzero(is_left)
            place = None if first is None else int(np.searchsorted(rows, first))
            if not (own := next(self._verified(series[rows], rows, place), None)):
                break
            start, stop = int(rows[own.start]), int(rows[own.stop - 1]) + 1
            found.append(own._replace(start=start, stop=stop))
            if own.behaviour is not Behaviour.ERRATIC:
                outside = np.delete(rows, slice(own.start, own.stop))
                within = self._replace(peers=[*self.peers, *scales_of(series[outside], outside)])
                further = within.spells(np.where(is_left, series, np.nan)[start:stop])
                found += [x._replace(start=start + x.start, stop=start + x.stop) for x in further]
            is_left[start:stop] = False
        return sorted(found, key=lambda x: x.start)

    def every_shift(self, series: Floats, is_taken: Flags) -> list[Spell]:
        """The shifts that stand out from the bulk of a series, however many they are.

        None starts in a row that ``is_taken``, and each takes its rows.
        """
        rows, found = np.flatnonzero(~np.isnan(series)), []
        known = series[rows]
        scales = [x for x in scales_of(known, rows) if not x.is_spread]
        family = self.family.times(len(scales))
        for edge in (y for x in scales for y in outliers(x, self.least, family)):
            early, width = max(0, edge.start - 2 * edge.scale.width), edge.scale.width
            if not is_taken[rows[early : edge.stop]].any():
                own = _shift(known[: edge.stop + _LONGEST_TRACE * width], edge, early)
                start, stop = int(rows[own.start]), int(rows[own.stop - 1]) + 1
                if own.stop - own.start >= FEWEST:
                    found.append(own._replace(start=start, stop=stop))
                    is_taken[start:stop] = True
        return found

    def _verified(self, series: Floats, rows: Codes, first: int | None) -> Iterator[Spell]:
        """The spells whose starts stand out from the reference, the earliest first."""
        scales = scales_of(series, rows)
        family = self.family.times(len(scales))
        edges = (y for x in scales for y in candidates(x, first, self.least, self.peers, family))
        for edge in sorted(edges, key=lambda x: x.stop):
            for spell, reference in _readings(series, edge, first):
                is_long = spell.stop - spell.start >= FEWEST
                if is_long and edge.stands_out(reference, self.peers, family):
                    yield spell


def _readings(series: Floats, edge: Edge, first: int | None) -> Iterator[tuple[Spell, Flags]]:
    """The spells that an edge may start, each with the contrasts that it must stand out from.

    It is a plain shift if all is quiet but for its two ends. Otherwise it lasts as long as the
    unrest does, and is held against the rows outside.
    """
    scale = edge.scale
    early = max(first or 0, edge.start - 2 * scale.width)
    shift = None if scale.is_spread else _shift(series, edge, early)
    if shift and first is None:
        ends = (scale.clear_of(x, x + 1) for x in (shift.start, shift.stop))
        yield shift, np.all([scale.clear_of(edge.start, edge.start + 1), *ends], axis=0)
    spell = _unrest(series, edge, early, shift)
    if first is not None:
        yield spell, scale.clear_of(first, len(series))
    elif spell.stop - spell.start <= _LONGEST * len(series):
        yield spell, scale.clear_of(min(edge.start, spell.start), spell.stop)


def _unrest(series: Floats, edge: Edge, early: int, shift: Spell | None) -> Spell:
    """The rows in which a series changes more than it used to, if they outlast its shift."""
    width = edge.scale.width
    lag = 1 if edge.scale.is_spread else width
    changes = np.abs(series[lag:] - series[:-lag])
    usual = np.sqrt(np.mean(changes[: early - lag] ** 2)) + 1e-100
    # The log likelihood ratio of changes that are twice as large.
    wild = np.minimum(changes[early - lag :] / usual, _WILD) ** 2
    start, stop = _best_run(((1 - MARGIN**-2) / 2 * wild - log(MARGIN)) / lag, edge.stop - early)
    stop = early + stop - (lag - 1) * (early + stop < len(series))
    if not shift:
        return Spell(early + start, stop, Behaviour.ERRATIC, width)
    if stop <= shift.stop + width:
        return shift
    gaps = series[shift.start : stop] - edge.scale.before(edge.window)
    is_one_sided = np.sign(edge.change) * gaps.sum() > np.abs(gaps).sum() / 2
    return shift._replace(
        stop=stop, behaviour=shift.behaviour if is_one_sided else Behaviour.ERRATIC
    )


def _shift(series: Floats, edge: Edge, early: int) -> Spell:
    """The rows that are nearer to an edge's new level than to the old, by Page's CUSUM."""
    usual, width, size = edge.scale.before(edge.window), edge.scale.width, abs(edge.change)
    gaps = np.sign(edge.change) * (series[early:] - usual)
    reach = size / 2 + _WILD * np.median(np.abs(np.diff(series[max(0, early - width) : edge.stop])))
    variance = (size / edge.z) ** 2 * width / 1.5  # The long-run one, from that of the contrast.
    for _ in range(2):  # An edge is chosen for being large, so the size is estimated again.
        scores = (gaps - size / 2).clip(-reach, reach) * size / max(variance, 1e-200)
        start, stop = _best_run(scores, edge.stop - early)
        size = float(np.clip(np.median(gaps[start:stop]), size / 2, size))
    behaviour = Behaviour.HIGH if edge.change > 0 else Behaviour.LOW
    return Spell(early + start, early + stop, behaviour, width)


def _best_run(scores: Floats, latest: int) -> tuple[int, int]:
    """The run with the greatest sum of log likelihood ratios, of those that start early enough.

    It goes on to the last row, unless it has surely ended.
    """
    sums = np.concatenate([[0], np.cumsum(scores)])
    best = int(sums[:latest].argmin())
    is_over = sums[latest:] < sums[best]  # There the CUSUM has fallen back to zero.
    end = latest + int(is_over.argmax()) + 1 if is_over.any() else len(sums)
    stop = best + 1 + int(sums[best + 1 : end].argmax())
    start = int(np.flatnonzero(sums[: min(latest, stop)] <= sums[best] + _SURE)[-1])
    return start, len(scores) if sums[stop:].min() >= sums[stop] - _SURE else stop


def stuck_spells(values: Floats, first: int | None) -> list[Spell]:
    """The runs of one value that are far longer than all but a few others.

    A value at which the attribute often rests, such as no rain, is never stuck.
    """
    rows, found = np.flatnonzero(~np.isnan(values)), []
    known = values[rows]
    starts = np.flatnonzero(np.diff(known, prepend=np.nan) != 0)
    if len(lengths := np.diff(starts, append=len(rows))) <= FEWEST**2:
        return []
    longest = np.argpartition(-lengths, REPEATS + 1)[: REPEATS + 2]
    limit = int(MARGIN**2 * max(FEWEST, lengths[longest].min()))
    for i in (x for x in longest.tolist() if lengths[x] >= limit):
        rests = np.count_nonzero((known[starts] == known[starts[i]]) & (lengths >= FEWEST))
        start, stop = int(rows[starts[i] + 1]), int(rows[starts[i] + lengths[i] - 1]) + 1
        if rests <= REPEATS + 1 and start >= (first or 0):
            found.append(Spell(start, stop, Behaviour.STUCK, limit))
    return found
