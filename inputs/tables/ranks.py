"""A column as the positions of its numbers among the distinct ones."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.tallies import tally

_MANY = 10**5


class Ranks(NamedTuple):
    """Each row's rank, which is below ``size``, or -1 if it is missing. Some may not occur."""

    codes: Codes
    size: int

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        values = np.unique(numbers) if len(numbers) >= _MANY else numbers
        if 20 * len(values) > len(numbers):
            values, codes = np.unique(numbers, return_inverse=True)
        else:  # Where numbers recur, looking each one up beats sorting the rows.
            positions = np.arange(len(values), dtype=np.int32)
            codes = pl.Series(numbers).replace_strict(values, positions).to_numpy()
        size = np.count_nonzero(~np.isnan(values))
        codes = codes.astype(np.int16 if size < 2**15 - 1 else np.int32)
        if size < len(values):
            codes[codes == size] = -1
        return cls(codes, int(size))

    def within(self, rows: Flags) -> Self:
        """The same with all other rows missing."""
        return self if rows.all() else self._replace(codes=(self.codes + 1) * rows - 1)

    def counts(self, weights: Codes | None = None) -> Counts:
        """How many rows have each rank."""
        return tally(self.codes, self.size, weights)

    def shares(self) -> Floats:
        """Midranks, from 0 to 1. Ties share their mean rank, and a missing one is NaN."""
        counts = self.counts()
        return np.append((np.cumsum(counts) - counts / 2) / max(1, counts.sum()), np.nan)[
            self.codes
        ]
