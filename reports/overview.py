"""Several sites side by side: items of knowledge by site, and rules by site."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

from fourfold.grammar.judgements import Outcome, Status, Verdict
from fourfold.ontology import guha
from fourfold.ontology.records import Question, Report
from fourfold.reports.summary import Found, Summary, distinct, findings, summarise


@dataclass(frozen=True)
class Row(Generic[Found]):
    """One pattern's finding at each site, or None where a site's report lacks it."""

    cells: list[Found | None]

    @property
    def first(self) -> Found:
        return next(filter(None, self.cells))


class ItemRow(Row[guha.ItemFinding]):
    @property
    def confirmed(self) -> int:
        return sum(x.verdict in (Verdict.CONFIRMED, Verdict.TRUE) for x in filter(None, self.cells))

    @property
    def contradicted(self) -> int:
        return sum(x.verdict is Verdict.CONTRADICTED for x in filter(None, self.cells))


class RuleRow(Row[guha.RuleFinding]):
    @cached_property
    def mined(self) -> list[guha.RuleFinding]:
        return [x for x in self.cells if x and x.status]

    @cached_property
    def holds(self) -> int:
        return sum(x.outcome is Outcome.HOLDS for x in filter(None, self.cells))

    @cached_property
    def status(self) -> Status:
        """A conflict anywhere is a conflict. Otherwise, what one site explains is explained."""
        statuses = [x.status for x in self.mined if x.status]
        if Status.CONFLICT in statuses:
            return Status.CONFLICT
        return min(statuses, key=list(Status).index, default=Status.NEW)

    @property
    def significant(self) -> bool:
        return any(x.significant for x in self.mined)

    @cached_property
    def solid(self) -> bool:
        return any(x.significant and not x.redundant for x in self.mined)

    @cached_property
    def merit(self) -> tuple[object, ...]:
        departure = sum(x.departure or 0 for x in self.mined)
        order = 2 if self.status.known else self.status is Status.NEW
        return order, not self.solid, -self.holds, -departure, self.first.pattern.text


@dataclass(frozen=True)
class Overview:
    reports: Mapping[str, Report]
    """By folder."""

    @cached_property
    def summaries(self) -> list[Summary]:
        return list(map(summarise, self.reports.values()))

    @cached_property
    def items(self) -> list[ItemRow]:
        by_site = [
            {x.line: x for x in findings(report, guha.ItemFinding)}
            for report in self.reports.values()
        ]
        lines = dict.fromkeys(line for found in by_site for line in found)
        return [ItemRow([found.get(line) for found in by_site]) for line in lines]

    @cached_property
    def questions(self) -> list[tuple[Question, list[list[RuleRow]]]]:
        """Each question for rules, with its rules in groups on the same attributes."""
        asked: dict[str, Question] = {}
        cells: dict[str, dict[str, list[guha.RuleFinding | None]]] = defaultdict(dict)
        for site, report in enumerate(self.reports.values()):
            for question in (x for x in report.questions if isinstance(x, guha.RuleQuestion)):
                asked.setdefault(question.name, question)
                for x in (x for x in question.findings if isinstance(x, guha.RuleFinding)):
                    cells[question.name].setdefault(x.pattern.iri, [None] * len(self.reports))[
                        site
                    ] = x
        return [
            (x, _grouped(list(map(RuleRow, cells[name].values())))) for name, x in asked.items()
        ]

    @cached_property
    def new(self) -> list[RuleRow]:
        """A handful of distinct new rules, those that hold at most sites first."""
        leaders = [group[0] for _, groups in self.questions for group in groups]
        rows = {id(x.first): x for x in leaders if x.status is Status.NEW and x.solid}
        shown = [x.first for x in self.items if x.contradicted]
        return [rows[id(x)] for x in distinct((x.first for x in rows.values()), shown)]


def _grouped(rows: list[RuleRow]) -> list[list[RuleRow]]:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.merit):
        groups[row.merit[0], frozenset(x.name for x in row.first.pattern.about)].append(row)
    return list(groups.values())
