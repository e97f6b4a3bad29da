"""Sites' answers to reports: one graph for each site, in which every site's rules are counted."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.kb.answers.base import Answer, Scribe, Site
from fourfold.kb.answers.kinds import answers
from fourfold.ontology.patterns import Patterns, digest, segment
from fourfold.ontology.profiles import data_set, with_log
from fourfold.ontology.records import Finding, Question, Report
from fourfold.ontology.vocabulary import FORMAT_VERSION, UNNAMED
from fourfold.runtime.arrays import Codes

_NOT_A_FILE_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


@dataclass(frozen=True)
class Imprint:
    """What all reports of a study say about themselves."""

    title: str
    publisher: str | None = None
    description: str | None = None
    credit: str | None = None
    noun: str = "rows"


@dataclass(frozen=True)
class Results:
    """One site's answers, by the name of the question."""

    site: Site
    answers: Mapping[str, Answer]


def report(
    imprint: Imprint,
    results: Results,
    chosen: Mapping[str, Codes] | None = None,
    beside_lists: bool = True,
) -> Report:
    """A site's report. ``chosen`` replaces, for some questions, the rows that a report keeps."""
    site, chosen = results.site, chosen or {}
    publisher = imprint.publisher or f"{UNNAMED}{_fingerprint(site)}/"
    iri = publisher + "/" * (publisher[-1] not in "/#:") + segment(site.name)
    patterns = Patterns(site.table.schema)
    described = data_set(
        f"{iri}/data", site.name, site.table, patterns, imprint.noun, site.features
    )
    if site.has_log:
        described = with_log(described, site.log)
    files, questions = file_names(results.answers), []
    for rank, (name, answer) in enumerate(results.answers.items(), 1):
        whole_list = f"{files[name]}.csv" if answer.has_whole_list and beside_lists else None
        scribe = Scribe(iri, name, rank, described, patterns, whole_list)
        questions.append(
            answer.record(scribe, chosen[name] if name in chosen else answer.published())
        )
    return Report(
        iri=iri,
        title=imprint.title,
        issued=_today(),
        format_version=FORMAT_VERSION,
        generator=f"fourfold {version('fourfold')}",
        data_set=described,
        questions=tuple(questions),
        description=imprint.description,
        credit=imprint.credit,
    )


def reports(
    imprint: Imprint, results: Sequence[Results], chosen: Mapping[str, Codes] | None = None
) -> Iterator[Report]:
    """Each site's report, in which every pattern that any site publishes is counted."""
    own = [report(imprint, x, chosen) for x in results]
    published: dict[str, dict[tuple[str, ...], Finding]] = defaultdict(dict)
    for question in (question for x in own for question in x.questions):
        for finding in question.findings:
            published[question.name].setdefault(_subject(finding), finding)
    for site, written in zip((x.site for x in results), own, strict=True):
        questions = (
            _completed(written, x, published[x.name].values(), site) for x in written.questions
        )
        yield replace(written, questions=tuple(questions))


def _completed(
    written: Report, question: Question, found: Iterable[Finding], site: Site
) -> Question:
    """A report's question, with the site's counts for those of others' findings that it lacks."""
    has = set(map(_subject, question.findings))
    lacking = [finding for finding in found if _subject(finding) not in has]
    scribe = Scribe(
        written.iri, question.name, question.rank, written.data_set, Patterns(site.table.schema)
    )
    counted = answers()[type(question)].recount(question, lacking, site, scribe)
    return replace(question, findings=(*question.findings, *counted))


def _subject(finding: Finding) -> tuple[str, ...]:
    return tuple(record.iri for record in finding.subject)


def whole_lists(results: Results) -> dict[str, pl.DataFrame]:
    """The lists that a report links, by file name."""
    files = file_names(results.answers)
    return {
        f"{files[name]}.csv": answer.frame()[answer.shareable()]
        for name, answer in results.answers.items()
        if answer.has_whole_list
    }


def file_names(names: Collection[str]) -> dict[str, str]:
    """For each name, one that is safe in any folder and URL, and that no other name gets."""
    plain = {name: _plain(name) for name in names}
    stems = list(plain.values())
    return {
        name: stem if stem and stems.count(stem) == 1 else f"{stem}-{digest(name)[:8]}".lstrip("-")
        for name, stem in plain.items()
    }


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:60]
    return f"{stem}-1" if _NOT_A_FILE_ON_WINDOWS.fullmatch(stem) else stem


def _fingerprint(site: Site) -> str:
    """A hash of the data, so that publishers who name no IRI do not collide."""
    table, summary = site.table, sha256()
    for attribute in table.schema:
        summary.update(repr((attribute.name, attribute.categories)).encode())
        summary.update(table.values(attribute.name).astype("<f8").tobytes())
    if table.weights is not None:
        summary.update(table.weights.astype("<i8").tobytes())
    if site.has_log:
        summary.update(repr((site.log.classes, site.log.per_unit)).encode())
        for numbers in (site.log.ticks, site.log.codes, site.log.starts):
            summary.update(numbers.astype("<i8").tobytes())
    return summary.hexdigest()[:24]


def _today() -> datetime:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        moment = datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise FourfoldError(f"SOURCE_DATE_EPOCH is {epoch!r}, not a number of seconds.") from None
    return moment.replace(microsecond=0)
