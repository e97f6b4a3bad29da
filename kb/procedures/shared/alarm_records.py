"""An assessment's consoles, remedies and floods as records, within the limits of disclosure."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.moments import MICROSECONDS
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.priorities import priority_order
from fourfold.kb.ranking import MOST_CARDS, ROW
from fourfold.miners.alarms.assessment import NUISANCES, Assessment
from fourfold.miners.alarms.raises import raises_of
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.kinds.alarms import (
    Console,
    Flood,
    FloodGroup,
    FloodLane,
    LoadSpell,
    PriorityShare,
    RemedyRecord,
)
from fourfold.ontology.kinds.logs import EventClass, event_class
from fourfold.ontology.resources import rounded

_ACROSS = 120
"""The bars or marks across a picture that can be told apart on a phone, at three pixels each."""

_LANES = 15
"""The alarms of a flood that its time line shows, so that it fits on one screen."""

_ROUND_SPELLS = (1, 3, 6, 12, 24, 36, 72, 144)
"""The lengths of a bar of the load, in periods: from ten minutes to a day, and then whole days."""


@dataclass(frozen=True)
class AlarmRecords:
    """Times and devices must be open. The remedies end before one that saves under ``least``."""

    log: Log
    found: Assessment
    iri: str
    least: int = 1
    level: Disclosure = Disclosure.OPEN

    def consoles(self) -> Iterator[Console]:
        for rank, x in enumerate(
            self.found.consoles.filter(pl.col("raises") > 0).iter_rows(named=True), 1
        ):
            iri = f"{self.iri}/console/{rank}"
            told: dict[str, Any] = {y: x[y] for y in NUISANCES}
            yield Console(
                iri=iri,
                rank=rank,
                label=x["name"],
                count=x["raises"],
                bad_actor_share=self._share(x["bad_actors"] / x["raises"]),
                duplicates=x["duplicates"],
                stale_peak=x.get("stale_peak"),
                priorities=tuple(self._priorities(iri, x["console"])),
                **self._load(iri, x) | told,
            )

    def remedies(self) -> Iterator[RemedyRecord]:
        consoles = self.found.consoles
        for rank, x in enumerate(self.found.remedies, 1):
            if min(x.saved or self.least, x.saved_together) < self.least:
                return
            periods, cause = int(consoles["periods"].sum()), x.change.cause
            yield RemedyRecord(
                iri=f"{self.iri}/remedy/{rank}",
                rank=rank,
                event_class=event_class(self.log.classes[x.change.code]),
                change=x.change.kind,
                delay=float(x.change.delay),
                cause=None if cause is None else event_class(self.log.classes[cause]),
                saved=x.saved,
                flood_share=self._share(x.flooded / periods),
                saved_together=x.saved_together,
                flood_share_together=self._share(x.flooded_together / periods),
                heard_share=float(f"{x.heard:.2g}"),
                masked_share=x.masked and float(f"{x.masked:.2g}"),
            )

    def flood_groups(self) -> Iterator[FloodGroup]:
        floods, members = self.found.floods, self.found.flood_members
        for group in range(1, MOST_CARDS + 1) if len(floods) else ():
            own = floods.filter(group=group)
            if not (raises := int(own["alarms"].sum())):
                return
            counts = members.join(own, on="flood", how="semi").group_by("code").len()
            usual = counts.filter(2 * pl.col("len") > len(own)).sort(
                "len", "code", descending=[True, False]
            )
            yield FloodGroup(
                iri=f"{self.iri}/group/{group}",
                rank=group,
                floods=len(own),
                raises=raises,
                first_out=self._named(own["first_out"].mode().sort()[0]),
                usual=tuple(map(self._named, usual["code"][:MOST_CARDS])),
            )

    def floods(self) -> Iterator[Flood]:
        """The largest floods, each with its time line."""
        if not len(floods := self.found.floods):
            return
        raises, _ = raises_of(self.log)
        largest = floods.sort("alarms", descending=True, maintain_order=True).head(ROW)
        for rank, x in enumerate(largest.iter_rows(named=True), 1):
            start, end = (round(x[y] * self._period * MICROSECONDS) for y in ("start", "end"))
            inside = (raises.starts >= start) & (raises.starts < end)
            rows = np.flatnonzero(inside & (raises.console == x["console"]))
            events = {"code": self.log.codes[rows], "device": self.log.sequence[rows]}
            events["after"] = (raises.starts[rows] - start) // MICROSECONDS
            yield Flood(
                iri=(iri := f"{self.iri}/flood/{rank}"),
                rank=rank,
                raises=x["alarms"],
                periods=x["end"] - x["start"],
                begins=self._moment(x["start"]),
                first_out=self._named(x["first_out"]),
                lanes=tuple(self._lanes(iri, pl.DataFrame(events))),
            )

    @property
    def _period(self) -> float:
        return self.found.load.settings.period if self.found.load else 0.0

    @property
    def _is_open(self) -> bool:
        return self.level is Disclosure.OPEN

    def _share(self, value: float) -> float:
        """Where counts are rounded, a share must not give them back."""
        return float(f"{value:.2g}") if self.level is Disclosure.ROUNDED else rounded(value)

    def _named(self, code: int) -> EventClass:
        return event_class(self.log.classes[code])

    def _moment(self, period: int) -> datetime | None:
        if not (self._is_open and self.log.dated):
            return None
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=round(period * self._period))

    def _lanes(self, iri: str, events: pl.DataFrame) -> Iterator[FloodLane]:
        """A flood's time line: a lane for its first alarms and its most frequent ones."""
        lanes = events.sort("after", "code").group_by("code", maintain_order=True)
        own = lanes.agg("after", pl.col("device").unique().sort(), raises=pl.len())
        weight = pl.when(pl.int_range(pl.len()) < ROW).then(2**31).otherwise("raises")
        own = own.filter(pl.col("raises") >= self.least)
        own = own.filter(weight.rank("ordinal", descending=True) <= _LANES)
        for rank, (code, after, devices, raises) in enumerate(own.iter_rows(), 1):
            times = [after[0] // 60 * 60, after[-1] // 60 * 60 + 60]
            names = [self.log.sequences[x] for x in devices[:MOST_CARDS]] if self._is_open else []
            if self._is_open:
                times = [*after[:: ceil(len(after) / _ACROSS)], after[-1]]
            yield FloodLane(
                iri=f"{iri}/{rank}",
                rank=rank,
                event_class=event_class(self.log.classes[code]),
                raises=raises,
                times=tuple(map(float, times)),
                devices=tuple(filter(None, names)),
            )

    def _priorities(self, iri: str, console: int) -> Iterator[PriorityShare]:
        own = self.found.priorities.filter(pl.col("raises") > 0, console=console)
        rows = sorted(own.select("priority", "raises").rows(), key=lambda x: priority_order(x[0]))
        for rank, (label, raises) in enumerate(rows, 1):
            yield PriorityShare(iri=f"{iri}/priority/{rank}", label=label, rank=rank, raises=raises)

    def _load(self, iri: str, console: dict[str, Any]) -> dict[str, Any]:
        """The fields of a console that need a unit of time."""
        if not (load := self.found.load):
            return {}
        periods, first = console["periods"], int(load.frame["period"].to_numpy().min())
        least = ceil(periods / _ACROSS)
        size = next((x for x in _ROUND_SPELLS if x >= least), 0)
        size = size or ceil(least / _ROUND_SPELLS[-1]) * _ROUND_SPELLS[-1]
        spells = (
            load.frame.filter(console=console["console"])
            .join(load.flooded, on=["console", "period"], how="left")
            .group_by(spell=(pl.col("period") - first) // size)
            .agg(pl.col("raises").sum(), pl.col("flood").count(), peak=pl.col("raises").max())
            .with_columns(periods=(periods - pl.col("spell") * size).clip(upper_bound=size))
            .filter(pl.col("raises") > 0)
        )
        return {
            "periods": periods,
            "mean_rate": self._share(console["raises"] / periods),
            "peak": console["peak"],
            "floods": console["floods"],
            "flood_share": self._share(console["flooded_periods"] / periods),
            "busy_share": self._share(console["busy"] / periods),
            "begins": self._moment(first),
            "spell_count": ceil(periods / size),
            "spells": tuple(
                LoadSpell(
                    iri=f"{iri}/spell/{spell + 1}",
                    rank=spell + 1,
                    raises=raises,
                    periods=length,
                    peak=peak,
                    flood_share=self._share(flooded / length),
                )
                for spell, raises, flooded, peak, length in spells.iter_rows()
            ),
        }
