"""Four-fold tables of rules that are given as formulas."""

import numpy as np

from fourfold.grammar.formulas import Boolean, Rule
from fourfold.grammar.quantifiers import DEPENDENCE, FourFold, Missing
from fourfold.miners.arrays import Bits
from fourfold.miners.data.table import FALSE, TRUE, Table
from fourfold.miners.rules import verifying
from fourfold.miners.rules.bitstrings import Packer, count_all


class Counter:
    """Counts rules in one table, and remembers the rows of each formula that it has seen."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._pack = Packer(table)
        self._rows: dict[Boolean, tuple[Bits, Bits]] = {}

    def four_fold(self, rule: Rule) -> FourFold:
        """The table of the rows in which nothing is unknown."""
        inside = self._true_and_false(rule.condition)[0] if rule.condition else self._pack.rows
        ys = self._true_and_false(rule.succedent)
        xs = self._true_and_false(rule.antecedent)
        return FourFold(*(count_all(x, y, inside, self._pack.shifts) for x in xs for y in ys))

    def verify(self, rule: Rule, missing: Missing) -> tuple[bool, FourFold]:
        """Whether a rule is true, and the table that decides it."""
        x, y = self.table.truth(rule.antecedent), self.table.truth(rule.succedent)
        z = self.table.truth(rule.condition) if rule.condition else TRUE
        tally = self.table.count(9 * (TRUE - z) + 3 * x + y, 27)[:18].reshape(1, 2, 3, 3)
        terms = verifying.encode(rule.quantifier or DEPENDENCE, missing, bool(rule.condition))
        true, counts = verifying.verify(terms, missing, tally)
        return bool(true[0]), FourFold(*np.ravel(counts).tolist())

    def _true_and_false(self, formula: Boolean) -> tuple[Bits, Bits]:
        rows = self._rows.get(formula)
        if rows is None:
            truth = self.table.truth(formula)
            rows = self._rows[formula] = self._pack(truth == TRUE), self._pack(truth == FALSE)
        return rows
