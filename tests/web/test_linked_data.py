"""A website as Linked Data: plain files on a host that knows nothing of RDF, and ``serve``."""

import gzip
import re
import shutil
from pathlib import Path
from urllib.parse import urldefrag, urlencode

import httpx
import polars as pl
import pytest
from pyoxigraph import NamedNode, RdfFormat, parse, serialize

import fourfold
from fourfold.web.harvest.reports import harvest
from tests.publishers import Host, report, serving
from tests.studies import plant

NAMES = "north", "South Works"
RELEASED = Path(__file__).parents[1] / "releases/1"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The address and folder of a website of two editions, and of a comparison beside it."""
    root = tmp_path_factory.mktemp("host")
    with Host(root) as host:
        for month in range(2):
            sites = {x: {"table": plant(3 * month + i, 150)[0]} for i, x in enumerate(NAMES)}
            study = {
                "publisher": f"{host.url}/plants",
                "licence": "CC-BY-4.0",
                "sites": sites,
                "assets": pl.DataFrame({"tag": ["heat"], "asset": ["mill/rotor"], "unit": ["K"]}),
                "summary": "Heat wears the mills.",
                "knowledge": ['heat ++ wear by "Ann"'],
                "questions": {"q": {"columns": ["heat", "wear"]}},
            }
            fourfold.run(study, root / "plants")
        sources = root / "plants/north", RELEASED / "mill/website"
        fourfold.compare(*sources, out=root / "all", publisher=f"{host.url}/all/")
        yield host.url, root


def triples(content, base):
    content = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
    return list(parse(content, RdfFormat.TURTLE, base_iri=str(base)))


def minted(folder, url):
    """Every IRI under an address that the Turtle files or the feed in a folder have."""
    files = [*folder.rglob("*.ttl"), *folder.rglob("*.ttl.gz")]
    stated = (
        term
        for x in files
        for quad in triples(x.read_bytes(), f"{url}/{x.relative_to(folder)}")
        for term in quad.triple
    )
    iris = {x.value for x in stated if isinstance(x, NamedNode)}
    iris |= {
        y for x in folder.rglob("feed.xml") for y in re.findall("<id>(.*)</id>", x.read_text())
    }
    return {x for x in iris if x.startswith(url)}


def described(client, address):
    """What the triples at an address are about. A page is followed to those that it links."""
    reply = client.get(address).raise_for_status()
    if link := re.search('<link rel="alternate" type="text/turtle" href="(.*?)"', reply.text):
        reply = client.get(reply.url.join(link[1])).raise_for_status()
    is_rdf = ".html" not in address or link
    return {x.subject.value for x in triples(reply.content, reply.url)} if is_rdf else set()


def test_every_iri_that_a_website_mints_is_fetched_from_plain_files(published):
    url, root = published
    iris = minted(root, url)
    with httpx.Client(trust_env=False, follow_redirects=True) as client:
        about = {x: described(client, x) for x in {urldefrag(x).url for x in iris}}
    parts = {x for x in iris if "#" in x and not x.endswith(("#turtle", "#feed"))}
    assert len(parts) > 300
    assert {x for x in parts if x not in about[urldefrag(x).url]} == set()
    reports = [f"{url}/plants/{x}" for x in ("north", "South%20Works", "South%20Works/edition/1")]
    assert all(x in about[x] for x in reports)
    assert {f"{url}/{x}.ttl" for x in ("plants/global", "all/global", "all/request")} <= set(about)


def test_serve_gives_each_as_a_page_or_as_triples(published, tmp_path, page):
    url, root = published
    addresses = {urldefrag(x).url for x in minted(root / "plants", f"{url}/plants")}
    (file := tmp_path / "terms.ttl").write_text(ONTOLOGY)
    with serving(root / "plants", file) as (own, _), httpx.Client(trust_env=False) as client:
        assert '"heat"' in client.get(f"{own}/sparql", params={"query": TEMPERATURES}).text
        page.goto(f"{own}/query.html#{urlencode({'query': TEMPERATURES})}")
        page.locator("#results td", has_text="heat").wait_for()
        for address in (x.replace(y, own) for x in addresses for y in (url, f"{url}/plants")):
            assert client.get(address, follow_redirects=True).status_code == 200, address
        for path in ("plants/north", "plants/South%20Works/edition/1"):
            reply = client.get(f"{own}/{path}", headers={"Accept": "text/turtle"})
            assert reply.headers["content-type"].startswith("text/turtle")
            assert f"<{url}/{path}> a ff:Report" in reply.text
        assert len(harvest([f"{own}/South%20Works"]).whole().reports) == 1


def test_an_iri_is_a_source(published, tmp_path):
    url, root = published
    iris = [x.iri for x in harvest([root / "plants"]).whole().reports]
    for iri in (*iris, f"{url}/plants/north/edition/1"):
        (found,) = harvest([f"{iri}#data"]).whole().reports
        assert (found.iri, found.is_trusted) == (iri, True)
    with Host(shutil.copytree(RELEASED / "website", tmp_path / "old")) as old:
        assert len(harvest([f"{old.url}/Plant"]).whole().reports) == 1
        assert "there is no" in harvest([f"{old.url}/Mill"]).failures[0].reason


def test_the_catalogue_and_the_reports_state_publisher_and_licence(published):
    url, root = published
    query = "SELECT ?x ?by ?licence { ?x dcterms:publisher ?by ; dcterms:license ?licence }"
    stated = {tuple(x.values()) for x in fourfold.query(query, root / "plants")}
    assert {x[1:] for x in stated} == {(f"{url}/plants", "https://spdx.org/licenses/CC-BY-4.0")}
    catalogue = triples((root / "plants/catalog.ttl").read_bytes(), url)
    listed = {x.object.value for x in catalogue if x.predicate.value.endswith("#dataset")}
    assert listed == {x[0] for x in stated}
    assert len(listed) == len(NAMES) + 1


def test_a_findings_iri_opens_its_row(published, page):
    query = """SELECT ?x ?text { ?x a ff:RuleFinding ; ff:rank 1 ; ff:pattern/ff:text ?text ;
        ff:dataSet/rdfs:label "South Works" }"""
    (found,) = fourfold.query(query, published[1] / "plants")
    page.goto(found["x"])
    assert found["text"] in page.locator(".targeted").inner_html().replace("&gt;", ">").replace(
        "&lt;", "<"
    )


ONTOLOGY = """@prefix : <https://group.example/terms#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
:Heat <http://www.w3.org/2000/01/rdf-schema#subClassOf> :Temperature ; skos:notation "heat" . :Report a :Class ."""
TEMPERATURES = """SELECT DISTINCT ?name { [] a ff:Finding ; ff:pattern/ff:about/ff:name ?name .
    [] skos:notation ?name ; rdfs:subClassOf* <https://group.example/terms#Temperature> }"""


def test_query_takes_an_ontology_beside_the_reports(published, tmp_path):
    reports, file = published[1] / "plants/north", tmp_path / "terms.owl"
    file.write_bytes(serialize(parse(ONTOLOGY, RdfFormat.TURTLE), format=RdfFormat.RDF_XML))
    assert list(fourfold.query(TEMPERATURES, reports, file)) == [{"name": "heat"}]
    with pytest.raises(fourfold.FourfoldError, match="no report"):
        fourfold.query(TEMPERATURES, file)
    (broken := tmp_path / "x.ttl").write_bytes(report().replace(b"ff:a 30", b"ff:a 31"))
    with pytest.raises(fourfold.FourfoldError, match="not valid"):
        fourfold.query(TEMPERATURES, reports, broken)
