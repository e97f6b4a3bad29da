import random
import re
import tomllib
from functools import cache

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fourfold
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_item, parse_quantifier
from fourfold.grammar.printing import show
from fourfold.inputs.files.sheets import read_sheet
from fourfold.inputs.tables.pool import Pool
from fourfold.miners.rules import search
from fourfold.miners.rules.mining import rule_space
from fourfold.miners.rules.settings import RuleSettings
from fourfold.runtime.threads import limited_to
from tests import twins

KINDS = [
    "subsets 1",
    "subsets 1-2",
    "intervals 1-2",
    "cyclic intervals 2",
    "left cuts 1-2",
    "right cuts 1-2",
    "cuts 1",
]
QUANTIFIERS = [
    "confidence >= 0.5 and base >= 3",
    "support >= 0.15",
    "above_average >= 0.1 and base >= 2",
    "below_average >= 0.2 and base >= 1",
    "equivalence >= 0.55",
    "odds_ratio >= 1.5",
]
ENGINES = [("bits", 1), ("bits", 2), ("cubes", 2)]


def table_of(source, weight=None):
    return Pool([read_sheet(source)]).table({}, weight)


@pytest.fixture(scope="module")
def adult(shared):
    return table_of(shared / "data/tables/adult.csv")


def mined(table, question, way, threads):
    asked = RuleSettings.check(question)
    with limited_to(threads):
        return search.search(table, asked, rule_space(table, asked), way)


def listed(rules):
    """A row for each rule, with its three cedents and four counts. No rule may come twice."""
    texts = rules.texts()
    assert texts.n_unique() == len(rules)
    return texts.with_columns(**dict(zip("abcd", rules.counts.T, strict=True)))


def counts_by_rule(rules):
    return {row[:3]: row[3:] for row in listed(rules).iter_rows()}


@pytest.fixture(scope="module")
def many_rules(shared, adult):
    """A question, and all its rules."""
    question = tomllib.loads((shared / "reference/rules/large.toml").read_text())
    question["quantifier"] = "base >= 150"
    rules = mined(adult, question, "bits", 2)
    assert len(listed(rules)) > 100_000
    return question, rules


@pytest.mark.parametrize("name", ["plain", "cuts", "disjunction", "condition", "deep", "large"])
def test_reference_questions_give_exactly_their_lists(shared, adult, name):
    folder = shared / "reference/rules"
    signs = {" & ": " ∧ ", " or ": " ∨ ", "|": ", "}
    expected = pl.read_csv(folder / f"{name}.csv.gz", infer_schema=False).select(
        pl.nth(0, 1, 2).str.replace_many(signs).replace("", None), pl.nth(3, 4, 5, 6).cast(pl.Int64)
    )
    expected = expected.sort(pl.all())
    question = tomllib.loads((folder / f"{name}.toml").read_text())
    for way, threads in ENGINES:
        assert_frame_equal(listed(mined(adult, question, way, threads)).sort(pl.all()), expected)


def random_case(rng, rows):
    sizes = {name: rng.randint(2, 4) for name in "ABCDE"}
    gaps = rng.choice([0, 0, 0.15])
    data = [
        {
            x: i % k + 1 if i < 4 else None if rng.random() < gaps else rng.randint(1, k)
            for x, k in sizes.items()
        }
        for i in range(rows)
    ]

    def partial(count, shortest):
        offers = {x: {"coefficients": rng.choice(KINDS)} for x in rng.sample(list(sizes), count)}
        for i, offer in enumerate(offers.values()):
            offer["sign"] = rng.choice(["positive"] * 4 + ["negated", "both"])
            offer |= rng.choice([{}, {}, {}, {"class": "x"}, {"required": i == count - 1}])
        return {
            "join": rng.choice(["and", "or"]),
            "length": [shortest, rng.randint(1, count)],
            "attributes": offers,
        }

    while True:
        question = {
            "quantifier": rng.choice(QUANTIFIERS),
            "antecedent": [
                partial(rng.randint(1, 3), rng.randint(0, 1)) for _ in range(rng.randint(1, 2))
            ],
            "succedent": [partial(rng.randint(1, 2), 1)],
            "condition": [
                partial(rng.randint(1, 2), rng.randint(0, 1)) for _ in range(rng.randint(0, 1))
            ],
        }
        categories = {name: list(range(1, k + 1)) for name, k in sizes.items()}
        candidates = list(twins.candidates(question, categories))
        if 10 < len(candidates) < 1200:
            return data, question, candidates


@pytest.mark.parametrize("seed", range(60))
def test_random_questions_agree_with_brute_force(seed):
    rng = random.Random(seed)
    data, question, candidates = random_case(rng, [63, 64, 65, 130][seed % 4])
    weights = [rng.randint(i < 4, 9) if seed % 3 == 0 else 1 for i in range(len(data))]
    truths, text = cache(lambda x: twins.truths(x, data)), cache(twins.text)
    holds = twins.truth_test(parse_quantifier(question["quantifier"]))
    tables = {tuple(map(text, x)): twins.four_fold(*map(truths, x), weights) for x in candidates}
    expected = {rule: counts for rule, counts in tables.items() if holds(counts)}
    frame = pl.DataFrame(data).with_columns(w=pl.Series(weights))
    table = table_of(frame, "w" if seed % 3 == 0 else None)
    for way, threads in ENGINES:
        rules = mined(table, question, way, threads)
        assert counts_by_rule(rules) == expected
    assert rules.candidates == len(candidates)
    assert (rules.recount(rules.table)[1].counts == rules.counts).all()
    for i, texts in enumerate(rules.texts().head(20).iter_rows()):
        shown = "{} ⇒ {}".format(*texts) + (f" / {texts[2]}" if texts[2] else "")
        assert show(rules.rule(i)) == shown
        assert parse_item(shown).formula == rules.rule(i)


@pytest.mark.parametrize("seed", range(16))
def test_secured_and_optimistic_searches_agree_with_every_filling(seed):
    rng = random.Random(100 + seed)
    data, question, candidates = random_case(rng, 12)
    for row in rng.sample(data[4:], 4):
        row[rng.choice("ABCDE")] = None
    truths, text = cache(lambda x: twins.truths(x, data)), cache(twins.text)
    holds = twins.truth_test(parse_quantifier(question["quantifier"]))
    results = {
        tuple(map(text, x)): [holds(t) for t in twins.fillings(zip(*map(truths, x), strict=True))]
        for x in candidates
    }
    table = table_of(pl.DataFrame(data))
    for missing, enough in (("secured", all), ("optimistic", any)):
        for way in ("bits", "cubes"):
            found = counts_by_rule(mined(table, question | {"missing": missing}, way, 2))
            assert set(found) == {rule for rule, x in results.items() if enough(x)}


@pytest.mark.parametrize(
    ("coefficients", "expected"),
    [
        ("intervals 2-3", "12 23 34 45 123 234 345"),
        ("cyclic intervals 2", "12 23 34 45 15"),
        ("left cuts 1-2", "1 12"),
        ("right cuts 1-2", "5 45"),
        ("cuts 1-2", "1 12 5 45"),
        ("subsets 4-5", "1234 1235 1245 1345 2345"),
        ("subsets 1-2", "1 2 3 4 5 12 13 14 15 23 24 25 34 35 45"),
        ([2, 5], "25"),
        ([["low"], ["> 3"], [1, 2, 3, 4, 5]], "12 45"),
    ],
)
def test_coefficients_of_five_categories(coefficients, expected):
    frame = pl.DataFrame({"A": [1, 2, 3, 4, 5] * 2, "B": [0] * 5 + [1] * 5})
    sides = {
        "antecedent": {"attributes": {"A": coefficients}},
        "succedent": {"attributes": {"B": [1]}},
    }
    found = fourfold.rules(frame, {"quantifier": "base >= 1", **sides})
    assert sorted(re.sub(r"\D", "", x["antecedent"]) for x in found) == sorted(expected.split())


@pytest.mark.parametrize("by", ["confidence", "lift", "fisher", "base"])
def test_the_best_few_are_the_top_of_all(adult, many_rules, by):
    question, every = many_rules
    best = mined(adult, question | {"best": 25, "measure": by}, "bits", 2)
    assert len(listed(best)) == 25
    assert best.counts.tolist() == every.best(25, by).counts.tolist()


def wide_question(columns, longest):
    frame = pl.DataFrame(
        {f"x{i}": [(j * (i + 3) // 7) % 10 for j in range(200)] for i in range(columns)}
    )
    offers = dict.fromkeys(frame.columns[1:], "intervals")
    return frame, {
        "quantifier": "base >= 1",
        "target": "x0",
        "antecedent": {"length": [1, longest], "attributes": offers},
    }


def test_an_astronomical_question_is_refused_with_its_size():
    frame, question = wide_question(30, 6)
    assert fourfold.size(frame, question) > 10**15
    with pytest.raises(FourfoldError, match=r"10\^17 candidate rules.*Shorten the cedents"):
        fourfold.rules(frame, question)


def test_millions_of_true_rules_are_refused():
    with pytest.raises(FourfoldError, match=r"more than 2,000,000 rules are true\. Raise"):
        fourfold.rules(*wide_question(12, 3))
