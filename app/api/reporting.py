"""The last stage of a study: reports to a website."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from fourfold.api.stored_site import StoredSite
from fourfold.grammar.errors import at
from fourfold.kb.editions.ledger_file import write_ledger
from fourfold.kb.sites.publishing import Publication
from fourfold.ontology.file_names import GLOBAL_FILE, LEDGER_FILE, file_names
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.records import Report
from fourfold.ontology.turtle import TurtleWriter
from fourfold.reports.folder import Files, content
from fourfold.reports.frame_text import to_csv
from fourfold.runtime import progress
from fourfold.runtime.memory import free_recent_cycles


def website_files(
    published: Sequence[Publication],
    validate: bool = False,
    archives: Mapping[str, Files] | None = None,
    kept: Sequence[StoredSite] = (),
) -> Files:
    """The files of a website, by path: each site's report and lists, and the global report.

    With ``validate``, each report must pass the shapes, and its pages come from its triples.
    ``archives`` has the files of earlier editions, by the name of a site. The sites that are
    ``kept`` stay as they are.
    """
    from fourfold.reports.website import website  # Slow to import.

    beside = {x.latest.data_set.label: {**x.archive, **x.beside_latest} for x in kept}
    for one in published:
        own = beside[one.own.site.name] = dict((archives or {}).get(one.own.site.name, {}))
        own |= {file: partial(_csv, one, file) for file in one.listed}
        is_exact = one.draft.disclosure is Disclosure.PROTECTED and one.own.site.table.length
        if one.draft.edition and is_exact:
            own[LEDGER_FILE] = partial(write_ledger, one)
    reports = chain(_with_turtle(published, validate), ((x.latest, x.turtle) for x in kept))
    folders = file_names(beside)
    files = {
        f"{folders[name]}/{path}": x for name, own in beside.items() for path, x in own.items()
    }
    made = website(reports).files
    if validate:
        from fourfold.kb.sites import validate as validation  # Slow to import.

        with at("the global report"):
            validation.validate(content(made[GLOBAL_FILE]))
    return {**files, **made}


def _csv(published: Publication, file: str) -> bytes:
    free_recent_cycles()
    return to_csv(published.whole_list(file)).encode()


def _with_turtle(
    published: Sequence[Publication], validate: bool
) -> Iterator[tuple[Report, bytes]]:
    from fourfold.kb.sites.validate import read_report

    writer = TurtleWriter()
    with progress.task("Writing reports", len(published)) as advance:
        for report in (x.report for x in published):
            progress.log.info("Writing the report of %s.", report.data_set.label)
            turtle = writer.write(report)
            with at(f"the report of {report.data_set.label}"):
                yield read_report(turtle) if validate else report, turtle
            advance(1)
