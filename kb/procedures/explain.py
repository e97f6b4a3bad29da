"""What makes this happen? A short list of rules for what the knowledge leaves of an outcome."""

from collections.abc import Iterator
from math import floor, isnan, log10

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Rule, Side, attributes_of
from fourfold.grammar.judgements import Explanation, Outcome, Step
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import ALPHA
from fourfold.grammar.sentences import clause, label
from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.filtering.declarations import declared_step
from fourfold.kb.knowledge.grades import FOR
from fourfold.kb.knowledge.links import rule_tests
from fourfold.kb.knowledge.model import model_of, terms_of
from fourfold.kb.knowledge.stand_ins import restated, stand_ins
from fourfold.kb.procedures.abilities import Comparable
from fourfold.kb.procedures.base import Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Explanations, Judgement
from fourfold.kb.procedures.shared.four_fold import antecedent_sides, cells, measures
from fourfold.kb.procedures.shared.over_time import rule_history
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import table_splits
from fourfold.kb.procedures.shared.targets import classes_of, targets_of
from fourfold.kb.procedures.site import Site
from fourfold.miners.explain import baseline
from fourfold.miners.explain.figures import Cause, CauseList
from fourfold.miners.explain.mining import explain
from fourfold.miners.explain.settings import ExplainSettings
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import LiteralCedent
from fourfold.ontology.kinds.causes import (
    CauseAnswer,
    CauseFinding,
    CauseListRecord,
    ThresholdCurve,
)
from fourfold.runtime.runner import Runner

ExplainResult = Result[ExplainSettings, list[CauseList]]
_HELD_OUT = ("held_out_rows", "held_out_level", "otherwise", "joint_cover", "rest_level")
_SHARED_ROWS = pl.col("a") + pl.col("b") - pl.col("further_rows")
"""The rows that a rule shares with the rules above. Subtraction would give their mean outcome."""


class ExplainProcedure(
    Procedure[ExplainSettings, list[CauseList], CauseFinding, tuple[int, Cause]],
    Comparable[CauseAnswer, CauseFinding],
):
    """A finding's detail is the position of its list, and the rule with its figures."""

    settings_type, answer_type, finding_type = ExplainSettings, CauseAnswer, CauseFinding
    exposes = (
        Exposure(antecedent_sides(), splits=table_splits()),
        Exposure([pl.col("held_out_rows"), pl.col("_rest_rows")], _HELD_OUT),
        Exposure([_SHARED_ROWS], _HELD_OUT[:3]),
    )
    has_whole_list = False
    brief_columns = (
        "stability",
        "rows",
        "level",
        "other_level",
        "explained",
        "evidence",
        "formula",
    )

    def mine(self, site: Site, settings: ExplainSettings, runner: Runner) -> list[CauseList]:
        """The search starts from the knowledge, so that is a part of its key."""
        if isinstance(site.table, BasketTable):
            raise FourfoldError("this does not take baskets. Mine them for rules.")
        table = site.table.running.with_gaps
        sides = [y for x in targets_of(site, settings.target) for y in classes_of(x, table)]
        outcomes = (_outcome(x, site, table, settings) for x in sides)
        return [runner.search(explain, table, settings, x) for x in outcomes]

    def judge(
        self, site: Site, settings: ExplainSettings, mined: list[CauseList]
    ) -> Judgement[CauseFinding, tuple[int, Cause]]:
        causes, counter = [x for own in mined for x in own.causes], site.counter.running
        rules = [x.rule for x in causes]
        tables = list(map(counter.four_fold, rules))
        counts, tests = (
            np.array(tables, np.int64).reshape(-1, 4),
            rule_tests(rules, tables, counter.table),
        )
        details = [(i, x) for i, own in enumerate(mined) for x in own.causes]
        rows = [_figures(x, mined[i]) for i, x in details]
        frame = pl.DataFrame(
            [
                pl.Series("antecedent", [show(x.antecedent) for x in rules], pl.String),
                pl.Series("succedent", [show(x.succedent) for x in rules], pl.String),
                *cells(counts),
                *pl.DataFrame(rows, _FIGURES, orient="row"),
                pl.Series("p_value", [x.p_value for x in tests], pl.Float64),
                *rule_history(rules, counts, [x.design_effect for x in tests], counter.table),
                pl.Series("evidence", [FOR[not x.is_confirmed].value for x in causes], pl.String),
                pl.Series("formula", list(map(show, rules)), pl.String),
            ]
        ).with_columns(*measures(), rows=pl.col("a") + pl.col("b"))
        why = Explanations([Explanation(Step.UNEXPLAINED)], np.zeros(len(frame), np.int64))
        return Judgement(FindingTable(CauseFinding, frame), details, why)

    def describe(
        self,
        result: ExplainResult,
        judged: Judgement[CauseFinding, tuple[int, Cause]],
        context: ReportContext,
    ) -> FindingTable[CauseFinding]:
        """``outcome`` is from the test of the rule alone, so that other sites can repeat it."""
        causes = [x for _, x in judged.details]
        findings = context.about(judged.findings, (context.formulas.rule(x.rule) for x in causes))
        lists = _lists(result, context)
        return findings.with_values(
            in_list=(lists[i] for i, _ in judged.details),
            curves=(
                tuple(_curves(iri, x, context))
                for iri, x in zip(findings.frame["iri"], causes, strict=True)
            ),
        ).with_columns(
            outcome=pl.when(pl.col("p_value") <= ALPHA)
            .then(pl.lit(Outcome.HOLDS.value))
            .otherwise(pl.lit(Outcome.FAILS.value)),
        )

    def answer(
        self, result: ExplainResult, findings: FindingTable[CauseFinding], context: ReportContext
    ) -> CauseAnswer:
        schema, targets = result.site.table.schema, targets_of(result.site, result.settings.target)
        names = ", ".join(dict.fromkeys(label(schema[x]) for x in attributes_of(*targets)))
        columns = ", ".join(result.settings.columns) or "the other attributes"
        return CauseAnswer(
            **context.header(f"What explains {names}?"),
            description=f"If: up to three thresholds on {columns}, on their gaps and earlier "
            "values, or on the difference, product or ratio of two.",
            findings=findings,
            candidates=max((x.features for x in result.mined), default=0),
            lists=tuple(_lists(result, context)),
        )

    def count(
        self,
        site: Site,
        asked: CauseAnswer,
        others: FindingTable[CauseFinding],
        context: ReportContext,
    ) -> FindingTable[CauseFinding]:
        patterns = others.values("pattern")
        return context.about(FindingTable(CauseFinding, Recounter(site).rules(patterns)), patterns)


def _outcome(
    side: Side, site: Site, table: Table, settings: ExplainSettings
) -> baseline.OutcomeToExplain:
    """An outcome, with the values that its known causes predict."""
    own = attributes_of(side)
    copies = {} if settings.columns else stand_ins(site.table, own, site.known)
    known = [restated(x, site.table, copies) for x in site.known]
    terms = tuple(x for x in terms_of(side, known, table) if x.is_cause)
    fit, covered = model_of(table).fit(side, terms), np.zeros(table.length, np.bool_)
    for term in (x for x in terms if isinstance(x.item.formula, Rule) and x.sign > 0):
        if not isinstance(side, str) and not isinstance(term.side, str):
            covered |= table.truth(term.side) == TRUE
    ruled_out = [x.name for x in table.schema if _is_ruled_out(x.gap_of or x.name, side, site)]
    ruled_out += [x for x, (y, _) in copies.items() if y in own]
    return baseline.OutcomeToExplain(
        side, fit.observed, fit.expected, covered, ruled_out, list(copies)
    )


def _is_ruled_out(name: str, outcome: Side, site: Site) -> bool:
    """Whether the knowledge has this attribute's link as dismissed, or as related in any shape."""
    steps = (declared_step(x, {name}, set(attributes_of(outcome))) for x in site.known)
    return any(x and x.status.known for x in steps)


_FIGURES = pl.Schema(
    {
        **dict.fromkeys(["further_hits", "further_rows", "held_out_rows"], pl.Int64()),
        **dict.fromkeys(["held_out_level", "otherwise", "joint_cover", "rest_level"], pl.Float64()),
        **dict.fromkeys(["level", "other_level", "explained"], pl.Float64()),
        "_rest_rows": pl.Int64(),
    }
)


def _figures(cause: Cause, own: CauseList) -> tuple[float | None, ...]:
    """Rates get two digits, and means three of the gap between the rule and the other rows."""
    held, gap = cause.held_out, cause.level - cause.other_level

    def short(value: float) -> float | None:
        if isnan(value):
            return None
        size = gap / 10 if isinstance(own.side, str) else min(value, 1 - value)
        return round(value, 1 - floor(log10(abs(size)))) if size else value

    return (
        *(cause.further_hits, cause.further_rows, held.rows),
        *(short(held.level), short(held.otherwise), round(held.cover, 2), short(held.rest_level)),
        *(short(cause.level), short(cause.other_level), round(held.explained, 2)),
        held.rest_rows,
    )


def _lists(result: ExplainResult, context: ReportContext) -> list[CauseListRecord]:
    schema = result.site.table.schema
    return [
        CauseListRecord(
            iri=f"{context.iri}/list/{rank}",
            rank=rank,
            label=label(schema[x.side]) if isinstance(x.side, str) else clause(x.side, schema),
            averaged=context.formulas.attribute(x.side) if isinstance(x.side, str) else None,
            known_cover=round(x.known_cover, 2) or None,
        )
        for rank, x in enumerate(result.mined, 1)
    ]


def _curves(iri: str, cause: Cause, context: ReportContext) -> Iterator[ThresholdCurve]:
    for rank, (literal, points) in enumerate(cause.curves, 1):
        record = context.formulas.cedent(literal)
        assert isinstance(record, LiteralCedent)
        text = " ".join(f"{x:.10g},{y:.10g}" for x, y in points)
        yield ThresholdCurve(iri=f"{iri}/{rank}", rank=rank, literal=record, points=text)
