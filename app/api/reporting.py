"""The last stage of a study: reports to a website."""

from collections.abc import Iterator, Sequence

from fourfold.grammar.errors import at
from fourfold.kb.sites.publishing import SiteResults, whole_lists
from fourfold.ontology.file_names import file_names
from fourfold.ontology.records import Report
from fourfold.ontology.turtle import TurtleWriter
from fourfold.reports.frame_text import to_csv
from fourfold.runtime import progress


def website_files(
    results: Sequence[SiteResults], reports: Sequence[Report], validate: bool = False
) -> dict[str, bytes]:
    """The files of a website, by path: each site's report and lists, and the global report.

    With ``validate``, each report must pass the shapes, and its pages come from its triples.
    """
    from fourfold.reports.website import website  # Slow to import.

    folders = file_names([x.site.name for x in results])
    lists = {
        f"{folders[own.site.name]}/{file}": to_csv(frame).encode()
        for own in results
        for file, frame in whole_lists(own).items()
    }
    return website(_with_turtle(reports, validate)).files | lists


def _with_turtle(reports: Sequence[Report], validate: bool) -> Iterator[tuple[Report, bytes]]:
    from fourfold.kb.sites.validate import read_report

    writer = TurtleWriter()
    with progress.task("Writing reports", len(reports)) as advance:
        for report in reports:
            progress.log.info("Writing the report of %s.", report.data_set.label)
            turtle = writer.write(report)
            with at(f"the report of {report.data_set.label}"):
                yield read_report(turtle) if validate else report, turtle
            advance(1)
