"""The records of rules and of contrasts. ``terms/core.ttl`` defines each term."""

from typing import Annotated, Any

from fourfold.grammar.formulas import And, Rule, join
from fourfold.grammar.frequencies import LESS, MORE, Sentence, how_often, shares
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import FourFold, Missing
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent, RulePattern, formula_of
from fourfold.ontology.records import Answer, Counted, Finding
from fourfold.ontology.resources import ROUNDED, Figure, Resource, record


@record("ff:RuleFinding")
class RuleFinding(Counted, Finding):
    """A rule that was mined elsewhere and only counted here has no status, and no marks."""

    pattern: Annotated[RulePattern, "ff:pattern"]
    outcome: Annotated[Outcome, "ff:outcome"]
    leads: Annotated[bool | None, "ff:leads"] = None
    prime: Annotated[bool | None, "ff:prime"] = None
    expected_confidence: Annotated[float | None, "ff:expectedConfidence", ROUNDED] = None
    departure: Annotated[float | None, "ff:departure", ROUNDED] = None
    headline: Annotated[int | None, "ff:headline", Figure.EXACT] = None
    joint: Annotated[bool | None, "ff:jointEffect"] = None
    decided_as: Annotated[str | None, "ff:decidedAs"] = None

    @property
    def subject(self) -> str:
        return self.decided_as or self.pattern.text

    @property
    def wording(self) -> str:
        how = how_often(self.table) if self.table and self.outcome is Outcome.HOLDS else MORE
        return str(self.pattern.words.saying(LESS if self.decided_as else how))

    @property
    def sentence(self) -> Sentence:
        return self.pattern.words.counted(self.table) if self.table else super().sentence


@record()
class QuantifiedAnswer(Answer):
    """The answer to a question that may have a quantifier."""

    quantifier: Annotated[str | None, "ff:quantifier"] = None

    @property
    def criteria(self) -> list[str | None]:
        return [self.quantifier]


@record("ff:RuleQuestion")
class RuleAnswer(QuantifiedAnswer):
    findings: Annotated[FindingTable[RuleFinding], "ff:finding"]
    missing_values: Annotated[str, "ff:missingValues"]
    negative: Annotated[bool, "ff:negative"]
    known_rules: Annotated[int, "ff:knownRules", Figure.EXACT]
    redundant_rules: Annotated[int, "ff:redundantRules", Figure.EXACT]
    rules_left: Annotated[int, "ff:rulesLeft", Figure.EXACT]
    groups: Annotated[int, "ff:groups", Figure.EXACT]
    dismissed_rules: Annotated[int | None, "ff:dismissedRules", Figure.EXACT] = None

    @property
    def criteria(self) -> list[str | None]:
        usual = self.missing_values == Missing.DELETE.value
        return [self.quantifier, None if usual else self.missing_values]


@record("ff:CitedQuestion")
class CitedAnswer(Answer):
    """The rules that a summary cites, and that no other question has counted."""

    findings: Annotated[FindingTable[RuleFinding], "ff:finding"]

    is_compared = False


@record("ff:GroupCounts")
class GroupCounts(Counted):
    condition: Annotated[Cedent, "ff:condition"]


@record("ff:ContrastFinding")
class ContrastFinding(Finding):
    pattern: Annotated[RulePattern, "ff:pattern"]
    first: Annotated[GroupCounts, "ff:first"]
    second: Annotated[GroupCounts, "ff:second"]

    @classmethod
    def subjects(cls, findings: FindingTable[Any]) -> list[tuple[Resource, ...]]:
        return [(x.pattern, x.first.condition, x.second.condition) for x in findings]

    @property
    def subject(self) -> str:
        rule = self.pattern
        where = join(And, map(formula_of, filter(None, [rule.condition, self.first.condition])))
        return show(Rule(formula_of(rule.antecedent), formula_of(rule.succedent), where))

    @property
    def wording(self) -> str:
        return str(self.claim)

    @property
    def claim(self) -> Sentence:
        rule = self.pattern
        given = (x.label for x in (rule.condition, rule.antecedent) if x)
        groups = self.first.condition.label, self.second.condition.label
        form = "Given that {}: how often {} differs between where {} and where {}"
        return Sentence(form, (" and ".join(given), rule.succedent.label, *groups))

    @property
    def sentence(self) -> Sentence:
        return self.claim.with_figures(shares(self.table) if self.table else "")

    @property
    def table(self) -> FourFold | None:
        """The first group against the second, among the rows that meet the antecedent."""
        one, other = self.first.table, self.second.table
        return FourFold(one.a, one.b, other.a, other.b) if one and other else None

    @property
    def brief(self) -> str:
        a, b, c, d = self.table or (0, 0, 0, 0)
        return f"{a:,} of {a + b:,} against {c:,} of {c + d:,}" if self.table else ""


@record("ff:ContrastQuestion")
class ContrastAnswer(QuantifiedAnswer):
    findings: Annotated[FindingTable[ContrastFinding], "ff:finding"]
