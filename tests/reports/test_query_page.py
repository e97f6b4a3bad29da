import base64
import csv
import gzip
import io
import json
import re
from collections import defaultdict
from hashlib import sha256
from importlib.resources import files
from urllib.parse import urlencode

import pytest

import fourfold
from fourfold.grammar.judgements import Outcome, Status, Verdict
from fourfold.kb.sites.validate import records_of
from fourfold.ontology.formulas import RulePattern
from fourfold.reports.query_page import deflate, query_files
from fourfold.reports.ready_questions import QUESTIONS
from tests.publishers import COMPARISON, RUNAWAY, Host, report


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on("console", lambda x: x.type == "error" and faults.append(x.text))
        yield opened
    assert faults == []


def settled(page, action):
    page.evaluate("document.getElementById('status')?.replaceChildren()")
    action()
    page.wait_for_selector("main:has(#stop:disabled) #status:not(:empty)")
    return page.inner_text("#status")


def visit(page, folder, **parameters):
    address = f"{(folder / 'query.html').as_uri()}#{urlencode(parameters)}"
    return settled(page, lambda: page.goto(address))


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return table(download.value.path().read_bytes().decode("utf-8-sig"))


def table(text):
    def value(cell):
        return float(cell) if re.fullmatch(r"-?[\d.]+(e-?\d+)?", cell) else cell

    return [list(map(value, row)) for row in csv.reader(io.StringIO(text, newline=""))]


def test_ready_questions_give_what_query_gives(page, heart_site):
    expected, requests = {}, []
    page.on("request", lambda x: requests.append(x.url))
    with Host(heart_site) as host:
        for root in (heart_site.as_uri(), host.url):
            settled(page, lambda root=root: page.goto(f"{root}/query.html"))
            page.fill("#ask-search input", "AGE")
            buttons = [f"#ask-{x.name} button" for x in QUESTIONS]
            for button in [*buttons, buttons[0], "#results a"]:
                assert "result" in settled(page, lambda button=button: page.click(button))
                query = page.input_value("#sparql")
                if query not in expected:
                    expected[query] = table(fourfold.query(query, heart_site).to_csv())
                assert len(expected[query]) > 1
                assert downloaded(page) == expected[query]
            assert [x for x in requests if not x.startswith((root, "blob:"))] == []
            requests.clear()


def test_ready_questions_say_what_the_records_say(page, heart_site):
    reports = [records_of(x.read_bytes()) for x in heart_site.glob("*/report.ttl")]
    found = [x for own in reports for question in own.answers for x in question.findings]
    holds, fails = defaultdict(set), defaultdict(set)
    for x in found:
        if x.outcome in (Outcome.HOLDS, Outcome.FAILS):
            (holds if x.outcome is Outcome.HOLDS else fails)[x.pattern].add(x.data_set.iri)
    new = [x for x in found if getattr(x, "status", None) is Status.NEW and not x.redundant]
    new = {(x.pattern, x.data_set): x for x in sorted(new, key=lambda x: x.iri, reverse=True)}
    against = (Verdict.CONTRADICTED, Verdict.FALSE)
    for parameters, expected in [
        (
            {"question": "common"},
            [x for x in holds if len(holds[x]) >= 3 and type(x) is RulePattern],
        ),
        ({"question": "local"}, [x for x in holds if len(holds[x]) == 1 and fails[x] - holds[x]]),
        (
            {"question": "new", "attribute": "sex"},
            [x for x in new.values() if "sex" in [y.name for y in x.pattern.about]],
        ),
        ({"question": "contradicted"}, [x for x in found if getattr(x, "verdict", 0) in against]),
        (
            {"question": "feature", "feature": "Europe", "top": 10},
            [x for x in found if (x.rank or 99) <= 10 and "Europe" in x.data_set.features],
        ),
    ]:
        visit(page, heart_site, **parameters)
        assert expected
        assert sorted(x[-1] for x in downloaded(page)[1:]) == sorted(x.iri for x in expected)
    visit(page, heart_site, question="local")
    elsewhere = {x.iri: len(fails[x] - holds[x]) for x in holds}
    assert all(count == elsewhere[pattern] for *_, count, pattern in downloaded(page)[1:])


def test_links_lead_to_findings(page, heart_site):
    visit(page, heart_site, query="SELECT ?x { ?x a ff:Finding ; ff:rank [] }")
    while page.is_visible("#more"):
        left = page.locator("#results a").count()
        page.click("#more")
        page.locator("#results a").nth(left).wait_for()
    links = page.eval_on_selector_all("#results a", "all => all.map(x => x.getAttribute('href'))")
    pages = {f"{x.parent.name}/index.html": x.read_text() for x in heart_site.glob("*/index.html")}
    assert len(links) == len(downloaded(page)) - 1 > 100
    assert [x for x in links if f'id="{x.split("#")[1]}"' not in pages[x.split("#")[0]]] == []


def test_a_runaway_is_stopped(page, heart_site):
    page.goto(f"{(heart_site / 'query.html').as_uri()}#{urlencode({'query': RUNAWAY})}")
    page.get_by_text("Working").wait_for()
    (worker,) = page.workers
    with worker.expect_event("close"):
        assert settled(page, lambda: page.click("#stop")) == "Stopped."
    assert settled(page, lambda: page.click("#ask-sites button")).startswith("4 results")


def test_a_link_can_be_shared(page, heart_site):
    visit(page, heart_site)
    page.select_option("#ask-new select", "sex")
    settled(page, lambda: page.click("#ask-new button"))
    first = downloaded(page)
    page.click("#share")
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto("about:blank")
    settled(page, lambda: page.goto(link))
    assert (page.inner_text("#asked"), downloaded(page)) == (
        "Which new rules are about sex?",
        first,
    )
    assert "do not have" in visit(page, heart_site, question="new", attribute="none")


def test_text_stays_text_and_mistakes_are_explained(page, tmp_path):
    label = '=1+1, "Žilina"</script><img src=x onerror=alert(1)>'
    turtle = report(label=label)
    arguments = (
        {"plant": records_of(turtle)},
        {"https://a.example/plant": deflate(turtle), "https://a.example/all": deflate(COMPARISON)},
    )
    assert query_files(*arguments) == query_files(*arguments)
    for name, content in query_files(*arguments).items():
        (tmp_path / name).write_bytes(content)
    visit(page, tmp_path, question="sites")
    assert page.inner_text("#results td") == label
    assert downloaded(page)[1][0] == f"'{label}"
    for query, said in [
        ("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }", "2 results"),
        ("# a note\nPREFIX ff: <x:> CONSTRUCT { ff:a ff:b -1 } {}", "1 result"),
        ("ASK { ?x a ff:Point }", "1 result"),
        ("SELECT * {\n?x a }", "Line 2"),
        ("DROP ALL", "cannot be updated"),
        ("SELECT * { SERVICE <x:y> { ?s ?p ?o } }", "not followed"),
        ("SELECT * { BIND (<javascript:alert(1)> AS ?x) }", "1 result"),
    ]:
        assert said in visit(page, tmp_path, query=query)
    assert page.locator("#results a").count() == 0
    assert "No results" in visit(page, tmp_path, question="search", text='\\u0022" {{kind}} $&')


def test_the_engine_matches_its_checksums():
    text = files("fourfold.reports").joinpath("static/oxigraph.js").read_text("utf-8")
    head, _, code = text.partition("*/\nglobalThis.oxigraph = ")
    engine = json.loads(code.rstrip(";\n"))
    wasm = gzip.decompress(base64.b64decode(engine["wasm"]))
    assert f"wasm: sha256-{sha256(wasm).hexdigest()}" in head
    assert f"script: sha256-{sha256(engine['script'].encode()).hexdigest()}" in head
    assert "Permission is hereby granted" in head
