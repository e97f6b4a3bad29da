"""A global report arranged for its page: patterns by site, and sites by site."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import polars as pl

from fourfold.grammar.judgements import Outcome, Status
from fourfold.kb.ranking import HANDFUL, ROW, cards, grouped, take_turns
from fourfold.kb.sites.distances import ALL_PAIRS_UP_TO
from fourfold.kb.sites.matching import Topic
from fourfold.kb.sites.panel import share_of_room
from fourfold.ontology.comparisons import ComparedQuestion, GlobalReport, SitePair
from fourfold.ontology.individuals import Spread
from fourfold.ontology.kinds.items import ExceptionFinding
from fourfold.ontology.records import Answer, Report
from fourfold.reports.compared import ComparedPattern, compared_patterns
from fourfold.reports.levels import LevelView, level_views
from fourfold.reports.summary import Summary

_LISTED = (
    "sites_counted",
    "sites_holding",
    "odds_ratio",
    "odds_ratio_from",
    "odds_ratio_to",
    "heterogeneity",
    "heterogeneity_p",
)
_SITES_WHERE = {
    "holds_at": Outcome.HOLDS,
    "fails_at": Outcome.FAILS,
    "too_few_rows_at": Outcome.TOO_FEW_ROWS,
    "withheld_at": Outcome.WITHHELD,
}


@dataclass(frozen=True)
class Section:
    id: str
    """The question's name, with its rank if an earlier one has that name too."""
    question: ComparedQuestion
    asked: Answer
    askers: set[int]
    rows: list[ComparedPattern]
    """All of them, best first."""
    groups: list[list[ComparedPattern]]
    """Those that the page lists, in groups on the same attributes."""

    @property
    def spreads(self) -> list[str]:
        """The spread of each pattern that has one."""
        return [x.spread.value for x in self.rows if x.spread]


class Furthest(NamedTuple):
    """What the matrix of distances shows of one site, and how much of that is proven."""

    site: int
    distance: float
    among_others: float
    apart: list[int]
    """The sites from which it differs beyond chance."""
    unproven: list[int]


@dataclass(frozen=True, eq=False)
class Overview:
    report: GlobalReport
    topics: Sequence[Topic]
    reports: Sequence[Report]
    folders: Sequence[str]
    summaries: Sequence[Summary]

    def shown(self, row: ComparedPattern) -> bool:
        """Whether the page has a line for a pattern, to which a card can link."""
        return row.is_item or row in self._listed

    @cached_property
    def _listed(self) -> set[ComparedPattern]:
        return {x for section in self.sections for group in section.groups for x in group}

    @cached_property
    def _rows(self) -> list[list[ComparedPattern]]:
        return list(map(compared_patterns, self.report.questions, self.topics))

    @cached_property
    def items(self) -> list[ComparedPattern]:
        """The items of knowledge, which the page has in a table of their own."""
        return [x for rows in self._rows for x in rows if x.is_item]

    @cached_property
    def sections(self) -> list[Section]:
        most, found = share_of_room(max(HANDFUL, len(self.reports))), list[Section]()
        for question, topic, rows in zip(
            self.report.questions, self.topics, self._rows, strict=True
        ):
            if others := sorted((x for x in rows if not x.is_item), key=lambda x: x.merit):
                taken = any(x.id == question.name for x in found)
                name = f"{question.name}-{question.rank}" if taken else question.name
                found.append(
                    Section(
                        name, question, topic.question, topic.askers, others, _grouped(others, most)
                    )
                )
        return found

    @cached_property
    def contradicted(self) -> list[ComparedPattern]:
        """One item on each set of attributes, since items may restate each other."""
        rows = (x for x in self.items if x.contradicted_at)
        return [x for x, *_ in grouped(rows, lambda x: x.pattern.about)]

    @cached_property
    def confirmed(self) -> list[ComparedPattern]:
        rows = (x for x in self.items if x.confirmed_at)
        return sorted(rows, key=lambda x: -len(x.confirmed_at))

    @cached_property
    def unsettled(self) -> list[ComparedPattern]:
        """The items on which all that any site shows could be drift."""
        rows = (x for x in self.items if not x.confirmed_at and not x.contradicted_at)
        return [x for x in rows if x.sites_with("consistent", "inconsistent")]

    @cached_property
    def new(self) -> list[ComparedPattern]:
        """A handful of distinct new patterns, those that hold at most sites first."""
        leaders = [group[0] for section in self.sections for group in section.groups]
        leaders.sort(key=lambda x: -x.sites_holding)
        rows = [
            x
            for x in leaders
            if x.status is Status.NEW and x.solid and x.spread is not Spread.DISPUTED
        ]
        return cards(rows, self.contradicted) or cards(rows)

    @cached_property
    def against(self) -> list[ComparedPattern]:
        """Exceptions and conflicts, apart from those with an item that is contradicted anyway."""
        rows = [x for section in self.sections for x in section.rows if x.solid]
        known = {x.pattern.iri for x in self.items if x.contradicted_at}
        reversals = (
            x
            for x in rows
            if x.row_type is ExceptionFinding
            and not x.first.within
            and x.first.exception_to.iri not in known
        )
        exceptions = [x for x, *_ in grouped(reversals, lambda x: x.first.exception_to.iri)][:ROW]
        # Conflicts with one item are the same contradiction, whatever else their rules name.
        told = {
            *(x.pattern.label for x in self.contradicted),
            *(x.first.exception_to.label for x in exceptions),
        }
        against = (
            x for x in rows if x.status is Status.CONFLICT and told.isdisjoint(x.comparison.against)
        )
        conflicts = (
            x for x, *_ in grouped(against, lambda x: x.comparison.against or x.pattern.iri)
        )
        return exceptions + cards(
            conflicts, [*self.contradicted, *exceptions], ROW - len(exceptions)
        )

    @cached_property
    def disputed(self) -> list[ComparedPattern]:
        rows = (x for section in self.sections for x in section.rows if x.solid)
        shown = [*self.contradicted, *self.against]
        return cards((x for x in rows if x.spread is Spread.DISPUTED), shown, ROW)

    @cached_property
    def levels(self) -> list[LevelView]:
        return level_views(self.report, self.reports)

    @cached_property
    def outliers(self) -> dict[int, list[ComparedPattern]]:
        """By the position of each site that stands apart, the patterns that set it apart."""
        sites = (x for x in self.report.sites if x.stands_apart_by)
        found = {x.rank - 1: [self._by_finding[iri] for iri in x.stands_apart_by] for x in sites}
        return {i: sorted(rows, key=lambda x: -x.gap_from_typical(i)) for i, rows in found.items()}

    @cached_property
    def furthest(self) -> Furthest | None:
        """The site whose mean distance from the others is greatest, if they are nearer each
        other."""
        pairs = {tuple(self.positions(x)): x for x in self.report.pairs}
        if not 2 < len(self.reports) <= ALL_PAIRS_UP_TO or not pairs:
            return None

        def of(site: int) -> dict[int, SitePair]:
            return {sum(x) - site: y for x, y in pairs.items() if site in x}

        means = {i: fmean(x.distance for x in of(i).values()) for own in pairs for i in own}
        site = max(means, key=means.__getitem__)
        others = [y.distance for x, y in pairs.items() if site not in x]
        if not others or means[site] <= fmean(others):
            return None
        apart = sorted(i for i, x in of(site).items() if x.different)
        unproven = [i for i in range(len(self.reports)) if i not in (site, *apart)]
        return Furthest(site, means[site], fmean(others), apart, unproven)

    @cached_property
    def clusters(self) -> list[list[int]]:
        """The positions of the sites in each cluster."""
        found = defaultdict(list)
        for site in self.report.sites:
            found[site.cluster or 1].append(site.rank - 1)
        return [found[x] for x in sorted(found)]

    def positions(self, pair: SitePair) -> list[int]:
        return sorted(self._positions[iri] for iri in pair.reports)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {report.iri: i for i, report in enumerate(self.reports)}

    @cached_property
    def pairs(self) -> list[SitePair]:
        """The pairs of sites: those that differ first, and then the most distant."""
        in_order = sorted(self.report.pairs, key=self.positions)
        return sorted(in_order, key=lambda x: (x.different, x.distance), reverse=True)

    def by_sites(self, pairs: Sequence[SitePair]) -> dict[tuple[int, ...], SitePair]:
        return {tuple(self.positions(x)[::step]): x for x in pairs for step in (1, -1)}

    def apart(self, pair: SitePair) -> list[ComparedPattern]:
        """The patterns that set two sites apart, the clearest first."""
        rows, sites = [self._by_finding[iri] for iri in pair.apart_by], self.positions(pair)
        return sorted(rows, key=lambda x: (-x.gap(*sites), x.question.rank, x.line))

    @cached_property
    def _by_finding(self) -> dict[str, ComparedPattern]:
        by_topic = zip(self.topics, self._rows, strict=True)
        return {
            iri: x
            for topic, rows in by_topic
            for iri, x in zip(topic.lines["iri"].to_list(), rows, strict=True)
        }

    def table(self) -> pl.DataFrame:
        """A row for each pattern that is compared."""
        names = pl.lit(pl.Series([x.label for x in self.report.sites])).gather("site")
        frames = [
            pl.DataFrame(
                schema={
                    **dict.fromkeys(["question", "pattern", "spread"], pl.String),
                    **{
                        name: pl.Int64 if name.startswith("sites") else pl.Float64
                        for name in _LISTED
                    },
                    **dict.fromkeys(_SITES_WHERE, pl.String),
                }
            )
        ]
        for question, topic in zip(self.report.questions, self.topics, strict=True):
            cells = topic.cells.sort("line", "site").with_columns(name=names)
            places = cells.group_by("line", maintain_order=True).agg(
                pl.col("name").filter(outcome=y.value).str.join("; ").alias(x)
                for x, y in _SITES_WHERE.items()
            )
            own = question.comparisons.frame.select(
                pl.lit(question.name).alias("question"),
                pl.col("text").alias("pattern"),
                pl.col("spread").cast(pl.String),
                *_LISTED,
            )
            frames.append(own.hstack(places.drop("line")))
        return pl.concat(frames)


def _grouped(rows: list[ComparedPattern], most: int) -> list[list[ComparedPattern]]:
    """So many rows in groups on the same attributes. Each group's best comes before any second."""

    def key(row: ComparedPattern) -> Hashable:
        return row.merit[0], row.pattern.about

    return grouped(islice(take_turns(rows, key), most), key)
