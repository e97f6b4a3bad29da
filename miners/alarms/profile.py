"""A log's profile: its chattering, its floods and its periodic classes, at the default thresholds.

A flood is counted here in a sliding window on each sequence, so that it needs no clock or console.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.moments import MICROSECONDS
from fourfold.inputs.logs.log import Log
from fourfold.miners.alarms.raises import micro
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.miners.chance.periods import timers
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.runtime.arrays import Counts, Flags
from fourfold.runtime.jit import kernel

_PATHWAYS = 5
"""As many as fit on a first screen."""


class LogProfile(NamedTuple):
    """All but the periods is None for a log whose unit of time is not known."""

    periods: dict[str, float]
    """The periodic classes, each with its period."""
    chattering: Counts | None = None
    """By class, how many of its events are chattering."""
    floods: int | None = None
    flooded: int | None = None
    """How many events are in floods."""
    course: pl.DataFrame | None = None
    """For a log of cases, what ``pathways`` gives."""


def profile(log: Log) -> LogProfile:
    course = pathways(log) if is_log_of_cases(log) else None
    if not log.in_seconds:
        return LogProfile(timers(log), course=course)
    usual = AlarmSettings()
    chatter = np.bincount(log.codes[chattering(log, usual)], minlength=len(log.classes))
    flooded, floods = _bursts(
        log.derived(ClassStreams).events, usual.flood_above + 1, log.to_ticks(usual.period)
    )
    return LogProfile(timers(log), chatter, floods, int(flooded.sum()), course)


def pathways(log: Log) -> pl.DataFrame:
    """The steps of all cases as ``pathway`` 0, and of the commonest pathways, in their usual order.

    A pathway is the cases that have the same classes. Each step has the number of its ``cases``,
    and the quartiles of their ``ages`` when it first comes.
    """
    ages = (log.ticks - log.derived(ClassStreams).begins[log.sequence]) / log.per_unit
    steps = pl.DataFrame({"case": log.sequence, "code": log.codes, "age": ages})
    steps = steps.unique(["case", "code"], keep="first")
    common = steps.group_by("case").agg(pl.col("code").sort()).group_by("code").agg("case")
    common = common.sort(pl.col("case").list.len(), pl.col("case").list.min(), descending=True)
    common = common.head(_PATHWAYS).with_row_index("pathway", 1).drop("code").explode("case")
    parts = steps.with_columns(pathway=pl.lit(0, pl.UInt32)), steps.join(common, on="case")
    quartiles = (pl.col("age").quantile(x, "linear") for x in (0.25, 0.5, 0.75))
    found = pl.concat(parts).group_by("pathway", "code")
    return found.agg(cases=pl.len(), ages=pl.concat_list(quartiles)).sort(
        "pathway", pl.col("ages").list.get(1), pl.col("ages").list.sum(), "code"
    )


def chattering(log: Log, settings: AlarmSettings) -> Flags:
    """Which events are among ``chatter_count`` of their class within ``chatter_within``."""
    streams, found = log.derived(ClassStreams), np.empty(len(log), np.bool_)
    span = log.to_ticks(Fraction(micro(settings.chatter_within), MICROSECONDS))
    for code in range(len(log.classes)):
        found[streams.rows_of(code)] = _bursts(streams[code], settings.chatter_count, span)[0]
    return found


def _bursts(events: EventStream, least: int, span: int) -> tuple[Flags, int]:
    """Which events are among ``least`` of one sequence within a span, and in how many bursts."""
    out = np.zeros(len(events), np.bool_)
    return out, _mark_bursts(events.ticks, events.sequence, least - 1, span, out)


@kernel
def _mark_bursts(ticks: Counts, groups: Counts, others: int, span: int, out: Flags) -> int:
    count = marked = 0
    for i in range(len(out) - others):
        if ticks[i + others] - ticks[i] <= span and groups[i + others] == groups[i]:
            count += i >= marked
            for k in range(max(i, marked), i + others + 1):
                out[k] = True
            marked = i + others + 1
    return count
