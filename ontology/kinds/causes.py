"""The records of lists of causes. ``terms/explaining.ttl`` defines each term."""

from typing import Annotated

from fourfold.grammar.frequencies import Sentence, amount
from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import LiteralCedent, RulePattern, attributes_in
from fourfold.ontology.records import Answer, AttributeRecord, Counted, Finding, Label, Rank, Report
from fourfold.ontology.resources import Resource, record


@record("ff:ThresholdCurve")
class ThresholdCurve(Resource):
    rank: Rank
    literal: Annotated[LiteralCedent, "ff:thresholdOf"]
    points: Annotated[str, "ff:curve"]


@record("ff:CauseList")
class CauseListRecord(Resource):
    rank: Rank
    label: Label
    averaged: Annotated[AttributeRecord | None, "ff:meanOf"] = None
    known_cover: Annotated[float | None, "ff:knownCover"] = None


@record("ff:CauseFinding")
class CauseFinding(Counted, Finding):
    """Its table is of all rows. A rule that was only counted here has no more than that."""

    pattern: Annotated[RulePattern, "ff:pattern"]
    outcome: Annotated[Outcome, "ff:outcome"]
    in_list: Annotated[CauseListRecord | None, "ff:inList"] = None
    evidence: Annotated[Verdict | None, "ff:evidence"] = None
    level: Annotated[float | None, "ff:ruleLevel"] = None
    other_level: Annotated[float | None, "ff:otherLevel"] = None
    explained: Annotated[float | None, "ff:explainedSoFar"] = None
    held_out_rows: Annotated[int | None, "ff:heldOutRows"] = None
    held_out_level: Annotated[float | None, "ff:heldOutLevel"] = None
    otherwise: Annotated[float | None, "ff:otherwise"] = None
    joint_cover: Annotated[float | None, "ff:jointCover"] = None
    rest_level: Annotated[float | None, "ff:restLevel"] = None
    curves: Annotated[tuple[ThresholdCurve, ...], "ff:thresholdCurve"] = ()

    @property
    def sentence(self) -> Sentence:
        """A rule on a number is told by its means, and not by the cut that its table rests on."""
        rule, averaged = self.pattern, self.in_list and self.in_list.averaged
        if not averaged:
            return rule.words.counted(self.table) if self.table else super().sentence
        way = "lower" if getattr(rule.succedent, "above", None) is None else "higher"
        claim = Sentence(f"Where {{}}, {{}} is {way}", (rule.antecedent.label, averaged.label))
        if self.level is None or self.other_level is None:
            return claim
        own, other = (amount(x, averaged.unit) for x in (self.level, self.other_level))
        return claim.with_figures(f"{own} against {other} on average")


@record("ff:CauseQuestion")
class CauseAnswer(Answer):
    findings: Annotated[FindingTable[CauseFinding], "ff:finding"]
    lists: Annotated[tuple[CauseListRecord, ...], "ff:causeList"] = ()


def explained_columns(report: Report) -> dict[str, list[CauseFinding]]:
    """By the column that they explain, a report's own rules."""
    found: dict[str, list[CauseFinding]] = {}
    for answer in (x for x in report.answers if isinstance(x, CauseAnswer)):
        own: dict[str, list[CauseFinding]] = {}
        for x in answer.findings.ranked:
            own.setdefault(attributes_in(x.pattern.succedent)[0].name, []).append(x)
        found = own | found
    return found
