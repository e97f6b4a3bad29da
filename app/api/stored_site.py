"""The editions of one site that a website's folder holds.

The latest is ``NAME/report.ttl`` with the files beside it. An earlier one has the same files,
compressed and without a page, in ``NAME/editions/NUMBER/``.
"""

import gzip
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.kb.editions.ledger_file import read_ledger, tables_in
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.procedures.site import Site
from fourfold.ontology.comparisons import RequestedAnswer
from fourfold.ontology.editions import archived_iri
from fourfold.ontology.file_names import (
    ARCHIVE,
    LEDGER_FILE,
    REPORT_FILE,
    SIGNPOST_FILE,
    archived_file,
)
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.iris import part_iri
from fourfold.ontology.records import Report
from fourfold.reports.folder import Files, manifest
from fourfold.runtime.runner import Runner

_WRITTEN_ANEW = REPORT_FILE, "index.html", SIGNPOST_FILE


@dataclass(frozen=True, eq=False)
class StoredSite:
    folder: Path
    checksums: Mapping[str, str]
    """Of the files that fourfold wrote, by their paths in the folder."""
    runner: Runner

    @cached_property
    def turtle(self) -> bytes:
        return _with_fragments((self.folder / REPORT_FILE).read_bytes())

    @cached_property
    def latest(self) -> Report:
        return self._parsed(REPORT_FILE)

    @property
    def number(self) -> int:
        return self.latest.edition or 1

    @property
    def has_history(self) -> bool:
        return bool(self.archive)

    @property
    def has_answers(self) -> bool:
        """Whether the latest edition has answered a request."""
        return RequestedAnswer.rdf_types[0].encode() in self.turtle

    @property
    def archive(self) -> Files:
        """The files of the editions before the latest."""
        own = (x for x in self.checksums if x.startswith(f"{ARCHIVE}/"))
        return {x: (self.folder / x).read_bytes for x in own}

    @property
    def beside_latest(self) -> Files:
        """The latest edition's files, other than its triples and its page."""
        own = (x for x in self.checksums if "/" not in x and x not in _WRITTEN_ANEW)
        return {x: (self.folder / x).read_bytes for x in own}

    def archived(self) -> Files:
        """The latest edition's files as those of an earlier one, with its IRIs moved aside."""
        iri, number = self.latest.iri, self.number
        own = re.compile(re.escape(f"<{iri}".encode()) + rb"(?=[/#>])(?!/edition/\d)")
        turtle = own.sub(lambda _: f"<{archived_iri(iri, number)}".encode(), self.turtle)
        if not self.latest.edition:
            turtle += f"<{archived_iri(iri, number)}> ff:edition {number} .\n".encode()
        contents = {REPORT_FILE: turtle} | {x: self._read(x) for x in self.beside_latest}
        return {archived_file(number, x): partial(_compressed, y) for x, y in contents.items()}

    def editions(self, newest: int) -> Iterator[tuple[int, Report]]:
        """Those that the folder has, from some edition back to the first."""
        for number in range(newest, 0, -1):
            if (path := self._path(number, REPORT_FILE)) in self.checksums:
                yield number, self.latest if path == REPORT_FILE else self._parsed(path)

    @property
    def units(self) -> dict[str, str]:
        attributes = (x.attribute for x in self.latest.data_set.profiles)
        return {x.name: x.unit for x in attributes if x.unit}

    def has_had(self, column: str) -> bool:
        profiles = (y for _, x in self.editions(self.number) for y in x.data_set.profiles)
        return any(name_key(x.attribute.name) == name_key(column) for x in profiles)

    def checksum(self, number: int) -> bytes:
        return self.checksums[self._path(number, REPORT_FILE)].encode()

    def told(self, number: int, report: Report, site: Site) -> list[Split]:
        """The tables that an edition has published, if its counts were exact."""
        if (path := self._path(number, LEDGER_FILE)) in self.checksums:
            return read_ledger(self._read(path), site)
        if report.disclosure not in (None, Disclosure.PROTECTED):
            return []
        lists = (self._path(number, x.whole_list) for x in report.answers if x.whole_list)
        return tables_in(report, (self._read(x) for x in lists if x in self.checksums), site)

    def _path(self, number: int, file: str) -> str:
        return file if number == self.number else archived_file(number, file)

    def _read(self, path: str) -> bytes:
        content = (self.folder / path).read_bytes()
        if sha256(content).hexdigest() != self.checksums[path]:
            raise FourfoldError(
                f"{self.folder / path} was edited, and the next edition is held against it. "
                "Put it back as it was, or name another folder."
            )
        return gzip.decompress(content) if path.endswith(".gz") else content

    def _parsed(self, path: str) -> Report:
        from fourfold.kb.sites.validate import records_of  # Slow to import.

        key = ["edition", self.checksums[path]]
        return self.runner.run_cached(key, lambda: records_of(_with_fragments(self._read(path))))


def stored_sites(out: Path, runner: Runner) -> dict[str, StoredSite]:
    """By the name of its folder, each site that a website has a report of."""
    files: dict[str, dict[str, str]] = {}
    for path, checksum in manifest(out).items():
        folder, _, name = path.partition("/")
        if name and ".." not in Path(path).parts and (out / path).is_file():
            files.setdefault(folder, {})[name] = checksum
    return {x: StoredSite(out / x, own, runner) for x, own in files.items() if REPORT_FILE in own}


def _with_fragments(turtle: bytes) -> bytes:
    """A report whose parts are fragments of its IRI. Version 0.1.0 had them in paths below it."""
    if not (found := re.search(rb"(?m)^<([^>]*)> a ff:Report\b", turtle)):
        return turtle
    start = b"<" + part_iri(found[1].decode(), "").encode()
    return re.sub(re.escape(b"<" + found[1]) + rb"/(?!edition/\d)", lambda _: start, turtle)


def _compressed(content: bytes) -> bytes:
    return gzip.compress(content, 6, mtime=0)
