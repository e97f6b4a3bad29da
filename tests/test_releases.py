"""What users stored with a release opens whole in every later one.

``releases/N`` has simulated studies, and what format N wrote of them: a report, the request of a
global report, and websites without their ``.js`` files. In ``releases/1``, ``works`` is by e18e674
and has every kind of finding that it had. The others are by 07459b5, with answers to a request.
The files never change. A new format gets a new folder.
"""

import gzip
import shutil
from pathlib import Path

import httpx
import polars as pl
import pytest
from pyoxigraph import RdfFormat, parse

import fourfold
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.turtle import to_triples
from fourfold.ontology.vocabulary import FORMAT_VERSION
from tests.publishers import serving
from tests.stored import contents

FINDINGS = "SELECT DISTINCT ?x { ?x a ff:Finding }"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).parent / f"releases/{request.param}"


@pytest.fixture
def websites(folder):
    return folder / "website", folder / "mill/website", folder / "works/website"


def triples(turtle):
    return {x.triple for x in parse(turtle, RdfFormat.TURTLE)}


def findings_in(*websites):
    stated = (x for y in websites for z in y.glob("*/report.ttl") for x in triples(z.read_bytes()))
    return {x.subject.value for x in stated if x.object.value.endswith("fourfold#Finding")}


def test_every_stored_report_is_read_whole(folder):
    stored = [x.read_bytes() for x in folder.rglob("report.ttl")]
    assert len(stored) == 4
    for turtle in stored:
        assert set(to_triples(read_report(turtle))) == triples(turtle)


def test_query_and_serve_have_every_finding(websites):
    expected = findings_in(*websites)
    assert len(expected) > 50
    assert {x["x"] for x in fourfold.query(FINDINGS, *websites)} == expected
    with serving(websites[0]) as (url, _):
        answer = httpx.get(f"{url}/sparql", params={"query": FINDINGS}, trust_env=False, timeout=60)
        page = httpx.get(f"{url}/plant/index.html", trust_env=False)
    found = {x["x"]["value"] for x in answer.json()["results"]["bindings"]}
    assert found == findings_in(websites[0])
    assert "What did other sites ask?" in page.text


def test_stored_websites_are_compared_with_each_other(websites, tmp_path):
    compared = fourfold.compare(*websites, out=tmp_path / "both")
    assert compared.failures == ()
    assert findings_in(tmp_path / "both") == findings_in(*websites)
    answered = compared.to_polars().filter(pattern="load(3) ⇒ fault(true)")
    assert answered["holds_at", "fails_at"].rows() == [("Mill", "Plant")]


def test_a_stored_report_is_compared_with_a_fresh_one(folder, tmp_path):
    other = (folder / "report.ttl").read_bytes().replace(b"/release-", b"/earlier-")
    (tmp_path / "other.ttl").write_bytes(other)
    fresh = fourfold.run(folder, tmp_path / "site").parent
    compared = fourfold.compare(fresh, tmp_path / "other.ttl", out=tmp_path / "both").to_polars()
    both = compared.filter(sites_holding=2)
    assert {"knowledge", "rules", "patterns", "signatures", "episodes"} <= set(both["question"])


def test_predict_uses_stored_signatures_and_classifiers(folder):
    warnings = fourfold.predict(folder / "website", folder / "log.csv").to_polars()
    leaks = (folder / "log.csv").read_text().count("leak")
    assert (len(warnings), set(warnings["chain"])) == (leaks, {"leak -> trip"})
    classes = fourfold.predict(folder / "website", folder / "table.csv", target="fault").to_polars()
    assert classes["prediction"].cast(str).to_list() == ["false"] * 6 + ["true"] * 6


def test_run_and_answer_replace_a_stored_website(folder, tmp_path):
    site = shutil.copytree(folder / "website", tmp_path / "site")
    fourfold.answer(folder / "request.ttl", folder, site)
    patterns = "SELECT DISTINCT ?x { [] a ff:Finding ; ff:pattern ?x }"
    now, then = (
        set(fourfold.query(patterns, x).to_polars()["x"]) for x in (site, folder / "website")
    )
    assert now >= then
    fourfold.run(folder, site)
    fresh = fourfold.run(folder, tmp_path / "fresh").parent
    assert contents(site).keys() == contents(fresh).keys() | {"requests/1.ttl"}
    assert "query-engine.js" in contents(site)


@pytest.mark.parametrize("name", [".", "works"])
def test_a_stored_website_becomes_the_first_edition(name, folder, tmp_path):
    study = shutil.copytree(folder / name, tmp_path / "study")
    (stored,) = (x.read_bytes() for x in study.glob("website/*/report.ttl"))
    table = pl.read_csv(study / "table.csv")
    pl.concat([table, table]).write_csv(study / "table.csv")
    site = fourfold.run(study, study / "website", validate=True).parent
    (archived,) = (gzip.decompress(x.read_bytes()) for x in site.glob("*/editions/1/report.ttl.gz"))
    assert read_report(archived).edition == 1
    assert archived.replace(b"/edition/1#", b"/").replace(b"/edition/1", b"").startswith(stored)
    changes = pl.read_csv(*site.glob("*/changes.csv"))
    assert changes["then"].count() > 10
    assert not {"gone", "reversed"} & set(changes.filter(question="rules")["change"])
