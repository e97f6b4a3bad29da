"""The records of a global report and of a request. ``terms/comparisons.ttl`` defines each term."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Annotated

from fourfold.ontology.mapping import Link, Resource
from fourfold.ontology.records import Description, Finding, Label, Question


class Spread(Enum):
    """How a pattern fares across the sites that counted it."""

    COMMON = "common"
    LOCAL = "local"
    DISPUTED = "disputed"


def kind_of(question: Question) -> str:
    """What two questions must share for "holds" to mean the same in both."""
    if isinstance(question, RequestedQuestion):
        return question.asked_as
    treatment = getattr(question, "missing_values", "delete")
    settings = [getattr(question, x, None) for x in ("quantifier", "null_model", "chain_method")]
    settings += [
        f"{x} {y}" for x in ("min_anticipation", "min_cover") if (y := getattr(question, x, 0))
    ]
    return "; ".join(
        filter(None, [type(question).__name__, *settings, treatment.replace("delete", "")])
    )


@dataclass(frozen=True, kw_only=True)
class Comparison(Resource):
    rank: int
    compared_pattern: Link
    text: str
    findings: Annotated[tuple[Link, ...], "ff:compares"]
    sites_counted: int
    sites_holding: int
    spread: Spread | None = None
    odds_ratio: float | None = None
    odds_ratio_from: float | None = None
    odds_ratio_to: float | None = None
    heterogeneity: float | None = None
    heterogeneity_p: float | None = None
    pooled_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class SitePair(Resource):
    reports: Annotated[tuple[Link, ...], "ff:between"]
    distance: float
    patterns_compared: int
    alike: bool
    different: bool
    apart_by: tuple[Link, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ComparedQuestion(Resource):
    name: str
    label: Label
    rank: int
    asked_as: str
    open_cells: int
    comparisons: Annotated[tuple[Comparison, ...], "ff:comparison"]
    pairs: Annotated[tuple[SitePair, ...], "ff:sitePair"]


@dataclass(frozen=True, kw_only=True)
class ComparedSite(Resource):
    label: Label
    rank: int
    report: Link
    cluster_rank: int
    odd_one_out: bool


@dataclass(frozen=True, kw_only=True)
class FailedSource(Resource):
    label: Label
    rank: int
    description: Description


@dataclass(frozen=True, kw_only=True)
class GlobalReport(Resource):
    also = ("dcat:Dataset", "prov:Entity")

    title: Annotated[str, "dcterms:title"]
    issued: Annotated[datetime, "dcterms:issued"]
    sources: Annotated[tuple[Link, ...], "prov:wasDerivedFrom"]
    sites: Annotated[tuple[ComparedSite, ...], "ff:comparedSite"]
    questions: Annotated[tuple[ComparedQuestion, ...], "ff:comparedQuestion"]
    pairs: Annotated[tuple[SitePair, ...], "ff:sitePair"]
    failures: Annotated[tuple[FailedSource, ...], "ff:failedSource"] = ()


@dataclass(frozen=True, kw_only=True)
class RequestPart(Resource):
    rank: int
    asks: Question
    examples: Annotated[tuple[Finding, ...], "ff:example"]
    open_at: tuple[Link, ...]


@dataclass(frozen=True, kw_only=True)
class Request(Resource):
    parts: Annotated[tuple[RequestPart, ...], "ff:requestPart"]


@dataclass(frozen=True, kw_only=True)
class RequestedQuestion(Question):
    asked_as: str
