import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.grammar.formulas import Or, literals
from fourfold.grammar.parser import parse_item
from tests.simulated import graded, shaped

KNOWN = ["atomic", "logical", "agreed"]


def labelled(text, frame, knowledge=("A ++ B",), quantifier="confidence >= 0.0001"):
    """The one rule, asked for by name."""
    rule = parse_item(text).formula
    question = {"quantifier": quantifier}
    for side in ("antecedent", "succedent", "condition"):
        if cedent := getattr(rule, side):
            offers = {x.attribute: list(x.coefficient) for x in literals(cedent)}
            question[side] = {
                "join": "or" if isinstance(cedent, Or) else "and",
                "length": len(offers),
                "attributes": offers,
            }
    (found,) = fourfold.rules(frame, question, knowledge=knowledge)
    return found


def with_rows(frame, count, **values):
    extra = pl.DataFrame({**values, "Noise": ["x", "y"] * (count // 2)})
    both = pl.concat([frame, extra.select(frame.columns).cast(frame.schema)])
    return both.sample(fraction=1, shuffle=True, seed=0)  # In one run, they would be one batch.


TREND = graded()
REVERSED = TREND.with_columns(B=6 - pl.col("B"))
C_MATTERS = with_rows(TREND, 2000, A=1, B=1, C=1)
DIP = with_rows(with_rows(TREND, 20_000, A=3, B=1, C=1), 400, A=1, B=5, C=1)
C_REVERSES = with_rows(TREND, 2000, A=1, B=5, C=1)


@pytest.mark.parametrize(
    ("rule", "frame", "status", "step"),
    [
        ("A(1) => B(1, 2)", TREND, "atomic", "membership"),
        ("A(4, 5) => B(5)", TREND, "atomic", "membership"),
        ("A(1) => B(1, 2, 3)", TREND, "logical", "deduction"),
        ("A(5) => B(4, 5) | C(1)", TREND, "logical", "deduction"),
        ("A(1) & Noise(x) => B(1, 2)", TREND, "agreed", "padding"),
        ("A(1) => B(5)", REVERSED, "conflict", "opposition"),
        ("B(5) => A(1)", REVERSED, "conflict", "opposition"),
        ("A(1) & C(1) => B(5)", C_REVERSES, "conflict", "opposition"),
        ("A(3) => C(1)", TREND, "new", "unexplained"),
        ("A(1) & C(1) => B(1, 2)", C_MATTERS, "new", "unexplained"),
        ("A(1, 2, 3) => B(1, 2)", TREND, "agreed", "cuts"),
        ("B(3, 4, 5) => A(5)", TREND, "agreed", "cuts"),
        ("B(2) => A(1)", TREND, "agreed", "converse"),
        ("A(3) => B(3)", TREND, "agreed", "intervals"),
        ("A(2, 3) => B(1, 2)", TREND, "agreed", "intervals"),
        ("A(3) => B(1, 2, 3)", TREND, "agreed", "intervals"),
        ("A(3) => B(1, 2, 3)", DIP, "new", "unexplained"),
        ("A(1) => B(1) / Noise(x)", TREND, "agreed", "padding"),
        ("A(1) => B(1) & Noise(x)", TREND, "agreed", "padding"),
        ("A(1) | Noise(x) => B(1)", TREND, "agreed", "padding"),
        ("A(1) => B(5) / C(1)", C_REVERSES, "conflict", "opposition"),
        ("A(1) => B(4)", TREND, "new", "unexplained"),  # A conflict needs positive dependence.
        ("A(1) => B(2, 3, 4, 5)", TREND, "logical", "deduction"),
        ("A(1) => B(2, 3, 4, 5)", REVERSED, "conflict", "opposition"),
    ],
)
def test_statuses(rule, frame, status, step):
    found = labelled(rule, frame)
    assert (found["status"], found["step"]) == (status, step)
    assert found["explained_by"] == (None if status == "new" else "A ↑↑ B")


def test_an_explanation_names_the_item_its_source_and_the_premise():
    found = labelled("A(1) => B(1, 2, 3)", TREND, ['A ++ B by "the manual"'])
    assert "from A(1) ⇒ B(1, 2), which A ↑↑ B (the manual)" in found["explanation"]


@pytest.mark.parametrize(
    ("item", "rule", "quantifier", "status"),
    [
        ("A ++ B", "A(1) => B(1, 2, 3)", "lift >= 1.1", "agreed"),
        ("A ++ B", "A(1) => B(4, 5)", "below_average >= 0.5", "atomic"),
        ("A +- B", "A(1) => B(4, 5)", "below_average >= 0.5", "conflict"),
        ("A ++ B with medium", "A(3) => B(3)", "base >= 1", "atomic"),
        ("A ++ B where confidence >= 0.9", "A(1) => B(1, 2)", "base >= 1", "atomic"),
        ("A ++ B where confidence >= 0.9", "A(1) => B(1)", "base >= 1", "agreed"),
        ("A ->+ B(> 3)", "A(3, 4, 5) => B(4, 5)", "lift >= 1", "agreed"),
        ("A ->+ B(> 3)", "A(2) => B(1, 2, 3)", "lift >= 1", "atomic"),
        ("A(5) ->+ B(5)", "B(5) => A(5)", "confidence >= 0.1", "agreed"),
        ("A(5) ->- B(5)", "A(5) => B(5)", "confidence >= 0.1", "conflict"),
        ("A(3) ->+ B(3)", "A(4) => B(3)", "confidence >= 0.1", "new"),
        ("A(> 3) ->- B(> 3)", "A(5) => B(5)", "confidence >= 0.1", "conflict"),
        ("A(5) => B(5) / C(1)", "A(5) => B(5) / C(1)", "confidence >= 0.1", "atomic"),
        ("A(5) => B(5) / C(1)", "A(5) => B(5)", "confidence >= 0.1", "new"),
        ("Fr>=0.7(C(> 1))", "A(1) => C(2, 3, 4, 5)", "confidence >= 0.1", "atomic"),
        ("Fr>=0.7(C(> 1))", "A(1) => C(2, 3, 4, 5) | B(5)", "confidence >= 0.1", "logical"),
        ("Fr>=0.7(B(> 1))", "A(5) => B(2, 3, 4, 5)", "confidence >= 0.1", "new"),
    ],
)
def test_other_items_and_quantifiers(item, rule, quantifier, status):
    assert labelled(rule, TREND, [item], quantifier)["status"] == status


def share_known(rules):
    assert len(rules) > 0
    return len(rules.filter(status=KNOWN)) / len(rules)


@pytest.mark.parametrize(
    "quantifier", [None, "confidence >= 0.7 and base >= 40", "above_average >= 0.5 and base >= 40"]
)
@pytest.mark.parametrize("seed", range(2))
def test_a_known_trend_is_set_aside_and_a_planted_rule_is_not(quantifier, seed):
    frame = shaped(lambda a, c: a, seed).with_columns(
        D=(pl.col("C") > 0.8) ^ (pl.int_range(pl.len()) % 13 == 0)
    )
    rules = fourfold.rules(frame, quantifier=quantifier, knowledge=["A ++ B"])
    trend = rules.about("A", "B").filter(
        pl.col("succedent").str.contains("^[AB]"), pl.col("lift") > 1
    )
    assert share_known(trend) >= 0.9
    planted = rules.about("C", "D").filter(pl.col("succedent").str.contains("^[CD]"))
    assert share_known(planted) == 0


def top(x):
    return x > 0.25


SURPRISES = {
    "U shape": (lambda a, c: a * a + 0.3 * a, ["A ++ B"], ("A", "B")),
    "dip": (lambda a, c: a - 2.5 * (np.abs(a) < 0.25), ["A ++ B"], ("A", "B")),
    "interaction": (lambda a, c: a * (1 + 2 * top(c)), ["A ++ B"], ("A", "B", "C")),
    "XOR": (lambda a, c: 2.0 * (top(a) ^ top(c)), ["A ++ B", "C ++ B"], ("A", "B", "C")),
    "reversed subgroup": (lambda a, c: a * np.where(c > 0.85, -1, 1), ["A ++ B"], ("A", "B", "C")),
    "synergy": (lambda a, c: a + c + 3 * (top(a) & top(c)), ["A ++ B", "C ++ B"], ("A", "B", "C")),
    "synergy alone": (
        lambda a, c: 0.2 * (a + c) + 2 * (top(a) & top(c)),
        ["A ++ B", "C ++ B"],
        ("A", "B", "C"),
    ),
    "product": (lambda a, c: np.exp(0.7 * (a + c)), ["A ++ B", "C ++ B"], ("A", "B", "C")),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SURPRISES)
def test_what_an_expert_would_not_expect_is_not_set_aside(name, seed):
    effect, knowledge, columns = SURPRISES[name]
    rules = fourfold.rules(shaped(effect, seed), target="B", knowledge=knowledge).about(*columns)
    left = rules.filter(status=["new", "conflict"])
    if name.startswith(("synergy", "product")):
        left = left.filter(pl.col("antecedent").str.contains(r"^A\(> [^,]*\) ∧ C\(> [^,]*\)$"))
    assert len(left) > 0


@pytest.mark.parametrize("chances", [(0.05, 0.15, 0.15, 0.9), (0.2, 0.35, 0.35, 0.95)])
def test_a_synergy_of_two_known_causes_of_a_fault_stays_new(chances):
    rng = np.random.default_rng(0)
    hot, wet = rng.random((2, 5000)) < 0.4
    frame = pl.DataFrame(
        {"hot": hot, "wet": wet, "fault": rng.random(5000) < np.array(chances)[2 * hot + wet]}
    )
    rules = fourfold.rules(
        frame, knowledge=["hot(true) ->+ fault(true)", "wet(true) ->+ fault(true)"]
    )
    assert (
        rules.filter(antecedent="hot(true) ∧ wet(true)", succedent="fault(true)")[0]["status"]
        == "new"
    )


@pytest.mark.parametrize("seed", range(3))
def test_two_known_causes_that_merely_add_up_are_set_aside(seed):
    rules = fourfold.rules(shaped(lambda a, c: a + c, seed), knowledge=["A ++ B", "C ++ B"])
    assert len(rules.filter(step="model")) > 50
    assert share_known(rules) >= 0.95


def test_two_links_in_a_row_explain_what_they_predict_and_no_more():
    frame = shaped(lambda a, c: a)
    chained = frame.with_columns(D=pl.col("B") + 0.5 * pl.col("C")).drop("C")
    rules = (
        fourfold.rules(chained, knowledge=["A ++ B", "B ++ D"])
        .about("A", "D")
        .filter(~pl.col("antecedent").str.contains("∧"))
    )
    assert share_known(rules) >= 0.9
    assert set(rules.filter(step="model").to_polars()["explained_by"]) == {"A ↑↑ B", "B ↑↑ D"}
    direct = (
        shaped(lambda a, c: a, spread=2).with_columns(D=pl.col("A") + 0.3 * pl.col("C")).drop("C")
    )
    rules = fourfold.rules(direct, knowledge=["A ++ B", "B ++ D"]).about("A", "D")
    assert share_known(rules) < 0.2


def test_two_effects_of_one_cause_are_expected_together_only_if_both_are_known():
    rule, items = "A(5) => B(4, 5) & D(4, 5)", ["A ++ B", "A ++ D"]
    errors = np.random.default_rng(1).normal(size=len(TREND))
    apart = TREND.with_columns(D=(pl.col("A") + errors).round().clip(1, 5).cast(int))
    assert labelled(rule, apart, items)["step"] == "model"
    assert labelled(rule, apart, items[:1])["status"] == "new"
