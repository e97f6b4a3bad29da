"""The alarm rate of each console in fixed periods of the clock, and the alarm floods in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from fourfold.inputs.logs.log import Log
from fourfold.miners.alarms.raises import Raises, micro, raises_of
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.miners.chance.streams import INFINITE, EventStream
from fourfold.runtime.arrays import Codes, Counts, Flags
from fourfold.runtime.jit import kernel

_GROUPS = 100
"""Each flood is compared with at most so many groups, which keeps the time linear."""
_ALIKE = 0.5
"""The least Jaccard index of two similar floods: they share as many alarms as they differ in."""


@dataclass(frozen=True, eq=False)
class Load:
    """The raises in each period that has any, by console and period."""

    frame: pl.DataFrame
    settings: AlarmSettings

    @classmethod
    def of(cls, raises: Raises, settings: AlarmSettings) -> Self:
        periods = raises.starts // micro(settings.period)
        first, span = (periods.min(), np.ptp(periods) + 1) if len(periods) else (0, 1)
        periods += raises.console * span - first if raises.console.any() else -first
        tallied = pl.Series("key", periods).value_counts(parallel=True).sort("key")
        keys, counts = tallied.cast(pl.Int64).to_numpy().T
        columns = {"console": keys // span, "period": keys % span + first, "raises": counts}
        return cls(pl.DataFrame(columns), settings)

    def replacing(self, old: Raises, new: Raises) -> Self:
        """The load if some raises are exchanged for others."""
        gone = self.of(old, self.settings).frame.with_columns(-pl.col("raises"))
        parts = pl.concat([self.frame, gone, self.of(new, self.settings).frame])
        summed = parts.group_by("console", "period").sum().filter(pl.col("raises") > 0)
        return type(self)(summed.sort("console", "period"), self.settings)

    @cached_property
    def flooded(self) -> pl.DataFrame:
        """The periods that are in a flood, with the ``flood`` that each is in."""
        busy = self.frame.filter(pl.col("raises") >= self.settings.flood_below)
        apart = (pl.col("period").diff() != 1) | (pl.col("console").diff() != 0)
        begun = (pl.col("raises") > self.settings.flood_above).cum_max().over("flood")
        busy = busy.with_columns(flood=apart.fill_null(True).cum_sum()).filter(begun)
        return busy.with_columns(pl.col("flood").rle_id().cast(pl.Int64))


def in_floods(log: Log) -> Flags:
    """Which events are in a flood of their console, at the default thresholds."""
    if not log.in_seconds:
        return np.zeros(len(log), np.bool_)
    raises, usual = raises_of(log)[0], AlarmSettings()
    flooded, consoles = Load.of(raises, usual).flooded, raises.console.max(initial=0) + 1
    keys = raises.starts // micro(usual.period) * consoles + raises.console
    return np.isin(keys, (flooded["period"] * int(consoles) + flooded["console"]).to_numpy())


def list_floods(load: Load, raises: Raises, codes: Counts) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each flood, and one for each class in each flood.

    Floods that share their alarms have one ``group``. ``start`` and ``end`` count periods.
    """
    periods = load.flooded
    floods = periods.group_by("flood", maintain_order=True).agg(
        pl.col("console").first(),
        start=pl.col("period").first(),
        end=pl.col("period").last() + 1,
        alarms=pl.col("raises").sum(),
    )
    period, moments = micro(load.settings.period), EventStream(raises.console, raises.starts)
    consoles, starts, ends = (np.array(floods[x]) for x in ("console", "start", "end"))
    ended = EventStream(consoles, ends * period).until(moments)
    rows = np.flatnonzero(EventStream(consoles, starts * period).until(moments) > ended)
    own, times, codes = ended[rows], raises.starts[rows], codes[rows]
    begins, first_out = np.full((2, len(floods)), INFINITE)
    np.minimum.at(begins, own, times)
    first = times == begins[own]
    np.minimum.at(first_out, own[first], codes[first])
    keys = np.sort(own << 32 | codes, kind="stable")  # They are nearly in order.
    keys = keys[np.diff(keys, prepend=-1) > 0]
    members, classes = keys >> 32, keys & 2**32 - 1
    groups = _groups(np.searchsorted(members, np.arange(len(floods) + 1)), classes)
    return floods.with_columns(first_out=first_out, group=groups), pl.DataFrame(
        {"flood": members, "code": classes}
    )


def _groups(starts: Counts, classes: Counts) -> pl.Series:
    """Each flood's group, numbered by size. One that is like no other has none.

    This is leader clustering: a flood joins the group whose first flood is most similar to it.
    """
    leaders, holds = (
        np.arange(len(starts) - 1),
        np.zeros((classes.max(initial=0) + 1, _GROUPS), np.int32),
    )
    _follow_leaders(starts, classes, holds, np.zeros((3, _GROUPS), np.int32), leaders)
    sizes = np.bincount(leaders)
    numbers = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    return pl.Series(numbers[leaders]).set(pl.Series(sizes[leaders] == 1), None)


@kernel
def _follow_leaders(
    starts: Counts, classes: Counts, holds: Codes, scratch: Codes, out: Counts
) -> None:
    """``holds`` marks each group's classes. When all are in use, the oldest singleton goes."""
    leaders, followed, shared, used = scratch[0], scratch[1], scratch[2], 0
    for i in range(len(out)):
        own = classes[starts[i] : starts[i + 1]]
        shared[:] = 0
        for code in own:
            for k in range(_GROUPS):
                shared[k] += holds[code, k]
        best, most, single = -1, 0.0, -1
        for k in range(used):
            share = shared[k] / (len(own) + starts[leaders[k] + 1] - starts[leaders[k]] - shared[k])
            if share > most or (share == most > 0 and leaders[k] < leaders[best]):
                best, most = k, share
            if not followed[k] and (single < 0 or leaders[k] < leaders[single]):
                single = k
        if most >= _ALIKE:
            out[i], followed[best] = leaders[best], 1
        elif used < _GROUPS or single >= 0:
            k, used = used if used < _GROUPS else single, min(used + 1, _GROUPS)
            for code in classes[starts[leaders[k]] : starts[leaders[k] + 1]]:
                holds[code, k] = 0
            for code in own:
                holds[code, k] = 1
            leaders[k] = i
