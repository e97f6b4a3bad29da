"""The model of the knowledge, on simulated tables: it sets sums aside, and hides no surprise."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import fourfold
from fourfold.kb.knowledge.model import model_of, terms_of
from fourfold.miners.statistics.additive import LinkFunction, fit_linked
from tests.causes import SURPRISES, TRENDS, is_noticed, sum_of_causes


def left(rules):
    return rules.filter(status=["new", "conflict"])


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_of_known_causes_leaves_nothing_even_with_a_proxy(seed):
    rules = fourfold.rules(sum_of_causes(seed), knowledge=TRENDS).about("y")
    assert len(rules.about("proxy").filter(step="model")) > 20
    assert left(rules).formulas() == []


@pytest.mark.parametrize("surprise", SURPRISES)
def test_no_surprise_is_hidden(surprise):
    assert is_noticed(surprise, 0)


def test_an_effect_of_the_target_stays_new():
    frame = sum_of_causes(0)
    frame = frame.with_columns(after=frame["y"] + np.random.default_rng(9).normal(size=len(frame)))
    pairs = (
        fourfold.rules(frame, knowledge=TRENDS)
        .about("y", "after")
        .filter(~pl.col("antecedent").str.contains("∧"))
    )
    assert pairs[0]["status"] == "new"


def test_the_explanation_names_the_items_that_matter():
    rules = fourfold.rules(sum_of_causes(0), target="y", knowledge=TRENDS)
    alone = rules.filter(pl.col("antecedent").str.contains(r"^proxy\([^)]*\)$"))
    assert set(alone.to_polars()["explained_by"]) == {"a ↑↑ y; b ↑↑ y"}


@pytest.fixture(scope="module")
def mixes():
    """Strength rises with age and falls with water. In kiln B, wet mixes are much older."""
    random = np.random.default_rng(0)
    water, own, noise = random.normal(size=(3, 3000))
    kiln = random.choice(list("ABC"), 3000)
    age = own + 2 * water * (kiln == "B")
    return pl.DataFrame({"water": water, "age": age, "kiln": kiln, "strength": age - water + noise})


def test_an_exception_that_another_cause_accounts_for_is_none(mixes):
    item = "water +- strength"
    assert fourfold.exceptions(mixes, item)[0]["condition"] == "kiln(B)"
    assert len(fourfold.exceptions(mixes, item, knowledge=["age ++ strength"])) == 0


def test_a_verdict_allows_for_other_causes_and_gives_the_plain_figure_too(mixes, command, tmp_path):
    own = mixes.filter(kiln="B")
    own.write_csv(tmp_path / "t.csv")
    (tmp_path / "k.txt").write_text("age ++ strength\n")
    assert fourfold.check(own, "water +- strength")[0]["verdict"] == "contradicted"
    said = command(
        "check",
        tmp_path / "t.csv",
        "water +- strength",
        "--knowledge",
        tmp_path / "k.txt",
        "--format",
        "csv",
    )
    (found,) = pl.read_csv(said.stdout.encode()).to_dicts()
    assert (found["verdict"], found["allowing_for"]) == ("confirmed", "age")
    assert found["tau"] == pytest.approx(stats.kendalltau(own["water"], own["strength"])[0])
    # Given age, water has the variance 1/5, so its partial correlation is −√(1/6).
    assert found["adjusted_tau"] == pytest.approx(2 / np.pi * np.arcsin(-np.sqrt(1 / 6)), abs=0.06)


def test_a_step_on_the_way_is_not_held_fixed():
    x, u, v = np.random.default_rng(0).normal(size=(3, 1000))
    frame = pl.DataFrame({"x": x, "between": x + u, "y": x + u + v})
    (found,) = fourfold.check(frame, "x ++ y", knowledge=["x ++ between", "between ++ y"])
    assert (found["verdict"], found["allowing_for"]) == ("confirmed", None)


def test_a_proxy_is_not_confirmed_more_often_than_chance():
    frames = (sum_of_causes(seed, 400) for seed in range(40))
    verdicts = [fourfold.check(x, "proxy ++ y", knowledge=TRENDS)[0]["verdict"] for x in frames]
    assert verdicts.count("no evidence") >= 35


def test_a_target_is_an_effect_and_otherwise_the_columns_order_decides_nothing():
    frame = sum_of_causes(0).select("y", "a", "b", "c")
    aimed, *free = (
        fourfold.suggest(x, target=y, cache=False)
        for x, y in ((frame, "y"), (frame, None), (frame[:, ::-1], None))
    )
    assert sorted(aimed.formulas()) == ["a ↑↑ y", "b ↑↑ y", "c ↑↓ y"]
    assert sorted(free[0].formulas()) == sorted(free[1].formulas())
    assert all("goes with" in x["sentence"] and not x["directed"] for x in free[0])


def test_a_known_cause_keeps_its_proxy_from_being_suggested():
    assert fourfold.suggest(sum_of_causes(0), TRENDS[:2], target="y", cache=False).formulas() == [
        "c ↑↓ y"
    ]


@pytest.mark.parametrize("seed", range(2))
def test_only_the_direct_links_of_a_markov_chain_are_suggested(seed):
    steps = np.random.default_rng(seed).normal(size=(3000, 4)).cumsum(axis=1)
    found = fourfold.suggest(pl.DataFrame(steps, list("abcd"), orient="row"), cache=False)
    assert sorted(found.formulas()) == ["a ↑↑ b", "b ↑↑ c", "c ↑↑ d"]


def test_alone_is_exact_and_names_the_conflicts_that_it_hides(mixes):
    frame, known = mixes.filter(kiln="B").drop("kiln"), ["water +- strength"]

    def statuses(items):
        return fourfold.rules(frame, knowledge=items).to_polars()["status"].to_list()

    found, before = fourfold.suggest(frame, known, cache=False), statuses(known)
    for row in found:
        after = statuses([*known, row["formula"]])
        assert row["alone"] == before.count("new") - after.count("new")
        assert row["hides"] == before.count("conflict") - after.count("conflict")
    assert "water ↑↓ strength" in found.to_polars()["hides_conflicts_with"]


def test_each_target_gets_suggestions(tmp_path):
    frame = sum_of_causes(0).with_columns(other=pl.col("d") + pl.col("a").reverse())
    study = {"table": frame, "questions": {x: {"target": x} for x in ("y", "other")}}
    query = (
        "SELECT ?line { [] a ff:Suggestion ; ff:line ?line ; ff:rank ?rank FILTER (?rank <= 2) }"
    )
    lines = fourfold.query(query, fourfold.run(study, tmp_path / "site").parent).to_polars()["line"]
    assert {x.split()[-1] for x in lines} == {"y", "other"}


def test_each_headline_is_news_given_those_above_it(tmp_path):
    """One link that five copies of a sensor repeat must leave room for a weaker one."""
    x, z, *noise = np.random.default_rng(0).normal(size=(9, 3000))
    copies = {f"x{i}": x + noise[i] / 20 for i in range(5)}
    frame = pl.DataFrame({**copies, "z": z, "y": x + z / 2 + noise[6] / 2})
    page = fourfold.rules(
        frame, {"target": "y", "quantifier": "confidence >= 0.9 and base >= 500"}
    ).report(tmp_path / "site")
    query = "SELECT ?text { [] ff:headline ?place ; ff:pattern/ff:text ?text } ORDER BY ?place"
    texts = fourfold.query(query, page.parent.parent).to_polars()["text"]
    assert len(texts) <= 3
    assert texts.str.contains(r"z\(").any()


def test_a_tenfold_risk_of_a_rare_outcome_and_a_telling_gap_are_found():
    random, rows = np.random.default_rng(0), 20_000
    supplier, probe = random.choice(list("abcdefghij"), rows), random.normal(size=rows)
    defect = random.random(rows) < np.where(supplier == "c", 0.03, 0.003)
    frame = pl.DataFrame({"supplier": supplier, "probe": probe, "defect": defect})
    assert fourfold.rules(frame, target="defect").formulas() == ["supplier(c) ⇒ defect(true)"]
    blank = frame.with_columns(probe=pl.when(~pl.col("defect")).then("probe"))
    first = fourfold.rules(blank, target="defect")[0]
    assert (first["antecedent"], first["a"], first["b"]) == ("probe(missing)", defect.sum(), 0)
    known = fourfold.rules(blank, target="defect", knowledge=["probe(missing) => defect(true)"])
    assert known.about("probe").filter(status="new").formulas() == []
    assert "or double" in fourfold.rules(frame.drop("supplier")).summary()


def test_gaps_that_come_in_runs_invent_nothing():
    def found(seed):
        x, y, outage = np.random.default_rng(seed).normal(size=(3, 3000))
        gone = outage.cumsum() > np.quantile(outage.cumsum(), 0.8)
        return len(fourfold.rules(pl.DataFrame({"x": np.where(gone, np.nan, x), "y": y.cumsum()})))

    assert sum(map(found, range(10))) == 0


def test_the_fits_are_those_of_scipy():
    random = np.random.default_rng(0)
    design, weights = random.normal(size=(500, 4)), random.integers(1, 4, 500) * 1.0
    odds = design @ [1, -1, 0.5, 0] - 1
    bounds = [(None, None), *[(0, None)] * 4]
    losses = {
        LinkFunction.IDENTITY: (odds + random.normal(size=500), lambda fit, y: (y - fit) ** 2),
        LinkFunction.LOGIT: (
            1.0 * (random.logistic(size=500) < odds),
            lambda fit, y: np.logaddexp(0, fit) - y * fit,
        ),
    }
    for link, (y, loss) in losses.items():
        best = optimize.minimize(
            lambda x, y=y, loss=loss: weights @ loss(x[0] + design @ x[1:], y),
            np.zeros(5),
            bounds=bounds,
        )
        assert np.hstack(fit_linked(design, y, weights, link)) == pytest.approx(best.x, abs=1e-3)


def test_terms_on_one_side_get_the_parts_that_columns_of_their_own_would():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 300))
    frame = pl.DataFrame({"x": x, "z": z, "y": x**2 + x - z + noise})
    items = ["x ++ y", "related x, z, y", "related x, y", "z +- y"]
    site = fourfold.check(frame, *items)._result.site
    table, terms = site.table, terms_of("y", site.items, site.table)
    own = [(i, y * x.basis(table)) for i, x in enumerate(terms) for y in (1, -1) if x.sign != -y]
    design, parts = np.hstack([x for _, x in own]), np.zeros((len(terms), 300))
    _, slopes = fit_linked(design, table.values("y"), np.ones(300), LinkFunction.IDENTITY)
    for (i, block), some in zip(own, np.split(slopes, len(own)), strict=True):
        parts[i] += block @ some
    assert model_of(table).fit("y", terms).parts == pytest.approx(parts, abs=1e-6)
