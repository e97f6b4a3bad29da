"""A published report, applied to new data."""

from collections.abc import Iterable
from typing import Any, Unpack

from pyoxigraph import RdfFormat, parse

from fourfold.api.classifying import classify, predicted_columns
from fourfold.api.inputs import File
from fourfold.api.listing import Listing
from fourfold.api.logs import LogOptions
from fourfold.api.replaying import Following, replay
from fourfold.grammar.errors import FourfoldError, listing
from fourfold.grammar.schema import name_key
from fourfold.kb.answers.kinds import answers
from fourfold.kb.harvest import harvest
from fourfold.miners.data.sheets import Source
from fourfold.ontology.mapping import from_triples
from fourfold.ontology.records import Report


def read_report(source: File) -> Report:
    """The one report in a report's folder, a site's folder or a Turtle file."""
    answers()  # Every kind of record must be known before one is read.
    found = harvest([source]).whole().reports
    if len(found) != 1:
        names = (x.file.parent.name if x.file else x.iri for x in found)
        raise FourfoldError(f"{source} holds {len(found)} reports. Name one of {listing(names)}.")
    return from_triples(Report, parse(found[0].turtle, RdfFormat.TURTLE))[0]


def predict(report: File, data: Source, *, target: str | None = None, **options: Any) -> Listing:
    """Replay a report's signatures on a new log, or apply its patterns to new rows.

    ``options`` say how to read the data. Of a report that has both, the patterns are applied if
    ``target`` names the column that they predict.
    """
    published = read_report(report)
    columns = set(map(name_key, predicted_columns(published)))
    if published.data_set.events is None or (target and name_key(target) in columns):
        return classify(published, data, target=target, **options)
    return replay(published, data, target=target, **options)


def follow(
    report: File, text: Iterable[str], *, target: str | None = None, **options: Unpack[LogOptions]
) -> Following:
    """Warn by a report's signatures while a CSV log arrives, as lines or in any other pieces."""
    return Following(read_report(report), text, target, options)
