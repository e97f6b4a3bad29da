"""4ft-quantifiers: conjunctions of conditions on a four-fold table."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError

ALPHA = 0.05
"""The conventional level of significance, for every test whose level the user does not set."""

_EXACT_UP_TO = 10**12
"""Kernels hold a threshold's numerator and denominator as floats, in which they must be exact."""


class FourFold(NamedTuple):
    """A four-fold table: rows with antecedent and succedent, the first, the second, neither."""

    a: int
    b: int
    c: int
    d: int

    @property
    def can_compare(self) -> bool:
        """Whether some rows meet the antecedent, some do not, and some lack the succedent."""
        return min(self.a + self.b, self.c + self.d, self.b + self.d) > 0

    def oriented(self, negative: bool) -> "FourFold":
        """The table of ¬ψ for a rule that says ψ is rare, so that a always counts for the rule."""
        return FourFold(self.b, self.a, self.d, self.c) if negative else self


class Missing(Enum):
    """How rows with an unknown antecedent, succedent or condition enter a four-fold table."""

    DELETE = "delete"
    SECURED = "secured"
    OPTIMISTIC = "optimistic"


class Kind(IntEnum):
    """The kinds of term in a quantifier. Each is written as its name in lower case."""

    BASE = 0
    SUPPORT = 1
    CONFIDENCE = 2
    DOUBLE_IMPLICATION = 3
    EQUIVALENCE = 4
    ABOVE_AVERAGE = 5
    LIFT = 6
    BELOW_AVERAGE = 7
    ODDS_RATIO = 8
    CHI_SQUARE = 9
    FISHER = 10
    LOWER_CRITICAL = 11
    DOUBLE_LOWER_CRITICAL = 12
    EQUIVALENCE_LOWER_CRITICAL = 13
    UPPER_CRITICAL = 14
    DOUBLE_UPPER_CRITICAL = 15
    EQUIVALENCE_UPPER_CRITICAL = 16

    @property
    def spelling(self) -> str:
        return self.name.lower()

    @property
    def is_test(self) -> bool:
        """Whether the threshold is a level of significance."""
        return self >= Kind.CHI_SQUARE

    @property
    def is_critical(self) -> bool:
        """Whether this is a binomial test, which takes a probability in brackets."""
        return self >= Kind.LOWER_CRITICAL

    @property
    def comparison(self) -> str:
        return ">" if self >= Kind.UPPER_CRITICAL else "<=" if self.is_test else ">="


_UNBOUNDED = {Kind.BASE, Kind.ABOVE_AVERAGE, Kind.LIFT, Kind.ODDS_RATIO}


def decimal_text(number: Fraction) -> str:
    """A fraction as the decimal in which a user would write it."""
    value = (Decimal(number.numerator) / number.denominator).normalize()
    return f"{value:f}" if value.adjusted() > -7 else f"{value:e}"


def require_share(name: str, value: Fraction) -> None:
    """Refuse a share outside 0 to 1, and say how a percentage is written."""
    if 0 <= value <= 1:
        return
    text = decimal_text(value)
    hint = f" Write {decimal_text(value / 100)} or {text}%." if 1 < value <= 100 else ""
    raise FourfoldError(f"{name} lies between 0 and 1, so it cannot be {text}.{hint}")


@dataclass(frozen=True, slots=True)
class QuantifierTerm:
    """One condition, such as ``confidence >= 0.9`` or ``lower_critical(0.9) <= 0.05``."""

    kind: Kind
    threshold: Fraction
    probability: Fraction | None = None

    def __post_init__(self) -> None:
        name, threshold = self.kind.spelling, self.threshold
        if self.kind.is_critical != (self.probability is not None):
            form = f"{name}(0.9)" if self.kind.is_critical else name
            raise FourfoldError(f"write this term as {form} {self.kind.comparison} …")
        if self.probability is not None:
            require_share(f"the probability of {name}", self.probability)
        if self.kind not in _UNBOUNDED:
            require_share(name, threshold)
        if threshold < 0:
            raise FourfoldError(f"{name} cannot be negative.")
        if self.kind is Kind.BASE and threshold.denominator != 1:
            raise FourfoldError("base is a whole number of rows. For a share, use support.")
        if self.kind.is_test:
            if not 0 < float(threshold) < 1 or self.probability in (0, 1):
                raise FourfoldError(f"the numbers of {name} lie strictly between 0 and 1.")
        elif max(threshold.numerator, threshold.denominator) > _EXACT_UP_TO:
            raise FourfoldError(f"the threshold of {name} may have at most 12 digits.")

    def __str__(self) -> str:
        argument = "" if self.probability is None else f"({decimal_text(self.probability)})"
        threshold = decimal_text(self.threshold)
        return f"{self.kind.spelling}{argument} {self.kind.comparison} {threshold}"


@dataclass(frozen=True, slots=True)
class Quantifier:
    """A 4ft-quantifier: true of a four-fold table when all its terms are."""

    terms: tuple[QuantifierTerm, ...]

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(term.kind for term in self.terms)

    @property
    def negative(self) -> bool:
        """Whether its rules say that the succedent is rarer than usual."""
        return Kind.BELOW_AVERAGE in self.kinds

    def threshold(self, kind: Kind) -> Fraction:
        """The greatest threshold among the terms of a kind, or 0."""
        return max((t.threshold for t in self.terms if t.kind is kind), default=Fraction(0))

    def __str__(self) -> str:
        return " and ".join(map(str, self.terms))


DEPENDENCE = Quantifier(
    (QuantifierTerm(Kind.FISHER, Fraction(str(ALPHA))), QuantifierTerm(Kind.BASE, Fraction(1)))
)
"""What a rule claims when it has no quantifier of its own."""


class Criterion(NamedTuple):
    """A term of a quantifier on more than one four-fold table, such as ``uplift(high) >= 2``.

    Which names there are is for each procedure to say.
    """

    name: str
    argument: str | None
    comparison: str
    threshold: Fraction

    def __str__(self) -> str:
        argument = "" if self.argument is None else f"({self.argument})"
        return f"{self.name}{argument} {self.comparison} {decimal_text(self.threshold)}"


def criteria_text(criteria: Iterable[Criterion]) -> str:
    return " and ".join(map(str, criteria))
