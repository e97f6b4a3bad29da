"""Formulas: Boolean attributes, rules and items of knowledge. All are immutable values."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from enum import Enum
from fractions import Fraction
from math import inf
from typing import ClassVar, Self

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import Criterion, Quantifier, require_share


@dataclass(frozen=True, slots=True)
class Bounds:
    """An interval of numbers. Bins are open below and closed above."""

    lower: float = -inf
    upper: float = inf
    lower_closed: bool = False
    upper_closed: bool = True
    is_time: bool = False
    """Whether the numbers are moments, as seconds since 1970."""
    unit: str = ""
    """That in which they were written. Binding converts them to the attribute's own."""

    def __post_init__(self) -> None:
        closed = self.lower_closed and self.upper_closed
        if self.lower > self.upper or (self.lower == self.upper and not closed):
            raise FourfoldError("no number lies within these bounds.")

    def __contains__(self, value: float) -> bool:
        above = value >= self.lower if self.lower_closed else value > self.lower
        return above and (value <= self.upper if self.upper_closed else value < self.upper)


@dataclass(frozen=True, slots=True)
class Literal:
    """A(α): true of a row whose value of the attribute is in the coefficient α.

    With no categories at all it is A(missing): true where the cell is empty, and never unknown.
    """

    attribute: str
    coefficient: tuple[str, ...] | Bounds

    @property
    def is_missing(self) -> bool:
        return self.coefficient == ()


@dataclass(frozen=True, slots=True)
class Not:
    operand: "Boolean"


@dataclass(frozen=True, slots=True)
class And:
    operands: tuple["Boolean", ...]


@dataclass(frozen=True, slots=True)
class Or:
    operands: tuple["Boolean", ...]


Boolean = Literal | Not | And | Or
Side = str | Boolean
"""One side of an influence: the name of an ordered attribute, or a formula."""


@dataclass(frozen=True, slots=True)
class Rule:
    """φ ≈ ψ / χ: the quantifier ≈ is true of φ and ψ on the rows that satisfy χ."""

    antecedent: Boolean
    succedent: Boolean
    condition: Boolean | None = None
    quantifier: Quantifier | None = None


@dataclass(frozen=True, slots=True)
class Influence:
    """A ↑↑ B, A →+ ω or ω1 →+ ω2, or with ``sign`` -1 their opposites.

    A side that is a string names an ordered attribute. ``medium`` adds the rule between medium
    levels to the consequences, and ``bounds`` is what a rule must reach to count as one.
    """

    cause: str | Boolean
    effect: str | Boolean
    sign: int
    medium: bool = False
    bounds: Quantifier | None = None
    condition: Boolean | None = None

    def __post_init__(self) -> None:
        if self.medium and not isinstance(self.effect, str):
            raise FourfoldError("'with medium' goes with ↑↑ and ↑↓ only.")

    def opposite(self) -> "Influence":
        return replace(self, sign=-self.sign)


@dataclass(frozen=True, slots=True)
class Frequency:
    """Fr≥p(ω) or Fr≤p(ω). ``band`` is the range of confidence that the item accounts for."""

    subject: Boolean
    at_least: bool
    share: Fraction
    band: tuple[Fraction, Fraction] | None = None

    def __post_init__(self) -> None:
        for share in (self.share, *(self.band or ())):
            require_share("a share of the rows", share)
        if self.band and self.band[0] > self.band[1]:
            raise FourfoldError("a band runs from the smaller share to the greater.")


LAW_SHARE = Fraction(9, 10)
"""The share of the rows that must lie within a law's tolerance, unless the item sets another.
Normal errors of half the tolerance leave 95% within it, and sampling must not make that false."""


@dataclass(frozen=True, slots=True)
class Law:
    """A ≈ B within a tolerance: a physical law or a balance. B may be arithmetic, or a number."""

    left: str
    right: str | float
    tolerance: float
    tolerance_unit: str = ""
    """With "%", the tolerance is relative to the right side."""
    unit: str = ""
    """That of the right side. Binding converts both units to that of the left side."""
    condition: Boolean | None = None
    share: Fraction = LAW_SHARE

    def __post_init__(self) -> None:
        require_share("a share of the rows", self.share)
        if not 0 <= self.tolerance < inf:
            raise FourfoldError("a tolerance is a number from 0 up, as in: within 5%.")

    @property
    def is_relative(self) -> bool:
        return self.tolerance_unit == "%"


@dataclass(frozen=True, slots=True)
class LeadsTo:
    """X ⇝ Y: events of X lead to events of Y, within so many seconds if that is given."""

    cause: str
    effect: str
    within: Fraction | None = None


@dataclass(frozen=True, slots=True)
class Relatedness:
    """``related A, B``: these go together, whatever the shape. Or ``unrelated``: they do not."""

    attributes: tuple[str, ...]
    related: bool


@dataclass(frozen=True, slots=True)
class Dismissal:
    """``dismiss A, B``: the link between some attributes, or all about one, is of no interest."""

    attributes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A formula of one procedure's own. It is printed, worded and bound by its ``parts``.

    With ``first`` and ``second`` it is a contrast: what it is about differs between those groups.
    """

    first: Boolean | None = None
    second: Boolean | None = None
    condition: Boolean | None = None
    criteria: tuple[Criterion, ...] = ()
    """Without any, the claim is tested against chance."""

    spelling: ClassVar[str]
    wording: ClassVar[str]
    wording_of_contrast: ClassVar[str]
    """These three are formats of the fields that a subclass adds."""

    @property
    def own_parts(self) -> dict[str, str | Boolean]:
        """The attributes' names and the formulas that a subclass adds, by field."""
        return {x.name: getattr(self, x.name) for x in fields(self) if not x.kw_only}

    @property
    def parts(self) -> dict[str, str | Boolean]:
        rows = {"first": self.first, "second": self.second, "condition": self.condition}
        return self.own_parts | {name: x for name, x in rows.items() if x}

    def with_parts(self, change: Callable[[str | Boolean], str | Boolean]) -> Self:
        return replace(self, **{name: change(x) for name, x in self.parts.items()})  # type: ignore[arg-type]

    def require_sense(self) -> None:
        """Refuse parts that are bound, and do not fit together."""
        if len(own := list(self.own_parts.values())) > len(set(own)):
            raise FourfoldError(f"{own[0]!r} stands on both sides of the item.")


@dataclass(frozen=True, slots=True)
class Events:
    """``{A, B}``: classes of events that come together. ``{A, B} ⇝ {C}``: before others."""

    first: tuple[str, ...]
    then: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class OutOfStep:
    """``A reads low at M``: for a while, an attribute deviates in this way, at this machine.

    ``A always reads low at M`` is a standing gap from the machine's siblings.
    """

    attribute: str
    behaviour: str
    machine: str | None = None
    is_standing: bool = False


class Ruling(Enum):
    """What an expert makes of a finding. Each value is its word in the language."""

    KNOWN = "known"
    DISMISS = "dismiss"
    FOLLOW_UP = "follow up"
    CONCLUDE = "conclude"
    """It ends a follow-up, with a note, and the finding is known from then on."""


Subject = Rule | Influence | Claim | Boolean | Events | OutOfStep
"""What a finding is about."""


@dataclass(frozen=True, slots=True)
class Decision:
    """An expert's decision on a finding. It claims nothing that data could test."""

    ruling: Ruling
    subject: Subject


Formula = Rule | Influence | Frequency | Law | LeadsTo | Relatedness | Dismissal | Claim | Decision


@dataclass(frozen=True, slots=True)
class Item:
    """An item of knowledge: a formula, whose opinion it is, their comment, and when they gave
    it."""

    formula: Formula
    source: str | None = None
    note: str | None = None
    date: str | None = None
    """A day, such as 2024-03-01."""


@dataclass(frozen=True, slots=True)
class Retraction:
    """``retract F``: an earlier item is withdrawn. ``item`` has F, and who did so, why and when."""

    item: Item

    def __post_init__(self) -> None:
        if not self.item.note:
            raise FourfoldError('say why it is retracted: … note "the reason".')


@dataclass(frozen=True, slots=True)
class Inclusion:
    """``include "SOURCE"``: the items of another knowledge file, or of a published report."""

    source: str


def join(kind: type[And] | type[Or], operands: Iterable[Boolean]) -> Boolean:
    """The flat conjunction or disjunction of one or more formulas."""
    flat = [
        part
        for operand in operands
        for part in (operand.operands if isinstance(operand, kind) else (operand,))
    ]
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def negate(formula: Boolean) -> Boolean:
    """¬formula, without a double negation."""
    return formula.operand if isinstance(formula, Not) else Not(formula)


def literals(formula: Boolean) -> Iterator[Literal]:
    """The literals of a formula, from left to right."""
    if isinstance(formula, Literal):
        yield formula
    elif isinstance(formula, Not):
        yield from literals(formula.operand)
    else:
        for operand in formula.operands:
            yield from literals(operand)


def substitute(formula: Boolean, change: Callable[[Literal], Boolean]) -> Boolean:
    """The formula with each literal replaced by ``change(literal)``."""
    if isinstance(formula, Literal):
        return change(formula)
    if isinstance(formula, Not):
        return negate(substitute(formula.operand, change))
    return join(type(formula), (substitute(operand, change) for operand in formula.operands))


def sides(formula: Formula | Subject) -> tuple[str | Boolean, ...]:
    """The parts of a formula that refer to a table: its cedents, or its attributes' names."""
    match formula:
        case Rule(antecedent, succedent, condition):
            return (antecedent, succedent, *([condition] if condition else []))
        case Influence(cause, effect, condition=condition):
            return (cause, effect, *([condition] if condition else []))
        case Law(left, right, condition=condition):
            return tuple(x for x in (right, left, condition) if x and not isinstance(x, float))
        case Relatedness(attributes) | Dismissal(attributes):
            return attributes
        case Claim():
            return tuple(formula.parts.values())
        case OutOfStep(attribute):
            return (attribute,)
        case Decision(_, subject):
            return sides(subject)
        case Literal() | Not() | And() | Or():
            return (formula,)
        case Frequency(subject):
            return (subject,)
        case LeadsTo() | Events():
            return ()


def attributes_of(*parts: str | Boolean) -> tuple[str, ...]:
    """The names of the attributes in some sides of a formula, each once, in their order."""
    names = (
        name
        for part in parts
        for name in ([part] if isinstance(part, str) else (x.attribute for x in literals(part)))
    )
    return tuple(dict.fromkeys(names))
