"""The records of an alarm system's assessment. ``terms/alarms.ttl`` defines each term."""

from datetime import datetime
from typing import Annotated

from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.logs import EventClass
from fourfold.ontology.records import Answer, Label, Rank
from fourfold.ontology.resources import Figure, Resource, record

Alarm = Annotated[EventClass, "ff:eventClass"]
Raises = Annotated[int, "ff:raises", Figure.GROUP]
Begins = Annotated[datetime | None, "ff:begins"]


@record()
class Nuisances(Resource):
    rank: Rank
    count: Raises
    chattering: Annotated[int | None, "ff:chatteringRaises", Figure.PART] = None
    fleeting: Annotated[int | None, "ff:fleetingRaises", Figure.PART] = None
    stale: Annotated[int | None, "ff:staleRaises", Figure.PART] = None


@record("ff:AlarmTally")
class AlarmTally(Nuisances):
    event_class: Alarm
    original: Annotated[EventClass | None, "ff:duplicateOf"] = None


@record("ff:PriorityShare")
class PriorityShare(Resource):
    label: Label
    rank: Rank
    raises: Raises


@record("ff:LoadSpell")
class LoadSpell(Resource):
    rank: Rank
    raises: Raises
    periods: Annotated[int, "ff:periods", Figure.EXACT]
    peak: Annotated[int, "ff:peakRate"]
    flood_share: Annotated[float, "ff:floodShare"]


@record("ff:Console")
class Console(Nuisances):
    label: Label
    bad_actor_share: Annotated[float, "ff:badActorShare"]
    duplicates: Annotated[int, "ff:duplicates", Figure.EXACT]
    periods: Annotated[int | None, "ff:periods", Figure.EXACT] = None
    mean_rate: Annotated[float | None, "ff:meanRate"] = None
    peak: Annotated[int | None, "ff:peakRate"] = None
    floods: Annotated[int | None, "ff:floodCount", Figure.EXACT] = None
    flood_share: Annotated[float | None, "ff:floodShare"] = None
    busy_share: Annotated[float | None, "ff:busyShare"] = None
    stale_peak: Annotated[int | None, "ff:stalePeak"] = None
    priorities: Annotated[tuple[PriorityShare, ...], "ff:priority"] = ()
    begins: Begins = None
    spell_count: Annotated[int | None, "ff:spells", Figure.EXACT] = None
    spells: Annotated[tuple[LoadSpell, ...], "ff:loadSpell"] = ()


@record("ff:Remedy")
class RemedyRecord(Resource):
    rank: Rank
    event_class: Alarm
    change: Annotated[str, "ff:change"]
    delay: Annotated[float, "ff:changeDelay"]
    cause: Annotated[EventClass | None, "ff:suppressedBy"] = None
    saved: Annotated[int, "ff:saved"]
    flood_share: Annotated[float, "ff:floodShare"]
    saved_together: Annotated[int, "ff:savedTogether"]
    flood_share_together: Annotated[float, "ff:floodShareTogether"]
    heard_share: Annotated[float | None, "ff:heardShare"] = None
    masked_share: Annotated[float | None, "ff:maskedShare"] = None


@record("ff:FloodGroup")
class FloodGroup(Resource):
    rank: Rank
    floods: Annotated[int, "ff:floodCount", Figure.EXACT]
    raises: Raises
    first_out: Annotated[EventClass | None, "ff:firstOut"] = None
    usual: Annotated[tuple[EventClass, ...], "ff:usualAlarm"] = ()


@record("ff:FloodLane")
class FloodLane(Resource):
    rank: Rank
    event_class: Alarm
    raises: Raises
    times: Annotated[tuple[float, ...], "ff:raisedAfter"]
    devices: Annotated[tuple[str, ...], "ff:device"] = ()


@record("ff:Flood")
class Flood(Resource):
    rank: Rank
    raises: Raises
    periods: Annotated[int, "ff:periods", Figure.EXACT]
    begins: Begins = None
    first_out: Annotated[EventClass | None, "ff:firstOut"] = None
    lanes: Annotated[tuple[FloodLane, ...], "ff:lane"] = ()


@record("ff:AlarmQuestion")
class AlarmAnswer(Answer):
    tallies: Annotated[FindingTable[AlarmTally], "ff:alarm"]
    consoles: Annotated[tuple[Console, ...], "ff:console"] = ()
    remedies: Annotated[tuple[RemedyRecord, ...], "ff:remedy"] = ()
    flood_groups: Annotated[tuple[FloodGroup, ...], "ff:floodGroup"] = ()
    floods: Annotated[tuple[Flood, ...], "ff:flood"] = ()
    of_cases: Annotated[bool | None, "ff:ofCases"] = None
    has_clears: Annotated[bool, "ff:hasClears"]
    period: Annotated[float, "ff:ratePeriod"]
    flood_above: Annotated[int, "ff:floodAbove", Figure.EXACT]
    flood_below: Annotated[int, "ff:floodBelow", Figure.EXACT]
    chatter_count: Annotated[int, "ff:chatterCount", Figure.EXACT]
    chatter_within: Annotated[float, "ff:chatterWithin"]
    fleeting_within: Annotated[float, "ff:fleetingWithin"]
    stale_after: Annotated[float, "ff:staleAfter"]
    bad_actors: Annotated[int, "ff:badActors", Figure.EXACT]
