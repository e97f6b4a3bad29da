"""The global report's own records, and the request for what is still open."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import polars as pl

from fourfold.grammar.judgements import Verdict
from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.procedures.base import MAX_PUBLISHED, Findings
from fourfold.kb.sites import distances
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.matching import Topic, line_up
from fourfold.kb.sites.pooling import pooled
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
    def topics(self) -> list[Topic]:
        """In the order of the global report's questions."""
        return line_up(self.reports, self.alignments)

    def global_report(self, title: str, failures: Sequence[tuple[str, str]]) -> GlobalReport:
        overall = list(distances.distances(self.topics, len(self.reports)))
        order = distances.clustered(overall, len(self.reports))
        odd = distances.odd_one_out(overall, len(self.reports))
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
                    cluster_rank=order.index(i) + 1,
                    odd_one_out=i == odd,
                )
                for i, (name, report) in enumerate(zip(self.names, self.reports, strict=True))
            ),
            questions=tuple(self._question(rank, x) for rank, x in enumerate(self.topics, 1)),
            pairs=self._pairs(self.iri, overall),
            failures=tuple(
                FailedSource(
                    iri=f"{self.iri}/failure/{i}", label=source, rank=i, description=reason
                )
                for i, (source, reason) in enumerate(failures, 1)
            ),
        )

    def _question(self, rank: int, topic: Topic) -> ComparedQuestion:
        iri, sites = f"{self.iri}/question/{rank}", len(self.reports)
        return ComparedQuestion(
            iri=iri,
            name=topic.question.name,
            label=topic.question.label,
            rank=rank,
            asked_as=topic.question.asked_as,
            comparisons=_comparisons(iri, topic),
            pairs=self._pairs(iri, list(distances.distances([topic], sites))),
            open_cells=sites * len(topic) - len(topic.cells),
        )

    def _pairs(self, iri: str, found: Sequence[distances.Distance]) -> tuple[SitePair, ...]:
        return tuple(
            SitePair(
                iri=f"{iri}/pair/{x.sites[0] + 1}-{x.sites[1] + 1}",
                reports=tuple(Iri(self.reports[i].iri) for i in x.sites),
                distance=rounded(x.distance),
                patterns_compared=x.patterns,
                alike=not x.apart and x.distance < distances.NEAR,
                different=bool(x.apart),
                apart_by=tuple(map(Iri, x.apart)),
            )
            for x in found
        )

    def request(self) -> CountRequest | None:
        """The patterns that some site has not counted: for each question, the best 5,000."""
        parts: list[RequestPart] = []
        for topic in self.topics:
            having = topic.cells.sort("site").group_by("line").agg(having="site")
            lines = topic.lines.filter(pl.col("sites") < len(self.reports))
            lines = lines.sort(
                "sites_holding",
                pl.col("rank").fill_null(0),
                descending=[True, False],
                maintain_order=True,
            )
            lines = lines.head(MAX_PUBLISHED).join(having, "line", maintain_order="left")
            for (sites,), alike in lines.group_by("having", maintain_order=True):
                part = RequestPart(
                    iri=f"{self.iri}/request/{len(parts) + 1}",
                    rank=len(parts) + 1,
                    asks=topic.question.question_only(),
                    examples=_examples(topic, alike),
                    open_at=tuple(Iri(x.iri) for i, x in enumerate(self.reports) if i not in sites),
                )
                parts.append(part)
        return CountRequest(iri=f"{self.iri}/request", parts=tuple(parts)) if parts else None


def _examples(topic: Topic, lines: pl.DataFrame) -> tuple[Findings, ...]:
    """The best finding on each of some patterns, in a table for each class of findings."""
    by_class = defaultdict(list)
    for (source,), own in lines.group_by("source", maintain_order=True):
        table = topic.sources[source].shared.take(own["row"].to_numpy())
        by_class[table.row_type].append(table.published())
    return tuple(FindingTable.concat(x).sort("rank", "iri") for x in by_class.values())


def _comparisons(iri: str, topic: Topic) -> FindingTable[Comparison]:
    findings = topic.cells.sort("iri").group_by("line").agg(findings="iri")
    frame = topic.lines.select("line", "sites_counted", "sites_holding")
    for columns in (findings, pooled(topic.counted), _spreads(topic)):
        frame = frame.join(columns, "line", "left", maintain_order="left")
    rank = pl.col("line") + 1
    frame = frame.with_columns(
        iri=f"{iri}/" + rank.cast(pl.String),
        rank=rank,
        compared_pattern=pl.Series([x.iri for x in topic.patterns]),
        text=pl.Series([x.text for x in topic.patterns]),
    )
    return FindingTable(Comparison, frame).published()


def _spreads(topic: Topic) -> pl.DataFrame:
    """Disputed if significant both ways, common if it holds at most sites, and otherwise local."""
    verdict, z = pl.col("verdict"), pl.col("effect") / pl.col("error")
    lines = topic.counted.group_by("line").agg(
        lowest=z.min(),
        highest=z.max(),
        is_item=verdict.is_not_null().any(),
        contested=(verdict == Verdict.CONFIRMED.value).any()
        & (verdict == Verdict.CONTRADICTED.value).any(),
    )
    sites, holding = pl.col("sites_counted"), pl.col("sites_holding")
    lines = lines.join(topic.lines, "line").filter(sites > 1)
    levels = {n: -NormalDist().inv_cdf(ALPHA / (2 * n)) for n in set(lines["sites_counted"])}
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
