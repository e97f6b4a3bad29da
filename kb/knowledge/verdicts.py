"""Verdicts: what a table says about a rule or an item of knowledge."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import exp, log, sqrt

from fourfold.grammar.formulas import (
    Boolean,
    Claim,
    Dismissal,
    Frequency,
    Influence,
    Item,
    Relatedness,
    Rule,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.quantifiers import ALPHA, DEPENDENCE, FourFold, Missing
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.adjusted import adjusted_trend
from fourfold.kb.knowledge.claims.checks import check_claim
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.links import links_between
from fourfold.kb.knowledge.trends import plain_trend
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.drift import rule_evidence
from fourfold.miners.statistics.exact import TIE

_CLEAR_REVERSAL = 0.1


def check(
    item: Item, counter: RuleCounter, missing: Missing = Missing.DELETE, known: Sequence[Item] = ()
) -> Check:
    """A table's verdict on an item, with the evidence.

    Rules and Fr items are true or false. Influences get a two-sided test on unbinned values:
    Kendall's tau, or Fisher's test between two formulas. Tests allow for rows that hang together,
    and for the other causes that are ``known``. They leave out standstills.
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
            found = _check_influence(item, formula, counter.running, known)
        case Claim():
            own = check_claim(formula, counter, known)
            found = own and replace(own, item=item)
        case Relatedness() | Dismissal():
            found = _check_link(item, counter.running)
    return found if found and found.rows else Check(item, Verdict.NOT_TESTED)


def with_further_item(
    checks: Sequence[Check], items: Sequence[Item], counter: RuleCounter, missing: Missing
) -> list[Check]:
    """The checks of some items, given those of all but the last."""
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
    log_p, effect = rule_evidence(
        rule, counts, counter.table, (rule.quantifier or DEPENDENCE).negative
    )
    is_true = true and (bool(rule.quantifier) or log_p <= log(ALPHA) + TIE)
    verdict, shown = Verdict.TRUE if is_true else Verdict.FALSE, replace(rule, quantifier=None)
    return Check(item, verdict, sum(counts), shown, counts, None, exp(log_p), effect)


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
) -> Check:
    table, where = counter.table, influence.condition
    rule = example_rule(influence, table)
    counts = counter.four_fold(rule) if rule else None
    rows, tau, p_value, effect = plain_trend(influence, table)
    found = Check(item, _verdict(influence, tau, p_value), rows, rule, counts, tau, p_value, effect)
    if not (adjusted := adjusted_trend(influence, known, table, where)):
        return found
    found = replace(found, adjusted_tau=adjusted.tau, allowing_for=adjusted.allowing_for)
    if found.verdict is not Verdict.NO_EVIDENCE and adjusted.keeps(tau):
        return found
    verdict = _verdict(influence, adjusted.tau, adjusted.p_value)
    is_slight = abs(adjusted.tau) < _CLEAR_REVERSAL
    if found.verdict is Verdict.CONFIRMED and verdict is Verdict.CONTRADICTED and is_slight:
        verdict = Verdict.NO_EVIDENCE
    return replace(found, verdict=verdict, p_value=adjusted.p_value)


def _verdict(influence: Influence, tau: float, p_value: float) -> Verdict:
    if not tau or p_value > ALPHA * (1 + TIE):
        return Verdict.NO_EVIDENCE
    return Verdict.CONFIRMED if tau * influence.sign > 0 else Verdict.CONTRADICTED


def _check_link(item: Item, counter: RuleCounter) -> Check | None:
    """Attributes go together if each is linked with another, and are unrelated if none is."""
    names = attributes_of(*sides(item.formula))
    if not (links := links_between(names, counter)):
        return None
    shown = min(links.values(), key=lambda x: x.p_value)
    verdicts = Verdict.CONTRADICTED, Verdict.TRUE
    if not isinstance(item.formula, Relatedness) or item.formula.related:
        each = ([y for x, y in links.items() if name in x] for name in names)
        strongest = (min(own, key=lambda x: x.p_value) for own in each if own)
        shown = max(strongest, key=lambda x: x.p_value)
        verdicts = Verdict.CONFIRMED, Verdict.NO_EVIDENCE
    p_value = min(1.0, shown.p_value * len(links))
    verdict, rows = verdicts[p_value > ALPHA], sum(shown.counts)
    return Check(item, verdict, rows, shown.rule, shown.counts, None, p_value, shown.design_effect)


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
