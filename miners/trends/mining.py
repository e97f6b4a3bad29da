"""The K×L tables of two attributes, their quantifiers, and the search for where a trend holds."""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations, product
from typing import Annotated, Any

import numpy as np
import polars as pl

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.claims import Association
from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.formulas import Influence
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Criterion
from fourfold.inputs.settings import Option
from fourfold.inputs.tables.discretize import Words
from fourfold.inputs.tables.signals import midranks
from fourfold.inputs.tables.table import Table
from fourfold.miners.conditions.found import is_apart
from fourfold.miners.conditions.mining import Mined, offered_attributes, search
from fourfold.miners.conditions.settings import ConditionSettings
from fourfold.miners.conditions.subjects import ClassCounts, Subject, compared, without_argument
from fourfold.miners.statistics.kendall import table_taus
from fourfold.miners.trends import measures
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats

RANK_BANDS = 10
"""A number is cut into deciles where a cross-table or strata must stand in for its values.
Fewer bands lose more of a trend, and more leave too few rows in each."""
_MEASURES: dict[str, Callable[[Counts], Any]] = {
    "base": lambda x: x.sum(axis=(1, 2)),
    "kendall": measures.kendall,
    "abs_kendall": lambda x: np.abs(measures.kendall(x)),
    "chi_square": measures.chi_square,
    "cramer": measures.cramer,
    "mutual_information": measures.mutual_information,
}


class TrendSettings(ConditionSettings):
    target: Annotated[str | None, Option("COLUMN", "Only trends of this column.")] = None
    against: Annotated[Words, Option("COLUMN", "Only trends against this column.")] = ()

    @property
    def subject_columns(self) -> list[str]:
        return [*super().subject_columns, *self.against]

    @property
    def names_all_columns(self) -> bool:
        return bool(self.columns or (self.condition and self.target and self.against))


def has_direction(attribute: Attribute) -> bool:
    return attribute.ordered or attribute.size == 2


def influence(across: Attribute, upwards: Attribute, sign: int) -> Influence:
    """The trend of two attributes. Of two unordered labels, the second counts as the high one."""
    cause, effect = (x.name if x.ordered else x.literal(0b10) for x in (across, upwards))
    if isinstance(effect, str) and not isinstance(cause, str):  # The language has no such arrow.
        cause, effect = effect, cause
    return Influence(cause, effect, sign)


class TrendSubject(Subject):
    """Its effects are Kendall's tau, and its negative. Its classes are the cells, row by row."""

    least, counted = SMALL_EFFECT, ("rows", "tau", "cramer")

    def __init__(
        self, across: Attribute, upwards: Attribute, codes: Callable[[Attribute], Codes]
    ) -> None:
        self._attributes, self.names = (across, upwards), (across.name, upwards.name)
        x, y = codes(across).astype(np.int32), codes(upwards)
        self._shape = int(x.max(initial=0)) + 1, int(y.max(initial=0)) + 1
        self.classes = np.where((x < 0) | (y < 0), -1, x * self._shape[1] + y)
        self.size = self._shape[0] * self._shape[1]
        self._has_tau = has_direction(across) and has_direction(upwards)

    def claim(self, variant: int) -> Association:
        return Association(*self.names)

    def texts(self, counts: Counts, variants: Codes) -> pl.Series:
        """An arrow where the table has a direction."""
        signs = np.nan_to_num(np.sign(self._tau(counts))).astype(np.int64)
        trends = [influence(*self._attributes, x) for x in (1, -1) if self._has_tau]
        return pl.Series([show(self.claim(0)), *map(show, trends)])[signs % 3]

    def effects(self, counts: Counts) -> tuple[Floats, Floats]:
        taus = table_taus(self._tables(counts))
        return np.column_stack([taus.tau, -taus.tau]), np.column_stack([taus.error**2] * 2)

    def rows(self, counts: Counts) -> Counts:
        return np.asarray(counts.sum(axis=1, keepdims=True))

    def magnitudes(self, counts: Counts) -> Floats:
        measure = measures.kendall if self._has_tau else measures.cramer
        return measure(self._tables(counts))[:, None]

    def meets(self, criterion: Criterion, tally: ClassCounts) -> Flags:
        name = criterion.name
        if name not in _MEASURES:
            raise unknown("term", name, _MEASURES)
        for attribute in self._attributes if name.endswith("kendall") else ():
            if not has_direction(attribute):
                attribute.require_order()
        is_level = name == "chi_square" and criterion.comparison[0] == "<"
        measure = measures.chi_square_p if is_level else _MEASURES[name]
        return compared(measure(self._tables(tally.inside)), without_argument(criterion))[:, None]

    def columns(self, counts: Counts, variants: Codes) -> dict[str, Any]:
        cramer = measures.cramer(self._tables(counts))
        return {"rows": counts.sum(axis=1), "tau": self._tau(counts), "cramer": cramer}

    def _tau(self, counts: Counts) -> Floats:
        return self.magnitudes(counts)[:, 0] if self._has_tau else np.full(len(counts), np.nan)

    def _tables(self, counts: Counts) -> Counts:
        return counts.reshape(-1, *self._shape)


def mine(table: Table, settings: TrendSettings) -> Mined:
    """The conditions under which a table meets the quantifier, or a trend may stand out."""
    is_listed = settings.condition and settings.target and settings.against
    offered = [] if is_listed else offered_attributes(table, settings)

    @cache
    def codes(attribute: Attribute) -> Codes:
        if settings.quantifier or not attribute.cuts:
            return table.codes[attribute.name]
        bands = RANK_BANDS * midranks(table.values(attribute.name))
        return np.nan_to_num(bands, nan=-1).astype(np.int8)

    subjects = [partial(TrendSubject, *x, codes) for x in _pairs(table, settings, offered)]
    return search(table, settings, subjects, offered)


def _pairs(
    table: Table, settings: TrendSettings, offered: list[Attribute]
) -> list[tuple[Attribute, Attribute]]:
    """Any attributes for a quantifier that asks for no direction, and otherwise ordered ones."""
    terms = settings.quantifier or ()
    is_directed = not terms or any(x.name.endswith("kendall") for x in terms)
    against = [table.schema[x] for x in settings.against]
    targets = [table.schema[settings.target]] if settings.target else []
    for attribute in (x for x in (*against, *targets) if is_directed and not has_direction(x)):
        attribute.require_order()
    others = [x for x in offered if x.graded or not is_directed]
    is_named = against or targets
    pairs = product(against or others, targets or others) if is_named else combinations(others, 2)
    distinct = {frozenset(x): x for x in reversed(list(pairs))}
    found = [(x, y) for x, y in distinct.values() if is_apart([x.name], [y.name], table.schema)]
    if not found:
        raise FourfoldError("trends need two columns of numbers, or of categories in an order.")
    return [
        (y, x) if y.ordered and x.size == 2 and not x.ordered else (x, y) for x, y in found[::-1]
    ]
