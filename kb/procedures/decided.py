"""The experts' decisions in a table of findings, of whatever kind."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Dismissal, Events, Item, Subject
from fourfold.grammar.judgements import Status, Step
from fourfold.kb.knowledge.decisions import DecisionIndex
from fourfold.kb.procedures.judgement import Detail, Explanations, Judgement, Row
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import are_known, flags, group_codes, rank
from fourfold.ontology.records import Finding
from fourfold.runtime.arrays import Flags


def rulings(site: Site) -> list[Item]:
    """What may set a finding aside by its attributes alone."""
    return [*(x for x in site.items if isinstance(x.formula, Dismissal)), *site.decisions]


def with_decisions(
    judged: Judgement[Row, Detail],
    site: Site,
    subjects: Callable[[Judgement[Row, Detail]], Iterable[Subject | None]],
) -> Judgement[Row, Detail]:
    """The findings, of which those are set aside, or in conflict, that a decision speaks of.

    The variants of such a finding in its group become redundant. The rest is a new group.
    """
    findings, kind = judged.findings, judged.findings.row_type
    # The filter has already applied the dismissals of attributes to what it has judged.
    items = site.decisions if "status" in findings.frame else rulings(site)
    if not (items and len(findings) and issubclass(kind, Finding) and kind.is_decided_on):
        return judged
    decisions = DecisionIndex(items, site.table)
    groups, is_open = group_codes(findings), ~are_known(findings)
    is_open &= kind.are_claims(findings).to_numpy()
    may_lead = findings.column("leads").cast(pl.Int8).to_numpy() != 0
    first = np.flatnonzero(is_open & may_lead)
    leaders = zip(groups[first].tolist(), subjects(judged.take(first)), strict=True)
    touched = [group for group, x in leaders if x and decisions.bear_on(x)]
    rows = np.flatnonzero(is_open & np.isin(groups, touched))
    members = {i: x for i, x in zip(rows.tolist(), subjects(judged.take(rows)), strict=True) if x}
    reasons = {row: why for row, x in members.items() if (why := decisions.on(x))}
    agreed = {groups[x]: x for x in reversed(reasons) if reasons[x].step is not Step.OPPOSITION}
    redundant = flags(findings, "redundant")
    for row in sorted(members.keys() - reasons.keys()):
        if (decided := agreed.get(groups[row])) is None:
            continue
        if not isinstance(members[decided], Events):
            redundant[row] |= decisions.is_variant(members[decided], members[row])
        elif decided in first:
            reasons[row] = reasons[decided]
    if not reasons:
        return judged
    old = judged.explanations or Explanations((), np.full(len(findings), -1))
    places = {x: i for i, x in enumerate(dict.fromkeys(reasons.values()), len(old.distinct))}
    which = old.which.copy()
    which[list(reasons)] = [places[x] for x in reasons.values()]
    explanations = replace(old, distinct=[*old.distinct, *places], which=which)
    findings = findings.with_columns(*explanations.columns)
    if redundant.any():
        findings = findings.with_columns(pl.Series("redundant", redundant))
    return _regrouped(replace(judged, findings=findings, explanations=explanations), redundant)


def _regrouped(judged: Judgement[Row, Detail], redundant: Flags) -> Judgement[Row, Detail]:
    """The findings in groups of one status each, with conflicts first and the known last."""
    findings, positions = judged.findings, {x.value: i for i, x in enumerate(Status)}
    if "leads" not in findings.frame:
        return judged
    group, leads = (
        findings.frame["group"].fill_null(0).to_numpy(),
        findings.frame["leads"].to_numpy(),
    )
    statuses = findings.frame["status"].cast(pl.String).fill_null(Status.NEW.value)
    merit = np.argsort(np.lexsort((leads != 1, group, group == 0)))
    ranking = rank(
        group, statuses.replace_strict(positions).to_numpy(), -merit.astype(np.float64), redundant
    )
    is_grouped = pl.col("group") > 0
    findings = findings.with_columns(
        *(pl.when(is_grouped).then(x).otherwise(x.name).alias(x.name) for x in ranking.columns)
    )
    judged = replace(judged, findings=findings)
    return judged.take(ranking.order) if judged.is_in_reading_order else judged
