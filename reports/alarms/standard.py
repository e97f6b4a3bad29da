"""A console's figures beside the targets of ISA-18.2 and EEMUA 191, in words."""

from typing import NamedTuple

from fourfold.grammar.errors import pluralize
from fourfold.inputs.logs.durations import format_duration
from fourfold.miners.alarms.remedies import OFF_DELAY, ON_DELAY
from fourfold.ontology.kinds.alarms import Console, RemedyRecord
from fourfold.reports.marks import percent

DAYS_WANTED = 30
"""ISA-18.2 asks for at least so many days of data."""

_NO_UNIT, _NO_CLEARS = "needs the log's unit of time", "needs the times of clearing"


class Figure(NamedTuple):
    name: str
    value: str
    target: str
    met: bool | None
    """None if the log cannot give it, and then ``value`` says why; or if it has no fixed target."""
    known: bool = True


def figures(console: Console, period: float, bad_actors: int, has_clears: bool) -> list[Figure]:
    """A console's figures. The targets of rates are scaled from ten minutes to the period."""
    x, scale, each = console, period / 600, f"per {format_duration(period)}"
    rate, peak, flooded, stale = (
        x.mean_rate or 0,
        x.peak or 0,
        x.flood_share or 0,
        x.stale_peak or 0,
    )
    load = [
        Figure(
            "Mean rate", f"{_roughly(rate)} {each}", f"at most {2 * scale:.3g}", rate <= 2 * scale
        ),
        Figure("Peak rate", f"{peak:,} {each}", f"at most {10 * scale:.3g}", peak <= 10 * scale),
        Figure(
            "Time in flood",
            f"{fine_percent(flooded)}, in {pluralize(x.floods, 'flood')}" if x.floods else "none",
            "under 1%",
            flooded < 0.01,
        ),
        _none_wanted("Chattering", x.chattering, x.count),
    ]
    clearing = [
        _none_wanted("Fleeting", x.fleeting, x.count),
        Figure("Stale", f"{stale:,} on the worst day", "under 5", stale < 5),
    ]
    if x.periods is None:
        load = [_lacking(y, _NO_UNIT) for y in load]
    if x.periods is None or not has_clears:
        clearing = [_lacking(y, _NO_UNIT if has_clears else _NO_CLEARS) for y in clearing]
    share = x.bad_actor_share
    return [
        *load[:3],
        Figure(
            f"Top {bad_actors} alarms", f"{percent(share)} of raises", "at most 5%", share <= 0.05
        ),
        load[3],
        *clearing,
        Figure(
            "Duplicates",
            pluralize(x.duplicates, "alarm") if x.duplicates else "none",
            "none",
            not x.duplicates,
        ),
        _priorities(x),
    ]


def days(console: Console, period: float) -> float:
    return (console.periods or 0) * period / 86_400


def fine_percent(share: float) -> str:
    """A share with a decimal where it is small, as the target is 1%."""
    return f"{100 * share:.2g}%" if 0.0001 <= share < 0.095 else percent(share)


def action(remedy: RemedyRecord, alarm: str, cause: str, has_clears: bool) -> str:
    delay = format_duration(remedy.delay)
    if remedy.change in (ON_DELAY, OFF_DELAY):
        return f"Give {alarm} an {remedy.change} of {delay}"
    return f"Suppress {alarm} " + (
        f"while {cause} stands" if has_clears else f"for {delay} after {cause}"
    )


def price(remedy: RemedyRecord) -> str:
    delay = format_duration(remedy.delay)
    prices = {ON_DELAY: f"heard {delay} later", OFF_DELAY: f"heard as soon; clears {delay} later"}
    return prices.get(remedy.change, "only the cause is heard")


def _roughly(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.2g}" if number >= 0.01 else "<0.01"


def _lacking(figure: Figure, why: str) -> Figure:
    return figure._replace(value=why, met=None, known=False)


def _none_wanted(name: str, raises: int | None, whole: int) -> Figure:
    value = "a few raises" if raises is None else f"{percent(raises / whole)} of raises"
    return Figure(name, value if raises != 0 else "none", "none", raises == 0)


def _priorities(console: Console) -> Figure:
    """Numbers do not say which end is high, so only words are held against the target."""
    own = console.priorities
    shares = ", ".join(f"{x.label}: {percent(x.raises / console.count)}" for x in own)
    figure = Figure("Priorities", shares, "low 80%, medium 15%, high 5%", None)
    if not own:
        return _lacking(figure, "needs a column of priorities")
    levels = [(x.label.casefold()[:3], x.raises / console.count) for x in own]
    named = {x: sum(z for y, z in levels if y == x) for x, _ in levels}  # Highest is high too.
    if not named.keys() <= {"low", "med", "hig"}:
        return figure
    return figure._replace(met=named.get("low", 0) >= 0.7 and named.get("hig", 0) <= 0.1)
