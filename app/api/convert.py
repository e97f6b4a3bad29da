"""Rules, knowledge and reports from one format to another."""

import os
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import numpy as np

from fourfold.api.inputs import KnowledgeSource, read_attributes, read_knowledge, site_name
from fourfold.api.knowledge_file import KnowledgeFile
from fourfold.api.options import Attributes, File, takes
from fourfold.api.reporting import website_files
from fourfold.grammar.errors import FourfoldError, at, pluralize, quoted_list, unknown
from fourfold.inputs.files.sheets import suffix_of
from fourfold.inputs.files.text import read_bytes, read_text
from fourfold.inputs.settings import Option
from fourfold.kb.imported import every_rule, imported
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.sites import disclosure
from fourfold.kb.sites.publishing import Publication, ReportMetadata, SiteResults, publish_site
from fourfold.kb.sites.validate import records_of, validate
from fourfold.kb.study import add_verdicts
from fourfold.ontology.exchange.markup import parse_xml
from fourfold.ontology.exchange.pmml import read_pmml, write_pmml
from fourfold.ontology.exchange.report_rules import rules_of
from fourfold.ontology.exchange.rule_files import RuleFile
from fourfold.ontology.exchange.syntaxes import SYNTAXES, ReportGraph, read_graphs, write_graphs
from fourfold.ontology.vocabulary import UNNAMED, publisher_iri
from fourfold.reports.files import is_sealed, replace_file, sealed
from fourfold.reports.folder import Files, replace_folder
from fourfold.reports.frame_text import to_csv
from fourfold.reports.rules import converted
from fourfold.reports.website import website
from fourfold.runtime.cache import Cache
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner
from fourfold.web import fetch
from fourfold.web.harvest.reports import harvest

_KINDS = {
    "": "site",
    ".csv": "csv",
    ".pmml": "guha",
    ".xml": "guha",
    ".bkef": "bkef",
    ".txt": "knowledge",
    ".ttl": "turtle",
    ".nt": "ntriples",
    ".nq": "nquads",
    ".trig": "trig",
    ".jsonld": "jsonld",
    ".json": "jsonld",
}
_OUTPUTS = sorted({*_KINDS.values(), "pmml"})
_COMMENTS = {
    **dict.fromkeys(["guha", "pmml", "bkef"], "<!-- {} -->"),
    **dict.fromkeys(["knowledge", "turtle", "ntriples", "nquads", "trig"], "# {}"),
}
_WRITTEN = Cache("written")


@takes()
def convert(
    source: File,
    out: File,
    *,
    to: Annotated[
        str | None, Option("KIND", f"One of {', '.join(_OUTPUTS)}. A .pmml file is guha.")
    ] = None,
    knowledge: KnowledgeSource = None,
    attributes: Attributes = None,
    question: Annotated[str | None, Option("NAME", "Keep only this question's rules.")] = None,
    name: Annotated[str | None, Option("SITE", "What to call the rules' data set.")] = None,
    publisher: Annotated[str | None, Option("IRI", "Where the report's IRI starts.")] = None,
    force: Annotated[bool, Option("", "Replace a file that is not ours, or was edited.")] = False,
) -> Path:
    """Convert PMML, knowledge or reports, and return the path of the file or of the site's page.

    The kind of output follows from the extension of ``out``, unless ``to`` names it. ``name`` and
    ``publisher`` make up the IRI of a report on imported rules. ``question`` keeps only that one's.
    """
    path, target, kind = Path(source), Path(out), _kind(out, to)
    if target.exists() and path.exists() and target.samefile(path):
        raise FourfoldError(f"{out} is the input. Name another place for the output.")
    if knowledge is not None and kind in ("guha", "pmml", "knowledge", "bkef"):
        raise FourfoldError("only CSV, RDF and a site can say what the knowledge makes of a rule.")
    known, settings = read_knowledge(knowledge), read_attributes(attributes)
    found = _read(source)
    if isinstance(found, KnowledgeFile):
        kind = "bkef" if to is None and target.suffix.lower() == ".xml" else kind
        with at(fetch.public(source)):
            written = found.file(kind)
        _write(target, written, kind, force)
        log.info("%s", found.summary(kind))
        return target
    if kind in ("knowledge", "bkef"):
        raise FourfoldError(
            f"{fetch.public(source)}: only BKEF and knowledge files convert into each other. "
            "Try .csv or .ttl."
        )
    if isinstance(found, list) and (knowledge is not None or question or kind in ("guha", "pmml")):
        with at(fetch.public(source)):
            found = _rules(found, with_causes=kind == "pmml")
    content: _Reports | _Rules
    if isinstance(found, list):
        if settings or name or publisher:
            raise FourfoldError("a report keeps its name, IRI and labels unless it is judged anew.")
        content = _Reports(found)
    else:
        file = found.described(settings) if settings else found
        file = file.only(question) if question else file
        content = _Rules(replace(file, name=name or file.name), known, _publisher(publisher, file))
    if kind == "site":
        replace_folder(target, content.site())
    else:
        _write(target, content.file(kind), kind, force)
    log.info("%s converted.", content)
    return target / "index.html" if kind == "site" else target


def _kind(out: File, to: str | None) -> str:
    if to is not None:
        if to.lower() not in _OUTPUTS:
            raise unknown("kind of output", to, _OUTPUTS)
        return to.lower()
    is_folder = Path(out).is_dir() or os.fspath(out).endswith(("/", os.sep))
    suffix = "" if is_folder else Path(out).suffix.lower()
    if suffix not in _KINDS:
        raise FourfoldError(
            f"{out}: fourfold writes {quoted_list(filter(None, _KINDS))}, or a site into a folder. "
            "Change the extension, or name the kind with --to."
        )
    return _KINDS[suffix]


def _read(source: File) -> RuleFile | KnowledgeFile | list[ReportGraph]:
    """The rules of PMML, the knowledge of BKEF or of a knowledge file, or valid reports."""
    path = Path(source)
    syntax = _KINDS.get(suffix_of(path), "")
    if syntax == "turtle" or path.is_dir() or fetch.is_url(source):
        reports = harvest([source]).whole().reports
        return [graph for x in reports for graph in read_graphs(x.turtle, "turtle")]
    if syntax == "knowledge" and not (text := read_text(path)).lstrip().startswith("<"):
        return KnowledgeFile.of_text(path, text)
    data = read_bytes(path)
    with at(path):
        if not data.strip():
            raise FourfoldError("the file is empty.")
        if syntax in SYNTAXES:
            return list(map(_valid, read_graphs(data, syntax)))
        if b"<" not in data[:1000]:
            raise FourfoldError(
                "this is not PMML, BKEF or a report. For data, start with 'fourfold init'."
            )
        root = parse_xml(data)
        if root.tag.startswith("BKEF"):
            return KnowledgeFile.of_bkef(path, root)
        if root.tag != "PMML":
            raise FourfoldError(f"this is XML, but its root is <{root.tag}>, not <PMML> or <BKEF>.")
        return read_pmml(root, site_name(path))


def _valid(graph: ReportGraph) -> ReportGraph:
    validate(graph.turtle)
    return graph


def _rules(graphs: list[ReportGraph], with_causes: bool) -> RuleFile:
    if len(graphs) > 1:
        names = quoted_list(records_of(x.turtle).data_set.label for x in graphs)
        raise FourfoldError(f"this takes one report, and there are {names}. Name one's folder.")
    return rules_of(records_of(graphs[0].turtle), with_causes)


def _publisher(given: str | None, file: RuleFile) -> str:
    """Without one, a hash of the rules keeps the reports of different files apart."""
    if given is None:
        return f"{UNNAMED}{sha256(repr(file.tasks).encode()).hexdigest()[:24]}/"
    with at("publisher"):
        return publisher_iri(given)


@dataclass(frozen=True)
class _Reports:
    """Reports that stay as they were published."""

    graphs: list[ReportGraph]

    def __str__(self) -> str:
        return pluralize(len(self.graphs), "report")

    def file(self, kind: str) -> bytes:
        if kind == "csv":
            return to_csv(converted.published([records_of(x.turtle) for x in self.graphs])).encode()
        return write_graphs(self.graphs, kind)

    def site(self) -> Files:
        reports = {}
        for turtle in (x.without_lists().turtle for x in self.graphs):
            if (name := (report := records_of(turtle)).data_set.label) in reports:
                raise FourfoldError(f"two reports are called {name!r}. Use 'fourfold compare'.")
            reports[name] = report, turtle
        return website(reports.values()).files


@dataclass(frozen=True)
class _Rules:
    """Rules that are judged here, and published as a new report."""

    rules: RuleFile
    knowledge: Knowledge
    publisher: str

    def __str__(self) -> str:
        return pluralize(len(self.rules), "rule")

    def file(self, kind: str) -> bytes:
        if kind in ("guha", "pmml"):
            return write_pmml(self.rules, guha=kind == "guha")
        if kind == "csv":
            site, results = imported(self.rules, self.knowledge)
            frames = [(site.name, x, every_rule(result)) for x, result in results.items()]
            return to_csv(converted.joined(frames)).encode()
        return write_graphs([_valid(ReportGraph.of(self._report(whole=True).report))], kind)

    def site(self) -> Files:
        return website_files([self._report(whole=False)], validate=True)

    def _report(self, whole: bool) -> Publication:
        """A file holds every rule. A website keeps the best, and links the whole lists.

        A rule on a few rows stays in either, without its counts.
        """
        site, results = imported(self.rules, self.knowledge)
        private = {name: disclosure.too_small(x) for name, x in results.items()}
        if count := sum(map(np.count_nonzero, private.values())):
            log.warning("RDF withholds the counts of %s on 1 to 4 rows.", pluralize(count, "rule"))
        picked = {
            name: np.arange(len(x.findings))
            if whole
            else np.union1d(disclosure.shortlisted(x, private[name]), np.flatnonzero(private[name]))
            for name, x in results.items()
        }
        description = f"Rules that {self.rules.miner} mined, converted without their table."
        own = add_verdicts(SiteResults(site, results), Runner())
        metadata = ReportMetadata(site.name, self.publisher, description)
        return publish_site(metadata, own, picked, beside_lists=not whole)


def _write(out: Path, content: bytes, kind: str, force: bool) -> None:
    """A format with comments ends in its checksum. For the others, the cache keeps that."""
    comment = _COMMENTS.get(kind)
    written = sealed(content, comment) if comment else content

    def is_unedited(old: bytes) -> bool:
        return (
            old in (b"", written)
            or any(is_sealed(old, x) for x in set(_COMMENTS.values()))
            or _WRITTEN.get(old) is not None
        )

    replace_file(out, written, lambda old: force or is_unedited(old))
    if not comment:
        _WRITTEN.put(written, b"")
