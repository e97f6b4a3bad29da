"""What every report is made of, whatever was mined. ``terms/core.ttl`` defines each term."""

from collections.abc import Hashable, Sequence
from dataclasses import field, replace
from datetime import datetime
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import polars as pl

from fourfold.grammar.frequencies import Sentence
from fourfold.grammar.judgements import Change, Outcome, Stability, Status, Step
from fourfold.grammar.quantifiers import FourFold
from fourfold.ontology.assets import AssetRecord, TagClassRecord, TagRecord
from fourfold.ontology.beliefs import Agent, ItemTrial, PooledEvidence, RetractionRecord
from fourfold.ontology.editions import EarlierEdition, Period
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.resources import (
    ROUNDED,
    Figure,
    Iri,
    Resource,
    class_name,
    properties,
    record,
)
from fourfold.ontology.summaries import SummaryRecord

Label = Annotated[str, "rdfs:label"]
Name = Annotated[str, "ff:name"]
Text = Annotated[str, "ff:text"]
Rank = Annotated[int, "ff:rank", Figure.EXACT]
CountedIn = Annotated[int | None, "ff:countedIn", Figure.EXACT]
Description = Annotated[str | None, "dcterms:description"]
Publisher = Annotated[Iri | None, "dcterms:publisher"]
Licence = Annotated[Iri | None, "dcterms:license"]


RARER_VALUES = "rarer values"
"""The name of the bin into which labels of too few rows are merged."""


@record("ff:Attribute")
class AttributeRecord(Resource):
    name: Name
    label: Label
    unit: Annotated[str | None, "ff:unit"] = None
    formula: Annotated[str | None, "ff:calculatedAs"] = None


@record("ff:Bin")
class Bin(Resource):
    label: Label
    rank: Rank
    rows: Annotated[int, "ff:rows"]


@record("ff:Profile")
class Profile(Resource):
    attribute: Annotated[AttributeRecord, "ff:attribute"]
    rank: Rank
    scale: Annotated[str, "ff:scale"]
    bins: Annotated[tuple[Bin, ...], "ff:bin"]
    missing_codes: Annotated[tuple[str, ...], "ff:missingCode"] = ()
    cuts: Annotated[str | None, "ff:cuts"] = None
    unit: Annotated[str | None, "ff:valuesIn"] = None
    unit_iri: Annotated[Iri | None, "qudt:hasUnit"] = None
    counted_in: CountedIn = None


@record("ff:Standstill")
class StandstillRecord(Resource):
    label: Label
    rows: Annotated[int, "ff:rows"]
    spells: Annotated[int, "ff:stops", Figure.EXACT]
    about: Annotated[tuple[AttributeRecord, ...], "ff:standsStill"]


@record("ff:ClassNote")
class ClassNote(Resource):
    name: Annotated[str, "ff:className"]
    label: Label


@record("ff:DataSet", "prov:Entity")
class DataSet(Resource):
    label: Label
    rows: Annotated[int, "ff:rows"]
    noun: Annotated[str, "ff:noun"]
    features: Annotated[tuple[str, ...], "ff:feature"] = ()
    profiles: Annotated[tuple[Profile, ...], "ff:profile"] = ()
    notes: Annotated[tuple[str, ...], "skos:note"] = ()
    dependence: Annotated[str | None, "ff:dependence"] = None
    effective_rows: Annotated[int | None, "ff:effectiveRows"] = None
    standstill: Annotated[StandstillRecord | None, "ff:standstill"] = None
    events: Annotated[int | None, "ff:events"] = None
    """None without a log. Without a table, the events are also the rows."""
    event_classes: Annotated[int | None, "ff:eventClasses", Figure.EXACT] = None
    sequences: Annotated[int | None, "ff:sequences"] = None
    in_seconds: Annotated[bool | None, "ff:inSeconds"] = None
    class_notes: Annotated[tuple[ClassNote, ...], "ff:classNote"] = ()
    alignment: Annotated[str | None, "ff:alignment"] = None
    tags: Annotated[tuple[TagRecord, ...], "ff:tag"] = ()
    assets: Annotated[tuple[AssetRecord, ...], "ff:hasAsset"] = ()
    tag_classes: Annotated[tuple[TagClassRecord, ...], "ff:hasTagClass"] = ()


@record("ff:CauseMean")
class CauseMean(Resource):
    attribute: Annotated[AttributeRecord, "ff:attribute"]
    mean: Annotated[float, "ff:mean", Figure.MEAN]


@record("ff:Stratum")
class Stratum(Resource):
    rank: Rank
    conditions: Annotated[tuple[str, ...], "ff:stratumOf"]
    """The text of a literal on each cause."""
    rows: Annotated[int, "ff:rows", Figure.GROUP]
    mean: Annotated[float, "ff:mean", Figure.MEAN]
    cause_means: Annotated[tuple[CauseMean, ...], "ff:causeMean"] = ()


@record("ff:Level")
class Level(Resource):
    """An attribute's mean at a site, or the share of one of its categories."""

    attribute: Annotated[AttributeRecord, "ff:attribute"]
    rank: Rank
    text: Text
    """The attribute's name, or the category as a literal."""
    label: Label
    is_share: Annotated[bool, "ff:isShare"]
    is_target: Annotated[bool, "ff:isTarget"]
    rows: Annotated[int, "ff:rows"]
    mean: Annotated[float, "ff:mean", Figure.MEAN]
    deviation: Annotated[float, "ff:deviation"]
    error: Annotated[float, "ff:standardError"]
    lower_quartile: Annotated[float | None, "ff:lowerQuartile"] = None
    median: Annotated[float | None, "ff:median"] = None
    upper_quartile: Annotated[float | None, "ff:upperQuartile"] = None
    strata: Annotated[tuple[Stratum, ...], "ff:stratum"] = ()
    cause_means: Annotated[tuple[CauseMean, ...], "ff:causeMean"] = ()
    error_given_causes: Annotated[float | None, "ff:errorGivenCauses"] = None


@record("ff:Pattern")
class Pattern(Resource):
    """What a finding is evidence on. It is the same at every site."""

    text: Text
    label: Label
    about: Annotated[tuple[AttributeRecord, ...], "ff:about"] = ()

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        """The attributes that it concludes on, if it has a direction."""
        return ()

    @property
    def wording(self) -> str:
        """What it claims where it holds. The label of a rule says "if" and "then", and so more."""
        return self.label


@record("ff:Explanation")
class ExplanationRecord(Resource):
    label: Label
    step: Annotated[Step, "ff:step"]
    items: Annotated[tuple[Pattern, ...], "ff:item"] = ()
    sources: Annotated[tuple[str, ...], "ff:source"] = ()
    premise: Annotated[Pattern | None, "ff:premise"] = None


@record("ff:Finding")
class Finding(Resource):
    """One site's evidence on a pattern: the columns that every table of findings has."""

    pattern: Annotated[Pattern, "ff:pattern"]
    data_set: Annotated[DataSet, "ff:dataSet"]
    outcome: Annotated[Outcome | None, "ff:outcome"] = None
    rank: Annotated[int | None, "ff:rank", Figure.EXACT] = None
    """None for a pattern that another site found, and that was only counted here."""
    p_value: Annotated[float | None, "ff:pValue", ROUNDED] = None
    p_adjusted: Annotated[float | None, "ff:pAdjusted", ROUNDED] = None
    status: Annotated[Status | None, "ff:status"] = None
    explanation: Annotated[ExplanationRecord | None, "ff:explanation"] = None
    group: Annotated[int | None, "ff:group", Figure.EXACT] = None
    significant: Annotated[bool | None, "ff:significant"] = None
    redundant: Annotated[bool | None, "ff:redundant"] = None
    design_effect: Annotated[float | None, "ff:designEffect", ROUNDED] = None
    stability: Annotated[Stability | None, "ff:stability"] = None
    spells: Annotated[str | None, "ff:spellShares"] = None
    since_last: Annotated[Change | None, "ff:sinceLast"] = None
    brief_before: Annotated[str | None, "ff:evidenceBefore"] = None
    change_rank: Annotated[int | None, "ff:changeRank", Figure.EXACT] = None
    history: Annotated[str | None, "ff:history"] = None
    weaker_since: Annotated[int | None, "ff:weakerSince", Figure.EXACT] = None
    counted_in: CountedIn = None

    is_decided_on: ClassVar[bool] = True
    """Whether an expert can say that it is known, dismiss it or follow it up."""
    is_tracked: ClassVar[bool] = True
    """Whether an edition tells what has become of it. A link's rules tell that for the link."""

    @property
    def subject(self) -> str:
        """The text that names it in such a decision. It is empty where there is none to make."""
        return self.pattern.text if self.is_decided_on else ""

    @classmethod
    def are_claims(cls, findings: FindingTable[Any]) -> pl.Series:
        """Whether each finding is for an expert to read and decide on, and so counts in tallies."""
        return pl.Series(np.full(len(findings), cls.is_decided_on))

    @classmethod
    def subjects(cls, findings: FindingTable[Any]) -> list[tuple[Resource, ...]]:
        """What each finding is evidence on. Two sites' findings are compared if this is equal."""
        return list(zip(findings.values("pattern")))

    @classmethod
    def terms(cls, findings: FindingTable[Any]) -> Sequence[Hashable]:
        """The windows and events by which each finding was counted, where its pattern has none.

        Sites' counts are compared only if these are equal. None fits any.
        """
        return [None] * len(findings)

    @classmethod
    def outcomes(cls, findings: FindingTable[Any]) -> pl.Series:
        """Whether each pattern holds at its site, as the value of an ``Outcome``."""
        return findings.column("outcome").cast(pl.String).fill_null(Outcome.NOT_TESTED.value)

    @classmethod
    def are_counted(cls, findings: FindingTable[Any]) -> pl.Series:
        """Whether each finding has its evidence."""
        return cls.outcomes(findings).is_in([Outcome.HOLDS.value, Outcome.FAILS.value])

    @property
    def direction(self) -> int:
        """1 or -1 for a rise or a fall that neither its pattern nor its strength tells, else 0."""
        return 0

    @property
    def wording(self) -> str:
        """What it claims, as a sentence that could stand above any site's or edition's counts."""
        return getattr(self, "reading", None) or self.pattern.wording

    @property
    def sentence(self) -> Sentence:
        """What this site's counts say, with the figures."""
        figures = "" if getattr(self, "reading", None) else self.brief
        return Sentence.of(self.wording).with_figures(figures)

    @property
    def table(self) -> FourFold | None:
        """The four-fold table, if there is one."""
        return None

    @property
    def brief(self) -> str:
        """The evidence in a few words, for a cell of a table of sites."""
        return ""


@record()
class Counted(Resource):
    """The columns of a four-fold table."""

    a: Annotated[int | None, "ff:a"] = None
    b: Annotated[int | None, "ff:b"] = None
    c: Annotated[int | None, "ff:c"] = None
    d: Annotated[int | None, "ff:d"] = None
    confidence: Annotated[float | None, "ff:confidence"] = None
    lift: Annotated[float | None, "ff:lift"] = None

    @property
    def table(self) -> FourFold | None:
        if self.a is None or self.b is None or self.c is None or self.d is None:
            return None
        return FourFold(self.a, self.b, self.c, self.d)

    @property
    def brief(self) -> str:
        a, b, c, d = self.table or (0, 0, 0, 0)
        others = f", others {c / (c + d):.0%}" if c + d else ""
        return f"{a:,} of {a + b:,} ({a / (a + b):.0%}){others}" if a + b else ""


@record("ff:Question")
class Answer(Resource):
    """A question as one site asked it, with its table of findings."""

    name: Name
    label: Label
    rank: Rank
    description: Description = None
    formulas: Annotated[tuple[Pattern, ...], "ff:formula"] = ()
    findings: Annotated[FindingTable[Finding], "ff:finding"] = field(
        default_factory=lambda: FindingTable(Finding)
    )
    carried: Annotated[tuple[FindingTable[Finding], ...], "ff:earlierFinding"] = ()
    """Findings of earlier editions that were not found again, with their present counts."""
    candidates: Annotated[int | None, "ff:candidates", Figure.EXACT] = None
    found: Annotated[int | None, "ff:found", Figure.EXACT] = None
    withheld: Annotated[int | None, "ff:withheld", Figure.EXACT] = None
    untested: Annotated[int | None, "ff:untested", Figure.EXACT] = None
    claims: Annotated[int | None, "ff:claims", Figure.EXACT] = None
    set_aside: Annotated[int | None, "ff:setAside", Figure.EXACT] = None
    groups_to_read: Annotated[int | None, "ff:groupsToRead", Figure.EXACT] = None
    drifting: Annotated[int | None, "ff:couldBeDrift"] = None
    not_tried: Annotated[str | None, "ff:notTried"] = None
    whole_list: Annotated[str | None, "ff:wholeList"] = None
    targets: Annotated[tuple[str, ...], "ff:targetName"] = ()

    is_compared: ClassVar[bool] = True
    """Whether a global report lines its findings up with other sites'."""

    @property
    def tables(self) -> list[FindingTable[Finding]]:
        """Its findings, in a table for each of their classes."""
        return [self.findings]

    @property
    def criteria(self) -> list[str | None]:
        """The settings that two questions must share for "holds" to mean the same in both."""
        return []

    @property
    def asked_as(self) -> str:
        """The kind of question and its criteria, as ``ff:askedAs`` spells them."""
        return "; ".join(filter(None, [class_name(type(self)), *self.criteria]))

    def question_only(self) -> Self:
        """The same question without findings, formulas, pictures or any other list."""
        empty: dict[str, Any] = {
            name: () if x.many else FindingTable(x.row_type)
            for name, x in properties(type(self)).items()
            if x.many or x.row_type
        }
        return replace(self, **empty)


@record("ff:Belief", "prov:Entity")
class Belief(Resource):
    """A line of a site's knowledge, whether or not it is in force."""

    rank: Rank
    text: Text
    label: Label
    pattern: Annotated[Pattern | None, "ff:states"] = None
    layer: Annotated[str | None, "ff:layer"] = None
    source: Annotated[Agent | None, "prov:wasAttributedTo"] = None
    date: Annotated[datetime | None, "prov:generatedAtTime"] = None
    note: Annotated[str | None, "skos:note"] = None
    quoted_from: Annotated[Iri | None, "prov:wasQuotedFrom"] = None
    overruled_by: Annotated["Belief | None", "ff:overruledBy"] = None
    retraction: Annotated[RetractionRecord | None, "prov:wasInvalidatedBy"] = None

    @property
    def is_in_force(self) -> bool:
        return not (self.retraction or self.overruled_by)


@record("ff:TrackRecord")
class TrackRecord(Resource):
    """How an item has fared at one site, edition by edition."""

    text: Text
    pattern: Annotated[Pattern, "ff:tracks"]
    trials: Annotated[tuple[ItemTrial, ...], "ff:trial"]
    sources: Annotated[tuple[str, ...], "ff:source"] = ()
    pooled: Annotated[PooledEvidence | None, "ff:pooledEvidence"] = None


@record("ff:Report", "dcat:Dataset", "prov:Entity")
class Report(Resource):
    title: Annotated[str, "dcterms:title"]
    issued: Annotated[datetime, "dcterms:issued"]
    format_version: Annotated[int, "ff:formatVersion", Figure.EXACT]
    generator: Annotated[str, "ff:generator"]
    data_set: Annotated[DataSet, "prov:wasDerivedFrom"]
    answers: Annotated[tuple[Answer, ...], "ff:question"]
    description: Description = None
    credit: Annotated[str | None, "dcterms:rights"] = None
    publisher: Publisher = None
    licence: Licence = None
    disclosure: Annotated[Disclosure | None, "ff:disclosure"] = None
    levels: Annotated[tuple[Level, ...], "ff:level"] = ()
    beliefs: Annotated[tuple[Belief, ...], "ff:belief"] = ()
    track_records: Annotated[tuple[TrackRecord, ...], "ff:trackRecord"] = ()
    edition: Annotated[int | None, "ff:edition", Figure.EXACT] = None
    """None in a report that is no part of a study's website, or that an early release wrote."""
    checksum: Annotated[str | None, "ff:dataChecksum"] = None
    period: Annotated[Period | None, "dcterms:temporal"] = None
    revises: Annotated[Iri | None, "prov:wasRevisionOf"] = None
    news: Annotated[str | None, "ff:whatChanged"] = None
    earlier: Annotated[tuple[EarlierEdition, ...], "ff:earlierEdition"] = ()
    summaries: Annotated[tuple[SummaryRecord, ...], "ff:summary"] = ()

    @property
    def edition_label(self) -> str:
        return self.period.label if self.period else f"edition {self.edition or 1}"
