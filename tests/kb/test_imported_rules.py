"""The filter without a table: the cases of the method, and agreement with the filter on rows."""

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold import FourfoldError
from tests.pmml_samples import guha, listed

STRONG = (160, 40, 240, 560)


def steps(rules, knowledge, folder, **options):
    found = listed(guha(rules), folder, knowledge=knowledge, **options)
    return {(x, y): z for x, y, z in found.select("antecedent", "succedent", "step").rows()}


@pytest.mark.parametrize(
    ("antecedent", "succedent", "step"),
    [
        ("A(1)", "B(1,2)", "membership"),
        ("A(4,5)", "B(5)", "membership"),
        ("A(1)", "B(1,2,3)", "deduction"),
        ("A(5)", "B(4,5) | C(1)", "deduction"),
        ("A(1,2,3)", "B(1,2,3)", "cuts"),
        ("B(5)", "A(5)", "cuts"),
        ("A(1)", "B(5)", "opposition"),
        ("B(5)", "A(1)", "opposition"),
        ("A(1) & C(1)", "B(5)", "opposition"),
        ("A(1)", "B(2,3,4,5)", "opposition"),
        ("A(3)", "C(1)", "unexplained"),
        ("A(1) & C(1)", "B(1,2)", "unexplained"),
    ],
)
def test_one_rule_under_a_trend(antecedent, succedent, step, tmp_path):
    assert list(steps([(antecedent, succedent, STRONG)], ["A ++ B"], tmp_path).values()) == [step]


def test_a_conflict_needs_positive_dependence(tmp_path):
    found = steps([("A(1)", "B(5)", (40, 160, 560, 240))], ["A ++ B"], tmp_path)
    assert found == {("A(1)", "B(5)"): "unexplained"}


def test_padding_is_judged_by_the_shorter_rule_of_the_file(tmp_path):
    rules = [
        ("A(1)", "B(1)", STRONG),
        ("A(1) & C(1)", "B(1)", (40, 10, 360, 590)),
        ("A(1) & C(2)", "B(1)", (50, 0, 350, 600)),
    ]
    assert steps(rules, ["A ++ B"], tmp_path) == {
        ("A(1)", "B(1)"): "membership",
        ("A(1) ∧ C(1)", "B(1)"): "padding",
        ("A(1) ∧ C(2)", "B(1)"): "unexplained",
    }


def test_a_frequency_is_taken_from_the_rules_own_counts(tmp_path):
    rules = [("A(1)", "B(1)", (92, 8, 818, 82)), ("A(2)", "B(1)", (100, 0, 810, 90))]
    assert steps(rules, ["Fr>=0.9(B(1))"], tmp_path) == {
        ("A(1)", "B(1)"): "membership",
        ("A(2)", "B(1)"): "unexplained",
    }
    assert set(steps(rules, ["Fr>=0.95(B(1))"], tmp_path).values()) == {"unexplained"}


def test_items_on_other_attributes_are_skipped_and_misspelt_ones_refused(tmp_path, caplog):
    rules = [("Salary(low)", "B(1)", STRONG), ("Salary(high)", "B(1)", STRONG)]
    found = steps(rules, ["Salary ++ B", "height ++ B"], tmp_path)
    assert set(found.values()) == {"membership", "opposition"}
    assert "line 2 is not used: the rules have no attribute 'height'" in caplog.text
    with pytest.raises(FourfoldError, match="line 1: unknown column 'Salery'"):
        steps(rules, ["Salery ++ B"], tmp_path)


def test_settings_give_the_order_that_a_file_lacks(tmp_path):
    rules = [(f"X({x})", "B(1)", STRONG) for x in ("steel", "wood", "clay")]
    with pytest.raises(FourfoldError, match="no known order"):
        steps(rules, ["X ++ B"], tmp_path)
    order = {"X": {"order": ["wood", "clay", "steel"]}}
    found = steps(rules, ["X ++ B"], tmp_path, attributes=order)
    assert [found[f"X({x})", "B(1)"] for x in order["X"]["order"]] == [
        "membership",
        "unexplained",
        "opposition",
    ]


def test_nothing_is_set_aside_that_the_filter_on_rows_keeps(tmp_path):
    random = np.random.default_rng(1)
    a, c = random.integers(1, 6, (2, 3000))
    b = np.clip(np.where(c == 1, 6 - a, a) + random.integers(-1, 2, 3000), 1, 5)
    table, known = pl.DataFrame({"A": a, "B": b, "C": c}), ["A ++ B"]
    mined = fourfold.rules(table, quantifier="above_average >= 0.3 and base >= 30", knowledge=known)
    (tmp_path / "mined.ttl").write_text(mined.to_turtle(), encoding="utf-8")
    pmml = fourfold.convert(tmp_path / "mined.ttl", tmp_path / "mined.pmml")
    both = listed(pmml, tmp_path, knowledge=known).join(
        mined.to_polars(), ["antecedent", "succedent"], suffix="_rows"
    )
    assert len(both) == len(mined)
    assert {"atomic", "agreed", "conflict", "new"} <= set(both["status"])
    judged = both.filter(pl.col("status") != "new")
    assert judged["status"].to_list() == judged["status_rows"].to_list()
    assert both["redundant"].to_list() == both["redundant_rows"].to_list()
