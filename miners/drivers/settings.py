"""A question for the drivers of an outcome. ``docs/reference/drivers.md`` describes each key."""

from contextlib import suppress
from typing import Annotated

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.parser import parse_boolean
from fourfold.inputs.settings import Option, QuestionSettings
from fourfold.inputs.tables.discretize import Words


class DriverSettings(QuestionSettings):
    target: Annotated[
        str | None, Option("COLUMN", "The outcome: a column, or a formula such as 'grade(C)'.")
    ] = None
    columns: Annotated[Words, Option("COLUMN", "A column to try. By default, all.")] = ()

    @property
    def named_columns(self) -> list[str]:
        """A target such as ``strength (MPa)`` may be a column or a formula."""
        names = [*self.columns, *filter(None, [self.target])]
        with suppress(FourfoldError):
            names += attributes_of(parse_boolean(self.target or ""))
        return names
