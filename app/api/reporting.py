"""The last stage of a study: reports to a website."""

from collections.abc import Iterator, Sequence
from functools import partial

from fourfold.grammar.errors import at
from fourfold.kb.sites.publishing import Publication
from fourfold.ontology.file_names import file_names
from fourfold.ontology.records import Report
from fourfold.ontology.turtle import TurtleWriter
from fourfold.reports.folder import Files
from fourfold.reports.frame_text import to_csv
from fourfold.runtime import progress


def website_files(published: Sequence[Publication], validate: bool = False) -> Files:
    """The files of a website, by path: each site's report and lists, and the global report.

    With ``validate``, each report must pass the shapes, and its pages come from its triples.
    """
    from fourfold.reports.website import website  # Slow to import.

    folders = file_names([x.own.site.name for x in published]).values()
    lists = {
        f"{folder}/{file}": partial(_csv, x, file)
        for folder, x in zip(folders, published, strict=True)
        for file in x.listed
    }
    return {**website(_with_turtle(published, validate)).files, **lists}


def _csv(published: Publication, file: str) -> bytes:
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
