"""The default question's tests that need more than a rule's own counts."""

from dataclasses import replace
from itertools import product

import numpy as np

from fourfold.grammar.attributes import runs, span
from fourfold.miners.rules.bitstrings import bit_strings, tally
from fourfold.miners.rules.drift import DriftTest, Links, RuleEvidence
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.verifying import known_counts
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.links import Link, LinkTest, directions
from fourfold.runtime.arrays import Codes, Flags, Floats


def passing(rules: RuleSet) -> RuleSet:
    """The rules that are significant, with each literal, allowing for autocorrelation."""
    plain = log_fisher_greater(*rules.counts.T)
    adjusted = np.minimum(rules.families.rules.adjusted_log(plain), _by_links(rules, plain))
    passes = adjusted <= Family().log_level
    rules, plain, adjusted = rules.take(passes), plain[passes], adjusted[passes]
    passes = _literals_pass(rules) if rules.table.orders else np.ones(len(rules), np.bool_)
    kept, plain, adjusted = rules.take(passes), plain[passes], adjusted[passes]
    test, links = kept.drift_test()
    raw, beyond = test.beyond_drift(links, plain, np.ones(len(kept)), rules.families)
    tested = RuleEvidence(
        np.maximum(raw, plain), test.design_effects(links), np.maximum(beyond, adjusted)
    )
    kept = replace(kept, tested=tested)
    kept = kept.take(kept.significant)
    return replace(kept, drifting=len(rules) - len(kept))


def _by_links(rules: RuleSet, plain: Floats) -> Floats:
    """For the strongest rule on each two attributes, the adjusted log p-value of their trend.

    Binning loses power in a small table, and rules are far more numerous than pairs of attributes.
    So a rule of two cuts also passes if the unbinned values show a significant trend in its
    direction.
    """
    found, pairs = np.zeros(len(rules)), np.flatnonzero(rules.lengths == 2)
    pairs = pairs[np.argsort(plain[pairs], kind="stable")]
    attributes = (rules.literals.attribute[x[pairs, 0]] for x in rules.cedents[:2])
    leaders = pairs[np.unique(np.column_stack(list(attributes)), True, axis=0)[1]]
    test, family = rules.table.derived(LinkTest), rules.families.links.times(2)
    for i in leaders[plain[leaders] > rules.families.rules.log_level].tolist():
        rule = rules.rule(i)
        sides = [y for x in (rule.antecedent, rule.succedent) for y in directions(x, rules.table)]
        if len(sides) == 2:
            (x, x_sign), (y, y_sign) = sides
            found[i] = max(
                plain[i], family.adjusted_log(test.plain_log_p(Link(x, y), x_sign * y_sign))
            )
    return found


def _literals_pass(rules: RuleSet) -> Flags:
    """Whether each literal is significant given the others, and an inner interval is a peak."""
    own, (antecedents, succedents, rivals) = rules.literals.only(
        *rules.cedents[:2], _rivals(rules)[rules.cedents[0]]
    )
    test = DriftTest(rules.table, [x.formula for x in own.entries])
    strings, passes = bit_strings(rules.table, own.entries), np.ones(len(rules), np.bool_)
    # Most rules that fail do so at once, and then need no test of their other literal.
    for rival, place in product(range(3 if len(rules) else 0), range(antecedents.shape[1])):
        is_open = (antecedents[:, place] >= 0) & ((rivals[:, place, rival] >= 0) | (rival == 0))
        rows = np.flatnonzero(passes & is_open)
        rest = np.column_stack([antecedents[rows, 1 - place], rivals[rows, place, rival]])
        links = Links.of(antecedents[rows, place, None], succedents[rows], given=rest)
        plain = log_fisher_greater(*known_counts(tally(strings, links.x, links.y, rest)).T)
        _, adjusted = test.beyond_drift(
            links, plain, np.ones(len(rows)), rules.families, drops_failures=True
        )
        passes[rows[adjusted > Family().log_level]] = False
    return passes


def _rivals(rules: RuleSet) -> Codes:
    """For each literal -1, and for an inner interval also the two cuts that extend it to an end."""
    entries = rules.literals.entries
    numbers = {(x.attribute.name, x.mask): i for i, x in reversed(list(enumerate(entries)))}
    found = np.full((len(entries) + 1, 3), -1, np.int32)
    for i, entry in enumerate(entries):
        attribute, (start, stop) = entry.attribute, next(runs(entry.mask))
        if attribute.graded and not attribute.direction(entry.mask):
            wider = span(0, stop), span(start, attribute.size)
            found[i, 1:] = [numbers.get((attribute.name, x), -1) for x in wider]
    return found
