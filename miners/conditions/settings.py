"""The keys that questions for histograms, trends and actions share."""

from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_criteria
from fourfold.grammar.quantifiers import Criterion
from fourfold.inputs.settings import Option, QuestionSettings
from fourfold.inputs.tables.discretize import Words
from fourfold.miners.rules.settings import Cedent, contrast_columns

CriteriaText = Annotated[tuple[Criterion, ...], PlainValidator(lambda x: parse_criteria(str(x)))]


class ConditionSettings(QuestionSettings):
    """Without a quantifier, this is the default question, which needs no thresholds."""

    target: str | None = None
    columns: Annotated[Words, Option("COLUMN", "A column to try. By default, all.")] = ()
    quantifier: Annotated[
        CriteriaText | None, Option("TERMS", "List all that meets these, with no test for chance.")
    ] = None
    contrast: Annotated[
        Words, Field(max_length=2), Option("COLUMN", "What differs between this column's groups.")
    ] = ()
    condition: Cedent = ()

    @model_validator(mode="after")
    def _has_quantifier(self) -> Self:
        if self.quantifier is None and self.offered:
            raise FourfoldError(
                'a question with cedents needs a quantifier, such as "base >= 50". To narrow the '
                "default question, use 'target' and 'columns'."
            )
        return self

    @property
    def offered(self) -> list[str]:
        """The attributes of its partial cedents."""
        return [name for part in self.condition for name in part.attributes]

    @property
    def subject_columns(self) -> list[str]:
        """Those that it names as what is to be counted under each condition."""
        return [self.target] if self.target else []

    @property
    def named_columns(self) -> list[str]:
        groups = contrast_columns(self.contrast)
        return [*self.offered, *self.columns, *groups, *self.subject_columns]

    @property
    def names_all_columns(self) -> bool:
        return bool(self.columns or (self.condition and self.target))
