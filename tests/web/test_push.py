import httpx
import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.web.harvest.reports import harvest
from tests.app.test_editions import month
from tests.publishers import COMPARISON, Host, oxigraph, report, site

A, B = "https://a.example/plant", "https://b.example/plant"
EVERYTHING = """SELECT ?g ?s ?p ?o { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } }
    FILTER (!isBlank(?s) && !isBlank(?o)) } ORDER BY ?g ?s ?p STR(?o)"""


@pytest.fixture
def store():
    with oxigraph() as url:
        yield url


def dump(url):
    return sorted(httpx.get(f"{url}/store", headers={"Accept": "application/n-quads"}).iter_lines())


def everything(*sources):
    return fourfold.query(EVERYTHING, *sources).to_polars().rows()


def test_the_store_answers_as_the_folder_does(store, small_heart_site, command, caplog):
    two = small_heart_site / "hungary", small_heart_site / "switzerland"
    done = command("push", *two, "--to", f"{store}/store")
    assert "<https://example.org/heart/Hungary> added" in done.stdout, done.stderr
    first = dump(store)
    assert set(fourfold.push(*two, to=f"{store}/store").values()) == {"unchanged"}
    assert dump(store) == first
    assert everything(f"{store}/query") == everything(*two)
    assert "downloaded" not in caplog.text
    assert len(harvest([f"{store}/query", small_heart_site]).whole().reports) == 4
    own = (
        "PREFIX ff: <x:> CONSTRUCT { ff:a ff:b ?x } { ?x a dcat:Dataset ; prov:wasDerivedFrom [] }"
    )
    assert {x["subject"] for x in fourfold.query(own, f"{store}/query")} == {"x:a"}


def test_a_newer_report_leaves_nothing_of_the_older(store, tmp_path):
    to, other = f"{store}/store", report(B, rules=(2,))
    old = site(tmp_path / "old", report(A, 1, rules=(1, 2)), other)
    new = site(tmp_path / "new", report(A, 2, rules=(3,)), other)
    (new / "global.ttl").write_bytes(COMPARISON)
    fourfold.push(old, to=to)
    before = dump(store)
    with pytest.raises(FourfoldError, match="--update"):
        fourfold.push(new, to=to, update=f"{store}/nowhere")
    with Host(new) as host, pytest.raises(FourfoldError, match="--replace"):
        fourfold.push(host.url, to=to)
    assert dump(store) == before
    assert fourfold.push(new, to=to) == {
        A: "replaced",
        B: "unchanged",
        "https://a.example/all": "added",
    }
    assert "newer" in fourfold.push(old, to=to)[A]
    assert everything(f"{store}/query") == everything(new)
    assert fourfold.push(old, to=to, replace=True)[A] == "replaced"


def test_a_store_that_repeats_shared_triples_still_counts_right(tmp_path, caplog):
    with oxigraph("--union-default-graph") as url:
        fourfold.push(site(tmp_path, report(A), report(B)), to=f"{url}/store")
        found = fourfold.query("SELECT (COUNT(*) AS ?n) { ?x a ff:Rule }", f"{url}/query")
    assert list(found) == [{"n": 2}]


def test_a_cut_off_answer_is_an_error(tmp_path):
    with oxigraph("--timeout-s", "1") as url:
        fourfold.push(site(tmp_path, report(A, rules=range(20))), to=f"{url}/store")
        walk = "(!<x:y>|^!<x:y>)*"
        slow = f"?a {walk}/{walk}/{walk} ?c FILTER (STR(?a) = CONCAT(STR(?c), 'x'))"
        for form in ("SELECT *", "CONSTRUCT { <x:a> <x:b> ?n }"):
            query = f"{form} {{ {{ BIND (1 AS ?n) }} UNION {{ {slow} }} }}"
            with pytest.raises(FourfoldError, match="cut off"):
                fourfold.query(query, f"{url}/query")
        with pytest.raises(FourfoldError, match="SERVICE"):
            fourfold.query(f"ASK {{ SERVICE <{url}/query> {{}} }}", f"{url}/query")


@pytest.mark.parametrize("path", ["", "/query", "/update", "/nowhere"])
def test_an_address_that_is_no_graph_store(path, store, tmp_path):
    with pytest.raises(FourfoldError, match="no graph store"):
        fourfold.push(site(tmp_path, report()), to=store + path)
    assert dump(store) == []


def test_nothing_is_pushed_if_a_source_fails(store, tmp_path):
    with pytest.raises(FourfoldError, match="not valid"):
        fourfold.push(site(tmp_path, report(A), report(B)[:-40]), to=f"{store}/store")
    assert dump(store) == []


def test_the_next_edition_takes_the_place_of_the_last_and_of_its_global_report(store, tmp_path):
    for number in (1, 2):
        folder = fourfold.run(
            {"table": month(number, 200)["load", "oil"]}, tmp_path / "site"
        ).parent
        fourfold.push(folder, to=f"{store}/store")
    assert everything(f"{store}/query") == everything(folder)
    fourfold.push(folder, to=f"{store}/store", editions=True)
    assert len(fourfold.query("SELECT ?x { ?x a ff:Report }", f"{store}/query")) == 2
    assert len(harvest([f"{store}/query"]).whole().reports) == 1
