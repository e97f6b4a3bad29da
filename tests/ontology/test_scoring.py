"""Standard PMML in the hands of two scoring engines, pypmml and JPMML."""

import re
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fourfold
from fourfold.grammar.parser import parse_item
from fourfold.ontology.exchange.fields import Field
from fourfold.ontology.exchange.markup import parse_xml
from fourfold.ontology.exchange.pmml import read_pmml, write_pmml
from fourfold.ontology.exchange.rule_files import Listed, RuleFile, Task
from tests.conftest import ROOT

HEART = ROOT / "examples/heart/heart.csv"
ROWS = pd.DataFrame(
    [
        ("2024-03-01", 310.1, 301.5, "North", 1, None),
        ("2024-03-01 00:00:01", 310.2, 301.5, " north", 2, "x"),
        ("2024-02-29T23:00:00", 9.0, 0.0, "a=b & <c>", 3, "x"),
        (None, None, 3.0, "n/a", None, "x"),
        ("2025-01-01 12:00", 6.0, 3.0, "South", 3, "?"),
    ],
    columns=["time", "out", "in", "line", "confidence", "probe"],
)
TRUE_OF = {
    "time(> 2024-03-01)": [1, 4],
    "time(>= 2024-03-01, < 2025-01-01 12:00)": [0, 1],
    "[out - in](> 8.6)": [1, 2],
    "[out / in](<= 2)": [0, 1, 4],
    "¬[out / in](<= 1.5)": [4],
    "line(North)": [0, 1],
    '¬line(North, "a=b & <c>")': [4],
    "confidence(1, 3) ∧ out(<= 9)": [2, 4],
    "¬(confidence(1, 2) ∨ in(> 0))": [2],
    "out(> 100) ∨ in(> 2)": [0, 1, 3, 4],
    "probe(missing)": [0, 4],
    "out(missing)": [3],
}


@pytest.fixture(scope="module")
def engines(java):
    """By name, a function from a document and rows to the engine's output for them."""
    import jpmml_evaluator
    import pypmml
    from jpmml_evaluator.py4j import Py4JBackend

    backend = Py4JBackend()

    def jpmml(document, rows):
        evaluator = jpmml_evaluator.make_evaluator(document, backend).verify()
        return evaluator.evaluateAll(rows, parallelism=1)

    yield {
        "pypmml": lambda x, rows: pypmml.Model.fromString(x.decode()).predict(rows),
        "JPMML": jpmml,
    }
    Py4JBackend.destroyGateway()
    pypmml.Model.close()


@pytest.fixture(params=["pypmml", "JPMML"])
def score(engines, request):
    def run(document, rows):
        found = engines[request.param](document, rows)
        assert not list(found.get("errors", pd.Series()).dropna())
        return found

    return run


def file_of(*rules):
    listed = [Listed(parse_item(text).formula, cells) for text, cells in rules]
    return RuleFile.of(
        "x", "x", 100, [Field("y", {"a": [], "b": []})], [Task("rules", "", listed, None)]
    )


def test_each_kind_of_literal_is_true_of_the_right_rows(score):
    for text, rows in TRUE_OF.items():
        document = write_pmml(file_of((f"{text} => y(a)", (8, 2, 10, 80))), guha=False)
        predicted = score(document, ROWS)["prediction"]
        assert [i for i, x in enumerate(predicted) if x == "a"] == rows, text


@pytest.mark.parametrize("guha", [True, False])
def test_each_kind_of_literal_comes_back(guha):
    file = file_of(*((f"{text} => y(a)", (8, 2, 10, 80)) for text in TRUE_OF))
    assert read_pmml(parse_xml(write_pmml(file, guha)), "x").tasks[0].rules == file.tasks[0].rules


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    study = {
        "table": HEART,
        "attributes": {"num": {"cuts": [0]}, "chol": {"missing": [0]}},
        "questions": {
            "disease": {"target": "num", "columns": ["cp", "exang", "chol", "age", "sex"]}
        },
    }
    return fourfold.run(study, tmp_path_factory.mktemp("explained") / "site").parent


def test_a_list_of_causes_predicts_as_fourfold_does(score, explained, tmp_path):
    ours = fourfold.predict(explained, HEART).to_polars()
    assert 0 < ours["prediction"].null_count() < len(ours)
    written = fourfold.convert(explained, tmp_path / "x.pmml", to="pmml")
    theirs = score(written.read_bytes(), pd.read_csv(HEART))
    assert theirs["prediction"].to_list() == ours["prediction"].fill_null("no rule").to_list()
    levels = ours.select(pl.when(pl.col("rule").is_not_null()).then("level").otherwise(0))
    assert theirs["confidence"].to_list() == pytest.approx(levels.to_series().to_list())


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    """Rows, the PMML of their rules, and for each row the confidence of the best that it meets."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("scoring")
    time = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 4, 9, 18), "6h", eager=True)
    heat, line = random.integers(50, 90, 400), random.choice(["A", "B", "C"], 400)
    risk = 0.1 + 0.4 * (heat > 70) + 0.2 * (line == "B") + 0.3 * (np.arange(400) > 250)
    table = pl.DataFrame(
        {
            "time": time,
            "heat": np.where(heat % 9, heat, -1),
            "line": line,
            "ok": random.random(400) > risk,
        }
    )
    question = {
        "quantifier": "confidence >= 0.7 and base >= 20",
        "target": "ok",
        "columns": ["time", "heat", "line"],
    }
    rules = fourfold.rules(table, question, attributes={"heat": {"missing": [-1]}})
    (folder / "x.ttl").write_text(rules.to_turtle("open"), encoding="utf-8")
    best = np.zeros(400)
    for i, x in enumerate(rules):
        met = rules.rows(i, "ab")
        best[met] = np.maximum(best[met], x["a"] / (x["a"] + x["b"]))
    document = fourfold.convert(folder / "x.ttl", folder / "x.pmml", to="pmml").read_bytes()
    assert b"time(&gt; 2024-" in document
    return pd.DataFrame(table.cast({"time": pl.String}).to_dict(as_series=False)), document, best


def test_the_most_confident_rule_that_a_row_meets_predicts(score, mined):
    rows, document, best = mined
    assert score(document, rows)["confidence"].to_list() == pytest.approx(best.tolist())


def test_jpmml_scores_the_association_model_alike(engines, mined):
    rows, document, best = mined
    alone = re.sub(rb"(?s)<RuleSetModel.*</RuleSetModel>", b"", document)
    assert engines["JPMML"](alone, rows)["confidence"].fillna(0).to_list() == pytest.approx(
        best.tolist()
    )


def test_the_document_fits_the_schema_of_pmml(engines, explained, tmp_path):
    from jpmml_evaluator.py4j import Py4JBackend

    java, every_literal = Py4JBackend.gateway.jvm, tmp_path / "all.pmml"
    every_literal.write_bytes(
        write_pmml(file_of(*((f"{x} => y(a)", (8, 2, 10, 80)) for x in TRUE_OF)), guha=False)
    )
    validator = java.org.jpmml.model.JAXBUtil.getSchema().newValidator()

    def validate(path):
        validator.validate(
            java.javax.xml.transform.stream.StreamSource(java.java.io.File(str(path)))
        )

    validate(every_literal)
    validate(fourfold.convert(explained, tmp_path / "x.pmml", to="pmml"))
    every_literal.write_bytes(every_literal.read_bytes().replace(b" criterion=", b" other="))
    with pytest.raises(Exception, match="SAXParseException"):
        validate(every_literal)


def test_a_question_can_be_chosen(explained, tmp_path, command):
    convert = ["convert", explained, tmp_path / "x.pmml", "--to", "pmml"]
    assert "An engine scores 'causes of num'. For 'disease'" in command(*convert).stderr
    assert "engine" not in command(*convert, "--question", "disease").stderr
    assert re.findall('modelName="(.*?)"', convert[2].read_text("utf-8")) == [
        "disease",
        "disease (associations)",
    ]
    assert "Did you mean 'disease'" in command(*convert, "--question", "desease").stderr
