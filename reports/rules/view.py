"""What the pages need to know of rules."""

from fourfold.ontology.kinds.rules import RuleAnswer, RuleFinding
from fourfold.ontology.records import Report


def is_negative(report: Report, finding: RuleFinding) -> bool:
    """Whether a rule says that its succedent is rarer than usual."""
    questions = (x for x in report.answers if isinstance(x, RuleAnswer) and x.negative)
    return any(finding.iri.startswith(f"{question.iri}/") for question in questions)
