"""Which combinations of values are far more, or less, common than chance? Wong and Wang."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Literal, Rule, Subject, attributes_of
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.sentences import label
from fourfold.kb.knowledge.filtering.hypercell_rules import HypercellRules
from fourfold.kb.procedures.base import Admit, Exposure, Findings, Judgement, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import A, B, C, D, effects, log_odds_ratio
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
from fourfold.miners.hypercells import classifier, concentration, dependency
from fourfold.miners.hypercells.cells import Hypercells
from fourfold.miners.hypercells.settings import DEFAULT_ORDER, HypercellSettings
from fourfold.miners.rules.ruleset import StandIns
from fourfold.miners.statistics.family import bonferroni
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.hypercells import HypercellAnswer, HypercellFinding
from fourfold.runtime.arrays import group_numbers
from fourfold.runtime.runner import Runner

PatternResult = Result[HypercellSettings, Hypercells]
_INSIDE, _OUTSIDE = pl.col("observed"), pl.col("rows") - pl.col("observed")


class PatternProcedure(Procedure[HypercellSettings, Hypercells]):
    """Only a dependency has a rule and a status. A concentration claims none between its parts."""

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

    def size(self, result: PatternResult) -> int:
        return len(result.mined)

    def is_wide(self, result: PatternResult) -> bool:
        return bool(result.mined.coverage)

    def judge(self, site: Site, settings: HypercellSettings, mined: Hypercells) -> Judgement:
        """Patterns on the same attributes share a group."""
        positions = site.table.schema.positions
        about = np.array([*(positions[attributes_of(x)[0]] for x in mined.conditions), -1])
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
                "group": group_numbers(np.sort(about[mined.cells])) + 1,
                "p_adjusted": adjusted if settings.corrected else adjusted.clear(len(mined)),
                "_position": np.arange(len(mined)),
            }
        )
        if mined.literals is None:
            return Judgement(FindingTable(HypercellFinding, frame))
        rules = HypercellRules.of(
            mined, site.table_for(not settings.corrected), site.checks
        ).principal(target_of(site, settings))
        own = rules.rules
        frame = frame.hstack(rules.frame()).with_columns(
            *history_columns(*own.drift_test(), own.counts, own.evidence.design_effect),
            _succedent=rules.rules.cedents[1][:, 0],
            _reason=pl.col("_position"),
        )
        return Judgement(FindingTable(HypercellFinding, frame), rules.explanations)

    def subjects(self, result: PatternResult, findings: Findings) -> Iterable[Subject]:
        return map(result.mined.formula, result.mined.cells[findings.frame["_position"].to_numpy()])

    def describe(
        self, result: PatternResult, findings: Findings, context: ReportContext
    ) -> Findings:
        cells, formulas, rows = (
            result.mined,
            context.formulas,
            findings.frame["_position"].to_numpy(),
        )
        patterns = (hypercell(cells.formula(x), formulas) for x in cells.cells[rows])
        before_refining = (
            formulas.cedent(cells.formula(tested)) if (tested != own).any() else None
            for tested, own in zip(cells.tested[rows], cells.cells[rows], strict=True)
        )
        findings = context.about(findings, patterns).with_values(tested_cell=before_refining)
        findings = findings.with_columns(
            excess=pl.col("residual") > 0, outcome=pl.lit(Outcome.HOLDS.value)
        )
        if cells.literals is None:
            return findings
        rules = (
            formulas.rule(Rule(cells.formula(cell[cell != succedent]), cells.conditions[succedent]))
            for cell, succedent in zip(cells.cells[rows], findings.frame["_succedent"], strict=True)
        )
        findings = findings.with_values(shown_by=rules).with_columns(*measures(), spells="_spells")
        return context.explained(findings, result.judgement.reasons)

    def answer(
        self, result: PatternResult, findings: Findings, context: ReportContext
    ) -> HypercellAnswer:
        """A question's classifier is a part of its answer, and so is published whole."""
        settings, cells, table = (
            result.settings,
            result.mined,
            result.site.table_for(not result.settings.corrected),
        )
        target, is_dependency = target_of(result.site, settings), cells.literals is not None
        shown = findings.ranked
        drawn = [
            (finding, {x.attribute: x for x in cells.parts(i) if isinstance(x, Literal)})
            for finding, i in zip(shown, shown.frame["_position"], strict=True)
        ]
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
            findings=findings.published(),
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
        self, site: Site, asked: HypercellAnswer, others: Findings, context: ReportContext
    ) -> Findings:
        rows = count_cells(
            site.running if asked.corrected_test else site,
            others.rows,
            concentration=asked.null_model == "uniformity",
        )
        return context.about(FindingTable.of(HypercellFinding, rows), others.values("pattern"))

    def effect(self, findings: Findings) -> pl.DataFrame:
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
