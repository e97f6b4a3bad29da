"""The ready questions on simulated sites, in the server and in the page."""

import json
import os
import tempfile
from pathlib import Path
from time import perf_counter

import psutil
from playwright.sync_api import sync_playwright

import fourfold
from benchmarks.sites import graphs_of, ready_questions, write_study
from benchmarks.timing import header, row, timed
from fourfold.web.sparql.engine import Engine, QueryLimits
from fourfold.web.sparql.query_worker import QueryRequest
from tests.browsers import chromium_path

SITES = 50


def in_chromium(page_file, questions):
    """For each question its query and the seconds from click to table; and those to the first."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path()).new_page()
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
        page.fill("#ask-search input", "wear")
        asked = {x: timed(lambda x=x: ask(f"#ask-{x} button")) for x in questions}
        ask("#ask-common button")
        return first, asked | {"at each site": timed(lambda: ask("#results a"), 1)}


def main():
    with tempfile.TemporaryDirectory() as room:
        os.environ["FOURFOLD_CACHE"] = str(Path(room, "cache"))
        site = fourfold.run(write_study(Path(room, "study"), SITES), Path(room, "site")).parent
        first, asked = in_chromium(site / "query.html", ready_questions(site))
        graphs, packed = graphs_of(site), (site / "query-data.js").stat().st_size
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
    size = sum(map(len, graphs.values()))
    print(
        f"\n{size / 1e6:.0f} MB of Turtle take {memory / 1e6:.0f} MB in the server, "
        f"and {packed / 1e6:.0f} MB in the page."
    )


if __name__ == "__main__":
    main()
