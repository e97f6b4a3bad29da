"""The records of relations and signatures. ``terms/signatures.ttl`` defines each term."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fourfold.grammar.judgements import Outcome, Status
from fourfold.ontology.guha import Explanation
from fourfold.ontology.logs import EventClass, event_class
from fourfold.ontology.mapping import Resource
from fourfold.ontology.patterns import pattern_iri
from fourfold.ontology.records import Finding, Pattern, Question, log_odds_ratio

ARROW = " -> "


@dataclass(frozen=True, kw_only=True)
class EventChain(Pattern):
    announces: EventClass


def event_chain(classes: Sequence[str]) -> EventChain:
    return EventChain(
        iri=pattern_iri(json.dumps(["chain", *classes])),
        text=ARROW.join(classes),
        label=f"{', then '.join(classes[:-1])}{',' * (len(classes) > 2)} announces {classes[-1]}.",
        about=tuple(map(event_class, dict.fromkeys(classes))),
        announces=event_class(classes[-1]),
    )


@dataclass(frozen=True, kw_only=True)
class TimedLink(Resource):
    rank: int
    earlier: EventClass
    later: EventClass
    min_delay: float
    max_delay: float


@dataclass(frozen=True, kw_only=True)
class DelayBin(Resource):
    rank: int
    min_delay: float
    max_delay: float
    events: int


@dataclass(frozen=True, kw_only=True)
class ChainFinding(Finding):
    """One that was too rare or absent here has no more than its links and an outcome."""

    outcome: Outcome
    links: Annotated[tuple[TimedLink, ...], "ff:timedLink"]
    predictions: int | None = None
    hits: int | None = None
    target_events: int | None = None
    covered: int | None = None
    anticipation: float | None = None
    cover: float | None = None
    chance: float | None = None
    lead_time: float | None = None
    delays: Annotated[tuple[DelayBin, ...], "ff:delayBin"] = ()
    status: Status | None = None
    explanation: Explanation | None = None
    redundant: bool | None = None

    @property
    def effect(self) -> tuple[float, float] | None:
        """The odds of a hit against those of chance, which rests on six times as many trials."""
        if not self.predictions or self.hits is None or self.chance is None:
            return None
        copies = 6 * self.predictions
        lucky = self.chance * copies
        return log_odds_ratio(self.hits, self.predictions - self.hits, lucky, copies - lucky)

    @property
    def brief(self) -> str:
        if not self.predictions or self.chance is None:
            return ""
        return f"{self.hits:,} of {self.predictions:,}, chance {self.chance:.0%}"


@dataclass(frozen=True, kw_only=True)
class VariableEdge(Resource):
    rank: int
    earlier: EventClass
    later: EventClass
    status: Annotated[Status, "ff:edgeStatus"]


@dataclass(frozen=True, kw_only=True)
class _ChainQuestion(Question):
    chain_method: str


@dataclass(frozen=True, kw_only=True)
class RelationQuestion(_ChainQuestion):
    edges: Annotated[tuple[VariableEdge, ...], "ff:variableEdge"] = ()
    indirect_relations: int | None = None


@dataclass(frozen=True, kw_only=True)
class SignatureQuestion(_ChainQuestion):
    min_anticipation: float
    min_cover: float
