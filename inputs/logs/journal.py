"""The life cycle of alarms, as the order of their rows shows it, whatever its states are called."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.conventions import MOSTLY
from fourfold.inputs.files.cells import LabelColumn, joined_names, read_names
from fourfold.inputs.files.columns import as_texts, gather, respelt
from fourfold.inputs.files.profiles import Profile, rough_times
from fourfold.inputs.logs import messages
from fourfold.inputs.logs.states import CLEARED, IGNORED, RAISED, alarms_of, by_words, is_condition
from fourfold.runtime.arrays import Codes, distinct_rows

_ROWS = 20_000
"""The first rows, which stand for a journal. They hold hundreds of cycles."""

Names = tuple[str, ...]


class Runs(NamedTuple):
    """The runs test of Wald and Wolfowitz, within each alarm: does a state follow itself?"""

    ratio: float = 1
    """How often it does, over how often it would in a random order."""
    z: float = 0
    rows: int = 0
    """Those of the alarms that have several states. Only these are tested."""

    def alternates(self, least_z: float = 3) -> bool:
        return self.ratio < 0.5 and self.z > least_z


class Journal:
    """The first rows of a log in order of time. Any columns can be tried as alarm and as state."""

    def __init__(self, profiles: Mapping[str, Profile], time: Names, form: str | None) -> None:
        self._profiles, self._labels = profiles, cache(self._read)
        self.runs, self._alarms = cache(self._runs), cache(self._by_alarm)
        times = rough_times([profiles[x].column for x in time], _ROWS, form)
        ticks = times.ticks if times else np.arange(min(_ROWS, len(profiles[time[0]].column)))
        rows = np.flatnonzero(times.known) if times else ticks
        rows = rows[:: -1 if np.sign(np.diff(ticks[rows])).sum() < 0 else 1]
        self._rows = rows[np.argsort(ticks[rows], kind="stable")]
        self._ticks, self._exact = ticks[self._rows], bool(times and not times.coarseness)

    def _read(self, name: str) -> LabelColumn:
        cells = as_texts(gather(self._profiles[name].column, self._rows))
        is_free = messages.is_free_text(cells)
        return read_names(respelt(cells, messages.templates(cells)) if is_free else cells)

    def _by_alarm(self, alarm: Names) -> tuple[Codes, Codes]:
        codes = distinct_rows(np.column_stack([self._labels(x).codes for x in alarm]))[1]
        return codes, np.argsort(codes, kind="stable")

    def _ordered(self, alarms: Codes, order: Codes, states: Codes) -> list[Codes]:
        """Alarms, states and times by alarm. A row that was exported twice is there once."""
        rows = [x[order] for x in (alarms, states, self._ticks)]
        again = np.all([np.diff(x, prepend=-2) == 0 for x in rows], axis=0) & self._exact
        return [x[~again] for x in rows]

    def _runs(self, alarm: Names, state: Names) -> Runs:
        labels = joined_names(list(map(self._labels, state)))
        alarms, states, _ = self._ordered(*self._alarms(alarm), labels.codes + 1)
        if not len(alarms):
            return Runs()
        size, width = np.bincount(alarms), len(labels.labels) + 1
        counts = np.bincount(alarms * width + states, minlength=len(size) * width)
        mixed = (counts := counts.reshape(-1, width)).max(axis=1) < size
        expected = ((counts * (counts - 1)).sum(axis=1) / size)[mixed].sum()
        repeats = np.sum((np.diff(alarms) == 0) & (np.diff(states) == 0) & mixed[alarms[1:]])
        if not expected or 3 * (rows := int(size[mixed].sum())) < len(alarms):
            return Runs()
        return Runs(repeats / expected, (expected - repeats) / np.sqrt(expected), rows)

    def rows(self, alarm: Names, state: Names) -> pl.DataFrame:
        """The ``alarm``, ``state`` and ``time`` of the rows that name one, by alarm and time."""
        states, texts = joined_names(list(map(self._labels, state))), self._labels(alarm[0])
        masks = np.zeros(len(texts.labels) + 1, np.int64)
        np.bitwise_or.at(masks, texts.codes, 1 << (states.codes.astype(np.int64) + 1) % 63)
        own = np.array([*alarms_of(texts.labels, masks.tolist()), -1])[texts.codes]
        keys = [own, *(self._labels(x).codes for x in alarm[1:])]
        codes = distinct_rows(np.column_stack(keys))[1]
        order = np.argsort(codes, kind="stable")
        alarms, which, ticks = self._ordered(codes, order[own[order] >= 0], states.codes)
        words = pl.Series([*states.labels, ""]).gather(which)
        return pl.DataFrame({"alarm": alarms, "state": words, "time": ticks})


def inferred(
    states: Sequence[str], listed: Mapping[str, str], rows: pl.DataFrame | None
) -> dict[str, str]:
    """The meanings that are ``listed``, then those that the rows show, then those of the words."""
    known = by_words(states) | dict(listed)
    raised = [x for x in states if known.get(x) == RAISED]
    if rows is not None:
        if RAISED not in listed.values() and (opening := _opening_state(rows)) is not None:
            if known.setdefault(opening, RAISED) != RAISED:
                return {}  # The words say one thing, and the rows another.
            raised = [opening, *filter(is_condition, raised)]
        known |= _steps(rows, raised, known) if raised else {}
    unknown = [x for x in states if x not in known]
    is_sole = not raised and len(unknown) == 1 and CLEARED in known.values()
    return known | dict.fromkeys(unknown * is_sole, RAISED)


def _opening_state(rows: pl.DataFrame) -> str | None:
    """The state that raises, if the rows leave no doubt.

    An alarm is normal for most of the time, so its first row is mostly a raise, and it mostly
    waits for one. Both must hold, and one of them clearly.
    """
    wait = pl.col("time").diff().over("alarm")
    rows = rows.filter(pl.col("state").n_unique().over("alarm") > 1).with_columns(wait=wait)
    rows = rows.with_columns(idle=(pl.col("wait") / pl.sum("wait").over("alarm")).fill_nan(0))
    found = rows.group_by("state").agg(pl.col("wait").null_count(), pl.sum("idle"))
    alarms = rows["alarm"].n_unique()
    for state, first, idle in found.rows():
        idle, is_usual = idle / alarms, first > max(1, alarms / 2)
        if is_usual and idle > 0.5 and max(idle, first / (alarms + 1)) >= MOSTLY:
            return str(state)
    return None


def _steps(rows: pl.DataFrame, raised: list[str], known: Mapping[str, str]) -> dict[str, str]:
    """The meanings of the states that come once after most raises.

    The clear is the one that is always there before the next raise, or the last of several. If
    those come in any order, the rows do not tell them apart.
    """
    state, cycle = pl.col("state"), pl.col("cycle")
    clears = [x for x in known if known[x] == CLEARED]
    rows = rows.with_columns(state.replace(clears, clears[:1] * len(clears)))
    sizes = dict(rows["state"].value_counts().rows())
    rows = rows.with_columns(cycle=state.is_in(raised).cum_sum().over("alarm")).filter(cycle > 0)
    rows = rows.with_columns(closed=cycle < cycle.max().over("alarm"))
    cycles, closed = rows.filter(state.is_in(raised)).select(pl.len(), pl.sum("closed")).row(0)
    rows = rows.filter(~state.is_in(raised), pl.struct("alarm", cycle, state).is_first_distinct())
    counts = rows.group_by(state).agg(pl.len(), pl.sum("closed")).rows()
    misses = {x: closed - z for x, y, z in counts if 2 * y >= cycles and y >= MOSTLY * sizes[x]}
    found = {x: IGNORED for x in misses if x not in clears and not is_condition(x)}
    fewest = min(misses.values(), default=0)
    always = [x for x in misses if misses[x] <= 2 * fewest + 2 and known.get(x) != IGNORED]
    if set(always) & set(clears) or fewest > (1 - MOSTLY) * closed:
        return found if clears else {}
    last = rows.filter(state.is_in(always)).unique(["alarm", "cycle"], keep="last")["state"]
    ending = {x: CLEARED for x, count in last.value_counts().rows() if count >= MOSTLY * len(last)}
    return found | ending if ending else {x: y for x, y in found.items() if x not in always}


def unraised_share(rows: pl.DataFrame, raised: Sequence[str]) -> float:
    """Of the rows that raise nothing, those that repeat their alarm's state or have no raise."""
    state, raises = pl.col("state"), pl.col("state").is_in(raised)
    odd = (state == state.shift()).over("alarm") | ~raises.any().over("alarm")
    return float(rows.select(odd.fill_null(False).filter(~raises).mean()).item() or 0)
