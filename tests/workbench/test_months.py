"""The workbench from one month or year to the next, and with more than one expert or site."""

import io
import re
import tomllib

import polars as pl
import pytest
from playwright.sync_api import expect

import fourfold
from fourfold.reports import layout
from fourfold.workbench.study_text import go_on_with
from tests.kb.test_decisions import presses
from tests.stored import answers_at
from tests.studies import plant
from tests.workbench.test_story import press, save, started

RULE = "press(A) ⇒ scrap(yes)"


def study(folder, table, keys="", knowledge=""):
    table.write_csv(folder / "t.csv")
    (folder / "knowledge.txt").write_text(knowledge)
    (folder / "study.toml").write_text(f'table = "t.csv"\nknowledge = "knowledge.txt"\n{keys}')
    return folder


def test_no_one_overrules_another_in_silence_and_nothing_is_saved_twice(tmp_path, open_tab):
    one, other = (open_tab(study(tmp_path, presses([0.6, 0.1, 0.1]))) for _ in "12")
    for _ in "12":
        one.decide(f"known {RULE}", "as ever")
    refused = other.post("decide", formulas=f"dismiss {RULE}", name="b", note="", version="")
    assert (refused.status_code, "Known already (the lab)" in refused.text) == (422, True)
    assert len((tmp_path / "knowledge.txt").read_text().splitlines()) == 1


def test_an_offer_names_the_conflict_that_it_would_hide_at_another_site(tmp_path, open_tab):
    sites = [presses([0.1, 0.6]).with_columns(site=1), presses([0.6, 0.1]).with_columns(site=2)]
    table = pl.concat([sites[0].with_columns(pl.col("scrap").reverse()), sites[1]])
    tab = open_tab(study(tmp_path, table, 'split = "site"', "press(A) ->- scrap(yes)"))
    page = tab.ask("preview", formulas=f"known {RULE}", name="")
    assert re.search(r"At 2 it\s+sets aside.*\s+It hides what is in conflict there", page)


def test_downloaded_rows_are_numbered_in_the_file(tmp_path, open_tab):
    table = presses([0.6, 0.1]).with_columns(site=pl.int_range(3000) % 2)
    tab = open_tab(study(tmp_path, table, 'split = "site"'))
    finding = layout.anchor(tab.workbench.reading("0").published.report.answers[0].findings[0])
    rows = pl.read_csv(
        io.BytesIO(tab.client.get(f"{tab.url}behind/rows.csv?finding={finding}").content)
    )
    assert rows.drop("row").equals(table[rows["row"] - 1])


def test_a_column_that_has_gone_locks_no_one_out(tmp_path, open_tab):
    lines = "known shift(night) => scrap(yes)\nheat ->+ scrap(yes)\n"
    tab = open_tab(study(tmp_path, presses([0.6, 0.1]), 'attributes.heat.unit = "K"', lines))
    assert "The data has no column shift or heat" in tab.page
    assert "heat -\\u003e+ scrap(yes)" in tab.ask("knowledge")  # On the button that retracts it.
    tab.ask("retract", lines=["heat ->+ scrap(yes)"], name="a", note="No probe", version="")
    refused = tab.post("decide", formulas="haet ->+ scrap(yes)", name="a", note="", version="")
    assert refused.status_code == 422


def test_settings_and_formulas_are_taken_as_they_are_typed(tmp_path, open_tab):
    keys = 'attributes.wear = { label = "tool wear", cuts = [0], words = ["slight", "heavy"] }'
    tab = open_tab(study(tmp_path, plant(0)[0], keys))
    tab.decide('heat ->+ Tool wear(heavy)\n"tool wear" ++ dust')
    lines = [x.partition(" by ")[0] for x in (tmp_path / "knowledge.txt").read_text().splitlines()]
    assert lines == ["heat →+ wear(> 0)", "wear ↑↑ dust"]
    tab.ask("configure", before={}, after={"columns": {"heat": {"missing": ["0, 1"]}}})
    written = tomllib.loads((tmp_path / "study.toml").read_text())
    assert written["attributes"]["heat"] == {"missing": ["0", "1"]}
    doubtful = tab.post("configure", before={}, after={"columns": {"heat": {"missing": ["0,1"]}}})
    assert "one code or two" in doubtful.text


def test_settings_offer_a_logs_failures_as_its_target(tmp_path, open_tab):
    kind = pl.when(pl.col("alarm") == "trip").then(pl.lit("fault")).otherwise(pl.lit("warning"))
    plant(0)[1].with_columns(category=kind).write_csv(tmp_path / "log.csv")
    (tmp_path / "study.toml").write_text(
        'log = "log.csv"\nlogs = { time = "time", event = "alarm" }'
    )
    assert '<option value="category=fault">any fault<' in open_tab(tmp_path).ask("settings")


def test_the_next_file_goes_on_with_the_study(tmp_path):
    study(tmp_path, presses([0.6, 0.1]))
    presses([0.5, 0.1]).write_csv(tmp_path / "next.csv")
    plant(0)[0].write_csv(tmp_path / "other.csv")
    go_on_with([tmp_path / "next.csv"], tmp_path / "study.toml")
    assert (tmp_path / "study.toml").read_text().startswith('table = "next.csv"\nknowledge')
    with pytest.raises(fourfold.FourfoldError, match="under Settings"):
        go_on_with([tmp_path / "other.csv"], tmp_path / "study.toml")


def test_three_years_of_a_turbine(page, shared, tmp_path):
    """In the third year, the readings of NOX are mirrored, so that its links turn round."""
    for year in (2011, 2012, 2013):
        table = pl.read_csv(shared / f"data/tables/gas-turbine/gt_{year}.csv")["AT", "AH", "NOX"]
        table = table.with_columns(NOX=135 - table["NOX"]) if year == 2013 else table
        table.write_csv(tmp_path / ("plant.csv" if year == 2011 else f"{year}.csv"))
    page.set_default_timeout(15_000)
    marked = page.locator(".summary .card.followed li")
    with started(tmp_path) as address:
        page.goto(address)
        for ruling, about in (
            ("Worth following up", "NOX"),
            ("Worth following up", "AH"),
            ("We knew this", "NOX"),
        ):
            rows = page.locator(".list", has_text="Lift").last.locator("tr", has_text=about)
            press(page, ruling, rows)
            page.get_by_label("Your name").fill("The engineer")
            page.wait_for_selector(".offer")
            save(page)
        wordings = marked.locator("a").all_inner_texts()
        assert len(wordings) == 2
        for year in (2012, 2013):
            press(page, "Publish")
            press(page, "Write the website")
            page.get_by_role("link", name="Open the website").wait_for()
            page.keyboard.press("Escape")
            press(page, "Settings")
            page.get_by_label("Which file has the table?").fill(f"{year}.csv")
            save(page)
            expect(page.locator("#changes h2")).to_contain_text("What has changed")
            assert marked.locator("a").all_inner_texts() == wordings
        expect(marked.first).to_contain_text(
            re.compile("^(reversed|gone) .*Before: .*Now: ", re.DOTALL)
        )
        expect(page.locator(".summary .card.conflict").first).to_contain_text("Its opposite")
        press(page, "Conclude")
        page.get_by_label("Why?").fill("The analyser was wired the wrong way round.")
        save(page)
        expect(marked).to_have_count(1)
    rules = answers_at(fourfold.run(tmp_path, tmp_path / "site").parent / "plant")["rules"]
    assert not [
        x
        for x in rules.findings
        if x.status.known and "NOX" in x.subject and x.since_last.value == "new"
    ]


def test_an_expert_chooses_the_layer_and_hears_of_every_site(tmp_path, open_tab):
    plants = [
        plant(i, 300, turned=i == 2)[0]["wear", "dust"].with_columns(site=i) for i in range(3)
    ]
    (tmp_path / "company.txt").write_text("# Ours\n")
    tab = open_tab(study(tmp_path, pl.concat(plants), 'split = "site"', 'include "company.txt"\n'))

    def told(layer):
        return " ".join(tab.ask("preview", formulas="wear ++ dust", name="", layer=layer).split())

    assert re.search(r"At 1 it is tested: confirmed. There it sets aside \d+ findings", told(""))
    assert re.search(r"At 2 it is tested: contradicted.*The data goes against it there", told(""))
    assert "At 1 it is tested: confirmed. There it sets nothing aside" in told("own")
    company, *others = tab.workbench.choices("0")
    assert others == ["", "own"]
    keys = {"name": "the chemist", "note": "Seen", "version": ""}
    tab.ask("decide", formulas="wear +- dust", layer=company, **keys)
    assert (
        (tmp_path / "company.txt")
        .read_text()
        .startswith('# Ours\nwear ↑↓ dust by "the chemist" on')
    )
    assert "overrules <code>wear ↑↓ dust" in told("own")
    tab.ask(
        "decide", formulas="wear ++ dust\nfollow up wear(> 0) => dust(> 0)", layer="own", **keys
    )
    tab.ask("decide", formulas="conclude wear(> 0) => dust(> 0)", **keys)
    assert tomllib.loads((tmp_path / "study.toml").read_text())["sites"] == {
        "0": {"knowledge": "0.txt"}
    }
    assert len((tmp_path / "0.txt").read_text().splitlines()) == 3
    signs = [[x.formula.sign for x in tab.workbench.reading(site).site.items] for site in "012"]
    assert signs == [[1], [-1], [-1]]
