"""What a procedure is, and what comes of putting its question to a site."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import polars as pl
import polars.selectors as cs

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Subject
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.parser import parse_subject
from fourfold.inputs.settings import QuestionSettings
from fourfold.kb.procedures import decided
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import four_fold_effect
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Answer
from fourfold.ontology.resources import Resource
from fourfold.runtime.arrays import Flags
from fourfold.runtime.runner import Runner

MAX_PUBLISHED = 5000
"""How many findings of one question a report keeps. Its CSV file has them all."""

Settings = TypeVar("Settings", bound=QuestionSettings)
Mined = TypeVar("Mined")
Findings: TypeAlias = FindingTable[Any]


class Judgement(NamedTuple):
    """All findings of one question at one site, in the order of reading.

    A column of records, such as ``pattern``, has their text until ``describe`` makes the records.
    Columns whose names start with ``_`` are for the procedure alone, and are not listed.
    """

    findings: Findings
    reasons: Sequence[Any] = ()
    """What the column ``_reason`` points to: explanations, or an item's checks."""


class Split(NamedTuple):
    """What a table tells: how a group of rows, and the other rows, divide on a succedent."""

    group: Boolean
    succedent: Boolean | str
    """A name stands for the attribute's mean."""
    condition: Boolean | None = None
    both_sides: bool = True
    """Whether it tells of the rows outside the group too."""


Admit: TypeAlias = Callable[[Sequence[Sequence[Split]]], Flags]
"""Says which parts of a report, each given as the splits that it tells, may be published."""


@dataclass(frozen=True)
class Exposure:
    """Groups of rows that some columns of a finding speak of.

    A procedure only states these. Which groups are too small is decided in ``sites.disclosure``.
    """

    sizes: Sequence[pl.Expr]
    """The size of each group. One of no rows exposes no one."""
    columns: Sequence[str] | None = None
    """None stands for all that a finding says."""
    instead: Mapping[str, Enum] | None = None
    """What a report then says in their place. Of a whole finding, by default: too few rows."""
    splits: Callable[[Findings, Site], Iterable[Sequence[Split]]] | None = None
    """For each described finding, what the columns tell that other counts could be taken from."""

    @property
    def replacement(self) -> Mapping[str, Enum]:
        return self.instead or ({} if self.columns else {"outcome": Outcome.TOO_FEW_ROWS})

    @property
    def is_whole(self) -> bool:
        return self.columns is None


@dataclass(frozen=True)
class Procedure(ABC, Generic[Settings, Mined]):
    """One kind of question. ``docs/architecture.md`` shows how to add one."""

    settings_type: ClassVar[type[QuestionSettings]]
    answer_type: ClassVar[type[Answer]]
    finding_type: ClassVar[type[Resource]]
    reads: ClassVar[Literal["table", "log"]] = "table"
    """It is also asked at a site that lacks this, where its answer is empty."""
    exposes: ClassVar[Sequence[Exposure]]
    """What its findings say about groups of rows."""
    names_withheld: ClassVar[bool] = True
    """Whether the bare pattern of a withheld finding is safe, if a user has picked that finding."""
    has_whole_list: ClassVar[bool] = True
    """Whether a report links a CSV file of the findings."""
    brief_columns: ClassVar[Sequence[str]] = ()
    """The columns for a terminal. By default, all."""

    @property
    def name(self) -> str:
        """Its name in the list of procedures, which is that of its module."""
        return type(self).__module__.rpartition(".")[2]

    @property
    def count_exposes(self) -> Sequence[Exposure]:
        """What the findings that ``count`` gives say about groups of rows."""
        return self.exposes

    @abstractmethod
    def mine(self, site: Site, settings: Settings, runner: Runner) -> Mined:
        """What the miner finds, through ``runner.search``, which caches it by its arguments.

        Pass the knowledge only if the search starts from it, or each decision would mine again.
        """

    @abstractmethod
    def judge(self, site: Site, settings: Settings, mined: Mined) -> Judgement:
        """What was mined as a table of findings, held against the knowledge."""

    @abstractmethod
    def describe(
        self, result: "Result[Settings, Mined]", findings: Findings, context: ReportContext
    ) -> Findings:
        """The findings that a report keeps, with their IRIs, patterns and other records."""

    @abstractmethod
    def answer(
        self, result: "Result[Settings, Mined]", findings: Findings, context: ReportContext
    ) -> Answer:
        """The question in a report, around the findings that have passed disclosure."""

    def subjects(
        self, result: "Result[Settings, Mined]", findings: Findings
    ) -> Iterable[Subject | None]:
        """What each of some judged findings is about, so that an expert's decision can name it.

        It must agree with ``Finding.subject``.
        """
        return map(parse_subject, findings.frame["formula"])

    def decide(self, result: "Result[Settings, Mined]", findings: Findings) -> Findings:
        """The judged findings, with the statuses that the experts' decisions give them."""
        if not getattr(self.finding_type, "is_decided_on", False):
            return findings
        return decided.with_decisions(findings, result.site, lambda x: self.subjects(result, x))

    def screened(self, site: Site, answer: Any, admit: Admit) -> Any:
        """The answer without such counts beside its findings as may not be published."""
        return answer

    def count(
        self, site: Site, asked: Any, others: Findings, context: ReportContext
    ) -> Findings | None:
        """This site's evidence on other sites' findings, or None if those cannot be counted.

        It has only the published ``asked`` and ``others``, since their sites may be strangers.
        """
        return None

    def effect(self, findings: Findings) -> pl.DataFrame:
        """The strength of each finding, by which sites are compared. See ``effects``."""
        return four_fold_effect(findings)

    def variant(self, settings: Settings) -> "AnyProcedure":
        """The procedure that answers these settings, where one kind of question has several."""
        return self

    def follow_ups(self, site: Site, settings: Settings) -> dict[str, "Question"]:
        """Further questions, by name, that belong in any report with this one."""
        return {}

    def size(self, result: "Result[Settings, Mined]") -> int:
        """How many findings there are. A procedure may know this without judging them."""
        return len(result.findings)

    def is_wide(self, result: "Result[Settings, Mined]") -> bool:
        """Whether the table was too wide to search whole. A report then keeps fewer findings."""
        return False

    def for_report(self, result: "Result[Settings, Mined]") -> Findings:
        """All findings, with any columns that are too costly to make unless there is a report."""
        return result.findings

    def shortlist(self, findings: Findings) -> Findings:
        """Those of the findings that a report has room for."""
        return findings.take(slice(MAX_PUBLISHED))

    def question(self, keys: Mapping[str, Any]) -> "Question":
        """The question that a user's keys ask, which are checked."""
        settings: Any = self.settings_type.check(keys)
        if settings.kind.lower() not in ("", self.name):
            raise FourfoldError(f"kind: this asks for {self.name}, not for {settings.kind}.")
        return Question(self.variant(settings), settings)


AnyProcedure: TypeAlias = Procedure[Any, Any]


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

    procedure: Procedure[Settings, Mined]
    settings: Settings
    site: Site
    mined: Mined = field(compare=False)
    runner: Runner = field(compare=False)

    def __len__(self) -> int:
        return self.procedure.size(self)

    @cached_property
    def judgement(self) -> Judgement:
        site = replace(self.site, decisions=())
        return self.runner.run_cached(
            ["judge", self.procedure, self.settings, site],
            lambda: self.procedure.judge(self.site, self.settings, self.mined),
        )

    @cached_property
    def findings(self) -> Findings:
        judged = self.judgement.findings
        is_decided = len(judged) and decided.rulings(self.site)
        return self.procedure.decide(self, judged) if is_decided else judged

    def described(self, findings: Findings, context: ReportContext) -> Findings:
        """Some of the findings as a report has them."""
        findings = self.procedure.describe(self, findings, context)
        return decided.explained(findings, self.site, context)

    @cached_property
    def listing(self) -> pl.DataFrame:
        """The findings as the terminal, CSV and JSON have them."""
        listed = self.findings.frame.drop(cs.starts_with("_"))
        return listed.with_columns(cs.enum().cast(pl.String))


AnyResult: TypeAlias = Result[Any, Any]
