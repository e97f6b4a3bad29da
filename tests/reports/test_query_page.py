import base64
import csv
import gzip
import io
import json
import re
from hashlib import sha256
from importlib.resources import files
from urllib.parse import urlencode

import pytest

import fourfold
from fourfold.kb.sites.validate import records_of
from fourfold.ontology.iris import pattern_iri
from fourfold.reports.query_page import deflate, query_files
from fourfold.reports.ready_questions import QUESTIONS
from tests.publishers import COMPARISON, RUNAWAY, Host, report
from tests.stored import page_at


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


NOT_OFFERED = {"changed", "weakening", "follow-ups", "retracted", "class", "asset"}
"""The heart example has one edition, and no follow-up, retraction or asset."""


def test_ready_questions_give_what_query_gives(page, heart_site):
    expected, requests = {}, []
    page.on("request", lambda x: requests.append(x.url))
    with Host(heart_site) as host:
        offered = [x.name for x in QUESTIONS if x.name not in NOT_OFFERED]
        for root, names in ((heart_site.as_uri(), offered), (host.url, offered[:2])):
            settled(page, lambda root=root: page.goto(f"{root}/query.html"))
            page.fill("#ask-search input", "AGE")
            buttons = [f"#ask-{x} button" for x in names]
            for button in [*buttons, buttons[0], "#results a"]:
                assert "result" in settled(page, lambda button=button: page.click(button))
                query = page.input_value("#sparql")
                if query not in expected:
                    expected[query] = table(fourfold.query(query, heart_site).to_csv())
                assert len(expected[query]) > 1
                assert downloaded(page) == expected[query]
            assert [x for x in requests if not x.startswith((root, "blob:"))] == []
            requests.clear()


def test_ready_questions_agree_with_the_global_page(page, heart_site):
    def rows(selector, *cells):
        """Also those that a list holds and has not drawn."""
        script = """(table, cells) => (page.lists.find(x => x.table === table)?.rows.map(x => x.element) ?? [...table.rows].slice(1))
          .map(row => cells.map(x => row.querySelector(x)?.textContent.trim()))"""
        return page.eval_on_selector(selector, script, cells)

    def answer(**parameters):
        visit(page, heart_site, **parameters)
        return downloaded(page)[1:]

    page.goto((heart_site / "index.html").as_uri())
    page.wait_for_selector(".ready")
    lines = [
        (question, pattern_iri(text), *map(int, tally.split(" of ")), status, text)
        for name in ("disease", "near-certain", "drivers-num", "why-num", "exceptions")
        for question in [page.inner_text(f"#{name} h2")]
        for text, tally, status in rows(f"#{name} table", "code", ".number", ".badge")
    ]
    items = rows(
        "section:has(> h2:text('knowledge hold')) table",
        "b",
        *(f"td:nth-child({i}) .badge" for i in range(2, 6)),
    )
    sites = [x.removesuffix(" →") for x in page.locator(".sites b").all_inner_texts()]
    against = page.locator(".summary .card.conflict:has-text('The data shows') b").all_inner_texts()

    common = sorted((x[1], x[4], x[2], x[3]) for x in answer(question="common", sites=3))
    assert common == sorted(x[:4] for x in lines if x[2] >= 3 and "⇒" in x[5]) != []
    local = sorted((x[1], x[4], x[3]) for x in answer(question="local"))
    assert local == sorted((*x[:2], x[3] - 1) for x in lines if x[2] == 1 < x[3]) != []
    new = sorted((x[1], x[5]) for x in answer(question="new", attribute="sex"))
    assert new == sorted(x[:2] for x in lines if x[4] == "new" and "sex(" in x[5]) != []
    contradicted = sorted(tuple(x[:2]) for x in answer(question="contradicted"))
    verdicts = [(x[0], *y) for x in items for y in zip(sites, x[1:], strict=True)]
    assert contradicted == sorted(x[:2] for x in verdicts if x[2] == "contradicted") != []
    assert {x for x, _ in contradicted} == set(against)
    assert [x[0] for x in answer(question="sites")] == sites
    exceptions = {x[-1].rpartition("/")[2].partition("-")[0] for x in answer(question="exceptions")}
    assert exceptions == {x[1].rpartition("/")[2] for x in lines if "exceptions" in x[0]}
    assert {x[1] for x in lines if "sex(Male)" in x[5]} <= {
        x[1] for x in answer(question="search", text="sex is male")
    }
    found = [
        x
        for path in heart_site.glob("*/report.ttl")
        for own in records_of(path.read_bytes()).answers
        for x in own.findings
    ]
    top = [x.iri for x in found if (x.rank or 99) <= 10 and "Europe" in x.data_set.features]
    assert sorted(x[-1] for x in answer(question="feature", feature="Europe", top=10)) == sorted(
        top
    )


def test_two_graphs_are_merged_and_show_their_sites(page, heart_site):
    graphs = [f"<https://example.org/heart/{x}>" for x in ("Hungary", "Cleveland")]
    query = f"SELECT * FROM {' FROM '.join(graphs)} {{ ?x a ff:Attribute ; ff:name ?name }}"
    assert visit(page, heart_site, query=query).startswith("14 results")
    visit(page, heart_site, query="SELECT ?g { GRAPH ?g { ?g a ff:Report } } ORDER BY ?g")
    assert page.locator("#results a").all_inner_texts()[:2] == ["Cleveland", "Hungary"]


def test_links_lead_to_findings(page, heart_site):
    visit(page, heart_site, query="SELECT ?x { ?x a ff:Finding ; ff:rank [] }")
    while page.is_visible("#more"):
        left = page.locator("#results a").count()
        page.click("#more")
        page.locator("#results a").nth(left).wait_for()
    links = page.eval_on_selector_all("#results a", "all => all.map(x => x.getAttribute('href'))")
    pages = {f"{x.parent.name}/index.html": page_at(x) for x in heart_site.glob("*/index.html")}
    assert len(links) == len(downloaded(page)) - 1 > 100
    assert [x for x in links if f'id="{x.split("#")[1]}"' not in pages[x.split("#")[0]]] == []


def test_a_runaway_is_stopped(page, heart_site):
    page.goto(f"{(heart_site / 'query.html').as_uri()}#{urlencode({'query': RUNAWAY})}")
    page.get_by_text("Working").wait_for()
    page.get_by_role("timer").get_by_text("1 s").wait_for()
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


def test_back_shares_the_question_that_it_shows(page, heart_site):
    def shown():
        return page.inner_text("#asked"), page.input_value("#sparql"), page.url

    states = []
    visit(page, heart_site)
    for step in (
        lambda: (page.fill("#ask-common input", "4"), page.click("#ask-common button")),
        lambda: (page.click("summary"), page.fill("#sparql", "ASK {}"), page.click("#run")),
        lambda: page.click("#ask-sites button"),
    ):
        states.append(shown())
        settled(page, step)
    while states:
        settled(page, page.go_back)
        page.click("#share")
        assert shown() == states.pop()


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
        ("PREFIX a: <x:> INSERT DATA { a:a a:b a:c }", "cannot be updated"),
        ("SELECT ?x (COUNT(*) AS ?n) { ?x ?p ?o }", "GROUP BY"),
        ("ASK { ?x ff:confidense ?y }", "no term ff:confidense"),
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
