"""What may be asked of a log. ``docs/signatures.md`` describes each key."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.settings import Settings, one_of, read_share
from fourfold.inputs.tables.discretize import Words

TESTED, BJT, TOM4L = "tested", "bjt", "tom4l"
_THRESHOLDS = {TESTED: (0.0, 0.0), BJT: (0.5, 0.0), TOM4L: (0.5, 0.1)}


Share = Annotated[float | None, BeforeValidator(read_share)]


class _Method(Settings):
    method: Annotated[str, one_of("method", list(_THRESHOLDS))] = TESTED
    noise: Annotated[int, Field(ge=0, le=10**7)] = 0
    seed: Annotated[int, Field(ge=0)] = 0
    target: Words = ()

    @model_validator(mode="after")
    def _probes_tom4l(self) -> Self:
        if self.noise and self.method != TOM4L:
            raise FourfoldError("noise probing is part of the method 'tom4l'.")
        return self


class RelationSettings(_Method):
    indirect: bool = False


class SignatureSettings(_Method):
    depth: Annotated[int, Field(ge=1, le=20)] = 5
    width: Annotated[int, Field(ge=1)] = 20
    min_anticipation: Share = None
    min_cover: Share = None

    @property
    def thresholds(self) -> tuple[float, float]:
        """The least anticipation and cover: the user's, or else the method's."""
        anticipation, cover = _THRESHOLDS[self.method]
        return (
            anticipation if self.min_anticipation is None else self.min_anticipation,
            cover if self.min_cover is None else self.min_cover,
        )
