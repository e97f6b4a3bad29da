from fractions import Fraction
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import fourfold
from fourfold.miners.rules import shared_passes
from tests import twins
from tests.simulated import noise


def test_noise_gives_no_rule():
    assert sum(len(fourfold.rules(noise(seed))) > 0 for seed in range(200)) <= 10


def test_columns_that_are_missing_together_give_no_rule():
    frames = (
        noise(seed).select(pl.when(pl.int_range(pl.len()) % 3 > 0).then(pl.col("x", "y")), "kind")
        for seed in range(40)
    )
    assert sum(len(fourfold.rules(frame)) > 0 for frame in frames) <= 2


@pytest.mark.parametrize("seed", range(5))
def test_a_planted_rule_comes_first(seed):
    frame = noise(seed, 2000)
    planted = (pl.col("kind") == "pump") & pl.col("flag") & (pl.int_range(pl.len()) % 10 > 0)
    frame = frame.with_columns(fault=planted | (pl.int_range(pl.len()) % 19 == 0))
    for target in ("fault", None):
        first = fourfold.rules(frame, target=target)[0]
        assert {*first["antecedent"].split(" ∧ "), first["succedent"]} == {
            "flag(true)",
            "kind(pump)",
            "fault(true)",
        }


def test_the_default_question_agrees_with_its_definition():
    rng = np.random.default_rng(4)
    a, b = rng.integers(1, 5, (2, 1500))
    c = (
        1
        + ((a == 2) | ((a > 2) & (b > 2))) * (rng.random(1500) < 0.8)
        + (rng.random(1500) < 0.15 * b)
    )
    columns = {"A": a, "B": b, "C": c}
    categories = {name: np.unique(x).tolist() for name, x in columns.items()}

    def literals(name, kind):
        return [(name, alpha, 0) for alpha in twins.coefficients(f"{kind} 1-9", categories[name])]

    def rows(*parts):
        return np.all(
            [np.ones(1500, bool), *(np.isin(columns[x], list(alpha)) for x, alpha, _ in parts)],
            axis=0,
        )

    candidates = [
        (antecedent, succedent)
        for target in columns
        for succedent in literals(target, "cuts")
        for size in (1, 2)
        for names in combinations(columns.keys() - {target}, size)
        for antecedent in product(*(literals(name, "intervals") for name in names))
    ]

    def beats(own, rival, hit, gain_over):
        a, r, k, n = (int(x.sum()) for x in (own & hit, own, gain_over & hit, gain_over))
        both = own | rival
        significant = hypergeom.sf(a - 1, both.sum(), (both & hit).sum(), r) <= 0.05 / len(
            candidates
        )
        return r and n and Fraction(a, r) - Fraction(k, n) >= Fraction(1, 10) and significant

    def kept(antecedent, succedent):
        own, hit = rows(*antecedent), rows(succedent)
        for name, alpha, _ in antecedent:
            rest = rows(*(x for x in antecedent if x[0] != name))
            flanks = [rest & (columns[name] < min(alpha)), rest & (columns[name] > max(alpha))]
            inner = min(alpha) > 1 and max(alpha) < categories[name][-1]
            if not beats(own, rest, hit, rest) or (
                inner and not all(beats(own, x, hit, x) for x in flanks)
            ):
                return False
        return hypergeom.sf((own & hit).sum() - 1, 1500, hit.sum(), own.sum()) <= 0.05 / len(
            candidates
        )

    expected = {
        (twins.text([("and", x)]), twins.text([("and", [y])])) for x, y in candidates if kept(x, y)
    }
    frame = pl.DataFrame(columns)
    assert len(expected) > 20
    assert fourfold.size(frame) == len(candidates)
    assert {(x["antecedent"], x["succedent"]) for x in fourfold.rules(frame)} == expected
    merged = frame.group_by(pl.all()).len("n")
    assert {
        (x["antecedent"], x["succedent"]) for x in fourfold.rules(merged, weight="n")
    } == expected


@pytest.mark.parametrize("rows", [1, 3])
def test_a_table_of_next_to_nothing_says_why_it_has_no_rules(rows):
    found = fourfold.rules(noise(0, rows).select("x", "y", "flag"))
    assert len(found) == 0
    assert "too little data" in found.summary()
    assert found.to_polars().columns[:4] == ["antecedent", "succedent", "condition", "a"]


@pytest.mark.parametrize("weight", [None, "n"])
def test_a_pass_that_serves_several_triples_changes_no_rule(monkeypatch, weight):
    random = np.random.default_rng(0)
    cells = random.integers(0, 3, (7, 9000)).astype(float)
    cells[5] = np.where(cells[0] + cells[3] > 2, 2, cells[5])
    cells[6] = np.where((cells[4] == 0) & (cells[2] == 1), 0, cells[6])
    cells[random.random(cells.shape) < 0.05] = np.nan
    frame = pl.DataFrame(cells.T).with_columns(n=random.integers(0, 3, 9000))
    expected = fourfold.rules(frame, weight=weight).to_polars()
    monkeypatch.setattr(shared_passes, "_LONG", 0)
    monkeypatch.setattr(shared_passes, "_ROWS_PER_CELL", 0.0025)
    assert len(expected) > 20
    assert fourfold.rules(frame, weight=weight).to_polars().equals(expected)
