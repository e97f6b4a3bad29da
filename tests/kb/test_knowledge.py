import numpy as np
import polars as pl
import pytest
from scipy import stats

import fourfold
from fourfold.grammar.errors import FourfoldError
from tests.conftest import ROOT
from tests.simulated import graded, noise, shaped

PENGUINS = ROOT / "examples/penguins/penguins.csv"


def counts(finding):
    return tuple(finding[cell] for cell in "abcd")


def test_verdicts_agree_with_scipy():
    frame = shaped(lambda a, c: 0.2 * a, rows=300)
    up, down, none, fisher = fourfold.check(
        frame, "A ++ B", "A +- B", "C ->+ N2(true)", "A(> 0) ->+ B(> 0)"
    )
    assert [x["verdict"] for x in (up, down, none)] == ["confirmed", "contradicted", "no evidence"]
    assert (up["tau"], up["p_value"]) == pytest.approx(
        tuple(stats.kendalltau(frame["A"], frame["B"]))
    )
    table = [
        [len(frame.filter((pl.col("A") > 0) == x, (pl.col("B") > 0) == y)) for y in (True, False)]
        for x in (True, False)
    ]
    assert counts(fisher) == tuple(np.ravel(table))
    assert fisher["p_value"] == pytest.approx(stats.fisher_exact(table).pvalue)


def test_check_takes_formulas_one_by_one_in_lists_or_as_findings():
    frame = graded(rows=300)
    one_by_one = fourfold.check(frame, "A ++ B", "A ++ C").to_polars()
    assert fourfold.check(frame, ["A ++ B", "A ++ C"]).to_polars().equals(one_by_one)
    rules = fourfold.rules(frame, quantifier="confidence >= 0.9 and base >= 50").top(5)
    again = fourfold.check(frame, rules)
    assert [(*counts(x), x["verdict"]) for x in again] == [(*counts(x), "true") for x in rules]
    assert len(again) == 5
    assert [x["verdict"] for x in fourfold.check(frame, fourfold.suggest(frame))] == ["confirmed"]
    with pytest.raises(FourfoldError, match=r"a formula is a text, .* not int"):
        fourfold.check(frame, [7])


def test_what_a_table_cannot_test_is_not_tested():
    frame = graded().with_columns(D=pl.lit(None, pl.Float64))
    assert [x["verdict"] for x in fourfold.check(frame, "A ++ D", "A ~> B", "Fr>=0.5(D(> 1))")] == [
        "not tested"
    ] * 3


@pytest.mark.parametrize(
    "lines",
    [
        ["A ++ B", "# a comment", "B +- A"],
        ['A ++ B by "x"', "", "A +- B"],
        ["A ->+ Noise(x)", "", "A ->+ Noise(y)"],
        ["Fr>=0.9(A(1))", "", "Fr>=0.5(!A(1))"],
    ],
)
def test_items_that_contradict_each_other_name_both_lines(lines):
    with pytest.raises(FourfoldError, match=r"line 1 .* line 3 .* contradict each other"):
        fourfold.rules(graded(rows=50), knowledge=lines)


def test_sources_may_disagree_and_the_report_shows_it(tmp_path):
    page = fourfold.rules(graded(rows=50), knowledge=['A ++ B by "x"', 'A +- B by "y"']).report(
        tmp_path / "site"
    )
    assert page.read_text().count("The sources disagree") == 2


def test_all_three_species_of_penguin_are_exceptions():
    item = "bill_length_mm +- bill_depth_mm"
    assert fourfold.check(PENGUINS, item)[0]["verdict"] == "confirmed"
    species = {f"species({name})" for name in ("Adelie", "Chinstrap", "Gentoo")}
    assert {
        x["condition"] for x in fourfold.exceptions(PENGUINS, item, within="species")
    } == species
    found = fourfold.exceptions(PENGUINS, item)
    assert {x["condition"] for x in found[:3]} == species
    again = fourfold.check(PENGUINS, *(x["rule"] for x in found))
    assert list(map(counts, again)) == list(map(counts, found))


def test_department_a_is_the_only_exception_at_berkeley(shared):
    table, item = shared / "data/tables/ucb-admissions.csv", "Gender(Male) ->+ Admit(Admitted)"
    (overall,) = fourfold.check(table, item, weight="Freq")
    assert (overall["verdict"], counts(overall)) == ("confirmed", (1198, 1493, 557, 1278))
    (exception,) = fourfold.exceptions(table, item, weight="Freq")
    assert exception["rule"] == "Gender(Male) ⇒ Admit(Rejected) / Dept(A)"
    assert counts(exception) == (313, 512, 19, 89)


def test_a_pair_is_an_exception_only_if_it_says_more_than_either():
    frame = noise(0, 6000)
    turned = (pl.col("kind") == "pump") & pl.col("flag")
    frame = frame.with_columns(z=pl.when(turned).then(-pl.col("x")).otherwise("x") + pl.col("y"))
    assert [
        x["condition"]
        for x in fourfold.exceptions(frame, "x ++ z", within=["kind", "flag", "grade"])
    ] == ["flag(true) ∧ kind(pump)"]
    frame = frame.with_columns(
        z=pl.when(kind="pump").then(-pl.col("x")).otherwise("x") + pl.col("y")
    )
    assert [
        x["condition"]
        for x in fourfold.exceptions(frame, "x ++ z", within=["kind", "flag", "grade"])
    ] == ["kind(pump)"]


def test_the_papers_exceptions_are_the_true_conditional_rules_of_the_opposite_item():
    frame = graded().with_columns(B=pl.when(C=2).then(6 - pl.col("B")).otherwise("B"))
    quantifier = "confidence >= 0.9 and support >= 0.05"
    found = fourfold.exceptions(frame, "A ++ B with medium", within="C", quantifier=quantifier)
    opposite = [
        x.replace(" where", f" / C({c}) where")
        for x in fourfold.cons("A +- B", frame, quantifier)
        for c in range(1, 6)
    ]
    expected = {
        x["table_of"]: counts(x) for x in fourfold.check(frame, *opposite) if x["verdict"] == "true"
    }
    assert expected
    assert {x["rule"]: counts(x) for x in found} == expected


def test_noise_gets_no_suggestion_and_no_exception():
    frames = [noise(seed) for seed in range(100)]
    assert sum(len(fourfold.suggest(frame, cache=False)) > 0 for frame in frames) <= 5
    for item in ("x ++ y", "flag(true) ->+ kind(pump)"):
        assert sum(len(fourfold.exceptions(frame, item)) > 0 for frame in frames) <= 5


def test_a_trend_is_suggested_until_it_is_known():
    frame = shaped(lambda a, c: -a)
    assert [x["formula"] for x in fourfold.suggest(frame)] == ["A ↑↓ B"]
    assert len(fourfold.suggest(frame, ["A +- B"])) == 0


def test_suggest_refuses_a_contrast():
    with pytest.raises(FourfoldError, match="Leave 'contrast' out"):
        fourfold.suggest(graded(rows=50), question={"contrast": "Noise"})


def test_the_ends_of_a_chain_are_not_suggested():
    frame = shaped(lambda a, c: a).with_columns(D=pl.col("B") + 0.5 * pl.col("C")).drop("C")
    assert {x["formula"] for x in fourfold.suggest(frame)} == {"A ↑↑ B", "B ↑↑ D"}


def test_suggestions_about_categories_read_back_and_set_rules_aside():
    lines = [x["formula"] for x in fourfold.suggest(PENGUINS)]
    assert any("species(" in line for line in lines)
    assert {x["verdict"] for x in fourfold.check(PENGUINS, *lines)} == {"confirmed"}
    before, after = (
        len(fourfold.rules(PENGUINS, knowledge=x).filter(status="new")) for x in (None, lines)
    )
    assert after < before / 2


def test_the_loop_on_the_gas_turbine(shared):
    frame = pl.concat(
        pl.read_csv(x, infer_schema_length=None)
        for x in sorted(shared.glob("data/tables/gas-turbine/*.csv"))
    )
    accepted = [x["formula"] for x in fourfold.suggest(frame)[:15]]
    assert "AT ↑↓ NOX" in accepted
    rules = fourfold.rules(frame, knowledge=accepted)
    trends = rules.filter(~pl.col("antecedent").str.contains("[∧,]"))
    known = ["atomic", "logical", "agreed"]
    assert len(rules) <= 10_000
    assert len(rules.filter(status=known)) >= 0.75 * len(rules)
    assert len(trends.filter(status=known)) >= 0.95 * len(trends)
    departures = rules.filter(status="new", leads=True).to_polars()["departure"]
    assert len(departures) <= 200
    assert departures.is_sorted(descending=True)
