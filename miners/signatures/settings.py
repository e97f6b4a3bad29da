"""Settings for relations and signatures. ``docs/reference/signatures.md`` has each key."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.logs.durations import read_duration
from fourfold.inputs.settings import Option, QuestionSettings, one_of, read_share
from fourfold.inputs.tables.discretize import Words

TESTED, BJT, TOM4L = "tested", "bjt", "tom4l"
_THRESHOLDS = {TESTED: (0.0, 0.0), BJT: (0.5, 0.0), TOM4L: (0.5, 0.1)}


Share = Annotated[float | None, BeforeValidator(read_share)]


class ChainSettings(QuestionSettings):
    """The keys that questions on relations and on signatures share."""

    target: Annotated[
        Words, Option("CLASS", "Only what leads to this class, variable or group.")
    ] = ()
    method: Annotated[
        str,
        one_of("method", list(_THRESHOLDS)),
        Option("NAME", "tested (the default), or the papers' bjt or tom4l."),
    ] = TESTED
    noise: Annotated[
        int, Field(ge=0, le=10**7), Option("N", "With tom4l: probe with so many events of noise.")
    ] = 0
    seed: Annotated[int, Field(ge=0), Option("N", "The random seed of the noise.")] = 0

    @model_validator(mode="after")
    def _probes_tom4l(self) -> Self:
        if self.noise and self.method != TOM4L:
            raise FourfoldError("noise probing is part of the method 'tom4l'.")
        return self


class RelationSettings(ChainSettings):
    indirect: Annotated[bool, Option("", "Also list the relations that others explain.")] = False


class SignatureSettings(ChainSettings):
    depth: Annotated[
        int, Field(ge=1, le=20), Option("N", "The most links in a chain. By default 5.")
    ] = 5
    width: Annotated[
        int, Field(ge=1), Option("N", "The most sources of a class. By default 20.")
    ] = 20
    min_anticipation: Annotated[
        Share, Option("RATE", "The least share of warnings that come true.")
    ] = None
    min_cover: Annotated[Share, Option("RATE", "The least share of targets announced.")] = None
    min_lead: Annotated[
        float,
        BeforeValidator(read_duration),
        Option("TIME", "Only what warns so long ahead, such as 10min."),
    ] = 0.0
    quiet: Annotated[
        float | None,
        BeforeValidator(lambda x: None if x is None else read_duration(x)),
        Option("TIME", "A target starts anew after so long without it. By default, from the log."),
    ] = None

    @property
    def thresholds(self) -> tuple[float, float]:
        """The least anticipation and cover: the user's, or else the method's."""
        anticipation, cover = _THRESHOLDS[self.method]
        return (
            anticipation if self.min_anticipation is None else self.min_anticipation,
            cover if self.min_cover is None else self.min_cover,
        )
