"""Which combinations of values are far more, or less, common than chance? Wong and Wang."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Literal, Rule, Subject, attributes_of, negate
from fourfold.grammar.sentences import label
from fourfold.kb.knowledge.filtering.hypercell_rules import HypercellRules
from fourfold.kb.procedures.abilities import Comparable, CountsBesideFindings
from fourfold.kb.procedures.base import HOLDS, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import A, B, C, D, effects, log_odds_ratio
from fourfold.kb.procedures.exposure import Admit, Exposure
from fourfold.kb.procedures.judgement import Explanations, Judgement
from fourfold.kb.procedures.shared.density_plot import pictures
from fourfold.kb.procedures.shared.folding import folded
from fourfold.kb.procedures.shared.four_fold import TABLE_COLUMNS, antecedent_sides, measures
from fourfold.kb.procedures.shared.hypercells import (
    count_cells,
    hypercell,
    screened_classes,
    target_classes,
)
from fourfold.kb.procedures.shared.over_time import history_columns
from fourfold.kb.procedures.shared.splits import table_splits
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import rank
from fourfold.miners.hypercells import classifier, concentration, dependency
from fourfold.miners.hypercells.cells import Hypercells
from fourfold.miners.hypercells.settings import DEFAULT_ORDER, HypercellSettings
from fourfold.miners.rules.ruleset import StandIns
from fourfold.miners.statistics.family import bonferroni
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import formula_of
from fourfold.ontology.kinds.hypercells import HypercellAnswer, HypercellFinding, conditions
from fourfold.runtime.runner import Runner

Judged = Judgement[HypercellFinding, tuple[int, int]]
"""A pattern's detail is its position, and that of the condition that is its rule's succedent."""

PatternResult = Result[HypercellSettings, Hypercells]
_INSIDE, _OUTSIDE = pl.col("observed"), pl.col("rows") - pl.col("observed")


class PatternProcedure(
    Procedure[HypercellSettings, Hypercells, HypercellFinding, tuple[int, int]],
    Comparable[HypercellAnswer, HypercellFinding],
    CountsBesideFindings[HypercellAnswer],
):
    """Only a dependency has a rule and a status. A concentration claims no link between columns."""

    settings_type, answer_type, finding_type = HypercellSettings, HypercellAnswer, HypercellFinding
    exposes = (
        Exposure([_INSIDE, _OUTSIDE], splits=table_splits("shown_by")),
        Exposure(antecedent_sides(), [*TABLE_COLUMNS, "weight_of_evidence", "spells"]),
    )

    def mine(self, site: Site, settings: HypercellSettings, runner: Runner) -> Hypercells:
        model = concentration if settings.model == "concentration" else dependency
        (settings, stand_ins), table = (
            _folded(site, settings),
            site.table_for(not settings.corrected),
        )
        found: Hypercells = runner.search(model.discover, table, settings)
        found = replace(found, stand_ins=stand_ins)
        target = target_of(site, settings)
        return found.by_class(site.table, target) if target and settings.corrected else found

    def judge(self, site: Site, settings: HypercellSettings, mined: Hypercells) -> Judged:
        """Patterns on the same attributes share a group."""
        positions = site.table.schema.positions
        about = np.array([*(positions[attributes_of(x)[0]] for x in mined.conditions), -1])
        rules, why, succedents = None, None, [-1] * len(mined)
        if mined.literals is not None:
            rules = HypercellRules.of(mined, site.table_for(not settings.corrected), site.checks)
            rules = rules.principal(target_of(site, settings))
            why, succedents = (
                Explanations.of(rules.explanations),
                rules.rules.cedents[1][:, 0].tolist(),
            )
        group, leads = rank(np.sort(about[mined.cells]), why.statuses if why else None).columns
        adjusted = pl.Series(bonferroni(np.exp(mined.log_p), mined.tests))
        frame = pl.DataFrame(
            {
                "pattern": mined.texts(mined.cells),
                "order": np.count_nonzero(mined.cells >= 0, axis=1),
                "observed": mined.observed,
                "expected": mined.expected,
                "residual": mined.residual,
                "rows": mined.rows,
                "p_value": np.exp(mined.log_p),
                "tested": mined.texts(mined.tested),
                "group": group,
                "leads": leads,
                "p_adjusted": adjusted if settings.corrected else adjusted.clear(len(mined)),
            }
        )
        if rules:
            own = rules.rules
            over_time = history_columns(*own.drift_test(), own.counts, own.evidence.design_effect)
            frame = frame.hstack(rules.frame()).with_columns(over_time)
        return Judgement(FindingTable(HypercellFinding, frame), list(enumerate(succedents)), why)

    def subjects(self, result: PatternResult, judged: Judged) -> Iterable[Subject]:
        mined = result.mined
        cells = ((mined.formula(mined.cells[i]), mined.residual[i]) for i, _ in judged.details)
        return (x if residual > 0 else negate(x) for x, residual in cells)

    def describe(
        self, result: PatternResult, judged: Judged, context: ReportContext
    ) -> FindingTable[HypercellFinding]:
        cells, formulas = result.mined, context.formulas
        rows, succedents = np.array(judged.details, np.int64).reshape(-1, 2).T
        patterns = (hypercell(cells.formula(x), formulas) for x in cells.cells[rows])
        before_refining = (
            formulas.cedent(cells.formula(tested)) if (tested != own).any() else None
            for tested, own in zip(cells.tested[rows], cells.cells[rows], strict=True)
        )
        findings = context.about(judged.findings, patterns).with_values(tested_cell=before_refining)
        findings = findings.with_columns(HOLDS, excess=pl.col("residual") > 0)
        if cells.literals is None:
            return findings
        rules = (
            formulas.rule(Rule(cells.formula(cell[cell != succedent]), cells.conditions[succedent]))
            for cell, succedent in zip(cells.cells[rows], succedents, strict=True)
        )
        return findings.with_values(shown_by=rules).with_columns(*measures())

    def answer(
        self,
        result: PatternResult,
        findings: FindingTable[HypercellFinding],
        context: ReportContext,
    ) -> HypercellAnswer:
        """A question's classifier is a part of its answer, and so is published whole."""
        settings, cells, table = (
            result.settings,
            result.mined,
            result.site.table_for(not result.settings.corrected),
        )
        target, is_dependency = target_of(result.site, settings), cells.literals is not None
        drawn = [(x, _literals(x)) for x in findings.ranked]
        searched, _ = _folded(result.site, settings)
        classes = result.runner.search(classifier.fit_classifier, table, searched) if target else {}
        about = f" for {label(table.schema[target])}" if target else ""
        title = (
            f"Which patterns stand out{about}?"
            if is_dependency
            else "Where do the rows crowd together?"
        )
        return HypercellAnswer(
            **context.header(title),
            description=_description(settings, is_dependency),
            formulas=context.formulas.patterns(result.site.items),
            findings=findings,
            candidates=cells.candidates,
            not_tried=cells.not_tried or None,
            drifting=cells.drifting or None,
            null_model="independence" if is_dependency else "uniformity",
            corrected_test=settings.corrected,
            predicted_attribute=context.formulas.attribute(target) if target else None,
            classes=tuple(target_classes(classes, table, target, context)) if target else (),
            pictures=tuple(pictures(drawn, table, context, concentration=not is_dependency)),
        )

    def screened(self, site: Site, answer: HypercellAnswer, admit: Admit) -> HypercellAnswer:
        return replace(answer, classes=screened_classes(answer.classes, site, admit))

    def count(
        self,
        site: Site,
        asked: HypercellAnswer,
        others: FindingTable[HypercellFinding],
        context: ReportContext,
    ) -> FindingTable[HypercellFinding]:
        rows = count_cells(
            site.running if asked.corrected_test else site,
            others.rows,
            concentration=asked.null_model == "uniformity",
        )
        return context.about(FindingTable.of(HypercellFinding, rows), others.values("pattern"))

    def effect(self, findings: FindingTable[HypercellFinding]) -> pl.DataFrame:
        """That of the rule, or without one the odds of the cell against the expected odds.

        Sites whose rules have different succedents are not pooled.
        """
        inside, outside, expected = _INSIDE + 0.5, _OUTSIDE + 0.5, pl.col("expected")
        odds = expected / (pl.col("rows") - expected).clip(0.5)
        of_cell = (inside / outside / odds).log(), (1 / inside + 1 / outside).sqrt()
        has_table, pairs = A.is_not_null(), zip(log_odds_ratio(A, B, C, D), of_cell, strict=True)
        effect, error = (pl.when(has_table).then(x).otherwise(y) for x, y in pairs)
        is_bare = pl.col("shown_by").is_null() & (pl.col("rows") > 0) & (expected > 0)
        succedents = [x.succedent.text if x else "" for x in findings.values("shown_by")]
        found = effects(findings.frame, effect, error, has_table | is_bare)
        return found.with_columns(pooled_as=pl.Series(succedents, dtype=pl.String))


def _literals(finding: HypercellFinding) -> dict[str, Literal]:
    own = map(formula_of, conditions(finding.pattern.cell))
    return {x.attribute: x for x in own if isinstance(x, Literal)}


def target_of(site: Site, settings: HypercellSettings) -> str | None:
    """The question's target as the table spells it."""
    return settings.target and site.table.schema[settings.target].name


def _folded(site: Site, settings: HypercellSettings) -> tuple[HypercellSettings, StandIns]:
    is_default = settings.corrected and settings.model == "dependency"
    return folded(site, site.table.running, settings) if is_default else (settings, {})


def _description(settings: HypercellSettings, is_dependency: bool) -> str:
    order = settings.order or (DEFAULT_ORDER if is_dependency else None)
    size = f"up to {order} conditions" if order else "any number of conditions"
    columns = ", ".join(settings.columns) or "all attributes"
    test = "The corrected test" if settings.corrected else "Wong and Wang's uncorrected test"
    return f"Cells of {size}, on {columns}. {test}, at the level {settings.alpha:g}."
