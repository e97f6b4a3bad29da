"""The records of verdicts, exceptions and suggestions. ``terms/core.ttl`` defines each term."""

from typing import Annotated, Any

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.frequencies import Sentence
from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.grammar.parser import parse_item
from fourfold.grammar.quantifiers import Quantifier
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent, InfluencePattern, LawPattern, RulePattern
from fourfold.ontology.kinds.rules import QuantifiedAnswer
from fourfold.ontology.records import (
    Answer,
    AttributeRecord,
    Counted,
    Finding,
    Label,
    Pattern,
    Rank,
)
from fourfold.ontology.resources import ROUNDED, Figure, Iri, Resource, record

_OUTCOMES = {
    Verdict.CONFIRMED: Outcome.HOLDS,
    Verdict.CONSISTENT: Outcome.HOLDS,
    Verdict.TRUE: Outcome.HOLDS,
    Verdict.TOO_FEW_ROWS: Outcome.TOO_FEW_ROWS,
    Verdict.NOT_TESTED: Outcome.NOT_TESTED,
}

_NAMED = 3
"""The exceptions that a sentence names."""


@record("ff:Point")
class Point(Resource):
    rank: Rank
    x: Annotated[float, "ff:x"]
    y: Annotated[float, "ff:y", Figure.MEAN]
    rows: Annotated[int, "ff:rows"]
    label: Annotated[str | None, "rdfs:label"] = None
    """The slice's categories in words, where the cause is no number."""


@record()
class TrendTest(Counted, Finding):
    """The columns of an item's test, with the curve of its effect against its cause."""

    rows: Annotated[int | None, "ff:rows"] = None
    tau: Annotated[float | None, "ff:tau", ROUNDED] = None
    tau_low: Annotated[float | None, "ff:tauLow", ROUNDED] = None
    tau_high: Annotated[float | None, "ff:tauHigh", ROUNDED] = None
    points: Annotated[tuple[Point, ...], "ff:point"] = ()
    adjusted_tau: Annotated[float | None, "ff:adjustedTau", ROUNDED] = None
    adjusted_for: Annotated[tuple[AttributeRecord, ...], "ff:adjustedFor"] = ()


@record()
class LawTest(Resource):
    """The columns of a law's verdict."""

    share_within: Annotated[float | None, "ff:shareWithin"] = None
    bias: Annotated[float | None, "ff:bias"] = None
    spells_outside: Annotated[int | None, "ff:spellsOutside", Figure.EXACT] = None
    longest_spell: Annotated[int | None, "ff:longestSpell"] = None
    longest_from: Annotated[str | None, "ff:longestSpellFrom"] = None


@record("ff:Instance")
class InstanceRecord(LawTest):
    """An item on classes, for one tag of its effect."""

    rank: Rank
    label: Label
    in_tags: Annotated[str, "ff:inTags"]
    instance_of: Annotated[Iri, "ff:instanceOf"]
    tested_as: Annotated[Pattern, "ff:testedAs"]
    machine: Annotated[str | None, "ff:inRowsOf"] = None
    tags: Annotated[tuple[Iri, ...], "ff:onTag"] = ()
    assets: Annotated[tuple[Iri, ...], "ff:atAsset"] = ()
    verdict: Annotated[Verdict, "ff:instanceVerdict"]
    is_exception: Annotated[bool | None, "ff:isException"] = None
    rows: Annotated[int | None, "ff:rows"] = None
    tau: Annotated[float | None, "ff:tau"] = None
    tau_low: Annotated[float | None, "ff:tauLow"] = None
    tau_high: Annotated[float | None, "ff:tauHigh"] = None
    share: Annotated[float | None, "ff:shareMeeting"] = None
    points: Annotated[tuple[Point, ...], "ff:point"] = ()

    @property
    def holds(self) -> bool:
        return self.verdict.is_for and not self.is_exception

    @property
    def figure(self) -> float | None:
        """Its tau, or the share of the rows that meet it."""
        return next((x for x in (self.share_within, self.share, self.tau) if x is not None), None)


@record("ff:ItemFinding")
class ItemFinding(LawTest, TrendTest):
    verdict: Annotated[Verdict, "ff:verdict"]
    line: Annotated[str, "ff:line"]
    source: Annotated[str | None, "ff:source"] = None
    note: Annotated[str | None, "skos:note"] = None
    shown_by: Annotated[RulePattern | None, "ff:shownBy"] = None
    explains: Annotated[int | None, "ff:explains", Figure.EXACT] = None
    disagrees_with: Annotated[tuple[Pattern, ...], "ff:disagreesWith"] = ()
    verdict_before: Annotated[Verdict | None, "ff:verdictBefore"] = None
    instances: Annotated[tuple[InstanceRecord, ...], "ff:instance"] = ()
    instance_noun: Annotated[str | None, "ff:instanceNoun"] = None
    unpaired: Annotated[int | None, "ff:unpairedTags", Figure.EXACT] = None

    is_decided_on = False

    @classmethod
    def outcomes(cls, findings: FindingTable[Any]) -> pl.Series:
        outcomes = [_OUTCOMES.get(x, Outcome.FAILS).value for x in findings.values("verdict")]
        return pl.Series("outcome", outcomes, pl.String)

    @property
    def is_contradicted(self) -> bool:
        """Whether the data speaks against the item. A false frequency just does not apply."""
        is_false = self.verdict is Verdict.FALSE
        is_false &= isinstance(self.pattern, RulePattern | LawPattern)
        return self.verdict is Verdict.CONTRADICTED or is_false or bool(self.exceptions)

    @property
    def is_confirmed(self) -> bool:
        return self.verdict in (Verdict.CONFIRMED, Verdict.TRUE) and not self.exceptions

    @property
    def exceptions(self) -> list[InstanceRecord]:
        """The instances for which an item on classes fails, the worst first."""
        item = self.pattern
        is_falling = getattr(item, "sign", 1) < 0 or getattr(item, "at_most", None) is not None
        found = (x for x in self.instances if x.is_exception)
        return sorted(found, key=lambda x: x.figure or 0, reverse=is_falling)

    @property
    def tally(self) -> str:
        """Such as "holds for 79 of 80 bearing temperatures; not for WT07's generator"."""
        tested, failing = [x for x in self.instances if x.rows], [x.label for x in self.exceptions]
        holding = sum(x.holds for x in tested)
        if len(tested) < 2:
            start = "holds" if holding else "does not hold" if failing else "is not shown"
            return f"{start} for {tested[0].label}" if tested else ""
        count = f"{holding:,} of {len(tested):,}" if holding else f"none of the {len(tested):,}"
        if holding == len(tested):
            count = "both" if holding == 2 else f"all {holding:,}"
        words = f"holds for {count} {self.instance_noun}"
        if not failing or len(failing) == len(tested):
            return words
        more = [f"{len(failing) - _NAMED:,} more"] * (len(failing) > _NAMED)
        *first, last = *failing[:_NAMED], *more
        return f"{words}; not for {', '.join(first)}{' and ' * bool(first)}{last}"

    @property
    def is_confounded(self) -> bool:
        """Whether the item holds plainly, but not when the other known causes are held fixed."""
        if self.adjusted_tau is None or self.tau_low is None or self.tau_high is None:
            return False
        plain = (self.tau or 0) * getattr(self.pattern, "sign", 0)
        return not self.verdict.is_for and plain > (self.tau_high - self.tau_low) / 2

    @property
    def says_more_often(self) -> bool:
        return isinstance(self.pattern, RulePattern) and not _quantifier(self.line)

    @property
    def wording(self) -> str:
        return item_wording(self.pattern, self.line)

    @property
    def is_trend(self) -> bool:
        """Whether the item's cause is a whole attribute, so that no one table tests it."""
        item = self.pattern
        return isinstance(item, InfluencePattern) and isinstance(item.cause, AttributeRecord)

    @property
    def brief(self) -> str:
        if len(self.instances) > 1:
            return self.tally
        if self.is_trend and self.tau is not None:
            return f"τ = {self.tau:.2f} in {self.rows:,}".replace("-", "−")
        if self.share_within is not None:
            return f"{self.share_within:.0%} of {self.rows:,} within the tolerance"
        return super().brief


def item_wording(pattern: Pattern, line: str) -> str:
    """An item in words. A rule without a quantifier says "more often", and not "always"."""
    if isinstance(pattern, RulePattern):
        return str(pattern.words.claim(_quantifier(line)))
    return pattern.label


def _quantifier(line: str) -> Quantifier | None:
    """A line from another site may not parse."""
    try:
        return getattr(parse_item(line).formula, "quantifier", None)
    except FourfoldError:
        return None


@record("ff:KnowledgeQuestion")
class KnowledgeAnswer(Answer):
    findings: Annotated[FindingTable[ItemFinding], "ff:finding"]


@record("ff:ExceptionFinding")
class ExceptionFinding(TrendTest):
    pattern: Annotated[RulePattern, "ff:pattern"]
    exception_to: Annotated[InfluencePattern, "ff:exceptionTo"]
    within: Annotated[Cedent | None, "ff:within"] = None

    @property
    def sentence(self) -> Sentence:
        expected = Sentence.of(f"Expected: {self.exception_to.label} ")
        own = self.pattern.words.counted(self.table) if self.table else self.pattern.claim()
        return own._replace(form=expected.form + own.form)

    @classmethod
    def subjects(cls, findings: FindingTable[Any]) -> list[tuple[Resource, ...]]:
        return [(x.pattern, x.exception_to) for x in findings]


@record("ff:ExceptionQuestion")
class ExceptionAnswer(QuantifiedAnswer):
    findings: Annotated[FindingTable[ExceptionFinding], "ff:finding"]


@record("ff:Suggestion")
class SuggestionFinding(TrendTest):
    line: Annotated[str, "ff:line"]
    shown_by: Annotated[RulePattern | None, "ff:shownBy"] = None
    explains: Annotated[int, "ff:explains", Figure.EXACT]
    groups: Annotated[int, "ff:groups", Figure.EXACT]
    alone: Annotated[int | None, "ff:explainsAlone", Figure.EXACT] = None
    hides: Annotated[int | None, "ff:hidesConflicts", Figure.EXACT] = None
    hidden: Annotated[tuple[Pattern, ...], "ff:hidesConflictWith"] = ()
    directed: Annotated[bool | None, "ff:directed"] = None
    reading: Annotated[str | None, "rdfs:comment"] = None
    """The item in words that claim no more than is known of its direction."""

    is_decided_on = False


@record("ff:SuggestionQuestion")
class SuggestionAnswer(Answer):
    findings: Annotated[FindingTable[SuggestionFinding], "ff:finding"]

    is_compared = False
