"""``fourfold convert``: reports, round trips, and the care that it takes of files."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest
import rdflib

import fourfold
from fourfold import FourfoldError
from tests.pmml_samples import guha, listed, tables

ONE = guha([("A(1)", "B(1)", (50, 10, 150, 790))])
FINDINGS = """SELECT ?name ?pattern ?outcome ?a ?b ?c ?d WHERE {
    ?question a ff:RuleQuestion ; ff:name ?name ; ff:finding ?finding .
    ?finding ff:pattern ?pattern ; ff:outcome ?outcome .
    OPTIONAL { ?finding ff:a ?a ; ff:b ?b ; ff:c ?c ; ff:d ?d } }"""


def findings(source):
    return set(fourfold.query(FINDINGS, source).to_polars().rows())


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.pmml").write_text(ONE)
    return tmp_path / "in.pmml"


@pytest.fixture
def server():
    """The address of a server on loopback, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as host:
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}", asked
        host.shutdown()


@pytest.mark.parametrize("to", ["guha", "pmml"])
def test_a_report_comes_back_from_pmml_with_its_rules_and_counts(to, heart_site, tmp_path):
    report = heart_site / "switzerland/report.ttl"
    pmml = fourfold.convert(report, tmp_path / "x.pmml", to=to)
    before = findings(report)
    assert len({x[2] for x in before}) >= 3
    assert findings(fourfold.convert(pmml, tmp_path / "x.ttl")) == before


@pytest.mark.parametrize("suffix", ["nq", "jsonld", "trig", "nt"])
def test_rdflib_reads_the_same_triples_in_every_syntax(suffix, source, tmp_path):
    turtle = fourfold.convert(source, tmp_path / "x.ttl")
    written, read = fourfold.convert(turtle, tmp_path / f"x.{suffix}"), rdflib.Dataset()
    read.parse(written)
    assert {x[:3] for x in read.quads()} == set(rdflib.Graph().parse(turtle))
    back = fourfold.convert(written, tmp_path / "back.ttl")
    assert set(rdflib.Graph().parse(back)) == set(rdflib.Graph().parse(turtle))


def test_a_site_becomes_a_named_graph_for_each_report(heart_site, tmp_path):
    lines = fourfold.convert(heart_site, tmp_path / "x.nq").read_text("utf-8").splitlines()[:-1]
    names = {x.split()[-2] for x in lines}
    assert len(names) == 4
    assert "<https://example.org/heart/Hungary>" in names
    with pytest.raises(FourfoldError, match="Name one's folder"):
        fourfold.convert(tmp_path / "x.nq", tmp_path / "x.pmml")


def test_csv_keeps_a_reports_statuses_and_the_columns_of_rules(tmp_path):
    table = pl.DataFrame({"x": ["a"] * 30 + ["b"] * 30, "y": ["u"] * 28 + ["v"] * 32})
    mined = fourfold.rules(table, knowledge=["x(a) ->+ y(u)"])
    (tmp_path / "x.ttl").write_text(mined.to_turtle(), encoding="utf-8")
    found, columns = listed(tmp_path / "x.ttl", tmp_path), mined.to_polars().columns
    assert found.columns[: len(columns)] == columns
    assert len(found)
    assert found.select(columns[:11]).rows() == mined.to_polars().select(columns[:11]).rows()


def test_a_rule_on_a_few_rows_loses_its_counts_in_reports_only(source, tmp_path):
    source.write_text(
        guha([("A(1)", "B(1)", (3, 0, 197, 800)), ("A(2)", "B(1)", (9, 1, 191, 799))])
    )
    pmml = fourfold.convert(source, tmp_path / "x.pmml")
    assert ("A(1)", "B(1)", None, 3, 0, 197, 800) in tables(listed(pmml, tmp_path))
    fourfold.convert(source, tmp_path / "site")
    for report in (fourfold.convert(source, tmp_path / "x.ttl"), tmp_path / "site"):
        outcomes = {(x[2].partition("#")[2], x[3]) for x in findings(report)}
        assert outcomes == {("TooFewRows", None), ("Holds", 9)}
    assert pl.read_csv(tmp_path / "site/in/rules.csv")["a"].to_list() == [9]


def test_a_site_shows_conflicts_and_keeps_text_as_text(source, tmp_path):
    rules = [
        ("A(1)", "B(5)", (160, 40, 240, 560)),
        ("X(<![CDATA[<script>]]>)", "B(5)", (90, 10, 310, 590)),
    ]
    source.write_text(guha(rules))
    options = {"name": "../plant", "publisher": "https://example.org/x/"}
    fourfold.convert(source, tmp_path / "site", knowledge=['A ++ B by "Ops"'], **options)
    page = (tmp_path / "site/plant/index.html").read_text("utf-8")
    assert "It goes against A ↑↑ B (Ops)." in page
    assert "X is &lt;script&gt;" in page
    asked = fourfold.query("SELECT ?x { ?x a ff:Report }", tmp_path / "site")
    assert asked.to_polars().rows() == [("https://example.org/x/plant-917da582",)]


def test_a_file_without_rules_gives_an_empty_result(source, tmp_path):
    source.write_text(guha([]))
    assert listed(source, tmp_path).is_empty()
    assert findings(fourfold.convert(source, tmp_path / "site").parent) == set()


def test_the_same_input_gives_the_same_bytes(source, tmp_path, command, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    done = command("convert", source, tmp_path / "one.nq")
    assert (done.returncode, done.stderr) == (0, "1 rule converted.\n")
    other = fourfold.convert(source, tmp_path / "other.nq")
    assert other.read_bytes() == (tmp_path / "one.nq").read_bytes()


@pytest.mark.parametrize("name", ["x.pmml", "x.csv", "x.ttl", "x.jsonld"])
def test_only_our_own_files_are_replaced_without_force(name, source, tmp_path):
    out = tmp_path / name
    out.write_text("mine")
    with pytest.raises(FourfoldError, match="--force"):
        fourfold.convert(source, out)
    assert out.read_text() == "mine"
    first = fourfold.convert(source, out, force=True).read_bytes()
    source.write_text(ONE.replace("<CatRef>1", "<CatRef>2"))
    assert fourfold.convert(source, out).read_bytes() != first
    assert {x.name for x in tmp_path.iterdir()} == {"in.pmml", name}


@pytest.mark.parametrize("suffix", ["pmml", "csv", "ttl", "nt", "nq", "trig", "jsonld"])
def test_an_edited_file_is_kept(suffix, source, tmp_path):
    out = fourfold.convert(source, tmp_path / f"x.{suffix}")
    ours = out.read_bytes()
    for edited in (ours.replace(b"790", b"791"), ours + b"checked\n", ours[:-9]):
        out.write_bytes(edited)
        with pytest.raises(FourfoldError, match="edited since"):
            fourfold.convert(source, out)
        assert out.read_bytes() == edited


def test_without_its_cache_only_the_same_csv_is_replaced(source, tmp_path, monkeypatch):
    out = fourfold.convert(source, tmp_path / "x.csv")
    for i in range(2):
        monkeypatch.setenv("FOURFOLD_CACHE", str(tmp_path / f"cache{i}"))
        with pytest.raises(FourfoldError, match="--force"):
            fourfold.convert(source, out, name="other")
        fourfold.convert(source, out)


def test_the_input_is_kept(source):
    with pytest.raises(FourfoldError, match="is the input"):
        fourfold.convert(source, source, force=True)


def test_a_full_disk_leaves_the_earlier_file(source, tmp_path, monkeypatch):
    before = fourfold.convert(source, tmp_path / "x.csv").read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(FourfoldError, match="No space left"):
        fourfold.convert(source, tmp_path / "x.csv", name="other")
    assert (tmp_path / "x.csv").read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 2


def test_entities_and_remote_references_are_never_followed(server, source, tmp_path):
    (url, asked), out = server, tmp_path / "x.csv"
    (secret := tmp_path / "secret.txt").write_text("2")
    for declaration in (
        f'<!DOCTYPE PMML [<!ENTITY x SYSTEM "{secret.as_uri()}">]>',
        f'<!DOCTYPE PMML [<!ENTITY % y SYSTEM "{url}/y"> %y;]>',
        f'<!DOCTYPE PMML SYSTEM "{url}/pmml.dtd">',
        '<!DOCTYPE PMML [<!ENTITY y "yy"><!ENTITY x "&y;&y;">]>',
    ):
        source.write_text(declaration + ONE.replace("<CatRef>1", "<CatRef>&x;"))
        with pytest.raises(FourfoldError, match="expands no entities"):
            fourfold.convert(source, out)
    for context in (f"{url}/context", {"@import": f"{url}/context"}, secret.as_uri()):
        (tmp_path / "x.jsonld").write_text(json.dumps({"@context": context, "@id": url}))
        with pytest.raises(FourfoldError, match="fourfold fetches none"):
            fourfold.convert(tmp_path / "x.jsonld", out)
    hints = f'<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="{url}/x"/></PMML>'
    source.write_text(f'<?xml-stylesheet href="{url}/s"?>' + ONE.replace("</PMML>", hints))
    assert len(listed(source, tmp_path)) == 1
    assert asked == []


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("x.docx", {}, "name the kind with --to"),
        ("x.pmml", {"to": "guah"}, "Did you mean 'guha'"),
        ("x.txt", {}, "only BKEF"),
        ("x.pmml", {"knowledge": ["A ++ B"]}, "only CSV, RDF and a site"),
        ("x.ttl", {"publisher": "my plant"}, "an IRI of yours"),
    ],
)
def test_wrong_options_say_what_to_try(out, options, message, source, tmp_path):
    with pytest.raises(FourfoldError, match=message):
        fourfold.convert(source, tmp_path / out, **options)


def test_an_invalid_report_is_refused(source, tmp_path):
    turtle = fourfold.convert(source, tmp_path / "x.ttl")
    turtle.write_bytes(turtle.read_bytes().replace(b"ff:a 50", b"ff:a 51"))
    with pytest.raises(FourfoldError, match=r"x.ttl: .* is not valid"):
        fourfold.convert(turtle, tmp_path / "x.pmml")
