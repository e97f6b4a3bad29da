"""Every link of the examples' websites leads to what it names."""

import random
import re
from html import unescape
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from fourfold.reports.layout import anchor
from tests.conftest import ROOT
from tests.stored import page_at, report_at

EXAMPLES = sorted(x.parent.name for x in ROOT.glob("examples/*/study.toml"))
LINK = re.compile(r'<a [^>]*?href="([^"#]*)#?([^"]*)"[^>]*>(.*?)</a>', re.DOTALL)
ROW = re.compile(r'<tr id="\w+".*?<code>(.*?)</code>(.*?)</tr>', re.DOTALL)
IS_UNCOVERED = """x => {
  const box = x.getBoundingClientRect();
  return x.contains(document.elementFromPoint(box.left + 8, box.top + 8));
}"""


def pages_of(site):
    return {x: page_at(x) for x in sorted(site.glob("**/*.html")) if x.name != "query.html"}


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_link_finds_its_target_and_a_sample_has_it_in_view(example, example_site, page):
    pages = pages_of(example_site(example).resolve())
    ids = {x: re.findall(r' id="([^"]+)"', text) for x, text in pages.items()}
    links = {
        ((path.parent / unquote(file)).resolve() if file else path, unquote(unescape(name)))
        for path, text in pages.items()
        for file, name, _ in LINK.findall(text)
        if not file.startswith("https:")
    }
    assert [x for x, _ in links if not x.is_file()] == []
    inner = sorted((x, name) for x, name in links if x in pages and name[:1] not in ("", "?"))
    assert [(x.parent.name, name) for x, name in inner if name not in ids[x]] == []
    for path, name in sorted(random.Random(0).sample(inner, min(8, len(inner)))):
        page.goto(f"{path.as_uri()}#{name}")
        expect(target := page.locator(f'.targeted[id="{name}"]')).to_be_in_viewport()
        assert target.evaluate(IS_UNCOVERED)


@pytest.mark.parametrize("example", ["heart", "furnaces"])
def test_a_link_to_a_site_names_its_own_pattern_and_outcome(example, example_site):
    site, checked = example_site(example), 0
    findings = {
        (f"{path.parent.name}/index.html", anchor(x)): x
        for path in site.glob("*/report.ttl")
        for answer in report_at(path).answers
        for table in answer.tables
        for x in table
    }
    for formula, cells in ROW.findall(page_at(site / "index.html")):
        for file, name, words in (x for x in LINK.findall(cells) if x[0]):
            found, checked = findings[file, name], checked + 1
            assert unescape(formula).startswith(found.pattern.text)
            assert words not in ("holds", "fails") or words == found.outcome.value
    assert checked > 100


def test_a_linked_row_stays_when_its_group_is_unfolded(page, heart_site):
    page.goto((heart_site / "index.html").as_uri())
    page.wait_for_selector(".ready")
    leader, follower = page.evaluate(
        """() => page.lists.flatMap(x => x.groups.slice(15)).findLast(x => x.rows.length > 1)
          .rows.slice(0, 2).map(x => x.element.id)"""
    )
    for name, is_open in ((leader, True), (follower, False)):
        page.goto(f"{(heart_site / 'index.html').as_uri()}#{name}")
        page.locator(f"#{leader} .fold").click()
        expect(page.locator(f"#{leader}")).to_be_in_viewport()
        expect(page.locator(f"#{follower}")).to_be_visible(visible=is_open)


def test_a_link_to_what_is_gone_says_so(page, heart_site):
    page.goto((heart_site / "hungary/index.html").as_uri() + "#n000000000000")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_role("link", name="Method").click()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_columns_keep_their_names_and_the_focus_stays_in_view(page, heart_site):
    page.goto((heart_site / "index.html").as_uri())
    page.wait_for_selector(".ready")
    rows = page.locator("#disease tbody tr")
    rows.last.scroll_into_view_if_needed()
    expect(rows.first).not_to_be_in_viewport()
    assert page.locator("#disease th", has_text="Hungary").evaluate(IS_UNCOVERED)
    rows.last.locator("a").first.focus()
    for _ in range(24):
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").evaluate(IS_UNCOVERED)
    page.set_viewport_size({"width": 1000, "height": 800})
    named = "x => getComputedStyle(x, '::before').content"
    assert rows.last.locator(".site").first.evaluate(named) == '"Cleveland"'
