"""What is new? GUHA rules by 4ft-Miner, with their statuses by 4ft-Filter."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Subject
from fourfold.grammar.judgements import Outcome, Status
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.quantifiers import DEPENDENCE, Missing
from fourfold.grammar.sentences import label, reason
from fourfold.kb.knowledge.filtering import filter
from fourfold.kb.knowledge.filtering.headlines import headlines
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.filtering.ranking import Ranking
from fourfold.kb.knowledge.stand_ins import restated
from fourfold.kb.procedures import base
from fourfold.kb.procedures.base import (
    AnyProcedure,
    Exposure,
    Findings,
    Judgement,
    Procedure,
    Question,
    Result,
)
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.contrasts import ContrastProcedure
from fourfold.kb.procedures.drivers import DriverProcedure
from fourfold.kb.procedures.explain import ExplainProcedure
from fourfold.kb.procedures.shared.explanations import IS_KNOWN, status_columns
from fourfold.kb.procedures.shared.folding import folded
from fourfold.kb.procedures.shared.four_fold import antecedent_sides, cells, measures
from fourfold.kb.procedures.shared.over_time import history_columns
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.rule_patterns import rule_patterns
from fourfold.kb.procedures.shared.splits import table_splits
from fourfold.kb.procedures.shared.targets import can_explain
from fourfold.kb.procedures.site import Site
from fourfold.miners.baskets import mining as baskets
from fourfold.miners.rules.mining import mine, table_to_search
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings, describe
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.rules import RuleAnswer, RuleFinding
from fourfold.runtime.runner import Runner

RuleResult = Result[RuleSettings, RuleSet]
_QUESTIONS_KEPT = 3


class Funnel(NamedTuple):
    """What became of the rules that were mined."""

    known: int
    redundant: int
    left: int
    groups: int
    dismissed: int
    """These count among the known."""


def funnel(findings: Findings) -> Funnel:
    redundant, left = ~IS_KNOWN & pl.col("redundant"), ~IS_KNOWN & ~pl.col("redundant")
    counts = findings.frame.select(
        known=IS_KNOWN.sum(),
        redundant=redundant.sum(),
        left=left.sum(),
        groups=pl.col("group").filter(left).n_unique(),
        dismissed=(pl.col("status") == Status.DISMISSED.value).sum(),
    )
    return Funnel(*counts.row(0))


class RuleProcedure(Procedure[RuleSettings, RuleSet]):
    settings_type, answer_type, finding_type = RuleSettings, RuleAnswer, RuleFinding
    exposes = (Exposure(antecedent_sides(), splits=table_splits()),)
    brief_columns = ("status", "stability", "confidence", "lift", *"abcd", "rule", "explained_by")

    def variant(self, settings: RuleSettings) -> AnyProcedure:
        return ContrastProcedure() if settings.contrast else self

    def mine(self, site: Site, settings: RuleSettings, runner: Runner) -> RuleSet:
        if baskets.is_about_baskets(site.table, settings):
            return runner.search(baskets.mine, site.table, settings)
        table = table_to_search(site.table, settings)
        settings, stand_ins = (
            (settings, {}) if settings.quantifier else folded(site, table, settings)
        )
        return _standing_in(runner.search(mine, table, settings, sliced=True), *stand_ins.items())

    def follow_ups(self, site: Site, settings: RuleSettings) -> dict[str, Question]:
        """The default question about a target also asks what drives it, and what explains it."""
        target = site.table.schema[settings.target] if settings.target else None
        if not target or settings.quantifier or not can_explain(target, site.table):
            return {}
        keys = {"target": target.name, "columns": settings.columns}
        return {
            f"drivers-{target.name}": DriverProcedure().question(keys),
            f"why-{target.name}": ExplainProcedure().question(keys),
        }

    def size(self, result: RuleResult) -> int:
        return len(result.mined)

    def is_wide(self, result: RuleResult) -> bool:
        return bool(result.mined.coverage)

    def judge(self, site: Site, settings: RuleSettings, mined: RuleSet) -> Judgement:
        """Conflicts come first, then news. The best few stay in the order of their measure."""
        labels = self.labels(site, mined)
        ranking, reasons = Ranking(mined, labels), labels.explanations
        order = np.arange(len(mined)) if settings.best else ranking.order
        rules, which = mined.take(order), labels.which[order]
        frame = rules.texts().with_columns(*cells(rules.counts), *status_columns(reasons, which))
        frame = frame.with_columns(
            pl.Series("step", [x.step.value for x in reasons]).gather(which),
            pl.Series("explanation", list(map(reason, reasons))).gather(which),
            *measures(),
            p_value=np.exp(mined.log_p[order]),
            significant=mined.significant[order],
            prime=ranking.prime[order],
            redundant=ranking.redundant[order],
            departure=ranking.departure[order],
            group=ranking.group[order] + 1,
            leads=ranking.leads[order],
            p_adjusted=np.exp(mined.evidence.log_p_adjusted[order]),
            _expected=labels.expected[order],
            _position=order,
            _precedence=(ranking.group if mined.not_tried else -ranking.departure)[order],
        )
        frame = frame.with_columns(x.gather(order) for x in _over_time(mined))
        return Judgement(FindingTable(RuleFinding, frame), reasons)

    def subjects(self, result: RuleResult, findings: Findings) -> Iterable[Subject]:
        return map(result.mined.rule, findings.frame["_position"])

    def decide(self, result: RuleResult, findings: Findings) -> Findings:
        """What is decided takes its place after what is not."""
        decisions = [
            restated(x, result.mined.table, result.mined.stand_ins) for x in result.site.decisions
        ]
        findings = super().decide(
            replace(result, site=replace(result.site, decisions=decisions)), findings
        )
        return findings if result.settings.best else findings.sort(IS_KNOWN)

    def labels(self, site: Site, mined: RuleSet) -> RuleLabels:
        return filter.label_rules(mined, site.checks)

    def shortlist(self, findings: Findings) -> Findings:
        """Each group's leader comes before any group's second rule, and news before the known."""
        keys = ["redundant", ~pl.col("leads"), IS_KNOWN, "_precedence"]
        merit = findings.frame.select(pl.arg_sort_by(keys, maintain_order=True)).to_series()
        return findings.take(merit[: base.MAX_PUBLISHED].sort().to_numpy())

    def describe(self, result: RuleResult, findings: Findings, context: ReportContext) -> Findings:
        rules = result.mined.take(findings.frame["_position"].to_numpy())
        findings = context.about(findings, rule_patterns(rules, context.formulas))
        return context.explained(findings, result.judgement.reasons).with_columns(
            outcome=pl.lit(Outcome.HOLDS.value),
            expected_confidence=pl.when(~IS_KNOWN).then("_expected"),
            departure=pl.when(~IS_KNOWN).then("departure"),
            spells="_spells",
            headline=_headlines(findings, rules, result.site),
        )

    def answer(self, result: RuleResult, findings: Findings, context: ReportContext) -> RuleAnswer:
        settings, counts = result.settings, funnel(result.findings)
        target, quantifier = settings.target, settings.quantifier
        about = f" about {label(result.site.table.schema[target])}" if target else ""
        title = (
            f"Which rules{about} have {quantifier}?" if quantifier else f"What stands out{about}?"
        )
        in_baskets = baskets.is_about_baskets(result.site.table, settings)
        return RuleAnswer(
            **context.header(title),
            description=(baskets.describe if in_baskets else describe)(settings),
            formulas=context.formulas.patterns(result.site.items),
            findings=findings.published(),
            candidates=result.mined.candidates,
            quantifier=str(quantifier) if quantifier else None,
            missing_values=settings.missing.value,
            negative=result.mined.claim.negative,
            known_rules=counts.known,
            dismissed_rules=counts.dismissed or None,
            redundant_rules=counts.redundant,
            rules_left=counts.left,
            groups=counts.groups,
            drifting=result.mined.drifting or None,
            not_tried=result.mined.not_tried or None,
        )

    def count(
        self, site: Site, asked: RuleAnswer, others: Findings, context: ReportContext
    ) -> Findings:
        quantifier = parse_quantifier(asked.quantifier) if asked.quantifier else DEPENDENCE
        patterns = others.values("pattern")
        counts = Recounter(site).rules(patterns, quantifier, Missing(asked.missing_values))
        return context.about(FindingTable(RuleFinding, counts), patterns)


@lru_cache(_QUESTIONS_KEPT)
def _standing_in(mined: RuleSet, *stand_ins: tuple[str, tuple[str, int]]) -> RuleSet:
    """It is the same object each time, with all that has been derived from it."""
    return replace(mined, stand_ins=dict(stand_ins)) if stand_ins else mined


@lru_cache(_QUESTIONS_KEPT)
def _over_time(mined: RuleSet) -> list[pl.Series]:
    """No knowledge changes these columns, so they serve when the same rules are judged again."""
    return history_columns(*mined.drift_test(), mined.counts, mined.evidence.design_effect)


def _headlines(findings: Findings, rules: RuleSet, site: Site) -> pl.Series:
    """Each rule's place on the first screen, or null."""
    is_news = (
        (pl.col("status") == Status.NEW.value)
        & pl.col("leads")
        & pl.col("significant")
        & ~pl.col("redundant")
    )
    rows = findings.frame.select(is_news.arg_true()).to_series().to_numpy()
    known = [restated(x, rules.table, rules.stand_ins) for x in site.items]
    chosen = (
        rows[headlines(rules.take(rows), known)] if len(rows) and rules.table.length else rows[:0]
    )
    places = pl.repeat(None, len(findings), dtype=pl.Int64, eager=True)
    return places.scatter(chosen, np.arange(1, len(chosen) + 1)) if len(chosen) else places
