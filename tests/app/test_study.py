import re

import pandas as pd
import polars as pl
import pytest

import fourfold
from fourfold.grammar.errors import FourfoldError
from fourfold.kb.procedures.rules import RuleProcedure
from fourfold.ontology import shacl
from tests.simulated import graded, noise
from tests.stored import contents

TABLE = 'table = "t.csv"\n'


@pytest.fixture
def run(tmp_path):
    graded(rows=300).write_csv(tmp_path / "t.csv")

    def run(study, knowledge="A ++ B"):
        (tmp_path / "study.toml").write_text(study, encoding="utf-8")
        (tmp_path / "k.txt").write_text(knowledge, encoding="utf-8")
        return fourfold.run(tmp_path, tmp_path / "site").parent

    return run


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (TABLE + 'titel = "x"', "study.toml: unknown key 'titel'. Did you mean 'title'?"),
        (
            TABLE + "[attributes.A]\ncutz = [1]",
            "attributes.A: unknown key 'cutz'. Did you mean 'cuts'?",
        ),
        (TABLE + "[attributes.Nose]\nlabel = 'x'", "unknown column 'Nose'. Did you mean 'Noise'?"),
        (TABLE + "[attributes.A]\ncuts = [3, 2]", "cuts must rise"),
        (
            TABLE + "[attributes.Noise]\norder = ['x']",
            "t.csv, line 302, column 'Noise': unknown category 'y'",
        ),
        (TABLE + "[questions.q]\nquantifier = 'confidence >= 80'", "Write 0.8 or 80%"),
        (TABLE + "[questions.q]\ntarget = 'Noize'", "questions.q: unknown column 'Noize'"),
        (TABLE + "[questions.q]\nkind = 'exeptions'", "Did you mean 'exceptions'?"),
        (
            TABLE
            + "[questions.q]\nquantifier = 'base >= 1'\nantecedent.attributes.A = 'interval 1'",
            "Did you mean 'intervals'?",
        ),
        (
            TABLE + "[questions.q]\nquantifier = 'base >= 1'\nsuccedent.attributes.Noise = ['xx']",
            "Did you mean 'x'?",
        ),
        (TABLE + 'split = "Noise"\nsites.z.features = ["a"]', "unknown site 'z'"),
        (TABLE + 'publisher = "me"', "publisher: this is an IRI"),
        ('table = "nowhere.csv"', "nowhere.csv: cannot read this file"),
        ("title = ", "not valid TOML"),
        ("", "names no data"),
    ],
)
def test_a_mistake_names_its_place_and_writes_nothing(run, tmp_path, study, message):
    with pytest.raises(FourfoldError, match=re.escape(message)):
        run(study)
    assert not (tmp_path / "site").exists()


def test_files_from_a_windows_editor_work(run, tmp_path):
    site = run(
        "\ufeff" + TABLE.replace("\n", "\r\n") + 'knowledge = "k.txt"\r\n',
        "\ufeff# Note\r\na ↑↑ b by “me”\r\n",
    )
    assert "A ↑↑ B" in set(
        pl.read_csv(site / "t/rules.csv", infer_schema=False)["explained_by"].str.slice(0, 6)
    )


def test_every_kind_of_question_on_sites_with_a_file_each(run, tmp_path):
    turned = graded(1, 1500).with_columns(B=pl.when(C=2).then(6 - pl.col("B")).otherwise("B"))
    turned.write_parquet(tmp_path / "north.parquet")
    graded(2, 300).drop("C").rename({"A": "a"}).write_excel(tmp_path / "south.xlsx")
    (tmp_path / "q.toml").write_text(
        "target = 'B'\nquantifier = 'below_average >= 0.9 and base >= 1'\nbest = 20\nby = 'base'"
    )
    site = run(
        """
        sites.North = { table = "north.parquet", features = ["new line"] }
        sites.South.table = ["south.xlsx", "t.csv"]
        sites.Tiny.table = "south.xlsx"
        questions.default = {}
        questions.rare = "q.toml"
        questions.groups = { contrast = ["C(2)", "C(1, 3)"], target = "B" }
        questions.odd = { kind = "exceptions", items = ["A ++ B"], within = ["C"] }
        questions.paper = { kind = "exceptions", quantifier = "confidence >= 0.9 and base >= 20" }
        """
    )
    assert pl.read_csv(site / "north/odd.csv")["condition"].to_list() == ["C(2)"]
    assert (
        len(pl.read_csv(site / "north/groups.csv"))
        > 0
        == len(pl.read_csv(site / "south/groups.csv"))
    )
    outcomes = fourfold.query(
        """SELECT DISTINCT ?outcome { [] ff:name "default" ; ff:finding ?f .
        ?f ff:outcome ?outcome ; ff:dataSet/rdfs:label "Tiny" ; ff:pattern/ff:about/ff:name "C" }""",
        site,
    )
    assert [x["outcome"].rpartition("#")[2] for x in outcomes] == ["NotTested"]
    assert "Where C is 2" in (site / "north/index.html").read_text(encoding="utf-8")


def test_no_one_is_singled_out(run, tmp_path):
    frame = (
        noise(0, 200)
        .with_row_index()
        .with_columns(
            job=pl.when(pl.col("index") < 3).then(pl.lit("astronaut")).otherwise("kind"),
            name=pl.format("Patient {}", "index"),
            site=pl.lit("a"),
        )
    )
    crew = frame.with_columns(
        site=pl.lit("b"),
        job=pl.when(pl.col("index") < 50).then(pl.lit("diver")).otherwise("kind"),
        name=pl.format("Guest {}", "index"),
    )
    few = frame.head(2).with_columns(job=pl.lit("diver"), name=pl.format("Diver {}", "index"))
    pl.concat([frame, few, crew]).select("job", "flag", "name", "site").write_csv(
        tmp_path / "t.csv"
    )
    site = run(
        TABLE
        + 'split = "site"\nknowledge = "k.txt"\nquestions.q = { target = "flag", quantifier = "base >= 1" }',
        "job(diver) ->+ flag(true)",
    )
    everything = "".join(x.read_text(encoding="utf-8") for x in site.rglob("*.*"))
    assert "astronaut" not in everything
    assert "Patient 1" not in everything
    assert "withheld" in (site / "a/index.html").read_text(encoding="utf-8")
    divers = fourfold.query(
        """SELECT ?a ?result { ?f ff:dataSet/rdfs:label "a" ; ff:outcome|ff:verdict ?result ; ff:pattern/ff:text ?text
        FILTER CONTAINS(?text, "diver") OPTIONAL { ?f ff:a ?a } }""",
        site,
    )
    assert [(x["a"], x["result"].rpartition("#")[2]) for x in divers] == [(None, "TooFewRows")] * 3
    assert "job(diver)" not in pl.read_csv(site / "a/q.csv")["antecedent"]


def test_a_report_keeps_the_best_says_so_and_links_them_all(run, monkeypatch):
    monkeypatch.setattr(RuleProcedure, "room", 30)
    site = run(TABLE + "questions.q.quantifier = 'confidence >= 0.8 and base >= 20'")
    whole = pl.read_csv(site / "t/q.csv", infer_schema_length=None)
    assert f"keeps the best 30 of {len(whole):,} findings" in (site / "t/index.html").read_text(
        encoding="utf-8"
    )
    kept = fourfold.query("SELECT ?group { [] a ff:RuleFinding ; ff:group ?group }", site)
    assert len(kept) == 30
    assert {x["group"] for x in kept} >= set(whole.filter(leads=True, redundant=False)["group"])


def test_a_question_file_brings_its_attributes_unless_the_study_has_its_own(run, tmp_path):
    (tmp_path / "q.toml").write_text("target = 'B'\nattributes.A.cuts = [2]")
    (tmp_path / "r.toml").write_text("attributes.a.cuts = [4]")

    def antecedents(study):
        return set(pl.read_csv(run(TABLE + study) / "t/q.csv")["antecedent"])

    assert antecedents("questions.q = 'q.toml'") == {"A(<= 2)", "A(> 2)"}
    both = "questions = { q = 'q.toml', r = 'r.toml' }\n"
    assert antecedents(both + "attributes.A.cuts = [3]") == {"A(<= 3)", "A(> 3)"}
    with pytest.raises(FourfoldError, match=r"questions.r: attributes.a differs"):
        antecedents(both)


def test_a_study_of_frames_gives_what_its_files_give(run, tmp_path):
    frame, site = graded(rows=300), run("sites.data." + TABLE + "knowledge = 'k.txt'")
    known = fourfold.run({"table": frame, "knowledge": ["A ++ B"]}, tmp_path / "known").parent
    assert (known / "data/rules.csv").read_bytes() == (site / "data/rules.csv").read_bytes()
    bare = fourfold.run(pd.DataFrame(frame.to_dict(as_series=False)), tmp_path / "bare").parent
    with_items, without = (pl.read_csv(x / "data/rules.csv") for x in (known, bare))
    assert set(without["status"]) == {"new"} != set(with_items["status"])
    assert sorted(without[:, :2].rows()) == sorted(with_items[:, :2].rows())
    with pytest.raises(FourfoldError, match="table: this should be the name of a file"):
        fourfold.run({"table": 7}, tmp_path / "none")


def test_validate_holds_our_own_reports_against_the_shapes(run, command, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    plain = contents(run(TABLE))
    assert command("run", tmp_path, "--out", tmp_path / "checked", "--validate").returncode == 0
    assert contents(tmp_path / "checked") == plain
    monkeypatch.setattr(shacl, "violations", lambda turtle: ["It is wrong."])
    run(TABLE + "title = 'Another'")
    done = command("run", tmp_path, "--out", tmp_path / "checked", "--validate")
    assert (done.returncode, contents(tmp_path / "checked")) == (2, plain)
    assert "the report of t: the report is not valid. It is wrong." in done.stderr
