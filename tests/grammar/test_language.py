import re
import unicodedata
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fourfold.grammar import formulas as f
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_item, parse_quantifier, parse_statement
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Kind, Quantifier, QuantifierTerm

SPELLINGS = [
    ("A ↑↑ B", "A ++ B"),
    ("A ↑↓ B", "A +- B"),
    ("A →+ x(1) ∧ ¬y(2)", "A ->+ x(1) & !y(2)"),
    ("x(1) ∨ y(> 50, <= 60) →− z(high)", "x(1) | y(> 50, <= 60) ->- z(high)"),
    ("Fr≥0.9(x(1))", "Fr>=0.9(x(1))"),
    ("Fr≤0.1(x(1)) band 0.05 to 0.15", "Fr<=0.1(x(1)) band 0.05 to 0.15"),
    ('X ⇝ Y within 2h by "a paper"', 'X ~> Y within 2h by "a paper"'),
    (
        "P ≈ [v ^ 3 * 1.1] kW within 15% / v(> 5 m/s, <= 10 m/s)",
        "P ~= [v ^ 3 * 1.1] kW within 15% / v(> 5 m/s, <= 10 m/s)",
    ),
    (
        '[a - b] ≈ -2 within 0.5 °C where share >= 0.99 by "x"',
        '[a - b] ~= -2 within 0.5 °C where share >= 0.99 by "x"',
    ),
    ("A ↑↑ B with medium where base >= 5", "A ++ B with medium where base >= 5"),
    (
        'cp(asymptomatic, "typical angina") ⇒ y(1) / z(2) where confidence >= 0.9 and base >= 50',
        'cp(asymptomatic, "typical angina") => y(1) / z(2) where confidence >= 0.9 and base >= 50',
    ),
]


SIGNS = ["∧", "∨", "¬", "⇒", "⇝", "↑↑", "↑↓", "→+", "→−", "≥", "≤", "≈"]
PLAIN = ["&", "|", "!", "=>", "~>", "++", "+-", "->+", "->-", ">=", "<=", "~="]
QUOTED_OR_SIGN = re.compile(r'"(?:\\.|[^"\\])*"|' + "|".join(map(re.escape, SIGNS)))


def show_plain(formula):
    """The formula spelt for a plain keyboard."""
    plain = dict(zip(SIGNS, PLAIN, strict=True))
    return QUOTED_OR_SIGN.sub(lambda found: plain.get(found[0], found[0]), show(formula))


@pytest.mark.parametrize(("signs", "plain"), SPELLINGS)
def test_both_spellings_are_one_formula(signs, plain):
    item = parse_item(plain + "  # a comment")
    assert item == parse_item(signs)
    assert (show(item), show_plain(item)) == (signs, plain)


def test_and_binds_tighter_than_or():
    x, y, z = (f.Literal(name, ("1",)) for name in "xyz")
    rule = parse_item("!x(1) | y(1) & z(1) => (x(1) | y(1)) & z(1)").formula
    assert rule == f.Rule(f.Or((f.Not(x), f.And((y, z)))), f.And((f.Or((x, y)), z)))


def test_thresholds_are_exact_fractions():
    terms = parse_quantifier("confidence >= 95% and support ≥ 0.28").terms
    assert [term.threshold for term in terms] == [Fraction(19, 20), Fraction(7, 25)]


texts = st.text(max_size=8).map(lambda x: unicodedata.normalize("NFC", x)) | st.sampled_from(
    [
        "on",
        "retract",
        "include",
        "<script>",
        "=1+1",
        'a"b',
        "x'); --",
        "Žilina / Košice",
        "by",
        "where",
        "Fr",
        "∧",
        "#",
        "\\",
    ]
)
numbers = st.floats(-1e20, 1e20)
units = st.sampled_from(["", "°C", "m/s", "deg C", "within", "1/min", "%"])
shares = st.integers(1, 999).map(lambda x: Fraction(x, 1000))
bounds = st.one_of(
    st.builds(f.Bounds, lower=numbers, lower_closed=st.booleans(), unit=units),
    st.builds(f.Bounds, upper=numbers, upper_closed=st.booleans()),
    st.lists(numbers, min_size=2, max_size=2, unique=True).map(lambda x: f.Bounds(*sorted(x))),
)
booleans = st.recursive(
    st.builds(f.Literal, texts, bounds | st.lists(texts, min_size=1, max_size=3).map(tuple)),
    lambda inner: (
        st.builds(f.Not, inner)
        | st.builds(f.join, st.sampled_from([f.And, f.Or]), st.lists(inner, min_size=2, max_size=3))
    ),
    max_leaves=5,
)
terms = st.builds(
    lambda kind, x, p: QuantifierTerm(
        kind, Fraction(7) if kind is Kind.BASE else x, p if kind.is_critical else None
    ),
    st.sampled_from(Kind),
    shares,
    shares,
)
quantifiers = st.none() | st.lists(terms, min_size=1, max_size=3).map(
    lambda x: Quantifier(tuple(x))
)
signs = st.sampled_from([1, -1])
formulas = st.one_of(
    st.builds(f.Rule, booleans, booleans, st.none() | booleans, quantifiers),
    st.builds(f.Influence, texts, texts, signs, st.booleans(), quantifiers),
    st.builds(f.Influence, texts | booleans, booleans, signs, st.just(False), quantifiers),
    st.builds(
        f.Law,
        texts,
        texts | numbers.map(round).map(float),
        st.floats(0, 1e9),
        units,
        units,
        st.none() | booleans,
        shares,
    ),
    st.builds(f.Frequency, booleans, st.booleans(), shares),
    st.builds(
        f.LeadsTo, texts, texts, st.none() | st.integers(1, 10**9).map(lambda x: Fraction(x, 1000))
    ),
)


@given(st.builds(f.Item, formulas, *[st.none() | texts] * 2, st.none() | st.dates().map(str)))
def test_printed_text_parses_back(item):
    assert parse_statement(show(item)) == item
    assert parse_item(show(item)) == item
    assert parse_item(show_plain(item)) == item


@given(
    st.text()
    | st.lists(
        st.sampled_from(
            [*'()"\\,&|!/%#<>1.ex ', "=>", "++", "->+", "Fr>=", "by", "where", "base", ">="]
        )
    ).map("".join)
)
def test_any_text_gives_a_formula_or_our_own_error(text):
    try:
        item = parse_item(text)
    except FourfoldError:
        return
    assert parse_item(show(item)) == item


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age ++", "column 7: the formula ends where a name"),
        ("x(1) => y(2) where confidnce >= 0.9", "Did you mean 'confidence'?"),
        ("x(1) => y(2) where confidence >= 80", "Write 0.8 or 80%"),
        ("x(1) => y(2) where fisher >= 0.05", "fisher is compared with <="),
        ("x(1) => y(2) where lower_critical <= 0.05", "lower_critical(0.9)"),
        ("x(> 5, <= 2) => y(1)", "no number lies within"),
        ("fixed acidity ++ pH", '"quotes"'),
        ("X ~> Y within 2 weeks", "unit of time"),
        ("!" * 500 + "x(1) => y(1)", "nested more than 60"),
    ],
)
def test_errors_say_what_is_wrong(text, message):
    with pytest.raises(FourfoldError) as error:
        parse_item(text)
    assert message in str(error.value)


def test_an_error_points_at_its_place():
    with pytest.raises(FourfoldError) as error:
        parse_item("age ++ $ rate")
    *_, line, caret = str(error.value).splitlines()
    assert line[caret.index("^")] == "$"
