"""BKEF to a knowledge file and back."""

from xml.etree import ElementTree

import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.api.inputs import read_knowledge
from fourfold.grammar.formulas import Dismissal, Influence, Relatedness
from fourfold.grammar.parser import parse_item

EXACT = {
    'a ↑↑ b by "Ops" note "<since> 2020 & on"': "Positive-growth",
    "a ↑↓ c": "Negative-growth",
    'a →+ d("x y", z)': "Positive-bool-growth",
    "b →− c(> 1, <= 2.5)": "Negative-bool-growth",
    "b(>= 3) →+ d(z)": "Double-bool-growth",
    "b(< 3) →− e(z)": "Negative-bool-growth",
    "related c, d": "Some-influence",
    "unrelated a, e": "None",
    "dismiss c, e": "Uninteresting",
    "a(> 5) ∧ ¬(d(x) ∨ e(y)) ⇒ b(<= 0) / c(>= 1, < 2) where confidence >= 0.9 and base >= 20": None,
}
IN_PART = {
    "a ↑↑ f with medium": "Positive-growth",
    "a ↑↑ b / d(z)": "Not-set",
    "a →+ d(x) ∧ e(y)": "Not-set",
    "Fr≥0.9(d(z))": "Not-set",
    "related a, b, c": "Not-set",
    "dismiss g": "Not-set",
    "dismiss a(1) ⇒ b(2)": "Not-set",
    "histogram a / d(z) where steps_up >= 2": "Not-set",
    "a ~ b / d(z) where kendall >= 0.5": "Not-set",
    "change a(1) to a(2) ⇒ d(z)": "Not-set",
    "hot ⇝ trip within 2h": "Not-set",
    't(> 2024-03-01) ⇒ d(z) note "two  spaces"': None,
    "a(1) ⇒ b(2) where lower_critical(0.9) <= 0.05": None,
}


@pytest.fixture
def sample(shared):
    return shared / "reference/exchange/bkef10_adamek.xml"


def content(path):
    """Every element with its namespace, attributes and text, read without fourfold."""
    return [
        (x.tag, x.attrib, (x.text or "").strip(), len(x)) for x in ElementTree.parse(path).iter()
    ]


def test_the_sample_becomes_a_knowledge_file(sample, tmp_path):
    written = fourfold.convert(sample, tmp_path / "knowledge.txt")
    items = [x.formula for x in read_knowledge(written).items]
    trends = [x.sign for x in items if isinstance(x, Influence) and isinstance(x.effect, str)]
    assert (trends.count(1), trends.count(-1)) == (16, 3)
    assert Influence("Obvod pasu", "HDL cholesterolu", -1) in items
    assert Relatedness(("hmotnost", "Glykemie"), related=False) in items
    assert Dismissal(("Výška", "Diabetes mellitus - cukrovka")) in items
    text = written.read_text("utf-8")
    assert "Vzdělání →− Kouření(kuřák)\n" in text
    assert (len(items), text.count("(Unknown): it claims nothing")) == (47, 29)


def test_the_sample_goes_in_and_out_with_nothing_lost(sample, tmp_path):
    text = fourfold.convert(sample, tmp_path / "x.txt")
    assert content(fourfold.convert(text, tmp_path / "back.xml")) == content(sample)
    assert content(fourfold.convert(sample, tmp_path / "copy.xml")) == content(sample)


def test_edits_reach_the_document_and_the_rest_stays(sample, tmp_path):
    text = fourfold.convert(sample, tmp_path / "x.txt")
    edited = (
        text.read_text("utf-8").replace("Glykemie ↑↑ Triacylglyceroly\n", "") + "Věk ++ hmotnost\n"
    )
    text.write_text(edited, encoding="utf-8", newline="\r\n")
    back = fourfold.convert(text, tmp_path / "back.xml")
    assert (
        read_knowledge(fourfold.convert(back, tmp_path / "y.txt")).places.keys()
        == read_knowledge(text).places.keys()
    )
    before, after = (ElementTree.parse(x) for x in (sample, back))
    assert len(after.findall(".//IntervalBin")) == len(before.findall(".//IntervalBin"))
    assert len({x.get("id") for x in after.iter("Influence")}) == 76
    assert after.find("MetaAttributes/MetaAttribute[@name='Věk']") is not None


@pytest.mark.parametrize("items", [EXACT, IN_PART])
def test_every_item_comes_back_and_other_tools_get_the_nearest_type(items, tmp_path, caplog):
    (tmp_path / "x.txt").write_text("\n".join(items), encoding="utf-8")
    written = fourfold.convert(tmp_path / "x.txt", tmp_path / "x.xml")
    assert [x.get("type") for x in ElementTree.parse(written).iter("Influence")] == [
        *filter(None, items.values())
    ]
    assert written.read_text("utf-8").count("fourfold: ") == len(items) * (items is IN_PART)
    assert ("cannot say all of 13 items" in caplog.text) == (items is IN_PART)
    assert [*read_knowledge(fourfold.convert(written, tmp_path / "y.txt")).places] == [
        *map(parse_item, items)
    ]


def test_restrictions_rejections_and_measures(tmp_path):
    def influence(kind, first="", second="", more=""):
        return (
            f'<Influence type="{kind}">{more}<MetaAttribute role="B" name="y">{second}'
            f'</MetaAttribute><MetaAttribute role="A" name="x">{first}</MetaAttribute></Influence>'
        )

    def rule(**values):
        measures = "".join(
            f'<IMValue name="{x.replace("_", " ")}">{y}</IMValue>' for x, y in values.items()
        )
        return f'<AssociationRule antecedent="x" consequent="y">{measures}</AssociationRule>'

    interval = '<Interval><LeftBound type="open" value="1"/><RightBound type="closed" value="2"/></Interval>'
    parts = [
        influence("Double-bool-growth", interval, "<Value>a b</Value>"),
        influence("Negative-growth", interval),
        influence("Functional"),
        influence("Positive-growth", more="<KnowledgeValidity>Rejected</KnowledgeValidity>"),
        influence("Positive-bool-growth"),
        influence("None", interval),
        *(f'<BBA id="{x}"><FieldRef>{x}</FieldRef><CatRef>1</CatRef></BBA>' for x in "xy"),
        rule(Confidence=0.9, Support=20),
        rule(Support=0.55, Average_Difference=0.1414),
        rule(Average_Difference=-0.5, Kulczynski=0.8),
    ]
    (tmp_path / "x.xml").write_text(f"<BKEF>{''.join(parts)}</BKEF>")
    text = fourfold.convert(tmp_path / "x.xml", tmp_path / "x.txt")
    assert text.read_text("utf-8").splitlines()[3:13] == [
        'x(> 1, <= 2) →+ y("a b")',
        "x ↑↓ y / x(> 1, <= 2)",
        "related x, y",
        "x(1) ⇒ y(1) where confidence >= 0.9 and base >= 20",
        "x(1) ⇒ y(1) where support >= 0.55 and above_average >= 0.1414",
        "x(1) ⇒ y(1) where below_average >= 0.5  # No term says: Kulczynski 0.8.",
        "",
        "# y and x (Positive-growth): the experts rejected it.",
        "# y and x (Positive-bool-growth): it names no value of y.",
        "# y and x (None): no item says this of only some values.",
    ]
    assert content(fourfold.convert(text, tmp_path / "back.xml")) == content(tmp_path / "x.xml")


@pytest.mark.parametrize(
    ("text", "out", "message"),
    [
        ("a ++ b", "x.csv", r"a name in \.xml"),
        ("# nothing yet", "x.xml", "has no items"),
        ("a ++ b\na +", "x.xml", "line 2"),
        ("a ++ b\n#| <BKEF>", "x.xml", r"start with '#\|': this is not well-formed"),
    ],
)
def test_mistakes_are_named(text, out, message, tmp_path):
    (tmp_path / "in.txt").write_text(text)
    with pytest.raises(FourfoldError, match=f"in.txt.*{message}"):
        fourfold.convert(tmp_path / "in.txt", tmp_path / out)
