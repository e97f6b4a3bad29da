"""Padding: further literals, or a condition, that do not make a known rule any stronger."""

from collections.abc import Sequence

import numpy as np

from fourfold.grammar.formulas import Boolean
from fourfold.miners.rules.bitstrings import bit_strings, tally
from fourfold.miners.rules.drift import DriftTest, Families, Links
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.verifying import known_counts
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats


class PaddingTest:
    """Tests whether what rules have beyond their cores makes them any stronger."""

    def __init__(self, rules: RuleSet, extra: Sequence[Boolean]) -> None:
        """``extra`` are formulas that can stand in a core beside the rules' own literals."""
        self._rules, self._negative, self._extra = rules, rules.claim.negative, extra
        self._strings = bit_strings(rules.table, rules.literals.entries, extra)
        self.numbers = {formula: len(rules.literals) + i for i, formula in enumerate(extra)}
        self._antecedents = np.hstack([rules.cedents[0], rules.cedents[2]])

    def adds_nothing(
        self, rows: Codes, antecedents: Codes, succedents: Codes
    ) -> tuple[Flags, Floats]:
        """Whether each rule is no stronger than its core, and the confidence that the core gives.

        If the core is all there is to a rule, its antecedent and succedent are independent among
        the rows that satisfy either side of the core, and among those that do not. Fisher's
        one-sided test looks at each of these strata.
        """
        idle, expected = np.ones(len(rows), np.bool_), np.zeros(len(rows))
        own = self._antecedents[rows], self._rules.cedents[1][rows]
        same = [
            _cedent_key(x) == _cedent_key(core)
            for x, core in zip(own, (antecedents, succedents), strict=True)
        ]
        for side, core in enumerate((antecedents, succedents)):
            padded = np.flatnonzero(~same[side])
            x, y = own[0][padded], own[1][padded]
            inside = self._counts(x, y, core[padded])
            idle[padded] &= ~self._is_dependent(Links.of(x, y, given=core[padded]), inside)
            either = self._rules.literals.disjunctive[own[side][padded]].any(axis=1)
            outside = self._counts(x[either], y[either], x[either, :0]) - inside[either]
            log_p = log_fisher_greater(*outside.T).clip(self._rules.log_p[rows[padded[either]]])
            idle[padded[either]] &= ~_passes(log_p)
            if side == 0:
                expected[padded] = (inside[:, 0] + inside[:, 2]) / np.maximum(1, inside.sum(axis=1))
        return idle, expected

    def confidence_for(self, rows: Codes, succedent: Boolean) -> Counts:
        """a and b of each rule's antecedent and condition against another succedent."""
        other = np.full((len(rows), 1), self.numbers[succedent])
        tallies = tally(self._strings, self._antecedents[rows], other, other[:, :0])
        return known_counts(tallies)[:, :2]

    def _is_dependent(self, links: Links, counts: Counts) -> Flags:
        """Whether each link is significant. Default rules have allowed for drift already."""
        rules = self._rules
        if not rules.quantifier or not len(counts) or not rules.table.orders:
            return _passes(log_fisher_greater(*counts.T))
        test, links = DriftTest.of_literals(rules.table, rules.literals, links, self._extra)
        sign = -1 if self._negative else 1
        return _passes(test.log_p(links, oriented(counts, self._negative), sign, Families())[0])

    def _counts(self, antecedents: Codes, succedents: Codes, strata: Codes) -> Counts:
        counts = known_counts(tally(self._strings, antecedents, succedents, strata))
        return oriented(counts, self._negative)


def _cedent_key(cedents: Codes) -> Counts:
    """A number that differs between a cedent and its core."""
    numbers = cedents.astype(np.int64) + 1
    return np.asarray((numbers + (numbers > 0) * 2**32).sum(axis=1))


def _passes(log_p: Floats) -> Flags:
    return log_p <= Family().log_level
