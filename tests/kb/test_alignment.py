import numpy as np
import polars as pl
import pytest

from fourfold.api.study import Study
from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_item
from fourfold.grammar.schema import Schema
from fourfold.inputs.files.sheets import read_sheet
from fourfold.inputs.tables.pool import Pool
from fourfold.kb.sites.alignment import Alignment, AlignSettings
from fourfold.kb.sites.genuine import is_genuine
from fourfold.kb.sites.translation import Translator
from fourfold.ontology.formulas import FormulaRecords

PREFIXES = """@prefix : <https://plant.example/terms#> . @prefix all: <https://group.example/terms#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix qudt: <http://qudt.org/schema/qudt/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""
FRAME = pl.DataFrame(
    {
        "Gerät": ["Kreisel", "Kolben", "Ventil", "Kreisel"],
        "Ort": ["Ventil", "Hof", "Hof", "Hof"],
        "T": [32.0, 212.0, -999.0, 98.6],
    }
)


def aligned(tmp_path, turtle=None, **settings):
    if turtle:
        (tmp_path / "terms.ttl").write_text(PREFIXES + turtle, encoding="utf-8")
    alignment = Alignment.read(
        AlignSettings.check(settings | {"file": turtle and "terms.ttl"}), tmp_path
    )
    table = Pool([alignment.sheet(read_sheet(FRAME))]).table({})
    return alignment, {
        x.name: [x.categories[i] if i >= 0 else None for i in table.codes[x.name]]
        for x in table.schema
    }


def test_a_table_maps_names_categories_and_units(tmp_path):
    columns = {
        "gerät": {"to": "device", "categories": {"kreisel": "pump", "Kolben": "pump"}},
        "T": {"factor": 5 / 9, "offset": -160 / 9, "missing": -999},
    }
    alignment, table = aligned(tmp_path, columns=columns)
    assert table["device"] == ["pump", "pump", "Ventil", "pump"]
    assert table["T"] == ["0", "100", None, "37"]
    assert alignment.reversible(alignment.column("Gerät").categories) == {}
    with pytest.raises(FourfoldError, match="Did you mean 'Gerät'"):
        aligned(tmp_path, columns={"Gerat": "device"})


def test_skos_matches(tmp_path):
    alignment, table = aligned(
        tmp_path,
        """:d skos:prefLabel "Gerät" ; skos:exactMatch all:device .
        :Ventil skos:inScheme :d ; skos:exactMatch all:valve .
        :Kreisel skos:broadMatch all:pump .
        :T skos:exactMatch all:twice ; qudt:conversionMultiplier 2 ; qudt:conversionOffset 1 .
        :e skos:notation "E-101" ; skos:exactMatch all:Trip .""",
    )
    assert table["device"] == ["pump", "Kolben", "valve", "pump"]
    assert table["Ort"][0] == "Ventil"
    assert table["twice"][:2] == ["66", "426"]
    assert alignment.reversible(alignment.events)["e-101"] == "Trip"


def test_owl_gives_equivalent_narrower_and_inferred_classes_and_imports_nothing(java, tmp_path):
    alignment, table = aligned(
        tmp_path,
        """<https://plant.example/terms> a owl:Ontology ; owl:imports <file:///no/such/ontology.owl> .
        :moves a owl:ObjectProperty . :Water a owl:Class . all:pump a owl:Class ; rdfs:subClassOf all:machine ;
            owl:equivalentClass [ a owl:Restriction ; owl:onProperty :moves ; owl:someValuesFrom :Water ] .
        :Kreisel a owl:Class ; rdfs:subClassOf all:pump .
        :Kolben a owl:Class ; rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :moves ; owl:someValuesFrom :Water ] .
        :Ventil a owl:Class ; owl:equivalentClass all:valve .""",
    )
    assert table["Gerät"] == ["pump", "pump", "valve", "pump"]
    assert alignment.reversible(alignment.column("Gerät").categories) == {"ventil": "valve"}


def test_sites_are_converted_to_the_first_unit_before_they_are_binned(caplog):
    heat = [0.0, 10, 20, 37]
    tables = {
        "a": (heat, "°C", ["0.5", "1.5", "2", "3"], "g/l"),
        "b": ([32.0, 50, 68, 98.6], "degF", ["<50.5", "150", "200", "0"], "mg/dl"),
        "c": (heat, "", ["5", "6", "7", "8"], "mmol/l"),
    }
    sites = {
        name: {
            "table": pl.DataFrame({"heat": x, "fat": y}),
            "align": {"columns": {"heat": {"unit": x_unit}, "fat": {"unit": y_unit}}},
        }
        for name, (x, x_unit, y, y_unit) in tables.items()
    }
    a, b, c = (
        x.table for x in Study({"sites": sites, "attributes": {"fat": {"missing": 0}}}).sites()
    )
    assert [x.values("heat").tolist() for x in (a, b, c)] == [heat] * 3
    assert b.values("fat") == pytest.approx([0.505, 1.5, 2, np.nan], nan_ok=True)
    assert b.censored["fat"].tolist() == [-1, 0, 0, 0]
    assert c.is_missing("fat").all()
    units = {x.name: x.unit for x in c.schema}
    assert units == {"heat": "°C", "fat": "g/l", "fat in mmol/l": "mmol/l"}
    assert "'heat' states no unit" in caplog.text
    assert "mmol/l cannot be converted to g/l" in caplog.text


@pytest.mark.parametrize(
    "target",
    [
        "qudt:conversionMultiplier 1.0 ; qudt:conversionOffset 273.15",
        "qudt:hasUnit <http://qudt.org/vocab/unit/DEG_C>",
    ],
)
@pytest.mark.parametrize(
    "source",
    [
        "qudt:conversionMultiplier 0.5555555555555555556 ; qudt:conversionOffset 459.67",
        "qudt:hasUnit <http://qudt.org/vocab/unit/DEG_F>",
    ],
)
def test_qudts_way_to_the_si_unit_is_undone_for_the_target(source, target, tmp_path):
    turtle = f":T skos:exactMatch all:celsius ; {source} . all:celsius {target} ."
    _, table = aligned(tmp_path, turtle, columns={"T": {"missing": -999}})
    assert table["celsius"] == ["0", "100", None, "37"]


def columns_with(tmp_path, turtle, **keys):
    (file := tmp_path / "terms.ttl").write_text(PREFIXES + turtle, encoding="utf-8")
    (site,) = Study({"table": FRAME.drop("T"), "align": {"file": str(file)}, **keys}).sites()
    return {x.name: x.categories for x in site.table.schema}


@pytest.mark.parametrize(
    "turtle",
    [
        """:x1 skos:prefLabel "Apparatus"@en, "Gerät"@de ; skos:exactMatch all:c7 .
        all:c7 skos:prefLabel "device"@en-GB, "aparát"@cs . :Ort skos:exactMatch all:place .""",
        "all:device skos:exactMatch :Gerät . :Ort skos:exactMatch all:place .",
        "all:device skos:exactMatch :Gerät . all:place skos:exactMatch :Ort .",
        "all:device skos:narrowMatch :Gerät . all:place skos:exactMatch :Ort .",
        """all:device skos:prefLabel "Gerät"@de, "aparát"@cs . :x skos:exactMatch all:device .
        :y skos:altLabel "Ort" ; skos:exactMatch all:place .""",
    ],
)
def test_a_match_holds_in_any_language_and_from_either_side(turtle, tmp_path, caplog):
    assert list(columns_with(tmp_path, turtle)) == ["device", "place"]
    assert "nothing" not in caplog.text


def test_a_mapping_that_cannot_apply_says_so(tmp_path, caplog):
    assert "Ort" in columns_with(tmp_path, ":Alter skos:exactMatch all:age .")
    assert "terms.ttl matches nothing. It looks for 'Alter'" in caplog.text
    turtle = ":Gerät skos:exactMatch all:device . :Ort skos:narrowMatch all:yard ."
    assert list(columns_with(tmp_path, turtle)) == ["device", "Ort"]
    assert "'Ort' is wider than the shared 'yard'" in caplog.text
    shared = {"attributes": {"Ort": {"label": "place"}}}
    assert "Ort" in columns_with(tmp_path, ":Platz skos:exactMatch all:Ort .", **shared)


@pytest.mark.parametrize(
    ("own", "shared"),
    [
        ("p ≈ [v ^ 3 * 0.002] within 0.1 / t(> 32)", "p ≈ [v ^ 3 * 2] within 100 / t(> 0)"),
        ("p ≈ 1.5 within 10%", "p ≈ 1500 within 10%"),
        *[(x, x) for x in ["p ≈ [v ^ 3 * 2] kW within 10% / t(> 5 °C)", "Fr≥0.5(t(> 5 K))"]],
    ],
)
def test_an_item_is_converted_where_it_states_no_unit_of_its_own(own, shared):
    columns = {"p": {"factor": 1000}, "t": {"factor": 5 / 9, "offset": -160 / 9}}
    translate = Translator(Alignment(AlignSettings.check({"columns": columns})))
    records = FormulaRecords(Schema(Attribute(x, Scale.BINNED, ("any",)) for x in "ptv"))
    pattern = translate(records.pattern(parse_item(own).formula))
    assert (pattern.text, is_genuine(pattern)) == (shared, True)
