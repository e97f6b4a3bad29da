"""The records of a log: its classes of events, and its profile."""

from dataclasses import dataclass
from typing import Annotated

from fourfold.ontology.mapping import Resource
from fourfold.ontology.patterns import segment
from fourfold.ontology.records import Attribute, Question
from fourfold.ontology.vocabulary import SHARED


class EventClass(Attribute):
    pass


def event_class(name: str) -> EventClass:
    """A class of events, or a variable, which is the same at every site that has its name."""
    return EventClass(iri=f"{SHARED}event/{segment(name)}", name=name, label=name)


@dataclass(frozen=True, kw_only=True)
class ClassTally(Resource):
    event_class: EventClass
    rank: int
    events: int
    chattering: int | None = None


@dataclass(frozen=True, kw_only=True)
class LogQuestion(Question):
    tallies: Annotated[tuple[ClassTally, ...], "ff:tally"] = ()
    log_duration: float | None = None
    chattering: int | None = None
    floods: int | None = None
    flooded: int | None = None
