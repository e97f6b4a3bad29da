"""PMML that other tools wrote, and small documents for what those do not show."""

import re
from math import exp
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fourfold
from fourfold import FourfoldError
from fourfold.grammar.formulas import Bounds, literals
from fourfold.miners.statistics.exact import log_binomial
from fourfold.ontology.exchange.fields import Field, read_field
from fourfold.ontology.exchange.markup import parse_xml
from fourfold.ontology.exchange.pmml import read_pmml, write_pmml
from tests.pmml_samples import guha, listed, standard, tables

COUNTS = (50, 10, 150, 790)
RULES = {
    "lispminer_barbora_LM4": 46,
    "lispminer_conditional_LM5": 7,
    "lispminer_negation": 14,
    "easyminer_2016": 77,
    "arules_shopping": 128,
}
THEIRS = {
    "confidence": ["Conf", "Confidence"],
    "double_implication": ["DConf", "Double Founded Implication"],
    "equivalence": ["EConf", "Founded Equivalence"],
    "support": ["Supp", "Support"],
    "completeness": ["Cmplt"],
    "above_average": ["AvgDf", "Average Difference"],
    "chi_square": ["Chi-Sq", "Chi-Square Significance Level"],
    "p_value": ["Fisher"],
}


@pytest.fixture
def exchange(shared):
    return shared / "reference/exchange"


def values_of(path):
    """Each rule's table and values, read without fourfold."""
    for rule in ElementTree.parse(path).iterfind(".//{*}AssociationRule"):
        counts = tuple(int(rule.find("{*}FourFtTable").get(x)) for x in "abcd")
        yield counts, {x.get("name"): float(x.text) for x in rule.iterfind("{*}IMValue")}


@pytest.mark.parametrize("name", RULES)
def test_every_file_keeps_its_rules_and_counts_in_every_format(name, exchange, tmp_path):
    source = exchange / f"{name}.pmml"
    first = listed(source, tmp_path)
    assert len(first) == len(tables(first)) == RULES[name]
    for file, to in (("x.pmml", "guha"), ("x.pmml", "pmml"), ("x.nq", None)):
        written = fourfold.convert(source, tmp_path / file, to=to)
        assert tables(listed(written, tmp_path)) == tables(first)


@pytest.mark.parametrize("name", list(RULES)[:3])
def test_measures_match_lisp_miner(name, exchange, tmp_path):
    source = exchange / f"{name}.pmml"
    ours = {tuple(x[y] for y in "abcd"): x for x in listed(source, tmp_path).iter_rows(named=True)}
    written = dict(values_of(fourfold.convert(source, tmp_path / "x.pmml")))
    for counts, theirs in values_of(source):
        for column, names in THEIRS.items():
            value = pytest.approx(next(theirs[x] for x in names if x in theirs), abs=1e-6)
            assert ours[counts][column] == value
            assert written[counts][names[0]] == value
        a, b, c, d = counts
        critical = {
            ("LBound", "Lower Critical Implication"): (a, a + b, 0.9),
            ("UBound", "Upper Critical Implication"): (b, a + b, 0.1),
            ("DLBound", "Double Lower Critical Implication"): (a, a + b + c, 0.9),
            ("DUBound", "Double Upper Critical Implication"): (b + c, a + b + c, 0.1),
            ("ELBound", "Lower Critical Equivalence"): (a + d, sum(counts), 0.9),
            ("EUBound", "Upper Critical Equivalence"): (b + c, sum(counts), 0.1),
        }
        for names, tail in critical.items():
            value = next(theirs[x] for x in names if x in theirs)
            assert exp(log_binomial(*tail)) == pytest.approx(value, abs=1e-6)


def test_counts_give_back_the_measures_of_arules(exchange, tmp_path):
    source, keys = exchange / "arules_shopping.pmml", ("support", "confidence", "lift")
    rules = ElementTree.parse(source).iterfind(".//{*}AssociationRule")
    theirs = sorted(tuple(round(float(x.get(key)), 9) for key in keys) for x in rules)
    ours = listed(source, tmp_path).select(keys).rows()
    assert sorted(tuple(round(x, 9) for x in row) for row in ours) == theirs


def test_bounds_negations_conditions_and_default_rules(exchange, tmp_path):
    found = set().union(*(tables(listed(exchange / f"{x}.pmml", tmp_path)) for x in RULES))
    assert found >= {
        (
            'Age(>= 31, < 41) ∧ District("Havlickuv Brod")',
            "Quality(bad)",
            "Amount(>= 100000, < 250000)",
            *(31, 0, 226, 2043),
        ),
        (
            "¬Age_in_years(21, 22, 23, 24, 25) ∧ DistrictR(Beroun) ∧ ¬Sex(M)",
            "Quality(bad)",
            None,
            *(18, 0, 709, 5454),
        ),
        ("y(1) ∨ ¬y(1)", "y(1)", None, 277, 345, 0, 0),
    }
    written = fourfold.convert(exchange / "easyminer_2016.pmml", tmp_path / "x.pmml")
    rules = ElementTree.parse(written).iter("AssociationRule")
    assert sum("antecedent" not in x.attrib for x in rules) == 1


def test_thresholds_become_the_quantifier(exchange):
    def quantifier(data):
        return str(read_pmml(parse_xml(data), "x").tasks[0].quantifier)

    assert [quantifier((exchange / f"{x}.pmml").read_bytes()) for x in RULES] == [
        "base >= 20 and confidence >= 0.7",
        "base >= 20 and confidence >= 0.9",
        "confidence >= 0.9",
        "confidence >= 0.5 and support >= 0.01",
        "confidence >= 0.8 and support >= 0.005",
    ]
    rules = [("A(1)", "B(1)", COUNTS)]
    assert quantifier(guha(rules, measure="AAD", threshold=2).encode()) == "above_average >= 2"
    assert quantifier(guha(rules, threshold=0.99).encode()) == "confidence >= 0"


def test_bins_join_only_where_they_are_neighbours(tmp_path):
    bins = {"a": (1, 10), "b": (11, 20), "c": (30, 40)}
    field = "".join(
        f'<DiscretizeBin binValue="{x}"><Interval closure="closedClosed" leftMargin="{low}" '
        f'rightMargin="{high}"/></DiscretizeBin>'
        for x, (low, high) in bins.items()
    )
    field = f'<DerivedField name="X"><Discretize>{field}</Discretize></DerivedField>'
    found = listed(guha([(x, "B(1)", COUNTS) for x in ("X(b,a)", "X(b,c)")], field), tmp_path)
    assert set(found["antecedent"]) == {"X(>= 1, <= 20)", "X(>= 11, <= 20) ∨ X(>= 30, <= 40)"}


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.integers(1, 5), st.booleans(), st.booleans()),
        min_size=1,
        max_size=5,
    )
)
def test_a_literal_is_true_of_the_whole_numbers_in_its_intervals(intervals):
    meanings = {f"c{i}": [Bounds(x, x + y, *ends)] for i, (x, y, *ends) in enumerate(intervals)}
    chosen = tuple(meanings)[::2]
    formula = read_field(Field("X", meanings), [chosen]).literal(chosen)
    for value in range(-1, 16):
        expected = any(value in meanings[x][0] for x in chosen)
        assert any(value in x.coefficient for x in literals(formula)) == expected


@pytest.mark.parametrize(
    ("items", "antecedent"),
    [
        (["sex=male", "age=[20,30)"], "age(>= 20, < 30) ∧ sex(male)"),
        (["colour=red", "colour=blue"], '"colour=blue"(true) ∧ "colour=red"(true)'),
        (["x&gt;=5", "ill=TRUE"], 'ill(true) ∧ "x>=5"(true)'),
        (["code=01", "n=1.0"], "code(01) ∧ n(1)"),
    ],
)
def test_items_become_literals(items, antecedent, tmp_path):
    document = standard(items, "beer", 'support="0.2" confidence="0.8" lift="2"')
    assert tables(listed(document, tmp_path)) == {(antecedent, "beer(true)", None, 20, 5, 20, 55)}


@pytest.mark.parametrize(
    ("more", "itemset", "rest"),
    [('leverage="0.1"', "", (20, 55)), ("", 'support="0.4"', (20, 55)), ("", "", (None, None))],
)
def test_counts_without_a_lift(more, itemset, rest, tmp_path):
    document = standard(["x"], "y", f'support="0.2" confidence="0.8" {more}', 100, itemset)
    expected = {("x(true)", "y(true)", None, 20, 5, *rest)}
    assert tables(listed(document, tmp_path)) == expected
    for to in ("guha", "pmml"):
        written = fourfold.convert(tmp_path / "in.pmml", tmp_path / "x.pmml", to=to)
        assert tables(listed(written, tmp_path)) == expected
    turtle = fourfold.convert(tmp_path / "in.pmml", tmp_path / "x.ttl").read_text("utf-8")
    assert ("ff:NotTested" in turtle) == (rest[0] is None)


def test_other_tools_can_read_standard_pmml_without_the_extensions(exchange):
    def read(data):
        return read_pmml(parse_xml(data), "x").tasks[0].rules

    data = (exchange / "arules_shopping.pmml").read_bytes()
    written = write_pmml(read_pmml(parse_xml(data), "x"), guha=False)
    assert read(re.sub(rb"<Extension [^>]*/>", b"", written)) == read(data)


def test_older_guha_pmml_with_nested_itemsets(tmp_path):
    def extensions(name, *values):
        return "".join(f'<Extension name="{name}" value="{x}"/>' for x in values)

    items = {
        "1": ("term", "long"),
        "2": ("town", "Brno"),
        "3": ("loan", "good", "fair"),
        "4": ("sex", "F"),
    }
    sets = {"5": ("Negation", "2\t"), "6": ("Disjunction", "1", "5")}
    counts = "".join(
        f'<Extension name="4ftFrequency" value="{n}" extender="{x}"/>'
        for x, n in zip("abcd", COUNTS, strict=True)
    )
    parts = [
        '<PMML version="3.0"><TransformationDictionary><DerivedField><Discretize field="term"><DiscretizeBin binValue="long">',
        '<Interval closure="closedClosed" leftMargin="24" rightMargin="60"/></DiscretizeBin></Discretize></DerivedField></TransformationDictionary>',
        '<AssociationModel numberOfTransactions="2000" minimumSupport="0.01" minimumConfidence="-1">',
        '<Extension name="QuantifierThreshold" value="AboveAverageDependence"><Threshold>0.5</Threshold></Extension>',
        *(
            f'<Item id="{i}" value="any">{extensions("attribute", x)}{extensions("value", *y)}</Item>'
            for i, (x, *y) in items.items()
        ),
        *(
            f'<Itemset id="{i}">{extensions("Connective", x)}'
            + "".join(f'<ItemRef itemRef="{z}"/>' for z in y)
            + "</Itemset>"
            for i, (x, *y) in sets.items()
        ),
        f'<AssociationRule support="0.05" confidence="-1" antecedent="6" consequent="3">{extensions("Condition", 4)}{counts}</AssociationRule>',
        "</AssociationModel></PMML>",
    ]
    document = "\n".join(parts)
    expected = ("term(>= 24, <= 60) ∨ ¬town(Brno)", "loan(fair, good)", "sex(F)", *COUNTS)
    assert tables(listed(document, tmp_path)) == {expected}
    (task,) = read_pmml(parse_xml(document.encode()), "x").tasks
    assert str(task.quantifier) == "support >= 0.01 and above_average >= 0.5"
    with pytest.raises(FourfoldError, match=r"line 11: .* refers to itself"):
        listed(document.replace('itemRef="1"', 'itemRef="6"'), tmp_path)


ONE = guha([("A(1) & C(1)", "B(1)", COUNTS)])
DOUBLING = "".join(
    f'<DBA id="x{i}"><BARef>x{i + 1}</BARef><BARef>x{i + 1}</BARef></DBA>' for i in range(40)
)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (ONE[:-20], "not well-formed XML"),
        ("a,b\n1,2\n", "not PMML"),
        ("", "the file is empty"),
        ("<html/>", "root is <html>"),
        ("<PMML><TreeModel functionName='classification'/></PMML>", "holds 'TreeModel'"),
        ("<PMML>" + "<x>" * 300, "nested more than 200"),
        ('<?xml version="1.0" encoding="nonsense"?><PMML/>', "not well-formed XML"),
        (ONE.replace('antecedent="n2"', 'antecedent="n9"'), "line 11: no BBA or DBA .* 'n9'"),
        (ONE.replace("<BARef>n0", "<BARef>n2"), "refers to itself"),
        (
            ONE.replace('<BBA id="n0">', f'{DOUBLING}<BBA id="x40">').replace(">n0<", ">x0<"),
            "more than 1,000 literals",
        ),
        (ONE.replace('a="50"', 'a="-1"'), "the count a is '-1'"),
        (ONE.replace('a="50"', 'a="51"'), "counts 1,001 rows, more than the 1,000"),
        (ONE.replace("Conjunction", "Conjuction"), "Did you mean 'Conjunction'"),
        (guha([("A(1)", "B(1)", COUNTS), ("A(1)", "B(1)", (9, 9, 9, 9))]), "listed twice"),
        (standard(["x"], "y", 'support="20" confidence="80"'), "share from 0 to 1"),
        (standard(["x"], "y", 'support="0.5" confidence="0.5" lift="9"'), "no four-fold table"),
    ],
    ids=lambda x: x[:25],
)
def test_bad_documents_are_refused_with_the_cause(document, message, tmp_path):
    with pytest.raises(FourfoldError, match=f"in.pmml: .*{message}"):
        listed(document, tmp_path)
    assert not (tmp_path / "listed.csv").exists()


@given(st.data())
def test_any_value_gives_a_result_or_our_own_error(data):
    document = data.draw(
        st.sampled_from([ONE, standard(["x=1"], "y", 'support="0.2" confidence="0.8" lift="2"')])
    )
    place = data.draw(st.sampled_from(list(re.finditer(r'(?<==")[^"]*|(?<=>)[^<\n]+', document))))
    value = data.draw(st.sampled_from(["", "0", "-1", "1e-320", "1e400", "nan", "x", "n2", "0.5"]))
    try:
        file = read_pmml(
            parse_xml((document[: place.start()] + value + document[place.end() :]).encode()), "x"
        )
    except FourfoldError:
        return
    for dialect in (False, True):
        again = read_pmml(parse_xml(write_pmml(file, dialect)), "x")
        assert again.tasks[0].rules == file.tasks[0].rules


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1250"])
def test_the_declared_encoding_is_used(encoding, tmp_path):
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n'
    text = declaration + guha([("Město(Žilina)", "B(1)", COUNTS)])
    (tmp_path / "x.xml").write_bytes(text.encode(encoding))
    assert listed(tmp_path / "x.xml", tmp_path)["antecedent"].to_list() == ["Město(Žilina)"]
