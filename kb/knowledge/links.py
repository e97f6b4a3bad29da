"""Whether some attributes are linked in any shape, by the strongest rule between them."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from math import exp, log
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, span
from fourfold.grammar.formulas import Boolean, Item, Rule
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.quantifiers import FourFold
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.drift import DriftTest
from fourfold.miners.statistics.exact import log_fisher_greater

_MOST_CATEGORIES = 30
_AT_ONCE = 500


class Link(NamedTuple):
    p_value: float
    """Corrected for the number of rules that were tried."""
    rule: Rule
    counts: FourFold
    design_effect: float

    def check(self, item: Item, rows: int) -> Check:
        """The verdict on an item that claims no more than such a link."""
        found = Check(item, Verdict.FALSE, rows, self.rule, self.counts)
        return found.tested(self.p_value, self.design_effect)


class Choice(NamedTuple):
    """Some rules: each antecedent with each succedent."""

    antecedents: Sequence[Boolean]
    succedents: Sequence[Boolean]
    condition: Boolean | None = None


def strongest_links(choices: Sequence[Choice], counter: RuleCounter) -> Iterator[Link | None]:
    """Of each choice, the rule that would be strongest in independent rows, and its true test."""
    for start in range(0, len(choices), _AT_ONCE):
        best = [_strongest(x, counter) for x in choices[start : start + _AT_ONCE]]
        found = [x for x in best if x]
        sides = ((x.antecedent, x.succedent, x.condition) for x, *_ in found)
        test, links = DriftTest.of_sides(counter.table, sides)
        tables = np.array([x for _, x, _ in found], np.int64).reshape(-1, 4)
        tests = zip(found, *(x.tolist() for x in test.one_sided(links, tables)), strict=True)
        tested = (Link(min(1.0, n * exp(p)), x, y, effect) for (x, y, n), p, effect in tests)
        yield from (next(tested) if x else None for x in best)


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


def links_between(names: Sequence[str], counter: RuleCounter) -> dict[tuple[str, str], Link]:
    """The strongest rule on each two of some attributes, if both vary. A table keeps them."""
    kept = counter.table.derived(_kept)
    if (key := tuple(names)) not in kept:
        kept[key] = _links_between(key, counter)
    return kept[key]


def _kept(table: Table) -> dict[tuple[str, ...], dict[tuple[str, str], Link]]:
    return {}


def _links_between(names: Sequence[str], counter: RuleCounter) -> dict[tuple[str, str], Link]:
    table, found = counter.table, {}
    offered = {x: offered_literals(table.schema[x], counter) for x in names}
    for x, y in combinations((x for x in names if offered[x]), 2):
        pairs = list(product(offered[x], offered[y]))
        test, links = DriftTest.of_sides(table, ((*own, None) for own in pairs))
        counts = counter.tables(test.formulas, links.x, links.y, links.condition)
        log_p, effects = test.one_sided(links, counts)
        a, b, c, d = counts.T.astype(np.float64)
        best = int(np.lexsort((b * c - a * d, log_p.round(9)))[0])
        p_value = exp(min(0, log_p[best] + log(len(pairs))))
        found[x, y] = Link(
            p_value, Rule(*pairs[best]), FourFold(*counts[best].tolist()), effects[best]
        )
    return found


def offered_literals(attribute: Attribute, counter: RuleCounter) -> list[Boolean]:
    """The commonest categories, and of an ordered attribute also its cuts."""
    if attribute.size < 2:
        return []
    rows = counter.table.frequencies(attribute.name)
    masks = [
        1 << i for i in np.argsort(-rows, kind="stable")[:_MOST_CATEGORIES].tolist() if rows[i]
    ]
    if attribute.graded and attribute.size <= _MOST_CATEGORIES:
        lefts = [span(0, i) for i in range(1, attribute.size)]
        masks += [*lefts, *(attribute.everything ^ x for x in lefts)]
    return list(map(attribute.literal, dict.fromkeys(masks))) if np.count_nonzero(rows) > 1 else []
