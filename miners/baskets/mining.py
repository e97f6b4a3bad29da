"""Rules from some items of a basket to another. Only presence is tried, never absence."""

from collections.abc import Iterator
from math import comb, lgamma

import numpy as np

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import Kind, Missing, Quantifier
from fourfold.inputs.baskets.table import PRESENT, BasketTable
from fourfold.inputs.tables.table import Table
from fourfold.miners.baskets.itemsets import FrequentItemsets, Itemsets
from fourfold.miners.rules import verifying
from fourfold.miners.rules.literals import LiteralEntry, Literals
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.search import RuleCollector
from fourfold.miners.rules.settings import RuleSettings, describe_best
from fourfold.miners.rules.walk import RuleBatch
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.miners.statistics.family import Family
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Counts, Flags

USUAL_LENGTH = 2
"""The most items in an antecedent unless the user says otherwise, as for rules on a table."""


def is_about_baskets(table: Table, question: RuleSettings) -> bool:
    """Whether a question is for this miner. One that lists its cedents is for 4ft-Miner."""
    if question.length and not isinstance(table, BasketTable):
        raise FourfoldError("length is for baskets. On a table, give the antecedent a length.")
    return isinstance(table, BasketTable) and not (question.antecedent or question.condition)


def candidates(table: Table, question: RuleSettings) -> int:
    others = max(0, len(_offered(table, question)) - 1)
    antecedents = sum(comb(others, x + 1) for x in range(question.length or USUAL_LENGTH))
    return antecedents * (len(_succedents(table, question)) or others + 1)


def describe(question: RuleSettings) -> str:
    """Which rules a question tries, in words."""
    items, most = ", ".join(question.columns) or "the items", question.length or USUAL_LENGTH
    then = question.target or "another"
    return (
        f"If: a basket has up to {most} of {items}. Then: it has {then}.{describe_best(question)}"
    )


def mine(table: Table, question: RuleSettings) -> RuleSet:
    """The rules of which the quantifier is true, or without one those of the default question."""
    assert isinstance(table, BasketTable)
    size, longest = candidates(table, question), question.length or USUAL_LENGTH
    progress.log.info("Trying %s candidate rules on %s baskets.", f"{size:,}", f"{table.rows:,}")
    level, quantifier = Family(size).log_level, question.quantifier
    least = (
        _least_base(quantifier, table.rows) if quantifier else _least_significant(table.rows, level)
    )
    itemsets = FrequentItemsets(table.codes, _offered(table, question), least)
    targets = _succedents(table, question)
    allowed = np.isin(itemsets.items, targets) | (not targets)
    refusal = "rules are true. Raise the thresholds, name a target, or ask for the best few."
    collector = RuleCollector(longest, question.best, question.measure, refusal)
    for length in range(1, longest + 1):
        for batch in itemsets.of_size(length + 1, remember=length < longest):
            for own in _true_rules(itemsets, batch, allowed, table.rows, quantifier, level):
                padded = np.insert(own.antecedents, [0] * (longest - length), -1, axis=1)
                collector.add(own._replace(antecedents=padded))
    succedents, antecedents, counts = collector.result()
    ranks = np.column_stack([antecedents[:, ::-1], succedents])
    return _rule_set(table, np.append(itemsets.items, -1)[ranks], counts, question, size)


def _succedents(table: Table, question: RuleSettings) -> list[int]:
    """The positions of the items that may be a succedent, or none for all."""
    if question.succedent:
        raise FourfoldError("on baskets, a succedent needs an antecedent too. Or name a target.")
    return [table.schema.positions[table.schema[x].name] for x in filter(None, [question.target])]


def _offered(table: Table, question: RuleSettings) -> Codes:
    if not question.columns:
        return np.arange(len(table.schema))
    return np.unique([table.schema.positions[table.schema[x].name] for x in question.named_columns])


def _least_base(quantifier: Quantifier, rows: int) -> int:
    """A lower bound on the baskets of a true rule. Items that never meet are not looked at."""
    terms = verifying.encode(quantifier, Missing.DELETE)
    apart = [(b, c, rows - b - c) for b in (1, rows // 2) for c in (1, rows // 2)]
    if any(verifying.holds(terms, 0, *x) for x in apart if min(x) >= 0):
        raise FourfoldError(
            f"{quantifier} can be true of items that never meet. On baskets, add a base or a "
            "support, or list the cedents."
        )
    return max(1, verifying.least_base(terms, rows))


def _least_significant(rows: int, level: float) -> int:
    """The fewest baskets in which two items that occur nowhere else would pass Fisher's test."""
    log_p = (lgamma(a + 1) + lgamma(rows - a + 1) - lgamma(rows + 1) for a in range(rows // 2 + 1))
    return max(1, next((a for a, x in enumerate(log_p) if x <= level + 1e-6), rows + 1))


def _true_rules(
    itemsets: FrequentItemsets,
    batch: Itemsets,
    allowed: Flags,
    rows: int,
    quantifier: Quantifier | None,
    level: float,
) -> Iterator[RuleBatch]:
    """The true rules among those that have each item of some itemsets as their succedent.

    A rule's context is its succedent's rank. Its antecedent lists the commonest item first.
    """
    size = batch.ranks.shape[1]
    without = [itemsets.supports(np.delete(batch.ranks, i, axis=1)) for i in range(size)]
    for last in range(size):
        a, r, k = batch.supports, without[last], itemsets.supports(batch.ranks[:, last, None])
        hopeful = allowed[batch.ranks[:, last]]
        if quantifier:
            hopeful &= a >= float(quantifier.threshold(Kind.CONFIDENCE)) * r * (1 - 1e-9)
        else:
            hopeful &= a >= SMALL_EFFECT * r * (1 - 1e-9)
        own = np.flatnonzero(hopeful)
        counts = np.column_stack([x[own] for x in (a, r - a, k - a, rows - r - k + a)])
        if quantifier:
            kept = np.flatnonzero(verifying.true_of(quantifier, counts))
        else:
            kept = np.arange(len(own))
            for i in (x for x in range(size) if x != last):
                some = own[kept]
                n = itemsets.supports(np.delete(batch.ranks[some], [i, last], axis=1))
                kept = kept[_improves(a[some], r[some], without[i][some], n, level)]
            kept = kept[log_fisher_greater(*counts[kept].T) <= level]
        ranks = batch.ranks[own[kept]]
        yield RuleBatch(ranks[:, last], np.delete(ranks, last, axis=1)[:, ::-1], counts[kept])


def _improves(a: Counts, r: Counts, k: Counts, n: Counts, level: float) -> Flags:
    """Whether a of r beats k of n, the rule without one item, by the gain and by Fisher's test."""
    passes = (a * n - k * r) >= -(-r * n // round(1 / SMALL_EFFECT))
    a, r, k, n = (x[passes] for x in (a, r, k, n))
    passes[passes] = log_fisher_greater(a, r - a, k - a, n - r - k + a) <= level
    return passes


def _rule_set(
    table: Table, items: Codes, counts: Counts, question: RuleSettings, size: int
) -> RuleSet:
    """Rules whose rows of items become literals: one for each item on each side where it stands."""
    attributes, entries, sides = list(table.schema), list[LiteralEntry](), []
    for side, own in enumerate((items[:, :-1], items[:, -1:])):
        used = np.unique(own[own >= 0])
        sides.append(
            np.where(own < 0, -1, len(entries) + np.searchsorted(used, own)).astype(np.int32)
        )
        entries += [LiteralEntry(attributes[i], PRESENT, partial=side) for i in used.tolist()]
    cedents, literals = (sides[0], sides[1], sides[1][:, :0]), Literals(table.schema, entries)
    return RuleSet(table, literals, cedents, counts, question.quantifier, question.missing, size)
