"""What only some procedures do. One that can inherits the protocol beside ``Procedure``."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar, runtime_checkable

import polars as pl

from fourfold.inputs.settings import QuestionSettings
from fourfold.kb.procedures.base import Question
from fourfold.kb.procedures.catalog import procedure_of
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import four_fold_effect, strengths
from fourfold.kb.procedures.exposure import Admit, Exposure
from fourfold.kb.procedures.judgement import Row
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Answer

Asked = TypeVar("Asked", bound=Answer, contravariant=True)
Own = TypeVar("Own", bound=Answer)
Settings = TypeVar("Settings", bound=QuestionSettings, contravariant=True)


@runtime_checkable
class Comparable(Protocol[Asked, Row]):
    """Its findings can be counted in other data: at another site, or in a later month."""

    @abstractmethod
    def count(
        self, site: Site, asked: Asked, others: FindingTable[Row], context: ReportContext
    ) -> FindingTable[Row]:
        """This site's evidence on other sites' findings.

        It has only the published ``asked`` and ``others``, since their sites may be strangers.
        """

    def effect(self, findings: FindingTable[Row]) -> pl.DataFrame:
        """The effect size of each finding, by which sites are compared. See ``effects``."""
        return four_fold_effect(findings)

    def strength(self, findings: FindingTable[Row]) -> pl.DataFrame:
        """Each finding's strength and its standard error, by which editions are compared."""
        return strengths(self.effect(findings))


@runtime_checkable
class CountsOtherGroups(Protocol):
    """What ``count`` gives speaks of other groups of rows than its own findings do."""

    @property
    def count_exposes(self) -> Sequence[Exposure]: ...


@runtime_checkable
class AsksMore(Protocol[Settings]):
    """Further questions belong in any report with one of its own."""

    @abstractmethod
    def further_questions(self, site: Site, settings: Settings) -> dict[str, Question]:
        """Those questions, by name."""


@runtime_checkable
class CountsBesideFindings(Protocol[Own]):
    """Its answer has counts beside those of the findings, which must pass the gate too."""

    @abstractmethod
    def screened(self, site: Site, answer: Own, admit: Admit) -> Own:
        """The answer without such counts as may not be published."""


def comparable(kind: type) -> Comparable[Any, Any] | None:
    """The procedure whose answers, or findings, are of a class, if it is comparable."""
    found = procedure_of(kind)
    return found if isinstance(found, Comparable) else None


def count_exposures(kind: type) -> Sequence[Exposure]:
    """What findings of a class say about groups of rows, where they were only counted."""
    found = procedure_of(kind)
    if isinstance(found, CountsOtherGroups):
        return found.count_exposes
    return found.exposes if found else ()
