"""What episodes and episode rules share. Only what stands out from chance holds."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import exp
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Subject
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge.episode_rules import retest_findings
from fourfold.kb.procedures.abilities import AsksMore, Comparable
from fourfold.kb.procedures.base import DefersColumns, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import effects, log_odds, log_odds_ratio
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.cases import top_share, with_design_effects
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import rank
from fourfold.miners.episodes.chance import excess
from fourfold.miners.episodes.mining import EpisodeRuleSearch, EpisodeSearch
from fourfold.miners.episodes.settings import EpisodeSettings, describe
from fourfold.miners.statistics.family import bonferroni
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.episodes import (
    Episode,
    EpisodeAnswer,
    EpisodeFinding,
    EpisodeRule,
    event_text,
    subject_of,
)
from fourfold.ontology.kinds.logs import event_class
from fourfold.ontology.resources import rounded
from fourfold.runtime.arrays import Codes, Counts, group_numbers

Judged = Judgement[EpisodeFinding, int]
"""A finding's detail is its position among those that were mined."""
_TEST = (
    "trials",
    "hits",
    "cases",
    "top_share",
    "expected",
    "p_value",
    "p_adjusted",
    "span",
    "gap",
    "mean_gap",
    "weakest",
)

Search = TypeVar("Search", bound=EpisodeSearch | EpisodeRuleSearch)


def event_texts(log: Log, members: Counts, between: str = " ") -> pl.Series:
    """Each episode as its events, which are quoted where they hold a space."""
    names = pl.Series([*map(event_text, log.classes), None], dtype=pl.String)
    columns = pl.DataFrame({str(i): names.gather(x) for i, x in enumerate(members.T)})
    return columns.select(pl.concat_str(pl.all(), separator=between, ignore_nulls=True))["0"]


def event_names(log: Log, members: Counts) -> list[str]:
    return [log.classes[x] for x in members.tolist() if x >= 0]


class EpisodicProcedure(
    Procedure[EpisodeSettings, Search, EpisodeFinding, int],
    Comparable[EpisodeAnswer, EpisodeFinding],
    AsksMore[EpisodeSettings],
    DefersColumns,
):
    """With a minimum support, the list has all that is frequent, and only a report tests it."""

    settings_type, finding_type = EpisodeSettings, EpisodeFinding
    answer_type: ClassVar[type[EpisodeAnswer]]
    reads = "log"
    exposes = (Exposure([pl.col("_occurrences").cast(pl.Int64).clip(1), pl.col("support")]),)
    count_exposes = (
        Exposure([pl.col("trials").clip(1)]),
        Exposure([pl.col("hits")], instead={"outcome": Outcome.FAILS}),
    )
    room = 500  # The parts of one large episode would otherwise fill a report.
    title: ClassVar[str]

    @abstractmethod
    def keys(self, site: Site, search: Search, rows: Codes) -> tuple[Codes, Codes | None]:
        """For some findings, given best first, the position of each one's leader and its status."""

    @abstractmethod
    def patterns(
        self, result: Result[EpisodeSettings, Search], rows: Codes
    ) -> Sequence[Episode | EpisodeRule]:
        """The patterns of the findings at some positions."""

    def group_columns(self, site: Site, search: Search) -> list[pl.Series]:
        """``group`` and ``leads``. What does not stand out from chance is in group 0."""
        rows = np.flatnonzero(search.evidence["trials"] > 0)
        rows = rows[np.argsort(-excess(search.evidence[rows]), kind="stable")]
        keys, statuses = self.keys(site, search, rows)
        score = 0.5 * (keys == np.arange(len(rows))) - group_numbers(keys[:, None])
        columns = rank(keys, statuses, score).columns
        blanks = (
            pl.zeros(len(search.evidence), x.dtype, eager=True).alias(x.name) for x in columns
        )
        return [x.scatter(rows, y) for x, y in zip(blanks, columns, strict=True)]

    def test_columns(self, site: Site, search: Search, **windows: Counts) -> list[pl.Series]:
        """The columns of a question without a support, in which the test decides."""
        evidence = search.evidence
        return [
            *(pl.Series(name, ticks / site.log.per_unit) for name, ticks in windows.items()),
            pl.Series("trials", evidence["trials"]),
            pl.Series("hits", evidence["hits"]),
            pl.Series("expected", evidence["expected"].round(2)),
            pl.Series("excess", excess(evidence).round(2)),
            pl.Series("p_value", [rounded(exp(x)) for x in evidence["log_p"]], pl.Float64),
            *self.group_columns(site, search),
            pl.Series("p_adjusted", list(map(_p_adjusted, evidence)), pl.Float64),
            pl.Series("cases", evidence["cases"]),
            pl.Series(
                "top_share",
                [top_share(x, site.log) for x in evidence["top_share"].tolist()],
                pl.Float64,
            ),
        ]

    def subjects(
        self, result: Result[EpisodeSettings, Search], judged: Judged
    ) -> Iterable[Subject]:
        return map(subject_of, self.patterns(result, np.array(judged.details, np.int64)))

    def completed(self, result: Result[EpisodeSettings, Search], judged: Judged) -> Judged:
        groups = (
            self.group_columns(result.site, result.mined) if result.settings.min_support else []
        )
        findings = judged.findings.with_columns(*groups, _occurrences=pl.col("support"))
        return replace(judged, findings=findings)

    def describe(
        self, result: Result[EpisodeSettings, Search], judged: Judged, context: ReportContext
    ) -> FindingTable[EpisodeFinding]:
        findings, search, stands_out = judged.findings, result.mined, pl.col("group") > 0
        rows = np.array(judged.details, np.int64)
        span = search.span if isinstance(search, EpisodeRuleSearch) else None
        tests = [
            _test(x, result.site.log, span) if x["trials"] else {} for x in search.evidence[rows]
        ]
        exact = pl.col("support") == pl.col("support_at_most")
        findings = findings.with_values(**{name: [x.get(name) for x in tests] for name in _TEST})
        findings = context.about(findings, self.patterns(result, rows))
        return _with_cases(findings, result.site.log).with_columns(
            group=pl.when(stands_out).then("group"),
            significant=stands_out,
            outcome=pl.when(stands_out)
            .then(pl.lit(Outcome.HOLDS.value))
            .otherwise(pl.lit(Outcome.FAILS.value)),
            support=pl.when(exact).then("support"),
            support_at_least=pl.when(~exact).then("support"),
            support_at_most=pl.when(~exact).then("support_at_most"),
        )

    def answer(
        self,
        result: Result[EpisodeSettings, Search],
        findings: FindingTable[EpisodeFinding],
        context: ReportContext,
    ) -> EpisodeAnswer:
        settings, search = result.settings, result.mined
        return self.answer_type(
            **context.header(self.title),
            description=describe(settings, result.site.log.in_seconds, search.tested.stopped_at),
            candidates=search.tested.candidates,
            min_support=settings.min_support,
            standing_out=int(np.count_nonzero(search.evidence["trials"])),
            findings=findings,
        )

    def count(
        self,
        site: Site,
        asked: EpisodeAnswer,
        others: FindingTable[EpisodeFinding],
        context: ReportContext,
    ) -> FindingTable[EpisodeFinding]:
        """Others' findings are tested against chance here, in their windows and by their events."""
        rows: list[dict[str, Any]] = []
        for other, evidence in zip(others, retest_findings(others.rows, site.log), strict=True):
            if evidence is None:
                rows.append({"outcome": Outcome.NOT_TESTED})
                continue
            test = _test(evidence, site.log, None if other.gap is None else 0)
            outcome = Outcome.HOLDS if test["p_value"] <= ALPHA else Outcome.FAILS
            rows.append(test | {"span": other.span, "gap": other.gap, "outcome": outcome})
        findings = context.about(
            FindingTable.of(EpisodeFinding, rows),
            others.values("pattern"),
            context.suffixes(others),
        )
        return _with_cases(findings, site.log)

    def effect(self, findings: FindingTable[EpisodeFinding]) -> pl.DataFrame:
        """The odds of a hit against those when the events are shifted in time."""
        trials, hits, expected = map(pl.col, ("trials", "hits", "expected"))
        ratio = log_odds_ratio(hits, trials - hits, expected, trials - expected)
        return effects(findings.frame, *ratio, trials.is_not_null(), log_odds(hits, trials))


def _with_cases(findings: FindingTable[EpisodeFinding], log: Log) -> FindingTable[EpisodeFinding]:
    """The trials are occurrences of a rule's antecedent, or of an episode without its weakest."""
    pairs = zip(findings.values("pattern"), findings.values("weakest"), strict=True)
    trials = (
        [y for y in getattr(x, "antecedent", x).about if y != weakest] for x, weakest in pairs
    )
    return with_design_effects(findings, trials, log)


def _p_adjusted(evidence: np.void) -> float | None:
    tests = evidence["tests"]
    return rounded(float(bonferroni(exp(evidence["log_p"]), tests))) if tests else None


def _test(evidence: np.void, log: Log, rule_span: int | None) -> dict[str, Any]:
    """The columns of a test against chance: a rule's, if the span of its sides is given."""
    window = int(evidence["window"])
    fields = {
        "trials": int(evidence["trials"]),
        "hits": int(evidence["hits"]),
        "cases": int(evidence["cases"]),
        "top_share": top_share(float(evidence["top_share"]), log),
        "expected": float(evidence["expected"]),
        "p_value": exp(evidence["log_p"]),
        "p_adjusted": _p_adjusted(evidence),
        "span": (window if rule_span is None else min(rule_span, window)) / log.per_unit,
    }
    if rule_span is None:
        return {**fields, "weakest": event_class(log.classes[evidence["weakest"]])}
    mean = float(f"{evidence['delay'] / log.per_unit:.3g}") if evidence["hits"] else None
    return {**fields, "gap": window / log.per_unit, "mean_gap": mean}
