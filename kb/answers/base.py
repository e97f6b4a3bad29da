"""What all answers share: the site that they are about, and the way into a report."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Item
from fourfold.grammar.judgements import Check, Explanation
from fourfold.grammar.quantifiers import Missing
from fourfold.grammar.schema import Schema
from fourfold.grammar.sentences import reason
from fourfold.inputs.logs.log import NO_LOG, Log
from fourfold.inputs.settings import Settings
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge import verdicts
from fourfold.miners.rules.counting import RuleCounter
from fourfold.ontology import guha
from fourfold.ontology.patterns import Patterns, segment
from fourfold.ontology.records import DataSet, Finding, Pattern, Question
from fourfold.runtime.arrays import Codes

MAX_PUBLISHED = 5000
"""How many findings of one question a report keeps. Its CSV file has them all."""

NO_TABLE = Table(Schema(()), {}, {}, 0)


@dataclass(frozen=True, eq=False)
class Site:
    """A table, a log or both, and the bound items of knowledge that they are held against.

    What a site lacks is empty: a table of no rows, or ``NO_LOG``.
    """

    name: str
    table: Table
    items: Sequence[Item] = ()
    features: Sequence[str] = ()
    missing: Missing = Missing.DELETE
    """For items that are rules."""
    log: Log = NO_LOG
    links: Sequence[Item] = ()
    """The ``X ⇝ Y`` items, which are about the log."""
    other_logs: Sequence[Log] = ()
    """Those of the study's sites, which may have classes that this one lacks."""

    @property
    def has_log(self) -> bool:
        return self.log is not NO_LOG

    @cached_property
    def counter(self) -> RuleCounter:
        return RuleCounter(self.table)

    @cached_property
    def checks(self) -> list[Check]:
        return [verdicts.check(item, self.counter, self.missing) for item in self.items]


@dataclass(frozen=True)
class Scribe:
    """What an answer needs to write itself into a report."""

    report: str
    name: str
    rank: int
    data_set: DataSet
    patterns: Patterns
    whole_list: str | None = None

    @property
    def iri(self) -> str:
        return f"{self.report}/question/{segment(self.name)}"

    def question(self, label: str) -> dict[str, Any]:
        """The fields that every question has."""
        own = {"name": self.name, "rank": self.rank, "whole_list": self.whole_list}
        return {"iri": self.iri, "label": label, **own}

    def finding(self, pattern: Pattern, suffix: object = "") -> dict[str, Any]:
        """The fields that every finding has."""
        iri = f"{self.iri}/{pattern.iri.rpartition('/')[2]}{suffix and f'-{suffix}'}"
        return {"iri": iri, "pattern": pattern, "data_set": self.data_set}

    def explanation(self, why: Explanation) -> guha.Explanation:
        """Of a rule on a table. All questions of the report share it."""
        return self.patterns.explanation(why, reason(why), self.report)


class Answer(ABC):
    """One site's answer to one question: findings in the order of reading."""

    site: Site
    has_whole_list = False
    """Whether a report links a CSV file of these findings."""
    records: ClassVar[type[Question]]
    """The kind of question that it is in a report."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frame(self) -> pl.DataFrame:
        """A row for each finding."""

    @abstractmethod
    def record(self, scribe: Scribe, rows: Codes) -> Question:
        """The question with some of its findings, given by their rows in the frame."""

    @classmethod
    def recount(
        cls, asked: Question, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[Finding]:
        """What this site says of findings that other sites published: outcomes and counts.

        This works from the records alone, so the others may be strangers.
        """
        return iter(())

    def companions(self) -> dict[str, "Answer"]:
        """Further answers, by name, that belong in any report with this one."""
        return {}

    def shareable(self) -> Codes:
        """The rows of the findings that may leave the site."""
        return np.arange(len(self))

    def published(self) -> Codes:
        """The rows of the findings that a report keeps."""
        return self.shareable()[:MAX_PUBLISHED]

    def counted(self) -> dict[str, Any]:
        """The fields that say how many findings there were."""
        return {"found": len(self), "withheld": len(self) - len(self.shareable())}


class Asking(Settings, ABC):
    """A question as a study writes it. Each has a field ``kind``, whose default is its name."""

    title: str = ""
    needs: ClassVar[str] = "table"
    """Or "log". It is also asked at a site that lacks this, where the answer is empty."""

    @property
    def named_columns(self) -> list[str]:
        """The columns of the table that it asks for by name."""
        return []

    @abstractmethod
    def answer(self, site: Site, threads: int | None = None) -> Answer: ...


Number = TypeVar("Number", float, float | None)


def rounded(value: Number) -> Number:
    """Six digits, so that a report's bytes do not depend on a machine's last bit."""
    return None if value is None else float(f"{value:.6g}")
