import random

import polars as pl
import pytest

import fourfold
from fourfold.grammar import formulas as f
from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.deduction import follows
from fourfold.grammar.parser import parse_item, parse_quantifier
from fourfold.grammar.schema import Schema
from fourfold.kb.knowledge.cons import cons, is_4ft_consequence
from tests.simulated import graded

FRAME = graded(rows=100)
SIZES = {"A": 8, "B": 7, "C": 3}
SCHEMA = Schema(
    Attribute(x, Scale.DISCRETE, tuple(map(str, range(1, k + 1)))) for x, k in SIZES.items()
)


def listed(item, quantifier="base >= 1", **options):
    return {x.split(" where ")[0] for x in fourfold.cons(item, FRAME, quantifier, **options)}


def test_cons_of_each_kind_of_item():
    low, high = ["1", "2", "1, 2"], ["4", "5", "4, 5"]
    rising = {f"A({x}) ⇒ B({y})" for level in (low, high) for x in level for y in level}
    falling = {f"A({x}) ⇒ B({y})" for xs, ys in ((low, high), (high, low)) for x in xs for y in ys}
    assert listed("A ++ B") == rising
    assert listed("A +- B") == falling == listed("A ++ B", "below_average >= 0.5")
    assert listed("A ++ B with medium") == rising | {"A(3) ⇒ B(3)"}
    assert listed("A ->+ C(3)") == {
        *(f"A({x}) ⇒ C(3)" for x in high),
        *(f"A({x}) ⇒ ¬C(3)" for x in low),
    }
    assert listed("A(3) ->- Noise(x)") == {"A(3) ⇒ Noise(y)", "¬A(3) ⇒ Noise(x)"}


def test_the_expert_sets_the_levels():
    levels = {"A": {"low": [1], "high": "> 4"}, "B": {"low": "<= 1", "high": [5]}}
    assert listed("A ++ B", attributes=levels) == {"A(1) ⇒ B(1)", "A(5) ⇒ B(5)"}


def test_cons_is_lazy():
    frame = pl.DataFrame({"A": list(range(300)) * 2, "B": list(range(300)) * 2})
    settings = {name: {"binning": "values"} for name in "AB"}
    assert next(fourfold.cons("A ++ B", frame, attributes=settings)).startswith("A(200, 201")
    assert fourfold.is_4ft_consequence(
        "A ++ B", "A(3, 50) => B(< 150) where confidence >= 0.9", frame, attributes=settings
    )


@pytest.mark.parametrize(
    "text",
    [
        "A ++ B",
        "A +- B with medium",
        "A ->+ B(1) | C(2)",
        "B(2, 3) ->- C(1)",
        "A(1) => B(2) / C(1)",
    ],
)
def test_membership_agrees_with_listing_cons_and_trying_each_rule(text):
    item, rng, answers = parse_item(text).formula, random.Random(5), []
    quantifiers = [
        "confidence >= 0.9",
        "base >= 5",
        "fisher <= 0.05",
        "lift >= 2",
        "below_average >= 0.5",
        "equivalence >= 0.9",
    ]

    def vary(side):
        name = rng.choice("ABC")
        other = f.Literal(name, tuple(rng.sample(SCHEMA[name].categories, rng.randint(1, 2))))
        return rng.choice(
            [side, side, f.Not(side), f.Or((side, other)), f.And((side, other)), other]
        )

    for _ in range(120):
        quantifier = parse_quantifier(rng.choice(quantifiers))
        atomic = list(cons(item, SCHEMA, quantifier))
        near = rng.choice(atomic)
        sides = [vary(near.antecedent), vary(near.succedent)][:: rng.choice([1, 1, -1])]
        rule = f.Rule(*sides, rng.choice([near.condition] * 4 + [vary(near.succedent)]), quantifier)
        answers.append(any(follows(x, rule, quantifier, SCHEMA) for x in atomic))
        assert is_4ft_consequence(item, rule, SCHEMA) == answers[-1], rule
    assert 8 < sum(answers) < 112


@pytest.mark.parametrize(
    ("item", "rule", "expected"),
    [
        ("Fr>=0.9(ok(1))", "x(a) => ok(1)", True),  # 96%, and 92% of all rows
        ("Fr>=0.9(ok(1))", "x(b) => ok(1)", False),  # 100%
        ("Fr<=0.1(ok(0))", "x(a) => ok(1) | y(1) where confidence >= 0.9", True),
        ("Fr>=0.9(ok(1)) band 0.85 to 0.95", "x(a) => ok(1)", False),
        ("Fr>=0.95(ok(1))", "x(a) => ok(1)", False),  # The item is not true here.
    ],
)
def test_cons_m(item, rule, expected):
    frame = pl.DataFrame(
        {"x": [*"aabbcc"], "ok": [1, 0] * 3, "n": [96, 4, 100, 0, 80, 20], "y": [1, 2] * 3}
    )
    assert fourfold.is_4ft_consequence(item, rule, frame, weight="n") is expected
