"""Reviews in Chromium: all of a turbine year, and the start of a wide table with 2,000 influences.

Then come keystrokes on a page of 5,000 rules.
"""

import re
import subprocess
import sys
import tempfile
from math import inf
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

import fourfold
from benchmarks.timing import SHARED, header, row, timed
from benchmarks.wide import write
from tests.browsers import chromium_path
from tests.wide import correlated

YEAR = SHARED / "data/tables/gas-turbine/gt_2013.csv"
TYPE = """text => new Promise(done => {
  const [start, input] = [performance.now(), document.querySelector("[name=q]")];
  input.value = text;
  input.dispatchEvent(new Event("input", {bubbles: true}));
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
})"""
OFFER = """button => new Promise(done => {
  const start = performance.now();
  const look = () => document.querySelector("dialog[open] .offer .effect")
    ? done((performance.now() - start) / 1000) : requestAnimationFrame(look);
  button.click();
  requestAnimationFrame(look);
})"""
SAVE = """() => new Promise(done => {
  const [start, main] = [performance.now(), document.querySelector("main")];
  const look = () => !main.isConnected && document.querySelector("main .live")
    ? setTimeout(() => done((performance.now() - start) / 1000)) : requestAnimationFrame(look);
  document.querySelector("dialog .main").click();
  look();
})"""


def figure(page, name):
    found = page.locator(f"#{name}")
    return int(found.inner_text().replace(",", "")) if found.count() else 0


def review(page, folder, source, most=inf):
    """Takes the widest offer on the leading finding until none is left, or at ``most`` so often.

    Gives the seconds for each set of offers, those for each decision, and the promises kept.
    """
    line = [sys.executable, "-m", "fourfold", "review", source, "--no-browser"]
    offers, decisions, kept = [], [], 0
    with subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.goto(
                next(x[0] for x in map(re.compile(r"http://\S+").search, process.stderr) if x)
            )
            while figure(page, "left") and len(offers) < most:
                before = figure(page, "set-aside")
                page.eval_on_selector_all("main details", "all => all.map(x => x.open = true)")
                button = page.get_by_role("button", name="We knew this").first
                offers.append(button.evaluate(OFFER))
                effect = page.locator(".offer .effect").last
                promised = [int(effect.get_attribute(f"data-{x}")) for x in ("set-aside", "left")]
                effect.click()
                page.get_by_label("Why?").fill("As designed")
                page.get_by_label("Your name").fill("The turbine engineer")
                decisions.append(page.evaluate(SAVE))
                kept += promised == [figure(page, "set-aside") - before, figure(page, "left")]
        finally:
            process.kill()
    return offers, decisions, kept


def much_knowledge(page, folder):
    """The items are influences among 100 correlated columns, which have 76,000 rules."""
    folder.mkdir()
    write(folder, correlated, 100, 5000, 2000)
    page.set_default_timeout(0)  # The first page tests every item.
    offers, decisions, kept = review(page, folder, "study.toml", 5)
    header("With 2,000 items", "Times", "Median s", "Worst s")
    for name, own in (("The offers appear", offers), ("A decision shows", decisions)):
        row(name, len(own), f"{median(own):.2f}", f"{max(own):.2f}")
    print(f"\nPromises kept: {kept} of {len(decisions)}.\n")


def main():
    with tempfile.TemporaryDirectory() as room, sync_playwright() as playwright:
        page, folder = (
            playwright.chromium.launch(executable_path=chromium_path()).new_page(),
            Path(room),
        )
        offers, decisions, kept = review(page, folder, YEAR)
        line = [sys.executable, "-m", "fourfold", "run", folder, "--out", folder / "site"]
        by_hand, _ = timed(lambda: subprocess.run(line, capture_output=True, check=True), 1)
        header("Step", "Times", "Median s", "Worst s", "`run` after the last decision takes")
        for name, own in (("The offers appear", offers), ("A decision shows", decisions)):
            times = f"{by_hand / median(own):.1f} times as long"
            row(name, len(own), f"{median(own):.2f}", f"{max(own):.2f}", times)
        print(f"\nPromises kept: {kept} of {len(decisions)}.\n")
        much_knowledge(page, folder / "wide")

        rules = fourfold.rules(YEAR, independent=True)
        file = rules.report(folder / "long", "open")
        opening, _ = timed(lambda: (page.goto(file.as_uri()), page.wait_for_selector(".ready")))
        texts = [x[:i] for x in ("NOX at most 6", "TIT CDP above") for i in range(len(x) + 1)]
        keys = [page.evaluate(TYPE, x) for x in texts]
        header("Rules listed", "kB", "Opens in s", "Keystroke, median ms", "Worst ms")
        size, listed = f"{file.stat().st_size / 1e3:.0f}", f"{min(len(rules), 5000):,}"
        row(listed, size, f"{opening:.2f}", f"{median(keys):.0f}", f"{max(keys):.0f}")
