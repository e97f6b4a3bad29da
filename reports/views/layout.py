"""Findings arranged for the templates: groups, the influence matrix, and curves."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fourfold.grammar.judgements import Status, Verdict
from fourfold.ontology import guha
from fourfold.ontology.mapping import Resource
from fourfold.ontology.patterns import digest
from fourfold.ontology.records import Attribute, Report
from fourfold.reports.summary import findings

_STATES = {Verdict.CONFIRMED: "confirmed", Verdict.CONTRADICTED: "contradicted"}


def anchor(record: Resource) -> str:
    return "n" + digest(record.iri)[:12]


def standing(status: Status) -> str:
    """The three colours of a report: known, conflict and new."""
    return "known" if status.known else status.value


def groups(found: Iterable[Any]) -> list[list[Any]]:
    """Findings with a rank, in their groups. Each group starts with its best."""
    by_group = defaultdict(list)
    for finding in found:
        if finding.rank is not None:
            by_group[finding.group].append(finding)
    return list(by_group.values())


def negative(report: Report, finding: guha.RuleFinding) -> bool:
    """Whether a rule says that its succedent is rarer than usual."""
    questions = (x for x in report.questions if isinstance(x, guha.RuleQuestion) and x.negative)
    return any(finding.iri.startswith(f"{question.iri}/") for question in questions)


def verdict_on(report: Report, item: guha.Influence) -> guha.ItemFinding | None:
    return next((x for x in findings(report, guha.ItemFinding) if x.pattern == item), None)


@dataclass(frozen=True)
class Mark:
    state: str
    finding: guha.ItemFinding | guha.Suggestion

    @property
    def categories(self) -> str:
        """Which categories the item is about, where the attribute's name does not say."""
        item = self.finding.pattern
        sides = (item.cause, item.effect) if isinstance(item, guha.Influence) else ()
        labels = (", ".join(x.categories) for x in sides if isinstance(x, guha.Literal))
        return " → ".join(label for label in labels if label not in ("", "true", "1"))


@dataclass(frozen=True)
class Matrix:
    causes: list[Attribute]
    effects: list[Attribute]
    marks: dict[tuple[str, str], list[Mark]]


def matrix(report: Report) -> Matrix:
    """Attributes by attributes: what is known, confirmed, contradicted or suggested."""
    marks = defaultdict(list)
    known = [
        Mark(_STATES.get(x.verdict, "known"), x)
        for x in findings(report, guha.ItemFinding)
        if x.rank
    ]
    for mark in [*known, *(Mark("suggested", x) for x in findings(report, guha.Suggestion))]:
        if isinstance(item := mark.finding.pattern, guha.Influence):
            for cause in _names(item.cause):
                for effect in _names(item.effect):
                    marks[cause, effect].append(mark)
    attributes = [profile.attribute for profile in report.data_set.profiles]
    causes, effects = (
        [x for x in attributes if any(pair[i] == x.name for pair in marks)] for i in (0, 1)
    )
    return Matrix(causes, effects, dict(marks))


def _names(side: Attribute | guha.Cedent) -> set[str]:
    if isinstance(side, Attribute):
        return {side.name}
    if isinstance(side, guha.Literal):
        return {side.attribute.name}
    return {name for operand in side.operands for name in _names(operand)}


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[tuple[float, str]]
    """Each at a position from 0 to 1."""


@dataclass(frozen=True)
class Plot:
    lines: list[list[tuple[float, float]]]
    x: Axis
    y: Axis


def plot(report: Report, item: guha.Influence, curves: Sequence[Sequence[guha.Point]]) -> Plot:
    """Curves of an item's effect against its cause, scaled to a unit square."""
    scales = {x.attribute.name: x.scale for x in report.data_set.profiles}
    axes, positions = [], []
    for side, field in ((item.cause, "x"), (item.effect, "y")):
        values = [[getattr(point, field) for point in curve] for curve in curves]
        low, high = min(min(x) for x in values if x), max(max(x) for x in values if x)
        if isinstance(side, guha.Cedent):
            low, high = 0, 1
            words = ("no", "yes") if field == "x" else ("0%", "100%")
        elif scales[side.name] in ("binned", "discrete"):
            words = (_short(low, high - low), _short(high, high - low))
        else:
            words = ("low", "high")
        unit = f" ({side.unit})" if isinstance(side, Attribute) and side.unit else ""
        axes.append(Axis(side.label + unit, list(zip((0, 1), words, strict=True))))
        positions.append(
            [[(x - low) / (high - low) if high > low else 0.5 for x in curve] for curve in values]
        )
    lines = [list(zip(xs, ys, strict=True)) for xs, ys in zip(*positions, strict=True)]
    return Plot(lines, *axes)


def _short(value: float, spread: float) -> str:
    """As few digits as tell the two ends of an axis apart."""
    digits = 3 + (abs(value) > 20 * spread) + (abs(value) > 200 * spread)
    return f"{float(f'{value:.{digits}g}'):g}"
