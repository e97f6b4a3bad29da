import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.web.sparql import engine as sparql
from fourfold.web.sparql import query_worker
from tests.publishers import COMPARISON, RUNAWAY, Host, closed_port, report, site

A, B = "https://a.example/plant", "https://b.example/plant"
YES = b'{"head": {"vars": ["x"]}, "results": {"bindings": [{"x": {"type": "literal", "value": "far"}}]}}'


@pytest.fixture
def plants(tmp_path):
    return site(tmp_path / "plants", report(A, rules=(1, 2)), report(B, rules=(2, 3)))


def values(*arguments, **options):
    return fourfold.query(*arguments, **options).to_polars().rows()


def test_a_shared_pattern_counts_once_and_each_report_is_a_graph(plants):
    (plants / "global.ttl").write_bytes(COMPARISON)
    with Host(plants) as host:
        sources = (host.url, plants / "r0")
        assert values("SELECT (COUNT(*) AS ?n) { ?x a ff:Rule }", *sources) == [(3,)]
        graphs = values("SELECT ?g { GRAPH ?g { ?g dcterms:issued ?x } } ORDER BY ?g", *sources)
    assert graphs == [("https://a.example/all",), (A,), (B,)]
    assert not fourfold.query(f"ASK FROM <{A}> {{ ?x ff:text 'x(3)' }}", plants)
    assert fourfold.query(f"ASK FROM <{B}> {{ ?x ff:text 'x(3)' }}", plants)


def test_a_source_that_is_down_is_no_empty_answer(plants, command):
    with closed_port() as down:
        done = command("query", "ASK {}", plants, down)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{down}: the connection failed" in done.stderr


def test_limits(plants):
    with pytest.raises(FourfoldError, match=r"stopped after 0\.1 s"):
        fourfold.query(RUNAWAY, plants, timeout=0.1)
    for order in ("", "ORDER BY ?a"):
        with pytest.raises(FourfoldError, match="stopped at 30 MB"):
            fourfold.query(
                f"SELECT * {{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }} {order}", plants, memory=30
            )
    with pytest.raises(FourfoldError, match="nested too deeply"):
        fourfold.query("ASK " + "{" * 100_000 + "}" * 100_000, plants)
    with pytest.raises(FourfoldError, match="above 0"):
        fourfold.query("ASK {}", plants, timeout=float("nan"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_query_outlives_its_command(how, plants):
    line = [sys.executable, "-m", "fourfold", "query", RUNAWAY, plants]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process:
        busy = []
        while not busy:
            time.sleep(0.1)
            assert process.poll() is None
            family = psutil.Process(process.pid).children(recursive=True)
            try:
                busy = [x for x in family if x.ppid() != process.pid and x.cpu_times().user > 0.1]
            except psutil.NoSuchProcess:
                continue
        os.kill(process.pid, how)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    for _ in range(100):
        try:
            if busy[0].status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    busy[0].kill()
    pytest.fail("the query still runs")


def test_without_fork(monkeypatch):
    monkeypatch.setattr(sparql, "_CAN_FORK", False)
    with sparql.Engine({A: report(A)}, sparql.QueryLimits(0.5, 500)) as engine:
        with pytest.raises(FourfoldError, match="stopped"):
            engine.ask(query_worker.QueryRequest(RUNAWAY))
        for _ in range(2):
            assert (
                b"true" in engine.ask(query_worker.QueryRequest("ASK { ?x a ff:Report }")).content
            )


def test_service_goes_only_where_it_is_allowed(tmp_path):
    with Host(tmp_path) as near, Host(tmp_path) as far:
        allowed, other = f"{near.url}/sparql", f"{far.url}/sparql"
        near.tricks["/sparql"] = lambda x: x.reply(200, YES, Content_Type=query_worker.RESULTS)
        near.tricks["/moved"] = lambda x: x.reply(307, Location=other)
        refused = [
            f"ASK {{ {call} {{ ?s ?p ?o }} }}"
            for call in (
                f"SERVICE <{other}>",
                f"serviceSILENT<{other}>",
                f"SERVI\\u0043E <{other}>",
                f"SERVICE #service <{allowed}>\n<{other}>",
                f"SERVICE <{allowed}/../x>",
                f"BIND (<{other}> AS ?x) SERVICE ?x",
                f"SERVICE <{allowed}> {{}} SERVICE <{other}>",
            )
        ]
        refused.append(f"PREFIX : <{other}> ASK {{ ?s ?p trueSERVICE: {{}} }}")
        for services in ((), (allowed, f"{near.url}/moved")):
            with sparql.Engine({}, sparql.QueryLimits(30, 500, services)) as engine:
                for query in refused:
                    with pytest.raises(FourfoldError, match="SERVICE is not allowed"):
                        engine.ask(query_worker.QueryRequest(query))
                with pytest.raises(FourfoldError):
                    engine.ask(
                        query_worker.QueryRequest(f"ASK {{ SERVICE <{near.url}/moved> {{}} }}")
                    )
        assert [path for path, _ in near.log] == ["/moved"]
        query = f"SELECT ?x {{ SERVICE SILENT <{allowed}> {{ ?x ?p ?o }} }}"
        assert values(query, site(tmp_path, report()), allow_service=allowed) == [("far",)]
        assert far.log == []


@pytest.mark.parametrize("word", ["service", "inSERVICEs"])
@pytest.mark.parametrize("place", ["?{}", "'{} <x:y> {{}}'", "ff:{}", "<x:{}>", "1 # {} <x:y>\n"])
def test_the_word_service_is_free_elsewhere(place, word):
    assert query_worker.check(f"ASK {{ ?s ?p {place.format(word)} }}", ()) is False


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT ?x {\n ?x a no:Thing }", "line 2.*prefix"),
        ("PREFIX x: <x:> INSERT DATA { x:a x:b x:c }", "cannot be updated"),
    ],
)
def test_mistakes(query, cause):
    with pytest.raises(FourfoldError, match=cause):
        query_worker.check(query, ())


def test_several_graphs_are_merged(tmp_path):
    """The standard's dataset has a triple once, however many FROM graphs have it."""
    folder = site(
        tmp_path, report("https://a.example/1"), report("https://a.example/2", rules=(2, 3))
    )
    graphs = "FROM a:1 # FROM <x:y>\n from<https://a.example/2>"
    for body, rows in [
        ("?x a ff:Rule ; ff:antecedent/ff:text ?from", 3),
        ("?x ff:pattern/ff:text ?text FILTER (?text != 'FROM <x:z>')", 4),
        ("GRAPH ?g { ?x a ff:Report }", 0),
    ]:
        text = f"PREFIX a: <https://a.example/> SELECT * {graphs} {{ {body} }}"
        assert len(fourfold.query(text, folder)) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SELECT ?x (COUNT(*) AS ?n) { ?x ?p ?o }", "GROUP BY"),
        ("SELECT * { ?x ff:confidense ?y }", "ff:confidense.*ff:confidence"),
        ("DROP ALL", "cannot be updated"),
        ("PREFIX a: <x:> INSERT DATA { a:a a:b a:c }", "cannot be updated"),
    ],
)
def test_a_mistake_is_named(text, cause, tmp_path):
    with pytest.raises(FourfoldError, match=cause):
        fourfold.query(text, site(tmp_path, report()))
