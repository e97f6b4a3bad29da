"""A global report arranged for its page: patterns by site, and sites by site."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import copysign

import polars as pl

from fourfold.grammar.judgements import Outcome, Status, Verdict
from fourfold.grammar.quantifiers import Kind
from fourfold.kb.sites.matching import outcome_of
from fourfold.kb.sites.pooling import Z
from fourfold.ontology import guha
from fourfold.ontology.comparisons import (
    ComparedQuestion,
    Comparison,
    GlobalReport,
    SitePair,
    Spread,
)
from fourfold.ontology.records import Finding, Report
from fourfold.reports.summary import Summary, distinct, is_solid

_CELLS_SHOWN = 12_000
"""A page lists so many patterns times sites for each question. ``comparison.csv`` has all."""


@dataclass(frozen=True, eq=False)
class Row:
    """One pattern, with each site's finding by the site's position."""

    comparison: Comparison
    cells: dict[int, Finding]
    question: ComparedQuestion

    @cached_property
    def mined(self) -> list[Finding]:
        return [x for x in self.cells.values() if x.rank is not None]

    @cached_property
    def first(self) -> Finding:
        """One that is written in shared terms, if there is one."""
        shared = (
            x
            for x in (*self.mined, *self.cells.values())
            if x.pattern.iri == self.comparison.compared_pattern
        )
        return next(shared, next(iter(self.cells.values())))

    @cached_property
    def status(self) -> Status | None:
        """A conflict anywhere is a conflict. Otherwise, what one site explains is explained."""
        statuses: list[Status] = list(
            filter(None, (getattr(x, "status", None) for x in self.mined))
        )
        return (
            Status.CONFLICT
            if Status.CONFLICT in statuses
            else min(statuses, key=list(Status).index, default=None)
        )

    @cached_property
    def significant(self) -> bool:
        return any(getattr(x, "significant", None) is not False for x in self.mined)

    @cached_property
    def solid(self) -> bool:
        return any(map(is_solid, self.mined))

    @cached_property
    def merit(self) -> tuple[object, ...]:
        order = 2 if self.status and self.status.known else self.status is not Status.CONFLICT
        rank = min((x.rank or 0 for x in self.mined), default=0)
        return (
            order,
            not self.solid,
            self.comparison.spread is not Spread.DISPUTED,
            -self.comparison.sites_holding,
            rank,
        )

    @property
    def negative(self) -> bool:
        """Whether it is a rule that says its succedent is rarer than usual."""
        return Kind.BELOW_AVERAGE.spelling in self.question.asked_as

    @property
    def reversed_at(self) -> list[int]:
        """The sites whose 95% interval lies on the other side of no effect."""
        direction = copysign(1, (self.first.effect or (1,))[0])
        effects = {i: x.effect for i, x in self.cells.items() if x.effect}
        return [i for i, (effect, error) in effects.items() if direction * effect < -Z * error]

    def outcome(self, site: int) -> str:
        return outcome_of(self.cells.get(site)).value

    def sites_with(self, *verdicts: str) -> list[int]:
        items = ((i, x) for i, x in self.cells.items() if isinstance(x, guha.ItemFinding))
        return [i for i, x in items if x.verdict.value in verdicts]


@dataclass(frozen=True)
class Section:
    question: ComparedQuestion
    rows: list[Row]
    """All of them, best first."""
    groups: list[list[Row]]
    """Those that the page lists, in groups on the same attributes."""


@dataclass(frozen=True, eq=False)
class Overview:
    report: GlobalReport
    reports: Sequence[Report]
    folders: Sequence[str]
    summaries: Sequence[Summary]

    @cached_property
    def _findings(self) -> dict[str, tuple[int, Finding]]:
        return {
            x.iri: (i, x)
            for i, report in enumerate(self.reports)
            for question in report.questions
            for x in question.findings
        }

    @cached_property
    def _rows(self) -> list[tuple[ComparedQuestion, list[Row]]]:
        return [
            (
                question,
                [
                    Row(x, dict(self._findings[iri] for iri in x.findings), question)
                    for x in question.comparisons
                ],
            )
            for question in self.report.questions
        ]

    @cached_property
    def items(self) -> list[Row]:
        return [x for _, rows in self._rows for x in rows if isinstance(x.first, guha.ItemFinding)]

    @cached_property
    def sections(self) -> list[Section]:
        found = []
        for question, rows in self._rows:
            others = sorted(
                (x for x in rows if not isinstance(x.first, guha.ItemFinding)),
                key=lambda x: x.merit,
            )
            if others:
                found.append(
                    Section(
                        question,
                        others,
                        _grouped(others, _CELLS_SHOWN // max(4, len(self.reports))),
                    )
                )
        return found

    def _handful(self, rows: list[Row], shown: Sequence[Row] = (), most: int = 5) -> list[Row]:
        by_finding = {id(x.first): x for x in rows}
        return [
            by_finding[id(x)]
            for x in distinct((x.first for x in rows), (x.first for x in shown), most)
        ]

    @cached_property
    def contradicted(self) -> list[Row]:
        return [x for x in self.items if x.sites_with(Verdict.CONTRADICTED.value)]

    @cached_property
    def confirmed(self) -> list[Row]:
        rows = (x for x in self.items if x.comparison.sites_holding)
        return sorted(rows, key=lambda x: -x.comparison.sites_holding)

    @cached_property
    def new(self) -> list[Row]:
        """A handful of distinct new patterns, those that hold at most sites first."""
        leaders = [group[0] for section in self.sections for group in section.groups]
        leaders.sort(key=lambda x: -x.comparison.sites_holding)
        rows = [
            x
            for x in leaders
            if x.status is Status.NEW and x.solid and x.comparison.spread is not Spread.DISPUTED
        ]
        return self._handful(rows, self.contradicted) or self._handful(rows)

    @cached_property
    def against(self) -> list[Row]:
        """Exceptions and conflicts, apart from those with an item that is contradicted anyway."""
        rows = [x for section in self.sections for x in section.rows if x.solid]
        exceptions = [
            x for x in rows if isinstance(x.first, guha.ExceptionFinding) and not x.first.within
        ]
        known = {x.first.pattern.iri for x in self.contradicted}
        exceptions = [x for x in exceptions if x.first.subject[1].iri not in known][:3]
        conflicts = [x for x in rows if x.status is Status.CONFLICT]
        return exceptions + self._handful(
            conflicts, [*self.contradicted, *exceptions], 3 - len(exceptions)
        )

    @cached_property
    def disputed(self) -> list[Row]:
        rows = (x for section in self.sections for x in section.rows)
        return self._handful(
            [x for x in rows if x.comparison.spread is Spread.DISPUTED and x.solid], most=3
        )

    def positions(self, pair: SitePair) -> list[int]:
        return sorted(self._positions[iri] for iri in pair.reports)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {report.iri: i for i, report in enumerate(self.reports)}

    def by_sites(self, pairs: Sequence[SitePair]) -> dict[tuple[int, ...], SitePair]:
        return {tuple(self.positions(x)[::step]): x for x in pairs for step in (1, -1)}

    def apart(self, pair: SitePair) -> list[Row]:
        return [self._by_finding[iri] for iri in pair.apart_by]

    @cached_property
    def _by_finding(self) -> dict[str, Row]:
        return {x.iri: row for _, rows in self._rows for row in rows for x in row.cells.values()}

    def table(self) -> pl.DataFrame:
        fields = [
            "sites_counted",
            "sites_holding",
            "odds_ratio",
            "odds_ratio_from",
            "odds_ratio_to",
            "heterogeneity",
            "heterogeneity_p",
        ]
        names = [x.label for x in self.report.sites]
        rows = [
            (
                question.name,
                row.comparison.text,
                row.comparison.spread and row.comparison.spread.value,
                *(getattr(row.comparison, name) for name in fields),
                *(
                    "; ".join(names[i] for i, x in row.cells.items() if outcome_of(x) is y)
                    for y in (Outcome.HOLDS, Outcome.FAILS, Outcome.TOO_FEW_ROWS)
                ),
            )
            for question, found in self._rows
            for row in found
        ]
        columns = {
            **dict.fromkeys(["question", "pattern", "spread"], pl.String),
            **{name: pl.Int64 if name.startswith("sites") else pl.Float64 for name in fields},
            **dict.fromkeys(["holds_at", "fails_at", "too_few_rows_at"], pl.String),
        }
        return pl.DataFrame(rows, columns, orient="row")


def _grouped(rows: list[Row], most: int) -> list[list[Row]]:
    """Each group's best comes before any group's second."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.merit[0], frozenset(x.name for x in row.first.pattern.about)].append(row)
    kept = list(groups.values())[:most]
    places = sorted((depth, i) for i, group in enumerate(kept) for depth in range(len(group)))[
        :most
    ]
    depths = {i: depth for depth, i in places}
    return [group[: depths[i] + 1] for i, group in enumerate(kept)]
