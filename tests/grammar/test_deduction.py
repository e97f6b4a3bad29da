import random
from functools import cache
from itertools import product

import pytest

from fourfold.grammar import formulas as f
from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.deduction import follows
from fourfold.grammar.logic import Worlds
from fourfold.grammar.parser import parse_boolean, parse_item, parse_quantifier
from fourfold.grammar.schema import Schema
from tests import twins

SCHEMA = Schema(Attribute(name, Scale.DISCRETE, ("1", "2", "3")) for name in "ABC")
ROWS = [dict(zip("ABC", row, strict=True)) for row in product("123", repeat=3)]
CLASSES = [
    ["base >= 2"],
    ["support >= 0.3"],
    ["confidence >= 0.6", "lower_critical(0.3) <= 0.3", "upper_critical(0.8) > 0.3"],
    [
        "double_implication >= 0.5",
        "double_lower_critical(0.3) <= 0.3",
        "double_upper_critical(0.8) > 0.3",
    ],
    [
        "equivalence >= 0.7",
        "equivalence_lower_critical(0.3) <= 0.2",
        "equivalence_upper_critical(0.8) > 0.3",
    ],
    ["equivalence >= 0.7 and base >= 1"],
    ["above_average >= 0.3", "lift >= 1.6", "lift >= 0.5"],
    ["fisher <= 0.4", "chi_square <= 0.3", "odds_ratio >= 2"],
    ["fisher <= 0.4 and base >= 2", "confidence >= 0.5 and lift >= 1.2"],
    ["below_average >= 0.2", "below_average >= 0.2 and base >= 1"],
    ["confidence >= 0"],
]


def true_in(formula, row):
    match formula:
        case None:
            return True
        case f.Literal(name, categories):
            return row[name] in categories
        case f.Not(operand):
            return not true_in(operand, row)
    return (all if isinstance(formula, f.And) else any)(true_in(x, row) for x in formula.operands)


def cell(rule, row):
    if not true_in(rule.condition, row):
        return 4
    return 2 * (not true_in(rule.antecedent, row)) + (not true_in(rule.succedent, row))


def vary(formula, rng):
    """Mostly a formula near to the given one, since strangers hardly ever follow."""
    literal = f.Literal(rng.choice("ABC"), tuple(rng.sample("123", rng.randint(1, 2))))
    if formula is None:
        return literal
    return rng.choice(
        [formula, formula, f.Not(formula), f.Or((formula, literal)), f.And((formula, literal))]
    )


@cache
def pairs_of_rules(seed, count):
    """Premises and conclusions, with the moves that rows make from a cell of one to the other."""
    rng, pairs = random.Random(seed), []
    for _ in range(count):
        x, y, z = (vary(vary(None, rng), rng) for _ in range(3))
        z = rng.choice([None, None, z])
        sides = rng.choice([(x, y), (x, y), (y, x)])
        condition = rng.choice([z, z, None, vary(z, rng), f.Or((x, y)), f.Or((f.Not(x), y))])
        premise = f.Rule(x, y, z)
        conclusion = f.Rule(*(vary(side, rng) for side in sides), condition)
        moves = frozenset((cell(premise, row), cell(conclusion, row)) for row in ROWS)
        pairs.append((premise, conclusion, moves))
    return pairs


def counterexample(moves, quantifier, rng, tries):
    """A table, as counts of kinds of row, where the premise is true and the conclusion false."""
    holds = twins.truth_test(quantifier)
    for _ in range(tries):
        premise, conclusion = [0] * 5, [0] * 5
        for start, end in rng.sample(moves, min(len(moves), rng.randint(1, 4))):
            rows = rng.choice([1, 1, 2, 3, 5, 12])
            premise[start] += rows
            conclusion[end] += rows
        if holds(tuple(premise[:4])) and not holds(tuple(conclusion[:4])):
            return premise, conclusion
    return None


@pytest.mark.parametrize("text", [text for texts in CLASSES for text in texts])
def test_a_true_premise_never_has_a_false_conclusion(text):
    quantifier, rng, tried = parse_quantifier(text), random.Random(1), set()
    for premise, conclusion, moves in pairs_of_rules(1, 1200):
        if follows(premise, conclusion, quantifier, SCHEMA):
            tried.add(moves)
    assert len(tried) >= 3
    for moves in tried:
        assert counterexample(sorted(moves), quantifier, rng, 150) is None, moves


@pytest.mark.parametrize("texts", CLASSES[:6], ids=lambda texts: texts[0])
def test_what_is_not_deduced_has_a_counterexample(texts):
    quantifier, rng, refuted = parse_quantifier(texts[0]), random.Random(2), set()
    for premise, conclusion, moves in pairs_of_rules(2, 400):
        # Leave out premises that are never true, and conclusions that cannot fail.
        usable = any(start == 0 for start, _ in moves) and any(end in (1, 2) for _, end in moves)
        if usable and moves not in refuted and not follows(premise, conclusion, quantifier, SCHEMA):
            assert counterexample(sorted(moves), quantifier, rng, 3000), moves
            refuted.add(moves)
    assert len(refuted) > 50


@pytest.mark.parametrize(
    ("premise", "conclusion", "quantifier", "expected"),
    [
        ("A(1) => B(1)", "A(1) => B(1, 2)", "confidence >= 0.9 and base >= 5", True),
        ("A(1) => B(1)", "A(1) => B(1, 2)", "above_average >= 0.5", False),
        ("A(1) => B(1)", "B(1) => A(1)", "above_average >= 0.5", True),
        ("A(1) => B(1)", "B(1) => A(1)", "confidence >= 0.9", False),
        ("A(1) => B(1)", "!A(1) => !B(1)", "fisher <= 0.05", True),
        ("A(1) => B(1)", "!A(1) => !B(1)", "fisher <= 0.05 and base >= 5", False),
        ("A(1) & C(1) => B(1)", "A(1) => B(1) | !C(1)", "confidence >= 0.9", True),
        ("A(1) & C(1) => B(1)", "A(1) => B(1) / C(1)", "confidence >= 0.9", True),
        ("A(1) => A(2)", "B(1) => C(1)", "confidence >= 0.9", False),
    ],
)
def test_known_deductions(premise, conclusion, quantifier, expected):
    rules = (parse_item(text).formula for text in (premise, conclusion))
    assert follows(*rules, parse_quantifier(quantifier), SCHEMA) is expected


@pytest.mark.parametrize(
    ("premise", "conclusion", "expected"),
    [
        ("x(> 60)", "x(> 50)", True),
        ("x(>= 50)", "x(> 50)", False),
        ("!x(<= 50) & x(< 60)", "x(> 50, <= 60)", True),
        ("!A(1) & !A(2)", "A(3)", True),
        ("A(> 1)", "A(2, 3)", True),
        ("!other(1) & !other(2)", "other(3)", False),
    ],
)
def test_entailment(premise, conclusion, expected):
    formulas = [parse_boolean(premise), parse_boolean(conclusion)]
    assert Worlds(SCHEMA, formulas).entails(*formulas) is expected
