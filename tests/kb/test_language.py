"""Derived attributes, gaps, conditions, ``related``, ``dismiss`` and notes, from text to
triples."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fourfold
from fourfold import FourfoldError
from fourfold.grammar import arithmetic
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.ontology.kinds.items import ItemFinding
from tests.stored import report_at

PENGUINS = Path(__file__).parents[2] / "examples/penguins/penguins.csv"


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("[water/cement] +- strength", "[water / cement] ↑↓ strength"),
        ("[pressure × flow](>900) => y(1)", "[flow * pressure](> 900) ⇒ y(1)"),
        ("['air [K]'-(a-b)*2] ++ y", '["air [K]" - (a - b) * 2] ↑↑ y'),
        (
            "[heat 120 min before] ++ [heat 1 rows before]",
            "[heat 2h before] ↑↑ [heat 1 row before]",
        ),
        ("[x] ++ y / age(> 28) with medium", "x ↑↑ y / age(> 28) with medium"),
        ("Related a, b, c note 'so' by 'lab'", 'related a, b, c by "lab" note "so"'),
        ("a ~> b within 2h note 'so'", 'a ⇝ b within 2h note "so"'),
        ("dismiss (a(1) | b(1)) => c(1)", "dismiss a(1) ∨ b(1) ⇒ c(1)"),
        ("unrelated related, note", "unrelated related, note"),
        ("Follow  up {a, 'b c'} ~> {7} by 'lab'", 'follow up {a, "b c"} ⇝ {7} by "lab"'),
        ("known a(1) & b(> 2)", "known a(1) ∧ b(> 2)"),
        ("dismiss low Reads LOW by 'lab'", 'dismiss low reads low by "lab"'),
        ("known at ALWAYS reads low At 'WT 7'", 'known at always reads low at "WT 7"'),
        ("known ++ follow", "known ↑↑ follow"),
        ("dismiss dismiss", "dismiss dismiss"),
        ("related ++ dismiss", "related ↑↑ dismiss"),
        ("dismiss (yes) => note(missing)", "dismiss(yes) ⇒ note(missing)"),
    ],
)
def test_items_print_in_one_form_that_parses_back(written, canonical):
    assert show(parse_item(written)) == canonical
    assert parse_item(canonical) == parse_item(written)


_LEAVES = st.sampled_from([*map(arithmetic.Reading, ["a", "B", "c d", "1"]), 2.0, -0.5])
_TREES = st.recursive(
    _LEAVES, lambda x: st.builds(arithmetic.operation, st.sampled_from("+-*/"), x, x), max_leaves=6
)


@given(_TREES)
@settings(derandomize=True)
def test_any_arithmetic_parses_back(tree):
    tree = arithmetic.operation("-", arithmetic.Reading("x"), tree)
    assert arithmetic.derivation(arithmetic.name_of_expression(tree)) == tree


@pytest.fixture(scope="module")
def mixes():
    random = np.random.default_rng(0)
    water, cement = random.integers(0, 40, (2, 600)) * 1.0
    strength = -water / (cement + 1) + random.normal(size=600)
    probe = np.where(random.random(600) < 0.2, np.nan, random.normal(size=600))
    return pl.DataFrame(
        {
            "water": water,
            "cement": cement,
            "strength": strength,
            "probe": probe,
            "mix": ["a", "b"] * 300,
        }
    )


def test_arithmetic_counts_exactly_and_a_division_by_zero_is_missing(mixes):
    own = mixes.filter(pl.col("cement") > 0)
    ratio = own["water"] / own["cement"]
    trend, rule, gap = fourfold.check(
        mixes,
        "[Water/cement] +- strength",
        "[water / cement](> 1.5) => mix(a)",
        "[water / cement](missing) => mix(a)",
    )
    assert (trend["formula"], trend["verdict"]) == ("[water / cement] ↑↓ strength", "confirmed")
    assert trend["tau"] == pytest.approx(stats.kendalltau(ratio.round(9), own["strength"])[0])
    assert (rule["a"] + rule["b"], sum(rule[x] for x in "abcd")) == ((ratio > 1.5).sum(), len(own))
    assert (gap["a"] + gap["b"], gap["c"] + gap["d"]) == (600 - len(own), len(own))
    assert next(fourfold.cons("[water / cement] +- strength", mixes)).startswith(
        "[water / cement](>"
    )


def test_a_difference_is_not_off_by_a_rounding_error():
    frame = pl.DataFrame({"a": [310.1, 310.2], "b": [301.5, 301.5], "y": [1, 0]})
    assert [fourfold.check(frame, "[a - b](<= 8.6) => y(1)")[0][x] for x in "abcd"] == [1, 0, 0, 1]


def test_a_study_names_a_formula_and_its_own_parts_are_no_news(mixes):
    named = {"wc": {"formula": "water / cement", "cuts": [0.5, 1, 2]}}
    rules = fourfold.rules(mixes, attributes=named).filter(~pl.col("antecedent").str.contains("∧"))
    assert set(rules.about("wc", "water").to_polars()["step"]) == {"definition"}
    assert set(rules.about("wc", "strength").to_polars()["status"]) == {"new"}


@pytest.mark.parametrize("lag", ["2h", "2 rows"])
def test_a_lag_stays_within_its_unit_whatever_the_order_of_the_file(lag):
    random, start = np.random.default_rng(0), datetime(2024, 1, 1)
    frame = pl.DataFrame(
        [
            (unit, start + timedelta(hours=i), random.normal())
            for unit in "ab"
            for i in range(60)
            if i != 30
        ],
        ["unit", "time", "heat"],
        orient="row",
    )
    earlier = frame.select("unit", pl.col("time") + timedelta(hours=2), before="heat")
    by_time, by_rows = (
        frame.join(earlier, ["unit", "time"], "left"),
        frame.with_columns(before=pl.col("heat").shift(2).over("unit")),
    )
    frame = (by_time if lag == "2h" else by_rows).with_columns(y=pl.col("before").fill_null(0) > 0)
    shuffled = frame.drop("before").sample(fraction=1, shuffle=True, seed=0)
    for options in ({"by": "unit"}, {}):
        (found,) = fourfold.check(shuffled, f"[heat {lag} before](> 0) => y(true)", **options)
        assert [found[x] for x in "abcd"] == [frame["y"].sum(), 0, 0, (frame["before"] <= 0).sum()]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("[water +] ++ strength", "this arithmetic goes wrong"),
        ("[__import__('os')] ++ strength", "unknown function '__import__'"),
        ("[water * mix] ++ strength", "'mix' holds no numbers"),
        ("[watr * 2] ++ strength", "Did you mean 'water'"),
        ("[water 2h before] ++ strength", "no column of dates"),
        ("[2 * 3] ++ strength", "needs a column"),
        ("[" + "water + " * 70 + "1] ++ strength", "at most 60 operations"),
        ("related water, Water", "two different attributes"),
    ],
)
def test_a_mistake_is_named(mixes, formula, message):
    with pytest.raises(FourfoldError, match=message):
        fourfold.check(mixes, formula)


def test_missing_is_never_unknown_and_a_label_of_that_name_stays_one(mixes):
    gaps = mixes["probe"].is_nan().sum()
    (found,) = fourfold.check(mixes, "probe(missing) => mix(a)")
    assert (found["a"] + found["b"], found["c"] + found["d"]) == (gaps, 600 - gaps)
    assert found["sentence"] == "Where probe is missing, mix is more often a."
    frame = pl.DataFrame({"part": ["missing", "there", None], "y": [1, 0, 0]})
    assert [fourfold.check(frame, "part(missing) => y(1)")[0][x] for x in "abcd"] == [1, 0, 0, 1]


def test_an_influence_under_a_condition_accepts_an_exception():
    general, own = (
        "bill_length_mm +- bill_depth_mm",
        "bill_length_mm ++ bill_depth_mm / species(Gentoo)",
    )
    birds = (
        pl.read_csv(PENGUINS, null_values="NA").filter(species="Gentoo").drop_nulls("bill_depth_mm")
    )
    (found,) = fourfold.check(PENGUINS, own)
    assert (found["verdict"], found["rows"]) == ("confirmed", len(birds))
    assert found["tau"] == pytest.approx(
        stats.kendalltau(birds["bill_length_mm"], birds["bill_depth_mm"])[0]
    )
    assert found["sentence"].startswith("Where species is Gentoo: as bill_length_mm rises")
    assert all("/ species(Gentoo)" in x for x in fourfold.cons(own, PENGUINS))
    before, after = (
        set(
            fourfold.exceptions(PENGUINS, general, within="species", knowledge=x).to_polars()[
                "condition"
            ]
        )
        for x in ([], [own])
    )
    assert before - after == {"species(Gentoo)"}


def test_it_overrules_the_general_item_in_the_statuses():
    random = np.random.default_rng(0)
    x, line = random.normal(size=3000), random.choice(["a", "b"], 3000, p=[0.75, 0.25])
    frame = pl.DataFrame(
        {"x": x, "line": line, "y": np.where(line == "a", x, -x) + random.normal(size=3000) / 2}
    )
    before, after = (
        fourfold.rules(frame, target="y", knowledge=["x ++ y", *more]).filter(
            pl.col("antecedent").str.contains(r"line\(b")
        )
        for more in ([], ["x +- y / line(b)"])
    )
    assert len(before.filter(status="conflict")) > 0 == len(after.filter(status="conflict"))


@pytest.fixture(scope="module")
def bowl():
    """y is a U of x, v follows u, and w is noise."""
    x, u, w, *noise = np.random.default_rng(0).normal(size=(5, 2000))
    return pl.DataFrame({"x": x, "y": x**2 + noise[0] / 2, "u": u, "v": u + noise[1], "w": w})


@pytest.mark.parametrize(
    ("item", "status", "verdict"),
    [
        ("related x, y", "agreed", "confirmed"),
        ("unrelated y, x", "conflict", "contradicted"),
        ("dismiss x, y", "dismissed", "confirmed"),
        ("dismiss y", "dismissed", "not tested"),
        ("related x, w", "new", "no evidence"),
        ("unrelated x, w", "new", "true"),
    ],
)
def test_declarations_give_statuses_and_have_verdicts(bowl, item, status, verdict):
    rules = fourfold.rules(bowl, knowledge=[item])
    assert set(rules.about("x", "y").to_polars()["status"]) == {status}
    assert set(rules.about("u", "v").to_polars()["status"]) == {"new"}
    assert fourfold.check(bowl, item)[0]["verdict"] == verdict


def test_dismissing_a_rule_takes_its_variants_and_no_other_group(bowl):
    before = fourfold.rules(bowl).about("x", "y")
    rising = before.filter(
        pl.col("antecedent").str.contains(r"^x\(>[^,]*$"),
        pl.col("succedent").str.contains(r"^y\(>"),
    )[0]
    after = fourfold.rules(
        bowl, knowledge=[f"dismiss {rising['antecedent']} => {rising['succedent']}"]
    )
    group = set(before.filter(group=rising["group"]).formulas())
    assert set() < set(after.filter(status="dismissed").formulas()) <= group
    left = set(after.filter(status="new", redundant=False).about("x", "y").formulas())
    assert left == set(before.filter(redundant=False).formulas()) - group
    assert " dismissed, " in after.summary()


def test_unrelated_contradicts_an_influence(bowl):
    with pytest.raises(FourfoldError, match="contradict each other"):
        fourfold.rules(bowl, knowledge=["u ++ v", "unrelated v, u"])


def test_every_addition_reaches_other_sites_in_their_own_terms(mixes, tmp_path):
    knowledge = [
        '[water / cement] +- strength note "Abrams <b>"',
        "water +- strength / mix(a)",
        "probe(missing) ->+ mix(a)",
        "related cement, strength",
        "unrelated probe, water",
        "dismiss mix, probe",
    ]
    theirs = mixes.rename({"water": "H2O"}).with_columns(pl.col("H2O") / 2)
    one = {
        "sites": {"one": {"table": theirs}},
        "knowledge": [x.replace("water", "H2O").replace("30", "15") for x in knowledge],
    }
    two = {"sites": {"two": {"table": mixes}}}
    for name, study in (("one", one), ("two", two)):
        fourfold.run(study | {"disclosure": "open"}, tmp_path / name, validate=True)
    assert "Abrams &lt;b&gt;" in (tmp_path / "one/one/index.html").read_text("utf-8")
    (tmp_path / "align.toml").write_text(
        '[sites.one.align.columns]\nH2O = { to = "water", factor = 2 }\n'
    )
    sources = tmp_path / "one", tmp_path / "two"
    fourfold.compare(*sources, out=tmp_path / "all", align=tmp_path / "align.toml")
    fourfold.answer(tmp_path / "all", two | {"disclosure": "open"}, tmp_path / "two")

    def evidence(name):
        found = (x for own in report_at(tmp_path / name / name).answers for x in own.findings)
        items = (x for x in found if isinstance(x, ItemFinding))
        return sorted((x.verdict.value, x.rows, x.tau or 0) for x in items)

    assert len(evidence("one")) == len(knowledge)
    assert evidence("two") == evidence("one")
