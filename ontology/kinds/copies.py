"""The records of near-copies. ``terms/wide.ttl`` defines each term."""

from typing import Annotated, Any, ClassVar

import polars as pl

from fourfold.grammar.formulas import OutOfStep
from fourfold.grammar.printing import show
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import RelatednessPattern
from fourfold.ontology.records import Answer, AttributeRecord, Finding
from fourfold.ontology.resources import record


@record("ff:CopyFinding")
class CopyFinding(Finding):
    """A group that moves as one, or with ``parts`` a member that for a while does not."""

    pattern: Annotated[RelatednessPattern, "ff:pattern"]
    reading: Annotated[str | None, "rdfs:comment"] = None
    representative: Annotated[AttributeRecord | None, "ff:representative"] = None
    mirrored: Annotated[tuple[AttributeRecord, ...], "ff:mirrored"] = ()
    correlation: Annotated[float | None, "ff:correlation"] = None
    parts: Annotated[AttributeRecord | None, "ff:parts"] = None
    behaviour: Annotated[str | None, "ff:partsAs"] = None
    start: Annotated[float | None, "ff:partsFrom"] = None
    end: Annotated[float | None, "ff:partsUntil"] = None
    gap: Annotated[float | None, "ff:partsBy"] = None

    @classmethod
    def are_claims(cls, findings: FindingTable[Any]) -> pl.Series:
        return findings.column("parts").is_not_null()

    @property
    def subject(self) -> str:
        return show(OutOfStep(self.parts.name, self.behaviour or "")) if self.parts else ""


@record("ff:CopyQuestion")
class CopyAnswer(Answer):
    findings: Annotated[FindingTable[CopyFinding], "ff:finding"]

    is_compared: ClassVar[bool] = False
