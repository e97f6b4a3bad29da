"""Settings that users write in TOML, checked with one clear message for a mistake."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fourfold.grammar.errors import FourfoldError, at, unknown
from fourfold.inputs.files.text import read_text


class Settings(BaseModel):
    """A table of settings. An unknown key is an error that names the nearest valid one."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: object) -> object:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, Mapping) else ():
            if key not in keys:
                raise unknown("key", str(key), keys)
        return values

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = str(first.get("ctx", {}).get("error") or first["msg"].lower() + ".")
            if first["type"] == "missing":
                cause = "this key is needed."
            elif first["type"] in ("model_type", "dict_type"):
                cause = "this should be a table of settings."
            place = ".".join(key for key in first["loc"] if isinstance(key, str))
            raise FourfoldError(f"{place}: {cause}" if place else cause) from None

    @classmethod
    def part_of(cls, *others: "Settings") -> Self:
        """The keys of this class that some settings set. Later ones win, and tables are merged."""
        keys: dict[str, Any] = {}
        for other in others:
            for name in other.model_fields_set & cls.model_fields.keys():
                value = getattr(other, name)
                keys[name] = keys.get(name, {}) | value if isinstance(value, dict) else value
        return cls.check(keys)


class QuestionSettings(Settings):
    """The keys of a question. Each kind of question adds its own."""

    kind: str = Field(default="", exclude=True)
    title: str = Field(default="", exclude=True)

    @property
    def named_columns(self) -> list[str]:
        """The columns of a table that the question asks for by name."""
        return []

    @property
    def names_all_columns(self) -> bool:
        """Whether the question needs no column but those that it names."""
        return False


@dataclass(frozen=True)
class Option:
    """Within ``Annotated``, makes a key or a keyword an option of its command too."""

    metavar: str
    help: str
    parsed_as: Any = None
    """The type that the command line gives it, if that is not text, a list of texts or a switch."""
    alias: str | None = None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    with at(path):
        try:
            return tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise FourfoldError(f"this is not valid TOML: {error}.") from None


def as_list(value: object) -> Sequence[Any]:
    """Where a list is expected, one value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def read_share(given: object) -> Fraction | None:
    """A number or a percentage, exactly as it was written: 1 of 5 reaches 0.2."""
    if given is None:
        return None
    text = str(given).strip()
    try:
        share = Fraction(repr(float(text.removesuffix("%")))) / (100 if text[-1] == "%" else 1)
    except ValueError:
        share = Fraction(-1)
    if not 0 <= share <= 1:
        raise FourfoldError(f"{text!r} is not a share from 0 to 1. Write 0.8 or 80%.")
    return share


def one_of(what: str, choices: Sequence[str]) -> BeforeValidator:
    """Accept a choice in any letter case, and answer a wrong one with the nearest."""

    def choose(value: object) -> object:
        if isinstance(value, str) and value.lower() not in choices:
            raise unknown(what, value, choices)
        return value.lower() if isinstance(value, str) else value

    return BeforeValidator(choose)
