"""Which categories do most rows have?"""

from fractions import Fraction

import polars as pl

from fourfold.grammar.formulas import Boolean, Frequency
from fourfold.grammar.printing import show
from fourfold.inputs.tables.table import FALSE, TRUE
from fourfold.kb.procedures.abilities import Comparable
from fourfold.kb.procedures.base import Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.miners.modes.mining import ModeSettings, mine
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.modes import ModeAnswer, ModeFinding
from fourfold.runtime.runner import Runner

Modes = FindingTable[ModeFinding]
Judged = Judgement[ModeFinding, Boolean]
Asked = Result[ModeSettings, list[Boolean]]


class ModeProcedure(
    Procedure[ModeSettings, list[Boolean], ModeFinding, Boolean],
    Comparable[ModeAnswer, ModeFinding],
):
    settings_type, answer_type, finding_type = ModeSettings, ModeAnswer, ModeFinding
    exposes = (Exposure([pl.col("having"), pl.col("lacking")]),)

    def mine(self, site: Site, settings: ModeSettings, runner: Runner) -> list[Boolean]:
        return runner.search(mine, site.table, settings)

    def judge(self, site: Site, settings: ModeSettings, mined: list[Boolean]) -> Judged:
        return Judgement(FindingTable.of(ModeFinding, (_row(x, site) for x in mined)), mined)

    def describe(self, result: Asked, judged: Judged, context: ReportContext) -> Modes:
        most = (Frequency(x, True, Fraction(1, 2)) for x in judged.details)
        return context.about(judged.findings, map(context.formulas.pattern, most))

    def answer(self, result: Asked, findings: Modes, context: ReportContext) -> ModeAnswer:
        return ModeAnswer(**context.header("What is usual?"), findings=findings)

    def count(self, site: Site, asked: ModeAnswer, others: Modes, context: ReportContext) -> Modes:
        rows = (_row(Recounter(site).formula(x.pattern.subject), site) for x in others)
        return context.about(FindingTable.of(ModeFinding, rows), others.values("pattern"))


def _row(mode: Boolean | None, site: Site) -> dict[str, object]:
    if not mode:
        return {"outcome": "not tested"}
    having, lacking = (int((site.table.truth(mode) == x).sum()) for x in (TRUE, FALSE))
    outcome = "holds" if having >= lacking else "fails"
    return {"having": having, "lacking": lacking, "outcome": outcome, "formula": show(mode)}
