"""The files that carry a website's changes: each site's list, the feed and a catalogue."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import polars as pl
from pyoxigraph import NamedNode

from fourfold.grammar.judgements import Change
from fourfold.ontology.editions import archived_iri
from fourfold.ontology.file_names import EDITIONS_FILE, REPORT_FILE, archived_file
from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import PREFIXES
from fourfold.reports.frame_text import to_csv

_COLUMNS = {
    **dict.fromkeys(["formula", "change"], pl.String),
    **dict.fromkeys("abcd", pl.Int64),
    **dict.fromkeys(["question", "then", "now", "verdict_before", "verdict"], pl.String),
    **dict.fromkeys(["headline", "weaker_since", "counted_in"], pl.Int64),
}
_NOT_IN_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def changes_csv(report: Report) -> bytes:
    """A row for each finding and verdict, the most alarming changes first."""
    found = (
        (answer, x)
        for answer in report.answers
        for table in (*answer.tables, *answer.carried)
        for x in table.filter(table.column("since_last").is_not_null())
    )
    rows = [
        (
            x.pattern.text,
            x.since_last and x.since_last.value,
            *(x.table or [None] * 4),
            answer.name,
            x.brief_before,
            None if x.counted_in and x.since_last is Change.GONE else x.brief or None,
            *((own := getattr(x, y, None)) and own.value for y in ("verdict_before", "verdict")),
            x.change_rank,
            x.weaker_since,
            x.counted_in,
        )
        for answer, x in found
    ]
    alarm = pl.col("change").cast(pl.Enum([x.value for x in Change]))
    frame = pl.DataFrame(rows, _COLUMNS, orient="row")
    return to_csv(frame.sort("headline", alarm, nulls_last=True, maintain_order=True)).encode()


class _Entry(NamedTuple):
    updated: datetime
    edition: int
    id: str
    title: str
    text: str
    folder: str


def feed(title: str, iri: str, reports: Mapping[str, Report]) -> bytes:
    """An Atom feed (RFC 4287) with an entry for each edition of the reports, given by folder."""

    def add(parent: Element, name: str, text: str = "", **attributes: str) -> Element:
        (element := SubElement(parent, name, attributes)).text = _NOT_IN_XML.sub("�", text)
        return element

    entries = sorted((y for x in reports.items() for y in _entries(*x)), reverse=True)
    root = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    add(root, "id", iri)
    add(root, "title", title)
    add(root, "updated", entries[0].updated.isoformat())
    add(add(root, "author"), "name", "fourfold")
    add(root, "link", href="index.html")
    for own in entries:
        entry = add(root, "entry")
        add(entry, "id", own.id)
        add(entry, "title", own.title)
        add(entry, "updated", own.updated.isoformat())
        add(entry, "link", href=f"{own.folder}/index.html")
        add(entry, "content", own.text)
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"


def _entries(folder: str, report: Report) -> Iterator[_Entry]:
    number = report.edition or 1
    latest = report.issued, number, archived_iri(report.iri, number), report.edition_label
    editions = [(x.issued, x.rank, x.report, x.label, x.news) for x in report.earlier]
    for issued, rank, iri, label, news in (*editions, (*latest, report.news)):
        title = f"{report.data_set.label}, {label}"
        yield _Entry(issued, rank, iri, title, news or "The first edition.", folder)


def catalog(reports: Mapping[str, Report]) -> bytes:
    """A DCAT catalogue of the earlier editions of the reports, given by folder."""
    lines = [f"@prefix {name}: <{PREFIXES[name]}> ." for name in ("dcat", "dcterms")]
    lines += ["", f"<{EDITIONS_FILE}> a dcat:Catalog ."]
    for folder, report in reports.items():
        for edition in report.earlier:
            iri, file = (
                NamedNode(edition.report),
                f"{folder}/{archived_file(edition.rank, REPORT_FILE)}",
            )
            lines += [
                "",
                f"<{EDITIONS_FILE}> dcat:dataset {iri} .",
                f"{iri} dcterms:isVersionOf {NamedNode(report.iri)} ;",
                f"    dcat:distribution <{file}#turtle> .",
                f"<{file}#turtle> a dcat:Distribution ; dcat:downloadURL <{file}> .",
            ]
    return ("\n".join(lines) + "\n").encode()
