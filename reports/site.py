"""The files of a site. Pages are made from the reports' triples, and from nothing else."""

from collections.abc import Mapping

from pyoxigraph import Literal, NamedNode, RdfFormat, parse

from fourfold.grammar.errors import at
from fourfold.kb.examining import examine
from fourfold.kb.publishing import file_names
from fourfold.kb.store import REPORT_FILE
from fourfold.miners import progress
from fourfold.ontology.mapping import from_triples
from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import ONTOLOGY, PREFIXES, SHAPES, definition
from fourfold.reports.overview import Overview
from fourfold.reports.pages import render
from fourfold.reports.query_page import query_files
from fourfold.reports.summary import summarise


def site_files(turtles: Mapping[str, bytes]) -> dict[str, bytes]:
    """A whole site, by path, from each site's report in Turtle. Every report is validated."""
    files = {name: definition(name) for name in (ONTOLOGY, SHAPES)}
    reports = {}
    with progress.task("Validating and writing reports", len(turtles)) as advance:
        for name, folder in file_names(turtles).items():
            with at(f"the report of {name}"):
                examine(turtles[name])
            (report,) = from_triples(Report, parse(turtles[name], RdfFormat.TURTLE))
            reports[folder] = report
            files[f"{folder}/{REPORT_FILE}"] = turtles[name]
            files[f"{folder}/index.html"] = render(
                "local.html", report=report, summary=summarise(report), alone=len(turtles) == 1
            )
            advance(1)
    files["index.html"] = render("global.html", report=report, overview=Overview(reports))
    files["catalog.ttl"] = _catalog(reports).encode()
    return files | query_files(
        reports, {x: files[x] for x in files if x.endswith(f"/{REPORT_FILE}")}
    )


def _catalog(reports: Mapping[str, Report]) -> str:
    """A DCAT catalogue. Its addresses are relative, so the folder can be put anywhere."""
    lines = [f"@prefix {name}: <{PREFIXES[name]}> ." for name in ("dcat", "dcterms")]
    title = Literal(next(iter(reports.values())).title)
    lines += ["", f"<catalog.ttl> a dcat:Catalog ; dcterms:title {title} ."]
    for folder, report in reports.items():
        iri, file = NamedNode(report.iri), f"{folder}/{REPORT_FILE}"
        lines += [
            "",
            f"<catalog.ttl> dcat:dataset {iri} .",
            f"{iri} a dcat:Dataset ; dcterms:title {Literal(report.data_set.label)} ;",
            f"    dcat:landingPage <{folder}/index.html> ; dcat:distribution <{file}#turtle> .",
            f"<{file}#turtle> a dcat:Distribution ; dcat:downloadURL <{file}> ;",
            "    dcat:mediaType <https://www.iana.org/assignments/media-types/text/turtle> .",
        ]
    return "\n".join(lines) + "\n"
