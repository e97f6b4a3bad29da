"""Rules as PMML's RuleSetModel, in which the first rule that is true of a row predicts for it.

Engines agree on that, but not on an association model: pypmml takes its least confident rule.
"""

from xml.etree.ElementTree import Element

from fourfold.grammar.formulas import And, attributes_of, join, negate
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import show, show_class
from fourfold.grammar.tokens import number_text
from fourfold.ontology.exchange.markup import EXTENDER, add_child
from fourfold.ontology.exchange.rule_files import (
    DecisionList,
    DecisionRule,
    Task,
    conjuncts,
    stated_antecedent,
)
from fourfold.ontology.exchange.scoring_fields import ScoringFields

NO_RULE = "no rule"
"""The prediction for a row of which no rule is true. JPMML needs one."""


def by_confidence(task: Task) -> DecisionList:
    """A task's rules that hold, the most confident first, and of equals that on more rows."""
    negative = bool(task.quantifier and task.quantifier.negative)
    is_one_target = len(attributes_of(*{x.rule.succedent for x in task.rules})) == 1
    found = []
    for listed in task.rules:
        rule, (a, b, *_) = listed.rule, listed.cells
        if listed.outcome is Outcome.HOLDS and a is not None and b is not None and a + b:
            hits, succedent = (b, negate(rule.succedent)) if negative else (a, rule.succedent)
            parts = [*conjuncts(stated_antecedent(rule)), *conjuncts(rule.condition)]
            prediction = show_class(succedent) if is_one_target else show(succedent)
            where = join(And, dict.fromkeys(parts)) if parts else None
            found.append((hits, DecisionRule(show(rule), where, prediction, hits / (a + b))))
    found.sort(key=lambda x: (-x[1].confidence, -x[0]))
    return DecisionList(task.name, [decision for _, decision in found])


def write_rule_set(root: Element, rules: DecisionList, fields: ScoringFields) -> None:
    model = add_child(
        root,
        "RuleSetModel",
        modelName=rules.name,
        functionName="classification",
        algorithmName=EXTENDER,
    )
    fields.add_schema(model)
    output = add_child(model, "Output")
    for name, feature, held in (
        ("prediction", "predictedValue", "string"),
        ("confidence", "confidence", "double"),
    ):
        add_child(
            output, "OutputField", name=fields.free_name(name), feature=feature, dataType=held
        )
    parent = add_child(model, "RuleSet", defaultScore=NO_RULE, defaultConfidence=0)
    add_child(parent, "RuleSelectionMethod", criterion="firstHit")
    for x in rules.decisions:
        confidence, items = number_text(x.confidence), conjuncts(x.where)
        rule = add_child(parent, "SimpleRule", id=x.text, score=x.prediction, confidence=confidence)
        if not items:
            add_child(rule, "True")
        elif len(items) > 1:
            rule = add_child(rule, "CompoundPredicate", booleanOperator="and")
        for name in map(fields.flags.__getitem__, items):
            add_child(rule, "SimplePredicate", field=name, operator="equal", value="true")
