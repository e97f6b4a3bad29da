"""Which of a report's findings a formula names."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Decision, Formula, OutOfStep, Subject
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.sites.disclosure import question_context
from fourfold.kb.sites.publishing import SiteResults
from fourfold.kb.summaries.text import Cited
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.kinds.deviations import deviation_pattern
from fourfold.ontology.kinds.follow_ups import FollowUp
from fourfold.ontology.records import Answer, Finding, Report


class Located(NamedTuple):
    """A finding, and where a report has it."""

    finding: Any
    answer: Answer
    table: FindingTable[Any]
    row: int

    @property
    def is_counted(self) -> bool:
        return bool(self.table.row_type.are_counted(self.table.take([self.row]))[0])


def located(report: Report) -> Iterator[Located]:
    """Every finding. One of an earlier edition is left out unless it could be counted again."""
    for answer in report.answers:
        for table in (*answer.tables, *(x for x in answer.carried if comparable(x.row_type))):
            yield from (Located(x, answer, table, i) for i, x in enumerate(table))


def bound(formula: Formula | Subject | None, schema: Schema) -> Formula | Subject | None:
    """A formula as a table spells it, or None if the table lacks a name."""
    with suppress(FourfoldError):
        match formula:
            case OutOfStep(name):
                return replace(formula, attribute=schema[name].name)
            case _ if isinstance(formula, Boolean):
                return schema.bind_boolean(formula)
            case _ if isinstance(formula, Formula):
                return schema.bind(formula)
    return None


class Lookup:
    """The findings of one report, by the texts of their patterns and of decisions on them."""

    def __init__(self, report: Report, schema: Schema) -> None:
        self.report, self._schema, self._formulas = report, schema, FormulaRecords(schema)
        # A follow-up is a mark on a finding, which is cited in its place.
        self.findings = [x for x in located(report) if not isinstance(x.finding, FollowUp)]
        self._by_text = defaultdict[str, list[Located]](list)
        for text in (attrgetter("pattern.text"), attrgetter("subject")):
            for x in self.findings:
                self._by_text[folded(text(x.finding))].append(x)

    def spellings(self, cited: Cited) -> list[str]:
        """The texts under which a report may have it, with or without its thresholds."""
        own = bound(cited.formula, self._schema)
        texts = [cited.text, *(show(x) for x in (cited.formula, own) if x)]
        if isinstance(own, Formula) and not isinstance(own, Decision):
            texts.append(self._formulas.pattern(own).text)
        return list(map(folded, texts))

    def unnamed(self, cited: Cited) -> str | None:
        """The text of a deviation in a report that withholds the names of machines."""
        if not isinstance(own := bound(cited.formula, self._schema), OutOfStep) or not own.machine:
            return None
        attribute = self._formulas.attribute(own.attribute)
        return folded(deviation_pattern(attribute, own.behaviour, own.is_standing, "").text)

    def find(self, cited: Cited, results: SiteResults) -> Located | None:
        """The first that has its evidence, or else the first."""
        found = [y for x in self.spellings(cited) for y in self._by_text.get(x, ())]
        found += self._at_machine(cited, results)
        return min(found, key=lambda x: not x.is_counted, default=None)

    def formula_of(self, finding: Finding) -> str:
        """How to cite a finding: by its pattern, unless an earlier one has that too."""
        if isinstance(finding, FollowUp):
            return finding.line
        texts = filter(None, [finding.pattern.text, finding.subject])
        own = (x for x in texts if self._by_text[folded(x)][0].finding.iri == finding.iri)
        return next(own, finding.pattern.text)

    def _at_machine(self, cited: Cited, results: SiteResults) -> Iterator[Located]:
        """Only the site knows which of the deviations at unnamed machines is meant."""
        for x in self._by_text.get(self.unnamed(cited) or "?", ()):
            result, spellings = results.results[x.answer.name], self.spellings(cited)
            rows = np.flatnonzero(
                [folded(y) in spellings for y in result.findings.frame["formula"]]
            )
            context = question_context(self.report, x.answer.name, 0, self._formulas)
            if len(rows) and x.finding.reading in result.described(rows, context).values("reading"):
                yield x
