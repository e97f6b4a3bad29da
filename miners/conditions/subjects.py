"""What is counted under each condition, and what is made of the counts.

A subject puts each row in a class, such as a cell of a K×L table. Arrays of counts have a row for
each condition and a column for each class. What follows from them has a column for each of the
subject's variants, such as each change of a setting.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Claim, attributes_of
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Criterion
from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.miners.statistics.exact import TIE
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats

GROUPS = ("first", "second")
_LEAST_GAP = Criterion("gap", None, ">=", Fraction(1, 10))


class ClassCounts(NamedTuple):
    """By class, the rows in which some conditions are true, those where they are false, and all."""

    inside: Counts
    outside: Callable[[], Counts]
    total: Counts

    def of_classes(self, classes: slice) -> Self:
        inside, outside, total = self
        return type(self)(inside[:, classes], lambda: outside()[:, classes], total[classes])


class Subject(ABC):
    names: tuple[str, ...]
    """Its attributes, which no condition may use."""
    classes: Codes
    """Each row's class, or -1 for a row that is not counted."""
    size: int
    """How many classes there are."""
    choices: int = 1
    """How many different formulas its variants have."""
    counted: tuple[str, ...] = ()
    """Those of its ``columns`` that rest on the counts."""
    width: int = 1
    """Roughly how many numbers ``effects`` works out for one condition."""

    least: Any
    """By variant, the smallest effect that the default question reports."""
    share: float = 0.5
    """How much of an effect each literal of a condition must account for."""
    joins_labels: bool = True
    """Whether a literal of the default question may have several labels."""
    stands_alone: bool = False
    """Whether an effect under no condition at all is a finding."""

    @abstractmethod
    def claim(self, variant: int) -> Claim:
        """A variant's formula, without a condition."""

    @abstractmethod
    def effects(self, counts: Counts) -> tuple[Floats, Floats]:
        """For the default question: effects that are 0 by chance, and their variances."""

    @abstractmethod
    def rows(self, counts: Counts) -> Counts:
        """For a quantifier: the rows that each variant rests on. Without any, it is never true."""

    @abstractmethod
    def magnitudes(self, counts: Counts) -> Floats:
        """For a quantifier: the measure by which the true ones are put in order."""

    @abstractmethod
    def meets(self, criterion: Criterion, tally: ClassCounts) -> Flags:
        """Whether a term of a quantifier is true."""

    @abstractmethod
    def columns(self, counts: Counts, variants: Codes) -> dict[str, Any]:
        """What a list says of one variant under each condition."""

    def gaps(self, first: Counts, second: Counts) -> Floats:
        """How far apart two groups of rows are."""
        return np.abs(self.magnitudes(first) - self.magnitudes(second))

    def holds(self, criteria: tuple[Criterion, ...], tally: ClassCounts) -> Flags:
        true = self.rows(tally.inside) > 0
        for criterion in criteria:
            true &= self.meets(criterion, tally)
        return true

    def texts(self, counts: Counts, variants: Codes) -> pl.Series:
        """The formula of one variant under each condition, without that condition."""
        distinct, which = np.unique(variants, return_inverse=True)
        return pl.Series([show(self.claim(x)) for x in distinct.tolist()], dtype=pl.String)[which]

    def tally(self, table: Table, condition: Boolean | None) -> ClassCounts:
        """The counts of one condition."""
        truth = table.truth(condition) if condition else np.full(table.length, TRUE)
        cells = np.where(self.classes < 0, 0, 3 * (self.classes.astype(np.int64) + 1) + truth)
        counts = table.count(cells, 3 * self.size + 3)[3:].reshape(-1, 3).T
        return ClassCounts(counts[[TRUE]], lambda: counts[[FALSE]], counts.sum(axis=0))


class Contrast(Subject):
    """A subject in two groups of rows: the SD form. In odd variants the groups change places."""

    stands_alone = True

    def __init__(self, subject: Subject, groups: tuple[Boolean, Boolean], table: Table) -> None:
        self._subject, self._groups = subject, groups
        self.names = (*subject.names, *attributes_of(*groups))
        first, second = (table.truth(x) == TRUE for x in groups)
        counted = (subject.classes >= 0) & (first | second)
        self.classes = np.where(counted, subject.classes + np.int32(subject.size) * ~first, -1)
        self.size, self.width = 2 * subject.size, 4 * subject.width
        self.choices, self.joins_labels = subject.choices, subject.joins_labels
        self.least = np.repeat(subject.least, 2) if np.ndim(subject.least) else subject.least

    def claim(self, variant: int) -> Claim:
        first, second = self._groups[:: -1 if variant % 2 else 1]
        return replace(self._subject.claim(variant // 2), first=first, second=second)

    def effects(self, counts: Counts) -> tuple[Floats, Floats]:
        """The difference of the two effects, for the group in which the effect is the stronger."""
        (x, x_variance), (y, y_variance) = map(self._subject.effects, self._halves(counts))
        leads = (np.where(u >= np.abs(v), u - v, 0) for u, v in ((x, y), (y, x)))
        return _in_turns(*leads), np.repeat(x_variance + y_variance, 2, axis=1)

    def rows(self, counts: Counts) -> Counts:
        return np.repeat(np.minimum(*map(self._subject.rows, self._halves(counts))), 2, axis=1)

    def magnitudes(self, counts: Counts) -> Floats:
        return np.repeat(self._subject.gaps(*self._halves(counts)), 2, axis=1)

    def holds(self, criteria: tuple[Criterion, ...], tally: ClassCounts) -> Flags:
        """If no term names a group, the order of the groups is arbitrary and only one is listed."""
        has_gap = any(x.name == _LEAST_GAP.name for x in criteria)
        true = super().holds(criteria if has_gap else (*criteria, _LEAST_GAP), tally)
        true[:, 1::2] &= any(scope_of(x, GROUPS)[0] for x in criteria)
        return true

    def meets(self, criterion: Criterion, tally: ClassCounts) -> Flags:
        if criterion.name == _LEAST_GAP.name:
            return compared(self.magnitudes(tally.inside), without_argument(criterion))
        (group, own), size = scope_of(criterion, GROUPS), self._subject.size
        halves = tally.of_classes(slice(size)), tally.of_classes(slice(size, None))
        x, y = (self._subject.meets(own, half) for half in halves)
        even, odd = {"first": (x, y), "second": (y, x), "": (x & y, x & y)}[group]
        return _in_turns(even, odd)

    def columns(self, counts: Counts, variants: Codes) -> dict[str, Any]:
        turned, (x, y) = variants % 2, self._halves(counts)
        first, second = (np.where(turned[:, None], v, u) for u, v in ((x, y), (y, x)))
        names, own = pl.Series(list(map(show, self._groups))), self._subject.columns
        one, other = own(first, variants // 2), own(second, variants // 2)
        counted = {f"other_{x}": y for x, y in other.items() if x in self._subject.counted}
        return {"first": names[turned], "second": names[1 - turned], **one, **counted}

    def _halves(self, counts: Counts) -> tuple[Counts, Counts]:
        return counts[:, : self._subject.size], counts[:, self._subject.size :]


def _in_turns(even: NDArray[Any], odd: NDArray[Any]) -> NDArray[Any]:
    return np.stack([even, odd], axis=-1).reshape(len(even), 2 * even.shape[1])


def scope_of(criterion: Criterion, scopes: tuple[str, str]) -> tuple[str, Criterion]:
    """Which of two a term is about, as in ``after.base``, or "" for both; and the rest of it."""
    scope, _, rest = criterion.name.partition(".")
    return (scope, criterion._replace(name=rest)) if scope in scopes and rest else ("", criterion)


def without_argument(criterion: Criterion) -> Criterion:
    if criterion.argument is not None:
        raise FourfoldError(f"{criterion.name} takes nothing in brackets.")
    return criterion


def compared(values: Any, criterion: Criterion) -> Flags:
    """Whether some values meet a term. NaN never does, and rounding does not break a tie."""
    threshold = float(criterion.threshold)
    lead = values - threshold if criterion.comparison[0] == ">" else threshold - values
    tie = TIE * (abs(threshold) or 1)
    return np.asarray(lead >= -tie if criterion.comparison.endswith("=") else lead > tie)


def ratio(part: Any, whole: Any) -> Floats:
    """A quotient that is NaN for 0 by 0, and infinite for more."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(part / whole)
