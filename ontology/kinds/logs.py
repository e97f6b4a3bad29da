"""The records of a log: its classes of events, and its profile."""

from typing import Annotated

from fourfold.inputs.logs.details import class_words
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.iris import segment
from fourfold.ontology.records import Answer, AttributeRecord, Rank
from fourfold.ontology.resources import Figure, Resource, record
from fourfold.ontology.vocabulary import SHARED


@record("ff:EventClass")
class EventClass(AttributeRecord):
    pass


def event_class(name: str) -> EventClass:
    """A class of events, or a variable, which is the same at every site that has its name."""
    return EventClass(iri=f"{SHARED}event/{segment(name)}", name=name, label=class_words(name))


@record("ff:ClassTally")
class ClassTally(Resource):
    event_class: Annotated[EventClass, "ff:eventClass"]
    rank: Rank
    events: Annotated[int, "ff:events"]
    chattering: Annotated[int | None, "ff:chattering", Figure.PART] = None
    period: Annotated[float | None, "ff:period"] = None


@record("ff:CaseStep")
class CaseStep(Resource):
    event_class: Annotated[EventClass, "ff:eventClass"]
    rank: Rank
    cases: Annotated[int, "ff:cases", Figure.GROUP]
    median_age: Annotated[float, "ff:medianAge"]
    ages: Annotated[tuple[float, ...], "ff:stepAges"]


@record("ff:Pathway")
class Pathway(Resource):
    rank: Rank
    cases: Annotated[int, "ff:cases", Figure.GROUP]
    steps: Annotated[tuple[CaseStep, ...], "ff:pathwayStep"]


@record("ff:LogQuestion")
class LogAnswer(Answer):
    tallies: Annotated[FindingTable[ClassTally], "ff:tally"]
    log_duration: Annotated[float | None, "ff:logDuration"] = None
    chattering: Annotated[int | None, "ff:chattering", Figure.PART] = None
    floods: Annotated[int | None, "ff:floods"] = None
    flooded: Annotated[int | None, "ff:flooded"] = None
    steps: Annotated[tuple[CaseStep, ...], "ff:caseStep"] = ()
    pathways: Annotated[tuple[Pathway, ...], "ff:pathway"] = ()
