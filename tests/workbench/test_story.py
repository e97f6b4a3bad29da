"""From a bare CSV file to a published website, with every step in the browser."""

import re
import subprocess
import sys
from contextlib import contextmanager

import polars as pl
from playwright.sync_api import expect

import fourfold
from tests.accessibility import faults_of
from tests.stored import answers_at
from tests.studies import plant


@contextmanager
def started(folder):
    """The address of a workbench, which is killed in the end."""
    line = [sys.executable, "-m", "fourfold", "review", "plant.csv", "--no-browser"]
    with subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(x[0] for x in map(re.compile(r"http://\S+").search, process.stderr) if x)
        finally:
            process.kill()


def press(page, name, within=None):
    (within or page).get_by_role("button", name=name).first.click()


def save(page):
    version = page.locator(".workbench").get_attribute("data-version")
    press(page, "Save")
    page.wait_for_selector(f'.workbench:not([data-version="{version}"])')
    page.wait_for_selector("main .decide")


def decide(page, ruling, note, offer=0):
    """Decides on the first rule of the list, and sees that the promise is kept."""
    press(page, ruling, page.locator(".list", has_text="Lift").last)
    effect = page.locator(".offer .effect").nth(offer)
    left = effect.get_attribute("data-left")
    effect.click()
    page.get_by_label("Why?").fill(note)
    page.get_by_label("Your name").fill("The metallurgist")
    save(page)
    expect(page.locator("#left")).to_have_text(left)


def test_from_a_csv_file_to_a_website(page, tmp_path):
    table = plant(0)[0]
    table.with_columns(noise=pl.col("dust") + table["heat"].shuffle(1)).write_csv(
        tmp_path / "plant.csv"
    )
    with started(tmp_path) as address:
        page.goto(address)
        press(page, "Settings")
        page.get_by_label("Which column matters most?").select_option("wear")
        page.get_by_label("Label of heat").fill("bath heat")
        page.get_by_label("Unit of heat").fill("K")
        assert not faults_of(page)
        save(page)
        expect(page.get_by_role("heading", name="What stands out about wear?")).to_be_visible()

        decide(page, "Worth following up", 'Try "less"\nin May')
        assert page.evaluate("document.activeElement.textContent") == "We knew this"
        decide(page, "Not real", "a slip")
        before = page.locator(".tally").inner_text()
        press(page, "Undo")
        expect(page.locator(".tally")).not_to_have_text(before, use_inner_text=True)
        decide(page, "We knew this", "textbook", offer=-1)

        press(page, "Add knowledge")
        page.get_by_label("What do you know?").press_sequentially("dust ++ no")
        assert page.locator("#names option").first.get_attribute("value") == "dust ++ noise"
        page.keyboard.type("ise\n")
        page.wait_for_selector("dialog .plot")
        assert not faults_of(page)
        save(page)
        press(page, "See the data")
        page.wait_for_selector(".scatter")
        page.keyboard.press("Escape")
        tally = page.locator(".tally").inner_text()

    with started(tmp_path) as address:
        page.goto(address)
        assert page.locator(".tally").inner_text() == tally
        expect(page.locator(".summary .card.followed")).to_contain_text(
            '(The metallurgist). “Try "less"'
        )
        press(page, "Decisions")
        expect(page.locator(".entries li")).to_have_count(3)
        page.keyboard.press("Escape")
        press(page, "Publish")
        page.wait_for_selector("text=No rows are published")
        press(page, "Write the website")
        page.goto(page.get_by_role("link", name="Open the website").evaluate("a => a.href"))
        assert page.locator(".tally").inner_text() == tally
        assert page.locator(".workbench").count() == 0

    fourfold.run(tmp_path, tmp_path / "again", cache=False)
    assert answers_at(tmp_path / "again/plant") == answers_at(tmp_path / "site/plant")
