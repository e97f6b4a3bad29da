"""Which events follow which? Episode rules by EMDO-Rules."""

from dataclasses import replace

import polars as pl

from fourfold.grammar.judgements import Explanation
from fourfold.kb.knowledge import event_links
from fourfold.kb.knowledge.episode_rules import explain_rules, rule_groups
from fourfold.kb.procedures.base import Findings, Judgement, Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.log import log_question
from fourfold.kb.procedures.shared.episodic import EpisodicProcedure, event_names, event_texts
from fourfold.kb.procedures.shared.explanations import status_columns
from fourfold.kb.procedures.site import Site
from fourfold.miners.episodes.mining import EpisodeRuleSearch
from fourfold.miners.episodes.settings import EpisodeSettings
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.episodes import (
    EpisodeAnswer,
    EpisodeFinding,
    EpisodeRule,
    EpisodeRuleAnswer,
    episode,
    episode_rule,
)
from fourfold.runtime.arrays import Codes, Counts
from fourfold.runtime.runner import Runner

EPISODE_RULES = "episode rules"
"""The name of this question where it is not a study's own."""

EpisodeRuleResult = Result[EpisodeSettings, EpisodeRuleSearch]


class EpisodeRuleProcedure(EpisodicProcedure[EpisodeRuleSearch]):
    answer_type = EpisodeRuleAnswer
    title = "Which events follow which?"
    brief_columns = (
        "antecedent",
        "consequent",
        "support",
        "confidence",
        "within",
        "trials",
        "hits",
        "expected",
        "status",
    )

    def mine(self, site: Site, settings: EpisodeSettings, runner: Runner) -> EpisodeRuleSearch:
        return runner.search(EpisodeRuleSearch, site.log, settings)

    def size(self, result: EpisodeRuleResult) -> int:
        return len(result.mined.rules)

    def judge(self, site: Site, settings: EpisodeSettings, mined: EpisodeRuleSearch) -> Judgement:
        rules, texts = mined.rules, event_texts(site.log, mined.rules.sides.members)
        frame = pl.DataFrame(
            {
                "antecedent": texts.gather(rules.antecedents),
                "consequent": texts.gather(rules.consequents),
                "support": rules.lower,
                "confidence": rules.confidence,
                "exact": rules.exact,
                "support_at_most": rules.upper,
                "antecedent_support": rules.sides.lower[rules.antecedents],
            }
        )
        if not settings.min_support:
            gaps = mined.evidence["window"]
            frame = frame.hstack(
                self.test_columns(site, mined, span=gaps.clip(max=mined.span), gap=gaps)
            )
        reasons, which = _explanations(site, mined, slice(None))
        statuses = status_columns(reasons, which) if site.links else [pl.Series("_reason", which)]
        return Judgement(FindingTable(EpisodeFinding, frame.hstack(statuses)), reasons)

    def describe(
        self, result: EpisodeRuleResult, findings: Findings, context: ReportContext
    ) -> Findings:
        findings, reasons = super().describe(result, findings, context), result.judgement.reasons
        findings = findings.with_columns(
            *status_columns(reasons, findings.frame["_reason"].to_numpy()),
            confidence=pl.when("exact").then("confidence"),
        )
        return context.explained(findings, reasons, event_links.reason, context.iri)

    def answer(
        self, result: EpisodeRuleResult, findings: Findings, context: ReportContext
    ) -> EpisodeAnswer:
        formulas = context.formulas.patterns(result.site.links)
        return replace(super().answer(result, findings, context), formulas=formulas)

    def follow_ups(self, site: Site, settings: EpisodeSettings) -> dict[str, Question]:
        return log_question(site)

    def alike(self, site: Site, search: EpisodeRuleSearch, rows: Codes) -> list[list[int]]:
        reasons, which = _explanations(site, search, rows)
        return rule_groups(*_sides(search, rows), [reasons[i].step.status for i in which.tolist()])

    def patterns(self, result: EpisodeRuleResult, rows: Codes) -> list[EpisodeRule]:
        xs, ys = (
            [episode(event_names(result.site.log, x)) for x in side]
            for side in _sides(result.mined, rows)
        )
        return list(map(episode_rule, xs, ys))


def _explanations(
    site: Site, search: EpisodeRuleSearch, rows: Codes | slice
) -> tuple[list[Explanation], Codes]:
    """The distinct explanations of some rules, and which of them each has."""
    timed = any(getattr(x.formula, "within", None) is not None for x in site.links)
    delays = search.evidence["delay"][rows] / site.log.per_unit if timed else None
    rules = search.rules if isinstance(rows, slice) else search.rules.take(rows)
    return explain_rules(rules, delays, site.links, site.log)


def _sides(search: EpisodeRuleSearch, rows: Codes) -> tuple[Counts, Counts]:
    rules = search.rules
    return rules.sides.members[rules.antecedents[rows]], rules.sides.members[
        rules.consequents[rows]
    ]
