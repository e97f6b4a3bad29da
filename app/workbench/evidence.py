"""The rows, or the events, behind a finding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from fourfold.grammar.claims import Action
from fourfold.grammar.formulas import (
    Boolean,
    Claim,
    Events,
    Influence,
    Rule,
    Subject,
    attributes_of,
    sides,
)
from fourfold.inputs.logs.log import Log
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.kb.procedures.base import AnyJudgement
from fourfold.kb.procedures.shared.chains import links_of
from fourfold.kb.procedures.site import Site
from fourfold.miners.chance.sequences import Neighbours
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.deviations.measures import Deviation
from fourfold.miners.signatures.mining import held_out
from fourfold.miners.signatures.model import TimedLink
from fourfold.miners.signatures.rates import PathScorer, targets_of, triggers
from fourfold.miners.signatures.settings import TESTED
from fourfold.ontology.kinds.chains import ChainFinding, SignatureAnswer
from fourfold.ontology.kinds.copies import CopyFinding
from fourfold.ontology.records import Answer, Finding
from fourfold.runtime.arrays import Codes, Flags


@dataclass(frozen=True, eq=False)
class RowsBehind:
    table: Table
    across: list[str]
    upwards: str
    """The attributes that are drawn."""
    these: Flags

    @classmethod
    def of(cls, table: Table, subject: Subject) -> Self:
        """The rows that meet a finding's "if" and its condition, and whose outcome is known."""
        outcome, parts = _outcome_and_conditions(subject)
        these = np.ones(table.length, np.bool_)
        for part in filter(None, parts):
            these &= table.truth(table.schema.bind_boolean(part)) == TRUE
        if isinstance(outcome, str):
            these &= ~table.is_missing(outcome)
        else:
            these &= table.truth(table.schema.bind_boolean(outcome)) != UNKNOWN
        upwards = attributes_of(outcome)[-1]
        return cls(
            table, [x for x in attributes_of(*sides(subject)) if x != upwards], upwards, these
        )

    @classmethod
    def of_spell(cls, table: Table, own: Deviation) -> Self:
        """A machine's rows from the start of a deviation to its end, drawn against its drivers."""
        times = np.arange(table.length) if table.times is None else table.times
        these = (times >= times[own.first]) & (times <= times[own.last])
        if table.machines:
            these &= table.machines.codes == table.machines.codes[own.first]
        return cls(table, list(own.drivers), own.name, these)

    @property
    def count(self) -> int:
        return int(self.table.row_weights[self.these].sum())

    def frame(self, cells: pl.DataFrame | None) -> pl.DataFrame:
        """These rows, from the ``cells`` of all as they were read. Baskets have only numbers."""
        numbers = pl.Series("row", np.arange(1, self.table.length + 1))
        if cells is None:
            return numbers.filter(self.these).to_frame()
        return (cells if "row" in cells else cells.select(numbers, pl.all())).filter(self.these)


def spell_of(finding: Finding, judged: AnyJudgement) -> Deviation:
    """The spell behind a finding on a deviation, or on a near-copy that parts."""
    if isinstance(finding, CopyFinding):
        name = finding.parts and finding.parts.name
        spells: Iterable[Deviation] = filter(None, (x.parting for x in judged.details))
    else:
        rows = zip(judged.findings.frame["group"], judged.details, strict=True)
        name, spells = finding.pattern.about[0].name, (x for i, x in rows if i == finding.group)
    return next(x for x in spells if x.name == name)


def _outcome_and_conditions(subject: Subject) -> tuple[str | Boolean, list[Boolean | None]]:
    match subject:
        case Rule(antecedent, succedent, condition):
            return succedent, [antecedent, condition]
        case Influence(_, effect, condition=condition):
            return effect, [condition]
        case Action(_, after, succedent):
            return succedent, [after, subject.first, subject.condition]
        case Claim():
            return list(subject.own_parts.values())[-1], [subject.first, subject.condition]
    assert isinstance(subject, Boolean)
    return subject, [subject]


@dataclass(frozen=True, eq=False)
class EventsBehind:
    log: Log
    subject: Events
    chain: Sequence[TimedLink] = ()
    """The links of a signature or a relation, whose warnings are marked."""
    neighbours: Neighbours = ()
    is_held_out: bool = False
    """Whether its rates are from the last third of the log."""

    @classmethod
    def of(cls, site: Site, subject: Events, answer: Answer, finding: Finding) -> Self:
        if not isinstance(finding, ChainFinding):
            return cls(site.log, subject)
        if isinstance(answer, SignatureAnswer):
            return cls(site.log, subject, links_of(finding), (), answer.chain_method == TESTED)
        return cls(site.log, subject, links_of(finding), site.neighbours or ())

    @cached_property
    def marks(self) -> dict[str, Flags]:
        """The events that are a warning and a "hit" or a "miss", and the targets "announced"."""
        if not self.chain:
            return {}
        streams, last = self.log.derived(ClassStreams), self.chain[-1]
        scorer = PathScorer(streams, self.neighbours)
        made, hits = scorer.predictions(self.chain), scorer.hits(self.chain)
        own = scorer.of(last.target)
        targets, (low, high) = targets_of(own.streams, last), last.window(self.log)
        reaching = triggers(own.near, last) if self.neighbours else made
        announced = targets[reaching.within(targets, -high, -low) > 0]

        def at(names: Sequence[str], moments: EventStream) -> Flags:
            found, rows = (
                np.zeros(len(self.log), np.bool_),
                np.concatenate([self.positions[x] for x in names]),
            )
            found[rows] = moments.within(streams.events[rows], 0, 0) > 0
            return found

        marks = {"hit": at(last.sources, made[hits]), "miss": at(last.sources, made[~hits])}
        return marks | {"announced": at([last.target], announced)}

    def marked(self, events: Codes) -> Codes:
        """Those of some events that are a hit, or were announced."""
        return (
            events[(self.marks["hit"] | self.marks["announced"])[events]]
            if self.chain
            else events[:0]
        )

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
            if name not in {"time", *["outcome"] * bool(self.chain), *labels}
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
        if self.chain:
            which = np.select([x[rows] for x in self.marks.values()], list(range(3)), 3)
            columns.insert(2, pl.Series("outcome", [*self.marks, None]).gather(which))
        if self.is_held_out:
            columns.insert(3, pl.Series("in last third", held_out(log)[rows]))
        return pl.DataFrame(columns).sort("time", maintain_order=True)

    @property
    def devices(self) -> list[tuple[str, list[int]]]:
        """Each device with its number of events of each class and of hits, the busiest first."""
        log, hits = self.log, [np.flatnonzero(self.marks["hit"])] if self.chain else []
        counts = np.column_stack(
            [
                np.bincount(log.sequence[x], minlength=len(log.sequences))
                for x in (*self.positions.values(), *hits)
            ]
        )
        order = np.lexsort((-counts.sum(axis=1), -counts[:, -1] * len(hits)))[
            : np.count_nonzero(counts.any(axis=1))
        ]
        return [(log.sequences[i], counts[i].tolist()) for i in order.tolist() if log.sequences[i]]
