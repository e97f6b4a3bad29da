import httpx
import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.kb.sites.validate import content
from fourfold.web.harvest.reports import harvest
from tests import virtuoso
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


@pytest.fixture(scope="module")
def debians_virtuoso():
    if not virtuoso.PROGRAM:
        pytest.skip("needs Virtuoso, from Debian's virtuoso-opensource-7-bin")
    with virtuoso.server(rows=400) as url:
        yield url


def signed_in(url, account=virtuoso.ACCOUNT):
    return url.replace("//", f"//{account}@") + "/sparql-graph-crud-auth"


def test_virtuoso_gives_back_every_digit_of_what_was_pushed(debians_virtuoso, tmp_path):
    to, endpoint = signed_in(debians_virtuoso), f"{debians_virtuoso}/sparql"
    for number in (1, 2):
        study = {"table": month(number, 200)["load", "oil"], "title": 'Öl 🛢 "\\\n'}
        folder = fourfold.run(study, tmp_path / "site").parent
        assert set(fourfold.push(folder, to=to).values()) <= {"added", "replaced"}
    assert set(fourfold.push(folder, to=to).values()) == {"unchanged"}
    there, here = (harvest([x], comparisons=True).whole().graphs() for x in (endpoint, folder))
    assert {x: content(y) for x, y in there.items()} == {x: content(y) for x, y in here.items()}
    assert max(len(content(x)) for x in there.values()) > 3 * 400
    query = "SELECT ?x ?lift { ?x ff:lift ?lift ; ff:pattern/ff:about [] } ORDER BY ?x"
    assert list(fourfold.query(query, endpoint)) == list(fourfold.query(query, folder))


def test_virtuosos_reasons_are_told(debians_virtuoso, tmp_path):
    for to, reason in [
        (signed_in(debians_virtuoso, "dba:wrong"), "401 Unauthorized: it needs a valid user"),
        (
            f"{debians_virtuoso}/sparql-graph-crud",
            "403 Forbidden: SQ110:SECURITY: Permission denied",
        ),
    ]:
        with pytest.raises(FourfoldError, match=reason):
            fourfold.push(site(tmp_path, report()), to=to)


def test_an_endpoint_refuses_a_term_that_no_one_has(store, tmp_path):
    later = report() + f"<{A}> ff:ofALaterRelease 1 .".encode()
    fourfold.push(site(tmp_path, later), to=f"{store}/store")
    assert fourfold.query("ASK { ?x ff:ofALaterRelease 1 }", f"{store}/query")
    with pytest.raises(FourfoldError, match="Did you mean 'ff:confidence'"):
        fourfold.query("ASK { ?x ff:confidense ?y }", f"{store}/query")
