"""The rows that have an outcome, in the order of time, and samples of them."""

from collections.abc import Callable

import numpy as np

from fourfold.grammar.conventions import FEWEST, ROWS_PER_PARAMETER
from fourfold.grammar.formulas import Boolean
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.drivers.model import Source
from fourfold.miners.drivers.terms import Sample, stretches
from fourfold.miners.statistics.folds import sequence_of
from fourfold.miners.statistics.samples import fences
from fourfold.runtime.arrays import Codes

RARE_SHARE = 1 / 16
"""The least share of a sample for the rarer label, since that label's rows set the precision."""


class OutcomeRows:
    def __init__(self, table: Table, side: str | Boolean) -> None:
        """A ``side`` is an attribute with numbers, or a formula."""
        outcome, weights, sequence = (
            Source(side).values(table),
            table.row_weights,
            sequence_of(table),
        )
        rows = np.arange(table.length)
        if sequence is not None:  # Those without a time come last.
            is_left = np.ones(table.length, np.bool_)
            is_left[sequence] = False
            rows = np.concatenate([sequence, rows[is_left]])
        self.table, self.is_label, self.in_time = (
            table,
            not isinstance(side, str),
            sequence is not None,
        )
        self._rows = rows = rows[(~np.isnan(outcome) & (weights > 0))[rows]]
        self._outcome, self._weights = outcome[rows], weights[rows]
        size = float(self._weights.sum())
        self.mean = float(self._weights @ self._outcome / max(1, size))
        self.deviation = float(
            np.sqrt(self._weights @ (self._outcome - self.mean) ** 2 / max(1, size))
        )
        self.fewest_rows = round(size * min(self.mean, 1 - self.mean) if self.is_label else size)
        """For a label, those of its rarer side."""
        is_enough = size >= ROWS_PER_PARAMETER and self.fewest_rows >= FEWEST
        self.can_be_fitted = is_enough and bool(np.ptp(self._outcome))

    def __len__(self) -> int:
        return len(self._rows)

    def sample(
        self, size: int, is_weighted: bool, choose: Callable[[int, int], Codes] = stretches
    ) -> Sample:
        """A sample in which a rare label is oversampled, as in a case-control study.

        That biases only the intercept of the log odds. If it ``is_weighted``, weights undo that.
        """
        places, factors = choose(len(self), size), np.ones(1)
        if len(self) > size and self.is_label:
            is_rare = self._outcome == (self.mean < 0.5)
            if is_rare[places].sum() < RARE_SHARE * size:
                rare, common = np.flatnonzero(is_rare), places[~is_rare[places]]
                kept = rare[evenly(len(rare), int(RARE_SHARE * size))]
                places = np.union1d(kept, common)
                ratio = (len(self) - len(rare)) / len(common) * len(kept) / len(rare)
                factors = np.where(is_rare[places], 1, ratio if is_weighted else 1)
        outcome = self._outcome[places].clip(*fences(self._outcome[evenly(len(self))]))
        return Sample(self.table, self._rows[places], outcome, factors * self._weights[places])
