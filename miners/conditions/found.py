"""What a search for conditions finds."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from fourfold.grammar.schema import Schema
from fourfold.miners.conditions.subjects import Subject
from fourfold.runtime.arrays import Codes, Counts, Floats


class Found(NamedTuple):
    conditions: Codes
    """Rows of literals' numbers, with -1 for none."""
    frame: pl.DataFrame
    """The subject's columns, ``_claim``, which is its formula, and ``_strength``."""
    candidates: int = 0

    @classmethod
    def of(
        cls,
        subject: Subject,
        conditions: Codes,
        counts: Counts,
        variants: Codes,
        strengths: Floats,
        **further: Any,
    ) -> Self:
        own = {"_claim": subject.texts(counts, variants), "_strength": strengths, **further}
        frame = pl.DataFrame(subject.columns(counts, variants) | own, nan_to_null=True)
        return cls(conditions, frame)

    @classmethod
    def nothing(cls, subject: Subject) -> Self:
        none = np.zeros((0, subject.size), np.int64)
        return cls.of(subject, none[:, :0], none, none[:, 0], np.zeros(0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        frame = pl.concat([x.frame for x in parts], how="diagonal_relaxed")
        return cls(stacked([x.conditions for x in parts]), frame, sum(x.candidates for x in parts))


def stacked(conditions: Sequence[Codes]) -> Codes:
    """Conditions of several lengths in one matrix."""
    shape = sum(map(len, conditions)), max(1, *(x.shape[1] for x in conditions))
    found, start = np.full(shape, -1, np.int32), 0
    for own in conditions:
        found[start : start + len(own), : own.shape[1]] = own
        start += len(own)
    return found


def is_apart(names: Iterable[str], others: Iterable[str], schema: Schema) -> bool:
    """Whether two sets of attributes share no column, even by way of arithmetic."""
    one, other = ({y for x in own for y in schema.columns_behind(x)} for own in (names, others))
    return one.isdisjoint(other)
