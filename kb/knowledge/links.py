"""Whether some attributes are linked in any shape, by the strongest rule between them."""

from collections.abc import Sequence
from itertools import combinations, product
from math import exp
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, span
from fourfold.grammar.formulas import Boolean, Item, Rule
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.quantifiers import ALPHA, FourFold
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.grades import Significance, graded
from fourfold.kb.ranking import grouped
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.drift import DriftTest, Families, Links
from fourfold.miners.statistics.additive import MOST_DUMMIES
from fourfold.miners.statistics.exact import log_fisher_greater, log_fisher_one_sided
from fourfold.miners.statistics.family import DECISIVE, Family
from fourfold.runtime.arrays import Flags


class StrongestRule(NamedTuple):
    rule: Rule
    counts: FourFold
    test: Significance

    def check(self, item: Item, rows: int) -> Check:
        """The verdict on an item that claims no more than such a link."""
        return graded(Check(item, Verdict.FALSE, rows, self.rule, self.counts), self.test)


class Choice(NamedTuple):
    """Some rules: each antecedent with each succedent."""

    antecedents: Sequence[Boolean]
    succedents: Sequence[Boolean]
    condition: Boolean | None = None


def strongest_links(choices: Sequence[Choice], counter: RuleCounter) -> list[StrongestRule | None]:
    """Of each choice, the rule with the least p-value by Fisher, and its test of evidence."""
    best = [_strongest(x, counter) for x in choices]
    found = [x for x in best if x]
    tests = rule_tests([x for x, *_ in found], [x for _, x, _ in found], counter.table)
    tested = (
        StrongestRule(rule, counts, test._replace(family=Family(tried)))
        for (rule, counts, tried), test in zip(found, tests, strict=True)
    )
    return [next(tested) if x else None for x in best]


def are_linked(choices: Sequence[Choice], levels: Sequence[float], counter: RuleCounter) -> Flags:
    """Whether each choice's strongest rule passes a level. No more is tried than that takes."""
    best = {i: own for i, x in enumerate(choices) if (own := _strongest(x, counter))}
    passes = np.zeros(len(choices), np.bool_)
    for same in grouped(best, lambda i: levels[i] / best[i][2]):
        rules, counts, (tried, *_) = zip(*map(best.__getitem__, same), strict=True)
        family = Family(tried * ALPHA / levels[same[0]])
        plain = log_fisher_greater(*np.array(counts).T)
        rows, (test, links) = plain <= family.log_level, _drift_test(rules, counter.table)
        _, adjusted = test.beyond_drift(
            links, plain * rows, np.ones(len(same)), Families(family, family), drops_failures=True
        )
        passes[same] = rows & (adjusted <= Family().log_level)
    return passes


def _drift_test(rules: Sequence[Rule], table: Table) -> tuple[DriftTest, Links]:
    return DriftTest.of_sides(table, ((x.antecedent, x.succedent, x.condition) for x in rules))


def rule_tests(
    rules: Sequence[Rule], counts: Sequence[FourFold], table: Table, negative: bool = False
) -> list[Significance]:
    """The one-sided test of each rule's table."""
    test, links = _drift_test(rules, table)
    tables = np.array(counts, np.int64).reshape(-1, 4)
    log_p, effects, _ = test.one_sided(
        links, tables, -1 if negative else 1, Families(DECISIVE, DECISIVE)
    )
    plain = log_fisher_one_sided(tables, -1 if negative else 1)
    return [Significance(*x) for x in np.column_stack([np.exp([log_p, plain]).T, effects]).tolist()]


def _strongest(choice: Choice, counter: RuleCounter) -> tuple[Rule, FourFold, int] | None:
    """That rule, its table, and the number of rules."""
    xs, ys, condition = choice
    if not xs or not ys:
        return None
    x, y = np.indices((len(xs), len(ys)), np.int32).reshape(2, -1, 1)
    within = np.full_like(x, len(xs) + len(ys) if condition else -1)
    counts = counter.tables([*xs, *ys, *filter(None, [condition])], x, len(xs) + y, within)
    best = int(log_fisher_greater(*counts.T).round(9).argmin())
    return Rule(xs[x[best, 0]], ys[y[best, 0]], condition), FourFold(*counts[best].tolist()), len(x)


def links_between(
    names: Sequence[str], counter: RuleCounter
) -> dict[tuple[str, str], StrongestRule]:
    """The strongest rule on each two of some attributes, if both vary. A table keeps them."""
    return counter.table.derived(_links_between, *names)


def _links_between(table: Table, *names: str) -> dict[tuple[str, str], StrongestRule]:
    counter, found = table.derived(RuleCounter), {}
    offered = {x: offered_literals(table.schema[x], counter) for x in names}
    for x, y in combinations((x for x in names if offered[x]), 2):
        pairs = list(product(offered[x], offered[y]))
        test, links = DriftTest.of_sides(table, ((*own, None) for own in pairs))
        counts = counter.tables(test.formulas, links.x, links.y, links.condition)
        family = Family(len(pairs))
        log_p, effects, _ = test.one_sided(links, counts, 1, Families(family, family))
        plain = log_fisher_greater(*counts.T)
        a, b, c, d = counts.T.astype(np.float64)
        best = int(np.lexsort((b * c - a * d, plain.round(9), log_p > family.log_level))[0])
        tested = Significance(exp(log_p[best]), exp(plain[best]), effects[best], family)
        found[x, y] = StrongestRule(Rule(*pairs[best]), FourFold(*counts[best].tolist()), tested)
    return found


def offered_literals(attribute: Attribute, counter: RuleCounter) -> list[Boolean]:
    """The commonest categories, and of an ordered attribute also its cuts."""
    if attribute.size < 2:
        return []
    rows = counter.table.frequencies(attribute.name)
    masks = [1 << i for i in np.argsort(-rows, kind="stable")[:MOST_DUMMIES].tolist() if rows[i]]
    if attribute.graded and attribute.size <= MOST_DUMMIES:
        lefts = [span(0, i) for i in range(1, attribute.size)]
        masks += [*lefts, *(attribute.everything ^ x for x in lefts)]
    return list(map(attribute.literal, dict.fromkeys(masks))) if np.count_nonzero(rows) > 1 else []
