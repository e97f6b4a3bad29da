"""What relations and signatures share: scored chains of events, with their statuses."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import fields
from math import exp
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Events, Subject
from fourfold.grammar.judgements import Outcome
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge import event_links
from fourfold.kb.procedures.abilities import AsksMore, Comparable
from fourfold.kb.procedures.base import HOLDS, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import effects, log_odds, log_odds_ratio
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Explanations, Judgement
from fourfold.kb.procedures.shared.cases import top_share, with_design_effects
from fourfold.kb.procedures.shared.merge_bins import merge_small
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import leader_keys, rank
from fourfold.miners.signatures.mining import ChainSet, passes
from fourfold.miners.signatures.model import Outlook, Score, Signature, TimedLink, steps_of
from fourfold.miners.signatures.rates import PathScorer
from fourfold.miners.signatures.settings import ChainSettings
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.chains import (
    ChainAnswer,
    ChainFinding,
    DelayBin,
    LinkRecord,
    event_chain,
    read_condition,
)
from fourfold.ontology.kinds.logs import event_class
from fourfold.ontology.records import Pattern
from fourfold.ontology.resources import rounded
from fourfold.runtime import progress
from fourfold.runtime.arrays import Floats

_BARS = 10
"""As many as can be told apart in a cell of the list."""

_HITS, _PREDICTIONS, _TARGETS = (
    pl.col(x).clip(1) for x in ("hits", "predictions", "target_events")
)
"""A count of 0 tells about the events too, so for disclosure it is treated as a small count."""

Settings = TypeVar("Settings", bound=ChainSettings)


def score_columns(scores: Sequence[Score | None]) -> list[pl.Series]:
    """The rates and counts of some scores."""
    rates = {x: x for x in ("anticipation", "cover", "chance", "lead_time")}
    counts = {
        "predictions": "predictions",
        "hits": "hits",
        "target_events": "targets",
        "covered": "covered",
    }
    return [
        pl.Series(name, [x and getattr(x, own) for x in scores], dtype)
        for names, dtype in ((rates, pl.Float64), (counts, pl.Int64))
        for name, own in names.items()
    ]


def support_columns(scores: Sequence[Score | None], log: Log) -> list[pl.Series]:
    """What helps to weigh some scores: their matched chance, and where the hits lie."""
    return [
        pl.Series("matched_chance", [x and x.matched_chance for x in scores], pl.Float64),
        pl.Series("cases", [x and x.cases for x in scores], pl.Int64),
        pl.Series("top_share", [x and top_share(x.top_share, log) for x in scores], pl.Float64),
    ]


def outlook_columns(signatures: Sequence[Signature]) -> list[pl.Series]:
    """The prediction intervals of some chains' rates, and their false warnings a day."""
    return [
        pl.Series(x.name, [getattr(y.outlook, x.name) for y in signatures], pl.Float64)
        for x in fields(Outlook)
    ]


def p_values(logs: Iterable[float | None], name: str = "p_value") -> pl.Series:
    return pl.Series(name, [None if x is None else exp(x) for x in logs], pl.Float64)


def links_of(finding: ChainFinding) -> list[TimedLink]:
    """A published chain's links, as the miner has them."""
    condition = finding.pattern.condition
    return [
        TimedLink(
            x.earlier.name,
            x.later.name,
            x.min_delay,
            x.max_delay,
            partners=tuple(y.name for y in x.partners),
            span=x.span or 0.0,
            quiet=x.quiet or 0.0,
            condition=read_condition(condition) if condition and not i else None,
        )
        for i, x in enumerate(finding.links)
    ]


def targets_at(site: Site, names: Sequence[str]) -> list[str]:
    """The classes and groups that some names mean here, or all. A site may lack some."""
    for name in (x for x in names if len(site.log) and not _has_target(site.log, x)):
        if not any(_has_target(other, name) for other in site.other_logs):
            site.log.targets(name)  # This raises the error that lists the names it has.
        progress.log.warning("%s has no events of %r.", site.name, name)
    return targets_in(site.log, names)


def targets_in(log: Log, names: Sequence[str]) -> list[str]:
    """The same without a word on those that the log lacks."""
    found = (y for x in names if len(log) and _has_target(log, x) for y in log.targets(x))
    return list(dict.fromkeys(found)) if names else list(log.classes)


def _has_target(log: Log, name: str) -> bool:
    try:
        return bool(log.targets(name))
    except FourfoldError:
        return False


def explanations(site: Site, mined: ChainSet) -> Explanations:
    """How each chain stands to the experts' links."""
    experts = event_links.ExpertGraph(site.links, site.log)
    return Explanations.of(
        [experts.explain_path(x.path) for x in mined.signatures], event_links.reason
    )


def group_columns(mined: ChainSet, why: Explanations, by_status: bool) -> list[pl.Series]:
    """A chain that is no better than its last link says the same as the best that ends so.

    Unless the groups are read ``by_status``, the best comes first even if it is known.
    """
    ends = zip((x.path[-1] for x in mined.signatures), why.statuses.tolist(), strict=True)
    blocks = ([(link.source, link.target, status)] for link, status in ends)
    keys = leader_keys(blocks, lambda i, _: mined.redundant[i])
    return rank(keys, why.statuses if by_status else None).columns


class ChainProcedure(
    Procedure[Settings, ChainSet, ChainFinding, int],
    Comparable[ChainAnswer, ChainFinding],
    AsksMore[Settings],
):
    """A finding's detail is the position of its chain."""

    finding_type = ChainFinding
    reads = "log"
    exposes = (Exposure([_HITS, _TARGETS]),)
    count_exposes = (Exposure([_PREDICTIONS, _TARGETS]), Exposure([_HITS], ["lead_time"]))
    room = 1000  # Each is scored once more for its histogram.
    names_withheld = False  # A chain's windows are fitted to its hits.

    @abstractmethod
    def scorer(self, site: Site, method: str) -> PathScorer:
        """The scorer on the part of a site's log that the rates are from."""

    @abstractmethod
    def thresholds(self, asked: Any) -> tuple[str, float, float]:
        """The method, least anticipation and least cover by which a counted chain holds."""

    def subjects(
        self, result: Result[Settings, ChainSet], judged: Judgement[ChainFinding, int]
    ) -> Iterable[Subject]:
        steps = (steps_of(result.mined.signatures[i].path) for i in judged.details)
        return (Events(tuple(y for x in first for y in x), tuple(last)) for *first, last in steps)

    def describe(
        self,
        result: Result[Settings, ChainSet],
        judged: Judgement[ChainFinding, int],
        context: ReportContext,
    ) -> FindingTable[ChainFinding]:
        findings, positions = judged.findings, judged.details
        paths = [result.mined.signatures[i].path for i in positions]
        log = result.site.log
        patterns = (
            event_chain(steps_of(x), x[0].condition, log.code(x[-1].target) is None) for x in paths
        )
        findings = _with_chains(findings, paths, patterns, context)
        scorer = self.scorer(result.site, result.settings.method)
        histograms = (
            _histogram(iri, scorer.leads(path), path[-1], context.smallest_group) if leads else ()
            for (iri, leads), path in zip(findings.frame["iri", "leads"].rows(), paths, strict=True)
        )
        return _with_cases(findings, log).with_values(delays=histograms).with_columns(HOLDS)

    def count(
        self,
        site: Site,
        asked: ChainAnswer,
        others: FindingTable[ChainFinding],
        context: ReportContext,
    ) -> FindingTable[ChainFinding]:
        """Others' chains, with their windows, on the part of this log that rates are from."""
        paths, scorer, rule = (
            list(map(links_of, others)),
            self.scorer(site, asked.chain_method),
            self.thresholds(asked),
        )
        scores = [None if scorer.lacks(path) else scorer.score(path) for path in paths]
        outcomes = (
            Outcome.NOT_TESTED if not x else Outcome.HOLDS if passes(x, *rule) else Outcome.FAILS
            for x in scores
        )
        frame = pl.DataFrame(
            [
                *score_columns(scores),
                *support_columns(scores, site.log),
                p_values(x.log_p if x else None for x in scores),
            ]
        )
        findings = _with_chains(
            FindingTable(ChainFinding, frame).with_values(outcome=outcomes),
            paths,
            others.values("pattern"),
            context,
            context.suffixes(others),
        )
        return _with_cases(findings, site.log)

    def effect(self, findings: FindingTable[ChainFinding]) -> pl.DataFrame:
        """The odds of a hit against those of chance, which rests on six times as many trials."""
        hits, made = pl.col("hits"), pl.col("predictions")
        lucky = pl.col("chance") * (6 * made)
        ratio = log_odds_ratio(hits, made - hits, lucky, 6 * made - lucky)
        return effects(findings.frame, *ratio, made > 0, log_odds(hits, made))


def _with_cases(findings: FindingTable[ChainFinding], log: Log) -> FindingTable[ChainFinding]:
    return with_design_effects(findings, ([x[0].earlier] for x in findings.values("links")), log)


def _with_chains(
    findings: FindingTable[ChainFinding],
    paths: Sequence[Sequence[TimedLink]],
    patterns: Iterable[Pattern],
    context: ReportContext,
    suffixes: Sequence[str] | None = None,
) -> FindingTable[ChainFinding]:
    findings = context.about(findings, patterns, suffixes)
    return findings.with_values(
        links=map(_link_records, findings.frame["iri"], paths),
        **{
            name: [x and float(f"{x:.{digits}g}") for x in findings.values(name)]
            for name, digits in (("lead_time", 3), ("first_lead_time", 3), ("false_per_day", 2))
        },
    )


def _link_records(iri: str, path: Sequence[TimedLink]) -> tuple[LinkRecord, ...]:
    return tuple(
        LinkRecord(
            iri=f"{iri}/link/{rank}",
            rank=rank,
            earlier=event_class(x.source),
            later=event_class(x.target),
            min_delay=float(x.min_delay),
            max_delay=float(x.max_delay),
            partners=tuple(map(event_class, x.partners)),
            span=float(x.span) if x.partners else None,
            quiet=float(x.quiet) if x.quiet and rank == len(path) else None,
        )
        for rank, x in enumerate(path, 1)
    )


def _histogram(iri: str, leads: Floats, link: TimedLink, least: int) -> tuple[DelayBin, ...]:
    """Bars of equal width, of which those with fewer than ``least`` delays join a neighbour."""
    if link.min_delay == link.max_delay:
        return ()
    bars = min(_BARS, max(1, len(leads) // least), len(np.unique(leads)))
    counts, edges = np.histogram(leads, bars, (link.min_delay, link.max_delay))
    return tuple(
        DelayBin(
            iri=f"{iri}/delay/{rank}",
            rank=rank,
            min_delay=rounded(float(edges[own[0]])),
            max_delay=rounded(float(edges[own[-1] + 1])),
            events=int(counts[own].sum()),
        )
        for rank, own in enumerate(merge_small(counts.tolist(), least, ordered=True), 1)
    )
