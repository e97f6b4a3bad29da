"""GUHA PMML, the extension of PMML 4.0 that LISp-Miner and EasyMiner write.

A BBA is a literal, a DBA joins others by a connective, and a rule refers to those by their ids.
"""

from collections.abc import Iterable
from functools import cache
from math import exp, isfinite
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from fourfold.grammar.attributes import members
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.formulas import And, Boolean, Literal, Not, Or, Rule, attributes_of, join
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import number_text, show
from fourfold.grammar.quantifiers import DEPENDENCE
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.table import MAX_ROWS
from fourfold.miners.rules.measures import measure
from fourfold.miners.statistics.exact import log_fisher
from fourfold.ontology.exchange.markup import OURS, add, required, texts, tidy, whole, within
from fourfold.ontology.exchange.rule_files import (
    Cells,
    Listed,
    RuleFile,
    Task,
    any_row,
    stated_antecedent,
)
from fourfold.ontology.exchange.thresholds import write_thresholds

NAMESPACE = "http://keg.vse.cz/ns/GUHA0.1rev1"
MAX_NESTING, MAX_LITERALS = 50, 1000

MEASURES = {
    "Conf": "confidence",
    "DConf": "double_implication",
    "EConf": "equivalence",
    "Supp": "support",
    "Cmplt": "completeness",
    "AvgDf": "above_average",
    "Chi-Sq": "chi_square",
}
"""LISp-Miner's names for fourfold's measures."""

_CONNECTIVES = {And: "Conjunction", Or: "Disjunction", Not: "Negation"}


class _Built(NamedTuple):
    formula: Boolean | None
    literals: int
    depth: int


class Cedents:
    """The BBAs and DBAs under an element, each built once."""

    def __init__(self, parent: Element) -> None:
        self._elements = {tidy(x.get("id")): x for x in parent.iter() if x.tag in ("BBA", "DBA")}
        self._built: dict[str, _Built] = {}

    def rule(self, element: Element) -> Rule:
        succedent = self._get(required(element, "consequent"), 0).formula
        if succedent is None:
            raise FourfoldError("this rule has an empty consequent.")
        antecedent, condition = (
            self._get(name, 0).formula if (name := tidy(element.get(key))) else None
            for key in ("antecedent", "condition")
        )
        return Rule(antecedent or any_row(succedent), succedent, condition)

    def _get(self, name: str, depth: int) -> _Built:
        if name not in self._elements:
            raise FourfoldError(f"no BBA or DBA has the id {name!r}.")
        if name not in self._built and depth <= MAX_NESTING:
            self._built[name] = self._build(name, self._elements[name], depth)
        if name not in self._built or depth + self._built[name].depth > MAX_NESTING:
            raise FourfoldError(
                f"the DBA {name!r} refers to itself, or is nested over {MAX_NESTING} levels deep."
            )
        return self._built[name]

    def _build(self, name: str, element: Element, depth: int) -> _Built:
        if element.tag == "BBA":
            field, labels = tidy(element.findtext("FieldRef")), tuple(texts(element, "CatRef"))
            if not field or not labels or not all(labels):
                raise FourfoldError(f"the BBA {name!r} lacks its FieldRef or CatRef.")
            return _Built(Literal(field, labels), 1, 0)
        parts = [self._get(x, depth + 1) for x in texts(element, "BARef")]
        if (size := sum(x.literals for x in parts)) > MAX_LITERALS:
            raise FourfoldError(f"the DBA {name!r} has more than {MAX_LITERALS:,} literals.")
        connective = tidy(element.get("connective", "Conjunction")).capitalize()
        if connective not in _CONNECTIVES.values():
            raise unknown("connective", connective, _CONNECTIVES.values())
        operands = [x.formula for x in parts if x.formula]
        formula = join(Or if connective == "Disjunction" else And, operands) if operands else None
        if formula and connective == "Negation":
            formula = Not(formula)
        return _Built(formula, size, 1 + max((x.depth for x in parts), default=0))


def read_rules(model: Element) -> list[Listed]:
    cedents, rules = Cedents(model), []
    for element in model.iter("AssociationRule"):
        with within(element):
            rules.append(Listed(cedents.rule(element), _cells(element), outcome_of(element)))
    return rules


def outcome_of(rule: Element) -> Outcome:
    """Only the rules that fourfold keeps out of other tools' sight have one of their own."""
    outcomes = {x.value: x for x in Outcome}
    if (name := rule.get("outcome", "holds")) not in outcomes:
        raise unknown("outcome", name, outcomes)
    return outcomes[name]


def _cells(rule: Element) -> Cells:
    given = {x.get("name", "").removesuffix("-frequency"): x.text for x in rule.iter("IMValue")}
    for table in rule.iter("FourFtTable"):
        given |= table.attrib
    a, b, c, d = (
        whole(text, f"the count {x}", MAX_ROWS) if (text := given.get(x)) else None for x in "abcd"
    )
    return a, b, c, d


def write_model(model: Element, task: Task, file: RuleFile) -> None:
    """Fill a model that has its own extensions already."""
    shown = [x for x in task.rules if x.outcome is Outcome.HOLDS]
    model.tag = "guha:AssociationModel"
    model.attrib |= {"xmlns": "", "xmlns:guha": NAMESPACE, "algorithmName": "4ft"}
    model.set("numberOfCategories", str(sum(x.size for x in file.schema)))
    if len(shown) < 2**16:  # The schema allows no greater number.
        model.set("numberOfRules", str(len(shown)))
    others = len(shown) < len(task.rules)
    aside = add(model, "Extension", extender=OURS, name="other rules") if others else model
    _write_setting(add(model, "TaskSetting"), task, file.schema)
    parent, written = add(model, "AssociationRules"), Element("rules")
    basic, derived = Element("basic"), Element("derived")

    @cache
    def reference(formula: Boolean) -> str:
        if isinstance(formula, Literal):
            attribute = file.schema[formula.attribute]
            element = add(basic, "BBA", id=f"b{len(basic) + 1}")
            add(element, "Text", show(formula))
            add(element, "FieldRef", attribute.name)
            for i in members(attribute.mask(formula.coefficient) or 0):
                add(element, "CatRef", attribute.categories[i])
            return element.attrib["id"]
        operands = [formula.operand] if isinstance(formula, Not) else formula.operands
        names, connective = list(map(reference, operands)), _CONNECTIVES[type(formula)]
        element = add(derived, "DBA", id=f"d{len(derived) + 1}", connective=connective)
        add(element, "Text", show(formula))
        for name in names:
            add(element, "BARef", name)
        return element.attrib["id"]

    counts = np.array([x.counts or (0, 0, 0, 0) for x in task.rules], np.int64).reshape(-1, 4)
    values = {name: measure(own, counts).tolist() for name, own in MEASURES.items()}
    for i, listed in enumerate(task.rules):
        rule, holds = listed.rule, listed.outcome is Outcome.HOLDS
        antecedent = stated_antecedent(rule)
        element = add(
            written if holds else aside,
            "AssociationRule",
            id=i + 1,
            antecedent=antecedent and reference(antecedent),
            consequent=reference(rule.succedent),
            condition=rule.condition and reference(rule.condition),
            outcome=None if holds else listed.outcome.value,
        )
        add(element, "Text", show(rule))
        _write_counts(element, listed, ((name, x[i]) for name, x in values.items()))
    parent.extend([*basic, *derived, *written])


def _write_counts(rule: Element, listed: Listed, values: Iterable[tuple[str, float]]) -> None:
    cells = {x: y for x, y in zip("abcd", listed.cells, strict=True) if y is not None}
    add(rule, "IMValue", cells.get("a", "NaN"), name="BASE")
    if listed.counts:
        for name, value in (*values, ("Fisher", exp(log_fisher(*listed.counts)))):
            if isfinite(value):
                add(rule, "IMValue", number_text(value), name=name)
    if cells:
        add(rule, "FourFtTable", **cells)


def _write_setting(setting: Element, task: Task, schema: Schema) -> None:
    """The schema asks for the task. This is one within which all its rules lie."""
    basic, derived = add(setting, "BBASettings"), add(setting, "DBASettings")
    for i, attribute in enumerate(schema):
        element = add(basic, "BBASetting", id=f"s{i}")
        add(element, "FieldRef", attribute.name)
        add(add(element, "Coefficient"), "Type", "Subset")
    sides = {"Antecedent": "antecedent", "Consequent": "succedent", "Condition": "condition"}
    for tag, side in sides.items():
        names = attributes_of(
            *filter(None, dict.fromkeys(getattr(x.rule, side) for x in task.rules))
        )
        if names or side != "condition":
            element = add(derived, "DBASetting", id=side, type="AnyConnective")
            for name in names or schema.positions:
                add(element, "BASettingRef", f"s{schema.positions[name]}")
            add(setting, f"{tag}Setting", side)
    write_thresholds(setting, task.quantifier or DEPENDENCE)
