"""New rows, read as a report's own were."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fourfold.api.inputs import read_site
from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.attributes import Scale
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.items import Knowledge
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


def read_new_rows(
    report: Report, data: Source, names: Sequence[str], options: Mapping[str, Any]
) -> Table:
    """A table of new rows, which must have the columns behind some of a report's attributes."""
    settings = published_settings(report, names)
    table = read_site(data, Knowledge(), names, bool(names), settings, **options).table
    for name in (y for x in names for y in columns_in(x)):
        find_column(name, table.schema.positions)
    return table
