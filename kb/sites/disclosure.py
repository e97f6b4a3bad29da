"""The gate that all findings pass on their way out of a site: no one is singled out.

Procedures say which groups of rows their columns speak of. This module alone decides which groups
are too small, and what a report then says. ``docs/sites.md`` states the rules for users.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.formulas import And, Boolean, join
from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.kb.procedures.base import AnyResult, Exposure, Findings
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.shared.four_fold import TABLE_COLUMNS
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.profiles import data_set
from fourfold.kb.sites.translation import parts
from fourfold.miners.rules.counting import RuleCounter
from fourfold.ontology.finding_table import column_types
from fourfold.ontology.formulas import Cedent, FormulaRecords, RulePattern
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.records import Answer, Counted, ExplanationRecord, Report
from fourfold.ontology.resources import Resource, properties
from fourfold.runtime.arrays import Codes, Flags

SMALLEST_GROUP = 5


def smallest_group(level: Disclosure | None) -> int:
    """The fewest rows that a report may speak of."""
    return 1 if level is Disclosure.OPEN else SMALLEST_GROUP


def is_small(rows: Any, least: int = SMALLEST_GROUP) -> Any:
    """Whether a count is 1 to 4, or each count in an array or a column."""
    return (rows > 0) & (rows < least)


def report_context(iri: str, site: Site, noun: str, formulas: FormulaRecords) -> ReportContext:
    """The context of a site's report, with as much about its data as may be said."""
    least = smallest_group(site.disclosure)
    described = data_set(f"{iri}/data", site, noun, formulas, least)
    return ReportContext(iri, described, formulas, site.disclosure, least)


def question_context(
    report: Report, name: str, rank: int, formulas: FormulaRecords
) -> ReportContext:
    """The context of a question in a report that is already written."""
    level = report.disclosure or Disclosure.PROTECTED
    return ReportContext(
        report.iri, report.data_set, formulas, level, smallest_group(level), name, rank
    )


def withheld(result: AnyResult) -> Flags:
    """Whether each of a site's own findings must stay at the site."""
    least = smallest_group(result.site.disclosure)
    return _withheld(result.procedure.for_report(result), result.procedure.exposes, least)


def shortlisted(result: AnyResult) -> Codes:
    """The positions of the findings that a report keeps unless the user picks others."""
    findings = result.procedure.for_report(result).with_columns(_row=pl.int_range(pl.len()))
    shareable = findings.filter(~withheld(result))
    return result.procedure.shortlist(shareable).frame["_row"].to_numpy()


def disclose(result: AnyResult, context: ReportContext, picked: Codes | None = None) -> Answer:
    """A site's answer as a report may have it, of the findings at some positions or of the best.

    Of a finding that was picked and must be withheld, no more than the pattern is left.
    """
    procedure, findings = result.procedure, result.procedure.for_report(result)
    private = withheld(result)
    rows = shortlisted(result) if picked is None else picked
    rows = rows if procedure.names_withheld else rows[~private[rows]]
    context = replace(context, found=len(findings), withheld=int(private.sum()))
    kept = findings.take(rows).with_columns(rank=pl.int_range(1, pl.len() + 1))
    described = procedure.describe(result, kept, context)
    return procedure.answer(
        result, masked(described, procedure.exposes, context.smallest_group), context
    )


def masked(findings: Findings, exposures: Sequence[Exposure], least: int) -> Findings:
    """The findings without whatever speaks of a small group."""
    for exposure in exposures:
        small = _exposed(findings, exposure, least)
        findings = _blanked(findings, small, exposure.columns, exposure.replacement)
    return findings


def _withheld(findings: Findings, exposures: Sequence[Exposure], least: int) -> Flags:
    whole = (_exposed(findings, x, least) for x in exposures if x.is_whole)
    return np.asarray(np.any([np.zeros(len(findings), np.bool_), *whole], axis=0))


def _exposed(findings: Findings, exposure: Exposure, least: int) -> Flags:
    """Whether one of an exposure's groups is small, for each finding."""
    names = {name for size in exposure.sizes for name in size.meta.root_names()}
    columns = (findings.column(x) for x in names)
    frame = pl.DataFrame([x.cast(pl.Boolean) if x.dtype == pl.Null else x for x in columns])
    small = pl.any_horizontal(is_small(x.cast(pl.Float64), least) for x in exposure.sizes)
    return frame.select(small.fill_null(False)).to_series().to_numpy()


def _blanked(
    findings: Findings, rows: Flags, columns: Sequence[str] | None, instead: Mapping[str, Enum]
) -> Findings:
    """Some rows without some columns, or without all that a finding can do without."""
    if not rows.any():
        return findings
    declared, hide = properties(findings.row_type), pl.lit(pl.Series(rows))
    if columns is None:
        columns = [name for name, x in declared.items() if not x.required]
        for name in (x.field for x in declared.values() if issubclass(x.types[0], Counted)):
            tables = zip(findings.values(name), rows.tolist(), strict=True)
            blank = (replace(x, **dict.fromkeys(TABLE_COLUMNS)) if y else x for x, y in tables)
            findings = findings.with_values(**{name: blank})
    types = column_types(findings.row_type)
    values = dict.fromkeys(columns) | {name: x.value for name, x in instead.items()}
    return findings.with_columns(
        *(
            pl.when(hide).then(pl.lit(x, types[name])).otherwise(findings.column(name)).alias(name)
            for name, x in values.items()
        )
    )


class SubtractionGuard:
    """Refuses requested counts from which a subtraction would reveal a small group.

    That is so where a new set of rows differs by a few from another set that is published or
    requested, or from none.
    """

    def __init__(self, site: Site, published: Iterable[Findings], requested: Iterable[Findings]):
        self._recounter, self._sets = Recounter(site), cache(self._sets_of)
        counted = (x.filter(_outcome_is(x, Outcome.HOLDS, Outcome.FAILS)) for x in published)
        told = {x for table in counted for own in self._by_finding(table) for x in own}
        new = {x for table in requested for own in self._by_finding(table) for x in own} - told
        self._refused = set(_near_another(site.counter, list(new), list(told)))

    def masked(self, findings: Findings) -> Findings:
        """The findings, of which those that are refused have no more than "too few rows"."""
        refused = np.array(
            [not self._refused.isdisjoint(x) for x in self._by_finding(findings)], np.bool_
        )
        instead: dict[str, Enum] = {"outcome": Outcome.TOO_FEW_ROWS}
        if "verdict" in properties(findings.row_type):
            instead = {"verdict": Verdict.TOO_FEW_ROWS}
        return _blanked(
            findings, refused & ~_outcome_is(findings, Outcome.NOT_TESTED), None, instead
        )

    def _by_finding(self, findings: Findings) -> Iterator[set[Boolean]]:
        return ({x for part in parts(finding) for x in self._sets(part)} for finding in findings)

    def _sets_of(self, record: Resource) -> set[Boolean]:
        """The formulas whose rows are counted for a part of a finding."""
        formula = self._recounter.formula
        if isinstance(record, Cedent):
            return set(filter(None, [formula(record)]))
        if isinstance(record, ExplanationRecord):
            return set()
        found = {x for part in parts(record) for x in self._sets(part)}
        if isinstance(record, RulePattern) and record.condition:
            x, y, z = map(formula, (record.antecedent, record.succedent, record.condition))
            found |= {join(And, [side, z]) for side in (x, y)} if x and y and z else set()
        return found


def _outcome_is(findings: Findings, *outcomes: Outcome) -> Flags:
    found: pl.Series = findings.row_type.outcomes(findings)
    return found.is_in([x.value for x in outcomes]).to_numpy()


def _near_another(
    counter: RuleCounter, new: list[Boolean], told: list[Boolean]
) -> Iterator[Boolean]:
    """The new formulas whose rows, or other rows, are within a few of another's, or of none."""
    if not new:
        return
    strings = [x for formula in (*new, *told) for x in counter.rows(formula)]
    sizes = np.array([counter.weigh(x) for x in strings])
    order = np.argsort(sizes)
    ranked, sizes_ranked = np.array(strings)[order], sizes[order]
    for i in range(2 * len(new)):
        start, stop = np.searchsorted(
            sizes_ranked, [sizes[i] - SMALLEST_GROUP, sizes[i] + SMALLEST_GROUP]
        )
        if is_small(sizes[i]) or is_small(counter.weigh(ranked[start:stop] ^ strings[i])).any():
            yield new[i // 2]
