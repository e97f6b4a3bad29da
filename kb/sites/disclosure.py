"""The gate that all findings pass on their way out of a site: no one is singled out.

Procedures say which groups of rows their columns speak of. This module alone decides which groups
are too small, in which order findings get their turn, and what a report then says.
``docs/reference/sites.md`` states the promise for users.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, IntEnum
from functools import cache, partial
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.grammar.judgements import Outcome
from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.abilities import CountsBesideFindings, count_exposures
from fourfold.kb.procedures.base import AnyResult
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure, Findings, Split
from fourfold.kb.procedures.shared.four_fold import TABLE_COLUMNS
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import MAX_GROUPS, MAX_PUBLISHED, firsts, reading_order, shortlist
from fourfold.kb.sites.levels import Outcomes, levels
from fourfold.kb.sites.profiles import data_set
from fourfold.kb.sites.rounding import rounded_report, to_step
from fourfold.kb.sites.subtraction import Ledger
from fourfold.kb.sites.translation import parts
from fourfold.kb.tally import funnel
from fourfold.ontology.finding_table import column_types
from fourfold.ontology.formulas import FormulaRecords, LiteralCedent
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.records import Answer, Counted, Level, Report
from fourfold.ontology.resources import Resource, properties
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags

MAX_SCREENED = 20_000
"""How many findings of a question are tested for its CSV file, which takes a few seconds."""


class Asked(NamedTuple):
    """One question on its way into a report."""

    result: AnyResult
    context: ReportContext
    picked: Codes | None = None
    """The positions of the findings to keep in place of the best."""
    room: int = MAX_PUBLISHED
    """How many of the best to keep. Each group's leader is kept in any case."""


class Disclosed(NamedTuple):
    """What a site may publish of its own findings."""

    answers: list[Answer]
    listed: list[Flags]
    """For each answer, which of all its findings a list may hold."""
    levels: list[Level]
    told: list[Split]
    """All that these tell, against which further counts are tested."""


_TOLD_AGAIN = {"p_value": ("p_adjusted",), "tau": ("tau_low", "tau_high")}
"""The columns that would give another away, and so are withheld with it."""


class _Turn(IntEnum):
    """The earlier a count's turn, the fewer others it can clash with."""

    LEADER = 0
    EVIDENCE = 1
    FOLLOWER = 2
    LISTED = 3


def smallest_group(level: Disclosure | None) -> int:
    """The fewest rows that a report may speak of."""
    return 1 if level is Disclosure.OPEN else SMALLEST_GROUP


def report_context(iri: str, site: Site, noun: str, formulas: FormulaRecords) -> ReportContext:
    """The context of a site's report, with as much about its data as may be said."""
    least = smallest_group(site.disclosure)
    step = SMALLEST_GROUP if site.disclosure is Disclosure.ROUNDED else 1
    described = data_set(f"{iri}/data", site, noun, formulas, least, partial(to_step, step=step))
    return ReportContext(iri, described, formulas, site.disclosure, least)


def question_context(
    report: Report, name: str, rank: int, formulas: FormulaRecords
) -> ReportContext:
    """The context of a question in a report that is already written."""
    level = report.disclosure or Disclosure.PROTECTED
    return ReportContext(
        report.iri, report.data_set, formulas, level, smallest_group(level), name, rank
    )


def final(report: Report) -> Report:
    """A report that has all its counts, as it leaves the site."""
    is_rounded = report.disclosure is Disclosure.ROUNDED
    return rounded_report(report, SMALLEST_GROUP) if is_rounded else report


def too_small(result: AnyResult) -> Flags:
    """Whether each of a site's own findings speaks of a small group by itself."""
    findings, least = result.complete.findings, smallest_group(result.site.disclosure)
    whole = (_exposed(findings, x, least) for x in result.procedure.exposes if x.is_whole)
    return np.asarray(np.any([np.zeros(len(findings), np.bool_), *whole], axis=0))


def shortlisted(result: AnyResult, private: Flags, room: int = MAX_PUBLISHED) -> Codes:
    """The positions of the findings that a report keeps unless the user picks others."""
    rows = reading_order(result.complete.findings)
    rows = rows[~private[rows]]
    return rows[shortlist(result.complete.findings.take(rows), room, result.procedure.room)]


def disclose(
    site: Site,
    questions: Sequence[Asked],
    context: ReportContext,
    studied: Outcomes,
    given: Sequence[Split] = (),
) -> Disclosed:
    """A site's answers and levels as a report may have them, beside the splits ``given`` before."""
    ledger = _ledger(site, given)
    drafts = progress.each("Judging the findings", lambda x: _Draft(*x), questions)
    own_levels, strata = levels(site, studied, context)
    turns = [*(x.turns for x in drafts), np.full(len(strata), _Turn.EVIDENCE)]
    splits = [*(y for x in drafts for y in x.splits), *([x] for x in strata.values())]
    order, admitted = np.argsort(np.concatenate(turns), kind="stable"), np.ones(len(splits), bool)
    admitted[order] = ledger.admit([splits[i] for i in order])
    *by_draft, of_strata = np.split(admitted, np.cumsum([len(x.turns) for x in drafts]))
    answers = [x.answer(y, ledger) for x, y in zip(drafts, by_draft, strict=True)]
    kept = {iri for iri, is_admitted in zip(strata, of_strata, strict=True) if is_admitted}
    own_levels = [
        replace(x, strata=tuple(y for y in x.strata if y.iri in kept)) for x in own_levels
    ]
    return Disclosed(answers, [~x.private for x in drafts], own_levels, ledger.told)


def screened(site: Site, counted: Sequence[Findings], told: Sequence[Split]) -> list[Findings]:
    """A site's counts of others' findings, without those that clash with what it has told."""
    ledger, exposures = _ledger(site, told), [count_exposures(x.row_type) for x in counted]
    splits = [
        _splits(x, [y for y in own if y.is_whole], site)
        for x, own in zip(counted, exposures, strict=True)
    ]
    admitted = ledger.admit([x for own in splits for x in own])
    by_table = np.split(admitted, np.cumsum([len(x) for x in splits], dtype=int))
    return [
        _without_clashing_parts(_withheld(findings, ~flags), own, site, ledger).published()
        for findings, own, flags in zip(counted, exposures, by_table, strict=False)
    ]


def splits_told(findings: Findings, site: Site) -> list[Split]:
    """All that some published counts tell."""
    exposures = count_exposures(findings.row_type) if len(findings) else ()
    return [x for own in _splits(findings, exposures, site) for x in own]


def masked(findings: Findings, exposures: Sequence[Exposure], least: int) -> Findings:
    """The findings without whatever speaks of a small group by itself."""
    for exposure in exposures:
        small = _exposed(findings, exposure, least)
        findings = _blanked(findings, small, exposure.columns, exposure.replacement)
    return findings


class _Draft:
    """One question's findings, described, while they wait for their turns."""

    def __init__(
        self, result: AnyResult, context: ReportContext, picked: Codes | None, room: int
    ) -> None:
        self._result, self._context, self._is_picked = result, context, picked is not None
        procedure, site, self.private = result.procedure, result.site, too_small(result)
        rows = shortlisted(result, self.private, room) if picked is None else picked
        rows = rows if procedure.names_withheld else rows[~self.private[rows]]
        whole = [x for x in procedure.exposes if x.is_whole and x.splits]
        self._kept, is_tested = len(rows), bool(whole) and _is_guarded(site)
        self._untested = 0
        if is_tested and context.whole_list:
            rows = self._with_listed(rows)
        self._rows, findings = rows, result.described(rows, context)
        if _is_guarded(site) and any(x.is_whole for x in procedure.exposes):
            rare = _names_a_rare_label(findings, site.table)
            self._keep_private(findings, rare)
            findings = findings.filter(~rare)
        self._findings = masked(findings, procedure.exposes, context.smallest_group)
        self._is_tested = is_tested
        if is_tested:
            self.splits, self.turns = _splits(self._findings, whole, site), self._turns()
        else:  # The tables and curves of items keep a place ahead of the lesser rules.
            exposures = (x for x in procedure.exposes if x.splits)
            self.splits = [y for x in exposures for y in _splits(self._findings, [x], site)]
            self.turns = np.full(len(self.splits), _Turn.EVIDENCE)

    def _with_listed(self, kept: Codes) -> Codes:
        """The kept findings, and then as many of the others as can be tested for the CSV file."""
        rest = np.setdiff1d(np.flatnonzero(~self.private), kept)
        groups = self._result.complete.findings.column("group").fill_null(0).to_numpy()
        is_near = (groups[rest] <= MAX_GROUPS) | np.isin(groups[rest], groups[kept])
        tested = rest[is_near][: max(0, MAX_SCREENED - len(kept))]
        self._untested = len(rest) - len(tested)
        self.private[np.setdiff1d(rest, tested)] = True
        return np.concatenate([kept, tested])

    def _keep_private(self, findings: Findings, which: Flags) -> None:
        self.private[self._rows[findings.frame["rank"].filter(which).drop_nulls() - 1]] = True

    def _turns(self) -> Codes:
        is_listed = self._findings.frame["rank"].to_numpy() > self._kept
        turns = [_Turn.LISTED, _Turn.LEADER]
        return np.select([is_listed, firsts(self._findings)], turns, _Turn.FOLLOWER)

    def answer(self, admitted: Flags, ledger: Ledger) -> Answer:
        """Of a finding that was picked and is withheld, no more than the pattern is left."""
        result, procedure, findings = self._result, self._result.procedure, self._findings
        if self._is_tested and not admitted.all():
            self._keep_private(findings, ~admitted)
            is_named = self._is_picked and procedure.names_withheld
            findings = _withheld(findings, ~admitted) if is_named else findings.filter(admitted)
        findings = findings.filter(findings.frame["rank"].fill_null(0).to_numpy() <= self._kept)
        findings = findings.with_columns(pl.col("rank").rank("ordinal").cast(pl.Int64))
        findings = _without_clashing_parts(findings, procedure.exposes, result.site, ledger)
        context = replace(
            self._context,
            found=len(self.private),
            withheld=int(self.private.sum()),
            untested=self._untested or None,
            funnel=funnel(result.complete.findings),
        )
        answer = procedure.answer(result, findings.published(), context)
        if isinstance(procedure, CountsBesideFindings):
            return cast(Answer, procedure.screened(result.site, answer, ledger.admit))
        return answer


def _is_guarded(site: Site) -> bool:
    """Rules that were converted without their table have no rows to test on."""
    return site.disclosure is not Disclosure.OPEN and site.table.length > 0


def _ledger(site: Site, told: Iterable[Split]) -> Ledger:
    return Ledger(site.table, SMALLEST_GROUP if _is_guarded(site) else 1, told)


def _splits(findings: Findings, exposures: Sequence[Exposure], site: Site) -> list[list[Split]]:
    """For each finding, the splits that it tells."""
    own = [x.splits(findings, site) for x in exposures if x.splits and _is_guarded(site)]
    return [[x for y in row for x in y] for row in zip([()] * len(findings), *own, strict=True)]


def _without_clashing_parts(
    findings: Findings, exposures: Sequence[Exposure], site: Site, ledger: Ledger
) -> Findings:
    """The findings without such tables, curves and other parts as the ledger refuses."""
    for exposure in (x for x in exposures if x.splits and not x.is_whole):
        refused = ~ledger.admit(_splits(findings, [exposure], site))
        findings = _blanked(findings, refused, exposure.columns, exposure.replacement)
    return findings


def _withheld(findings: Findings, rows: Flags) -> Findings:
    return _blanked(findings, rows, None, {"outcome": Outcome.WITHHELD})


def _names_a_rare_label(findings: Findings, table: Table) -> Flags:
    """Whether each pattern lists a label of a few rows, which may be someone's name."""
    rare = {
        (x.name, label)
        for x in table.schema
        if not x.graded or isinstance(table, BasketTable)
        for label, rows in zip(x.categories, table.frequencies(x.name).tolist(), strict=True)
        if 0 < rows < SMALLEST_GROUP
    }

    @cache
    def names(record: Resource) -> bool:
        if isinstance(record, LiteralCedent):
            return any((record.attribute.name, x) in rare for x in record.categories)
        return any(map(names, parts(record)))

    if not rare or "pattern" not in properties(findings.row_type):
        return np.zeros(len(findings), np.bool_)
    return np.array(list(map(names, findings.values("pattern"))), np.bool_)


def _exposed(findings: Findings, exposure: Exposure, least: int) -> Flags:
    """Whether one of an exposure's groups is small, for each finding."""
    if not exposure.sizes or not len(findings):
        return np.zeros(len(findings), np.bool_)
    names = {name for size in exposure.sizes for name in size.meta.root_names()}
    columns = (findings.column(x) for x in names)
    frame = pl.DataFrame([x.cast(pl.Boolean) if x.dtype == pl.Null else x for x in columns])
    small = (x.cast(pl.Float64).is_between(0, least, "none") for x in exposure.sizes)
    return frame.select(pl.any_horizontal(small).fill_null(False)).to_series().to_numpy()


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
    columns = [*columns, *(y for x in columns for y in _TOLD_AGAIN.get(x, ()) if y in declared)]
    types = column_types(findings.row_type)
    values = dict.fromkeys(columns) | {name: x.value for name, x in instead.items()}
    return findings.with_columns(
        *(
            pl.when(hide).then(pl.lit(x, types[name])).otherwise(findings.column(name)).alias(name)
            for name, x in values.items()
        )
    )
