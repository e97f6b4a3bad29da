"""What the default questions for histograms, trends and actions find, and what they do not."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fourfold
from benchmarks.conditions import EDUCATION, FAMILY, cleverminer_histograms, our_histograms
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from tests.nulls import NULLS, linked_walks, null, smooth

ROWS = 3000


def plant(seed, memory=0.0, lines="ABC", **outcomes):
    """Simulated runs. Each outcome is a function of the frame, to which noise is added."""
    random = np.random.default_rng(seed)
    heat, speed, load, noise = smooth(random, ROWS, memory, 4).T
    labels = {"line": list(lines), "product": ["P", "Q", "R"], "shift": ["day", "night"]}
    frame = pl.DataFrame({"heat": heat, "speed": speed, "load": load, "noise": noise})
    frame = frame.with_columns(pl.Series(x, random.choice(y, ROWS)) for x, y in labels.items())
    return frame.with_columns(**outcomes).drop("noise")


HEAT, SPEED, LOAD, NOISE, LINE, PRODUCT = map(
    pl.col, ["heat", "speed", "load", "noise", "line", "product"]
)


def leaders(found):
    return found.filter(leads=True).formulas()


@pytest.mark.parametrize("memory", [0, 0.95])
def test_a_trend_that_holds_on_one_line_comes_first(memory):
    frame = plant(0, memory, wear=HEAT * (LINE == "B") + SPEED / 2 + NOISE)
    found = fourfold.trends(frame, target="wear")
    assert leaders(found) == ["heat ↑↑ wear / line(B)"]
    (checked,) = fourfold.check(frame, found[:1])
    assert checked["verdict"] == "confirmed"
    assert [checked[x] for x in ("rows", "tau")] == [found[0][x] for x in ("rows", "tau")]


@pytest.mark.parametrize(
    ("slope", "formula"),
    [
        (LINE != "D", "heat ↑↑ wear / ¬line(D)"),
        (1 - 2 * (LINE == "D"), "heat ↑↓ wear / line(D)"),
        (LINE.is_in(["A", "C"]), "heat ↑↑ wear / line(A, C)"),
        ((LINE == "A") & (pl.col("shift") == "day"), "heat ↑↑ wear / line(A) ∧ shift(day)"),
    ],
)
def test_a_trend_vanishes_turns_round_or_needs_two_things(slope, formula):
    frame = plant(1, lines="ABCD", wear=HEAT * slope + NOISE)
    assert leaders(fourfold.trends(frame, target="wear")) == [formula]


def test_a_trend_that_holds_everywhere_has_no_condition():
    """Nor does the narrower range of a third column, which follows both, give it one."""
    frame = plant(2, wear=HEAT + NOISE / 3).with_columns(load=pl.col("wear") + LOAD / 3)
    assert not fourfold.trends(frame, columns=["heat", "wear", "load", "line"])
    assert not fourfold.trends(linked_walks(0, 2000))


def test_the_knowledge_gives_a_trend_its_status():
    def statuses(slope, *items):
        frame = plant(3, wear=HEAT * slope + NOISE)
        found = fourfold.trends(frame, target="wear", against="heat", knowledge=items)
        return [x["status"] for x in found]

    only, turned = LINE == "B", 1 - 2 * (LINE == "B")
    assert statuses(only, "heat ++ wear") == ["new"]
    assert statuses(only, "heat ++ wear / line(B)") == ["atomic"]
    assert statuses(only, "heat ++ wear / line(B, C)") == ["agreed"]
    assert statuses(only, "dismiss heat ++ wear / line(B)") == ["dismissed"]
    assert statuses(turned, "heat ++ wear") == statuses(turned, "heat +- wear") == ["conflict"]
    assert statuses(only, "unrelated heat, wear") == ["conflict"]


def test_an_exception_is_a_trend_that_turns_round():
    frame = plant(3, wear=HEAT * (1 - 2 * (LINE == "B")) + NOISE)
    exception, trend = fourfold.exceptions(frame, "heat ++ wear")[0], fourfold.trends(frame)[0]
    for name in ("condition", "rows", "tau", "p_value"):
        assert trend[name] == pytest.approx(exception[name])


@pytest.mark.parametrize("memory", [0, 0.9])
def test_a_change_that_helps_one_product_comes_first(memory):
    frame = plant(4, memory, ok=NOISE + 1.5 * ((PRODUCT == "Q") & (SPEED < 0)) > 0)
    found = fourfold.actions(frame, target="ok(true)", flexible=["heat", "speed"])
    first = found[0]
    assert {x["stable"][:10] for x in found} == {"product(Q)"}
    assert (first["stable"], first["before"][:7], first["after"][:8]) == (
        "product(Q)",
        "speed(>",
        "speed(<=",
    )
    own = frame.filter(product="Q").filter(float(first["after"][9:-1]) >= SPEED)["ok"]
    assert (first["a2"], first["b2"]) == (own.sum(), (~own).sum())
    assert fourfold.check(frame, first["formula"])[0]["verdict"] == "true"


def test_actions_allow_for_known_causes():
    """A heavy load spoils the part, and makes people slow down. Speed itself helps only R."""
    frame = plant(5, speed=SPEED - LOAD, spoilt=LOAD + NOISE)
    keys = {"target": "ok(true)", "flexible": "speed"}
    known = keys | {"knowledge": ["load ->- ok(true)"]}
    idle = frame.with_columns(ok=pl.col("spoilt") < 0).drop("spoilt")
    (spurious,) = leaders(fourfold.actions(idle, **keys))
    assert not fourfold.actions(idle, **known)
    assert fourfold.check(idle, spurious, knowledge=known["knowledge"])[0]["verdict"] == "false"
    listed = fourfold.actions(
        idle, **known, columns="line", quantifier="base >= 50 and difference >= 0.3"
    )
    assert {x["status"] for x in listed} == {"agreed"}
    real = frame.with_columns(ok=pl.col("spoilt") < (PRODUCT == "R") * SPEED).drop("spoilt")
    assert [x["stable"] for x in fourfold.actions(real, **known).filter(leads=True)] == [
        "product(R)"
    ]


def test_what_is_wanted_is_asked_for_and_never_guessed():
    hours = np.arange(300)
    frame = pl.DataFrame({"coolant": np.where(hours % 2, "A", "B"), "hours to failure": hours % 5})
    frame = frame.with_columns(
        pl.col("hours to failure") + 3 * (pl.col("coolant") == "A"), ok=hours > 9
    )
    keys = {"flexible": "coolant", "independent": True}
    with pytest.raises(fourfold.FourfoldError, match=r"ok\(false\)' or --target 'ok\(true\)"):
        fourfold.actions(frame, target="ok", **keys)
    with pytest.raises(fourfold.FourfoldError, match="say what is wanted"):
        fourfold.actions(frame, knowledge=["coolant(A) ->+ ok(true)"], **keys)
    with pytest.raises(fourfold.FourfoldError, match="which values") as asked:
        fourfold.actions(frame, target="hours to failure", **keys)
    offered = re.findall("--target '(.*?)'", str(asked.value))
    advised = [fourfold.actions(frame, target=x, **keys)[0]["after"] for x in offered]
    assert advised == ["coolant(A)", "coolant(B)"]


def test_a_histogram_that_only_spreads_is_found_and_is_news():
    frame = plant(7, wear=HEAT + NOISE * (1 + 2 * (LINE == "C")))
    found = fourfold.histograms(
        frame, target="wear", columns=["line", "heat", "shift"], knowledge=["heat ++ wear"]
    )
    singles = {x["condition"][:4]: x["status"] for x in found if "∧" not in x["condition"]}
    assert singles == {"line": "new", "heat": "agreed"}
    assert "shift" not in found.to_csv()
    against = fourfold.histograms(frame, target="wear", columns="heat", knowledge=["heat +- wear"])
    assert [x["status"] for x in against[:2]] == ["conflict"] * 2


def test_contrasts_name_the_group_that_differs():
    frame = plant(8, wear=HEAT * (LINE == "B") + NOISE).select("heat", "line", "wear", "shift")
    pairs = [f"between line(B) and line({x})" for x in "AC"]
    assert sorted(fourfold.trends(frame, contrast="line").formulas()) == [
        f"heat ~ wear {x}" for x in pairs
    ]
    changes = fourfold.actions(frame, target="wear(high)", flexible="heat", contrast="line")
    assert sorted((x["first"], x["second"], x["stable"]) for x in changes) == [
        ("line(B)", f"line({x})", None) for x in "AC"
    ]
    shapes = fourfold.histograms(frame, target="wear", contrast=["line(B)", "line(A, C)"])
    assert "heat" in shapes[0]["condition"]
    for found in (changes, shapes):
        assert {x["verdict"] for x in fourfold.check(frame, found)} == {"true"}


def test_next_to_nothing_is_found_in_rows_that_hang_together():
    """Each question may err in 5% of runs."""
    found = []
    for name in NULLS:
        frame = null(name, 0, 1000).drop("x3", "x4", "x5", "x6", "x7")
        aim = {"target": f"x0({'full' if name == 'states' else 'high'})", "flexible": "x1"}
        halves = frame.with_columns(half=pl.int_range(pl.len()) < 500).select("x0", "x1", "half")
        for table, keys in ((frame, {}), (halves, {"contrast": "half"})):
            found += fourfold.histograms(table, target="x0", **keys)
            found += fourfold.actions(table, **aim, **keys)
            if name != "states":
                found += fourfold.trends(table, target="x0", against="x1", **keys)
    assert len(found) <= 1


@pytest.mark.parametrize(
    "text",
    [
        'histogram "net weight" / ¬line(A) ∧ x(> 1) where base >= 5 and uplift(> 3) >= 2',
        "histogram change between x(1) ∨ x(2) and x(3)",
        "histogram ~ change / x(1) where kendall <= -0.3",
        'change change(1) to change(2) ⇒ y(1) between g(1) and g(2) / p(B) note "Tried in May."',
        "dismiss change x(1) ∧ z(1) to x(2) ∧ z(2) ⇒ y(1)",
        "follow up x ↑↓ y / z(1)",
        'dismiss change by "the lab"',
    ],
)
def test_a_formula_parses_back(text):
    assert show(parse_item(text)) == text


def test_histograms_equal_cleverminers(shared):
    """It works out an uplift only where the number of rows is odd."""
    frame = pd.read_csv(shared / "data/tables/adult.csv", nrows=5000)
    cedent = "and", 2, FAMILY | EDUCATION
    rising = "Hours", "base >= 20 and run_up >= 3 and max_share <= 0.6", *cedent
    expected = cleverminer_histograms(frame, rising, {"Base": 20, "S_Up": 3, "RelMax_leq": 0.6})
    assert sorted(our_histograms(frame, *rising)["counts"]) == expected != []
    rich = "Income", "base >= 20 and uplift(2_over50K) >= 2", *cedent
    expected = cleverminer_histograms(frame, rich, {"Base": 20, "aad": 1, "aad_weights": [0, 1]})
    assert (
        sorted(our_histograms(frame, *rich).filter(pl.col("rows") % 2 == 1)["counts"])
        == expected
        != []
    )


def test_findings_are_counted_on_later_data(tmp_path):
    def month(seed, sign):
        kinds = pl.when(NOISE + sign * (LINE == "B") > 0.5).then(pl.lit("x")).otherwise(PRODUCT)
        frame = plant(seed, wear=sign * HEAT * (LINE == "B") + NOISE, kind=kinds)
        return frame.select("heat", "line", "wear", "kind")

    questions = {
        "shape": {"kind": "histograms", "target": "kind", "columns": "line"},
        "where": {"kind": "trends"},
        "change": {"kind": "actions", "target": "wear(> 0)", "flexible": "heat", "columns": "line"},
    }
    items = ["line(B) ->+ wear(> 0)", "change heat(<= 0) to heat(> 0) => wear(> 0)", "kind ~ line"]
    study = {"sites": {"may": {"table": month(0, 1)}}, "questions": questions, "knowledge": items}
    report = fourfold.run(study, tmp_path / "site").parent / "may"
    formulas = "histogram kind / line(B)", "heat ↑↑ wear / line(B)"
    for sign, expected in ((1, ["holds"] * 3), (-1, ["gone", "reversed", "reversed"])):
        changes = {x["formula"]: x["change"] for x in fourfold.recheck(report, month(1, sign))}
        action = next(x for x in changes if x.endswith("⇒ wear(> 0) / line(B)"))
        assert [changes[x] for x in (*formulas, action)] == expected


def test_the_commands_and_their_pages(command, tmp_path):
    ok = (
        pl.when(NOISE + 1.5 * ((PRODUCT == "Q") & (SPEED < 0)) > 0)
        .then(pl.lit("<i>good"))
        .otherwise(pl.lit("bad"))
    )
    plant(9, wear=HEAT * (LINE == "B") + LOAD, ok=ok).drop("load").write_csv(tmp_path / "t.csv")
    (tmp_path / "q.toml").write_text('target = "wear"\n[attributes]\nwear.cuts = [0]')
    asked = {
        "histograms": (["--question", "q.toml"], "condition,counts,", "<b>wear</b> is more often"),
        "trends": (["--target", "wear"], "formula,rows,tau,", "Elsewhere it does not"),
        "actions": (
            ["--target", 'ok("<i>good")', "--flexible", "speed"],
            "stable,before,after,succedent,a,b,a2,b2,",
            "This is no experiment",
        ),
    }
    for kind, (options, header, words) in asked.items():
        done = command(kind, "t.csv", *options, "--format", "csv", "--report", kind, cwd=tmp_path)
        assert done.stdout.startswith(header), done.stderr
        page = (tmp_path / kind / "t/index.html").read_text("utf-8")
        assert words in page.partition('aria-label="In short"')[2].partition("</section>")[0]
        assert "<i>good" not in page
