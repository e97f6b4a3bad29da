"""An assessment arranged for the templates, with the geometry of its pictures."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import accumulate
from math import ceil, log10
from typing import NamedTuple

from fourfold.inputs.logs.durations import format_duration
from fourfold.ontology.kinds.alarms import AlarmAnswer, AlarmTally, Console, RemedyRecord
from fourfold.ontology.records import DataSet, Report
from fourfold.reports import layout
from fourfold.reports.alarms import standard
from fourfold.reports.alarms.standard import DAYS_WANTED, days, fine_percent, price, silences

__all__ = ["DAYS_WANTED", "days", "fine_percent", "price", "silences"]

_PARETO = 15
"""The standard's ten bad actors, and enough further alarms to show how the counts fall off."""


class Column(NamedTuple):
    """One spell in the picture of the load. Heights are shares of the picture's."""

    place: int
    mean: float
    peak: float
    flooded: bool
    words: str


class LoadChart(NamedTuple):
    columns: list[Column]
    levels: list[tuple[str, float]]
    flood_level: float
    spell: str
    ends: tuple[str, str]


def figures(question: AlarmAnswer, console: Console) -> list[standard.Figure]:
    return standard.figures(console, question, question.has_clears)


def action(question: AlarmAnswer, remedy: RemedyRecord, data: DataSet) -> str:
    alarm, cause = (
        layout.event(x.name, data) if x else "" for x in (remedy.event_class, remedy.cause)
    )
    return standard.action(remedy, alarm, cause, question.has_clears)


def assessed(report: Report) -> list[AlarmAnswer]:
    return [
        x for x in report.answers if isinstance(x, AlarmAnswer) and x.consoles and not x.of_cases
    ]


def side_by_side(reports: Sequence[Report]) -> list[tuple[int, AlarmAnswer, Console]]:
    """Each console of each site's first assessment, with the position of the site."""
    firsts = ((i, x) for i, report in enumerate(reports) for x in assessed(report)[:1])
    return [(i, x, console) for i, x in firsts for console in x.consoles]


def thresholds(question: AlarmAnswer) -> tuple[float, ...]:
    """What two assessments must share for their figures to mean the same."""
    x = question
    return (
        *(x.period, x.flood_above, x.flood_below, x.chatter_count, x.chatter_within),
        *(x.fleeting_within, x.stale_after, x.bad_actors),
    )


def pareto(question: AlarmAnswer) -> list[tuple[AlarmTally, int]]:
    """The most frequent alarms, each with the raises of it and all above."""
    top = question.tallies.rows[:_PARETO]
    return list(zip(top, accumulate(x.count for x in top), strict=True))


def load_chart(question: AlarmAnswer, console: Console) -> LoadChart:
    """The scale is logarithmic, since a peak may be a thousand times the mean."""
    top = max(2, ceil(log10(max(console.peak or 1, question.flood_above) + 1)))

    def height(rate: float) -> float:
        return max(0.01, (log10(max(rate, 0.1)) + 1) / (top + 1))

    length = max(x.periods for x in console.spells) * question.period
    whole = (console.periods or 0) * question.period
    ends = "start", format_duration(whole)
    if console.begins:
        ends = f"{console.begins:%Y-%m-%d}", f"{console.begins + timedelta(seconds=whole):%Y-%m-%d}"
    columns = [
        Column(
            x.rank - 1,
            height(x.raises / x.periods),
            height(x.peak),
            x.flood_share > 0,
            f"{x.raises:,} raises, peak {x.peak:,}, {fine_percent(x.flood_share)} in flood",
        )
        for x in console.spells
    ]
    levels = [(f"{10**k:,}", height(10**k)) for k in range(top + 1)]
    return LoadChart(columns, levels, height(question.flood_above), format_duration(length), ends)
