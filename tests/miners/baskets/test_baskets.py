"""The miner of baskets, against counting with sets and against 4ft-Miner."""

import re
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.stats import fisher_exact

import fourfold
from fourfold.grammar.errors import FourfoldError
from fourfold.miners.baskets import itemsets


def simulated(seed, count=400, items=9, planted=True):
    """Independent items of falling frequency. If planted, i0 and i1 together bring i8."""
    random = np.random.default_rng(seed)
    held = random.random((count, items)) < 0.5 / np.sqrt(np.arange(1, items + 1))
    if planted:
        held[:, 8] |= held[:, 0] & held[:, 1] & (random.random(count) < 0.9)
    return [{f"i{i}" for i in np.flatnonzero(x)} for x in held]


def frame(baskets):
    return pl.DataFrame({"items": list(map(sorted, baskets))})


def mined(baskets, question=None, **keys):
    found = fourfold.rules(frame(baskets), question, baskets=True, **keys)
    return {
        (frozenset(re.findall(r"i\d+", x["antecedent"])), x["succedent"][:-5]): tuple(
            x[y] for y in "abcd"
        )
        for x in found
    }


def four_fold(baskets, antecedent, succedent):
    pairs = [(antecedent <= x, succedent in x) for x in baskets]
    return tuple(pairs.count((x, y)) for x in (True, False) for y in (True, False))


def all_rules(baskets, length):
    items = sorted(set().union(*baskets))
    sides = (frozenset(x) for size in range(length) for x in combinations(items, size + 1))
    return {(x, y): four_fold(baskets, x, y) for x in sides for y in items if y not in x}


@pytest.mark.parametrize(("seed", "length", "base"), [(0, 1, 1), (1, 2, 5), (2, 3, 2), (3, 4, 1)])
def test_every_true_rule_is_found(seed, length, base, monkeypatch):
    monkeypatch.setattr(itemsets, "BLOCK", 50)
    baskets = simulated(seed, 150)
    true = {
        x: y
        for x, y in all_rules(baskets, length).items()
        if y[0] >= base and 10 * y[0] >= 3 * sum(y[:2])
    }
    keys = {"quantifier": f"base >= {base} and confidence >= 0.3", "length": length}
    assert mined(baskets, **keys) == true
    assert mined(baskets, target="i8", **keys) == {x: y for x, y in true.items() if x[1] == "i8"}
    best = sorted(x[0] for x in mined(baskets, best=7, measure="base", **keys).values())
    assert best == sorted(x[0] for x in true.values())[-7:]


def test_the_default_question_keeps_rules_that_each_item_improves():
    baskets = simulated(0, 1000)
    rules = all_rules(baskets, 2)

    def improves(antecedent, succedent, item):
        within = [x for x in baskets if antecedent - {item} <= x]
        a, b, c, d = four_fold(within, {item}, succedent)
        gains = a / (a + b) - (a + c) / len(within) >= 0.1
        return gains and fisher_exact([[a, b], [c, d]], "greater").pvalue <= 0.05 / len(rules)

    true = {x: y for x, y in rules.items() if y[0] and all(improves(*x, item) for item in x[0])}
    assert (frozenset(["i0", "i1"]), "i8") in true
    assert mined(baskets) == true
    assert fourfold.size(frame(baskets), baskets=True) == len(rules)


def test_nothing_stands_out_among_many_independent_items():
    assert sum(len(mined(simulated(seed, 2000, 300, planted=False))) for seed in range(3)) == 0


def test_cedents_may_ask_about_absence_and_others_may_not():
    baskets = simulated(0)
    question = {
        "antecedent": {"attributes": {"i0": "subsets 1"}},
        "target": "i8",
        "quantifier": "base >= 1",
    }
    found = fourfold.rules(frame(baskets), question, baskets=True)
    assert (
        found.filter(antecedent="i0(no)", succedent="i8(yes)")[0]["a"]
        == four_fold(baskets, {"i0"}, "i8")[2]
    )
    with pytest.raises(FourfoldError, match="never meet"):
        mined(baskets, quantifier="below_average >= 0.5")


def test_sites_of_baskets_go_to_a_report_that_names_no_rare_item(tmp_path):
    baskets = [simulated(seed, 600) for seed in (0, 1)]
    baskets[0][0].add("secret")
    sites = {x: {"table": frame(y)} for x, y in zip("ab", baskets, strict=True)}
    study = {"sites": sites, "baskets": True, "knowledge": ["i0(yes) => i8(yes)"]}
    study["questions"] = {"rules": {}, "sure": {"quantifier": "confidence >= 1", "length": 1}}
    folder = fourfold.run(study, tmp_path / "site", validate=True).parent
    assert "i0(yes) ∧ i1(yes),i8(yes)" in (folder / "b/rules.csv").read_text("utf-8")
    assert not [x for x in folder.rglob("*.*") if x.suffix != ".js" and b"secret" in x.read_bytes()]
