"""How long each alarm stood, from a column of ends or from clear rows."""

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.stacking import locate_errors
from fourfold.inputs.logs.part import CLEARS, LogPart
from fourfold.inputs.logs.states import alarm_stem, clears_alarm
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel


def durations(part: LogPart, kept: Flags, end: str | None) -> Floats | None:
    """By row, the time until it cleared: infinite if it still stands, or NaN if unknown."""
    if not part.classes or part.settings.thresholds:
        return None
    for reason, fit in part.usable.items():
        kept = kept if reason == CLEARS else kept & fit
    raising = kept & part.usable.get(CLEARS, True)
    if end:
        lengths = _until_end(part, end)
    elif (clearing := kept & _clear_rows(part)).any():
        lengths = _until_clear_row(part, raising, clearing)
    else:
        return None
    # An alarm that is raised again must have cleared, though the log does not say when.
    if (standing := raising & np.isinf(lengths)).any():
        rows = pl.DataFrame({"alarm": _alarms(part, part.classes.codes), "time": part.times.ticks})
        rows = rows.with_columns(standing=standing).filter(raising)
        first = pl.when("standing").then("time").min().over("alarm")
        again = rows.select((first < pl.col("time").max().over("alarm")) & pl.col("standing"))
        lengths[np.flatnonzero(raising)[again.to_series().to_numpy()]] = np.nan
    return lengths


def _alarms(part: LogPart, classes: Codes) -> Counts:
    """A number for each class on each device."""
    return classes + (part.sequences.codes * np.int64(2**32) if part.sequences else np.int64(0))


def _until_end(part: LogPart, end: str) -> Floats:
    starts, ends = part.times, part.times_in([end])
    finest = max(starts.per_unit, ends.per_unit)
    ticks = ends.ticks * (finest // ends.per_unit) - starts.ticks * (finest // starts.per_unit)
    with locate_errors(part.sheets, [end]):
        both = starts.known & ends.known
        if both.any() and (ends.dated != starts.dated or np.mean(ticks[both] < 0) > 0.5):
            raise FourfoldError("these are not the times at which the alarms end.")
    return np.where(ends.known, np.where(ticks < 0, np.nan, ticks / finest), np.inf)


def _clear_rows(part: LogPart) -> Flags:
    if CLEARS not in part.usable or not part.classes:
        return np.zeros(len(part.sheet), np.bool_)
    own, ending = part.settings, ~part.usable[CLEARS]
    states = part.labels(own.state) if own.state else part.classes
    clears = list(map(clears_alarm, states.labels))
    if own.state and len(clears) == 2 and not any(clears):  # Two states that the user has named.
        clears = [
            folded(x) not in ("start", "schedule") and "ack" not in folded(x) for x in states.labels
        ]
    rows: Flags = ending & np.array([*clears, False])[states.codes]
    return rows


def _until_clear_row(part: LogPart, raising: Flags, clearing: Flags) -> Floats:
    assert part.classes
    labels, codes = part.classes.labels, part.classes.codes
    raised = np.flatnonzero(np.bincount(codes[raising], minlength=len(labels))).tolist()
    by_stem, own = {alarm_stem(labels[x]): x for x in raised}, set(raised)
    ended = [i if i in own else by_stem.get(alarm_stem(x), i) for i, x in enumerate(labels)]
    rows = pl.DataFrame({"alarm": _alarms(part, np.array(ended)[codes]), "time": part.times.ticks})
    rows = rows.with_columns(raises=raising, row=pl.int_range(pl.len())).filter(raising | clearing)
    rows = rows.sort("alarm", "time", "raises")
    ticks = np.full(len(rows), -1, np.int64)
    alarms, times, raises = (np.array(rows[x].to_numpy()) for x in ("alarm", "time", "raises"))
    _pair(alarms, times, raises, ticks)
    lengths = np.full(len(codes), np.inf)
    lengths[rows["row"].to_numpy()] = np.where(ticks < 0, np.inf, ticks / part.times.per_unit)
    return lengths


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
