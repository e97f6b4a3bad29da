"""The short cuts for one more item, against doing everything again."""

from itertools import combinations

import numpy as np
import pytest

import fourfold
from fourfold.grammar.formulas import Influence, Item
from fourfold.kb.knowledge.candidate_chains import CandidateChains
from fourfold.kb.knowledge.filtering.filter import label_rules
from fourfold.kb.knowledge.filtering.further_items import relabel
from fourfold.kb.knowledge.filtering.network import Network, bundle_by_nodes, link_of
from fourfold.kb.knowledge.verdicts import check, with_further_item
from tests.nulls import frame

NAMES = [f"x{i}" for i in range(6)]


@pytest.fixture(scope="module")
def result():
    """Each column follows the one before it."""
    return fourfold.rules(frame(np.random.default_rng(0).normal(size=(800, 6)).cumsum(1)))._result


def links(seed):
    pairs = np.random.default_rng(seed).permutation(list(combinations(NAMES, 2))).tolist()
    return [Item(Influence(x, y, 1)) for x, y in pairs]


@pytest.mark.parametrize("seed", range(3))
def test_only_rules_within_reach_of_an_item_change(result, seed):
    site, items = result.site, links(seed)[:4]
    before, after = (
        [check(x, site.counter, known=own) for x in own] for own in (items[:-1], items)
    )
    assert with_further_item(before, items, site.counter, site.missing) == after
    rules = result.mined.take(~label_rules(result.mined, before).known)
    rows, labels = relabel(rules, before, after, site.counter)
    assert np.array_equal(rows[labels.known], np.flatnonzero(label_rules(rules, after).known))
    assert labels.known.any()


@pytest.mark.parametrize("seed", range(3))
def test_candidates_keep_track_of_the_chains_through_them(result, seed):
    rules = result.mined.take(result.mined.lengths == 2)
    edges = [link_of(x, rules.table.schema) for x in links(seed)]
    network = Network(rules.table, [x.item for x in edges[:2]])
    chains = CandidateChains(network, rules, edges[2:])
    for edge in edges[2:5]:
        chains.accept(edge)
    pairs, expected = np.hstack(rules.cedents)[:, [0, 2]], {x: set() for x in edges[5:]}
    for edge, own in expected.items():
        grown = Network(rules.table, [x.item for x in (*edges[:5], edge)])
        for bundle in bundle_by_nodes(grown, rules.literals, pairs, False):
            for path in grown.walks(bundle.start, 3):
                if (
                    len(path) > 1
                    and path[-1].end == bundle.end
                    and edge.item in [x.item for x in path]
                ):
                    own.update(bundle.rows[bundle.predict([path])[0] >= bundle.least].tolist())
    assert chains.explained == expected
    assert any(expected.values())
