"""A column as the positions of its numbers among the distinct ones."""

from typing import NamedTuple, Self

import numpy as np

from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.tallies import recoded, recurring, tally


class Ranks(NamedTuple):
    """Each row's rank, which is below ``size``, or -1 if it is missing. Some may not occur."""

    codes: Codes
    size: int

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        rows, some = recurring(numbers) or (None, numbers)
        values, codes = np.unique(some, return_inverse=True)
        size = np.count_nonzero(~np.isnan(values))
        codes = codes.astype(np.int16 if size < 2**15 - 1 else np.int32)
        if size < len(values):
            codes[codes == size] = -1
        return cls(codes if rows is None else recoded(rows, codes), int(size))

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
