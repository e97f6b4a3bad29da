"""Suggestions for longer rules: trends that show only beside the other known causes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from math import comb

import numpy as np

from fourfold.grammar.formulas import Influence, Item, attributes_of, sides
from fourfold.grammar.judgements import Check, Suggestion, Verdict
from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.knowledge import verdicts
from fourfold.kb.knowledge.filtering.further_items import relabel
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.synthesis import Side, cause_and_effect
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes, distinct_rows

_MOST_TRIALS = 20


def further_trends(
    rules: RuleSet, groups: Codes, checks: Sequence[Check], targets: Collection[str]
) -> Iterator[Suggestion]:
    """Items for some new rules that the checked items leave, those in most groups first."""
    counter, checks, tried = rules.table.derived(RuleCounter), list(checks), set[frozenset[str]]()
    tried.update(frozenset(attributes_of(*sides(x.item.formula))) for x in checks)
    level = ALPHA / max(1, 2 * comb(len(rules.table.schema), 2))
    pairs = _pairs(rules, groups, targets)
    for _ in range(_MOST_TRIALS):
        untried = (
            x for x, _ in pairs.most_common() if frozenset(attributes_of(*x[:2])) not in tried
        )
        if not (pair := next(untried, None)):
            return
        tried.add(frozenset(attributes_of(*pair[:2])))
        if not (check := _confirmed(*pair, checks, counter, level)):
            continue
        rows, labels = relabel(rules, checks, [*checks, check], counter)
        known = np.isin(np.arange(len(rules)), rows[labels.known])
        if known.any():
            checks.append(check)
            yield Suggestion(check, int(known.sum()), len(set(groups[known].tolist())), pair[2])
            rules, groups = rules.take(~known), groups[~known]
            pairs = _pairs(rules, groups, targets)


def _pairs(
    rules: RuleSet, groups: Codes, targets: Collection[str]
) -> Counter[tuple[Side, Side, bool]]:
    """The causes and effects in the rules, weighted by rules. A group counts as ten more."""
    entries, found = rules.literals.entries, Counter[tuple[Side, Side, bool]]()
    causes, effects = rules.cedents[0], rules.cedents[1][:, :1]
    rows, places = np.nonzero(causes >= 0)
    pairs, which = distinct_rows(np.column_stack([causes[rows, places], effects[rows]]))
    weights = np.bincount(which, (10 + 100 // np.bincount(groups)[groups])[rows])
    for i in np.argsort(np.unique(which, return_index=True)[1]).tolist():
        found[cause_and_effect(entries[pairs[i, 0]], entries[pairs[i, 1]], targets)] += int(
            weights[i]
        )
    return found


def _confirmed(
    cause: Side,
    effect: Side,
    is_directed: bool,
    checks: Sequence[Check],
    counter: RuleCounter,
    level: float,
) -> Check | None:
    """The item that the data confirms, whichever its sign. Without a direction, either will do."""
    known = ItemIndex(x.item for x in checks)
    may_turn = not is_directed and isinstance(cause, str) == isinstance(effect, str)
    for x, y in [(cause, effect), *([(effect, cause)] if may_turn else [])]:
        check = verdicts.check(Item(Influence(x, y, 1)), counter, known=known)
        if check.verdict is Verdict.CONTRADICTED:
            check = verdicts.check(Item(Influence(x, y, -1)), counter, known=known)
        if check.verdict is Verdict.CONFIRMED and (check.p_value or 0) <= level:
            return check
    return None
