"""What is new? GUHA rules by 4ft-Miner, with their statuses by 4ft-Filter."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Subject, negate
from fourfold.grammar.judgements import Status
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import DEPENDENCE, Missing
from fourfold.grammar.sentences import label, reason
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering import filter
from fourfold.kb.knowledge.filtering.headlines import headlines
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.filtering.merit import departures, rank_rules
from fourfold.kb.knowledge.stand_ins import restated
from fourfold.kb.procedures.abilities import AsksMore, Comparable
from fourfold.kb.procedures.base import HOLDS, Procedure, Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.contrasts import ContrastProcedure
from fourfold.kb.procedures.drivers import DriverProcedure
from fourfold.kb.procedures.explain import ExplainProcedure
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Explanations, Judgement
from fourfold.kb.procedures.shared.folding import folded
from fourfold.kb.procedures.shared.four_fold import antecedent_sides, cells, measures
from fourfold.kb.procedures.shared.over_time import history_columns
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.rule_pairs import is_mapped, joint_rules
from fourfold.kb.procedures.shared.rule_patterns import rule_patterns
from fourfold.kb.procedures.shared.splits import table_splits
from fourfold.kb.procedures.shared.targets import can_explain
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import IS_KNOWN
from fourfold.miners.baskets import mining as baskets
from fourfold.miners.rules import redundancy
from fourfold.miners.rules.mining import mine, table_to_search
from fourfold.miners.rules.ruleset import RuleSet, StandIns
from fourfold.miners.rules.settings import RuleSettings, describe
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.rules import RuleAnswer, RuleFinding
from fourfold.runtime.arrays import Codes
from fourfold.runtime.cluster import Cluster
from fourfold.runtime.memo import remember
from fourfold.runtime.runner import Runner

Judged = Judgement[RuleFinding, int]
"""A rule's detail is its position among those that were mined."""

RuleResult = Result[RuleSettings, RuleSet]


class RuleProcedure(
    Procedure[RuleSettings, RuleSet, RuleFinding, int],
    Comparable[RuleAnswer, RuleFinding],
    AsksMore[RuleSettings],
):
    settings_type, answer_type, finding_type = RuleSettings, RuleAnswer, RuleFinding
    exposes = (Exposure(antecedent_sides(), splits=table_splits()),)
    brief_columns = ("status", "stability", "confidence", "lift", *"abcd", "rule", "explained_by")

    def question(self, keys: Mapping[str, object]) -> Question:
        asked = super().question(keys)
        is_contrast = cast(RuleSettings, asked.settings).contrast
        return asked._replace(procedure=ContrastProcedure()) if is_contrast else asked

    def mine(self, site: Site, settings: RuleSettings, runner: Runner) -> RuleSet:
        if baskets.is_about_baskets(site.table, settings):
            return runner.search(baskets.mine, site.table, settings)
        table = table_to_search(site.table, settings)
        settings, stand_ins = (
            (settings, {}) if settings.quantifier else folded(site, table, settings)
        )
        return runner.search(mine_rules, table, settings, stand_ins, sliced=True)

    def further_questions(self, site: Site, settings: RuleSettings) -> dict[str, Question]:
        """The default question about a target also asks what drives it, and what explains it."""
        target = site.table.schema[settings.target] if settings.target else None
        if not target or settings.quantifier or not can_explain(target, site.table):
            return {}
        keys = {"target": target.name, "columns": settings.columns}
        return {
            f"drivers-{target.name}": DriverProcedure().question(keys),
            f"why-{target.name}": ExplainProcedure().question(keys),
        }

    def judge(self, site: Site, settings: RuleSettings, mined: RuleSet) -> Judged:
        """Conflicts come first, then news. The best few stay in the order of their measure."""
        labels = self.labels(site, mined)
        shorter, first, measured = remember(mined, "columns", lambda: _own_columns(mined))
        why, departure = Explanations(labels.explanations, labels.which), departures(mined, labels)
        ranking = rank_rules(mined, labels.statuses, departure, shorter)
        frame = first.with_columns(
            *why.columns,
            why.by_step("step", lambda x: x.value),
            why.column("explanation", reason),
            *measured,
            pl.Series("departure", departure),
            *ranking.columns,
            pl.Series("p_adjusted", np.exp(mined.evidence.log_p_adjusted)),
            pl.Series("expected_confidence", labels.expected),
        )
        judged = Judgement(FindingTable(RuleFinding, frame), range(len(frame)), why)
        return judged if settings.best else judged.in_order_of(ranking)

    def over_time(self, result: RuleResult) -> pl.DataFrame:
        """The knowledge bears on this only by choosing the representatives of near-copies."""
        mined = result.mined

        def test() -> pl.DataFrame:
            effects = mined.evidence.design_effect
            return pl.DataFrame(history_columns(*mined.drift_test(), mined.counts, effects))

        reads = ["over time", result.site.table, result.settings, mined.stand_ins]
        return result.runner.run_cached(reads, test)

    def subjects(self, result: RuleResult, judged: Judged) -> Iterable[Subject]:
        """A rule that says its succedent is rarer than usual is about the opposite one."""
        rules = map(result.mined.rule, judged.details)
        if not result.mined.claim.negative:
            return rules
        return (replace(x, succedent=negate(x.succedent)) for x in rules)

    def labels(self, site: Site, mined: RuleSet) -> RuleLabels:
        return filter.label_rules(mined, site.checks)

    def describe(
        self, result: RuleResult, judged: Judged, context: ReportContext
    ) -> FindingTable[RuleFinding]:
        rules = result.mined.take(np.array(judged.details, np.int64))
        findings = context.about(judged.findings, rule_patterns(rules, context.formulas))
        if rules.claim.negative:
            findings = findings.with_values(decided_as=map(show, self.subjects(result, judged)))
        is_joint = pl.Series(np.isin(judged.details, joint_rules(result)))
        return findings.with_columns(
            HOLDS,
            pl.when(is_joint).then(True).alias("joint"),
            pl.when(~IS_KNOWN).then(pl.col("expected_confidence", "departure")),
            headline=None if is_mapped(result) else _headlines(findings, rules, result.site),
        )

    def answer(
        self, result: RuleResult, findings: FindingTable[RuleFinding], context: ReportContext
    ) -> RuleAnswer:
        settings, counts = result.settings, context.funnel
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
            findings=findings,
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
        self,
        site: Site,
        asked: RuleAnswer,
        others: FindingTable[RuleFinding],
        context: ReportContext,
    ) -> FindingTable[RuleFinding]:
        quantifier = parse_quantifier(asked.quantifier) if asked.quantifier else DEPENDENCE
        patterns = others.values("pattern")
        counts = Recounter(site).rules(patterns, quantifier, Missing(asked.missing_values))
        return context.about(FindingTable(RuleFinding, counts), patterns)


def mine_rules(
    table: Table, settings: RuleSettings, stand_ins: StandIns, cluster: Cluster | None = None
) -> RuleSet:
    """The near-copies are part of the search, so that a runner keeps one set for all knowledge."""
    found = mine(table, settings, cluster=cluster)
    return replace(found, stand_ins=stand_ins) if stand_ins else found


def _own_columns(mined: RuleSet) -> tuple[Codes, pl.DataFrame, pl.DataFrame]:
    """What no knowledge changes: each rule's shorter one, its text and table, and its measures."""
    shorter = redundancy.shorter_rules(mined)
    first = mined.texts().with_columns(cells(mined.counts))
    measured = first.select(
        *measures(),
        p_value=np.exp(mined.log_p),
        significant=mined.significant,
        prime=redundancy.prime(mined),
        redundant=shorter >= 0,
    )
    return shorter, first, measured


def _headlines(findings: FindingTable[RuleFinding], rules: RuleSet, site: Site) -> pl.Series:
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
