"""Files and frames to the sheets of a table, whatever shape they have."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.inputs.baskets.reader import holds_baskets
from fourfold.inputs.files.headings import TIME_NAMES, words_of
from fourfold.inputs.files.layout import BasketsError
from fourfold.inputs.files.sheets import Sheet, Source, read_sheet
from fourfold.inputs.files.stacking import alike_sheets, locate_errors
from fourfold.inputs.files.times import as_column, guess_cell_type, read_times
from fourfold.inputs.logs.guess import is_log
from fourfold.inputs.long.pivot import widened
from fourfold.inputs.tables.joins import joined
from fourfold.inputs.tables.long_columns import guess_long
from fourfold.inputs.tables.settings import TableSettings


def kind_of(sheet: Sheet) -> str:
    """What a sheet holds: "table", "long", "baskets" or "log". All commands go by this."""
    if holds_baskets(sheet):
        return "baskets"
    return "log" if is_log(sheet) else "long" if guess_long(sheet) else "table"


def table_sheets(
    sources: "Sequence[Source | Sheet]",
    settings: TableSettings,
    lookups: Sequence[Sheet] = (),
    wanted: Collection[str] = (),
    keep: Sequence[str] = (),
    time: Sequence[str] = (),
) -> list[Sheet]:
    """Sheets with a row for each case. A long table or baskets must have been declared.

    ``wanted`` are the columns that the user asks about, and ``keep`` those that tell rows apart.
    """
    how = settings.sheet, settings.header, settings.encoding
    sheets = [x if isinstance(x, Sheet) else read_sheet(x, *how) for x in sources]
    if settings.long:
        sheets = [widened(x, settings, keep, time) for x in alike_sheets(sheets)]
    elif settings.grid or settings.timezone:
        raise FourfoldError("'grid' and 'timezone' are for a long table. Give --long TAG VALUE.")
    else:
        for sheet in sheets:
            _refuse_other_shapes(sheet, settings, set(map(name_key, wanted)))
        sheets = [_with_plain_dates(x, settings) for x in sheets]
    return [joined(x, lookups, settings.key) for x in sheets]


def read_lookups(sources: Sequence[Source], encoding: str | None) -> list[Sheet]:
    """The tables that are to be joined."""
    return [read_sheet(x, encoding=encoding) for x in sources]


def refuse_with_baskets(**keys: object) -> None:
    """Refuse the first of some keys that is set."""
    for key in (x for x, value in keys.items() if value):
        raise FourfoldError(f"{key!r} is for tables, and not for baskets.")


def _refuse_other_shapes(sheet: Sheet, settings: TableSettings, wanted: set[str]) -> None:
    found = guess_long(sheet) if settings.long is None and not settings.wide else None
    if found and not wanted & set(map(name_key, found)):
        raise FourfoldError(
            f"{sheet.origin}: this looks like a long table, with a row for each reading. Give "
            f"--long {found[0]!r} {found[1]!r} for a column for each tag, or --wide to mine its "
            "rows as they are."
        )
    if settings.baskets is None and holds_baskets(sheet):
        raise BasketsError(
            f"{sheet.origin}: this looks like baskets of items. Give --baskets, or --no-baskets "
            "to mine it as a table."
        )


def _with_plain_dates(sheet: Sheet, own: TableSettings) -> Sheet:
    """The sheet with its dates in ISO's form, if the settings say how to read them."""
    if not (own.date_order or own.time_format):
        return sheet
    names = [x for x, y in sheet.columns.items() if guess_cell_type(y) in ("moment", "date")]
    if own.time_format:
        names = [x for x in sheet.columns if x in names or words_of(x) & TIME_NAMES][:1]
    columns = {}
    for name in names:
        with locate_errors([sheet], [name]):
            times = read_times([sheet.columns[name]], own.date_order, form=own.time_format)
        columns[name] = as_column(times)
    return replace(sheet, columns=sheet.columns | columns)
