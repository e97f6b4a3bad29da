"""Verdicts: what a table says about a rule or an item of knowledge."""

from dataclasses import replace
from fractions import Fraction
from math import exp, log, sqrt

from fourfold.grammar.formulas import Boolean, Frequency, Influence, Item, Rule
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.quantifiers import ALPHA, DEPENDENCE, FourFold, Missing
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.trends import concordance, trend_test
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.drift import rule_evidence
from fourfold.miners.statistics.exact import TIE


def check(item: Item, counter: RuleCounter, missing: Missing = Missing.DELETE) -> Check:
    """A table's verdict on an item, with the evidence.

    Rules and Fr items are true or false. Influences get a two-sided test on unbinned values:
    Kendall's tau, or Fisher's test between two formulas. Tests allow for rows that hang together,
    and leave out standstills.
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
            found = _check_influence(item, formula, counter.running)
    return found if found and found.rows else Check(item, Verdict.NOT_TESTED)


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


def _check_influence(item: Item, influence: Influence, counter: RuleCounter) -> Check:
    rule = example_rule(influence, counter.table)
    counts = counter.four_fold(rule) if rule else None
    taus = concordance(influence, counter.table).overall()
    rows, tau = int(taus.rows[0]), float(taus.tau[0])
    p_value, effect = trend_test(influence, counter.table, float(taus.z[0]) or tau)
    verdict = Verdict.NO_EVIDENCE
    if tau and p_value <= ALPHA * (1 + TIE):
        verdict = Verdict.CONFIRMED if tau * influence.sign > 0 else Verdict.CONTRADICTED
    return Check(item, verdict, rows, rule, counts, tau, p_value, effect)


def example_rule(influence: Influence, table: Table) -> Rule | None:
    """The rule whose four-fold table is shown beside the verdict."""

    def pole(side: str | Boolean, level: str) -> Boolean | None:
        if not isinstance(side, str):
            return side
        mask = table.schema[side].level(level)
        return table.schema[side].literal(mask) if mask else None

    x = pole(influence.cause, "high")
    y = pole(influence.effect, "high" if influence.sign > 0 else "low")
    return Rule(x, y) if x and y else None


def phi(counts: FourFold) -> float:
    """The phi coefficient of a four-fold table, which is also its Kendall's tau-b."""
    a, b, c, d = counts
    return (a * d - b * c) / (sqrt((a + b) * (c + d) * (a + c) * (b + d)) or 1)
