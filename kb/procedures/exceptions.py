"""What are the exceptions? Subgroups in which an item of knowledge is reversed."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Boolean, Influence, Item, Subject, attributes_of, sides
from fourfold.grammar.judgements import Outcome, Subgroup, Verdict
from fourfold.grammar.parser import parse_item, parse_quantifier
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import DEPENDENCE
from fourfold.inputs.settings import QuestionSettings
from fourfold.inputs.tables.discretize import Words
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.exceptions import (
    NOT_TRIED,
    Exceptions,
    corrected_exceptions,
    paper_exceptions,
    unaccounted_for,
)
from fourfold.kb.knowledge.verdicts import check
from fourfold.kb.procedures.abilities import Comparable
from fourfold.kb.procedures.base import HOLDS, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.curves import curve, curve_exposes
from fourfold.kb.procedures.shared.four_fold import antecedent_sides, cells, measures
from fourfold.kb.procedures.shared.over_time import rule_history
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import table_splits
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import leader_keys, rank
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.settings import QuantifierText
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent
from fourfold.ontology.iris import digest
from fourfold.ontology.kinds.items import ExceptionAnswer, ExceptionFinding, Point
from fourfold.ontology.records import Pattern
from fourfold.runtime import progress
from fourfold.runtime.memo import remember
from fourfold.runtime.runner import Runner


class ExceptionSettings(QuestionSettings):
    items: Words = ()
    """Without any, the question is about every influence in the knowledge."""
    within: Words = ()
    quantifier: QuantifierText | None = None

    @property
    def named_columns(self) -> list[str]:
        with at("items"):
            parts = [side for text in self.items for side in sides(parse_item(text).formula)]
        return [*attributes_of(*parts), *self.within]


ByItem = dict[Influence, Exceptions]
Judged = Judgement[ExceptionFinding, tuple[Influence, Subgroup]]
ExceptionResult = Result[ExceptionSettings, ByItem]


def _curve_of(finding: ExceptionFinding) -> tuple[Pattern, Cedent | None]:
    return finding.exception_to, finding.pattern.condition


class ExceptionProcedure(
    Procedure[ExceptionSettings, ByItem, ExceptionFinding, tuple[Influence, Subgroup]],
    Comparable[ExceptionAnswer, ExceptionFinding],
):
    settings_type, answer_type, finding_type = ExceptionSettings, ExceptionAnswer, ExceptionFinding
    exposes = (Exposure(antecedent_sides(), splits=table_splits()), curve_exposes(_curve_of))
    brief_columns = ("condition", "rows", "tau", "p_value", *"abcd", "rule")

    def mine(self, site: Site, settings: ExceptionSettings, runner: Runner) -> ByItem:
        """Each item is a search of its own, so a new one leaves the others in the cache."""
        quantifier, within = settings.quantifier, settings.within
        table, known = site.table_for(quantifier), site.known

        def search(item: Influence) -> Exceptions:
            if quantifier:
                return runner.search(paper_exceptions, item, table, quantifier, within)
            overruled = tuple(known.overruling(item))
            work = partial(runner.search, corrected_exceptions, item, table, within, overruled)
            found = remember(table, ("exceptions", item, within, overruled), work)
            return unaccounted_for(found, item, known, table)

        items, found = dict.fromkeys(_influences(site, settings)), {}
        with progress.task("Looking for exceptions", len(items)) as advance:
            for item in items:
                found[item] = search(item)
                advance(1)
        return found

    def judge(self, site: Site, settings: ExceptionSettings, mined: ByItem) -> Judged:
        details = [(item, x) for item, own in mined.items() for x in own.found]
        found = [x for _, x in details]
        adjusted = (float(mined[item].family.adjusted(x.p_value)) for item, x in details)
        # An item's exceptions say the same if they, or those that they are within, share columns.
        keys = leader_keys([(item, attributes_of(x.within or x.condition))] for item, x in details)
        columns = [
            pl.Series("condition", [show(x.condition) for x in found], pl.String),
            pl.Series("rule", [show(x.rule) for x in found], pl.String),
            *cells(x.counts for x in found),
            pl.Series("rows", [x.rows for x in found]),
            pl.Series("tau", [x.tau for x in found]),
            pl.Series("p_value", [x.p_value for x in found]),
            pl.Series("within", [x.within and show(x.within) for x in found]),
            pl.Series("item", [show(item) for item, _ in details], pl.String),
            *rule_history(
                [x.rule for x in found],
                np.array([x.counts for x in found]).reshape(-1, 4),
                [x.design_effect for x in found],
                site.table_for(settings.quantifier),
            ),
            *rank(keys).columns,
            pl.Series(
                "p_adjusted", [None if settings.quantifier else x for x in adjusted], pl.Float64
            ),
        ]
        return Judgement(FindingTable(ExceptionFinding, pl.DataFrame(columns)), details)

    def subjects(self, result: ExceptionResult, judged: Judged) -> Iterable[Subject]:
        return (x.rule for _, x in judged.details)

    def describe(
        self, result: ExceptionResult, judged: Judged, context: ReportContext
    ) -> FindingTable[ExceptionFinding]:
        formulas, table = context.formulas, result.site.table.running
        findings, found = judged.findings, judged.details
        patterns = (formulas.rule(x.rule) for _, x in found)
        findings = context.about(
            findings, patterns, (digest(x)[:6] for x in findings.frame["item"])
        )

        def points(iri: str, item: Influence, group: Boolean) -> tuple[Point, ...]:
            key = "curve", iri, item, group, (least := context.smallest_group)
            return remember(table, key, lambda: curve(iri, item, _where(table, group), least))

        curves = (
            () if result.settings.quantifier or x.within else points(iri, item, x.condition)
            for iri, (item, x) in zip(findings.frame["iri"], found, strict=True)
        )
        return findings.with_values(
            exception_to=(formulas.influence(item) for item, _ in found),
            within=(x.within and formulas.cedent(x.within) for _, x in found),
            points=curves,
        ).with_columns(*measures(), HOLDS)

    def answer(
        self,
        result: ExceptionResult,
        findings: FindingTable[ExceptionFinding],
        context: ReportContext,
    ) -> ExceptionAnswer:
        settings = result.settings
        columns = ", ".join(settings.within) or "the other attributes"
        return ExceptionAnswer(
            **context.header("What are the exceptions?"),
            description=f"Where: a category of one or two of {columns}.",
            not_tried=NOT_TRIED if any(x.is_screened for x in result.mined.values()) else None,
            formulas=tuple(map(context.formulas.influence, result.mined)),
            findings=findings,
            candidates=sum(x.tried for x in result.mined.values()),
            quantifier=str(settings.quantifier) if settings.quantifier else None,
        )

    def count(
        self,
        site: Site,
        asked: ExceptionAnswer,
        others: FindingTable[ExceptionFinding],
        context: ReportContext,
    ) -> FindingTable[ExceptionFinding]:
        """Without a quantifier, an exception holds where its item is contradicted in its group."""
        recounter, patterns = Recounter(site), others.values("pattern")
        quantifier = parse_quantifier(asked.quantifier) if asked.quantifier else DEPENDENCE
        rows = recounter.rules(patterns, quantifier).to_dicts()
        for row, other in zip(rows, others, strict=True):
            row["exception_to"] = other.exception_to
            if row["a"] is not None and not asked.quantifier:
                row |= _item_tested(other, row, recounter, site.counter.running)
        suffixes = (digest(x.exception_to.text)[:6] for x in others)
        return context.about(FindingTable.of(ExceptionFinding, rows), patterns, suffixes)


def _influences(site: Site, settings: ExceptionSettings) -> list[Influence]:
    if not settings.items:
        return [x.formula for x in site.items if isinstance(x.formula, Influence)]
    found: list[Influence] = []
    for text in settings.items:
        item = parse_item(text)
        if not isinstance(item.formula, Influence):
            raise FourfoldError(
                f"{text!r} has no opposite, and so no exceptions. Give an item with ↑↑ (++), "
                "↑↓ (+-), →+ (->+) or →− (->-)."
            )
        found += [cast(Influence, x.formula) for x in site.holding([site.bound(item)]).items]
    return found


def _item_tested(
    other: ExceptionFinding, counts: dict[str, Any], recounter: Recounter, counter: RuleCounter
) -> dict[str, Any]:
    """The test of an exception's item within its condition, if this site can make it.

    The exception does not hold where its own table speaks against it.
    """
    item, group = recounter.item(other.exception_to), other.pattern.condition
    if not isinstance(item, Influence) or not group or not (condition := recounter.formula(group)):
        return {}
    test = check(Item(replace(item, condition=condition)), counter)
    agrees = counts["a"] * counts["d"] > counts["b"] * counts["c"]
    outcome = Outcome.HOLDS if test.verdict is Verdict.CONTRADICTED and agrees else Outcome.FAILS
    evidence = {name: getattr(test, name) for name in ("rows", "tau", "p_value")}
    return {
        "outcome": outcome,
        **evidence,
        "design_effect": test.design_effect if test.design_effect > 1 else None,
    }


def _where(table: Table, condition: Boolean) -> Table:
    return table.subset(table.truth(condition) == TRUE)
