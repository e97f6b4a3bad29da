"""What knowledge says about a rule, and what data says about an item of knowledge."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from fourfold.grammar.formulas import Boolean, Item, Rule
from fourfold.grammar.quantifiers import FourFold


class Status(Enum):
    """How a rule stands to the knowledge. The first that fits wins."""

    ATOMIC = "atomic"
    LOGICAL = "logical"
    DISMISSED = "dismissed"
    AGREED = "agreed"
    FOLLOWED = "followed"
    CONFLICT = "conflict"
    NEW = "new"

    @property
    def known(self) -> bool:
        """Whether it is set aside: it is no news to the experts, whatever they make of it."""
        return self not in (Status.CONFLICT, Status.NEW)


class Step(Enum):
    """The reasoning that leads from items of knowledge to a status, best first."""

    MEMBERSHIP = "membership"
    DEDUCTION = "deduction"
    DISMISSAL = "dismissal"
    DEFINITION = "definition"
    BELOW_BOUNDS = "below bounds"
    CUTS = "cuts"
    CONVERSE = "converse"
    INTERVALS = "intervals"
    PADDING = "padding"
    CHAIN = "chain"
    """A path of expected links between events."""
    THREE_ATTRIBUTES = "three attributes"
    """It is never given, but reports of format 1 may have it."""
    RELATEDNESS = "relatedness"
    MODEL = "model"
    EXPERT = "expert"
    FOLLOW_UP = "follow-up"
    OPPOSITION = "opposition"
    UNEXPLAINED = "unexplained"

    @property
    def status(self) -> Status:
        return _STATUS.get(self, Status.AGREED)


_STATUS = {
    Step.MEMBERSHIP: Status.ATOMIC,
    Step.DEDUCTION: Status.LOGICAL,
    Step.DISMISSAL: Status.DISMISSED,
    Step.FOLLOW_UP: Status.FOLLOWED,
    Step.OPPOSITION: Status.CONFLICT,
    Step.UNEXPLAINED: Status.NEW,
}


@dataclass(frozen=True)
class Explanation:
    """Why a rule has its status: the items, the rule that it rests on, and the step."""

    step: Step
    items: tuple[Item, ...] = ()
    premise: Rule | None = None

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the hash, which differs in another process."""
        return Explanation, (self.step, self.items, self.premise)

    @cached_property
    def _hash(self) -> int:
        """It may rest on dozens of items, and its words are looked up again and again."""
        return hash((self.step, self.items, self.premise))


class Verdict(Enum):
    """What one data set says about a formula."""

    TRUE = "true"
    FALSE = "false"
    CONFIRMED = "confirmed"
    CONTRADICTED = "contradicted"
    CONSISTENT = "consistent"
    """The association is clear, but drift or a few batches could account for it."""
    INCONSISTENT = "inconsistent"
    """The same holds for the opposite association."""
    NO_EVIDENCE = "no evidence"
    NOT_TESTED = "not tested"
    TOO_FEW_ROWS = "too few rows"

    @property
    def is_for(self) -> bool:
        """Whether the data shows the item, be that beyond drift or not."""
        return self in (Verdict.TRUE, Verdict.CONFIRMED, Verdict.CONSISTENT)

    @property
    def is_against(self) -> bool:
        """Whether it shows the opposite. An item that is merely false does not count."""
        return self in (Verdict.CONTRADICTED, Verdict.INCONSISTENT)

    @property
    def could_be_drift(self) -> bool:
        return self in (Verdict.CONSISTENT, Verdict.INCONSISTENT)


class Outcome(Enum):
    """A pattern's result at one site. Absent is not false, so the last four never merge."""

    HOLDS = "holds"
    FAILS = "fails"
    WITHHELD = "withheld"
    TOO_FEW_ROWS = "too few rows"
    NOT_TESTED = "not tested"


class Change(Enum):
    """What has become of a finding or a verdict in later data. The most alarming comes first."""

    REVERSED = "reversed"
    GONE = "gone"
    NEW = "new"
    WEAKER = "weaker"
    STRONGER = "stronger"
    HOLDS = "holds"
    TOO_FEW_ROWS = "too few rows"
    NOT_TESTED = "not tested"

    @property
    def is_news(self) -> bool:
        return self not in (Change.HOLDS, Change.TOO_FEW_ROWS, Change.NOT_TESTED)


class Stability(Enum):
    """How a finding's strength changed over time."""

    STEADY = "steady"
    GROWING = "growing"
    FADING = "fading"
    ONE_SPELL = "one spell"


@dataclass(frozen=True, slots=True)
class LawFit:
    """How closely some rows follow a law."""

    share_within: float
    bias: float
    """The median of the left side minus the right. For a tolerance in percent, it is a share."""
    spells_outside: int | None = None
    """None if the rows have no order in time."""
    longest_spell: int | None = None
    """In rows."""
    longest_from: str | None = None
    """When that spell began, if the rows have dates."""


@dataclass(frozen=True, slots=True)
class Check:
    """A verdict with its evidence. ``counts`` is the four-fold table of ``rule``."""

    item: Item
    verdict: Verdict
    rows: int = 0
    rule: Rule | None = None
    counts: FourFold | None = None
    tau: float | None = None
    p_value: float | None = None
    design_effect: float = 1.0
    adjusted_tau: float | None = None
    """Kendall's tau, adjusted for the other known causes that ``allowing_for`` names."""
    allowing_for: tuple[str, ...] = ()
    histogram: tuple[int, ...] = ()
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of the tau that the verdict rests on."""
    p_adjusted: float | None = None
    """The p-value, corrected for the rules of which ``rule`` is the strongest."""
    fit: LawFit | None = None


@dataclass(frozen=True, slots=True)
class Subgroup:
    """An exception: the rows in which an item is reversed, and a rule that shows it."""

    condition: Boolean
    rule: Rule
    counts: FourFold
    rows: int
    tau: float
    p_value: float
    design_effect: float = 1.0
    within: Boolean | None = None
    """A stronger exception that holds nearly all of these rows."""


@dataclass(frozen=True, slots=True)
class Suggestion:
    """An item to add, and the new rules and groups that it would set aside."""

    check: Check
    explains: int
    groups: int
    is_directed: bool
    """Whether there is any reason to take its left side for the cause."""
