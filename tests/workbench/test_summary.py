"""From five findings to two printed sheets, and to the next month, in the browser."""

import io
from contextlib import contextmanager
from threading import Thread

import polars as pl
import uvicorn
from playwright.sync_api import expect
from pypdf import PdfReader

from fourfold.api.serve import bind
from fourfold.workbench.server import application
from fourfold.workbench.workbench import Workbench
from tests.accessibility import faults_of
from tests.studies import plant
from tests.workbench.test_story import press, save

STUDY = """# The works
title = "The works"
description = "Two *simulated* lines."
table = "t.csv"
split = "works"
knowledge = ["heat ++ wear", "wear ++ dust"]
questions.q.target = "dust"
"""
NASTY = """<script>alert(1)</script> <img src=x onerror=alert(2)> [a](javascript:alert(3)) <javascript:alert(4)>
[b](data:text/html,x) ![c](picture.png) [d](x "\\" onmouseover=\\"alert(5)") <style>@import "x.css";</style>"""
WORDS = "Dust follows the wear of the tools, so we should change them sooner. " * 25


def write_month(folder, month, turned):
    tables = (
        plant(2 * month + i, 300, turned)[0].with_columns(works=pl.lit(x))
        for i, x in enumerate("ab")
    )
    table = pl.concat(tables).with_columns(
        day=pl.date(2026, month, 1 + pl.int_range(600) % 300 // 11)
    )
    table.write_csv(folder / "t.csv")


@contextmanager
def served(folder):
    with bind("127.0.0.1", 0) as listener:
        listener.listen()
        host = "{}:{}".format(*listener.getsockname())
        own = application(Workbench(folder / "study.toml", 1), folder / "site", host, "token")
        server = uvicorn.Server(uvicorn.Config(own, log_level="error", lifespan="off"))
        (thread := Thread(target=server.run, args=[[listener]])).start()
        try:
            yield f"http://{host}/token/"
        finally:
            server.should_exit = True
            thread.join()


def cite(page, row):
    before = page.locator("#summary > .cited").count()
    press(page, "Cite", row)
    expect(page.locator("#summary > .cited")).to_have_count(before + 1, timeout=30_000)


def publish(page):
    press(page, "Publish")
    press(page, "Write the website")
    page.goto(page.get_by_role("link", name="Open the website").evaluate("a => a.href"))
    page.wait_for_selector(".ready")


def test_a_summary_is_written_published_printed_and_checked_next_month(page, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    write_month(tmp_path, 1, False)
    with served(tmp_path) as address:
        page.goto(address)
        cite(page, page.locator("tr", has_text="heat ↑↑ wear"))
        page.get_by_role("link", name="All sites").click()
        rules = page.locator("#q tbody tr")
        for row in (*page.locator("#all-items tbody tr").all(), rules.nth(0), rules.nth(1)):
            cite(page, row)
        cite(page, page.locator("#drivers-dust tbody tr"))
        press(page, "Write the summary")
        editor = page.get_by_label("What do the findings mean")
        editor.fill(f"{editor.input_value()}\n{WORDS}\n\n{NASTY}")
        expect(page.get_by_role("region", name="Preview")).to_contain_text(
            "alert(1)", timeout=30_000
        )
        assert not faults_of(page)
        save(page)
        publish(page)

        summary = page.locator("main > section").first
        assert (
            summary.locator(".cited").count()
            == summary.locator(".cited:has(svg), .cited:has(.at-each)").count()
            == 5
        )
        assert (
            summary.locator(
                "script, img, style, [onmouseover], [href^=javascript], [href^=data]"
            ).count()
            == 0
        )
        assert page.locator("header em").inner_text() == "simulated"
        sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
        assert len(sheets) <= 2
        assert "change them sooner" in sheets[-1].extract_text()
        before = summary.locator(".at-each").all_inner_texts()

        write_month(tmp_path, 2, True)
        page.goto(f"{address}review/")
        expect(summary).to_contain_text("no longer hold")
        rules.first.locator(".site a").last.click()
        expect(page.locator("tr.targeted")).to_be_in_viewport(timeout=30_000)
        publish(page)
        assert set(summary.locator(".at-each").all_inner_texts()).isdisjoint(before)
        assert "no longer holds" not in page.locator("#cited-1").inner_text()
        assert "no longer holds at a and b" in " ".join(
            page.locator("#cited-2").inner_text().split()
        )
        assert len(PdfReader(io.BytesIO(page.pdf(format="A4"))).pages) <= 2
        page.get_by_role("link", name="a →").click()
        expect(page.locator("#summary .cited")).to_contain_text("as when written")
    assert all(
        x.startswith(address) and not x.endswith(("/x", ".png", ".css")) for x in page.requests
    )
    assert (tmp_path / "study.toml").read_text().startswith("# The works")


def test_no_one_s_words_are_overwritten(tmp_path, open_tab):
    plant(0, 100)[0].write_csv(tmp_path / "t.csv")
    (tmp_path / "study.toml").write_text('table = "t.csv"\nsummary = "Mine."')
    tab = open_tab(tmp_path)
    tab.ask("save_summary", text="Mine, longer.", before="Mine.")
    assert "changed elsewhere" in tab.post("save_summary", text="Theirs.", before="Mine.").text
    assert "line 1" in tab.post("save_summary", text="`a( => b`", before="Mine, longer.").text
    assert (tmp_path / "summary.md").read_text() == "Mine, longer.\n"
