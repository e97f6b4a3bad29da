"""Inputs on which other tools go wrong, where no test of one part covers the whole case.

The rest are in test_quantifiers (exact thresholds), test_tables (gaps, spellings, orders, bins,
identifiers), test_search (huge questions), test_marks, test_logs, test_pages and test_sql.
"""

import re

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.grammar.errors import FourfoldError
from tests.inputs.test_tables import column

_rng = np.random.default_rng(0)
X, KIND = _rng.uniform(0, 100, 600).round(1), _rng.choice(["pump", "valve", "fan"], 600)
FRAME = pl.DataFrame(
    {"x": X, "kind": KIND, "fault": (X > 20) & (X <= 60) | (_rng.random(600) < 0.1)}
)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("kind(pump) => fault(true) where confidense >= 0.8", "Did you mean 'confidence'?"),
        ("knid(pump) => fault(true)", "Did you mean 'kind'?"),
        ("kind(pumps) => fault(true)", "Did you mean 'pump'?"),
        ("kind(pump) => fault(true) where confidence >= 80", "Write 0.8 or 80%"),
    ],
)
def test_a_slip_is_answered_with_what_was_meant(item, message):
    with pytest.raises(FourfoldError, match=re.escape(message)):
        fourfold.check(FRAME, item)


def test_a_misspelt_key():
    with pytest.raises(FourfoldError, match="Did you mean 'antecedent'"):
        fourfold.rules(FRAME, {"antecedant": {}})


@pytest.mark.parametrize(
    "cells", [[7.5] * 100, [None] * 40 + [*range(30)] * 2, [0] * 380 + [*X[:20]]]
)
def test_awkward_numbers_have_no_empty_or_repeated_bin(cells):
    attribute, codes = column(pl.Series(cells, dtype=pl.Float64))
    assert set(codes) - {-1} == set(range(len(set(attribute.categories))))


def mined(antecedent, succedent):
    question = {"antecedent": antecedent, "succedent": succedent, "quantifier": "base >= 1"}
    return list(fourfold.rules(FRAME, question))


def test_printed_rules_are_whole_and_parse_back():
    offers = {"x": "intervals 2", "kind": "subsets 1"}
    rules = mined(
        {"length": 2, "join": "or", "attributes": offers}, {"attributes": {"fault": "subsets 1"}}
    )
    assert rules
    for rule in rules[::3]:
        assert "∨" in rule["antecedent"]
        assert re.search(r"x\((<= [\d.]+|> [\d.]+(, <= [\d.]+)?)\)", rule["antecedent"])
        again = fourfold.check(FRAME, f"{rule['antecedent']} => {rule['succedent']}")[0]
        assert [again[x] for x in "abcd"] == [rule[x] for x in "abcd"]


def test_no_attribute_is_on_both_sides_and_no_coefficient_is_everything():
    side = {"length": 1, "attributes": {"kind": "subsets 1-3", "fault": "subsets 1-2"}}
    rules = mined(side, side)
    assert len(rules) == 2 * 6 * 2
    assert all(x["antecedent"][:4] != x["succedent"][:4] for x in rules)
    assert all(x["a"] + x["b"] < 600 > x["a"] + x["c"] for x in rules)


def test_a_rule_no_stronger_than_its_part_is_redundant():
    frame = pl.DataFrame({"a": [1, 1, 0, 0] * 50, "pad": [1, 0] * 100, "y": [1, 1, 0, 0] * 50})
    antecedent = {"length": [1, 2], "attributes": {"a": "subsets 1", "pad": "subsets 1"}}
    question = {"antecedent": antecedent, "target": "y", "quantifier": "confidence >= 0.9"}
    rules = fourfold.rules(frame, question)
    assert [x["redundant"] for x in rules] == ["pad" in x["antecedent"] for x in rules]
    assert len(rules) == 6


def test_sites_with_next_to_no_events_say_so_and_stop_no_other(tmp_path):
    rows = [
        f"{1000 * i + i * i % 97 + j},{x}\n" for i in range(90) for j, x in ((0, "a"), (5, "b"))
    ]
    logs = {"empty": [], "single": rows[:1], "sparse": rows[:3], "full": rows}
    for name, own in logs.items():
        (tmp_path / f"{name}.csv").write_text("time,event\n" + "".join(own))
    (tmp_path / "study.toml").write_text("".join(f"sites.{x}.log = '{x}.csv'\n" for x in logs))
    site = fourfold.run(tmp_path, tmp_path / "site").parent
    assert {x.parent.name for x in site.glob("*/report.ttl")} == set(logs)
    assert "The log is empty" in (site / "empty/index.html").read_text(encoding="utf-8")
    assert len(fourfold.signatures(tmp_path / "full.csv"))
    for name, why in (("single", "1 event"), ("sparse", "than chance")):
        found = fourfold.signatures(tmp_path / f"{name}.csv")
        assert not len(found)
        assert why in found.summary()
