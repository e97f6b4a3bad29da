"""GUHA PMML before version 4.0, as Ferda and early LISp-Miner wrote it.

It looks like standard PMML, but an item is a literal and an itemset joins items or other itemsets
by a connective. Those, the conditions and the counts stand in extensions.
"""

from xml.etree.ElementTree import Element

from fourfold.ontology.exchange.markup import EXTENDER, add_child, tidy_text


def is_nested(model: Element) -> bool:
    return any(
        _values(x, "attribute") or _values(x, "connective") or _values(x, "4ftFrequency")
        for x in model
    )


def modernize(model: Element) -> None:
    """Rewrite such a model in the elements of GUHA PMML 4.0."""
    setting = add_child(add_child(model, "TaskSetting"), "InterestMeasureSetting")
    for given in model.findall("Extension[@name='QuantifierThreshold']"):
        threshold = add_child(setting, "InterestMeasureThreshold")
        add_child(threshold, "InterestMeasure", given.get("value"))
        threshold.extend(given)
    for key in ("minimumSupport", "minimumConfidence"):
        if model.get(key, "").strip().startswith("-"):  # It was not used.
            del model.attrib[key]
    for element in model:
        if element.tag == "Item":
            element.tag = "BBA"
            for name, tag in (("attribute", "FieldRef"), ("value", "CatRef")):
                for text in _values(element, name):
                    add_child(element, tag, text)
        elif element.tag == "Itemset":
            element.tag = "DBA"
            element.set("connective", next(iter(_values(element, "connective")), "Conjunction"))
            for reference in element.findall("ItemRef"):
                add_child(element, "BARef", reference.get("itemRef"))
        elif element.tag == "AssociationRule":
            _modernize_rule(element)


def _modernize_rule(rule: Element) -> None:
    rule.set("condition", next(iter(_values(rule, "condition")), ""))
    for side in ("antecedent", "condition"):
        if tidy_text(rule.get(side)) == "-1":
            del rule.attrib[side]
    for count in rule.findall("Extension[@name='4ftFrequency']"):
        add_child(rule, "IMValue", count.get("value"), name=count.get("extender"))


def _values(element: Element, name: str) -> list[str]:
    """The values of another tool's extensions of some name, in any letter case."""
    found = (x for x in element.iterfind("Extension") if x.get("extender") != EXTENDER)
    return [x.get("value", "") for x in found if x.get("name", "").lower() == name.lower()]
