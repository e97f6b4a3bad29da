"""The records of deviations. ``terms/deviations.ttl`` defines each term."""

from typing import Annotated, ClassVar

from fourfold.grammar.formulas import OutOfStep
from fourfold.grammar.printing import show
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.iris import pattern_iri
from fourfold.ontology.records import Answer, AttributeRecord, Finding, Pattern, Rank
from fourfold.ontology.resources import Figure, Resource, record

_UNNAMED = " at some machine"


@record("ff:Deviation")
class DeviationPattern(Pattern):
    attribute: Annotated[AttributeRecord, "ff:attribute"]
    behaviour: Annotated[str, "ff:deviatesAs"]
    is_standing: Annotated[bool, "ff:isStanding"]
    machine: Annotated[str | None, "ff:atMachine"] = None
    """It is empty where the report withholds the name."""

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return (self.attribute,)


def deviation_pattern(
    attribute: AttributeRecord, behaviour: str, is_standing: bool, machine: str | None
) -> DeviationPattern:
    own = OutOfStep(attribute.name, behaviour, machine or None, is_standing)
    text = show(own) + _UNNAMED * (machine == "")
    where = _UNNAMED if machine == "" else f" at {machine}" * bool(machine)
    return DeviationPattern(
        iri=pattern_iri(text),
        text=text,
        label=f"{'Throughout' if is_standing else 'At times'}, {attribute.label} reads "
        f"{behaviour}{where}.",
        about=(attribute,),
        attribute=attribute,
        behaviour=behaviour,
        is_standing=is_standing,
        machine=machine,
    )


@record("ff:TracePoint")
class TracePoint(Resource):
    """The means of some successive rows."""

    rank: Rank
    mean: Annotated[float, "ff:mean", Figure.MEAN]
    expected: Annotated[float, "ff:expectedMean"]
    scatter: Annotated[float, "ff:gapScatter"]
    is_inside: Annotated[bool, "ff:isInSpell"]
    time: Annotated[str | None, "ff:meanTime"] = None


@record("ff:DeviationFinding")
class DeviationFinding(Finding):
    pattern: Annotated[DeviationPattern, "ff:pattern"]
    leads: Annotated[bool | None, "ff:leads"] = None
    reading: Annotated[str | None, "rdfs:comment"] = None
    gap: Annotated[float | None, "ff:deviatesBy"] = None
    relative_gap: Annotated[float | None, "ff:deviatesByShare"] = None
    ongoing: Annotated[bool | None, "ff:isOngoing"] = None
    starts: Annotated[str | None, "ff:spellStart"] = None
    ends: Annotated[str | None, "ff:spellEnd"] = None
    start_share: Annotated[float | None, "ff:spellFrom"] = None
    end_share: Annotated[float | None, "ff:spellUntil"] = None
    given: Annotated[tuple[AttributeRecord, ...], "ff:expectedGiven"] = ()
    points: Annotated[tuple[TracePoint, ...], "ff:tracePoint"] = ()

    @property
    def subject(self) -> str:
        """A machine without a name cannot be decided on."""
        return "" if self.pattern.machine == "" else self.pattern.text

    @property
    def brief(self) -> str:
        size = self.pattern.behaviour
        if size in ("high", "low") and self.gap is not None:
            is_share = 0.01 <= abs(self.relative_gap or 0) <= 1
            amount = f"{abs(self.relative_gap or 0):.1%}" if is_share else f"{abs(self.gap):g}"
            size = f"{amount} {size}er"
        return (
            size
            if self.pattern.is_standing
            else f"{size}, {'goes on' if self.ongoing else 'ended'}"
        )


@record("ff:DeviationQuestion")
class DeviationAnswer(Answer):
    findings: Annotated[FindingTable[DeviationFinding], "ff:finding"]
    machines: Annotated[int | None, "ff:machinesCompared", Figure.EXACT] = None

    is_compared: ClassVar[bool] = False
