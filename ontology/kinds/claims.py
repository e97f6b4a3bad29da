"""The records of histograms, trends and actions. ``terms/claims.ttl`` defines each term.

Each finding holds its own rows against other rows: those in which its condition is false, or for a
contrast those of the second group.
"""

from typing import Annotated

from fourfold.grammar.frequencies import MORE, RuleWords, Sentence, how_often, shares
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.quantifiers import FourFold
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import (
    ActionPattern,
    AssociationPattern,
    HistogramPattern,
    InfluencePattern,
    rule_words,
)
from fourfold.ontology.kinds.items import Point
from fourfold.ontology.kinds.rules import QuantifiedAnswer
from fourfold.ontology.records import AttributeRecord, Finding, Label, Rank
from fourfold.ontology.resources import ROUNDED, Resource, record


@record()
class ClaimFinding(Finding):
    outcome: Annotated[Outcome, "ff:outcome"]
    leads: Annotated[bool | None, "ff:leads"] = None

    @property
    def size(self) -> int:
        """How many rows it is about."""
        return getattr(self, "rows", None) or sum(self.table or ())


@record()
class ClaimAnswer(QuantifiedAnswer):
    pass


@record("ff:Bar")
class Bar(Resource):
    rank: Rank
    label: Label
    rows: Annotated[int, "ff:rows"]
    other_rows: Annotated[int, "ff:otherRows"]


@record("ff:HistogramFinding")
class HistogramFinding(ClaimFinding):
    pattern: Annotated[HistogramPattern, "ff:pattern"]
    rows: Annotated[int | None, "ff:rows"] = None
    other_rows: Annotated[int | None, "ff:otherRows"] = None
    bars: Annotated[tuple[Bar, ...], "ff:bar"] = ()
    is_ordered: Annotated[bool | None, "ff:inOrder"] = None

    @property
    def fullest(self) -> Bar | None:
        """The bar that exceeds the other rows' by the most, or without those the highest."""
        return max(self.bars, key=self.excess, default=None)

    def excess(self, bar: Bar) -> float:
        """A bar's share of these rows, less its share of the others."""
        return bar.rows / (self.rows or 1) - bar.other_rows / (self.other_rows or 1)

    @property
    def claim(self) -> Sentence:
        """By its fullest bar, if there are other rows to hold that against."""
        own, bar = self.pattern, self.fullest
        group, name = own.first or own.condition, own.attribute.label
        if not (bar and group and self.table and how_often(self.table) == MORE):
            return Sentence.of(own.label)
        given = own.condition.label if own.first and own.condition else None
        claim = RuleWords(group.label, f"{name} is {bar.label}", given, name).saying(MORE)
        return claim.then(f" than where {own.second.label}" if own.second else "")

    @property
    def sentence(self) -> Sentence:
        claim, table = self.claim, self.table
        return claim.with_figures(shares(table) if claim.phrases and table else self.brief)

    @property
    def table(self) -> FourFold | None:
        """The fullest bar against the rest."""
        if not (bar := self.fullest):
            return None
        rows, others = sum(x.rows for x in self.bars), sum(x.other_rows for x in self.bars)
        return FourFold(bar.rows, rows - bar.rows, bar.other_rows, others - bar.other_rows)

    @property
    def brief(self) -> str:
        a, b, c, d = self.table or (0, 0, 0, 0)
        if not (bar := self.fullest) or not a + b:
            return ""
        others = f", others {c / (c + d):.0%}" if c + d else ""
        return f"{bar.label}: {a:,} of {a + b:,} ({a / (a + b):.0%}){others}"


@record("ff:HistogramQuestion")
class HistogramAnswer(ClaimAnswer):
    findings: Annotated[FindingTable[HistogramFinding], "ff:finding"]


@record("ff:TrendFinding")
class TrendFinding(ClaimFinding):
    pattern: Annotated[InfluencePattern | AssociationPattern, "ff:pattern"]
    rows: Annotated[int | None, "ff:rows"] = None
    tau: Annotated[float | None, "ff:tau", ROUNDED] = None
    cramer: Annotated[float | None, "ff:cramer", ROUNDED] = None
    points: Annotated[tuple[Point, ...], "ff:point"] = ()
    other_rows: Annotated[int | None, "ff:otherRows"] = None
    other_tau: Annotated[float | None, "ff:otherTau", ROUNDED] = None
    other_cramer: Annotated[float | None, "ff:otherCramer", ROUNDED] = None
    other_points: Annotated[tuple[Point, ...], "ff:otherPoint"] = ()

    @property
    def brief(self) -> str:
        is_tau = self.tau is not None
        own, other = (self.tau, self.other_tau) if is_tau else (self.cramer, self.other_cramer)
        if own is None or self.rows is None:
            return ""
        others = "" if other is None else f", others {other:z.2f}"
        return f"{'τ' if is_tau else 'V'} = {own:z.2f} in {self.rows:,}{others}".replace("-", "−")


@record("ff:TrendQuestion")
class TrendAnswer(ClaimAnswer):
    findings: Annotated[FindingTable[TrendFinding], "ff:finding"]


@record("ff:ActionFinding")
class ActionFinding(ClaimFinding):
    pattern: Annotated[ActionPattern, "ff:pattern"]
    hits_before: Annotated[int | None, "ff:hitsBefore"] = None
    rows_before: Annotated[int | None, "ff:rowsBefore"] = None
    hits_after: Annotated[int | None, "ff:hitsAfter"] = None
    rows_after: Annotated[int | None, "ff:rowsAfter"] = None
    other_hits_before: Annotated[int | None, "ff:otherHitsBefore"] = None
    other_rows_before: Annotated[int | None, "ff:otherRowsBefore"] = None
    other_hits_after: Annotated[int | None, "ff:otherHitsAfter"] = None
    other_rows_after: Annotated[int | None, "ff:otherRowsAfter"] = None
    adjusted_gain: Annotated[float | None, "ff:adjustedGain"] = None
    adjusted_for: Annotated[tuple[AttributeRecord, ...], "ff:adjustedFor"] = ()

    @property
    def table(self) -> FourFold | None:
        """The rows after the change, against those before it."""
        if self.rows_after is None or self.rows_before is None:
            return None
        a, c = self.hits_after or 0, self.hits_before or 0
        return FourFold(a, self.rows_after - a, c, self.rows_before - c)

    @property
    def sentence(self) -> Sentence:
        own, table = self.pattern, self.table
        if own.first or not table:
            return super().sentence
        claim = rule_words(own.after, own.succedent, own.condition).saying(how_often(table))
        return claim.then(f" than where {own.before.label}").with_figures(shares(table))

    @property
    def brief(self) -> str:
        a, b, c, d = self.table or (0, 0, 0, 0)
        if not (a + b and c + d):
            return ""
        return f"from {c / (c + d):.0%} of {c + d:,} to {a / (a + b):.0%} of {a + b:,}"


@record("ff:ActionQuestion")
class ActionAnswer(ClaimAnswer):
    findings: Annotated[FindingTable[ActionFinding], "ff:finding"]
