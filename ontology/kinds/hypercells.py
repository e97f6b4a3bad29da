"""The records of pattern discovery. ``terms/hypercells.ttl`` defines each term."""

from typing import Annotated

from fourfold.grammar.formulas import negate
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import show
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent, LiteralCedent, RulePattern, formula_of
from fourfold.ontology.records import (
    Answer,
    AttributeRecord,
    Counted,
    Finding,
    Label,
    Name,
    Pattern,
    Rank,
)
from fourfold.ontology.resources import ROUNDED, Figure, Iri, Resource, record


def conditions(cell: Cedent) -> list[LiteralCedent]:
    """The literals of a hypercell."""
    return [x for x in cell.operands or (cell,) if isinstance(x, LiteralCedent)]


@record("ff:Hypercell")
class Hypercell(Pattern):
    cell: Annotated[Cedent, "ff:cell"]


@record("ff:HypercellFinding")
class HypercellFinding(Counted, Finding):
    """The four-fold table is that of ``shown_by``, the pattern as a rule."""

    pattern: Annotated[Hypercell, "ff:pattern"]
    outcome: Annotated[Outcome, "ff:outcome"]
    excess: Annotated[bool, "ff:excess"]
    rows: Annotated[int | None, "ff:rows"] = None
    observed: Annotated[int | None, "ff:observedRows"] = None
    expected: Annotated[float | None, "ff:expectedRows", ROUNDED] = None
    residual: Annotated[float | None, "ff:residual", ROUNDED] = None
    tested_cell: Annotated[Cedent | None, "ff:testedCell"] = None
    shown_by: Annotated[RulePattern | None, "ff:shownBy"] = None
    weight_of_evidence: Annotated[float | None, "ff:weightOfEvidence", ROUNDED] = None

    @property
    def subject(self) -> str:
        return (
            self.pattern.cell.text if self.excess else show(negate(formula_of(self.pattern.cell)))
        )

    @property
    def wording(self) -> str:
        way = "More" if self.excess else "Fewer"
        return f"{way} {self.data_set.noun} than expected where {self.pattern.cell.label}."

    @property
    def brief(self) -> str:
        if self.observed is None or self.expected is None:
            return ""
        return f"{self.observed:,} seen, {expected_text(self.expected)} expected"


def expected_text(expected: float) -> str:
    """An expected count, with no more digits than a reader wants."""
    if expected < 0.05:
        return "almost none"
    return f"{expected:,.0f}" if expected >= 9.95 else f"{expected:.1f}"


@record("ff:ClassEvidence")
class ClassEvidence(Counted):
    cell: Annotated[Cedent, "ff:cell"]
    rank: Rank
    weight_of_evidence: Annotated[float, "ff:weightOfEvidence"]


@record("ff:TargetClass")
class TargetClass(Resource):
    name: Name
    cell: Annotated[Cedent, "ff:cell"]
    rank: Rank
    rows: Annotated[int, "ff:rows", Figure.GROUP]
    prior_log_odds: Annotated[float, "ff:priorLogOdds", Figure.MEAN]
    evidence: Annotated[tuple[ClassEvidence, ...], "ff:classEvidence"] = ()


@record("ff:PictureTick")
class PictureTick(Resource):
    label: Label
    rank: Rank
    along: Annotated[float, "ff:along"]


@record("ff:PictureAxis")
class PictureAxis(Resource):
    attribute: Annotated[AttributeRecord, "ff:attribute"]
    ticks: Annotated[tuple[PictureTick, ...], "ff:pictureTick"]


@record("ff:CellOutline")
class CellOutline(Resource):
    rank: Rank
    outline_of: Annotated[Iri, "ff:outlineOf"]
    left_edge: Annotated[float, "ff:leftEdge"]
    right_edge: Annotated[float, "ff:rightEdge"]
    bottom_edge: Annotated[float, "ff:bottomEdge"]
    top_edge: Annotated[float, "ff:topEdge"]


@record("ff:DensityPicture")
class DensityPicture(Resource):
    rank: Rank
    across: Annotated[PictureAxis, "ff:across"]
    upwards: Annotated[PictureAxis | None, "ff:upwards"] = None
    condition: Annotated[Cedent | None, "ff:condition"] = None
    shades: Annotated[str, "ff:shades"]
    outlines: Annotated[tuple[CellOutline, ...], "ff:cellOutline"]


@record("ff:HypercellQuestion")
class HypercellAnswer(Answer):
    findings: Annotated[FindingTable[HypercellFinding], "ff:finding"]
    null_model: Annotated[str, "ff:nullModel"]
    corrected_test: Annotated[bool, "ff:correctedTest"]
    predicted_attribute: Annotated[AttributeRecord | None, "ff:predictedAttribute"] = None
    classes: Annotated[tuple[TargetClass, ...], "ff:targetClass"] = ()
    pictures: Annotated[tuple[DensityPicture, ...], "ff:densityPicture"] = ()

    @property
    def criteria(self) -> list[str | None]:
        return [self.null_model]
