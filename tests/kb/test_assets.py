import re

import numpy as np
import polars as pl
import pytest
from pyoxigraph import RdfFormat, Store
from scipy.stats import kendalltau

import fourfold
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.inputs.assets.tag_lists import likely_pattern
from fourfold.kb.procedures.shared.generalisation import generalised
from fourfold.kb.sites.beliefs import item_findings
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.vocabulary import PREFIXES
from tests.conftest import ROOT
from tests.fleets import BEARINGS, hall, north, south
from tests.ontology.test_ontology import consistent

CLASSES = ROOT / "examples/fleet/classes.ttl"


def tag_list(*rows, headings=("tag", "asset", "class")):
    return pl.DataFrame([x.split(",") for x in rows], list(headings), orient="row")


def instances(items, assets, columns, **keys):
    """For each item, its instances in tags."""
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(20, len(columns))), list(columns))
    (site,) = Study({"table": frame, "assets": assets, "knowledge": items, **keys}).sites()
    return [[show(y.in_tags) for y in x.instances] for x in site.written]


def paired(item, *rows, **keys):
    tags = tag_list(*rows, **keys)
    return instances([item], tags, [x for x in tags["tag"] if x])[0]


@pytest.fixture(scope="module")
def small():
    return north(machines=7, rows=80)


def test_two_items_give_160_verdicts_and_the_planted_bearing_leads(tmp_path):
    table, tags = north(rows=80)
    found = fourfold.check(table, BEARINGS, assets=tags, knowledge=BEARINGS)
    assert len(set(found.formulas())) == 160
    (planted,) = found.filter(exception=True)
    assert (planted["formula"], planted["verdict"]) == ("WT07_Pwr ↑↑ WT07_GenBrg", "contradicted")
    for row in list(found)[::23]:
        assert row["tau"] == pytest.approx(kendalltau(*table[row["formula"].split(" ↑↑ ")])[0])
    page = found.report(tmp_path / "site")
    first = re.search(r"(?s)<main.*?<li>(.*?)</li>", page.read_text(encoding="utf-8"))[1]
    assert "holds for 79 of 80 bearing temperatures; not for WT07" in first
    verdicts = item_findings(read_report(page.with_name("report.ttl").read_bytes()))
    assert [(len(x.instances), x.is_contradicted) for x in verdicts] == [(80, True), (80, False)]


def test_a_bearing_that_merely_does_not_follow_is_an_exception():
    table, tags = north(machines=7, rows=150, fault=0)
    found = fourfold.check(table, BEARINGS[0], assets=tags, knowledge=BEARINGS)
    assert [x["asset"] for x in found.filter(exception=True)] == ["WT07's generator"]


def test_chance_contradicts_no_instance():
    names = [f"M{i}_{x}" for i in range(100) for x in "xy"]
    frame = pl.DataFrame(np.random.default_rng(1).normal(size=(40, 200)), names)
    found = fourfold.check(frame, "x ++ y", tags="{asset}_{class}", independent=True).to_polars()
    assert (found["p_value"] < 0.05).sum() > 1
    assert set(found["verdict"]) == {"no evidence"}


def test_machines_as_rows_and_as_tags_give_the_same_findings():
    rows, tags = south(rows=60)
    wide = rows.pivot("turbine", index="stamp", separator=".")
    each = [
        tags.with_columns(pl.col("signal") + f".S{i}", asset=pl.lit(f"S{i}")) for i in range(1, 5)
    ]
    one, other = (
        fourfold.rules(
            x, assets=y, machine="turbine", target="active power", knowledge=BEARINGS[:1]
        )
        for x, y in ((rows, tags), (wide, pl.concat(each)))
    )
    columns = "antecedent", "succedent", *"abcd", "status"
    assert "generator bearing temperature" in "".join(one.formulas())
    assert set(one.to_polars()[columns].rows()) == set(other.to_polars()[columns].rows())


def test_the_nearest_tag_is_on_the_asset_then_its_whole_then_its_feeder():
    rows = (
        "t1,a/x,t,",
        "p1,a/x,p,",
        "t2,a/y,t,",
        "p2,a,p,",
        "t3,b,t,",
        "p3,c,p,b",
        "t4,d,t,",
        ",c,,a",
    )
    found = paired("p ++ t", *rows, headings=("tag", "asset", "class", "feeds"))
    assert found == ["p1 ↑↑ t1", "p2 ↑↑ t2", "p3 ↑↑ t3"]


def test_a_machine_never_borrows_the_tag_of_another(caplog):
    rows = "t1,f/m1,t", "u1,f/m1,u", "p1,f/m1/rotor,p", "t2,f/m2,t", "u2,f/m2,u", "air,mast,air"
    assert paired("p ++ t", *rows) == ["p1 ↑↑ t1"]
    assert "is not tested for 't2'" in caplog.text
    assert paired("air ++ t", *rows) == ["air ↑↑ t1", "air ↑↑ t2"]
    rows = "t1,a,t", "p1,a/damper,p", "t2,b,u/t", "v,b,v", "w,b,w", "x,c,x"
    assert paired("p ++ t", *rows) == ["p1 ↑↑ t1"]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("p ++ t", "line 1: 'p1' and 'p2' are equally near to 't1'"),
        ("presure ++ t", "unknown column or class 'presure'. Did you mean 'pressure'"),
        ("t1 ++ t2", 'set machine = "none"'),
    ],
)
def test_a_mistake_is_named(item, message):
    rows = "t1,m,t", "p1,m,pressure/p", "p2,m,pressure/p", "t2,n,t", "p3,n,pressure/p"
    with pytest.raises(FourfoldError, match=message):
        paired(item, *rows)


def test_a_model_that_names_no_column_is_refused(small):
    with pytest.raises(FourfoldError, match="no column or alarm is a tag"):
        fourfold.rules(small[0], assets=tag_list("other,m,power"))


def test_a_narrower_item_takes_its_instances_from_a_wider_one(small):
    items = [BEARINGS[0], "WT07_Pwr +- WT07_GenBrg"]
    (site,) = Study({"table": small[0], "assets": small[1], "knowledge": items}).sites()
    assert [len(x.instances) for x in site.written] == [27, 1]
    assert show(site.items[-1]) == 'power ↑↓ "generator bearing temperature" / machine(WT07)'
    assert [x.check.verdict.is_for for x in site.verdicts_on(site.written)] == [True, True]


def test_cons_applies_to_each_instance(small):
    table, tags = small
    rules = list(fourfold.cons(BEARINGS[0], table, "confidence >= 0.9", assets=tags))
    pairs = {tuple(re.findall(r"WT\d+_\w+", x)) for x in rules}
    assert {(x[0], x[-1]) for x in pairs} == {
        (f"{x[:4]}_Pwr", x) for x in table.columns if "Brg" in x
    }
    rule = "WT03_Pwr(high) => WT03_RotBrg({}) where confidence >= 0.9"
    follows = (
        fourfold.is_4ft_consequence(BEARINGS[0], rule.format(x), table, assets=tags)
        for x in ("high", "low")
    )
    assert list(follows) == [True, False]


def test_an_item_is_suggested_and_offered_on_classes_where_it_mostly_holds(small):
    table, tags = small
    table = table.select("time", pl.col(r"^WT0[1-3]_(Pwr|...Brg)$"))
    assert 'power ↑↑ "bearing temperature"' in fourfold.suggest(table, assets=tags).formulas()
    (site,) = Study({"table": table, "assets": tags}).sites()
    right, wrong = (
        parse_item(f'power {x} "pump bearing temperature"').formula for x in ("++", "+-")
    )
    assert show(generalised(right, site).item) == 'power ↑↑ "bearing temperature"'
    assert generalised(wrong, site) is None


@pytest.mark.parametrize(
    "keys",
    [
        {"assets": CLASSES},
        {"align": {"columns": {"P": "power", "outdoor temperature": "ambient temperature"}}},
    ],
)
def test_two_sites_tags_of_one_class_are_one_attribute_in_one_unit(small, keys):
    rows, tags = south(rows=30)
    sites = {"n": {"table": small[0], "assets": small[1]}, "s": {"table": rows, "assets": tags}}
    _, site = Study({"sites": sites, **keys}).sites()
    table = site.table
    assert table.values("power") == pytest.approx(rows["P"] * 1000)
    assert table.values("ambient temperature") == pytest.approx((rows["T_out"] - 32) / 1.8)
    assert table.schema["T_gen"].name == "generator bearing temperature"
    assert (table.machines.column, np.isnan(table.times).sum()) == ("machine", 0)


def test_one_file_is_tested_on_both_wind_farms_in_their_own_names_and_units(shared):
    folder = shared / "known/wind-farm"
    haute = pl.read_csv(folder / "haute-borne-2014.csv.gz", n_rows=60_000)[::7]
    homer = pl.read_csv(folder / "homer.csv.gz", n_rows=3000)
    sites = {
        "haute": {"table": haute, "assets": folder / "haute-borne-tags.csv"},
        "homer": {"table": homer, "assets": folder / "homer-tags.csv", "long": ["tag", "value"]},
    }
    items = ['"wind speed" ++ power', "Fr>=0.1(power(> 200))", "Fr>=0.1(temperature(> 15 °C))"]
    first, second = Study({"sites": sites, "knowledge": items}).sites()
    assert [x.item for x in first.written] == [x.item for x in second.written]
    assert not np.isnan(second.table.times).any()
    (trend, power, _), (_, megawatts, warm) = (x.verdicts_on(x.written) for x in (first, second))
    assert [x.check.verdict.value for x in trend.instances] == ["confirmed"] * 4
    assert sum(x.check.counts.a for x in power.instances) == (haute["P_avg"] > 200).sum()
    for found, tag, bound in ((megawatts, "ActPwr", 0.2), (warm, "AmbT", 59)):
        above = homer.filter(pl.col("tag").str.ends_with(tag), pl.col("value") > bound)
        assert sum(x.check.counts.a for x in found.instances) == len(above) > 0


def test_rooms_find_their_air_handlers_in_bricks_hall(shared):
    table, pairs = hall(shared, rows=20)
    item = "Discharge_Air_Temperature_Sensor ++ Zone_Air_Temperature_Sensor"
    (found,) = instances([item], shared / "known/assets/soda-hall.ttl", table.columns)
    assert len(pairs) > 200
    assert sorted(found) == sorted(f"{x} ↑↑ {y}" for x, y in pairs)


def test_hermit_finds_two_halls_consistent_and_their_iris_are_bricks(shared, java):
    model = shared / "known/assets/soda-hall.ttl"
    item = '"discharge air temperature sensor" ++ "zone air temperature sensor"'
    tables = [hall(shared, 30, seed, step=40)[0] for seed in (1, 2)]
    reports = [fourfold.check(x, item, assets=model).to_turtle().encode() for x in tables]
    assert consistent(*reports, model.read_bytes())
    (found,) = item_findings(read_report(reports[0]))
    (store := Store()).load(reports[0], RdfFormat.TURTLE)
    query = """SELECT DISTINCT ?room { ?i ff:atAsset ?room . ?room ff:fedBy ?handler .
        ?i ff:onTag/ff:tagClass <https://brickschema.org/schema/Brick#Zone_Air_Temperature_Sensor> }"""
    rooms = [x["room"].value for x in store.query(query, prefixes=PREFIXES)]
    assert len(rooms) == len(found.instances) > 3
    assert all("building_example#vav_" in x for x in rooms)
    forged = reports[0] + f'<{rooms[0]}> rdfs:label "x" .'.encode()
    with pytest.raises(FourfoldError, match="not its own"):
        read_report(forged)


PREFIX = """@prefix : <https://example.org/plant#> . @prefix sosa: <http://www.w3.org/ns/sosa/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix dc: <http://purl.org/dc/terms/> .
"""


@pytest.mark.parametrize(
    "turtle",
    [
        """:a sosa:hosts :s1, :t1 . :b sosa:hosts :s2, :t2 . :OilHeat skos:broader :Heat .
        :s1 sosa:observes :Load ; rdfs:label "l1" . :s2 sosa:observes :Load ; skos:notation "l2" .
        :t1 a sosa:Sensor ; sosa:observes :OilHeat . :t2 sosa:observes :Heat .""",
        """:l1 a :Load ; dc:isPartOf :a . :l2 a :Load ; dc:isPartOf :b . :t1 dc:isPartOf :a .
        :t2 dc:isPartOf :b . :t1 a :Wärme . :t2 a [] , :OilHeat . :Heat owl:equivalentClass :Wärme .
        :OilHeat rdfs:subClassOf :Heat . :Load rdfs:label "Last"@de, "load"@en .""",
    ],
)
def test_an_ontology_gives_tags_assets_and_classes(turtle, tmp_path):
    (path := tmp_path / "plant.ttl").write_text(PREFIX + turtle, encoding="utf-8")
    found = instances(["load ++ heat"], path, ["l1", "l2", "t1", "t2"], machine="none")
    assert found == [["l1 ↑↑ t1", "l2 ↑↑ t2"]]


def test_a_defined_class_has_the_tags_that_a_reasoner_finds(tmp_path, java):
    (path := tmp_path / "plant.ttl").write_text(
        PREFIX
        + """:isPointOf a owl:ObjectProperty . :Heat a owl:Class . :Pump a owl:Class .
        :PumpHeat a owl:Class ; owl:equivalentClass [ a owl:Class ; owl:intersectionOf
            ( :Heat [ a owl:Restriction ; owl:onProperty :isPointOf ; owl:someValuesFrom :Pump ] ) ] .
        :p a owl:NamedIndividual, :Pump . :fan a owl:NamedIndividual .
        :t1 a owl:NamedIndividual, :Heat ; :isPointOf :p .
        :t2 a owl:NamedIndividual, :Heat ; :isPointOf :fan ."""
    )
    assert instances(['Fr>=0.5("pump heat"(> 0))'], path, ["t1", "t2"]) == [["Fr≥0.5(t1(> 0))"]]


def test_an_item_on_classes_of_alarms_is_tested_for_each_pair():
    names = [f"P{i}_{x}" for i in (1, 2) for x in ("hot", "trip")]
    log = pl.DataFrame({"time": range(40), "event": names * 10})
    (site,) = Study({"log": log, "tags": "{asset}_{class}", "knowledge": ["hot ~> trip"]}).sites()
    assert list(map(show, site.links)) == ["P1_hot ⇝ P1_trip", "P2_hot ⇝ P2_trip"]


def test_an_instance_on_a_few_rows_has_no_verdict_in_a_report(small):
    table, tags = small
    rare = table.with_columns(pl.col("WT01_Pwr") + 0.25 * (pl.int_range(pl.len()) == 0))
    item = f"Fr<=0.01(power(> {table['WT01_Pwr'][0]}, < {table['WT01_Pwr'][0] + 0.5}))"
    found = fourfold.check(rare, item, assets=tags)
    assert (found[0]["a"], found[0]["verdict"]) == (1, "false")
    (published,) = item_findings(read_report(found.to_turtle().encode()))
    assert not published.is_contradicted
    assert published.verdict.value != "false"
    assert all(x.share in (None, 0) for x in published.instances)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("WT01_power WT01_oil_temp WT02_power WT02_oil_temp air", "{asset}_{class}"),
        ("flow.P1 head.P1 flow.P2 head.P2", "{class}.{asset}"),
        ("Ws_avg Ws_max P_avg P_max", None),
        ("XMEAS_1 XMEAS_2 XMV_1 XMV_2", None),
    ],
)
def test_a_pattern_is_proposed_only_for_numbered_machines(names, pattern):
    assert likely_pattern(names.split()) == pattern


def test_init_proposes_a_pattern_or_takes_a_tag_list(small, tmp_path):
    for name, frame in zip(("farm.csv", "list.csv"), small, strict=True):
        frame.write_csv(tmp_path / name)
    for files, line, column in (
        (["farm.csv"], 'tags = "{asset}_{class}"', "pwr"),
        (["farm.csv", "list.csv"], 'assets = "list.csv"', "power"),
    ):
        study = fourfold.init([tmp_path / x for x in files], out=tmp_path / f"{column}.toml")
        assert line in study.read_text(encoding="utf-8")
        (site,) = Study(study).sites()
        assert (site.table.length, column in site.table.schema) == (7 * 80, True)
