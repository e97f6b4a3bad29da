"""Which categories do most rows have?"""

from collections.abc import Sequence
from fractions import Fraction

import polars as pl

from fourfold.grammar.formulas import Boolean, Frequency
from fourfold.grammar.printing import show
from fourfold.inputs.tables.table import FALSE, TRUE
from fourfold.kb.procedures.base import Exposure, Findings, Judgement, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.miners.modes.mining import ModeSettings, mine
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.modes import ModeAnswer, ModeFinding
from fourfold.runtime.runner import Runner

ModeResult = Result[ModeSettings, list[Boolean]]


class ModeProcedure(Procedure[ModeSettings, list[Boolean]]):
    settings_type, answer_type, finding_type = ModeSettings, ModeAnswer, ModeFinding
    exposes = (Exposure([pl.col("having"), pl.col("lacking")]),)

    def mine(self, site: Site, settings: ModeSettings, runner: Runner) -> list[Boolean]:
        return runner.search(mine, site.table, settings)

    def judge(self, site: Site, settings: ModeSettings, mined: list[Boolean]) -> Judgement:
        texts = pl.Series("mode", list(map(show, mined)), pl.String)
        return Judgement(_counted(mined, site).with_columns(texts, _row=pl.int_range(pl.len())))

    def describe(self, result: ModeResult, findings: Findings, context: ReportContext) -> Findings:
        most = (Frequency(result.mined[i], True, Fraction(1, 2)) for i in findings.frame["_row"])
        return context.about(findings, map(context.formulas.pattern, most))

    def answer(self, result: ModeResult, findings: Findings, context: ReportContext) -> ModeAnswer:
        return ModeAnswer(**context.header("What is usual?"), findings=findings.published())

    def count(
        self, site: Site, asked: ModeAnswer, others: Findings, context: ReportContext
    ) -> Findings:
        patterns = others.values("pattern")
        formulas = [Recounter(site).formula(x.subject) for x in patterns]
        return context.about(_counted(formulas, site), patterns)


def _counted(formulas: Sequence[Boolean | None], site: Site) -> Findings:
    def row(formula: Boolean) -> dict[str, object]:
        having, lacking = (int((site.table.truth(formula) == x).sum()) for x in (TRUE, FALSE))
        outcome = "holds" if having >= lacking else "fails"
        return {"having": having, "lacking": lacking, "outcome": outcome}

    return FindingTable.of(
        ModeFinding, (row(x) if x else {"outcome": "not tested"} for x in formulas)
    )
