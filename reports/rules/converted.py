"""Converted rules as one list: the columns of ``fourfold rules``, and more measures."""

from collections.abc import Iterable, Sequence

import polars as pl

from fourfold.miners.rules.measures import measure
from fourfold.ontology.exchange.report_rules import rule_questions
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.ontology.records import Report

_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["antecedent", "succedent", "condition"], pl.String()),
        **dict.fromkeys("abcd", pl.Int64()),
        **dict.fromkeys(["status", "explained_by", "step", "explanation"], pl.String()),
        **dict.fromkeys(["confidence", "lift", "p_value"], pl.Float64()),
        **dict.fromkeys(["significant", "prime", "redundant"], pl.Boolean()),
        "departure": pl.Float64(),
        "group": pl.Int64(),
        "leads": pl.Boolean(),
        "p_adjusted": pl.Float64(),
        "design_effect": pl.Float64(),
        "stability": pl.String(),
        "outcome": pl.String(),
    }
)
_MEASURES = [
    "lift",
    "support",
    "completeness",
    "double_implication",
    "equivalence",
    "above_average",
    "chi_square",
]


def joined(frames: Iterable[tuple[str, str, pl.DataFrame]]) -> pl.DataFrame:
    """Lists of rules, each with the name of its site and of its question."""
    frame = pl.concat(
        x.select(_COLUMNS.names())
        .cast(_COLUMNS)
        .with_columns(site=pl.lit(site), question=pl.lit(question))
        for site, question, x in frames
    )
    counts = frame.select(pl.col(*"abcd").cast(pl.Float64)).to_numpy()
    return frame.with_columns(
        *(pl.Series(x, measure(x, counts)).fill_nan(None) for x in _MEASURES),
        confidence=(pl.col("a") / (pl.col("a") + pl.col("b"))).fill_nan(None),
    )


def published(reports: Sequence[Report]) -> pl.DataFrame:
    """The rules of reports, with the statuses that they were published with."""
    return joined(
        (
            report.data_set.label,
            x.name,
            pl.DataFrame(list(map(_row, x.findings)), _COLUMNS),
        )
        for report in reports
        for x in rule_questions(report)
    )


def _row(finding: RuleFinding) -> dict[str, object]:
    rule, why = finding.pattern, finding.explanation
    return {name: getattr(finding, name, None) for name in _COLUMNS} | {
        "antecedent": rule.antecedent.text,
        "succedent": rule.succedent.text,
        "condition": rule.condition and rule.condition.text,
        "status": finding.status and finding.status.value,
        "explained_by": why and ("; ".join(x.text for x in why.items) or None),
        "stability": finding.stability and finding.stability.value,
        "step": why and why.step.value,
        "explanation": why and why.label,
        "outcome": finding.outcome.value,
    }
