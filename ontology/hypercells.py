"""The records of pattern discovery. ``terms/hypercells.ttl`` defines each term."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Annotated

from fourfold.grammar.judgements import Outcome, Status
from fourfold.ontology.guha import Cedent, Counted, Explanation, Literal, Rule
from fourfold.ontology.mapping import Resource
from fourfold.ontology.records import Attribute, Finding, Label, Pattern, Question, log_odds_ratio


def conditions(cell: Cedent) -> list[Literal]:
    return [x for x in cell.operands or (cell,) if isinstance(x, Literal)]


@dataclass(frozen=True, kw_only=True)
class Hypercell(Pattern):
    cell: Cedent


@dataclass(frozen=True, kw_only=True)
class HypercellFinding(Counted, Finding):
    """The four-fold table is that of ``shown_by``, the pattern as a rule."""

    pattern: Hypercell
    outcome: Outcome
    excess: bool
    rows: int | None = None
    observed_rows: int | None = None
    expected_rows: float | None = None
    residual: float | None = None
    tested_cell: Cedent | None = None
    shown_by: Rule | None = None
    weight_of_evidence: float | None = None
    status: Status | None = None
    explanation: Explanation | None = None
    group: int | None = None

    @property
    def effect(self) -> tuple[float, float] | None:
        """That of the rule, or without one the odds of the cell against the expected odds."""
        if self.table:
            return log_odds_ratio(*self.table)
        if self.shown_by or not self.rows or self.observed_rows is None or not self.expected_rows:
            return None
        inside, outside = self.observed_rows + 0.5, self.rows - self.observed_rows + 0.5
        odds = self.expected_rows / max(0.5, self.rows - self.expected_rows)
        return log(inside / outside / odds), sqrt(1 / inside + 1 / outside)

    @property
    def brief(self) -> str:
        if self.observed_rows is None or self.expected_rows is None:
            return ""
        return f"{self.observed_rows:,} seen, {about(self.expected_rows)} expected"


def about(expected: float) -> str:
    """An expected count, with no more digits than a reader wants."""
    if expected < 0.05:
        return "almost none"
    return f"{expected:,.0f}" if expected >= 9.95 else f"{expected:.1f}"


@dataclass(frozen=True, kw_only=True)
class ClassEvidence(Counted, Resource):
    cell: Cedent
    rank: int
    weight_of_evidence: float


@dataclass(frozen=True, kw_only=True)
class TargetClass(Resource):
    name: str
    cell: Cedent
    rank: int
    rows: int
    prior_log_odds: float
    evidence: Annotated[tuple[ClassEvidence, ...], "ff:classEvidence"] = ()


@dataclass(frozen=True, kw_only=True)
class PictureTick(Resource):
    label: Label
    rank: int
    along: float


@dataclass(frozen=True, kw_only=True)
class PictureAxis(Resource):
    attribute: Attribute
    ticks: Annotated[tuple[PictureTick, ...], "ff:pictureTick"]


@dataclass(frozen=True, kw_only=True)
class CellOutline(Resource):
    rank: int
    outline_of: HypercellFinding
    left_edge: float
    right_edge: float
    bottom_edge: float
    top_edge: float


@dataclass(frozen=True, kw_only=True)
class DensityPicture(Resource):
    rank: int
    across: PictureAxis
    upwards: PictureAxis | None = None
    condition: Cedent | None = None
    shades: str
    outlines: Annotated[tuple[CellOutline, ...], "ff:cellOutline"]


@dataclass(frozen=True, kw_only=True)
class HypercellQuestion(Question):
    null_model: str
    corrected_test: bool
    predicted_attribute: Attribute | None = None
    classes: Annotated[tuple[TargetClass, ...], "ff:targetClass"] = ()
    pictures: Annotated[tuple[DensityPicture, ...], "ff:densityPicture"] = ()
