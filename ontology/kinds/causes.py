"""The records of lists of causes. ``terms/explaining.ttl`` defines each term."""

from typing import Annotated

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
