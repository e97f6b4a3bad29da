"""Under which conditions does a trend appear, vanish or reverse? KL-Miner."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.claims import Association
from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.formulas import Boolean, Influence, attributes_of
from fourfold.grammar.judgements import Check, Explanation, Step
from fourfold.grammar.sentences import label
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.claims.associations import subject_of, trend_of
from fourfold.kb.knowledge.claims.differences import groups_of
from fourfold.kb.knowledge.claims.statuses import NEW, Judge
from fourfold.kb.knowledge.conditional_trends import Trend, TrendTester, association
from fourfold.kb.knowledge.model import model_of
from fourfold.kb.knowledge.trends import concordance
from fourfold.kb.procedures.base import Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import effects, tau_effect
from fourfold.kb.procedures.exposure import Exposure, Split
from fourfold.kb.procedures.shared.claims import ClaimProcedure, counted_formulas
from fourfold.kb.procedures.shared.curves import curve, curve_splits
from fourfold.kb.procedures.shared.splits import counted
from fourfold.kb.procedures.site import Site
from fourfold.miners.conditions.mining import Mined
from fourfold.miners.trends.mining import TrendSettings, mine
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.claims import TrendAnswer, TrendFinding
from fourfold.runtime.runner import Runner

_PREFIXES = ("", "other_")


def _trend(formula: Trend, table: Table) -> Influence | None:
    """The formula as an influence without a condition, or None if its sides have no order."""
    own = formula if isinstance(formula, Influence) else trend_of(formula, table)
    return own and replace(own, condition=None)


def _groups(formula: Trend) -> dict[str, Boolean | None]:
    """The rows of a trend and those that it is compared with, by the prefix of their columns."""
    first, second = groups_of(association(formula))
    return {"": first} | ({"other_": second} if second else {})


def _within(group: Boolean | None, trend: Influence, table: Table) -> Table:
    rows = np.flatnonzero(table.truth(group) == TRUE) if group else np.arange(table.length)
    return table.sample(rows, attributes_of(trend.cause, trend.effect), weighted=True)


def _splits(findings: FindingTable[TrendFinding], site: Site) -> Iterator[list[Split]]:
    """A measure is a sum over a group, as a mean is. That of two classes by two is their table."""
    for formula in counted_formulas(findings, site, "rows"):
        if not isinstance(formula, Trend):
            yield []
            continue
        claim, groups = association(formula), _groups(formula).values()
        across, upwards = (site.table.schema[x] for x in (claim.across, claim.upwards))
        if across.size == upwards.size == 2:
            yield [Split(across.literal(1), upwards.literal(1), x) for x in groups]
        else:
            yield [Split(x, upwards.name, None, False) for x in groups if x]


def _curve_splits(findings: FindingTable[TrendFinding], site: Site) -> Iterator[list[Split]]:
    table = site.table.running
    for formula in counted_formulas(findings, site, "points"):
        if not isinstance(formula, Trend) or not (trend := _trend(formula, table)):
            yield []
            continue
        groups = _groups(formula).values()
        splits = [y for x in groups for y in curve_splits(trend, _within(x, trend, table), x)]
        yield counted(splits, table)


class TrendProcedure(ClaimProcedure[TrendSettings, TrendFinding]):
    settings_type, answer_type, finding_type = TrendSettings, TrendAnswer, TrendFinding
    exposes = (
        Exposure([pl.col("rows"), pl.col("other_rows")], splits=_splits),
        Exposure((), ["points", "other_points"], splits=_curve_splits),
    )
    tester_type, prints_terms = TrendTester, False
    first_columns = ("formula", "rows", "tau")
    brief_columns = (
        "status",
        "stability",
        "rows",
        "tau",
        "other_tau",
        "cramer",
        "p_value",
        "formula",
    )

    def search(self, site: Site, settings: TrendSettings, runner: Runner) -> Mined:
        return runner.search(mine, site.table_for(settings.quantifier), settings)

    def listed(self, formulas: Sequence[Trend], frame: pl.DataFrame, site: Site) -> pl.DataFrame:
        """The list with Kendall's tau on the raw values, in place of the miner's on bins."""
        schema = {x + y: z for x in _PREFIXES for y, z in (("rows", pl.Int64), ("tau", pl.Float64))}
        own = pl.DataFrame([_measures(x, site, False) for x in formulas], schema)
        return frame.drop(pl.selectors.ends_with("cramer")).with_columns(own)

    def status(self, formula: Trend, row: dict[str, Any], judge: Judge, exact: bool) -> Explanation:
        """A trend that the experts expect is in conflict if the other rows have its opposite."""
        declared = judge.declared(formula, association(formula).upwards)
        if declared or isinstance(formula, Association):
            return declared or NEW
        model, sides = model_of(judge.table), (formula.cause, formula.effect)

        def by_items(sign: int, rows: Boolean | None) -> Explanation:
            return judge.by_direction(
                sides, rows, lambda x: sign * model.correlation(sides[0], x), not exact
            )

        found = by_items(formula.sign, formula.condition)
        if found == NEW and not exact and formula.sign * row["other_tau"] <= -SMALL_EFFECT:
            rest = by_items(-formula.sign, _groups(formula)["other_"])
            return rest if rest.step is Step.OPPOSITION else found
        return found

    def title(self, result: Result[TrendSettings, Mined]) -> str:
        target = result.settings.target
        what = f"a trend of {label(result.site.table.schema[target])}" if target else "a trend"
        return f"Where does {what} {'differ' if result.settings.contrast else 'hold'}"

    def evidence(
        self,
        formula: Trend,
        check: Check,
        site: Site,
        exact: bool,
        iri: str,
        context: ReportContext,
    ) -> dict[str, Any]:
        found, table = _measures(formula, site, exact), site.table.running
        if trend := _trend(formula, table):
            for prefix, group in _groups(formula).items():
                own, least = _within(group, trend, table), context.smallest_group
                found[f"{prefix}points"] = (
                    curve(f"{iri}/{prefix}points", trend, own, least) if own.length else ()
                )
        return found if found.get("points") else found | {"other_points": ()}

    def effect(self, findings: FindingTable[TrendFinding]) -> pl.DataFrame:
        """In the direction of the arrow, or for a contrast the first group's less the second's."""
        frame = pl.DataFrame([findings.column(x + y) for x in _PREFIXES for y in ("tau", "rows")])
        patterns = findings.values("pattern")
        frame = frame.with_columns(
            findings.column("design_effect"),
            sign=pl.Series([getattr(x, "sign", 1) for x in patterns], dtype=pl.Int64),
            is_contrast=pl.Series(
                [bool(getattr(x, "first", None)) for x in patterns], dtype=pl.Boolean
            ),
        )
        (x, x_error), (y, y_error) = (
            tau_effect(pl.col(f"{z}tau"), pl.col(f"{z}rows")) for z in _PREFIXES
        )
        effect = pl.when("is_contrast").then(x - y).otherwise(x * pl.col("sign"))
        error = pl.when("is_contrast").then((x_error**2 + y_error**2).sqrt()).otherwise(x_error)
        return effects(frame, effect, error, effect.is_not_null())


def _measures(formula: Trend, site: Site, exact: bool) -> dict[str, Any]:
    """The rows and tau of each group: of the K×L table if ``exact``, and otherwise unbinned."""
    table, found = site.table_for(exact), dict[str, Any]()
    trend = None if exact else _trend(formula, table)
    for prefix, group in _groups(formula).items():
        if trend:
            taus = concordance(replace(trend, condition=group), table).overall()
            own = {"rows": taus.rows, "tau": np.where(taus.error < np.inf, taus.tau, np.nan)}
        else:
            subject = subject_of(association(formula), table)
            own = subject.columns(subject.tally(table, group).inside, np.zeros(1, np.int64))
        found |= {prefix + x: None if np.isnan(y[0]) else y[0].item() for x, y in own.items()}
    return found
