"""Attributes: the categories that give a literal its meaning.

A set of categories is an integer mask, with bit i standing for category i.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from math import inf, isclose

from fourfold.grammar.arithmetic import derivation, net_terms
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.formulas import Boolean, Bounds, Literal, Not, Or, join
from fourfold.grammar.moments import is_moment, parse_moment
from fourfold.grammar.printing import MISSING, show_coefficient
from fourfold.grammar.rescaling import on_other_columns
from fourfold.grammar.tokens import number_text
from fourfold.grammar.units import Conversion, conversion

LEVELS = ("low", "medium", "high")


class Scale(Enum):
    """The type of an attribute's categories: whether they have an order, and are numbers."""

    NOMINAL = "nominal"
    NUMBERED = "numbered"
    """Labels such as ``line 1`` and ``line 2``: they sort, but the order may mean nothing."""
    ORDINAL = "ordinal"
    DISCRETE = "discrete"
    """Numbers, each value a category."""
    BINNED = "binned"


def folded(text: str) -> str:
    """A label in Unicode form NFKC, case-folded and with single spaces, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def members(mask: int) -> Iterator[int]:
    """The positions of the categories in a mask, in rising order."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def span(start: int, stop: int) -> int:
    """The mask of the categories from ``start`` up to, but without, ``stop``."""
    return (1 << stop) - (1 << start)


def runs(mask: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of adjacent categories."""
    for start, last in zip(members(mask & ~(mask << 1)), members(mask & ~(mask >> 1)), strict=True):
        yield start, last + 1


@dataclass(frozen=True)
class Attribute:
    """A column, seen as a list of categories of which each row has at most one."""

    name: str
    scale: Scale
    categories: tuple[str, ...]
    cuts: tuple[float, ...] = ()
    label: str = ""
    unit: str = ""
    words: tuple[str, ...] = ()
    """What a sentence calls each category, if not its label."""
    low: int = 0
    """How many of the first categories are low, if not a third."""
    high: int = 0
    is_time: bool = False
    """Whether its cuts, or its categories, are moments."""
    formula: str = ""
    """For a derived attribute, its arithmetic. That is also its name, unless a study gives one."""
    gap_of: str = ""
    """The column of which its two categories only say whether a cell is there, or missing."""
    is_ahead: bool = False
    """Whether it tells of what follows a row. It is then an outcome, and never offered as a
    cause."""
    missing: tuple[str, ...] = ()
    """The further codes that were read as missing."""
    aliases: tuple[str, ...] = ()
    """The tags that it answers to, if it was renamed after their class."""

    @property
    def gap(self) -> "Attribute":
        """The attribute that says whether this one is missing."""
        name = f"{self.name}({MISSING})"
        return Attribute(name, Scale.ORDINAL, ("there", MISSING), gap_of=self.name)

    @cached_property
    def size(self) -> int:
        return len(self.categories)

    @cached_property
    def everything(self) -> int:
        """The mask of all categories."""
        return span(0, self.size)

    @property
    def ordered(self) -> bool:
        return self.scale is not Scale.NOMINAL

    @property
    def graded(self) -> bool:
        """Whether fourfold looks for trends along the categories without being asked."""
        return self.scale not in (Scale.NOMINAL, Scale.NUMBERED)

    @property
    def numeric(self) -> bool:
        return self.scale in (Scale.DISCRETE, Scale.BINNED)

    def require_order(self) -> None:
        if not self.ordered:
            example = ", ".join(f'"{label}"' for label in self.categories[:3])
            raise FourfoldError(
                f"the categories of {self.name!r} have no known order. Give one in its settings: "
                f"order = [{example}{', …' * (self.size > 3)}]."
            )

    def require_numbers(self) -> None:
        if not self.numeric:
            raise FourfoldError(f"{self.name!r} holds no numbers to calculate with.")

    def conversion_from(self, unit: str) -> Conversion:
        """From a unit to this attribute's own. If either is not stated, they count as the same."""
        if not (unit and self.unit):
            return Conversion()
        if (found := conversion(unit, self.unit)) is None:
            raise FourfoldError(
                f"{self.name!r} is in {self.unit}, and {unit!r} cannot be converted to that."
            )
        if found.offset and (expression := derivation(self.formula)):
            own = on_other_columns(expression, lambda x: (x, found))[1]
            # A difference has no offset, also where its terms were in different units.
            is_kept = isclose(own.factor, found.factor) and net_terms(expression)
            return (
                own if is_kept else Conversion(found.factor, found.offset * net_terms(expression))
            )
        return found

    def level(self, name: str) -> int:
        """The mask of the low, medium or high categories: by default about a third each."""
        self.require_order()
        third = -(-self.size // 3) if self.size > 1 else 0
        low = self.low or min(third, self.size - self.high)
        start = self.size - (self.high or min(third, self.size - low))
        return (span(0, low), span(low, start), span(start, self.size))[LEVELS.index(name)]

    def direction(self, mask: int) -> int:
        """-1 for a left cut, 1 for a right cut, and 0 for any other set of categories."""
        if not (self.ordered or self.size == 2) or mask in (0, self.everything):
            return 0
        rest = self.everything ^ mask
        return -1 if mask & (mask + 1) == 0 else 1 if rest & (rest + 1) == 0 else 0

    def literal(self, mask: int) -> Boolean:
        """The formula for some categories. Adjacent bins become one interval."""
        if self.gap_of:
            return Literal(self.gap_of, ()) if mask == 0b10 else Not(Literal(self.gap_of, ()))
        if self.scale is not Scale.BINNED:
            return Literal(self.name, tuple(self.categories[i] for i in members(mask)))
        edges = (-inf, *self.cuts, inf)
        bins = (Bounds(edges[i], edges[j], is_time=self.is_time) for i, j in runs(mask))
        return join(Or, (Literal(self.name, x) for x in bins))

    def mask(self, coefficient: tuple[str, ...] | Bounds) -> int | None:
        """The mask of a bound coefficient, or None if it is no set of whole categories."""
        if not coefficient:
            return None
        if not isinstance(coefficient, Bounds):
            return sum(1 << self._index[label] for label in set(coefficient))
        if self.scale is Scale.DISCRETE:
            return sum(1 << i for i, x in enumerate(self.categories) if float(x) in coefficient)
        edges = (-inf, *self.cuts, inf)
        ends = (coefficient.lower, coefficient.upper)
        if coefficient != Bounds(*ends, is_time=self.is_time) or not set(ends) <= set(edges):
            return None
        return span(*map(edges.index, ends))

    def bind(self, coefficient: tuple[str, ...] | Bounds) -> Boolean:
        """The literal in this attribute's own spelling, with levels replaced by their meaning."""
        if isinstance(coefficient, Bounds):
            if coefficient.is_time != self.is_time:
                own = "times, such as (> 2024-03-01)" if self.is_time else "no times"
                raise FourfoldError(f"{self.name!r} holds {own}.")
            if self.numeric:
                return Literal(self.name, self._in_own_unit(coefficient))
            if self.is_time:
                return self.literal(self._mask_of_period(coefficient))
            return self.literal(self._mask_of_bounds_label(coefficient))
        mask, points = 0, []
        for label in coefficient or (MISSING,):
            number = self._value(label)
            if not coefficient or (folded(label) == MISSING and not self.knows(label)):
                points.append(Literal(self.name, ()))
            elif self.scale is Scale.BINNED and number is not None:
                points.append(Literal(self.name, Bounds(number, number, True, True, self.is_time)))
            else:
                mask |= self._mask_of_label(label, number)
        if self.scale is Scale.BINNED and mask == self.everything:
            raise FourfoldError(f"every row has one of these values of {self.name!r}.")
        return join(Or, [*([self.literal(mask)] if mask else []), *points])

    def knows(self, label: str) -> bool:
        """Whether a label names one of the categories, or is a number that could be a value."""
        is_value = self.scale is Scale.BINNED and self._value(label) is not None
        return is_value or label in self._index or folded(label) in self._index

    @cached_property
    def _index(self) -> dict[str, int]:
        """The position of each category, under every name that it has."""
        index = {
            folded(x): i for names in (self.words, self.categories) for i, x in enumerate(names)
        }
        return index | {label: i for i, label in enumerate(self.categories)}

    def _in_own_unit(self, bounds: Bounds) -> Bounds:
        if not bounds.unit:
            return bounds
        lower, upper = self.conversion_from(bounds.unit)([bounds.lower, bounds.upper]).tolist()
        return replace(bounds, lower=lower, upper=upper, unit="")

    def _value(self, label: str) -> float | None:
        if self.is_time:
            return parse_moment(label) if is_moment(label) else None
        return _parse_number(label)

    def _mask_of_period(self, period: Bounds) -> int:
        if mask := sum(1 << i for i, x in enumerate(self.categories) if parse_moment(x) in period):
            return mask
        raise FourfoldError(f"no date of {self.name!r} is {show_coefficient(period)}.")

    def _mask_of_label(self, label: str, number: float | None) -> int:
        for key in (label, folded(label), "" if number is None else number_text(number)):
            if key in self._index:
                return 1 << self._index[key]
        if self.ordered and folded(label) in LEVELS:
            if mask := self.level(folded(label)):
                return mask
            raise FourfoldError(f"{self.name!r} has too few categories for the level {label}.")
        if self.scale is Scale.BINNED:
            raise FourfoldError(
                f"{self.name!r} holds numbers, so {label!r} is none of its categories. "
                "Write bounds, such as (> 50, <= 60), or low, medium or high."
            )
        raise unknown(f"category of {self.name!r}:", label, self.categories)

    def _mask_of_bounds_label(self, bounds: Bounds) -> int:
        """The mask of a label such as ``<18``, which parses as bounds if it has no quotes."""
        text = show_coefficient(bounds).replace(" ", "")
        for i, label in enumerate(self.categories):
            if label.replace(" ", "") == text:
                return 1 << i
        raise FourfoldError(f"{self.name!r} does not hold numbers. List its categories instead.")


def _parse_number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text) else None
