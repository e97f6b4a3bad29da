"""How to read a table's files."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.dates import ORDERS
from fourfold.inputs.settings import Settings, one_of
from fourfold.inputs.tables.discretize import Words


class TableSettings(Settings):
    """``docs/reference/tables.md`` describes each key. None asks for a look at the file."""

    sheet: str | None = None
    header: Words = ()
    encoding: str | None = None
    date_order: Annotated[str | None, one_of("order of dates", ORDERS)] = None
    time_format: str | None = None
    timezone: str | None = None
    long: Annotated[Words | None, BeforeValidator(lambda x: () if x is False else x)] = None
    grid: str | None = None
    baskets: bool | None = None
    item_column: str | None = None
    key: Annotated[Words, Field(max_length=2)] = ()

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.long and len(self.long) != 2:
            raise FourfoldError("long names two columns: that of the tags, and that of the values.")
        if self.long and self.baskets:
            raise FourfoldError("long and baskets exclude each other.")
        return self

    def table_settings(self, site: "TableSettings") -> "TableSettings":
        """These settings, overruled by those that a site gives."""
        keys = TableSettings.model_fields.keys()
        own = {x: getattr(y, x) for y in (self, site) for x in keys & y.model_fields_set}
        return TableSettings.check(own)
