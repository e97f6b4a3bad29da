import numpy as np
import pytest

from fourfold.grammar.arithmetic import parse_expression
from fourfold.grammar.rescaling import on_other_columns
from fourfold.grammar.units import QUDT_UNITS, conversion, qudt_iri, symbol
from fourfold.inputs.tables.derived import evaluate


@pytest.mark.parametrize(
    ("name", "shown", "spellings"),
    [
        ("DEG_C", "°C", "deg_C|degC|Deg. C|ºC|℃|C|degrees Celsius|DEG_C|unit:DEG_C"),
        ("N-M", "Nm", "N·m|N m|newton metres"),
        ("KiloW-HR", "kWh", "KWH|kW*h|[kWh]"),
        ("M-PER-SEC", "m/s", "M/S|m s-1|meters per second"),
        ("M3-PER-HR", "m³/h", "m3/h|m^3/hr|cubic metres per hour"),
        ("FT3-PER-MIN", "cfm", "CFM|ft3/min"),
        ("MilliGM-PER-DeciL", "mg/dl", "mg/dL|MG/DL"),
        ("MilliM_HG", "mmHg", "mm Hg"),
        ("REV-PER-MIN", "rpm", "RPM|r/min"),
    ],
)
def test_spellings_have_one_symbol_and_one_iri(name, shown, spellings):
    for text in (shown, QUDT_UNITS + name, *spellings.split("|")):
        assert (symbol(text), qudt_iri(text)) == (shown, QUDT_UNITS + name), text


# The exact ones are definitions, and the others from NIST's Special Publication 811, appendix B.
@pytest.mark.parametrize(
    ("value", "unit", "equal", "other"),
    [
        (32, "degF", 0, "deg_C"),
        (98.6, "°F", 37, "celsius"),
        (-40, "°C", 233.15, "K"),
        (9, "°F/h", 5, "K/h"),
        (9, "delta_degF", 5, "K"),
        (2.05, "MW", 2050, "kW"),
        (1500, "rpm", 25, "Hz"),
        (1, "rpm", pytest.approx(0.1047198), "rad/s"),
        (1, "psig", pytest.approx(6.894757), "kPa(g)"),
        (1, "inH2O", pytest.approx(249.0889), "Pa"),
        (1, "mm Hg", pytest.approx(133.3224), "Pa"),
        (1, "gpm", pytest.approx(6.309020e-2), "l/s"),
        (3, "pieces", 3, "Pieces"),
    ],
)
def test_conversions(value, unit, equal, other):
    assert conversion(unit, other)(value) == equal
    assert conversion(other, unit)(conversion(unit, other)(value), digits=10) == value


@pytest.mark.parametrize(
    "pair", ["mg/dl mmol/l", "barg bar", "kVA kW", "deg %", "Nm3/h m3/h", "mw kW", "ML l", "pcs m"]
)
def test_what_is_unlike_ambiguous_or_unknown_is_not_converted(pair):
    assert conversion(*pair.split()) is None


UNITS = {"a": ("degF", "degC"), "b": ("degF", "degC"), "p": ("MW", "kW"), "v": ("m/s", "km/h")}


@pytest.mark.parametrize(
    "text",
    ["a - b", "(a + b) / 2", "p / v ^ 3 * 1.1", "a * p", "a - 5", "sqrt(abs(a - b))", "log(p) + v"],
)
def test_arithmetic_gives_the_same_in_other_units_and_finds_its_way_back(text):
    old = {x: np.array([3.0, 41.0, 77.5]) + i**2 for i, x in enumerate(UNITS)}
    new = {x: conversion(*UNITS[x])(y) for x, y in old.items()}
    own = parse_expression(f"[{text}]")
    other, how = on_other_columns(own, lambda x: (x, conversion(*UNITS[x])))
    expected = how(evaluate(own, lambda x: old[x.column]))
    assert evaluate(other, lambda x: new[x.column]) == pytest.approx(expected, rel=1e-9)
    back, undone = on_other_columns(other, lambda x: (x, conversion(*UNITS[x][::-1])))
    assert (back, how.then(undone)) == (own, pytest.approx((1, 0), abs=1e-8))


def test_a_conversion_within_arithmetic_goes_when_its_column_takes_that_unit():
    own = parse_expression(f"[(v * 3.6) ^ 3 * ((a - 32) * {5 / 9})]")
    found = on_other_columns(own, lambda x: (x, conversion(*UNITS[x])))
    assert found == (parse_expression("[v ^ 3 * a]"), (1, 0))
