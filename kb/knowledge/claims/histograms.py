"""The test of a histogram: Fisher's, of the categories in which it departs the most."""

from collections.abc import Sequence
from functools import cache

from fourfold.grammar.claims import Histogram
from fourfold.grammar.formulas import Boolean, Item, Or, join, negate
from fourfold.grammar.judgements import Check, Verdict
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.claims.differences import both
from fourfold.kb.knowledge.links import Choice, strongest_links
from fourfold.miners.histograms.mining import HistogramSubject, parts
from fourfold.miners.rules.counting import RuleCounter


def subject_of(claim: Histogram, table: Table) -> HistogramSubject:
    return HistogramSubject(table, table.schema[claim.attribute])


def choices(claims: Sequence[Histogram], table: Table) -> list[Choice]:
    """For each claim, the rules of which any would show it."""

    @cache
    def succedents(name: str) -> list[Boolean]:
        return list(map(table.schema[name].literal, parts(table.schema[name], table)))

    def choice(claim: Histogram) -> Choice:
        if not (claim.first and claim.second):
            return Choice([claim.condition] if claim.condition else [], succedents(claim.attribute))
        if claim.second == negate(claim.first):
            return Choice([claim.first], succedents(claim.attribute), claim.condition)
        either = join(Or, [claim.first, claim.second])
        return Choice([claim.first], succedents(claim.attribute), both(either, claim.condition))

    return list(map(choice, claims))


def check_all(
    claims: Sequence[Histogram], counter: RuleCounter, known: Sequence[Item]
) -> list[Check]:
    links = strongest_links(choices(claims, counter.table), counter)
    return [
        link.check(Item(claim), sum(link.counts[:2])) if link else Check(Item(claim), Verdict.FALSE)
        for claim, link in zip(claims, links, strict=True)
    ]
