"""The same rows in other bins."""

from collections.abc import Mapping
from dataclasses import replace

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.discretize import bin_codes, binned_attribute
from fourfold.inputs.tables.measurements import undecided
from fourfold.inputs.tables.table import Table


def rebinned(table: Table, schema: Schema) -> Table:
    """The same rows under a schema in which some attributes have other cuts."""
    moved = (x for x in schema if x != table.schema[x.name])
    codes = {x.name: bin_codes(table.numbers[x.name], x.cuts) for x in moved}
    return replace(table, schema=schema, codes={**table.codes, **codes})


def with_cuts(table: Table, cuts: Mapping[str, tuple[float, ...]]) -> Table:
    """The table as it would have been read with these cuts for some of its binned attributes."""
    moved = {x.name: x for x in table.schema if x.cuts and cuts.get(x.name, x.cuts) != x.cuts}
    if not moved:
        return table

    def recut(old: Attribute) -> Attribute:
        own = binned_attribute(old.name, cuts[old.name], old.is_time)
        return replace(old, categories=own.categories, cuts=own.cuts, words=(), low=0, high=0)

    found = rebinned(table, Schema(recut(x) if x.name in moved else x for x in table.schema))
    for name in moved.keys() & table.censored.keys():
        found.codes[name][undecided(table.numbers[name], table.censored[name], cuts[name])] = -1
    return found
