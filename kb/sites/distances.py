"""Which sites are alike, and which differ: the paper's global questions GAQ1 and GAQ2."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import log, sqrt
from statistics import NormalDist

import numpy as np

from fourfold.kb.sites.matching import Topic
from fourfold.runtime.arrays import Floats

NEAR = 0.7
"""At this distance, a pattern is typically twice as strong at one site as at the other."""

_WORTH_TELLING = log(1.5)
"""Odds ratios that are closer than this do not set two sites apart, however many rows they have."""
_LEVEL = 0.001
"""Stricter than usual, because patterns were picked where they happened to be strong."""
_FULL_SAY = 20
"""A question with more patterns than this does not outweigh the others."""
_TOLD = 3


@dataclass(frozen=True)
class Distance:
    sites: tuple[int, int]
    patterns: int
    distance: float
    apart: list[str]
    """The IRIs of findings on the patterns that differ most, if any differ beyond chance."""


def distances(topics: Sequence[Topic], sites: int) -> Iterator[Distance]:
    """The typical difference between two sites' log odds ratios, less what sampling explains.

    This is DerSimonian and Laird's estimate, over the patterns that both counted. Patterns are not
    independent, so sites differ only if one does by itself, after Bonferroni's correction.
    """
    blocks = [np.empty((2, sites, 0)), *(_effects(x, sites) for x in topics)]
    effects, errors = np.concatenate(blocks, axis=2)
    variances, lines = errors**2, [(x, i) for x in topics for i in range(len(x.lines))]
    question = np.repeat(np.arange(len(topics)), [len(x.lines) for x in topics])
    pairs = list(combinations(range(sites), 2))
    for i, j in pairs:
        both = np.flatnonzero(~np.isnan(effects[i] + effects[j]))
        if not len(both):
            continue
        gaps, weights = (
            np.abs(effects[i, both] - effects[j, both]),
            1 / (variances[i, both] + variances[j, both]),
        )
        sizes, excess, total = (
            np.bincount(question[both], x) for x in (None, gaps**2 * weights - 1, weights)
        )
        say = np.minimum(sizes, _FULL_SAY)
        distance = sqrt(max(0, np.average(excess / np.maximum(total, 1e-300), weights=say)))
        critical = -NormalDist().inv_cdf(_LEVEL / (2 * len(both) * len(pairs)))
        scores = gaps * np.sqrt(weights)
        apart = np.flatnonzero((scores >= critical) & (gaps >= _WORTH_TELLING))
        ranked = (lines[x] for x in both[apart[np.argsort(-scores[apart], kind="stable")]].tolist())
        yield Distance((i, j), len(both), distance, _distinct(ranked))


def _effects(topic: Topic, sites: int) -> Floats:
    """The effects and their errors by site and pattern, with NaN where a site has none."""
    cells, matrix = topic.counted, np.full((2, sites, len(topic.lines)), np.nan)
    matrix[:, cells["site"].to_numpy(), cells["line"].to_numpy()] = (
        cells["effect", "error"].to_numpy().T
    )
    return matrix


def _distinct(lines: Iterator[tuple[Topic, int]]) -> list[str]:
    """A finding on each of the first few patterns that are about different attributes."""
    chosen: dict[frozenset[str], str] = {}
    for topic, line in lines:
        about = frozenset(x.name for x in topic.patterns[line].about)
        chosen.setdefault(about, topic.lines["iri"][line])
        if len(chosen) == _TOLD:
            break
    return list(chosen.values())


def _matrix(found: Sequence[Distance], sites: int) -> Floats:
    """Sites that have nothing in common are as far apart as any."""
    matrix = np.full((sites, sites), max((x.distance for x in found), default=0.0))
    for x in found:
        matrix[x.sites] = matrix[x.sites[::-1]] = x.distance
    np.fill_diagonal(matrix, 0)
    return matrix


def clustered(found: Sequence[Distance], sites: int) -> list[int]:
    """The sites in an order that puts like beside like."""
    if sites < 3:
        return list(range(sites))
    from scipy.cluster.hierarchy import leaves_list, linkage

    condensed = _matrix(found, sites)[np.triu_indices(sites, 1)].round(6)
    return list(map(int, leaves_list(linkage(condensed, "average", optimal_ordering=True))))


def odd_one_out(found: Sequence[Distance], sites: int) -> int | None:
    """The site that differs from all others, and is further from each than they are apart."""
    for site in range(sites) if sites > 2 else ():
        own = [x for x in found if site in x.sites]
        rest = [x.distance for x in found if site not in x.sites]
        apart = len(own) == sites - 1 and all(x.apart for x in own)
        if apart and rest and min(x.distance for x in own) > max(rest):
            return site
    return None
