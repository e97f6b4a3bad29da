"""Verdicts: what a table says about a rule or an item of knowledge."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import sqrt

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.formulas import (
    Boolean,
    Claim,
    Dismissal,
    Frequency,
    Influence,
    Item,
    Law,
    Relatedness,
    Rule,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.quantifiers import DEPENDENCE, FourFold, Missing
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.adjusted import adjusted_for, adjusted_trend
from fourfold.kb.knowledge.claims.checks import check_claim
from fourfold.kb.knowledge.grades import AGAINST, FOR, Significance, graded
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.laws import check_law
from fourfold.kb.knowledge.links import StrongestRule, links_between, rule_tests
from fourfold.kb.knowledge.trends import beyond_drift, is_varied, plain_trend
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.links import Link
from fourfold.runtime.memo import remember


def check(
    item: Item, counter: RuleCounter, missing: Missing = Missing.DELETE, known: Sequence[Item] = ()
) -> Check:
    """A table's verdict on an item, with the evidence.

    Rules, laws and Fr items are true or false. Influences get a two-sided test on unbinned values:
    Kendall's tau, or Fisher's test between two formulas. Tests allow for autocorrelation and
    batches, and for confounders that are ``known``. They leave out standstills.
    """
    found: Check | None = None
    match formula := item.formula:
        case Rule():
            found = _check_rule(
                item, formula, counter if formula.quantifier else counter.running, missing
            )
        case Frequency():
            found = _check_frequency(item, formula, counter)
        case Influence():
            table, known = counter.running.table, ItemIndex.of(known)
            key = "verdict", item, adjusted_for(formula, known, table)
            test = partial(_check_influence, item, formula, counter.running, known)
            found = remember(table, key, test)
        case Law():
            found = check_law(item, formula, counter.running.table)
        case Claim():
            own = check_claim(formula, counter, known)
            found = own and replace(own, item=item)
        case Relatedness() | Dismissal():
            found = _check_link(item, counter.running)
    return found if found and found.rows else Check(item, Verdict.NOT_TESTED)


def with_further_item(
    checks: Sequence[Check], items: Sequence[Item], counter: RuleCounter, missing: Missing
) -> list[Check]:
    """The checks of some items, given those of all but the last. Only what it affects is redone."""
    further, items = items[-1].formula, ItemIndex.of(items)
    is_plain = isinstance(further, Influence) and not further.condition
    touched = set(attributes_of(*sides(further)[is_plain:]))

    def may_change(old: Check) -> bool:
        own = old.item.formula
        is_rival = isinstance(own, Influence) and not touched.isdisjoint(attributes_of(own.effect))
        return is_rival or not touched.isdisjoint(old.allowing_for)

    kept = [check(x.item, counter, missing, items) if may_change(x) else x for x in checks]
    return [*kept, check(items[-1], counter, missing, items)]


def _check_rule(item: Item, rule: Rule, counter: RuleCounter, missing: Missing) -> Check:
    true, counts = counter.verify(rule, missing)
    found = Check(item, Verdict.NOT_TESTED, sum(counts), replace(rule, quantifier=None), counts)
    if not (counts.a + counts.b if rule.quantifier else counts.can_compare):
        return found
    (test,) = rule_tests([rule], [counts], counter.table, (rule.quantifier or DEPENDENCE).negative)
    found = graded(found, test)
    if true and not rule.quantifier:
        return found
    return replace(found, verdict=Verdict.TRUE if true else Verdict.FALSE)


def _check_frequency(item: Item, frequency: Frequency, counter: RuleCounter) -> Check | None:
    having, _, _, lacking = counter.four_fold(Rule(frequency.subject, frequency.subject))
    if not (rows := having + lacking):
        return None
    share = Fraction(having, rows)
    true = share >= frequency.share if frequency.at_least else share <= frequency.share
    verdict = Verdict.TRUE if true else Verdict.FALSE
    return Check(item, verdict, rows, None, FourFold(having, lacking, 0, 0))


def _check_influence(
    item: Item, influence: Influence, counter: RuleCounter, known: Sequence[Item]
) -> Check | None:
    table, where = counter.table, influence.condition
    rule = example_rule(influence, table)
    counts = counter.four_fold(rule) if rule else None
    plain = plain_trend(influence, table)
    if not plain.tau and not is_varied(influence, table):
        return None

    def by(tau: float, test: Significance) -> Check:
        grades = FOR if tau * influence.sign > 0 else AGAINST
        interval = plain.interval(tau, test.design_effect)
        own = Check(
            item, Verdict.NO_EVIDENCE, plain.rows, rule, counts, plain.tau, interval=interval
        )
        return graded(own, test, grades)

    found = by(plain.tau, plain.test)
    if plain.test.grade:  # Drift may hide a link too, or turn it round.
        p_value = beyond_drift(
            Link(influence.cause, influence.effect, where), table, influence.sign
        )
        if p_value is not None and Family().passes(p_value):
            found = graded(found, plain.test._replace(p_value=p_value), FOR)
    if not (adjusted := adjusted_trend(influence, known, table, where)):
        return found
    if not adjusted.keeps(plain.tau) or adjusted.test.grade < plain.test.grade:
        is_slight = abs(adjusted.tau) < SMALL_EFFECT
        is_turned = found.verdict in FOR[:2] and adjusted.tau * influence.sign < 0
        found = by(adjusted.tau, adjusted.test)
        found = replace(found, verdict=Verdict.NO_EVIDENCE) if is_turned and is_slight else found
    return replace(found, adjusted_tau=adjusted.tau, allowing_for=adjusted.allowing_for)


def _check_link(item: Item, counter: RuleCounter) -> Check | None:
    """Attributes go together if each is linked with another, and are unrelated if none is."""
    names = attributes_of(*sides(item.formula))
    if not (links := links_between(names, counter)):
        return None

    def weakness(link: StrongestRule) -> list[float]:
        return list(map(link.test.family.adjusted, link.test[:2]))

    shown, grades = min(links.values(), key=weakness), (*AGAINST[:2], Verdict.TRUE)
    if not isinstance(item.formula, Relatedness) or item.formula.related:
        each = ([y for x, y in links.items() if name in x] for name in names)
        shown, grades = max((min(x, key=weakness) for x in each if x), key=weakness), FOR
    found = Check(item, Verdict.NO_EVIDENCE, sum(shown.counts), shown.rule, shown.counts)
    return graded(found, shown.test._replace(family=shown.test.family.times(len(links))), grades)


def example_rule(influence: Influence, table: Table) -> Rule | None:
    """The rule whose four-fold table is shown beside the verdict."""

    def pole(side: str | Boolean, level: str) -> Boolean | None:
        if not isinstance(side, str):
            return side
        mask = table.schema[side].level(level)
        return table.schema[side].literal(mask) if mask else None

    x = pole(influence.cause, "high")
    y = pole(influence.effect, "high" if influence.sign > 0 else "low")
    return Rule(x, y, influence.condition) if x and y else None


def phi(counts: FourFold) -> float:
    """The phi coefficient of a four-fold table, which is also its Kendall's tau-b."""
    a, b, c, d = counts
    return (a * d - b * c) / (sqrt((a + b) * (c + d) * (a + c) * (b + d)) or 1)
