"""The records of relations and signatures. ``terms/signatures.ttl`` defines each term."""

import json
from collections.abc import Hashable, Sequence
from typing import Annotated, Any

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Bounds, Events, Literal
from fourfold.grammar.frequencies import Sentence, percent
from fourfold.grammar.judgements import Outcome, Status
from fourfold.grammar.parser import parse_boolean
from fourfold.grammar.printing import show, show_coefficient
from fourfold.inputs.logs.details import class_words, group_words
from fourfold.miners.signatures.model import USEFUL
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.iris import pattern_iri
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.kinds.logs import EventClass, event_class
from fourfold.ontology.records import Answer, AttributeRecord, Finding, Pattern, Rank
from fourfold.ontology.resources import ROUNDED, Figure, Resource, record

ARROW = " -> "


@record("ff:EventChain")
class EventChain(Pattern):
    announces: Annotated[EventClass, "ff:announces"]
    announces_group: Annotated[bool | None, "ff:announcesGroup"] = None
    condition: Annotated[str | None, "ff:chainCondition"] = None

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return (self.announces,)


def chain_text(steps: Sequence[Sequence[str]]) -> str:
    return ARROW.join(" & ".join(x) for x in steps)


def event_chain(
    steps: Sequence[Sequence[str]], condition: Literal | None = None, is_group: bool = False
) -> EventChain:
    """The pattern of some steps, each of the classes that come together. The last is the target."""
    *first, (target,) = steps
    where, key = show(condition) if condition else None, [x[0] if len(x) == 1 else x for x in steps]
    words = ", then ".join(" with ".join(map(class_words, x)) for x in first) + "," * (
        len(first) > 1
    )
    words += f" announces {group_words(target) if is_group else class_words(target)}"
    return EventChain(
        iri=pattern_iri(json.dumps(["chain", *key, *([{"where": where}] if where else [])])),
        text=chain_text(steps) + (f" / {where}" if where else ""),
        label=words + (f", where {condition_words(condition)}." if condition else "."),
        about=tuple(event_class(x) for step in steps for x in step),
        announces=event_class(target),
        announces_group=is_group or None,
        condition=where,
    )


def condition_words(condition: Literal) -> str:
    values = condition.coefficient
    if isinstance(values, Bounds):
        return f"{condition.attribute} {show_coefficient(values)}"
    return f"{condition.attribute} is {' or '.join(values)}"


def read_condition(text: str) -> Literal:
    if not isinstance(condition := parse_boolean(text), Literal):
        raise FourfoldError(f"a chain's condition is on one column, and {text!r} is not.")
    return condition


@record("ff:TimedLink")
class LinkRecord(Resource):
    rank: Rank
    earlier: Annotated[EventClass, "ff:earlier"]
    later: Annotated[EventClass, "ff:later"]
    min_delay: Annotated[float, "ff:minDelay"]
    max_delay: Annotated[float, "ff:maxDelay"]
    partners: Annotated[tuple[EventClass, ...], "ff:togetherWith"] = ()
    span: Annotated[float | None, "ff:togetherWithin"] = None
    quiet: Annotated[float | None, "ff:quietTime"] = None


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
    cases: Annotated[int | None, "ff:cases", Figure.CASES] = None
    top_share: Annotated[float | None, "ff:topCaseShare"] = None
    anticipation: Annotated[float | None, "ff:anticipation"] = None
    cover: Annotated[float | None, "ff:cover"] = None
    chance: Annotated[float | None, "ff:chance", ROUNDED] = None
    matched_chance: Annotated[float | None, "ff:matchedChance", ROUNDED] = None
    accounts_for: Annotated[float | None, "ff:accountsFor"] = None
    lead_time: Annotated[float | None, "ff:leadTime", Figure.EXACT] = None
    anticipation_low: Annotated[float | None, "ff:anticipationLow", ROUNDED] = None
    anticipation_high: Annotated[float | None, "ff:anticipationHigh", ROUNDED] = None
    cover_low: Annotated[float | None, "ff:coverLow", ROUNDED] = None
    cover_high: Annotated[float | None, "ff:coverHigh", ROUNDED] = None
    first_lead_time: Annotated[float | None, "ff:firstLeadTime"] = None
    false_per_day: Annotated[float | None, "ff:falsePerDay"] = None
    delays: Annotated[tuple[DelayBin, ...], "ff:delayBin"] = ()

    @classmethod
    def terms(cls, findings: FindingTable[Any]) -> list[Hashable]:
        return [
            tuple((x.min_delay, x.max_delay, x.span, x.quiet) for x in own)
            for own in findings.values("links")
        ]

    @property
    def subject(self) -> str:
        first = (y.name for x in self.links for y in (x.earlier, *x.partners))
        return show(Events(tuple(first), (self.links[-1].later.name,)))

    @property
    def is_useful(self) -> bool:
        """Whether it adds to the other signatures, is right often enough, and is not dismissed."""
        is_wanted = not self.redundant and self.status is not Status.DISMISSED
        return is_wanted and (self.anticipation or 0) >= USEFUL

    @property
    def brief(self) -> str:
        if not self.predictions or self.chance is None:
            return ""
        return f"{self.hits:,} of {self.predictions:,}, chance {percent(self.chance)}"

    @property
    def sentence(self) -> Sentence:
        if not self.predictions or self.hits is None or self.chance is None:
            return super().sentence
        share = (
            f"{self.hits:,} of {self.predictions:,} times ({percent(self.hits / self.predictions)})"
        )
        figures = f"that is right {share}, against {percent(self.chance)} by chance"
        return Sentence.of(self.wording).with_figures(figures)


@record("ff:VariableEdge")
class VariableEdge(Resource):
    rank: Rank
    earlier: Annotated[EventClass, "ff:earlier"]
    later: Annotated[EventClass, "ff:later"]
    status: Annotated[Status, "ff:edgeStatus"]


@record("ff:ObservedLink")
class ObservedLink(Resource):
    """The relation that an item's verdict rests on, under the item's own names."""

    rank: Rank
    """That of the item."""
    earlier: Annotated[EventClass, "ff:earlier"]
    later: Annotated[EventClass, "ff:later"]
    min_delay: Annotated[float, "ff:minDelay"]
    max_delay: Annotated[float, "ff:maxDelay"]
    direct: Annotated[bool, "ff:direct"]


@record("ff:RootCause")
class RootCauseRecord(Resource):
    rank: Rank
    event_class: Annotated[EventClass, "ff:eventClass"]
    share: Annotated[float, "ff:setsOffShare"]
    effects: Annotated[tuple[EventClass, ...], "ff:setsOff"] = ()
    of_floods: Annotated[bool, "ff:ofFloods"]


@record("ff:NearMiss")
class NearMissRecord(Resource):
    earlier: Annotated[EventClass, "ff:earlier"]
    reason: Annotated[str, "ff:missedAs"]
    lead_time: Annotated[float, "ff:missedLead"]
    share: Annotated[float, "ff:missedShare"]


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
    observed: Annotated[tuple[ObservedLink, ...], "ff:observedLink"] = ()
    indirect_relations: Annotated[int | None, "ff:indirectRelations", Figure.EXACT] = None
    roots: Annotated[tuple[RootCauseRecord, ...], "ff:rootCause"] = ()
    neighbours: Annotated[int | None, "ff:neighbourPairs", Figure.EXACT] = None
    likely_neighbours: Annotated[int | None, "ff:likelyNeighbourPairs", Figure.EXACT] = None

    @property
    def tables(self) -> list[FindingTable[Finding]]:
        return [self.findings, self.verdicts]


@record("ff:SignatureQuestion")
class SignatureAnswer(ChainAnswer):
    min_anticipation: Annotated[float, "ff:minAnticipation"]
    min_cover: Annotated[float, "ff:minCover"]
    min_lead: Annotated[float | None, "ff:minLead"] = None
    is_in_time: Annotated[bool | None, "ff:warnsInTime"] = None
    near_miss: Annotated[NearMissRecord | None, "ff:nearMiss"] = None

    @property
    def criteria(self) -> list[str | None]:
        least = {"min_anticipation": self.min_anticipation, "min_cover": self.min_cover}
        least["min_lead"] = self.min_lead or 0
        return [self.chain_method, *(f"{name} {x}" for name, x in least.items() if x)]
