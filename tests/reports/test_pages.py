import json
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.kb.sites.validate import read_report
from fourfold.reports.folder import content
from fourfold.reports.website import website
from tests.conftest import ROOT
from tests.stored import contents

NASTY = ["<script>alert(1)</script>", "=1+1", 'a"b', "x'); --", "Žilina / Košice"]


def test_lists_sort_search_and_unfold_without_leaving_the_folder(page, heart_site):
    page.goto((heart_site / "index.html").as_uri())
    page.get_by_role("link", name="Cleveland →").click()
    rules = page.locator(
        "section", has=page.get_by_role("heading", name="What goes with heart disease?")
    )
    visible = rules.locator("[data-name='the rules'] tbody tr:visible")

    def shown(key):
        return visible.evaluate_all(f"rows => rows.map(row => +row.dataset.{key})")

    rules.get_by_role("button", name="Confidence").click()
    assert (
        shown("confidence")
        == sorted(shown("confidence"), reverse=True)
        != sorted(shown("confidence"))
    )
    rules.get_by_role("button", name="Confidence").click()
    assert shown("confidence") == sorted(shown("confidence"))
    before = visible.count()
    rules.locator(".fold:visible").first.click()
    assert visible.count() > before
    page.get_by_role("searchbox").fill("THALLIUM absent")
    expected = pl.read_csv(heart_site / "cleveland/disease.csv").filter(
        pl.col("antecedent").str.contains(r"thal\("), succedent="num(<= 0)"
    )
    for fold in rules.locator(".fold[aria-expanded=false]:visible").all()[::-1]:
        fold.click()
    assert visible.count() == len(expected) > 0
    assert len(page.requests) == 2
    assert all(url.startswith(heart_site.as_uri()) for url in page.requests)


@pytest.mark.parametrize("path", ["index.html", "cleveland/index.html", "switzerland/index.html"])
def test_pages_fit_a_phone_and_describe_their_data(page, heart_site, path):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((heart_site / path).as_uri())
    page.wait_for_selector(".ready")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    metadata = json.loads(page.locator('script[type="application/ld+json"]').text_content())
    assert metadata["@type"] == ("DataCatalog" if path == "index.html" else "Dataset")


def test_the_first_screen_is_a_handful_of_distinct_findings(page, heart_site):
    page.goto((heart_site / "cleveland/index.html").as_uri())
    cards = page.locator(".causes:not(.drivers) .card p, .summary .card.new p").all_inner_texts()
    causes = [cause for card in cards for cause in re.findall(r"(?:^Where|and) (.*?) is ", card)]
    drivers = page.locator(".drivers .card")
    assert 3 <= drivers.count() + len(cards) <= 7 - page.locator(".summary .card.conflict").count()
    assert len(set(causes)) == len(causes) >= len(cards)
    row = drivers.last.bounding_box()
    draft = page.locator("#summary").bounding_box()["height"]
    assert draft < 220
    assert row["y"] - draft < 500
    conflict = page.locator(".summary .card.conflict").first.bounding_box()
    assert conflict["y"] < row["y"] + row["height"] + 400
    page.goto((heart_site / "switzerland/index.html").as_uri())
    assert "too little data to show it" in page.locator("main").inner_text()


def test_all_but_the_whole_lists_can_be_made_again_from_the_triples_alone(heart_site):
    written = contents(heart_site)
    turtles = [x for name, x in written.items() if name.endswith("/report.ttl")]
    again = website((read_report(x), x) for x in turtles).files
    lists = {name for name in written if re.fullmatch(r".+/(.+\.csv|ledger\.json)", name)}
    assert again.keys() == written.keys() - lists - {".fourfold.json"}
    assert [name for name in again if content(again[name]) != written[name]] == []


def test_classes_of_alarms_are_not_counted_as_findings(tmp_path):
    (tmp_path / "study.toml").write_text(
        f"log = {json.dumps(str(ROOT / 'examples/furnaces/east-alarms.csv'))}\n"
        'questions.a.kind = "alarms"\nquestions.r.kind = "relations"'
    )
    fourfold.run(tmp_path, tmp_path / "site")
    text = "".join(x.read_text("utf-8") for x in (tmp_path / "site").rglob("index.html"))
    relations = len(fourfold.relations(ROOT / "examples/furnaces/east-alarms.csv"))
    assert re.findall(r"any of the (\d+) findings", text) == [str(relations)]


def test_the_text_of_users_stays_text(page, tmp_path):
    kinds = np.arange(600) % 5
    sites = ["../x", "</title><img src=x>"]
    frame = pl.DataFrame(
        {"=cmd": np.array(NASTY)[kinds], "<b>y": kinds % 2, "site": np.repeat(sites, 300)}
    )
    frame.write_csv(tmp_path / "t.csv")
    (tmp_path / "k.txt").write_text(
        '"=cmd"("=1+1") ->+ "<b>y"(1) by "</script><script>alert(2)</script>"'
    )
    (tmp_path / "study.toml").write_text(
        'title = "</script><script>alert(3)</script>"\ntable = "t.csv"\nsplit = "site"\nknowledge = "k.txt"\n[questions."../<q>"]'
    )
    index = fourfold.run(tmp_path, tmp_path / "out/site")
    assert [x.name for x in (tmp_path / "out").iterdir()] == ["site"]
    for path in (index, *index.parent.glob("*/index.html")):
        page.goto(path.as_uri())
        assert all(label in page.locator("main").text_content() for label in NASTY)
        assert page.locator("img").count() == 0
    labels = fourfold.query(
        "SELECT DISTINCT ?label { [] ff:category ?label ; ff:attribute/ff:name '=cmd' }",
        index.parent,
    )
    assert {x["label"] for x in labels} == set(NASTY)
    assert "\n'=1+1\n" in labels.to_csv() + "\n"


def test_a_plot_fits_a_notebook_and_keeps_text_as_text(browser):
    table = pl.DataFrame({"x": ['"><script>a'] * 30 + ["b"] * 30, "y": ["u"] * 28 + ["v"] * 32})
    rules = fourfold.rules(table, quantifier="base >= 20", independent=True)
    with pytest.raises(fourfold.FourfoldError, match="1 to 100 findings"):
        rules.plot(101)
    page = browser.new_page()
    page.set_content(rules.filter(succedent="y(u)").plot()._repr_html_())
    frame = page.frames[1]
    (row,) = frame.locator("tbody tr").all_inner_texts()
    assert '"><script>a' in row
    assert "28 of 30" in row
    height = frame.evaluate("document.documentElement.scrollHeight")
    assert page.locator("iframe").bounding_box()["height"] == pytest.approx(height, abs=1)
    page.close()


def test_no_two_kinds_style_the_same_class():
    """All their sheets are on every page."""
    sheets = (x.read_text("utf-8") for x in (ROOT / "reports").glob("*/style.css"))
    uses = Counter(y for x in sheets for y in set(re.findall(r"^(\.[\w-]+) \{", x, re.MULTILINE)))
    assert uses
    assert [x for x in uses if uses[x] > 1] == []
