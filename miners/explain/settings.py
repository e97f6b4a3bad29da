"""A question for the causes of an outcome. ``docs/reference/explain.md`` describes each key."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.parser import parse_boolean
from fourfold.inputs.settings import Option, QuestionSettings
from fourfold.inputs.tables.discretize import Words


class OutcomeSettings(QuestionSettings):
    """The keys of any question about an outcome."""

    target: Annotated[
        str | None, Option("COLUMN", "What to explain: a column, or a formula such as 'grade(C)'.")
    ] = None
    columns: Annotated[Words, Option("COLUMN", "A column to try. By default, all.")] = ()

    @property
    def named_columns(self) -> list[str]:
        """A target such as ``strength (MPa)`` may be a column or a formula."""
        names = [*self.columns, *filter(None, [self.target])]
        with suppress(FourfoldError):
            names += attributes_of(parse_boolean(self.target or ""))
        return names


class ExplainSettings(OutcomeSettings):
    best: Annotated[int, Field(ge=1, le=50), Option("K", "The most rules. The default is 8.")] = 8
