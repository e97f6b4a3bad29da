"""Small published sites, and web servers on loopback that behave as the test says."""

import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import files

from fourfold.grammar.judgements import Outcome
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import LiteralCedent, RulePattern
from fourfold.ontology.iris import digest
from fourfold.ontology.kinds.rules import RuleAnswer, RuleFinding
from fourfold.ontology.records import AttributeRecord, DataSet, Report
from fourfold.ontology.turtle import to_turtle
from fourfold.ontology.vocabulary import SHARED


@cache
def rule(number):
    """The rule x(number) ⇒ y(1)."""

    def literal(name, value):
        attribute = AttributeRecord(iri=f"{SHARED}attribute/{name}", name=name, label=name)
        text = f"{name}({value})"
        return LiteralCedent(
            iri=f"{SHARED}cedent/{digest(text)}",
            text=text,
            label=text,
            attribute=attribute,
            categories=(str(value),),
        )

    x, y, text = literal("x", number), literal("y", 1), f"x({number}) ⇒ y(1)"
    return RulePattern(
        iri=f"{SHARED}pattern/{digest(text)}",
        text=text,
        label=text,
        about=(x.attribute, y.attribute),
        antecedent=x,
        succedent=y,
    )


def report(iri="https://a.example/plant", day=1, rules=(1, 2), label="Plant"):
    """A simulated report in Turtle, issued on a day of January 2024."""
    data = DataSet(iri=f"{iri}/data", label=label, rows=100, noun="rows")
    counts = {"a": 30, "b": 10, "c": 20, "d": 40, "confidence": 0.75, "lift": 1.5}
    common = {"data_set": data, "outcome": Outcome.HOLDS, **counts}
    rows = ({"iri": f"{iri}/question/q/{x}", "pattern": rule(x), **common} for x in rules)
    answer = RuleAnswer(
        iri=f"{iri}/question/q",
        name="q",
        label="Q",
        rank=1,
        findings=FindingTable.of(RuleFinding, rows).published(),
        missing_values="delete",
        negative=False,
        **dict.fromkeys(
            ["found", "withheld", "known_rules", "redundant_rules", "rules_left", "groups"], 0
        ),
    )
    return to_turtle(
        Report(
            iri=iri,
            title="Plants",
            issued=datetime(2024, 1, day, tzinfo=UTC),
            format_version=1,
            generator="test",
            data_set=data,
            answers=(answer,),
        )
    )


COMPARISON = b"""@prefix ff: <https://w3id.org/fourfold#> .
<https://a.example/all> a ff:GlobalReport ;
    <http://purl.org/dc/terms/issued> "2024-02-01T00:00:00Z"^^<http://www.w3.org/2001/XMLSchema#dateTime> .
"""


def site(folder, *reports, links=(), copy_of=None):
    """A folder with a catalogue of the reports, and of any further links."""
    paths = {f"r{i}/report.ttl": turtle for i, turtle in enumerate(reports)}
    lines = ["@prefix dcat: <http://www.w3.org/ns/dcat#> . <catalog.ttl> a dcat:Catalog ."]
    for i, link in enumerate([*paths, *links]):
        lines.append(f"<#{i}> dcat:distribution <#d{i}> . <#d{i}> dcat:downloadURL <{link}> .")
        if copy_of:
            lines.append(f"<#{i}> <http://purl.org/dc/terms/source> <{copy_of}> .")
    for name, content in {**paths, "catalog.ttl": "\n".join(lines).encode()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        os.utime(folder / name, (1e9, 1e9))
    return folder


class Host(ThreadingHTTPServer):
    """Serves a folder. ``tricks`` maps a path to a function that answers in its place."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.url, self.log, self.tricks = f"http://127.0.0.1:{self.server_port}", [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on the tricks."""


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        trick = self.server.tricks.get(self.path.partition("?")[0])
        if not trick or trick(self) is False:
            super().do_GET()

    def do_HEAD(self):
        self.server.tricks.get("HEAD", SimpleHTTPRequestHandler.do_HEAD)(self)

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.do_GET()

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code="-", size="-"):
        self.server.log.append((self.path, int(code)))

    def log_message(self, *_):
        pass


@contextmanager
def closed_port():
    """An address that is ours, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def oxigraph(*options):
    """The address of an empty Oxigraph server."""
    with closed_port() as url:
        pass
    program = next(x.locate() for x in files("oxigraph") if x.stem == "oxigraph")
    line = [program, "serve", "--bind", url.removeprefix("http://"), *options]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "Listening" in server.stderr.readline()
            yield url
        finally:
            server.kill()


RUNAWAY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


@contextmanager
def serving(*arguments):
    """The address and the process of ``fourfold serve``."""
    line = [sys.executable, "-m", "fourfold", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (found := re.search(r"pages are at (\S+)/ ", said)):
                said += (more := server.stderr.readline())
                assert more, said
            yield found[1], server
        finally:
            server.terminate()
