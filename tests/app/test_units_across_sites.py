"""Sites that publish separately in different units. The data is simulated."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.predict import only_report
from fourfold.api.published_knowledge import published_layers

PER_MMOL = 38.67
"""The mg/dl of cholesterol in one mmol/l."""


def patients(seed, rows=400):
    """In °C and mg/dl. Fever and high cholesterol each make illness likelier."""
    random = np.random.default_rng(seed)
    heat, chol = random.normal(37 + seed / 4, 1, rows).round(1), random.normal(200, 40, rows)
    ill = random.random(rows) < 0.1 + 0.4 * (heat > 37.5) + 0.4 * (chol > 210)
    return pl.DataFrame({"heat": heat, "chol": chol.round(), "ill": ill})


def study(name, frame, heat, chol):
    attributes = {"heat": {"unit": heat, "bins": 3}, "chol": {"unit": chol, "bins": 3}}
    return {
        "publisher": f"https://{name}.example/",
        "disclosure": "open",
        "sites": {name: {"table": frame}},
        "attributes": attributes,
        "questions": {"q": {"target": "ill", "quantifier": "confidence >= 0.55 and base >= 20"}},
        "knowledge": ["heat ~= 37 °C within 1"][: bool(heat)],
    }


FRAMES = {name: patients(i) for i, name in enumerate("abc")}
OTHER = FRAMES["b"].with_columns(
    heat=(pl.col("heat") * 1.8 + 32).round(2), chol=pl.col("chol") / PER_MMOL
)
STUDIES = {
    "a": study("a", FRAMES["a"], "°C", "mg/dl"),
    "b": study("b", OTHER, "degF", "mmol/l"),
    "c": study("c", FRAMES["c"], "", ""),
}


def two_rounds(sites, out, **options):
    """The comparison after all have answered, and by rule and site the rows that meet both
    sides."""
    fourfold.compare(*sites.values(), out=out, **options)
    for name, folder in sites.items():
        fourfold.answer(out, STUDIES[name], folder)
    compared = fourfold.compare(*sites.values(), out=out, **options)
    assert not (out / "request.ttl").exists()
    query = """SELECT ?text ?site ?a { [] ff:text ?text ; ff:compares ?x .
        ?x a ff:RuleFinding ; ff:dataSet/rdfs:label ?site ; ff:a ?a }"""
    return compared, {(x["text"], x["site"]): x["a"] for x in fourfold.query(query, out)}


def assert_counted_as_in_one_unit(counts):
    for (text, site), a in counts.items():
        if "mmol" not in text:
            literals = re.findall(r"(heat|chol)\((.*?)\)", text)
            where = [
                f"ROUND({x} - {y.lstrip('<>= ')}, 6) {y.split()[0]} 0"
                for x, own in literals
                for y in own.split(", ")
            ]
            where.append("ill" if text.endswith("ill(true)") else "NOT ill")
            assert a == len(FRAMES[site].sql(f"SELECT * FROM self WHERE {' AND '.join(where)}")), (
                text
            )


def test_what_can_be_converted_is_and_the_rest_is_not_compared(tmp_path):
    sites = {x: fourfold.run(y, tmp_path / x).parent for x, y in STUDIES.items()}
    compared, counts = two_rounds(sites, out := tmp_path / "all")
    assert_counted_as_in_one_unit(counts)
    at_b = {text for text, site in counts if site == "b"}
    assert (
        {x for x in at_b if "chol" not in x} == {x for x, _ in counts if "chol" not in x} != set()
    )
    assert not any("chol(" in x for x in at_b)
    assert all(site == "b" for text, site in counts if "mmol" in text)
    (law,) = compared.to_polars().filter(question="knowledge").iter_rows(named=True)
    assert (law["pattern"], law["sites_counted"]) == ("heat ≈ 37 within 1", 3)

    levels = pl.read_csv(out / "levels.csv").filter(pl.col("level").is_in(["heat", "chol"]))
    assert len(levels) == 5
    for level, site, mean in levels["level", "site", "mean"].rows():
        assert mean == pytest.approx(FRAMES[site][level].mean(), rel=1e-3)
    page = compared.page.read_text("utf-8")
    assert "b cannot be compared with a and c on chol: mmol/l cannot be converted" in page
    assert "Converted at b: heat (degF to °C)." in page
    assert "at c, so that of the others is assumed: heat (°C) and chol (mg/dl)." in page

    query = 'SELECT ?unit { [] ff:attribute/ff:name "heat" ; qudt:hasUnit ?unit } ORDER BY ?unit'
    assert [x["unit"].rpartition("/")[2] for x in fourfold.query(query, out)] == ["DEG_C", "DEG_F"]

    # The analyst's factor reaches the sites in the next request.
    align = {"sites": {"b": {"align": {"columns": {"chol": {"factor": PER_MMOL}}}}}}
    compared, counts = two_rounds({x: sites[x] for x in "ab"}, out, align=align)
    assert_counted_as_in_one_unit({x: y for x, y in counts.items() if "chol" in x[0]})
    assert set(compared.to_polars()["sites_counted"]) == {2}
    assert "The units differ" not in compared.page.read_text("utf-8")


def test_an_export_in_a_new_unit_is_converted_to_that_of_the_last_edition(tmp_path):
    for frame, unit in ((FRAMES["a"], "degC"), (OTHER, "degF")):
        keys = {"table": frame["heat", "ill"], "align": {"columns": {"heat": {"unit": unit}}}}
        site = fourfold.run(keys, tmp_path / "site").parent
    (level,) = (x for x in only_report(site).levels if x.text == "heat")
    assert (level.attribute.unit, round(level.mean)) == ("°C", 37)


def test_an_included_item_means_the_same_in_other_units(tmp_path):
    frame = FRAMES["a"].select("heat", "ill", room=(pl.col("heat") - pl.col("chol") / 20).round(1))
    items = [
        "heat(> 37.5) => ill(true)",
        "[heat - room](> 10.02 K) => ill(true)",
        "room ~= [heat - 10] within 2.02",
        "[heat - room] ~= 10 within 2.02",
    ]

    def checked(table, unit, knowledge):
        units = dict.fromkeys(["heat", "room"], {"unit": unit})  # noqa: RUF024
        return fourfold.check(table, knowledge, attributes=units)

    (own := checked(frame, "°C", items)).report(tmp_path / "a")
    imperial = frame.with_columns((pl.col("heat", "room") * 1.8 + 32).round(2))
    other = checked(imperial, "°F", published_layers(tmp_path / "a")[0].text.splitlines())
    figures = [x.to_polars().select("a", "b", "^share.*$").rows() for x in (own, other)]
    assert Counter(figures[0]) == Counter(figures[1])
    assert figures[0][1][0] == len(frame.filter(pl.col("heat") - pl.col("room") > 10.02, "ill"))
    assert figures[0][3][2] == pytest.approx(
        ((frame["heat"] - frame["room"] - 10).abs() < 2.02).mean()
    )
