"""Sites' levels arranged for the global page: who is highest and lowest, and what goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor, log10, sqrt
from statistics import median
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.conventions import FEW_ROWS
from fourfold.grammar.frequencies import percent
from fourfold.grammar.schema import name_key
from fourfold.kb.ranking import ROW
from fourfold.kb.sites.pooling import Z
from fourfold.miners.statistics.family import Family
from fourfold.ontology.comparisons import ComparedLevel, GlobalReport
from fourfold.ontology.records import Answer, Level, Report

_WORTH_TELLING = 0.2
"""The least difference between two groups of sites, in standard deviations: Cohen's small d."""


class SiteLevel(NamedTuple):
    site: int
    level: Level
    gap: float
    beyond_chance: bool
    explained: float | None
    adjusted_beyond_chance: bool | None

    @property
    def adjusted(self) -> float:
        """Its gap at equal conditions."""
        return self.gap - (self.explained or 0)


@dataclass(frozen=True, eq=False)
class LevelView:
    compared: ComparedLevel
    sites: list[SiteLevel]
    """The highest first."""
    sizes: Sequence[int]
    """The rows of every site, whether or not it publishes this level."""

    @property
    def first(self) -> Level:
        return self.sites[0].level

    @property
    def is_outcome(self) -> bool:
        return any(x.level.is_target for x in self.sites)

    @property
    def absent(self) -> list[int]:
        """The sites that do not publish it."""
        return sorted(set(range(len(self.sizes))) - {x.site for x in self.sites})

    def is_thin(self, x: SiteLevel) -> bool:
        """Whether a level rests on few rows, or on the lesser part of its site's."""
        return x.level.rows < max(FEW_ROWS, self.sizes[x.site] / 2)

    @cached_property
    def named(self) -> list[SiteLevel]:
        """The sites that the headline names, the furthest first. Each has a gap beyond chance.

        The ranking is divided where that accounts for most of the spread, and they are taken from
        the smaller part, or else from the other.
        """
        rows = np.cumsum([x.level.rows for x in self.sites], dtype=float)
        sums = np.cumsum([x.level.rows * x.gap for x in self.sites])
        cut = 1 + int(np.argmax(sums[:-1] ** 2 / (rows[:-1] * (rows[-1] - rows[:-1]))))
        parts = sorted(
            [(self.sites[:cut], 1), (self.sites[cut:][::-1], -1)], key=lambda x: len(x[0])
        )
        starred = ([x for x in own if x.beyond_chance and sign * x.gap > 0] for own, sign in parts)
        return next(filter(None, starred), [])

    @property
    def others(self) -> list[SiteLevel]:
        return [x for x in self.sites if all(x is not y for y in self.named)]

    @property
    def groups(self) -> tuple[list[SiteLevel], list[SiteLevel]]:
        return self.named, self.others

    def mean_of(self, sites: Sequence[SiteLevel]) -> float:
        return _mean([x.level for x in sites])

    @property
    def unplaced(self) -> list[SiteLevel]:
        """The sites that cannot be compared at equal conditions."""
        return [x for x in self.sites if x.explained is None]

    @property
    def apart(self) -> list[SiteLevel]:
        """Those that differ at equal conditions, the furthest first."""
        found = (x for x in self.sites if x.adjusted_beyond_chance)
        return sorted(found, key=lambda x: -abs(x.adjusted))

    @property
    def unsettled(self) -> list[SiteLevel]:
        """Those whose gap at equal conditions is plain in the rows, but could be drift."""
        z = Family(len(self.sites)).critical_z
        found = (x for x in self.sites if x.adjusted_beyond_chance is False)
        plain = (x for x in found if abs(x.adjusted) * sqrt(x.level.rows) >= z * x.level.deviation)
        return sorted(plain, key=lambda x: -abs(x.adjusted))

    def adjusted_words(self, x: SiteLevel) -> str:
        """A site's gap at equal conditions, also in percent where the level is an amount."""
        size = self.words(abs(x.adjusted), True).replace("%", " points")
        unit, lowest = self.first.attribute.unit or "", min(y.level.mean for y in self.sites)
        if not self.first.is_share and lowest > abs(x.adjusted) and "°" not in unit:
            size += f" ({abs(x.adjusted) / self.compared.mean:.1%})"
        return f"{size} {'higher' if x.adjusted > 0 else 'lower'}"

    @property
    def explained_share(self) -> float | None:
        """How much of the difference between the groups their conditions account for.

        It is None unless that is known of every site that the headline names.
        """
        known = [[x for x in group if x.explained is not None] for group in self.groups]
        if not all(known) or len(known[0]) < len(self.named):
            return None
        gap, explained = np.subtract(
            *(
                np.average([(x.gap, x.explained or 0) for x in own], 0, [x.level.rows for x in own])
                for own in known
            )
        )
        return float(explained / gap) if gap else None

    def words(self, value: float, unit: bool = False) -> str:
        """A level, with digits enough to tell the sites apart."""
        if self.first.is_share:
            return percent(value, self._decimals)
        text = f"{value:,.{self._decimals}f}".replace("-", "−")
        return f"{text} {own}" if unit and (own := self.first.attribute.unit) else text

    def signed(self, gap: float) -> str:
        size = round(abs(gap), self._decimals + 2 * self.first.is_share)
        return ("±" if not size else "−" if gap < 0 else "+") + self.words(size).replace(
            "%", " points"
        )

    def positions(self, x: Level) -> list[float]:
        """Of a level's interval and its mean, from 0 to 100."""
        return [
            self.position(value) for value in (self.interval(x)[0], x.mean, self.interval(x)[1])
        ]

    def position(self, value: float) -> float:
        low, high = self._axis
        return round(3 + 94 * (value - low) / ((high - low) or 1), 1)

    def interval(self, x: Level) -> tuple[float, float]:
        low, high = x.mean - Z * x.error, x.mean + Z * x.error
        return (max(low, 0), min(high, 1)) if x.is_share else (low, high)

    @cached_property
    def _axis(self) -> tuple[float, float]:
        ends = [end for x in self.sites for end in self.interval(x.level)]
        return min(ends), max(ends)

    @cached_property
    def _decimals(self) -> int:
        """Enough to tell the sites apart, but no more than a typical site's mean is rounded to."""
        if (width := (self._axis[1] - self._axis[0]) * (100 if self.first.is_share else 1)) <= 0:
            return 0
        last = floor(log10(width)) - (1 if self.first.is_share or width >= 50 else 2)
        error = median(x.level.deviation / sqrt(max(1, x.level.rows)) for x in self.sites)
        if error and not self.first.is_share:
            last = max(last, floor(log10(error)))
        return min(6, max(0, -last))


class LevelContrast(NamedTuple):
    """Another level at the sites that an outcome's headline names, and at the others."""

    view: LevelView
    named: float
    others: float


def level_views(whole: GlobalReport, reports: Sequence[Report]) -> list[LevelView]:
    levels = {x.iri: (i, x) for i, report in enumerate(reports) for x in report.levels}
    columns = ("level", "gap", "beyond_chance", "explained", "adjusted_beyond_chance")
    sizes = [x.data_set.rows for x in reports]
    return [
        LevelView(
            x,
            [SiteLevel(*levels[iri], *rest) for iri, *rest in x.gaps.frame[columns].rows()],
            sizes,
        )
        for x in whole.levels
    ]


def headlines(views: Sequence[LevelView]) -> list[LevelView]:
    """The levels that a page opens with: the targets, or else where the sites differ most."""
    targets = [x for x in views if x.is_outcome]
    return targets[:ROW] or [x for x in views if x.compared.beyond_chance][:1]


def question_about(view: LevelView, report: Report) -> Answer | None:
    """A site's first question that has a level's attribute as its target."""
    name = name_key(view.first.attribute.name)
    return next((x for x in report.answers if name in map(name_key, x.targets)), None)


def contrasts(outcome: LevelView, views: Sequence[LevelView]) -> list[LevelContrast]:
    """The other attributes in which the sites that a headline names differ most from the rest.

    One is left out unless all those sites know it for most of their rows: it would else compare
    other groups than the sentence names.
    """
    groups, found = [{x.site for x in own} for own in outcome.groups], []
    for view in (x for x in views if x.compared.beyond_chance):
        known = {x.site: x.level for x in view.sites if 2 * x.level.rows >= view.sizes[x.site]}
        is_other = view.first.attribute.name != outcome.first.attribute.name
        if not (is_other and all(own and own <= known.keys() for own in groups)):
            continue
        named, others = ([known[i] for i in sorted(own)] for own in groups)
        gap, spread = (
            abs(_mean(named) - _mean(others)),
            np.mean([x.deviation for x in named + others]),
        )
        if gap >= max(_WORTH_TELLING * spread, 3 * np.hypot(_error(named), _error(others))):
            found.append((gap / (spread or gap), LevelContrast(view, _mean(named), _mean(others))))
    ranked = [x for _, x in sorted(found, key=lambda pair: pair[0])]
    distinct = {x.view.first.attribute.name: x for x in ranked}  # The clearest share of each stays.
    return [x for x in ranked[::-1] if distinct[x.view.first.attribute.name] is x][:ROW]


def _mean(levels: Sequence[Level]) -> float:
    return float(np.average([x.mean for x in levels], weights=[x.rows for x in levels]))


def _error(levels: Sequence[Level]) -> float:
    """The standard error of ``_mean``."""
    return float(np.linalg.norm([x.rows * x.error for x in levels]) / sum(x.rows for x in levels))


def level_table(views: Sequence[LevelView], names: Sequence[str]) -> pl.DataFrame:
    """A row for each level at each site."""
    own = ("rows", "mean", "error", "deviation", "lower_quartile", "median", "upper_quartile")
    rows = [
        (view.compared.text, names[x.site], *(getattr(x.level, name) for name in own), *x[2:])
        for view in views
        for x in view.sites
    ]
    columns = ["level", "site", *own, *SiteLevel._fields[2:]]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)
