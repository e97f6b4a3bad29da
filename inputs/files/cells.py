"""What cells mean: a number, a label, or nothing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.inputs.files.columns import Column, TextColumn, has_text, respelt, some_texts
from fourfold.inputs.files.doubts import Answer, CellError
from fourfold.runtime.arrays import Codes, Floats, distinct_rows
from fourfold.runtime.tallies import recoded, tally

NO_LABEL = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
NO_NUMBER = NO_LABEL | {"-", "--", "–", "—", ".", "none", "n.a.", "#div/0!", "#value!", "#num!"}

_GROUPS = r"[ '’]"
_POINT = re.compile(rf"[-+]?([1-9]\d{{0,2}}((,|{_GROUPS})\d{{3}})+|\d*)(\.\d*)?([eE][-+]?\d+)?")
_COMMA = re.compile(rf"[-+]?([1-9]\d{{0,2}}((\.|{_GROUPS})\d{{3}})+|\d*)(,\d*)?([eE][-+]?\d+)?")
_SIGN_OF_UNIT = re.compile(r"^[$€£] ?| ?[%$€£]$")
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_STATUS = r"\s*\{[\w, @]+\}\s*$"
_BAD = r"\{.*\b(down|fault|stale|disabled|null)\b"
"""Niagara writes a status after each value: ``72.3 °F {ok}``."""
_SAME_WORD = {"no", "on", "ok", "up"}


@dataclass(frozen=True)
class LabelColumn:
    """A column of labels: each row's position in a list of distinct ones, or -1 if missing."""

    labels: list[str]
    codes: Codes


def unmarked(column: Column) -> Column:
    """A column without a mark that all its cells have: a leading apostrophe, or a status."""
    if not isinstance(column, TextColumn) or not len(texts := column.texts):
        return column
    if texts[0].startswith("'") and texts.str.contains("^'.*[^']$|^'?$").all():
        return respelt(column, texts.str.slice(1))
    if texts[0].endswith("}") and texts.str.contains(_STATUS).all() and has_text(column, r"\{ok\b"):
        return respelt(column, texts.str.replace(_STATUS, "").set(texts.str.contains(_BAD), None))
    return column


def decimal_mark(columns: Iterable[Column]) -> str | None:
    """The decimal mark of a table, if some of its numbers leave no doubt and none disagree."""
    cells = [x for x in columns if isinstance(x, TextColumn)]
    some = [y for x in cells for y in some_texts(x, 500)] + ["0.5"] * any(x.points for x in cells)
    if not (figures := [x.strip() for x in some if ("." in x or "," in x) and x[-1] not in ".,"]):
        return None
    texts = pl.Series(figures)
    marks = [
        mark
        for mark, other in ((".", ","), (",", "."))
        if texts.str.contains(
            rf"^-?(\d+[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+"
            rf"|[1-9]\d{{0,2}}[{other}]\d{{3}}([{mark}]\d+|[{other}]\d{{3}}([{mark}]\d+)?))$"
        ).any()
    ]
    return marks[0] if len(marks) == 1 else None


def read_numbers(column: Column, missing: Sequence[str], decimal: str | None) -> Floats | None:
    """The numbers of a column, with NaN where they are missing, or None if it holds labels."""
    numbers = _parse_numbers(column, missing, decimal) if isinstance(column, TextColumn) else column
    if numbers is None:
        return None
    absent = pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if len(absent):
        numbers = np.where(np.isin(numbers, absent.to_numpy()), np.nan, numbers)
    if np.isinf(numbers).any():
        row = int(np.argmax(np.isinf(numbers)))
        code = f'missing = ["{numbers[row]}"]'
        cause = f"a number is infinite. Correct it, or set {code} for this column."
        raise CellError(row, cause, [Answer("It is missing", {"missing": [f"{numbers[row]}"]})])
    return numbers


def _parse_numbers(
    column: TextColumn, missing: Sequence[str], decimal: str | None
) -> Floats | None:
    absent = NO_NUMBER | set(map(folded, missing))
    no_figures = not column.texts.str.contains(r"^\W*\d[^_]*$").any()
    if no_figures and any(folded(text) not in absent for text in column.texts):
        return None
    texts = column.texts.str.strip_chars()
    if texts.str.contains(r"^0\d+$").any():
        return None  # Codes such as 01 and 001.
    texts = _with_leading_minus(_without_unit(texts))
    decimal = decimal or decimal_mark([column])
    if decimal == ",":
        texts = texts.str.replace(r"^([-+]?\d+),(\d+)$", "${1}.${2}e0")
    values = texts.cast(pl.Float64, strict=False)
    plain = values.is_not_null()
    if decimal == "," or (decimal is None and _may_mark_thousands(texts, column.semicolons)):
        plain &= ~texts.str.contains(_THOUSANDS)
    numbers = np.append(values.to_numpy(), np.nan)
    odd = np.flatnonzero(~plain.to_numpy())
    words, doubtful = [], []
    for i, text in zip(odd.tolist(), texts.gather(odd).to_list(), strict=True):
        if folded(text) in absent:
            numbers[i] = np.nan
        elif not (readings := _values_by_decimal_mark(text)):
            words.append(i)
            if len(words) > 100:
                return None
        elif len(set(readings.values())) > 1 and decimal is None:
            doubtful.append(i)
        else:
            numbers[i] = readings.get(decimal or ".", next(iter(readings.values())))
    if words:
        _refuse_stray_words(column, words, int(np.count_nonzero(~np.isnan(numbers))))
        return None
    if doubtful:
        row = int(np.argmax(np.isin(column.codes, doubtful)))
        text = texts[int(column.codes[row])]
        mark = "comma" if "," in text else "point"
        raise CellError(
            row,
            f"the {mark} in {text!r} may mark decimals or thousands. "
            'Set decimal = "," or decimal = "." for this column.',
            [Answer("A decimal comma", {"decimal": ","}), Answer("A point", {"decimal": "."})],
        )
    return numbers[column.codes]


def _may_mark_thousands(texts: pl.Series, semicolons: bool) -> bool:
    """Whether 1.250 is ambiguous: in a file with semicolons, or beside a number like 950."""
    return bool(semicolons or texts.str.contains(r"^[1-9]\d\d$").any()) and bool(
        texts.str.contains(_THOUSANDS).any()
    )


def _with_leading_minus(texts: pl.Series) -> pl.Series:
    """The texts with a ledger's (2.5) and 2.5- rewritten as -2.5, if there are many numbers."""
    ledger = texts.str.ends_with(")") | texts.str.ends_with("-")
    if len(texts) <= 10 or not ledger.any() or ledger.all():
        return texts
    return texts.str.replace(r"^(?:\((\d[\d.,]*)\)|(\d[\d.,]*)-)$", "-${1}${2}")


def _without_unit(texts: pl.Series) -> pl.Series:
    """The texts without the unit that they share, as in ``39.1 mm``, if there are many."""
    if len(texts) <= 10:
        return texts
    units = (
        texts.head(1000).str.extract(r"^[-+]?[\d.,]*\d( ?[\p{L}°][\p{L}°/²³]{0,7})$").drop_nulls()
    )
    uniform = units.n_unique() == 1 and len(units) > 0.8 * min(len(texts), 1000)
    return texts.str.strip_suffix(units[0]) if uniform else texts


def _values_by_decimal_mark(text: str) -> dict[str, float]:
    """The value of a text under each decimal mark that makes it a number."""
    text = _SIGN_OF_UNIT.sub("", folded(text)).replace("−", "-")
    if not re.match(r"[-+]?[.,]?[0-9]", text):
        return {}
    return {
        mark: float(re.sub(rf"[^\d{mark}e+-]", "", text).replace(",", "."))
        for mark, form in ((".", _POINT), (",", _COMMA))
        if form.fullmatch(text)
    }


def _refuse_stray_words(column: TextColumn, words: list[int], distinct_numbers: int) -> None:
    """Raise an error for a few words among many numbers: they are slips or codes, not labels."""
    if distinct_numbers > max(10, 4 * len(words)):
        row = int(np.argmax(np.isin(column.codes, words)))
        text = column.texts[int(column.codes[row])].strip()
        raise CellError(
            row,
            f"{text!r} is not a number, but the rest of the column is. Correct it, or set "
            f'missing = ["{text}"] or type = "label" for this column.',
            [Answer("It is missing", {"missing": [text]}), Answer("Labels", {"type": "label"})],
        )


def read_labels(
    column: TextColumn,
    missing: Sequence[str] = (),
    spellings: Sequence[str] = (),
    names: bool = False,
) -> LabelColumn:
    """The labels of a column. Spellings that differ only in letter case or spacing are one.

    ``spellings`` are labels that the user has listed, which stay as they are. In a column of
    ``names``, only an empty cell is missing.
    """
    texts = [_normalize_spacing(text) for text in column.texts.to_list()]
    keys = list(map(_label_key, texts))
    uses = (
        tally(column.codes, len(texts)).tolist() if len(set(keys)) < len(keys) else [1] * len(keys)
    )
    variants: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for key, text, count in zip(keys, texts, uses, strict=True):
        variants[key][text] += count
    listed = {_label_key(text): text for text in spellings}
    absent = {""} if names or column.declared else NO_LABEL - _region_codes(texts) - listed.keys()
    absent = {*absent, *map(_label_key, missing)}
    chosen: dict[str, str] = {}
    for key, found in variants.items():
        if key in absent:
            continue
        if len(found) > 1 and len(key) == 2 and key not in _SAME_WORD and key not in listed:
            rare = min(found, key=found.__getitem__)
            raise CellError(
                int(np.argmax(column.codes == texts.index(rare))),
                f"{' and '.join(map(repr, found))} may be one category or several. "
                "List the categories of this column: categories = [...].",
                [Answer("Several", {"categories": sorted(set(texts) - absent)})],
            )
        usual = key if key in ("true", "false") else max(sorted(found), key=found.__getitem__)
        chosen |= {x: x if x in spellings else listed.get(key, usual) for x in found}
    labels = list(dict.fromkeys(chosen[text] for text in texts if text in chosen))
    position = {label: i for i, label in enumerate(labels)}
    if labels == texts:
        return LabelColumn(labels, column.codes.astype(np.int32, copy=False))
    recode = [position[chosen[text]] if text in chosen else -1 for text in texts]
    return LabelColumn(labels, recoded(column.codes, np.array([*recode, -1], dtype=np.int32)))


def read_names(column: TextColumn) -> LabelColumn:
    """A column of identifiers as labels: NA is one, 7.0 is 7, and case matters in short ones."""
    texts = column.texts.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "$1")
    short = [x for x in texts.filter(texts.str.len_chars() <= 2) if not re.fullmatch(r"\d*", x)]
    return read_labels(TextColumn(texts, column.codes), spellings=short, names=True)


def joined_names(parts: Sequence[LabelColumn]) -> LabelColumn:
    """The labels of some columns, joined by spaces."""
    if len(parts) == 1:
        return parts[0]
    rows, codes = distinct_rows(np.column_stack([x.codes for x in parts]))
    labels = [
        " ".join(x.labels[i] for x, i in zip(parts, row, strict=True) if i >= 0)
        for row in rows.tolist()
    ]
    return LabelColumn(labels, np.where((rows.max(axis=1) < 0)[codes], -1, codes))


def _label_key(text: str) -> str:
    return re.sub(r"(?<=[^\W\d]{3})\.$", "", folded(text))


def _normalize_spacing(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())


def _region_codes(texts: Sequence[str]) -> set[str]:
    """``{"na"}`` if NA is a category, as it is among codes such as EU and SA. Otherwise empty."""
    codes = [x for x in texts if x != "NA" and re.fullmatch(r"[A-Z]{2,5}", x)]
    peers = any(len(x) == 2 and folded(x) not in _SAME_WORD for x in codes)
    return {"na"} if peers and 2 * len(codes) >= len(texts) else set()
