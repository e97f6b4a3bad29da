"""Four-fold tables of rules that are given as formulas."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import and_, or_

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Literal, Not, Rule
from fourfold.grammar.quantifiers import DEPENDENCE, FourFold, Missing, Quantifier
from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.miners.rules import verifying
from fourfold.miners.rules.bitstrings import BitPacker, BitStrings, count_all, tally
from fourfold.runtime.arrays import Bits, Codes, Counts, Flags
from fourfold.runtime.sizes import KEPT_BYTES, blocks


class RuleCounter:
    """Counts rules in one table, and remembers the rows of each formula that it has seen."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._pack = BitPacker(table)
        self._rows: dict[Boolean, tuple[Bits, Bits]] = {}

    @cached_property
    def running(self) -> "RuleCounter":
        """The counter of the same table without the rows in which the plant stands still."""
        return self if self.table.running is self.table else RuleCounter(self.table.running)

    def four_fold(self, rule: Rule) -> FourFold:
        """The table of the rows in which nothing is unknown."""
        inside = self.rows(rule.condition)[0] if rule.condition else self._pack.rows
        ys = self.rows(rule.succedent)
        xs = self.rows(rule.antecedent)
        return FourFold(*(count_all(x, y, inside, self._pack.shifts) for x in xs for y in ys))

    def verify(self, rule: Rule, missing: Missing) -> tuple[bool, FourFold]:
        """Whether a rule is true, and the table that decides it."""
        cedents = [rule.antecedent, rule.succedent, *filter(None, [rule.condition])]
        places = np.array([[0, 1, 2 if rule.condition else -1]])
        true, counts = self.verify_all(cedents, places, rule.quantifier or DEPENDENCE, missing)
        return bool(true[0]), FourFold(*counts[0].tolist())

    def verify_all(
        self, cedents: Sequence[Boolean], rules: Codes, quantifier: Quantifier, missing: Missing
    ) -> tuple[Flags, Counts]:
        """``verify`` for many rules at once.

        A rule is a row of three positions in ``cedents``: those of its antecedent, its succedent
        and its condition, or -1 for no condition.
        """
        tallies = np.zeros((len(rules), 2, 3, 3), np.int64)
        for some in blocks(len(rules), len(self._pack.rows)):
            block = rules[some]
            used = np.unique(block[block >= 0])
            own = np.where(block < 0, -1, np.searchsorted(used, block))
            strings = self._strings([cedents[i] for i in used.tolist()])
            tallies[some] = tally(strings, own[:, :1], own[:, 1:2], own[:, 2:])
        terms = verifying.encode(quantifier, missing, bool((rules[:, 2] >= 0).any()))
        return verifying.verify(terms, missing, tallies)

    def tables(self, formulas: Sequence[Boolean], x: Codes, y: Codes, within: Codes) -> Counts:
        """The four-fold table of each x against y. All three are rows of formulas, joined by ∧."""
        return verifying.known_counts(tally(self._strings(formulas), x, y, within))

    def _strings(self, formulas: Sequence[Boolean]) -> BitStrings:
        """Whole formulas in the place of a search's literals."""
        bits = np.array(list(map(self.rows, formulas)))
        bits[:, 1] ^= self._pack.rows
        return BitStrings(
            bits,
            np.full(len(bits), -1, np.int32),
            np.zeros(len(bits), np.bool_),
            np.asarray((bits[:, 0] != bits[:, 1]).any(axis=1)),
            self._pack.rows,
            self._pack.shifts,
        )

    def weigh(self, strings: Bits) -> Counts:
        """The weighted number of rows in a bit string, or in each of several."""
        counts = np.bitwise_count(strings).astype(np.int64)
        return np.asarray(
            (counts << self._pack.shifts if len(self._pack.shifts) else counts).sum(axis=-1)
        )

    def rows(self, formula: Boolean) -> tuple[Bits, Bits]:
        """The rows in which a formula is true, and those in which it is false."""
        rows = self._rows.get(formula)
        if rows is None:
            rows = self._evaluate(formula)
            if isinstance(formula, Literal) or 2 * len(self._rows) * rows[0].nbytes < KEPT_BYTES:
                self._rows[formula] = rows
        return rows

    def _evaluate(self, formula: Boolean) -> tuple[Bits, Bits]:
        if isinstance(formula, Literal):
            truth = self.table.truth(formula)
            return self._pack(truth == TRUE), self._pack(truth == FALSE)
        if isinstance(formula, Not):
            return self.rows(formula.operand)[::-1]
        true, false = zip(*map(self.rows, formula.operands), strict=True)
        if isinstance(formula, And):
            return reduce(and_, true), reduce(or_, false)
        return reduce(or_, true), reduce(and_, false)
