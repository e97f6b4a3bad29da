"""Verdicts on claims: by their own terms, or else by a test against chance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fourfold.grammar.claims import Action, Association, Histogram
from fourfold.grammar.formulas import Claim, Item
from fourfold.grammar.judgements import Check, Verdict
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.claims import actions, associations, histograms
from fourfold.miners.conditions.subjects import Contrast, Subject
from fourfold.miners.rules.counting import RuleCounter

_MODULES: dict[type, Any] = {Histogram: histograms, Association: associations, Action: actions}
"""Each has ``subject_of``, and ``check_all``, which tests against chance."""


def check_claims(
    claims: Sequence[Claim], counter: RuleCounter, known: Sequence[Item]
) -> list[Check]:
    """The verdicts on claims of one class, of which all have terms or none has."""
    if not claims:
        return []
    counter = counter if claims[0].criteria else counter.running
    found: list[Check] = _MODULES[type(claims[0])].check_all(claims, counter, known)
    return [
        _by_terms(check, claim, counter.table) if claim.criteria else check
        for claim, check in zip(claims, found, strict=True)
    ]


def check_claim(claim: Claim, counter: RuleCounter, known: Sequence[Item]) -> Check | None:
    """The verdict on one claim, if any rows can test it. That on a histogram has its counts."""
    if not is_countable(claim, counter.table):
        return None
    (found,) = check_claims([claim], counter, known)
    if found.counts and not claim.criteria and not found.counts.can_compare:
        return None
    if not isinstance(claim, Histogram):
        return found
    table = counter.table if claim.criteria else counter.running.table
    counts = subject_of(claim, table).tally(table, claim.condition).inside[0]
    return replace(found, histogram=tuple(counts[: table.schema[claim.attribute].size].tolist()))


def is_countable(claim: Claim, table: Table) -> bool:
    """Whether the table has categories for the attributes that it names."""
    names = (x for x in claim.own_parts.values() if isinstance(x, str))
    return all(x in table.codes and table.schema[x].size for x in names)


def subject_of(claim: Claim, table: Table) -> Subject:
    """The subject whose first variant is the claim."""
    own: Subject = _MODULES[type(claim)].subject_of(claim, table)
    return (
        Contrast(own, (claim.first, claim.second), table) if claim.first and claim.second else own
    )


def _by_terms(check: Check, claim: Claim, table: Table) -> Check:
    subject = subject_of(claim, table)
    tally = subject.tally(table, claim.condition)
    verdict = Verdict.TRUE if subject.holds(claim.criteria, tally)[0, 0] else Verdict.FALSE
    return replace(check, verdict=verdict, rows=check.rows or int(tally.inside.sum()))
