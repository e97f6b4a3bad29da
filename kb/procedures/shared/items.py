"""The columns that verdicts and suggestions share: an item's check, and what it rests on."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, replace
from math import floor
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import InstanceOf

from fourfold.grammar.formulas import Influence, Item
from fourfold.grammar.judgements import Check, LawFit
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import sentence
from fourfold.inputs.settings import QuestionSettings
from fourfold.kb.procedures.base import Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure, Findings, Split
from fourfold.kb.procedures.shared.curves import curve, curve_exposes
from fourfold.kb.procedures.shared.four_fold import TABLE_COLUMNS, antecedent_sides, cells, measures
from fourfold.kb.procedures.shared.over_time import rule_history
from fourfold.kb.procedures.shared.splits import table_splits
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import column_types
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.kinds.items import LawTest
from fourfold.ontology.records import AttributeRecord
from fourfold.ontology.resources import properties


class AboutRules(QuestionSettings):
    """The settings of a question that builds on the answers to questions for rules."""

    rules: tuple[Annotated[Result, InstanceOf()], ...] = ()  # type: ignore[type-arg]


def _table_splits(trends: bool) -> Callable[[Findings, Site], Iterator[Sequence[Split]]]:
    def splits(findings: Findings, site: Site) -> Iterator[Sequence[Split]]:
        tables = table_splits("shown_by")(findings, site)
        for item, own in zip(findings.values("pattern"), tables, strict=True):
            is_trend = isinstance(getattr(item, "cause", None), AttributeRecord)
            yield own if is_trend == trends else ()

    return splits


VERDICT_RESTS_ON = (
    pl.col("rows"),
    *(pl.when(~pl.col("_trend")).then(x) for x in antecedent_sides()),
)
"""The groups that a verdict tells about: all the rows for a trend, or else the table's sides."""
EVIDENCE_EXPOSES = (
    Exposure(antecedent_sides(), (*TABLE_COLUMNS, "shown_by", "spells")),
    # The test of a trend is not that of its table.
    Exposure((), (*TABLE_COLUMNS, "shown_by", "spells"), splits=_table_splits(trends=True)),
    Exposure(
        (),
        (*TABLE_COLUMNS, "shown_by", "spells", "p_value", "tau", "adjusted_tau"),
        splits=_table_splits(trends=False),
    ),
    curve_exposes(lambda finding: (finding.pattern, None)),
)


def evidence_columns(
    checks: Sequence[Check], site: Site, over_time: bool = True
) -> list[pl.Series]:
    """The evidence of each check, as the terminal and CSV list it. Stability is ``over_time``."""
    formulas, schema = [x.item.formula for x in checks], site.table.schema
    trends = [isinstance(x, Influence) and isinstance(x.cause, str) for x in formulas]
    return [
        *cells(x.counts for x in checks),
        pl.Series("rows", [x.rows for x in checks], pl.Int64),
        pl.Series("tau", [x.tau for x in checks], pl.Float64),
        pl.Series("p_value", [x.p_value for x in checks], pl.Float64),
        pl.Series("table_of", [x.rule and show(x.rule) for x in checks], pl.String),
        pl.Series("sentence", [sentence(x, schema.describing(x)) for x in formulas], pl.String),
        *rule_history(
            [x.rule if over_time and _is_claim(x) else None for x in checks],
            np.array([x.counts or (0, 0, 0, 0) for x in checks]).reshape(-1, 4),
            [x.design_effect for x in checks],
            site.table.running,
        ),
        pl.Series("adjusted_tau", [x.adjusted_tau for x in checks], pl.Float64),
        pl.Series("allowing_for", [", ".join(x.allowing_for) or None for x in checks], pl.String),
        pl.Series("counts", [" ".join(map(str, x.histogram)) or None for x in checks], pl.String),
        pl.Series("tau_low", [x.interval and x.interval[0] for x in checks], pl.Float64),
        pl.Series("tau_high", [x.interval and x.interval[1] for x in checks], pl.Float64),
        pl.Series("p_adjusted", [x.p_adjusted for x in checks], pl.Float64),
        *(_law_columns(checks) if any(x.fit for x in checks) else ()),
        pl.Series("_trend", trends, pl.Boolean),
    ]


def law_figures(fit: LawFit) -> dict[str, Any]:
    """How closely a law is followed. The share is rounded down, so that 100% means all rows."""
    share = floor(round(100 * fit.share_within, 9)) / 100
    return asdict(replace(fit, share_within=share, bias=float(f"{fit.bias:.2g}")))


def _law_columns(checks: Sequence[Check]) -> list[pl.Series]:
    figures, types = [law_figures(x.fit) if x.fit else {} for x in checks], column_types(LawTest)
    return [pl.Series(x, [own.get(x) for own in figures], types[x]) for x in properties(LawTest)]


def _is_claim(check: Check) -> bool:
    return check.verdict.is_for or check.verdict.is_against


def with_evidence(findings: Findings, checks: Sequence[Check], context: ReportContext) -> Findings:
    """The findings with the rule behind each table. An empty table, or test, is left out."""
    has_table = pl.sum_horizontal(*"abcd") > 0
    rules = (x.rule and context.formulas.rule(x.rule) for x in checks)
    causes = (tuple(map(context.formulas.attribute, x.allowing_for)) for x in checks)
    findings = findings.with_values(shown_by=rules, adjusted_for=causes).with_columns(*measures())
    if context.disclosure is not Disclosure.OPEN:
        findings = findings.with_columns(longest_from=None)
    return findings.with_columns(
        pl.when(has_table).then(pl.col(*TABLE_COLUMNS, "shown_by")),
        pl.when(pl.col("rows") > 0).then("rows"),
    )


def describe_items(
    findings: Findings,
    checks: Sequence[Check],
    site: Site,
    context: ReportContext,
    on_classes: Collection[Item] = (),
) -> Findings:
    """A site's own findings on items, with patterns, evidence and curves.

    The items that are ``on_classes`` name no attributes to draw.
    """
    patterns = context.formulas.patterns(x.item for x in checks)
    findings = context.about(findings, patterns, findings.frame["rank"])
    curves = (
        curve(iri, x.item.formula, site.table.running, context.smallest_group)
        if x.rows and x.item not in on_classes
        else ()
        for iri, x in zip(findings.frame["iri"], checks, strict=True)
    )
    findings = findings.with_columns(line=pl.col("formula")).with_values(points=curves)
    return with_evidence(findings, checks, context)
