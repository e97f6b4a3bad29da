"""How long each alarm stood: by a column of ends or of durations, or by its clear rows."""

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.cells import LabelColumn, read_numbers
from fourfold.inputs.files.columns import Column, TextColumn, has_text
from fourfold.inputs.files.times import UNITS, Times, guess_cell_type, read_times
from fourfold.inputs.logs.durations import read_duration
from fourfold.inputs.logs.states import alarms_of
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel

WITH_UNIT = r"^[\d.]+ ?(ms|s|min|h|d)$"


def until_end(starts: Times, ends: Times) -> Floats:
    finest = max(starts.per_unit, ends.per_unit)
    ticks = ends.ticks * (finest // ends.per_unit) - starts.ticks * (finest // starts.per_unit)
    both = starts.known & ends.known
    if both.any() and (ends.dated != starts.dated or np.mean(ticks[both] < 0) > 0.5):
        raise FourfoldError("these are not the times at which the alarms end.")
    return np.where(ends.known, np.where(ticks < 0, np.nan, ticks / finest), np.inf)


def as_stated(column: Column, unit: str | None, decimal: str | None) -> Floats:
    """Durations in seconds, or else in the log's own unit. An empty one has not ended."""
    if guess_cell_type(column) == "clock":
        times = read_times([column])
        lengths = times.seconds % 86400 if times.dated else times.seconds  # A workbook adds a day.
    elif isinstance(column, TextColumn) and has_text(column, WITH_UNIT):
        lengths = np.array([*map(read_duration, column.texts), np.nan])[column.codes]
    elif (numbers := read_numbers(column, (), decimal)) is None:
        raise FourfoldError("durations are numbers, or written like 00:01:30.")
    else:
        lengths = numbers * float(UNITS[unit or "s"])
    return np.where(np.isnan(lengths), np.inf, np.where(lengths < 0, np.nan, lengths))


def until_clear_row(
    times: Times, classes: LabelColumn, devices: LabelColumn | None, raising: Flags, clearing: Flags
) -> Floats | None:
    """None if most clears are worded so differently that they name no alarm that was raised."""
    labels, codes = classes.labels, classes.codes
    came, went = (np.bincount(codes[x], minlength=len(labels)) > 0 for x in (raising, clearing))
    ended = np.array(alarms_of(labels, (came + 2 * went).tolist()))[codes]
    if came[ended[clearing]].mean() < 0.5:
        return None
    rows = pl.DataFrame({"alarm": _alarms(ended, devices), "time": times.ticks})
    rows = rows.with_columns(raises=raising, row=pl.int_range(pl.len())).filter(raising | clearing)
    rows = rows.sort("alarm", "time", "raises")
    ticks = np.full(len(rows), -1, np.int64)
    alarms, moments, raises = (np.array(rows[x].to_numpy()) for x in ("alarm", "time", "raises"))
    _pair(alarms, moments, raises, ticks)
    lengths = np.full(len(codes), np.inf)
    lengths[rows["row"].to_numpy()] = np.where(ticks < 0, np.inf, ticks / times.per_unit)
    return lengths


def forget_unknown_ends(
    lengths: Floats, times: Times, classes: LabelColumn, devices: LabelColumn | None, raising: Flags
) -> None:
    """An alarm that is raised again must have cleared, though the log does not say when."""
    if (standing := raising & np.isinf(lengths)).any():
        rows = pl.DataFrame({"alarm": _alarms(classes.codes, devices), "time": times.ticks})
        rows = rows.with_columns(standing=standing).filter(raising)
        first = pl.when("standing").then("time").min().over("alarm")
        again = rows.select((first < pl.col("time").max().over("alarm")) & pl.col("standing"))
        lengths[np.flatnonzero(raising)[again.to_series().to_numpy()]] = np.nan


def _alarms(classes: Codes, sequences: LabelColumn | None) -> Counts:
    """A number for each class on each device."""
    return classes + (sequences.codes * np.int64(2**32) if sequences else np.int64(0))


@kernel
def _pair(alarms: Counts, ticks: Counts, raises: Flags, out: Counts) -> None:
    """At one time, a clear ends what stands. If nothing does, it ends the raise of that time."""
    waiting, spare = 0, -1
    for i in range(len(out)):
        if i and alarms[i] != alarms[i - 1]:
            waiting = i
        if not raises[i]:
            if waiting == i and not (i and _same_moment(alarms, ticks, i - 1, i)):
                spare = i
            for j in range(waiting, i):
                out[j] = ticks[i] - ticks[j]
            waiting = i + 1
        elif spare >= 0 and _same_moment(alarms, ticks, spare, i):
            out[i], waiting = 0, i + 1


@inner
def _same_moment(alarms: Counts, ticks: Counts, i: int, j: int) -> bool:
    return bool(alarms[i] == alarms[j] and ticks[i] == ticks[j])
