"""What makes a website Linked Data on a static host: its catalogue, and a page at every IRI.

A report's IRI is its publisher's followed by the site's name, and its parts are fragments of that.
So one page for each report and edition answers for all of them, and links to the triples.
"""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from hashlib import sha256
from urllib.parse import unquote

from pyoxigraph import Literal, NamedNode

from fourfold.ontology.comparisons import GlobalReport
from fourfold.ontology.editions import archived_iri
from fourfold.ontology.file_names import (
    CATALOG_FILE,
    GLOBAL_FILE,
    REPORT_FILE,
    SIGNPOST_FILE,
    archived_file,
    is_folder_name,
)
from fourfold.ontology.iris import web_root
from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import PREFIXES
from fourfold.reports.pages import render

_FORWARD = 'location.replace(document.getElementById("page").href + location.hash)'


def signposts(reports: Mapping[str, Report]) -> dict[str, bytes]:
    """By path, a page for each IRI of some reports, given by folder, that has none of its own."""
    return {
        f"{path}/{SIGNPOST_FILE}": _signpost(path, folder, title, file)
        for folder, report in reports.items()
        for iri, title, file in _editions(report)
        if (path := _path(iri, report.publisher)) and path != folder
    }


def _editions(report: Report) -> Iterator[tuple[str, str, str]]:
    """The IRI, title and file of each. The feed names the latest by the IRI that it will take."""
    site = report.data_set.label
    yield report.iri, site, REPORT_FILE
    if report.edition:
        yield archived_iri(report.iri, report.edition), site, REPORT_FILE
    for x in report.earlier:
        yield x.report, f"{site}, {x.label}", archived_file(x.rank, REPORT_FILE)


def _path(iri: str, publisher: str | None) -> str | None:
    """The folder of the website that a host looks for an IRI in, if there can be one."""
    if not (root := web_root(publisher)) or not iri.startswith(root):
        return None
    steps = list(map(unquote, iri.removeprefix(root).split("/")))
    return "/".join(steps) if all(map(is_folder_name, steps)) else None


def _signpost(path: str, folder: str, title: str, file: str) -> bytes:
    there = "../" * len(path.split("/")) + folder
    return render(
        "elsewhere.html",
        title=title,
        page=f"{there}/index.html",
        turtle=f"{there}/{file}",
        is_latest=file == REPORT_FILE,
        code=_FORWARD,
        code_hash=b64encode(sha256(_FORWARD.encode()).digest()).decode(),
    )


def catalog(whole: GlobalReport, reports: Mapping[str, Report], pages: Mapping[str, str]) -> bytes:
    """A DCAT catalogue. Its addresses are relative, so the folder can be put anywhere.

    ``reports`` are by folder, and ``pages`` has by IRI where a copy was taken from.
    """
    lines = [f"@prefix {name}: <{PREFIXES[name]}> ." for name in ("dcat", "dcterms")]
    lines += ["", f"<{CATALOG_FILE}> a dcat:Catalog ; dcterms:title {Literal(whole.title)} ."]
    lines += _links(f"<{CATALOG_FILE}>", publisher=whole.publisher, license=whole.licence)
    entries: list[tuple[Report | GlobalReport, str, str, str]] = [
        (x, x.data_set.label, f"{folder}/", REPORT_FILE) for folder, x in reports.items()
    ]
    for report, title, folder, name in [*entries, (whole, whole.title, "", GLOBAL_FILE)]:
        iri, file = str(NamedNode(report.iri)), folder + name
        lines += [
            "",
            f"<{CATALOG_FILE}> dcat:dataset {iri} .",
            f"{iri} a dcat:Dataset ; dcterms:title {Literal(title)} ;",
            f"    dcat:landingPage <{folder}index.html> ; dcat:distribution <{file}#turtle> .",
            f"<{file}#turtle> a dcat:Distribution ; dcat:downloadURL <{file}> ;",
            "    dcat:mediaType <https://www.iana.org/assignments/media-types/text/turtle> .",
            *_links(
                iri,
                publisher=report.publisher,
                license=report.licence,
                source=pages.get(report.iri),
            ),
        ]
    return ("\n".join(lines) + "\n").encode()


def _links(subject: str, **iris: str | None) -> list[str]:
    return [f"{subject} dcterms:{name} {NamedNode(x)} ." for name, x in iris.items() if x]
