"""From a column and its settings to an attribute and each row's category."""

import re
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from math import inf
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError, at, unknown
from fourfold.grammar.formulas import Bounds
from fourfold.grammar.moments import is_moment, parse_moment
from fourfold.grammar.parser import parse_coefficient
from fourfold.grammar.printing import show_coefficient
from fourfold.grammar.schema import Schema
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.cells import read_labels
from fourfold.inputs.files.columns import FEW_VALUES, MAX_CATEGORIES, Column, TextColumn, as_texts
from fourfold.inputs.files.dates import read_timestamps
from fourfold.inputs.files.doubts import CellError
from fourfold.inputs.files.times import guess_cell_type, read_times
from fourfold.inputs.settings import Settings, as_list
from fourfold.inputs.tables import binning
from fourfold.inputs.tables.measurements import (
    Measurements,
    has_long_codes,
    read_measurements,
    undecided,
)
from fourfold.inputs.tables.orders import natural_order
from fourfold.inputs.tables.time_bins import time_cuts
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.tallies import LONG, binned, recoded

_SERIAL_NAME = re.compile(
    r"(?i)(.*[ _.-])?(no|nr|num|number|#|code|key|serial|index|row|case|record)\.?|column_1"
)
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid|mrn)|id[ _].*)|.*[a-z]I[Dd]")


def _labels(values: object) -> object:
    return [str(x).lower() if isinstance(x, bool) else x for x in as_list(values)]


def _cuts(values: object) -> object:
    """Dates become their seconds since 1970."""
    found = as_list(values)
    return [parse_moment(str(x)) if isinstance(x, date) or is_moment(str(x)) else x for x in found]


Words = Annotated[tuple[str, ...], BeforeValidator(_labels)]


class AttributeSettings(Settings):
    """What a user may say about a column. ``docs/reference/study.md`` describes each key."""

    label: str = ""
    unit: str = ""
    formula: str | None = None
    type: Literal["number", "label", "ignore"] | None = None
    missing: Words = ()
    decimal: Literal[".", ","] | None = None
    order: Words = ()
    categories: Words = ()
    words: Words = ()
    cuts: Annotated[tuple[float, ...], BeforeValidator(_cuts)] | None = None
    bins: int | None = Field(default=None, ge=2, le=MAX_CATEGORIES)
    binning: Literal["quantiles", "width", "values"] | None = None
    against: str | None = None
    low: str | Words | None = None
    high: str | Words | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(x >= y for x, y in pairwise(self.cuts or ())):
            raise FourfoldError("cuts must rise from one to the next.")
        ways = [
            key
            for key in ("order", "categories", "cuts", "binning", "against")
            if getattr(self, key)
        ]
        if len(ways) > 1:
            raise FourfoldError(f"{ways[0]} and {ways[1]} exclude each other.")
        if len(set(self.listed)) < len(self.listed):
            raise FourfoldError("a category is listed twice.")
        return self

    @property
    def listed(self) -> tuple[str, ...]:
        return self.order or self.categories

    @property
    def seeks_codes(self) -> bool:
        """Whether sentinels such as -999 may be missing. ``missing = []`` says that they are
        values.
        """
        return not self.listed and (bool(self.missing) or "missing" not in self.model_fields_set)

    @property
    def asks_for_bins(self) -> bool:
        return any((self.cuts, self.bins, self.against, self.binning in ("quantiles", "width")))


@dataclass(frozen=True)
class DiscretizedColumn:
    """A column's attribute, each row's category, and the numbers behind them if any."""

    attribute: Attribute
    codes: Codes
    numbers: Floats | None = None
    censored: Codes | None = None
    unread: tuple[str, ...] = ()
    """The status words and codes that were taken for missing."""
    distribution: binning.Distribution | None = None
    """That of a long column's numbers, thinned. It would take long to find again."""


class UnusableColumnError(FourfoldError):
    """A column that makes no attribute, such as an identifier."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def discretize(
    name: str,
    column: Column,
    settings: AttributeSettings,
    *,
    decimal: str | None = None,
    weights: Codes | None = None,
    classes: Codes | None = None,
    wanted: bool = False,
) -> DiscretizedColumn:
    """Make an attribute of a column. One that is ``wanted`` is never taken for an identifier."""
    read = _measurements(column, settings, settings.decimal or decimal)
    seconds = _seconds(column, settings) if read is None and wanted else None
    if seconds is not None:
        found = _from_times(name, seconds, settings, weights)
    elif read is None and (settings.type == "number" or settings.asks_for_bins):
        raise FourfoldError("its settings are for numbers, but it holds labels.")
    elif read is None:
        found = _from_labels(
            name, as_texts(column), settings, wanted or (weights is not None and len(column) <= 50)
        )
    elif settings.listed:
        listed = tuple(number_text(float(x)) for x in settings.listed)
        key = "order" if settings.order else "categories"
        found = _from_labels(
            name, as_texts(read.numbers), settings.model_copy(update={key: listed}), True
        )
    else:
        distribution = binning.Distribution.of(read.numbers, weights)
        if not wanted and _is_identifier(name, read.numbers, distribution):
            raise UnusableColumnError("it looks like an identifier")
        found = _from_numbers(name, read, distribution, settings, weights, classes)
        if len(column) >= LONG:
            found = replace(found, distribution=distribution.thinned())
    attribute = replace(found.attribute, label=settings.label, unit=settings.unit)
    if settings.words and len(settings.words) != attribute.size:
        raise FourfoldError(
            f"there are {len(settings.words)} words, but {attribute.size} categories: "
            f"{'; '.join(attribute.categories)}."
        )
    unread = read.unread if read else ()
    attribute = replace(attribute, words=settings.words, missing=(*settings.missing, *unread))
    attribute = _with_levels(attribute, settings)
    return replace(
        found, attribute=attribute, codes=found.codes.astype(np.int16, copy=False), unread=unread
    )


def _measurements(
    column: Column, settings: AttributeSettings, decimal: str | None
) -> Measurements | None:
    if settings.type == "label" or not _all_numbers(settings.listed):
        return None
    declared = isinstance(column, TextColumn) and column.declared
    if not (settings.type or settings.asks_for_bins) and (declared or has_long_codes(column)):
        return None
    return read_measurements(column, settings.missing, decimal, settings.seeks_codes)


def _all_numbers(labels: tuple[str, ...]) -> bool:
    return all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", label) for label in labels)


def _is_identifier(name: str, numbers: Floats, distribution: binning.Distribution) -> bool:
    """Whether whole numbers count the rows, in any order, or are named as an identifier."""
    values, rows = distribution.values, np.count_nonzero(~np.isnan(numbers))
    if len(values) <= FEW_VALUES or (values != np.floor(values)).any():
        return False
    if _IDENTIFIER_NAME.fullmatch(name):
        return True
    span, is_serial = values[-1] - values[0], bool(_SERIAL_NAME.fullmatch(name))
    if len(values) > 0.9 * rows and values[0] >= 1e4 and name == "column_1":
        return True  # A file without a header mostly starts with the number of its case.
    if len(values) == rows:
        return bool(span < 1.2 * rows or is_serial)
    # Rows may be numbered anew at each site. Without such a name, that is a tool's age or a cycle.
    return bool(is_serial and values[0] in (0, 1) and span == len(values) - 1)


def _seconds(column: Column, settings: AttributeSettings) -> Floats | None:
    """Each row's moment, if the column has more dates than make categories or is to be binned."""
    if not isinstance(column, TextColumn) or settings.type == "label" or settings.listed:
        return None
    if settings.binning == "values" or not (
        settings.asks_for_bins or len(column.texts) > FEW_VALUES
    ):
        return None
    if guess_cell_type(column) not in ("moment", "date"):
        return None
    found = read_labels(column, settings.missing) if settings.missing else None
    times = read_times([TextColumn(pl.Series(found.labels), found.codes) if found else column])
    return np.where(times.known, times.ticks / times.per_unit, np.nan)


def _from_times(
    name: str, seconds: Floats, settings: AttributeSettings, weights: Codes | None
) -> DiscretizedColumn:
    distribution = binning.Distribution.of(seconds, weights)
    cuts = settings.cuts or time_cuts(distribution, settings.bins or binning.BINS)
    return DiscretizedColumn(binned_attribute(name, cuts, True), bin_codes(seconds, cuts), seconds)


def _as_dates(column: TextColumn, settings: AttributeSettings, wanted: bool) -> TextColumn:
    """Dates in the order of time and in one spelling. Any other column stays as it is."""
    if (kind := guess_cell_type(column)) not in ("moment", "date", "clock"):
        return column
    if not wanted and kind != "clock" and len(column.texts) > FEW_VALUES:
        raise UnusableColumnError("it holds times")
    if len(column.texts) > 20 * MAX_CATEGORIES:
        return column
    found = read_labels(column, settings.missing)
    try:
        stamps = read_timestamps(
            TextColumn(pl.Series(found.labels, dtype=pl.String), found.codes), None
        )
    except CellError:
        return column  # Dates such as 01/02/2024 have no known order, and stay as they are spelt.
    if kind != "clock" and stamps.has_offset.any():
        return column
    moments, recode = np.unique(stamps.day + stamps.clock, return_inverse=True)
    if kind == "clock":  # These may be durations, such as 36:15, so they keep their spelling.
        labels = pl.Series(found.labels).gather(np.unique(recode, return_index=True)[1])
    else:
        form = "%F %T%.f" if stamps.clock.any() else "%F"
        labels = pl.Series(moments).cast(pl.Datetime("us")).dt.to_string(form)
    return TextColumn(labels, np.append(recode, -1)[found.codes], ordered=True)


def _from_labels(
    name: str, column: TextColumn, settings: AttributeSettings, wanted: bool
) -> DiscretizedColumn:
    if not (settings.listed or column.ordered):
        column = _as_dates(column, settings, wanted)
    if not wanted and len(column.texts) > max(_filled(column.codes) / 2, 20 * MAX_CATEGORIES):
        raise UnusableColumnError("it looks like an identifier")
    found = read_labels(column, settings.missing, settings.listed)
    count = len(found.labels)
    if not wanted and (count == (rows := _filled(found.codes)) > 2 or count > max(rows / 2, 20)):
        raise UnusableColumnError("it looks like an identifier")
    if count > MAX_CATEGORIES:
        raise UnusableColumnError(
            f"it has {count:,} categories, and the limit is {MAX_CATEGORIES:,}"
        )
    if settings.listed:
        scale, order = Scale.ORDINAL if settings.order else Scale.NOMINAL, list(settings.listed)
    elif column.ordered:
        scale, order = Scale.ORDINAL, found.labels
    else:
        scale, order = natural_order(found.labels)
    position = {label: i for i, label in enumerate(order)}
    for i, label in enumerate(found.labels):
        if label not in position:
            cause = f"{unknown('category', label, order)} Add it to the list in the settings."
            raise CellError(int(np.argmax(found.codes == i)), cause)
    recode = np.array([*(position[label] for label in found.labels), -1], dtype=np.int16)
    is_time = scale is Scale.ORDINAL and bool(order) and all(map(is_moment, order))
    return DiscretizedColumn(
        Attribute(name, scale, tuple(order), is_time=is_time), recoded(found.codes, recode)
    )


def _filled(codes: Codes) -> int:
    return int(np.count_nonzero(codes >= 0))


def _from_numbers(
    name: str,
    read: Measurements,
    distribution: binning.Distribution,
    settings: AttributeSettings,
    weights: Codes | None,
    classes: Codes | None,
) -> DiscretizedColumn:
    numbers, values, bins = read.numbers, distribution.values, settings.bins or binning.BINS
    few = len(values) <= FEW_VALUES and not settings.asks_for_bins
    if read.censored is None and (settings.binning == "values" or few):
        if len(values) > MAX_CATEGORIES:
            raise FourfoldError(
                f"{len(values):,} values are more than {MAX_CATEGORIES:,} categories."
            )
        attribute = Attribute(name, Scale.DISCRETE, tuple(map(number_text, values)))
        return DiscretizedColumn(attribute, bin_codes(numbers, tuple(values[:-1])), numbers)
    if settings.cuts:
        cuts = settings.cuts
    elif settings.binning == "width":
        cuts = binning.width_cuts(distribution, bins)
    elif classes is not None:
        cuts = binning.target_cuts(numbers, classes, weights, bins)
    else:
        cuts = binning.quantile_cuts(distribution, bins)
    # The expert's levels are made of whole bins, so their bounds are cuts.
    levels = [x for x in map(_coefficient, (settings.low, settings.high)) if isinstance(x, Bounds)]
    ends = {end for bounds in levels for end in (bounds.lower, bounds.upper)} - {-inf, inf}
    cuts = tuple(sorted({*(settings.cuts or read.usable_cuts(cuts)), *ends}))
    codes = bin_codes(numbers, cuts)
    if read.censored is not None:
        codes[undecided(numbers, read.censored, cuts)] = -1
    return DiscretizedColumn(binned_attribute(name, cuts), codes, numbers, read.censored)


def binned_attribute(name: str, cuts: tuple[float, ...], is_time: bool = False) -> Attribute:
    bins = (Bounds(*ends, is_time=is_time) for ends in pairwise((-inf, *cuts, inf)))
    labels = tuple(show_coefficient(x) or "any" for x in bins)
    return Attribute(name, Scale.BINNED, labels, cuts, is_time=is_time)


def bin_codes(numbers: Floats, cuts: tuple[float, ...]) -> Codes:
    """The bin of each number, or -1 for NaN."""
    if len(cuts) > 32:
        return binned(numbers, np.array(cuts))
    codes = -np.isnan(numbers).astype(np.int16)
    for cut in cuts:
        codes += numbers > cut
    return codes


def _coefficient(level: str | tuple[str, ...] | None) -> tuple[str, ...] | Bounds | None:
    return parse_coefficient(level) if isinstance(level, str) else level


def _with_levels(attribute: Attribute, settings: AttributeSettings) -> Attribute:
    sizes = []
    for key, level, direction in (("low", settings.low, -1), ("high", settings.high, 1)):
        with at(key):
            found = None
            if coefficient := _coefficient(level):
                attribute.require_order()
                found = Schema([attribute]).as_categories(attribute.bind(coefficient))
                if not found or attribute.direction(found[1]) != direction:
                    end, example = ("first", "<= 45") if direction < 0 else ("last", "> 60")
                    raise FourfoldError(f'list the {end} categories, or give a bound: "{example}".')
            sizes.append(found[1].bit_count() if found else 0)
    if sum(sizes) > attribute.size:
        raise FourfoldError("low and high overlap.")
    return replace(attribute, low=sizes[0], high=sizes[1])
