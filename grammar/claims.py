"""The formulas of CF-Miner, KL-Miner and Ac4ft-Miner."""

from dataclasses import dataclass
from typing import ClassVar

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Claim, attributes_of


@dataclass(frozen=True)
class Histogram(Claim):
    """``histogram A / χ``: the rows of χ are spread over A's categories unlike the other rows."""

    attribute: str

    spelling: ClassVar[str] = "histogram {attribute}"
    wording: ClassVar[str] = "the histogram of {attribute} stands out"
    wording_of_contrast: ClassVar[str] = "the histogram of {attribute} differs"


@dataclass(frozen=True)
class Association(Claim):
    """``A ~ B / χ``: among the rows of χ the two are linked, in any shape."""

    across: str
    upwards: str

    spelling: ClassVar[str] = "{across} ~ {upwards}"
    wording: ClassVar[str] = "{across} and {upwards} go together"
    wording_of_contrast: ClassVar[str] = "the link between {across} and {upwards} differs"


@dataclass(frozen=True)
class Action(Claim):
    """``change φ to φ2 ⇒ ψ / χ``: among the rows of χ, ψ is more likely with φ2 than with φ."""

    before: Boolean
    after: Boolean
    succedent: Boolean

    spelling: ClassVar[str] = "change {before} to {after} ⇒ {succedent}"
    wording: ClassVar[str] = "it is more likely that {succedent} if {after} than if {before}"
    wording_of_contrast: ClassVar[str] = (
        "the gain in how often {succedent}, if {after} rather than if {before}, differs"
    )

    def require_sense(self) -> None:
        changed = set(attributes_of(self.before))
        if changed != set(attributes_of(self.after)) or self.before == self.after:
            raise FourfoldError("a change leads to other values of the same attributes.")
        if shared := changed & set(attributes_of(self.succedent)):
            raise FourfoldError(f"{min(shared)!r} stands on both sides of the item.")
