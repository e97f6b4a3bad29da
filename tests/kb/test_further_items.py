"""The short cuts for one more item, against doing everything again."""

from itertools import combinations

import numpy as np
import pytest

import fourfold
from fourfold.grammar.formulas import Influence, Item
from fourfold.kb.knowledge.filtering.filter import label_rules
from fourfold.kb.knowledge.filtering.further_items import relabel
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
