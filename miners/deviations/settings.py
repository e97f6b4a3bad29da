"""A question for deviations. ``docs/reference/deviations.md`` describes each key."""

from datetime import date
from typing import Annotated

from pydantic import BeforeValidator

from fourfold.inputs.settings import Option, QuestionSettings
from fourfold.inputs.tables.discretize import Words


def _as_text(value: object) -> object:
    """TOML and Python have dates of their own."""
    return str(value) if isinstance(value, date) else value


class DeviationSettings(QuestionSettings):
    since: Annotated[
        str | None,
        BeforeValidator(_as_text),
        Option("TIME", "Take the rows before this time as normal, and watch the rest."),
    ] = None
    target: Annotated[Words, Option("COLUMN", "What matters most, such as the output.")] = ()
    columns: Annotated[Words, Option("COLUMN", "A column to watch. By default, all.")] = ()

    @property
    def named_columns(self) -> list[str]:
        return [*self.columns, *self.target]
