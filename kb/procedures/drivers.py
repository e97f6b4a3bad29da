"""What drives this outcome, and by how much? An additive model that starts from the knowledge."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import exp, hypot
from typing import Any

import polars as pl

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    Dismissal,
    Relatedness,
    Side,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Explanation, Outcome, Step, Verdict
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import explained_by, label, reason
from fourfold.inputs.baskets.table import BasketTable
from fourfold.kb.knowledge.filtering.declarations import declared_step
from fourfold.kb.knowledge.model import Term, terms_of
from fourfold.kb.procedures.abilities import Comparable
from fourfold.kb.procedures.base import HOLDS, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import effects
from fourfold.kb.procedures.exposure import Exposure, Split
from fourfold.kb.procedures.judgement import Explanations, Judgement
from fourfold.kb.procedures.shared import driver_records as records
from fourfold.kb.procedures.shared.driver_words import Sentences, shape_of, subject_of
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import counted
from fourfold.kb.procedures.shared.targets import can_explain, classes_of, targets_of
from fourfold.kb.procedures.site import Site
from fourfold.miners.drivers.cases import OutcomeRows
from fourfold.miners.drivers.mining import Brief, Driver, MinedDrivers, OutcomeStudy, find_drivers
from fourfold.miners.drivers.model import Clock, Source
from fourfold.miners.drivers.settings import DriverSettings
from fourfold.miners.rules.default import usable_attributes
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent, FormulaRecords
from fourfold.ontology.kinds.drivers import (
    SIGNS,
    DriverAnswer,
    DriverFinding,
    DriverPattern,
    Factor,
    ModelRecord,
    Part,
    text_of,
)
from fourfold.runtime.runner import Runner

DriverResult = Result[DriverSettings, list[MinedDrivers]]

_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["target", "attribute", "shape"], pl.String()),
        "share": pl.Float64(),
        "evidence": pl.String(),
        **dict.fromkeys(["p_value", "p_adjusted"], pl.Float64()),
        **dict.fromkeys(["is_time", "is_used"], pl.Boolean()),
        **dict.fromkeys(["near_copies", "reading", "formula"], pl.String()),
        **dict.fromkeys(["_rows", "_fewest_rows"], pl.Float64()),
    }
)


class DriverProcedure(
    Procedure[DriverSettings, list[MinedDrivers], DriverFinding, tuple[int, Driver]],
    Comparable[DriverAnswer, DriverFinding],
):
    """A finding's detail is the position of its model, and the driver itself."""

    settings_type, answer_type, finding_type = DriverSettings, DriverAnswer, DriverFinding
    exposes = (
        Exposure([pl.col("_rows")]),
        Exposure([pl.col("_fewest_rows")], ("points", "dots", "reading")),
        Exposure([], ("dots",), splits=lambda findings, site: _splits(findings, site)),
    )
    has_whole_list = False
    brief_columns = ("attribute", "shape", "share", "evidence", "reading")

    def mine(self, site: Site, settings: DriverSettings, runner: Runner) -> list[MinedDrivers]:
        """The search starts from the knowledge, so that is a part of its key."""
        if isinstance(site.table, BasketTable):
            raise FourfoldError("this does not take baskets. Mine them for rules.")
        table = site.table.running
        outcomes = [y for x in targets_of(site, settings.target) for y in classes_of(x, table)]
        briefs = (_brief(x, site, settings.columns) for x in outcomes)
        return [runner.search(find_drivers, table, x) for x in briefs]

    def judge(
        self, site: Site, settings: DriverSettings, mined: list[MinedDrivers]
    ) -> Judgement[DriverFinding, tuple[int, Driver]]:
        rows, reasons, formulas = [], list[Explanation](), FormulaRecords(site.table.schema)
        for own in mined:
            terms = _known_terms(own.side, site)
            for driver in own.drivers:
                pattern = records.pattern_of(driver.sources, own.side, formulas)
                alike = (records.factor_record(x, formulas).text for x in driver.alike)
                reasons.append(_explanation(driver, terms, site))
                rows.append(
                    _figures(driver, own, site)
                    | {
                        "target": text_of(pattern.driven),
                        "attribute": " × ".join(x.text for x in pattern.factors),
                        "near_copies": ", ".join(alike) or None,
                    }
                )
        why, frame = Explanations.of(reasons, _reason), pl.DataFrame(rows, _COLUMNS)
        details = [(i, x) for i, own in enumerate(mined) for x in own.drivers]
        return Judgement(FindingTable(DriverFinding, frame.with_columns(why.columns)), details, why)

    def describe(
        self,
        result: DriverResult,
        judged: Judgement[DriverFinding, tuple[int, Driver]],
        context: ReportContext,
    ) -> FindingTable[DriverFinding]:
        found, models = judged.details, _models(result, context)
        sides = [x.side for x in result.mined]
        patterns = (records.pattern_of(x.sources, sides[i], context.formulas) for i, x in found)
        findings = context.about(judged.findings, patterns)
        findings = _with_pictures(findings, [x for _, x in found], context)
        findings = findings.with_values(model=(models[i] for i, _ in found))
        is_confirmed = pl.col("evidence") == Verdict.CONFIRMED.value
        outcome = pl.when(is_confirmed).then(HOLDS).otherwise(pl.lit(Outcome.FAILS.value))
        return findings.with_columns(group="rank", significant=is_confirmed, outcome=outcome)

    def answer(
        self, result: DriverResult, findings: FindingTable[DriverFinding], context: ReportContext
    ) -> DriverAnswer:
        schema, targets = result.site.table.schema, targets_of(result.site, result.settings.target)
        names = ", ".join(dict.fromkeys(label(schema[x]) for x in attributes_of(*targets)))
        columns, least = result.settings.columns, context.smallest_group
        models = zip(_models(result, context), result.mined, strict=True)
        return DriverAnswer(
            **context.header(f"What drives {names}?"),
            description=f"Curves on {', '.join(columns) or 'the other attributes'}, their pairs, "
            "delays, differences, products and ratios, and cycles of time.",
            findings=findings,
            candidates=max((x.candidates for x in result.mined), default=0),
            models=tuple(x for x, own in models if own.fewest_rows >= least),
            columns="\n".join(columns) or None,
        )

    def count(
        self,
        site: Site,
        asked: DriverAnswer,
        others: FindingTable[DriverFinding],
        context: ReportContext,
    ) -> FindingTable[DriverFinding]:
        """Each term is tested beside this site's own drivers of the outcome."""
        recounter, table = Recounter(site), site.table.running
        columns = tuple(x for x in (asked.columns or "").split("\n") if x in table.schema)

        @cache
        def study(side: Side) -> OutcomeStudy | None:
            cases = OutcomeRows(table, side)
            return OutcomeStudy(cases, _brief(side, site, columns)) if cases.can_be_fitted else None

        def weighed(pattern: DriverPattern) -> tuple[Driver | None, dict[str, Any]]:
            side = _side(pattern.driven, site, recounter)
            sources = [_source(x, site, recounter) for x in pattern.factors]
            if (
                not side
                or not all(sources)
                or (isinstance(side, str) and not table.schema[side].numeric)
            ):
                return None, {"outcome": Outcome.NOT_TESTED.value}
            if not (own := study(side)) or not (driver := own.weigh([*filter(None, sources)])):
                return None, {"outcome": Outcome.TOO_FEW_ROWS.value}
            figures = _figures(driver, own.result, site) | {"formula": None, "is_used": None}
            if figures["evidence"] == Verdict.NO_EVIDENCE.value:
                return None, figures | {"reading": None, "shape": None}
            return driver, figures

        patterns = others.values("pattern")
        drivers, rows = zip(*map(weighed, patterns), strict=True)
        findings = context.about(FindingTable.of(DriverFinding, rows), patterns)
        return _with_pictures(findings, drivers, context)

    def effect(self, findings: FindingTable[DriverFinding]) -> pl.DataFrame:
        """A curve has no one odds ratio, so sites are compared by their shares and pictures."""
        frame = pl.DataFrame(findings.column("share"))
        return effects(frame, pl.col("share"), pl.col("share"), pl.col("share") < 0)

    def strength(self, findings: FindingTable[DriverFinding]) -> pl.DataFrame:
        """The root of a driver's share is a correlation.

        Its error allows for the few points of share that correlated drivers trade from fit to fit.
        """
        rows = (x.effective_rows or x.rows or 1 for x in findings.values("data_set"))
        errors = pl.Series("error", [hypot(x**-0.5, SMALL_EFFECT / 2) for x in rows], pl.Float64)
        return pl.DataFrame([findings.column("share").sqrt(), errors])


def _known_terms(side: Side, site: Site) -> list[Term]:
    return list(terms_of(side, site.known, site.table.running))


def _brief(side: Side, site: Site, columns: tuple[str, ...]) -> Brief:
    """The candidates for a model. Known effects of the outcome, and dismissed links, are not."""
    table, terms = site.table.running, _known_terms(side, site)
    own = Source(side).columns(table)
    causes = [x for x in terms if not x.is_effect]
    apart = set(attributes_of(*(x.side for x in terms))) - set(
        attributes_of(*(x.side for x in causes))
    )
    dismissals = [x for x in site.known if isinstance(x.formula, Dismissal)]

    def is_offered(source: Source) -> bool:
        names = set(attributes_of(source.side))
        is_dismissed = any(declared_step(x, names, set(attributes_of(side))) for x in dismissals)
        return not (is_dismissed or names & apart or own & source.columns(table))

    names = [x.name for x in usable_attributes(table, columns) if not (x.is_time or x.gap_of)]
    by_item: dict[object, list[Source]] = {}
    for term in causes:
        is_named = not columns or set(attributes_of(term.side)) <= set(names)
        if is_named and is_offered(source := _as_source(term, site)):
            by_item.setdefault(term.item, []).append(source)
    offered = tuple(x for x in names if is_offered(Source(x)))
    name, *_ = attributes_of(side)
    is_class = not isinstance(side, str) and can_explain(table.schema[name], table)
    classes = classes_of(name, table) if is_class else []
    known = tuple(map(tuple, by_item.values()))
    return Brief(side, offered, known, not columns, len(classes) if side in classes else 1)


def _as_source(term: Term, site: Site) -> Source:
    """A formula on one attribute is known as that attribute, whose whole curve is then fitted."""
    name, *others = attributes_of(term.side)
    return Source(term.side if others else name)


def _explanation(driver: Driver, terms: Sequence[Term], site: Site) -> Explanation:
    """A driver's status, from the items that link the outcome with it or with a near-copy."""
    wanted = [set(attributes_of(x.side)) for x in driver.sources]
    names, sign = set().union(*wanted), SIGNS.get(shape_of(driver), 0)
    if len(wanted) > 1:
        related = (x.item for x in terms if isinstance(x.item.formula, Relatedness))
        items = [x for x in related if names <= set(attributes_of(*sides(x.formula)))]
        return (
            Explanation(Step.RELATEDNESS, (items[0],)) if items else Explanation(Step.UNEXPLAINED)
        )
    copies = [] if driver.is_time else [{str(x.side)} for x in driver.alike]
    own = [x for x in terms if not x.is_effect and set(attributes_of(x.side)) in (names, *copies)]
    plain = [x for x in own if x.side == driver.sources[0].side and not x.condition]
    refuted = [x.item for x in site.checks if x.verdict is Verdict.CONTRADICTED] if own else []
    if against := [x.item for x in own if x.item in refuted or (x in plain and x.sign * sign < 0)]:
        return Explanation(Step.OPPOSITION, tuple(dict.fromkeys(against)))
    return Explanation(
        Step.MODEL if own else Step.UNEXPLAINED, tuple(dict.fromkeys(x.item for x in own))
    )


def _reason(why: Explanation) -> str:
    is_known = why.step in (Step.MODEL, Step.RELATEDNESS)
    return f"It is known from {explained_by(why)}." if is_known else reason(why)


def _figures(driver: Driver, own: MinedDrivers, site: Site) -> dict[str, Any]:
    table = site.table.running
    subject, p_value = subject_of(driver, own.side), exp(driver.log_p)
    is_confirmed = driver.verdict is Verdict.CONFIRMED
    return {
        "shape": shape_of(driver),
        "share": round(driver.share, 3),
        "evidence": driver.verdict.value,
        "outcome": (Outcome.HOLDS if is_confirmed else Outcome.FAILS).value,
        "p_value": p_value,
        "p_adjusted": float(driver.family.adjusted(p_value)),
        "is_time": driver.is_time,
        "is_used": driver.is_used,
        "reading": Sentences(own, table).of(driver),
        "formula": subject and show(subject),
        "_rows": float(own.fewest_rows),
        "_fewest_rows": float(driver.plot.fewest_rows),
    }


def _with_pictures(
    findings: FindingTable[DriverFinding], drivers: Sequence[Driver | None], context: ReportContext
) -> FindingTable[DriverFinding]:
    rows = list(zip(findings.frame["iri"], findings.values("pattern"), drivers, strict=True))
    least = context.smallest_group
    factors = (
        [records.factor_record(y, context.formulas) for y in x.alike] if x else [] for x in drivers
    )
    return findings.with_values(
        points=(tuple(records.effect_points(iri, x)) if x else () for iri, _, x in rows),
        dots=(
            tuple(records.data_points(iri, x, isinstance(pattern.driven, Cedent), least))
            if x
            else ()
            for iri, pattern, x in rows
        ),
        alike=(tuple(y.part for y in x) for x in factors),
    )


def _models(result: DriverResult, context: ReportContext) -> list[ModelRecord]:
    return [
        records.model_record(f"{context.iri}/model/{rank}", rank, x, context.formulas)
        for rank, x in enumerate(result.mined, 1)
    ]


def _side(part: Part, site: Site, recounter: Recounter) -> Side | None:
    """A published attribute or cedent in this site's terms, or None if the site lacks it."""
    if isinstance(part, Cedent):
        return recounter.formula(part)
    try:
        return site.table.schema[part.name].name
    except FourfoldError:
        return None


def _source(factor: Factor, site: Site, recounter: Recounter) -> Source | None:
    if clock := records.clock_of(factor):
        name, is_dated = site.table.time_column, site.table.is_dated
        return Source(name, clock) if name and (is_dated or clock is Clock.TIME) else None
    side = _side(factor.part, site, recounter)
    return Source(side) if side else None


def _splits(findings: FindingTable[DriverFinding], site: Site) -> Iterator[list[Split]]:
    """A data point at a label is a mean over its rows, whose number the report may tell.

    Along a curve, neither the bounds nor the number of a point's rows are published.
    """
    recounter = Recounter(site)
    for pattern, dots in zip(findings.values("pattern"), findings.values("dots"), strict=True):
        outcome, source = (
            _side(pattern.driven, site, recounter),
            _source(pattern.factors[0], site, recounter),
        )
        if not (outcome and source and dots) or source.clock:
            yield []
        elif not isinstance(source.side, str):
            yield counted([Split(source.side, outcome)], site.table.running)
        else:
            attribute = site.table.schema[source.side]
            labels = (x.first if isinstance(x.first, str) else f"{x.first:.12g}" for x in dots)
            groups = (
                attribute.bind((x,)) for x in labels if not attribute.cuts and attribute.knows(x)
            )
            splits = [Split(x, outcome, both_sides=False) for x in groups if not attribute.formula]
            yield counted(splits, site.table.running)
