"""The records of episodes and episode rules. ``terms/episodes.ttl`` defines each term."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from fourfold.grammar.judgements import Outcome, Status
from fourfold.ontology.guha import Explanation
from fourfold.ontology.logs import EventClass, event_class
from fourfold.ontology.mapping import Resource
from fourfold.ontology.patterns import pattern_iri
from fourfold.ontology.records import Finding, Pattern, Question, log_odds_ratio


@dataclass(frozen=True, kw_only=True)
class EpisodeMember(Resource):
    event_class: EventClass
    rank: int


@dataclass(frozen=True, kw_only=True)
class Episode(Pattern):
    members: Annotated[tuple[EpisodeMember, ...], "ff:episodeMember"]
    serial: bool

    @property
    def names(self) -> list[str]:
        return [x.event_class.name for x in self.members]


@dataclass(frozen=True, kw_only=True)
class EpisodeRule(Pattern):
    antecedent: Annotated[Episode, "ff:ifEpisode"]
    consequent: Annotated[Episode, "ff:thenEpisode"]


@dataclass(frozen=True, kw_only=True)
class EpisodeFinding(Finding):
    """On an episode or an episode rule. One that was only counted here has no support."""

    outcome: Outcome
    support: Annotated[int | None, "ff:episodeSupport"] = None
    support_at_least: int | None = None
    support_at_most: int | None = None
    confidence: Annotated[float | None, "ff:episodeConfidence"] = None
    span: Annotated[float | None, "ff:episodeSpan"] = None
    gap: Annotated[float | None, "ff:episodeGap"] = None
    mean_gap: float | None = None
    trials: Annotated[int | None, "ff:episodeTrials"] = None
    hits: Annotated[int | None, "ff:episodeHits"] = None
    shifted_hits: float | None = None
    weakest: Annotated[EventClass | None, "ff:weakestEvent"] = None
    significant: bool | None = None
    group: int | None = None
    status: Status | None = None
    explanation: Explanation | None = None

    @property
    def effect(self) -> tuple[float, float] | None:
        if self.trials is None or self.hits is None or self.shifted_hits is None:
            return None
        hits, shifted = self.hits, self.shifted_hits
        return log_odds_ratio(hits, self.trials - hits, shifted, self.trials - shifted)

    @property
    def brief(self) -> str:
        if not self.trials or self.hits is None or self.shifted_hits is None:
            return ""
        return f"{self.hits:,} of {self.trials:,}, by chance {self.shifted_hits:,.0f}"


@dataclass(frozen=True, kw_only=True)
class EpisodeQuestion(Question):
    min_support: int | None = None
    standing_out: int


class EpisodeRuleQuestion(EpisodeQuestion):
    pass


def event_text(name: str) -> str:
    """A name as it stands among others."""
    return json.dumps(name, ensure_ascii=False) if re.search(r'[\s",{}→⇒]', name) else name


def episode(names: Iterable[str], serial: bool = False) -> Episode:
    """A parallel episode's names come in the order of a log's classes, which no log changes."""
    events = tuple(map(event_class, names))
    serial = serial and len(events) > 1
    text = "{" + (" → " if serial else ", ").join(event_text(x.name) for x in events) + "}"
    iri, (*first, last) = pattern_iri(text), (x.name for x in events)
    listed = ", then ".join([*first, last]) if serial else f"{', '.join(first)} and {last}"
    return Episode(
        iri=iri,
        text=text,
        label=listed if first else last,
        about=tuple(dict.fromkeys(events)),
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
        about=tuple(dict.fromkeys((*antecedent.about, *consequent.about))),
        antecedent=antecedent,
        consequent=consequent,
    )
