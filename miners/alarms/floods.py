"""The load on each console by periods of the clock, and the floods in it."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from fourfold.miners.alarms.raises import Raises, micro
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.runtime.arrays import Counts

_GROUPS = 100
_ALIKE = 0.5
"""Two floods are alike if they share so much of the alarms that either has."""


@dataclass(frozen=True, eq=False)
class Load:
    """The raises in each period that has any, by console and period."""

    frame: pl.DataFrame
    settings: AlarmSettings

    @classmethod
    def of(cls, raises: Raises, settings: AlarmSettings) -> Self:
        periods = {"console": raises.console, "period": raises.starts // micro(settings.period)}
        counted = pl.DataFrame(periods).group_by(pl.all()).agg(raises=pl.len().cast(pl.Int64))
        return cls(counted.sort("console", "period"), settings)

    def replacing(self, old: Raises, new: Raises) -> Self:
        """The load if some raises are exchanged for others."""
        gone = self.of(old, self.settings).frame.with_columns(-pl.col("raises"))
        parts = pl.concat([self.frame, gone, self.of(new, self.settings).frame])
        summed = parts.group_by("console", "period").sum().filter(pl.col("raises") > 0)
        return type(self)(summed.sort("console", "period"), self.settings)

    def flooded(self) -> pl.DataFrame:
        """The periods that are in a flood, with the ``flood`` that each is in."""
        busy = self.frame.filter(pl.col("raises") >= self.settings.flood_below)
        apart = (pl.col("period").diff() != 1) | (pl.col("console").diff() != 0)
        begun = (pl.col("raises") > self.settings.flood_above).cum_max().over("flood")
        busy = busy.with_columns(flood=apart.fill_null(True).cum_sum()).filter(begun)
        return busy.with_columns(pl.col("flood").rle_id().cast(pl.Int64))


def list_floods(load: Load, raises: Raises, codes: Counts) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each flood, and one for each class in each flood.

    Floods that share their alarms have one ``group``. ``start`` and ``end`` count periods.
    """
    periods = load.flooded()
    events = pl.LazyFrame({"console": raises.console, "time": raises.starts, "code": codes})
    members = (
        events.with_columns(period=pl.col("time") // micro(load.settings.period))
        .join(periods.lazy(), on=["console", "period"])
        .group_by("flood", "code")
        .agg(pl.col("time").min(), raises=pl.len())
        .sort("flood", "time", "code")
        .collect()
    )
    floods = periods.group_by("flood", maintain_order=True).agg(
        pl.col("console").first(),
        start=pl.col("period").first(),
        end=pl.col("period").last() + 1,
        alarms=pl.col("raises").sum(),
    )
    classes = members.group_by("flood", maintain_order=True).agg("code")["code"]
    groups = pl.Series(_groups(classes.to_list()), dtype=pl.Int64)
    return floods.with_columns(first_out=classes.list.first(), group=groups), members


def _groups(floods: list[list[int]]) -> list[int | None]:
    """Each flood's group, numbered by size. One that is like no other has none.

    A flood joins the group whose first flood is most like it.
    """
    leaders: dict[int, list[int]] = {}
    for i, classes in enumerate(floods):
        own = sum(1 << x for x in classes)
        shares = ((((x & own).bit_count() / (x | own).bit_count()), x) for x in leaders)
        share, best = max(shares, key=lambda x: x[0], default=(0.0, 0))
        if share >= _ALIKE:
            leaders[best].append(i)
            continue
        if len(leaders) == _GROUPS:
            lonely = next((x for x, y in leaders.items() if len(y) == 1), None)
            if lonely is None:
                continue
            del leaders[lonely]
        leaders[own] = [i]
    found: list[int | None] = [None] * len(floods)
    for number, rows in enumerate(sorted(leaders.values(), key=len, reverse=True), 1):
        for i in rows if len(rows) > 1 else ():
            found[i] = number
    return found
