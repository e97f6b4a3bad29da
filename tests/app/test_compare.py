"""Publishers who never see each other's rows: compare, answer, compare again."""

import re
import tomllib

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable

import fourfold
from fourfold.grammar.errors import FourfoldError
from fourfold.kb.sites.pooling import mantel_haenszel
from tests.conftest import ROOT
from tests.publishers import Host, closed_port
from tests.simulated import graded, shaped

HEART = ROOT / "examples/heart"
CUTS = {
    "age": [45, 52, 57, 62],
    "trestbps": [120, 130, 140],
    "chol": [200, 250, 300],
    "thalch": [115, 130, 145, 160],
    "oldpeak": [0, 1, 2],
}
GERMAN = {"age": "Alter", "exang": "Angina", "sex": "Geschlecht", "thalch": "Puls"}
ALIGN = """
columns.Alter = "age"
columns.Puls = { to = "thalch", factor = 60 }
columns.Angina = { to = "exang", categories = { ja = "true", nein = "false" } }
columns.Geschlecht = { to = "sex", categories = { m = "Male", w = "Female" } }
"""


def study(folder, frame, head, sites="", cuts=CUTS, knowledge="exang(true) ->+ num(> 0)"):
    folder.mkdir(parents=True)
    frame.write_csv(folder / "data.csv")
    (folder / "k.txt").write_text(knowledge)
    attributes = "\n".join(
        f"{x} = {{ cuts = {y}, missing = {[0] if x in ('chol', 'trestbps') else []} }}"
        for x, y in cuts.items()
    )
    (folder / "study.toml").write_text(
        f'{head}\ntable = "data.csv"\nknowledge = "k.txt"\nquestions.disease.target = "num"\n{sites}\n[attributes]\nnum.cuts = [0]\n{attributes}'
    )
    return folder


def in_german(frame):
    words = {"exang": {"true": "ja", "false": "nein"}, "sex": {"Male": "m", "Female": "w"}}
    columns = [pl.col(x).cast(pl.String).replace(y) for x, y in words.items()]
    return frame.with_columns(*columns, thalch=pl.col("thalch") / 60).rename(GERMAN)


def counts(folder):
    found = fourfold.query(
        """SELECT ?site ?text ?outcome ?a ?b ?c ?d { ?f a ff:RuleFinding ; ff:dataSet/rdfs:label ?site ; ff:pattern/ff:text ?text ;
        ff:outcome ?outcome OPTIONAL { ?f ff:a ?a ; ff:b ?b ; ff:c ?c ; ff:d ?d } }""",
        folder,
    )
    return {row[:2]: row[2:] for row in found.to_polars().rows()}


@pytest.fixture(scope="module")
def patients():
    return pl.read_csv(HEART / "heart.csv").drop("id")


@pytest.fixture(scope="module")
def hospitals(patients, tmp_path_factory):
    """Four publishers, each with a study and a site. Hungary's columns and labels are its own."""
    root, folders = tmp_path_factory.mktemp("hospitals"), {}
    for i, ((name,), frame) in enumerate(patients.group_by("dataset", maintain_order=True)):
        foreign = name == "Hungary"
        sites = f'[sites."{name}"]\n' + f'[sites."{name}".align]{ALIGN}' * foreign
        frame = (in_german(frame) if foreign else frame).drop("dataset")
        folders[name] = study(root / f"h{i}", frame, f'publisher = "https://h{i}.example/"', sites)
        fourfold.run(folders[name], folders[name] / "site")
    return root, folders


def test_one_round_of_answers_gives_the_counts_of_the_single_study(hospitals, patients, tmp_path):
    root, folders = hospitals
    single = counts(
        fourfold.run(
            study(tmp_path / "one", patients, 'split = "dataset"'), tmp_path / "single"
        ).parent
    )
    with Host(root) as host, Host(tmp_path) as analyst:
        urls = [f"{host.url.rstrip('/')}/{folder.name}/site/" for folder in folders.values()]
        first = fourfold.compare(*urls, out=tmp_path / "global")
        assert first.failures == ()
        note = re.search(
            r"([\d,]+) counts are still open.*?Send", first.page.read_text("utf-8"), re.DOTALL
        )
        owed = {y: int(x) for x, y in re.findall(r"(\d+) at ([\w ]+)", note[0])}
        asked = "SELECT (SUM(?n) AS ?open) { [] ff:openCells ?n }"
        assert sum(owed.values()) == next(iter(fourfold.query(asked, tmp_path / "global")))["open"]
        assert sorted(owed) == sorted(folders)
        assert len(counts(tmp_path / "global")) < len(single) / 2
        for folder in folders.values():
            assert (
                len(fourfold.answer(f"{analyst.url.rstrip('/')}/global/", folder, folder / "site"))
                > 0
            )
        second = fourfold.compare(*urls, out=tmp_path / "global")
    assert not (tmp_path / "global/request.ttl").exists()
    separate = counts(tmp_path / "global")
    assert separate.keys() == single.keys()
    refused = [key for key in single if separate[key][1:] != single[key][1:]]
    assert all(separate[key][0].endswith("TooFewRows") for key in refused)
    assert len(refused) <= 0.15 * len(single), refused
    assert_angina(second)


def assert_angina(compared):
    """The figures of statsmodels' ``StratifiedTable``, in the table, the page and the triples."""
    expected = pytest.approx((8.666, 6.046, 12.422, 7.368, 0.0611), abs=6e-4)
    figures = compared.to_polars().filter(
        pl.col("pattern").str.contains(r"^exang\(true\) \S+ num\(> 0\)$")
    )
    assert figures.select("^(odds|hetero).*$").rows()[:2] == [expected] * 2
    page = " ".join(compared.page.read_text(encoding="utf-8").split())
    assert (
        "Odds ratio 8.666 (6.046 to 12.422), by Mantel-Haenszel. Breslow-Day 7.368, p = 0.0611"
        in page
    )
    triples = fourfold.query(
        """SELECT DISTINCT ?or ?from ?to ?statistic ?p { [] ff:text "exang(true) ⇒ num(> 0)" ; ff:spread ff:Common ; ff:oddsRatio ?or ;
        ff:oddsRatioFrom ?from ; ff:oddsRatioTo ?to ; ff:heterogeneity ?statistic ; ff:heterogeneityP ?p }""",
        compared.page.parent,
    )
    assert triples.to_polars().rows() == [expected]


def test_a_run_ends_with_the_report_that_compare_writes_however_sites_are_named(
    heart_site, tmp_path
):
    once = fourfold.compare(heart_site, out=tmp_path / "once")
    assert_angina(once)
    routes = [
        heart_site / "switzerland",
        tmp_path / "once",
        heart_site,
        heart_site / "hungary/report.ttl",
    ]
    fourfold.compare(*routes, out=tmp_path / "again")
    for name in ("index.html", "global.ttl", "comparison.csv", "catalog.ttl", "hungary/report.ttl"):
        assert (
            (tmp_path / "again" / name).read_bytes()
            == (tmp_path / "once" / name).read_bytes()
            == (heart_site / name).read_bytes()
        )


def test_a_source_that_is_down_is_named_in_the_report_and_the_exit_status(
    heart_site, command, tmp_path
):
    (tmp_path / "broken.ttl").write_text("<a> <b>")
    with closed_port() as down:
        sources = heart_site / "hungary", down, tmp_path / "broken.ttl"
        done = command("compare", *sources, "--out", tmp_path / "global")
    page = (tmp_path / "global/index.html").read_text(encoding="utf-8")
    assert done.returncode == 1
    assert all(
        name in done.stderr and f"Missing from this report: {name}" in page
        for name in (down, "broken.ttl")
    )
    assert str(tmp_path) not in page + (tmp_path / "global/global.ttl").read_text(encoding="utf-8")
    with pytest.raises(FourfoldError, match="broken"):
        fourfold.compare(tmp_path / "broken.ttl", out=tmp_path / "none")


def test_the_analyst_can_align_a_site_that_published_in_its_own_terms(
    hospitals, patients, tmp_path
):
    _, folders = hospitals
    hungary = in_german(patients.filter(dataset="Hungary").drop("dataset"))
    cuts = {
        GERMAN.get(x, x): [y / 60 for y in ys] if x == "thalch" else ys for x, ys in CUTS.items()
    }
    own = study(tmp_path / "own", hungary, "", "[sites.Budapest]", cuts, "Angina(ja) ->+ num(> 0)")
    sources = (
        fourfold.run(own, own / "site").parent,
        fourfold.run(folders["Cleveland"], tmp_path / "cleveland").parent,
    )

    def common(**options):
        return set(
            fourfold.compare(*sources, out=tmp_path / "global", **options)
            .to_polars()
            .filter(sites_holding=2)["pattern"]
        )

    before = common()
    gained = common(align=tomllib.loads(f"[sites.Budapest.align]{ALIGN}")) - before
    assert {"exang(true) ⇒ num(> 0)", "exang(true) →+ num(> 0)"} <= gained
    assert any("thalch(" in text for text in gained)
    answers = fourfold.answer(
        tmp_path / "global", folders["Cleveland"], tmp_path / "cleveland"
    ).to_polars()
    assert len(answers) > 0
    assert not answers["pattern"].str.contains("Angina|Puls|Geschlecht").any()
    assert "not tested" not in answers["outcome"]


def test_pooling_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    for _ in range(30):
        tables = rng.integers(1, 80, (rng.integers(2, 7), 4))
        ours, theirs = (
            mantel_haenszel(pl.DataFrame(tables, list("abcd"), orient="row").with_columns(line=0)),
            StratifiedTable([x.reshape(2, 2) for x in tables]),
        )
        test = theirs.test_equal_odds()
        assert ours.row(0)[1:6] == pytest.approx(
            (
                theirs.oddsratio_pooled,
                *theirs.oddsratio_pooled_confint(),
                test.statistic,
                test.pvalue,
            ),
            abs=1e-9,
        )


def run_split(folder, frame, more=""):
    folder.mkdir(exist_ok=True)
    frame.write_csv(folder / "data.csv")
    (folder / "study.toml").write_text(f'table = "data.csv"\nsplit = "site"\n{more}')
    return fourfold.run(folder, folder / "site").parent


PAIRS = "SELECT ?alike ?distance { [] a ff:GlobalReport ; ff:sitePair [ ff:alike ?alike ; ff:distance ?distance ] }"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["heart", "penguins"])
def test_random_halves_of_one_table_come_out_alike(name, seed, tmp_path):
    frame = pl.read_csv(ROOT / f"examples/{name}/{name}.csv", infer_schema=False)
    halves = frame.with_columns(site=np.random.default_rng(seed).permutation(len(frame)) % 2)
    (pair,) = fourfold.query(
        PAIRS, run_split(tmp_path, halves, 'questions.q.target = "num"' * (name == "heart"))
    )
    assert pair["alike"]
    assert pair["distance"] < 0.5


def test_a_site_with_the_trend_reversed_is_the_odd_one_out(tmp_path):
    signs = {"east": 1, "north": 1, "south": -1, "west": 1}
    frames = (
        shaped(lambda a, c, x=x: x * a, i, 600).with_columns(site=pl.lit(name))
        for i, (name, x) in enumerate(signs.items())
    )
    site = run_split(tmp_path, pl.concat(frames))
    assert [
        x["name"]
        for x in fourfold.query("SELECT ?name { [] ff:oddOneOut true ; rdfs:label ?name }", site)
    ] == ["south"]
    assert sorted(x["alike"] for x in fourfold.query(PAIRS, site)) == [False] * 3 + [True] * 3
    spreads = pl.read_csv(site / "comparison.csv")["spread"]
    assert (spreads == "disputed").mean() > 0.8


def ask(tmp_path, formulas, rows):
    """What a site with these rows answers when another has published some formulas."""
    other = shaped(lambda a, c: a, 9, 500).with_columns(x=pl.int_range(500) % 200)
    fourfold.check(other, *formulas).report(tmp_path / "other")
    rows.write_csv(tmp_path / "data.csv")
    (tmp_path / "study.toml").write_text('table = "data.csv"\nattributes.x.cuts = [100]')
    if not (tmp_path / "site").exists():
        fourfold.run(tmp_path, tmp_path / "site")
    fourfold.compare(tmp_path / "other", tmp_path / "site", out=tmp_path / "global")
    return {
        x["pattern"]: x["a"]
        for x in fourfold.answer(tmp_path / "global", tmp_path, tmp_path / "site")
    }


def test_answer_refuses_what_would_single_out_a_few_rows(tmp_path):
    rows = pl.DataFrame({"x": range(200), "N2": [True, False] * 100})
    asked = [
        "x(> 150) => N2(true)",
        "x(> 196) => N2(true)",
        "x(> 50) => N2(true)",
        "x(> 52) => N2(true)",
        "N2(true) => x(> 20, <= 21)",
    ]
    found = ask(tmp_path, asked, rows)
    assert [found[text.replace("=>", "⇒")] for text in asked] == [24, None, 74, None, None]
    later = ask(tmp_path, ["x(<= 149) => N2(true)", "x(> 120) => N2(true)"], rows)
    assert later == found | {"x(<= 149) ⇒ N2(true)": None, "x(> 120) ⇒ N2(true)": 39}


def test_a_forged_request_is_refused(tmp_path):
    ask(
        tmp_path,
        ["x(> 150) => N2(true)"],
        pl.DataFrame({"x": range(200), "N2": [True, False] * 100}),
    )
    text = (tmp_path / "global/request.ttl").read_text(encoding="utf-8")
    for forged in (text.replace('"x(> 150)"', '"x(> 151)"'), text[:500], ""):
        (tmp_path / "forged.ttl").write_text(forged, encoding="utf-8")
        with pytest.raises(FourfoldError, match="not a request"):
            fourfold.answer(tmp_path / "forged.ttl", tmp_path, tmp_path / "site")


def test_exceptions_and_contrasts_are_counted_at_every_site(tmp_path):
    turned = graded(1, 1500).with_columns(B=pl.when(C=2).then(6 - pl.col("B")).otherwise("B"))
    frame = pl.concat(
        [
            turned.with_columns(site=pl.lit("turned")),
            graded(2, 1500).with_columns(site=pl.lit("plain")),
        ]
    )
    questions = 'questions.odd = { kind = "exceptions", items = ["A ++ B"] }\nquestions.groups = { contrast = ["C(2)", "C(1)"], target = "B" }'
    table = pl.read_csv(run_split(tmp_path, frame, questions) / "comparison.csv")
    for question in ("odd", "groups"):
        rows = table.filter(question=question)
        assert set(rows["holds_at"]) >= {"turned"}
        assert (rows["fails_at"] == "plain").mean() > 0.8
    assert table.filter(question="odd")["spread"].to_list() == ["disputed"]


def test_the_furnace_with_the_reversed_link_is_the_odd_one_out(example_site):
    site = example_site("furnaces")
    odd = fourfold.query("SELECT ?name { [] ff:oddOneOut true ; rdfs:label ?name }", site)
    (link,) = pl.read_csv(site / "comparison.csv").filter(pattern="FT ⇝ BD").iter_rows(named=True)
    assert [x["name"] for x in odd] == [link["fails_at"]] == ["East"]
    assert link["spread"] == "disputed"
