"""Numbers as instruments report them: with status words, detection limits and sentinels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.errors import quoted_list
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.cells import NO_NUMBER, read_numbers
from fourfold.inputs.files.columns import (
    FEW_TEXTS,
    FEW_VALUES,
    Column,
    TextColumn,
    has_text,
    respelt,
    some_texts,
)
from fourfold.inputs.tables.binning import Distribution
from fourfold.inputs.tables.signals import LONGEST_SAMPLE
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.progress import log

_WORDS = r"^\D*$|^(\D*|\[.*\]\D*)\p{L}{3}|^-?1\.#"
"""A slip such as 1O2 is no word."""
_STATUS = re.compile(
    r"bad( .*)?|.*(time ?out|offline|no (good )?data|no result|no sample|fail(ed|ure)?)|error|err"
    r"|pt created|shutdown|intf shut|scan off|configure|(over|under) ?range|out of serv(ice)?"
    r"|not connect(ed)?|invalid( .*)?|uncertain|calc off|arc off-line|#.*|\*+|\?+"
)
_LIMIT = r"^([<>]=?|[≤≥])\s*([-+]?[.,]?\d.*)$"
_NOT_DETECTED = r"^(ND|N\.D\.|(?i:bdl|<\s*(lo[dqr]|m?dl|rl|loq|[nb]g)|not detected|non-?detect))$"
_NO_FIGURE = re.compile(r"(?i)(?!inf|nan|not detected|non-?detect)[a-z]\D{3,}[a-z]|\d+(_|-\d).*")
_CODE = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-3276[78]|32767|65535|-[67]999|-?214748364[78]")
_HUGE = 1e29
"""Loggers write 1e30 or the greatest float for no value, and no measurement is so large."""


@dataclass(frozen=True)
class Measurements:
    """A column's numbers, with NaN where they are missing."""

    numbers: Floats
    censored: Codes | None = None
    """-1 where a value is left-censored, 1 where it is right-censored, and else 0.

    The number in such a row lies just beyond its limit.
    """
    unread: tuple[str, ...] = ()
    """The words and codes that were taken for missing without the user's saying so."""

    def usable_cuts(self, cuts: Sequence[float]) -> tuple[float, ...]:
        """The cuts, with those beyond the commonest limits moved onto these."""
        if self.censored is None:
            return tuple(cuts)
        ends, limits = [], dict[float, float]()
        for side in (-1, 1):
            values, counts = np.unique(self.numbers[self.censored == side], return_counts=True)
            limits |= {x: np.nextafter(x, -side * np.inf) for x in values}
            ends.append(limits[values[np.argmax(counts)]] if len(values) else side * np.inf)
        return tuple(sorted({float(min(max(limits.get(x, x), ends[0]), ends[1])) for x in cuts}))


def note_unread(origin: str, unread: Mapping[str, Sequence[str]]) -> None:
    """Say in one note which words and codes of which columns were taken for missing."""
    if words := dict.fromkeys(x for own in unread.values() for x in own):
        names = quoted_list(name for name, own in unread.items() if own)
        log.warning("%s: took %s for missing in %s.", origin, quoted_list(words), names)


def undecided(numbers: Floats, censored: Codes, cuts: Sequence[float]) -> Flags:
    """The rows whose value is censored, and may lie on either side of one of the cuts."""
    cuts = [x for x in cuts if np.isfinite(x)]
    below = (censored < 0) & (numbers > min(cuts, default=np.inf))
    return below | (censored > 0) & (numbers < max(cuts, default=-np.inf))


def read_measurements(
    column: Column, missing: Sequence[str], decimal: str | None, codes: bool = True
) -> Measurements | None:
    """A column's measurements, or None if it holds labels. ``codes`` looks for sentinels."""
    words: list[str] = []
    censored = None
    if isinstance(column, TextColumn):
        if _has_plain_labels(column, missing):
            return None
        column, words, censored = _without_words_and_signs(column, missing)
    numbers = read_numbers(column, missing, decimal)
    if numbers is None:
        return None
    exact = numbers if censored is None else numbers[censored == 0]
    if found := missing_codes(exact) if codes else []:
        numbers = np.where(np.isin(numbers, found), np.nan, numbers)
    if censored is not None:
        unbounded = (censored != 0) & np.isnan(numbers)  # "Not detected" is below all that was.
        numbers = np.where(unbounded, np.nanmin(numbers, initial=np.inf), numbers)
        beyond = np.nextafter(numbers, np.where(censored < 0, -np.inf, np.inf))
        numbers = np.where(censored == 0, numbers, beyond)
    return Measurements(numbers, censored, (*words, *map(number_text, found)))


def _has_plain_labels(column: TextColumn, missing: Sequence[str]) -> bool:
    """Whether a quick look shows times, or few figures and a word that stands for no number."""
    if len(column.texts) > FEW_TEXTS:
        some = some_texts(column, FEW_TEXTS)
        return len(some) > 150 and all(re.search(r"\d:\d\d", x) for x in some)
    texts, absent = column.texts.to_list(), NO_NUMBER | set(map(folded, missing))
    words = (folded(x) for x in texts if _NO_FIGURE.fullmatch(x))
    is_plain = any(x not in absent and not _STATUS.fullmatch(x) for x in words)
    figures = sum(bool(re.search(r"\d", x)) for x in texts)
    return is_plain and (figures <= FEW_VALUES or all("_" in x for x in texts))


def has_long_codes(column: Column) -> bool:
    """Whether a column holds whole numbers with more digits than a float can tell apart."""
    if not isinstance(column, TextColumn) or not has_text(column, r"^\s*[-+]?[0-9]{16}"):
        return False
    texts = column.texts.str.strip_chars()
    long = texts.filter(texts.str.contains(r"^[-+]?[0-9]{16,}$")).cast(pl.Float64).abs()
    return bool((long >= 2**53).any() and not texts.str.contains(r"[.,]\d*[1-9]").any())


def missing_codes(numbers: Floats) -> list[float]:
    """The sentinels, such as -999, that lie so far from all other values that they mean missing."""
    if not any(
        map(_is_code, (np.fmin.reduce(numbers, initial=0), np.fmax.reduce(numbers, initial=0)))
    ):
        return []
    values = Distribution.of(numbers).values
    for _ in range(4):  # A logger may have several codes.
        values = values[int(_is_code(values[0])) : len(values) - int(_is_code(values[-1]))]
        if not len(values):
            return []
    lower, upper = np.quantile(values, [0.25, 0.75])
    width = values[-1] - values[0]
    # Prices and counts have long tails upwards, and a few values may be a list of codes.
    below, above = 3 * (upper - lower), max(3 * (upper - lower), 2 * width)
    if len(values) <= FEW_VALUES:
        below, above = 3 * width, 30 * max(width, abs(values[-1])) or np.inf
    apart = (numbers < values[0] - below) | (numbers > values[-1] + above)
    found: list[float] = np.unique(numbers[apart]).tolist()
    return found


def lone_extreme(numbers: Floats) -> float | None:
    """The least or greatest value, if it recurs and lies apart from the others: a spike.

    Below them it must be 0 or less. Above, it must exceed 100 per cent and twice their range.
    """
    some = numbers[:: len(numbers) // LONGEST_SAMPLE + 1]
    low, high = np.fmin.reduce(some, initial=np.inf), np.fmax.reduce(some, initial=-np.inf)
    ends = [x for x in (low, high) if not 0 < x <= 100 and np.count_nonzero(some == x) >= FEWEST]
    if not ends or len(values := np.unique(some[~np.isnan(some)])) <= FEW_VALUES:
        return None
    gap = np.ptp(np.quantile(values[1:-1], [0.25, 0.75])) / 2
    impossible = low < 0 <= values[1] and -low > FEW_VALUES * np.median(np.diff(values))
    if low in ends and low <= 0 and (values[1] - low > gap or impossible):
        return float(low)
    return float(high) if high in ends and high - values[-2] > 2 * (values[-2] - low) else None


def _is_code(value: float) -> bool:
    return abs(value) >= _HUGE or bool(_CODE.fullmatch(number_text(value)))


def _without_words_and_signs(
    column: TextColumn, missing: Sequence[str]
) -> tuple[TextColumn, list[str], Codes | None]:
    """A column of numbers with its words emptied and < and > taken off, the words, and the signs.

    A column of labels stays as it is.
    """
    texts = column.texts.str.strip_chars()
    is_number = texts.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    odd = texts.filter(~is_number)  # A cast is quicker than the patterns.
    odd = odd.filter(odd.str.contains(f"{_WORDS}|{_LIMIT}"))
    figures = len(texts) - len(odd)
    if not len(odd) or not figures:
        return column, [], None
    absent = NO_NUMBER | set(map(folded, missing))
    odd = odd.filter(~odd.str.to_lowercase().is_in(absent) & ~odd.str.contains(r"(?i)^[-+]?inf$"))
    is_limit = odd.str.contains(f"{_LIMIT}|{_NOT_DETECTED}")
    limits, words = odd.filter(is_limit), odd.filter(~is_limit).unique(maintain_order=True)
    known = len(words) <= 100 and all(_STATUS.fullmatch(folded(x)) for x in words)
    if not len(odd) or not (known or figures > max(FEW_VALUES, 2 * len(words))):
        return column, [], None
    if len(limits) and figures <= FEW_VALUES and not texts.str.contains(r"\d[.,]\d").any():
        return column, [], None  # Categories such as 1, 2 and >2.
    texts, censored = texts.set(texts.is_in(words.implode()), ""), None
    if len(limits):
        limited = texts.is_in(limits.implode())
        sides = limited.to_numpy() * np.where(texts.str.contains("^[>≥]").to_numpy(), 1, -1)
        censored = np.append(sides, 0).astype(np.int8)[column.codes]
        texts = texts.str.replace(_LIMIT, "$2").set(limited & texts.str.contains(_NOT_DETECTED), "")
    return respelt(column, texts), words.to_list(), censored
