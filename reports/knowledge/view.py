"""The influence matrix, and the curves of items."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.errors import pluralize
from fourfold.grammar.frequencies import amount
from fourfold.grammar.judgements import Verdict
from fourfold.ontology.assets import TagRecord
from fourfold.ontology.formulas import Cedent, InfluencePattern, LawPattern, LiteralCedent
from fourfold.ontology.iris import attribute_iri
from fourfold.ontology.kinds.items import (
    InstanceRecord,
    ItemFinding,
    Point,
    SuggestionFinding,
    TrendTest,
)
from fourfold.ontology.records import AttributeRecord, DataSet, Pattern, Report
from fourfold.reports.drivers.charts import ticks
from fourfold.reports.summary import findings

_Drawn = InfluencePattern | LawPattern
_GOLDEN = (5**0.5 - 1) / 2
"""Multiples of this spread evenly over the unit interval, which keeps dots apart."""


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
    if len(found.points) < 3 or not isinstance(
        item := found.pattern, InfluencePattern | LawPattern
    ):
        return None
    stated = _as_stated(found.points) if isinstance(item, LawPattern) else ()
    return plot(found.data_set, item, [stated, found.points])


def _as_stated(points: Sequence[Point]) -> list[Point]:
    """The ends of the line on which a law puts some points."""
    return [replace(x, y=x.x) for x in (points[0], points[-1])]


class InstanceCurves(NamedTuple):
    plot: TrendPlot
    labels: list[str]


def instance_curves(found: ItemFinding) -> InstanceCurves | None:
    """The curves of an item's worst exceptions, beside its typical instance or its law."""
    drawn = [x for x in found.exceptions if x.points]
    typical = [x for x in found.instances if x.points and not x.is_exception]
    if not (own := drawn or typical) or not isinstance(item := own[0].tested_as, _Drawn):
        return None
    if isinstance(item, LawPattern):
        first, words = _as_stated(own[0].points), "the law"
    elif drawn and typical:
        first, words = list(typical[0].points), f"{typical[0].label}, which is typical"
    else:
        first, words = [], ""
    lines = plot(found.data_set, item, [first, *(x.points for x in own)])
    if len({x.tested_as for x in found.instances}) > 1 and isinstance(
        wide := found.pattern, _Drawn
    ):
        titles = [(lines.x, item.cause, wide.cause), (lines.y, item.effect, wide.effect)]
        axes = (
            replace(x, title=x.title.replace(y.label, z.label)) for x, y, z in titles if y and z
        )
        lines = TrendPlot(lines.lines, *axes)
    return InstanceCurves(
        lines,
        [
            words,
            *(
                x.label + ", which is typical" * (not drawn and len(found.instances) > 2)
                for x in own
            ),
        ],
    )


class Strip(NamedTuple):
    """A dot plot: each instance's place along an axis and across it, from 0 to 1."""

    axis: TrendAxis
    dots: list[tuple[float, float, InstanceRecord]]


def strip(found: ItemFinding) -> Strip | None:
    """Each instance's tau, or share. The exceptions are drawn last, on top of the others."""
    own = [(y, x) for x in found.instances if (y := x.figure) is not None]
    if len(own) < 2:
        return None
    is_share = own[0][1].tau is None
    low, high = (0, 1) if is_share else (min(0, *(x for x, _ in own)), max(0, *(x for x, _ in own)))
    place = partial(_position, low, high)
    marks = [(place(x), f"{100 * x:.10g}%" if is_share else amount(x)) for x in ticks(low, high)]
    what = (
        "share within the tolerance" if own[0][1].share_within is not None else "share of the rows"
    )
    own.sort(key=lambda x: bool(x[1].is_exception))
    dots = [(place(x), 0.5 if y.is_exception else y.rank * _GOLDEN % 1, y) for x, y in own]
    title = f"{what if is_share else 'τ'}, for each of {len(own):,}"
    return Strip(TrendAxis(title, marks), dots)


def instance_counts(found: ItemFinding) -> str:
    """How many instances have each verdict, if they differ, and how a law typically fares."""
    counts = Counter(x.verdict for x in found.instances)
    words = {Verdict.FALSE: "not true", Verdict.NO_EVIDENCE: "without evidence"}
    words |= {x: f"{x.value} (could be drift)" for x in Verdict if x.could_be_drift}
    words |= {Verdict.TOO_FEW_ROWS: "with too few rows"}
    each = ", ".join(f"{y:,} {words.get(x, x.value)}" for x, y in counts.most_common())
    told = [f"{each}."] * (len(counts) > 1)
    if found.share_within is not None:
        own = next(iter(found.exceptions), None)
        words_of_law = law_words(
            own or found, (own or found.instances[0]).tested_as, found.data_set.noun
        )
        told.append(f"{f'At {own.label}' if own else 'Typically'}, {words_of_law}")
    return " ".join(told)


def instance_words(own: InstanceRecord, noun: str) -> str:
    if own.share_within is not None:
        return law_words(own, own.tested_as, noun)
    if own.share is not None:
        return f"{own.share:.0%}, in {own.rows:,} {noun}"
    if own.tau_low is not None:
        return f"τ = {own.tau:.2f} ({own.tau_low:.2f} to {own.tau_high:.2f})".replace("-", "−")
    return ""


def law_words(own: ItemFinding | InstanceRecord, law: Pattern, noun: str) -> str:
    """How closely a law is followed: the share within its tolerance, its bias, and the spells."""
    words = f"{own.share_within:.0%} of {own.rows:,} {noun} are within the tolerance."
    if own.bias and isinstance(law, LawPattern):
        size, unit = abs(own.bias), f" {law.effect.unit or ''}".rstrip()
        gap = f"{amount(100 * size)}%" if law.is_relative else amount(size) + unit
        words += f" The median is {gap} {'above' if own.bias > 0 else 'below'} the law."
    if own.spells_outside:
        start = f", from {own.longest_from}" * bool(own.longest_from)
        which = "the longest of" if own.spells_outside > 1 else "of"
        spells = pluralize(own.spells_outside, "spell")
        words += f" They are outside it in {spells}, {which} {own.longest_spell:,} {noun}{start}."
    return words


def plot(
    data: DataSet, item: InfluencePattern | LawPattern, curves: Sequence[Sequence[Point]]
) -> TrendPlot:
    """Curves of an item's effect against its cause, scaled to a unit square."""
    scales = {x.attribute.name: x.scale for x in data.profiles}
    axes, positions = [], []
    for side, field in ((item.cause, "x"), (item.effect, "y")):
        assert side
        values = [[getattr(point, field) for point in curve] for curve in curves]
        low, high = min(min(x) for x in values if x), max(max(x) for x in values if x)
        if isinstance(side, Cedent) and field == "x":
            low, high, marks = 0, 1, [(0.0, "no"), (1.0, "yes")]
        elif isinstance(side, Cedent):
            low, marks = 0, [(x, f"{100 * x:.10g}%") for x in ticks(0, high)]
        elif side.formula or scales.get(side.name) in ("binned", "discrete"):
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


def renamed_tags(data: DataSet) -> dict[str, list[TagRecord]]:
    """By the IRI of each attribute that is named after a class, the tags that it was read from."""
    found = defaultdict(list)
    for tag in data.tags:
        for iri in (x for x in tag.read_as if x != attribute_iri(tag.name)):
            found[str(iri)].append(tag)
    return dict(found)
