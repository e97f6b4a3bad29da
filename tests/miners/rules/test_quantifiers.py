import random
from functools import cache
from itertools import product

import numpy as np
import pytest

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.quantifiers import Missing
from fourfold.miners.rules.verifying import encode, true_of, verify
from tests import twins

TERMS = [
    "base >= 2",
    "support >= 0.25",
    "confidence >= 0.6",
    "confidence >= 0",
    "lower_critical(0.5) <= 0.125",
    "upper_critical(0.75) > 0.25",
    "double_implication >= 0.4",
    "double_lower_critical(0.25) <= 0.2",
    "double_upper_critical(0.7) > 0.1",
    "equivalence >= 0.6",
    "equivalence_lower_critical(0.5) <= 0.25",
    "equivalence_upper_critical(0.8) > 0.1",
    "fisher <= 0.05",
    "fisher <= 0.5",
    "chi_square <= 0.2",
    "above_average >= 0.2",
    "lift >= 1.5",
    "odds_ratio >= 2",
    "below_average >= 0.25",
]
parsed = cache(parse_quantifier)


@pytest.mark.parametrize("text", TERMS)
def test_each_term_on_every_small_table(text):
    quantifier, tables = parse_quantifier(text), list(product(range(6), repeat=4))
    expected = list(map(twins.truth_test(quantifier), tables))
    assert true_of(quantifier, np.array(tables)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "table", "expected"),
    [
        ("above_average >= 0.2", (3, 2, 2, 3), True),
        ("confidence >= 0.95", (247, 13, 0, 0), True),
        ("support >= 0.28", (7, 6, 6, 6), True),
        ("fisher <= 0.05", (3, 0, 0, 3), True),
        ("above_average >= 0.2", (600_000_000, 400_000_000, 400_000_000, 600_000_000), True),
        (
            "above_average >= 0.200000000001",
            (600_000_000, 400_000_000, 400_000_000, 600_000_000),
            False,
        ),
        (
            "odds_ratio >= 1.00000000001",
            (500_000_000, 499_999_999, 500_000_001, 500_000_000),
            False,
        ),
    ],
)
def test_thresholds_are_compared_exactly(text, table, expected):
    assert true_of(parse_quantifier(text), np.array([table]))[0] == expected


@pytest.mark.parametrize("missing", [Missing.SECURED, Missing.OPTIMISTIC])
@pytest.mark.parametrize("conditional", [False, True])
def test_gaps_against_every_filling(missing, conditional):
    rng, truth = random.Random(3), {False: 0, None: 1, True: 2}
    outcomes = []
    for _ in range(350):
        values = [
            rng.choices(
                [True, False, None], [rng.random() + 0.2, rng.random() + 0.2, rng.random()], k=11
            )
            for _ in range(2)
        ]
        if rng.random() < 0.6:  # Sides that agree, or the strict quantifiers would never be true.
            values[1] = [x if rng.random() < 0.7 else y for x, y in zip(*values, strict=True)]
        rows = list(zip(*values, rng.choices([True, None], [3, conditional], k=11), strict=True))
        tally, tables = np.zeros((1, 2, 3, 3), np.int64), twins.fillings(rows)
        for x, y, z in rows:
            tally[0, int(z is None), truth[x], truth[y]] += 1
        mixed = [" and ".join(rng.sample(TERMS[:-1], 2)) for _ in range(4)]
        negative = [
            f"{TERMS[-1]} and {x}" for x in ("base >= 1", "base >= 3", *TERMS[1 : 2 - conditional])
        ]
        for text in [*rng.sample(TERMS, 4), *mixed, *negative]:
            quantifier = parsed(text)
            (true,), (counts,) = verify(encode(quantifier, missing, conditional), missing, tally)
            results = map(twins.truth_test(quantifier), tables)
            assert true == (all if missing is Missing.SECURED else any)(results), (text, rows)
            assert not true or tuple(counts) in tables, (text, rows)
            outcomes.append(true)
    assert 0.03 < np.mean(outcomes) < 0.97


@pytest.mark.parametrize(
    ("missing", "a", "b"),
    [
        (Missing.DELETE, 9, 7),
        (Missing.SECURED, 9, 7 + 8 + 4 + 5),
        (Missing.OPTIMISTIC, 9 + 8 + 6 + 5, 7),
    ],
)
def test_the_tables_of_an_implication(missing, a, b):
    tally = np.zeros((1, 2, 3, 3), np.int64)
    tally[0, 0] = np.arange(1, 10).reshape(3, 3)
    _, counts = verify(encode(parse_quantifier("confidence >= 0.1"), missing), missing, tally)
    assert counts[0, :2].tolist() == [a, b]


def test_a_mixture_without_an_exact_answer_is_refused():
    with pytest.raises(FourfoldError, match="below_average goes only with base"):
        encode(parse_quantifier("below_average >= 0.2 and confidence >= 0.1"), Missing.OPTIMISTIC)
