"""The records of a report's editions. ``terms/editions.ttl`` defines each term."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Annotated, NamedTuple, Self

from fourfold.ontology.resources import Figure, Iri, Resource, record

_POINT = re.compile(r"\b(\d{1,4}):(-?\d{1,4}\.\d\d)±(\d{1,4}\.\d\d)(\??)")


@record("ff:Period", "dcterms:PeriodOfTime")
class Period(Resource):
    """From when to when the data runs, as months or days in ISO 8601."""

    label: Annotated[str, "rdfs:label"]
    start: Annotated[str, "ff:periodFrom"]
    end: Annotated[str, "ff:periodTo"]

    def is_apart_from(self, other: "Period") -> bool:
        """Whether they have no day in common. One may be in months, and the other in days."""
        pairs = (self.end, other.start), (other.end, self.start)
        return any(end[: len(start)] < start[: len(end)] for end, start in pairs)


@record("ff:EarlierEdition")
class EarlierEdition(Resource):
    """What a report says of one that came before it."""

    rank: Annotated[int, "ff:rank", Figure.EXACT]
    label: Annotated[str, "rdfs:label"]
    issued: Annotated[datetime, "dcterms:issued"]
    report: Annotated[Iri, "ff:archivedAs"]
    news: Annotated[str | None, "ff:whatChanged"] = None


class HistoryPoint(NamedTuple):
    """A finding's strength in one edition, with its standard error."""

    edition: int
    strength: float
    error: float
    is_undecided: bool = False
    """Whether the rows were too few to tell what had become of the finding."""

    def __str__(self) -> str:
        mark = "?" * self.is_undecided
        return f"{self.edition}:{self.strength:z.2f}±{max(0.01, self.error):.2f}{mark}"

    @classmethod
    def all_in(cls, history: str | None) -> list[Self]:
        """Those in the text of ``ff:history``."""
        found = _POINT.findall(history or "")
        return [cls(int(x), float(y), float(z), bool(mark)) for x, y, z, mark in found]


def archived_iri(report: str, edition: int) -> Iri:
    """The IRI that an edition takes when the next one takes the report's own."""
    return Iri(f"{report}/edition/{edition}")


def archived_among(reports: Collection[str]) -> set[str]:
    """Of some reports' IRIs, those of the others' earlier editions."""
    parts = (x.rpartition("/edition/") for x in reports)
    return {"".join(x) for x in parts if x[0] in reports and x[2].isdecimal()}
