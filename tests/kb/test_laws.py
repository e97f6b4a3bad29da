import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fourfold
from fourfold.grammar import arithmetic as a
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.tables.derived import evaluate

expressions = st.recursive(
    st.sampled_from([a.Reading("x"), a.Reading("y"), 2.0, -3.0, 0.5]),
    lambda inner: (
        st.builds(a.operation, st.sampled_from("+-*/^"), inner, inner)
        | st.builds(a.Call, st.sampled_from(a.FUNCTIONS), inner)
    ),
    max_leaves=5,
)


@given(expressions)
def test_arithmetic_reads_back_and_means_what_python_does(part):
    expression = a.operation("+", a.Reading("x"), part)
    text, values = a.name_of_expression(expression), {"x": 1.7, "y": -0.4}
    assert a.parse_expression(text) == expression
    (found,) = evaluate(expression, lambda x: np.array([values[x.column]]))
    try:
        expected = eval(text[1:-1].replace("^", "**"), {"sqrt": math.sqrt, "log": math.log}, values)
    except (ArithmeticError, ValueError, TypeError):
        expected = math.nan
    if not isinstance(expected, complex) and not math.isnan(found):
        assert found == pytest.approx(expected, abs=1e-9)
    assert not math.isnan(found) or not math.isfinite(abs(expected)) or "^" in text


@pytest.fixture(scope="module")
def plant():
    """A balance that closes to 1%, but for a leak of 6% in rows 200 to 259."""
    random, rows = np.random.default_rng(0), 400
    feed, recycle = random.uniform(50, 100, rows), random.uniform(5, 25, rows)
    leak = 0.06 * ((np.arange(rows) >= 200) & (np.arange(rows) < 260))
    product = (feed + recycle) * (1 - leak + random.uniform(-0.01, 0.01, rows))
    times = pl.datetime_range(
        pl.datetime(2024, 3, 1), pl.datetime(2024, 3, 17, 15), "1h", eager=True
    )
    return pl.DataFrame({"time": times, "feed": feed, "recycle": recycle, "product": product})


def test_a_law_gives_its_share_its_bias_and_its_spells(plant):
    law = "product ~= [feed + recycle] within 2%"
    whole, lenient, leak = fourfold.check(
        plant,
        law,
        f"{law} where share >= 0.85",
        f"{law} / time(>= 2024-03-09 08:00, < 2024-03-11 20:00)",
    )
    assert [x["verdict"] for x in (whole, lenient, leak)] == ["false", "true", "false"]
    assert (whole["share_within"], whole["spells_outside"], whole["longest_spell"]) == (0.85, 1, 60)
    assert whole["longest_from"] == "2024-03-09 08:00"
    assert (leak["rows"], leak["share_within"]) == (60, 0)
    assert leak["bias"] == pytest.approx(-0.06, abs=0.004)


def test_bounds_and_laws_are_converted_to_the_unit_of_the_table():
    frame = pl.DataFrame({"t": np.arange(170.0, 200), "p": np.arange(170.0, 200) ** 2 / 1000})
    units = {"t": {"unit": "°F"}, "p": {"unit": "MW"}}
    formulas = "Fr>=0.1(t(> 85 °C))", "t ~= 85 °C within 5 K", "p ~= [t ^ 2] kW within 1 W"
    bound, margin, law = fourfold.check(frame, formulas, attributes=units)
    assert (bound["formula"], bound["a"]) == ("Fr≥0.1(t(> 185))", 14)
    assert (margin["formula"], margin["share_within"]) == ("t ≈ 185 within 9", 0.63)
    assert law["share_within"] == 1
    with pytest.raises(FourfoldError, match="'t' is in °F, and 'kW' cannot be converted"):
        fourfold.check(frame, "Fr>=0.1(t(> 85 kW))", attributes=units)


def test_a_difference_of_temperatures_has_no_offset_and_one_unit():
    frame = pl.DataFrame({"oil": np.arange(60.0, 90), "air": 50.0, "water": 10.0})
    units = {"oil": {"unit": "°F"}, "air": {"unit": "°F"}, "water": {"unit": "°C"}}
    formulas = (f"Fr>=0.1([oil - {x}](> 10 {y}))" for x in ("air", "water") for y in ("K", "°C"))
    assert [x["a"] for x in fourfold.check(frame, formulas, attributes=units)] == [21] * 4


def test_a_law_explains_rules_as_it_stands_and_is_not_fitted(plant):
    def known(law):
        found = fourfold.rules(plant.drop("time"), target="product", knowledge=[law]).to_polars()
        return (found["status"] != "new").mean()

    assert known("product ~= [feed + recycle] within 10%") > 0.9
    assert known("product ~= [feed / 10 + recycle + 67] within 10%") < 0.3


def test_a_report_has_a_law_without_its_dates(plant, tmp_path):
    found = fourfold.check(plant, "product ~= [feed + recycle] within 2% / feed(> 55)")
    page = found.report(tmp_path / "site").read_text(encoding="utf-8")
    assert "are within the tolerance" in page
    assert "2024-03-09" not in page + found.to_turtle()
    assert "2024-03-09" in found.to_turtle("open")
