"""A column as the positions of its numbers among the distinct ones."""

from typing import NamedTuple, Self

import numpy as np

from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.tallies import ranked, tally


class Ranks(NamedTuple):
    """Each row's rank, which is below ``size``, or -1 if it is missing. Some may not occur."""

    codes: Codes
    size: int

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        values, codes = ranked(numbers)
        return cls(codes, len(values))

    def within(self, rows: Flags) -> Self:
        """The same with all other rows missing."""
        return self if rows.all() else self._replace(codes=(self.codes + 1) * rows - 1)

    def counts(self, weights: Codes | None = None) -> Counts:
        """How many rows have each rank."""
        return tally(self.codes, self.size, weights)

    def midranks(self) -> Floats:
        """The midrank of each code, from 0 to 1. The last, for a missing value, is NaN."""
        counts = self.counts()
        return np.append((np.cumsum(counts) - counts / 2) / max(1, counts.sum()), np.nan)

    def shares(self, rows: Codes | slice = slice(None)) -> Floats:
        """Some rows' midranks among all."""
        return self.midranks()[self.codes[rows]]
