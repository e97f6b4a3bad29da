"""Marks that shorten a list of rules: redundant, prime, and groups of rules that are alike."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from fourfold.grammar.deduction import follows
from fourfold.grammar.formulas import Literal, Or, Rule
from fourfold.grammar.quantifiers import Quantifier
from fourfold.grammar.schema import Schema
from fourfold.miners.rules.drift import DriftTest, Families, Links
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Bits, Codes, Flags, Floats, grouped
from fourfold.runtime.sizes import blocks


def _zobrist_keys(count: int) -> Bits:
    """Zobrist keys: random 64-bit numbers, and 0 for -1. A set's hash is the sum of its keys."""
    tags = np.random.default_rng(0).integers(2**64, size=count + 1, dtype=np.uint64)
    tags[-1] = 0
    return tags


class _NeighbourIndex:
    """Finds the rules that differ from others in one literal."""

    def __init__(self, rules: RuleSet) -> None:
        # A literal may reach a conjunction through several partial cedents, and is the same.
        sides: dict[int, int] = {}
        for side, cedents in enumerate(rules.cedents):
            sides |= dict.fromkeys(np.unique(rules.literals.partial[cedents]).tolist(), side)
        names: dict[object, int] = {}
        numbers = [
            names.setdefault(
                (
                    sides.get(x.partial),
                    x.attribute.name,
                    x.coefficient,
                    x.negated,
                    x.partial if x.disjunctive else -1,
                ),
                len(names),
            )
            for x in rules.literals.entries
        ]
        self._tags = _zobrist_keys(len(names))[[*numbers, -1]]
        self._keys = self._tags[np.hstack(rules.cedents)].sum(axis=1, dtype=np.uint64)
        self._order = np.argsort(self._keys)
        self._sorted = self._keys[self._order]

    def replacing(self, rows: Codes, old: Codes | int, new: int) -> tuple[Codes, Codes]:
        """The rows whose rule is also in the set with ``new`` for ``old``, and where it is."""
        keys = self._keys[rows] - self._tags[old] + self._tags[new]
        order, places = np.argsort(keys), np.empty(len(keys), np.int64)
        places[order] = np.searchsorted(self._sorted, keys[order])  # Far faster in order.
        places %= max(1, len(self._sorted))
        there = self._sorted[places] == keys
        return rows[there], self._order[places[there]]


def _literal_places(rules: RuleSet) -> Iterator[tuple[int, Codes, Codes, Flags]]:
    """For each place in a rule: its side, the rules that fill it, and their literals there.

    Last comes whether each of those stands in a disjunction with another.
    """
    literals = rules.literals
    for side, cedents in enumerate(rules.cedents):
        for some, place in product(blocks(*rules.counts.shape), range(cedents.shape[1])):
            rows = some.start + np.flatnonzero(cedents[some, place] >= 0)
            own, partials = cedents[rows, place], literals.partial[cedents[rows]]
            shared = np.count_nonzero(partials == partials[:, place, None], axis=1) > 1
            yield side, rows, own, literals.disjunctive[own] & shared


def shorter_rules(rules: RuleSet) -> Codes:
    """For each rule, a rule with one literal fewer that it does not significantly beat, or -1."""
    index, shorter = _NeighbourIndex(rules), np.full(len(rules), -1)
    counts = oriented(rules.counts, rules.claim.negative)
    for side, rows, literals, widens in _literal_places(rules):
        found, parents = index.replacing(rows, literals, -1)
        widens = widens[np.searchsorted(rows, found)]
        own, other = counts[found], counts[parents]
        a, b, c, d = own.T
        gap = np.abs(own - other).T
        if side != 1:  # The rows that the literal keeps or adds, against the shorter rule's others.
            kept, added = (a, b, gap[0], gap[1]), (gap[0], gap[1], other[:, 0], other[:, 1])
            log_p = log_fisher_greater(*np.where(widens, added, kept))
        else:  # Does the antecedent go with the literal, where that makes a difference?
            kept, added = (a, gap[0], c, gap[2]), (gap[0], b, gap[2], d)
            log_p = log_fisher_greater(*np.where(widens != rules.claim.negative, added, kept))
        if rules.quantifier and len(found) and rules.table.orders:
            log_p = _with_drift(rules, found, parents, side, widens, log_p)
        weak = log_p > Family().log_level
        found, parents = found[weak], parents[weak]
        better = (shorter[found] < 0) | (rules.log_p[parents] < rules.log_p[shorter[found]])
        shorter[found[better]] = parents[better]
    return shorter


def _with_drift(
    rules: RuleSet, found: Codes, parents: Codes, side: int, widens: Flags, log_p: Floats
) -> Floats:
    """The log p-values of literals, allowing for autocorrelation. Default rules need none.

    A conjunct of an antecedent is tested within the shorter rule's antecedent. Any other literal's
    p-value is raised to at least that of its whole rule.
    """
    log_p = log_p.clip(rules.log_p[found])
    if side == 0 and len(rows := np.flatnonzero(~widens)):
        own, shorter = rules.take(found[rows]), rules.take(parents[rows])
        links = Links.of(*own.cedents, given=shorter.cedents[0])
        test, links = DriftTest.of_literals(rules.table, rules.literals, links)
        counts = np.hstack([own.counts[:, :2], np.abs(shorter.counts - own.counts)[:, :2]])
        log_p[rows] = test.log_p(links, counts, -1 if rules.claim.negative else 1, Families())[0]
    return log_p


def prime(rules: RuleSet) -> Flags:
    """Whether each rule is prime: not deducible from itself less some literals or categories.

    Only a cedent that grows can be deduced, and only if the quantifier survives that growth.
    """
    is_prime = np.ones(len(rules), np.bool_)
    grows = [_survives_growth(side, rules.claim) for side in range(3)]
    if not any(grows):
        return is_prime
    index, entries = _NeighbourIndex(rules), rules.literals.entries
    peers = defaultdict(list)
    for i in np.unique(np.hstack(rules.cedents)).tolist():
        if i >= 0 and not entries[i].negated:
            peers[entries[i].partial, entries[i].attribute.name].append(i)
    for side, rows, literals, widens in _literal_places(rules):
        if not grows[side]:
            continue
        is_prime[index.replacing(rows[widens], literals[widens], -1)[0]] = False
        for places in grouped(literals):
            i, having = int(literals[places[0]]), rows[places]
            for j in (
                () if entries[i].negated else peers[entries[i].partial, entries[i].attribute.name]
            ):
                if i != j and not entries[j].mask & ~entries[i].mask:
                    is_prime[index.replacing(having, i, j)[0]] = False
    return is_prime


def _survives_growth(side: int, quantifier: Quantifier) -> bool:
    x, y, z, more = (Literal(name, ("1",)) for name in "xyzw")
    grown = [Or((part, more)) if i == side else part for i, part in enumerate((x, y, z))]
    return follows(Rule(x, y, z), Rule(grown[0], grown[1], grown[2]), quantifier, Schema([]))


def group_keys(rules: RuleSet, shorter: Codes) -> Bits:
    """Each rule's group key: alike for the same attributes and, in pairs, the same direction.

    A redundant rule takes the key of the rule that it adds nothing to.
    """
    literals, ids = rules.literals, np.hstack(rules.cedents)
    keys = _zobrist_keys(len(literals.schema))[literals.attribute[ids]].sum(axis=1, dtype=np.uint64)
    direction = (
        literals.direction[rules.cedents[0][:, 0]] * literals.direction[rules.cedents[1][:, 0]]
    )
    keys += np.where(rules.lengths == 2, direction + 1, 0).astype(np.uint64)
    root = np.where(shorter < 0, np.arange(len(rules)), shorter)
    for _ in range(ids.shape[1]):
        root = root[root]
    return np.asarray(keys[root])
