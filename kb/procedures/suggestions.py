"""What should be added to the knowledge? 4ft-Synt."""

from functools import partial

import polars as pl

from fourfold.grammar.judgements import Status
from fourfold.grammar.printing import show
from fourfold.kb.knowledge.synthesis import Trials, suggest, try_items
from fourfold.kb.procedures.base import AnyResult, Exposure, Findings, Judgement, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.shared.items import (
    EVIDENCE_EXPOSES,
    VERDICT_RESTS_ON,
    AboutRules,
    describe_items,
    evidence_columns,
)
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.items import SuggestionAnswer, SuggestionFinding
from fourfold.runtime.runner import Runner

SuggestionResult = Result[AboutRules, Trials]


class SuggestionProcedure(Procedure[AboutRules, Trials]):
    settings_type, answer_type, finding_type = AboutRules, SuggestionAnswer, SuggestionFinding
    exposes = (Exposure(VERDICT_RESTS_ON), *EVIDENCE_EXPOSES)
    names_withheld = has_whole_list = False
    brief_columns = ("explains", "tau", "p_value", "formula")

    def mine(self, site: Site, settings: AboutRules, runner: Runner) -> Trials:
        rules = _broadest(settings)
        reads = ["try items", site.table, rules.settings]
        return runner.run_cached(reads, partial(try_items, rules.mined))

    def judge(self, site: Site, settings: AboutRules, mined: Trials) -> Judgement:
        rules = _broadest(settings)
        new = rules.findings.filter(status=Status.NEW.value).sort("_position").frame
        found = suggest(
            rules.mined, new["_position"].to_numpy(), new["group"].to_numpy(), site.checks, mined
        )
        checks = [x.check for x in found]
        columns = [
            pl.Series("formula", [show(x.item) for x in checks], pl.String),
            pl.Series("explains", [x.explains for x in found], pl.Int64),
            pl.Series("groups", [x.groups for x in found], pl.Int64),
            *evidence_columns(checks, site),
        ]
        return Judgement(FindingTable(SuggestionFinding, pl.DataFrame(columns)), checks)

    def describe(
        self, result: SuggestionResult, findings: Findings, context: ReportContext
    ) -> Findings:
        return describe_items(findings, result.judgement.reasons, result.site, context)

    def answer(
        self, result: SuggestionResult, findings: Findings, context: ReportContext
    ) -> SuggestionAnswer:
        return SuggestionAnswer(
            **context.header("What should we add?"),
            formulas=tuple(findings.values("pattern")),
            findings=findings.published(),
        )


def _broadest(settings: AboutRules) -> AnyResult:
    """The result that suggestions are for: that of the broadest question for rules."""
    return min(settings.rules, key=lambda x: (bool(x.settings.quantifier), bool(x.settings.target)))
