"""A question for patterns. ``docs/reference/patterns.md`` describes each key."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.settings import Option, QuestionSettings, one_of
from fourfold.inputs.tables.discretize import Words

DEFAULT_ORDER = 3
"""Each further condition multiplies the candidates, and with them the time and the correction."""
MAX_ORDER = 8
"""A cell of order k has 2^k margins, and half as many splits to test."""

_MODELS = one_of("model", ["dependency", "concentration"])
_TESTS = one_of("test", ["corrected", "wong-wang"])


class HypercellSettings(QuestionSettings):
    target: Annotated[
        str | None,
        Option("COLUMN", "Only patterns about this column. A report gets its classifier."),
    ] = None
    columns: Annotated[Words, Option("COLUMN...", "The columns to try. By default, all.")] = ()
    order: Annotated[
        int | None,
        Field(ge=2, le=MAX_ORDER),
        Option("K", "The most conditions in a pattern. For dependencies, 3 by default."),
    ] = None
    model: Annotated[str, _MODELS, Option("NAME", "dependency (the default) or concentration.")] = (
        "dependency"
    )
    test: Annotated[
        str,
        _TESTS,
        Option("NAME", "corrected (the default), or wong-wang: the paper's, uncorrected."),
    ] = "corrected"
    alpha: Annotated[
        float, Field(ge=1e-12, le=0.5), Option("LEVEL", "The level of the test, 0.05 by default.")
    ] = ALPHA
    refine: Annotated[bool, Option("", "Move bounds to where a pattern is strongest.")] = True

    @model_validator(mode="after")
    def _target_needs_dependency(self) -> Self:
        if self.target and self.model == "concentration":
            raise FourfoldError("a concentration has no target. Leave out one of the two.")
        return self

    @property
    def corrected(self) -> bool:
        return self.test == "corrected"

    @property
    def named_columns(self) -> list[str]:
        return [*self.columns, *filter(None, [self.target])]

    @property
    def names_all_columns(self) -> bool:
        return bool(self.columns)
