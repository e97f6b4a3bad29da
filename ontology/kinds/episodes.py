"""The records of episodes and episode rules. ``terms/episodes.ttl`` defines each term."""

import json
import re
from collections.abc import Hashable, Iterable
from typing import Annotated, Any

import polars as pl

from fourfold.grammar.formulas import Events
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import show
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.iris import pattern_iri
from fourfold.ontology.kinds.logs import EventClass, event_class
from fourfold.ontology.records import Answer, AttributeRecord, Finding, Pattern, Rank
from fourfold.ontology.resources import ROUNDED, Figure, Resource, record


@record("ff:EpisodeMember")
class EpisodeMember(Resource):
    event_class: Annotated[EventClass, "ff:eventClass"]
    rank: Rank


@record("ff:Episode")
class Episode(Pattern):
    members: Annotated[tuple[EpisodeMember, ...], "ff:episodeMember"]
    serial: Annotated[bool, "ff:serial"]

    @property
    def names(self) -> list[str]:
        return [x.event_class.name for x in self.members]


@record("ff:EpisodeRule")
class EpisodeRule(Pattern):
    antecedent: Annotated[Episode, "ff:ifEpisode"]
    consequent: Annotated[Episode, "ff:thenEpisode"]

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return self.consequent.about


@record("ff:EpisodeFinding")
class EpisodeFinding(Finding):
    """On an episode or an episode rule. One that was only counted here has no support."""

    pattern: Annotated[Episode | EpisodeRule, "ff:pattern"]
    outcome: Annotated[Outcome, "ff:outcome"]
    support: Annotated[int | None, "ff:episodeSupport"] = None
    support_at_least: Annotated[int | None, "ff:supportAtLeast"] = None
    support_at_most: Annotated[int | None, "ff:supportAtMost"] = None
    confidence: Annotated[float | None, "ff:episodeConfidence"] = None
    span: Annotated[float | None, "ff:episodeSpan", Figure.EXACT] = None
    gap: Annotated[float | None, "ff:episodeGap", Figure.EXACT] = None
    mean_gap: Annotated[float | None, "ff:meanGap", Figure.EXACT] = None
    trials: Annotated[int | None, "ff:episodeTrials"] = None
    hits: Annotated[int | None, "ff:episodeHits"] = None
    cases: Annotated[int | None, "ff:cases", Figure.CASES] = None
    top_share: Annotated[float | None, "ff:topCaseShare"] = None
    expected: Annotated[float | None, "ff:shiftedHits", ROUNDED] = None
    """The hits when the events are shifted against each other in time."""
    weakest: Annotated[EventClass | None, "ff:weakestEvent"] = None

    @classmethod
    def terms(cls, findings: FindingTable[Any]) -> list[Hashable]:
        rows = zip(*map(findings.values, ("span", "gap", "weakest")), strict=True)
        return [None if span is None else (span, gap, x and x.name) for span, gap, x in rows]

    @classmethod
    def are_claims(cls, findings: FindingTable[Any]) -> pl.Series:
        return (findings.column("group") > 0).fill_null(False)

    @property
    def subject(self) -> str:
        return show(subject_of(self.pattern))

    @property
    def wording(self) -> str:
        own = self.pattern
        return (
            f"{own.label}{',' * own.serial} come together."
            if isinstance(own, Episode)
            else own.label
        )

    @property
    def brief(self) -> str:
        if not self.trials or self.hits is None or self.expected is None:
            return ""
        return f"{self.hits:,} of {self.trials:,}, by chance {self.expected:,.0f}"


@record("ff:EpisodeQuestion")
class EpisodeAnswer(Answer):
    findings: Annotated[FindingTable[EpisodeFinding], "ff:finding"]
    min_support: Annotated[int | None, "ff:minSupport", Figure.EXACT] = None
    standing_out: Annotated[int, "ff:standingOut", Figure.EXACT]


@record("ff:EpisodeRuleQuestion")
class EpisodeRuleAnswer(EpisodeAnswer):
    pass


def subject_of(pattern: Episode | EpisodeRule) -> Events:
    """How a decision names an episode, or a rule."""
    if isinstance(pattern, Episode):
        return Events(tuple(pattern.names))
    return Events(tuple(pattern.antecedent.names), tuple(pattern.consequent.names))


def event_text(name: str) -> str:
    """A name as it stands among others."""
    return json.dumps(name, ensure_ascii=False) if re.search(r'[\s",{}→⇒]', name) else name


def episode(names: Iterable[str], serial: bool = False) -> Episode:
    """The pattern of an episode. A parallel one's names must be in the order of a log's classes."""
    events = tuple(map(event_class, names))
    serial = serial and len(events) > 1
    text = "{" + (" → " if serial else ", ").join(event_text(x.name) for x in events) + "}"
    iri, (*first, last) = pattern_iri(text), (x.label for x in events)
    listed = ", then ".join([*first, last]) if serial else f"{', '.join(first)} and {last}"
    return Episode(
        iri=iri,
        text=text,
        label=listed if first else last,
        about=events,
        members=tuple(
            EpisodeMember(iri=f"{iri}/{rank}", event_class=x, rank=rank)
            for rank, x in enumerate(events, 1)
        ),
        serial=serial,
    )


def episode_rule(antecedent: Episode, consequent: Episode) -> EpisodeRule:
    text = f"{antecedent.text} ⇒ {consequent.text}"
    verb = "come" if len(consequent.members) > 1 else "comes"
    return EpisodeRule(
        iri=pattern_iri(text),
        text=text,
        label=f"After {antecedent.label} {verb} {consequent.label}.",
        about=(*antecedent.about, *consequent.about),
        antecedent=antecedent,
        consequent=consequent,
    )
