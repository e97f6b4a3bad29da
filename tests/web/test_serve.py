import json
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
import rdflib
import SPARQLWrapper as wrapper  # noqa: N813

import fourfold
from fourfold.web.harvest.reports import harvest
from fourfold.web.sparql.protocol import negotiate
from tests.publishers import RUNAWAY, Host, serving

pytestmark = pytest.mark.filterwarnings("ignore:ConjunctiveGraph")  # SPARQLWrapper uses it.

SITES = "SELECT ?site { ?x a ff:DataSet ; rdfs:label ?site } ORDER BY ?site"
NAMES = ["Cleveland", "Hungary", "Switzerland", "VA Long Beach"]
LABELS = "CONSTRUCT WHERE { ?x a ff:DataSet }"


@pytest.fixture(scope="module")
def server(small_heart_site, tmp_path_factory):
    folder = shutil.copytree(small_heart_site, tmp_path_factory.mktemp("served") / "site")
    (folder / "patients.csv").write_text("private")
    with serving(folder, "--timeout", 1.5, "--allow-origin", "https://friend.example") as running:
        yield running


@pytest.fixture
def url(server):
    return f"{server[0]}/sparql"


def names(answer):
    return [x["site"]["value"] for x in answer["results"]["bindings"]]


@pytest.mark.parametrize("how", ["GET", "form", "direct"])
def test_sparqlwrapper(how, url):
    def ask(query, wanted):
        client = wrapper.SPARQLWrapper(url, returnFormat=wanted)
        client.setMethod(wrapper.GET if how == "GET" else wrapper.POST)
        client.setRequestMethod(wrapper.POSTDIRECTLY if how == "direct" else wrapper.URLENCODED)
        client.setQuery(query)
        return client.queryAndConvert()

    assert names(ask(SITES, wrapper.JSON)) == NAMES
    literals = ask(SITES, wrapper.XML).getElementsByTagName("literal")
    assert [x.firstChild.data for x in literals] == NAMES
    assert ask(SITES, wrapper.CSV).decode().splitlines() == ["site", *NAMES]
    assert ask("ASK { FILTER (STRLEN('Žilina') = 6) }", wrapper.JSON)["boolean"] is True
    assert len(ask(LABELS, wrapper.XML)) == len(ask(LABELS, wrapper.JSONLD)) == 4
    assert len(rdflib.Graph().parse(data=ask(LABELS, wrapper.TURTLE))) == 4


def test_curl(url):
    def curl(*arguments):
        return subprocess.check_output(["curl", "-sf", url, *arguments], text=True)

    assert names(json.loads(curl("--data-urlencode", f"query={SITES}"))) == NAMES
    hungary = "default-graph-uri=https://example.org/heart/Hungary"
    fields = ["--data-urlencode", f"query={SITES}", "--data-urlencode", hungary]
    assert curl("-G", "-H", "Accept: text/csv", *fields).split() == ["site", "Hungary"]
    assert "sd:Service" in curl()


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", "a/x"),
        ("b/y, */*", "b/y"),
        ("a/x;q=0.2, b/*;q=0.5", "b/y"),
        ("*/*, A/X; q=0", "b/y"),
        ("text/html", None),
        ("json, c/d/e, b/y", "b/y"),
        ('b/y; profile="https://c.example/d"', "b/y"),
        pytest.param('a/x;"' + ";" * 60_000 + ", b/y", "b/y", id="overlong"),
    ],
)
def test_negotiation(accept, chosen):
    assert negotiate(accept, ["a/x", "b/y"]) == chosen


def test_refusals(url, server):
    update = "DELETE WHERE { ?s ?p ?o }"
    for status, reply in [
        (403, httpx.post(url, data={"update": update})),
        (403, httpx.post(url, data={"query": update})),
        (
            403,
            httpx.post(url, content=update, headers={"Content-Type": "application/sparql-update"}),
        ),
        (403, httpx.delete(url)),
        (403, httpx.post(url, data={"query": f"ASK {{ SERVICE <{url}> {{}} }}"})),
        (405, httpx.put(f"{server[0]}/catalog.ttl", content="x")),
        (400, httpx.post(url, data={"query": "SELECT"})),
        (400, httpx.get(url, params={"query": [SITES, SITES]})),
        (400, httpx.get(f"{url}?query=%FF")),
        (400, httpx.get(url, params={"query": SITES, "named-graph-uri": "no iri"})),
        (400, httpx.get(url, headers={"Host": "rebound.example"})),
        (406, httpx.get(url, params={"query": SITES}, headers={"Accept": "text/turtle"})),
        (413, httpx.post(url, data={"query": "ASK {}" + " " * 1_000_000})),
        (415, httpx.post(url, json={"query": SITES})),
    ]:
        assert reply.status_code == status, reply.text
    assert names(httpx.get(url, params={"query": SITES}).json()) == NAMES


def is_querying(process):
    (fork_server,) = psutil.Process(process.pid).children()
    with suppress(psutil.NoSuchProcess):
        return any(x.status() == psutil.STATUS_RUNNING for x in fork_server.children())
    return False


def test_a_runaway_is_ended_while_others_are_answered(url, server):
    with ThreadPoolExecutor() as pool:
        runaway = pool.submit(httpx.post, url, data={"query": RUNAWAY}, timeout=60)
        while not is_querying(server[1]):
            assert not runaway.done()
            time.sleep(0.01)
        assert names(httpx.get(url, params={"query": SITES}).json()) == NAMES
        assert not runaway.done()
    assert (runaway.result().status_code, "after 1.5 s" in runaway.result().text) == (504, True)
    assert names(httpx.get(url, params={"query": SITES}).json()) == NAMES


def test_it_is_private_by_default(url, server):
    listening = psutil.Process(server[1].pid).net_connections()
    assert {x.laddr.ip for x in listening} == {"127.0.0.1"}
    for origin, allowed in (("https://friend.example", True), ("https://other.example", False)):
        headers = httpx.get(url, headers={"Origin": origin}).headers
        assert ("access-control-allow-origin" in headers) == allowed
    for path in ("patients.csv", ".fourfold.json", "%2E%2E/site/patients.csv"):
        assert httpx.get(f"{server[0]}/{path}").status_code == 404


def test_it_is_a_source(url, server, small_heart_site):
    page = httpx.get(f"{server[0]}/hungary", follow_redirects=True)
    assert page.content == (small_heart_site / "hungary/index.html").read_bytes()
    assert harvest([server[0], url]).whole().graphs() == harvest([small_heart_site]).graphs()
    assert [x["site"] for x in fourfold.query(SITES, url)] == NAMES


def test_pages_of_several_sources_hanging_up_and_ctrl_c(small_heart_site):
    with (
        Host(small_heart_site) as host,
        serving(f"{host.url}/hungary", small_heart_site / "cleveland") as own,
    ):
        root, process = own
        assert "Hungary" in httpx.get(root).text
        assert (
            httpx.get(f"{root}/cleveland/report.ttl").headers["content-type"][:11] == "text/turtle"
        )
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(f"{root}/sparql", data={"query": RUNAWAY}, timeout=0.5)
        (fork_server,) = psutil.Process(process.pid).children()
        for _ in range(100):
            if not (
                busy := [x for x in fork_server.children() if x.status() != psutil.STATUS_ZOMBIE]
            ):
                break
            time.sleep(0.05)
        assert not busy
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (0, "")
        assert not fork_server.is_running()


def test_a_port_in_use(server, small_heart_site, command):
    done = command("serve", small_heart_site, "--port", httpx.URL(server[0]).port)
    assert (done.returncode, "--port" in done.stderr) == (2, True)


def test_two_default_graphs_are_merged(url):
    graphs = [f"https://example.org/heart/{x}" for x in ("Hungary", "Cleveland")]
    query = "SELECT ?name { ?x a ff:Attribute ; ff:name ?name }"
    found = httpx.get(url, params={"query": query, "default-graph-uri": graphs}).json()
    attributes = [x["name"]["value"] for x in found["results"]["bindings"]]
    assert len(attributes) == len(set(attributes)) == 14


def test_a_large_result_does_not_grow_the_server(server, url):
    def peak():
        status = Path(f"/proc/{server[1].pid}/status")
        return (
            int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else 0
        )

    query = f"SELECT ?x {{ BIND ('{'x' * 5000}' AS ?x) ?a ?b ?c . ?d a ff:Bin }} LIMIT 10000"
    before, size = peak(), 0
    with httpx.stream("POST", url, data={"query": query}, timeout=60) as reply:
        for chunk in reply.iter_bytes():
            size += len(chunk)
    assert size > 50e6
    assert peak() - before < 20e6
