"""A question for patterns. ``docs/patterns.md`` describes each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.settings import Settings, one_of
from fourfold.inputs.tables.discretize import Words

DEFAULT_ORDER = 3
MAX_ORDER = 8

_MODELS = one_of("model", ["dependency", "concentration"])
_TESTS = one_of("test", ["corrected", "wong-wang"])


class HypercellSettings(Settings):
    kind: Literal["patterns"] = "patterns"
    model: Annotated[Literal["dependency", "concentration"], _MODELS] = "dependency"
    test: Annotated[Literal["corrected", "wong-wang"], _TESTS] = "corrected"
    alpha: float = Field(default=ALPHA, ge=1e-12, le=0.5)
    order: int | None = Field(default=None, ge=2, le=MAX_ORDER)
    target: str | None = None
    columns: Words = ()
    refine: bool = True

    @model_validator(mode="after")
    def _target_needs_dependency(self) -> Self:
        if self.target and self.model == "concentration":
            raise FourfoldError("a concentration has no target. Leave out one of the two.")
        return self

    @property
    def corrected(self) -> bool:
        return self.test == "corrected"
