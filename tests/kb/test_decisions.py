"""A decision covers only what was decided."""

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.grammar.errors import FourfoldError
from tests.stored import answers_at, page_at


def presses(rates, rows=3000):
    """Simulated: each press has its own rate of scrap."""
    random = np.random.default_rng(0)
    press = random.integers(len(rates), size=rows)
    scrap = np.where(random.random(rows) < np.take(rates, press), "yes", "no")
    return pl.DataFrame({"press": np.take(list("ABCD"), press), "scrap": scrap})


def statuses(table, *lines, **keys):
    found = fourfold.rules(table, knowledge=lines, **keys).to_polars()
    return {f"{x} ⇒ {y}": z for x, y, z in found["antecedent", "succedent", "status"].rows()}


def test_another_press_is_not_covered():
    table, line = presses([0.6, 0.1, 0.55, 0.1]), "known press(A) => scrap(yes)"
    found = statuses(table, line, target="scrap")
    assert found.pop("press(A) ⇒ scrap(yes)") == "agreed"
    assert set(found.values()) == {"new"}
    left = fourfold.rules(table, knowledge=[line], target="scrap").filter(redundant=False)
    assert "press(C) ⇒ scrap(yes)" in left.formulas()


@pytest.mark.parametrize("ruling", ["known", "follow up"])
def test_the_opposite_is_a_conflict_and_leads(ruling, tmp_path):
    table, line = presses([0.1, 0.5, 0.5, 0.5]), f'{ruling} press(A) => scrap(yes) by "the lab"'
    found = fourfold.rules(table, knowledge=[line], target="scrap")
    assert (found.formulas()[0], found[0]["status"]) == ("press(A) ⇒ scrap(no)", "conflict")
    top = page_at(found.report(tmp_path / "site")).partition("Contradicts the experts")[2]
    assert "Its opposite was marked" in top.partition("</section>")[0]


def test_another_corner_or_range_is_not_covered():
    x, z, chance = np.random.default_rng(0).random((3, 4000))
    is_corner = (np.minimum(x, z) > 0.6) | (np.maximum(x, z) < 0.4)
    table = pl.DataFrame({"x": x, "z": z, "y": chance < 0.1 + 0.7 * is_corner})
    cuts = {name: {"cuts": [0.2, 0.4, 0.6, 0.8]} for name in "xz"}
    found = statuses(table, "known x(> 0.62) & z(> 0.58) => y(true)", target="y", attributes=cuts)
    assert found["x(> 0.6) ∧ z(> 0.6) ⇒ y(true)"] == "agreed"
    assert found["x(<= 0.4) ∧ z(<= 0.4) ⇒ y(true)"] == "new"
    assert found["x(> 0.8) ∧ z(> 0.8) ⇒ y(true)"] == "new"


def test_a_combination_that_was_too_common_does_not_cover_one_that_is_too_rare():
    line = "known press(A) & scrap(yes)"
    for rates, status in (([0.8, 0.4, 0.4, 0.4], "agreed"), ([0.1, 0.5, 0.5, 0.5], "conflict")):
        found = fourfold.patterns(presses(rates), knowledge=[line]).to_polars()
        assert found.filter(pattern="press(A) ∧ scrap(yes)")["status"].item() == status


def test_follow_ups_stay_until_they_are_concluded(tmp_path):
    lines = [f"follow up press({x}) => scrap(yes)" for x in "ABC"]
    lines.append('conclude press(B) => scrap(yes) note "a worn die"')
    study = {"table": presses([0.6, 0.6, 0.4, 0.0]), "knowledge": lines}
    answers = answers_at(fourfold.run(study, tmp_path / "site").parent / "data")
    found = [(x.line, x.standing(x)) for x in answers["follow-ups"].findings]
    assert found == [
        ("press(A) ⇒ scrap(yes)", "holds"),
        ("press(C) ⇒ scrap(yes)", "not shown by this data"),
    ]
    (concluded,) = (x for x in answers["rules"].findings if x.subject == "press(B) ⇒ scrap(yes)")
    assert concluded.explanation.label == "Followed up and concluded. “a worn die”"
    with pytest.raises(FourfoldError, match="what came of the follow-up"):
        statuses(study["table"], "conclude press(B) => scrap(yes)")


def test_a_line_that_overrules_someone_else_is_pointed_out(tmp_path, caplog):
    lines = [f'{x} press(A) => scrap(yes) by "{y}"' for x, y in (("known", "a"), ("dismiss", "b"))]
    fourfold.run({"table": presses([0.6, 0.1]), "knowledge": lines}, tmp_path / "site")
    assert "line 2 overrules the decision of knowledge, line 1" in caplog.text
