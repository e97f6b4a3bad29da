"""The default question's tests once more, for rows that hang together."""

from dataclasses import replace

import numpy as np

from fourfold.grammar.attributes import runs, span
from fourfold.miners.rules.bitstrings import bit_strings, tally
from fourfold.miners.rules.drift import Links
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.verifying import known_counts
from fourfold.runtime.arrays import Codes


def beyond_drift(rules: RuleSet, level: float) -> RuleSet:
    """The rules of which each literal, and the whole, passes a log level in spite of drift."""
    if not len(rules) or not rules.table.orders:
        return rules
    test, _ = rules.drift_test()
    strings = bit_strings(rules.table, rules.literals.entries)
    antecedents, succedents, _ = rules.cedents
    passes, rivals = np.ones(len(rules), np.bool_), _rivals(rules)
    for rival in range(3):
        for place in (0, 1):
            literals = antecedents[:, place]
            rows = np.flatnonzero(
                passes & (literals >= 0) & ((rivals[literals, rival] >= 0) | (rival == 0))
            )
            rest = np.column_stack([antecedents[rows, 1 - place], rivals[literals[rows], rival]])
            links = Links.of(literals[rows, None], succedents[rows], given=rest)
            counts = known_counts(tally(strings, links.x, links.y, rest))
            passes[rows] = test.one_sided(links, counts).log_p <= level
    kept = rules.take(passes)
    kept = replace(kept, tested=test.one_sided(Links.of(*kept.cedents), kept.counts))
    kept = kept.take(kept.log_p <= level)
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
