"""4ft-Synt: items of knowledge that would account for the rules that are still new."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import comb, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fourfold.grammar.arithmetic import derivation, readings
from fourfold.grammar.formulas import Boolean, Influence, Item, sides
from fourfold.grammar.judgements import Check, Suggestion, Verdict
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.ranks import Ranks
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge import trends, verdicts
from fourfold.kb.knowledge.adjusted import adjusted_trend
from fourfold.kb.knowledge.candidate_chains import CandidateChains
from fourfold.kb.knowledge.filtering.filter import label_by_item
from fourfold.kb.knowledge.filtering.network import (
    AttributeNode,
    Edge,
    Network,
    link_of,
    node_of,
    pole,
)
from fourfold.kb.knowledge.model import FITTED_ROWS
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Floats, distinct_rows, grouped

_SLIGHT = 0.05
"""A partial correlation below this is none, however many rows make it significant."""
_STRICT = 0.001

Side = str | Boolean

_ALL_PAIRS_UP_TO, _MOST_PAIRS = 300, 30
"""Where new rules link more pairs of attributes, so many are tried."""
_MOST_PAIRS_OF_ITEMS = 50
"""Baskets have thousands, and each test passes over all rows."""


@dataclass(frozen=True)
class Trials:
    """What the data says about items that could be suggested, kept as it is worked out.

    None of it rests on the knowledge, so one question's trials serve whatever that becomes.
    """

    confirmed: dict[tuple[Side, Side], Check | None] = field(default_factory=dict)
    """By cause and effect, the item of whichever sign holds."""
    explained: dict[Item, frozenset[int]] = field(default_factory=dict)
    """The positions of the two-attribute rules that an item sets aside by itself."""
    independent: dict[tuple[Side, Side, Side], bool] = field(default_factory=dict)
    """Whether two sides are unrelated given a third."""


@dataclass(frozen=True)
class _Candidate:
    check: Check
    link: Edge
    rules: frozenset[int]
    """The open rules that it sets aside by itself."""
    is_directed: bool

    @property
    def strength(self) -> float:
        return abs(self.check.tau or 0)


def try_items(mined: RuleSet, targets: Collection[str]) -> Trials:
    """The trials that suggestions need when nothing is known, which is most that they ever do."""
    trials = Trials()
    candidates = _candidates(mined, np.flatnonzero(mined.lengths == 2), (), targets, trials)
    _without_indirect_links(list(candidates), (), mined.table, trials)
    return trials


def suggest(
    mined: RuleSet,
    new: Codes,
    groups: Codes,
    checks: Sequence[Check],
    targets: Collection[str],
    trials: Trials,
) -> list[Suggestion]:
    """Items to add, by a greedy cover of the new two-attribute rules.

    ``new`` has the positions of the new rules, and ``groups`` the group of each. The next item is
    always the one that explains the most groups, alone or in a chain. A group counts by the share
    of its rules that the item explains. ``targets`` are taken to be effects.
    """
    pairs = mined.lengths[new] == 2
    rules, groups = mined.take(new[pairs]), groups[pairs]
    if not len(rules):
        return []
    standing = [x for x in checks if x.verdict in (Verdict.CONFIRMED, Verdict.NO_EVIDENCE)]
    network = Network(rules.table, (check.item for check in standing))
    candidates = _without_indirect_links(
        list(_candidates(mined, new[pairs], checks, targets, trials)), standing, rules.table, trials
    )
    known = [x.item for x in standing]
    chains = CandidateChains(network, rules, (x.link for x in candidates))
    # An inner interval is no trend, even where it happens to lie within a level.
    poles = [pole(x.attribute, x.mask)[0] == node_of(x) for x in rules.literals.entries]
    worth = np.array(poles)[_pairs(rules)].all(axis=1) / np.bincount(groups)[groups]
    remaining, found = set(range(len(rules))), []
    while candidates:
        explained = [(x.rules | chains.explained[x.link]) & remaining for x in candidates]
        scores = [
            (round(worth[list(own)].sum(), 6), x.strength)
            for own, x in zip(explained, candidates, strict=True)
        ]
        best = scores.index(max(scores))
        if not explained[best]:
            break
        chosen = candidates.pop(best)
        if not (check := _beyond_known_causes(chosen.check, known, rules.table)):
            continue
        chains.accept(chosen.link)
        known.append(check.item)
        remaining -= explained[best]
        touched = len(set(groups[list(explained[best])].tolist()))
        found.append(Suggestion(check, len(explained[best]), touched, chosen.is_directed))
        candidates = [x for x in candidates if x.rules & remaining]
    return found


def _beyond_known_causes(check: Check, known: Sequence[Item], table: Table) -> Check | None:
    """An item's check with what is left of its trend, or None if other causes account for it."""
    item = check.item.formula
    assert isinstance(item, Influence)
    if not (left := adjusted_trend(item, known, table)):
        return check
    stands = left.keeps(check.tau or 0) or (left.tau * item.sign > 0 and left.p_value <= _STRICT)
    return replace(check, adjusted_tau=left.tau, allowing_for=left.allowing_for) if stands else None


def _pairs(rules: RuleSet) -> Codes:
    return np.column_stack([rules.cedents[0][:, 0], rules.cedents[1][:, 0]])


def _candidates(
    mined: RuleSet, new: Codes, checks: Sequence[Check], targets: Collection[str], trials: Trials
) -> Iterator[_Candidate]:
    """The items on each two attributes of a new rule that the data confirms, after correction."""
    if not len(new):
        return
    table, entries, pairs = mined.table, mined.literals.entries, _pairs(mined)[new]
    counter = RuleCounter(table)
    short = np.flatnonzero(mined.lengths == 2)
    about = np.sort(mined.literals.attribute[_pairs(mined)[short]])
    links = filter(None, (link_of(check.item, table.schema) for check in checks))
    taken = {frozenset(link[:2]) for link in links}
    # The correction counts all that could have come up, since the data chose these.
    nodes = list(map(node_of, entries))
    level = ALPHA / max(1, comb(len(set(nodes)), 2))
    attributes = mined.literals.attribute[pairs]

    def explained(check: Check, row: int) -> frozenset[int]:
        if check.item not in trials.explained:
            alike = short[(about == np.sort(attributes[row])).all(axis=1)]
            known = label_by_item(mined.take(alike), check, counter).known
            trials.explained[check.item] = frozenset(alike[known].tolist())
        return trials.explained[check.item]

    by_attributes = grouped(distinct_rows(np.sort(attributes))[1])
    open_pairs = [x for x in by_attributes if frozenset(nodes[i] for i in pairs[x[0]]) not in taken]
    if most := _most_pairs(table, len(open_pairs)):
        open_pairs.sort(key=lambda rows: mined.log_p[new[rows]].min())
        order = _tree_first(attributes[[rows[0] for rows in open_pairs]])
        by_attributes = [open_pairs[i] for i in order[:most]]
        told = "Suggestions are about %d of the most closely linked pairs. Accept some to see more."
        progress.log.warning(told, most)
    with progress.task("Looking for knowledge to suggest", len(by_attributes)) as advance:
        for rows in by_attributes:
            for pair in pairs[rows].tolist():
                if (key := frozenset([nodes[i] for i in pair])) in taken:
                    continue
                taken.add(key)
                cause, effect, is_directed = cause_and_effect(
                    entries[pair[0]], entries[pair[1]], targets
                )
                if (both := (cause, effect)) not in trials.confirmed:
                    trials.confirmed[both] = _confirmed(*both, counter, level)
                check = trials.confirmed[both]
                if check and (link := link_of(check.item, table.schema)):
                    own = explained(check, rows[0])
                    yield _Candidate(
                        check,
                        link,
                        frozenset(i for i in rows.tolist() if new[i] in own),
                        is_directed,
                    )
            advance(1)


def _most_pairs(table: Table, linked: int) -> int | None:
    """How many of the pairs of attributes that new rules link are tried, unless all are."""
    if isinstance(table, BasketTable):
        return _MOST_PAIRS_OF_ITEMS if linked > _MOST_PAIRS_OF_ITEMS else None
    return _MOST_PAIRS if linked > _ALL_PAIRS_UP_TO else None


def leaves_pairs_untried(rules: RuleSet) -> bool:
    """Whether some new rules link more pairs of attributes than ``suggest`` tries."""
    pairs = np.sort(rules.literals.attribute[_pairs(rules)[rules.lengths == 2]])
    return bool(_most_pairs(rules.table, len(distinct_rows(pairs)[0])))


def _tree_first(pairs: Codes) -> list[int]:
    """Some pairs, which come strongest first, led by those of Kruskal's spanning forest."""
    trees, joins = np.arange(pairs.max() + 1), []
    for x, y in pairs.tolist():
        joins.append(trees[x] != trees[y])
        if joins[-1]:
            trees[trees == trees[x]] = trees[y]
    return sorted(range(len(pairs)), key=lambda i: not joins[i])


def _place(entry: LiteralEntry, targets: Collection[str]) -> tuple[int, str]:
    """What is earlier in time is a cause, and a target is an effect. Others go by name."""
    attribute = entry.attribute
    expression = derivation(attribute.formula)
    is_earlier = attribute.is_time or (
        expression and all(x.is_lagged for x in readings(expression))
    )
    return 1 if attribute.name in targets else -1 if is_earlier else 0, attribute.name.casefold()


def cause_and_effect(
    one: LiteralEntry, other: LiteralEntry, targets: Collection[str]
) -> tuple[Side, Side, bool]:
    """The sides of an item on two literals, and whether there is a reason for their order.

    The language has no trend of an attribute with a formula, so that needs a turn or a level.
    """

    def side(entry: LiteralEntry) -> Side:
        attribute = entry.attribute
        if attribute.size == 2:
            return attribute.literal(0b10)
        return attribute.name if attribute.graded else attribute.literal(entry.coefficient)

    x, y = sorted((one, other), key=lambda entry: _place(entry, targets))
    cause, effect, is_directed = side(x), side(y), _place(x, targets)[0] < _place(y, targets)[0]
    if isinstance(cause, str) or not isinstance(effect, str):
        return cause, effect, is_directed
    if is_directed:
        return cause, y.attribute.literal(y.attribute.level("high")), True
    return effect, cause, False


def _confirmed(cause: Side, effect: Side, counter: RuleCounter, level: float) -> Check | None:
    rising = verdicts.check(Item(Influence(cause, effect, 1)), counter)
    if rising.p_value is None or rising.p_value > level:
        return None
    if rising.verdict is Verdict.CONFIRMED:
        return rising
    return verdicts.check(Item(Influence(cause, effect, -1)), counter)


def _without_indirect_links(
    candidates: list[_Candidate], known: Sequence[Check], table: Table, trials: Trials
) -> list[_Candidate]:
    """Leave out A with C if both go more closely with some B, and are unrelated given B."""
    strengths: dict[AttributeNode, dict[AttributeNode, float]] = {}
    measured: dict[AttributeNode, Side] = {}
    for check in [*known, *(x.check for x in candidates)]:
        if link := link_of(check.item, table.schema):
            measured |= zip(link[:2], sides(check.item.formula), strict=True)
            for way in (link, link.reverse()):
                strengths.setdefault(way.start, {})[way.end] = abs(check.tau or 0)
    scores = lru_cache(16)(
        lambda side: _normal_scores(trends.ranks(side, table, exact=False), table)
    )

    def independent(*nodes: AttributeNode) -> bool:
        x, y, given = key = measured[nodes[0]], measured[nodes[1]], measured[nodes[2]]
        if key not in trials.independent:
            trials.independent[key] = _is_conditionally_independent(
                scores(x), scores(y), scores(given), table
            )
        return trials.independent[key]

    def accounted_for(x: _Candidate) -> bool:
        start, end = strengths[x.link.start], strengths[x.link.end]
        between = (b for b in start if min(start[b], end.get(b, 0)) > x.strength)
        return any(independent(x.link.start, x.link.end, b) for b in between)

    return [x for x in candidates if not accounted_for(x)]


class _Scores(NamedTuple):
    """Ranks on a normal scale, where trends of any shape are nearly straight."""

    by_rank: Floats
    codes: Codes


def _normal_scores(ranks: Ranks, table: Table) -> _Scores:
    counts = ranks.counts(table.weights)
    shares = (np.cumsum(counts) - counts / 2) / counts.sum()
    grid = np.linspace(-4.5, 4.5, 181)
    return _Scores(np.interp(shares, list(map(NormalDist().cdf, grid)), grid), ranks.codes)


def _is_conditionally_independent(x: _Scores, y: _Scores, given: _Scores, table: Table) -> bool:
    """Whether the partial correlation of two columns, given a curve in a third, is slight."""
    rows = np.flatnonzero((x.codes | y.codes | given.codes) >= 0)
    if len(rows) < 10:
        return False
    rows = rows[evenly(len(rows), FITTED_ROWS)]
    u, v, z = (own.by_rank[own.codes[rows]] for own in (x, y, given))
    columns = np.array([np.ones(len(z)), z, z * z, z * z * z, u, v])
    gram = (columns if table.weights is None else columns * table.weights[rows]) @ columns.T
    fitted = gram[4:, :4] @ np.linalg.lstsq(gram[:4, :4], gram[:4, 4:], rcond=1e-12)[0]
    products = gram[4:, 4:] - fitted
    if (products.diagonal() <= 1e-9 * gram.diagonal()[4:]).any():
        return True  # The third column decides one of the two.
    correlation = abs(products[0, 1]) / sqrt(products[0, 0] * products[1, 1])
    return bool(correlation < max(_SLIGHT, 3 / sqrt(gram[0, 0] or 1)))
