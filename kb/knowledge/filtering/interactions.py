"""Rules on three attributes that say no more than the known links between each two of them."""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from math import log

import numpy as np

from fourfold.grammar.attributes import Scale
from fourfold.grammar.formulas import Item
from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.knowledge.filtering.network import (
    AttributeNode,
    Edge,
    Network,
    Path,
    indicators,
    node_of,
    pole,
)
from fourfold.kb.knowledge.trends import discount
from fourfold.miners.rules.default import least_gain
from fourfold.miners.rules.literals import Literals
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.miners.statistics.three_way import count_in, joint_shift, two_way_fit
from fourfold.runtime.arrays import Codes, Flags, Floats, distinct_rows, grouped

_Z = 1.645
"""One-sided, at ``ALPHA``."""
_Z_TWO_SIDED = 1.96
_SLIGHT = 0.1
"""A rank correlation below this is no trend, however many rows make it significant."""
_MAX_CELLS = 100_000
_CELLS_AT_ONCE = 2**19


class InteractionJudge:
    """Judges cores of three literals. The last is a succedent, and the first an antecedent."""

    def __init__(self, network: Network, literals: Literals, negative: bool) -> None:
        self._network, self._table = network, network.table
        self._literals, self._negative = literals, negative
        self._path = cache(lambda x, y: next(network.paths(x, y), ()))
        self._discount = partial(discount, table=network.table)
        self._has_trend = cache(self._is_correlated)
        self._pushes = cache(self._is_known_cause)
        self._surprises = cache(self._is_unexpected_pair)

    def judge(
        self, cores: Codes, two_effects: bool
    ) -> tuple[list[tuple[Item, ...]], Codes, Floats, Flags]:
        """Sets of items, the set that accounts for each core or -1, and its expected confidence.

        Last comes whether it is a synergy. The middle literal is a succedent with ``two_effects``,
        and otherwise an antecedent.
        """
        entries = self._literals.entries
        reason, expected = np.full(len(cores), -1), np.zeros(len(cores))
        synergy, numbers = np.zeros(len(cores), np.bool_), dict[AttributeNode, int]()
        nodes = [node_of(x) for x in entries]
        keys = np.array([numbers.setdefault(node, len(numbers)) for node in nodes], np.int64)
        triples, triple = distinct_rows(keys[cores])
        distinct = list(numbers)
        links = [self._links([distinct[i] for i in row]) for row in triples.tolist()]
        sizes = np.array([x.attribute.size for x in entries], np.int64)[cores]
        is_linked = np.array(list(map(bool, links)), np.bool_)[triple]
        rows = np.flatnonzero(is_linked & (sizes.prod(axis=1) <= _MAX_CELLS))
        for part in ([0, 1], [0, 2]) if two_effects else ([0, 2], [1, 2]):
            rows = rows[~_by_pair(self._surprises, cores[rows][:, part])]
        rows = rows[np.argsort(triple[rows], kind="stable")]
        for alike in (rows[x] for x in grouped(distinct_rows(sizes[rows])[1])):
            room = max(sizes[alike[0]].prod(), sizes[alike[0]].sum() ** 2)
            for some in np.array_split(
                alike, min(len(alike), 1 + len(alike) * room // _CELLS_AT_ONCE)
            ):
                explained, expected[some], synergy[some] = self._fit_two_way_model(
                    cores[some], two_effects
                )
                reason[some[explained]] = triple[some[explained]]
        used, reason[reason >= 0] = np.unique(reason[reason >= 0], return_inverse=True)
        reasons = [tuple(dict.fromkeys(x.item for x in links[i])) for i in used.tolist()]
        return reasons, reason, expected, synergy

    def _links(self, nodes: list[AttributeNode]) -> list[Edge]:
        """The links along two of the pairs, if the third is linked too or shows no trend."""
        pairs = list(combinations(nodes, 2))
        paths: list[Path] = [self._path(x, y) for x, y in pairs]
        unlinked = [pair for pair, path in zip(pairs, paths, strict=True) if not path]
        if len(unlinked) > 1 or any(self._has_trend(*pair) for pair in unlinked):
            return []
        return [link for path in paths for link in path]

    def _is_correlated(self, x: AttributeNode, y: AttributeNode) -> bool:
        counts = self._network.two_way(x.attribute, False, y.attribute, False)
        scores = []
        for node, margin in ((x, counts.sum(axis=1)), (y, counts.sum(axis=0))):
            ranks = np.cumsum(margin) - margin / 2
            score = (
                np.array([node.mask >> i & 1 for i in range(len(margin))]) if node.mask else ranks
            )
            score = score - score @ margin / max(1, margin.sum())
            scores.append(score / (np.sqrt(score**2 @ margin) or 1))
        correlation = abs(scores[0] @ counts @ scores[1])
        rows = counts.sum() / self._discount(x.attribute, y.attribute)
        return bool(correlation >= _SLIGHT and correlation * np.sqrt(rows) >= _Z_TWO_SIDED)

    def _is_known_cause(self, cause: int, effect: int) -> bool:
        """Whether an item says that one literal makes another more likely."""
        x, y = self._literals.entries[cause], self._literals.entries[effect]
        (start, x_sign), (end, y_sign) = pole(x.attribute, x.mask), pole(y.attribute, y.mask)
        sign = x_sign * y_sign * (-1 if self._negative else 1)
        return any(link.sign == sign for link in self._network.links(start, end))

    def _is_unexpected_pair(self, cause: int, effect: int) -> bool:
        """Whether two literals make a strong rule by themselves that no item foresees."""
        x, y = self._literals.entries[cause], self._literals.entries[effect]
        if len(self._path(node_of(x), node_of(y))) > 1 or self._pushes(cause, effect):
            return False
        counts = self._network.two_way(x.attribute.name, False, y.attribute.name, False)
        inside, having = indicators([x])[0], indicators([y], self._negative)[0]
        (a, b), (c, d) = np.array([inside, 1 - inside]) @ counts @ np.array([having, 1 - having]).T
        usual = (a + c) / max(1, counts.sum())
        gains = a / max(1, a + b) - usual >= least_gain(usual)
        worth = np.rint(np.array([a, b, c, d]) / self._discount(x.attribute.name, y.attribute.name))
        return bool(gains and log_fisher_greater(*worth)[0] <= log(ALPHA))

    def _fit_two_way_model(self, cores: Codes, two_effects: bool) -> tuple[Flags, Floats, Flags]:
        """Whether the two-way margins account for each core, their confidence, and any synergy.

        The cores' attributes are alike in size, place by place.
        """
        attributes = list(self._literals.schema)
        triples, which = distinct_rows(self._literals.attribute[cores])
        names = [[attributes[i].name for i in row] for row in triples.tolist()]
        cubes, moments = map(
            np.array, zip(*(self._network.three_way(*x) for x in names), strict=True)
        )
        x, y, z = map(self._indicators, cores.T)
        own = cubes[which]
        covered = count_in(own, x, np.ones_like(y) if two_effects else y, np.ones_like(z)).clip(1)
        observed, fitted = (
            count_in(counts, x, y, z) / covered for counts in (own, two_way_fit(cubes)[which])
        )
        if self._negative:
            observed, fitted, z = 1 - observed, 1 - fitted, 1 - z
        factor = np.array([min(self._discount(u, w), self._discount(v, w)) for u, v, w in names])[
            which
        ]
        error = np.sqrt(factor * np.clip(fitted * (1 - fitted), 0, None) / covered)
        beyond = observed - fitted >= np.maximum(least_gain(fitted), _Z * error)
        if two_effects:
            return ~beyond, fitted, np.zeros_like(beyond)
        synergy, apart = _synergy_of_odds(own / factor[:, None, None, None], x, y, z)
        # A synergy is of two known causes. Elsewhere, curved relations would pass for one.
        pushed = _by_pair(self._pushes, cores[:, [0, 2]]) & _by_pair(self._pushes, cores[:, 1:])
        is_binned = np.array([attributes[i].scale is Scale.BINNED for i in triples[:, 2]])[which]
        if (some := pushed & is_binned).any():
            direction = self._literals.direction[cores[some, 2]] * (-1 if self._negative else 1)
            synergy[some] = _synergy_of_means(
                cubes.sum(axis=3), moments, which[some], x[some], y[some], direction, factor[some]
            )
        synergy &= pushed
        return ~beyond & ~synergy, np.where(synergy, np.minimum(apart, fitted), fitted), synergy

    def _indicators(self, literals: Codes) -> Floats:
        distinct, which = np.unique(literals, return_inverse=True)
        return indicators(self._literals.entries[i] for i in distinct.tolist())[which]


def _by_pair(test: Callable[[int, int], bool], pairs: Codes) -> Flags:
    distinct, which = distinct_rows(pairs)
    return np.array([test(*x) for x in distinct.tolist()], np.bool_)[which]


def _synergy_of_means(
    rows: Floats,
    moments: Floats,
    which: Codes,
    x: Floats,
    y: Floats,
    direction: Codes,
    factor: Floats,
) -> Flags:
    """Whether the two literals together shift the effect far beyond the sum of their parts.

    Bins hide this: the top bin is full long before the values stop rising. So this regresses
    the unbinned values on both attributes' categories and on the antecedent.
    """
    sums, squares, count = moments[..., 0], moments[..., 1].sum((1, 2)), rows.sum((1, 2)).clip(1)
    within = np.sqrt((squares - (sums**2 / rows.clip(1)).sum((1, 2))).clip(0) / count)[which]
    overall = np.sqrt((squares / count - (sums.sum((1, 2)) / count) ** 2).clip(0))[which]
    shift, information = joint_shift(rows, sums, which, x, y)
    least = direction * shift - _Z * within / np.sqrt(information / factor)
    return np.asarray(least >= np.maximum(within, overall / 2))


def _synergy_of_odds(cube: Floats, x: Floats, y: Floats, z: Floats) -> tuple[Flags, Floats]:
    """Whether two literals together beat the product of what each does alone, and that product.

    A fit to all rows bends towards a synergy and so hides it. This one leaves the rule's rows out.
    """
    both, first, second, neither = (
        np.array([count_in(cube, i, j, z), count_in(cube, i, j, 1 - z)]) + 0.5
        for i, j in ((x, y), (x, 1 - y), (1 - x, y), (1 - x, 1 - y))
    )
    apart = first * second / neither
    expected = apart[0] / apart.sum(axis=0)
    error = np.sqrt((1 / both + 1 / first + 1 / second + 1 / neither).sum(axis=0))
    cautious = np.exp(np.log(apart[0] / apart[1]) + _Z * error)
    return both[0] / both.sum(axis=0) - cautious / (1 + cautious) >= least_gain(expected), expected
