"""What episodes and episode rules share. Only what stands out from chance holds."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from math import exp
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Subject
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge.episode_rules import retest_findings
from fourfold.kb.procedures import base
from fourfold.kb.procedures.base import Exposure, Findings, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import effects, log_odds, log_odds_ratio
from fourfold.kb.procedures.shared.cases import with_design_effects
from fourfold.kb.procedures.site import Site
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
from fourfold.runtime.arrays import Codes, Counts

_OF_A_GROUP = 20
"""How many findings of one group a report keeps."""
_TEST = (
    "trials",
    "hits",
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


class EpisodicProcedure(Procedure[EpisodeSettings, Search]):
    """With a least support, the list has all that is frequent, and only a report tests it."""

    settings_type, finding_type = EpisodeSettings, EpisodeFinding
    answer_type: ClassVar[type[EpisodeAnswer]]
    reads = "log"
    exposes = (Exposure([pl.col("_occurrences").clip(1)]),)
    count_exposes = (
        Exposure([pl.col("trials").clip(1)]),
        Exposure([pl.col("hits")], instead={"outcome": Outcome.FAILS}),
    )
    title: ClassVar[str]

    @abstractmethod
    def alike(self, site: Site, search: Search, rows: Codes) -> list[list[int]]:
        """Groups of findings that say much the same, as positions in ``rows``, best first."""

    @abstractmethod
    def patterns(
        self, result: Result[EpisodeSettings, Search], rows: Codes
    ) -> Sequence[Episode | EpisodeRule]:
        """The patterns of the findings at some positions."""

    def group_columns(self, site: Site, search: Search) -> list[pl.Series]:
        """``group`` and ``_place`` within it, which are null for what does not stand out."""
        rows = np.flatnonzero(search.evidence["trials"] > 0)
        rows = rows[np.argsort(-excess(search.evidence[rows]), kind="stable")]
        group, place = np.zeros((2, len(search.evidence)), np.int64)
        for number, own in enumerate(self.alike(site, search, rows), 1):
            group[rows[own]], place[rows[own]] = number, np.arange(1, len(own) + 1)
        return [pl.Series(x, y).replace(0, None) for x, y in (("group", group), ("_place", place))]

    def test_columns(self, site: Site, search: Search, **windows: Counts) -> list[pl.Series]:
        """The columns of a question without a support, in which the test decides."""
        evidence, (group, place) = search.evidence, self.group_columns(site, search)
        return [
            *(pl.Series(name, ticks / site.log.per_unit) for name, ticks in windows.items()),
            pl.Series("trials", evidence["trials"]),
            pl.Series("hits", evidence["hits"]),
            pl.Series("expected", evidence["expected"].round(2)),
            pl.Series("excess", excess(evidence).round(2)),
            pl.Series("p_value", [rounded(exp(x)) for x in evidence["log_p"]], pl.Float64),
            group.fill_null(0),
            (place == 1).fill_null(False).alias("leads"),
            pl.Series("p_adjusted", list(map(_p_adjusted, evidence)), pl.Float64),
        ]

    def subjects(
        self, result: Result[EpisodeSettings, Search], findings: Findings
    ) -> Iterable[Subject]:
        return map(subject_of, self.patterns(result, findings.frame["_position"].to_numpy()))

    def decide(self, result: Result[EpisodeSettings, Search], findings: Findings) -> Findings:
        """Only what stands out has a group, and can be decided on."""
        group, place = self.group_columns(result.site, result.mined)
        leads = (place == 1).fill_null(False)
        own = findings.with_columns(group, leads=leads, _position=pl.int_range(pl.len()))
        added = super().decide(result, own).frame.drop("group", "leads", "_position")
        return findings.with_columns(*added)

    def for_report(self, result: Result[EpisodeSettings, Search]) -> Findings:
        groups = self.group_columns(result.site, result.mined)
        return result.findings.with_columns(
            *groups, _position=pl.int_range(pl.len()), _occurrences=pl.col("support")
        )

    def shortlist(self, findings: Findings) -> Findings:
        """Each group's leader comes before any group's second."""
        kept = findings.filter(pl.col("_place") <= _OF_A_GROUP).sort("_place", "group")
        return kept.take(slice(base.MAX_PUBLISHED))

    def describe(
        self, result: Result[EpisodeSettings, Search], findings: Findings, context: ReportContext
    ) -> Findings:
        """Those that stand out come first, in their groups."""
        findings, search = findings.sort("group", "_place"), result.mined
        rows, stands_out = findings.frame["_position"].to_numpy(), pl.col("group").is_not_null()
        span = search.span if isinstance(search, EpisodeRuleSearch) else None
        tests = [
            _test(x, result.site.log, span) if x["trials"] else {} for x in search.evidence[rows]
        ]
        exact = pl.col("support") == pl.col("support_at_most")
        findings = findings.with_values(**{name: [x.get(name) for x in tests] for name in _TEST})
        findings = context.about(findings, self.patterns(result, rows))
        return _with_cases(findings, result.site.log).with_columns(
            rank=pl.int_range(1, pl.len() + 1),
            significant=stands_out,
            outcome=pl.when(stands_out)
            .then(pl.lit(Outcome.HOLDS.value))
            .otherwise(pl.lit(Outcome.FAILS.value)),
            support=pl.when(exact).then("support"),
            support_at_least=pl.when(~exact).then("support"),
            support_at_most=pl.when(~exact).then("support_at_most"),
        )

    def answer(
        self, result: Result[EpisodeSettings, Search], findings: Findings, context: ReportContext
    ) -> EpisodeAnswer:
        settings, search = result.settings, result.mined
        return self.answer_type(
            **context.header(self.title),
            description=describe(settings, result.site.log.in_seconds, search.tested.stopped_at),
            candidates=search.tested.candidates,
            min_support=settings.min_support,
            standing_out=int(np.count_nonzero(search.evidence["trials"])),
            findings=findings.published(),
        )

    def count(
        self, site: Site, asked: EpisodeAnswer, others: Findings, context: ReportContext
    ) -> Findings:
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

    def effect(self, findings: Findings) -> pl.DataFrame:
        """The odds of a hit against those when the events are shifted in time."""
        trials, hits, expected = map(pl.col, ("trials", "hits", "expected"))
        ratio = log_odds_ratio(hits, trials - hits, expected, trials - expected)
        return effects(findings.frame, *ratio, trials.is_not_null(), log_odds(hits, trials))


def _with_cases(findings: Findings, log: Log) -> Findings:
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
        "expected": float(evidence["expected"]),
        "p_value": exp(evidence["log_p"]),
        "p_adjusted": _p_adjusted(evidence),
        "span": (window if rule_span is None else min(rule_span, window)) / log.per_unit,
    }
    if rule_span is None:
        return {**fields, "weakest": event_class(log.classes[evidence["weakest"]])}
    mean = float(f"{evidence['delay'] / log.per_unit:.3g}") if evidence["hits"] else None
    return {**fields, "gap": window / log.per_unit, "mean_gap": mean}
