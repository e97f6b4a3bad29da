"""How to read a log."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from fourfold.inputs.files.dates import ORDERS
from fourfold.inputs.files.times import UNITS
from fourfold.inputs.settings import Settings, as_list, one_of
from fourfold.inputs.tables.discretize import Words


class LogSettings(Settings):
    """How to read a log. ``docs/reference/logs.md`` describes each key.

    None asks for a guess, and an empty list for none.
    """

    time: Words = ()
    event: Words = ()
    by: Words | None = None
    state: Words | None = None
    raised: Words = ()
    end: str | None = None
    priority: str | None = None
    console: str | None = None
    category: str | None = None
    description: str | None = None
    date_order: Annotated[str | None, one_of("order of dates", ORDERS)] = None
    time_format: str | None = None
    timezone: str | None = None
    time_unit: Annotated[str | None, one_of("unit of time", list(UNITS))] = None
    decimal: Annotated[str | None, one_of("decimal mark", [".", ","])] = None
    exclude: Words = ()
    extract: Words = ()
    templates: bool | None = None
    rename: dict[str, str] = {}  # noqa: RUF012
    variable: str | None = None
    variables: dict[str, Words] = {}  # noqa: RUF012
    thresholds: dict[str, Annotated[tuple[float, ...], BeforeValidator(as_list)]] = {}  # noqa: RUF012
    sheet: str | None = None
    header: Words = ()
    encoding: str | None = None

    def under(self, other: Self) -> Self:
        """These settings, overruled by those that another gives. Tables are merged."""
        given: dict[str, Any] = {x: getattr(other, x) for x in other.model_fields_set}
        tables = {x: getattr(self, x) | y for x, y in given.items() if isinstance(y, dict)}
        return self.model_copy(update=given | tables)
