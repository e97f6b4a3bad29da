"""The derived attributes that a table is read with: those that a study or a formula names."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from fourfold.grammar.arithmetic import (
    arithmetic_in,
    columns_in,
    derivation,
    name_of_expression,
    parse_expression,
)
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.schema import Schema, name_key
from fourfold.inputs.tables.discretize import AttributeSettings, discretize
from fourfold.inputs.tables.table import Table
from fourfold.runtime.arrays import Codes


def derived_settings(
    settings: Mapping[str, AttributeSettings], wanted: Collection[str], columns: Collection[str]
) -> dict[str, AttributeSettings]:
    """By name, the settings of each derived attribute, with its formula in canonical form."""
    found, taken = {}, set(map(name_key, columns))
    for name in dict.fromkeys([*settings, *wanted]):
        own = settings.get(name) or AttributeSettings()
        if own.formula:
            with at(f"attributes.{name}"):
                if name_key(name) in taken:
                    raise FourfoldError("a column has this name already. Choose another.")
                text = own.formula if own.formula.lstrip().startswith("[") else f"[{own.formula}]"
                formula = name_of_expression(parse_expression(text))
                if derivation(formula) is None:
                    raise FourfoldError("a formula needs arithmetic or a lag.")
            found[name] = own.model_copy(update={"formula": formula})
        elif name not in columns and (expression := arithmetic_in(name)):
            formula, known = name_of_expression(expression), taken | set(map(name_key, settings))
            # Whoever wants one of columns that are lacking decides whether that is a mistake.
            if name in settings or known.issuperset(map(name_key, columns_in(formula))):
                found.setdefault(formula, own.model_copy(update={"formula": formula}))
    return found


def with_derived(
    table: Table, settings: Mapping[str, AttributeSettings], sites: Collection[Codes | slice]
) -> Table:
    """The table with these attributes too. Each may build on those before it."""
    if not settings:
        return table
    site_numbers = np.zeros(table.length)
    for number, rows in enumerate(sites):
        site_numbers[rows] = number
    for name, own in settings.items():
        with at(name):
            bare = table.schema.derived(parse_expression(own.formula or ""))
            if not (is_named := name != own.formula) and bare.name in table.schema:
                continue  # It was spelt in another way, or is a column in the unit that it has.
            numbers = table.calculate(
                parse_expression(bare.formula or own.formula or ""), site_numbers
            )
            usual: dict[str, object] = {"label": "" if is_named else bare.label, "unit": bare.unit}
            usual |= own.model_dump(exclude_unset=True) | {"missing": ()}
            found = discretize(
                name if is_named else bare.name,
                numbers,
                own.model_copy(update=usual),
                weights=table.weights,
                wanted=True,
            )
        attribute = replace(found.attribute, formula=bare.formula)
        table = replace(
            table,
            schema=Schema([*table.schema, attribute]),
            codes={**table.codes, attribute.name: found.codes},
            numbers={**table.numbers, attribute.name: numbers},
        )
    return table
