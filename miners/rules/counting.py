"""Four-fold tables of rules that are given as formulas."""

from functools import cache, reduce
from operator import and_, or_

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Literal, Not, Rule
from fourfold.grammar.quantifiers import DEPENDENCE, FourFold, Missing, Quantifier
from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.miners.rules import verifying
from fourfold.miners.rules.bitstrings import Packer, count_all
from fourfold.runtime.arrays import Bits, Counts, Floats

_CACHED_WORDS = 2**22


@cache
def _terms(quantifier: Quantifier) -> Floats:
    return verifying.encode(quantifier, Missing.DELETE)


class RuleCounter:
    """Counts rules in one table, and remembers the rows of each formula that it has seen."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._pack = Packer(table)
        self._rows: dict[Boolean, tuple[Bits, Bits]] = {}

    def four_fold(self, rule: Rule) -> FourFold:
        """The table of the rows in which nothing is unknown."""
        inside = self.rows(rule.condition)[0] if rule.condition else self._pack.rows
        ys = self.rows(rule.succedent)
        xs = self.rows(rule.antecedent)
        return FourFold(*(count_all(x, y, inside, self._pack.shifts) for x in xs for y in ys))

    def verify(self, rule: Rule, missing: Missing) -> tuple[bool, FourFold]:
        """Whether a rule is true, and the table that decides it."""
        if missing is Missing.DELETE:
            own = self.four_fold(rule)
            return verifying.holds(_terms(rule.quantifier or DEPENDENCE), *own), own
        x, y = self.table.truth(rule.antecedent), self.table.truth(rule.succedent)
        z = self.table.truth(rule.condition) if rule.condition else TRUE
        tally = self.table.count(9 * (TRUE - z) + 3 * x + y, 27)[:18].reshape(1, 2, 3, 3)
        terms = verifying.encode(rule.quantifier or DEPENDENCE, missing, bool(rule.condition))
        true, counts = verifying.verify(terms, missing, tally)
        return bool(true[0]), FourFold(*np.ravel(counts).tolist())

    def weigh(self, strings: Bits) -> Counts:
        """How many rows a bit string holds, or each of several."""
        counts = np.bitwise_count(strings).astype(np.int64)
        return np.asarray(
            (counts << self._pack.shifts if len(self._pack.shifts) else counts).sum(axis=-1)
        )

    def rows(self, formula: Boolean) -> tuple[Bits, Bits]:
        """The rows in which a formula is true, and those in which it is false."""
        rows = self._rows.get(formula)
        if rows is None:
            rows = self._evaluate(formula)
            if (
                isinstance(formula, Literal)
                or len(self._rows) * len(self._pack.rows) < _CACHED_WORDS
            ):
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
