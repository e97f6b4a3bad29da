"""The records of the map of direct links. ``terms/map.ttl`` defines each term."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self

import polars as pl

from fourfold.grammar.formulas import Rule, attributes_of, literals, sides
from fourfold.grammar.frequencies import MORE, RuleWords, Sentence, amount, percents, to_digits
from fourfold.grammar.judgements import Outcome, Status, Step, Verdict
from fourfold.grammar.sentences import listed
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import AssociationPattern, Cedent, LiteralCedent, RelatednessPattern
from fourfold.ontology.kinds.items import Point
from fourfold.ontology.kinds.rules import RuleAnswer
from fourfold.ontology.records import Answer, AttributeRecord, Finding, Report
from fourfold.ontology.resources import Figure, record

_STRAIGHT = 2 / 3
"""A curve is told by its ends if they span this share of its range, and else by its extremes."""


@record("ff:LinkFinding")
class LinkFinding(Finding):
    """A direct link between two attributes, or a definition of one by others."""

    pattern: Annotated[AssociationPattern | RelatednessPattern, "ff:pattern"]
    outcome: Annotated[Outcome, "ff:outcome"]
    evidence: Annotated[Verdict | None, "ff:evidence"] = None
    strength: Annotated[float | None, "ff:linkStrength"] = None
    slope: Annotated[str | None, "ff:linkSlope"] = None
    adjusted_for: Annotated[tuple[AttributeRecord, ...], "ff:adjustedFor"] = ()
    along: Annotated[AttributeRecord | None, "ff:curveAlong"] = None
    measured: Annotated[AttributeRecord | Cedent | None, "ff:curveOf"] = None
    points: Annotated[tuple[Point, ...], "ff:point"] = ()
    reading: Annotated[str | None, "rdfs:comment"] = None
    """A definition in words."""
    representative: Annotated[AttributeRecord | None, "ff:representative"] = None

    is_tracked = False

    @classmethod
    def are_claims(cls, findings: FindingTable[Any]) -> pl.Series:
        return findings.column("evidence").is_not_null()

    @property
    def is_definition(self) -> bool:
        return isinstance(self.pattern, RelatednessPattern)

    @property
    def subject(self) -> str:
        return "" if self.is_definition else self.pattern.text

    @property
    def names(self) -> frozenset[str]:
        return frozenset(x.name for x in self.pattern.about)

    @property
    def brief(self) -> str:
        return "" if self.strength is None else f"strength {self.strength:.2f}"

    @property
    def sentence(self) -> Sentence:
        if not self.is_reversed:
            return self._plain_sentence
        others = listed([x.label for x in self.adjusted_for])
        return self._plain_sentence.then(", but ").naming(
            f"at equal {others} it is the other way round"
        )

    @property
    def is_absolute(self) -> bool:
        """Whether some label all but settles the other attribute, as being a husband does the
        sex."""
        shares = (x.y for x in self.points if x.label and isinstance(self.measured, Cedent))
        return any(round(x, 2) in (0, 1) for x in shares)

    @property
    def _plain_sentence(self) -> Sentence:
        """Two points of its curve: the ends, or else the highest and the lowest."""
        along, measured, points = self.along, self.measured, self.points
        if not (along and measured and points):
            return Sentence.of(self.wording)
        high, low = (max(points, key=lambda x: (sign * x.y, x.rows)) for sign in (1, -1))
        is_rate = isinstance(measured, Cedent)
        name = "the share in which " * is_rate + measured.label
        if self.trend and not points[0].label:
            (a, b), (c, d) = (
                self._places(points[0], points[-1]),
                self._levels(points[0], points[-1]),
            )
            way = "rises" if self.trend > 0 else "falls"
            own = Sentence("As {}", (along.label,)).then(f" goes from {a} to {b}, ")
            return own.naming(name).then(f" {way} from {c} to {d}" + " on average" * (not is_rate))
        (a, b), (c, d) = self._places(high, low), self._levels(high, low)
        a, b = (f"{along.label} is {'about ' * (not high.label)}{x}" for x in (a, b))
        if isinstance(measured, LiteralCedent):
            own = RuleWords(a, measured.label, None, measured.attribute.label).saying(MORE)
        else:
            own = Sentence("Where {}, {} is higher", (a, name))
        return own.then(f" than where {b}").with_figures(
            f"{c} against {d}" + " on average" * (not is_rate)
        )

    @property
    def trend(self) -> int:
        """1 or -1 if the curve runs mostly from one end of its range to the other, or else 0."""
        heights = [x.y for x in self.points]
        if not heights or abs(rise := heights[-1] - heights[0]) <= _STRAIGHT * (
            max(heights) - min(heights)
        ):
            return 0
        return 1 if rise > 0 else -1

    @property
    def is_reversed(self) -> bool:
        """Whether the curve goes one way, but the link the other when its neighbours are equal."""
        return (
            bool(self.adjusted_for)
            and self.trend * {"rises": 1, "falls": -1}.get(self.slope or "", 0) < 0
        )

    def _places(self, *points: Point) -> list[str]:
        span, unit = abs(self.points[-1].x - self.points[0].x), self.along and self.along.unit
        return [x.label or amount(to_digits(x.x, span, 2), unit or None) for x in points]

    def _levels(self, one: Point, other: Point) -> list[str]:
        if not isinstance(self.measured, AttributeRecord):
            return percents(one.y, other.y)
        return [
            amount(to_digits(x.y, abs(one.y - other.y), 2), self.measured.unit)
            for x in (one, other)
        ]


@record("ff:MapQuestion")
class MapAnswer(Answer):
    findings: Annotated[FindingTable[LinkFinding], "ff:finding"]
    groups_covered: Annotated[int | None, "ff:groupsCovered", Figure.EXACT] = None

    is_compared: ClassVar[bool] = False


class MapCover:
    """Which rules a map stands for, so that they need not be read by themselves."""

    def __init__(self, links: Iterable[tuple[frozenset[str], Step | None]]) -> None:
        """Each link, or definition, has its attributes and the step by which items explain it."""
        self._parts: dict[str, frozenset[str]] = {}
        self._known, self._contradicted = set[frozenset[str]](), set[frozenset[str]]()
        for names, step in links:
            if not names <= self._parts.get(min(names), frozenset()):
                part = names.union(*(self._parts.get(x, ()) for x in names))
                self._parts |= dict.fromkeys(part, part)
            if step:
                (self._contradicted if step is Step.OPPOSITION else self._known).add(names)

    @classmethod
    def of(cls, findings: Iterable[LinkFinding]) -> Self:
        """An explanation without items is that of a decision, of a definition or of none."""
        each = ((x.names, x.explanation) for x in findings)
        return cls((x, why.step if why and why.items else None) for x, why in each)

    def covers(self, rule: Rule, status: Status) -> bool:
        """Whether paths of links join a rule's attributes.

        One that is new although the knowledge has all its links, as a dip or a synergy is, stays to
        be read. So does a conflict, unless it is that of a link.
        """
        parts = [x for x in sides(rule) if not isinstance(x, str)]
        effect, names = attributes_of(rule.succedent)[0], frozenset(attributes_of(*parts))
        if any(x.is_missing for part in parts for x in literals(part)):
            return False
        if status is Status.CONFLICT:
            return names in self._contradicted
        is_news = all(frozenset([x, effect]) in self._known for x in names - {effect})
        return names <= self._parts.get(effect, frozenset()) and not is_news


def mapped_rules(report: Report) -> tuple[MapAnswer, RuleAnswer] | None:
    """A report's map, and the rules that it stands for: the first with no target or quantifier."""
    maps = (x for x in report.answers if isinstance(x, MapAnswer))
    rules = (
        x for x in report.answers if isinstance(x, RuleAnswer) and not (x.quantifier or x.targets)
    )
    return next(zip(maps, rules, strict=False), None)
