"""The gate that all findings pass on their way out of a site: no one is singled out.

Procedures say which groups of rows their columns speak of. This module alone decides which groups
are too small, in which order findings get their turn, and what a report then says.
``docs/reference/sites.md`` states the promise for users.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, IntEnum
from functools import partial
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.kb.procedures.abilities import CountsBesideFindings, count_exposures
from fourfold.kb.procedures.base import AnyResult
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure, Findings, Split
from fourfold.kb.procedures.shared.four_fold import TABLE_COLUMNS
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import MAX_GROUPS, MAX_PUBLISHED, firsts, grouped, reading_order, shortlist
from fourfold.kb.sites.earlier import Earlier, Told
from fourfold.kb.sites.levels import Outcomes, levels
from fourfold.kb.sites.masking import Mask
from fourfold.kb.sites.profiles import data_set
from fourfold.kb.sites.rounding import to_step, with_rounded_counts
from fourfold.kb.sites.subtraction import Ledger
from fourfold.kb.tally import funnel
from fourfold.ontology.finding_table import column_types
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.iris import part_iri
from fourfold.ontology.records import Answer, Counted, Level, Report
from fourfold.ontology.resources import properties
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


_TOO_FEW = {"outcome": Outcome.TOO_FEW_ROWS}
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
    described = data_set(
        part_iri(iri, "data"), site, noun, formulas, least, partial(to_step, step=step)
    )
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
    return with_rounded_counts(report, SMALLEST_GROUP) if is_rounded else report


def as_published(findings: Findings, site: Site) -> Findings:
    """Some findings with the counts that ``final`` will give them."""
    is_rounded = site.disclosure is Disclosure.ROUNDED
    return with_rounded_counts(findings, SMALLEST_GROUP) if is_rounded else findings


def too_small(result: AnyResult) -> Flags:
    """Whether each of a site's own findings speaks of a small group by itself."""
    findings, least = result.complete.findings, smallest_group(result.site.disclosure)
    exposures = [*result.procedure.exposes, *Mask(result.site, least).exposures(findings.row_type)]
    whole = (_exposed(findings, x, least) for x in exposures if x.is_whole)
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
    given: Told,
) -> Disclosed:
    """A site's answers and levels as a report may have them, beside what it has ``given``
    before."""
    ledger, mask = _ledger(site, given), Mask(site, smallest_group(site.disclosure))
    drafts = progress.each(
        "Judging the findings", lambda x: _Draft(x, mask, given.earlier), questions
    )
    own_levels, strata = levels(site, studied, context)
    turns = [*(x.turns for x in drafts), np.full(len(strata), _Turn.EVIDENCE)]
    splits = [*(y for x in drafts for y in x.splits), *([x] for x in strata.values())]
    order, admitted = np.argsort(np.concatenate(turns), kind="stable"), np.ones(len(splits), bool)
    admitted[order] = ledger.admit([splits[i] for i in order])
    *by_draft, of_strata = np.split(admitted, np.cumsum([len(x.turns) for x in drafts]))
    answers = [mask.applied(x.answer(y, ledger)) for x, y in zip(drafts, by_draft, strict=True)]
    kept = {iri for iri, is_admitted in zip(strata, of_strata, strict=True) if is_admitted}
    own_levels = [
        replace(x, strata=tuple(y for y in x.strata if y.iri in kept)) for x in own_levels
    ]
    own_levels = given.earlier.with_settled_levels(
        list(map(mask.applied, own_levels)), context.data_set
    )
    return Disclosed(answers, [~x.private for x in drafts], own_levels, ledger.told)


def screened(site: Site, counted: Sequence[Findings], told: Told) -> list[Findings]:
    """A site's counts of others' findings, without those that clash with what it has told."""
    ledger, mask = _ledger(site, told), Mask(site, smallest_group(site.disclosure))
    exposures = [[*count_exposures(x.row_type), *mask.exposures(x.row_type)] for x in counted]
    least, tables, splits = mask.least, [], []
    for findings, own in zip(counted, exposures, strict=True):
        if any(x.is_whole for x in own):
            findings = _blanked(findings, mask.are_rare(findings), None, _TOO_FEW)
        tables.append(_masked(findings, own, least))
        splits.append(_splits(tables[-1], [x for x in own if x.is_whole], site))
    admitted = ledger.admit([x for own in splits for x in own])
    by_table, found = np.split(admitted, np.cumsum([len(x) for x in splits], dtype=int)), []
    for findings, own, flags in zip(tables, exposures, by_table, strict=False):
        before = told.earlier.counterparts(findings)
        refused = ~flags | before.have_barely_moved(findings, own, least)
        left = _without_clashing_parts(_withheld(findings, refused), own, site, ledger)
        found.append(before.restored(left, findings).published())
    return found


def splits_told(findings: Findings, site: Site) -> list[Split]:
    """All that some published counts tell of the present rows."""
    findings = findings.filter(findings.column("counted_in").is_null())
    exposures = count_exposures(findings.row_type) if len(findings) else ()
    return [x for own in _splits(findings, exposures, site) for x in own]


def _masked(findings: Findings, exposures: Sequence[Exposure], least: int) -> Findings:
    """The findings without whatever speaks of a small group by itself."""
    for exposure in exposures:
        small = _exposed(findings, exposure, least)
        findings = _blanked(findings, small, exposure.columns, exposure.replacement)
    return findings


class _Draft:
    """One question's findings, described, while they wait for their turns."""

    def __init__(self, asked: Asked, mask: Mask, earlier: Earlier) -> None:
        result, context, picked, room = asked
        self._result, self._context, self._is_picked = result, context, picked is not None
        procedure, site, self.private = result.procedure, result.site, too_small(result)
        rows = shortlisted(result, self.private, room) if picked is None else picked
        rows = rows if procedure.names_withheld else rows[~self.private[rows]]
        exposures = [*procedure.exposes, *mask.exposures(procedure.finding_type)]
        whole = [x for x in exposures if x.is_whole and x.splits]
        self._kept, is_tested = len(rows), bool(whole) and _is_guarded(site)
        self._untested = 0
        is_of_cases = mask.counts_cases and "cases" in properties(procedure.finding_type)
        if is_tested and context.whole_list:
            rows = self._with_listed(rows, MAX_SCREENED)
        elif is_of_cases and context.whole_list:
            self._with_listed(rows, room=0)  # The next edition is held against the report alone.
        self._rows, findings = rows, result.described(rows, context)
        if any(x.is_whole for x in exposures):
            named = mask.are_rare(findings) | (is_of_cases and _nearly_repeat(findings, mask.least))
            self._keep_private(findings, named)
            findings = findings.filter(~named)
        self._findings = findings = _masked(findings, exposures, context.smallest_group)
        self._before, self._is_tested = earlier.counterparts(findings), is_tested
        self._barely_moved = self._before.have_barely_moved(
            findings, [*exposures, *count_exposures(findings.row_type)], context.smallest_group
        )
        findings = _withheld(findings, self._barely_moved)
        if is_tested:
            self.splits, self.turns = _splits(findings, whole, site), self._turns()
        else:  # The tables and curves of items keep a place ahead of the lesser rules.
            self.splits = [y for x in exposures if x.splits for y in _splits(findings, [x], site)]
            self.turns = np.full(len(self.splits), _Turn.EVIDENCE)

    def _with_listed(self, kept: Codes, room: int) -> Codes:
        """The kept findings, and then as many of the others as can be tested for the CSV file."""
        rest = np.setdiff1d(np.flatnonzero(~self.private), kept)
        groups = self._result.complete.findings.column("group").fill_null(0).to_numpy()
        is_near = (groups[rest] <= MAX_GROUPS) | np.isin(groups[rest], groups[kept])
        tested = rest[is_near][: max(0, room - len(kept))]
        self._untested = len(rest) - len(tested)
        self.private[np.setdiff1d(rest, tested)] = True
        return np.concatenate([kept, tested])

    def _keep_private(self, findings: Findings, which: Flags) -> None:
        if which.any():
            self.private[self._rows[findings.frame["rank"].filter(which).drop_nulls() - 1]] = True

    def _turns(self) -> Codes:
        is_listed = self._findings.frame["rank"].to_numpy() > self._kept
        turns = [_Turn.LISTED, _Turn.LEADER]
        return np.select([is_listed, firsts(self._findings)], turns, _Turn.FOLLOWER)

    def answer(self, admitted: Flags, ledger: Ledger) -> Answer:
        """Of a finding that was picked and is withheld, no more than the pattern is left."""
        result, procedure, findings = self._result, self._result.procedure, self._findings
        refused = self._barely_moved | (~admitted if self._is_tested else False)
        self._keep_private(findings, refused)
        is_named = self._is_picked and procedure.names_withheld
        is_shown = findings.frame["rank"].fill_null(0).to_numpy() <= self._kept
        is_shown &= ~refused | is_named | self._before.could_stand_for(findings)
        findings, before = findings.filter(is_shown), self._before.of(is_shown)
        left = _withheld(findings, refused[is_shown])
        left = _without_clashing_parts(left, procedure.exposes, result.site, ledger)
        findings = before.restored(left, findings)
        findings = findings.with_columns(pl.col("rank").rank("ordinal").cast(pl.Int64))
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


def _ledger(site: Site, told: Told) -> Ledger:
    least = SMALLEST_GROUP if _is_guarded(site) else 1
    return Ledger(site.table, least, told.splits, told.earlier.told)


def _nearly_repeat(findings: Findings, least: int) -> Flags:
    """Whether each chain or rule on cases has a few trials more or fewer than a better one.

    If that has the same outcome and some of its events, or all, the two tell how those few fared.
    """
    found = np.zeros(len(findings), np.bool_)
    if not len(findings):
        return found
    trials = count_exposures(findings.row_type)[0].sizes_in(findings)[:, 0]
    patterns = findings.values("pattern")
    for rows in grouped(
        (i for i, x in enumerate(patterns) if x.effects), lambda i: patterns[i].effects
    ):
        for i, j in combinations(rows, 2):
            if not found[i] and 0 < abs(trials[i] - trials[j]) < least:
                one, other = set(patterns[i].about), set(patterns[j].about)
                found[j] |= one < other or other < one
    return found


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
    has_verdict = "verdict" in properties(findings.row_type)
    verdict = {"verdict": Verdict.TOO_FEW_ROWS} if has_verdict else {}
    return _blanked(findings, rows, None, {"outcome": Outcome.WITHHELD, **verdict})


def _exposed(findings: Findings, exposure: Exposure, least: int) -> Flags:
    """Whether one of an exposure's groups is small, for each finding."""
    if not exposure.sizes or not len(findings):
        return np.zeros(len(findings), np.bool_)
    sizes = exposure.sizes_in(findings)
    return np.asarray(((sizes > 0) & (sizes < least)).any(axis=1))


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
