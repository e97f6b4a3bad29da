"""The default question's tests once more, for rows that hang together."""

from dataclasses import replace

import numpy as np

from fourfold.grammar.attributes import runs, span
from fourfold.miners.rules.bitstrings import bit_strings, tally
from fourfold.miners.rules.drift import DriftTest, Links
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.verifying import known_counts
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes


def beyond_drift(rules: RuleSet, family: Family) -> RuleSet:
    """The rules of which each literal, and the whole, passes in spite of drift."""
    if not len(rules) or not rules.table.orders:
        return replace(rules, tested=rules.evidence)
    own, (antecedents, succedents, all_rivals) = rules.literals.only(
        *rules.cedents[:2], _rivals(rules)[rules.cedents[0]]
    )
    test = DriftTest(rules.table, [x.formula for x in own.entries])
    strings, passes = bit_strings(rules.table, own.entries), np.ones(len(rules), np.bool_)
    for rival in range(3):
        for place in (0, 1):
            literals, rivals = antecedents[:, place], all_rivals[:, place, rival]
            rows = np.flatnonzero(passes & (literals >= 0) & ((rivals >= 0) | (rival == 0)))
            rest = np.column_stack([antecedents[rows, 1 - place], rivals[rows]])
            links = Links.of(literals[rows, None], succedents[rows], given=rest)
            counts = known_counts(tally(strings, links.x, links.y, rest))
            passes[rows] = test.log_p(links, counts, family=family) <= family.log_level
    kept, links = rules.take(passes), Links.of(antecedents[passes], succedents[passes])
    kept = replace(kept, tested=test.one_sided(links, kept.counts, family=family))
    kept = kept.take(kept.log_p <= family.log_level)
    return replace(kept, drifting=len(rules) - len(kept))


def _rivals(rules: RuleSet) -> Codes:
    """For each literal -1, and for an inner interval also the two that join it with a flank."""
    entries = rules.literals.entries
    numbers = {(x.attribute.name, x.mask): i for i, x in reversed(list(enumerate(entries)))}
    found = np.full((len(entries) + 1, 3), -1, np.int32)
    for i, entry in enumerate(entries):
        attribute, (start, stop) = entry.attribute, next(runs(entry.mask))
        if attribute.graded and not attribute.direction(entry.mask):
            wider = span(0, stop), span(start, attribute.size)
            found[i, 1:] = [numbers.get((attribute.name, x), -1) for x in wider]
    return found
