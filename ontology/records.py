"""What every report is made of, whatever was mined. ``terms/core.ttl`` defines each term."""

from dataclasses import dataclass
from datetime import datetime
from math import log, sqrt
from typing import Annotated

from fourfold.grammar.judgements import Outcome
from fourfold.grammar.quantifiers import FourFold
from fourfold.ontology.mapping import Resource

Label = Annotated[str, "rdfs:label"]
Description = Annotated[str | None, "dcterms:description"]


def log_odds_ratio(*table: float) -> tuple[float, float]:
    """With Woolf's standard error. Half a row is added to each cell, so none is empty."""
    a, b, c, d = (max(count, 0) + 0.5 for count in table)
    return log(a * d / (b * c)), sqrt(1 / a + 1 / b + 1 / c + 1 / d)


@dataclass(frozen=True, kw_only=True)
class Attribute(Resource):
    name: str
    label: Label
    unit: str | None = None


@dataclass(frozen=True, kw_only=True)
class Bin(Resource):
    label: Label
    rank: int
    rows: int


@dataclass(frozen=True, kw_only=True)
class Profile(Resource):
    attribute: Attribute
    rank: int
    scale: str
    bins: Annotated[tuple[Bin, ...], "ff:bin"]


@dataclass(frozen=True, kw_only=True)
class DataSet(Resource):
    also = ("prov:Entity",)

    label: Label
    rows: int
    noun: str
    features: Annotated[tuple[str, ...], "ff:feature"] = ()
    profiles: Annotated[tuple[Profile, ...], "ff:profile"] = ()
    notes: Annotated[tuple[str, ...], "skos:note"] = ()
    events: int | None = None
    """None without a log. Without a table, the events are also the rows."""
    event_classes: int | None = None
    sequences: int | None = None
    in_seconds: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Pattern(Resource):
    text: str
    label: Label
    about: tuple[Attribute, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding(Resource):
    pattern: Pattern
    data_set: DataSet
    outcome: Outcome | None = None
    rank: int | None = None
    """None for a pattern that another site found, and that was only counted here."""
    p_value: float | None = None

    @property
    def subject(self) -> tuple[Resource, ...]:
        """What it is evidence on. Findings of two sites are compared if this is the same."""
        return (self.pattern,)

    @property
    def table(self) -> FourFold | None:
        return None

    @property
    def effect(self) -> tuple[float, float] | None:
        """The strength as a log odds ratio with its standard error, by which sites are compared."""
        return None

    @property
    def brief(self) -> str:
        """The evidence in a few words, for a cell of a table of sites."""
        return ""


@dataclass(frozen=True, kw_only=True)
class Question(Resource):
    name: str
    label: Label
    rank: int
    description: Description = None
    formulas: Annotated[tuple[Pattern, ...], "ff:formula"] = ()
    findings: Annotated[tuple[Finding, ...], "ff:finding"] = ()
    candidates: int | None = None
    found: int | None = None
    withheld: int | None = None
    whole_list: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report(Resource):
    also = ("dcat:Dataset", "prov:Entity")

    title: Annotated[str, "dcterms:title"]
    issued: Annotated[datetime, "dcterms:issued"]
    format_version: int
    generator: str
    data_set: Annotated[DataSet, "prov:wasDerivedFrom"]
    questions: Annotated[tuple[Question, ...], "ff:question"]
    description: Description = None
    credit: Annotated[str | None, "dcterms:rights"] = None
