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
from fourfold.grammar.errors import MAX_NESTING, FourfoldError, unknown
from fourfold.grammar.formulas import And, Boolean, Literal, Not, Or, Rule, attributes_of, join
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import MISSING, show
from fourfold.grammar.quantifiers import DEPENDENCE
from fourfold.grammar.schema import Schema
from fourfold.grammar.tokens import number_text
from fourfold.inputs.tables.table import MAX_ROWS
from fourfold.miners.rules.measures import measure
from fourfold.miners.statistics.exact import log_fisher
from fourfold.ontology.exchange.markup import (
    EXTENDER,
    add_child,
    at_element,
    find_texts,
    parse_count,
    required_attribute,
    tidy_text,
)
from fourfold.ontology.exchange.rule_files import (
    Listed,
    PartialFourFold,
    RuleFile,
    Task,
    empty_antecedent,
    stated_antecedent,
)
from fourfold.ontology.exchange.thresholds import write_thresholds

NAMESPACE = "http://keg.vse.cz/ns/GUHA0.1rev1"
MAX_LITERALS = 1000
"""Cedents share their parts by reference, so a small file could expand exponentially."""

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

CONNECTIVES = {And: "Conjunction", Or: "Disjunction", Not: "Negation"}


class _ParsedCedent(NamedTuple):
    formula: Boolean | None
    literals: int
    depth: int


class CedentReader:
    """Builds formulas from the BBAs and DBAs under an element, each once."""

    def __init__(self, parent: Element) -> None:
        self._elements = {
            tidy_text(x.get("id")): x for x in parent.iter() if x.tag in ("BBA", "DBA")
        }
        self._built: dict[str, _ParsedCedent] = {}

    def rule(self, element: Element) -> Rule:
        succedent = self._get(required_attribute(element, "consequent"), 0).formula
        if succedent is None:
            raise FourfoldError("this rule has an empty consequent.")
        antecedent, condition = (
            self._get(name, 0).formula if (name := tidy_text(element.get(key))) else None
            for key in ("antecedent", "condition")
        )
        return Rule(antecedent or empty_antecedent(succedent), succedent, condition)

    def _get(self, name: str, depth: int) -> _ParsedCedent:
        if name not in self._elements:
            raise FourfoldError(f"no BBA or DBA has the id {name!r}.")
        if name not in self._built and depth <= MAX_NESTING:
            self._built[name] = self._build(name, self._elements[name], depth)
        if name not in self._built or depth + self._built[name].depth > MAX_NESTING:
            raise FourfoldError(
                f"the DBA {name!r} refers to itself, or is nested over {MAX_NESTING} levels deep."
            )
        return self._built[name]

    def _build(self, name: str, element: Element, depth: int) -> _ParsedCedent:
        if element.tag == "BBA":
            field = tidy_text(element.findtext("FieldRef"))
            labels = tuple(find_texts(element, "CatRef"))
            if not field or not labels or not all(labels):
                raise FourfoldError(f"the BBA {name!r} lacks its FieldRef or CatRef.")
            return _ParsedCedent(Literal(field, labels), 1, 0)
        parts = [self._get(x, depth + 1) for x in find_texts(element, "BARef")]
        if (size := sum(x.literals for x in parts)) > MAX_LITERALS:
            raise FourfoldError(f"the DBA {name!r} has more than {MAX_LITERALS:,} literals.")
        connective = tidy_text(element.get("connective", "Conjunction")).capitalize()
        if connective not in CONNECTIVES.values():
            raise unknown("connective", connective, CONNECTIVES.values())
        operands = [x.formula for x in parts if x.formula]
        formula = join(Or if connective == "Disjunction" else And, operands) if operands else None
        if formula and connective == "Negation":
            formula = Not(formula)
        return _ParsedCedent(formula, size, 1 + max((x.depth for x in parts), default=0))


def read_rules(model: Element) -> list[Listed]:
    cedents, rules = CedentReader(model), []
    for element in model.iter("AssociationRule"):
        with at_element(element):
            rules.append(Listed(cedents.rule(element), _cells(element), outcome_of(element)))
    return rules


def outcome_of(rule: Element) -> Outcome:
    """A rule's outcome: ``holds``, unless fourfold wrote it where other tools do not look."""
    outcomes = {x.value: x for x in Outcome}
    if (name := rule.get("outcome", "holds")) not in outcomes:
        raise unknown("outcome", name, outcomes)
    return outcomes[name]


def _cells(rule: Element) -> PartialFourFold:
    given = {x.get("name", "").removesuffix("-frequency"): x.text for x in rule.iter("IMValue")}
    for table in rule.iter("FourFtTable"):
        given |= table.attrib
    a, b, c, d = (
        parse_count(text, f"the count {x}", MAX_ROWS) if (text := given.get(x)) else None
        for x in "abcd"
    )
    return a, b, c, d


def write_model(model: Element, task: Task, file: RuleFile) -> None:
    """Write a task as GUHA PMML into a model element that has our extensions already."""
    shown = [x for x in task.rules if x.outcome is Outcome.HOLDS]
    model.tag = "guha:AssociationModel"
    model.attrib |= {"xmlns": "", "xmlns:guha": NAMESPACE, "algorithmName": "4ft"}
    model.set("numberOfCategories", str(sum(x.size for x in file.schema)))
    if len(shown) < 2**16:  # The schema allows no greater number.
        model.set("numberOfRules", str(len(shown)))
    others = len(shown) < len(task.rules)
    aside = (
        add_child(model, "Extension", extender=EXTENDER, name="other rules") if others else model
    )
    _write_setting(add_child(model, "TaskSetting"), task, file.schema)
    parent, written = add_child(model, "AssociationRules"), Element("rules")
    basic, derived = Element("basic"), Element("derived")

    @cache
    def reference(formula: Boolean) -> str:
        if isinstance(formula, Literal):
            attribute = file.schema[formula.attribute]
            element = add_child(basic, "BBA", id=f"b{len(basic) + 1}")
            add_child(element, "Text", show(formula))
            add_child(element, "FieldRef", attribute.name)
            if formula.is_missing:
                add_child(element, "CatRef", MISSING)
            for i in members(attribute.mask(formula.coefficient) or 0):
                add_child(element, "CatRef", attribute.categories[i])
            return element.attrib["id"]
        operands = [formula.operand] if isinstance(formula, Not) else formula.operands
        names, connective = list(map(reference, operands)), CONNECTIVES[type(formula)]
        element = add_child(derived, "DBA", id=f"d{len(derived) + 1}", connective=connective)
        add_child(element, "Text", show(formula))
        for name in names:
            add_child(element, "BARef", name)
        return element.attrib["id"]

    counts = np.array([x.counts or (0, 0, 0, 0) for x in task.rules], np.int64).reshape(-1, 4)
    values = {name: measure(own, counts).tolist() for name, own in MEASURES.items()}
    for i, listed in enumerate(task.rules):
        rule, holds = listed.rule, listed.outcome is Outcome.HOLDS
        antecedent = stated_antecedent(rule)
        element = add_child(
            written if holds else aside,
            "AssociationRule",
            id=i + 1,
            antecedent=antecedent and reference(antecedent),
            consequent=reference(rule.succedent),
            condition=rule.condition and reference(rule.condition),
            outcome=None if holds else listed.outcome.value,
        )
        add_child(element, "Text", show(rule))
        _write_counts(element, listed, ((name, x[i]) for name, x in values.items()))
    parent.extend([*basic, *derived, *written])


def _write_counts(rule: Element, listed: Listed, values: Iterable[tuple[str, float]]) -> None:
    cells = {x: y for x, y in zip("abcd", listed.cells, strict=True) if y is not None}
    add_child(rule, "IMValue", cells.get("a", "NaN"), name="BASE")
    if listed.counts:
        for name, value in (*values, ("Fisher", exp(log_fisher(*listed.counts)))):
            if isfinite(value):
                add_child(rule, "IMValue", number_text(value), name=name)
    if cells:
        add_child(rule, "FourFtTable", **cells)


def _write_setting(setting: Element, task: Task, schema: Schema) -> None:
    """Write the TaskSetting that the schema requires: one within which all the rules lie."""
    basic, derived = add_child(setting, "BBASettings"), add_child(setting, "DBASettings")
    for i, attribute in enumerate(schema):
        element = add_child(basic, "BBASetting", id=f"s{i}")
        add_child(element, "FieldRef", attribute.name)
        add_child(add_child(element, "Coefficient"), "Type", "Subset")
    sides = {"Antecedent": "antecedent", "Consequent": "succedent", "Condition": "condition"}
    for tag, side in sides.items():
        names = attributes_of(
            *filter(None, dict.fromkeys(getattr(x.rule, side) for x in task.rules))
        )
        if names or side != "condition":
            element = add_child(derived, "DBASetting", id=side, type="AnyConnective")
            for name in names or schema.positions:
                add_child(element, "BASettingRef", f"s{schema.positions[name]}")
            add_child(setting, f"{tag}Setting", side)
    write_thresholds(setting, task.quantifier or DEPENDENCE)
