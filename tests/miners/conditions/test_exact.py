"""Questions with a quantifier against brute force, on seeded tables with gaps and weights."""

from fractions import Fraction
from itertools import combinations, groupby, pairwise, permutations, product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import fourfold
from fourfold.grammar.errors import FourfoldError

SIZES = {"p": 3, "q": 2, "r": 3, "x": 3, "y": 4}
SEEDS = range(4)


def table(seed, rows=120):
    """A frame with a weight ``w``, and its rows written out with NaN for a gap."""
    random = np.random.default_rng(seed)
    cells = {name: 1.0 * random.integers(0, size, rows) for name, size in SIZES.items()}
    cells["y"] = np.where(random.random(rows) < 0.3 * cells["p"], cells["x"], cells["y"])
    cells = {name: np.where(random.random(rows) < 0.1, np.nan, x) for name, x in cells.items()}
    weights = random.integers(1, 6 if seed % 2 else 2, rows)
    frame = pl.DataFrame(cells, nan_to_null=True).cast(pl.Int64).with_columns(w=weights)
    return frame, {name: np.repeat(x, weights) for name, x in cells.items()}


def cedent(seed):
    first = {"p": "intervals 1-2", "q": {"coefficients": "subsets 1", "sign": "negated"}}
    return [
        {"join": "or" if seed > 1 else "and", "length": [0, 2], "attributes": first},
        {"length": [0, 1], "attributes": {"r": "subsets 1"}},
    ]


def literal(rows, name, values, negated=False):
    """Its text, and in each row 0 for false, 1 for unknown or 2 for true."""
    truth = np.where(np.isnan(rows[name]), 1, 2 * (np.isin(rows[name], values) != negated))
    return f"{'¬' * negated}{name}({', '.join(map(str, values))})", truth


def conditions(rows, seed):
    """Each condition of ``cedent(seed)``."""
    ps = [literal(rows, "p", x) for x in ([0], [1], [2], [0, 1], [1, 2])]
    qs = [literal(rows, "q", [x], negated=True) for x in (0, 1)]
    rs = [literal(rows, "r", [x]) for x in range(3)]
    sign, combine = (" ∨ ", np.maximum) if seed > 1 else (" ∧ ", np.minimum)
    pairs = [(x[0] + sign + y[0], combine(x[1], y[1])) for x in ps for y in qs]
    yield None, np.full(len(rows["p"]), 2)
    yield from (*ps, *qs, *pairs, *rs)
    for (text, truth), (last, own) in product([*ps, *qs, *pairs], rs):
        yield (f"({text})" if "∨" in text else text) + f" ∧ {last}", np.minimum(truth, own)


def histogram(rows, inside):
    return [int((inside & (rows["y"] == i)).sum()) for i in range(4)]


def run(counts, sign):
    steps = groupby(sign * (y - x) > 0 for x, y in pairwise(counts))
    return max((len(list(own)) for is_step, own in steps if is_step), default=0)


def uplift(counts, whole):
    return Fraction(sum(counts[2:]), sum(counts)) / Fraction(sum(whole[2:]), sum(whole))


HISTOGRAM_TERMS = {
    "base >= 12 and steps_up >= 2": lambda x, _: sum(x) >= 12 and sum(np.diff(x) > 0) >= 2,
    "run_up < 2 and steps_down <= 1": lambda x, _: run(x, 1) < 2 and sum(np.diff(x) < 0) <= 1,
    "run_down >= 2": lambda x, _: run(x, -1) >= 2,
    "max_share >= 40% and min_share > 0": lambda x, _: 5 * max(x) >= 2 * sum(x) and min(x) > 0,
    "uplift(2, 3) >= 1.1 and share(0) <= 0.25": lambda x, whole: (
        uplift(x, whole) >= Fraction(11, 10) and 4 * x[0] <= sum(x)
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_histograms_equal_brute_force(seed):
    frame, rows = table(seed)
    every = {text: histogram(rows, truth == 2) for text, truth in conditions(rows, seed)}
    for terms, is_true in HISTOGRAM_TERMS.items():
        found = fourfold.histograms(
            frame, target="y", condition=cedent(seed), quantifier=terms, weight="w"
        )
        expected = {
            x: " ".join(map(str, y)) for x, y in every.items() if sum(y) and is_true(y, every[None])
        }
        assert dict(found.to_polars()["condition", "counts"].rows()) == expected
        assert len(found) == len(expected) > 0
    checked = fourfold.check(frame, found[:3], weight="w")
    assert [(x["verdict"], x["counts"]) for x in checked] == [
        ("true", x["counts"]) for x in found[:3]
    ]


def measures(rows, inside):
    inside = inside & ~np.isnan(rows["x"] + rows["y"])
    x, y = rows["x"][inside], rows["y"][inside]
    if len(set(x)) < 2 or len(set(y)) < 2:
        return None
    counts = stats.contingency.crosstab(x, y).count
    test = stats.chi2_contingency(counts, correction=False)
    return {
        "rows": len(x),
        "tau": stats.kendalltau(x, y, method="asymptotic").statistic
        if len(x) > 2
        else np.sign(np.diff(x) * np.diff(y))[0],
        "chi": test.statistic,
        "p": test.pvalue,
        "cramer": np.sqrt(test.statistic / len(x) / (min(counts.shape) - 1)),
        "bits": mutual_info_score(None, None, contingency=counts) / np.log(2),
    }


TREND_TERMS = {
    "base >= 15 and kendall >= 0.213": lambda x: x["rows"] >= 15 and x["tau"] >= 0.213,
    "abs_kendall <= 0.107": lambda x: abs(x["tau"]) <= 0.107,
    "chi_square <= 0.21": lambda x: x["p"] <= 0.21,
    "chi_square >= 7.013 and cramer >= 0.313": lambda x: x["chi"] >= 7.013 and x["cramer"] >= 0.313,
    "mutual_information >= 0.413": lambda x: x["bits"] >= 0.413,
}


@pytest.mark.parametrize("seed", SEEDS[1:3])
def test_trends_equal_brute_force(seed):
    frame, rows = table(seed)
    every = {x: own for x, truth in conditions(rows, seed) if (own := measures(rows, truth == 2))}
    for terms, is_true in TREND_TERMS.items():
        keys = {"target": "y", "against": "x", "condition": cedent(seed), "quantifier": terms}
        found = {x["condition"]: x for x in fourfold.trends(frame, keys, weight="w")}
        assert found.keys() == {x for x, own in every.items() if is_true(own)} != set()
        for text, x in found.items():
            for name in ("rows", "tau", "cramer"):
                assert x[name] == pytest.approx(every[text][name])
            arrow = {1: "↑↑", 0: "~", -1: "↑↓"}[np.sign(round(every[text]["tau"], 12))]
            assert x["formula"] == " / ".join(filter(None, [f"x {arrow} y", text]))


def rule(rows, antecedent):
    """Its four-fold table, without the rows in which a side is unknown."""
    succedent = literal(rows, "y", [2, 3])[1]
    return [int(((antecedent == i) & (succedent == j)).sum()) for i in (2, 0) for j in (2, 0)]


def confidence(x):
    return Fraction(x[0], x[0] + x[1])


ACTION_TERMS = {
    "base >= 3 and difference >= 0.1": lambda x, y: (
        min(x[0], y[0]) >= 3 and confidence(y) - confidence(x) >= Fraction(1, 10)
    ),
    "before.confidence <= 0.5 and before.base > 0 and ratio >= 1.5": lambda x, y: (
        0 < confidence(x) <= 0.5 and 2 * confidence(y) >= 3 * confidence(x)
    ),
    "after.lift >= 1.25 and after.base >= 2": lambda x, y: (
        y[0] >= 2 and confidence(y) / Fraction(y[0] + y[2], sum(y)) >= 1.25
    ),
}


def actions(rows, stables, states):
    for (stable, truth), (before, after) in product(stables, states):
        x, y = (rule(rows, np.minimum(truth, own[1])) for own in (before, after))
        if sum(x[:2]) and sum(y[:2]):
            yield (stable, before[0], after[0]), x, y


def listed(found):
    return sorted(
        found.to_polars()["stable", "before", "after", "a", "b", "a2", "b2"].rows(), key=str
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_actions_equal_brute_force(seed):
    frame, rows = table(seed)
    states = list(permutations([literal(rows, "x", [i]) for i in range(3)], 2))
    every = list(actions(rows, conditions(rows, seed), states))
    for terms, is_true in ACTION_TERMS.items():
        keys = {"target": "y(2, 3)", "flexible": "x", "stable": cedent(seed), "quantifier": terms}
        found = fourfold.actions(frame, keys, weight="w")
        expected = [(*texts, *x[:2], *y[:2]) for texts, x, y in every if is_true(x, y)]
        assert listed(found) == sorted(expected, key=str) != []
    assert {x["verdict"] for x in fourfold.check(frame, found[:3], weight="w")} == {"true"}


def test_several_attributes_change_together():
    frame, rows = table(1)
    ranges = [([0], [1, 2]), ([0, 1], [2]), *(([i], [j]) for i, j in combinations(range(3), 2))]
    xs = [[literal(rows, "x", y) for y in x[::step]] for x in ranges for step in (1, -1)]
    qs = list(permutations([literal(rows, "q", [i]) for i in (0, 1)]))
    both = [
        [(f"{q[0]} ∧ {x[0]}", np.minimum(q[1], x[1])) for q, x in zip(*own, strict=True)]
        for own in product(qs, xs)
    ]
    every = list(actions(rows, [literal(rows, "p", [i]) for i in range(3)], [*xs, *qs, *both]))
    change = {"length": [1, 2], "attributes": {"x": "intervals", "q": "subsets"}}
    for terms, is_true in ACTION_TERMS.items():
        keys = {"target": "y(2, 3)", "change": change, "stable": {"attributes": {"p": "subsets 1"}}}
        expected = [(*texts, *x[:2], *y[:2]) for texts, x, y in every if is_true(x, y)]
        found = fourfold.actions(frame, keys, quantifier=terms, weight="w")
        assert listed(found) == sorted(expected, key=str) != []


def test_contrasts_equal_brute_force():
    frame, rows = table(1)
    keys = {"contrast": "r", "weight": "w"}
    groups, own = [literal(rows, "r", [i]) for i in range(3)], {"attributes": {"q": "subsets 1"}}
    cases = [
        ((one, other, text), [np.minimum(x, truth) for x in (u, v)])
        for ((one, u), (other, v)), (text, truth) in product(
            permutations(groups, 2), (literal(rows, "q", [i]) for i in (0, 1))
        )
    ]

    def named(found, *columns):
        return set(found.to_polars()["first", "second", *columns].rows())

    def distance(*truths):
        x, y = (np.array(histogram(rows, truth == 2)) for truth in truths)
        return np.abs(x / x.sum() - y / y.sum()).sum() / 2

    found = fourfold.histograms(frame, target="y", condition=own, quantifier="gap >= 0.3", **keys)
    assert (
        named(found, "condition")
        == {x for x, y in cases if distance(*y) >= 0.3 and x[0] < x[1]}
        != set()
    )

    taus = {x: [measures(rows, z == 2)["tau"] for z in y] for x, y in cases}
    found = fourfold.trends(
        frame, target="y", against="x", condition=own, quantifier="first.kendall >= 0.2", **keys
    )
    assert (
        named(found, "condition")
        == {x for x, (u, v) in taus.items() if u >= 0.2 and abs(u - v) >= 0.1}
        != set()
    )

    def gain(truth):
        before, after = (rule(rows, np.minimum(truth, literal(rows, "x", [i])[1])) for i in (0, 2))
        return confidence(after) - confidence(before)

    terms = "second.difference <= 0.3 and gap >= 0.2"
    found = fourfold.actions(
        frame, target="y(2, 3)", flexible="x", stable=own, quantifier=terms, **keys
    )
    gains = {x: list(map(gain, y)) for x, y in cases}
    expected = {x for x, (u, v) in gains.items() if v <= 0.3 and abs(u - v) >= 0.2}
    assert named(found.filter(before="x(0)", after="x(2)"), "stable") == expected != set()


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("histograms", {"quantifier": "step_up >= 1"}, "quantifier: .*steps_up"),
        (
            "histograms",
            {"target": "y", "quantifier": "uplift >= 2"},
            "categories of 'y' in brackets",
        ),
        ("histograms", {"quantifier": "max_share >= 40"}, "Write 0.4 or 40%"),
        ("histograms", {"condition": {"attributes": {"p": "cuts"}}}, "needs a quantifier"),
        ("histograms", {"target": "y", "contrast": "y"}, "column of a contrast"),
        ("trends", {"quantifier": "base(1) >= 2"}, "nothing in brackets"),
        ("trends", {"columns": "x"}, "two columns"),
        ("actions", {"flexible": "x"}, "say what is wanted"),
        ("actions", {"target": "y(3)"}, "--flexible"),
        ("actions", {"target": "y(3)", "flexible": "y"}, "target cannot also"),
        ("actions", {"target": "y(3)", "flexible": "x", "quantifier": "gain >= 1"}, "term 'gain'"),
    ],
)
def test_a_wrong_question_is_refused(kind, keys, message):
    with pytest.raises(FourfoldError, match=message):
        getattr(fourfold, kind)(table(0)[0], **keys)
