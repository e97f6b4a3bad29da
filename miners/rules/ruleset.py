"""Rules in arrays. Formulas and text are built only when they are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Rule
from fourfold.grammar.quantifiers import DEPENDENCE, FourFold, Missing, Quantifier
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules import verifying
from fourfold.miners.rules.bitstrings import bit_strings, tally
from fourfold.miners.rules.drift import DriftTest, Families, Links, RuleEvidence
from fourfold.miners.rules.literals import Literals
from fourfold.miners.rules.measures import measure
from fourfold.miners.screen.sets import Coverage, not_tried
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats

MAX_RULES = 2_000_000
"""So many take about 2 GB once they are listed with their texts and marks."""

Cedents = tuple[Codes, Codes, Codes]
"""Antecedents, succedents and conditions, with a row for each rule."""
StandIns = Mapping[str, tuple[str, int]]
"""For each skipped near-copy, its representative, and the sign of their correlation."""


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules on one table: their cedents as rows of literal numbers, and their four-fold tables."""

    table: Table
    literals: Literals
    cedents: Cedents
    counts: Counts
    quantifier: Quantifier | None
    """None for the default question."""
    missing: Missing
    candidates: int
    drifting: int = 0
    """How many more the default question would give if the rows were independent."""
    tested: RuleEvidence | None = None
    """The ``evidence``, if the search has worked that out already."""
    coverage: Coverage | None = None
    """None if every candidate was tried."""
    stand_ins: StandIns = field(default_factory=dict)
    links: int = 0
    """How many links between attributes the candidates rest on, if those have been counted."""

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def claim(self) -> Quantifier:
        """The quantifier that each rule asserts: the question's, or else positive dependence."""
        return self.quantifier or DEPENDENCE

    @property
    def families(self) -> Families:
        links = min(self.candidates, self.links or self.candidates)
        return Families(Family(self.candidates), Family(links))

    @property
    def not_tried(self) -> str:
        """In words, which of the question's rules the search has left out."""
        return not_tried(len(self.stand_ins), self.coverage)

    def take(self, rows: Codes | Flags) -> Self:
        x, y, z = (cedents[rows] for cedents in self.cedents)
        tested = self.tested and RuleEvidence(*(own[rows] for own in self.tested))
        return replace(self, cedents=(x, y, z), counts=self.counts[rows], tested=tested)

    def compact(self) -> Self:
        """The same rules without the literals that none of them has."""
        literals, (x, y, z) = self.literals.only(*self.cedents)
        return replace(self, literals=literals, cedents=(x, y, z))

    def best(self, count: int, by: str) -> Self:
        return self.take(np.lexsort((-self.counts[:, 0], -measure(by, self.counts)))[:count])

    def rule(self, i: int) -> Rule:
        x, y, z = (self.literals.cedent(cedents[i].tolist()) for cedents in self.cedents)
        assert x
        assert y
        return Rule(x, y, z)

    def four_fold(self, i: int) -> FourFold:
        return FourFold(*self.counts[i].tolist())

    def texts(self) -> pl.DataFrame:
        x, y, z = map(self.literals.texts, self.cedents)
        return pl.DataFrame({"antecedent": x, "succedent": y, "condition": z})

    @cached_property
    def lengths(self) -> Codes:
        """The number of literals in each rule."""
        lengths: Codes = np.count_nonzero(np.hstack(self.cedents) >= 0, axis=1)
        return lengths

    def drift_test(self) -> tuple[DriftTest, Links]:
        literals, cedents = self.literals.only(*self.cedents)
        return DriftTest.of_literals(self.table, literals, Links.of(*cedents))

    @cached_property
    def evidence(self) -> RuleEvidence:
        """Fisher's one-sided test in the quantifier's direction, allowing for drift."""
        if self.tested:
            return self.tested
        empty = DriftTest(self.table, []), Links.of(*self.cedents)
        test, links = self.drift_test() if self.table.orders else empty
        return test.one_sided(links, self.counts, -1 if self.claim.negative else 1, self.families)

    @property
    def log_p(self) -> Floats:
        return self.evidence.log_p

    @property
    def significant(self) -> Flags:
        """Whether each p-value survives Bonferroni's correction for the number of candidates."""
        return self.evidence.log_p_adjusted <= Family().log_level

    def recount(self, table: Table) -> tuple[Flags, Self]:
        """Whether each rule holds in a table with the same attributes, and its counts there."""
        terms = verifying.encode(self.claim, self.missing, self.cedents[2].shape[1] > 0)
        true, counts = verifying.verify(terms, self.missing, self._tallies(table))
        return true, replace(self, table=table, counts=counts, tested=None)

    def counted(self) -> Self:
        """The rules with their counts. Mostly that needs no quantifier, nor its kernel."""
        if self.missing is not Missing.DELETE:
            return self.recount(self.table)[1]
        counts = verifying.known_counts(self._tallies(self.table))
        return replace(self, counts=np.ascontiguousarray(counts, np.int64))

    def _tallies(self, table: Table) -> Counts:
        literals, cedents = self.literals.only(*self.cedents)
        return tally(bit_strings(table, literals.entries), *cedents)
