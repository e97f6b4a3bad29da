"""What a procedure makes of all that it has mined at one site."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Decision
from fourfold.grammar.judgements import Explanation, Status, Step
from fourfold.grammar.sentences import explained_by, reason, ruling_words
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.ranking import Ranking
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import ExplanationRecord
from fourfold.ontology.resources import Resource
from fourfold.runtime.arrays import Codes

Row = TypeVar("Row", bound=Resource)
Detail = TypeVar("Detail")


@dataclass(frozen=True, eq=False)
class Explanations:
    """Why each finding has its status. Millions of rules share a few explanations."""

    distinct: Sequence[Explanation]
    which: Codes
    """For each finding, the position of its explanation, or -1 if it has none."""
    words: Callable[[Explanation], str] = reason

    @classmethod
    def of(cls, each: Sequence[Explanation], words: Callable[[Explanation], str] = reason) -> Self:
        """From one explanation for each finding."""
        return cls(each, np.arange(len(each)), words)

    def __iter__(self) -> Iterator[Explanation]:
        return (self.distinct[i] for i in self.which.tolist() if i >= 0)

    def take(self, rows: Codes) -> Self:
        return replace(self, which=self.which[rows])

    @property
    def statuses(self) -> Codes:
        """For each finding, the position of its status in ``Status``."""
        positions = [list(Status).index(x.step.status) for x in self.distinct]
        return np.array(positions, np.int64)[self.which]

    def column(self, name: str, text: Callable[[Explanation], str | None]) -> pl.Series:
        used, places = self._used
        return pl.Series(name, [*map(text, used), None], pl.String).gather(places)

    def by_step(self, name: str, text: Callable[[Step], str]) -> pl.Series:
        return pl.Series(name, [*map(text, Step), None], pl.String).gather(self._steps)

    @cached_property
    def _used(self) -> tuple[list[Explanation], Codes]:
        """The explanations that some finding has, and ``which`` for just those."""
        used = np.flatnonzero(np.bincount(self.which[self.which >= 0]))
        places = np.full(len(self.distinct) + 1, -1)
        places[used] = np.arange(len(used))
        return [self.distinct[i] for i in used.tolist()], places[self.which]

    @cached_property
    def _steps(self) -> Codes:
        (used, places), steps = self._used, list(Step)
        return np.array([*(steps.index(x.step) for x in used), -1])[places]

    @property
    def status_column(self) -> pl.Series:
        return self.by_step("status", lambda x: x.status.value)

    @property
    def columns(self) -> list[pl.Series]:
        """``status`` and ``explained_by``."""
        return [self.status_column, self.column("explained_by", explained_by)]

    def records(self, context: ReportContext) -> list[ExplanationRecord | None]:
        """Each finding's explanation as a report has it."""
        used, places = self._used
        made = [*(self._record(x, context) for x in used), None]
        return [made[i] for i in places.tolist()]

    def _record(self, why: Explanation, context: ReportContext) -> ExplanationRecord:
        if not is_decision(why):
            return context.formulas.explanation(why, self.words(why), context.report)
        (item,), bare = why.items, Explanation(why.step)
        record = context.formulas.explanation(bare, decision_words(why), context.report)
        return replace(record, sources=(item.source,) if item.source else ())


def is_decision(why: Explanation) -> bool:
    """Whether it is an expert's decision, whose formula stays at the site."""
    return any(isinstance(x.formula, Decision) for x in why.items)


def decision_words(why: Explanation) -> str:
    is_opposite = why.step is Step.OPPOSITION
    return "Its opposite was marked: " * is_opposite + ruling_words(why.items[0])


def public_items(why: Explanation) -> str | None:
    """The text of ``explained_by`` in a list that is published."""
    return decision_words(why) if is_decision(why) else explained_by(why)


@dataclass(frozen=True, eq=False)
class Judgement(Generic[Row, Detail]):
    """The findings of one question at one site, with a detail and an explanation for each.

    A column of records, such as ``pattern``, has their text until ``describe`` makes the records.
    """

    findings: FindingTable[Row]
    details: Sequence[Detail]
    """What the procedure needs to describe each, such as its position among what was mined."""
    explanations: Explanations | None = None
    """None where the knowledge has no bearing on this kind of finding."""
    is_in_reading_order: bool = False
    """If so, what an expert decides on later moves behind what is still to be read."""

    def take(self, rows: Codes) -> Self:
        return replace(
            self,
            findings=self.findings.take(rows),
            details=[self.details[i] for i in rows.tolist()],
            explanations=self.explanations and self.explanations.take(rows),
        )

    def in_order_of(self, ranking: Ranking) -> Self:
        return replace(self.take(ranking.order), is_in_reading_order=True)
