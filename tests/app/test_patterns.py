import csv
import io
import re
import sqlite3

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.grammar.judgements import Outcome
from fourfold.kb.procedures.patterns import PatternProcedure
from fourfold.ontology.shacl import violations
from tests.conftest import ROOT
from tests.stored import answers_at

PENGUINS = ROOT / "examples/penguins/penguins.csv"
LABEL = "<script>alert(1)</script>"

STUDY = """
table = "plant.csv"
split = "site"
knowledge = "knowledge.txt"

[questions.faults]
kind = "patterns"
target = "state"

[questions.crowds]
kind = "patterns"
model = "concentration"
columns = ["load", "heat"]
"""


def plant(seed, rows, linked=True):
    """A simulated plant. Heat follows the load, and faults follow the heat."""
    random = np.random.default_rng(seed)
    load = random.normal(50, 10, rows)
    heat = load + random.normal(0, 6, rows)
    faulty = (heat if linked else random.permutation(heat)) + random.normal(0, 6, rows) > 58
    columns = {"load": load.round(2), "heat": heat.round(2), "wind": random.random(rows).round(3)}
    return pl.DataFrame({**columns, "state": np.where(faulty, LABEL, "fine")})


@pytest.fixture(scope="module")
def sites():
    blind = plant(3, 300).with_columns(heat=pl.lit(None, pl.Float64))
    return {
        "a": plant(0, 800),
        "b": plant(1, 700),
        "c": plant(2, 600, False),
        "d": blind,
        "e": plant(4, 6),
    }


@pytest.fixture(scope="module")
def site(sites, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    tables = (table.with_columns(site=pl.lit(name)) for name, table in sites.items())
    pl.concat(tables).write_csv(folder / "plant.csv")
    (folder / "study.toml").write_text(STUDY)
    (folder / "knowledge.txt").write_text("load ->+ state(fine)")
    return fourfold.run(folder, folder / "site").parent


def test_the_filter_labels_patterns_like_any_rule():
    def statuses(*knowledge):
        found = fourfold.patterns(plant(0, 2000), columns=["load", "heat"], knowledge=knowledge)
        corners = found.filter(~pl.col("pattern").str.contains(","))
        assert {x["residual"] > 0 for x in corners} == {True, False}
        return {x["status"] for x in corners}, {x["explained_by"] for x in corners}

    assert statuses() == ({"new"}, {None})
    known, items = statuses("load ++ heat")
    assert known <= {"atomic", "logical", "agreed"}
    assert items == {"load ↑↑ heat"}
    assert statuses("load +- heat")[0] == {"conflict"}


def test_a_patterns_rules_have_the_counts_that_check_gives():
    rules = fourfold.patterns(PENGUINS).top(5).rules()
    assert len(rules) == 15
    formulas = [f"{x} => {y}" for x, y in rules.select("antecedent", "succedent").rows()]
    checked = fourfold.check(PENGUINS, *formulas).to_polars()
    assert checked.select(*"abcd").rows() == rules.select(*"abcd").rows()


def test_a_report_has_its_pictures_and_its_classifier(site):
    answers = answers_at(site / "a")
    assert answers["faults"].pictures
    assert answers["crowds"].pictures
    assert [x.name for x in answers["faults"].classes] == [LABEL, "fine"]


def effect(answer, finding):
    return PatternProcedure().effect(answer.findings.filter(iri=finding.iri))["effect"].item()


def test_other_sites_count_a_pattern_from_its_record(site, sites):
    found = {name: answers_at(site / name) for name in sites}
    best = next(
        x
        for x in found["a"]["faults"].findings
        if x.excess and re.fullmatch(r"heat\(<= [\d.]+\) ∧ state\(fine\)", x.pattern.text)
    )
    there = {
        name: next(x for x in own["faults"].findings if x.pattern == best.pattern)
        for name, own in found.items()
    }
    outcomes = [
        Outcome.HOLDS,
        Outcome.HOLDS,
        Outcome.FAILS,
        Outcome.NOT_TESTED,
        Outcome.TOO_FEW_ROWS,
    ]
    assert [x.outcome for x in there.values()] == outcomes
    cool = sites["c"]["heat"] <= float(re.findall(r"[\d.]+", best.pattern.text)[0])
    fine = sites["c"]["state"] == "fine"
    assert there["c"].observed == (cool & fine).sum()
    assert there["c"].expected == pytest.approx(cool.sum() * fine.mean(), rel=1e-5)
    assert (
        effect(found["a"]["faults"], there["a"]) > 1 > abs(effect(found["c"]["faults"], there["c"]))
    )
    crowd = found["a"]["crowds"].findings[0]
    (elsewhere,) = (x for x in found["b"]["crowds"].findings if x.pattern == crowd.pattern)
    assert (elsewhere.outcome, elsewhere.rank) == (Outcome.HOLDS, None)
    assert elsewhere.expected == pytest.approx(crowd.expected * 700 / 800, rel=1e-4)


def test_no_small_group_or_extreme_value_is_published(tmp_path):
    high = np.arange(300) >= 150
    load = high + np.random.default_rng(0).random(300)
    table = pl.DataFrame({"load": load, "high": high, "on": high ^ (np.arange(300) < 3)})
    found = fourfold.patterns(table)
    assert len(found.filter(pl.col("observed").is_between(1, 4)))
    page = found.report(tmp_path / "site")
    turtle = page.with_name("report.ttl").read_text("utf-8")
    listed = pl.read_csv(page.with_name("patterns.csv"))
    assert not listed["observed"].is_between(1, 4).any()
    assert "withheld" in page.read_text("utf-8")
    for text in (turtle, found.to_turtle()):
        assert not re.search(r"observedRows [1-4]\b", text)
        assert not any(f"{x:.6f}"[:-1] in text for x in table["load"])


def test_a_concentration_does_not_give_away_a_rare_label(tmp_path):
    shifts = ["day"] * 200 + ["night"] * 12 + ["relief"] * 9 + ["secret"]
    found = fourfold.patterns(pl.DataFrame({"shift": shifts}), model="concentration")
    assert "secret" in found.to_csv()
    folder = found.report(tmp_path / "site").parent
    assert not any("secret" in x.read_text("utf-8") for x in folder.iterdir())


@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        (r"ff:observedRows \d+", "ff:observedRows 3", "singles out"),
        (r"ff:residual \d\S*", "ff:residual -1e0", "sign"),
        (r"ff:priorLogOdds", "ff:other", "priorLogOdds"),
        (r"ff:leftEdge", "ff:other", "edges"),
    ],
)
def test_the_shapes_catch_a_broken_report(site, pattern, change, message):
    turtle, count = re.subn(pattern, change, (site / "a/report.ttl").read_text("utf-8"), count=1)
    assert count
    assert message in " ".join(violations(turtle.encode()))


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_shows_pictures_and_evidence_and_keeps_text_as_text(site, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 900})
    page.goto((site / "a/index.html").as_uri())
    assert page.locator("svg.density a.excess rect").count() >= 2
    assert page.locator(".class-name").all_inner_texts()[0].startswith(f"That state is {LABEL}")
    assert page.locator(".evidence .weight").count() >= 4
    assert page.locator(".summary .card.conflict").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert LABEL not in page.content()
    page.close()


def test_the_global_page_says_which_way_a_pattern_departs(site):
    page = (site / "index.html").read_text("utf-8")
    assert "More rows than expected where" in page
    assert "Fewer rows than expected where" in page
    assert not re.search(r"\d% against", page.partition("<h2>Does the knowledge")[0])


def test_the_command_gives_csv_and_sql(command):
    arguments = ["patterns", PENGUINS, "--columns", "island", "body_mass_g", "--format"]
    found = list(csv.DictReader(io.StringIO(command(*arguments, "csv").stdout)))
    assert list(found[0])[:5] == ["pattern", "order", "observed", "expected", "residual"]
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE penguins (island TEXT, body_mass_g REAL)")
    with PENGUINS.open() as file:  # As an import would, this leaves NA as text.
        database.executemany(
            "INSERT INTO penguins VALUES (:island, :body_mass_g)", csv.DictReader(file)
        )
    queries = command(*arguments, "sql").stdout.splitlines()
    assert [len(database.execute(x).fetchall()) for x in queries] == [
        int(x["observed"]) for x in found
    ]
    database.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "specis"}, "Did you mean 'species'"),
        ({"model": "concentraton"}, "Did you mean 'concentration'"),
        ({"order": 1}, "order: .* 2"),
        ({"alpha": 5}, "alpha"),
        ({"model": "concentration", "target": "sex"}, "has no target"),
        ({"columns": ["sex"]}, "at least two columns"),
        ({"wieght": "year"}, "Did you mean 'weight'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(fourfold.FourfoldError, match=message):
        fourfold.patterns(PENGUINS, **options)
