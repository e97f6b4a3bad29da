"""Which sites are alike, and which differ: the paper's global questions GAQ1 and GAQ2."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, permutations
from math import comb, log
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from fourfold.kb.ranking import ROW
from fourfold.kb.sites.matching import Topic
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Flags, Floats

NEAR = log(2)
"""At this distance, a pattern is typically twice as strong at one site as at the other."""
ALL_PAIRS_UP_TO = 20
"""A heat map of more sites cannot be read, so a report keeps only the extremes for each site."""

_NEIGHBOURS = 2
"""The nearest and the furthest sites that it then keeps."""

_WORTH_TELLING = log(1.5)
"""Odds ratios that are closer than this do not set two sites apart, however many rows they have."""
_LEVEL = 0.001
"""The level of significance. It is strict because patterns were selected for being strong."""
_FULL_SAY = 20
"""A question with more patterns than this does not outweigh the others."""
_CROWD = 7
"""From so many sites on, their median absolute deviation estimates how much sites usually
differ."""

_TRIED_FOR_EACH = 100
"""A pattern that one site alone found was the best of about so many: the winner's curse."""

_BEST_ORDER_UP_TO = 200
"""The optimal order of a dendrogram's leaves takes cubic time, which is a second here."""


@dataclass(frozen=True)
class Distance:
    sites: tuple[int, int]
    patterns: int
    distance: float
    apart: list[str]
    """The IRIs of findings on the patterns that differ most, if any differ beyond chance."""


class _Pairs(NamedTuple):
    """Matrices of site by site."""

    patterns: Floats
    squared_distance: Floats
    clearest: Floats
    """The greatest z of a difference that is large enough to matter."""


class Likeness:
    """All that follows from the matrix of effects by site and pattern of the panels.

    A distance is the typical difference between two sites' log odds ratios, less what sampling
    explains: DerSimonian and Laird's estimate, over the patterns that both counted. Patterns are
    not independent, so sites differ only if one does by itself, after Bonferroni's correction.
    """

    def __init__(self, topics: Sequence[Topic], sites: int) -> None:
        self._sites, self._lines = sites, [(x, line) for x in topics for line in x.panel]
        blocks = [np.empty((3, sites, 0)), *map(_effects, topics)]
        self._effects, errors, self._rates = np.concatenate(blocks, axis=2)
        self._variances = errors**2
        owner = np.repeat(np.arange(len(topics)), [len(x.panel) for x in topics])
        self._columns = {x: np.flatnonzero(owner == i) for i, x in enumerate(topics)}

    def pairs(self, topic: Topic | None = None) -> list[Distance]:
        """The pairs that a report keeps, on one question or on all."""
        are_few = self._sites <= ALL_PAIRS_UP_TO
        if topic and not are_few:
            return []
        kept = combinations(range(self._sites), 2) if are_few else sorted(self._neighbours())
        columns = self._columns[topic] if topic else np.arange(len(self._lines))
        found = self._on(columns) if topic else self._overall
        different = self._different(found)
        return [
            Distance(
                (i, j),
                int(found.patterns[i, j]),
                float(np.sqrt(max(0, found.squared_distance[i, j]))),
                self._apart(i, j, columns) if different[i, j] else [],
            )
            for i, j in kept
            if found.patterns[i, j]
        ]

    @cached_property
    def order(self) -> list[int]:
        """The sites in an order that puts like beside like."""
        if self._sites < _CROWD:
            apart = self._distances.round(6).tolist()
            orders = permutations(range(self._sites))
            return list(
                min(orders, key=lambda x: round(sum(apart[i][j] for i, j in pairwise(x)), 6))
            )
        condensed = self._distances[np.triu_indices(self._sites, 1)].round(6)
        tree = scipy.cluster.hierarchy.linkage(
            condensed, "average", optimal_ordering=self._sites <= _BEST_ORDER_UP_TO
        )
        return list(map(int, scipy.cluster.hierarchy.leaves_list(tree)))

    @cached_property
    def clusters(self) -> Sequence[int | None]:
        """Each of many sites' cluster, the largest first. Most pairs within one do not differ."""
        different = self._different(self._overall)
        if self._sites < _CROWD or not different.any():
            return [None if self._sites < _CROWD else 1] * self._sites
        tie_break = self._distances / (1000 * (1 + self._distances.max()))
        condensed = (different + tie_break)[np.triu_indices(self._sites, 1)].round(9)
        labels = scipy.cluster.hierarchy.fcluster(
            scipy.cluster.hierarchy.linkage(condensed, "average"), 0.5, "distance"
        ).tolist()
        sizes = np.bincount(labels)
        ranked = sorted(dict.fromkeys(labels), key=lambda x: -sizes[x])
        return [ranked.index(x) + 1 for x in labels]

    @cached_property
    def odd_one_out(self) -> int | None:
        """The site that alone differs from the others, and by more than they differ."""
        return next(iter(self.outliers)) if len(self.outliers) == 1 else self._far_from_each

    @cached_property
    def outliers(self) -> dict[int, list[str]]:
        """By each site that stands apart, findings on the patterns that set it apart most."""
        usable = np.flatnonzero((~np.isnan(self._effects)).sum(axis=0) >= min(self._sites, _CROWD))
        if self._sites < 3 or not len(usable):
            return {}
        effects, variances = self._effects[:, usable], self._variances[:, usable]
        sites, rates = (~np.isnan(effects)).sum(axis=0), self._rates[:, usable]
        gaps = _gaps(*(x - np.nanmedian(x, axis=0) for x in (effects, rates)))
        usual = np.nanmedian(variances, axis=0)
        between = np.maximum((1.4826 * np.nanmedian(gaps, axis=0)) ** 2 - usual, 0)
        # The median and the spread are estimates too, and rough ones where sites are few.
        scores = gaps / np.sqrt(variances + between + (5 * usual + 20 * between) / sites)
        scores = np.where(gaps >= _WORTH_TELLING, scores, 0)
        critical = _critical(_TRIED_FOR_EACH * effects.size) if self._sites >= _CROWD else np.inf
        least = np.full(self._sites, critical)
        if self._far_from_each is not None:
            least[self._far_from_each] = min(critical, scores[self._far_from_each].max() / 2)
        return {
            site: self._clearest(scores[site], usable, least[site])
            for site in np.flatnonzero(scores.max(axis=1) >= least).tolist()
        }

    @cached_property
    def _far_from_each(self) -> int | None:
        """The site that differs from every other, and is further from each than they are apart."""
        different, distances = self._different(self._overall), self._distances
        apart = np.flatnonzero(different.sum(axis=1) == max(2, self._sites - 1))
        for site in sorted(map(int, apart), key=lambda x: -distances[x].sum())[:1]:
            others = np.arange(self._sites) != site
            if distances[site, others].min() > distances[np.ix_(others, others)].max():
                return site
        return None

    @cached_property
    def _overall(self) -> _Pairs:
        patterns, squares, says, clearest = np.zeros((4, self._sites, self._sites))
        for own in map(self._on, self._columns.values()):
            say = np.minimum(own.patterns, _FULL_SAY)
            patterns, says = patterns + own.patterns, says + say
            squares, clearest = (
                squares + say * own.squared_distance,
                np.fmax(clearest, own.clearest),
            )
        return _Pairs(patterns, squares / np.maximum(says, 1), clearest)

    @cached_property
    def _distances(self) -> Floats:
        """Sites that have nothing in common are as far apart as any."""
        found: Floats = np.sqrt(self._overall.squared_distance.clip(0))
        found[self._overall.patterns == 0] = found.max(initial=0)
        np.fill_diagonal(found, 0)
        return found

    def _on(self, columns: Codes) -> _Pairs:
        effects, variances = self._effects[:, columns], self._variances[:, columns]
        variances = np.where(np.isnan(effects + variances), np.inf, variances)
        effects, rates = np.nan_to_num(effects), np.nan_to_num(self._rates[:, columns])
        found, has_rates = np.zeros((3, self._sites, self._sites)), (effects != rates).any()
        for i in range(self._sites - 1 if len(columns) else 0):
            gaps = effects[i] - effects[i + 1 :]
            gaps = (_gaps(gaps, rates[i] - rates[i + 1 :]) if has_rates else gaps) ** 2
            weights = 1 / (variances[i] + variances[i + 1 :])
            patterns, scores = np.count_nonzero(weights, axis=1), gaps * weights
            excess = (scores.sum(axis=1) - patterns) / np.maximum(weights.sum(axis=1), 1e-300)
            clearest = np.sqrt((scores * (gaps >= _WORTH_TELLING**2)).max(axis=1))
            found[:, i, i + 1 :] = found[:, i + 1 :, i] = patterns, excess, clearest
        return _Pairs(*found)

    def _different(self, found: _Pairs) -> Flags:
        counts, which = np.unique(found.patterns, return_inverse=True)
        critical = np.array([_critical(x * comb(self._sites, 2)) for x in counts.tolist()])
        return np.asarray(found.clearest >= critical[which])

    def _neighbours(self) -> set[tuple[int, ...]]:
        found = set()
        for site, own in enumerate(self._distances):
            others = np.flatnonzero(self._overall.patterns[site])
            ranked = others[np.argsort(own[others], kind="stable")].tolist()
            found |= {
                tuple(sorted((site, x))) for x in ranked[:_NEIGHBOURS] + ranked[-_NEIGHBOURS:]
            }
        return found

    def _apart(self, one: int, other: int, columns: Codes) -> list[str]:
        gaps = _gaps(*(x[one, columns] - x[other, columns] for x in (self._effects, self._rates)))
        scores = gaps / np.sqrt(self._variances[one, columns] + self._variances[other, columns])
        critical = _critical(int(np.isfinite(scores).sum()) * comb(self._sites, 2))
        return self._clearest(np.where(gaps >= _WORTH_TELLING, scores, 0), columns, critical - 1e-9)

    def _clearest(self, scores: Floats, columns: Codes, least: float) -> list[str]:
        """A finding on each of the few patterns, on different attributes, that score highest."""
        chosen, apart = dict[frozenset[str], str](), np.flatnonzero(scores >= least)
        for column in columns[apart[np.argsort(-scores[apart], kind="stable")]].tolist():
            topic, line = self._lines[column]
            if (about := frozenset(x.name for x in topic.patterns[line].about)) not in chosen:
                chosen[about] = topic.lines["iri"][line]
            if len(chosen) == ROW:
                break
        return list(chosen.values())


def _gaps(effects: Floats, rates: Floats) -> Floats:
    """The size of differences in effect, but no more than the difference in the rates of hits."""
    return np.asarray(np.minimum(np.abs(effects), np.abs(rates)) * (effects * rates > 0))


def _critical(tests: float) -> float:
    return Family(tests, _LEVEL).critical_z


def _effects(topic: Topic) -> Floats:
    """The effects, errors and rates by site and pattern of the panel, with NaN for none."""
    column = np.full(len(topic), -1)
    column[topic.panel] = np.arange(len(topic.panel))
    cells = topic.counted.filter(column[topic.counted["line"].to_numpy()] >= 0)
    matrix = np.full((3, topic.sites, len(topic.panel)), np.nan)
    places = cells["site"].to_numpy(), column[cells["line"].to_numpy()]
    matrix[:, places[0], places[1]] = (
        cells.select("effect", "error", pl.coalesce("rate", "effect").alias("rate")).to_numpy().T
    )
    return matrix
