"""The settings by which new rows are read as a report's own were."""

from collections.abc import Iterable

from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.attributes import Scale
from fourfold.grammar.schema import name_key
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.ontology.records import Report

_NUMERIC = (Scale.BINNED.value, Scale.DISCRETE.value)


def published_settings(
    report: Report, names: Iterable[str], columns: Iterable[str] | None = None
) -> dict[str, AttributeSettings]:
    """For some attributes and their parts: the missing codes, the type and any formula.

    If the new rows' ``columns`` are given, what they lack is left out, and types are guessed.
    """
    present = None if columns is None else set(map(name_key, columns))
    profiles = {x.attribute.name: x for x in report.data_set.profiles}
    found: dict[str, AttributeSettings] = {}

    def add(name: str) -> None:
        if not (own := profiles.get(name)):
            return
        parts = columns_in(own.attribute.formula) if own.attribute.formula else ()
        del profiles[name]  # An untrusted report's formula may refer to itself.
        for part in parts:
            add(part)
        if present is not None and not (
            found.keys() >= set(parts) if parts else name_key(name) in present
        ):
            return
        keys = {
            "formula": own.attribute.formula,
            "missing": own.missing_codes,
            "type": None if present else "number" if own.scale in _NUMERIC else "label",
        }
        found[name] = AttributeSettings.check({x: y for x, y in keys.items() if y})

    for name in names:
        for column in columns_in(name):
            add(column)
    return found
