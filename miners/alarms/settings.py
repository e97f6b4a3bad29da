"""The thresholds of an assessment. ``docs/reference/alarms.md`` describes each key."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.logs.durations import read_duration
from fourfold.inputs.settings import Option, QuestionSettings, read_share

Duration = Annotated[float, BeforeValidator(read_duration), Field(le=1e9)]
Count = Annotated[int, Field(ge=1, le=10**9)]


class AlarmSettings(QuestionSettings):
    period: Annotated[
        Duration, Field(ge=1), Option("TIME", "The period of the alarm rate. By default 10min.")
    ] = 600.0
    flood_above: Annotated[
        Count, Option("N", "A period with more raises starts a flood. By default 10.")
    ] = 10
    flood_below: Annotated[
        Count, Option("N", "A period with fewer ends a flood. By default 5.")
    ] = 5
    chatter_count: Annotated[
        int,
        Field(ge=2, le=10**6),
        Option("N", "So many quick raises are chattering. By default 3."),
    ] = 3
    chatter_within: Annotated[
        Duration, Option("TIME", "Chattering raises come within this. By default 60s.")
    ] = 60.0
    fleeting_within: Annotated[
        Duration, Option("TIME", "A fleeting raise clears within this. By default 15s.")
    ] = 15.0
    stale_after: Annotated[
        Duration, Option("TIME", "A raise that stands longer is stale. By default 24h.")
    ] = 86_400.0
    duplicate_within: Annotated[
        Duration, Option("TIME", "A duplicate comes so soon after the other. By default 5s.")
    ] = 5
    duplicate_share: Annotated[
        float,
        BeforeValidator(read_share),
        Field(gt=0),
        Option("RATE", "The share of a duplicate's raises that do so. By default 90%."),
    ] = 0.9
    bad_actors: Annotated[
        Count, Option("N", "How many frequent alarms are bad actors. By default 10.")
    ] = 10
    changes: Annotated[
        int, Field(ge=0, le=100), Option("N", "The most changes to propose. By default 5.")
    ] = 5

    @model_validator(mode="after")
    def _floods_can_last(self) -> Self:
        if self.flood_below > self.flood_above + 1:
            raise FourfoldError("a flood would end as it starts. Lower flood_below.")
        return self
