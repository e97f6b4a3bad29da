"""Under which conditions does a histogram change its shape? CF-Miner."""

from collections.abc import Iterator
from math import sqrt
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.claims import Histogram
from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.grammar.judgements import Check, Explanation, Outcome
from fourfold.grammar.sentences import label
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.claims.differences import groups_of
from fourfold.kb.knowledge.claims.histograms import subject_of
from fourfold.kb.knowledge.claims.statuses import NEW, Judge
from fourfold.kb.knowledge.claims.testing import HistogramTester
from fourfold.kb.procedures.base import Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import effects
from fourfold.kb.procedures.exposure import Exposure, Split
from fourfold.kb.procedures.shared.claims import ClaimProcedure, counted_formulas
from fourfold.kb.procedures.shared.merge_bins import bin_words, merge_small
from fourfold.kb.procedures.site import Site
from fourfold.miners.conditions.mining import Mined
from fourfold.miners.histograms.mining import HistogramSettings, mine
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.claims import Bar, ClaimAnswer, HistogramAnswer, HistogramFinding
from fourfold.runtime.runner import Runner


def _bars(name: str, table: Table) -> list[list[int]]:
    """A category with few rows in the whole table shares its bar with others."""
    return merge_small(table.frequencies(name).tolist(), SMALLEST_GROUP, table.schema[name].graded)


def _splits(findings: FindingTable[HistogramFinding], site: Site) -> Iterator[list[Split]]:
    for claim, own in zip(counted_formulas(findings, site, "rows"), findings, strict=True):
        if not isinstance(claim, Histogram) or len(own.bars) < 2:
            yield []
            continue
        attribute, splits = site.table.schema[claim.attribute], list[Split]()
        for bar, codes in zip(own.bars, _bars(claim.attribute, site.table), strict=False):
            succedent = attribute.literal(sum(1 << i for i in codes))
            these = bar.rows, (own.rows or 0) - bar.rows
            others = bar.other_rows, (own.other_rows or 0) - bar.other_rows
            if claim.first and claim.second:
                groups = (claim.first, these), (claim.second, others)
                splits += (Split(x, succedent, claim.condition, False, y) for x, y in groups)
            elif claim.condition:
                splits.append(Split(claim.condition, succedent, counts=these + others))
        yield splits


class HistogramProcedure(ClaimProcedure[HistogramSettings, HistogramFinding]):
    settings_type, answer_type, finding_type = HistogramSettings, HistogramAnswer, HistogramFinding
    exposes = (Exposure([pl.col("rows"), pl.col("other_rows")], splits=_splits),)
    first_columns = ("condition", "counts", "rows", "target")
    brief_columns = ("status", "stability", "counts", "other_counts", "p_value", "formula")
    tester_type = HistogramTester

    def search(self, site: Site, settings: HistogramSettings, runner: Runner) -> Mined:
        return runner.search(mine, site.table_for(settings.quantifier), settings)

    def status(
        self, formula: Histogram, row: dict[str, Any], judge: Judge, exact: bool
    ) -> Explanation:
        declared = judge.declared(formula, formula.attribute)
        return declared or (NEW if formula.first else judge.by_model(formula))

    def title(self, result: Result[HistogramSettings, Mined]) -> str:
        target = result.settings.target
        what = (
            f"the histogram of {label(result.site.table.schema[target])}"
            if target
            else "a histogram"
        )
        return f"Where does {what} {'differ' if result.settings.contrast else 'change its shape'}"

    def evidence(
        self,
        formula: Histogram,
        check: Check,
        site: Site,
        exact: bool,
        iri: str,
        context: ReportContext,
    ) -> dict[str, Any]:
        table, (first, second) = site.table_for(exact), groups_of(formula)
        attribute, subject = table.schema[formula.attribute], subject_of(formula, table)
        these = subject.tally(table, first).inside[0]
        others = subject.tally(table, second).inside[0] if second else 0 * these
        whole = site.table.frequencies(attribute.name).tolist()
        bars = (
            Bar(
                iri=f"{iri}/{rank}",
                rank=rank,
                label=bin_words(attribute, own, whole, SMALLEST_GROUP),
                rows=int(these[own].sum()),
                other_rows=int(others[own].sum()),
            )
            for rank, own in enumerate(_bars(attribute.name, site.table), 1)
        )
        return {
            "rows": int(these.sum()),
            "other_rows": int(others.sum()),
            "bars": tuple(bars),
            "is_ordered": attribute.graded,
        }

    def count(
        self,
        site: Site,
        asked: ClaimAnswer,
        others: FindingTable[HistogramFinding],
        context: ReportContext,
    ) -> FindingTable[HistogramFinding]:
        """Without a quantifier, it fails where the bar that stood out is no higher than others'."""
        found = super().count(site, asked, others, context)

        def outcome(own: HistogramFinding, other: HistogramFinding) -> Outcome:
            same = (x for x in own.bars if other.fullest and x.label == other.fullest.label)
            is_turned = any(own.excess(x) <= 0 for x in same) and not asked.quantifier
            return Outcome.FAILS if is_turned else own.outcome

        return found.with_values(outcome=map(outcome, found, others))

    def effect(self, findings: FindingTable[HistogramFinding]) -> pl.DataFrame:
        """Agresti's generalised odds ratio, towards the later bars, if they have an order."""
        rows = (_shift(x.bars) if x.is_ordered or len(x.bars) == 2 else None for x in findings)
        schema = {"shift": pl.Float64, "spread": pl.Float64}
        frame = pl.DataFrame([x or (None, None) for x in rows], schema, orient="row")
        frame = frame.with_columns(findings.column("design_effect"))
        return effects(frame, pl.col("shift"), pl.col("spread"), pl.col("shift").is_not_null())


def _shift(bars: tuple[Bar, ...]) -> tuple[float, float] | None:
    """The log odds that a row lies higher than one of the others, with its standard error."""
    counts = np.array([(x.rows, x.other_rows) for x in bars], np.float64).reshape(-1, 2).T
    if len(bars) < 2 or not counts.sum(axis=1).all():
        return None
    these, others = counts + 1 / len(bars)
    below = np.tri(len(bars), k=-1)
    up, down = these @ below @ others, these @ below.T @ others
    slopes = below / up - below.T / down
    return float(np.log(up / down)), sqrt(
        these @ (slopes @ others) ** 2 + others @ (these @ slopes) ** 2
    )
