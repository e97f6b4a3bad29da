"""The performance metrics of an alarm system (ISA-18.2), for each alarm and each console."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fourfold.grammar.moments import DAY
from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.logs.log import Log
from fourfold.miners.alarms.causes import CauseFinder
from fourfold.miners.alarms.floods import Load, list_floods
from fourfold.miners.alarms.profile import chattering
from fourfold.miners.alarms.raises import Raises, micro, raises_of
from fourfold.miners.alarms.remedies import Remedy, remedies
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.miners.chance.streams import INFINITE, ClassStreams
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Counts, Flags

NUISANCES = ("chattering", "fleeting", "stale")


@dataclass(frozen=True, eq=False)
class Assessment:
    """A figure that the log cannot give is null, and without a unit of time there is no load."""

    alarms: pl.DataFrame
    """By class: ``count``, the nuisances, and the class that it is a ``duplicate_of``."""
    consoles: pl.DataFrame
    priorities: pl.DataFrame
    """The raises by console and priority."""
    load: Load | None = None
    floods: pl.DataFrame = field(default_factory=pl.DataFrame)
    flood_members: pl.DataFrame = field(default_factory=pl.DataFrame)
    remedies: list[Remedy] = field(default_factory=list)
    of_cases: bool = False
    """Whether the log is one of cases, whose events are no alarms to be suppressed."""


def assess(log: Log, settings: AlarmSettings) -> Assessment:
    """A log's assessment. A sequence is a device, whose alarms chatter and clear on their own."""
    streams, timed = log.derived(ClassStreams), log.in_seconds and len(log) > 0
    (raises, names), causes = raises_of(log), CauseFinder(streams)
    window = log.to_ticks(settings.duplicate_within) if timed else 0
    duplicates = progress.each(
        "Looking for duplicates",
        lambda x: next(causes.before(x, window, settings.duplicate_share), None),
        range(len(log.classes)),
    )
    flags = _nuisances(log, raises, settings) if timed else {}
    tallies = _tallies(raises.console, log.codes, flags)
    alarms = pl.DataFrame(
        {"code": range(len(log.classes)), "duplicate_of": duplicates},
        {"code": pl.Int64, "duplicate_of": pl.Int64},
    )
    consoles = (
        tallies.join(alarms, on="code")
        .group_by("console")
        .agg(
            pl.col(*flags or ["^$"]).sum(),
            raises=pl.col("count").sum(),
            bad_actors=pl.col("count").top_k(settings.bad_actors).sum(),
            duplicates=pl.col("duplicate_of").count().cast(pl.Int64),
        )
        .sort("console")
    )
    consoles = consoles.with_columns(name=pl.Series(names, dtype=pl.String)[: len(consoles)])
    sums = tallies.drop("console").group_by("code").sum()
    alarms = alarms.join(sums, on="code", how="left").sort("code")
    found = Assessment(_with_nulls(alarms), _with_nulls(consoles), _priorities(log, raises))
    found = replace(found, of_cases=is_log_of_cases(log))
    if not timed:
        return found
    load = Load.of(raises, settings)
    floods, members = list_floods(load, raises, log.codes)
    consoles = _with_load(found.consoles, load, floods)
    if "stale" in flags:
        worst = _stale_peaks(raises, log.codes, flags["stale"], settings)
        consoles = consoles.join(worst, on="console", how="left", maintain_order="left")
        consoles = consoles.with_columns(pl.col("stale_peak").fill_null(0))
    return replace(
        found,
        consoles=consoles,
        load=load,
        floods=floods,
        flood_members=members,
        remedies=[] if found.of_cases else remedies(streams, raises, load, causes, settings),
    )


def _tallies(consoles: Counts, codes: Codes, flags: dict[str, Flags]) -> pl.DataFrame:
    """By console and code, where any occur: the ``count`` of rows, and of those with each flag."""
    width = int(codes.max(initial=0)) + 1
    cells = consoles * width + codes if consoles.any() else codes
    counts = np.bincount(cells)
    used = np.flatnonzero(counts)
    sums = {name: np.bincount(cells[x], minlength=len(counts))[used] for name, x in flags.items()}
    return pl.DataFrame(
        {"console": used // width, "code": used % width, **sums, "count": counts[used]}
    )


def _nuisances(log: Log, raises: Raises, settings: AlarmSettings) -> dict[str, Flags]:
    """Which raises are of each kind of nuisance alarm that the log can show."""
    found = {"chattering": chattering(log, settings)}
    if log.details.durations is not None:
        standing = raises.stops.clip(max=_end(raises)) - raises.starts
        found["fleeting"] = log.details.durations <= settings.fleeting_within
        found["stale"] = standing > micro(settings.stale_after)
    return found


def _priorities(log: Log, raises: Raises) -> pl.DataFrame:
    column = log.details.columns.get(log.details.priority or "")
    column = column or LabelColumn([], np.zeros(0, np.int64))
    counts = _tallies(raises.console[: len(column.codes)], column.codes + 1, {}).filter(
        pl.col("code") > 0
    )
    labels = pl.Series(column.labels, dtype=pl.String)
    return counts.select("console", raises="count", priority=labels.gather(counts["code"] - 1))


def _end(raises: Raises) -> int:
    """The log's last raise or clear. A raise that never clears stands until then."""
    return int(raises.stops.max(initial=raises.starts.max(), where=raises.stops < INFINITE))


def _with_nulls(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.lit(None, pl.Int64).alias(x) for x in NUISANCES if x not in frame)


def _with_load(consoles: pl.DataFrame, load: Load, floods: pl.DataFrame) -> pl.DataFrame:
    """The consoles with their figures over time. All have the periods that the whole log spans."""
    peaks = load.frame.group_by("console").agg(
        peak=pl.col("raises").max(), busy=(pl.col("raises") > load.settings.flood_above).sum()
    )
    flooding = floods.group_by("console").agg(
        floods=pl.len().cast(pl.Int64),
        flooded_periods=(pl.col("end") - pl.col("start")).sum(),
        flooded=pl.col("alarms").sum(),
    )
    joined = consoles.join(peaks, on="console").join(flooding, on="console", how="left")
    return joined.sort("console").with_columns(
        pl.col("floods", "flooded_periods", "flooded").fill_null(0),
        periods=pl.lit(int(np.ptp(load.frame["period"].to_numpy())) + 1, pl.Int64),
    )


def _stale_peaks(
    raises: Raises, codes: Counts, stale: Flags, settings: AlarmSettings
) -> pl.DataFrame:
    """By console, the most alarms that were stale on one day. Each counts once for a device."""
    own, day, alarm = raises.take(stale), micro(DAY), ("console", "device", "code")
    spells = pl.DataFrame(
        {
            **dict(zip(alarm, (own.console, own.sequence, codes[stale]), strict=True)),
            "first": (own.starts + micro(settings.stale_after)) // day,
            "after": own.stops.clip(max=_end(raises)) // day + 1,
        }
    )
    counted = pl.col("after").cum_max().shift().over(alarm)
    spells = spells.with_columns(first=pl.max_horizontal("first", counted))
    changes = spells.filter(pl.col("first") < pl.col("after")).unpivot(
        ["first", "after"], index="console"
    )
    standing = (2 * (pl.col("variable") == "first").cast(pl.Int64) - 1).cum_sum()
    return changes.sort("value", "variable").group_by("console").agg(stale_peak=standing.max())
