"""The records of the drivers of an outcome. ``terms/drivers.ttl`` defines each term."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import polars as pl

from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent, attributes_in
from fourfold.ontology.iris import pattern_iri
from fourfold.ontology.records import Answer, AttributeRecord, Finding, Label, Pattern, Rank, Report
from fourfold.ontology.resources import Figure, Resource, record

Part = AttributeRecord | Cedent

SIGNS = {"rises": 1, "falls": -1}


def text_of(part: Part) -> str:
    return part.text if isinstance(part, Cedent) else part.name


def attributes_behind(part: Part) -> tuple[AttributeRecord, ...]:
    return attributes_in(part) if isinstance(part, Cedent) else (part,)


class Factor(NamedTuple):
    """One side of a term: an attribute, a formula, or what is read from a column of times."""

    part: Part
    clock: str | None = None

    @property
    def text(self) -> str:
        return self._cycle + text_of(self.part)

    @property
    def label(self) -> str:
        return self._cycle + self.part.label

    @property
    def _cycle(self) -> str:
        return f"{self.clock} of " if self.clock not in (None, "time") else ""


@record("ff:Driver")
class DriverPattern(Pattern):
    driven: Annotated[Part, "ff:driven"]
    first: Annotated[Part, "ff:firstFactor"]
    first_clock: Annotated[str | None, "ff:firstClock"] = None
    second: Annotated[Part | None, "ff:secondFactor"] = None
    second_clock: Annotated[str | None, "ff:secondClock"] = None

    @property
    def factors(self) -> list[Factor]:
        second = [Factor(self.second, self.second_clock)] if self.second else []
        return [Factor(self.first, self.first_clock), *second]

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return attributes_behind(self.driven)


def driver_pattern(factors: Sequence[Factor], driven: Part) -> DriverPattern:
    text = f"{' × '.join(x.text for x in factors)} drives {text_of(driven)}"
    whether = "whether " * isinstance(driven, Cedent)
    parts = [*(x.part for x in factors), driven]
    first, *others = factors
    return DriverPattern(
        iri=pattern_iri(text),
        text=text,
        label=f"{' × '.join(x.label for x in factors)} drives {whether}{driven.label}.",
        about=tuple(dict.fromkeys(y for x in parts for y in attributes_behind(x))),
        driven=driven,
        first=first.part,
        first_clock=first.clock,
        second=others[0].part if others else None,
        second_clock=others[0].clock if others else None,
    )


@record("ff:OutcomeModel")
class ModelRecord(Resource):
    """One without a link could not be fitted."""

    rank: Rank
    label: Label
    driven: Annotated[Part, "ff:driven"]
    link: Annotated[str | None, "ff:linkFunction"] = None
    intercept: Annotated[float | None, "ff:intercept"] = None
    ceiling: Annotated[float | None, "ff:ceiling"] = None
    mean: Annotated[float | None, "ff:mean", Figure.MEAN] = None
    explained: Annotated[float | None, "ff:explainedInTurn"] = None
    explained_in_blocks: Annotated[float | None, "ff:explainedInBlocks"] = None
    drift: Annotated[float | None, "ff:leftAsDrift"] = None


@record("ff:EffectPoint")
class EffectPoint(Resource):
    """Each factor has a number or a label. A point with neither is that of a missing cell."""

    rank: Rank
    first_value: Annotated[float | None, "ff:firstValue"] = None
    first_label: Annotated[str | None, "ff:firstLabel"] = None
    second_value: Annotated[float | None, "ff:secondValue"] = None
    second_label: Annotated[str | None, "ff:secondLabel"] = None
    adds: Annotated[float, "ff:adds"]
    expected: Annotated[float | None, "ff:expectedOutcome"] = None
    lower: Annotated[float | None, "ff:expectedFrom"] = None
    upper: Annotated[float | None, "ff:expectedTo"] = None

    @property
    def first(self) -> float | str | None:
        return self.first_value if self.first_label is None else self.first_label

    @property
    def second(self) -> float | str | None:
        return self.second_value if self.second_label is None else self.second_label


@record("ff:DataPoint")
class DataPoint(Resource):
    rank: Rank
    first_value: Annotated[float | None, "ff:firstValue"] = None
    first_label: Annotated[str | None, "ff:firstLabel"] = None
    mean: Annotated[float, "ff:mean", Figure.MEAN]
    scatter: Annotated[float | None, "ff:scatter"] = None

    @property
    def first(self) -> float | str | None:
        return self.first_value if self.first_label is None else self.first_label


@record("ff:DriverFinding")
class DriverFinding(Finding):
    pattern: Annotated[DriverPattern, "ff:pattern"]
    outcome: Annotated[Outcome, "ff:outcome"]
    evidence: Annotated[Verdict | None, "ff:evidence"] = None
    share: Annotated[float | None, "ff:shareOfVariance"] = None
    shape: Annotated[str | None, "ff:shape"] = None
    reading: Annotated[str | None, "rdfs:comment"] = None
    formula: Annotated[str | None, "ff:decidedAs"] = None
    is_time: Annotated[bool | None, "ff:isPassingOfTime"] = None
    is_used: Annotated[bool | None, "ff:isInModel"] = None
    model: Annotated[ModelRecord | None, "ff:ofModel"] = None
    alike: Annotated[tuple[AttributeRecord, ...], "ff:nearCopy"] = ()
    points: Annotated[tuple[EffectPoint, ...], "ff:effectPoint"] = ()
    dots: Annotated[tuple[DataPoint, ...], "ff:dataPoint"] = ()

    @classmethod
    def are_claims(cls, findings: FindingTable[Any]) -> pl.Series:
        return findings.column("formula").is_not_null()

    @property
    def subject(self) -> str:
        return self.formula or ""

    @property
    def direction(self) -> int:
        return SIGNS.get(self.shape or "", 0)

    @property
    def is_confirmed(self) -> bool:
        return self.evidence is Verdict.CONFIRMED

    @property
    def is_firm(self) -> bool:
        """Whether it is confirmed, or else in the model as the passing of time or as known."""
        is_asked = bool(self.explanation and self.explanation.items)
        return self.is_confirmed or bool(self.is_used and (self.is_time or is_asked))

    @property
    def brief(self) -> str:
        if self.share is None or self.evidence is Verdict.NO_EVIDENCE:
            return ""
        share = f"{self.share:.0%}" if self.share >= 0.005 else "<1%"
        return f"{share}, {self.shape}" + ", could be drift" * (not self.is_confirmed)


@record("ff:DriverQuestion")
class DriverAnswer(Answer):
    findings: Annotated[FindingTable[DriverFinding], "ff:finding"]
    models: Annotated[tuple[ModelRecord, ...], "ff:outcomeModel"] = ()
    columns: Annotated[str | None, "ff:columnsTried"] = None

    def drivers_of(self, model: ModelRecord) -> list[DriverFinding]:
        return [x for x in self.findings.ranked if x.model == model]


def modelled_columns(report: Report) -> dict[str, list[tuple[DriverAnswer, ModelRecord]]]:
    """By the column that they are about, the models of the first question that has any."""
    found: dict[str, list[tuple[DriverAnswer, ModelRecord]]] = {}
    for answer in (x for x in report.answers if isinstance(x, DriverAnswer)):
        for model in (x for x in answer.models if x.link):
            own = found.setdefault(attributes_behind(model.driven)[0].name, [])
            own += [(answer, model)] * (not own or own[0][0] is answer)
    return found
