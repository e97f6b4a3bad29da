"""The records of modes. ``terms/modes.ttl`` defines each term."""

from typing import Annotated

from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FrequencyPattern
from fourfold.ontology.records import Answer, Finding
from fourfold.ontology.resources import record


@record("ff:ModeFinding")
class ModeFinding(Finding):
    pattern: Annotated[FrequencyPattern, "ff:pattern"]
    having: Annotated[int | None, "ff:having"] = None
    lacking: Annotated[int | None, "ff:lacking"] = None

    @property
    def brief(self) -> str:
        return "" if self.having is None else f"{self.having} against {self.lacking}"


@record("ff:ModeQuestion")
class ModeAnswer(Answer):
    findings: Annotated[FindingTable[ModeFinding], "ff:finding"]
