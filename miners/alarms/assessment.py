"""The figures of an alarm system, for each alarm and each console."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.logs.log import Log
from fourfold.miners.alarms.causes import CauseFinder
from fourfold.miners.alarms.floods import Load, list_floods
from fourfold.miners.alarms.raises import Raises, micro, raises_of
from fourfold.miners.alarms.remedies import Remedy, remedies
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.miners.bursts.profile import bursts
from fourfold.miners.chance.tracks import NEVER, Tracks
from fourfold.runtime.arrays import Counts, Flags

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


def assess(log: Log, settings: AlarmSettings, threads: int | None = None) -> Assessment:
    """A log's assessment. A sequence is a device, whose alarms chatter and clear on their own."""
    tracks, timed = Tracks(log), log.in_seconds and len(log) > 0
    (raises, names), causes = raises_of(log), CauseFinder(tracks)
    window = log.to_ticks(settings.duplicate_within) if timed else 0
    duplicates = [
        next(causes.before(x, window, settings.duplicate_share), None)
        for x in range(len(log.classes))
    ]
    flags = _nuisances(tracks, raises, settings) if timed else {}
    events = pl.DataFrame({"console": raises.console, "code": log.codes} | flags)
    tallies = events.group_by("console", "code").agg(pl.col(*flags or ["^$"]).sum(), count=pl.len())
    tallies = tallies.cast(pl.Int64)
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
    if not timed:
        return found
    load = Load.of(raises, settings)
    floods, members = list_floods(load, raises, log.codes)
    rows = np.split(tracks.order, np.cumsum(log.counts))[:-1]
    by_class = [Raises(*(x[own] for x in raises)) for own in rows]
    return replace(
        found,
        consoles=_with_load(found.consoles, load, floods, raises, flags.get("stale")),
        load=load,
        floods=floods,
        flood_members=members,
        remedies=remedies(tracks, by_class, load, causes, settings),
    )


def _nuisances(tracks: Tracks, raises: Raises, settings: AlarmSettings) -> dict[str, Flags]:
    log, order = tracks.log, tracks.order
    alarms = (log.codes * len(log.sequences) + log.sequence)[order]
    chattering = np.empty(len(log), np.bool_)
    chattering[order] = bursts(
        raises.starts[order], alarms, settings.chatter_count, micro(settings.chatter_within)
    )[0]
    if log.details.durations is None:
        return {"chattering": chattering}
    return {
        "chattering": chattering,
        "fleeting": log.details.durations <= settings.fleeting_within,
        "stale": _known_stops(raises) - raises.starts > micro(settings.stale_after),
    }


def _priorities(log: Log, raises: Raises) -> pl.DataFrame:
    column = log.details.columns.get(log.details.priority or "")
    column = column or LabelColumn([], np.zeros(0, np.int64))
    rows = pl.DataFrame({"console": raises.console[: len(column.codes)], "code": column.codes})
    counts = rows.filter(pl.col("code") >= 0).group_by("console", "code").agg(raises=pl.len())
    labels = pl.Series(column.labels, dtype=pl.String)
    return counts.with_columns(priority=labels.gather(counts["code"]))


def _known_stops(raises: Raises) -> Counts:
    """A raise that never clears stands until the log's last raise or clear."""
    return raises.stops.clip(
        max=raises.stops[raises.stops < NEVER].max(initial=raises.starts.max())
    )


def _with_nulls(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.lit(None, pl.Int64).alias(x) for x in NUISANCES if x not in frame)


def _with_load(
    consoles: pl.DataFrame, load: Load, floods: pl.DataFrame, raises: Raises, stale: Flags | None
) -> pl.DataFrame:
    """The consoles with their figures over time. All have the periods that the whole log spans."""
    peaks = load.frame.group_by("console").agg(peak=pl.col("raises").max())
    flooding = floods.group_by("console").agg(
        floods=pl.len().cast(pl.Int64),
        flooded_periods=(pl.col("end") - pl.col("start")).sum(),
        flooded=pl.col("alarms").sum(),
    )
    joined = consoles.join(peaks, on="console").join(flooding, on="console", how="left")
    joined = joined.sort("console").with_columns(
        pl.col("floods", "flooded_periods", "flooded").fill_null(0),
        periods=pl.lit(int(np.ptp(load.frame["period"].to_numpy())) + 1, pl.Int64),
    )
    if stale is None:
        return joined
    own, day = raises._replace(stops=_known_stops(raises)).take(stale), micro(86_400)
    first, last = (own.starts + micro(load.settings.stale_after)) // day, own.stops // day
    most = [
        _most_at_once(first[own.console == x], last[own.console == x]) for x in joined["console"]
    ]
    return joined.with_columns(stale_peak=pl.Series(most, dtype=pl.Int64))


def _most_at_once(first: Counts, last: Counts) -> int:
    """The most of some ranges of days that hold one same day."""
    ended = np.searchsorted(np.sort(last), np.sort(first))
    return int((np.arange(1, len(first) + 1) - ended).max(initial=0))
