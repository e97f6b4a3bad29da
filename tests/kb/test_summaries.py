"""A summary in a file: what it cites, what it lets out, and what later editions make of it."""

import re
from html import unescape

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.grammar.judgements import Change
from fourfold.kb.summaries.text import WrittenSummary, as_citation
from fourfold.reports.prose import blocks, rendered
from tests.stored import contents, page_at, report_at, unpacked

FOUND, COUNTED = "press(A) ⇒ scrap(yes)", "press(B) ∧ shift(day) ⇒ scrap(no)"
TEXT = """# Scrap

Press A is at fault: `Press(a) => scrap(yes)`.

The experts are wrong about the night `shift(night) ->+ scrap(yes)`.

## Meanwhile
`shift(day) & press(B) => scrap(no)`
"""


def month(seed, press, night, rows=400):
    """Scrap rises by so much on press A, and at night."""
    random = np.random.default_rng(seed)
    is_a, is_night = random.random((2, rows)) < 0.5
    is_scrap = random.random(rows) < 0.35 + press * is_a + night * is_night
    columns = {
        "press": (is_a, "A", "B"),
        "shift": (is_night, "night", "day"),
        "scrap": (is_scrap, "yes", "no"),
    }
    table = pl.DataFrame({name: np.where(*x) for name, x in columns.items()})
    return table.with_columns(day=pl.date(2026, seed, 1 + pl.int_range(rows) * 28 // rows))


def run(out, table, summary=TEXT, validate=False, **keys):
    study = {"sites": {"plant": {"table": table}}, "knowledge": ["shift(night) ->+ scrap(yes)"]}
    question = {"quantifier": "confidence >= 0.5 and base >= 90", "target": "scrap"}
    study |= {"summary": summary, "attributes": {"day": {"type": "ignore"}}, "time": "day"}
    fourfold.run(study | {"questions": {"q": question}} | keys, out, validate=validate)
    return report_at(out / "plant").summaries[0].citations


def summary_at(page):
    own = re.search(r'<section id="summary".*?</section>', page_at(page), re.DOTALL)[0]
    return " ".join(unescape(re.sub("<[^>]+>", " ", own)).split())


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        ("`a(1) => b(2)` and again `a(1)  => b(2)`", ["a(1) => b(2)"]),
        ("Tag `TT101`, `max(x)` and `fourfold run --out site` are code.", []),
        ("```\n`a ++ b`\n```\n\n    `a ++ b`\n\n\\`a ++ b\\`", []),
        ("- `a ++\n  b`", ["a ++ b"]),
        ("| `a drives b` |\n| - |\n| `x -> y` `{x, y}` |", ["a drives b", "x -> y", "{x, y}"]),
        (as_citation('"a`b" reads low at T1'), ['"a`b" reads low at T1']),
    ],
)
def test_only_formulas_are_citations(text, cited):
    written = WrittenSummary.parse(text, "s.md", True)
    assert [x.text for x in written.cited] == cited
    assert len({y for x in blocks(written.text) for y in x.cited}) == len(cited)


def test_markdown_has_no_script_and_loads_nothing():
    text = """# *A* <b>b</b> [c](JaVa&#83;cript:x) <vbscript:x> [d](file:///x) ![e](https://example.org/e.png)"""
    assert rendered(text).strip() == (
        "<h3><em>A</em> &lt;b&gt;b&lt;/b&gt; [c](JaVaScript:x) &lt;vbscript:x&gt; [d](file:///x) "
        '<a href="https://example.org/e.png" rel="noreferrer">e</a></h3>'
    )


def test_a_mistake_in_a_formula_names_its_line():
    with pytest.raises(fourfold.FourfoldError, match=r"s\.md, line 3: column 12"):
        WrittenSummary.parse("# Title\n\nSee `a(1) => b(2`.", "s.md", True)


def test_claims_are_held_against_the_edition_that_they_were_written_for(tmp_path):
    table = month(1, 0.35, -0.3)
    first = run(tmp_path, table, validate=True)
    assert [(x.formula, x.change) for x in first] == [
        (FOUND, None),
        ("shift(night) →+ scrap(yes)", None),
        (COUNTED, None),
    ]
    asked = """SELECT ?words ?a { [] a oa:Annotation ; oa:hasBody/rdf:value ?words ;
        oa:hasTarget [ ff:pattern/ff:text "%s" ; ff:a ?a ] }"""
    for formula, words, rows in (
        (FOUND, "Press A is at fault: [1](#cited-1).", table.filter(press="A", scrap="yes")),
        (COUNTED, "## Meanwhile\n[3](#cited-3)", table.filter(press="B", shift="day", scrap="no")),
    ):
        assert list(fourfold.query(asked % formula, tmp_path)) == [{"words": words, "a": len(rows)}]

    for seed in (2, 3):  # The mark stays, though the last edition had nothing either.
        later = run(tmp_path, table := month(seed, 0, 0.3, 1200))
        assert [(x.change, x.cited_in) for x in later[:2]] == [
            (Change.GONE, 1),
            (Change.REVERSED, 1),
        ]
    said = summary_at(tmp_path / "plant/index.html")
    assert "no longer hold" in said
    assert f"{len(table.filter(press='A', scrap='yes'))} of {len(table.filter(press='A'))}" in said

    again = run(tmp_path, table, TEXT.replace("is at fault", "has been mended"))
    assert [(x.change, x.cited_in) for x in again[:2]] == [(None, 3), (Change.REVERSED, 1)]


def test_a_citation_lets_out_nothing_that_the_gate_holds_back(tmp_path, caplog):
    table = month(1, 0.35, 0).with_columns(who=pl.Series(["secret"] * 3 + ["a", "b"] * 198 + ["a"]))
    citations = run(tmp_path, table, "`who(secret) => scrap(yes)`\n\n`pres(A) => scrap(yes)`")
    assert [x.formula for x in citations] == [None, None]
    assert not any(
        b"secret" in unpacked(x) for name, x in contents(tmp_path).items() if "engine" not in name
    )
    assert (
        summary_at(tmp_path / "index.html").count("was not found in this data, or is withheld") == 2
    )
    assert (
        f"line 3: 'pres(A) => scrap(yes)' is not among the findings, or is withheld. The nearest is {FOUND!r}"
        in caplog.text
    )


def test_a_deviation_is_cited_by_its_machine_which_stays_unnamed(tmp_path):
    def fleet(seed, **gaps):
        random, names = np.random.default_rng(seed), [f"secret-{x}" for x in "abcde"]
        wind, hours = random.uniform(4, 12, 300), pl.int_range(300)
        frames = (
            pl.DataFrame({"wind": wind + random.normal(0, 0.05, 300), "unit": x}).with_columns(
                power=100 * pl.col("wind") * gaps.get(x[-1], 1) + random.normal(0, 5, 300),
                time=pl.datetime(2026, seed, 1) + pl.duration(hours=hours),
            )
            for x in names
        )
        return pl.concat(frames)

    keys = {
        "machine": "unit",
        "time": "time",
        "knowledge": [],
        "attributes": {"unit": {"type": "ignore"}},
    }
    keys["questions"] = {"q": {"kind": "deviations", "target": "power"}}
    text = "Service it. `power always reads low at secret-b`"
    (cited,) = run(tmp_path, fleet(1, a=0.8, b=0.9), text, **keys)
    (finding,) = (
        x for x in report_at(tmp_path / "plant").answers[0].findings if x.iri == cited.target
    )
    assert finding.relative_gap == pytest.approx(-0.1, abs=0.03)
    (cited,) = run(tmp_path, fleet(2, a=0.8), text, **keys)
    assert cited.change is Change.GONE
    assert not any(
        b"secret" in unpacked(x)
        for name, x in contents(tmp_path).items()
        if name.endswith((".ttl", ".html"))
    )


@pytest.mark.parametrize("example", ["heart", "furnaces", "penguins"])
def test_a_draft_has_at_most_ten_sentences(example, example_site):
    site = example_site(example)
    for page in (site / "index.html", *site.glob("*/index.html")):
        draft = re.search(r'<ul class="draft">.*?</ul>', page_at(page), re.DOTALL)[0]
        assert 2 <= len(re.findall(r"\.(\s|$)", re.sub("<[^>]+>", " ", draft))) <= 10
