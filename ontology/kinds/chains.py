"""The records of relations and signatures. ``terms/signatures.ttl`` defines each term."""

import json
from collections.abc import Hashable, Sequence
from typing import Annotated, Any

from fourfold.grammar.judgements import Outcome, Status
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.iris import pattern_iri
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.kinds.logs import EventClass, event_class
from fourfold.ontology.records import Answer, Finding, Pattern, Rank
from fourfold.ontology.resources import ROUNDED, Resource, record

ARROW = " -> "


@record("ff:EventChain")
class EventChain(Pattern):
    announces: Annotated[EventClass, "ff:announces"]


def event_chain(classes: Sequence[str]) -> EventChain:
    return EventChain(
        iri=pattern_iri(json.dumps(["chain", *classes])),
        text=ARROW.join(classes),
        label=f"{', then '.join(classes[:-1])}{',' * (len(classes) > 2)} announces {classes[-1]}.",
        about=tuple(map(event_class, classes)),
        announces=event_class(classes[-1]),
    )


@record("ff:TimedLink")
class LinkRecord(Resource):
    rank: Rank
    earlier: Annotated[EventClass, "ff:earlier"]
    later: Annotated[EventClass, "ff:later"]
    min_delay: Annotated[float, "ff:minDelay"]
    max_delay: Annotated[float, "ff:maxDelay"]


@record("ff:DelayBin")
class DelayBin(Resource):
    rank: Rank
    min_delay: Annotated[float, "ff:minDelay"]
    max_delay: Annotated[float, "ff:maxDelay"]
    events: Annotated[int, "ff:events"]


@record("ff:ChainFinding")
class ChainFinding(Finding):
    """One that was too rare or absent here has no more than its links and an outcome."""

    pattern: Annotated[EventChain, "ff:pattern"]
    outcome: Annotated[Outcome, "ff:outcome"]
    links: Annotated[tuple[LinkRecord, ...], "ff:timedLink"]
    predictions: Annotated[int | None, "ff:predictions"] = None
    hits: Annotated[int | None, "ff:hits"] = None
    target_events: Annotated[int | None, "ff:targetEvents"] = None
    covered: Annotated[int | None, "ff:covered"] = None
    anticipation: Annotated[float | None, "ff:anticipation"] = None
    cover: Annotated[float | None, "ff:cover"] = None
    chance: Annotated[float | None, "ff:chance", ROUNDED] = None
    lead_time: Annotated[float | None, "ff:leadTime"] = None
    delays: Annotated[tuple[DelayBin, ...], "ff:delayBin"] = ()

    @classmethod
    def terms(cls, findings: FindingTable[Any]) -> list[Hashable]:
        return [tuple((x.min_delay, x.max_delay) for x in own) for own in findings.values("links")]

    @property
    def brief(self) -> str:
        if not self.predictions or self.chance is None:
            return ""
        return f"{self.hits:,} of {self.predictions:,}, chance {self.chance:.0%}"


@record("ff:VariableEdge")
class VariableEdge(Resource):
    rank: Rank
    earlier: Annotated[EventClass, "ff:earlier"]
    later: Annotated[EventClass, "ff:later"]
    status: Annotated[Status, "ff:edgeStatus"]


@record()
class ChainAnswer(Answer):
    findings: Annotated[FindingTable[ChainFinding], "ff:finding"]
    chain_method: Annotated[str, "ff:chainMethod"]

    @property
    def criteria(self) -> list[str | None]:
        return [self.chain_method]


@record("ff:RelationQuestion")
class RelationAnswer(ChainAnswer):
    verdicts: Annotated[FindingTable[ItemFinding], "ff:finding"]
    """On the experts' links."""
    edges: Annotated[tuple[VariableEdge, ...], "ff:variableEdge"] = ()
    indirect_relations: Annotated[int | None, "ff:indirectRelations"] = None

    @property
    def tables(self) -> list[FindingTable[Finding]]:
        return [self.findings, self.verdicts]


@record("ff:SignatureQuestion")
class SignatureAnswer(ChainAnswer):
    min_anticipation: Annotated[float, "ff:minAnticipation"]
    min_cover: Annotated[float, "ff:minCover"]

    @property
    def criteria(self) -> list[str | None]:
        least = {"min_anticipation": self.min_anticipation, "min_cover": self.min_cover}
        return [self.chain_method, *(f"{name} {x}" for name, x in least.items() if x)]
