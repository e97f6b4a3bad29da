"""The records of rules and of knowledge about tables. ``terms/core.ttl`` defines each term."""

from dataclasses import dataclass
from math import atanh, sqrt
from typing import Annotated

from fourfold.grammar.judgements import Outcome, Status, Step, Verdict
from fourfold.grammar.quantifiers import FourFold
from fourfold.ontology.mapping import Resource
from fourfold.ontology.records import Attribute, Finding, Label, Pattern, Question, log_odds_ratio


@dataclass(frozen=True, kw_only=True)
class Cedent(Resource):
    text: str
    label: Label
    operands: Annotated[tuple["Cedent", ...], "ff:operand"] = ()


class Conjunction(Cedent):
    pass


class Disjunction(Cedent):
    pass


class Negation(Cedent):
    pass


@dataclass(frozen=True, kw_only=True)
class Literal(Cedent):
    attribute: Attribute
    categories: Annotated[tuple[str, ...], "ff:category"] = ()
    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None


@dataclass(frozen=True, kw_only=True)
class Rule(Pattern):
    antecedent: Cedent
    succedent: Cedent
    condition: Cedent | None = None


@dataclass(frozen=True, kw_only=True)
class Influence(Pattern):
    cause: Attribute | Cedent
    effect: Attribute | Cedent
    sign: int


@dataclass(frozen=True, kw_only=True)
class Frequency(Pattern):
    subject: Cedent
    at_least: float | None = None
    at_most: float | None = None


class LeadsTo(Pattern):
    pass


@dataclass(frozen=True, kw_only=True)
class Counted:
    """A record's four-fold table. All of it is absent where it would single out a few rows."""

    a: int | None = None
    b: int | None = None
    c: int | None = None
    d: int | None = None
    confidence: float | None = None
    lift: float | None = None

    @property
    def table(self) -> FourFold | None:
        cells = [x for x in (self.a, self.b, self.c, self.d) if x is not None]
        return FourFold(*cells) if len(cells) == 4 else None

    @property
    def effect(self) -> tuple[float, float] | None:
        """A table with an empty margin has none."""
        a, b, c, d = self.table or (0, 0, 0, 0)
        return log_odds_ratio(a, b, c, d) if (a + b) * (c + d) * (a + c) * (b + d) else None

    @property
    def brief(self) -> str:
        a, b, c, d = self.table or (0, 0, 0, 0)
        others = f", others {c / (c + d):.0%}" if c + d else ""
        return f"{a:,} of {a + b:,} ({a / (a + b):.0%}){others}" if a + b else ""


@dataclass(frozen=True, kw_only=True)
class Explanation(Resource):
    label: Label
    step: Step
    items: Annotated[tuple[Pattern, ...], "ff:item"] = ()
    sources: Annotated[tuple[str, ...], "ff:source"] = ()
    premise: Rule | None = None


@dataclass(frozen=True, kw_only=True)
class RuleFinding(Counted, Finding):
    """A rule that was mined elsewhere and only counted here has no more than an outcome."""

    outcome: Outcome
    status: Status | None = None
    explanation: Explanation | None = None
    group: int | None = None
    leads: bool | None = None
    significant: bool | None = None
    redundant: bool | None = None
    prime: bool | None = None
    expected_confidence: float | None = None
    departure: float | None = None


@dataclass(frozen=True, kw_only=True)
class RuleQuestion(Question):
    quantifier: str | None = None
    missing_values: str
    negative: bool
    known_rules: int
    redundant_rules: int
    rules_left: int
    groups: int


@dataclass(frozen=True, kw_only=True)
class GroupCounts(Counted, Resource):
    condition: Cedent


@dataclass(frozen=True, kw_only=True)
class ContrastFinding(Finding):
    first: GroupCounts
    second: GroupCounts
    group: int | None = None

    @property
    def subject(self) -> tuple[Resource, ...]:
        return self.pattern, self.first.condition, self.second.condition

    @property
    def table(self) -> FourFold | None:
        """The first group against the second, among the rows that meet the antecedent."""
        one, other = self.first.table, self.second.table
        return FourFold(one.a, one.b, other.a, other.b) if one and other else None

    @property
    def effect(self) -> tuple[float, float] | None:
        return log_odds_ratio(*self.table) if self.table else None

    @property
    def brief(self) -> str:
        a, b, c, d = self.table or (0, 0, 0, 0)
        return f"{a:,} of {a + b:,} against {c:,} of {c + d:,}" if self.table else ""


@dataclass(frozen=True, kw_only=True)
class ContrastQuestion(Question):
    quantifier: str | None = None


@dataclass(frozen=True, kw_only=True)
class Point(Resource):
    rank: int
    x: float
    y: float
    rows: int


@dataclass(frozen=True, kw_only=True)
class _Tested(Counted, Finding):
    rows: int | None = None
    tau: float | None = None
    points: Annotated[tuple[Point, ...], "ff:point"] = ()


@dataclass(frozen=True, kw_only=True)
class ItemFinding(_Tested):
    verdict: Verdict
    line: str
    source: str | None = None
    shown_by: Rule | None = None
    explains: int | None = None
    disagrees_with: tuple[Pattern, ...] = ()

    @property
    def is_trend(self) -> bool:
        return isinstance(self.pattern, Influence) and isinstance(self.pattern.cause, Attribute)

    @property
    def effect(self) -> tuple[float, float] | None:
        """A trend's is tau on the scale of log odds, with Fieller's standard error."""
        if not self.is_trend:
            return super().effect
        if self.tau is None or not self.rows or self.rows < 10:
            return None
        return 2 * atanh(max(-0.999, min(0.999, self.tau))), 2 * sqrt(0.437 / (self.rows - 4))

    @property
    def brief(self) -> str:
        if self.is_trend and self.tau is not None:
            return f"τ = {self.tau:.2f} in {self.rows:,}".replace("-", "−")
        return super().brief


class KnowledgeQuestion(Question):
    pass


@dataclass(frozen=True, kw_only=True)
class ExceptionFinding(_Tested):
    exception_to: Influence
    within: Cedent | None = None

    @property
    def subject(self) -> tuple[Resource, ...]:
        return self.pattern, self.exception_to


@dataclass(frozen=True, kw_only=True)
class ExceptionQuestion(Question):
    quantifier: str | None = None


@dataclass(frozen=True, kw_only=True)
class Suggestion(_Tested):
    line: str
    shown_by: Rule | None = None
    explains: int
    groups: int


class SuggestionQuestion(Question):
    pass
