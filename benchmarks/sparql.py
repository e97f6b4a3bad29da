"""The ready questions over 50 simulated sites of 2,000 findings, in Python and in Chromium."""

import json
import random
import shutil
import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from time import perf_counter

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.timing import header, row, timed
from fourfold.grammar.judgements import Outcome, Status, Step, Verdict
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Conjunction, InfluencePattern, LiteralCedent, RulePattern
from fourfold.ontology.iris import digest
from fourfold.ontology.kinds.items import ExceptionFinding, ItemFinding
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.ontology.records import Answer, AttributeRecord, DataSet, ExplanationRecord, Report
from fourfold.ontology.turtle import to_turtle
from fourfold.ontology.vocabulary import SHARED
from fourfold.reports.query_page import deflate, query_files
from fourfold.reports.ready_questions import ready
from fourfold.web.sparql.engine import Engine, QueryLimits
from fourfold.web.sparql.query_worker import QueryRequest

SITES, FINDINGS, RULES = 50, 2000, 6000


def named(kind, text):
    return {"iri": f"{SHARED}{kind}/{digest(text)}", "text": text, "label": text}


@cache
def literal(number):
    name = f"sensor{number % 30}"
    attribute = AttributeRecord(iri=f"{SHARED}attribute/{name}", name=name, label=name)
    common = named("cedent", f"{name}({number // 30})")
    return LiteralCedent(**common, attribute=attribute, categories=(str(number // 30),))


@cache
def rule(number):
    *left, right = map(literal, random.Random(number).sample(range(150), 3))
    antecedent = Conjunction(
        **named("cedent", " ∧ ".join(x.text for x in left)), operands=tuple(left)
    )
    return RulePattern(
        **named("pattern", f"{antecedent.text} → {right.text}"),
        about=tuple({x.attribute: 0 for x in (*left, right)}),
        antecedent=antecedent,
        succedent=right,
        condition=left[0] if number < 10 else None,
    )


def report(site):
    """Half of the findings were mined here, and half were only counted."""
    draw, iri = random.Random(site), f"https://example.org/plants/{site}"
    features = ("north" if site % 2 else "south",)
    data = DataSet(
        iri=f"{iri}/data", label=f"Plant {site}", rows=4000, noun="hours", features=features
    )
    why = ExplanationRecord(iri=f"{iri}/explanation/1", label="Simulated.", step=Step.UNEXPLAINED)
    cause, effect = literal(0).attribute, literal(1).attribute
    item = InfluencePattern(
        **named("pattern", "sensor0 ↑↑ sensor1"), cause=cause, effect=effect, sign=1
    )
    findings = []
    for rank, number in enumerate(draw.sample(range(RULES), FINDINGS - 20), 1):
        a, b, c, d = (draw.randint(5, 1000) for _ in range(4))
        mined = rank <= FINDINGS // 2
        judged = {
            "rank": rank,
            "status": draw.choice([Status.NEW, Status.AGREED]),
            "explanation": why,
            "group": rank // 3,
            **{x: draw.random() < 0.5 for x in ("leads", "significant", "redundant", "prime")},
        }
        findings.append(
            dict(
                iri=f"{iri}/question/rules/{digest(rule(number).text)}",
                pattern=rule(number),
                data_set=data,
                outcome=Outcome.HOLDS if mined or draw.random() < 0.3 else Outcome.FAILS,
                p_value=draw.random(),
                a=a,
                b=b,
                c=c,
                d=d,
                confidence=a / (a + b),
                lift=a * (a + b + c + d) / (a + b) / (a + c),
                **(judged if mined else {}),
            )
        )
    rows, verdicts = (
        {RuleFinding: findings, ItemFinding: [], ExceptionFinding: []},
        [Verdict.CONFIRMED, Verdict.CONTRADICTED],
    )
    for i in range(10):
        own, common = f"{iri}/question/rules", {"data_set": data, "rank": i + 1}
        rows[ItemFinding].append(
            dict(iri=f"{own}/i{i}", pattern=item, verdict=draw.choice(verdicts), line="", **common)
        )
        rows[ExceptionFinding].append(
            dict(iri=f"{own}/e{i}", pattern=rule(i), exception_to=item, **common)
        )
    answers = (
        Answer(
            iri=f"{iri}/question/{rank}",
            name=str(rank),
            label="Simulated",
            rank=rank,
            findings=FindingTable.of(*x),
        )
        for rank, x in enumerate(rows.items(), 1)
    )
    return Report(
        iri=iri,
        title="Simulated plants",
        issued=datetime(2024, 1, 1, tzinfo=UTC),
        format_version=1,
        generator="benchmark",
        data_set=data,
        answers=tuple(answers),
    )


def in_chromium(page_file, questions):
    """For each question its query and the seconds from click to table; and those to the first."""
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.set_default_timeout(300_000)

        def ask(button):
            page.evaluate("document.getElementById('download').disabled = true")
            page.click(button)
            page.wait_for_function("() => !document.getElementById('download').disabled")
            return page.input_value("#sparql")

        start = perf_counter()
        page.goto(page_file.as_uri())
        page.wait_for_selector("#download:enabled")
        first = perf_counter() - start
        page.fill("#ask-search input", "sensor7")
        asked = {x.name: timed(lambda x=x: ask(f"#ask-{x.name} button")) for x in questions}
        ask("#ask-common button")
        return first, asked | {"at each site": timed(lambda: ask("#results a"), 1)}


def main():
    reports = {f"plant-{site}": report(site) for site in range(SITES)}
    graphs = {x.iri: to_turtle(x) for x in reports.values()}
    writing, files = timed(
        lambda: query_files(reports, {iri: deflate(x) for iri, x in graphs.items()}), 1
    )
    with tempfile.TemporaryDirectory() as room:
        for name, content in files.items():
            Path(room, name).write_bytes(content)
        first, asked = in_chromium(Path(room, "query.html"), ready(reports.values())[0])
    start = perf_counter()
    with Engine(graphs, QueryLimits(60, 2000)) as engine:
        loading = perf_counter() - start
        memory = max(x.memory_info().rss for x in psutil.Process().children())
        header("Question", "Results", "serve, s", "query.html, s")
        for name, (seconds, sparql) in asked.items():
            served, answer = timed(lambda sparql=sparql: engine.ask(QueryRequest(sparql)))
            count = len(json.loads(answer.content)["results"]["bindings"])
            row(name, f"{count:,}", f"{served:.2f}", f"{seconds:.2f}")
        row("loading, once", "", f"{loading:.1f}", f"{first:.1f}")
    size, packed = sum(map(len, graphs.values())), sum(map(len, files.values()))
    print(
        f"\n{size / 1e6:.0f} MB of Turtle take {memory / 1e6:.0f} MB in the server, "
        f"and {packed / 1e6:.0f} MB in the page, which is written in {writing:.1f} s."
    )


if __name__ == "__main__":
    main()
