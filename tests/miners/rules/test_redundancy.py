from itertools import permutations

import polars as pl
import pytest
from scipy.stats import fisher_exact

import fourfold
from fourfold.grammar.deduction import follows
from fourfold.grammar.formulas import literals
from fourfold.grammar.parser import parse_item, parse_quantifier
from fourfold.grammar.schema import Schema
from tests.simulated import graded, noise


def question(quantifier, antecedent, succedent, join="and"):
    return {
        "quantifier": quantifier,
        "antecedent": {"length": [1, len(antecedent)], "attributes": antecedent},
        "succedent": {"join": join, "length": [1, len(succedent)], "attributes": succedent},
    }


def test_redundant_means_no_stronger_than_a_shorter_true_rule():
    offers = {"A": "cuts 1-2", "C": "subsets 1", "Noise": "subsets 1"}
    found = fourfold.rules(
        graded(rows=600), question("confidence >= 0.3 and base >= 5", offers, {"B": "cuts 1-2"})
    )
    by_rule = {(frozenset(x["antecedent"].split(" ∧ ")), x["succedent"]): x for x in found}
    for (parts, succedent), x in by_rule.items():
        shorter = filter(None, (by_rule.get((parts - {part}, succedent)) for part in parts))
        tables = ([[x["a"], x["b"]], [y["a"] - x["a"], y["b"] - x["b"]]] for y in shorter)
        assert x["redundant"] == any(
            fisher_exact(t, alternative="greater").pvalue > 0.05 for t in tables
        )
        assert x["p_value"] == pytest.approx(
            fisher_exact([[x["a"], x["b"]], [x["c"], x["d"]]], alternative="greater").pvalue
        )
    padded = [x for x in found if "Noise" in x["antecedent"] and "∧" in x["antecedent"]]
    assert padded
    assert all(x["redundant"] and not x["leads"] for x in padded)


@pytest.mark.parametrize("quantifier", ["confidence >= 0.7", "base >= 130", "above_average >= 0.6"])
def test_prime_means_not_deducible_from_a_simpler_true_rule(quantifier):
    asked = question(
        quantifier, {"A": "left cuts 1-3"}, {"B": "intervals 1-3", "C": "left cuts 1-2"}, "or"
    )
    found = list(fourfold.rules(graded(rows=300), asked))
    rules = [parse_item(f"{x['antecedent']} => {x['succedent']}").formula for x in found]

    def parts(rule):
        sides = enumerate((rule.antecedent, rule.succedent))
        return {
            (i, x.attribute, label)
            for i, side in sides
            for x in literals(side)
            for label in x.coefficient
        }

    claim = parse_quantifier(quantifier)
    deduced = {
        y
        for x, y in permutations(rules, 2)
        if parts(x) < parts(y) and follows(x, y, claim, Schema([]))
    }
    assert len(rules) > 10
    assert [x["prime"] for x in found] == [rule not in deduced for rule in rules]


def test_a_contrast_finds_the_rule_that_differs():
    frame = noise(1, 3000)
    broken = (pl.col("kind") == "pump") & pl.col("flag") | (pl.int_range(pl.len()) % 7 == 0)
    frame = frame.with_columns(fault=broken)
    first = fourfold.rules(frame, contrast="flag", target="fault").filter(succedent="fault(true)")[
        0
    ]
    assert (first["antecedent"], first["first"], first["second"]) == (
        "kind(pump)",
        "flag(true)",
        "flag(false)",
    )
    pumps = frame.filter(kind="pump")
    table = [[len(pumps.filter(flag=x, fault=y)) for y in (True, False)] for x in (True, False)]
    assert [[first["a"], first["b"]], [first["a2"], first["b2"]]] == table
    assert first["p_value"] == pytest.approx(fisher_exact(table).pvalue)
    named = fourfold.rules(frame, contrast=["flag(true)", "flag(false)"], target="fault")
    assert first in [{**x, "group": first["group"]} for x in named]


def test_rules_that_are_alike_in_both_groups_are_no_contrast():
    frames = (noise(seed, 600).with_columns(z=pl.col("x") * 2 + pl.col("y")) for seed in range(60))
    found = [
        fourfold.rules(x, contrast="kind", quantifier="confidence >= 0.6 and base >= 10", threads=1)
        for x in frames
    ]
    assert sum(len(x) > 0 for x in found) <= 3
