"""A deviation in a sentence: since when, how far from what, and how much that comes to."""

import re
from datetime import UTC, datetime
from math import ceil, floor

from fourfold.grammar.moments import DAY, HOUR
from fourfold.grammar.sentences import label
from fourfold.inputs.logs.durations import format_duration
from fourfold.inputs.tables.table import Table
from fourfold.miners.deviations.measures import Deviation
from fourfold.miners.deviations.spells import Behaviour

_STEPS = 20
"""A report that is not open places a spell to within one part in so many of the record."""

_SEASON = 90 * DAY
"""In a shorter record, a month says too little of where a spell lies."""

_STEADY = 1000
"""A greater ratio of spreads only says that there was next to none."""

_POWER = re.compile(r"([kMG]?)W")
_RATE = re.compile(r"(.+)/(s|min|h|d)")
_SECONDS = {"s": 1, "min": 60, "h": HOUR, "d": DAY}
_PREFIXES = ("", "k", "M", "G", "T")
_MOST_NAMED = 3
"""The drivers that a sentence names."""


class Dates:
    """Where in a record its rows lie, exactly or as vaguely as a report must."""

    def __init__(self, table: Table, span: tuple[float, float] | None, is_exact: bool) -> None:
        self._table, self._span, self._is_exact = table, span or (0, 0), is_exact
        self._has_months = table.is_dated and self._span[1] - self._span[0] >= _SEASON

    def _time(self, row: int) -> float:
        return row if self._table.times is None else float(self._table.times[row])

    def shares(self, own: Deviation) -> tuple[float, float]:
        """Its first and last row as shares of the record's time, rounded outwards."""
        first, last = self._span
        start, end = (_STEPS * (self._time(x) - first) / (last - first or 1) for x in own.rows_at)
        return floor(start) / _STEPS, ceil(end) / _STEPS

    def of_time(self, time: float) -> str | None:
        """A time in ISO form. In a table without times, it is the number of a row."""
        if not self._table.is_dated:
            return f"{time + (self._table.times is None):.12g}" if self._is_exact else None
        moment = datetime.fromtimestamp(time, UTC).replace(tzinfo=None)
        if self._is_exact:
            return moment.isoformat()
        return f"{moment:%Y-%m}" if self._has_months else None

    def of_row(self, row: int) -> str | None:
        return self.of_time(self._time(row))

    def words(self, own: Deviation) -> str:
        """When it was, to begin a sentence with."""
        if own.is_standing:
            return "Over the whole record"
        if self._is_exact or self._has_months:
            start, end = (self._day(x, own.resolution < DAY) for x in own.rows_at)
            if own.is_ongoing:
                return f"Since {start}"
            return (
                f"{'On' if self._is_exact else 'In'} {start}"
                if start == end
                else f"From {start} to {end}"
            )
        first, last = self.shares(own)
        if own.is_ongoing:
            return f"Since about {first:.0%} of the way through the record"
        return f"Between about {first:.0%} and {last:.0%} of the way through the record"

    def _day(self, row: int, has_hour: bool) -> str:
        if not self._table.is_dated:
            return f"{self._table.time_column or 'row'} {self.of_row(row)}"
        moment = datetime.fromtimestamp(self._time(row), UTC)
        if not self._is_exact:
            return f"{moment:%B %Y}"
        return f"{moment.day} {moment:%B %Y}" + f" {moment:%H:%M}".removesuffix(" 00:00") * has_hour


def deviation_sentence(own: Deviation, table: Table, dates: Dates, machine: str | None) -> str:
    """An empty ``machine`` is one whose name is withheld."""
    attribute = table.schema[own.name]
    if machine and machine.isdigit() and table.machines:
        machine = f"{table.machines.column} {machine}"
    where = "" if machine is None else f" at {machine or 'one machine'}"
    start = f"{dates.words(own)}, {label(attribute)}{where} {'is' if own.is_ongoing else 'was'}"
    if own.behaviour is Behaviour.STUCK:
        return f"{start} stuck at one value."
    names = [label(table.schema[x]) for x in own.drivers]
    if len(names) > _MOST_NAMED + 1:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    given = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    if own.has_siblings:
        source = "its siblings" + f" at equal {given}" * bool(given)
        usual = f"at {source}" if own.is_standing else f"expected from {source}"
    else:
        usual = f"expected from {given}" if given else "before"
    doubt = f" Or {label(table.schema[own.rival])} reads wrong." if own.rival else ""
    if own.behaviour is Behaviour.ERRATIC:
        if own.spread > _STEADY:
            return f"{start} erratic, though it was steady before.{doubt}"
        strays = f"{_figure(own.spread)} times as far from what is expected as before"
        return f"{start} erratic, and {'strays' if own.is_ongoing else 'strayed'} {strays}.{doubt}"
    way = "higher" if own.behaviour is Behaviour.HIGH else "lower"
    total = _total(own, attribute.unit) if table.is_dated else None
    so_far = "In all, that is" if own.is_standing or not own.is_ongoing else "So far that is"
    comes_to = f" {so_far} {total}." * bool(total)
    return f"{start} {_size(own, attribute.unit)} {way} than {usual}.{comes_to}{doubt}"


def _size(own: Deviation, unit: str) -> str:
    """In percent where that is telling. A temperature has no zero to count from."""
    share = abs(own.relative_gap or 0)
    if 0.01 <= share <= 1.5 and "°" not in unit and not unit.lower().startswith("deg"):
        return f"{_figure(100 * share)}%"
    return f"{_figure(abs(own.gap))} {unit}".strip()


def _total(own: Deviation, unit: str) -> str | None:
    """The gap summed over its time, if the attribute is a power or another rate."""
    amount = abs(own.gap) * own.duration
    if power := _POWER.fullmatch(unit):
        amount, place = amount / HOUR, _PREFIXES.index(power[1])
        while amount >= 1000 and place + 1 < len(_PREFIXES):
            amount, place = amount / 1000, place + 1
        return f"{_figure(amount)} {_PREFIXES[place]}Wh"
    if (rate := _RATE.fullmatch(unit)) and rate[1] not in ("m", "km", "mm", "ft", "1", "rad"):
        return f"{_figure(amount / _SECONDS[rate[2]])} {rate[1]}"
    if own.is_proportional and own.relative_gap and not unit:
        return f"{format_duration(abs(own.relative_gap) * own.duration)} of its output"
    return None


def _figure(value: float) -> str:
    """To two digits."""
    return f"{float(f'{value:.2g}'):,.12g}"
