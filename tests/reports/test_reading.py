"""A long report as its reader meets it: searched, linked to, marked and printed."""

import io
import re
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import fourfold
from fourfold.api.inputs import read_knowledge

LONG = "PLANT1.AREA04.FURNACE_EAST.ZONE_3.THERMOCOUPLE_TI4711.PV.FILTERED_VALUE1"
HEBREW, ARABIC = "חום", "ضغط"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The page of some 1,500 rules on simulated data, and their list."""
    random = np.random.default_rng(0)
    load = random.normal(size=2000)
    names = ["AT", "NOX", LONG, HEBREW, ARABIC, "TIT", "CDP"]
    columns = {x: load + random.normal(size=2000) * 0.7 for x in names}
    sex = np.where(load + random.normal(size=2000) > 0, "male", "female")
    study = {"table": pl.DataFrame(columns | {"sex": sex}), "knowledge": ["TIT ++ CDP"]}
    out = tmp_path_factory.mktemp("long") / "site"
    folder = fourfold.run(study | {"disclosure": "open"}, out).parent / "data"
    return folder / "index.html", pl.read_csv(folder / "rules.csv")


@pytest.fixture
def rules(page, site):
    page.goto(site[0].as_uri())
    page.wait_for_selector(".ready")
    return page.locator("[data-name='the rules'] tbody tr")


def texts(rules):
    return rules.locator("code").all_inner_texts()


def test_five_thousand_rules_are_under_a_megabyte_and_few_are_drawn(page, shared, tmp_path):
    table = shared / "data/tables/gas-turbine/gt_2011.csv"
    rules = fourfold.rules(table, independent=True)
    file = rules.report(tmp_path / "site", "open")
    assert len(rules) >= 5000
    assert file.stat().st_size < 10**6
    page.goto(file.as_uri() + "#?q=a")
    expect(page.locator("output")).to_contain_text("found")
    assert page.evaluate("document.querySelectorAll('*').length") < 4000


def test_the_leaders_read_without_scripts(browser, site, rules):
    with browser.new_page(java_script_enabled=False) as plain:
        plain.goto(site[0].as_uri())
        assert texts(plain.get_by_role("table", name="The rules").locator("tr")) == texts(rules)


def test_all_figures_agree(page, site, rules):
    to_read = site[1].filter(pl.col("status").is_in(["new", "conflict"]), ~pl.col("redundant"))
    groups, known = (
        to_read["group"].n_unique(),
        (~site[1]["status"].is_in(["new", "conflict"])).sum(),
    )
    links = pl.read_csv(site[0].with_name("links.csv"))["status"].is_in(["new", "conflict"])
    on_map = int(re.search(r"stand for (\d+) of", page.locator("main").inner_text())[1])
    assert page.locator("#left").inner_text() == f"{links.sum() + groups - on_map:,}"
    assert page.locator("#set-aside").inner_text() == f"{known + (~links).sum():,}"
    assert page.locator(".funnel b").last.inner_text() == f"{groups:,}"
    while (more := page.locator("[data-name='the rules'] .more:visible", has_text="more")).count():
        before = rules.count()
        more.press("Enter")
        expect(rules.nth(before).locator(".anchor")).to_be_focused()
    assert rules.count() == groups


def test_search_takes_whole_words_and_attributes(page, rules):
    def found(words):
        page.get_by_role("searchbox").fill(words)
        assert texts(rules)
        return texts(rules)

    assert all("sex(male)" in x for x in found("male"))
    assert all("AT(" in x for x in found("at"))
    assert not all("AT(" in x for x in found("at most"))
    assert all("NOX(" in x and "TIT(" in x for x in found("nox TIT"))
    page.get_by_role("button", name="Lift").click()
    lifts = rules.evaluate_all("rows => rows.map(row => +row.dataset.lift)")
    assert lifts == sorted(lifts, reverse=True) != sorted(lifts)
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Status", exact=True).select_option("known")
    assert set(rules.locator("td:nth-child(2) > .badge:first-child").all_inner_texts()) <= {
        "atomic",
        "logical",
        "agreed",
    }


def test_an_attribute_has_a_view(page, rules):
    page.locator("#data").get_by_role("link", name="NOX").click()
    drivers = page.locator("#attribute .card", has_text="What drives NOX")
    expect(drivers).to_contain_text("TIT")
    drivers.get_by_role("link", name="List").click()
    expect(page.get_by_label("Its role")).to_have_value("effect")
    assert {x.split("⇒ ")[1][:4] for x in texts(rules)} == {"NOX("}


def test_the_address_has_the_state(page, rules):
    states = [texts(rules)]
    for step in (
        lambda: page.get_by_role("searchbox").press_sequentially("NOX"),
        page.get_by_role("button", name="Rows").click,
        rules.locator(".fold:visible").first.click,
    ):
        step()
        states.append(texts(rules))
        assert states[-1] != states[-2]
    link, row = (rules.nth(1).locator(x) for x in (".anchor", "code"))
    link, row = link.evaluate("a => a.href"), row.inner_text()
    page.reload()
    while states:
        expect(rules.locator("code")).to_have_text(states.pop())
        page.go_back()
    page.goto(link)
    page.reload()
    expect(page.locator(".targeted code")).to_have_text(row)
    expect(page.locator(".targeted")).to_be_in_viewport()


def test_long_and_right_to_left_names_stay_in_place(page, rules):
    page.get_by_role("searchbox").fill(f"{HEBREW} {ARABIC}")
    places = """code => [...code.querySelectorAll("bdi")].map(x => x.getBoundingClientRect()).map(x => [x.y, x.x])"""
    for code in rules.locator("code").all()[:5]:
        assert len(found := code.evaluate(places)) >= 2
        assert found == sorted(found)
    for width in (900, 360):
        page.set_viewport_size({"width": width, "height": 800})
        page.get_by_role("searchbox").fill(LONG)
        box = rules.first.locator(".number").last.bounding_box()
        assert (
            box["x"] + box["width"]
            <= width
            == page.evaluate("document.documentElement.scrollWidth")
        )


def test_print_has_every_group_under_its_headings(page, rules):
    assert len(PdfReader(io.BytesIO(page.pdf(format="A4"))).pages) <= 2
    page.get_by_label("with the whole report").check()
    sheets = [x.extract_text() for x in PdfReader(io.BytesIO(page.pdf())).pages]
    with_rules = [x for x in sheets if "⇒" in x]
    assert len(with_rules) > 2
    assert all("Status" in x for x in with_rules)
    assert sum(x.count("⇒") for x in sheets) == int(page.locator(".funnel b").last.inner_text())
    assert not any("Show" in x for x in sheets)


def test_a_reader_marks_findings_by_keyboard_and_downloads_the_lines(page, rules):
    page.get_by_label("Mark findings").press("Space")
    rules.first.get_by_role("button", name="Worth following up").press("Enter")
    page.keyboard.type('A "trial"\nsoon')
    page.keyboard.press("Tab")
    page.keyboard.type("The lab\n")
    expect(rules.first.get_by_role("button", name="Undo")).to_be_focused()
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download 1 mark").press("Enter")
    (item,) = read_knowledge(download.value.path()).decisions
    assert (item.source, item.note) == ("The lab", 'A "trial"\nsoon')
    assert download.value.path().read_text("utf-8").startswith(f"follow up {texts(rules)[0]} by")


def test_firefox_by_keyboard_at_a_phones_width(site, tmp_path):
    from marionette_driver import By, Wait
    from marionette_driver.keys import Keys
    from marionette_driver.marionette import Marionette

    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    firefox = Marionette(bin=path, port=0, headless=True, gecko_log=str(tmp_path / "log"))
    try:
        firefox.start_session()
        firefox.set_window_rect(width=400, height=800)
        firefox.navigate(site[0].as_uri())
        Wait(firefox, 60).until(lambda x: x.find_elements(By.CSS_SELECTOR, ".ready"))

        def listed():
            return [
                x.text
                for x in firefox.find_elements(By.CSS_SELECTOR, "[aria-label='The rules'] code")
            ]

        first = listed()
        firefox.find_element(By.NAME, "q").send_keys("male")
        found = listed()
        assert found != first
        assert all("sex(male)" in x for x in found)
        firefox.find_element(By.CSS_SELECTOR, ".fold:not([hidden])").send_keys(Keys.ENTER)
        assert len(listed()) > len(found)
        firefox.go_back()
        assert listed() == found
        assert firefox.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    finally:
        firefox.quit(in_app=False)


def test_a_filtered_print_says_so(page, rules):
    page.get_by_role("searchbox").fill("male NOX TIT CDP")
    page.get_by_label("Status", exact=True).select_option("new")
    text = " ".join(PdfReader(io.BytesIO(page.pdf())).pages[0].extract_text().split())
    assert "filtered by the search “male NOX TIT CDP” and the status new" in text.replace("ﬁ", "fi")


def test_verdicts_are_found_on_the_global_page(page, heart_site):
    page.goto((heart_site / "index.html").as_uri())
    page.get_by_label("Status", exact=True).select_option("contradicted")
    expect(page.locator("main tbody tr:visible code")).to_have_text(
        ['cp(asymptomatic) →− num(> 0) by "common sense"']
    )


def test_an_alarm_assessment_is_searched_and_fits_a_phone(page, tmp_path):
    random = np.random.default_rng(0)
    alarms = random.choice(["9", "93", "12", LONG], 400)
    log = pl.DataFrame({"time": random.integers(0, 20_000, 400), "alarm": alarms})
    study = {"log": log, "logs": {"time": "time", "event": "alarm", "time_unit": "s"}}
    out = fourfold.run(study | {"questions": {"a": {"kind": "alarms"}}}, tmp_path / "site").parent
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(next(out.glob("*/index.html")).as_uri())
    page.wait_for_selector(".ready")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("searchbox").fill("alarm 9")
    expect(page.locator("[data-alarm]:visible .what")).to_have_text(
        ["alarm 9"], use_inner_text=True
    )
    page.get_by_role("searchbox").fill("peak rate")
    expect(page.get_by_role("rowheader", name="Peak rate")).to_be_visible()
    expect(page.locator(".pareto")).to_be_hidden()
