"""The global report's own records, and the request for what is still open."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from fourfold.grammar.judgements import Verdict
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.common_units import CommonUnits
from fourfold.kb.sites.distances import NEAR, Distance, Likeness
from fourfold.kb.sites.gaps import compared_levels
from fourfold.kb.sites.knowledge_base import KnownItem, known_items
from fourfold.kb.sites.matching import Topic, line_up
from fourfold.kb.sites.pooling import pooled
from fourfold.kb.sites.statuses import PooledKnowledge
from fourfold.kb.sites.translation import Translator
from fourfold.miners.statistics.family import Family
from fourfold.ontology.comparisons import (
    ComparedQuestion,
    ComparedSite,
    Comparison,
    CountRequest,
    FailedSource,
    GlobalReport,
    RequestPart,
    SitePair,
)
from fourfold.ontology.file_names import GLOBAL_FILE, REQUEST_FILE
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import Spread
from fourfold.ontology.records import Report
from fourfold.ontology.resources import Iri, rounded


@dataclass(frozen=True, eq=False)
class SiteComparison:
    """Some reports, compared under the IRI of a global report."""

    reports: Sequence[Report]
    names: Sequence[str]
    """What each site is called here. No two are called the same."""
    iri: str
    alignments: Mapping[str, Alignment] | None = None

    @cached_property
    def _units(self) -> CommonUnits:
        return CommonUnits(self.reports, self.names, self.alignments or {})

    @cached_property
    def with_shared_levels(self) -> list[Report]:
        """The reports, with their levels in shared terms and units."""
        own = ((x, Translator(self._units.alignments[x.iri])) for x in self.reports)
        return [replace(x, levels=tuple(map(y.level, x.levels))) for x, y in own]

    @cached_property
    def topics(self) -> list[Topic]:
        """In the order of the global report's questions."""
        return line_up(self.reports, self._units.alignments)

    @cached_property
    def items(self) -> list[KnownItem]:
        return known_items(self.reports, self.iri, self._units.alignments)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.topics, len(self.reports))

    def global_report(self, title: str, failures: Sequence[tuple[str, str]]) -> GlobalReport:
        likeness, knowledge = self.likeness, PooledKnowledge(self.reports, self.topics)
        places = {site: i for i, site in enumerate(likeness.order, 1)}
        return GlobalReport(
            iri=self.iri,
            title=title,
            issued=max(x.issued for x in self.reports),
            sources=tuple(Iri(x.iri) for x in self.reports),
            sites=tuple(
                ComparedSite(
                    iri=f"{self.iri}/site/{i + 1}",
                    label=name,
                    rank=i + 1,
                    report=Iri(report.iri),
                    cluster_rank=places[i],
                    odd_one_out=i == likeness.odd_one_out,
                    cluster=likeness.clusters[i],
                    stands_apart_by=tuple(map(Iri, likeness.outliers.get(i, ()))),
                )
                for i, (name, report) in enumerate(zip(self.names, self.reports, strict=True))
            ),
            questions=tuple(
                self._question(rank, x, knowledge) for rank, x in enumerate(self.topics, 1)
            ),
            pairs=self._pairs(self.iri, likeness.pairs()),
            levels=compared_levels(self.iri, self.with_shared_levels),
            not_compared=self._units.obstacles,
            notes=self._units.notes,
            pooled=tuple(x.pooled for x in self.items if x.pooled),
            failures=tuple(
                FailedSource(
                    iri=f"{self.iri}/failure/{i}", label=source, rank=i, description=reason
                )
                for i, (source, reason) in enumerate(failures, 1)
            ),
        )

    def _question(self, rank: int, topic: Topic, knowledge: PooledKnowledge) -> ComparedQuestion:
        iri, sites = f"{self.iri}/question/{rank}", len(self.reports)
        return ComparedQuestion(
            iri=iri,
            name=topic.question.name,
            label=topic.question.label,
            rank=rank,
            asked_as=topic.question.asked_as,
            comparisons=_comparisons(iri, topic, knowledge),
            pairs=self._pairs(iri, self.likeness.pairs(topic)),
            open_cells=int((sites - topic.lines["sites"].gather(topic.panel)).sum()),
        )

    def _pairs(self, iri: str, found: Sequence[Distance]) -> tuple[SitePair, ...]:
        return tuple(
            SitePair(
                iri=f"{iri}/pair/{x.sites[0] + 1}-{x.sites[1] + 1}",
                reports=tuple(Iri(self.reports[i].iri) for i in x.sites),
                distance=rounded(x.distance),
                patterns_compared=x.patterns,
                alike=not x.apart and x.distance < NEAR,
                different=bool(x.apart),
                apart_by=tuple(map(Iri, x.apart)),
            )
            for x in found
        )

    def request(self) -> CountRequest | None:
        """The patterns that some site has not counted: those of each question's panel."""
        parts: list[RequestPart] = []
        iri = self.iri.replace(f"/{GLOBAL_FILE}#", f"/{REQUEST_FILE}#") + "/request"
        for topic in self.topics:
            lines = topic.lines[topic.panel].filter(pl.col("sites") < len(self.reports))
            for (sites,), alike in lines.group_by("having", maintain_order=True):
                having = set(sites)
                part = RequestPart(
                    iri=f"{iri}/{len(parts) + 1}",
                    rank=len(parts) + 1,
                    asks=topic.question.question_only(),
                    examples=_examples(topic, alike),
                    open_at=tuple(
                        Iri(x.iri) for i, x in enumerate(self.reports) if i not in having
                    ),
                )
                parts.append(part)
        return (
            CountRequest(iri=iri, parts=tuple(parts), units=self._units.records(iri))
            if parts
            else None
        )


def _examples(topic: Topic, lines: pl.DataFrame) -> tuple[Findings, ...]:
    """The best finding on each of some patterns, in a table for each class of findings."""
    by_class = defaultdict(list)
    for (source,), own in lines.group_by("source", maintain_order=True):
        table = topic.sources[source].shared.take(own["row"].to_numpy())
        by_class[table.row_type].append(table.published())
    return tuple(FindingTable.concat(x).sort("rank", "iri") for x in by_class.values())


def _comparisons(iri: str, topic: Topic, knowledge: PooledKnowledge) -> FindingTable[Comparison]:
    findings = topic.cells.sort("iri").group_by("line").agg(findings="iri")
    frame = topic.lines.select("line", "sites_counted", "sites_holding")
    # Outside the panel, a pattern is counted only where it was found, which would flatter it.
    complete = topic.lines.filter(pl.col("sites") >= len(topic.askers))["line"].to_list()
    fair = topic.counted.filter(pl.col("line").is_in([*topic.panel, *complete]))
    for columns in (findings, pooled(fair), _spreads(topic, fair), knowledge.statuses(topic)):
        frame = frame.join(columns, "line", "left", maintain_order="left")
    rank = pl.col("line") + 1
    frame = frame.with_columns(
        iri=f"{iri}/" + rank.cast(pl.String),
        rank=rank,
        compared_pattern=pl.Series([x.iri for x in topic.patterns]),
        text=pl.Series([x.text for x in topic.patterns]),
    )
    return FindingTable(Comparison, frame).published()


def _spreads(topic: Topic, counted: pl.DataFrame) -> pl.DataFrame:
    """Disputed if significant both ways, common if it holds at most sites, and otherwise local."""
    verdict, z = pl.col("verdict"), pl.col("effect") / pl.col("error")
    lines = counted.group_by("line").agg(
        lowest=z.min(),
        highest=z.max(),
        is_item=verdict.is_not_null().any(),
        contested=(verdict == Verdict.CONFIRMED.value).any()
        & (verdict == Verdict.CONTRADICTED.value).any(),
    )
    sites, holding = pl.col("sites_counted"), pl.col("sites_holding")
    lines = lines.join(topic.lines, "line").filter(sites > 1)
    levels = {n: Family(n).critical_z for n in set(lines["sites_counted"])}
    critical = sites.replace_strict(levels, default=None, return_dtype=pl.Float64)
    significant = (pl.col("lowest") <= -critical) & (pl.col("highest") >= critical)
    return lines.select(
        "line",
        spread=pl.when(pl.when("is_item").then("contested").otherwise(significant))
        .then(pl.lit(Spread.DISPUTED.value))
        .when(2 * holding > sites)
        .then(pl.lit(Spread.COMMON.value))
        .when(holding > 0)
        .then(pl.lit(Spread.LOCAL.value)),
    )
