"""The test of an action, adjusted for confounders: the succedent's other known causes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourfold.grammar.claims import Action
from fourfold.grammar.formulas import Boolean, Influence, Item, Or, Rule, attributes_of, join
from fourfold.grammar.judgements import Check, Verdict
from fourfold.inputs.tables.signals import midranks
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.adjusted import adjusted_trend, rival_causes
from fourfold.kb.knowledge.claims.differences import Difference, both, groups_of
from fourfold.kb.knowledge.grades import graded
from fourfold.kb.knowledge.links import rule_tests
from fourfold.kb.knowledge.model import Term, model_of
from fourfold.miners.actions.changes import Changes
from fourfold.miners.actions.mining import ActionSubject
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.statistics.kendall import table_taus
from fourfold.miners.trends.mining import RANK_BANDS
from fourfold.runtime.arrays import Codes


def subject_of(claim: Action, table: Table, strata: Codes | None = None) -> ActionSubject:
    return ActionSubject(table, Changes.between(claim.before, claim.after), claim.succedent, strata)


def other_causes(
    state: Boolean, succedent: Boolean, known: Sequence[Item], table: Table
) -> list[Term]:
    """The known causes of a succedent, except a state's own attributes and their mediators."""
    return rival_causes(Influence(state, succedent, 1), known, table)


def strata_of(succedent: Boolean, causes: Sequence[Term], table: Table) -> Codes | None:
    """Bands of the chance that some causes give a succedent: Hansen's prognostic score."""
    if not causes:
        return None
    expected = model_of(table).fit(succedent, tuple(causes)).expected
    distinct, codes = np.unique(expected.round(9), return_inverse=True)
    is_discrete = len(distinct) <= 2 * RANK_BANDS
    return (codes if is_discrete else RANK_BANDS * midranks(expected)).astype(np.int8)


def check_all(claims: Sequence[Action], counter: RuleCounter, known: Sequence[Item]) -> list[Check]:
    return [_check(x, counter, known) for x in claims]


def _check(claim: Action, counter: RuleCounter, known: Sequence[Item]) -> Check:
    """The check of an action. Its table compares the state after with the state before."""
    table, either = counter.table, join(Or, [claim.before, claim.after])
    rule = Rule(claim.after, claim.succedent, both(either, groups_of(claim)[0]))
    counts = counter.four_fold(rule)
    found = Check(Item(claim), Verdict.FALSE, sum(counts), rule, counts)
    if claim.first:
        causes = other_causes(claim.after, claim.succedent, known, table)
        strata = strata_of(claim.succedent, causes, table)
        names = attributes_of(*(x.side for x in causes))
        gains = Difference(
            (claim.after, claim.succedent),
            replace(claim, condition=both(either, claim.condition)),
            table,
            np.zeros(table.length, np.int8) if strata is None else strata,
            names,
            as_slope=True,
        )
        return graded(replace(found, allowing_for=names), gains.test())
    left = adjusted_trend(Influence(claim.after, claim.succedent, 1), known, table, rule.condition)
    if not left:
        return graded(found, rule_tests([rule], [counts], table)[0])
    found = replace(
        found,
        tau=float(table_taus(np.reshape(counts, (1, 2, 2))).tau[0]),
        adjusted_tau=left.tau,
        allowing_for=left.allowing_for,
    )
    p_value, plain = (x / 2 if left.tau > 0 else 1 - x / 2 for x in left.test[:2])
    return graded(found, left.test._replace(p_value=p_value, plain_p_value=plain))
