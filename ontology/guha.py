"""The records of rules and of knowledge about tables. ``fourfold.ttl`` defines each term."""

from dataclasses import dataclass
from typing import Annotated

from fourfold.grammar.judgements import Outcome, Status, Step, Verdict
from fourfold.ontology.mapping import Resource
from fourfold.ontology.records import Attribute, Finding, Label, Pattern, Question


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
class _Counted(Resource):
    """A four-fold table. All of it is absent where it would single out a few rows."""

    a: int | None = None
    b: int | None = None
    c: int | None = None
    d: int | None = None
    confidence: float | None = None
    lift: float | None = None


@dataclass(frozen=True, kw_only=True)
class Explanation(Resource):
    label: Label
    step: Step
    items: Annotated[tuple[Pattern, ...], "ff:item"] = ()
    sources: Annotated[tuple[str, ...], "ff:source"] = ()
    premise: Rule | None = None


@dataclass(frozen=True, kw_only=True)
class RuleFinding(_Counted, Finding):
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
class GroupCounts(_Counted):
    condition: Cedent


@dataclass(frozen=True, kw_only=True)
class ContrastFinding(Finding):
    first: GroupCounts
    second: GroupCounts
    group: int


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
class _Tested(_Counted, Finding):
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


class KnowledgeQuestion(Question):
    pass


@dataclass(frozen=True, kw_only=True)
class ExceptionFinding(_Tested):
    exception_to: Influence
    within: Cedent | None = None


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
