"""The records of a global report and of a request. ``terms/comparisons.ttl`` defines each term."""

from datetime import datetime
from typing import Annotated

from fourfold.grammar.judgements import Status
from fourfold.ontology.beliefs import PooledEvidence
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import Spread
from fourfold.ontology.records import (
    Answer,
    Description,
    Finding,
    Label,
    Licence,
    Name,
    Publisher,
    Rank,
    Text,
)
from fourfold.ontology.resources import ROUNDED, Figure, Iri, Resource, record


@record("ff:Comparison")
class Comparison(Resource):
    rank: Rank
    compared_pattern: Annotated[Iri, "ff:comparedPattern"]
    text: Text
    findings: Annotated[tuple[Iri, ...], "ff:compares"]
    sites_counted: Annotated[int, "ff:sitesCounted"]
    sites_holding: Annotated[int, "ff:sitesHolding"]
    spread: Annotated[Spread | None, "ff:spread"] = None
    odds_ratio: Annotated[float | None, "ff:oddsRatio", ROUNDED] = None
    odds_ratio_from: Annotated[float | None, "ff:oddsRatioFrom", ROUNDED] = None
    odds_ratio_to: Annotated[float | None, "ff:oddsRatioTo", ROUNDED] = None
    heterogeneity: Annotated[float | None, "ff:heterogeneity", ROUNDED] = None
    heterogeneity_p: Annotated[float | None, "ff:heterogeneityP", ROUNDED] = None
    pooled_by: Annotated[str | None, "ff:pooledBy"] = None
    status: Annotated[Status | None, "ff:pooledStatus"] = None
    against: Annotated[tuple[str, ...], "ff:goesAgainst"] = ()


@record("ff:SitePair")
class SitePair(Resource):
    reports: Annotated[tuple[Iri, ...], "ff:between"]
    distance: Annotated[float, "ff:distance"]
    patterns_compared: Annotated[int, "ff:patternsCompared"]
    alike: Annotated[bool, "ff:alike"]
    different: Annotated[bool, "ff:different"]
    apart_by: Annotated[tuple[Iri, ...], "ff:apartBy"] = ()


@record("ff:ComparedQuestion")
class ComparedQuestion(Resource):
    name: Name
    label: Label
    rank: Rank
    asked_as: Annotated[str, "ff:askedAs"]
    open_cells: Annotated[int, "ff:openCells"]
    comparisons: Annotated[FindingTable[Comparison], "ff:comparison"]
    pairs: Annotated[tuple[SitePair, ...], "ff:sitePair"]


@record("ff:ComparedSite")
class ComparedSite(Resource):
    label: Label
    rank: Rank
    report: Annotated[Iri, "ff:report"]
    cluster_rank: Annotated[int, "ff:clusterRank"]
    odd_one_out: Annotated[bool, "ff:oddOneOut"]
    cluster: Annotated[int | None, "ff:cluster"] = None
    stands_apart_by: Annotated[tuple[Iri, ...], "ff:standsApartBy"] = ()


@record("ff:SiteGap")
class SiteGap(Resource):
    rank: Rank
    report: Annotated[Iri, "ff:gapAt"]
    level: Annotated[Iri, "ff:gapOf"]
    gap: Annotated[float, "ff:gap", ROUNDED]
    beyond_chance: Annotated[bool, "ff:beyondChance"]
    explained: Annotated[float | None, "ff:explainedGap", ROUNDED] = None
    adjusted_beyond_chance: Annotated[bool | None, "ff:adjustedBeyondChance"] = None


@record("ff:ComparedLevel")
class ComparedLevel(Resource):
    rank: Rank
    text: Text
    label: Label
    mean: Annotated[float, "ff:mean", Figure.MEAN]
    between_sites: Annotated[float, "ff:betweenSites"]
    beyond_chance: Annotated[bool, "ff:beyondChance"]
    causes: Annotated[tuple[str, ...], "ff:standardisedBy"]
    gaps: Annotated[FindingTable[SiteGap], "ff:siteGap"]
    unit: Annotated[str | None, "ff:valuesIn"] = None


@record("ff:FailedSource")
class FailedSource(Resource):
    label: Label
    rank: Rank
    description: Description


@record("ff:GlobalReport", "dcat:Dataset", "prov:Entity")
class GlobalReport(Resource):
    title: Annotated[str, "dcterms:title"]
    issued: Annotated[datetime, "dcterms:issued"]
    sources: Annotated[tuple[Iri, ...], "prov:wasDerivedFrom"]
    sites: Annotated[tuple[ComparedSite, ...], "ff:comparedSite"]
    questions: Annotated[tuple[ComparedQuestion, ...], "ff:comparedQuestion"]
    pairs: Annotated[tuple[SitePair, ...], "ff:sitePair"]
    failures: Annotated[tuple[FailedSource, ...], "ff:failedSource"] = ()
    levels: Annotated[tuple[ComparedLevel, ...], "ff:comparedLevel"] = ()
    not_compared: Annotated[tuple[str, ...], "ff:notCompared"] = ()
    notes: Annotated[tuple[str, ...], "skos:note"] = ()
    publisher: Publisher = None
    licence: Licence = None
    pooled: Annotated[tuple[PooledEvidence, ...], "ff:pooledAcrossSites"] = ()


@record("ff:RequestPart")
class RequestPart(Resource):
    rank: Rank
    asks: Annotated[Answer, "ff:asks"]
    examples: Annotated[tuple[FindingTable[Finding], ...], "ff:example"]
    open_at: Annotated[tuple[Iri, ...], "ff:openAt"]


@record("ff:SharedUnit")
class SharedUnit(Resource):
    """The unit that a request has an attribute in, perhaps with the way there from another."""

    rank: Rank
    name: Name
    unit: Annotated[str, "ff:valuesIn"]
    other_unit: Annotated[str | None, "ff:convertedFrom"] = None
    factor: Annotated[float | None, "ff:conversionFactor"] = None
    offset: Annotated[float | None, "ff:conversionOffset"] = None


@record("ff:Request")
class CountRequest(Resource):
    parts: Annotated[tuple[RequestPart, ...], "ff:requestPart"]
    units: Annotated[tuple[SharedUnit, ...], "ff:sharedUnit"] = ()


@record("ff:RequestedQuestion")
class RequestedAnswer(Answer):
    """A site's counts of what other sites found with one kind of question."""

    requested_as: Annotated[str, "ff:askedAs"]

    @property
    def asked_as(self) -> str:
        return self.requested_as
