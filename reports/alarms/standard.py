"""A console's figures beside the targets of ISA-18.2 and EEMUA 191, in words."""

from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import NEARLY_AS_GOOD
from fourfold.grammar.errors import pluralize
from fourfold.grammar.frequencies import percent
from fourfold.inputs.logs.durations import format_duration
from fourfold.inputs.logs.priorities import bands
from fourfold.miners.alarms.remedies import OFF_DELAY, ON_DELAY
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.ontology.kinds.alarms import AlarmAnswer, Console, RemedyRecord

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


def figures(console: Console, asked: AlarmSettings | AlarmAnswer, has_clears: bool) -> list[Figure]:
    """A console's figures. The targets of rates are scaled from ten minutes to the period."""
    x, scale, each = console, asked.period / 600, f"per {format_duration(asked.period)}"
    busy = x.busy_share or 0
    rate, peak, flooded, stale = (
        x.mean_rate or 0,
        x.peak or 0,
        x.flood_share or 0,
        x.stale_peak or 0,
    )
    load = [
        Figure(
            "Mean rate",
            f"{_roughly(rate)} {each}",
            f"about {scale:.3g}, at most {2 * scale:.3g}",
            rate <= 2 * scale,
        ),
        Figure(f"Periods over {asked.flood_above}", fine_percent(busy), "under 1%", busy < 0.01),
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
        Figure("Stale", f"{pluralize(stale, 'alarm')} on the worst day", "under 5", stale < 5),
    ]
    if x.busy_share is None:
        load[1] = _lacking(load[1], "not in this report")
    if x.periods is None:
        load = [_lacking(y, _NO_UNIT) for y in load]
    if x.periods is None or not has_clears:
        clearing = [_lacking(y, _NO_UNIT if has_clears else _NO_CLEARS) for y in clearing]
    share = x.bad_actor_share
    return [
        *load[:4],
        Figure(
            f"Top {asked.bad_actors} alarms",
            f"{percent(share)} of raises",
            "at most 5%",
            share <= 0.05,
        ),
        load[4],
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


def silences(remedy: RemedyRecord) -> bool:
    """Whether next to nothing is left of the alarm. An off-delay keeps each first raise."""
    is_gone = remedy.heard_share is not None and 1 - remedy.heard_share >= NEARLY_AS_GOOD
    return is_gone and remedy.change != OFF_DELAY


def action(remedy: RemedyRecord, alarm: str, cause: str, has_clears: bool) -> str:
    """The change in words. One that silences the alarm says so first."""
    delay, name = format_duration(remedy.delay), "it" if silences(remedy) else alarm
    if remedy.change in (ON_DELAY, OFF_DELAY):
        words = f"give {name} an {remedy.change} of {delay}"
    else:
        words = f"suppress {name} "
        words += f"while {cause} stands" if has_clears else f"for {delay} after {cause}"
    if silences(remedy):
        return f"{'All but silences' if remedy.heard_share else 'Silences'} {alarm}: {words}"
    return words[0].upper() + words[1:]


def price(remedy: RemedyRecord) -> str:
    delay, share = format_duration(remedy.delay), remedy.heard_share
    if remedy.change == OFF_DELAY:
        return f"heard as soon; clears {delay} later"
    if remedy.change == ON_DELAY and share is not None:
        lost = f"{percent(1 - share)} of its raises are never heard, and the rest {delay} later"
        return lost if share else "it is never heard again"
    if remedy.change == ON_DELAY:
        return f"heard {delay} later"
    masked = f"; masked {percent(x)} of the time" if (x := remedy.masked_share) else ""
    return f"only the cause is heard{masked}"


def _roughly(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.2g}" if number >= 0.01 else "<0.01"


def _lacking(figure: Figure, why: str) -> Figure:
    return figure._replace(value=why, met=None, known=False)


def _none_wanted(name: str, raises: int | None, whole: int) -> Figure:
    value = "a few raises" if raises is None else f"{percent(raises / whole)} of raises"
    return Figure(name, value if raises != 0 else "none", "none", raises == 0)


def _priorities(console: Console) -> Figure:
    own = console.priorities
    shares = ", ".join(f"{x.label}: {percent(x.raises / console.count)}" for x in own)
    figure = Figure("Priorities", shares, "low 80%, medium 15%, high 5%", None)
    if not own:
        return _lacking(figure, "needs a column of priorities")
    raises = [x.raises for x in own]
    levels = bands([x.label for x in own], raises)
    low, _, high = np.bincount(levels, raises, 3) / sum(raises)
    if len(own) > 1 and not own[0].label.casefold().startswith("low"):
        names = (x.label for x, band in zip(own, levels, strict=True) if not band)
        shares += f" (low is {', '.join(names) or 'none'})"
    return figure._replace(value=shares, met=bool(low >= 0.7 and high <= 0.1) and len(own) > 1)
