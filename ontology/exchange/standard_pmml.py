"""Standard PMML's association model: items, itemsets, and rules with shares in place of counts."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import And, Boolean, Literal, Rule, join
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.parser import parse_boolean
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import DEPENDENCE, Kind
from fourfold.grammar.tokens import number_text
from fourfold.ontology.exchange.fields import BASKET, Field
from fourfold.ontology.exchange.guha_pmml import outcome_of
from fourfold.ontology.exchange.markup import (
    EXTENDER,
    add_child,
    add_extensions,
    at_element,
    parse_count,
    parse_number,
    read_extension,
    required_attribute,
    tidy_text,
)
from fourfold.ontology.exchange.rule_files import (
    Listed,
    PartialFourFold,
    Task,
    conjuncts,
    empty_antecedent,
    stated_antecedent,
)
from fourfold.ontology.exchange.scoring_fields import ScoringFields
from fourfold.runtime.progress import log

_ROUNDING = 0.01
"""Measures rounded to two decimals give counts that disagree by up to this share of the rows."""


def read_rules(model: Element, rows: int, fields: dict[str, Field]) -> list[Listed]:
    """The rules of a model. The fields that its items refer to are added to ``fields``."""
    sets = {tidy_text(x.get("id")): x for x in model.iter("Itemset")}

    def itemset(name: str | None) -> Element:
        if tidy_text(name) not in sets:
            raise FourfoldError(f"no Itemset has the id {name!r}.")
        return sets[tidy_text(name)]

    @cache
    def ids(name: str | None) -> list[str]:
        return [tidy_text(x.get("itemRef")) for x in itemset(name).iter("ItemRef")] if name else []

    sides = {}
    for element in model.iter("AssociationRule"):
        with at_element(element):
            x, y = ids(element.get("antecedent")), ids(required_attribute(element, "consequent"))
            z = ids(read_extension(element, "condition"))
            stated = read_extension(element, "antecedent")
            sides[element] = (x if stated is None else ids(stated), y, z)
    items = _items(model, fields, [{*x, *y} for x, y, _ in sides.values()])

    def cedent(names: list[str]) -> Boolean | None:
        for name in set(names) - items.keys():
            raise FourfoldError(f"no Item has the id {name!r}.")
        return join(And, map(items.__getitem__, names)) if names else None

    rules, counting = [], _CountsFromShares(rows)
    for element, parts in sides.items():
        with at_element(element):
            antecedent, succedent, condition = map(cedent, parts)
            if succedent is None:
                raise FourfoldError("this rule has an empty consequent.")
            cells = counting.cells(element, itemset(element.get("consequent")))
            rule = Rule(antecedent or empty_antecedent(succedent), succedent, condition)
            rules.append(Listed(rule, cells, outcome_of(element)))
    if counting.inexact:
        log.warning("The file's shares are rounded, so counts are the nearest whole numbers.")
    return rules


def _items(model: Element, fields: dict[str, Field], rules: list[set[str]]) -> dict[str, Boolean]:
    """The formula of each item, by id.

    ``sex=male`` is a category of an attribute, unless a row can have two such items.
    """
    items: dict[str, Boolean] = {}
    parts = {}
    for element in model.iter("Item"):
        with at_element(element):
            name, value = required_attribute(element, "id"), required_attribute(element, "value")
            if formula := read_extension(element, "formula"):
                items[name] = parse_boolean(formula)
                continue
            field, _, label = map(tidy_text, value.partition("="))
            own = tidy_text(element.get("field"))
            if "=" not in value and own.rstrip("'") not in ("", "item", value):
                field = own
                label = tidy_text(element.get("category", value))
            is_comparison = field.endswith(("<", ">", "!"))
            parts[name] = (value, field if label and not is_comparison else "", label)
    shared = {
        field
        for names in rules
        for field, count in Counter(parts[x][1] for x in names if x in parts).items()
        if count > 1
    }
    shared |= {value for value, field, _ in parts.values() if not field}
    for name, (value, field, label) in parts.items():
        if not field or field in shared:
            field, label = value, "true"
            fields.setdefault(field, Field(field, {x: [] for x in BASKET}))
        fields.setdefault(field, Field(field)).categories.setdefault(label, [])
        items[name] = Literal(field, (label,))
    return items


class _CountsFromShares:
    """Four-fold tables from shares: support gives a, confidence a + b, and lift a + c."""

    def __init__(self, rows: int) -> None:
        self._rows, self.inexact = rows, False

    def cells(self, rule: Element, consequent: Element) -> PartialFourFold:
        if (own := read_extension(rule, "counts")) is not None:
            given = [
                parse_count(x, "a count", self._rows) if x != "?" else None for x in own.split()
            ]
            a, b, c, d = [*given, None, None, None, None][:4]
            return a, b, c, d
        support, confidence = (
            _share(required_attribute(rule, x), x) for x in ("support", "confidence")
        )
        a = self._whole(support)
        if not confidence or not a:
            return a, None, None, None
        r = self._whole(a / self._rows / confidence)
        lift = parse_number(rule.get("lift", "0"), "lift")
        if given_share := consequent.get("support"):
            k = self._whole(_share(given_share, "the consequent's support"))
        elif lift > 0:
            k = self._whole(a / r / lift)
        elif leverage := rule.get("leverage"):
            k = self._whole((a - parse_number(leverage, "leverage") * self._rows) / r)
        else:
            return a, r - a, None, None
        fitting = min(max(k, a), self._rows - r + a)
        if abs(fitting - k) > _ROUNDING * self._rows:
            raise FourfoldError("no four-fold table has this rule's support, confidence and lift.")
        return a, r - a, fitting - a, self._rows - r - fitting + a

    def _whole(self, share: float) -> int:
        if not -_ROUNDING <= share <= 1 + _ROUNDING:
            raise FourfoldError("no four-fold table has this rule's support, confidence and lift.")
        rows = min(max(share, 0), 1) * self._rows
        self.inexact |= abs(rows - round(rows)) > 0.05
        return round(rows)


def _share(text: str, what: str) -> float:
    if not 0 <= (share := parse_number(text, what)) <= 1:
        raise FourfoldError(f"{what} is {text}, but it is a share from 0 to 1.")
    return share


def items_of(task: Task) -> Iterator[Boolean]:
    for rule in (x.rule for x in task.rules):
        for cedent in (stated_antecedent(rule), rule.succedent, rule.condition):
            yield from conjuncts(cedent)


def write_model(model: Element, task: Task, rows: int, fields: ScoringFields) -> None:
    """Write a task as standard PMML into a model element that has our extensions already.

    Each conjunct is an item. A condition joins the antecedent, which keeps the confidence.
    """
    items, sets, shown, aside = (Element(x) for x in ("items", "sets", "rules", "Extension"))

    @cache
    def item(formula: Boolean) -> str:
        value, flag = fields.item_text(formula), fields.flags[formula]
        element = add_child(
            items, "Item", id=len(items) + 1, value=value, field=flag, category="true"
        )
        add_extensions(element, formula=show(formula))
        return element.attrib["id"]

    @cache
    def itemset(formulas: tuple[Boolean, ...]) -> str:
        element = add_child(sets, "Itemset", id=len(sets) + 1, numberOfItems=len(formulas))
        for formula in formulas:
            add_child(element, "ItemRef", itemRef=item(formula))
        return element.attrib["id"]

    for i, listed in enumerate(task.rules, 1):
        rule, measures = listed.rule, _measures(listed, rows)
        x, y, z = map(conjuncts, (stated_antecedent(rule), rule.succedent, rule.condition))
        element = add_child(
            shown if measures else aside,
            "AssociationRule",
            id=i,
            antecedent=itemset(tuple(dict.fromkeys((*x, *z)))),
            consequent=itemset(y),
            **(measures or {"outcome": listed.outcome.value}),
        )
        add_extensions(element, counts=" ".join("?" if n is None else str(n) for n in listed.cells))
        if z:
            add_extensions(element, antecedent=itemset(x), condition=itemset(z))
    if any(x.rule.condition for x in task.rules):
        log.warning("Standard PMML has no conditions. Other tools see them in the antecedents.")
    if len(aside):
        aside.attrib = {"extender": EXTENDER, "name": "other rules"}
        model.append(aside)
    fields.add_schema(model)
    output = add_child(model, "Output")
    for name, held in (("ruleId", "string"), ("consequent", "string"), ("confidence", "double")):
        add_child(
            output,
            "OutputField",
            name=fields.free_name(name),
            feature=name,
            dataType=held,
            algorithm="recommendation",
        )
    model.extend([*items, *sets, *shown])
    quantifier = task.quantifier or DEPENDENCE
    for key, kind in (("support", Kind.SUPPORT), ("confidence", Kind.CONFIDENCE)):
        least = min((float(x.attrib[key]) for x in shown), default=1.0)
        asked = float(quantifier.threshold(kind))
        model.set(f"minimum{key.title()}", number_text(min(asked or least, least)))
    for key, parent in (("Items", items), ("Itemsets", sets), ("Rules", shown)):
        model.set(f"numberOf{key}", str(len(parent)))


def _measures(listed: Listed, rows: int) -> dict[str, str]:
    """A rule's support, confidence and lift. Empty if other tools should not take it for true."""
    a, b, c, d = listed.cells
    if listed.outcome is not Outcome.HOLDS or a is None or b is None or not a + b:
        return {}
    measures = {"support": a / rows, "confidence": a / (a + b)}
    if c is not None and d is not None and a + c and not listed.rule.condition:
        measures["lift"] = a * (a + b + c + d) / ((a + b) * (a + c))
    return {name: number_text(value) for name, value in measures.items()}
