"""Which events follow which? Episode rules by EMDO-Rules."""

from dataclasses import replace

import polars as pl

from fourfold.kb.knowledge import event_links
from fourfold.kb.knowledge.episode_rules import explain_rules, rule_keys
from fourfold.kb.procedures.base import Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.judgement import Explanations, Judgement
from fourfold.kb.procedures.log import log_question
from fourfold.kb.procedures.shared.episodic import (
    EpisodicProcedure,
    Judged,
    event_names,
    event_texts,
)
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

    def judge(self, site: Site, settings: EpisodeSettings, mined: EpisodeRuleSearch) -> Judged:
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
        why = _explanations(site, mined, slice(None))
        frame = frame.hstack(why.columns if site.links else [])
        return Judgement(FindingTable(EpisodeFinding, frame), range(len(frame)), why)

    def describe(
        self, result: EpisodeRuleResult, judged: Judged, context: ReportContext
    ) -> FindingTable[EpisodeFinding]:
        findings = super().describe(result, judged, context)
        return findings.with_columns(confidence=pl.when("exact").then("confidence"))

    def answer(
        self,
        result: EpisodeRuleResult,
        findings: FindingTable[EpisodeFinding],
        context: ReportContext,
    ) -> EpisodeAnswer:
        formulas = context.formulas.patterns(result.site.links)
        return replace(super().answer(result, findings, context), formulas=formulas)

    def further_questions(self, site: Site, settings: EpisodeSettings) -> dict[str, Question]:
        return log_question(site)

    def keys(self, site: Site, search: EpisodeRuleSearch, rows: Codes) -> tuple[Codes, Codes]:
        statuses = _explanations(site, search, rows).statuses
        return rule_keys(*_sides(search, rows), statuses), statuses

    def patterns(self, result: EpisodeRuleResult, rows: Codes) -> list[EpisodeRule]:
        xs, ys = (
            [episode(event_names(result.site.log, x)) for x in side]
            for side in _sides(result.mined, rows)
        )
        return list(map(episode_rule, xs, ys))


def _explanations(site: Site, search: EpisodeRuleSearch, rows: Codes | slice) -> Explanations:
    timed = any(getattr(x.formula, "within", None) is not None for x in site.links)
    delays = search.evidence["delay"][rows] / site.log.per_unit if timed else None
    rules = search.rules if isinstance(rows, slice) else search.rules.take(rows)
    return Explanations(*explain_rules(rules, delays, site.links, site.log), event_links.reason)


def _sides(search: EpisodeRuleSearch, rows: Codes) -> tuple[Counts, Counts]:
    rules = search.rules
    return rules.sides.members[rules.antecedents[rows]], rules.sides.members[
        rules.consequents[rows]
    ]
