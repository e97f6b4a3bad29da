import json
from functools import partialmethod

import pandas as pd
import polars as pl
import pytest
import rdflib

import fourfold
from fourfold.grammar.errors import FourfoldError
from tests.simulated import graded

FRAME = graded(rows=400)


@pytest.fixture(scope="module")
def rules():
    return fourfold.rules(
        FRAME, quantifier="confidence >= 0.8 and base >= 30", knowledge=["A ++ B"]
    )


def test_verbs_compose_and_change_nothing(rules):
    before = rules.to_polars()
    chosen = rules.filter(pl.col("a") > 100, status=["atomic", "logical"]).top(3, "leverage")
    leverage = (pl.col("a") * pl.col("d") - pl.col("b") * pl.col("c")) / len(FRAME) ** 2
    expected = (
        before.filter(pl.col("a") > 100, pl.col("status").is_in(["atomic", "logical"]))
        .select(leverage)
        .to_series()
    )
    assert chosen.measures("leverage")["leverage"].to_list() == pytest.approx(
        expected.sort(descending=True)[:3].to_list()
    )
    assert len(rules.leaders()) == before["group"].n_unique()
    assert rules.top(1, "p_value")[0]["p_value"] == before["p_value"].min()
    assert rules.to_polars().equals(before)
    with pytest.raises(FourfoldError, match="Did you mean 'lift'"):
        rules.sort("lfit")


def test_the_rows_that_a_rule_covers(rules):
    rule = rules.filter(antecedent="A(1)", succedent="B(1, 2)")
    numbered = FRAME.with_row_index().filter(A=1)
    assert rule.rows(0).tolist() == numbered["index"].to_list()
    assert rule.rows(0, "b").tolist() == numbered.filter(pl.col("B") > 2)["index"].to_list()


def test_conversions_hold_every_result(rules, monkeypatch):
    monkeypatch.setattr(pl.DataFrame, "iter_slices", partialmethod(pl.DataFrame.iter_slices, 7))
    chosen = rules.about("A", "B")[:40]
    assert (
        len(chosen.to_pandas())
        == len(json.loads(chosen.to_json()))
        == len(chosen.to_csv().splitlines()) - 1
        == 40
    )
    ff = rdflib.Namespace("https://w3id.org/fourfold#")
    assert len(set(chosen.to_rdflib().subjects(rdflib.RDF.type, ff.RuleFinding))) == 40
    assert "The first 20" in repr(chosen)
    assert chosen._repr_html_().count("<tr>") == 21


def test_a_frame_is_not_changed():
    frame = pd.DataFrame(FRAME.to_dict(as_series=False))
    copy = frame.copy()
    assert fourfold.rules(frame).to_polars().equals(fourfold.rules(FRAME).to_polars())
    assert frame.equals(copy)
