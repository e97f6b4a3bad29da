"""The heart example, against the figures of the method pages and the original files."""

import csv
import re
from pathlib import Path

import polars as pl
import pytest

import fourfold
from fourfold.ontology.kinds.rules import RuleFinding
from tests.conftest import ROOT
from tests.stored import contents, report_at

SITES = ["cleveland", "hungary", "switzerland", "va-long-beach"]


@pytest.fixture(scope="module")
def reports(heart_site):
    return [report_at(heart_site / x) for x in SITES]


def at_each_site(reports, question, text):
    asked = (next(x for x in report.answers if x.name == question) for report in reports)
    return [next(x for x in found.findings if x.pattern.text == text) for found in asked]


def test_exercise_angina_against_disease(reports):
    """At two sites, one patient lacks a value, and counts as the patient before."""
    expected = [(76, 23, 63, 141), (70, 20, 36, 168), (53, 1, 62, 7), (83, 12, 32, 20)]
    for question, sign in (("knowledge", "→+"), ("disease", "⇒")):
        found = at_each_site(reports, question, f"exang(true) {sign} num(> 0)")
        assert [(x.a, x.b, x.c, x.d) for x in found] == expected


def test_verdicts(reports):
    def verdicts(text):
        return [x.verdict.value for x in at_each_site(reports, "knowledge", text)]

    assert verdicts("age ↑↓ thalch") == ["confirmed", "confirmed", "confirmed", "no evidence"]
    assert verdicts("Fr≥0.9(num(> 0))") == ["false", "false", "true", "false"]
    assert verdicts("chol →+ num(> 0)")[2] == "not tested"  # Switzerland measured none.


def test_the_frequency_of_disease_explains_most_swiss_rules(heart_site):
    rules = pl.read_csv(heart_site / "switzerland/near-certain.csv")
    assert len(rules.filter(explained_by="Fr≥0.9(num(> 0))")) > len(rules) / 2 > 20


def test_every_rule_is_counted_at_every_site_as_check_counts_it(reports):
    rules = [
        [x for q in report.answers for x in q.findings if isinstance(x, RuleFinding)]
        for report in reports
    ]
    assert len({frozenset(x.pattern.iri for x in found) for found in rules}) == 1
    outcomes = {x.outcome.value for found in rules for x in found}
    assert outcomes >= {"withheld", "holds", "fails", "too few rows"}
    counted = [x for x in rules[1] if x.a is not None]
    assert min(sum(bool(x.rank) == own for x in counted) for own in (True, False)) >= 10
    hungary = pl.read_csv(ROOT / "examples/heart/heart.csv").filter(dataset="Hungary")
    hungary = hungary.with_columns(x.forward_fill() for x in hungary if x.null_count() < 5)
    settings = {"chol": {"missing": 0}, "trestbps": {"missing": 0}, "ca": {"cuts": [0, 1, 2]}}
    checked = fourfold.check(hungary, *(x.pattern.text for x in counted), attributes=settings)
    assert [(x.a, x.b, x.c, x.d) for x in counted] == [
        (x["a"], x["b"], x["c"], x["d"]) for x in checked
    ]


def test_the_same_input_gives_the_same_bytes_and_no_local_path(
    command_process, tmp_path, monkeypatch
):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    fourfold.run(ROOT / "examples/heart", tmp_path / "one", threads=1, cache=False)
    done = command_process(
        "run", "study.toml", "--out", tmp_path / "two", cwd=ROOT / "examples/heart"
    )
    assert done.returncode == 0
    one, two = contents(tmp_path / "one"), contents(tmp_path / "two")
    assert one.keys() == two.keys()
    assert [name for name in one if one[name] != two[name]] == []
    assert not any(re.search(re.escape(bytes(ROOT)) + rb"|heart\.csv", x) for x in one.values())


def test_the_example_is_the_four_original_files(shared):
    files = {
        "Cleveland": "cleveland",
        "Hungary": "hungarian",
        "Switzerland": "switzerland",
        "VA Long Beach": "va",
    }
    ours = pl.read_csv(ROOT / "examples/heart/heart.csv")
    for site, name in files.items():
        with (shared / f"data/tables/heart/processed.{name}.data").open() as file:
            original = [
                tuple(None if row[i] == "?" else float(row[i]) for i in (0, 4, 7, 13))
                for row in csv.reader(file)
            ]
        assert ours.filter(dataset=site).select("age", "chol", "thalch", "num").rows() == original


def test_patients_sorted_by_age_are_no_standstill():
    folder = Path(__file__).parents[2] / "examples/heart"
    found = fourfold.check(folder / "heart.csv", "age +- thalch", attributes=folder / "study.toml")
    assert not any("stand still" in x for x in found.notes())
