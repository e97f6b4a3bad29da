"""Published reports, gathered from folders, files, addresses and endpoints."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum
from functools import cache
from itertools import combinations
from multiprocessing.pool import ThreadPool
from pathlib import Path, PurePosixPath
from posixpath import normpath
from time import monotonic

from fourfold.grammar.errors import FourfoldError, printable
from fourfold.kb.sites.validate import content, is_within, own_subjects, read_graph, validate
from fourfold.ontology.editions import archived_among
from fourfold.ontology.file_names import GLOBAL_FILE, file_names
from fourfold.runtime import progress
from fourfold.web import fetch
from fourfold.web.fetch import FetchLimits
from fourfold.web.harvest.sources import Document, list_documents

Location = str | os.PathLike[str]
"""Where reports are published: a folder, a file, an address or an endpoint."""

_DOWNLOAD_THREADS = 8
"""Downloads mostly wait, so they overlap. Many more would burden a shared host."""
_SOURCE_LIMIT_FACTOR = 10
"""A source may take so many times the limits of one file, so that none can stall a harvest."""


@dataclass(frozen=True)
class Harvested:
    """A valid report, or a global report's own triples."""

    iri: str
    issued: datetime
    turtle: bytes = field(repr=False)
    source: str
    """As the user named it, without a password."""
    page: str | None = None
    """The address of its page, if it is on the web or is a copy of one that was."""
    file: Path | None = None
    """Its path, if it is on this machine."""
    is_global: bool = False
    is_trusted: bool = False
    """Whether it comes from this machine, or from under its publisher's IRI."""


@dataclass(frozen=True)
class Failure:
    source: str
    reason: str
    """The message. It names no path of this machine, so it can be published."""

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


@dataclass(frozen=True)
class Harvest:
    """The reports and global reports that were read, and the sources that failed."""

    reports: tuple[Harvested, ...]
    """Each once, in the order of their IRIs."""
    comparisons: tuple[Harvested, ...]
    failures: tuple[Failure, ...]
    editions: tuple[Harvested, ...] = ()
    """The reports' earlier editions, if those were asked for."""
    listed: frozenset[str] = frozenset()
    """The IRIs of all that the sources' catalogues list, whether or not it was read."""

    def whole(self) -> "Harvest":
        """This harvest. Raises if any source failed, lest a partial answer pass for a full one."""
        if len(self.failures) > 1:
            lines = "".join(f"\n  {failure}" for failure in self.failures)
            raise FourfoldError(f"these sources cannot be used:{lines}")
        if self.failures:
            raise FourfoldError(str(self.failures[0]))
        return self

    def graphs(self) -> dict[str, bytes]:
        return {x.iri: x.turtle for x in (*self.reports, *self.editions, *self.comparisons)}


class _Right(IntEnum):
    """How strongly a report's address shows that it comes from the owner of its IRI."""

    NONE = 0
    HOST = 1
    """The publisher's IRI is a whole host, which others may share."""
    OWNER = 2


def _right(address: str | None, iri: str) -> _Right:
    if address is None:
        return _Right.OWNER
    if not _origin(iri) or _origin(iri) != _origin(address):
        return _Right.NONE
    iri = re.sub(r"/edition/\d+$", "", iri)
    path, own = (
        PurePosixPath(normpath(fetch.address(x).path.replace("\\", "/"))) for x in (address, iri)
    )
    folder = own.parent / file_names([own.name])[own.name]
    if len(own.parts) > 2:  # The report's name follows its publisher's IRI.
        return _Right.OWNER if path.is_relative_to(own.parent) else _Right.NONE
    return (
        _Right.OWNER if own.name and any(map(path.is_relative_to, (own, folder))) else _Right.HOST
    )


@dataclass
class _Version:
    """One version of a report, and all the documents that have that content."""

    first: Harvested
    documents: list[Document]

    def addresses(self) -> set[str | None]:
        """Where it is served. A local copy counts as from where it was copied, or else as None."""
        return {(x.page or x.origin) if x.origin else x.copy_of for x in self.documents}

    def right(self) -> _Right:
        return max(_right(x, self.first.iri) for x in self.addresses())

    def may_replace(self, other: "_Version") -> bool:
        own, right = self.addresses(), self.right()
        is_same_address = all(
            own & {x.page or x.origin, x.copy_of} - {None} for x in other.documents
        )
        return right is _Right.OWNER or right > other.right() or is_same_address


def harvest(
    sources: Iterable[Location],
    limits: FetchLimits | None = None,
    *,
    comparisons: bool = False,
    editions: bool = False,
) -> Harvest:
    """The valid reports that the sources hold, and what went wrong with the others.

    With ``comparisons``, the ``global.ttl`` of global reports is gathered too, and with
    ``editions`` the reports' earlier ones.
    """
    named, limits = list(dict.fromkeys(sources)), limits or FetchLimits()
    if not named:
        raise FourfoldError("name at least one source: a folder, a file or an address.")
    with ThreadPool(min(_DOWNLOAD_THREADS, len(named))) as pool:
        gathered = pool.map(
            lambda source: _read_source(source, limits, comparisons, editions), named, 1
        )
    versions, failures = defaultdict[str, list[_Version]](list), list[Failure]()
    with progress.task("Validating reports", sum(map(len, gathered))) as advance:
        for source, documents in zip(named, gathered, strict=True):
            name = fetch.public(os.fspath(source))
            for document, turtle in documents:
                if turtle is None:
                    advance(1)
                    continue
                try:
                    if isinstance(turtle, FourfoldError):
                        raise turtle
                    iri, issued, is_global = validate(turtle)
                    if is_global and not comparisons and not document.part:
                        raise FourfoldError("this is a comparison. Name the folder that it is in.")
                except FourfoldError as error:
                    reason = f"{document.part[:200]}: {error}" if document.part else str(error)
                    failures.append(Failure(name, printable(reason)))
                else:
                    page = document.page or (document.copy_of and fetch.public(document.copy_of))
                    found = Harvested(iri, issued, turtle, name, page, document.file, is_global)
                    if comparisons or not is_global:
                        _add_version(versions[iri], found, document)
                advance(1)
    kept = _drop_overlapping([_choose_version(x, failures) for x in versions.values()], failures)
    earlier = archived_among({x.iri for x in kept}) if editions else set()
    return Harvest(
        tuple(x for x in kept if not x.is_global and x.iri not in earlier),
        tuple(x for x in kept if x.is_global),
        tuple(dict.fromkeys(failures)),
        tuple(x for x in kept if x.iri in earlier),
        frozenset(x.iri for documents in gathered for x, _ in documents if x.iri),
    )


def _read_source(
    source: Location, limits: FetchLimits, comparisons: bool, editions: bool
) -> list[tuple[Document, bytes | FourfoldError | None]]:
    """Each document of a source, with its content if it is wanted, or the error in reading it."""
    found: list[tuple[Document, bytes | FourfoldError | None]] = []
    seconds = _SOURCE_LIMIT_FACTOR * limits.seconds
    megabytes = _SOURCE_LIMIT_FACTOR * limits.megabytes
    start, size = monotonic(), 0
    try:
        for document in list_documents(source, limits, comparisons, editions):
            try:
                is_wanted = comparisons or PurePosixPath(document.part).name != GLOBAL_FILE
                found.append((document, turtle := document.read() if is_wanted else None))
                size += len(turtle or b"")
            except FourfoldError as error:
                found.append((document, error))
            if document.origin and (monotonic() - start > seconds or size > megabytes * 1e6):
                raise FourfoldError(f"its reports take over {seconds:g} s or {megabytes:g} MB.")
    except FourfoldError as error:
        return [(Document(bytes), error)]
    except OSError as error:
        return [(Document(bytes), FourfoldError(f"cannot read it: {error.strerror}."))]
    return found


def _origin(iri: str | None) -> str | None:
    with suppress(FourfoldError):
        return fetch.origin(fetch.address(iri or ""))
    return None


def _add_version(versions: list[_Version], found: Harvested, document: Document) -> None:
    for version in versions:
        known = version.first
        if known.turtle == found.turtle or (
            known.issued == found.issued and content(known.turtle) == content(found.turtle)
        ):
            copied_from = {_origin(x.copy_of) for x in version.documents} - {None}
            if found.page and (not known.page or document.origin in copied_from):
                version.first = replace(known, page=found.page)
            version.documents.append(document)
            return
    versions.append(_Version(found, [document]))


def _is_newer(one: Harvested, other: Harvested) -> bool:
    """Whether ``one`` was issued later, or in the same second with a superset of the triples."""
    if one.issued != other.issued:
        return one.issued > other.issued
    return content(one.turtle) > content(other.turtle)


def _choose_version(versions: list[_Version], failures: list[Failure]) -> _Version:
    """The newest version that has the right to replace the others, or else the first named."""
    kept, *others = sorted(versions, key=lambda x: -x.right())
    for other in others:
        if _is_newer(other.first, kept.first) and other.may_replace(kept):
            kept = other
    for other in (x for x in versions if x is not kept):
        ours, theirs = kept.first, other.first
        if _is_newer(ours, theirs) and kept.may_replace(other):
            progress.log.info(
                "%s: a newer report replaces <%s> of %s.",
                theirs.source,
                theirs.iri,
                f"{theirs.issued:%Y-%m-%d %H:%M:%S}",
            )
            continue
        why = (
            "has the same date of issue"
            if ours.issued == theirs.issued
            else "comes from another address, and nothing shows that they have the same publisher"
        )
        failures.append(
            Failure(
                theirs.source,
                f"its report <{theirs.iri}> differs from another source's, which {why}. "
                "Name only the one that you trust.",
            )
        )
    return kept


def _drop_overlapping(versions: list[_Version], failures: list[Failure]) -> list[Harvested]:
    """The reports sorted by IRI, less those that describe resources of another report.

    That takes one IRI nested in the other. The trusted report stays, or else the first named.
    """
    ranked = [
        replace(x.first, is_trusted=x.right() is _Right.OWNER)
        for x in sorted(versions, key=lambda x: -x.right())
    ]
    refused, subjects = set[str](), cache(lambda turtle: own_subjects(read_graph(turtle)))
    for one, other in combinations(ranked, 2):
        if not (is_within(one.iri, other.iri) or is_within(other.iri, one.iri)):
            continue
        ours, theirs = subjects(one.turtle), subjects(other.turtle)
        if one.iri not in refused and ours & theirs:
            refused.add(other.iri)
            reason = f"its report <{other.iri}> describes parts of the report <{one.iri}>."
            failures.append(Failure(other.source, reason))
    return sorted((x for x in ranked if x.iri not in refused), key=lambda x: x.iri)
