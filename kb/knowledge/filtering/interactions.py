"""Rules on three attributes that say no more than the known links between each two of them."""

from functools import cache, partial
from itertools import combinations
from math import log, prod

import numpy as np

from fourfold.grammar.attributes import Scale
from fourfold.grammar.formulas import Item
from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.knowledge.filtering.network import (
    AttributeNode,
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
from fourfold.runtime.arrays import Codes, Flags, Floats, distinct_rows, grouped

_Z = 1.645
"""One-sided, at ``ALPHA``."""
_Z_TWO_SIDED = 1.96
_SLIGHT = 0.1
"""A rank correlation below this is no trend, however many rows make it significant."""
_MAX_CELLS = 100_000


class InteractionJudge:
    """Judges cores of three literals. The last is a succedent, and the first an antecedent."""

    def __init__(self, network: Network, literals: Literals, negative: bool) -> None:
        self._network, self._table = network, network.table
        self._literals, self._negative = literals, negative
        self._paths = cache(network.paths)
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
        entries, reasons = self._literals.entries, list[tuple[Item, ...]]()
        reason, expected = np.full(len(cores), -1), np.zeros(len(cores))
        synergy, numbers = np.zeros(len(cores), np.bool_), dict[AttributeNode, int]()
        nodes = [node_of(x) for x in entries]
        keys = np.array([numbers.setdefault(node, len(numbers)) for node in nodes], np.int64)
        for rows in grouped(distinct_rows(keys[cores])[1]):
            items = self._links([nodes[i] for i in cores[rows[0]]])
            if not items or prod(entries[i].attribute.size for i in cores[rows[0]]) > _MAX_CELLS:
                continue
            parts = ([0, 1], [0, 2]) if two_effects else ([0, 2], [1, 2])
            for part in parts:
                pairs, position = distinct_rows(cores[rows][:, part])
                rows = rows[
                    ~np.array([self._surprises(*x) for x in pairs.tolist()], np.bool_)[position]
                ]
            if len(rows):
                explained, expected[rows], synergy[rows] = self._fit_two_way_model(
                    cores[rows], two_effects
                )
                reason[rows[explained]] = len(reasons)
                reasons.append(items)
        return reasons, reason, expected, synergy

    def _links(self, nodes: list[AttributeNode]) -> tuple[Item, ...]:
        """The items that link two of the pairs, if the third is linked too or shows no trend."""
        pairs = list(combinations(nodes, 2))
        paths: list[Path] = [self._paths(x).get(y, [()])[0] for x, y in pairs]
        unlinked = [pair for pair, path in zip(pairs, paths, strict=True) if not path]
        if len(unlinked) > 1 or any(self._has_trend(*pair) for pair in unlinked):
            return ()
        return tuple(dict.fromkeys(link.item for path in paths for link in path))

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
        paths = self._paths(start).get(end, [])
        return any(len(path) == 1 and path[0].sign == sign for path in paths)

    def _is_unexpected_pair(self, cause: int, effect: int) -> bool:
        """Whether two literals make a strong rule by themselves that no item foresees."""
        x, y = self._literals.entries[cause], self._literals.entries[effect]
        path = self._paths(node_of(x)).get(node_of(y), [()])[0]
        if len(path) > 1 or self._pushes(cause, effect):
            return False
        counts = self._network.two_way(x.attribute.name, False, y.attribute.name, False)
        inside, having = indicators([x])[0], indicators([y], self._negative)[0]
        (a, b), (c, d) = np.array([inside, 1 - inside]) @ counts @ np.array([having, 1 - having]).T
        usual = (a + c) / max(1, counts.sum())
        gains = a / max(1, a + b) - usual >= least_gain(usual)
        worth = np.rint(np.array([a, b, c, d]) / self._discount(x.attribute.name, y.attribute.name))
        return bool(gains and log_fisher_greater(*worth)[0] <= log(ALPHA))

    def _fit_two_way_model(self, cores: Codes, two_effects: bool) -> tuple[Flags, Floats, Flags]:
        """Whether the two-way margins account for each core, their confidence, and any synergy."""
        columns = [[self._literals.entries[i] for i in column] for column in cores.T.tolist()]
        attributes = [column[0].attribute for column in columns]
        shape = tuple(attribute.size + 1 for attribute in attributes)
        cells = np.ravel_multi_index(
            tuple(self._table.codes[x.name] + 1 for x in attributes), shape
        )
        cube = self._table.count(cells, prod(shape)).reshape(shape)[1:, 1:, 1:].astype(np.float64)
        x, y, z = map(indicators, columns)
        covered = np.maximum(
            1, _count_in_cube(cube, x, np.ones_like(y) if two_effects else y, np.ones_like(z))
        )
        observed, fitted = (
            _count_in_cube(counts, x, y, z) / covered for counts in (cube, _two_way_fit(cube))
        )
        if self._negative:
            observed, fitted, z = 1 - observed, 1 - fitted, 1 - z
        names = [x.name for x in attributes]
        factor = min(self._discount(name, names[2]) for name in names[:2])
        error = np.sqrt(factor * np.clip(fitted * (1 - fitted), 0, None) / covered)
        beyond = observed - fitted >= np.maximum(least_gain(fitted), _Z * error)
        if two_effects:
            return ~beyond, fitted, np.zeros_like(beyond)
        synergy, apart = _synergy_of_odds(cube / factor, x, y, z)
        if attributes[2].scale is Scale.BINNED:
            direction = self._literals.direction[cores[:, 2]] * (-1 if self._negative else 1)
            synergy = self._synergy_of_means(cells, shape, names[2], x, y, direction, factor)
        # A synergy is of two known causes. Elsewhere, curved relations would pass for one.
        synergy &= [self._pushes(i, k) and self._pushes(j, k) for i, j, k in cores.tolist()]
        return ~beyond & ~synergy, np.where(synergy, np.minimum(apart, fitted), fitted), synergy

    def _synergy_of_means(
        self,
        cells: Codes,
        shape: tuple[int, ...],
        effect: str,
        x: Floats,
        y: Floats,
        direction: Codes,
        factor: float,
    ) -> Flags:
        """Whether the two literals together shift the effect far beyond the sum of their parts.

        Bins hide this: the top bin is full long before the values stop rising. So this regresses
        the unbinned values on both attributes' categories and on the antecedent.
        """
        numbers = self._table.numbers[effect]
        numbers = np.nan_to_num(numbers - np.nanmean(numbers))
        weights = 1.0 if self._table.weights is None else self._table.weights
        n, total, squares = (
            np.bincount(cells, weights * numbers**power, prod(shape))
            .reshape(shape)[1:, 1:, 1:]
            .sum(axis=2)
            .ravel()
            for power in range(3)
        )
        rows, means = max(1, n.sum()), total / np.maximum(1, n)
        within = np.sqrt(max(0, squares.sum() - total @ means) / rows)
        overall = np.sqrt(max(0, squares.sum() / rows - (total.sum() / rows) ** 2))
        design = np.hstack(
            [
                np.repeat(np.eye(x.shape[1]), y.shape[1], 0),
                np.tile(np.eye(y.shape[1]), (x.shape[1], 1)),
            ]
        )
        region = (x[:, :, None] * y[:, None, :]).reshape(len(x), -1)
        weighted = design.T * n
        unexplained = region - region @ weighted.T @ np.linalg.pinv(weighted @ design) @ design.T
        information = np.maximum(1e-9, unexplained**2 @ n)
        shift = direction * (unexplained @ total) / information
        strong = max(within, overall / 2)
        return np.asarray(shift - _Z * within / np.sqrt(information / factor) >= strong)


def _count_in_cube(cube: Floats, x: Floats, y: Floats, z: Floats) -> Floats:
    planes = (x @ cube.reshape(len(cube), -1)).reshape(len(x), *cube.shape[1:])
    return np.asarray(np.einsum("rjk,rj,rk->r", planes, y, z))


def _two_way_fit(cube: Floats) -> Floats:
    """The cube with these two-way margins and no more structure: iterative proportional fitting."""
    fit = np.ones_like(cube)
    margins = [cube.sum(axis, keepdims=True) for axis in range(3)]
    for _ in range(50):
        for axis, margin in enumerate(margins):
            fit *= margin / np.maximum(1e-12, fit.sum(axis, keepdims=True))
        if np.abs(fit.sum(0) - margins[0]).sum() < 1e-3 * cube.sum():
            break
    return fit


def _synergy_of_odds(cube: Floats, x: Floats, y: Floats, z: Floats) -> tuple[Flags, Floats]:
    """Whether two literals together beat the product of what each does alone, and that product.

    A fit to all rows bends towards a synergy and so hides it. This one leaves the rule's rows out.
    """
    both, first, second, neither = (
        np.array([_count_in_cube(cube, i, j, z), _count_in_cube(cube, i, j, 1 - z)]) + 0.5
        for i, j in ((x, y), (x, 1 - y), (1 - x, y), (1 - x, 1 - y))
    )
    apart = first * second / neither
    expected = apart[0] / apart.sum(axis=0)
    error = np.sqrt((1 / both + 1 / first + 1 / second + 1 / neither).sum(axis=0))
    cautious = np.exp(np.log(apart[0] / apart[1]) + _Z * error)
    return both[0] / both.sum(axis=0) - cautious / (1 + cautious) >= least_gain(expected), expected
