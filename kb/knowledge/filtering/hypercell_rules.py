"""Patterns as rules: one condition is the succedent, and 4ft-Filter labels them like any other."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Check, Explanation
from fourfold.grammar.quantifiers import DEPENDENCE, Kind, Missing, Quantifier, QuantifierTerm
from fourfold.grammar.sentences import explained_by
from fourfold.inputs.tables.rebinning import rebinned
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering import filter
from fourfold.miners.hypercells.cells import Hypercells
from fourfold.miners.hypercells.residuals import weight_of_evidence
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes, Floats

RARER = Quantifier((QuantifierTerm(Kind.BELOW_AVERAGE, Fraction(0)),))
"""What the rule of a negative pattern claims."""


class HypercellRules:
    """The rules that some patterns give. ``pattern`` has the position of each rule's pattern."""

    def __init__(
        self, cells: Hypercells, checks: Sequence[Check], pattern: Codes, rules: RuleSet
    ) -> None:
        self._cells, self._checks, self.pattern, self.rules = cells, checks, pattern, rules

    @classmethod
    def of(cls, cells: Hypercells, table: Table, checks: Sequence[Check]) -> "HypercellRules":
        """Every rule: each condition of each pattern is the succedent of one."""
        assert cells.literals is not None
        table, literals = rebinned(table, cells.literals.schema), cells.literals
        pattern, place = np.nonzero(cells.cells >= 0)
        whole = cells.cells[pattern]
        chosen = np.arange(whole.shape[1]) == place[:, None]
        antecedents = whole[~chosen].reshape(len(whole), whole.shape[1] - 1)
        cedents = (antecedents, whole[chosen][:, None], whole[:, :0])
        blank = np.zeros((len(whole), 4), np.int64)
        rules = RuleSet(
            table, literals, cedents, blank, DEPENDENCE, Missing.DELETE, cells.candidates
        )
        rules = replace(rules.recount(table)[1], stand_ins=cells.stand_ins)
        return cls(cells, checks, pattern, rules)

    def principal(self, target: str | None) -> "HypercellRules":
        """One rule for each pattern: that for the target, or else the one with most weight."""
        merit = (self.weights * np.sign(self._cells.residual[self.pattern])).round(9)
        if target:
            literals = self.rules.literals
            about = literals.attribute[self.rules.cedents[1][:, 0]]
            merit = 1.0 * (about == literals.schema.positions[target])
        order = np.lexsort((-merit, self.pattern))
        rows = order[np.unique(self.pattern[order], return_index=True)[1]]
        return HypercellRules(self._cells, self._checks, self.pattern[rows], self.rules.take(rows))

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(weight_of_evidence(*self.rules.counts.T))

    @cached_property
    def explanations(self) -> list[Explanation]:
        found: dict[int, Explanation] = {}
        excess = self._cells.residual[self.pattern] > 0
        for rows, claim in ((excess, DEPENDENCE), (~excess, RARER)):
            labels = filter.label_rules(
                replace(self.rules.take(rows), quantifier=claim), self._checks
            )
            found |= {row: labels[i] for i, row in enumerate(np.flatnonzero(rows).tolist())}
        return [found[row] for row in range(len(found))]

    def frame(self) -> pl.DataFrame:
        counts, cells = self.rules.counts, self._cells
        items = {x: explained_by(x) for x in set(self.explanations)}
        return (
            self.rules.texts()
            .drop("condition")
            .with_columns(
                **dict(zip("abcd", counts.T, strict=True)),
                support=(cells.observed / cells.rows)[self.pattern],
                confidence=pl.Series(measure("confidence", counts)).fill_nan(None),
                weight_of_evidence=self.weights,
                status=pl.Series([x.step.status.value for x in self.explanations], dtype=pl.String),
                explained_by=pl.Series([items[x] for x in self.explanations], dtype=pl.String),
            )
        )
