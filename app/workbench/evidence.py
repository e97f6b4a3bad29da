"""The rows, or the events, behind a finding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Events, Rule, Subject, attributes_of, sides
from fourfold.inputs.logs.log import Log
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.runtime.arrays import Codes, Flags


@dataclass(frozen=True, eq=False)
class RowsBehind:
    table: Table
    subject: Subject

    @property
    def names(self) -> tuple[list[str], str]:
        """The attributes that are drawn across, and the one that is drawn upwards."""
        names = attributes_of(*sides(self.subject))
        effect = (
            attributes_of(self.subject.succedent)[0]
            if isinstance(self.subject, Rule)
            else names[-1]
        )
        return [x for x in names if x != effect], effect

    @cached_property
    def these(self) -> Flags:
        """The rows that meet a rule's "if" and condition, or all parts of another finding."""
        found = np.ones(self.table.length, np.bool_)
        for side in sides(self.subject):
            if not isinstance(side, str):
                truth = self.table.truth(self.table.schema.bind_boolean(side))
                is_outcome = isinstance(self.subject, Rule) and side is self.subject.succedent
                found &= truth != UNKNOWN if is_outcome else truth == TRUE
        return found

    @property
    def count(self) -> int:
        return int(self.table.row_weights[self.these].sum())

    def frame(self, cells: pl.DataFrame | None) -> pl.DataFrame:
        """These rows, from the ``cells`` of all as they were read. Baskets have only numbers."""
        numbers = pl.Series("row", np.arange(1, self.table.length + 1))
        if cells is None:
            return numbers.filter(self.these).to_frame()
        return (cells if "row" in cells else cells.select(numbers, pl.all())).filter(self.these)


@dataclass(frozen=True, eq=False)
class EventsBehind:
    log: Log
    subject: Events

    @cached_property
    def positions(self) -> dict[str, Codes]:
        """The events of each class, or group of classes."""

        def of(name: str) -> Flags:
            group = self.log.details.group(name) if self.log.code(name) is None else None
            return np.isin(self.log.codes, self.log.named(name)) if group is None else group

        return {x: np.flatnonzero(of(x)) for x in self.subject.first + self.subject.then}

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The events in the order of time, with all that the log tells of them."""
        log, rows = self.log, np.unique(np.concatenate(list(self.positions.values())))
        times = pl.Series("time", log.times[rows])
        labels = {"event": (log.classes, log.codes), "device": (log.sequences, log.sequence)}
        labels |= {
            name: (tuple(x.labels), x.codes)
            for name, x in log.details.columns.items()
            if name not in {"time", *labels}
        }
        columns = [
            (times * 1e3).round().cast(pl.Int64).cast(pl.Datetime("ms")) if log.dated else times,
            *(
                pl.Series(name, [*words, None], pl.String).gather(codes[rows])
                for name, (words, codes) in labels.items()
                if any(words)
            ),
        ]
        if log.details.durations is not None:
            name = "cleared after" + " (s)" * log.in_seconds
            columns.append(pl.Series(name, log.details.durations[rows]).fill_nan(None))
        return pl.DataFrame(columns).sort("time", maintain_order=True)

    @property
    def devices(self) -> list[tuple[str, list[int]]]:
        """Each device with its number of events of each class, the busiest first."""
        log = self.log
        counts = np.column_stack(
            [
                np.bincount(log.sequence[x], minlength=len(log.sequences))
                for x in self.positions.values()
            ]
        )
        order = np.argsort(-counts.sum(axis=1), kind="stable")[
            : np.count_nonzero(counts.any(axis=1))
        ]
        return [(log.sequences[i], counts[i].tolist()) for i in order.tolist() if log.sequences[i]]
