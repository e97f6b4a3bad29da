"""A question to Ac4ft-Miner, as users write it. ``docs/reference/conditions.md`` has the keys."""

from contextlib import suppress
from typing import Annotated, Self

from pydantic import Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.parser import parse_boolean
from fourfold.inputs.settings import Option
from fourfold.inputs.tables.discretize import Words
from fourfold.miners.conditions.settings import ConditionSettings
from fourfold.miners.rules.settings import Cedent


class ActionSettings(ConditionSettings):
    target: Annotated[
        str | None, Option("FORMULA", "What is wanted, such as 'scrap(no)' or 'yield(> 90)'.")
    ] = None
    flexible: Annotated[Words, Option("COLUMN", "A column that can be changed.")] = ()
    condition: Cedent = Field(default=(), alias="stable")
    change: Cedent = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.flexible and self.change:
            raise FourfoldError("give 'flexible' or a cedent 'change', not both.")
        if any(part.join == "or" for part in self.change):
            raise FourfoldError("change: its literals are joined by 'and'.")
        return self

    @property
    def offered(self) -> list[str]:
        return [*super().offered, *(name for part in self.change for name in part.attributes)]

    @property
    def subject_columns(self) -> list[str]:
        """A target that ends in a bracket may be a formula, or a name such as ``Yield (%)``."""
        names = super().subject_columns
        with suppress(FourfoldError):
            names += attributes_of(parse_boolean(self.target or ""))
        return [*names, *self.flexible]

    @property
    def names_all_columns(self) -> bool:
        return False
