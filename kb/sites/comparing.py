"""The global report's own records, and the request for what is still open."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

from fourfold.grammar.judgements import Verdict
from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.answers.base import MAX_PUBLISHED, rounded
from fourfold.kb.sites import distances, pooling
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.matching import Line, Topic, line_up
from fourfold.ontology import comparisons as records
from fourfold.ontology import guha
from fourfold.ontology.comparisons import Spread
from fourfold.ontology.hypercells import HypercellFinding
from fourfold.ontology.mapping import Link
from fourfold.ontology.records import Finding, Report


@dataclass(frozen=True, eq=False)
class Comparer:
    reports: Sequence[Report]
    names: Sequence[str]
    """What each site is called here. No two are called the same."""
    iri: str
    alignments: Mapping[str, Alignment] | None = None

    @cached_property
    def topics(self) -> list[Topic]:
        return line_up(self.reports, self.alignments)

    def global_report(
        self, title: str, failures: Sequence[tuple[str, str]]
    ) -> records.GlobalReport:
        overall = list(
            distances.distances(
                [list(topic.lines.values()) for topic in self.topics], len(self.reports)
            )
        )
        order = distances.clustered(overall, len(self.reports))
        odd = distances.odd_one_out(overall, len(self.reports))
        return records.GlobalReport(
            iri=self.iri,
            title=title,
            issued=max(x.issued for x in self.reports),
            sources=tuple(Link(x.iri) for x in self.reports),
            sites=tuple(
                records.ComparedSite(
                    iri=f"{self.iri}/site/{i + 1}",
                    label=name,
                    rank=i + 1,
                    report=Link(report.iri),
                    cluster_rank=order.index(i) + 1,
                    odd_one_out=i == odd,
                )
                for i, (name, report) in enumerate(zip(self.names, self.reports, strict=True))
            ),
            questions=tuple(self._question(rank, x) for rank, x in enumerate(self.topics, 1)),
            pairs=self._pairs(self.iri, overall),
            failures=tuple(
                records.FailedSource(
                    iri=f"{self.iri}/failure/{i}", label=source, rank=i, description=reason
                )
                for i, (source, reason) in enumerate(failures, 1)
            ),
        )

    def _question(self, rank: int, topic: Topic) -> records.ComparedQuestion:
        iri, question, lines = (
            f"{self.iri}/question/{rank}",
            topic.question,
            list(topic.lines.values()),
        )
        return records.ComparedQuestion(
            iri=iri,
            name=question.name,
            label=question.label,
            rank=rank,
            asked_as=records.kind_of(question),
            comparisons=tuple(_comparison(f"{iri}/{i}", i, x) for i, x in enumerate(lines, 1)),
            pairs=self._pairs(iri, list(distances.distances([lines], len(self.reports)))),
            open_cells=sum(len(self.reports) - len(line.cells) for line in lines),
        )

    def _pairs(self, iri: str, found: Sequence[distances.Distance]) -> tuple[records.SitePair, ...]:
        return tuple(
            records.SitePair(
                iri=f"{iri}/pair/{x.sites[0] + 1}-{x.sites[1] + 1}",
                reports=tuple(Link(self.reports[i].iri) for i in x.sites),
                distance=rounded(x.distance),
                patterns_compared=x.patterns,
                alike=not x.apart and x.distance < distances.NEAR,
                different=bool(x.apart),
                apart_by=tuple(Link(line.first.iri) for line in x.apart),
            )
            for x in found
        )

    def request(self) -> records.Request | None:
        """The patterns that some site has not counted: for each question, the best 5,000."""
        parts: list[records.RequestPart] = []
        for topic in self.topics:
            lines = [x for x in topic.lines.values() if len(x.cells) < len(self.reports)]
            lacking: dict[frozenset[int], list[Finding]] = defaultdict(list)
            for line in sorted(lines, key=lambda x: (-x.holds, x.first.rank or 0))[:MAX_PUBLISHED]:
                lacking[frozenset(line.cells)].append(line.first)
            question = replace(topic.question, findings=(), formulas=())
            for having, findings in lacking.items():
                part = records.RequestPart(
                    iri=f"{self.iri}/request/{len(parts) + 1}",
                    rank=len(parts) + 1,
                    asks=question,
                    examples=tuple(findings),
                    open_at=tuple(
                        Link(x.iri) for i, x in enumerate(self.reports) if i not in having
                    ),
                )
                parts.append(part)
        return records.Request(iri=f"{self.iri}/request", parts=tuple(parts)) if parts else None


def _comparison(iri: str, rank: int, line: Line) -> records.Comparison:
    pooled: dict[str, Any] = {}
    if found := _pool(list(line.counted.values())):
        numbers = dict(
            zip(
                (
                    "odds_ratio",
                    "odds_ratio_from",
                    "odds_ratio_to",
                    "heterogeneity",
                    "heterogeneity_p",
                ),
                map(rounded, found[:5]),
                strict=True,
            )
        )
        pooled = {**numbers, "pooled_by": found.method}
    return records.Comparison(
        iri=iri,
        rank=rank,
        compared_pattern=Link(line.first.pattern.iri),
        text=line.first.pattern.text,
        findings=tuple(Link(x.iri) for _, x in sorted(line.cells.items())),
        sites_counted=len(line.counted),
        sites_holding=line.holds,
        spread=_spread(line),
        **pooled,
    )


def _pool(findings: list[Finding]) -> pooling.Pooled | None:
    """Not trends, whose tables rest on each site's own bins, nor tables of different rules."""
    rules = [x.shown_by for x in findings if isinstance(x, HypercellFinding)]
    differ = len({x and x.succedent.text for x in rules}) > 1
    if len(findings) < 2 or differ or getattr(findings[0], "is_trend", False):
        return None
    tables = list(filter(None, (x.table for x in findings)))
    if len(tables) == len(findings) and (found := pooling.mantel_haenszel(tables)):
        return found
    effects = list(filter(None, (x.effect for x in findings)))
    return pooling.inverse_variance(effects) if len(effects) > 1 else None


def _spread(line: Line) -> Spread | None:
    """Disputed if significant both ways, common if it holds at most sites, and otherwise local."""
    if len(line.counted) < 2:
        return None
    critical = -NormalDist().inv_cdf(ALPHA / (2 * len(line.counted)))
    scores = [effect[0] / effect[1] for x in line.counted.values() if (effect := x.effect)]
    verdicts = {x.verdict for x in line.counted.values() if isinstance(x, guha.ItemFinding)}
    if verdicts:
        both_ways = {Verdict.CONFIRMED, Verdict.CONTRADICTED} <= verdicts
    else:
        both_ways = min(scores, default=0) <= -critical and max(scores, default=0) >= critical
    if both_ways:
        return Spread.DISPUTED
    return (
        None
        if not line.holds
        else Spread.COMMON
        if 2 * line.holds > len(line.counted)
        else Spread.LOCAL
    )
