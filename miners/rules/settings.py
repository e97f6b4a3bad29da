"""A question to 4ft-Miner, as users write it. ``docs/reference/rules.md`` describes each key."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.parser import parse_boolean, parse_quantifier
from fourfold.grammar.quantifiers import Missing, Quantifier
from fourfold.inputs.settings import Option, QuestionSettings, Settings, as_list, one_of
from fourfold.inputs.tables.discretize import Words
from fourfold.miners.rules.coefficients import (
    CoefficientFamily,
    FixedCoefficients,
    parse_coefficients,
)
from fourfold.miners.rules.measures import MEASURES


def _quantifier(text: object) -> Quantifier:
    return text if isinstance(text, Quantifier) else parse_quantifier(str(text))


QuantifierText = Annotated[Quantifier, PlainValidator(_quantifier)]
Treatment = Annotated[Missing, one_of("treatment", [x.value for x in Missing])]


class AttributeOffer(Settings):
    """What a partial cedent may do with one attribute."""

    coefficients: Annotated[
        CoefficientFamily | FixedCoefficients, PlainValidator(parse_coefficients)
    ]
    sign: Annotated[str, one_of("sign", ["positive", "negated", "both"])] = "positive"
    required: bool = False
    equivalence: str | None = Field(default=None, alias="class")


def _offer(value: object) -> object:
    return value if isinstance(value, Mapping | AttributeOffer) else {"coefficients": value}


class PartialCedent(Settings):
    """A partial cedent: a conjunction or disjunction of literals, of a length within a range."""

    join: Annotated[str, one_of("join", ["and", "or"])] = "and"
    length: tuple[int, int] = (1, 1)
    attributes: dict[str, Annotated[AttributeOffer, BeforeValidator(_offer)]] = Field(min_length=1)

    @field_validator("length", mode="before")
    @classmethod
    def _range(cls, length: Any) -> Any:
        if isinstance(length, str) and (found := re.fullmatch(r"(\d+) ?- ?(\d+)", length)):
            return found.groups()
        return length if isinstance(length, list | tuple) else (length, length)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        shortest, longest = self.length
        if not 0 <= shortest <= longest or not longest:
            raise FourfoldError("length is [shortest, longest], such as [1, 3].")
        if shortest > len(self.attributes):
            raise FourfoldError(f"a length of {shortest} needs at least as many attributes.")
        if sum(offer.required for offer in self.attributes.values()) > longest:
            raise FourfoldError(f"more attributes are required than a length of {longest} allows.")
        return self


Cedent = Annotated[tuple[PartialCedent, ...], BeforeValidator(as_list)]


class RuleSettings(QuestionSettings):
    """Without a quantifier, this is the default question, which needs no thresholds."""

    target: Annotated[str | None, Option("COLUMN", "Only rules about this column.")] = None
    quantifier: Annotated[
        QuantifierText | None, Option("TERMS", "Such as 'confidence >= 0.9 and base >= 50'.")
    ] = None
    columns: Words = ()
    antecedent: Cedent = ()
    succedent: Cedent = ()
    condition: Cedent = ()
    missing: Annotated[
        Treatment, Option("HOW", "Missing values: delete (the default), secured or optimistic.")
    ] = Missing.DELETE
    best: Annotated[int | None, Field(ge=1), Option("K", "Keep only the best K rules.")] = None
    measure: Annotated[
        str, Option("MEASURE", "What --best goes by: confidence (the default), lift, fisher…")
    ] = "confidence"
    length: Annotated[
        int | None,
        Field(ge=1, le=20),
        Option("N", "With --baskets, the most items that lead to one."),
    ] = None
    contrast: Annotated[
        Words,
        Field(max_length=2),
        Option("COLUMN", "Rules that differ between this column's groups."),
    ] = ()
    difference: float = Field(default=SMALL_EFFECT, ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, values: object) -> object:
        """A stored question may have its measure under the key ``by``."""
        if not isinstance(values, Mapping) or "by" not in values:
            return values
        return {"measure": values["by"]} | {x: y for x, y in values.items() if x != "by"}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.quantifier is None and any(self.cedents):
            raise FourfoldError(
                'a question with cedents needs a quantifier, such as "confidence >= 0.9 and '
                "base >= 50\". To narrow the default question, use 'target' and 'columns'."
            )
        if self.target and self.succedent:
            raise FourfoldError("give a target or a succedent, not both.")
        if self.measure not in MEASURES:
            raise unknown("measure", self.measure, MEASURES)
        if self.contrast and self.missing is not Missing.DELETE:
            raise FourfoldError(
                "a contrast compares observed counts, so it needs missing = delete."
            )
        return self

    @property
    def cedents(self) -> tuple[tuple[PartialCedent, ...], ...]:
        return self.antecedent, self.succedent, self.condition

    @property
    def contrast_columns(self) -> tuple[str, ...]:
        return contrast_columns(self.contrast)

    @property
    def named_columns(self) -> list[str]:
        offered = [name for cedent in self.cedents for part in cedent for name in part.attributes]
        return [*offered, *self.columns, *self.contrast_columns, *filter(None, [self.target])]

    @property
    def names_all_columns(self) -> bool:
        return bool(self.columns or (self.antecedent and (self.succedent or self.target)))


def contrast_columns(contrast: tuple[str, ...]) -> tuple[str, ...]:
    """The column of a contrast, or the columns of its two groups."""
    return attributes_of(*map(parse_boolean, contrast)) if len(contrast) == 2 else contrast


def describe_cedent(cedent: tuple[PartialCedent, ...]) -> str:
    def offer(name: str, x: AttributeOffer) -> str:
        details = [x.coefficients, x.sign != "positive" and x.sign, x.required and "required"]
        return f"{name} ({', '.join(map(str, filter(None, details)))})"

    def partial(part: PartialCedent) -> str:
        shortest, longest = part.length
        count = f"{shortest} to {longest}" if shortest < longest else longest
        offers = ", ".join(offer(*x) for x in part.attributes.items())
        return f"{count} of {offers}" + f", joined by “{part.join}”" * (longest > 1)

    return ", and ".join(map(partial, cedent))


def describe(question: RuleSettings) -> str:
    """Which rules a question tries, in words."""
    columns = ", ".join(question.columns) or "the attributes"
    effect = f"a cut or category of {question.target or f'one of {columns}'}"
    defaults = [f"one or two of {columns}, each as an interval or a category", effect, ""]
    sides = [describe_cedent(x) or y for x, y in zip(question.cedents, defaults, strict=True)]
    named = zip(("If", "Then", "Where"), sides, strict=True)
    return " ".join(f"{x}: {y}." for x, y in named if y) + describe_best(question)


def describe_best(question: RuleSettings) -> str:
    best = question.best
    return f" Only the best {best:,} by {question.measure} are kept." if best else ""
