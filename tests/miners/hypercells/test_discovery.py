from itertools import combinations, product
from math import prod, sqrt

import numpy as np
import polars as pl
import pytest
from scipy.stats import fisher_exact

import fourfold
from fourfold.grammar.formulas import Bounds, literals
from fourfold.grammar.parser import parse_boolean
from tests.planted import boxed, boxed_patterns, finds_box, frame, noise


def counted(rows):
    return pl.DataFrame(rows, [*"abcd"[: len(rows[0]) - 1], "n"], orient="row")


def truths(table, text):
    """Each condition's truth in the rows that are complete in the cell's columns."""
    parts = list(literals(parse_boolean(text)))
    table = table.drop_nulls([x.attribute for x in parts])
    return [
        np.array(
            [
                v in x.coefficient
                if isinstance(x.coefficient, Bounds)
                else str(v).lower() in x.coefficient
                for v in table[x.attribute]
            ]
        )
        for x in parts
    ]


def statistics(flags):
    rows, shares = len(flags[0]), [x.mean() for x in flags]
    observed, expected = np.all(flags, axis=0).sum(), rows * prod(shares)
    variance = 1 - prod(shares) * (sum(1 / x for x in shares) - len(shares) + 1)
    return observed, expected, (observed - expected) / sqrt(expected * variance)


def split_p(flags, side):
    tests = []
    for size in range(1, len(flags)):
        for group in combinations(range(len(flags)), size):
            x = np.all([flags[i] for i in group], axis=0)
            y = np.all([f for i, f in enumerate(flags) if i not in group], axis=0)
            tests.append(
                fisher_exact([[sum(i & j) for j in (y, ~y)] for i in (x, ~x)], side).pvalue
            )
    return min(1, 2 * max(tests))


def dependent(seed):
    table = noise(seed, 600, gaps=True)
    return table.with_columns(
        skewed=(pl.col("skewed") + 2 * pl.col("normal").fill_null(0) + 3 * pl.col("flag")).round(2)
    )


def test_the_worked_pair_as_a_pattern_and_a_rule():
    found = fourfold.patterns(counted([(1, 1, 30), (1, 0, 10), (0, 1, 20), (0, 0, 40)]), weight="n")
    (pair,) = found.filter(pattern="a(1) ∧ b(1)")
    assert (pair["observed"], pair["expected"]) == (30, 20)
    assert (pair["residual"], pair["p_value"]) == pytest.approx((4.082, 0.0000831), rel=1e-3)
    rule = found.rules().filter(antecedent="a(1)", succedent="b(1)").row(0, named=True)
    assert (rule["support"], rule["confidence"]) == (0.3, 0.75)
    assert rule["weight_of_evidence"] == pytest.approx(1.0664, abs=5e-5)


def test_the_worked_exclusive_or():
    table = counted([(a, b, a ^ b, 25) for a, b in product((0, 1), repeat=2)])
    found = fourfold.patterns(table, weight="n").to_polars()
    assert found["order"].to_list() == [3] * 8
    assert found["expected"].to_list() == [12.5] * 8
    assert found["residual"].to_list() == pytest.approx([5] * 4 + [-5] * 4)


def test_parity_needs_order_four():
    table = counted([(*x, sum(x) % 2, 25) for x in product((0, 1), repeat=3)])
    assert not len(fourfold.patterns(table, weight="n"))
    assert fourfold.patterns(table, weight="n", order=4).to_polars()["order"].to_list() == [4] * 16


def test_the_worked_padding_is_dropped_but_passes_the_papers_test():
    table = counted([(a, b, c, 80 if a == b else 20) for a, b, c in product((0, 1), repeat=3)])
    assert fourfold.patterns(table, weight="n").to_polars()["order"].to_list() == [2] * 4
    paper = fourfold.patterns(table, weight="n", test="wong-wang")
    assert paper.filter(pattern="a(1) ∧ b(1) ∧ c(1)")[0]["residual"] == pytest.approx(6)


def test_the_papers_test_finds_what_brute_force_finds():
    random = np.random.default_rng(1)
    table = pl.DataFrame({x: random.choice(["p", "q", "r", None], 400).tolist() for x in "abcd"})
    cells = [
        " ∧ ".join(f"{x}({label})" for x, label in zip(names, labels, strict=True))
        for order in (2, 3)
        for names in combinations("abcd", order)
        for labels in product("pqr", repeat=order)
    ]
    figures = {cell: statistics(truths(table, cell)) for cell in cells}
    wanted = {cell for cell, (_, e, d) in figures.items() if e >= 5 and abs(d) > 1.6448536}
    found = fourfold.patterns(table, test="wong-wang", alpha=0.1)
    assert len(wanted) > 5
    assert {x["pattern"] for x in found} == wanted


@pytest.mark.parametrize("seed", range(2))
def test_every_figure_matches_a_count_of_the_rows(seed):
    table = dependent(seed)
    found = fourfold.patterns(table)
    sizes = found.to_polars()["residual"].abs().round(9)
    assert sizes.is_sorted(descending=True)
    assert {x["order"] for x in found} == {2, 3}
    assert any(x["pattern"] != x["tested"] for x in found)
    for x in found:
        figures, tested = statistics(truths(table, x["pattern"])), truths(table, x["tested"])
        assert (x["observed"], x["expected"], x["residual"]) == pytest.approx(figures)
        assert x["expected"] >= 5
        assert abs(x["residual"]) >= abs(statistics(tested)[2]) - 1e-9
        side = "greater" if x["residual"] > 0 else "less"
        assert x["p_value"] == pytest.approx(split_p(tested, side), rel=1e-6)


@pytest.mark.parametrize("model", ["dependency", "concentration"])
def test_weights_row_order_and_threads_change_nothing(model):
    table = dependent(0).with_columns(n=np.random.default_rng(0).integers(0, 4, 600))
    spelt_out = (
        table[np.repeat(np.arange(600), table["n"])]
        .drop("n")
        .sample(fraction=1, shuffle=True, seed=0)
    )
    weighted = fourfold.patterns(table, weight="n", model=model, threads=2).to_polars()
    assert len(weighted)
    found = fourfold.patterns(spelt_out, model=model, threads=1, independent=True)
    assert weighted.equals(found.to_polars())


@pytest.mark.parametrize("gaps", [False, True])
def test_noise_gives_nothing(gaps):
    assert sum(len(fourfold.patterns(noise(i, 300, gaps), threads=1)) > 0 for i in range(200)) <= 10


def test_an_even_spread_has_no_concentration():
    def even(seed):
        random = np.random.default_rng(seed)
        columns = {"x": random.random(400), "die": random.integers(1, 7, 400)}
        return pl.DataFrame({**columns, "label": random.choice(list("pqr"), 400)})

    assert sum(len(fourfold.patterns(even(i), model="concentration")) > 0 for i in range(200)) <= 10


@pytest.mark.parametrize(
    ("order", "share", "width", "least"),
    [(2, 0.15, 0.2, 19), (2, 0.15, 0.3, 19), (3, 0.1, 0.3, 19), (3, 0.05, 0.2, 16)],
)
def test_planted_boxes_are_found(order, share, width, least):
    assert sum(finds_box(seed, order, share, width) for seed in range(20)) >= least


def test_a_real_pair_is_seldom_padded():
    padded = (len(boxed_patterns(i, 2, 0.15, 0.2)[0].filter(order=3)) for i in range(30))
    assert sum(map(bool, padded)) <= 3


def test_refined_bounds_are_nearer_to_the_box():
    values = np.random.default_rng(0).random((5000, 2))
    values[:400] = 0.3 + 0.2 * values[:400]
    best = fourfold.patterns(frame(values))[0]
    for x in literals(parse_boolean(best["pattern"])):
        assert (x.coefficient.lower, x.coefficient.upper) == pytest.approx((0.3, 0.5), abs=0.035)
    assert fourfold.patterns(frame(values), refine=False)[0]["pattern"] == best["tested"]


def test_a_concentration_is_found_and_counted():
    table, moved = boxed(0, 2, 0.25, columns=3)
    found = fourfold.patterns(table, model="concentration")
    assert np.mean(found.rows(0) < moved) > 0.7
    assert found[0]["residual"] > 10
    assert any(x["residual"] < 0 for x in found)
    for x in found:
        assert x["observed"] == np.all(truths(table, x["pattern"]), axis=0).sum()
        sides = (y.coefficient for y in literals(parse_boolean(x["pattern"])))
        volume = prod(min(1, y.upper) - max(0, y.lower) for y in sides)
        assert x["expected"] == pytest.approx(1000 * volume, rel=0.05)


@pytest.mark.parametrize("model", ["dependency", "concentration"])
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1], "y": ["p"]},
        {"x": [1.0] * 50, "y": ["p", "q"] * 25},
        {"x": [None] * 50, "y": [0, 1] * 25},
        {"x": [None, 1, None, 2] * 25, "y": [1, None, 2, None] * 25},
    ],
)
def test_a_table_with_nothing_in_it_says_so(columns, model, tmp_path):
    found = fourfold.patterns(pl.DataFrame(columns), model=model, wide=True)
    assert found.summary().startswith("No pattern stands out")
    assert found.to_csv().startswith("pattern,order,observed,expected,residual")
    assert "No pattern stands out" in found.report(tmp_path / "site").read_text("utf-8")


def test_a_huge_question_is_refused_at_once():
    wide = frame(np.random.default_rng(0).random((60, 130)))
    with pytest.raises(fourfold.FourfoldError, match=r"sets of columns.*Lower the order"):
        fourfold.patterns(wide, order=3)
    with pytest.raises(fourfold.FourfoldError, match="cells on one set of columns"):
        fourfold.patterns(wide[:, :6], order=6)
