"""Which chains of events announce a class, how reliably and how early?"""

import polars as pl

from fourfold.grammar.printing import show
from fourfold.inputs.logs.details import class_words, group_words
from fourfold.inputs.logs.log import Log
from fourfold.kb.procedures.base import Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.log import log_question
from fourfold.kb.procedures.relations import RelationProcedure
from fourfold.kb.procedures.shared.chains import (
    ChainProcedure,
    explanations,
    group_columns,
    outlook_columns,
    p_values,
    score_columns,
    support_columns,
    targets_at,
)
from fourfold.kb.procedures.site import Site
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.signatures.mining import ChainSet, holdout_split, mine
from fourfold.miners.signatures.model import steps_of
from fourfold.miners.signatures.rates import PathScorer
from fourfold.miners.signatures.settings import TESTED, SignatureSettings
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.chains import ChainFinding, NearMissRecord, SignatureAnswer, chain_text
from fourfold.ontology.kinds.logs import event_class
from fourfold.runtime.runner import Runner


class SignatureProcedure(ChainProcedure[SignatureSettings]):
    settings_type, answer_type = SignatureSettings, SignatureAnswer

    def mine(self, site: Site, settings: SignatureSettings, runner: Runner) -> ChainSet:
        return runner.search(mine, site.log, targets_at(site, settings.target), settings)

    def judge(
        self, site: Site, settings: SignatureSettings, mined: ChainSet
    ) -> Judgement[ChainFinding, int]:
        paths, scores = [x.path for x in mined.signatures], [x.score for x in mined.signatures]
        windows = [" ".join(f"[{y.min_delay:.10g}, {y.max_delay:.10g}]" for y in x) for x in paths]
        instances = pl.Series("instances", [x.instances for x in scores], pl.Float64)
        why = explanations(site, mined)
        columns = [
            pl.Series("chain", [chain_text(steps_of(x)) for x in paths], pl.String),
            *score_columns(scores),
            p_values(x.log_p if settings.method == TESTED else None for x in scores),
            *why.columns,
            pl.Series("target", [x[-1].target for x in paths], pl.String),
            pl.Series("windows", windows, pl.String),
            pl.Series("redundant", mined.redundant, pl.Boolean),
            instances,
            pl.Series(
                "instance_anticipation",
                [x.instances / x.partial_instances for x in scores],
                pl.Float64,
            ),
            pl.Series("instance_cover", [x.instances / x.targets for x in scores], pl.Float64),
            pl.Series(
                "condition", [x[0].condition and show(x[0].condition) for x in paths], pl.String
            ),
            pl.Series("span", [x[0].span if x[0].partners else None for x in paths], pl.Float64),
            *outlook_columns(mined.signatures),
            *group_columns(mined, why, by_status=False),
            *support_columns(scores, site.log),
            pl.Series("quiet", [x[-1].quiet or None for x in paths], pl.Float64),
        ]
        return Judgement(
            FindingTable(ChainFinding, pl.DataFrame(columns)), range(len(mined.signatures)), why
        )

    def answer(
        self,
        result: Result[SignatureSettings, ChainSet],
        findings: FindingTable[ChainFinding],
        context: ReportContext,
    ) -> SignatureAnswer:
        settings, log = result.settings, result.site.log
        words = (
            group_words(x) if "=" in x and log.code(x) is None else class_words(x)
            for x in settings.target
        )
        return SignatureAnswer(
            **context.header(f"What announces {' or '.join(words) or 'what'}?"),
            candidates=result.mined.candidates,
            chain_method=settings.method,
            min_anticipation=float(settings.thresholds[0]),
            min_cover=float(settings.thresholds[1]),
            min_lead=settings.min_lead or None,
            is_in_time=result.mined.is_in_time,
            near_miss=near_miss(result.mined, log, context.iri, context.smallest_group),
            formulas=context.formulas.patterns(result.site.links),
            findings=findings,
        )

    def further_questions(self, site: Site, settings: SignatureSettings) -> dict[str, Question]:
        graph = {"relations": RelationProcedure().question({})} if len(site.log) else {}
        return graph | log_question(site)

    def scorer(self, site: Site, method: str) -> PathScorer:
        log = holdout_split(site.log)[1] if method == TESTED else site.log
        return PathScorer(log.derived(ClassStreams))

    def thresholds(self, asked: SignatureAnswer) -> tuple[str, float, float]:
        return asked.chain_method, asked.min_anticipation, asked.min_cover


def near_miss(mined: ChainSet, log: Log, iri: str = "", least: int = 1) -> NearMissRecord | None:
    """The nearest miss, unless it has fewer than ``least`` hits, or cases in a log of those."""
    miss = mined.near_miss
    if not miss or (miss.score.cases if is_log_of_cases(log) else miss.score.hits) < least:
        return None
    return NearMissRecord(
        iri=f"{iri}/miss",
        earlier=event_class(miss.link.source),
        reason=miss.reason,
        lead_time=float(f"{miss.score.lead_time or 0:.2g}"),
        share=float(f"{miss.under_way or miss.score.anticipation:.2g}"),
    )
