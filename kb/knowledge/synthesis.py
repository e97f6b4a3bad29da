"""4ft-Synt: items of knowledge that would account for the rules that are still new."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from math import sqrt
from statistics import NormalDist

import numpy as np

from fourfold.grammar.formulas import Boolean, Influence, Item, sides
from fourfold.grammar.judgements import Check, Status, Suggestion, Verdict
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge import verdicts
from fourfold.kb.knowledge.filtering.filter import label
from fourfold.kb.knowledge.filtering.network import (
    Edge,
    Network,
    Node,
    Path,
    bundles,
    link_of,
    node_of,
    pole,
)
from fourfold.kb.knowledge.filtering.ranking import Ranking
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.literals import Entry
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.statistics.kendall import ranks
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Floats, distinct_rows, grouped

_SLIGHT = 0.05
"""A partial correlation below this is none, however many rows make it significant."""
_BLOCK = 4000


@dataclass(frozen=True)
class _Candidate:
    check: Check
    link: Edge
    rules: frozenset[int]
    """The open rules that it sets aside by itself."""

    @property
    def strength(self) -> float:
        return abs(self.check.tau or 0)


def suggest(ranking: Ranking, checks: Sequence[Check]) -> list[Suggestion]:
    """Take, again and again, the item that explains the most groups of new two-attribute rules.

    A group counts by the share of its rules that the item explains, alone or in a chain.
    """
    new = ranking.labels.statuses == list(Status).index(Status.NEW)
    rows = np.flatnonzero(new & (ranking.rules.lengths == 2))
    rules, groups = ranking.rules.take(rows), ranking.group[rows]
    if not len(rules):
        return []
    standing = [x for x in checks if x.verdict in (Verdict.CONFIRMED, Verdict.NO_EVIDENCE)]
    network = Network(rules.table, (check.item for check in standing))
    candidates = _without_bystanders(
        list(_candidates(rules, ranking.rules, checks)), standing, rules.table
    )
    chains = _Chains(network, rules)
    # An inner interval is no trend, even where it happens to lie within a level.
    poles = [pole(x.attribute, x.mask)[0] == node_of(x) for x in rules.literals.entries]
    worth = np.array(poles)[_pairs(rules)].all(axis=1) / np.bincount(groups)[groups]
    remaining, found = set(range(len(rules))), []
    while candidates:
        explained = [(x.rules | chains.through(x.link)) & remaining for x in candidates]
        scores = [
            (round(worth[list(own)].sum(), 6), x.strength)
            for own, x in zip(explained, candidates, strict=True)
        ]
        best = scores.index(max(scores))
        if not explained[best]:
            break
        chosen = candidates.pop(best)
        network.add(chosen.link)
        remaining -= explained[best]
        touched = len(set(groups[list(explained[best])].tolist()))
        found.append(Suggestion(chosen.check, len(explained[best]), touched))
        candidates = [x for x in candidates if x.rules & remaining]
    return found


def _pairs(rules: RuleSet) -> Codes:
    return np.column_stack([rules.cedents[0][:, 0], rules.cedents[1][:, 0]])


def _candidates(rules: RuleSet, mined: RuleSet, checks: Sequence[Check]) -> Iterator[_Candidate]:
    """The items on each two attributes of a new rule that the data confirms, after correction."""
    table, entries, pairs = rules.table, rules.literals.entries, _pairs(rules)
    counter, positions = RuleCounter(table), table.schema.positions
    links = filter(None, (link_of(check.item, table.schema) for check in checks))
    taken = {frozenset(link[:2]) for link in links}
    # The correction counts all that could have come up, since the data chose these.
    nodes = {node_of(entry) for entry in mined.literals.entries}
    level = ALPHA / max(1, len(nodes) * (len(nodes) - 1) // 2)
    by_attributes = grouped(distinct_rows(np.sort(rules.literals.attribute[pairs]))[1])
    with progress.task("Looking for knowledge to suggest", len(by_attributes)) as advance:
        for rows in by_attributes:
            both_ways = len(set(rules.literals.attribute[pairs[rows, 0]].tolist())) > 1
            for pair in pairs[rows].tolist():
                ends = [entries[i] for i in pair]
                if (key := frozenset(map(node_of, ends))) in taken:
                    continue
                taken.add(key)
                if both_ways:
                    ends.sort(key=lambda entry: positions[entry.attribute.name])
                check = _confirmed(ends[0], ends[1], counter, level)
                if check and (link := link_of(check.item, table.schema)):
                    known = label(rules.take(rows), [check], counter).known
                    yield _Candidate(check, link, frozenset(rows[known].tolist()))
            advance(1)


def _confirmed(x: Entry, y: Entry, counter: RuleCounter, level: float) -> Check | None:
    def side(entry: Entry) -> str | Boolean:
        attribute = entry.attribute
        if attribute.size == 2:
            return attribute.literal(0b10)
        return attribute.name if attribute.graded else attribute.literal(entry.coefficient)

    cause, effect = side(x), side(y)
    if isinstance(effect, str) and not isinstance(cause, str):
        cause, effect = effect, cause
    rising = verdicts.check(Item(Influence(cause, effect, 1)), counter)
    if rising.p_value is None or rising.p_value > level:
        return None
    if rising.verdict is Verdict.CONFIRMED:
        return rising
    return verdicts.check(Item(Influence(cause, effect, -1)), counter)


def _without_bystanders(
    candidates: list[_Candidate], known: Sequence[Check], table: Table
) -> list[_Candidate]:
    """Leave out A with C if both go more closely with some B, and are unrelated given B."""
    strengths: dict[Node, dict[Node, float]] = {}
    measured: dict[Node, str | Boolean] = {}
    for check in [*known, *(x.check for x in candidates)]:
        if link := link_of(check.item, table.schema):
            measured |= zip(link[:2], sides(check.item.formula), strict=True)
            for way in (link, link.reverse()):
                strengths.setdefault(way.start, {})[way.end] = abs(check.tau or 0)
    scores = lru_cache(8)(
        lambda node: _normal_scores(verdicts.values(measured[node], table), table)
    )

    def accounted_for(x: _Candidate) -> bool:
        start, end = strengths[x.link.start], strengths[x.link.end]
        between = [b for b in start if min(start[b], end.get(b, 0)) > x.strength]
        return any(
            _unrelated(scores(x.link.start), scores(x.link.end), scores(b), table) for b in between
        )

    return [x for x in candidates if not accounted_for(x)]


def _normal_scores(values: Floats, table: Table) -> Floats:
    """Ranks on a normal scale, where trends of any shape are nearly straight."""
    known = ~np.isnan(values)
    _, codes = ranks(values[known])
    counts = np.bincount(codes, None if table.weights is None else table.weights[known])
    shares = (np.cumsum(counts) - counts / 2) / counts.sum()
    grid = np.linspace(-4.5, 4.5, 181)
    scores = np.full(len(values), np.nan)
    scores[known] = np.interp(shares, list(map(NormalDist().cdf, grid)), grid)[codes]
    return scores


def _unrelated(x: Floats, y: Floats, given: Floats, table: Table) -> bool:
    """Whether the partial correlation of two columns, given a curve in a third, is slight."""
    known = ~np.isnan(x + y + given)
    if np.count_nonzero(known) < 10:
        return False
    # The triangle of a QR factorisation stands for all rows, and is built a block at a time.
    triangle = np.empty((0, 6))
    for rows in np.array_split(np.flatnonzero(known), 1 + table.length // _BLOCK):
        block = np.column_stack([np.vander(given[rows], 4), x[rows], y[rows]])
        if table.weights is not None:
            block *= np.sqrt(table.weights[rows, None])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), "r"))
    design, pair = triangle[:, :4], triangle[:, 4:]
    rest = pair - design @ np.linalg.lstsq(design, pair, rcond=1e-10)[0]
    products = rest.T @ rest
    total = np.count_nonzero(known) if table.weights is None else table.weights[known].sum()
    correlation = abs(products[0, 1]) / (sqrt(products[0, 0] * products[1, 1]) or 1)
    return bool(correlation < max(_SLIGHT, 3 / sqrt(total or 1)))


class _Chains:
    """The open rules that chains would explain if a link were added."""

    def __init__(self, network: Network, rules: RuleSet) -> None:
        self._network = network
        found = bundles(network, rules.literals, _pairs(rules), rules.claim.negative)
        self._bundles = {(bundle.start, bundle.end): bundle for bundle in found}
        self._explained = cache(self._explained_by)

    def through(self, link: Edge) -> set[int]:
        explained: set[int] = set()
        walks = (self._network.walks(node, 2) for node in (link.start, link.end))
        for before, after in product(*walks):
            if 0 < len(before) + len(after) <= 2:
                explained |= self._explained((*_reversed(before), link, *after))
        return explained

    def _explained_by(self, path: Path) -> frozenset[int]:
        if len({path[0].start.attribute, *(link.end.attribute for link in path)}) <= len(path):
            return frozenset()
        rows = []
        for way in (path, _reversed(path)):
            if bundle := self._bundles.get((way[0].start, way[-1].end)):
                rows += bundle.rows[bundle.predict(way) >= bundle.least].tolist()
        return frozenset(rows)


def _reversed(path: Path) -> Path:
    return tuple(link.reverse() for link in reversed(path))
