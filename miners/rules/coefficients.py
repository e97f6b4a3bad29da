"""The coefficients α that a question tries for an attribute."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import comb

from fourfold.grammar.attributes import Attribute, span
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.parser import parse_coefficient
from fourfold.grammar.schema import Schema

MAX_COEFFICIENTS = 100_000
"""Each is a Python object and a bit string, and subsets double in number with each category."""

_KINDS = ("subsets", "intervals", "cyclic intervals", "left cuts", "right cuts", "cuts")


@dataclass(frozen=True)
class CoefficientFamily:
    """All coefficients of a kind, with so many categories. No coefficient holds them all."""

    kind: str
    least: int = 1
    most: int | None = None

    def masks(self, attribute: Attribute) -> list[int]:
        k = attribute.size
        sizes = range(self.least, min(self.most or k, k - 1) + 1)
        single = "intervals" in self.kind and self.most == 1
        symmetric = k <= 2 and self.kind not in ("left cuts", "right cuts")
        if self.kind != "subsets" and not single and not symmetric:
            attribute.require_order()
        count = sum(comb(k, size) if self.kind == "subsets" else k for size in sizes)
        if count > MAX_COEFFICIENTS and "cuts" not in self.kind:
            raise FourfoldError(
                f"{self} of {attribute.name!r}, which has {k} categories, are more than the limit "
                f"of {MAX_COEFFICIENTS:,} coefficients. Ask for smaller ones."
            )
        return [mask for size in sizes for mask in self._of_size(k, size)]

    def _of_size(self, k: int, size: int) -> Iterator[int]:
        if self.kind == "subsets":
            yield from (sum(1 << i for i in chosen) for chosen in combinations(range(k), size))
            return
        starts = {
            "intervals": range(k - size + 1),
            "cyclic intervals": range(k),
            "left cuts": [0],
            "right cuts": [k - size],
            "cuts": [0, k - size],
        }
        for start in starts[self.kind]:
            mask = span(start, start + size)
            yield (mask | mask >> k) & span(0, k)

    def __str__(self) -> str:
        if self.most is None:
            return self.kind
        return f"{self.kind} {self.least}" + f"-{self.most}" * (self.most > self.least)


@dataclass(frozen=True)
class FixedCoefficients:
    """Coefficients that the user lists, each as categories, levels or bounds."""

    coefficients: tuple[tuple[str, ...], ...]

    def masks(self, attribute: Attribute) -> list[int]:
        masks = []
        for labels in self.coefficients:
            mask = 0
            for label in labels:
                is_bound = attribute.numeric and label.lstrip().startswith(tuple("<>≤≥"))
                literal = attribute.bind(parse_coefficient(label) if is_bound else (label,))
                found = Schema([attribute]).as_categories(literal)
                if found is None:
                    raise FourfoldError(
                        f"{label!r} is not made of the bins of {attribute.name!r} "
                        f"({'; '.join(attribute.categories)}). Set its cuts to match."
                    )
                mask |= found[1]
            masks.append(mask)
        return list(dict.fromkeys(masks))

    def __str__(self) -> str:
        return " or ".join(f"({', '.join(labels)})" for labels in self.coefficients)


def parse_coefficients(value: object) -> CoefficientFamily | FixedCoefficients:
    """The coefficients for ``"intervals 1-3"``, one list of categories, or a list of such lists."""
    if isinstance(value, CoefficientFamily | FixedCoefficients):
        return value
    if isinstance(value, list | tuple) and value:
        lists = value if all(isinstance(x, list | tuple) for x in value) else [value]
        return FixedCoefficients(tuple(tuple(map(str, labels)) for labels in lists))
    text = " ".join(str(value).lower().split())
    found = re.fullmatch(r"(.*?)(?: (\d{1,4})(?: ?[-–] ?(\d{1,4}))?)?", text)
    assert found
    kind, least, most = found.groups()
    if kind not in _KINDS:
        raise unknown("kind of coefficient", kind, _KINDS)
    if least is None:
        return CoefficientFamily(kind)
    if not 1 <= int(least) <= int(most or least):
        raise FourfoldError(f"the sizes in {value!r} start at 1 and rise, as in {kind} 1-3.")
    return CoefficientFamily(kind, int(least), int(most or least))
