"""The settings by which new rows are read as a report's own were."""

from collections.abc import Iterable

from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.attributes import Scale
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.ontology.records import Report

_NUMERIC = (Scale.BINNED.value, Scale.DISCRETE.value)


def published_settings(report: Report, names: Iterable[str]) -> dict[str, AttributeSettings]:
    """For some attributes and their parts: the missing codes, the type and any formula."""
    profiles = {x.attribute.name: x for x in report.data_set.profiles}
    found: dict[str, AttributeSettings] = {}

    def add(name: str) -> None:
        if name in found or not (own := profiles.get(name)):
            return
        found[name] = AttributeSettings()
        for part in columns_in(own.attribute.formula) if own.attribute.formula else ():
            add(part)
        keys = {
            "formula": own.attribute.formula,
            "missing": own.missing_codes,
            "type": "number" if own.scale in _NUMERIC else "label",
        }
        del found[name]  # A formula must come after its parts.
        found[name] = AttributeSettings.check({x: y for x, y in keys.items() if y})

    for name in names:
        for column in columns_in(name):
            add(column)
    return found
