"""The map of direct links: on simulated plants, on noise, against the knowledge, and as a page."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import fourfold
from fourfold.miners.statistics.products import CrossProducts
from fourfold.ontology.kinds.links import mapped_rules
from fourfold.reports.links.layout import Grid, laid_out
from fourfold.reports.links.view import graphs
from fourfold.reports.tally import Tally
from tests.nulls import null
from tests.plants import linked_pairs, plant, scores
from tests.stored import report_at


def chain(rows=600):
    """Load drives heat, and heat and dust drive wear. Noise is linked with nothing."""
    load, dust, noise, *own = np.random.default_rng(0).normal(size=(5, rows))
    heat = load + 0.6 * own[0]
    columns = {"load": load, "heat": heat, "dust": dust, "wear": heat - dust + 0.6 * own[1]}
    return pl.DataFrame(columns | {"noise": noise})


def statuses(frame, *knowledge):
    return {x["formula"]: x["status"] for x in fourfold.rules(frame, knowledge=knowledge).links()}


@pytest.mark.parametrize("memory", [0, 0.9])
def test_the_links_of_a_simulated_plant_are_found(memory):
    frame, links = plant(1, tags=14, rows=2000, memory=memory)
    assert scores(linked_pairs(frame), links)[2] >= 0.9


@pytest.mark.parametrize("name", ["walks", "trends", "cycles", "batches", "states"])
def test_unrelated_columns_have_no_link(name):
    assert not linked_pairs(null(name, 0, 1000))


def test_a_gain_is_the_partial_r_squared_of_least_squares():
    columns = np.random.default_rng(0).normal(size=(5, 400)).cumsum(axis=0)
    design = np.column_stack([np.ones(400), columns[:4].T])
    small, large = (np.linalg.lstsq(design[:, :k], columns[4])[1][0] for k in (3, 5))
    products = CrossProducts.of(columns.astype(np.float32), np.ones(400), False)
    gain = products.gain(2, slice(2, 4), np.eye(5)[:, 4:], products.filters(2, 4))
    assert gain.share == pytest.approx(1 - large / small, abs=0.005)


def test_neither_a_chain_nor_a_common_effect_makes_a_link_even_with_gaps():
    expected = dict.fromkeys(["heat ~ load", "heat ~ wear", "dust ~ wear"], "new")
    assert statuses(chain()) == expected
    gapped = chain(1500).with_columns(pl.when(pl.col("noise") < 0.5).then("heat"))
    assert statuses(gapped) == expected


def test_knowledge_greys_a_link_or_is_contradicted_by_it():
    found = statuses(chain(), "load ++ heat", "dust ++ wear")
    assert found == {"dust ~ wear": "conflict", "heat ~ wear": "new", "heat ~ load": "agreed"}
    assert statuses(chain(), "dismiss dust")["dust ~ wear"] == "dismissed"


def test_one_decision_takes_a_link_and_all_its_rules():
    rules = fourfold.rules(chain(), knowledge=['known heat ~ load by "Ann"'])
    own = rules.about("heat", "load").filter(~pl.col("antecedent").str.contains("∧"))
    assert len(own) > 10
    assert set(own.to_polars()["status"]) == {"agreed"}
    assert set(rules.about("heat", "wear").to_polars()["status"]) == {"new"}
    assert rules.links().filter(status="new").formulas() == ["heat ~ wear", "dust ~ wear"]


def test_definitions_are_told_once_and_apart():
    frame = chain().with_columns(
        total=pl.col("dust") + 2 * pl.col("noise"),
        fahrenheit=pl.col("load") * 1.8 + 32,
        grade=pl.when(pl.col("wear") > 1).then(pl.lit("scrap")).otherwise(pl.lit("good")),
    )
    found = fourfold.rules(frame).links().to_polars()
    assert sorted(found["reading"].drop_nulls()) == [
        "Each of load and fahrenheit fixes the other.",
        "The value of grade follows from wear.",
        "The value of total follows from dust and noise.",
    ]
    assert set(found.filter(status="new")["formula"]) == {
        "heat ~ load",
        "heat ~ wear",
        "dust ~ wear",
    }


def test_a_link_that_turns_round_beside_its_neighbours_says_so(tmp_path):
    size, *own = np.random.default_rng(0).normal(size=(3, 600))
    length = 3 * size + own[0]
    frame = pl.DataFrame({"size": size, "length": length, "depth": 6 * size - length + own[1] / 2})
    page = fourfold.rules(frame).report(tmp_path / "site")
    found = {x.pattern.text: x for x in mapped_rules(report_at(page.parent))[0].findings}
    assert str(found["depth ~ length"].sentence).endswith(
        "at equal size it is the other way round."
    )
    assert "depth ↑↑ length" not in fourfold.suggest(frame, cache=False).formulas()


def test_what_is_left_is_counted_in_links_and_a_rule_without_one_stays(page, tmp_path):
    """The fault needs just one of two switches, so no pair of the three is linked."""
    one, other, slip = np.random.default_rng(1).random((3, 600))
    switches = {
        "a": one < 0.5,
        "b": other < 0.5,
        "fault": (one < 0.5) ^ (other < 0.5) ^ (slip < 0.1),
    }
    rules = fourfold.rules(chain().with_columns(**switches), knowledge=["dust ++ wear"])
    tally = Tally(report_at((path := rules.report(tmp_path / "site")).parent))
    assert tally.links == 3
    assert tally.left - 3 >= len(rules.about("fault").filter(leads=True, redundant=False)) > 0
    page.goto(path.as_uri())
    assert "fault" in page.locator(".summary .card.new").first.inner_text()
    assert page.locator(".on-wide .edge.conflict text").text_content() == "✗"
    page.locator(".on-wide .edge.conflict circle").click()
    row = page.locator("tr.targeted")
    assert "dust ~ wear" in row.inner_text()
    assert row.locator("svg.plot").is_visible()
    row.locator("li a").first.click()
    assert "⇒" in page.locator("tr.targeted", has_not_text="~").inner_text()


def test_no_two_labels_of_a_graph_overlap():
    edges = [(i, j) for i in range(1, 20) for j in {i // 2, max(0, i - 3)}]
    nodes = laid_out(20, tuple(edges), Grid(1000, 120, 60)).nodes
    gaps = np.abs(nodes[:, None] - nodes)[np.triu_indices(20, 1)]
    assert ((gaps[:, 0] >= 119) | (gaps[:, 1] >= 60)).all()
    assert 60 <= nodes[:, 0].min() < nodes[:, 0].max() <= 940


def test_many_tags_are_folded_into_their_assets(tmp_path):
    """Three unlike units of seven tags in a chain, so that one link joins each to the next."""
    steps = np.random.default_rng(0).normal(size=(21, 400))
    tags = lfilter([1], [1, -0.6], steps, axis=0)
    names, units = [f"s{i}" for i in range(21)], ["mill", "kiln", "cooler"]
    pl.DataFrame({"tag": names, "asset": np.repeat(units, 7)}).write_csv(tmp_path / "tags.csv")
    rules = fourfold.rules(pl.DataFrame(tags.T, names), assets=tmp_path / "tags.csv")
    report = report_at(rules.report(tmp_path / "site").parent)
    wide, _ = graphs(report, mapped_rules(report)[0])
    assert sorted(x.label for x in wide.nodes) == ["cooler (7)", "kiln (7)", "mill (7)"]
    assert {x.link.pattern.text for x in wide.edges} == {"s6 ~ s7", "s13 ~ s14"}
