"""What every procedure has, and what comes of putting its question to a site.

``abilities.py`` has the protocols for what only some procedures do.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import (
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Protocol,
    TypeAlias,
    TypeVar,
    runtime_checkable,
)

import numpy as np
import polars as pl
import polars.selectors as cs

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Subject
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.parser import parse_subject
from fourfold.inputs.settings import QuestionSettings
from fourfold.kb.procedures import decided
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Detail, Judgement, Row
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import MAX_PUBLISHED
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Answer, Finding
from fourfold.ontology.resources import Resource
from fourfold.runtime.arrays import Codes
from fourfold.runtime.runner import Runner

Settings = TypeVar("Settings", bound=QuestionSettings)
Mined = TypeVar("Mined")

HOLDS = pl.lit(Outcome.HOLDS.value).alias("outcome")
"""The outcome of a finding at the site that found it."""

_UNLISTED = cs.starts_with("_") | cs.by_name("spells", "expected_confidence", require_all=False)
"""What only a page can show, and the sizes of groups that are there for an ``Exposure``."""


@dataclass(frozen=True)
class Procedure(ABC, Generic[Settings, Mined, Row, Detail]):
    """One kind of question. ``docs/architecture.md`` shows how to add one.

    Its types are those of its settings, of what its miner finds, of a finding's record, and of the
    detail that ``judge`` hands on to ``describe`` with each finding.
    """

    settings_type: ClassVar[type[QuestionSettings]]
    answer_type: ClassVar[type[Answer]]
    finding_type: ClassVar[type[Resource]]

    reads: ClassVar[Literal["table", "log"]] = "table"
    """It is also asked at a site that lacks this, where its answer is empty."""

    exposes: ClassVar[Sequence[Exposure]] = ()
    """What its findings say about groups of rows, beyond what their record's marks state."""

    names_withheld: ClassVar[bool] = True
    """Whether the bare pattern of a withheld finding is safe, if a user has picked that finding."""

    room: ClassVar[int | None] = MAX_PUBLISHED
    """How many findings a report keeps at most, or None for all."""

    has_whole_list: ClassVar[bool] = True
    """Whether a report links a CSV file of the findings."""

    brief_columns: ClassVar[Sequence[str]] = ()
    """The columns for a terminal. By default, all."""

    @property
    def name(self) -> str:
        """Its name in the list of procedures, which is that of its module."""
        return type(self).__module__.rpartition(".")[2]

    @property
    def is_decided_on(self) -> bool:
        """Whether its findings are for an expert to read and decide on."""
        return issubclass(self.finding_type, Finding) and self.finding_type.is_decided_on

    def question(self, keys: Mapping[str, object]) -> "Question":
        """The question that a user's keys ask, which are checked."""
        settings = self.settings_type.check(keys)
        if settings.kind.lower() not in ("", self.name):
            raise FourfoldError(f"kind: this asks for {self.name}, not for {settings.kind}.")
        return Question(self, settings)

    @abstractmethod
    def mine(self, site: Site, settings: Settings, runner: Runner) -> Mined:
        """What the miner finds, through ``runner.search``, which caches it by its arguments.

        Pass the knowledge only if the search starts from it, or each decision would mine again.
        """

    @abstractmethod
    def judge(self, site: Site, settings: Settings, mined: Mined) -> Judgement[Row, Detail]:
        """What was mined as a table of findings, held against the knowledge."""

    @abstractmethod
    def describe(
        self,
        result: "Result[Settings, Mined]",
        judged: Judgement[Row, Detail],
        context: ReportContext,
    ) -> FindingTable[Row]:
        """The findings that a report keeps, with their IRIs, patterns and other records."""

    @abstractmethod
    def answer(
        self, result: "Result[Settings, Mined]", findings: FindingTable[Row], context: ReportContext
    ) -> Answer:
        """The question in a report, around the findings that have passed disclosure."""

    def subjects(
        self, result: "Result[Settings, Mined]", judged: Judgement[Row, Detail]
    ) -> Iterable[Subject | None]:
        """What each finding is about, so that an expert's decision can name it.

        It must agree with ``Finding.subject``.
        """
        return (parse_subject(x) if x else None for x in judged.findings.frame["formula"])


AnyProcedure: TypeAlias = Procedure[Any, Any, Any, Any]
AnyJudgement: TypeAlias = Judgement[Any, Any]


@runtime_checkable
class DefersColumns(Protocol):
    """A procedure whose plain list lacks columns that only reports and decisions need."""

    def completed(self, result: "AnyResult", judged: AnyJudgement) -> AnyJudgement:
        """The judgement with those columns."""


@runtime_checkable
class TestsOverTime(Protocol):
    """A procedure whose slow tests of stability are a stage of their own, ahead of judging.

    A finding's detail is its position among those that were mined.
    """

    def over_time(self, result: "AnyResult") -> pl.DataFrame:
        """Further columns for all that was mined."""


class Question(NamedTuple):
    procedure: AnyProcedure
    settings: QuestionSettings

    def ask(self, site: Site, runner: Runner) -> "AnyResult":
        """The result at a site. It is mined now, and judged when its findings are first needed."""
        mined = self.procedure.mine(site, self.settings, runner)
        return Result(self.procedure, self.settings, site, mined, runner)


@dataclass(frozen=True, eq=False)
class Result(Generic[Settings, Mined]):
    """One question at one site, with nothing withheld. Its first three fields decide the rest."""

    procedure: AnyProcedure
    settings: Settings
    site: Site
    mined: Mined = field(compare=False)
    runner: Runner = field(compare=False)

    @cached_property
    def judgement(self) -> AnyJudgement:
        """All findings, with the statuses that the knowledge and the decisions give them."""
        return self.complete if decided.rulings(self.site) else self._judged

    @property
    def findings(self) -> FindingTable[Any]:
        return self.judgement.findings

    @cached_property
    def complete(self) -> AnyJudgement:
        """The same, with all that a report needs."""
        procedure, judged = self.procedure, self._judged
        if isinstance(procedure, DefersColumns):
            judged = procedure.completed(self, judged)
        return decided.with_decisions(judged, self.site, lambda x: procedure.subjects(self, x))

    @cached_property
    def listing(self) -> pl.DataFrame:
        """The findings as the terminal, CSV and JSON have them."""
        return self.findings.frame.drop(_UNLISTED).with_columns(cs.enum().cast(pl.String))

    def described(self, rows: Codes, context: ReportContext) -> FindingTable[Any]:
        """The findings at some positions as a report has them, ranked in that order."""
        judged = self.complete.take(rows)
        findings = judged.findings.with_columns(rank=pl.int_range(1, pl.len() + 1))
        if why := judged.explanations:
            findings = findings.with_columns(why.status_column)
            findings = findings.with_values(explanation=why.records(context))
        return self.procedure.describe(self, replace(judged, findings=findings), context)

    @cached_property
    def _judged(self) -> AnyJudgement:
        def judge() -> AnyJudgement:
            judged = self.procedure.judge(self.site, self.settings, self.mined)
            if not isinstance(self.procedure, TestsOverTime):
                return judged
            columns = self.procedure.over_time(self)[np.array(judged.details, np.int64)]
            return replace(judged, findings=judged.findings.with_columns(*columns))

        reads = ["judge", self.procedure, self.settings, replace(self.site, decisions=())]
        return self.runner.run_cached(reads, judge)


AnyResult: TypeAlias = Result[Any, Any]
