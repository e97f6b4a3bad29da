"""What a procedure needs to know of the report that its findings go into."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fourfold.kb.tally import Funnel
from fourfold.ontology.finding_table import FindingTable, Row
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.iris import digest, part_iri, segment
from fourfold.ontology.records import DataSet, Pattern


@dataclass(frozen=True)
class ReportContext:
    """Where one question stands in one site's report, and what that report may disclose."""

    report: str
    """The report's IRI."""
    data_set: DataSet
    formulas: FormulaRecords = field(compare=False)
    disclosure: Disclosure
    """Only a report that is open may have times, devices and what is rare."""
    smallest_group: int
    """The fewest rows that a point of a curve, or any other part of a picture, may stand for."""
    name: str = ""
    rank: int = 0
    whole_list: str | None = None
    found: int | None = None
    withheld: int | None = None
    untested: int | None = None
    """Of the withheld findings, those that were too many to test for disclosure."""
    funnel: Funnel = field(default_factory=Funnel)
    """Of all the question's findings, whether or not the report keeps them."""
    found_here: Sequence[str] = ()
    """The IRIs of the patterns on which the question has a finding already."""

    @property
    def iri(self) -> str:
        return part_iri(self.report, f"question/{segment(self.name)}")

    def header(self, label: str) -> dict[str, Any]:
        """The fields that every answer has."""
        names = ("iri", "name", "rank", "whole_list", "found", "withheld", "untested")
        fields = {"label": label, **{name: getattr(self, name) for name in names}}
        if claims := self.funnel.claims:
            fields |= {"claims": claims, "set_aside": self.funnel.known}
        return fields | {"groups_to_read": self.funnel.groups}

    def about(
        self,
        findings: FindingTable[Row],
        patterns: Iterable[Pattern],
        suffixes: Iterable[object] | None = None,
    ) -> FindingTable[Row]:
        """The findings with their patterns, IRIs and data set.

        A suffix tells apart the IRIs of several findings on one pattern.
        """
        patterns = list(patterns)
        iris = [f"{self.iri}/{x.iri.rpartition('/')[2]}" for x in patterns]
        if suffixes is not None:
            iris = [x if y == "" else f"{x}-{y}" for x, y in zip(iris, suffixes, strict=True)]
        return findings.with_values(
            pattern=patterns, data_set=[self.data_set] * len(findings), iri=iris
        )

    def suffixes(self, others: FindingTable[Any]) -> list[str]:
        """Suffixes for the IRIs of patterns that this site counts in several sites' windows."""
        patterns = others.column("pattern").to_list()
        uses = Counter([*patterns, *self.found_here])
        terms = zip(patterns, others.row_type.terms(others), strict=True)
        return [digest(repr(x))[:6] if uses[pattern] > 1 else "" for pattern, x in terms]
