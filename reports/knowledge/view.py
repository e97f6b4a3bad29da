"""The influence matrix, and the curves of items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.frequencies import amount
from fourfold.grammar.judgements import Verdict
from fourfold.ontology.formulas import Cedent, InfluencePattern, LiteralCedent
from fourfold.ontology.kinds.items import ItemFinding, Point, SuggestionFinding, TrendTest
from fourfold.ontology.records import AttributeRecord, DataSet, Report
from fourfold.reports.drivers.charts import ticks
from fourfold.reports.summary import findings


def verdicts(report: Report) -> dict[str, ItemFinding]:
    """The first verdict on each item, by the IRI of its pattern."""
    return {x.pattern.iri: x for x in reversed(findings(report, ItemFinding))}


def is_slight(item: ItemFinding) -> bool:
    """Whether its interval rules out anything that could be called a trend in its direction."""
    end = item.tau_high if getattr(item.pattern, "sign", 1) > 0 else item.tau_low
    return end is not None and abs(end) < SMALL_EFFECT


def _state(verdict: Verdict) -> str:
    return verdict.value if verdict.is_for or verdict.is_against else "known"


@dataclass(frozen=True)
class MatrixMark:
    """An item in a cell of the influence matrix."""

    state: str
    finding: ItemFinding | SuggestionFinding

    @property
    def categories(self) -> str:
        """Which categories the item is about, where the attribute's name does not say."""
        item = self.finding.pattern
        sides = (item.cause, item.effect) if isinstance(item, InfluencePattern) else ()
        labels = (", ".join(x.categories) for x in sides if isinstance(x, LiteralCedent))
        return " → ".join(label for label in labels if label not in ("", "true", "1"))


@dataclass(frozen=True)
class Matrix:
    causes: list[AttributeRecord]
    effects: list[AttributeRecord]
    marks: dict[tuple[str, str], list[MatrixMark]]


def matrix(report: Report) -> Matrix:
    """Attributes by attributes: what is known, confirmed, contradicted or suggested."""
    marks = defaultdict(list)
    attributes = {x.attribute.name: x.attribute for x in report.data_set.profiles}
    known = [MatrixMark(_state(x.verdict), x) for x in findings(report, ItemFinding)]
    for mark in [
        *known,
        *(MatrixMark("suggested", x) for x in findings(report, SuggestionFinding)),
    ]:
        if isinstance(item := mark.finding.pattern, InfluencePattern):
            sides = _attributes(item.cause), _attributes(item.effect)
            attributes |= sides[0] | sides[1] | attributes  # Of baskets, few items have a profile.
            for pair in product(sides[0], sides[1]):
                marks[pair].append(mark)
                if getattr(mark.finding, "directed", None) is False:
                    marks[pair[1], pair[0]].append(mark)
    causes, effects = (
        [x for x in attributes.values() if any(pair[i] == x.name for pair in marks)] for i in (0, 1)
    )
    return Matrix(causes, effects, dict(marks))


def _attributes(side: AttributeRecord | Cedent) -> dict[str, AttributeRecord]:
    if isinstance(side, AttributeRecord):
        return {side.name: side}
    if isinstance(side, LiteralCedent):
        return {side.attribute.name: side.attribute}
    return {x: y for operand in side.operands for x, y in _attributes(operand).items()}


@dataclass(frozen=True)
class TrendAxis:
    title: str
    ticks: list[tuple[float, str]]
    """Each at a position from 0 to 1."""


@dataclass(frozen=True)
class TrendPlot:
    lines: list[list[tuple[float, float]]]
    x: TrendAxis
    y: TrendAxis


def curve(found: TrendTest) -> TrendPlot | None:
    """An item's effect along its cause, if that has more than two values to draw."""
    if len(found.points) < 3 or not isinstance(found.pattern, InfluencePattern):
        return None
    return plot(found.data_set, found.pattern, [(), found.points])


def plot(data: DataSet, item: InfluencePattern, curves: Sequence[Sequence[Point]]) -> TrendPlot:
    """Curves of an item's effect against its cause, scaled to a unit square."""
    scales = {x.attribute.name: x.scale for x in data.profiles}
    axes, positions = [], []
    for side, field in ((item.cause, "x"), (item.effect, "y")):
        values = [[getattr(point, field) for point in curve] for curve in curves]
        low, high = min(min(x) for x in values if x), max(max(x) for x in values if x)
        if isinstance(side, Cedent) and field == "x":
            low, high, marks = 0, 1, [(0.0, "no"), (1.0, "yes")]
        elif isinstance(side, Cedent):
            low, marks = 0, [(x, f"{100 * x:.10g}%") for x in ticks(0, high)]
        elif scales.get(side.name) in ("binned", "discrete"):
            marks = [(x, amount(x)) for x in ticks(low, high)]
        else:
            marks = [(low, "low"), (high, "high")]
        place = partial(_position, low, high)
        unit = f" ({side.unit})" if isinstance(side, AttributeRecord) and side.unit else ""
        title = "how often " * (isinstance(side, Cedent) and field == "y") + side.label + unit
        axes.append(TrendAxis(title, [(place(x), words) for x, words in marks]))
        positions.append([list(map(place, curve)) for curve in values])
    lines = [list(zip(xs, ys, strict=True)) for xs, ys in zip(*positions, strict=True)]
    return TrendPlot(lines, *axes)


def _position(low: float, high: float, value: float) -> float:
    return round((value - low) / (high - low), 3) if high > low else 0.5
