import io
import re
import subprocess
import sys

import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, parse
from rdflib import OWL, RDF, RDFS

import fourfold
from fourfold.kb.procedures.shared.merge_bins import merge_small
from fourfold.kb.sites.validate import known_classes, records_of
from fourfold.ontology.comparisons import GlobalReport
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import INDIVIDUALS
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.ontology.records import Answer
from fourfold.ontology.resources import properties, record_classes
from fourfold.ontology.shacl import violations
from fourfold.ontology.turtle import to_triples
from fourfold.ontology.vocabulary import ONTOLOGY, PREFIXES, definition
from tests.conftest import ROOT
from tests.simulated import graded

FF = rdflib.Namespace(PREFIXES["ff"])


@pytest.fixture(scope="module")
def turtle():
    knowledge = ['A ++ B by "x"', "Fr>=0.5(!A(1))", "A ~> B", "A(5) => B(5) / C(1) | C(2)"]
    return fourfold.rules(graded(rows=200), knowledge=knowledge).top(8).to_turtle().encode()


def changed(turtle, change):
    graph = rdflib.Graph().parse(data=turtle, format="turtle")
    finding = min(graph.subjects(FF.status, None))
    change(graph, finding)
    return graph.serialize(format="nt").encode()


def test_every_term_that_records_use_is_defined_and_explained():
    ontology = rdflib.Graph().parse(data=definition(ONTOLOGY), format="turtle")
    used = set(INDIVIDUALS.values())
    for kind in record_classes(GlobalReport, *known_classes()):
        used |= {*kind.rdf_types, *(x.predicate for x in properties(kind).values())}
    ours = {FF[x.removeprefix("ff:")] for x in used if x.startswith("ff:")}
    assert len(ours) > 100
    assert [
        x for x in ours if not (ontology.value(x, RDFS.comment) and ontology.value(x, RDFS.label))
    ] == []
    assert [x for x in ours if len(list(ontology.objects(x, RDFS.comment))) > 1] == []
    assert (None, OWL.imports, None) not in ontology


def test_records_survive_the_round_trip(turtle, heart_site):
    for text in (turtle, (heart_site / "cleveland/report.ttl").read_bytes()):
        triples = {quad.triple for quad in parse(text, RdfFormat.TURTLE)}
        assert set(to_triples(records_of(text))) == triples


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5))
def test_a_number_is_written_with_the_digits_that_read_back_as_itself(numbers):
    rows = [{"iri": f"urn:x:{i}", "lift": x} for i, x in enumerate(numbers)]
    answer = Answer(
        iri="urn:x", name="", label="", rank=1, findings=FindingTable.of(RuleFinding, rows)
    )
    lifts = [x.object for x in to_triples(answer) if x.predicate.value == str(FF.lift)]
    assert [float(x.value) for x in lifts] == numbers
    assert {x.datatype.value for x in lifts} == {str(rdflib.XSD.double)}


def count(graph, finding, cell, value):
    graph.set((finding, FF[cell], rdflib.Literal(value)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g, x: count(g, x, "d", -1), "not a whole number"),
        (lambda g, x: count(g, x, "d", 2.5), "not a whole number"),
        (lambda g, x: count(g, x, "d", 10**6), "more rows than its data set"),
        (lambda g, x: count(g, x, "c", g.value(x, FF.c).value + 1), "lift that does not fit"),
        (lambda g, x: count(g, x, "confidence", 0.123), r"not a / \(a \+ b\)"),
        (lambda g, x: [count(g, x, cell, 1) for cell in "ab"], "single out"),
        (lambda g, x: g.add((x, FF.a, rdflib.Literal(77777))), "two values"),
        (lambda g, x: g.remove((x, FF.b, None)), "lacks its four counts"),
        (lambda g, x: g.remove((x, FF.pattern, None)), "lacks its pattern"),
        (lambda g, x: g.remove((x, FF.explanation, None)), "lacks its status or explanation"),
        (
            lambda g, x: g.remove((g.value(x, FF.pattern), FF.succedent, None)),
            "lacks its succedent",
        ),
        (lambda g, x: g.remove((None, RDF.type, FF.Report)), "not exactly one report"),
        (lambda g, x: g.add((rdflib.BNode(), FF.rank, rdflib.Literal(1))), "blank node"),
    ],
)
def test_the_shapes_catch_a_fault(turtle, change, message):
    assert violations(changed(turtle, lambda graph, finding: None)) == []
    assert re.search(message, "\n".join(violations(changed(turtle, change))))


def consistent(*turtles):
    import owlready2

    graph = rdflib.Graph()
    for text in (definition(ONTOLOGY), *turtles):
        graph.parse(data=text, format="turtle")
    world = owlready2.World()
    world.get_ontology("https://w3id.org/fourfold").load(
        fileobj=io.BytesIO(graph.serialize(format="nt").encode()), format="ntriples"
    )
    try:
        owlready2.sync_reasoner_hermit(world, debug=0)
    except owlready2.OwlReadyInconsistentOntologyError:
        return False
    return not list(world.inconsistent_classes())


def test_hermit_finds_the_ontology_and_reports_in_different_units_consistent(java):
    found = fourfold.rules(
        ROOT / "examples/heart/heart.csv", target="exang", knowledge=["age +- thalch"]
    )
    turtle = found.top(10).to_turtle().encode()
    in_units = (
        fourfold.check(graded(x, 50), "A ++ B", attributes={"A": {"unit": unit}}).to_turtle()
        for x, unit in enumerate(["mg/dl", "mmol/l"])
    )
    assert consistent(turtle, *in_units)
    assert not consistent(changed(turtle, lambda g, x: g.add((x, FF.status, FF.Atomic))))


def test_a_pattern_has_one_iri_wherever_it_is_found():
    def rules(frame):
        graph = fourfold.rules(frame, quantifier="confidence >= 0.8 and base >= 20").to_rdflib()
        return {
            str(graph.value(x, FF.text)): x for x in graph.subjects(RDF.type, FF.Rule)
        }, graph.value(None, RDF.type, FF.Report)

    (one, first), (other, second) = (
        rules(graded(1, 300)),
        rules(graded(2, 300).select("Noise", "C", "B", "A")),
    )
    shared = one.keys() & other.keys()
    assert len(shared) > 100
    assert all(one[text] == other[text] for text in shared)
    assert first != second


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "counts", [[1, 50, 2, 0, 30, 1], [4, 4, 4, 100], [100, 1], [3, 3, 3], [7, 8]]
)
def test_no_group_in_a_profile_has_under_five_rows(counts, ordered):
    groups = merge_small(counts, 5, ordered)
    assert sorted(i for group in groups for i in group) == [i for i, x in enumerate(counts) if x]
    assert min(sum(counts[i] for i in group) for group in groups) >= 5


def test_reading_records_does_not_import_the_validator():
    code = "import sys, fourfold.kb.sites.validate as x; x.known_classes(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fourfold.ontology.kinds.rules" in modules
    assert not {"pyshacl", "rdflib"} & set(modules)
