"""Units of measurement: as people spell them, as QUDT names them, and converted by pint.

pint's own parser reads ``Nm`` as a count of yarn, ``cfm`` as a length and ``C`` as a charge, so
spellings are looked up in ``units.toml``. Only a conversion imports pint, which is slow to load.
"""

import re
import tomllib
import unicodedata
from collections import defaultdict
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

QUDT_UNITS = "http://qudt.org/vocab/unit/"

DIGITS = 12
"""The significant digits that arithmetic keeps. The last few of a float's 16 are rounding error."""

_PREFIXES = {"p": "Pico", "n": "Nano", "μ": "Micro", "m": "Milli", "c": "Centi", "d": "Deci"}
_PREFIXES |= {"h": "Hecto", "k": "Kilo", "M": "Mega", "G": "Giga", "T": "Tera"}
_QUDT_NAME = re.compile(r"(?:https?://qudt\.org/vocab/unit[/#]|unit:)(\S+)")
_QUDT_PART = re.compile(rf"({'|'.join(_PREFIXES.values())})?(.+?)([2-4]?)")


class Conversion(NamedTuple):
    """A value in the new unit is the old one times ``factor`` plus ``offset``."""

    factor: float = 1
    offset: float = 0

    def __call__(self, values: ArrayLike, digits: int = DIGITS) -> NDArray[np.float64]:
        """Rounded, so that 98.6 °F is 37 °C and falls into the same bin, and 32 °F is 0."""
        scaled = np.asarray(values, np.float64) * self.factor
        with np.errstate(all="ignore"):
            size = np.floor(np.log10(np.maximum(np.abs(scaled), abs(self.offset))))
            scale, exact = 10.0 ** (digits - 1 - size).clip(0, 300), scaled + self.offset
            return np.asarray(np.where(scale > 1, np.rint(exact * scale) / scale, exact) + 0.0)

    def of_bound(self, value: float) -> float:
        """A threshold. One that was converted from a round number becomes that number again."""
        fine, coarse = float(self(value)), float(self(value, DIGITS - 4))
        size = max(abs(value * self.factor), abs(self.offset))
        return coarse if abs(coarse - fine) <= size * 10.0 ** (2 - DIGITS) else fine

    @property
    def changes(self) -> bool:
        return self != (1, 0)

    @property
    def inverse(self) -> "Conversion":
        return Conversion(1 / self.factor, -self.offset / self.factor)

    def then(self, other: "Conversion") -> "Conversion":
        return Conversion(self.factor * other.factor, self.offset * other.factor + other.offset)


class _Factor(NamedTuple):
    """A prefixed unit to some power, in QUDT's names."""

    prefix: str
    name: str
    power: int = 1


@lru_cache(2**10)
def conversion(source: str, target: str) -> Conversion | None:
    """From one unit to another. It is None if they measure different things, or one is unknown.

    A unit that is unknown still equals itself.
    """
    own, other = _factors(source), _factors(target)
    if own is None or other is None:
        return Conversion() if source.casefold().split() == target.casefold().split() else None
    if sorted(own) == sorted(other):
        return Conversion()
    registry = _registry()
    # A revolution is an angle beside rad/s, and a mere count beside Hz or 1/min.
    for turn in ("revolution", "dimensionless"):
        units = [registry.Unit(_for_pint(x).replace("revolution", turn)) for x in (own, other)]
        (size, root), (other_size, other_root) = map(registry.get_root_units, units)
        if root == other_root:
            is_difference = any("delta" in str(x) for x in units)
            offset = 0 if is_difference else registry.Quantity(0, units[0]).m_as(units[1])
            return Conversion(float(f"{size / other_size:.15g}"), float(offset))
    return None


def to_si(unit: str) -> Conversion | None:
    """To the coherent SI unit, to which QUDT's multipliers and offsets lead."""
    if (factors := _factors(unit)) is None:
        return None
    zero, one = (_registry().Quantity(x, _for_pint(factors)).to_base_units().m for x in (0, 1))
    return Conversion(float(f"{one - zero:.{DIGITS}g}"), float(zero))


def name_with_unit(name: str, unit: str) -> str:
    """What an attribute is called beside a namesake whose unit it cannot be converted to."""
    return f"{name} in {unit}"


def qudt_iri(unit: str) -> str | None:
    """The IRI of a unit in QUDT, where it is known to have one."""
    if named := _QUDT_NAME.fullmatch(unit):
        return QUDT_UNITS + named[1]
    factors = _factors(unit) or ()
    parts = [f"{x.prefix}{x.name}{abs(x.power) if abs(x.power) > 1 else ''}" for x in factors]
    above = sum(x.power > 0 for x in factors)
    name = "-".join([*parts[:above], *["PER"] * (above < len(parts)), *parts[above:]])
    return QUDT_UNITS + name if name in _qudt_names() else None


def symbol(unit: str) -> str:
    """A unit as a page should print it: ``°F`` for ``degF``, or for its IRI."""
    if (factors := _factors(unit)) is None:
        return named[1] if (named := _QUDT_NAME.fullmatch(unit)) else unit
    if usual := next((x for x, y in _table()["short"].items() if _of_qudt(y) == factors), None):
        return str(usual)
    letters = {name: letter for letter, name in _PREFIXES.items()} | {"": ""}
    sides: tuple[list[str], list[str]] = [], []
    for prefix, name, power in factors:
        text = letters[prefix] + _table()["units"][name]["spelt"][0]
        sides[power < 0].append(text + {2: "²", 3: "³", 4: "⁴"}.get(abs(power), ""))
    above, below = ("·".join(x) for x in sides)
    return f"{above or 1}/{f'({below})' if len(sides[1]) > 1 else below}" if below else above


@lru_cache(2**10)
def _factors(unit: str) -> tuple[_Factor, ...] | None:
    """What a unit is the product of, with the divisors last. It is None if a part is unknown."""
    if named := _QUDT_NAME.fullmatch(unit := unit.strip()):
        return _of_qudt(named[1])
    text = unicodedata.normalize("NFKC", unit).replace("−", "-")
    text = re.sub(r"\^|\*\*|[\[\]]", "", text.replace("_", " "))
    text = re.sub(r"(?i)\b(?:(square)|cubic) (\w+)", lambda x: x[2] + "32"[bool(x[1])], text)
    if text.isupper():  # In a historian's capitals, the S of M/S is no siemens.
        text = re.sub(r"\bS\b", "s", text)
    found: list[_Factor] = []
    for i, side in enumerate(sides := re.split(r"(?i)/|\bper\b(?! ?cent)", text)):
        if i == 0 and len(sides) > 1 and side.strip() in ("", "1"):
            continue
        words = re.findall(r"(?:[^\s*·⋅.()-]|-(?=\d))+", side)
        parts, whole = list(map(_of_word, words)), _of_word("".join(words))
        if whole and not (words[0] == "m" and all(parts)):  # "deg C" is one word, and "m s" two.
            parts = [whole]
        if not parts or not all(parts):
            return _of_qudt(unit)
        found += [x._replace(power=-x.power if i else x.power) for own in parts for x in own]
    return tuple(sorted(found, key=lambda x: x.power < 0))


def _of_word(word: str) -> tuple[_Factor, ...]:
    """The factors of one word, such as ``kWh`` or ``m3``. There are none if it is unknown."""
    spellings = {} if word in _table()["ambiguous"] else _spellings()
    stem, power = (x[1], int(x[2])) if (x := re.fullmatch(r"(.+?)(-?[1-4])", word)) else (word, 1)
    for text, times in ((word, 1), (stem, power)):
        singular = text.removesuffix("s") if len(text) > 3 else text
        for key in (text, text.casefold() + "~", singular.casefold() + "~"):
            if len(meanings := spellings.get(key, ())) == 1:
                return tuple(x._replace(power=x.power * times) for own in meanings for x in own)
    return ()


def _of_qudt(name: str) -> tuple[_Factor, ...] | None:
    found, sign = [], 1
    for part in _table()["formerly"].get(name, name).split("-"):
        if part == "PER":
            sign = -1
            continue
        x = _QUDT_PART.fullmatch(part)
        if not x or not (unit := _table()["units"].get(x[2])) or (x[1] and "prefixes" not in unit):
            return None
        found.append(_Factor(x[1] or "", x[2], sign * int(x[3] or 1)))
    return tuple(found) or None


@cache
def _spellings() -> dict[str, set[tuple[_Factor, ...]]]:
    """What each word can mean. A key that ends in ~ is case-folded, so ``mw~`` has two meanings."""
    words = [(x, _of_qudt(y) or ()) for x, y in _table()["short"].items()]
    for name, unit in _table()["units"].items():
        for text in unit["spelt"]:
            words.append((text, (_Factor("", name),)))
            for letter in unit.get("prefixes", ""):
                prefix = _PREFIXES[letter]
                starts = prefix, letter, letter.replace("μ", "u")
                words += [(x + text, (_Factor(prefix, name),)) for x in starts]
    found = defaultdict(set)
    for text, meaning in words:
        for key in (text, text.casefold() + "~"):
            found[key].add(meaning)
    return dict(found)


@cache
def _qudt_names() -> set[str]:
    units = _table()["units"].items()
    listed = ((name, x.get("prefixes", "")) for name, x in units if x.get("qudt", True))
    single = {x + name for name, own in listed for x in ("", *map(_PREFIXES.__getitem__, own))}
    return single | set(_table()["compounds"].split())


def _for_pint(factors: tuple[_Factor, ...]) -> str:
    units = _table()["units"]
    return " * ".join(f"({x.prefix.lower()}{units[x.name]['pint']}) ** {x.power}" for x in factors)


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("units.toml").read_text("utf-8"))


@cache
def _registry() -> Any:
    from pint import UnitRegistry  # Slow to import.

    registry: Any = UnitRegistry()
    for name in _table()["kinds"]:
        registry.define(f"{name} = [{name}]")
    return registry
