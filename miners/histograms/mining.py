"""Histograms of a target, their quantifiers, and the search for those that stand out."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
import polars as pl

from fourfold.grammar.attributes import Attribute, members
from fourfold.grammar.claims import Histogram
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.parser import parse_coefficient
from fourfold.grammar.quantifiers import Criterion, require_share
from fourfold.inputs.settings import Option
from fourfold.inputs.tables.table import Table
from fourfold.miners.conditions.default import graded_masks
from fourfold.miners.conditions.mining import Mined, offered_attributes, search
from fourfold.miners.conditions.settings import ConditionSettings
from fourfold.miners.conditions.subjects import (
    ClassCounts,
    Subject,
    compared,
    ratio,
    without_argument,
)
from fourfold.miners.rules.default import least_gain
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats


class HistogramSettings(ConditionSettings):
    target: Annotated[
        str | None, Option("COLUMN", "The column whose histogram is drawn. By default, each.")
    ] = None


def _longest_run(steps: Flags) -> Counts:
    run = longest = np.zeros(steps.shape[1], np.int64)
    for own in steps:
        run = (run + 1) * own
        longest = np.maximum(longest, run)
    return longest


_MEASURES: dict[str, Callable[[Counts], Any]] = {
    "base": lambda x: np.einsum("ij->j", x),
    "steps_up": lambda x: (x[1:] > x[:-1]).sum(axis=0),
    "steps_down": lambda x: (x[1:] < x[:-1]).sum(axis=0),
    "run_up": lambda x: _longest_run(x[1:] > x[:-1]),
    "run_down": lambda x: _longest_run(x[1:] < x[:-1]),
    "max_share": lambda x: ratio(x.max(axis=0), x.sum(axis=0)),
    "min_share": lambda x: ratio(x.min(axis=0), x.sum(axis=0)),
}
"""Each takes a row for each category."""
_OF_CATEGORIES = ("share", "uplift")


def parts(attribute: Attribute, table: Table) -> list[int]:
    """The sets of categories of which a group may have more than its share, as masks."""
    present = table.present(attribute.name)
    masks = [1 << i for i in members(present)] + (
        graded_masks(attribute) if attribute.graded else []
    )
    masks += [attribute.everything ^ x for x in masks]
    distinct = {x & present: x for x in reversed(masks) if x & present not in (0, present)}
    return list(reversed(distinct.values()))


class HistogramSubject(Subject):
    """Its effects are by how much each of the ``parts`` exceeds its share in the whole table."""

    share, joins_labels, counted = 0.0, False, ("counts", "rows")

    def __init__(self, table: Table, attribute: Attribute) -> None:
        self._table, self._attribute, self.names = table, attribute, (attribute.name,)
        self.classes, self.size = table.codes[attribute.name], attribute.size
        self._whole, masks = table.frequencies(attribute.name), parts(attribute, table) or [0]
        self._parts = np.array([[x >> i & 1 for x in masks] for i in range(self.size)], np.float64)
        self._usual = (self._whole @ self._parts / max(1, self._whole.sum())).clip(1e-12, 1 - 1e-12)
        self.least, self.width = least_gain(self._usual), 2 * len(masks)
        present = table.present(attribute.name)
        places = {x & present: i for i, x in enumerate(masks)}
        self._complements = np.array([places.get(present & ~x, 0) for x in masks])

    def claim(self, variant: int) -> Histogram:
        return Histogram(self._attribute.name)

    def effects(self, counts: Counts) -> tuple[Floats, Floats]:
        """The variances are such that z is the signed root of the likelihood ratio statistic G²."""
        rows, usual = self.rows(counts), self._usual
        share = (counts @ self._parts / rows.clip(1)).clip(1e-12, 1 - 1e-12)
        terms, gaps = share * np.log(share / usual), share - usual
        entropy = terms + terms.take(self._complements, axis=1)
        spread = np.where(entropy > 1e-9, ratio(gaps * gaps, entropy), 2 * usual * (1 - usual))
        return gaps, spread * ratio(0.5, rows)

    def rows(self, counts: Counts) -> Counts:
        return np.asarray(_MEASURES["base"](counts.T)[:, None])

    def magnitudes(self, counts: Counts) -> Floats:
        return self.gaps(counts, self._whole[None])

    def gaps(self, first: Counts, second: Counts) -> Floats:
        """The total variation distance: the share of the rows that would have to move."""
        one, other = (ratio(x, self.rows(x)) for x in (first, second))
        return np.asarray(np.abs(one - other).sum(axis=1, keepdims=True) / 2)

    def meets(self, criterion: Criterion, tally: ClassCounts) -> Flags:
        name = criterion.name
        if name.endswith("share"):
            require_share(name, criterion.threshold)
        if name in _MEASURES:
            return compared(_MEASURES[name](tally.inside.T), without_argument(criterion))[:, None]
        if name not in _OF_CATEGORIES:
            raise unknown("term", name, [*_MEASURES, *_OF_CATEGORIES])
        chosen = self._categories(criterion)
        values = ratio(tally.inside[:, chosen].sum(axis=1), self.rows(tally.inside)[:, 0])
        if name == "uplift":
            values = ratio(values * tally.total.sum(), tally.total[chosen].sum())
        return compared(values, criterion)[:, None]

    def columns(self, counts: Counts, variants: Codes) -> dict[str, Any]:
        cells = pl.DataFrame(counts, orient="row")
        text = cells.select(pl.concat_str(pl.all(), separator=" ")).to_series()
        target = pl.repeat(self._attribute.name, len(counts), eager=True)
        return {"target": target, "counts": text, "rows": counts.sum(axis=1)}

    def _categories(self, criterion: Criterion) -> list[int]:
        own = self._attribute
        literal = criterion.argument and own.bind(parse_coefficient(criterion.argument))
        if not (found := literal and self._table.schema.as_categories(literal)):
            raise FourfoldError(
                f"{criterion.name} takes categories of {own.name!r} in brackets: "
                f"{'; '.join(own.categories[:12])}{'; …' * (own.size > 12)}."
            )
        return list(members(found[1]))


def mine(table: Table, settings: HistogramSettings) -> Mined:
    """The conditions under which a histogram meets the quantifier, or may stand out."""
    is_listed = settings.condition and settings.target
    offered = [] if is_listed else offered_attributes(table, settings)
    targets = [table.schema[settings.target]] if settings.target else offered
    if not (targets := [x for x in targets if x.size]):
        raise FourfoldError("histograms need a column with categories or numbers.")
    subjects = [partial(HistogramSubject, table, x) for x in targets]
    return search(table, settings, subjects, offered, shortest=1)
