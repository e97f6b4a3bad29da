"""Matches signatures on a live stream of events, and keeps only those still inside a window."""

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from heapq import heappop, heappush
from itertools import count
from math import inf

from fourfold.miners.signatures.model import TimedLink, steps_of

HIT, MISS, OPEN = "hit", "miss", "open"
TICKS = 10**12
"""The ticks in a unit of time: the finest of any log, so that every time is exact."""


@dataclass(frozen=True)
class Alert:
    """A warning by a signature, given by its position, at a time in a sequence."""

    signature: int
    sequence: str
    time: int
    outcome: str = OPEN
    delay: int | None = None


class OnlineMatcher:
    """Matches signatures against events, which come in order of time within each sequence.

    An alert is given when it is raised, and again when it is settled.
    """

    def __init__(self, paths: Sequence[Sequence[TimedLink]]) -> None:
        self._windows = [[link.ticks(TICKS) for link in path] for path in paths]
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for k, path in enumerate(paths):
            for place, step in enumerate(steps_of(path)):
                for name in step:
                    self._places[name].append((k, place))
        self._paths, self._latest = paths, dict[tuple[str, int, str], int]()
        self.classes = list(self._places)
        self._reached: dict[tuple[str, int, int], deque[int]] = defaultdict(deque)
        self._due: dict[str, list[tuple[int, int, Alert]]] = defaultdict(list)
        self._open: dict[tuple[str, int], dict[int, Alert]] = defaultdict(dict)
        self._numbers, self._targets = count(), dict[tuple[str, int], float]()
        self.clocks: dict[str, int] = {}

    def see(
        self, sequence: str, time: int, name: str, meets: Collection[Hashable] = ()
    ) -> Iterator[Alert]:
        """The alerts that one more event raises or settles.

        ``meets`` has the conditions that the event meets, and the groups that it is in.
        """
        self.clocks[sequence] = time
        yield from self._expire(sequence, time)
        names = [name, *(x for x in meets if isinstance(x, str))]
        for k, place in sorted(x for own in names for x in self._places.get(own, ())):
            windows, path = self._windows[k], self._paths[k]
            if place == len(windows):
                yield from self._settle(sequence, k, time)
                continue
            if path[-1].target in meets or (
                place == 0 and not self._starts(sequence, k, name, meets)
            ):
                continue
            own = self._reached[sequence, k, place]
            while own and own[0] < time - windows[place][1]:
                own.popleft()
            if (own and own[-1] == time) or not (
                place == 0 or self._fits(sequence, k, place, time)
            ):
                continue
            own.append(time)
            if place == len(windows) - 1:
                alert = self._open[sequence, k][time] = Alert(k, sequence, time)
                heappush(self._due[sequence], (time + windows[-1][1], next(self._numbers), alert))
                yield alert

    def finish(self) -> Iterator[Alert]:
        """The misses at the end of the log: the open alerts that were due by its last event."""
        end = max(self.clocks.values(), default=0)
        for sequence in self._due:
            yield from self._expire(sequence, end + 1)

    def _starts(self, sequence: str, k: int, name: str, meets: Collection[Hashable]) -> bool:
        link, time = self._paths[k][0], self.clocks[sequence]
        if link.condition and link.condition not in meets:
            return False
        if not link.partners:
            return True
        self._latest[sequence, k, name] = time
        seen = (self._latest.get((sequence, k, x)) for x in link.sources)
        span = Fraction(str(link.span)) * TICKS
        return all(x is not None and time - x <= span for x in seen)

    def _fits(self, sequence: str, k: int, place: int, time: int) -> bool:
        low, high = self._windows[k][place - 1]
        return any(low <= time - x <= high for x in self._reached[sequence, k, place - 1])

    def _settle(self, sequence: str, k: int, time: int) -> Iterator[Alert]:
        link, before = self._paths[k][-1], self._targets.get((sequence, k), -inf)
        self._targets[sequence, k] = time
        if time - before <= Fraction(str(link.quiet)) * TICKS:
            return
        waiting, low = self._open[sequence, k], self._windows[k][-1][0]
        for raised in [x for x in waiting if time - x >= low]:
            yield replace(waiting.pop(raised), outcome=HIT, delay=time - raised)

    def _expire(self, sequence: str, time: int) -> Iterator[Alert]:
        due = self._due[sequence]
        while due and due[0][0] < time:
            alert = heappop(due)[2]
            if self._open[sequence, alert.signature].pop(alert.time, None):
                yield replace(alert, outcome=MISS)
