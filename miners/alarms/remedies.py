"""Delay timers and suppressions that would cut the alarm rate, tried by replaying the log."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEWEST, NEARLY_AS_GOOD
from fourfold.miners.alarms.causes import CauseFinder
from fourfold.miners.alarms.floods import Load
from fourfold.miners.alarms.raises import Raises, micro
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.chance.surrogates import golden

ON_DELAY, OFF_DELAY, SUPPRESSION = "on-delay", "off-delay", "suppression"

_ON_DELAYS, _OFF_DELAYS = (2, 5, 15, 30, 60), (5, 15, 30, 60, 120)
"""Round settings in seconds. An on-delay makes the operator wait, so those are the shorter."""
_WORTHWHILE = 0.005
"""The least share of all raises that a change must save, since each needs an engineer's review."""
_CONSEQUENCE_WITHIN = 600
"""The seconds in which a cause must precede half of an alarm's raises. Fewer would miss slow
processes, and in many more some frequent alarm precedes any raise."""

_MOMENTS = 2000
"""So many moments give the share of the time that a cause stands to about a hundredth."""

_Alarms = Callable[[int], Raises]
"""The raises of each class."""


class AlarmChange(NamedTuple):
    """A change to one alarm. ``delay`` is in seconds; a suppression lasts at least that long."""

    code: int
    kind: str
    delay: float
    cause: int | None = None

    def applied(self, alarms: _Alarms) -> Raises:
        own, delay = alarms(self.code), micro(self.delay)
        if self.cause is not None:
            return own.suppressed_by(alarms(self.cause), delay)
        return own.with_on_delay(delay) if self.kind == ON_DELAY else own.with_off_delay(delay)


class Remedy(NamedTuple):
    """A change with the raises that it saves and the flooded periods that it leaves."""

    change: AlarmChange
    saved: int
    flooded: int
    saved_together: int
    """With the changes before it, which are applied first."""
    flooded_together: int
    heard: float
    """The share of the alarm's raises that they leave."""
    masked: float | None
    """For a suppression, the share of the time in which the alarm could not be heard."""


def remedies(
    streams: ClassStreams, raises: Raises, load: Load, causes: CauseFinder, settings: AlarmSettings
) -> list[Remedy]:
    """The changes that save most, chosen greedily: each on the log that those before it leave."""
    options, load_left = _Options(raises, streams, causes, settings), load
    alarms, changed = options.alarms, dict[int, Raises]()

    def left(code: int) -> Raises:
        return changed[code] if code in changed else alarms(code)

    sizes = streams.log.counts.tolist()
    least, found, total = max(FEWEST, _WORTHWHILE * len(streams.log)), list[Remedy](), 0
    known: dict[int, tuple[int, AlarmChange | None]] = {}
    while len(found) < settings.changes:
        most, best = 0, None
        for code in sorted(range(len(sizes)), key=lambda x: -sizes[x]):
            if sizes[code] < max(least, most + 1):
                break
            if code not in known:
                known[code] = options.best(code, left, [x.change for x in found])
            if known[code][0] > most:
                most, best = known[code]
        if not best or most < least:
            break
        own, alone, after = alarms(best.code), best.applied(alarms), best.applied(left)
        load_left, total = load_left.replacing(left(best.code), after), total + most
        flooded = (len(x.flooded) for x in (load.replacing(own, alone), load_left))
        saved = own.size - alone.size, next(flooded), total, next(flooded)
        found.append(Remedy(best, *saved, after.size / own.size, options.masked(best)))
        changed[best.code], sizes[best.code] = after, after.size
        known = {x: y for x, y in known.items() if x != best.code and not options.causes(x)}
    return found


class _Options:
    def __init__(
        self, raises: Raises, streams: ClassStreams, causes: CauseFinder, settings: AlarmSettings
    ) -> None:
        self.alarms = cache(lambda code: raises.take(streams.rows_of(code)))
        self._begins, self._ends = (
            raises.starts[streams.log.starts[:-1]],
            raises.starts[streams.log.starts[1:] - 1],
        )
        self._log, self._finder, self._settings = streams.log, causes, settings
        self._clears, self.causes = streams.log.details.durations is not None, cache(self._causes)
        lengths = streams.log.details.durations
        self._unknown = (
            set() if lengths is None else set(self._log.codes[np.isnan(lengths)].tolist())
        )

    def best(
        self, code: int, left: _Alarms, made: list[AlarmChange]
    ) -> tuple[int, AlarmChange | None]:
        """The mildest change to an alarm that saves nearly as much as any, with its saving."""
        tried = [
            (left(code).size - x.applied(left).size, x) for x in self._mildest_first(code, made)
        ]
        most = max((saved for saved, _ in tried), default=0)
        return next((x for x in tried if x[0] >= NEARLY_AS_GOOD * most), (0, None))

    def _mildest_first(self, code: int, made: list[AlarmChange]) -> Iterator[AlarmChange]:
        """The changes to try. A cause is never suppressed, so one of two duplicates is heard."""
        had = {x.kind for x in made if x.code == code}
        if OFF_DELAY not in had:
            yield from (AlarmChange(code, OFF_DELAY, x) for x in _OFF_DELAYS)
        if SUPPRESSION not in had and all(x.cause != code for x in made):
            silenced = {x.code for x in made if x.kind == SUPPRESSION}
            linger = self._settings.duplicate_within
            causes = (x for x in self.causes(code) if x not in silenced)
            yield from (AlarmChange(code, SUPPRESSION, linger, x) for x in causes)
        if self._clears and ON_DELAY not in had and code not in self._unknown:
            yield from (AlarmChange(code, ON_DELAY, x) for x in _ON_DELAYS)

    def masked(self, change: AlarmChange) -> float | None:
        """The share of an alarm's raises that a suppression would drop if they came at random."""
        if change.cause is None:
            return None
        own = self.alarms(change.code)
        own = own.take(np.arange(_MOMENTS) * own.size // _MOMENTS)
        begins, ends = self._begins[own.sequence], self._ends[own.sequence]
        moved = own._replace(starts=begins + (golden(_MOMENTS) * (ends - begins)).astype(np.int64))
        return (
            1 - moved.suppressed_by(self.alarms(change.cause), micro(change.delay)).size / _MOMENTS
        )

    def _causes(self, code: int) -> list[int]:
        """An alarm's three likeliest causes. Without clears, no cause is known to stand long.

        One that stands so much that it would drop half as many raises by chance is no cause.
        """
        linger, size = self._settings.duplicate_within, self.alarms(code).size

        def is_cause(cause: int) -> bool:
            change = AlarmChange(code, SUPPRESSION, linger, cause)
            return 2 * (self.masked(change) or 0) < 1 - change.applied(self.alarms).size / size

        window = self._log.to_ticks(_CONSEQUENCE_WITHIN if self._clears else linger)
        return list(islice(filter(is_cause, self._finder.before(code, window, 1 / 2)), 3))
