"""Columns converted to one unit, so that all sheets of a table can be counted together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.grammar.tokens import number_text
from fourfold.grammar.units import Conversion, conversion, name_with_unit, symbol
from fourfold.inputs.files.cells import decimal_mark
from fourfold.inputs.files.columns import Column, from_strings
from fourfold.inputs.files.doubts import CellError
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.measurements import note_unread, read_measurements
from fourfold.runtime.progress import log


def converted(sheet: Sheet, name: str, how: Conversion, missing: Sequence[str] = ()) -> Column:
    """A column in another unit. Its codes for missing are taken out first, and limits stay so."""
    decimal = decimal_mark(sheet.columns.values())
    try:
        read = read_measurements(sheet.columns[name], missing, decimal)
    except CellError as error:
        raise FourfoldError(f"{sheet.place(error.row)}, column {name!r}: {error}") from None
    if read is None:
        raise FourfoldError(f"{sheet.origin}: {name!r} holds labels, so it has no unit to convert.")
    note_unread(sheet.origin, {name: read.unread})
    numbers = how(read.numbers)
    if read.censored is None:
        return numbers
    texts = (
        "" if np.isnan(x) else ("", ">", "<")[side] + number_text(x).replace(".", decimal or ".")
        for x, side in zip(numbers.tolist(), read.censored.tolist(), strict=True)
    )
    return from_strings(pl.Series(list(texts)))


def in_common_units(
    sheets: Sequence[Sheet],
    settings: Mapping[str, AttributeSettings],
    earlier: Callable[[], Mapping[str, str]] = dict,
) -> list[Sheet]:
    """The sheets with each column in the unit of its settings, or else of the first that has one.

    A sheet declares its ``units`` by column. A column without one is taken to have the common
    unit. One that cannot be converted becomes a column of its own, such as "glucose in mmol/l".
    ``earlier`` gives the units of the last edition, which are kept so that its bins still fit.
    """
    chosen = {name_key(name): x for name, x in settings.items()}
    common = {name: x.unit for name, x in chosen.items() if x.unit}
    declared = [x for sheet in sheets for x in sheet.declared.get("units", {}).items()]
    before = {name_key(name): x for name, x in earlier().items()} if declared else {}
    for name, unit in declared:
        kept = before.get(name_key(name), "")
        common.setdefault(name_key(name), kept if conversion(unit, kept) else symbol(unit))
    return [_in_units(x, common, chosen) if common else x for x in sheets]


def _in_units(
    sheet: Sheet, common: Mapping[str, str], chosen: Mapping[str, AttributeSettings]
) -> Sheet:
    columns, units, declared = {}, {}, sheet.declared.get("units", {})
    for name, column in sheet.columns.items():
        settings = chosen.get(name_key(name), AttributeSettings())
        if not (unit := common.get(name_key(name))):
            columns[name] = column
        elif not (own := declared.get(name)):
            if not settings.unit:
                log.warning("%s: %r states no unit, and is taken as %s.", sheet.origin, name, unit)
            columns[name], units[name] = column, unit
        elif how := conversion(own, unit):
            columns[name] = converted(sheet, name, how, settings.missing) if how.changes else column
            units[name] = unit
        else:
            apart = name_with_unit(name, own := symbol(own))
            told = "%s: %s cannot be converted to %s, so %r is kept apart as %r."
            log.warning(told, sheet.origin, own, unit, name, apart)
            columns[apart], units[apart] = column, own
    if not units:
        return sheet
    return replace(sheet, columns=columns, declared={**sheet.declared, "units": units})
