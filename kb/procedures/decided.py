"""The experts' decisions in a table of findings, of whatever kind."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from fourfold.grammar.formulas import Dismissal, Item, Subject
from fourfold.grammar.judgements import Explanation, Status
from fourfold.grammar.sentences import explained_by, ruling_words
from fourfold.kb.knowledge.decisions import covering, step_of
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import ExplanationRecord


def rulings(site: Site) -> list[Item]:
    """What may set a finding aside by its attributes alone. The column ``_ruling`` points here."""
    return [*(x for x in site.items if isinstance(x.formula, Dismissal)), *site.decisions]


def with_decisions(
    findings: FindingTable[Any],
    site: Site,
    subjects: Callable[[FindingTable[Any]], Iterable[Subject | None]],
) -> FindingTable[Any]:
    """The findings, of which each open group goes as its leader does: no sibling is left."""
    status, groups = findings.column("status").cast(pl.String), findings.column("group")
    groups = groups.fill_null(-pl.int_range(1, len(findings) + 1, eager=True))
    is_open = status.is_in([Status.NEW.value, Status.CONFLICT.value]).fill_null(True)
    leads = findings.column("leads").cast(pl.Boolean)
    if leads.null_count():
        leads = groups.filter(is_open).is_first_distinct()
        leads = is_open.clone().scatter(is_open.arg_true(), leads)
    rows, items = (is_open & leads).arg_true(), rulings(site)
    # The filter has already applied the dismissals of attributes to what it has judged.
    skipped = 0 if status.has_nulls() else len(items) - len(site.decisions)
    own = subjects(findings.take(rows.to_numpy()))
    covers = (covering(items[skipped:], x, site.table.schema) if x else None for x in own)
    by_group = {x: skipped + i for x, i in zip(groups[rows], covers, strict=True) if i is not None}
    if not by_group:
        return findings
    which = groups.replace_strict(by_group, default=None, return_dtype=pl.Int64).set(~is_open, None)
    reasons = [Explanation(step_of(x), (x,)) for x in items]
    return findings.with_columns(
        _overruled(findings, "status", [x.step.status.value for x in reasons], which),
        _overruled(findings, "explained_by", list(map(explained_by, reasons)), which),
        _ruling=which,
    )


def explained(findings: FindingTable[Any], site: Site, context: ReportContext) -> FindingTable[Any]:
    """Described findings, of which the decided ones say who decided, and why."""
    if "_ruling" not in findings.frame:
        return findings
    items, which = rulings(site), findings.values("_ruling")
    records = {i: _record(items[i], context) for i in set(which) - {None}}
    return findings.with_values(
        explanation=map(records.get, which, findings.values("explanation")),
        status=(
            x if i is None else records[i].step.status
            for i, x in zip(which, findings.values("status"), strict=True)
        ),
    )


def _record(item: Item, context: ReportContext) -> ExplanationRecord:
    why = context.formulas.explanation(
        Explanation(step_of(item)), ruling_words(item), context.report
    )
    return replace(why, sources=(item.source,) if item.source else ())


def unnamed(listing: pl.DataFrame, findings: FindingTable[Any], site: Site) -> pl.DataFrame:
    """A list for publishing, which does not name the finding that each decision was made on."""
    if "_ruling" not in findings.frame:
        return listing
    words = list(map(ruling_words, rulings(site)))
    return listing.with_columns(
        _overruled(findings, "explained_by", words, findings.frame["_ruling"])
    )


def _overruled(
    findings: FindingTable[Any], name: str, values: list[Any], which: pl.Series
) -> pl.Series:
    own = pl.Series(name, values, pl.String).gather(which)
    return own.fill_null(findings.column(name).cast(pl.String))
